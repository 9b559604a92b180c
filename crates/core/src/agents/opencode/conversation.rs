//! What all generations share: a session's own fields, and a transcript that undo may cut in two.

use std::mem;

use jiff::Timestamp;
use serde::Deserialize;

use super::Generation;
use crate::read::{Recorder, json};
use crate::session::{Parent, Relation, Session, Transcript};

/// A session's row, or its file in the tree.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Header {
    pub title: Option<String>,
    pub directory: Option<String>,
    #[serde(rename = "parentID")]
    pub spawned_by: Option<String>,
    #[serde(skip)]
    pub forked_from: Option<String>,
    pub revert: Option<Revert>,
    pub time: Times,
}

/// Unix milliseconds.
#[derive(Debug, Default, Deserialize)]
pub struct Times {
    pub created: Option<i64>,
    pub updated: Option<i64>,
}

/// Where undo cut the session. All from here on is hidden, and is deleted at the next prompt.
#[derive(Debug, Deserialize)]
pub struct Revert {
    #[serde(rename = "messageID")]
    pub message: String,
    #[serde(rename = "partID")]
    pub part: Option<String>,
}

impl Header {
    pub fn into_session(self, id: &str, generation: Generation, transcript: Transcript) -> Session {
        let parent = |id: Option<String>, relation| id.filter(|id| !id.is_empty()).map(|id| Parent { id, relation });
        let last_prompt = || transcript.turns.last()?.at;
        Session {
            id: id.to_owned(),
            title: self.title.filter(|title| !is_placeholder(title)),
            dir: self.directory.filter(|directory| !directory.is_empty()).map(Into::into),
            dir_sha256: None,
            parent: parent(self.spawned_by, Relation::Subagent).or(parent(self.forked_from, Relation::Fork)),
            updated_at: time(self.time.updated).or_else(last_prompt).or(time(self.time.created)).unwrap_or_default(),
            precedence: generation as u8,
            lacks_base: false,
            transcript,
        }
    }
}

pub fn time(milliseconds: Option<i64>) -> Option<Timestamp> {
    Timestamp::from_millisecond(milliseconds?).ok()
}

/// What a person sent: the text, or with none, the names of the files.
pub fn prompt<'a>(typed: String, attachments: impl Iterator<Item = Option<&'a str>>) -> Option<String> {
    if !typed.trim().is_empty() {
        return Some(typed);
    }
    let names: Vec<_> = attachments.map(|name| format!("[{}]", name.unwrap_or("file"))).collect();
    (!names.is_empty()).then(|| names.join(" "))
}

fn is_placeholder(title: &str) -> bool {
    let original = title.split_once(" (fork #").map_or(title, |(original, _)| original);
    let rest = ["New session - ", "Child session - "].into_iter().find_map(|prefix| original.strip_prefix(prefix));
    title.trim().is_empty() || rest.and_then(json::time).is_some()
}

#[derive(Default)]
pub struct Conversation {
    pub recorder: Recorder,
    before_undo: Option<Transcript>,
}

impl Conversation {
    /// All that is recorded from now on was taken back.
    pub fn undo_from_here(&mut self) {
        self.before_undo.get_or_insert_with(|| mem::take(&mut self.recorder).finish());
    }

    pub fn finish(self) -> Transcript {
        let last = self.recorder.finish();
        let Some(mut kept) = self.before_undo else { return last };
        kept.add_rewound(last);
        kept
    }
}
