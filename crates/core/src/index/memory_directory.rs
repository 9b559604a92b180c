//! A tantivy directory that lives in memory, for a process that cannot write to the cache.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use tantivy::directory::error::{DeleteError, LockError, OpenReadError, OpenWriteError};
use tantivy::directory::{
    AntiCallToken, Directory, DirectoryLock, FileHandle, Lock, OwnedBytes, TerminatingWrite, WatchCallback,
    WatchHandle, WritePtr,
};

use super::directory::CacheDirectory;

/// Files by name. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct MemoryDirectory(Arc<Mutex<HashMap<PathBuf, OwnedBytes>>>);

impl MemoryDirectory {
    /// Starts with the files in `directory`. They are mapped, not copied, and no change is written back.
    pub fn map_files(directory: &Path) -> tantivy::Result<Self> {
        let source = CacheDirectory::open(directory)?;
        let memory = Self::default();
        for entry in std::fs::read_dir(directory)? {
            let name = PathBuf::from(entry?.file_name());
            let content = source.open_read(&name)?.read_bytes()?;
            memory.lock_files().insert(name, content);
        }
        Ok(memory)
    }

    fn lock_files(&self) -> MutexGuard<'_, HashMap<PathBuf, OwnedBytes>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn get_content(&self, path: &Path) -> Result<OwnedBytes, OpenReadError> {
        self.lock_files().get(path).cloned().ok_or_else(|| OpenReadError::FileDoesNotExist(path.to_owned()))
    }

    fn set_content(&self, path: &Path, content: Vec<u8>) {
        self.lock_files().insert(path.to_owned(), OwnedBytes::new(content));
    }
}

/// Takes a shared lock on the file at `path`, which needs no write access. Returns `None` if that is impossible.
pub fn lock_shared(path: &Path) -> Option<File> {
    let file = File::open(path).ok()?;
    file.lock_shared().ok()?;
    Some(file)
}

impl Directory for MemoryDirectory {
    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        Ok(Arc::new(self.get_content(path)?))
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        match self.lock_files().remove(path) {
            Some(_) => Ok(()),
            None => Err(DeleteError::FileDoesNotExist(path.to_owned())),
        }
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        Ok(self.lock_files().contains_key(path))
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        self.set_content(path, Vec::new());
        Ok(BufWriter::new(Box::new(MemoryFile { directory: self.clone(), path: path.to_owned(), content: Vec::new() })))
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        Ok(self.get_content(path)?.to_vec())
    }

    fn atomic_write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.set_content(path, bytes.to_vec());
        Ok(())
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn acquire_lock(&self, _: &Lock) -> Result<DirectoryLock, LockError> {
        Ok(Box::new(()).into())
    }

    fn watch(&self, _: WatchCallback) -> tantivy::Result<WatchHandle> {
        Ok(WatchHandle::empty())
    }
}

/// A file that is being written. Its content becomes readable when it is terminated.
struct MemoryFile {
    directory: MemoryDirectory,
    path: PathBuf,
    content: Vec<u8>,
}

impl Write for MemoryFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.content.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl TerminatingWrite for MemoryFile {
    fn terminate_ref(&mut self, _: AntiCallToken) -> io::Result<()> {
        self.directory.set_content(&self.path, std::mem::take(&mut self.content));
        Ok(())
    }
}
