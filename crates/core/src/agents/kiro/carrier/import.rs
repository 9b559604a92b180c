//! The files of Kiro's `/chat save` and of kiro-session's `save`.

use serde_json::{Value, json};

use super::super::{CLASSIC, Kiro, classic};
use crate::agents::compose;
use crate::agents::logs::id_for;
use crate::agents::native::Native;
use crate::agents::upkeep::Scene;
use crate::change::{ChangeError, Result, Table};
use crate::read::json;
use crate::session::{Detail, Session};

const EXPORT: &str = "kiro-session-export-v1";

pub fn saved(text: &str, scene: &Scene<'_>) -> Option<Result<Native>> {
    let saved: Value = serde_json::from_str(&json::text(text.as_bytes())).ok()?;
    match saved["format"].as_str() {
        Some(EXPORT) => Some(export(&saved, scene)),
        None if saved["history"].is_array() && saved["conversation_id"].is_string() => {
            Some(conversation(saved, text, scene))
        }
        _ => None,
    }
}

fn export(saved: &Value, scene: &Scene<'_>) -> Result<Native> {
    let parts = saved["metadata"]["session_id"].as_str().zip(saved["log_entries"].as_array());
    let (id, records) = parts.ok_or_else(|| ChangeError::Refused("it lacks a session id or its log entries".into()))?;
    Ok(super::pair_of(id, compose::lines(records).into_bytes(), &saved["metadata"], scene.now))
}

/// Classic's own value, which kiro-session also writes for a V2 session and for a topic.
fn conversation(mut saved: Value, text: &str, scene: &Scene<'_>) -> Result<Native> {
    let (metadata, origin) = (saved["_meta"].take(), saved["_kiro_session_source"].take());
    if !(metadata.is_null() && origin.is_null()) {
        // These come from an unrelated row, or from the other topics.
        (saved["transcript"], saved["latest_summary"], saved["next_message"]) = (json!([]), Value::Null, Value::Null);
    }
    let topic = origin["topic_title"].as_str();
    let own_id = metadata["session_id"].as_str().or(saved["conversation_id"].as_str()).filter(|_| topic.is_none());
    let id = own_id.map_or_else(|| id_for(text.as_bytes()), str::to_owned);
    let recorded = saved["history"][0].pointer("/user/env_context/env_state/current_working_directory");
    let dir = metadata["cwd"].as_str().or(recorded.and_then(Value::as_str)).unwrap_or_default();
    let row = [
        ("key", dir.into()),
        ("conversation_id", id.as_str().into()),
        ("value", saved.to_string().into()),
        ("updated_at", 0.into()),
    ];
    let key = format!("{}\t{id}\t{dir}", classic::TABLE);
    let native = super::of_row(Native::new(&id, CLASSIC, key), Table::of_row(classic::TABLE, &row));
    let session = native.read(&Kiro, Detail::Full, &scene.roots.scratch_dir())?;
    let title = topic.or(metadata["title"].as_str()).map(str::to_owned);
    Ok(super::as_text(Session { title, updated_at: scene.now, ..session })?.native)
}
