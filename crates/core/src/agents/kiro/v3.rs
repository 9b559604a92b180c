//! V3 sessions: a folder each, at `sessions/<hash of the workspace>/<id>/`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::chat::{self, Chat};
use super::time::Time;
use super::{Precedence, messages};
use crate::agents::{Source, Store};
use crate::problem::Problem;
use crate::read::files::{self, Entry, Stamp};
use crate::read::json;
use crate::read::lenient::{Many, Maybe};
use crate::session::{Detail, Parent, Relation, Session};

pub const METADATA: &str = "session.json";
pub const MESSAGES: &str = "messages.jsonl";
const RUNS: &str = "sub-executions";

pub struct Folders {
    pub home: PathBuf,
}

/// What a source's key names.
pub struct Location<'a> {
    pub folder: PathBuf,
    pub bucket: &'a str,
    pub id: &'a str,
    /// A sub-agent's run within the session.
    pub run: Option<&'a str>,
}

impl<'a> Location<'a> {
    pub fn of(home: &Path, key: &'a str) -> Option<Self> {
        let parts: Vec<_> = key.split('/').collect();
        let (bucket, id, run) = match parts[..] {
            ["sessions", bucket, id] => (bucket, id, None),
            ["sessions", bucket, id, RUNS, file] => (bucket, id, Some(file.strip_suffix(".jsonl")?)),
            _ => return None,
        };
        Some(Self { folder: home.join("sessions").join(bucket).join(id), bucket, id, run })
    }
}

impl Store for Folders {
    fn list(&self, problems: &mut Vec<Problem>) -> Result<Vec<Source>, Problem> {
        let mut sources = Vec::new();
        let buckets = visible(files::root_entries(&self.home.join("sessions"))?);
        for bucket in buckets.filter(|bucket| bucket.name != "cli" && bucket.is_dir()) {
            let mut has_loose_journals = false;
            for entry in visible(files::entries(&bucket.path(), problems)) {
                if entry.is_dir() {
                    list_folder(
                        &entry.path(),
                        format!("sessions/{}/{}", bucket.name, entry.name),
                        &mut sources,
                        problems,
                    );
                } else {
                    has_loose_journals |= is_journal(&entry);
                }
            }
            if has_loose_journals {
                problems.push(Problem::unknown_layout(&bucket.path(), "journals outside a session's folder"));
            }
        }
        Ok(sources)
    }

    fn read(&self, key: &str, detail: Detail, problems: &mut Vec<Problem>) -> Result<Option<Session>, Problem> {
        let Some(Location { folder, id, run, .. }) = Location::of(&self.home, key) else { return Ok(None) };
        match run {
            Some(run) => read_run(&folder, id, run, &self.home.join(key), detail, problems),
            None => read_session(&folder, id, detail, problems),
        }
    }
}

fn visible(entries: Vec<Entry>) -> impl Iterator<Item = Entry> {
    entries.into_iter().filter(|entry| !entry.name.starts_with('.'))
}

fn is_journal(entry: &Entry) -> bool {
    entry.name.ends_with(".jsonl")
}

fn list_folder(folder: &Path, key: String, sources: &mut Vec<Source>, problems: &mut Vec<Problem>) {
    let stamps = [METADATA, MESSAGES].map(|name| Stamp::of(&folder.join(name)));
    for run in visible(files::entries(&folder.join(RUNS), problems)).filter(is_journal) {
        // A run takes its directory and its prompt from the session's own files.
        let fingerprint = files::fingerprint((stamps, run.stamp(problems)));
        sources.push(Source { key: format!("{key}/{RUNS}/{}", run.name), fingerprint });
    }
    sources.push(Source { key, fingerprint: files::fingerprint(stamps) });
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    schema_version: Value,
    data_model_version: Value,
    title: Maybe<String>,
    pub workspace_paths: Many<String>,
    created_at: Time,
    last_modified_at: Time,
    parent_session_id: Maybe<String>,
}

