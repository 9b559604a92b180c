//! The topics that were shown, and what an LLM wrote about a session.

use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Store, Table};
use crate::error::Result;
use crate::topics::StoredTopic;

const COLUMNS: &str = "session TEXT PRIMARY KEY, json TEXT NOT NULL";
const TOPICS: Table = Table { name: "topics", columns: COLUMNS };
const ENRICHMENTS: Table = Table { name: "enrichments", columns: COLUMNS };
/// The revision that was last sent to an LLM unasked.
const ATTEMPTS: Table = Table { name: "llm_attempts", columns: COLUMNS };

/// What an LLM wrote about a session as a whole.
#[derive(Debug, Clone, Default, Hash, Serialize, Deserialize)]
pub struct Enriched {
    /// Of the transcript that it read.
    pub revision: u64,
    pub name: String,
    pub summary: String,
    pub tags: Vec<String>,
    /// Its topics' titles and summaries, to search by.
    pub captions: Vec<String>,
    /// What the user asked of the grouping, oldest first. It holds for later calls too.
    pub feedback: Vec<String>,
}

impl Store {
    pub fn topics(&self, session: &str) -> Result<Vec<StoredTopic>> {
        self.read(&TOPICS, |database| Ok(get(database, &TOPICS, session)?.unwrap_or_default()))
    }

    /// Changes nothing, and returns false, if another run has stored something else than `old` meanwhile.
    pub fn replace_topics(&self, session: &str, old: &[StoredTopic], new: &[StoredTopic]) -> Result<bool> {
        self.write(&[&TOPICS], |database| {
            if get::<Vec<StoredTopic>>(database, &TOPICS, session)?.unwrap_or_default() != old {
                return Ok(false);
            }
            put(database, &TOPICS, session, &new).map(|()| true)
        })
    }

    pub fn enriched(&self, session: &str) -> Result<Option<Enriched>> {
        self.read(&ENRICHMENTS, |database| get(database, &ENRICHMENTS, session))
    }

    /// `topics` makes the new ones from those that are stored.
    pub fn set_enriched(
        &self,
        session: &str,
        enriched: &Enriched,
        topics: impl FnOnce(Vec<StoredTopic>) -> Vec<StoredTopic>,
    ) -> Result<()> {
        self.write(&[&TOPICS, &ENRICHMENTS], |database| {
            put(database, &TOPICS, session, &topics(get(database, &TOPICS, session)?.unwrap_or_default()))?;
            put(database, &ENRICHMENTS, session, enriched)
        })
    }

    pub fn attempt(&self, session: &str) -> Result<Option<u64>> {
        self.read(&ATTEMPTS, |database| get(database, &ATTEMPTS, session))
    }

    /// Whether this is the first attempt at this revision.
    pub fn note_attempt(&self, session: &str, revision: u64) -> Result<bool> {
        self.write(&[&ATTEMPTS], |database| match get(database, &ATTEMPTS, session)? == Some(revision) {
            true => Ok(false),
            false => put(database, &ATTEMPTS, session, &revision).map(|()| true),
        })
    }

    pub(super) fn all_enriched(&self) -> Result<Vec<(String, Enriched)>> {
        self.read(&ENRICHMENTS, |database| {
            let mut all = database.prepare("SELECT json, session FROM enrichments")?;
            all.query_map([], |row| Ok((row.get(1)?, parsed(row)?)))?.collect()
        })
    }

    /// Erases the topics and the enrichment of every session that `is_meant`.
    pub fn forget_topics(&self, is_meant: impl Fn(&str) -> bool) -> Result<()> {
        self.forget(&[&ENRICHMENTS, &TOPICS, &ATTEMPTS], is_meant)
    }
}

fn get<T: DeserializeOwned>(database: &Connection, table: &Table, session: &str) -> rusqlite::Result<Option<T>> {
    database.query_row(&format!("SELECT json FROM {} WHERE session = ?", table.name), [session], parsed).optional()
}

fn put(database: &Connection, table: &Table, session: &str, value: &impl Serialize) -> rusqlite::Result<()> {
    let json = super::json(value)?;
    database.execute(&format!("REPLACE INTO {} VALUES (?, ?)", table.name), params![session, json]).map(drop)
}

pub(super) fn parsed<T: DeserializeOwned>(row: &Row<'_>) -> rusqlite::Result<T> {
    serde_json::from_str(&row.get::<_, String>(0)?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into()))
}
