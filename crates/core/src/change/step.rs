//! The steps of a plan, as the journal stores them.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::images::Image;
use super::merge::Sharing;
use super::rows::RowChange;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileState {
    pub image: Image,
    /// Agents sort and expire sessions by it.
    pub modified: Timestamp,
    pub mode: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// Creates, replaces or removes a file.
    File { path: PathBuf, before: Option<FileState>, after: Option<FileState>, sharing: Sharing },
    /// Adds to the end of a file that is `at` bytes long, or takes that end off again.
    Tail { path: PathBuf, at: u64, tail: Image, adds: bool, modified: Timestamp },
    /// Renames a file or a folder.
    Move { from: PathBuf, to: PathBuf },
    /// Changes nothing, but stops the plan unless the file is still this.
    Require { path: PathBuf, image: Image },
    /// One transaction.
    Rows { database: PathBuf, changes: Vec<RowChange> },
    /// Removes a file or a folder, whatever it holds. Only in a plan that erases.
    Wipe { path: PathBuf },
    /// Rebuilds a database, so that deleted text leaves its free pages. Only in a plan that erases.
    Scrub { database: PathBuf },
}

impl Step {
    /// `None` where there is nothing to take back, or no way to.
    pub fn inverse(&self) -> Option<Self> {
        Some(match self.clone() {
            Self::File { path, before, after, sharing } => Self::File { path, before: after, after: before, sharing },
            Self::Tail { path, at, tail, adds, modified } => Self::Tail { path, at, tail, adds: !adds, modified },
            Self::Move { from, to } => Self::Move { from: to, to: from },
            Self::Rows { database, changes } => {
                Self::Rows { database, changes: changes.into_iter().rev().filter_map(RowChange::inverse).collect() }
            }
            Self::Require { .. } | Self::Wipe { .. } | Self::Scrub { .. } => return None,
        })
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let (one, other) = match self {
            Self::Move { from, to } => (from, Some(to)),
            Self::File { path, .. } | Self::Tail { path, .. } | Self::Require { path, .. } | Self::Wipe { path } => {
                (path, None)
            }
            Self::Rows { database, .. } | Self::Scrub { database } => (database, None),
        };
        [one].into_iter().chain(other).map(PathBuf::as_path)
    }

    /// What the journal must hold to run it either way.
    pub fn images(&self) -> Vec<&Image> {
        match self {
            Self::File { before, after, .. } => before.iter().chain(after).map(|state| &state.image).collect(),
            Self::Tail { tail, .. } => vec![tail],
            _ => Vec::new(),
        }
    }
}

/// The last stage in which each path is touched, by itself or as a part of a folder.
#[derive(Debug, Clone, Default)]
pub struct Touched {
    itself: HashMap<PathBuf, usize>,
    below: HashMap<PathBuf, usize>,
}

impl Touched {
    pub fn last_stage(&self, step: &Step) -> Option<usize> {
        let stages = step
            .paths()
            .flat_map(|path| path.ancestors().filter_map(|folder| self.itself.get(folder)).chain(self.below.get(path)));
        stages.max().copied()
    }

    pub fn note(&mut self, step: &Step, stage: usize) {
        for path in step.paths() {
            self.itself.insert(path.to_owned(), stage);
            for folder in path.ancestors().skip(1) {
                if self.below.get(folder).is_some_and(|&last| last >= stage) {
                    break;
                }
                self.below.insert(folder.to_owned(), stage);
            }
        }
    }
}
