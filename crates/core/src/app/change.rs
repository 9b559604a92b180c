//! Applying plans, and the history of them.

use jiff::Timestamp;
use serde::Serialize;

use super::Rethread;
use crate::agents::upkeep::{OpenSession, Scene, Stored};
use crate::agents::{self, Agent, Probe};
use crate::change::{ChangeError, Changer, Journal, Operation, Plan, State, Subject, UNDO_DAYS};
use crate::error::{Error, Result};
use crate::index::World;
use crate::processes::Processes;

/// For questions that no installed client has a say in.
pub(crate) const NO_PROBE: Probe<'static> = &|_| None;

#[derive(Debug, Clone, Serialize)]
pub struct PastChange {
    pub id: String,
    pub at: Timestamp,
    pub summary: String,
    pub undone: bool,
    pub unfinished: bool,
    /// Whether its journal entry is damaged. Only [`Rethread::verify_history`] also checks the undo data.
    pub damaged: bool,
    pub can_undo: bool,
}

#[derive(Debug, Clone)]
pub struct Applied {
    pub operation: String,
    pub can_undo: bool,
    /// The places that an erasure could not clear.
    pub left: Vec<String>,
    /// The plan's, for a change that runs by itself and so shows no plan.
    pub notes: Vec<String>,
}

/// What `undo` would do.
pub enum Undoing {
    Apply(Box<Plan>),
    /// The operation crashed, and what it had done is taken back.
    TakeBack(PastChange),
}

impl Stored {
    pub(crate) fn subject(&self, agent: &dyn Agent) -> Subject {
        let (layout, place) = (self.place.layout.clone(), self.place.path.clone());
        Subject { agent: agent.name().to_owned(), id: self.id.clone(), layout, place, key: self.key.clone() }
    }
}

impl Rethread {
    /// Gives `work` every stored copy of this agent's sessions, but for excluded ones and those of absent stores.
    pub(crate) fn in_scene<T>(
        &self,
        agent: &dyn Agent,
        probe: Probe<'_>,
        processes: &Processes,
        work: impl FnOnce(&Scene<'_>) -> T,
    ) -> T {
        let snapshot = &self.index.snapshot;
        let shelves: Vec<_> =
            snapshot.catalogue.shelves.iter().filter(|shelf| shelf.agent == agent.name() && shelf.is_live()).collect();
        let copies = shelves.iter().flat_map(|shelf| {
            shelf.records.iter().filter_map(|record| shelf.stored(record, snapshot.entry(record.row).is_some()))
        });
        let (sessions, places): (Vec<_>, Vec<_>) =
            (copies.collect(), shelves.iter().map(|shelf| shelf.place.clone()).collect());
        work(&Scene { roots: self.roots(), now: self.now(), probe, processes, sessions: &sessions, places: &places })
    }

    /// The full ids of the sessions that are open in their agent.
    pub fn open_now(&self) -> Vec<String> {
        self.open_among(|_, _| true).into_iter().map(|open| open.id).collect()
    }

    pub(crate) fn open_among(&self, is_asked: impl Fn(&dyn Agent, &Stored) -> bool) -> Vec<OpenSession> {
        let processes = Processes::default();
        let ask = |agent: &'static dyn Agent| {
            self.in_scene(agent, NO_PROBE, &processes, |scene| {
                let asked: Vec<_> = scene.sessions.iter().filter(|stored| is_asked(agent, stored)).cloned().collect();
                if asked.is_empty() { Vec::new() } else { agent.upkeep().open_now(&asked, scene) }
            })
        };
        agents::ALL.into_iter().flat_map(ask).collect()
    }

    pub(super) fn refuse_open(&self, subjects: &[Subject]) -> Result<()> {
        let ids: foldhash::HashSet<_> =
            subjects.iter().map(|subject| (subject.agent.as_str(), subject.id.as_str())).collect();
        let open = self.open_among(|agent, stored| ids.contains(&(agent.name(), &stored.id)));
        if open.is_empty() { Ok(()) } else { Err(Error::SessionsOpen(open)) }
    }

    /// Whether the plan could be applied now. Changes nothing.
    pub fn check(&self, plan: &Plan) -> Result<()> {
        self.refuse_open(&plan.subjects)?;
        Ok(plan.check()?)
    }

    pub fn could_undo(&self, plan: &Plan) -> bool {
        plan.can_be_undone() && !self.would_keep_redacted(plan)
    }

    /// Journals and runs the plan, then brings the index up to date.
    pub fn apply(&mut self, plan: &Plan) -> Result<Applied> {
        let changer = self.changer()?;
        self.refuse_open(&plan.subjects)?;
        let (can_undo, mut plan) = (self.could_undo(plan), plan.clone());
        if !can_undo && plan.can_be_undone() {
            plan.keep_no_undo_data();
        }
        let ids: foldhash::HashSet<_> = plan.subjects.iter().map(|subject| &subject.id).collect();
        let own = self.index.snapshot.entries().filter(|entry| ids.contains(&entry.summary.id));
        let dirs = own.filter_map(|entry| entry.summary.dir.clone()).collect();
        plan.set_former_dirs(dirs);
        plan.new_ids.iter().try_for_each(|(old, new)| self.hand_on_privacy(old, new))?;
        if plan.is_undo() {
            self.back_up_trashed(&plan.subjects)?;
        }
        let (operation, left) = changer.apply(&plan)?;
        self.refresh_after(&plan.subjects)?;
        Ok(Applied { operation: operation.id, can_undo, left, notes: plan.notes })
    }

