//! Deciding what becomes of a backup whose session has vanished from its agent. It never expires, unless the user
//! had deleted the session and has undone its restoration.

use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::days_to_duration;
use super::retention::{ExpiryRules, RecordedRetentions};
use crate::agents::{Agent, Place};
use crate::app::Rethread;
use crate::bundle::{BundleFile, BundleState, BundleStore, Packed};
use crate::change::{Operation, OperationKind, Subject};
use crate::error::Result;
use crate::problem::ProblemKind;

/// Why a session has vanished, as far as can be told.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Cause {
    /// The agent's retention explains it.
    Expired,
    /// It was too young to expire, and its store is intact, so somebody deleted it.
    Deleted,
    /// Its store is missing, its file is there but empty, or the retention is not known.
    Unknown,
}

/// A backup whose session has vanished.
struct Orphan {
    file: BundleFile,
    id: String,
    /// The id hash of the session that started it, if it is a subagent session.
    parent_hash: Option<String>,
    cause: Cause,
}

impl Rethread {
    /// Moves each of `files` to the only copies or, if it alone was deleted, to the trash. The `changed` sessions were
    /// removed by an operation of the user's. Returns whether the only copies have changed.
    pub(super) fn classify_orphans(
        &self,
        agent: &'static dyn Agent,
        files: Vec<BundleFile>,
        retentions: &RecordedRetentions,
        changed: &[Subject],
    ) -> Result<bool> {
        if files.is_empty() {
            return Ok(false);
        }
        let bundle_store = self.bundle_store();
        let unindexed_keys = self.list_unindexed_keys(agent);
        let mut orphans = Vec::new();
        let mut has_changed = false;
        for file in files {
            let Some(packed) = file.load()? else {
                // The index reports it as damaged.
                bundle_store.set_state(&file, BundleState::OnlyCopy)?;
                has_changed = true;
                continue;
            };
            let is_unindexed = unindexed_keys.contains(&(packed.place.clone(), packed.native.key.clone()));
            if !is_unindexed && !self.has_unreadable_store(&packed) {
                let cause = self.determine_cause(&file, &packed, retentions);
                let parent_hash = packed.started_by.as_deref().map(BundleStore::hash_id);
                orphans.push(Orphan { file, id: packed.native.id, parent_hash, cause });
            }
        }

        let changed_ids: HashSet<_> = changed.iter().map(|subject| &subject.id).collect();
        let is_unexpected = |orphan: &Orphan| orphan.cause != Cause::Expired && !changed_ids.contains(&orphan.id);
        let is_root = |orphan: &&Orphan| orphan.parent_hash.is_none();
        let is_mass_loss = orphans.iter().filter(is_root).filter(|orphan| is_unexpected(orphan)).count() > 1;
        let mut states: HashMap<String, BundleState> = HashMap::default();
        for file in bundle_store.list_for_agent(agent) {
            if matches!(file.state, BundleState::Trash | BundleState::OnlyCopy | BundleState::Vanished) {
                states.insert(file.id_hash, file.state);
            }
        }
        let state_before_restore = if changed.is_empty() { None } else { self.find_state_before_undone_restore()? };
        for orphan in &orphans {
            let state = match state_before_restore {
                Some(state) if changed_ids.contains(&orphan.id) => state,
                _ if orphan.cause == Cause::Deleted && !is_mass_loss => BundleState::Vanished,
                _ => BundleState::OnlyCopy,
            };
            states.insert(orphan.file.id_hash.clone(), state);
        }

        // A subagent session's file is older than its parent's and is deleted with it, so it shares its state.
        let parents: HashMap<_, _> =
            orphans.iter().filter_map(|orphan| Some((&orphan.file.id_hash, orphan.parent_hash.as_ref()?))).collect();
        let mut moves = Vec::new();
        let mut lost_ids = Vec::new();
        for orphan in &orphans {
            let ancestors = std::iter::successors(Some(&orphan.file.id_hash), |id_hash| parents.get(id_hash).copied());
            let root_hash = ancestors.take(orphans.len() + 1).filter(|id_hash| states.contains_key(*id_hash)).last();
            let root_hash = root_hash.unwrap_or(&orphan.file.id_hash);
            if *root_hash == orphan.file.id_hash && is_unexpected(orphan) {
                lost_ids.push(orphan.id.clone());
            }
            // The user deleted the parent, and may not have known of this session.
            let is_unordered = states[root_hash] == BundleState::Trash && !changed_ids.contains(&orphan.id);
            let state = if is_unordered { BundleState::Vanished } else { states[root_hash] };
            moves.push((&orphan.file, state));
        }
        self.index.world.store.add_unsettled_losses(&lost_ids)?;
        for (file, state) in moves {
            if state.is_in_trash() {
                file.set_modified(self.now())?;
            }
            bundle_store.set_state(file, state)?;
            has_changed |= state == BundleState::OnlyCopy;
        }
        Ok(has_changed)
    }

