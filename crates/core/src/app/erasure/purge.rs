//! `config privacy.purge`.

use super::Erasure;
use super::expiry::list_deletions;
use crate::app::{ListOptions, Rethread};
use crate::bundle::BundleState;
use crate::erasure::EraseReason;
use crate::error::Result;
use crate::index::Index;
use crate::listing::{Describer, Listed};

/// The sessions that an erasure would destroy, because no other copy exists.
pub struct OnlyCopies {
    pub sessions: Vec<Listed>,
    /// The number of further sessions, which the privacy settings hide.
    pub excluded: usize,
}

impl Rethread {
    /// Lists what `purge --all` would destroy.
    pub fn only_copies(&self) -> OnlyCopies {
        let mut describer = Describer::new(self.now());
        let only_copies = self.index.snapshot.entries().filter(|entry| entry.shelf.is_kept());
        let mut sessions: Vec<_> = only_copies.map(|entry| describer.listed(&entry)).collect();
        sessions.extend(self.trash(&ListOptions { subagents: true, ..ListOptions::default() }));
        let bundle_count = self.bundle_store().list_where(|state| state != BundleState::Backup).len();
        OnlyCopies { excluded: bundle_count.saturating_sub(sessions.len()), sessions }
    }

    /// Erases the cache. With `all` it also erases every bundle and all undo data, and the labels and topics of the
    /// sessions that no agent has; the caller refreshes first.
    pub fn purge(&mut self, all: bool) -> Result<()> {
        let _indexing_lock = self.shift()?;
        let mut candidate_ids = Vec::new();
        let mut files = Vec::new();
        if all {
            files = self.bundle_store().list_where(|_| true);
            for file in files.iter().filter(|file| file.state != BundleState::Backup) {
                candidate_ids.extend(file.load_if_present()?.map(|packed| packed.native.id));
            }
            candidate_ids.extend(list_deletions(&self.journal().operations()?).into_keys().map(String::from));
        }
        let ids = self.select_ids_without_copy(candidate_ids, &files);
        self.erase_local_data(&Erasure::of_subjects(EraseReason::Purge { all }, &ids))?;
        self.index = Index::new(self.index.world.clone());
        Ok(())
    }
}
