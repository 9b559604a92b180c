//! Writing a session as a V2 pair, which every current engine can take up.

use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};
use uuid::Uuid;

use super::v2::{FOLDER, Pair, VERSION};
use crate::agents::compose;
use crate::platform;
use crate::session::{Relation, Session, Step, ToolCall, Turn};

/// Writes the current turns, and never over an existing session.
pub fn pair(home: &Path, session: &Session) -> io::Result<()> {
    let pair = Pair::of(home, &session.id);
    let create =
        |path: &Path, text: String| platform::private_file().create_new(true).open(path)?.write_all(text.as_bytes());
    platform::create_private_dir(&home.join(FOLDER))?;
    let records: Vec<_> = session.transcript.turns.iter().flat_map(records).collect();
    create(&pair.journal, compose::lines(&records))?;
    // Last, because Kiro offers the session as soon as this exists.
    create(&pair.metadata, format!("{:#}", metadata(session)))
}

pub fn metadata(session: &Session) -> Value {
    let dir = session.dir.as_deref().map(Path::to_string_lossy);
    let filesystem = json!({
        "allowed_read_paths": dir.as_slice(), "allowed_write_paths": [], "denied_read_paths": [], "denied_write_paths": [],
    });
    let mut metadata = json!({
        "session_id": session.id,
        "cwd": dir.unwrap_or_default(),
        "created_at": compose::started(session),
        "updated_at": session.updated_at,
        "title": session.title,
        "session_state": {
            "version": VERSION,
            "conversation_metadata": {"user_turn_metadatas": [], "user_turn_start_request": null, "last_request": null},
            "rts_model_state": {"conversation_id": session.id, "model_info": null, "context_usage_percentage": null},
            "permissions": {"filesystem": filesystem, "trusted_tools": [], "denied_tools": []},
        },
    });
    if let Some(parent) = &session.parent {
        metadata["parent_session_id"] = json!(parent.id);
        metadata["session_created_reason"] =
            json!(if parent.relation == Relation::Subagent { "subagent" } else { "rewind" });
    }
    metadata
}

/// A whole turn, as Kiro requires: the prompt, each call with its result, and an answer without calls.
pub fn records(turn: &Turn) -> Vec<Value> {
    let mut prompt = record("Prompt", [text(&turn.prompt)]);
    if let Some(at) = turn.at {
        prompt["data"]["meta"] = json!({"timestamp": at.as_second()});
    }
    let mut records = vec![prompt];
    let mut said = Vec::new();
    for step in &turn.steps {
        match step {
            Step::Text(text) => said.push(text.as_str()),
            Step::Tool(call) => {
                for (number, tool) in native_tools(call).into_iter().enumerate() {
                    let output = if number == 0 { &call.output } else { "" };
                    records.extend(exchange(&std::mem::take(&mut said).join("\n\n"), tool, output, call.failed));
                }
            }
        }
    }
    records.push(record("AssistantMessage", [text(&said.join("\n\n"))]));
    records
}

struct NativeTool<'a> {
    name: &'a str,
    /// The name under which `results` repeats the call, if the tool is one of Kiro's own.
    built_in: Option<&'static str>,
    input: Value,
}

/// Kiro has no tool that both runs a command and names files, or that writes several, so a call may become several.
fn native_tools(call: &ToolCall) -> Vec<NativeTool<'_>> {
    let built_in = |name, kind, input| NativeTool { name, built_in: Some(kind), input };
    let mut tools =
        Vec::from_iter(call.command.iter().map(|command| built_in("shell", "ExecuteCmd", json!({"command": command}))));
    let paths = call.files.iter().map(|file| file.to_string_lossy());
    let name = call.name.to_lowercase();
    if ["write", "edit", "patch", "replace", "append"].iter().any(|verb| name.contains(verb)) {
        let create = |path| json!({"command": "create", "path": path, "content": call.input});
        tools.extend(paths.map(|path| built_in("write", "FileWrite", create(path))));
    } else if !call.files.is_empty() {
        let operations: Vec<_> = paths.map(|path| json!({"mode": "Line", "path": path})).collect();
        tools.push(built_in("read", "FileRead", json!({"operations": operations})));
    }
    if tools.is_empty() {
        tools.push(NativeTool { name: &call.name, built_in: None, input: json!({"input": call.input}) });
    }
    tools
}

fn exchange(said: &str, tool: NativeTool<'_>, output: &str, failed: bool) -> [Value; 2] {
    let id = format!("tooluse_{}", Uuid::new_v4().simple());
    let call = block("toolUse", json!({"toolUseId": id, "name": tool.name, "input": tool.input}));
    let status = if failed { "error" } else { "success" };
    let result = block("toolResult", json!({"toolUseId": id, "content": [text(output)], "status": status}));
    let mut results = record("ToolResults", [result]);
    // `results` is strictly typed, and the only failure whose shape is known is a cancelled call.
    results["data"]["results"][&id] = if failed {
        json!({"tool": null, "result": "Cancelled"})
    } else {
        let repeated = |kind: &str| json!({"tool_use_purpose": null, "kind": {"BuiltIn": {kind: tool.input}}});
        json!({"tool": tool.built_in.map(repeated), "result": {"Success": {"items": [{"Text": output}]}}})
    };
    [record("AssistantMessage", [text(said), call]), results]
}

pub fn record<const N: usize>(kind: &str, content: [Value; N]) -> Value {
    let data = json!({"message_id": Uuid::new_v4().to_string(), "content": content.as_slice()});
    json!({"version": VERSION, "kind": kind, "data": data})
}

pub fn text(text: &str) -> Value {
    block("text", json!(text))
}

fn block(kind: &str, data: Value) -> Value {
    json!({"kind": kind, "data": data})
}
