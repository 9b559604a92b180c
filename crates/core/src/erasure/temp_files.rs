//! Temporary files that hold transcript text, and their removal after a crash.
//!
//! A process holds a shared lock while it has such a file. Any file that exists under the exclusive lock is stale.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::paths::temp_files_lock_path;
use crate::change::unless_missing;
use crate::platform;

/// A private directory that is removed when it is dropped.
pub struct TempDirectory {
    // The directory is dropped before the lock.
    directory: tempfile::TempDir,
    _lock: File,
}

impl TempDirectory {
    /// Creates an empty directory in `parent`, and `parent` itself if it is missing.
    pub fn create(parent: &Path) -> io::Result<Self> {
        let lock = platform::open_lock_file(&temp_files_lock_path(parent))?;
        lock.lock_shared()?;
        platform::create_private_dir(parent)?;
        Ok(Self { directory: tempfile::tempdir_in(parent)?, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}

/// What [`delete_temp_files`] does while another process has a temporary file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LockMode {
    Wait,
    Skip,
}

/// Deletes the files and directories that `list_paths` returns, under the exclusive lock at `lock_path`.
pub fn delete_temp_files(lock_path: &Path, mode: LockMode, list_paths: impl Fn() -> Vec<PathBuf>) -> io::Result<()> {
    if list_paths().is_empty() {
        return Ok(());
    }
    let lock = platform::open_lock_file(lock_path)?;
    match lock.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) if mode == LockMode::Skip => return Ok(()),
        Err(TryLockError::WouldBlock) => lock.lock()?,
        Err(TryLockError::Error(error)) => return Err(error),
    }
    for path in list_paths() {
        let result = if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
        unless_missing(result)?;
    }
    Ok(())
}
