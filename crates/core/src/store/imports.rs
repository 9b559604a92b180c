//! Which files of other programs have been taken over, so that it happens once.

use super::{Store, Table};
use crate::error::Result;

const IMPORTS: Table = Table { name: "imports", columns: "source TEXT PRIMARY KEY" };

impl Store {
    pub fn imports(&self) -> Result<Vec<String>> {
        self.column(&IMPORTS, "source")
    }

    /// False if another run was first.
    pub fn mark_imported(&self, source: &str) -> Result<bool> {
        self.write(&[&IMPORTS], |database| {
            Ok(database.execute("INSERT OR IGNORE INTO imports VALUES (?)", [source])? > 0)
        })
    }
}
