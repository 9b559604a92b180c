//! Plans for one agent's sessions in a sandbox, each crashed at every step.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rethread_sandbox::Sandbox;

use crate::agents::Agent;
use crate::agents::upkeep::{Cure, Diagnosis, FindingKind, Relocation, Scene, Stored};
use crate::change::Plan;
use crate::change::trial::{apply, crashing_after, survives_every_crash};
use crate::processes::{Process, Processes};
use crate::roots::Roots;
use crate::{Clock, Rethread};

pub const NOW: &str = "2027-01-05T00:00:00Z";

pub struct Bench {
    pub agent: &'static dyn Agent,
    pub sandbox: Sandbox,
    pub roots: Roots,
    pub processes: Vec<Process>,
}

impl Bench {
    pub fn new(agent: &'static dyn Agent, sandbox: Sandbox) -> Self {
        let roots = Roots::under(&sandbox.home).with_var("TMPDIR", sandbox.folder("tmp"));
        Self { agent, sandbox, roots, processes: Vec::new() }
    }

    pub fn in_scene<T>(&self, work: impl FnOnce(&Scene<'_>) -> T) -> T {
        let mut app = Rethread::open(self.roots.clone(), Clock::Fixed(NOW.parse::<Timestamp>().unwrap())).unwrap();
        app.refresh().unwrap();
        app.in_scene(self.agent, &|_| None, &Processes::exactly(self.processes.clone()), work)
    }

    pub fn sessions(&self) -> Vec<Stored> {
        let mut sessions = self.in_scene(|scene| scene.sessions.to_vec());
        sessions.sort_by(|one, other| one.key.cmp(&other.key));
        sessions
    }

    pub fn keys(&self) -> Vec<String> {
        self.sessions().into_iter().map(|stored| stored.key).collect()
    }

    pub fn text(&self, name: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.sandbox.path(name)).unwrap()
    }

    pub fn json(&self, name: impl AsRef<Path>) -> serde_json::Value {
        serde_json::from_str(&self.text(name)).unwrap()
    }

    pub fn has(&self, name: impl AsRef<Path>) -> bool {
        self.sandbox.path(name).exists()
    }

    /// Of the sessions whose ids, or whose parents' ids, start so.
    pub fn relocation(&self, start: &str, old: &Path, new: &Path, has_moved: bool) -> Plan {
        self.in_scene(|scene| {
            let moved = |stored: &Stored| {
                let rest = stored.dir.as_ref()?.strip_prefix(old).ok()?;
                Some((stored.clone(), crate::paths::normalised(&new.join(rest))))
            };
            let sessions: Vec<_> = chosen(scene, start).iter().filter_map(moved).collect();
            let (relocation, mut plan) =
                (Relocation { sessions: &sessions, project: has_moved.then_some((old, new)) }, Plan::new("move"));
            self.agent.upkeep().relocate(&[relocation], scene, &mut plan).unwrap();
            plan
        })
    }

    /// Returns the notes.
    pub fn run(&self, plan: Plan) -> Vec<String> {
        survives_every_crash(&self.sandbox, &plan);
        plan.notes
    }

    pub fn relink(&self, old: impl AsRef<Path>, new: &str) -> Vec<String> {
        self.run(self.relocation("", old.as_ref(), &self.sandbox.folder(new), true))
    }

    pub fn migrate(&self, start: &str, old: impl AsRef<Path>, new: &str) -> Vec<String> {
        self.run(self.relocation(start, old.as_ref(), &self.sandbox.folder(new), false))
    }

    pub fn findings(&self) -> Vec<FindingKind> {
        self.in_scene(|scene| crate::agents::trial::diagnoses(self.agent, scene))
            .iter()
            .map(|diagnosis| diagnosis.kind)
            .collect()
    }

    /// Finds just these, mends them in one plan, and then finds nothing.
    pub fn fix(&self, expected: &[FindingKind]) -> Vec<String> {
        assert_eq!(self.findings(), expected);
        let plan = self.in_scene(|scene| {
            let (upkeep, mut plan) = (self.agent.upkeep(), Plan::new("fix"));
            let (misfiled, others): (Vec<Diagnosis>, _) =
                upkeep.diagnose(scene).into_iter().partition(|diagnosis| diagnosis.cure == Cure::Relink);
            let in_place =
                |diagnosis: Diagnosis| diagnosis.session.and_then(|stored| Some((stored.clone(), stored.dir?)));
            let sessions: Vec<(_, PathBuf)> = misfiled.into_iter().filter_map(in_place).collect();
            upkeep.mend(&others, scene, &mut plan).unwrap();
            upkeep.relocate(&[Relocation { sessions: &sessions, project: None }], scene, &mut plan).unwrap();
            plan
        });
        let notes = self.run(plan);
        assert_eq!(self.findings(), []);
        notes
    }

    fn removal(&self, sessions: &[Stored], mut plan: Plan) -> Plan {
        self.in_scene(|scene| self.agent.upkeep().remove(sessions, scene, &mut plan)).unwrap();
        plan
    }

    pub fn delete(&self, start: &str) {
        self.run(self.removal(&self.in_scene(|scene| chosen(scene, start)), Plan::new("delete")));
    }

    /// Erases on one fresh bench for each step at which that can crash, planning again after the crash. All must end
    /// alike. Returns the bench that did not crash, and the notes.
    pub fn erase(fresh: impl Fn() -> Self, start: &str) -> (Self, Vec<String>) {
        let mut outcomes = Vec::new();
        for effects in 0.. {
            let bench = fresh();
            let sessions = bench.in_scene(|scene| chosen(scene, start));
            let plan = bench.removal(&sessions, Plan::erasing("erase"));
            if let Some(outcome) = crashing_after(effects, || apply(&bench.sandbox, &plan)) {
                outcome.unwrap();
                outcomes.iter().for_each(|outcome| assert_eq!(*outcome, bench.sandbox.agents_data()));
                return (bench, plan.notes);
            }
            apply(&bench.sandbox, &bench.removal(&sessions, Plan::erasing("erase"))).unwrap();
            outcomes.push(bench.sandbox.agents_data());
        }
        unreachable!()
    }

    /// The agent's files that hold the word.
    pub fn holders(&self, word: &str) -> Vec<PathBuf> {
        self.sandbox
            .agents_data()
            .into_iter()
            .filter(|(_, content)| content.contains(word))
            .map(|(file, _)| file)
            .collect()
    }

    pub fn start(&mut self, pid: u32, words: &[&str], cwd: PathBuf) {
        self.processes.push(Process {
            pid,
            words: words.iter().map(|&word| word.into()).collect(),
            cwd: Some(cwd),
            started_at: None,
        });
    }

    pub fn open_now(&self) -> Vec<String> {
        let open = self.in_scene(|scene| self.agent.upkeep().open_now(scene.sessions, scene));
        let mut ids: Vec<_> = open.into_iter().map(|open| open.id).collect();
        ids.sort();
        ids
    }

    pub fn touch(&self, file: &Path, time: &str) {
        let time = time.parse::<Timestamp>().unwrap().try_into().unwrap();
        std::fs::File::open(file).unwrap().set_modified(time).unwrap();
    }
}

fn chosen(scene: &Scene<'_>, start: &str) -> Vec<Stored> {
    scene.sessions.iter().filter(|stored| stored.owner().starts_with(start)).cloned().collect()
}
