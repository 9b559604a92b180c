use std::fs;
use std::ops::Deref;
use std::time::Duration;

use rethread_sandbox::Sandbox;

use super::*;
use crate::agents::upkeep::FindingKind;
use crate::app::change::NO_PROBE;
use crate::change::trial;
use crate::repair::{Finding, Fix};
use crate::{Clock, Roots};

mod changing;
mod finding;

const ORIGIN: Option<&str> = Some("git@example.com:acme/shop.git");

#[derive(Default)]
struct Home(Sandbox);

impl Deref for Home {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

/// Birth times move in ticks.
fn next_tick() {
    std::thread::sleep(Duration::from_millis(20));
}

impl Home {
    /// Any command, which remembers the folders that are there.
    fn app(&self) -> Rethread {
        let mut app = Rethread::open(Roots::under(&self.home), Clock::System).unwrap();
        app.refresh().unwrap();
        next_tick();
        app
    }

    /// A Kiro session that was held long ago.
    fn chat(&self, id: &str, dir: &str) {
        self.chat_at(id, dir, "2020-01-01T10:00:00Z".parse().unwrap());
    }

    fn chat_at(&self, id: &str, dir: &str, time: jiff::Timestamp) {
        let journal = self.kiro(id, self.path(dir), &[("alpaca", "Done.")]);
        let state =
            serde_json::json!({"session_id": id, "cwd": self.path(dir), "created_at": time, "updated_at": time});
        fs::write(journal.with_extension("json"), state.to_string()).unwrap();
        for file in [journal.with_extension("json"), journal] {
            fs::File::open(file).unwrap().set_modified(time.try_into().unwrap()).unwrap();
        }
    }

    fn rename(&self, from: &str, to: &str) {
        self.folder(self.path(to).parent().unwrap());
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn remove(&self, folder: &str) {
        fs::remove_dir_all(self.path(folder)).unwrap();
        next_tick();
    }

    /// As a move to another disk does it.
    fn copy(&self, from: &str, to: &str) {
        for file in rethread_sandbox::files_under(&self.path(from)) {
            self.write(self.path(to).join(file.strip_prefix(self.path(from)).unwrap()), fs::read(&file).unwrap());
        }
    }

    fn lost(&self) -> Vec<Finding> {
        self.app().examine(Scope::Projects, NO_PROBE, None).unwrap().findings
    }

    /// Applies what is certain, and returns the findings that were left.
    fn relink(&self) -> Vec<Finding> {
        let mut app = self.app();
        let examination = app.examine(Scope::Projects, NO_PROBE, None).unwrap();
        let Repair { plan, left } = app.plan_repair(examination, |_, _| false, NO_PROBE).unwrap();
        if !plan.is_empty() {
            app.apply(&plan).unwrap();
        }
        left
    }

    fn by_hand(&self, old: &str, new: &str) -> Result<()> {
        let mut app = self.app();
        let plan = app.plan_relink(route(old, new), NO_PROBE)?;
        if plan.is_empty() { Ok(()) } else { app.apply(&plan).map(drop) }
    }

    #[track_caller]
    fn assert_dirs(&self, expected: &[(&str, &str)]) {
        let app = self.app();
        for (id, dir) in expected {
            assert_eq!(app.find(id).unwrap().dir, Some(self.path(dir)), "{id}");
        }
    }

    /// Nothing is certain, and this is the best guess for the only lost project.
    #[track_caller]
    fn assert_guess(&self, old: &str, new: &str, why: &str) {
        let (before, left) = (self.agents_data(), self.relink());
        assert_eq!(self.agents_data(), before);
        assert!(!left.is_empty());
        for finding in left {
            assert_eq!(finding.fix, Fix::RelinkByHand { old: self.path(old), new: Some(self.path(new)) });
            assert!(finding.message.contains(why), "{}", finding.message);
        }
    }
}

fn route<'a>(old: &'a str, new: &'a str) -> Route<'a> {
    Route { old: old.as_ref(), new: new.as_ref(), agent: None }
}
