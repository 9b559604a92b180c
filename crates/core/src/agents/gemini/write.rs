//! The records of a new session.

use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};
use uuid::Uuid;

use super::message::SHELL_TOOL;
use super::store::SESSION_PREFIX;
use super::{is_dropped_on_resume, projects, short_id};
use crate::agents::compose;
use crate::session::{Session, Step};

pub fn file_name(session: &Session) -> String {
    format!("{SESSION_PREFIX}{}-{}.jsonl", compose::started(session).strftime("%Y-%m-%dT%H-%M"), short_id(&session.id))
}

/// The session's current branch, as if it had been held in `dir`.
pub fn records(session: &Session, dir: &Path) -> Vec<Value> {
    log(session, dir, messages(session))
}

/// The client's sweep goes by the session's `updated_at`.
pub fn log(session: &Session, dir: &Path, messages: Vec<Value>) -> Vec<Value> {
    let header = json!({
        "sessionId": session.id,
        "projectHash": projects::hash(&dir.to_string_lossy()),
        "startTime": compose::time(compose::started(session)),
        "lastUpdated": compose::time(session.updated_at),
        "kind": "main",
    });
    let title = session.title.as_ref().map(|title| json!({"$set": {"summary": title}}));
    [header].into_iter().chain(messages).chain(title).collect()
}

pub fn messages(session: &Session) -> Vec<Value> {
    let mut at = compose::started(session);
    let mut messages = replies(&session.transcript.opening, at);
    for turn in &session.transcript.turns {
        at = turn.at.unwrap_or(at);
        messages.push(surviving_a_resume(message("user", &turn.prompt, at)));
        messages.extend(replies(&turn.steps, at));
    }
    messages
}

/// Puts a word before a prompt that the client would take for one of its commands, and leave out.
pub fn surviving_a_resume(mut message: Value) -> Value {
    let (is_prompt, typed) = (message["type"] == "user", message["content"].clone());
    let first = message.pointer_mut(if typed.is_string() { "/content" } else { "/content/0/text" });
    if let Some(Value::String(text)) = first.filter(|text| is_prompt && text.as_str().is_some_and(is_dropped_on_resume))
    {
        text.insert_str(0, "Prompt: ");
        if message["displayContent"].is_null() {
            message["displayContent"] = typed;
        }
    }
    message
}

/// A call shares a message with the text that leads up to it, so that the model's turns and the results alternate.
fn replies(steps: &[Step], at: Timestamp) -> Vec<Value> {
    let mut messages = Vec::new();
    for step in steps {
        match step {
            Step::Text(text) => messages.push(message("gemini", text, at)),
            Step::Tool(call) => {
                let (status, key) = if call.failed { ("error", "error") } else { ("success", "output") };
                let calls = compose::native_calls(call, SHELL_TOOL).into_iter().map(|native| {
                    let id = Uuid::new_v4().to_string();
                    let response = json!({"id": id, "name": native.name, "response": {key: native.output}});
                    json!({
                        "id": id, "name": native.name, "args": native.arguments, "status": status,
                        "timestamp": compose::time(at), "result": [{"functionResponse": response}],
                        "resultDisplay": native.output,
                    })
                });
                let leading = messages.pop_if(|last: &mut Value| last.get("toolCalls").is_none());
                let mut calling = leading.unwrap_or_else(|| message("gemini", "", at));
                calling["toolCalls"] = calls.collect();
                messages.push(calling);
            }
        }
    }
    messages
}

fn message(kind: &str, text: &str, at: Timestamp) -> Value {
    json!({"id": Uuid::new_v4().to_string(), "timestamp": compose::time(at), "type": kind, "content": text})
}
