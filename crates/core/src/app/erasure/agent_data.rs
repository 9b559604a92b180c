//! Erasing sessions from their agents together with rethread's own data, as one operation in the journal.

use foldhash::HashSet;

use super::Erasure;
use crate::agents::upkeep::Stored;
use crate::agents::{self, Agent, Place};
use crate::app::change::NO_PROBE;
use crate::app::{Applied, Rethread};
use crate::change::{Operation, OperationKind, Plan, State, Subject};
use crate::erasure::EraseReason;
use crate::error::Result;
use crate::processes::Processes;
use crate::session::{Detail, Session};

/// A request to erase sessions for good. It holds all that is needed to repeat the erasure after a crash.
#[derive(Debug, Clone)]
pub(in crate::app) struct AgentErasure {
    pub summary: String,
    pub kind: OperationKind,
    pub subjects: Vec<Subject>,
    /// The id of the running operation that records this erasure, if it has begun.
    pub operation_id: Option<String>,
}

impl AgentErasure {
    pub fn new(summary: impl Into<String>, kind: OperationKind, subjects: Vec<Subject>) -> Self {
        Self { summary: summary.into(), kind, subjects, operation_id: None }
    }
}

impl Rethread {
    /// Plans the steps that erase the sessions from their agents.
    pub(in crate::app) fn plan_erasure(&self, request: &AgentErasure) -> Result<Plan> {
        let mut plan = Plan::erasing(&request.summary);
        let processes = Processes::default();
        for agent in agents::ALL {
            let mut sessions = Vec::new();
            for subject in request.subjects.iter().filter(|subject| subject.agent == agent.name()) {
                for location in self.list_subject_locations(subject) {
                    match read_unfiltered_copy(agent, &location, &subject.key) {
                        None => sessions.push(make_placeholder_copy(subject, location)),
                        Some(stored) if stored.id == subject.id => sessions.push(stored),
                        // Another session has taken its key.
                        Some(_) => {}
                    }
                }
            }
            if !sessions.is_empty() {
                self.in_scene(agent, NO_PROBE, &processes, |context| {
                    agent.upkeep().remove(&sessions, context, &mut plan)
                })?;
            }
        }
        plan.subjects.clone_from(&request.subjects);
        plan.kind = request.kind.clone();
        plan.operation_id.clone_from(&request.operation_id);
        Ok(plan)
    }

    /// Lists the stores that may have traces of `subject`: its own, or the agent's current ones if the home has moved.
    fn list_subject_locations(&self, subject: &Subject) -> Vec<Place> {
        if subject.place.exists() {
            return vec![subject.place()];
        }
        // A copy from another machine has never been in a store here.
        if subject.place.as_os_str().is_empty() {
            return Vec::new();
        }
        let stores = self.index.snapshot.catalogue.shelves.iter();
        let own = stores.filter(|store| store.agent == subject.agent && store.place.layout == subject.layout);
        own.filter(|store| store.is_live()).map(|store| store.place.clone()).collect()
    }

    pub(in crate::app) fn has_agent_store(&self, subject: &Subject) -> bool {
        !self.list_subject_locations(subject).is_empty()
    }

    /// Erases the sessions from rethread and then from their agents. The operation is recorded before anything is
    /// erased, so a crash at any point leaves an unfinished operation that [`Self::finish_erasure`] completes.
    pub(in crate::app) fn erase_sessions(&mut self, request: &AgentErasure) -> Result<Applied> {
        self.refuse_open(&request.subjects)?;
        let mut plan = self.plan_erasure(request)?;
        plan.check()?;
        if request.kind == OperationKind::RedactAgentHistory {
            // The agent's side files include the subagent sessions that it still has.
            request.subjects.iter().try_for_each(|subject| self.back_up_subagents(&subject.id))?;
        }
        if plan.operation_id.is_none() {
            plan.operation_id = Some(self.changer()?.begin_erasure(&plan)?);
        }
        match &request.kind {
            // rethread's copy stays, and has been rewritten without the turn.
            OperationKind::RedactAgentHistory => return self.apply(&plan),
            OperationKind::RedactSource { successor: Some(successor_id) } => self.back_up_successor(successor_id)?,
            _ => {}
        }
        let ids: HashSet<_> = request.subjects.iter().map(|subject| subject.id.clone()).collect();
        self.record_erasure_for_sync(&ids, &request.kind)?;
        let excluded_ids = self.index.snapshot.catalogue.excluded_ids();
        let was_indexed = ids.iter().any(|id| !excluded_ids.contains(id.as_str()));
        self.erase_own_copies(&ids, &request.kind)?;
        let applied = self.apply(&plan)?;
        // Another process may have compacted the index, or written a backup, in the meantime.
        if was_indexed {
            self.erase_own_copies(&ids, &request.kind)?;
            self.refresh()?;
        }
        Ok(applied)
    }

