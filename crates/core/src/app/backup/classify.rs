//! Moving each stored bundle to the state that its session is in now. It runs in every refresh.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::retention::{ExpiryRules, RecordedRetentions};
use crate::agents::{self, Agent};
use crate::app::Rethread;
use crate::app::erasure::read_unfiltered_copy;
use crate::app::packer::Packer;
use crate::bundle::{BundleFile, BundleState, BundleStore, Packed};
use crate::change::Subject;
use crate::error::{Error, Result};
use crate::index::catalogue::{Record, Shelf};

/// The stored copy of a session that its agent has, excluded or not.
#[derive(Clone, Copy)]
struct LiveCopy<'a> {
    store: &'a Shelf,
    record: &'a Record,
}

/// The parameters of one classification.
#[derive(Default)]
struct Request<'a> {
    /// The sessions that an operation has just changed. If one has vanished, the user knows why.
    changed: &'a [Subject],
    /// Also compares each outdated backup with its session, which reads both.
    compares_outdated: bool,
}

impl Rethread {
    /// Reclassifies every bundle, after an operation on the `changed` sessions or after none. Returns whether the only
    /// copies, which are indexed, have changed.
    pub(in crate::app) fn reclassify_bundles(&self, changed: &[Subject]) -> Result<bool> {
        self.classify_all(&Request { changed, compares_outdated: false })
    }

    /// Turns each outdated backup whose session has lost turns into an earlier version, without waiting for the next
    /// backup. Commands that show or delete earlier versions call this first.
    pub(in crate::app) fn detect_earlier_versions(&self) -> Result<()> {
        self.classify_all(&Request { compares_outdated: true, ..Request::default() }).map(drop)
    }

    fn classify_all(&self, request: &Request<'_>) -> Result<bool> {
        let bundle_store = self.bundle_store();
        if !bundle_store.exists() {
            return Ok(false);
        }
        let recorded = RecordedRetentions::read(self.roots());
        let mut current = recorded.clone();
        let mut has_changed = false;
        for agent in agents::ALL {
            loop {
                let mut files = bundle_store.list_for_agent(agent);
                files.retain(|file| !file.state.is_version());
                if files.is_empty() {
                    break;
                }
                match self.classify_agent(agent, files, &recorded, request) {
                    // Another process is doing the same, so the listing is outdated.
                    Err(Error::BundleMoved(path)) if path.symlink_metadata().is_err() => has_changed = true,
                    result => {
                        has_changed |= result?;
                        self.record_retentions(agent, &mut current);
                        break;
                    }
                }
            }
        }
        if current != recorded {
            // A read-only data directory must not fail a search. Without a record, every vanished session stays listed.
            _ = current.write(self.roots());
        }
        Ok(has_changed)
    }

    /// Adds the current retention of each home of `agent` to `retentions`.
    pub(super) fn record_retentions(&self, agent: &dyn Agent, retentions: &mut RecordedRetentions) {
        for store in self.list_live_stores(agent) {
            let rules = ExpiryRules::from_retention(agent.carrier().retention(&store.place.path));
            retentions.set(agent.name(), &store.place.path, rules);
        }
    }

    fn classify_agent(
        &self,
        agent: &'static dyn Agent,
        files: Vec<BundleFile>,
        retentions: &RecordedRetentions,
        request: &Request<'_>,
    ) -> Result<bool> {
        let stores = self.list_live_stores(agent);
        let mut groups = group_unless_current(files, &stores);
        if groups.is_empty() {
            return Ok(false);
        }
        let live_copies = self.index_live_copies(&stores);
        groups.retain(|id_hash, group| {
            let is_only_file = group.len() == 1 && group[0].state != BundleState::Backup;
            live_copies.contains_key(id_hash) || !is_only_file
        });
        if groups.is_empty() {
            return Ok(false);
        }
        let packer = std::cell::LazyCell::new(|| Packer::new(self, agent));
        let mut unfinished = None;
        let mut orphans = Vec::new();
        let mut has_changed = false;
        for (id_hash, group) in groups {
            let live_copy = live_copies.get(&id_hash).copied();
            if let (Some(live_copy), [file]) = (live_copy, &group[..])
                && file.state == BundleState::Backup
                && !live_copy.record.is_excluded()
                && !request.compares_outdated
            {
                self.sync_backup_time(file, live_copy.record)?;
                continue;
            }
            // An operation that is running or was killed has moved only some of the session's files.
            if unfinished.is_none() {
                unfinished = Some(self.hash_unfinished_subjects()?);
            }
            if unfinished.as_ref().is_some_and(|id_hashes| id_hashes.contains(&id_hash)) {
                continue;
            }
            has_changed |= group.iter().any(|file| file.state == BundleState::OnlyCopy);
            match live_copy {
                Some(live_copy) => self.reconcile_with_live_copy(&group, live_copy, &packer)?,
                None => orphans.extend(self.merge_duplicates(group)?.filter(|file| file.state == BundleState::Backup)),
            }
        }
        has_changed |= self.classify_orphans(agent, orphans, retentions, request.changed)?;
        Ok(has_changed)
    }

