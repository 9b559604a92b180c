//! Writes a session for `demo` as a JSON tree, the layout that needs no schema.

use std::fs;
use std::io;
use std::path::Path;

use serde_json::{Value, json};

use super::tools::{FILE_TOOLS, SHELL_TOOLS};
use crate::agents::compose;
use crate::session::{Session, Step, ToolCall};

const PROJECT: &str = "global";

pub fn write(root: &Path, session: &Session) -> io::Result<()> {
    let (transcript, updated) = (&session.transcript, session.updated_at.as_millisecond());
    let created = compose::started(session);
    let mut writer = Writer { root, session: &session.id, records: 0, now: created.as_millisecond() };
    writer.message("assistant", parts_of(&transcript.opening))?;
    for turn in &transcript.turns {
        // Messages are ordered by time.
        writer.now = turn.at.map_or(writer.now, |at| writer.now.max(at.as_millisecond()));
        writer.message("user", vec![json!({"type": "text", "text": turn.prompt})])?;
        writer.message("assistant", parts_of(&turn.steps))?;
    }
    let header = json!({
        "projectID": PROJECT,
        "parentID": session.parent.as_ref().filter(|_| session.is_subagent()).map(|parent| &parent.id),
        "directory": session.dir.as_deref().map(Path::to_string_lossy),
        "title": session.title,
        "time": {"created": created.as_millisecond(), "updated": updated},
    });
    writer.file("session", PROJECT, &session.id, header)
}

struct Writer<'a> {
    root: &'a Path,
    session: &'a str,
    records: u32,
    now: i64,
}

impl Writer<'_> {
    fn message(&mut self, role: &str, parts: Vec<Value>) -> io::Result<()> {
        if parts.is_empty() {
            return Ok(());
        }
        let message = self.next_id("msg");
        for mut part in parts {
            part["sessionID"] = self.session.into();
            part["messageID"] = message.as_str().into();
            let id = self.next_id("prt");
            self.file("part", &message, &id, part)?;
        }
        let record = json!({"sessionID": self.session, "role": role, "time": {"created": self.now}});
        self.file("message", self.session, &message, record)
    }

    fn next_id(&mut self, kind: &str) -> String {
        self.records += 1;
        format!("{kind}_{:012x}{}", self.records, self.session)
    }

    fn file(&self, kind: &str, owner: &str, id: &str, mut record: Value) -> io::Result<()> {
        let folder = self.root.join(kind).join(owner);
        record["id"] = id.into();
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("{id}.json")), format!("{record:#}"))
    }
}

fn parts_of(steps: &[Step]) -> Vec<Value> {
    let parts = steps.iter().flat_map(|step| match step {
        Step::Text(text) => vec![json!({"type": "text", "text": text})],
        Step::Tool(call) => tool_parts(call),
    });
    parts.collect()
}

/// A tool of opencode's either runs a command or touches files, so a call that does both becomes two.
fn tool_parts(call: &ToolCall) -> Vec<Value> {
    let named =
        |known: &[&'static str], or| known.iter().copied().find(|it| it.eq_ignore_ascii_case(&call.name)).unwrap_or(or);
    let mut calls = Vec::new();
    if let Some(command) = &call.command {
        calls.push((named(&SHELL_TOOLS, "bash"), json!({"command": command})));
    }
    let edits: Vec<_> = call.files.iter().map(|file| json!({"filePath": file.to_string_lossy()})).collect();
    match edits.as_slice() {
        [] if calls.is_empty() => calls.push((&call.name, json!({"text": call.input}))),
        [] => {}
        [edit] => {
            calls.push((named(&FILE_TOOLS, "edit"), json!({"filePath": edit["filePath"], "content": call.input})))
        }
        _ => calls.push(("multiedit", json!({"edits": edits, "content": call.input}))),
    }
    let (status, result) = if call.failed { ("error", "error") } else { ("completed", "output") };
    let parts = calls.into_iter().zip([call.output.as_str(), ""]).map(|((tool, input), output)| {
        json!({"type": "tool", "tool": tool, "state": {"status": status, "input": input, result: output}})
    });
    parts.collect()
}
