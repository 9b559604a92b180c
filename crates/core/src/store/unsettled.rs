//! The sessions and earlier versions that their agents lost unexpectedly, until the user restores or deletes them.

use foldhash::HashSet;

use super::{Store, Table};
use crate::error::Result;

/// `session` is a session's id, or an earlier version's.
const UNSETTLED_LOSSES: Table =
    Table { name: "unsettled_losses", columns: "session TEXT PRIMARY KEY, is_announced INTEGER NOT NULL" };

impl Store {
    /// Records that the sessions or versions with these `ids` were lost, and that the user has not been told.
    pub fn add_unsettled_losses(&self, ids: &[String]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        self.write(&[&UNSETTLED_LOSSES], |database| {
            let mut insert = database.prepare("REPLACE INTO unsettled_losses VALUES (?, 0)")?;
            ids.iter().try_for_each(|id| insert.execute([id]).map(drop))
        })
    }

    pub fn list_unsettled_losses(&self) -> Result<HashSet<String>> {
        self.column(&UNSETTLED_LOSSES, "session")
    }

    /// Returns the losses that the user has not been told of, and marks them as announced.
    pub fn take_unannounced_losses(&self) -> Result<HashSet<String>> {
        let query = "SELECT 1 FROM unsettled_losses WHERE NOT is_announced";
        if !self.read(&UNSETTLED_LOSSES, |database| database.prepare(query)?.exists([]))? {
            return Ok(HashSet::default());
        }
        self.write(&[&UNSETTLED_LOSSES], |database| {
            let update = "UPDATE unsettled_losses SET is_announced = 1 WHERE NOT is_announced RETURNING session";
            database.prepare(update)?.query_map([], |row| row.get(0))?.collect()
        })
    }

    /// Deletes the records whose session or version id satisfies `predicate`.
    pub fn delete_unsettled_losses(&self, predicate: impl Fn(&str) -> bool) -> Result<()> {
        self.forget(&[&UNSETTLED_LOSSES], predicate)
    }
}
