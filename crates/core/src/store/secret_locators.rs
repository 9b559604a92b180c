//! Where sessions repeat secrets that their own text does not identify. A row holds nothing of a secret but its length.

use rusqlite::params;

use super::{Store, Table};
use crate::error::Result;
use crate::privacy::SecretLocator;

const SECRET_LOCATORS: Table = Table {
    name: "secret_locators",
    columns: "session TEXT NOT NULL, locator TEXT NOT NULL, PRIMARY KEY (session, locator)",
};

impl Store {
    /// Returns every locator with its session's id, oldest first.
    pub fn list_secret_locators(&self) -> Result<Vec<(String, SecretLocator)>> {
        let rows = self.pairs(&SECRET_LOCATORS, "SELECT session, locator FROM secret_locators ORDER BY rowid")?;
        let parse = |(session_id, json): (String, String)| Ok((session_id, serde_json::from_str(&json)?));
        rows.into_iter().map(parse).collect::<serde_json::Result<_>>().map_err(|error| self.unusable(error))
    }

    /// Adds locators, each with its session's id. It writes nothing if `locators` is empty.
    pub fn add_secret_locators(&self, locators: &[(String, SecretLocator)]) -> Result<()> {
        if locators.is_empty() {
            return Ok(());
        }
        self.write(&[&SECRET_LOCATORS], |database| {
            let mut insert = database.prepare("INSERT OR IGNORE INTO secret_locators VALUES (?, ?)")?;
            for (session_id, locator) in locators {
                insert.execute(params![session_id, super::json(locator)?])?;
            }
            Ok(())
        })
    }

    /// Deletes the locators of the sessions whose ids satisfy `predicate`.
    ///
    /// Any copy of such a session that is read later shows its secrets, so call this only when none is left.
    pub fn delete_secret_locators(&self, predicate: impl Fn(&str) -> bool) -> Result<()> {
        self.forget(&[&SECRET_LOCATORS], predicate)
    }
}
