//! One generation's rows of one session, by column name.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::Connection;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::super::Generation;
use super::super::places::{DATABASE, DATABASE_FILE};
use crate::agents::native::{Native, NativeRows};
use crate::change::{Cell, Table};
use crate::read::json;
use crate::text::hex;

pub type Row = BTreeMap<String, Cell>;

pub fn row<const N: usize>(cells: [(&str, Cell); N]) -> Row {
    cells.into_iter().map(|(column, cell)| (column.to_owned(), cell)).collect()
}

pub fn text<'a>(row: &'a Row, column: &str) -> &'a str {
    row.get(column).and_then(Cell::as_str).unwrap_or_default()
}

pub fn number(row: &Row, column: &str) -> i64 {
    if let Some(Cell::Integer(number)) = row.get(column) { *number } else { 0 }
}

/// The JSON object in a row's `data`.
pub fn data(row: &Row) -> Map<String, Value> {
    serde_json::from_str(&json::text(text(row, "data").as_bytes())).unwrap_or_default()
}

#[derive(Debug, Clone)]
pub struct SessionRows {
    pub generation: Generation,
    pub session: Row,
    pub messages: Vec<Row>,
    pub parts: Vec<Row>,
    /// The to-do list in 1.x. In 2.x, which message has which of the blobs.
    pub extras: Vec<Row>,
    /// Attachments that 2.x keeps apart from their messages, and shares between sessions.
    pub blobs: Vec<Row>,
}

pub const BLOBS: &str = "blob";
const BLOB_REFS: &str = "blob_ref";

/// Those that the session's tables refer to, if any.
pub fn attached_blobs(connection: &Connection, tables: &[Table]) -> rusqlite::Result<Option<Table>> {
    let refs = named(tables.iter(), BLOB_REFS);
    let mut blobs: Option<Table> = None;
    for hash in BTreeSet::from_iter(refs.iter().map(|one| text(one, "hash"))) {
        let found = Table::select(connection, BLOBS, &[("hash", hash.into())])?;
        match &mut blobs {
            Some(blobs) => blobs.rows.extend(found.rows),
            None => blobs = Some(found),
        }
    }
    Ok(blobs)
}

fn named<'a>(tables: impl Iterator<Item = &'a Table>, name: &str) -> Vec<Row> {
    let rows = tables.filter(|table| table.name == name).flat_map(|table| {
        table.rows.iter().map(|cells| table.columns.iter().cloned().zip(cells.iter().cloned()).collect())
    });
    rows.collect()
}

/// Other sessions will find it by its hash, so one from elsewhere must not be able to claim another's.
fn is_genuine(blob: &Row) -> bool {
    matches!(blob.get("data"), Some(Cell::Blob { blob: bytes }) if hex(&Sha256::digest(bytes)) == text(blob, "hash"))
}

/// The session's table, then those that have its id in `session_id`, each with the columns that a reader needs.
pub fn tables(generation: Generation) -> &'static [(&'static str, &'static str)] {
    const SESSION: &str = "id directory title time_created time_updated";
    match generation {
        Generation::Tree | Generation::V1 => &[
            ("session", SESSION),
            ("message", "id session_id time_created time_updated data"),
            ("part", "id message_id session_id time_created time_updated data"),
            ("todo", "session_id"),
        ],
        Generation::V2 => &[
            ("session_v2", SESSION),
            ("session_message", "id session_id type seq time_created time_updated data"),
            ("session_part", "message_id session_id ordinal time_updated data"),
            (BLOB_REFS, "session_id"),
        ],
    }
}

pub fn table(name: &str, rows: &[Row], columns: Vec<String>) -> Table {
    let cells = |row: &Row| columns.iter().map(|column| row.get(column).cloned().unwrap_or(Cell::Null)).collect();
    Table { name: name.to_owned(), rows: rows.iter().map(cells).collect(), columns }
}

impl SessionRows {
    pub fn new(generation: Generation, session: Row) -> Self {
        Self { generation, session, messages: Vec::new(), parts: Vec::new(), extras: Vec::new(), blobs: Vec::new() }
    }

    pub fn id(&self) -> &str {
        text(&self.session, "id")
    }

    /// Only the rows of the native's own session. `None` if it has none of this generation.
    pub fn of(native: &Native, generation: Generation) -> Option<Self> {
        let stored = |name| named(native.databases.iter().flat_map(|rows| &rows.tables), name);
        let mut lists = tables(generation).iter().zip(["id"].into_iter().chain(std::iter::repeat("session_id"))).map(
            |((name, _), owner)| {
                stored(name).into_iter().filter(|row| text(row, owner) == native.id).collect::<Vec<_>>()
            },
        );
        let mut next = || lists.next().unwrap_or_default();
        let (session, blobs) = (next().pop()?, Vec::new());
        let mut rows = Self { generation, session, messages: next(), parts: next(), extras: next(), blobs };
        if generation == Generation::V2 {
            rows.attach(stored(BLOBS).into_iter().filter(is_genuine));
        }
        let own: foldhash::HashSet<_> = rows.messages.iter().map(|message| text(message, "id").to_owned()).collect();
        rows.parts.retain(|part| own.contains(text(part, "message_id")));
        rows.messages.sort_by_cached_key(|message| {
            (number(message, "seq"), number(message, "time_created"), text(message, "id").to_owned())
        });
        rows.parts.sort_by_cached_key(|part| (number(part, "ordinal"), text(part, "id").to_owned()));
        Some(rows)
    }

    /// Takes the blobs that are referred to, and drops the references that have none.
    pub fn attach(&mut self, blobs: impl Iterator<Item = Row>) {
        let hashes = |rows: &[Row]| rows.iter().map(|row| text(row, "hash").to_owned()).collect::<BTreeSet<_>>();
        let wanted = hashes(&self.extras);
        self.blobs = blobs.filter(|blob| wanted.contains(text(blob, "hash"))).collect();
        let present = hashes(&self.blobs);
        self.extras.retain(|reference| present.contains(text(reference, "hash")));
    }

    /// In the order of [`tables`].
    pub fn lists(&self) -> [&[Row]; 4] {
        [std::slice::from_ref(&self.session), &self.messages, &self.parts, &self.extras]
    }

    pub fn into_native(self) -> Native {
        let blobs = (!self.blobs.is_empty()).then_some((&(BLOBS, "hash"), &self.blobs[..]));
        let tables = tables(self.generation).iter().zip(self.lists()).chain(blobs).map(|((name, needed), rows)| {
            let columns = needed.split(' ').chain(rows.iter().flat_map(|row| row.keys().map(String::as_str)));
            table(name, rows, BTreeSet::from_iter(columns).into_iter().map(str::to_owned).collect())
        });
        of_tables(self.id(), tables.collect())
    }
}

pub fn of_tables(id: &str, tables: Vec<Table>) -> Native {
    let databases = vec![NativeRows { database: DATABASE_FILE.into(), tables }];
    Native { place: DATABASE_FILE.into(), databases, ..Native::new(id, DATABASE, id.to_owned()) }
}