    /// If the newest operation undid a restoration, returns the state that the restored bundles were in before.
    fn find_state_before_undone_restore(&self) -> Result<Option<BundleState>> {
        let operations = self.journal().operations()?;
        let Some(undone_id) = operations.first().and_then(|newest| newest.undoes.as_ref()) else { return Ok(None) };
        Ok(match operations.iter().find(|operation| operation.id == *undone_id).map(Operation::kind) {
            Some(OperationKind::RestoreOnlyCopy) => Some(BundleState::OnlyCopy),
            Some(OperationKind::RestoreDeleted) => Some(BundleState::Trash),
            _ => None,
        })
    }

    /// Lists the sources that exist but that the snapshot lacks. Another process has backed them up since the refresh.
    fn list_unindexed_keys(&self, agent: &dyn Agent) -> HashSet<(PathBuf, String)> {
        let mut keys = HashSet::default();
        for store in self.list_live_stores(agent) {
            let Some(Ok(mut sources)) = agent.store(&store.place).map(|reader| reader.list(&mut Vec::new())) else {
                continue;
            };
            agent.drop_leftovers(&mut sources, &store.place, self.roots());
            let indexed: HashSet<_> = store.records.iter().map(|record| &record.key).collect();
            sources.retain(|source| !indexed.contains(&source.key));
            keys.extend(sources.into_iter().map(|source| (store.place.path.clone(), source.key)));
        }
        keys
    }

    fn has_unreadable_store(&self, packed: &Packed) -> bool {
        // A copy from another machine has no store here, and every path starts with the empty one.
        !packed.place.as_os_str().is_empty()
            && self
                .problems
                .iter()
                .any(|problem| problem.kind == ProblemKind::Unreadable && problem.path.starts_with(&packed.place))
    }

    fn determine_cause(&self, file: &BundleFile, packed: &Packed, retentions: &RecordedRetentions) -> Cause {
        let carrier = file.agent.carrier();
        let retention_start = file.stamp().map_or(Timestamp::UNIX_EPOCH, |stamp| stamp.modified);
        let age = self.now().duration_since(retention_start);
        let explains_loss =
            |rules: ExpiryRules| rules.has_count_limit || rules.days.is_some_and(|days| age >= days_to_duration(days));
        let last_seen_rules = retentions.get(file.agent.name(), &packed.place);
        if last_seen_rules.is_some_and(explains_loss) {
            return Cause::Expired;
        }
        // The user may have shortened the retention since, or have lost the setting along with the sessions.
        let may_have_expired = explains_loss(ExpiryRules::from_retention(carrier.retention(&packed.place)))
            || carrier.may_be_swept(&packed.native, &packed.place, packed.dir.as_deref(), self.now());
        let location = Place::new(&packed.native.layout, &packed.place);
        let is_file_deleted = self
            .list_live_stores(file.agent)
            .iter()
            .any(|store| store.place == location && store.records.iter().all(|record| record.key != packed.native.key));
        match (last_seen_rules, may_have_expired) {
            (None, true) => Cause::Expired,
            (Some(_), false) if is_file_deleted => Cause::Deleted,
            _ => Cause::Unknown,
        }
    }
}
