//! Which sessions we wrote, and from which turns of which other one. No text is kept here.
//!
//! A row is written before its session and outlives it, so it says nothing of whether that session is there.

use rusqlite::params;

use super::{Store, Table};
use crate::error::Result;
use crate::session::TurnId;

const DERIVATIONS: Table = Table {
    name: "derivations",
    columns: "session TEXT PRIMARY KEY, original TEXT NOT NULL, agent TEXT NOT NULL, turns TEXT NOT NULL,
              content INTEGER NOT NULL, is_conversion INTEGER NOT NULL",
};

/// A session that took the place of another. It is not shown as its child.
const SUCCESSORS: Table = Table { name: "successors", columns: "session TEXT PRIMARY KEY, original TEXT NOT NULL" };

/// How a session was made. Equal ones give equal sessions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Derivation {
    pub original: String,
    /// The new session's.
    pub agent: &'static str,
    /// As the original knows them.
    pub turns: Vec<TurnId>,
    /// A fingerprint of what those turns held.
    pub content: u64,
    /// It stands in for its original, as for one that the installed client cannot open.
    pub is_conversion: bool,
}

impl Store {
    pub fn add_derivation(&self, session: &str, derivation: &Derivation) -> Result<()> {
        let Derivation { original, agent, turns, content, is_conversion } = derivation;
        let turns = serde_json::to_string(turns).map_err(|error| self.unusable(error))?;
        self.write(&[&DERIVATIONS], |database| {
            let row = params![session, original, agent, turns, content.cast_signed(), is_conversion];
            database.execute("REPLACE INTO derivations VALUES (?, ?, ?, ?, ?, ?)", row).map(drop)
        })
    }

    /// Notes that a session stands in for another as a whole.
    pub fn add_twin(&self, session: &str, original: &str) -> Result<()> {
        let (original, turns) = (original.to_owned(), Vec::new());
        self.add_derivation(session, &Derivation { original, agent: "", turns, content: 0, is_conversion: true })
    }

    /// The sessions that were made this way, newest first.
    pub fn derived(&self, Derivation { original, agent, content, .. }: &Derivation) -> Result<Vec<String>> {
        self.read(&DERIVATIONS, |database| {
            let query =
                "SELECT session FROM derivations WHERE (original, agent, content) = (?, ?, ?) ORDER BY rowid DESC";
            database
                .prepare(query)?
                .query_map(params![original, agent, content.cast_signed()], |row| row.get(0))?
                .collect()
        })
    }

    /// Each session's id, with its original's and the turns that it took from there.
    pub fn derived_turns(&self) -> Result<Vec<(String, String, Vec<TurnId>)>> {
        self.read(&DERIVATIONS, |database| {
            let mut all = database.prepare("SELECT turns, session, original FROM derivations")?;
            all.query_map([], |row| Ok((row.get(1)?, row.get(2)?, super::topics::parsed(row)?)))?.collect()
        })
    }

    pub fn add_successor(&self, session: &str, original: &str) -> Result<()> {
        self.write(&[&SUCCESSORS], |database| {
            database.execute("REPLACE INTO successors VALUES (?, ?)", [session, original])
        })
        .map(drop)
    }

    /// As [`Self::originals`], with the successors too.
    pub fn lineage(&self) -> Result<Vec<(String, String)>> {
        Ok([self.originals()?, self.list_successors()?].concat())
    }

    /// Returns the id of each session that has replaced another, with the id of that one.
    pub fn list_successors(&self) -> Result<Vec<(String, String)>> {
        self.pairs(&SUCCESSORS, "SELECT session, original FROM successors")
    }

    /// Each session's id with its original's.
    pub(super) fn originals(&self) -> Result<Vec<(String, String)>> {
        self.pairs(&DERIVATIONS, "SELECT session, original FROM derivations")
    }

    /// As [`Self::originals`], of conversions alone, and oldest first.
    pub fn conversions(&self) -> Result<Vec<(String, String)>> {
        self.pairs(&DERIVATIONS, "SELECT session, original FROM derivations WHERE is_conversion ORDER BY rowid")
    }
}
