//! A new thread, in the legacy layout: it needs no ordinals, byte offsets or database rows.

use std::io::{self, Write};
use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::model::DEFAULT_PROVIDER;
use super::{calls, listing, state};
use crate::agents::carrier::SessionModel;
use crate::agents::compose::{self, started, time, tool_name};
use crate::platform;
use crate::session::{Relation, Session, Step, ToolCall};

/// Writes a sample for the demo.
pub fn store(root: &Path, session: &Session) -> io::Result<()> {
    let path = root.join(key(session));
    let model = SessionModel { provider: DEFAULT_PROVIDER.to_owned(), model: None, variant: None };
    path.parent().map_or(Ok(()), platform::create_private_dir)?;
    platform::private_file().create_new(true).open(path)?.write_all(rollout(session, None, Some(&model)).as_bytes())?;
    let Some(title) = &session.title else { return Ok(()) };
    let mut index = platform::private_file().create(true).append(true).open(root.join(state::NAME_INDEX))?;
    index.write_all(naming(&session.id, title, session.updated_at).as_bytes())
}

/// A line of the index of names.
pub fn naming(id: &str, name: &str, at: Timestamp) -> String {
    compose::lines(&[json!({"id": id, "thread_name": name, "updated_at": time(at)})])
}

/// Its path within a home.
pub fn key(session: &Session) -> String {
    format!(
        "{}/{}-{}.jsonl",
        listing::LIVE,
        started(session).strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S"),
        session.id
    )
}

/// The lines of the file, around Codex's own records for the turns if there are any. The model is sent the
/// `response_item`s, and the user is shown the events.
pub fn rollout(session: &Session, own_records: Option<Vec<Value>>, model: Option<&SessionModel>) -> String {
    let mut lines = Lines { text: String::new(), at: started(session), calls: 0 };
    lines.push("session_meta", header(session, model));
    lines.text += &compose::lines(own_records.as_deref().unwrap_or_default());
    lines.steps(&session.transcript.opening);
    for turn in session.transcript.turns.iter().filter(|_| own_records.is_none()) {
        lines.at = turn.at.unwrap_or(lines.at);
        lines.message("user", "input_text", &turn.prompt);
        lines.push("event_msg", json!({"type": "user_message", "message": turn.prompt}));
        lines.steps(&turn.steps);
    }
    // Codex ends a turn with this event too. Here it carries the session's time.
    lines.at = session.updated_at;
    lines.push("event_msg", json!({"type": "token_count", "info": null}));
    lines.text
}

/// Without a `model`, Codex resumes the thread with its default provider.
fn header(session: &Session, model: Option<&SessionModel>) -> Value {
    let mut header = json!({
        "id": session.id,
        "timestamp": time(started(session)),
        "cwd": session.dir.as_deref().unwrap_or(Path::new("")).to_string_lossy(),
        "originator": "rethread",
        "cli_version": "0.0.0",
        "source": "cli",
    });
    if let Some(SessionModel { provider, model, .. }) = model {
        header["model_provider"] = json!(provider);
        // Codex ignores this field. It is copied to the thread's row when the thread is installed.
        if let Some(model) = model {
            header["model"] = json!(model);
        }
    }
    match &session.parent {
        Some(parent) if parent.relation == Relation::Subagent => {
            header["source"] = json!({"subagent": {"thread_spawn": {"parent_thread_id": parent.id, "depth": 1}}});
        }
        Some(parent) if listing::is_uuid(&parent.id) => header["forked_from_id"] = json!(parent.id),
        _ => {}
    }
    header
}

struct Lines {
    text: String,
    at: Timestamp,
    calls: usize,
}

impl Lines {
    fn push(&mut self, kind: &str, payload: Value) {
        self.text += &format!("{}\n", json!({"timestamp": time(self.at), "type": kind, "payload": payload}));
    }

    fn message(&mut self, role: &str, block: &str, text: &str) {
        self.push(
            "response_item",
            json!({"type": "message", "role": role, "content": [{"type": block, "text": text}]}),
        );
    }

    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Text(text) => {
                    self.message("assistant", "output_text", text);
                    self.push("event_msg", json!({"type": "agent_message", "message": text}));
                }
                Step::Tool(call) => self.call(call),
            }
        }
    }

    fn call(&mut self, call: &ToolCall) {
        self.calls += 1;
        let id = format!("call_{}", self.calls);
        let name = if call.command.is_some() { calls::SHELL.to_owned() } else { tool_name(call) };
        let arguments = arguments(call).to_string();
        self.push(
            "response_item",
            json!({"type": "function_call", "name": name, "arguments": arguments, "call_id": id}),
        );
        let output = format!("Exit code: {}\nOutput:\n{}", u8::from(call.failed), call.output);
        self.push("response_item", json!({"type": "function_call_output", "call_id": id, "output": output}));
    }
}

fn arguments(call: &ToolCall) -> Value {
    let mut arguments = json!({});
    match &call.command {
        Some(command) => arguments["cmd"] = json!(command),
        None if !call.input.is_empty() => arguments["input"] = json!(call.input),
        None => {}
    }
    if !call.files.is_empty() {
        arguments["paths"] = call.files.iter().map(|file| file.to_string_lossy()).collect();
    }
    arguments
}
