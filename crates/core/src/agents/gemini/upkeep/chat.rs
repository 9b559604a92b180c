//! A session's file as the client's listing and its sweep see it.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::agents::gemini::log;
use crate::agents::gemini::record::{Record, texts};
use crate::agents::gemini::store::SESSION_PREFIX;
use crate::agents::logs::Lines;
use crate::change::{Plan, Result};
use crate::read::files::{self, fingerprint};
use crate::read::json;

#[derive(Default)]
pub struct Chat {
    pub path: PathBuf,
    pub id: Option<String>,
    pub has_project_hash: bool,
    pub is_run: bool,
    pub last_updated: Option<Timestamp>,
    /// What a person or the model said, each message as a hash.
    pub messages: HashSet<u64>,
    pub is_torn: bool,
    /// Some of its text cannot be read.
    pub has_lost_text: bool,
    /// It has a record of a kind that we do not know.
    pub has_unknown: bool,
}

impl Chat {
    pub fn read(path: &Path, plan: &Plan) -> Result<Self> {
        Ok(Self::of(path, &plan.read(path)?.unwrap_or_default()))
    }

    pub fn of(path: &Path, content: &[u8]) -> Self {
        let lines = as_log(path, content);
        let (is_torn, has_lost_text) = (lines.is_damaged, !lines.torn.is_empty());
        let mut chat = Self { path: path.to_owned(), is_torn, has_lost_text, ..Self::default() };
        for line in &lines.whole {
            chat.add_line(line);
        }
        chat
    }

    /// Reads the file at `path` a line at a time. Returns `None` if it is unreadable or a record is over the size limit.
    pub fn scan(path: &Path) -> Option<Self> {
        if is_document(path) {
            let is_within_limit = files::Stamp::of(path)?.bytes <= files::RECORD_LIMIT as u64;
            return if is_within_limit { Some(Self::of(path, &std::fs::read(path).ok()?)) } else { None };
        }
        let mut chat = Self { path: path.to_owned(), ..Self::default() };
        let lines = Lines::scan(path, |line| chat.add_line(line))?;
        Some(Self { is_torn: lines.is_damaged, has_lost_text: !lines.torn.is_empty(), ..chat })
    }

    fn add_line(&mut self, line: &[u8]) {
        match serde_json::from_str::<Record<'_>>(&json::text(line)) {
            Ok(record) => self.take(record.set.as_deref().unwrap_or(&record), record.set.is_some()),
            Err(_) => self.has_unknown = true,
        }
    }

    fn take(&mut self, record: &Record<'_>, is_change: bool) {
        if record.r#type.is_some() {
            let text: String = record.content.iter().flat_map(texts).collect();
            match record.r#type.as_str() {
                "user" if is_context(&text) => {}
                "info" | "warning" | "error" => {}
                "user" | "gemini" => _ = self.messages.insert(fingerprint((record.id.as_str(), text))),
                _ => self.has_unknown = true,
            }
            return;
        }
        let is_known = is_change || record.session_id.is_some() || record.patch.is_some() || record.rewind_to.is_some();
        self.has_unknown |= !is_known;
        self.id = record.session_id.filled().map(str::to_owned).or(self.id.take());
        self.has_project_hash |= record.project_hash.filled().is_some();
        self.is_run |= record.kind.as_str() == "subagent";
        self.last_updated = json::time(record.last_updated.as_str()).or(self.last_updated);
        record.messages.iter().flat_map(|all| &all.0).for_each(|message| self.take(message, true));
    }

    pub fn name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub fn is_document(&self) -> bool {
        is_document(&self.path)
    }

    /// It certainly holds nothing that anybody said.
    pub fn is_stub(&self) -> bool {
        self.messages.is_empty() && !self.has_lost_text && !self.has_unknown
    }

    pub fn lacks_header(&self) -> bool {
        self.id.is_none() || !self.has_project_hash
    }

    pub fn is_within(&self, other: &Self) -> bool {
        !self.has_unknown && self.messages.is_subset(&other.messages)
    }
}

/// Whether the client wrote this message in the person's name.
pub fn is_context(text: &str) -> bool {
    ["<session_context>", "<hook_context>"].iter().any(|tag| text.trim_start().starts_with(tag))
}

fn is_document(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json")
}

/// The lines of a log, or those that an old version's document becomes.
pub fn as_log(path: &Path, content: &[u8]) -> Lines {
    if !is_document(path) {
        return Lines::of(content);
    }
    let decoded = files::decoded_bytes(content);
    let text = json::text(&decoded);
    let mut lines = Lines { is_damaged: decoded.len() != content.len(), ..Lines::default() };
    let (header, messages) = match serde_json::from_str::<Map<String, Value>>(&text) {
        Ok(mut header) if header.get("messages").is_some_and(Value::is_array) => {
            let messages = header.shift_remove("messages").and_then(|all| serde_json::from_value(all).ok());
            (header, messages.unwrap_or_default())
        }
        _ => {
            let messages = log::leading_messages::<Value>(&text).unwrap_or_default();
            let start = text.split(r#""messages":"#).next().unwrap_or_default();
            let field = |key: &str| Some((key.to_owned(), log::leading_field(start, key)?));
            (lines.torn, lines.is_damaged) = (content.to_vec(), true);
            (["sessionId", "projectHash", "startTime", "lastUpdated"].into_iter().filter_map(field).collect(), messages)
        }
    };
    lines.whole =
        [header.into()].iter().chain(&messages).map(|record: &Value| record.to_string().into_bytes()).collect();
    lines
}

/// The files in a `chats` folder that the client lists and sweeps.
pub fn files_in(chats: &Path, plan: &Plan) -> Result<Vec<PathBuf>> {
    let is_swept =
        |name: &str| name.starts_with(SESSION_PREFIX) && (name.ends_with(".json") || name.ends_with(".jsonl"));
    let mut files = plan.entries(chats)?;
    files.retain(|file| file.file_name().and_then(|name| name.to_str()).is_some_and(is_swept) && !file.is_dir());
    Ok(files)
}

/// The end of a file's name by which the sweep deletes others along with it.
pub fn sweep_group(file: &Path) -> Option<&str> {
    let (_, ending) = file.file_stem()?.to_str()?.rsplit_once('-')?;
    (ending.len() == 8 && ending.bytes().all(|byte| byte.is_ascii_alphanumeric())).then_some(ending)
}
