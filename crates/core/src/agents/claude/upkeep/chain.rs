//! The links between a file's records, as the client follows them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use serde::Deserialize;

use crate::read::json::{self, Text};
use crate::read::lenient::Maybe;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Record<'a> {
    r#type: Maybe<Text<'a>>,
    uuid: Maybe<Text<'a>>,
    parent_uuid: Maybe<Text<'a>>,
    leaf_uuid: Maybe<Text<'a>>,
    is_sidechain: Maybe<bool>,
    cwd: Maybe<Text<'a>>,
    relocated_cwd: Maybe<Text<'a>>,
    timestamp: Maybe<Text<'a>>,
    slug: Maybe<Text<'a>>,
}

struct Link {
    line: usize,
    id: String,
    parent: Option<String>,
    is_reply: bool,
    is_sidechain: bool,
}

#[derive(Default)]
pub struct Chain {
    links: Vec<Link>,
    /// Every directory that the session was held in.
    pub dirs: BTreeSet<PathBuf>,
    /// The last directory that the session was moved to, if it was.
    pub moved_to: Option<PathBuf>,
    pub started: Option<Timestamp>,
    /// The names of its files in `plans`.
    pub plans: BTreeSet<String>,
    /// The titles of old versions, each as its line and the record that it describes, which may be in another file.
    pub titles: Vec<(usize, String)>,
}

impl Chain {
    pub fn of(content: &[u8]) -> Self {
        Self::of_lines(content.split(|&byte| byte == b'\n'))
    }

    pub fn of_lines<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut chain = Self::default();
        for (line, bytes) in lines.enumerate() {
            chain.add_line(line, bytes);
        }
        chain
    }

    /// Adds the record in `bytes`, which is the line with the zero-based number `line`.
    pub fn add_line(&mut self, line: usize, bytes: &[u8]) {
        let text = json::text(bytes);
        let Ok(record) = serde_json::from_str::<Record<'_>>(&text) else { return };
        let moved_to = record.relocated_cwd.filled().map(PathBuf::from);
        self.dirs.extend(record.cwd.filled().map(PathBuf::from).or(moved_to.clone()));
        self.moved_to = moved_to.or(self.moved_to.take());
        self.started = self.started.or_else(|| json::time(record.timestamp.as_str()));
        self.plans.extend(record.slug.filled().map(str::to_owned));
        if record.r#type.as_str() == "summary" {
            self.titles.extend(record.leaf_uuid.filled().map(|leaf| (line, leaf.to_owned())));
        }
        self.links.extend(record.uuid.filled().map(|id| Link {
            line,
            id: id.to_owned(),
            parent: record.parent_uuid.filled().map(str::to_owned),
            is_reply: record.r#type.as_str() == "assistant",
            is_sidechain: record.is_sidechain.is_true(),
        }));
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.links.iter().map(|link| link.id.as_str())
    }

    /// Whether it has records, and all of them are in `other` too.
    pub fn is_within(&self, other: &Self) -> bool {
        let others: HashSet<_> = other.ids().collect();
        !self.links.is_empty() && self.ids().all(|id| others.contains(id))
    }

    /// Each line at which the client would lose the way back, with the record that it should point at.
    pub fn gaps(&self) -> Vec<(usize, &str)> {
        let mut parents: HashMap<_, _> = self.links.iter().map(|link| (&*link.id, link.parent.as_deref())).collect();
        let main: Vec<_> = self.links.iter().filter(|link| !link.is_sidechain).collect();
        let has_no_links = main.iter().all(|link| link.parent.is_none()) && main.iter().any(|link| link.is_reply);
        let mut gaps = Vec::new();
        for (number, link) in main.iter().enumerate() {
            let is_broken = match link.parent.as_deref() {
                Some(parent) => parent == link.id || !parents.contains_key(parent),
                // A prompt starts afresh after a rewind to the very beginning, and so does a compaction.
                None => link.is_reply || has_no_links,
            };
            // A record can be written before its parent, and pointing at that one would close a loop.
            let is_above = |earlier: &&&Link| {
                let way_back = std::iter::successors(Some(&*earlier.id), |id| *parents.get(id)?);
                way_back.take(parents.len() + 1).all(|id| id != link.id)
            };
            if is_broken && let Some(earlier) = main[..number].iter().rev().find(is_above) {
                parents.insert(&link.id, Some(&earlier.id));
                gaps.push((link.line, &*earlier.id));
            }
        }
        gaps
    }
}
