//! The rows of one session, read past any that are damaged.

use std::borrow::Cow;
use std::path::Path;

use foldhash::HashMap;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};

use super::schema::{Schema, header};
use super::v2;
use crate::agents::opencode::conversation::{Conversation, Header, Times};
use crate::agents::opencode::parts::{self, Part};
use crate::agents::opencode::tools::Tools;
use crate::agents::opencode::{Generation, v1};
use crate::problem::Problem;
use crate::read::json;
use crate::session::{Session, Transcript};

pub struct Rows<'a> {
    connection: &'a Connection,
    schema: &'a Schema,
    id: &'a str,
    tools: Tools<'a>,
    damaged: usize,
}

impl<'a> Rows<'a> {
    pub fn new(connection: &'a Connection, schema: &'a Schema, id: &'a str, tools: Tools<'a>) -> Self {
        Self { connection, schema, id, tools, damaged: 0 }
    }

    pub fn problem(&self, path: &Path) -> Option<Problem> {
        let rows = if self.damaged == 1 { "row" } else { "rows" };
        (self.damaged > 0).then(|| Problem::damaged(path, format!("{} damaged {rows} in {}", self.damaged, self.id)))
    }

    pub fn session(&mut self, generation: Generation) -> rusqlite::Result<Option<Session>> {
        let Some(table) = self.schema.table(generation) else { return Ok(None) };
        let mut found = None;
        self.each(&format!("SELECT {} FROM {} WHERE id = ?", table.header, table.name), |cells| {
            found = Some(read_header(cells));
        })?;
        let Some(header) = found else { return Ok(None) };
        let transcript = match generation {
            Generation::V2 => self.v2_transcript(&header)?,
            _ => v1::transcript(self.v1_messages()?, header.revert.as_ref()),
        };
        Ok(Some(header.into_session(self.id, generation, transcript)))
    }

    /// Whether the 1.x copy ends in a message that the 2.x copy lacks. If not, it need not be read.
    pub fn v1_ends_elsewhere(&self) -> rusqlite::Result<bool> {
        let query = "SELECT 1 WHERE
            (SELECT id FROM message WHERE session_id = ?1 ORDER BY time_created DESC, id DESC LIMIT 1)
            NOT IN (SELECT id FROM session_message WHERE session_id = ?1)";
        Ok(self.schema.table(Generation::V1).is_some() && self.connection.prepare_cached(query)?.exists([self.id])?)
    }

