//! Sessions as JSON documents with their ids inline: the old tree, and what `opencode export` prints.

use serde_json::Value;

use super::super::Generation;
use super::rows::{Row, SessionRows, row};
use crate::agents::native::Native;
use crate::change::Cell;
use crate::read::json;

/// `None` unless it is an export.
pub fn exported(text: &str) -> Option<SessionRows> {
    let export: Value = serde_json::from_str(&json::text(text.as_bytes())).ok()?;
    let (info, messages) = (&export["info"], export["messages"].as_array()?);
    if messages.iter().all(|message| message["info"].is_object()) {
        let parts = |message: &Value| message["parts"].as_array().cloned().unwrap_or_default();
        return with_parts(info, messages.iter().map(|message| (message["info"].clone(), parts(message))));
    }
    let mut rows = SessionRows::new(Generation::V2, session(info)?);
    for (seq, message) in (1..).zip(messages) {
        let mut own = record(message, rows.id(), &["id", "type"], 0)?;
        own.extend(row([("type", message["type"].as_str()?.into()), ("seq", seq.into())]));
        rows.messages.push(own);
    }
    Some(rows)
}

pub fn of_tree(native: &Native) -> Option<SessionRows> {
    let within = |folder: String| {
        let files = native.files.iter().filter(move |file| file.path.starts_with(&folder));
        files.filter_map(|file| serde_json::from_str::<Value>(&json::text(&file.content)).ok())
    };
    let with_its_parts = |message: Value| {
        let parts = within(format!("part/{}/", message["id"].as_str().unwrap_or_default())).collect();
        (message, parts)
    };
    with_parts(&within(native.key.clone()).next()?, within(format!("message/{}/", native.id)).map(with_its_parts))
}

fn with_parts(info: &Value, messages: impl Iterator<Item = (Value, Vec<Value>)>) -> Option<SessionRows> {
    const INLINE: [&str; 3] = ["id", "sessionID", "messageID"];
    let mut rows = SessionRows::new(Generation::V1, session(info)?);
    for (message, parts) in messages {
        let time = message["time"]["created"].as_i64().unwrap_or_default();
        for part in &parts {
            let mut own = record(part, rows.id(), &INLINE, time)?;
            own.insert("message_id".into(), message["id"].as_str().into());
            rows.parts.push(own);
        }
        rows.messages.push(record(&message, rows.id(), &INLINE, time)?);
    }
    SessionRows::of(&rows.into_native(), Generation::V1)
}

fn session(info: &Value) -> Option<Row> {
    let text = |value: &Value| Cell::from(value.as_str().unwrap_or_default());
    let created = info["time"]["created"].as_i64().unwrap_or_default();
    Some(row([
        ("id", info["id"].as_str().filter(|id| id.starts_with("ses"))?.into()),
        ("parent_id", info["parentID"].as_str().into()),
        ("slug", text(&info["slug"])),
        ("directory", text(info.get("directory").unwrap_or(&info["location"]["directory"]))),
        ("title", text(&info["title"])),
        ("version", text(&info["version"])),
        ("revert", info.get("revert").map(Value::to_string).into()),
        ("time_created", created.into()),
        ("time_updated", info["time"]["updated"].as_i64().unwrap_or(created).into()),
    ]))
}

fn record(document: &Value, session: &str, inline: &[&str], time: i64) -> Option<Row> {
    let time = Cell::from(document["time"]["created"].as_i64().unwrap_or(time));
    let mut data = document.as_object()?.clone();
    data.retain(|name, _| !inline.contains(&name.as_str()));
    let (id, data) = (document["id"].as_str()?.into(), Value::from(data).to_string().into());
    Some(row([
        ("id", id),
        ("session_id", session.into()),
        ("time_created", time.clone()),
        ("time_updated", time),
        ("data", data),
    ]))
}
