//! The location of every entry in rethread's cache and data directories.

use std::path::{Path, PathBuf};

use super::DataStore;
use crate::roots::Roots;

/// A file or directory directly within the cache or data directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DataPath {
    Index,
    Vectors,
    Digests,
    TempFiles,
    TempFilesLock,
    Tokenizer,
    EmbeddingNotice,
    BackupStatus,
    MetadataDatabase,
    RedactionsCopy,
    DirectoryDatabase,
    Journal,
    Bundles,
    BundlesLock,
    Retentions,
    MaintenanceState,
    KiroMoves,
    AgentWorkingDirectories,
    PrivateFiles,
}

impl DataPath {
    pub const ALL: [Self; 19] = [
        Self::Index,
        Self::Vectors,
        Self::Digests,
        Self::TempFiles,
        Self::TempFilesLock,
        Self::Tokenizer,
        Self::EmbeddingNotice,
        Self::BackupStatus,
        Self::MetadataDatabase,
        Self::RedactionsCopy,
        Self::DirectoryDatabase,
        Self::Journal,
        Self::Bundles,
        Self::BundlesLock,
        Self::Retentions,
        Self::MaintenanceState,
        Self::KiroMoves,
        Self::AgentWorkingDirectories,
        Self::PrivateFiles,
    ];

    /// Returns the absolute path. The names in the data directory are stored, and must not change.
    pub fn locate(self, roots: &Roots) -> PathBuf {
        match self {
            Self::Index => roots.cache_dir().join("index"),
            Self::Vectors => roots.cache_dir().join("vectors"),
            Self::Digests => roots.cache_dir().join("digests"),
            Self::TempFiles => roots.cache_dir().join("scratch"),
            Self::TempFilesLock => temp_files_lock_path(&Self::TempFiles.locate(roots)),
            Self::Tokenizer => roots.cache_dir().join("tokenizer"),
            Self::EmbeddingNotice => roots.cache_dir().join("mentioned-gap"),
            Self::BackupStatus => roots.cache_dir().join("backup-status.json"),
            Self::MetadataDatabase => roots.data_dir().join("store.sqlite"),
            Self::RedactionsCopy => roots.data_dir().join("redactions.json"),
            Self::DirectoryDatabase => roots.data_dir().join("folders.sqlite"),
            Self::Journal => roots.data_dir().join("journal"),
            Self::Bundles => roots.data_dir().join("bundles"),
            Self::BundlesLock => roots.data_dir().join("bundles.lock"),
            Self::Retentions => roots.data_dir().join("retentions.json"),
            Self::MaintenanceState => roots.data_dir().join("maintenance.json"),
            Self::KiroMoves => roots.data_dir().join("kiro-moves.json"),
            Self::AgentWorkingDirectories => roots.data_dir().join("unlisted"),
            Self::PrivateFiles => roots.data_dir().join("private-files"),
        }
    }

    /// Returns the entry that `path` is, is within, or is a side file of, such as `store.sqlite-journal`.
    pub fn find_owner(path: &Path, roots: &Roots) -> Option<Self> {
        let is_owner = |candidate: &Self| {
            let prefix = candidate.locate(roots).with_extension("");
            path.as_os_str().as_encoded_bytes().starts_with(prefix.as_os_str().as_encoded_bytes())
        };
        if path.extension().is_some_and(|extension| extension == "lock") {
            return Self::ALL.into_iter().find(|candidate| candidate.locate(roots) == path);
        }
        Self::ALL.into_iter().find(is_owner)
    }

    /// Returns the stores whose data lies at this path.
    pub fn stores(self) -> &'static [DataStore] {
        match self {
            Self::Index | Self::Vectors => &[DataStore::SearchIndex],
            Self::Digests => &[DataStore::Digests],
            Self::TempFiles => &[DataStore::TempFiles],
            Self::Tokenizer | Self::EmbeddingNotice | Self::BackupStatus => &[DataStore::AuxiliaryCache],
            Self::MetadataDatabase => &[
                DataStore::Topics,
                DataStore::Labels,
                DataStore::SyncOrigins,
                DataStore::SecretLocators,
                DataStore::Bookkeeping,
            ],
            Self::RedactionsCopy => &[DataStore::Bookkeeping],
            Self::DirectoryDatabase => &[DataStore::Directories],
            Self::Journal => &[DataStore::UndoData, DataStore::Bookkeeping],
            Self::Bundles => &[DataStore::Bundles, DataStore::TempFiles],
            Self::TempFilesLock | Self::BundlesLock | Self::Retentions | Self::MaintenanceState | Self::KiroMoves => {
                &[DataStore::Bookkeeping]
            }
            Self::AgentWorkingDirectories | Self::PrivateFiles => &[DataStore::AgentFiles],
        }
    }
}

/// Returns the lock that guards the temporary directories in `parent`.
pub(super) fn temp_files_lock_path(parent: &Path) -> PathBuf {
    parent.with_extension("lock")
}
