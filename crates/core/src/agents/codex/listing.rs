//! The rollouts of a home, sorted into threads by their names alone.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::problem::Problem;
use crate::read::files::{self, Entry, Stamp};

pub const LIVE: &str = "sessions";
const ARCHIVE: &str = "archived_sessions";
/// Year, month and day, and two to spare. It also ends a loop of links.
const DEPTH: usize = 5;
const UUID_LENGTH: usize = 36;

/// One rollout: `rollout-TIME-THREAD.jsonl`, or `rollout-TIME-THREAD_SEGMENT.jsonl` after a rewind.
#[derive(Debug, Hash)]
pub struct Segment {
    /// The path within the home, without `.zst`.
    pub key: String,
    packed: bool,
    pub stamp: Stamp,
    thread: String,
    id: String,
}

impl Segment {
    fn new(key: String, packed: bool, stamp: Stamp) -> Self {
        let (thread, id) = ids(&key);
        Self { thread: thread.to_owned(), id: id.to_owned(), key, packed, stamp }
    }

    pub fn thread(&self) -> &str {
        &self.thread
    }

    /// What a `history_base` calls this file.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn is_archived(&self) -> bool {
        self.key.starts_with(ARCHIVE)
    }

    /// Oldest first. A segment's id begins with its time in UTC, unlike its file name.
    fn position(&self) -> (&str, bool, &str, &str) {
        (&self.thread, self.id != self.thread, &self.id, file_name(&self.key))
    }

    /// Among files of one name, the highest is the one that Codex would read.
    fn rank(&self) -> impl Ord {
        (self.stamp.bytes > 0, !self.is_archived(), !self.packed, self.stamp.bytes, &self.key)
    }
}

fn file_name(key: &str) -> &str {
    key.rsplit_once('/').map_or(key, |(_, name)| name)
}

/// The thread and the segment. A file that someone renamed is a thread of its own.
fn ids(key: &str) -> (&str, &str) {
    fn last_uuid(text: &str) -> Option<&str> {
        text.get(text.len().checked_sub(UUID_LENGTH)?..).filter(|end| is_uuid(end))
    }
    let stem = file_name(key).trim_end_matches(".jsonl");
    let id = last_uuid(stem).unwrap_or(stem);
    (stem[..stem.len() - id.len()].strip_suffix('_').and_then(last_uuid).unwrap_or(id), id)
}

pub fn is_uuid(text: &str) -> bool {
    text.len() == UUID_LENGTH && uuid::Uuid::try_parse(text).is_ok()
}

pub struct Listing {
    pub root: PathBuf,
    segments: Vec<Segment>,
    /// Files that another of the same name ranks above.
    shadowed: Vec<Segment>,
}

impl Listing {
    pub fn of(root: &Path, problems: &mut Vec<Problem>) -> Result<Self, Problem> {
        let mut folders = files::root_entries(root)?;
        folders.retain(|entry| [LIVE, ARCHIVE].contains(&entry.name.as_str()));
        let Found { mut segments, problems: mut met } = descend(&folders, "", DEPTH);
        problems.append(&mut met);
        segments.sort_unstable_by(|a, b| a.position().cmp(&b.position()).then_with(|| b.rank().cmp(&a.rank())));
        let (mut shown, mut shadowed) = (Vec::<Segment>::with_capacity(segments.len()), Vec::new());
        for segment in segments {
            let is_twin = shown.last().is_some_and(|last| last.position() == segment.position());
            if is_twin { &mut shadowed } else { &mut shown }.push(segment);
        }
        Ok(Self { root: root.to_owned(), segments: shown, shadowed })
    }

    /// The segments of each thread, oldest first.
    pub fn threads(&self) -> impl Iterator<Item = &[Segment]> {
        self.segments.chunk_by(|a, b| a.thread == b.thread)
    }

    pub fn thread_of(&self, key: &str) -> &[Segment] {
        let (thread, _) = ids(key);
        let rest = &self.segments[self.segments.partition_point(|segment| segment.thread() < thread)..];
        &rest[..rest.partition_point(|segment| segment.thread() == thread)]
    }

    pub fn every_file_of(&self, key: &str) -> impl Iterator<Item = &Segment> {
        let (thread, _) = ids(key);
        self.thread_of(key).iter().chain(self.shadowed.iter().filter(move |twin| twin.thread == thread))
    }

    pub fn segment(&self, id: &str) -> Option<&Segment> {
        self.segments.iter().find(|segment| segment.id == id)
    }

    pub fn path(&self, segment: &Segment) -> PathBuf {
        self.root.join(format!("{}{}", segment.key, if segment.packed { ".zst" } else { "" }))
    }
}

#[derive(Default)]
struct Found {
    segments: Vec<Segment>,
    problems: Vec<Problem>,
}

impl Found {
    fn and(mut self, mut more: Self) -> Self {
        self.segments.append(&mut more.segments);
        self.problems.append(&mut more.problems);
        self
    }

    fn examine(&mut self, file: &Entry, prefix: &str) {
        let unpacked = file.name.strip_suffix(".zst");
        let name = unpacked.unwrap_or(&file.name);
        if !name.starts_with("rollout-") || file.is_leftover() {
            return;
        }
        if !name.ends_with(".jsonl") {
            self.problems.push(Problem::unknown_layout(&file.path(), "neither .jsonl nor .jsonl.zst"));
        } else if let Some(stamp) = file.stamp(&mut self.problems) {
            self.segments.push(Segment::new([prefix, name].concat(), unpacked.is_some(), stamp));
        }
    }
}

fn descend(folders: &[Entry], prefix: &str, depth: usize) -> Found {
    let walk = |folder: &Entry| {
        let prefix = [prefix, &folder.name, "/"].concat();
        let mut found = Found::default();
        let entries = files::entries(&folder.path(), &mut found.problems);
        let (below, here): (Vec<_>, Vec<_>) = entries.into_iter().partition(Entry::is_dir);
        here.iter().for_each(|file| found.examine(file, &prefix));
        if below.is_empty() || depth == 0 { found } else { found.and(descend(&below, &prefix, depth - 1)) }
    };
    folders.par_iter().map(walk).reduce(Found::default, Found::and)
}
