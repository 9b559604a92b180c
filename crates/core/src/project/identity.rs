//! What we note of a folder while it is there.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::git::{self, Checkout};
use crate::read::stable_hash::compute_stable_hash;
use crate::{paths, platform};

/// Stays with a folder that is renamed or moved within its disk. An inode alone is soon given to another folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mark {
    pub inode: u64,
    pub born: Timestamp,
}

impl Mark {
    /// `None` where the system keeps no inode or no birth time.
    pub fn of(folder: &Metadata) -> Option<Self> {
        let (inode, ..) = platform::inode_and_change_time(folder);
        let born = Timestamp::try_from(folder.created().ok()?).ok()?;
        (inode != 0 && born > Timestamp::UNIX_EPOCH).then_some(Self { inode, born })
    }
}

/// One folder at one path. A path has several when its folder was replaced.
#[derive(Debug, Clone, PartialEq)]
pub struct Known {
    pub path: PathBuf,
    pub mark: Option<Mark>,
    /// The path once led to it through no link.
    pub was_direct: bool,
    /// How far it is below the top of its checkout. `None` outside git.
    pub depth: Option<u16>,
    pub origin: Option<String>,
    pub commit: Option<String>,
    /// While this stays the same, git is not asked again.
    pub git_stamp: Option<u64>,
    pub first_seen: Timestamp,
    /// Moves on only when something else is written. Folders whose times overlap were there side by side.
    pub last_seen: Timestamp,
}

/// What is at a path, compared with what was there last.
pub enum Sighting {
    Same(Known),
    /// The same project with new details, or a fresh clone of it.
    Changed(Known),
    New(Known),
}

impl Known {
    /// Costs two system calls unless something has changed. `None` if no folder is there.
    pub fn look(path: &Path, last: Option<&Self>, home: &Path, now: Timestamp) -> Option<Sighting> {
        let mark = Mark::of(&fs::metadata(path).ok().filter(Metadata::is_dir)?);
        if let Some(last) = last.filter(|last| last.mark == mark && last.git_stamp == last.current_git_stamp()) {
            return Some(Sighting::Same(Self { last_seen: now, ..last.clone() }));
        }
        let root = git::project_root(path, home);
        let checkout = root.and_then(Checkout::at);
        let mut seen = Self {
            path: path.to_owned(),
            mark,
            was_direct: paths::resolved(path) == path,
            depth: root.and_then(|root| path.ancestors().position(|above| above == root)?.try_into().ok()),
            origin: checkout.as_ref().and_then(Checkout::origin),
            commit: checkout.as_ref().and_then(Checkout::early_commit),
            git_stamp: None,
            first_seen: now,
            last_seen: now,
        };
        seen.git_stamp = seen.current_git_stamp();
        let is_same_repository = |last: &Self| {
            (last.origin.is_some() && last.origin == seen.origin)
                || checkout.as_ref().zip(last.commit.as_ref()).is_some_and(|(git, commit)| git.has_commit(commit))
        };
        Some(match last.filter(|last| last.mark == mark || is_same_repository(last)) {
            Some(last) => Sighting::Changed(Self {
                was_direct: seen.was_direct || last.was_direct,
                first_seen: last.first_seen,
                ..seen
            }),
            None => Sighting::New(seen),
        })
    }

    /// The folders above it, up to the top of its checkout.
    pub fn folders_above(&self) -> impl Iterator<Item = &Path> {
        self.path.ancestors().skip(1).take(self.depth.unwrap_or(0).into())
    }

    /// `git init` and a first commit show in `.git` itself, and a new origin in its `config`.
    fn current_git_stamp(&self) -> Option<u64> {
        let top = self.folders_above().last().unwrap_or(&self.path);
        let watched = top.join(if self.commit.is_some() { ".git/config" } else { ".git" });
        fs::metadata(watched).ok().map(|metadata| compute_stable_hash((metadata.modified().ok(), metadata.len())))
    }
}
