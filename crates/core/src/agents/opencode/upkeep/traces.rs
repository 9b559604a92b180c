//! What opencode keeps of a session outside its rows. Little of it names the session, so it is found by its text.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::Regex;
use serde_json::{Value, json};

use super::open::find_tab_files;
use super::{has_table, is_tree, select};
use crate::agents::opencode::Opencode;
use crate::agents::opencode::places::{self, DATA_FOLDER};
use crate::agents::upkeep::{Scene, Stored};
use crate::agents::{Agent, Place, folders};
use crate::change::{ChangeError, Plan, Result, Sharing};
use crate::read::files;
use crate::read::sqlite::Database;
use crate::session::{Detail, Relation, Session, ToolCall, tool_calls};

/// In letters and digits. Less of a text than the first could be anybody's.
const TELLING: RangeInclusive<usize> = 12..=60;
/// How much of an output file's end must be in a tool's result, in bytes.
const OUTPUT_END: usize = 256;
/// An id holds the low bits of its time in milliseconds.
const ID_CLOCK: i64 = 1 << 36;
const MINUTE: i64 = 60_000;

pub fn erase(place: &Place, sessions: &[&Stored], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let (data, store) = (places::folder_of(&place.path), Opencode.store(place));
    // One that a crashed erasure has removed lost its traces first.
    let read = |stored: &&Stored| store.as_ref()?.read(&stored.key, Detail::Full, &mut Vec::new()).ok()?;
    let chats: Vec<_> = sessions.iter().filter_map(read).collect();
    let typed: Vec<_> = chats.iter().flat_map(typed).collect();

    let quotes = typed.iter().copied().chain(chats.iter().filter_map(|chat| chat.title.as_deref()));
    erase_logs(&data.join("log"), quotes.chain(sessions.iter().map(|stored| stored.id.as_str())), plan)?;
    for history in ["prompt-history.jsonl", "prompt-stash.jsonl"] {
        let history = scene.roots.xdg_state_home().join(DATA_FOLDER).join(history);
        let is_theirs = |line: &[u8]| serde_json::from_slice(line).is_ok_and(|entry| was_typed(&entry, &typed));
        plan.edit_lines(&history, Sharing::Lines, |lines| lines.retain(|line| !is_theirs(line)))?;
    }
    for file in find_tab_files(scene) {
        let edited = plan.edit_json(&file, Sharing::Json, |state| {
            remove_tabs(state, sessions);
            Ok(())
        });
        folders::or_note(edited, "it may still hold the session's title", plan)?;
    }
    let outputs = output_files(data);
    for chat in &chats {
        let span = span(place, chat);
        let is_then = |born: &i64| (born - span.start()).rem_euclid(ID_CLOCK) <= span.end() - span.start();
        let own = outputs.iter().filter(|(file, born)| is_then(born) && is_output_of(file, chat));
        own.into_iter().try_for_each(|(file, _)| plan.remove(file))?;
        if !chat.files().is_empty() && data.join("snapshot").exists() {
            plan.note(format!(
                "opencode's snapshots of the project's files stay in {}",
                data.join("snapshot").display()
            ));
        }
    }
    let goes = |id: &str| sessions.iter().any(|stored| stored.id == id);
    for fork in scene.sessions.iter().filter(|other| !goes(&other.id)) {
        if let Some(origin) =
            fork.parent.as_ref().filter(|parent| parent.relation == Relation::Fork && goes(&parent.id))
        {
            plan.note(format!("session {} is a fork of {} and holds a copy of its turns", fork.id, origin.id));
        }
    }
    Ok(())
}

/// Removes the tabs of `sessions`, which hold their titles, and their unread marks from the content of `tabs.json`.
fn remove_tabs(state: &mut Value, sessions: &[&Stored]) {
    let is_erased = |id: &str| sessions.iter().any(|stored| stored.id == id);
    match state {
        Value::Array(tabs) => tabs.retain(|tab| !tab["sessionID"].as_str().is_some_and(is_erased)),
        Value::Object(fields) => {
            fields.retain(|name, _| !is_erased(name));
            fields.values_mut().for_each(|value| remove_tabs(value, sessions));
        }
        _ => {}
    }
}

fn calls(chat: &Session) -> impl Iterator<Item = &ToolCall> {
    let turns = chat.transcript.turns.iter().chain(&chat.transcript.rewound);
    tool_calls(chat.transcript.opening.iter().chain(turns.flat_map(|turn| &turn.steps)))
}

/// Prompts and commands.
fn typed(chat: &Session) -> impl Iterator<Item = &str> {
    let prompts = chat.transcript.turns.iter().chain(&chat.transcript.rewound).map(|turn| turn.prompt.trim());
    prompts.chain(calls(chat).filter_map(|call| call.command.as_deref()))
}