    /// Returns the agent's copy of each session by the hash of its id. Of several, it is the one that is listed.
    fn index_live_copies<'a>(&self, stores: &[&'a Shelf]) -> HashMap<String, LiveCopy<'a>> {
        let mut live_copies = HashMap::default();
        for &store in stores {
            for record in &store.records {
                let Some(id) = record.summary().map(|summary| summary.id.as_str()).or(record.excluded_id()) else {
                    continue;
                };
                let id_hash = BundleStore::hash_id(id);
                if self.index.snapshot.entry(record.row).is_some() || !live_copies.contains_key(&id_hash) {
                    live_copies.insert(id_hash, LiveCopy { store, record });
                }
            }
        }
        live_copies
    }

    fn hash_unfinished_subjects(&self) -> Result<HashSet<String>> {
        let operations = self.journal().operations()?;
        let subjects = operations.iter().filter(|operation| operation.is_running()).flat_map(|it| &it.subjects);
        Ok(subjects.map(|subject| BundleStore::hash_id(&subject.id)).collect())
    }

    /// Backdates a backup whose session was made older without a new backup, as by `touch`.
    fn sync_backup_time(&self, backup: &BundleFile, record: &Record) -> Result<()> {
        let (Some(entry), Some(stamp)) = (self.index.snapshot.entry(record.row), backup.stamp()) else { return Ok(()) };
        let retention_start = entry.agent.carrier().aged_since(&entry.stored());
        if retention_start < stamp.modified { backup.set_modified(retention_start) } else { Ok(()) }
    }

    /// Handles the bundles of a session that its agent has: it has come back, is excluded, or may have lost turns.
    fn reconcile_with_live_copy(
        &self,
        group: &[BundleFile],
        live_copy: LiveCopy<'_>,
        packer: &Packer<'_>,
    ) -> Result<()> {
        let LiveCopy { store, record } = live_copy;
        // `delete_dirs` erases these, but only once its rule is confirmed.
        if record.is_condemned() {
            return Ok(());
        }
        let stored =
            store.stored(record, true).or_else(|| read_unfiltered_copy(packer.agent, &store.place, &record.key));
        // A session that cannot be packed now proves nothing, so its bundles wait for a later run.
        let Some(Ok(live)) = stored.map(|stored| packer.pack_stored(&stored)) else { return Ok(()) };
        let temp_directory = self.roots().scratch_dir();
        let mut has_backup = group.iter().any(|file| is_current_backup(file, record));
        for file in group {
            if is_current_backup(file, record) && !record.is_excluded() {
                continue;
            }
            let Some(packed) = file.load()? else {
                file.delete()?;
                continue;
            };
            if !live.contains_turns_of(&packed, packer.agent, &temp_directory)? {
                self.keep_as_version(file, &packed)?;
            } else if record.is_excluded() || (has_backup && file.state != BundleState::Backup) {
                file.delete()?;
            } else if file.state != BundleState::Backup {
                self.bundle_store().set_state(file, BundleState::Backup)?;
                has_backup = true;
            }
        }
        match record.summary() {
            Some(summary) => self.index.world.store.delete_unsettled_losses(|id| id == summary.id),
            None => Ok(()),
        }
    }

    /// Reduces the bundles of a session that its agent lacks to one, which it returns. A crash can leave several.
    fn merge_duplicates(&self, mut group: Vec<BundleFile>) -> Result<Option<BundleFile>> {
        if group.len() == 1 {
            return Ok(group.pop());
        }
        group.sort_by_cached_key(|file| (file.state, std::cmp::Reverse(file.stamp().map(|stamp| stamp.modified))));
        let mut readable: Vec<(BundleFile, Packed)> = Vec::new();
        let mut damaged = Vec::new();
        for file in group {
            match file.load()? {
                Some(packed) => readable.push((file, packed)),
                None => damaged.push(file),
            }
        }
        if readable.is_empty() {
            return Ok(damaged.into_iter().next());
        }
        damaged.iter().try_for_each(BundleFile::delete)?;
        // The least preferred is tested first, so that of two equal copies the preferred one stays.
        for index in (0..readable.len()).rev() {
            if self.is_contained_in_another(&readable, index)? {
                readable.remove(index).0.delete()?;
            }
        }
        for (file, packed) in &readable[1..] {
            self.keep_as_version(file, packed)?;
        }
        Ok(Some(readable.swap_remove(0).0))
    }

    fn is_contained_in_another(&self, copies: &[(BundleFile, Packed)], index: usize) -> Result<bool> {
        let (file, packed) = &copies[index];
        for (other_file, other) in copies {
            if other_file.path != file.path
                && other.contains_turns_of(packed, file.agent, &self.roots().scratch_dir())?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn is_current_backup(file: &BundleFile, record: &Record) -> bool {
    file.state == BundleState::Backup && file.fingerprint == record.fingerprint
}

/// Groups `files` by session, without the sessions whose only bundle is a backup with the fingerprint of a listed
/// source. That is nearly all of them, and testing it hashes no id.
fn group_unless_current(files: Vec<BundleFile>, stores: &[&Shelf]) -> BTreeMap<String, Vec<BundleFile>> {
    let records = stores.iter().flat_map(|store| &store.records);
    let fingerprints: HashSet<_> =
        records.filter(|record| record.summary().is_some()).map(|record| record.fingerprint).collect();
    let (current, others): (Vec<_>, Vec<_>) = files
        .into_iter()
        .partition(|file| file.state == BundleState::Backup && fingerprints.contains(&file.fingerprint));
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for file in others {
        groups.entry(file.id_hash.clone()).or_default().push(file);
    }
    for file in current {
        if let Some(group) = groups.get_mut(&file.id_hash) {
            group.push(file);
        }
    }
    groups
}
