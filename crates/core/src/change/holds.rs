//! An agent's own locks, held while its data is changed.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{At, ChangeError, Result, unless_missing};
use crate::platform;

/// Leaves room under the usual limit of 256 open files. Locks past it are tested, and not kept.
const MOST_OPEN: usize = 128;
/// Node's `proper-lockfile` touches its folder more often than this.
const STALE: Duration = Duration::from_secs(10);
/// A client holds such a folder for the few milliseconds of one write. One that it touches later than this is in use.
const PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    /// `flock` on a file or folder, if it exists. `busy` is the refusal when another program has it.
    Flock { path: PathBuf, busy: String },
    /// A folder that is the lock by existing.
    Folder { path: PathBuf, busy: String },
}

#[derive(Default)]
pub struct Held {
    files: Vec<File>,
    folders: Vec<PathBuf>,
}

impl Held {
    /// For a dry run, `may_create` is false and lock folders, which soon go, do not count.
    pub fn take(holds: &[Hold], may_create: bool) -> Result<Self> {
        let mut held = Self::default();
        for hold in holds {
            match hold {
                Hold::Flock { path, busy } => {
                    let refused = || ChangeError::Refused(busy.clone());
                    let Some(file) = unless_missing(File::open(path)).map_err(|_| refused())? else { continue };
                    file.try_lock().map_err(|_| refused())?;
                    held.files.extend((held.files.len() < MOST_OPEN).then_some(file));
                }
                Hold::Folder { .. } if !may_create => {}
                Hold::Folder { path, busy } if !take_folder(path).at(path)? => {
                    return Err(ChangeError::Refused(busy.clone()));
                }
                Hold::Folder { path, .. } => held.folders.push(path.clone()),
            }
        }
        Ok(held)
    }
}

/// False if a client keeps it. Clients leave theirs when they quit in a hurry, so it waits for one to go stale.
/// One of our own is left from a killed run, since we make one change at a time.
fn take_folder(path: &Path) -> io::Result<bool> {
    let start = SystemTime::now();
    loop {
        match unless_missing(platform::create_marked_dir(path)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => return created.map(|_| true),
        }
        let Some(found) = unless_missing(fs::symlink_metadata(path))? else { continue };
        let touched = found.modified()?;
        if platform::is_marked(&found) || touched.elapsed().is_ok_and(|age| age >= STALE) {
            unless_missing(fs::remove_dir(path))?;
        } else if touched > start + PATIENCE {
            return Ok(false);
        } else {
            std::thread::sleep(PAUSE);
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // A child that another thread is just starting shares the open files, and would keep them locked.
        self.files.iter().for_each(|file| _ = file.unlock());
        self.folders.iter().for_each(|folder| _ = fs::remove_dir(folder));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lock_in(folder: &Path) -> (PathBuf, [Hold; 1]) {
        let path = folder.join("file.lock");
        (path.clone(), [Hold::Folder { path, busy: "busy".into() }])
    }

    #[test]
    #[cfg(unix)]
    fn the_lock_of_a_killed_run_is_no_obstacle() {
        let folder = tempfile::tempdir().unwrap();
        let (path, holds) = lock_in(folder.path());
        std::mem::forget(Held::take(&holds, true).unwrap());
        Held::take(&holds, false).unwrap();
        assert!(path.exists());
        Held::take(&holds, true).unwrap();
        assert!(!path.exists());
    }

    #[test]
    #[cfg(unix)]
    fn a_clients_lock_holds_until_it_is_stale() {
        let folder = tempfile::tempdir().unwrap();
        let (path, holds) = lock_in(folder.path());
        let touch = |time| File::open(&path).unwrap().set_modified(time).unwrap();
        fs::create_dir(&path).unwrap();
        touch(SystemTime::now() + STALE * 100);
        assert_eq!(Held::take(&holds, true).err().unwrap().to_string(), "busy");
        let left = SystemTime::now() - STALE + PAUSE * 10;
        touch(left);
        let _held = Held::take(&holds, true).unwrap();
        assert!(left.elapsed().unwrap() >= STALE && platform::is_marked(&path.metadata().unwrap()));
    }
}