/// An entry of the history holds a prompt, with a stand-in for each pasted text and those texts beside it.
fn was_typed(entry: &Value, typed: &[&str]) -> bool {
    let is_part = |text: &str| text.len() >= *TELLING.end() && typed.iter().any(|whole| whole.contains(text));
    match entry {
        Value::Object(fields) => fields.iter().any(|(name, field)| match field.as_str().map(str::trim) {
            Some(text) => ["input", "text"].contains(&name.as_str()) && (typed.contains(&text) || is_part(text)),
            None => was_typed(field, typed),
        }),
        Value::Array(items) => items.iter().any(|item| was_typed(item, typed)),
        _ => false,
    }
}

/// A log line holds a text escaped once or twice, or cut into arguments. None of that changes its letters.
fn letters(escaped: &str) -> String {
    static ESCAPE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\\+(u[0-9a-f]{4}|[bfnrt])?").ok());
    let plain = ESCAPE.as_ref().map_or(escaped.into(), |escape| escape.replace_all(escaped, ""));
    plain.chars().filter(|it| it.is_alphanumeric()).collect()
}

fn erase_logs<'a>(folder: &Path, quotes: impl Iterator<Item = &'a str>, plan: &mut Plan) -> Result<()> {
    // An attached file or piped input follows a prompt's first line, and is not among the arguments.
    let starts = quotes.flat_map(|text| [text, text.lines().next().unwrap_or_default()]);
    let starts = starts.map(|text| letters(&json!(text).to_string()).chars().take(*TELLING.end()).collect::<String>());
    let finder =
        AhoCorasick::new(starts.filter(|start| !start.is_empty())).map_err(|it| ChangeError::failed(folder, it))?;
    let is_theirs = |line: &[u8]| {
        let line = String::from_utf8_lossy(line);
        finder.find_overlapping_iter(&letters(&line)).any(|found| found.len() >= *TELLING.start())
            || line.split_once(" args=").is_some_and(|(_, arguments)| has_as_arguments(arguments, &finder))
    };
    let logs = files::entries(folder, &mut Vec::new()).into_iter().filter(|log| !log.is_dir());
    logs.into_iter()
        .try_for_each(|log| plan.edit_lines(&log.path(), Sharing::Lines, |lines| lines.retain(|line| !is_theirs(line))))
}

/// A short text counts only as whole arguments, since `ok` is also in "token".
fn has_as_arguments(arguments: &str, finder: &AhoCorasick) -> bool {
    let (mut all, mut ends) = (String::new(), vec![0]);
    for part in arguments.split('"') {
        all += &letters(part);
        ends.push(all.len());
    }
    finder.find_overlapping_iter(&all).any(|found| ends.contains(&found.start()) && ends.contains(&found.end()))
}

/// Each with the time in its name. 2.x keeps the output of every command, and names only the long ones in its rows.
fn output_files(data: &Path) -> Vec<(PathBuf, i64)> {
    let list = |folder: &Path| files::entries(folder, &mut Vec::new());
    let folders = list(&data.join("shell")).into_iter().map(|project| project.path()).chain([data.join("tool-output")]);
    let born = |name: &str| Some(i64::from_str_radix(name.split_once('_')?.1.get(..12)?, 16).ok()? >> 12);
    folders.flat_map(|folder| list(&folder)).filter_map(|file| Some((file.path(), born(&file.name)?))).collect()
}

/// From the session's start to its last message, in milliseconds.
fn span(place: &Place, chat: &Session) -> RangeInclusive<i64> {
    let turns = chat.transcript.turns.iter().chain(&chat.transcript.rewound);
    let mut times: Vec<_> =
        turns.filter_map(|turn| turn.at).chain([chat.updated_at]).map(|at| at.as_millisecond()).collect();
    // The session's own time lags within a turn.
    let messages = |connection: &rusqlite::Connection| {
        let mut times = Vec::new();
        for table in ["message", "part", "session_message"] {
            if has_table(connection, table)? {
                let query = format!("SELECT time_updated FROM {table} WHERE session_id = ?");
                times.extend(select(connection, &query, [&chat.id])?.into_iter().map(|(time,): (i64,)| time));
            }
        }
        Ok(times)
    };
    times.extend(
        (!is_tree(place)).then(|| Database::new(&place.path).read(messages).ok()).flatten().unwrap_or_default(),
    );
    let (first, last) = (times.iter().min().unwrap_or(&0), times.iter().max().unwrap_or(&0));
    (*first).max(0)..=last.saturating_add(MINUTE)
}

fn is_output_of(file: &Path, chat: &Session) -> bool {
    let content = files::read(file).unwrap_or_default();
    let text = String::from_utf8_lossy(&content);
    let text = text.trim();
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(OUTPUT_END))..];
    !end.is_empty() && calls(chat).any(|call| call.output.contains(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_prompt_is_found_only_as_whole_arguments() {
        let has = |arguments| has_as_arguments(arguments, &AhoCorasick::new(["ok", "goon"]).unwrap());
        assert!(has(r#"["run","ok"] pid=1"#) && has(r#""[\"run\",\"go\",\"on\"]""#));
        assert!(!has(r#"["run","rotate the token"]"#) && !has(r#"["run","ok then"]"#));
    }
}
