//! Which tables and columns a database has. It also holds logins, in tables that are never queried.

use std::path::Path;

use rusqlite::Connection;

use crate::agents::opencode::Generation;
use crate::problem::Problem;
use crate::read::sqlite;

type Table = (&'static str, &'static [&'static str]);

const SESSION_COLUMNS: &[&str] = &["id", "directory", "title", "time_created", "time_updated"];
const V1: [Table; 3] = [
    ("session", SESSION_COLUMNS),
    ("message", &["id", "session_id", "time_created", "data"]),
    ("part", &["id", "message_id", "session_id", "time_updated", "data"]),
];
const V2: [Table; 2] = [
    ("session_v2", SESSION_COLUMNS),
    ("session_message", &["id", "session_id", "type", "seq", "time_created", "time_updated", "data"]),
];
const V2_PARTS: Table = ("session_part", &["message_id", "session_id", "ordinal", "time_updated", "data"]);
const SEQUENCE: Table = ("event_sequence", &["aggregate_id", "seq"]);
/// What a client creates before its other tables.
const BOOKKEEPING: [&str; 2] = ["migration", "__drizzle_migrations"];

/// The positions in [`SessionTable::header`].
pub mod header {
    pub const ID: usize = 0;
    pub const DIRECTORY: usize = 1;
    pub const TITLE: usize = 2;
    pub const CREATED: usize = 3;
    pub const UPDATED: usize = 4;
    pub const PARENT: usize = 5;
    pub const FORKED_FROM: usize = 6;
    pub const REVERT: usize = 7;
}
const OPTIONAL_COLUMNS: [&str; 4] = ["parent_id", "fork_session_id", "revert", "time_archived"];

pub struct SessionTable {
    pub name: &'static str,
    /// The columns to select, with `NULL` for those that this version lacks.
    pub header: String,
}

impl SessionTable {
    pub fn holds(&self, connection: &Connection, id: &str) -> rusqlite::Result<bool> {
        connection.prepare(&format!("SELECT 1 FROM {} WHERE id = ?", self.name))?.exists([id])
    }
}

#[derive(Default)]
pub struct Schema {
    v1: Option<SessionTable>,
    v2: Option<SessionTable>,
    pub has_v2_parts: bool,
    pub has_sequence: bool,
    unknown: Option<String>,
}

impl Schema {
    pub fn probe(connection: &Connection) -> rusqlite::Result<Self> {
        let mut names = connection.prepare("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')")?;
        let names: Vec<String> = names.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let exists = |(table, _): Table| names.iter().any(|name| name == table);
        let mut schema = Self::default();
        if exists(V1[0]) {
            schema.v1 = schema.session_table(connection, &V1)?;
        }
        if exists(V2[0]) {
            schema.v2 = schema.session_table(connection, &V2)?;
            schema.has_v2_parts = exists(V2_PARTS) && schema.require(connection, V2_PARTS)?;
        } else if schema.v1.is_some() && exists(V2[1]) && holds_preview_chats(connection)? {
            schema.unknown = Some("chats in session_message, but no session_v2".to_owned());
        }
        schema.has_sequence = exists(SEQUENCE) && missing_column(connection, SEQUENCE)?.is_none();

        let is_later = |name: &&String| name.strip_prefix("session_v").and_then(|it| it.parse::<u32>().ok()) > Some(2);
        let is_in_use = names.iter().any(|name| !BOOKKEEPING.contains(&name.as_str()) && !name.starts_with("sqlite_"));
        if let Some(later) = names.iter().find(is_later) {
            schema.unknown = Some(format!("a table {later}"));
        } else if is_in_use && !exists(V1[0]) && !exists(V2[0]) {
            schema.unknown = Some("no table session or session_v2".to_owned());
        }
        Ok(schema)
    }

    pub fn table(&self, generation: Generation) -> Option<&SessionTable> {
        match generation {
            Generation::Tree => None,
            Generation::V1 => self.v1.as_ref(),
            Generation::V2 => self.v2.as_ref(),
        }
    }

    /// Set if there may be sessions that we cannot read.
    pub fn problem(&self, path: &Path) -> Option<Problem> {
        self.unknown.as_ref().map(|what| Problem::unknown_layout(path, what))
    }

    pub fn import_done(&self, connection: &Connection) -> rusqlite::Result<bool> {
        let done = r#"SELECT 1 FROM kv WHERE key = 'migration.v1-v2' AND instr(value, '"completed"')"#;
        Ok(missing_column(connection, ("kv", &["key", "value"]))?.is_none() && connection.prepare(done)?.exists([])?)
    }

    fn session_table(&mut self, connection: &Connection, tables: &[Table]) -> rusqlite::Result<Option<SessionTable>> {
        for &table in tables {
            if !self.require(connection, table)? {
                return Ok(None);
            }
        }
        let (name, _) = tables[0];
        let present = sqlite::columns(connection, name)?;
        let optional =
            OPTIONAL_COLUMNS.map(|column| if present.iter().any(|it| it == column) { column } else { "NULL" });
        Ok(Some(SessionTable { name, header: [SESSION_COLUMNS, &optional].concat().join(", ") }))
    }

    fn require(&mut self, connection: &Connection, table: Table) -> rusqlite::Result<bool> {
        let Some(column) = missing_column(connection, table)? else { return Ok(true) };
        self.unknown = Some(format!("no column {}.{column}", table.0));
        Ok(false)
    }
}

fn missing_column(connection: &Connection, (table, wanted): Table) -> rusqlite::Result<Option<&'static str>> {
    let present = sqlite::columns(connection, table)?;
    Ok(wanted.iter().copied().find(|wanted| !present.iter().any(|column| column == wanted)))
}

/// Previews of 2.x kept their messages under the `session` table. In 1.19, `session_message` holds no prompts.
fn holds_preview_chats(connection: &Connection) -> rusqlite::Result<bool> {
    let chats = "SELECT 1 FROM session_message AS preview WHERE type = 'user'
        AND NOT EXISTS (SELECT 1 FROM message WHERE session_id = preview.session_id)";
    Ok(missing_column(connection, V2[1])?.is_none() && connection.prepare(chats)?.exists([])?)
}
