//! Erasing the trash and undo data after 30 days, by a clock that ignores jumps.

use foldhash::{HashMap, HashSet};
use jiff::{SignedDuration, Timestamp};

use super::Erasure;
use crate::app::Rethread;
use crate::app::backup::days_to_duration;
use crate::bundle::{BundleFile, BundleState, BundleStore, TRASH_DAYS};
use crate::change::{Journal, Operation, OperationKind};
use crate::erasure::{EraseReason, MaintenanceState, TrustedClock};
use crate::error::Result;

/// Release 1 dated a deleted only copy at most this long before the operation that deleted it.
const MAX_DELETION_DELAY: SignedDuration = SignedDuration::from_mins(1);

impl Rethread {
    pub(super) fn erase_expired_data(&mut self) -> Result<()> {
        if !self.journal().exists() && !self.bundle_store().exists() {
            return Ok(());
        }
        let state = MaintenanceState::read(self.roots());
        let clock = match state.clock {
            Some(clock) => clock,
            None => {
                let operations = self.journal().operations()?;
                self.migrate_version_1_trash(&operations)?;
                TrustedClock::new(operations.first().map_or(self.now(), |newest| newest.at))
            }
        };
        let clock = clock.advance(self.now());
        if MaintenanceState::update(self.roots(), |state| state.clock = Some(clock)).is_err() {
            // The data directory is read-only, so nothing can be erased either.
            return Ok(());
        }
        let mut has_erased = self.erase_expired_trash(clock)?;
        if state.journal_checked_at != Some(clock.trusted_at) {
            has_erased |= self.erase_expired_operations(state.journal_checked_at, clock.trusted_at)?;
            MaintenanceState::update(self.roots(), |state| state.journal_checked_at = Some(clock.trusted_at))?;
        }
        if has_erased { self.refresh() } else { Ok(()) }
    }

    /// Stops the expiry of the bundles that release 1 moved to the trash by itself, when their sessions vanished.
    fn migrate_version_1_trash(&self, operations: &[Operation]) -> Result<()> {
        let deleted_hashes: HashSet<_> = list_deletions(operations).into_keys().map(BundleStore::hash_id).collect();
        let deletions: Vec<_> = operations.iter().filter(|it| it.kind() == OperationKind::MoveToTrash).collect();
        let bundle_store = self.bundle_store();
        for file in bundle_store.list_where(|state| state == BundleState::Trash) {
            let Some(stamp) = file.stamp() else { continue };
            // The journal of release 1 does not name a deleted only copy.
            let is_dated_by_deletion = deletions.iter().any(|deletion| {
                deletion.subjects.is_empty() && deletion.at.duration_since(stamp.modified).abs() <= MAX_DELETION_DELAY
            });
            if deleted_hashes.contains(&file.id_hash) || is_dated_by_deletion {
                continue;
            }
            if let Some(packed) = file.load_if_present()?.filter(|packed| packed.started_by.is_none()) {
                self.index.world.store.add_unsettled_losses(&[packed.native.id])?;
            }
            bundle_store.set_state(&file, BundleState::Vanished)?;
        }
        Ok(())
    }

    /// Returns whether a bundle has expired.
    fn erase_expired_trash(&self, clock: TrustedClock) -> Result<bool> {
        let latest_time = clock.latest_trusted_at.max(self.now());
        let mut expired_files = Vec::new();
        for file in self.bundle_store().list_where(BundleState::expires) {
            let Some(stamp) = file.stamp() else { continue };
            if clock.trusted_at.duration_since(stamp.modified) >= days_to_duration(TRASH_DAYS) {
                expired_files.push(file);
            } else if stamp.modified.duration_since(latest_time) > days_to_duration(1) {
                // It was deleted while the clock was ahead.
                file.set_modified(latest_time)?;
            }
        }
        if expired_files.is_empty() {
            return Ok(false);
        }
        // Until a killed operation is finished or undone, the user has not decided that its sessions are deleted.
        let operations = self.journal().operations()?;
        let unfinished = operations.iter().filter(|operation| operation.is_running()).flat_map(|it| &it.subjects);
        let unfinished_hashes: HashSet<_> = unfinished.map(|subject| BundleStore::hash_id(&subject.id)).collect();
        expired_files.retain(|file| !unfinished_hashes.contains(&file.id_hash));
        let mut ids = Vec::new();
        let mut version_ids = HashSet::default();
        for file in &expired_files {
            let Some(packed) = file.load_if_present()? else { continue };
            if file.state.is_version() {
                version_ids.insert(packed.native.id.clone());
            }
            ids.push(packed.native.id);
        }
        if !version_ids.is_empty() {
            let erasure = Erasure::of_subjects(EraseReason::VersionExpiry, &version_ids);
            self.erase_local_data(&Erasure { bundles: Some(&[]), ..erasure })?;
        }
        self.erase_bundles(EraseReason::TrashExpiry, &expired_files, ids)?;
        Ok(!expired_files.is_empty())
    }

