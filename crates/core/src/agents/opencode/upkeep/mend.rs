//! The repairs of a database's rows that are certain.

use std::path::Path;

use jiff::Timestamp;
use rusqlite::Connection;
use serde_json::Value;

use super::{edit, has_table, select};
use crate::agents::upkeep::{Scene, Stored};
use crate::change::{Plan, Result, RowEditor, Table};

pub const FUTURE_TIMES: &str = "future-times";
pub const INSTRUCTIONS: &str = "instructions";
pub const SEQUENCE: &str = "sequence";

/// In milliseconds. A turn may be running while we look, and what is only so far ahead is soon past.
const LEEWAY: i64 = 60_000;

pub fn mend(database: &Path, repairs: &[(&Stored, &str)], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    edit(database, plan.begin(), |rows, _| {
        repairs.iter().try_for_each(|&(Stored { id, .. }, repair)| match repair {
            FUTURE_TIMES => backdate(rows, id, scene.now),
            // The client builds it anew.
            INSTRUCTIONS => rows.delete("instruction_state", &[("session_id", id.as_str().into())]),
            _ => set_sequence(rows, id),
        })
    })
}

/// The `seq` that a 2.x session's counter must have, unless it has reached it.
pub fn due_sequence(connection: &Connection, id: &str) -> rusqlite::Result<Option<i64>> {
    const QUERY: &str = "SELECT last FROM (SELECT max(seq) AS last FROM session_message WHERE session_id = ?1)
        WHERE last > ifnull((SELECT seq FROM event_sequence WHERE aggregate_id = ?1), -1)";
    let due = if has_table(connection, "event_sequence")? { select(connection, QUERY, [id])?.pop() } else { None };
    Ok(due.map(|(seq,)| seq))
}

fn set_sequence(rows: &mut RowEditor<'_>, id: &str) -> rusqlite::Result<()> {
    let Some(seq) = due_sequence(rows.connection, id)? else { return Ok(()) };
    let row = [("aggregate_id", id.into()), ("seq", seq.into())];
    if Table::select(rows.connection, "event_sequence", &row[..1])?.rows.is_empty() {
        rows.insert(Table::of_row("event_sequence", &row), &row[..1]);
    }
    rows.update("event_sequence", &row[..1], &row[1..])
}

/// The ids of a 1.x session's messages, oldest first, from the first that is clearly dated ahead.
pub fn future_messages(connection: &Connection, id: &str, now: Timestamp) -> rusqlite::Result<Vec<(String,)>> {
    let query = "SELECT id FROM message WHERE session_id = ? AND time_created > ? ORDER BY time_created, id";
    select(connection, query, (id, now.as_millisecond() + LEEWAY))
}

/// The messages keep their order, in the last milliseconds before now.
fn backdate(rows: &mut RowEditor<'_>, id: &str, now: Timestamp) -> rusqlite::Result<()> {
    const NEWEST: &str =
        "SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY time_created DESC, id DESC";
    let now = now.as_millisecond();
    let messages = select::<(String, i64, String)>(rows.connection, NEWEST, [id])?;
    for ((message, _, data), time) in
        messages.into_iter().zip((0..now).rev()).take_while(|((_, created, _), time)| created > time)
    {
        let mut new = vec![("time_created", time.into()), ("time_updated", time.into())];
        if let Ok(mut record) = serde_json::from_str::<Value>(&data) {
            let times = record.get_mut("time").and_then(Value::as_object_mut);
            times.into_iter().flat_map(|times| times.values_mut()).for_each(|field| *field = time.into());
            new.push(("data", record.to_string().into()));
        }
        rows.update("message", &[("id", message.into())], &new)?;
    }
    for (created, updated) in
        select::<(i64, i64)>(rows.connection, "SELECT time_created, time_updated FROM session WHERE id = ?", [id])?
    {
        let new = [("time_created", created.min(now).into()), ("time_updated", updated.min(now).into())];
        rows.update("session", &[("id", id.into())], &new)?;
    }
    Ok(())
}
