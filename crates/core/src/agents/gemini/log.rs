//! A session's file: a log of changes, or one document in old versions.

use std::path::Path;

use jiff::Timestamp;

use super::history::History;
use super::message::Message;
use super::record::Record;
use crate::problem::Problem;
use crate::read::lenient::Many;
use crate::read::{files, json, jsonl};
use crate::session::{Detail, Transcript};

#[derive(Default)]
pub struct Header {
    pub id: Option<String>,
    pub project_hash: Option<String>,
    pub summary: Option<String>,
    pub is_run: bool,
    pub newest: Option<Timestamp>,
}

/// `None` if the file holds no record.
pub fn read(path: &Path, detail: Detail, problems: &mut Vec<Problem>) -> Result<Option<(Header, Transcript)>, Problem> {
    let mut log = Log::new(detail);
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("jsonl") => {
            jsonl::read(path, problems, |line| serde_json::from_str(line).map(|record| log.take(&record)))?
        }
        Some("json") => {
            let bytes = files::read(path)?;
            let text = json::text(&bytes);
            match serde_json::from_str::<Record<'_>>(&text) {
                Ok(document) => {
                    log.has_unknown = document.messages.is_none();
                    log.take(&document);
                }
                Err(error) => {
                    let problem = json::invalid(path, &error);
                    log.take(&salvage(&text).ok_or_else(|| problem.clone())?);
                    problems.push(problem);
                }
            }
        }
        _ => return Err(Problem::unknown_layout(path, "neither a .jsonl nor a .json file")),
    }
    if log.has_unknown && !log.has_message {
        return Err(Problem::unknown_layout(path, "no record that we know holds a message"));
    }
    Ok((log.has_message || log.header.id.is_some()).then(|| (log.header, log.history.finish(detail))))
}

/// For each current turn, the ids of its prompt, the model's messages and their results.
pub fn ids_by_turn(lines: &[impl AsRef<str>]) -> Vec<Vec<String>> {
    let mut log = Log::new(Detail::Prose);
    lines.iter().filter_map(|line| serde_json::from_str(line.as_ref()).ok()).for_each(|record| log.take(&record));
    log.history.ids_by_turn()
}

/// Old versions rewrite the whole document for each message, so a crash cuts it short. This keeps what comes first.
fn salvage(text: &str) -> Option<Record<'_>> {
    Some(Record {
        session_id: leading_field(text, "sessionId")?,
        project_hash: leading_field(text, "projectHash").unwrap_or_default(),
        messages: Some(Many(leading_messages(text)?)),
        ..Record::default()
    })
}

/// The messages of a document up to the first that is torn.
pub fn leading_messages<'a, T: serde::Deserialize<'a>>(text: &'a str) -> Option<Vec<T>> {
    let (_, list) = text.split_once(r#""messages":"#)?;
    let mut rest = list.trim_start().strip_prefix('[')?;
    let mut messages = Vec::new();
    while let Some((message, after)) = leading_value(rest) {
        messages.push(message);
        rest = after.trim_start().trim_start_matches(',');
    }
    Some(messages)
}

pub fn leading_field<'a, T: serde::Deserialize<'a>>(text: &'a str, key: &str) -> Option<T> {
    Some(leading_value(text.split_once(&format!("\"{key}\":"))?.1)?.0)
}

fn leading_value<'a, T: serde::Deserialize<'a>>(text: &'a str) -> Option<(T, &'a str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    Some((values.next()?.ok()?, &text[values.byte_offset()..]))
}

struct Log {
    detail: Detail,
    header: Header,
    history: History,
    has_message: bool,
    has_unknown: bool,
}

impl Log {
    fn new(detail: Detail) -> Self {
        Self { detail, header: Header::default(), history: History::default(), has_message: false, has_unknown: false }
    }

    fn take(&mut self, record: &Record<'_>) {
        if let Some(id) = record.rewind_to.as_deref() {
            self.history.rewind_to(id);
        } else if let Some(patch) = &*record.patch {
            for update in [&**patch].into_iter().chain(&patch.updates.0) {
                if let Some(message) = self.history.get_mut(update.id.as_str()) {
                    message.patch(update, self.detail);
                }
            }
            self.history.remove(patch.remove_ids.0.iter().map(|id| &**id));
            self.history.move_to_end(patch.order_ids.0.iter().map(|id| &**id));
        } else if record.set.is_some() && record.renewed.is_true() {
            // Our own later time only holds off the sweep, and is not when the chat went on.
        } else if let Some(changes) = &*record.set {
            self.merge(changes);
        } else if record.session_id.is_some() && record.r#type.is_none() {
            self.merge(record);
            self.has_unknown |= record.project_hash.is_none();
        } else if let Some(message) = self.message(record) {
            self.history.put(message);
        }
    }

    fn message(&mut self, record: &Record<'_>) -> Option<Message> {
        let is_message = record.r#type.is_some() && (record.content.is_some() || !record.tool_calls.0.is_empty());
        self.has_message |= is_message;
        self.has_unknown |= !is_message;
        self.header.newest = self.header.newest.max(record.timestamp.as_deref().and_then(json::time));
        is_message.then(|| Message::new(record, self.detail))
    }

    fn merge(&mut self, record: &Record<'_>) {
        let header = &mut self.header;
        let texts = [
            (&mut header.id, &record.session_id),
            (&mut header.project_hash, &record.project_hash),
            (&mut header.summary, &record.summary),
        ];
        for (field, value) in texts.into_iter().filter(|(_, value)| value.is_some()) {
            *field = value.filled().map(str::to_owned);
        }
        header.is_run |= record.kind.as_str() == "subagent";
        header.newest = header.newest.max(record.last_updated.as_deref().and_then(json::time));
        if let Some(Many(records)) = &record.messages {
            let messages = records.iter().filter_map(|record| self.message(record)).collect();
            self.history.replace_all(messages);
        }
    }
}
