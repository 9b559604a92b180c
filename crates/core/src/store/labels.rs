//! The user's own names and tags, by session id.
//!
//! A removal leaves its row with the time, so that a merge can tell it from a label that was never given. A
//! change is dated after the one that it replaces, whatever the clock of the machine that made that.

use foldhash::HashMap;
use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::{Store, Table};
use crate::error::Result;

const NAMES: Table =
    Table { name: "names", columns: "session TEXT PRIMARY KEY, name TEXT, changed_ms INTEGER NOT NULL" };
const TAGS: Table = Table {
    name: "tags",
    columns: "session TEXT NOT NULL, key TEXT NOT NULL, tag TEXT, changed_ms INTEGER NOT NULL,
              PRIMARY KEY (session, key)",
};

/// The same for every way of writing one tag: in any case, and with or without the `#` that lists show.
pub fn tag_key(tag: &str) -> String {
    let words: Vec<_> = tag.trim_start().trim_start_matches('#').split_whitespace().collect();
    words.join(" ").to_lowercase().nfc().collect()
}

/// Another program's, each with its session's id.
#[derive(Debug, Default)]
pub struct ImportedLabels {
    pub names: Vec<(String, String)>,
    pub tags: Vec<(String, String)>,
}

/// One name or tag, as machines exchange it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub session: String,
    /// `None` for the name.
    pub tag_key: Option<String>,
    /// `None` once it is removed.
    pub text: Option<String>,
    pub changed_ms: i64,
}

impl Store {
    pub fn labels(&self) -> Result<Vec<Label>> {
        let read = |table, query: &str| -> Result<Vec<Label>> {
            let label = |row: &rusqlite::Row<'_>| {
                Ok(Label { session: row.get(0)?, tag_key: row.get(1)?, text: row.get(2)?, changed_ms: row.get(3)? })
            };
            self.read(table, |database| database.prepare(query)?.query_map([], label)?.collect())
        };
        let names = read(&NAMES, "SELECT session, NULL, name, changed_ms FROM names ORDER BY session")?;
        Ok([names, read(&TAGS, "SELECT * FROM tags ORDER BY rowid")?].concat())
    }

    /// Of two changes to one label the later wins, and at a tie the same one on every machine.
    pub fn merge_labels<'a>(&self, theirs: impl Iterator<Item = &'a Label>) -> Result<()> {
        let own = self.labels()?;
        let mut latest: HashMap<_, _> = own.iter().map(|it| ((&it.session, &it.tag_key), it)).collect();
        let mut changes = Vec::new();
        for label in theirs {
            let key = (&label.session, &label.tag_key);
            if latest.get(&key).is_none_or(|old| (old.changed_ms, &old.text) < (label.changed_ms, &label.text)) {
                latest.insert(key, label);
                changes.push(label);
            }
        }
        if changes.is_empty() {
            return Ok(());
        }
        self.write(&[&NAMES, &TAGS], |database| {
            let mut name = database.prepare("REPLACE INTO names VALUES (?, ?, ?)")?;
            let mut tag = database.prepare("REPLACE INTO tags VALUES (?, ?, ?, ?)")?;
            changes.into_iter().try_for_each(|Label { session, tag_key, text, changed_ms }| {
                match tag_key {
                    None => name.execute(params![session, text, changed_ms]),
                    Some(key) => tag.execute(params![session, key, text, changed_ms]),
                }
                .map(drop)
            })
        })
    }

    /// For a session that takes the place of another, or branches off from it.
    pub fn copy_labels(&self, from: &str, to: &str) -> Result<()> {
        let copied = |labels: Vec<(String, String)>| {
            labels.into_iter().filter(|(owner, _)| owner == from).map(|(_, label)| (to.to_owned(), label)).collect()
        };
        self.import_labels(&ImportedLabels { names: copied(self.names()?), tags: copied(self.tags()?) }).map(drop)
    }

    /// Each session's id with its name.
    pub fn names(&self) -> Result<Vec<(String, String)>> {
        self.pairs(&NAMES, "SELECT session, name FROM names WHERE name IS NOT NULL")
    }

    /// Each session's id with each of its tags, in the order in which they were given.
    pub fn tags(&self) -> Result<Vec<(String, String)>> {
        self.pairs(&TAGS, "SELECT session, tag FROM tags WHERE tag IS NOT NULL ORDER BY rowid")
    }

    /// Each session's id with the key of each tag that the user gave or removed. No automatic tag stands in for one.
    pub fn decided_tags(&self) -> Result<Vec<(String, String)>> {
        self.pairs(&TAGS, "SELECT session, key FROM tags")
    }

    pub(super) fn pairs(&self, table: &Table, query: &str) -> Result<Vec<(String, String)>> {
        self.read(table, |database| database.prepare(query)?.query_map([], |row| row.try_into())?.collect())
    }

    pub fn forget_labels(&self, is_meant: impl Fn(&str) -> bool) -> Result<()> {
        self.forget(&[&NAMES, &TAGS], is_meant)
    }

    pub fn set_name(&self, session: &str, name: Option<&str>, now: Timestamp) -> Result<()> {
        self.write(&[&NAMES], |database| {
            let set = "INSERT INTO names VALUES (?1, ?2, ?3)
                       ON CONFLICT DO UPDATE SET name = ?2, changed_ms = max(?3, changed_ms + 1)";
            database.execute(set, params![session, name, now.as_millisecond()]).map(drop)
        })
    }

    /// Leaves alone what the user set or removed here. Returns how many names and how many tags were new.
    pub fn import_labels(&self, labels: &ImportedLabels) -> Result<(usize, usize)> {
        self.write(&[&NAMES, &TAGS], |database| {
            // Their time is not known, so in a merge any change wins over them.
            let mut add_name = database.prepare("INSERT OR IGNORE INTO names VALUES (?, ?, 0)")?;
            let mut add_tag = database.prepare("INSERT OR IGNORE INTO tags VALUES (?, ?, ?, 0)")?;
            let names = labels.names.iter().map(|(session, name)| add_name.execute([session, name]));
            let tags = labels.tags.iter().filter(|(_, tag)| !tag_key(tag).is_empty());
            let tags = tags.map(|(session, tag)| add_tag.execute([session, &tag_key(tag), tag]));
            Ok((names.sum::<rusqlite::Result<_>>()?, tags.sum::<rusqlite::Result<_>>()?))
        })
    }

    /// A tag that is both added and removed ends up added, in its new spelling.
    pub fn change_tags(&self, sessions: &[String], add: &[&str], remove: &[&str], now: Timestamp) -> Result<()> {
        self.write(&[&TAGS], |database| {
            let mut set = database.prepare(
                "INSERT INTO tags VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT DO UPDATE SET tag = iif(?3 IS NULL, NULL, coalesce(tag, ?3)),
                                           changed_ms = max(?4, changed_ms + 1)",
            )?;
            let changes = remove.iter().map(|tag| (tag, None)).chain(add.iter().map(|tag| (tag, Some(tag))));
            for (tag, kept) in changes {
                for session in sessions {
                    set.execute(params![session, tag_key(tag), kept, now.as_millisecond()])?;
                }
            }
            Ok(())
        })
    }
}