    fn erase_own_copies(&self, ids: &HashSet<String>, kind: &OperationKind) -> Result<()> {
        let erasure = Erasure::of_sessions(EraseReason::PermanentDelete, ids);
        if !matches!(kind, OperationKind::RedactSource { .. }) {
            return self.erase_local_data(&erasure);
        }
        // An earlier version has been rewritten without the redacted turn, and the successor lacks its other turns.
        let mut files = self.bundle_store().list_for_ids(ids);
        files.retain(|file| !file.state.is_version());
        self.erase_local_data(&Erasure { bundles: Some(&files), ..erasure })
    }

    /// Records what the next `sync` tells the other machines. Not even the id of an excluded session leaves this one.
    fn record_erasure_for_sync(&self, ids: &HashSet<String>, kind: &OperationKind) -> Result<()> {
        let store = &self.index.world.store;
        let excluded_ids = self.index.snapshot.catalogue.excluded_ids();
        let shared_ids: Vec<_> = ids.iter().filter(|id| !excluded_ids.contains(id.as_str())).collect();
        if shared_ids.is_empty() || !store.has_synced()? {
            return Ok(());
        }
        match kind {
            // Only one turn is erased, and another machine may have continued the others.
            OperationKind::RedactSource { .. } => store.add_replaced(&shared_ids),
            _ => store.set_erased(shared_ids.into_iter(), true, self.now()),
        }
    }

    /// Completes an erasure that crashed, and returns the state that it ends in.
    pub(in crate::app) fn finish_erasure(&mut self, crashed: &Operation) -> Result<State> {
        if let OperationKind::RedactSource { successor: Some(successor_id) } = crashed.kind()
            && !self.is_replaced_by(&crashed.subjects, &successor_id)?
        {
            self.changer()?.discard(&crashed.id)?;
            return Ok(if self.entry(&successor_id).is_ok() { State::Abandoned } else { State::Reverted });
        }
        if let OperationKind::PermanentDelete { turn_counts } = crashed.kind()
            && turn_counts.iter().any(|(id, count)| self.entry(id).is_ok_and(|entry| entry.summary.turns > *count))
        {
            let store = &self.index.world.store;
            if store.has_synced()? {
                store.set_erased(turn_counts.keys().filter(|id| self.entry(id).is_ok()), false, self.now())?;
            }
            self.changer()?.discard(&crashed.id)?;
            return Ok(State::Abandoned);
        }
        if crashed.kind() == OperationKind::RedactAgentHistory
            && crashed.subjects.iter().any(|subject| self.entry(&subject.id).is_ok_and(|entry| entry.shelf.is_live()))
        {
            self.changer()?.discard(&crashed.id)?;
            return Ok(State::Abandoned);
        }
        let request = AgentErasure {
            operation_id: Some(crashed.id.clone()),
            ..AgentErasure::new(&crashed.summary, crashed.kind(), crashed.subjects.clone())
        };
        self.erase_sessions(&request)?;
        Ok(State::Done)
    }

    /// Lists the copies of `agent` that the privacy settings exclude, each with whether `delete_dirs` covers it.
    pub(in crate::app) fn list_excluded_copies(&self, agent: &dyn Agent) -> Vec<(Stored, bool)> {
        let mut copies = Vec::new();
        for store in &self.index.snapshot.catalogue.shelves {
            if store.agent != agent.name() || !store.is_live() {
                continue;
            }
            for record in store.records.iter().filter(|record| record.is_excluded()) {
                let stored = read_unfiltered_copy(agent, &store.place, &record.key);
                copies.extend(stored.map(|stored| (stored, record.is_condemned())));
            }
        }
        copies
    }
}

/// Reads a session past the privacy filter, and returns only its identity and location.
pub(in crate::app) fn read_unfiltered_copy(agent: &dyn Agent, location: &Place, key: &str) -> Option<Stored> {
    let Session { id, dir, parent, updated_at, .. } =
        agent.store(location)?.read(key, Detail::Prose, &mut Vec::new()).ok()??;
    Some(Stored { place: location.clone(), key: key.to_owned(), id, dir, parent, updated_at, is_listed: true })
}

/// Describes a session that is missing, or of which a crashed erasure has left only parts.
fn make_placeholder_copy(subject: &Subject, location: Place) -> Stored {
    Stored {
        place: location,
        key: subject.key.clone(),
        id: subject.id.clone(),
        dir: None,
        parent: None,
        updated_at: jiff::Timestamp::UNIX_EPOCH,
        is_listed: false,
    }
}
