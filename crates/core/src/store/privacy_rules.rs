//! The rules in the store that hide text, and a redundant copy of them that outlives damage to the database.
//!
//! The rules hold only ids and hashes, and are never withdrawn. The union of all copies is therefore the full set.

use std::fs;
use std::hash::Hash;
use std::io::{self, Write};
use std::path::PathBuf;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::{LOCK_FILE, Store};
use crate::change::unless_missing;
use crate::error::{Error, Result};
use crate::platform;
use crate::privacy::Redaction;

const COPY_FILE: &str = "redactions.json";
const COPY_FORMAT: u32 = 1;

/// The stored rules that the privacy filter needs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PrivacyRules {
    /// Each redaction, after the id of its session.
    pub redactions: Vec<(String, Redaction)>,
    /// The id of each converted session with that of its original, whose exclusion covers both. Oldest first.
    pub conversions: Vec<(String, String)>,
}

/// The content of [`COPY_FILE`].
#[derive(Serialize, Deserialize)]
struct RedundantCopy<T> {
    format: u32,
    rules: T,
}

impl PrivacyRules {
    fn count_rules(&self) -> usize {
        self.redactions.len() + self.conversions.len()
    }

    /// Appends the rules of `other` that are not among these yet.
    fn merge(&mut self, other: Self) {
        append_missing(&mut self.redactions, other.redactions);
        append_missing(&mut self.conversions, other.conversions);
    }
}

fn append_missing<T: Clone + Eq + Hash>(items: &mut Vec<T>, candidates: Vec<T>) {
    let mut known: HashSet<T> = items.iter().cloned().collect();
    items.extend(candidates.into_iter().filter(|candidate| known.insert(candidate.clone())));
}

impl Store {
    /// Returns the union of the rules in this store, in `other_stores` and in their redundant copies.
    ///
    /// Rules that this database or its copy lacks are written to it. Conversions are read from the databases only
    /// `with_conversions`. Fails if a database is damaged, or is missing while its copy is damaged.
    pub fn load_privacy_rules(&self, other_stores: &[Self], with_conversions: bool) -> Result<PrivacyRules> {
        let stored = self.read_database_rules(with_conversions)?;
        let copy = self.read_rules_copy()?;
        let copied_count = copy.as_ref().map(PrivacyRules::count_rules);
        let mut rules = stored.clone();
        rules.merge(copy.unwrap_or_default());
        for other in other_stores {
            rules.merge(other.read_database_rules(with_conversions)?);
            rules.merge(other.read_rules_copy()?.unwrap_or_default());
        }
        // The rules also apply where the data directory is read-only. The next run retries these writes.
        if rules.redactions.len() > stored.redactions.len() {
            _ = self.add_redactions(&rules.redactions[stored.redactions.len()..]);
        }
        if copied_count != Some(rules.count_rules()) {
            _ = self.write_rules_copy(&rules);
        }
        Ok(rules)
    }

    fn read_database_rules(&self, with_conversions: bool) -> Result<PrivacyRules> {
        let conversions = if with_conversions { self.conversions()? } else { Vec::new() };
        Ok(PrivacyRules { redactions: self.redactions()?, conversions })
    }

    fn get_copy_path(&self) -> PathBuf {
        self.path.with_file_name(COPY_FILE)
    }

    /// Returns no rules if there is no copy, and `None` if the copy is damaged but the database exists.
    fn read_rules_copy(&self) -> Result<Option<PrivacyRules>> {
        let path = self.get_copy_path();
        let cause = match unless_missing(fs::read(&path)) {
            Ok(None) => return Ok(Some(PrivacyRules::default())),
            Ok(Some(content)) => match serde_json::from_slice::<RedundantCopy<serde_json::Value>>(&content) {
                Ok(copy) if copy.format > COPY_FORMAT => return Err(Error::NewerData(path)),
                copy => match copy.and_then(|copy| serde_json::from_value(copy.rules)) {
                    Ok(rules) => return Ok(Some(rules)),
                    Err(error) => error.to_string(),
                },
            },
            Err(error) => error.to_string(),
        };
        if self.stamp()?.is_some() {
            return Ok(None);
        }
        let detail = format!("store.sqlite is missing, and this copy of its redactions is unreadable ({cause})");
        Err(Error::Data { path, detail })
    }

    fn write_rules_copy(&self, rules: &PrivacyRules) -> io::Result<()> {
        let path = self.get_copy_path();
        let directory = path.parent().unwrap_or(&path);
        let lock = platform::lock_file(directory, LOCK_FILE)?;
        lock.lock()?;
        // Another process may have written newer rules since these were read.
        let mut rules = rules.clone();
        rules.merge(self.read_rules_copy().map_err(io::Error::other)?.unwrap_or_default());
        let temporary_path = path.with_added_extension("new");
        let mut file = platform::private_file().create(true).truncate(true).open(&temporary_path)?;
        file.write_all(&serde_json::to_vec(&RedundantCopy { format: COPY_FORMAT, rules })?)?;
        file.sync_all()?;
        fs::rename(temporary_path, &path)
    }
}