impl Metadata {
    pub fn has_known_layout(&self) -> bool {
        let is_one = |version: &Value| version.to_string().trim_matches('"').split('.').next() == Some("1");
        [&self.schema_version, &self.data_model_version].into_iter().all(|version| version.is_null() || is_one(version))
    }

    fn dir(&self) -> Option<&str> {
        self.workspace_paths.0.first().map(String::as_str)
    }

    fn parent(&self, id: &str) -> Option<Parent> {
        let copy = original_of(id).map(|original| (original, Relation::Copy));
        let (id, relation) = copy.or(self.parent_session_id.as_deref().map(|parent| (parent, Relation::Fork)))?;
        Some(Parent { id: id.to_owned(), relation })
    }
}

pub fn workspace(metadata: &Value) -> Option<Vec<String>> {
    Vec::deserialize(&metadata["workspacePaths"]).ok()
}

/// The V2 session that V3 made this one from.
pub fn original_of(id: &str) -> Option<&str> {
    Some(id.strip_prefix("cli_")?.split_once('_')?.0)
}

fn read_session(
    folder: &Path,
    id: &str,
    detail: Detail,
    problems: &mut Vec<Problem>,
) -> Result<Option<Session>, Problem> {
    let (metadata_file, journal) = (folder.join(METADATA), folder.join(MESSAGES));
    let metadata = chat::optional(json::read::<Metadata>(&metadata_file), problems)?;
    let mut chat = Chat::new(detail);
    let has_messages = chat::optional(messages::read(&journal, folder, &mut chat, problems), problems)?.is_some();
    if metadata.is_none() && !has_messages {
        let is_foreign = |entry: Entry| entry.name != METADATA && entry.path().extension().is_some_and(is_json);
        if visible(files::entries(folder, problems)).any(is_foreign) {
            problems.push(Problem::unknown_layout(folder, "neither session.json nor messages.jsonl"));
        }
        return Ok(None);
    }
    let precedence = if metadata.is_some() { Precedence::Folder } else { Precedence::Inert };
    let metadata = metadata.unwrap_or_default();
    if !metadata.has_known_layout() {
        problems.push(Problem::unknown_layout(&metadata_file, "a schema or data model version other than 1"));
    }
    chat.saw(metadata.created_at);
    chat.saw(metadata.last_modified_at);
    let parent = metadata.parent(id);
    let session = chat.finish(id, metadata.title.as_deref(), metadata.dir(), &[&journal, &metadata_file]);
    Ok(Some(Session { parent, precedence: precedence as u8, ..session }))
}

fn is_json(extension: &OsStr) -> bool {
    extension == "json" || extension == "jsonl"
}

fn read_run(
    folder: &Path,
    parent: &str,
    run: &str,
    journal: &Path,
    detail: Detail,
    problems: &mut Vec<Problem>,
) -> Result<Option<Session>, Problem> {
    // Damage to the session's own files is reported when that is read.
    let metadata = chat::optional(json::read::<Metadata>(&folder.join(METADATA)), &mut Vec::new())?;
    let mut chat = Chat::new(detail);
    if chat::optional(messages::read(journal, folder, &mut chat, problems), problems)?.is_none() {
        return Ok(None);
    }
    // A copied session repeats its runs' ids. With the parent's id last, its prefixes stay unambiguous.
    let mut session = chat.finish(&format!("{run}.{parent}"), None, metadata.unwrap_or_default().dir(), &[journal]);
    let transcript = &mut session.transcript;
    if transcript.turns.is_empty()
        && let Some(mut turn) = messages::task_of(run, &folder.join(MESSAGES))
    {
        turn.steps = std::mem::take(&mut transcript.opening);
        transcript.turns.push(turn);
    }
    Ok(Some(Session { parent: Some(Parent { id: parent.to_owned(), relation: Relation::Subagent }), ..session }))
}
