//! Classic sessions: rows of a SQLite database. It also holds login tokens, whose tables are never queried.

use std::path::Path;

use foldhash::HashMap;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Row};

use super::Precedence;
use super::chat::Chat;
use super::conversation::Conversation;
use super::time::Time;
use crate::agents::{Source, Store};
use crate::change::Cell;
use crate::problem::Problem;
use crate::read::files::{self, Stamp};
use crate::read::json;
use crate::read::sqlite::{self, Database};
use crate::session::{Detail, Session};

pub const TABLE: &str = "conversations_v2";
/// Holds one conversation for each directory, with no times.
pub const OLD_TABLE: &str = "conversations";

pub struct Rows {
    database: Database,
}

/// What a source's key names.
pub struct RowKey<'a> {
    /// `None` in the old table.
    pub id: Option<&'a str>,
    pub dir: &'a str,
}

impl<'a> RowKey<'a> {
    pub fn parse(key: &'a str) -> Option<Self> {
        match key.split_once('\t')? {
            (TABLE, rest) => rest.split_once('\t').map(|(id, dir)| Self { id: Some(id), dir }),
            (OLD_TABLE, dir) => Some(Self { id: None, dir }),
            _ => None,
        }
    }

    pub fn table(&self) -> &'static str {
        if self.id.is_some() { TABLE } else { OLD_TABLE }
    }

    /// The row's primary key.
    pub fn cells(&self) -> Vec<(&'static str, Cell)> {
        [("key", self.dir.into())].into_iter().chain(self.id.map(|id| ("conversation_id", id.into()))).collect()
    }

    fn source(&self, fingerprint: u64) -> Source {
        let key = match self.id {
            Some(id) => format!("{TABLE}\t{id}\t{}", self.dir),
            None => format!("{OLD_TABLE}\t{}", self.dir),
        };
        Source { key, fingerprint }
    }
}

impl Rows {
    pub fn new(path: &Path) -> Self {
        Self { database: Database::new(path) }
    }

    fn session(
        &self,
        key: &RowKey<'_>,
        row: &Row<'_>,
        detail: Detail,
        problems: &mut Vec<Problem>,
    ) -> Result<Session, Problem> {
        let path = self.database.path();
        // A directory may be one that the user excluded, so it is not named.
        let name = key.id.map_or_else(|| format!("a row of {OLD_TABLE}"), |id| format!("conversation {id}"));
        let value = json::text(row.get_ref(0).map(bytes).unwrap_or_default());
        let conversation: Conversation =
            serde_json::from_str(value.trim_start_matches('\u{feff}')).map_err(|error| {
                Problem::damaged(path, format!("skipped {name}: {}", json::invalid(path, &error).detail))
            })?;
        if !conversation.has_known_history() {
            problems.push(Problem::unknown_layout(path, &format!("the history of {name}")));
        }
        let id = key.id.or(conversation.id()).map(str::to_owned);
        let id = id.ok_or_else(|| Problem::damaged(path, format!("skipped {name}: it has no id")))?;
        let mut chat = Chat::new(detail);
        chat.saw(row.get(1).map(Time::from_number).unwrap_or_default());
        let aside = conversation.record(&mut chat);
        let mut session = chat.finish(&id, None, Some(key.dir), &[path]);
        session.transcript.rewound = aside;
        session.precedence = if key.id.is_some() { Precedence::Row } else { Precedence::OldRow } as u8;
        Ok(session)
    }
}

impl Store for Rows {
    fn stamps(&self) -> Vec<Stamp> {
        self.database.stamps()
    }

    fn list(&self, problems: &mut Vec<Problem>) -> Result<Vec<Source>, Problem> {
        let path = self.database.path();
        let rows = self.database.read(|connection| {
            let mut rows = Vec::new();
            for table in conversation_tables(connection)? {
                let columns = sqlite::columns(connection, &table)?;
                let has = |wanted: &[&str]| wanted.iter().all(|wanted| columns.iter().any(|column| column == wanted));
                match table.as_str() {
                    TABLE if has(&["key", "conversation_id", "value", "updated_at"]) => rows.extend(list(connection)?),
                    OLD_TABLE if has(&["key", "value"]) => rows.extend(list_old(connection)?),
                    _ => problems.push(Problem::unknown_layout(path, &format!("the table {table}"))),
                }
            }
            Ok(rows)
        })?;
        if rows.contains(&None) {
            problems.push(Problem::damaged(path, "skipped rows whose key is not text"));
        }
        Ok(rows.into_iter().flatten().collect())
    }

    fn read(&self, key: &str, detail: Detail, problems: &mut Vec<Problem>) -> Result<Option<Session>, Problem> {
        let Some(key) = RowKey::parse(key) else { return Ok(None) };
        let (table, query) = match key.id {
            Some(_) => (TABLE, "SELECT value, updated_at FROM conversations_v2 WHERE key = ? AND conversation_id = ?"),
            None => (OLD_TABLE, "SELECT value, NULL FROM conversations WHERE key = ?"),
        };
        let found = self.database.read(|connection| {
            if sqlite::columns(connection, table)?.is_empty() {
                return Ok(None);
            }
            let values = rusqlite::params_from_iter([key.dir].into_iter().chain(key.id));
            connection
                .prepare_cached(query)?
                .query_row(values, |row| Ok(self.session(&key, row, detail, problems)))
                .optional()
        });
        found?.transpose()
    }
}

fn conversation_tables(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    let query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name LIKE '%conversation%'";
    connection.prepare(query)?.query_map([], |row| row.get(0))?.collect()
}

/// `updated_at` is stored behind `value`, so reaching it through the table would read every page of the database.
/// Asked for on its own, it comes from an index.
fn list(connection: &Connection) -> rusqlite::Result<Vec<Option<Source>>> {
    let mut times = connection.prepare("SELECT rowid, quote(updated_at) FROM conversations_v2")?;
    let times = times.query_map([], |row| Ok((row.get(0)?, files::fingerprint(bytes(row.get_ref(1)?)))))?;
    let times: HashMap<i64, u64> = times.collect::<Result<_, _>>()?;
    let mut rows =
        connection.prepare("SELECT key, conversation_id, rowid, octet_length(value) FROM conversations_v2")?;
    let source = |row: &Row<'_>| {
        let (rowid, size): (i64, Option<i64>) = (row.get(2)?, row.get(3)?);
        let key = text(row, 0).zip(text(row, 1)).map(|(dir, id)| RowKey { id: Some(id), dir });
        Ok(key.map(|key| key.source(files::fingerprint((rowid, size, times.get(&rowid))))))
    };
    rows.query_map([], source)?.collect()
}

fn list_old(connection: &Connection) -> rusqlite::Result<Vec<Option<Source>>> {
    let source = |row: &Row<'_>| {
        let fingerprint = files::fingerprint(bytes(row.get_ref(1)?));
        Ok(text(row, 0).map(|dir| RowKey { id: None, dir }.source(fingerprint)))
    };
    connection.prepare("SELECT key, value FROM conversations")?.query_map([], source)?.collect()
}

fn text<'a>(row: &'a Row<'_>, column: usize) -> Option<&'a str> {
    row.get_ref(column).ok()?.as_str().ok()
}

fn bytes(value: ValueRef<'_>) -> &[u8] {
    value.as_bytes().unwrap_or_default()
}
