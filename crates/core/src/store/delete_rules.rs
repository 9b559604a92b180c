//! What each `privacy.delete_dirs` rule resolved to when it was confirmed.

use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::params;

use super::{Store, Table};
use crate::error::Result;

const CONFIRMED_RULES: Table = Table {
    name: "confirmed_delete_dirs",
    columns: "path TEXT PRIMARY KEY, target TEXT NOT NULL, confirmed_ms INTEGER NOT NULL",
};

/// One directory of `privacy.delete_dirs`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct DeleteRule {
    /// The absolute path as it is configured.
    pub path: PathBuf,
    /// `path` with its symbolic links resolved, at the time of the confirmation.
    pub target: PathBuf,
    pub confirmed_at: Timestamp,
}

impl Store {
    pub fn list_confirmed_delete_rules(&self) -> Result<Vec<DeleteRule>> {
        self.read(&CONFIRMED_RULES, |database| {
            let parse_row = |row: &rusqlite::Row<'_>| {
                Ok(DeleteRule {
                    path: row.get::<_, String>(0)?.into(),
                    target: row.get::<_, String>(1)?.into(),
                    confirmed_at: Timestamp::from_millisecond(row.get(2)?).unwrap_or_default(),
                })
            };
            let query = "SELECT path, target, confirmed_ms FROM confirmed_delete_dirs";
            database.prepare(query)?.query_map([], parse_row)?.collect()
        })
    }

    /// Records `rule` as confirmed, replacing an earlier confirmation of its path.
    pub fn confirm_delete_rule(&self, rule: &DeleteRule) -> Result<()> {
        let row =
            params![rule.path.to_string_lossy(), rule.target.to_string_lossy(), rule.confirmed_at.as_millisecond()];
        self.write(&[&CONFIRMED_RULES], |database| {
            database.execute("REPLACE INTO confirmed_delete_dirs VALUES (?, ?, ?)", row).map(drop)
        })
    }

    pub fn revoke_delete_rule(&self, rule: &DeleteRule) -> Result<()> {
        self.write(&[&CONFIRMED_RULES], |database| {
            database
                .execute("DELETE FROM confirmed_delete_dirs WHERE path = ?", [rule.path.to_string_lossy()])
                .map(drop)
        })
    }
}
