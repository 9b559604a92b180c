//! The erasure that runs at the start of a command, because the user has ordered it before.

use std::path::Path;

use foldhash::HashSet;

use super::AgentErasure;
use crate::agents::upkeep::Stored;
use crate::agents::{self, Agent};
use crate::app::change::NO_PROBE;
use crate::app::{Applied, Rethread};
use crate::bundle::BundleStore;
use crate::change::{OperationKind, Subject};
use crate::erasure::LockMode;
use crate::error::Result;
use crate::index::catalogue::Record;
use crate::paths::Subtree;
use crate::problem::{Problem, ProblemKind};
use crate::processes::Processes;
use crate::repair::moves::Families;

/// Whether an erasure includes the sessions that are open in their agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum OpenSessions {
    Include,
    Skip,
}

impl Rethread {
    /// Erases what the privacy settings cover, what has expired, and what killed processes have left. Call it after a
    /// refresh. What cannot be erased now is reported as a problem, and tried again by the next command.
    pub fn run_automatic_erasure(&mut self) {
        self.erase_llm_leftovers();
        self.erase_private_leftovers();
        // Every explicit erasure deletes these too, and reports a failure.
        _ = self.delete_stale_temp_files(LockMode::Skip);
        let outcomes = [
            ("a session in privacy.delete_dirs", self.enforce_delete_dirs()),
            ("an excluded session's data", self.enforce_exclusions(true)),
            ("a redacted turn", self.enforce_redactions()),
            ("expired data", self.erase_expired_data()),
        ];
        for (subject, outcome) in outcomes {
            if let Err(error) = outcome {
                let detail = format!("{subject} is not erased yet: {error}");
                self.note(vec![Problem::new(ProblemKind::Unreadable, &self.roots().data_dir(), detail)]);
            }
        }
    }

    /// Erases the sessions that ran in one of rethread's own directories, if there are any. The history omits it.
    pub(in crate::app) fn erase_sessions_in(&mut self, directory: &Path) -> Result<Option<Applied>> {
        self.refresh()?;
        self.finish_automatic_erasures(&OperationKind::EraseUnlisted)?;
        let subtree = Subtree::new(directory.to_owned());
        let is_within = |stored: &Stored, _| stored.dir.as_ref().is_some_and(|dir| subtree.contains(dir));
        let mut subjects = self.list_excluded_subjects(is_within, OpenSessions::Include);
        subjects.extend(self.find_orphaned_history(&|dir| subtree.contains(dir)));
        if subjects.is_empty() {
            return Ok(None);
        }
        let request = AgentErasure::new("erase unlisted chats", OperationKind::EraseUnlisted, subjects);
        let applied = self.erase_sessions(&request)?;
        self.changer()?.discard(&applied.operation)?;
        Ok(Some(applied))
    }

    /// Finds the sessions of which only history entries are left, in the directories that satisfy `predicate`.
    pub(super) fn find_orphaned_history(&self, predicate: &dyn Fn(&Path) -> bool) -> Vec<Subject> {
        let catalog = &self.index.snapshot.catalogue;
        let with_directory = catalog.records().filter_map(Record::summary).filter(|summary| summary.dir.is_some());
        let known_ids: HashSet<_> = with_directory.map(|summary| &*summary.id).chain(catalog.excluded_ids()).collect();
        let trash = self.bundle_store().list_where(|state| state.is_in_trash());
        let trashed_hashes: HashSet<_> = trash.iter().map(|file| &file.id_hash).collect();
        let mut subjects = Vec::new();
        for agent in agents::ALL {
            let processes = Processes::default();
            for stored in
                self.in_scene(agent, NO_PROBE, &processes, |context| agent.upkeep().traced_to(predicate, context))
            {
                if !known_ids.contains(&*stored.id) && !trashed_hashes.contains(&BundleStore::hash_id(&stored.id)) {
                    subjects.push(stored.subject(agent));
                }
            }
        }
        subjects
    }

    /// Completes the crashed erasures of this `kind`. What is left of a session may no longer name its directory.
    pub(super) fn finish_automatic_erasures(&mut self, kind: &OperationKind) -> Result<()> {
        for operation in self.journal().operations()? {
            if operation.is_running() && operation.kind() == *kind {
                self.finish_erasure(&operation)?;
                if *kind == OperationKind::EraseUnlisted {
                    self.changer()?.discard(&operation.id)?;
                }
            }
        }
        Ok(())
    }

    /// Lists the excluded sessions that satisfy `predicate`, with all of their copies and subagent sessions. The
    /// predicate's second parameter is whether `delete_dirs` covers the session.
    pub(super) fn list_excluded_subjects(
        &self,
        predicate: impl Fn(&Stored, bool) -> bool,
        open_sessions: OpenSessions,
    ) -> Vec<Subject> {
        let processes = Processes::default();
        let mut subjects = Vec::new();
        for agent in agents::ALL {
            let (copies, flags): (Vec<_>, Vec<_>) = self.list_excluded_copies(agent).into_iter().unzip();
            let families = Families::new(&copies);
            let mut seen = HashSet::default();
            for (root, is_in_delete_dirs) in copies.iter().zip(flags) {
                if !predicate(root, is_in_delete_dirs) {
                    continue;
                }
                let family: Vec<_> = families.of(&root.id).into_iter().cloned().collect();
                if open_sessions == OpenSessions::Skip && self.has_open_session(agent, &family, &processes) {
                    continue;
                }
                for stored in &family {
                    if seen.insert((stored.place.clone(), stored.key.clone())) {
                        subjects.push(stored.subject(agent));
                    }
                }
            }
        }
        subjects
    }

    fn has_open_session(&self, agent: &dyn Agent, sessions: &[Stored], processes: &Processes) -> bool {
        !self.in_scene(agent, NO_PROBE, processes, |context| agent.upkeep().open_now(sessions, context)).is_empty()
    }
}
