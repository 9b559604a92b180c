//! The files of one V2 or V3 session, which are changed in the same ways.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde_json::Value;

use super::v2::{self, Pair};
use super::v3::{self, Location};
use super::{V2, V3};
use crate::agents::Place;
use crate::agents::upkeep::Stored;
use crate::change::{Plan, Result};
use crate::problem::ProblemKind;
use crate::read::files;

pub const LEASES: &str = "session-leases";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SessionFiles {
    pub home: PathBuf,
    pub id: String,
    /// `None` for V2.
    pub bucket: Option<String>,
}

impl SessionFiles {
    /// For a V3 sub-agent's run, those of the session that holds it. `None` for a row.
    pub fn at(place: &Place, key: &str) -> Option<Self> {
        let (id, bucket) = match place.layout.as_str() {
            V2 => (Path::new(key).file_stem()?.to_str()?, None),
            V3 => Location::of(&place.path, key).map(|location| (location.id, Some(location.bucket.to_owned())))?,
            _ => return None,
        };
        Some(Self { home: place.path.clone(), id: id.to_owned(), bucket })
    }

    /// `None` for a row, and for a V3 sub-agent's run.
    pub fn of(stored: &Stored) -> Option<Self> {
        Self::at(&stored.place, &stored.key).filter(|files| files.key() == stored.key)
    }

    /// Only where it is: nothing is read.
    pub fn stored(&self) -> Stored {
        let layout = if self.bucket.is_some() { V3 } else { V2 };
        unread(&Place::new(layout, &self.home), self.key(), self.id.clone())
    }

    /// Whether we may change metadata of this shape.
    pub fn knows_layout(&self, metadata: &Value) -> bool {
        let version = &metadata["session_state"]["version"];
        match self.bucket {
            Some(_) => serde_json::from_str(&metadata.to_string()).is_ok_and(|it: v3::Metadata| it.has_known_layout()),
            None => metadata["cwd"].is_string() && (version.is_null() || version == v2::VERSION),
        }
    }

    /// Puts this id wherever the metadata gives one. Whether that changed anything.
    pub fn name_in(&self, metadata: &mut Value) -> bool {
        let fields: &[_] = match self.bucket {
            Some(_) => &["/id"],
            None => &["/session_id", "/session_state/rts_model_state/conversation_id"],
        };
        let mut is_changed = false;
        for field in fields {
            if let Some(id) = metadata.pointer_mut(field).filter(|id| id.is_string() && **id != self.id) {
                (*id, is_changed) = (self.id.as_str().into(), true);
            }
        }
        is_changed
    }

    pub fn key(&self) -> String {
        match &self.bucket {
            Some(bucket) => format!("sessions/{bucket}/{}", self.id),
            None => format!("{}/{}.jsonl", v2::FOLDER, self.id),
        }
    }

    pub fn folder(&self) -> Option<PathBuf> {
        self.bucket.is_some().then(|| self.home.join(self.key()))
    }

    /// Kiro sees the session for as long as this is there.
    pub fn metadata(&self) -> PathBuf {
        self.folder().map_or_else(|| Pair::of(&self.home, &self.id).metadata, |folder| folder.join(v3::METADATA))
    }

    pub fn journal(&self) -> PathBuf {
        self.folder().map_or_else(|| self.home.join(self.key()), |folder| folder.join(v3::MESSAGES))
    }

    /// Where Kiro marks the session as open.
    pub fn markers(&self) -> Vec<PathBuf> {
        match self.folder() {
            Some(folder) => vec![self.home.join(format!("{LEASES}/{}.lease", self.id)), folder.join(".lock")],
            None => vec![self.beside(".lock")],
        }
    }

    /// In `sessions/cli`, which holds the typed input of V3 sessions too.
    pub fn beside(&self, suffix: &str) -> PathBuf {
        self.home.join(format!("{}/{}{suffix}", v2::FOLDER, self.id))
    }
}

/// A copy of which only the place is known.
pub fn unread(place: &Place, key: String, id: String) -> Stored {
    let updated_at = jiff::Timestamp::UNIX_EPOCH;
    Stored { place: place.clone(), key, id, dir: None, parent: None, updated_at, is_listed: false }
}

/// Finds the side files of many sessions with one listing of each home.
#[derive(Default)]
pub struct SideFiles(HashMap<PathBuf, Vec<String>>);

impl SideFiles {
    /// For [`SessionFiles::beside`]: all that is named after the session, but for a V2 pair and its lock.
    pub fn suffixes(&mut self, session: &SessionFiles) -> Result<Vec<String>> {
        if !self.0.contains_key(&session.home) {
            let mut names: Vec<_> = match files::root_entries(&session.home.join(v2::FOLDER)) {
                Err(problem) if problem.kind == ProblemKind::Absent => Vec::new(),
                entries => entries?.into_iter().map(|entry| entry.name).collect(),
            };
            names.sort();
            self.0.insert(session.home.clone(), names);
        }
        let names = &self.0[&session.home];
        let from_id = names[names.partition_point(|name| *name < session.id)..].iter();
        let suffixes = from_id.map_while(|name| name.strip_prefix(&session.id));
        let is_side = |suffix: &&str| {
            suffix.is_empty() || (suffix.starts_with('.') && ![".json", ".jsonl", ".lock"].contains(suffix))
        };
        Ok(suffixes.filter(is_side).map(str::to_owned).collect())
    }
}

/// How one copy of a file that only grows stands to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Same,
    /// The other is its start.
    Ahead,
    /// It is the start of the other.
    Behind,
    /// They part in this line, counted from 1.
    Apart(usize),
}

impl Standing {
    pub fn of(one: &[u8], other: &[u8]) -> Self {
        match one.iter().zip(other).position(|(one, other)| one != other) {
            Some(at) => Self::Apart(memchr::memchr_iter(b'\n', &one[..at]).count() + 1),
            None if one.len() == other.len() => Self::Same,
            None if one.len() > other.len() => Self::Ahead,
            None => Self::Behind,
        }
    }

    /// As the plan so far leaves them. A missing file is behind any that is there.
    pub fn of_files(plan: &Plan, one: &Path, other: &Path) -> Result<Self> {
        Ok(match (plan.exists(one), plan.exists(other)) {
            (false, false) => Self::Same,
            (true, false) => Self::Ahead,
            (false, true) => Self::Behind,
            (true, true) => Self::of(&plan.read(one)?.unwrap_or_default(), &plan.read(other)?.unwrap_or_default()),
        })
    }
}
