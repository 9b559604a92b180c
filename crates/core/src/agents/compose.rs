//! What the writers of agents' logs share.

use jiff::Timestamp;
use serde_json::{Value, json};

use uuid::Uuid;

use super::carrier::Draft;
use crate::change::{ChangeError, Result};
use crate::session::{Session, Step, ToolCall, Transcript, Turn, tool_calls};
use crate::text::abridged;

const CALL_CHARACTERS: usize = 4000;

pub fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

pub fn started(session: &Session) -> Timestamp {
    session.transcript.turns.first().and_then(|turn| turn.at).unwrap_or(session.updated_at)
}

/// As JavaScript writes a time.
pub fn time(at: Timestamp) -> String {
    format!("{at:.3}")
}

/// The models' APIs accept no other characters in a tool's name.
pub fn tool_name(call: &ToolCall) -> String {
    let allowed = |letter: char| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' };
    if call.name.is_empty() { "tool".into() } else { call.name.chars().map(allowed).collect() }
}

/// A call as Claude Code and Gemini make them, with at most one command or one file.
pub struct NativeCall<'a> {
    pub name: String,
    pub arguments: Value,
    pub output: &'a str,
}

/// One call, or several where it names several things. The first has the input and the output.
pub fn native_calls<'a>(call: &'a ToolCall, shell_tool: &str) -> Vec<NativeCall<'a>> {
    let name = tool_name(call);
    let native = |name: &str, arguments| NativeCall { name: name.to_owned(), arguments, output: "" };
    let commands = call.command.iter().map(|command| native(shell_tool, json!({"command": command})));
    let files = call.files.iter().map(|file| native(&name, json!({"file_path": file.to_string_lossy()})));
    let mut calls: Vec<_> = commands.chain(files).collect();
    if calls.is_empty() {
        calls.push(native(&name, json!({})));
    }
    calls[0].output = &call.output;
    if !call.input.is_empty() && call.command.as_ref() != Some(&call.input) {
        calls[0].arguments["input"] = call.input.as_str().into();
    }
    calls
}

/// These turns as a session of their own, with a fresh UUID unless the draft has an id.
pub fn drafted(turns: Vec<Turn>, draft: Draft<'_>, now: Timestamp) -> Session {
    Session {
        id: draft.id.map_or_else(|| Uuid::new_v4().to_string(), str::to_owned),
        title: Some(draft.title.to_owned()).filter(|title| !title.is_empty()),
        dir: Some(crate::paths::resolved(draft.dir)),
        updated_at: now,
        transcript: Transcript { turns, ..Transcript::default() },
        ..Session::default()
    }
}

/// For a format that cannot take the calls as they are. The note is returned if there were any.
pub fn calls_as_text(turns: &[Turn], note: &str) -> (Vec<Turn>, Vec<String>) {
    let plain = |step: &Step| match step {
        Step::Text(_) => step.clone(),
        Step::Tool(call) => {
            let [asked, gave] = [call.command.as_ref().unwrap_or(&call.input), &call.output]
                .map(|text| abridged(text, CALL_CHARACTERS));
            Step::Text(format!("(Earlier, I used {}: {asked}\nIt gave: {gave})", call.name))
        }
    };
    let has_calls = turns.iter().any(|turn| tool_calls(&turn.steps).next().is_some());
    let turns = turns.iter().map(|turn| Turn { steps: turn.steps.iter().map(plain).collect(), ..turn.clone() });
    (turns.collect(), Vec::from_iter(has_calls.then(|| note.to_owned())))
}

/// The items at these positions.
pub fn chosen<T: Clone>(all: &[T], positions: &[usize]) -> Result<Vec<T>> {
    let pick =
        |&at: &usize| all.get(at).cloned().ok_or_else(|| ChangeError::Refused(format!("there is no turn {}", at + 1)));
    positions.iter().map(pick).collect()
}

pub fn foreign_path(path: &str) -> ChangeError {
    ChangeError::Refused(format!("the file {path:?} is not one of this session's own"))
}

/// Whether an id can be a file's name, and cannot be taken for an option.
pub fn is_plain_name(id: &str) -> bool {
    id.starts_with(|first: char| first.is_ascii_alphanumeric())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}
