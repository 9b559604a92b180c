//! The user's sync store, with all that is in it encrypted.

use anyhow::Result;
use rethread_core::Error;
use rethread_core::sync::{Fetched, Remote};

mod key;
mod storage;

use key::Key;
pub use storage::Storage;

pub struct EncryptedStore {
    storage: Storage,
    key: Key,
}

impl EncryptedStore {
    /// `passphrase` is told whether the store is new. Nothing is written unless it is.
    pub fn unlock(storage: Storage, passphrase: impl FnOnce(bool) -> Result<String>) -> Result<Self> {
        let key = Key::of(&storage, passphrase)?;
        Ok(Self { storage, key })
    }
}

impl Remote for EncryptedStore {
    fn list(&self) -> Result<Vec<String>, Error> {
        self.storage.list("")
    }

    fn get(&self, name: &str) -> Result<Fetched, Error> {
        Ok(match self.storage.get(name)?.map(|sealed| self.key.decrypt(&sealed)) {
            Some(Ok(content)) => Fetched::Whole(content),
            Some(Err(cause)) => Fetched::Damaged(cause.to_string()),
            None => Fetched::Gone,
        })
    }

    fn put(&self, name: &str, content: &[u8]) -> Result<(), Error> {
        self.storage.put(name, self.key.encrypt(content).map_err(|cause| Error::Sync(cause.to_string()))?)
    }

    fn delete(&self, name: &str) -> Result<(), Error> {
        self.storage.delete(name)
    }

    fn delete_partial_uploads(&self, is_obsolete: &dyn Fn(&str) -> bool) -> Result<(), Error> {
        self.storage.delete_partial_uploads(is_obsolete)
    }

    fn disguise(&self, text: &str) -> String {
        self.key.disguise(text)
    }
}
