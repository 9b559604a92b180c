//! A home with Kiro's data, and the plans that are made for it.

use std::fs;
use std::ops::Deref;

use super::*;
use crate::agents::upkeep::{Diagnosis, Relocation, Scene, Stored, Upkeep};
use crate::change::{self, Plan};
use crate::processes::{Process, Processes};
use crate::{Clock, Rethread};

pub const SHOP: &str = "/home/dev/projects/shop";
pub const ROWS: &str = ".local/share/kiro-cli/data.sqlite3";
pub const MAP: &str = ".kiro/crew/session_map.json";

pub struct Machine {
    sandbox: Sandbox,
    pub roots: Roots,
    pub processes: Vec<Process>,
    pub version: &'static str,
}

impl Deref for Machine {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

/// The full id of a fixture's session, such as `b1`.
pub fn id(short: &str) -> String {
    let (letter, number) = short.split_at(1);
    format!("{letter}{number:0>7}-0000-4000-8000-{letter}{number:0>7}0000")
}

impl Machine {
    pub fn empty() -> Self {
        let sandbox = Sandbox::default();
        Self { roots: Roots::under(&sandbox.home), sandbox, processes: Vec::new(), version: "kiro-cli 3.14.0" }
    }

    pub fn fixture() -> Self {
        let machine = Self::empty();
        machine.load("kiro");
        machine
    }

    pub fn start(&mut self, pid: u32, program: &str, cwd: &Path) {
        self.processes.push(Process { pid, words: vec![program.into()], cwd: Some(cwd.into()), started_at: None });
    }

    pub fn app(&self) -> Rethread {
        let mut app = Rethread::open(self.roots.clone(), Clock::System).unwrap();
        app.refresh().unwrap();
        app
    }

    pub fn scene<T>(&self, work: impl FnOnce(&Scene<'_>) -> T) -> T {
        let processes = Processes::exactly(self.processes.clone());
        self.app().in_scene(&Kiro, &|_| Some(self.version.into()), &processes, work)
    }

    pub fn json(&self, name: impl AsRef<Path>) -> Value {
        serde_json::from_str(&self.text(name)).unwrap()
    }

    pub fn text(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn delete(&self, name: impl AsRef<Path>) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// A V3 session in the bucket of `filed_under`. Returns its folder.
    pub fn v3(&self, home: &str, id: &str, [filed_under, dir]: [&str; 2], prompts: &[&str]) -> String {
        let folder = format!("{home}/sessions/{}/{id}", bucket::name(&[filed_under], Os::Linux));
        let metadata = json!({"schemaVersion": "1.0.0", "id": id, "workspacePaths": [dir], "rootPaths": [dir]});
        self.write(format!("{folder}/session.json"), metadata.to_string());
        let message = |text| json!({"id": text, "payload": {"type": "user", "content": text}});
        if !prompts.is_empty() {
            self.write(format!("{folder}/messages.jsonl"), lines(&Vec::from_iter(prompts.iter().map(message))));
        }
        folder
    }

    pub fn relink(&self, old: &str, new: &str) -> change::Result<Plan> {
        self.add_relink(Plan::new("relink"), old, new)
    }

    pub fn add_relink(&self, mut plan: Plan, old: &str, new: &str) -> change::Result<Plan> {
        self.scene(|scene| {
            let rebased = |stored: &Stored| {
                let dir = Path::new(new).join(stored.dir.as_ref()?.strip_prefix(old).ok()?);
                Some((stored.clone(), crate::paths::normalised(&dir)))
            };
            let sessions: Vec<_> = scene.sessions.iter().filter_map(rebased).collect();
            let project = Some((Path::new(old), Path::new(new)));
            Kiro.relocate(&[Relocation { sessions: &sessions, project }], scene, &mut plan).map(|()| plan)
        })
    }

    /// Of every copy of these.
    pub fn removal(&self, mut plan: Plan, ids: &[&str]) -> Plan {
        self.scene(|scene| {
            let sessions = scene.sessions.iter().filter(|stored| ids.contains(&stored.id.as_str()));
            Kiro.remove(&Vec::from_iter(sessions.cloned()), scene, &mut plan).unwrap();
        });
        plan
    }

    pub fn diagnoses(&self) -> Vec<Diagnosis> {
        self.scene(|scene| crate::agents::trial::diagnoses(&Kiro, scene))
    }

    pub fn listed(&self, id: &str) -> Option<Stored> {
        self.scene(|scene| scene.sessions.iter().find(|stored| stored.id == id && stored.is_listed).cloned())
    }

    pub fn prompts(&self, id: &str) -> Vec<String> {
        let session = self.app().read(id, Detail::Prose, crate::privacy::Secrets::Show).unwrap();
        session.transcript.turns.iter().map(|turn| turn.prompt.clone()).collect()
    }
}
