//! What looking after Claude Code's and Gemini CLI's logs has in common.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use xxhash_rust::xxh3::xxh3_128;

use super::upkeep::Stored;
use crate::change::{Plan, Result, Sharing};
use crate::read::files;
use crate::read::{json, jsonl};

#[cfg(test)]
pub mod trial;

/// Holds what was cut from a log, among the session's other files.
const TORN_FILE: &str = "torn-lines.txt";

impl Stored {
    pub(super) fn file(&self) -> PathBuf {
        self.place.path.join(&self.key)
    }

    /// The id of the session that a person held: its own, or for a sub-agent run its parent's.
    pub(super) fn owner(&self) -> &str {
        let parent = self.parent.as_ref().filter(|_| self.is_subagent());
        parent.map_or(&self.id, |parent| &parent.id)
    }
}

/// A log taken apart into the records that a client can read, and the rest.
#[derive(Default)]
pub struct Lines {
    pub whole: Vec<Vec<u8>>,
    pub torn: Vec<u8>,
    /// A client would skip a line, or append to the last one.
    pub is_damaged: bool,
}

impl Lines {
    pub fn of(stored: &[u8]) -> Self {
        let content = files::decoded_bytes(stored);
        let is_damaged = content.len() != stored.len() || content.last().is_some_and(|&last| last != b'\n');
        let mut lines = Self { is_damaged, ..Self::default() };
        let is_json = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_ok();
        for line in content.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()) {
            let text = json::text(line);
            if is_json(&text) {
                lines.whole.push(line.to_vec());
                continue;
            }
            lines.is_damaged = true;
            let text = text.trim_matches(['\0', '\r', '\u{feff}']);
            let last = Some(text).filter(|text| is_json(text)).or_else(|| jsonl::record_after_a_tear(text));
            // An object inside a torn record may end the line by chance; only a record has one of these.
            let is_record =
                |last: &&str| [r#""sessionId""#, r#""timestamp""#, r#"{"$"#].iter().any(|key| last.contains(key));
            let last = last.filter(is_record).unwrap_or_default();
            let start = &text[..text.len() - last.len()];
            for part in [start, last].into_iter().filter(|part| !part.is_empty()) {
                match is_json(part) {
                    true => lines.whole.push(part.into()),
                    false => lines.torn.extend([part.as_bytes(), b"\n"].concat()),
                }
            }
        }
        lines
    }

    /// Classifies the log at `path` as [`Self::of`] does, but passes each whole record to `visit` instead of keeping it.
    ///
    /// Returns `None` if the log is unreadable or has a line over the size limit, which its reader reports.
    pub fn scan(path: &Path, mut visit: impl FnMut(&[u8])) -> Option<Self> {
        let mut input = BufReader::new(files::open(path).ok()?);
        let is_damaged = files::has_byte_order_mark(input.fill_buf().ok()?);
        let mut damage = Self { is_damaged, ..Self::default() };
        let classify_line = |line: &[u8]| {
            let lines = Self::of(line);
            for record in &lines.whole {
                visit(record);
            }
            damage.is_damaged |= lines.is_damaged;
            damage.torn.extend(lines.torn);
        };
        jsonl::visit_raw_lines(files::decoded(input), classify_line).ok()?;
        Some(damage)
    }

    /// The log without what is torn.
    pub fn content(&self) -> Vec<u8> {
        self.whole.iter().flat_map(|line| [&line[..], b"\n"]).collect::<Vec<_>>().concat()
    }

    /// Puts what is torn among the session's other files, before the plan's next step cuts it off.
    pub fn keep_torn(&self, plan: &mut Plan, side_folder: &Path) -> Result<()> {
        if !self.torn.is_empty() {
            plan.edit(&side_folder.join(TORN_FILE), Sharing::Own, |earlier| Ok([earlier, &self.torn].concat()))?;
            plan.then();
        }
        Ok(())
    }
}

/// An id for a copy that has gone its own way. It is the same in a dry run.
pub fn id_for(content: &[u8]) -> String {
    uuid::Builder::from_random_bytes(xxh3_128(content).to_be_bytes()).into_uuid().to_string()
}

/// Changes a session's id wherever it is a whole JSON string.
pub fn replace_id(plan: &mut Plan, file: &Path, old: &str, new: &str) -> Result<()> {
    plan.new_ids.push((old.to_owned(), new.to_owned()));
    let [old, new] = [old, new].map(|id| serde_json::Value::from(id).to_string());
    plan.edit(file, Sharing::Own, |content| {
        let (mut changed, mut from) = (Vec::new(), 0);
        for at in memchr::memmem::find_iter(content, &old) {
            changed.extend([&content[from..at], new.as_bytes()].concat());
            from = at + old.len();
        }
        changed.extend(&content[from..]);
        Ok(changed)
    })
}
