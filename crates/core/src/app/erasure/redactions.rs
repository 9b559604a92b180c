//! Enforcing redactions on the stored bundles.

use foldhash::HashSet;

use super::Erasure;
use crate::app::Rethread;
use crate::app::packer::Packer;
use crate::bundle::{Bundle, BundleFile, BundleState, Packed};
use crate::change::Mentions;
use crate::erasure::{EraseReason, LockMode, MaintenanceState};
use crate::error::{Error, Result};
use crate::privacy::Redaction;
use crate::session::Detail;

impl Rethread {
    /// Adds `rules` and erases what they cover. `text` finds the turns in undo data. The caller holds the indexing lock.
    pub(in crate::app) fn add_redactions(&mut self, rules: &[(String, Redaction)], text: Mentions) -> Result<()> {
        let ids: HashSet<_> = rules.iter().map(|(id, _)| id.clone()).collect();
        let mut world = self.index.world.clone();
        world.gate.redactions.extend(rules.iter().cloned());
        self.locate_redacted_secrets(&ids, &world)?;
        let erasure = Erasure { reason: EraseReason::Redaction, ids: &ids, text, bundles: None };
        // Only this call knows the text, so what it finds is erased before the rules are stored. The bundles follow the
        // stored rules, and after a crash `enforce_redactions` rewrites them.
        self.erase_local_data(&erasure)?;
        world.store.add_redactions(rules)?;
        self.index.world = world;
        self.erase_local_data(&Erasure { text: Mentions::of([]), ..erasure })?;
        self.refresh()
    }

    /// Rewrites the bundles that a crash, or release 1, left under other rules than the current ones.
    pub(super) fn enforce_redactions(&mut self) -> Result<()> {
        let ids: HashSet<_> = self.index.world.gate.redactions.sessions().cloned().collect();
        if self.select_unenforced_ids(&ids).is_empty() {
            return Ok(());
        }
        let has_bundles = !self.bundle_store().list_for_ids(&ids).is_empty();
        self.rewrite_redacted_bundles(&ids)?;
        self.delete_stale_temp_files(LockMode::Wait)?;
        if has_bundles { self.refresh() } else { Ok(()) }
    }

    /// Returns those of `ids` whose redactions have changed since their bundles were last rewritten.
    fn select_unenforced_ids(&self, ids: &HashSet<String>) -> Vec<(String, u64)> {
        let fingerprints = self.index.world.gate.redactions.fingerprints();
        if fingerprints.is_empty() {
            return Vec::new();
        }
        let enforced = MaintenanceState::read(self.roots()).enforced_redactions;
        let is_unenforced =
            |(id, fingerprint): &(String, u64)| ids.contains(id) && enforced.get(id) != Some(fingerprint);
        fingerprints.into_iter().filter(is_unenforced).collect()
    }

    /// Writes the bundles of `ids` again without their redacted turns, unless that has been done under the same rules.
    pub(super) fn rewrite_redacted_bundles(&self, ids: &HashSet<String>) -> Result<()> {
        let unenforced = self.select_unenforced_ids(ids);
        // Another process may move a bundle to another state meanwhile, so the listing is repeated until it is stable.
        let mut rewritten_paths = HashSet::default();
        loop {
            let mut files = self.bundle_store().list_for_ids(unenforced.iter().map(|(id, _)| id));
            files.retain(|file| rewritten_paths.insert(file.path.clone()));
            if files.is_empty() {
                break;
            }
            for file in &files {
                match self.rewrite_redacted_bundle(file) {
                    Ok(()) | Err(Error::BundleMoved(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        MaintenanceState::update(self.roots(), |state| state.enforced_redactions.extend(unenforced))
    }

    fn has_redacted_turn(&self, file: &BundleFile, packed: &Packed) -> Result<bool> {
        let mut session = packed.session(file.agent, Detail::Prose, &self.roots().scratch_dir())?;
        let turn_ids = session.turn_ids();
        let removed_turns = self.index.world.gate.redactions.apply(&mut session, &turn_ids);
        Ok(removed_turns.is_some_and(|turns| !turns.is_empty()))
    }

    /// A damaged bundle may hold the turn, and is deleted.
    fn rewrite_redacted_bundle(&self, file: &BundleFile) -> Result<()> {
        let (Some(stamp), Some(packed)) = (file.stamp(), file.load()?) else { return file.delete() };
        // Rewriting drops rewound turns, of which a version may be the only copy.
        if file.state.is_version() && !self.has_redacted_turn(file, &packed)? {
            return Ok(());
        }
        let packer = Packer::new(self, file.agent);
        let mut source = packed;
        // A rule names a turn by the agent's own record, which a bundle that was rewritten before no longer has.
        if file.state == BundleState::Backup
            && let Ok(live) = self.entry(&source.native.id).and_then(|entry| packer.exact(&entry))
            && live.contains_turns_of(&source, file.agent, &self.roots().scratch_dir())?
        {
            source = live;
        }
        let Some(remaining) = packer.without_redacted(source)? else { return file.delete() };
        let bundle_store = self.bundle_store();
        let bundle = Bundle::new(file.agent, vec![remaining], self.now());
        bundle_store.write(&bundle_store.encode(&bundle, file.state, file.fingerprint)?, stamp.modified)
    }
}
