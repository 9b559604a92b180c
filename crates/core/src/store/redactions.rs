//! Which turns are redacted. A row outlives its session, so that a copy which comes back is covered too.

use rusqlite::params;

use super::{Store, Table};
use crate::error::Result;
use crate::privacy::Redaction;

const REDACTIONS: Table =
    Table { name: "redactions", columns: "session TEXT NOT NULL, rule TEXT NOT NULL, PRIMARY KEY (session, rule)" };

impl Store {
    /// Each with its session's id.
    pub fn redactions(&self) -> Result<Vec<(String, Redaction)>> {
        let rows = self.pairs(&REDACTIONS, "SELECT session, rule FROM redactions ORDER BY rowid")?;
        let parse = |(session, rule): (String, String)| Ok((session, serde_json::from_str(&rule)?));
        rows.into_iter().map(parse).collect::<serde_json::Result<_>>().map_err(|error| self.unusable(error))
    }

    pub fn add_redactions(&self, rules: &[(String, Redaction)]) -> Result<()> {
        self.write(&[&REDACTIONS], |database| {
            let mut add = database.prepare("INSERT OR IGNORE INTO redactions VALUES (?, ?)")?;
            rules.iter().try_for_each(|(session, rule)| add.execute(params![session, super::json(rule)?]).map(drop))
        })
    }
}
