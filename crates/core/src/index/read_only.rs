//! Refreshing the index in memory when the cache is read-only, as in an agent's sandbox. Nothing is written to disk.

use foldhash::HashSet;

use super::added::Stored;
use super::catalogue::Catalogue;
use super::memory_directory::{MemoryDirectory, lock_shared};
use super::tool_words::ToolWords;
use super::{Index, TOOL_WORDS, TOOL_WORDS_LOCK, scan};
use crate::change::Subject;
use crate::error::{Error, Result};
use crate::platform;
use crate::problem::{Problem, ProblemKind};

impl Index {
    /// Returns whether the system denies this process write access to the cache.
    pub(super) fn is_cache_read_only(&self) -> bool {
        let cache_directory = self.world.roots.cache_dir();
        let probe = || {
            platform::lock_file(&cache_directory, "index.lock")?;
            tempfile::tempfile_in(if self.folder.is_dir() { &self.folder } else { &cache_directory })
        };
        probe().is_err_and(|error| platform::is_write_denied(&error))
    }

    /// Applies the changes in the agents' stores to an in-memory copy of the index.
    ///
    /// If the cache was built under other privacy rules, none of it is used and every session is read again.
    pub(super) fn refresh_in_memory(&mut self, changed: &[Subject]) -> Result<Vec<Problem>> {
        let stored = Stored::read(&self.world.store)?;
        self.keywords.take();
        if let Some(catalogue) = self.take_memory_catalogue().or_else(|| self.map_cache()) {
            let mut surveys = scan::scan(&self.world, &catalogue, &stored.places);
            for survey in &mut surveys {
                survey.give_up(changed, &catalogue);
            }
            if let Ok(problems) = self.update(catalogue, surveys, &stored, &HashSet::default()) {
                return Ok(problems);
            }
        }
        self.memory = Some(MemoryDirectory::default());
        let mut problems = self.start_again(&stored)?;
        if Catalogue::load(&self.catalogue_file()).is_some_and(|on_disk| !self.has_current_rules(&on_disk)) {
            let detail = "is read-only and out of date, so it may still hold text that is now excluded or redacted";
            problems.push(Problem::new(ProblemKind::Unreadable, &self.folder, detail));
        }
        Ok(problems)
    }

    /// Takes the catalog of the previous in-memory refresh, unless the privacy rules have changed since.
    fn take_memory_catalogue(&mut self) -> Option<Catalogue> {
        if self.memory.is_none() || !self.has_current_rules(&self.snapshot.catalogue) {
            return None;
        }
        Some(std::mem::take(&mut self.snapshot).catalogue)
    }

    /// Maps the keyword index on disk into `self.memory` and returns its catalog, if both are valid.
    fn map_cache(&mut self) -> Option<Catalogue> {
        let _lock = lock_shared(&self.world.roots.cache_dir().join("index.lock"));
        // With a scrub pending, the term dictionary still has erased words.
        let catalogue = self.sound_catalogue().filter(|_| !self.scrub_order().exists())?;
        self.memory = Some(MemoryDirectory::map_files(&self.keywords_folder()).ok()?);
        Some(catalogue)
    }

    /// Returns an in-memory copy of the word filters. It is empty if the cache was built under other privacy rules.
    pub(super) fn copy_tool_words(&self) -> Result<ToolWords> {
        let _lock = lock_shared(&self.world.roots.cache_dir().join(TOOL_WORDS_LOCK));
        let is_valid = Catalogue::load(&self.catalogue_file()).is_some_and(|on_disk| self.has_current_rules(&on_disk));
        let source = self.folder.join(TOOL_WORDS);
        ToolWords::open_in_memory(is_valid.then_some(&source)).map_err(Error::cache)
    }
}
