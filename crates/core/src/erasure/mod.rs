//! What rethread stores, and what each kind of erasure does to it.
//!
//! Every file in the cache and data directories lies at a [`DataPath`], which belongs to a [`DataStore`].
//! [`get_action`] has no wildcard arm, so a new store or reason does not compile until its erasure is decided.

mod clock;
mod paths;
mod state;
mod temp_files;

pub use clock::TrustedClock;
pub use paths::DataPath;
pub use state::{MaintenanceState, read_json_state, write_json_state};
pub use temp_files::{LockMode, TempDirectory, delete_temp_files};

/// One kind of data that rethread stores.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DataStore {
    /// The catalog, and the keyword, vector and tool-output indexes.
    SearchIndex,
    /// The files that `context` wrote into the cache.
    Digests,
    /// Unpacked bundles and half-written ones.
    TempFiles,
    /// Topics, and what an LLM wrote about a session.
    Topics,
    /// The user's names and tags.
    Labels,
    /// The machine and project that a synced copy came from.
    SyncOrigins,
    /// The paths and git origins of projects.
    Directories,
    /// The journal's file contents and rows.
    UndoData,
    /// Backups, only copies, earlier versions and the trash.
    Bundles,
    /// Where sessions repeat secrets. They are erased only for a session of which no copy is left.
    SecretLocators,
    /// Cached data that holds nothing of a session, such as a tokenizer.
    AuxiliaryCache,
    /// Ids, hashes, times and locks, without any text: redaction rules, tombstones, lineage and maintenance state.
    Bookkeeping,
    /// The working directories of private sessions and LLM calls, and the files that a private session made.
    AgentFiles,
}

impl DataStore {
    /// Every store, in the order of erasure. Bundles come after all that is derived from them, so that after a crash
    /// a session's id still resolves and the erasure can be repeated.
    pub const ALL: [Self; 13] = [
        Self::SearchIndex,
        Self::Digests,
        Self::Topics,
        Self::Labels,
        Self::SyncOrigins,
        Self::Directories,
        Self::UndoData,
        Self::TempFiles,
        Self::Bundles,
        Self::SecretLocators,
        Self::AuxiliaryCache,
        Self::Bookkeeping,
        Self::AgentFiles,
    ];
}

/// Why data is erased.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EraseReason {
    /// `delete --permanent`, `privacy.delete_dirs`, the end of a private session, or the original of `redact --source`.
    PermanentDelete,
    /// `delete --permanent` of an earlier version, while the session itself stays.
    VersionDelete,
    /// A deleted earlier version has been in the trash for 30 days, while the session itself stays.
    VersionExpiry,
    /// `redact`, here or on another machine.
    Redaction,
    /// `privacy.exclude_dirs` or `privacy.exclude_sessions`.
    Exclusion,
    /// The last copy of a deleted session has been in the trash for 30 days.
    TrashExpiry,
    /// Another machine erased or withdrew the session.
    RemoteTombstone,
    /// `config privacy.purge`. With `all`, the sessions concerned are those that only rethread still has.
    Purge { all: bool },
}

/// What an erasure does to one store.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Keep,
    /// Erases the data of the sessions concerned.
    Erase,
    /// Writes the data of the sessions concerned again, without their redacted turns.
    Rewrite,
    /// Erases the whole store.
    Clear,
    /// Every refresh brings the store in line with the privacy rules, so the one that follows the erasure does.
    Refresh,
}

/// Returns what an erasure for `reason` does to `store`.
pub fn get_action(store: DataStore, reason: EraseReason) -> Action {
    use Action::{Clear, Erase, Keep, Refresh, Rewrite};
    use EraseReason::{
        Exclusion, PermanentDelete, Purge, Redaction, RemoteTombstone, TrashExpiry, VersionDelete, VersionExpiry,
    };

    match store {
        DataStore::SearchIndex => match reason {
            PermanentDelete | VersionDelete | VersionExpiry | TrashExpiry | RemoteTombstone => Erase,
            Redaction | Exclusion => Refresh,
            Purge { .. } => Clear,
        },
        DataStore::Digests => match reason {
            PermanentDelete | VersionDelete | VersionExpiry | Redaction | Exclusion | TrashExpiry | RemoteTombstone => {
                Erase
            }
            Purge { .. } => Clear,
        },
        DataStore::Topics => match reason {
            PermanentDelete | VersionDelete | VersionExpiry | Redaction | Exclusion | TrashExpiry | RemoteTombstone => {
                Erase
            }
            Purge { all: true } => Erase,
            Purge { all: false } => Keep,
        },
        // The user typed these, and they return when an exclusion is lifted.
        DataStore::Labels => match reason {
            PermanentDelete | TrashExpiry | RemoteTombstone | Purge { all: true } => Erase,
            VersionDelete | VersionExpiry | Redaction | Exclusion | Purge { all: false } => Keep,
        },
        DataStore::SyncOrigins => match reason {
            PermanentDelete | TrashExpiry | RemoteTombstone => Erase,
            Purge { all: true } => Clear,
            VersionDelete | VersionExpiry | Redaction | Exclusion | Purge { all: false } => Keep,
        },
        // A row describes a project, whose other sessions need it for `relink`.
        DataStore::Directories => match reason {
            Exclusion => Refresh,
            PermanentDelete
            | VersionDelete
            | VersionExpiry
            | Redaction
            | TrashExpiry
            | RemoteTombstone
            | Purge { .. } => Keep,
        },
        DataStore::UndoData => match reason {
            PermanentDelete | VersionDelete | Redaction | Exclusion | TrashExpiry | RemoteTombstone => Erase,
            Purge { all: true } => Clear,
            // The undo data that holds an expired version is as old, and expires by itself.
            VersionExpiry | Purge { all: false } => Keep,
        },
        DataStore::Bundles => match reason {
            PermanentDelete | VersionDelete | VersionExpiry | TrashExpiry | RemoteTombstone => Erase,
            Redaction => Rewrite,
            // Only a backup whose turns the agent still has is deleted. An only copy is reported.
            Exclusion => Refresh,
            Purge { all: true } => Clear,
            Purge { all: false } => Keep,
        },
        DataStore::SecretLocators => match reason {
            PermanentDelete | VersionDelete | VersionExpiry | TrashExpiry | RemoteTombstone | Purge { all: true } => {
                Erase
            }
            Redaction | Exclusion | Purge { all: false } => Keep,
        },
        // A temporary file does not record its session.
        DataStore::TempFiles => Clear,
        DataStore::AuxiliaryCache => match reason {
            Purge { .. } => Clear,
            PermanentDelete | VersionDelete | VersionExpiry | Redaction | Exclusion | TrashExpiry | RemoteTombstone => {
                Keep
            }
        },
        // A rule must outlive its session, so that it covers a copy that comes back.
        DataStore::Bookkeeping => Keep,
        // A working directory is removed when its agent exits, and the files that remain are the user's.
        DataStore::AgentFiles => Keep,
    }
}
