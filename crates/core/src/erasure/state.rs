//! What the automatic erasure remembers between runs. If it is lost, work is repeated or deferred, and nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{DataPath, TrustedClock};
use crate::error::{Error, Result};
use crate::platform;
use crate::roots::Roots;

/// The content of `maintenance.json`: hashes and times.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MaintenanceState {
    /// The hash of the `delete_dirs` rules that were last enforced in full.
    pub enforced_delete_rules: Option<u64>,
    /// The hash of the exclusions that were last enforced in full.
    pub enforced_exclusions: Option<u64>,
    /// The excluded sessions whose data has been erased.
    pub enforced_excluded_ids: BTreeSet<String>,
    /// The fingerprint of the redactions that each session's bundles were last rewritten under, by session id.
    pub enforced_redactions: BTreeMap<String, u64>,
    /// `None` until the expiry has run once.
    pub clock: Option<TrustedClock>,
    /// The trusted time at which the journal was last checked for expired operations.
    pub journal_checked_at: Option<Timestamp>,
}

impl MaintenanceState {
    pub fn read(roots: &Roots) -> Self {
        read_json_state(&DataPath::MaintenanceState.locate(roots))
    }

    /// Applies `change` to the stored state, and writes the result if it differs.
    pub fn update(roots: &Roots, change: impl FnOnce(&mut Self)) -> Result<()> {
        let old_state = Self::read(roots);
        let mut new_state = old_state.clone();
        change(&mut new_state);
        if new_state == old_state {
            return Ok(());
        }
        write_json_state(&DataPath::MaintenanceState.locate(roots), &new_state)
    }
}

/// Reads a JSON file whose loss is harmless. Returns the default if it is missing or damaged.
pub fn read_json_state<T: DeserializeOwned + Default>(path: &Path) -> T {
    let content = std::fs::read(path).unwrap_or_default();
    serde_json::from_slice(&content).unwrap_or_default()
}

/// Replaces the file at `path` by `value` as JSON, atomically.
pub fn write_json_state(path: &Path, value: &impl Serialize) -> Result<()> {
    let write_file = || {
        let directory = path.parent().unwrap_or(path);
        platform::create_private_dir(directory)?;
        let mut temp_file = tempfile::NamedTempFile::with_prefix_in(path.file_name().unwrap_or_default(), directory)?;
        temp_file.write_all(&serde_json::to_vec(value)?)?;
        temp_file.persist(path)?;
        Ok(())
    };
    write_file().map_err(|error: std::io::Error| Error::Data { path: path.to_owned(), detail: error.to_string() })
}
