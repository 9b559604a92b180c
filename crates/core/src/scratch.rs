//! The folders in which we start agents. The gate excludes whatever is said in them.
//!
//! A folder is locked while its agent runs, and stays until the agent's record of that is erased. So one that is
//! there and not locked marks work to do, also after a crash.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::platform;
use crate::roots::Roots;

#[derive(Debug, Clone, Copy)]
pub enum Purpose {
    Llm,
    Private,
}

impl Purpose {
    fn prefix(self) -> &'static str {
        match self {
            Self::Llm => "llm-",
            Self::Private => "private-",
        }
    }
}

pub struct Scratch {
    folder: PathBuf,
    _lock: File,
}

impl Scratch {
    /// For a private chat. No other has had its name.
    pub fn fresh(roots: &Roots) -> io::Result<Self> {
        let name = format!("{}{:08x}", Purpose::Private.prefix(), uuid::Uuid::new_v4().as_fields().0);
        let scratch = Self::lock(roots, &name)?.ok_or(io::ErrorKind::ResourceBusy)?;
        platform::create_private_dir(&scratch.folder).map(|()| scratch)
    }

    /// Removes the lock of a folder that is gone, and whose name is not used again.
    pub fn retire(self) {
        _ = fs::remove_file(self.folder.with_extension("lock"));
    }

    /// For a call to an LLM. The few names are used again, because some agents remember every folder that they ran in.
    pub fn claim(roots: &Roots) -> io::Result<Self> {
        let mut free =
            (1..).filter_map(|slot| Self::lock(roots, &format!("{}{slot}", Purpose::Llm.prefix())).transpose());
        let scratch = free.next().ok_or(io::ErrorKind::ResourceBusy)??;
        if scratch.empty_dir().exists() {
            fs::remove_dir_all(scratch.empty_dir())?;
        }
        platform::create_private_dir(&scratch.empty_dir())?;
        Ok(scratch)
    }

    /// Those that no run holds.
    pub fn finished(roots: &Roots, purpose: Purpose) -> Vec<Self> {
        let entries = fs::read_dir(roots.unlisted_dir()).into_iter().flatten().flatten();
        let names =
            entries.filter(|entry| entry.path().is_dir()).filter_map(|entry| entry.file_name().into_string().ok());
        let ours = names.filter(|name| name.starts_with(purpose.prefix()));
        ours.filter_map(|name| Self::lock(roots, &name).ok()?).filter(|scratch| scratch.folder.exists()).collect()
    }

    fn lock(roots: &Roots, name: &str) -> io::Result<Option<Self>> {
        let lock = platform::lock_file(&roots.unlisted_dir(), &format!("{name}.lock"))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { folder: roots.unlisted_dir().join(name), _lock: lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where the agent runs.
    pub fn empty_dir(&self) -> PathBuf {
        self.folder.join("rethread-call")
    }

    /// A file for the agent to be pointed at, outside the folder that it sees.
    pub fn file(&self, name: &str, content: &str) -> io::Result<PathBuf> {
        let path = self.folder.join(name);
        platform::write_private(&path, content).map(|()| path)
    }
}
