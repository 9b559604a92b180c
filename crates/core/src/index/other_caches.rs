//! Erasing the caches of the other locations that this home has used. See [`crate::locations`].

use std::fs;
use std::io;
use std::path::Path;

use super::Index;
use crate::change::unless_missing;
use crate::locations::Location;
use crate::platform;
use crate::problem::{Problem, ProblemKind};

impl Index {
    /// Deletes what the other caches derived from sessions, since it may include text that has just been erased.
    ///
    /// A process that uses such a cache rebuilds it. Returns a problem for each cache that could not be cleared.
    pub(super) fn erase_other_caches(&self) -> Vec<Problem> {
        let directories = self.world.roots.list_other_paths(Location::cache_dir);
        let mut problems = Vec::new();
        for directory in directories.iter().filter(|directory| directory.is_dir()) {
            if let Err(error) = erase_cache(directory) {
                let detail = format!("may still hold erased text; delete it ({error})");
                problems.push(Problem::new(ProblemKind::Unreadable, directory, detail));
            }
        }
        problems
    }
}

fn erase_cache(directory: &Path) -> io::Result<()> {
    // The caller holds its own cache's lock, so waiting for this one could deadlock.
    let lock = platform::lock_file(directory, "index.lock")?;
    lock.try_lock()?;
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            unless_missing(fs::remove_dir_all(path))?;
        } else if path.extension().is_none_or(|extension| extension != "lock") {
            unless_missing(fs::remove_file(path))?;
        }
    }
    Ok(())
}