    /// Erases `files`, which are bundles of the sessions `ids`. A session that is left without any copy loses the rest
    /// of its data too, as `reason` requires.
    pub(super) fn erase_bundles(
        &self,
        reason: EraseReason,
        files: &[BundleFile],
        ids: impl IntoIterator<Item = String>,
    ) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let orphaned_ids = self.select_ids_without_copy(ids, files);
        self.index.order_scrub()?;
        self.erase_local_data(&Erasure { bundles: Some(files), ..Erasure::of_subjects(reason, &orphaned_ids) })
    }

    /// Returns those of `ids` that neither an agent nor a bundle has, not counting the bundles `erased_files`.
    pub(super) fn select_ids_without_copy(
        &self,
        ids: impl IntoIterator<Item = String>,
        erased_files: &[BundleFile],
    ) -> HashSet<String> {
        let erased_paths: HashSet<_> = erased_files.iter().map(|file| &file.path).collect();
        let mut remaining_files = self.bundle_store().list_where(|_| true);
        remaining_files.retain(|file| !erased_paths.contains(&file.path));
        let remaining_hashes: HashSet<_> = remaining_files.iter().map(|file| &file.id_hash).collect();
        let agent_stores = self.index.snapshot.catalogue.shelves.iter().filter(|store| !store.is_kept());
        let records = agent_stores.flat_map(|store| &store.records);
        let agent_ids: HashSet<_> =
            records.filter_map(|record| record.summary().map(|it| it.id.as_str()).or(record.excluded_id())).collect();
        let has_copy =
            |id: &String| agent_ids.contains(id.as_str()) || remaining_hashes.contains(&BundleStore::hash_id(id));
        ids.into_iter().filter(|id| !has_copy(id)).collect()
    }

    /// Erases the undo data that has expired, and what is left of the sessions whose deletion has expired since
    /// `checked_at`. The trash has no bundle of an empty session, and release 1 left the labels of every session.
    /// Returns whether there are such sessions.
    fn erase_expired_operations(&self, checked_at: Option<Timestamp>, trusted_at: Timestamp) -> Result<bool> {
        let journal = self.journal();
        let operations = journal.operations()?;
        let is_expired = |operation: &Operation| Journal::is_expired(operation, trusted_at);
        if operations.iter().any(|operation| is_expired(operation) && journal.has_undo_data(operation)) {
            self.delete_undo_data(is_expired)?;
        }
        let mut deletions = list_deletions(&operations);
        deletions.retain(|_, deletion| {
            is_expired(deletion) && !checked_at.is_some_and(|time| Journal::is_expired(deletion, time))
        });
        if deletions.is_empty() {
            return Ok(false);
        }
        let ids = self.select_ids_without_copy(deletions.into_keys().map(String::from), &[]);
        if !ids.is_empty() {
            self.erase_local_data(&Erasure::of_subjects(EraseReason::TrashExpiry, &ids))?;
        }
        Ok(!ids.is_empty())
    }
}

/// Returns the operation that moved each session to the trash, by session id, unless a later one brought it back.
/// `operations` is newest first.
pub(in crate::app) fn list_deletions(operations: &[Operation]) -> HashMap<&str, &Operation> {
    let mut last_operations = HashMap::default();
    for operation in operations.iter().rev() {
        if operation.undoes.is_none() && !operation.is_undone(operations) {
            last_operations.extend(operation.subjects.iter().map(|subject| (subject.id.as_str(), operation)));
        }
    }
    // The subjects of `delete-topic` include the new session, which has no location yet.
    last_operations.retain(|id, operation| {
        let is_removed = operation.subjects.iter().any(|subject| subject.id == *id && !subject.key.is_empty());
        operation.kind() == OperationKind::MoveToTrash && is_removed
    });
    last_operations
}
