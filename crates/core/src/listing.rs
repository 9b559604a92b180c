//! A session as a row in a list, and in JSON.

use std::path::PathBuf;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::Serialize;

use crate::agents::{Agent, Place};
use crate::bundle::KEPT_LAYOUT;
use crate::index::catalogue::{Origin, Record, Shelf, ShelfState, Summary};
use crate::index::snapshot::Entry;
use crate::privacy::Cleared;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Listed {
    /// The shortest start of `full_id`, of 8 or more characters, that only this session has.
    pub id: String,
    pub full_id: String,
    pub name: String,
    pub dir: Option<PathBuf>,
    /// As in "4d ago".
    pub updated: String,
    pub turns: usize,
    /// The user's own.
    pub tags: Vec<String>,
    /// An LLM's.
    pub auto_tags: Vec<String>,
    pub agent: &'static str,
    pub updated_at: Timestamp,
    /// The full id of the session that it was spawned, forked or written from.
    pub parent: Option<String>,
    pub subagent: bool,
    pub dir_exists: bool,
    /// Only our copy is left.
    pub kept: bool,
    /// The other machine that this copy came from.
    pub machine: Option<String>,
    pub enrichment: Enrichment,
    /// Changes with its turns, also when one is redacted.
    #[serde(skip)]
    pub revision: u64,
}

/// Whether an LLM has named the session and grouped its turns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Enrichment {
    None,
    Current,
    /// The session has changed since.
    Stale,
}

/// Asks the disk about each directory once.
pub(crate) struct Describer {
    now: Timestamp,
    exists: HashMap<PathBuf, bool>,
}

impl Describer {
    pub fn new(now: Timestamp) -> Self {
        Self { now, exists: HashMap::default() }
    }

    /// A session that only the trash has, with the name that the user gave it.
    pub fn trashed(&mut self, agent: &'static dyn Agent, session: &Cleared, name: Option<&str>) -> Listed {
        let state = ShelfState { origin: Origin::Settings, present: true, stamp: None };
        let shelf = Shelf { agent: String::new(), place: Place::new(KEPT_LAYOUT, ""), state, records: Vec::new() };
        let (record, summary) = (Record::new(0, String::new()), Summary::of(session));
        let listed = self.listed(&Entry::unlisted(agent, &shelf, &record, &summary));
        Listed { name: name.map_or(listed.name, |name| session.mask_text(name)), ..listed }
    }

    pub fn listed(&mut self, entry: &Entry<'_>) -> Listed {
        let summary = entry.summary;
        let mut exists = |dir: &PathBuf| *self.exists.entry(dir.clone()).or_insert_with(|| dir.is_dir());
        Listed {
            id: entry.short_id().to_owned(),
            full_id: summary.id.clone(),
            name: entry.name().to_owned(),
            dir: summary.dir.clone(),
            dir_exists: summary.dir.as_ref().is_some_and(&mut exists),
            updated: age(summary.updated_at, self.now),
            turns: summary.turns,
            revision: summary.revision,
            tags: entry.record.added.tags.clone(),
            auto_tags: entry.record.added.auto_tags.clone(),
            agent: entry.agent.name(),
            updated_at: Timestamp::from_second(summary.updated_at.as_second()).unwrap_or_default(),
            parent: entry.parent().cloned(),
            subagent: summary.is_subagent(),
            kept: entry.shelf.is_kept(),
            machine: entry.machine().map(String::from),
            enrichment: match entry.record.added.enriched {
                None => Enrichment::None,
                Some(revision) if revision == summary.revision => Enrichment::Current,
                Some(_) => Enrichment::Stale,
            },
        }
    }
}

/// How long ago, in the largest unit that fits.
pub fn age(then: Timestamp, now: Timestamp) -> String {
    const DAY: i64 = 24 * 60;
    match now.duration_since(then).as_mins() {
        ..1 => "just now".to_owned(),
        minutes @ ..60 => format!("{minutes}m ago"),
        minutes @ ..DAY => format!("{}h ago", minutes / 60),
        minutes if minutes < 60 * DAY => format!("{}d ago", minutes / DAY),
        minutes if minutes < 730 * DAY => format!("{}mo ago", minutes / (30 * DAY)),
        minutes => format!("{}y ago", minutes / (365 * DAY)),
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[test]
    fn ages_use_the_largest_unit_that_fits() {
        let now = Timestamp::UNIX_EPOCH;
        let ages = [-5, 0, 59, 60, 4 * 1440, 90 * 1440, 800 * 1440]
            .map(|minutes| age(now - SignedDuration::from_mins(minutes), now));
        assert_eq!(ages, ["just now", "just now", "59m ago", "1h ago", "4d ago", "3mo ago", "2y ago"]);
    }
}
