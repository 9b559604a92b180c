//! A rollout as Codex itself takes it, line by line and with no leniency, for planning a change to it.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::listing::{Listing, Segment};
use super::record::{RECORD_START, Record};
use super::thread::Thread;
use crate::change::{ChangeError, Plan, Result, Sharing};
use crate::problem::Problem;
use crate::read::files;
use crate::session::Detail;

pub const SETTINGS: &str = "thread_settings_applied";

#[derive(Default)]
pub struct Outline {
    /// The payload of the first line, or null.
    pub header: Value,
    /// The last `turn_context` line.
    pub context: Option<Value>,
    /// The last line of [`SETTINGS`].
    pub settings: Option<Value>,
    pub last_ordinal: Option<i64>,
    /// The lines that are not JSON, from 1, each with the start of it that can go.
    pub torn: Vec<(usize, Vec<u8>)>,
    /// The number of the first line whose ordinal was used before.
    pub repeat: Option<usize>,
    /// Unpacked.
    pub bytes: u64,
}

impl Outline {
    pub fn of(path: &Path) -> Result<Self, Problem> {
        Self::up_to(path, u64::MAX)
    }

    /// Only what begins before this byte offset.
    pub fn up_to(path: &Path, end: u64) -> Result<Self, Problem> {
        let failed = |error| Problem::io(path, &error);
        let file = files::open(path)?;
        let content: Box<dyn Read> =
            if is_packed(path) { Box::new(zstd::Decoder::new(file).map_err(failed)?) } else { Box::new(file) };
        let mut lines = BufReader::with_capacity(64 << 10, content);
        let (mut outline, mut line) = (Self::default(), Vec::new());
        for number in 1.. {
            line.clear();
            let mut limited = lines.by_ref().take(files::RECORD_LIMIT as u64);
            if outline.bytes >= end || limited.read_until(b'\n', &mut line).map_err(failed)? == 0 {
                break;
            }
            outline.bytes += line.len() as u64;
            if !line.trim_ascii().is_empty() && outline.take(number, &line).is_none() {
                outline.torn.extend(
                    tear_length(&line, outline.last_ordinal.is_some()).map(|torn| (number, line[..torn].to_vec())),
                );
            }
        }
        Ok(outline)
    }

    fn take(&mut self, number: usize, line: &[u8]) -> Option<()> {
        let line = simdutf8::basic::from_utf8(line).ok()?.trim_start_matches('\u{feff}').trim();
        serde_json::from_str::<IgnoredAny>(line).ok()?;
        let Ok(record) = Record::parse(line) else { return Some(()) };
        match (record.kind, record.subkind) {
            ("session_meta", _) if self.header.is_null() => self.header = record.payload().unwrap_or_default(),
            ("turn_context", _) => self.context = serde_json::from_str(line).ok(),
            ("event_msg", SETTINGS) => self.settings = serde_json::from_str(line).ok(),
            _ => {}
        }
        if record.ordinal.is_some() && record.ordinal <= self.last_ordinal {
            self.repeat.get_or_insert(number);
        }
        self.last_ordinal = self.last_ordinal.max(record.ordinal);
        Some(())
    }

    /// The id of the file that this one goes on from, and how many of its bytes it keeps.
    pub fn base(&self) -> Option<(&str, u64)> {
        let base = &self.header["history_base"];
        Some((base["thread_id"].as_str()?, base["end_byte_offset"].as_u64().unwrap_or(u64::MAX)))
    }

    pub fn provider(&self) -> Option<&str> {
        let chosen = self.settings.as_ref().map(|line| &line["payload"]["thread_settings"]["model_provider_id"]);
        chosen.and_then(Value::as_str).or(self.header["model_provider"].as_str())
    }

    /// Returns the model of the last turn, or else the one in a header that rethread wrote.
    pub fn model(&self) -> Option<&str> {
        let last_used = self.context.as_ref().and_then(|line| line["payload"]["model"].as_str());
        last_used.or(self.header["model"].as_str())
    }

    /// Where the last turn ran.
    pub fn turn_dir(&self) -> Option<&Path> {
        self.context.as_ref()?["payload"]["cwd"].as_str().map(Path::new)
    }
}

/// A whole record may follow a tear on the same line. In a paginated file it must stay hidden from Codex, which has
/// given its ordinal to another since. A line that is JSON but for its encoding is no tear.
fn tear_length(line: &[u8], is_paginated: bool) -> Option<usize> {
    let is_whole =
        |start: &usize| serde_json::from_str::<IgnoredAny>(&String::from_utf8_lossy(&line[*start..])).is_ok();
    match memchr::memmem::find_iter(line, RECORD_START).find(is_whole) {
        Some(start) => (start > 0 && !is_paginated).then_some(start),
        None => Some(line.strip_suffix(b"\n").unwrap_or(line).len()),
    }
}

/// The payload of a rollout's first line.
pub fn header(path: &Path) -> Result<Value, Problem> {
    Outline::up_to(path, 1).map(|outline| outline.header)
}

/// The file that Codex appends to.
pub fn tip<'a>(listing: &'a Listing, key: &str) -> Result<&'a Segment, Problem> {
    match listing.thread_of(key) {
        [only] => Ok(only),
        _ => Thread::load(listing, key, Detail::Prose, &mut Vec::new()).map(|thread| thread.tip()),
    }
}

pub fn is_packed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "zst")
}

/// Plans to rewrite a rollout, packed or not, from its lines with their line feeds.
pub fn rewrite(plan: &mut Plan, path: &Path, change: impl FnOnce(&mut Vec<Vec<u8>>)) -> Result<()> {
    let failed = |error| ChangeError::failed(path, error);
    plan.edit(path, Sharing::Own, |stored| {
        let old = if is_packed(path) { zstd::decode_all(stored).map_err(failed)? } else { stored.to_vec() };
        let mut lines = old.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect();
        change(&mut lines);
        match lines.concat() {
            new if new == old => Ok(stored.to_vec()),
            new if is_packed(path) => zstd::encode_all(&new[..], 0).map_err(failed),
            new => Ok(new),
        }
    })
}
