//! What machines exchange through a store that the user has. The front does the transport and the encryption.
//!
//! Each machine writes one manifest, `machines/ID`, and one bundle for each session, below `sessions/ID/`.

use serde::Serialize;

use crate::error::Result;

mod ledger;
mod manifest;
mod project;

pub(crate) use ledger::Ledger;
pub(crate) use manifest::{Manifest, Published};
pub(crate) use project::{Project, ProjectFinder};

/// An unlocked store. Its calls block, and come from several threads at once.
pub trait Remote: Sync {
    fn list(&self) -> Result<Vec<String>>;

    fn get(&self, name: &str) -> Result<Fetched>;

    /// The object is there whole or not at all.
    fn put(&self, name: &str, content: &[u8]) -> Result<()>;

    /// Succeeds if it is gone already.
    fn delete(&self, name: &str) -> Result<()>;

    /// Deletes what interrupted uploads left of the objects whose names `is_obsolete` accepts.
    ///
    /// An upload of such an object that is still running on another machine starts again.
    fn delete_partial_uploads(&self, is_obsolete: &dyn Fn(&str) -> bool) -> Result<()>;

    /// A name for this text that only those who have the store's key can work out.
    fn disguise(&self, text: &str) -> String;
}

pub enum Fetched {
    Whole(Vec<u8>),
    /// Its machine has replaced it since the listing.
    Gone,
    Damaged(String),
}

/// What one `sync` did, in sessions.
#[derive(Debug, Default, Serialize)]
pub struct Synced {
    pub machine: String,
    pub other_machines: Vec<String>,
    pub sent: usize,
    pub received: usize,
    /// Because another machine erased them, redacted a turn or excluded them.
    pub forgotten: usize,
    pub notes: Vec<String>,
    /// Each is tried again by the next run.
    pub skipped: Vec<String>,
}
