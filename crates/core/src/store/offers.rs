//! The one-time offers that the user has seen.

use super::{Store, Table};
use crate::error::Result;

const OFFERS: Table = Table { name: "offers", columns: "name TEXT PRIMARY KEY" };

impl Store {
    /// Returns whether the offer `name` was recorded.
    pub fn has_offered(&self, name: &str) -> Result<bool> {
        let names: Vec<String> = self.column(&OFFERS, "name")?;
        Ok(names.iter().any(|offered_name| offered_name == name))
    }

    /// Records that the offer `name` was shown.
    pub fn record_offer(&self, name: &str) -> Result<()> {
        self.write(&[&OFFERS], |database| database.execute("INSERT OR IGNORE INTO offers VALUES (?)", [name]).map(drop))
    }
}