    /// A new id must not lift what is excluded or redacted under the old one.
    fn hand_on_privacy(&self, old: &str, new: &str) -> Result<()> {
        let World { gate, store, .. } = &self.index.world;
        let own = store.redactions()?.into_iter().filter(|(id, _)| id == old);
        let rules: Vec<_> = own.map(|(_, rule)| (new.to_owned(), rule)).collect();
        if !rules.is_empty() {
            store.add_redactions(&rules)?;
        }
        let locators = store.list_secret_locators()?.into_iter().filter(|(id, _)| id == old);
        store.add_secret_locators(&Vec::from_iter(locators.map(|(_, locator)| (new.to_owned(), locator))))?;
        if gate.excludes_id(old) { store.add_twin(new, old) } else { Ok(()) }
    }

    pub(crate) fn journal(&self) -> Journal {
        Journal::of(self.roots())
    }

    pub(crate) fn changer(&self) -> Result<Changer> {
        Ok(Changer::lock(self.journal(), self.now())?)
    }

    /// Newest first.
    pub fn history(&self) -> Result<Vec<PastChange>> {
        let operations = self.journal().operations()?;
        Ok(operations.iter().map(|operation| self.past_change(operation, &operations)).collect())
    }

    fn past_change(&self, operation: &Operation, all: &[Operation]) -> PastChange {
        PastChange {
            id: operation.id.clone(),
            at: operation.at,
            summary: operation.summary.clone(),
            undone: operation.is_undone(all),
            unfinished: operation.is_running(),
            damaged: operation.state == State::Damaged,
            can_undo: self.why_not_undone(operation, all).is_none(),
        }
    }

    fn why_not_undone(&self, operation: &Operation, all: &[Operation]) -> Option<String> {
        Some(match operation.state {
            _ if operation.erases => "it erased for good".to_owned(),
            _ if operation.is_undone(all) => "it is already undone".to_owned(),
            State::Damaged => "its journal entry is damaged".to_owned(),
            State::Abandoned => "it stopped halfway, and later work was built on that".to_owned(),
            _ if self.journal().has_undo_data(operation) => return None,
            _ if Journal::is_expired(operation, self.now()) => format!("undo data is kept for {UNDO_DAYS} days"),
            _ => "its undo data was erased".to_owned(),
        })
    }

    /// Without an id: the newest operation that still stands, so that undoing again goes further back.
    pub fn plan_undo(&self, id: Option<&str>) -> Result<Undoing> {
        let all = self.journal().operations()?;
        let stands = |operation: &&Operation| {
            operation.is_running() || (operation.undoes.is_none() && !operation.is_undone(&all))
        };
        let operation = match id {
            Some(id) => {
                all.iter().find(|operation| operation.id == id).ok_or_else(|| Error::UnknownOperation(id.to_owned()))?
            }
            None => all.iter().find(stands).ok_or_else(|| ChangeError::Refused("there is nothing to undo".into()))?,
        };
        if self.journal().is_damaged(operation) {
            return Err(ChangeError::Refused(format!(
                "operation {} ({}) cannot be undone: its journal entry is damaged; name another operation by its number",
                operation.id, operation.summary
            ))
            .into());
        }
        if let Some(reason) = self.why_not_undone(operation, &all) {
            return Err(ChangeError::Refused(format!(
                "operation {} ({}) cannot be undone: {reason}",
                operation.id, operation.summary
            ))
            .into());
        }
        let gate = &self.index.world.gate;
        if !self.settings().privacy.delete_dirs.is_empty()
            && let Some(dir) = self.journal().former_dirs(operation)?.iter().find(|dir| gate.condemns_dir(dir))
        {
            let why = "which privacy.delete_dirs would erase; take that folder out of the setting first";
            return Err(ChangeError::Refused(format!("this would put sessions into {}, {why}", dir.display())).into());
        }
        if operation.is_running() {
            return Ok(Undoing::TakeBack(self.past_change(operation, &all)));
        }
        let mut plan = self.journal().inverse(operation)?;
        plan.lines = plan.describe_steps();
        Ok(Undoing::Apply(Box::new(plan)))
    }

    /// Takes back what a crashed operation had done.
    pub fn take_back(&mut self, id: &str) -> Result<()> {
        let changer = self.changer()?;
        let subjects = self.operation(id)?.subjects;
        self.refuse_open(&subjects)?;
        self.back_up_trashed(&subjects)?;
        changer.take_back(id)?;
        self.refresh_after(&subjects)
    }

    /// Finishes a crashed operation, and returns how it ended: later work can be in the way.
    pub fn finish(&mut self, id: &str) -> Result<State> {
        let operation = self.operation(id)?;
        if !operation.is_running() {
            return Ok(operation.state);
        }
        if operation.erases {
            // An unfinished change may be writing the successor of an erased session, or hold erased text.
            for other in self.journal().operations()? {
                if other.is_running() && !other.erases {
                    self.finish(&other.id)?;
                }
            }
            return self.finish_erasure(&operation);
        }
        let changer = self.changer()?;
        self.refuse_open(&operation.subjects)?;
        let state = changer.finish(id)?;
        self.refresh_after(&operation.subjects).map(|()| state)
    }

    fn operation(&self, id: &str) -> Result<Operation> {
        let found = self.journal().operations()?.into_iter().find(|operation| operation.id == id);
        found.ok_or_else(|| Error::UnknownOperation(id.to_owned()))
    }
}