    fn v1_messages(&mut self) -> rusqlite::Result<Vec<v1::Message>> {
        let mut messages = Vec::new();
        self.each(
            "SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY time_created, id",
            |cells| {
                let role = cells.json(2, |text| serde_json::from_str(text).map(|record: v1::Record<'_>| record.role()));
                messages.push(v1::Message {
                    id: cells.text(0).into(),
                    created: cells.number(1),
                    role,
                    parts: Vec::new(),
                });
            },
        )?;

        // In the order of the file, and sorted afterwards: SQLite would copy every row to sort them.
        let (tools, mut found) = (self.tools, Vec::new());
        let positions: HashMap<_, _> = messages.iter().map(|message| message.id.as_str()).zip(0..).collect();
        self.each("SELECT message_id, id, data FROM part WHERE session_id = ?", |cells| {
            let Some(part) = read_part(cells, 2, tools) else { return };
            if let Some(&position) = positions.get(&*cells.text(0)) {
                found.push((position, cells.text(1).into_owned(), part));
            }
        })?;
        for (position, id, part) in found {
            let message: &mut v1::Message = &mut messages[position];
            message.parts.push((id, part));
        }
        Ok(messages)
    }

    fn v2_transcript(&mut self, header: &Header) -> rusqlite::Result<Transcript> {
        let tools = self.tools;
        let mut parts_apart = HashMap::<String, Vec<Part>>::default();
        if self.schema.has_v2_parts {
            let query = "SELECT message_id, data FROM session_part WHERE session_id = ? ORDER BY message_id, ordinal";
            self.each(query, |cells| {
                let part = read_part(cells, 1, tools);
                parts_apart.entry(cells.text(0).into()).or_default().extend(part);
            })?;
        }
        let mut conversation = Conversation::default();
        let query = "SELECT id, type, time_created, data FROM session_message WHERE session_id = ? ORDER BY seq";
        self.each(query, |cells| {
            let (id, kind) = (cells.text(0), cells.text(1));
            if header.revert.as_ref().is_some_and(|revert| revert.message == id) {
                conversation.undo_from_here();
            }
            let recorder = &mut conversation.recorder;
            // Where a message has rows of parts, the client ignores its own content.
            if let Some(parts) = parts_apart.remove(&*id) {
                return v2::record_reply(recorder, parts);
            }
            let message = v2::Message { id: &id, kind: &kind, created: cells.number(2) };
            cells.json(3, |text| message.record(text, tools, recorder));
        })?;
        Ok(conversation.finish())
    }

    fn each(&mut self, query: &str, mut visit: impl FnMut(&mut Cells<'_>)) -> rusqlite::Result<()> {
        let mut query = self.connection.prepare_cached(query)?;
        let mut rows = query.query([self.id])?;
        while let Some(row) = rows.next()? {
            let mut cells = Cells { row, damaged: false };
            visit(&mut cells);
            self.damaged += usize::from(cells.damaged);
        }
        Ok(())
    }
}

fn read_header(cells: &mut Cells<'_>) -> Header {
    let mut optional = |column| (!cells.is_null(column)).then(|| cells.text(column).into_owned());
    Header {
        title: optional(header::TITLE),
        spawned_by: optional(header::PARENT),
        forked_from: optional(header::FORKED_FROM),
        directory: Some(cells.text(header::DIRECTORY).into()),
        time: Times { created: cells.number(header::CREATED), updated: cells.number(header::UPDATED) },
        revert: if cells.is_null(header::REVERT) {
            None
        } else {
            cells.json(header::REVERT, |text| serde_json::from_str(text)).flatten()
        },
    }
}

fn read_part(cells: &mut Cells<'_>, column: usize, tools: Tools<'_>) -> Option<Part> {
    let row = cells.bytes(column);
    if parts::is_step_marker(row) {
        return None;
    }
    parts::call_without_result(row, tools).or_else(|| cells.json(column, |text| parts::decode(text, tools))?)
}

/// One row. SQLite lets a cell hold anything: what can be used is, and the row then counts as damaged.
struct Cells<'a> {
    row: &'a Row<'a>,
    damaged: bool,
}

impl<'a> Cells<'a> {
    fn value(&self, column: usize) -> ValueRef<'a> {
        self.row.get_ref(column).unwrap_or(ValueRef::Null)
    }

    fn is_null(&self, column: usize) -> bool {
        self.value(column) == ValueRef::Null
    }

    fn number(&self, column: usize) -> Option<i64> {
        self.value(column).as_i64().ok()
    }

    fn bytes(&mut self, column: usize) -> &'a [u8] {
        let value = self.value(column);
        self.damaged |= !matches!(value, ValueRef::Text(_));
        match value {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes,
            _ => &[],
        }
    }

    fn text(&mut self, column: usize) -> Cow<'a, str> {
        let bytes = self.bytes(column);
        str::from_utf8(bytes).map(Cow::Borrowed).unwrap_or_else(|_| {
            self.damaged = true;
            String::from_utf8_lossy(bytes)
        })
    }

    fn json<T>(&mut self, column: usize, decode: impl FnOnce(&str) -> serde_json::Result<T>) -> Option<T> {
        let bytes = self.bytes(column);
        let text = json::text(bytes);
        let decoded = decode(&text).ok();
        // Half of a surrogate pair is mended too, but a healthy client writes those.
        self.damaged |= decoded.is_none() || (matches!(text, Cow::Owned(_)) && str::from_utf8(bytes).is_err());
        decoded
    }
}
