//! The traces of a session in places that are not named after it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use rayon::prelude::*;
use serde_json::Value;

use super::INPUT_LOG;
use super::chat::{self, Chat, is_context};
use crate::agents::gemini::CHATS;
use crate::agents::gemini::projects::{FOLDERS, Projects};
use crate::agents::upkeep::{Scene, Stored};
use crate::agents::{Place, folders};
use crate::change::{Plan, Result, Sharing};
use crate::read::json;

/// A shorter prompt may be in another chat by chance.
const TELLING_LENGTH: usize = 16;

/// `going` are all files of these sessions. They must still be there when this part of the plan has run.
pub fn traces(
    ids: &BTreeSet<&str>,
    going: &BTreeSet<PathBuf>,
    projects: &BTreeSet<PathBuf>,
    scene: &Scene<'_>,
    plan: &mut Plan,
) -> Result<()> {
    let (mut said, mut messages, mut started) = (Said(String::new()), HashSet::default(), scene.now);
    for file in going {
        let content = plan.read(file)?.unwrap_or_default();
        messages.extend(Chat::of(file, &content).messages);
        for line in chat::as_log(file, &content).whole {
            let record: Value = serde_json::from_str(&json::text(&line)).unwrap_or_default();
            started = record["timestamp"].as_str().and_then(json::time).map_or(started, |at| at.min(started));
            said.0 += &record.to_string();
        }
    }
    for project in projects {
        for entry in folders::entries(project)?.iter().filter(|entry| !entry.is_dir()) {
            if entry.name.starts_with(INPUT_LOG) {
                input_log(&entry.path(), ids, plan)?;
            } else if entry.name.starts_with("checkpoint") {
                checkpoint(&entry.path(), &said, plan)?;
            }
        }
        for entry in folders::entries(&project.join("checkpoints"))?.iter().filter(|entry| !entry.is_dir()) {
            checkpoint(&entry.path(), &said, plan)?;
        }
        let was_run = |command: &[u8]| said.has(&format!("```sh\n{}\n```", String::from_utf8_lossy(command)));
        let commands = project.join("shell_history");
        if plan.exists(&commands) && going.iter().any(|file| file.starts_with(project)) {
            plan.edit_lines(&commands, Sharing::Lines, |lines| lines.retain(|line| !was_run(line)))?;
        }
    }
    let later = scene.sessions.iter().filter(|other| other.updated_at >= started && !ids.contains(other.id.as_str()));
    let forks = later.collect::<Vec<_>>().into_par_iter().filter(|other| {
        let chat = Chat::of(&other.file(), &std::fs::read(other.file()).unwrap_or_default());
        !chat.messages.is_disjoint(&messages)
    });
    for fork in forks.collect::<Vec<_>>() {
        plan.note(format!("session {} shares turns with this one through a fork, and keeps them", fork.id));
    }
    Ok(())
}

/// Lists the sessions that have entries in the input log of a project whose directory satisfies `predicate`.
pub fn find_input_log_sessions(location: &Place, predicate: &dyn Fn(&Path) -> bool) -> Vec<Stored> {
    let mut sessions = Vec::new();
    for (name, directory) in Projects::on_disk(&location.path).markers {
        let Some(directory) = directory.map(PathBuf::from).filter(|directory| predicate(directory)) else { continue };
        let entries: Vec<Value> =
            json::read(&location.path.join(FOLDERS).join(&name).join(INPUT_LOG)).unwrap_or_default();
        let ids: BTreeSet<_> = entries.iter().filter_map(|entry| entry["sessionId"].as_str()).collect();
        for id in ids {
            sessions.push(Stored {
                place: location.clone(),
                // Its file is missing, and only the project's directory in the key is used.
                key: format!("{FOLDERS}/{name}/{CHATS}/session-missing.jsonl"),
                id: id.to_owned(),
                dir: Some(directory.clone()),
                parent: None,
                updated_at: jiff::Timestamp::UNIX_EPOCH,
                is_listed: false,
            });
        }
    }
    sessions
}

/// The sessions' records, as compact JSON.
struct Said(String);

impl Said {
    fn has(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        self.0.contains(&quoted[1..quoted.len() - 1])
    }

    fn has_whole(&self, text: &str) -> bool {
        self.0.contains(&Value::from(text).to_string())
    }
}

fn input_log(file: &Path, ids: &BTreeSet<&str>, plan: &mut Plan) -> Result<()> {
    let content = plan.read(file)?.unwrap_or_default();
    let text = json::text(&content);
    if !ids.iter().any(|id| text.contains(id)) {
        return Ok(());
    }
    let Ok(mut entries) = serde_json::from_str::<Vec<Value>>(text.trim_start_matches('\u{feff}')) else {
        plan.note(format!("{} is damaged, and still holds what was typed in this chat", file.display()));
        return Ok(());
    };
    entries.retain(|entry| entry["sessionId"].as_str().is_none_or(|id| !ids.contains(id)));
    plan.edit(file, Sharing::Json, |old| Ok(crate::change::json_like(old, &entries.into())))
}

/// A checkpoint does not name its session. It goes if all that it holds was said in these.
fn checkpoint(file: &Path, said: &Said, plan: &mut Plan) -> Result<()> {
    let content = plan.read(file)?.unwrap_or_default();
    let saved: Value = serde_json::from_str(&json::text(&content)).unwrap_or_default();
    let history = [&saved["clientHistory"], &saved["history"], &saved].into_iter().find_map(Value::as_array);
    // Old versions open with a message on the project, and have the model acknowledge it.
    let has_preamble = history.is_some_and(|all| {
        all.first().is_some_and(|first| texts(first).any(|text| text.starts_with("This is the Gemini CLI.")))
    });
    let messages = history.into_iter().flatten().skip(usize::from(has_preamble));
    let (prompts, replies): (Vec<_>, Vec<_>) =
        messages.skip_while(|message| message["role"] != "user").partition(|message| message["role"] == "user");
    let is_from_editor = |text: &str| text.starts_with("Here is ") && text.contains("the user's editor context");
    let is_typed = |text: &&str| !is_context(text) && !is_from_editor(text);
    let prompts: Vec<_> = prompts.into_iter().flat_map(texts).filter(is_typed).collect();
    let mut replies = replies.into_iter().flat_map(texts);
    if !prompts.is_empty()
        && prompts.iter().all(|text| said.has_whole(text))
        && replies.all(|text| said.has(text.trim()))
    {
        return plan.remove(file);
    }
    if prompts.iter().any(|text| text.len() >= TELLING_LENGTH && said.has_whole(text)) {
        plan.note(format!("the checkpoint {} holds turns of this chat and of another; it stays", file.display()));
    }
    Ok(())
}

fn texts(message: &Value) -> impl Iterator<Item = &str> {
    let parts = message["parts"].as_array().into_iter().flatten();
    parts.filter(|part| part["thought"] != true).filter_map(|part| part["text"].as_str())
}
