//! A bounded search for folders that could be projects.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use foldhash::HashSet;
use rayon::prelude::*;

use super::identity::Mark;
use crate::privacy::Gate;

/// How many steps below the home a project is looked for.
pub const HOME_REACH: u8 = 10;
const MOST_FOLDERS: usize = 40_000;
/// For a slow network drive. A local disk reaches the other limit long before.
const PATIENCE: Duration = Duration::from_secs(10);
/// Projects seldom lie in a hidden folder or in another project, so a step into one counts for more.
const COSTLY_STEP: u8 = 4;
/// What tools fill, and the bins: a project in one was deleted, not moved.
const PASSED_OVER: &[&str] = &[
    "$RECYCLE.BIN",
    ".cache",
    ".cargo",
    ".git",
    ".gradle",
    ".m2",
    ".npm",
    ".rustup",
    ".venv",
    "AppData",
    "Caches",
    "Trash",
    "__pycache__",
    "node_modules",
    "site-packages",
];

#[derive(Debug, Clone)]
pub struct Folder {
    /// With no link in it.
    pub path: PathBuf,
    pub mark: Option<Mark>,
    pub is_checkout: bool,
}

/// Collects each folder once, and never an excluded one.
pub struct Walk<'a> {
    gate: &'a Gate,
    pub found: Vec<Folder>,
    paths: HashSet<PathBuf>,
}

impl<'a> Walk<'a> {
    pub fn new(gate: &'a Gate) -> Self {
        Self { gate, found: Vec::new(), paths: HashSet::default() }
    }

    /// Adds `start` and what lies up to `reach` steps below it, nearest first. Only links right in it are followed.
    pub fn add(&mut self, start: &Path, reach: u8) {
        let Ok(start) = dunce::canonicalize(start) else { return };
        let (deadline, mut left) = (Instant::now() + PATIENCE, MOST_FOLDERS);
        let mut waiting = BTreeMap::from([(0, vec![start])]);
        while let Some((steps, mut paths)) = waiting.pop_first() {
            paths.sort();
            paths.truncate(left);
            left -= paths.len();
            let visit = |path: PathBuf| {
                let is_wanted = Instant::now() < deadline && !self.gate.excludes_dir(&path);
                let metadata = is_wanted.then(|| fs::metadata(&path).ok())?.filter(Metadata::is_dir)?;
                let folder = Folder { mark: Mark::of(&metadata), is_checkout: path.join(".git").exists(), path };
                let below = if steps < reach { subfolders(&folder.path, steps == 0) } else { Vec::new() };
                Some((folder, below))
            };
            for (folder, below) in paths.into_par_iter().filter_map(visit).collect::<Vec<_>>() {
                for path in below {
                    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
                    let is_costly = is_hidden || (folder.is_checkout && steps > 0);
                    waiting.entry(steps + if is_costly { COSTLY_STEP } else { 1 }).or_default().push(path);
                }
                if self.paths.insert(folder.path.clone()) {
                    self.found.push(folder);
                }
            }
        }
    }
}

fn subfolders(folder: &Path, follows_links: bool) -> Vec<PathBuf> {
    let subfolder = |entry: fs::DirEntry| {
        let (kind, name) = (entry.file_type().ok()?, entry.file_name());
        if name.to_str().is_some_and(|name| PASSED_OVER.contains(&name) || name.starts_with(".Trash")) {
            return None;
        }
        if kind.is_symlink() && follows_links {
            return dunce::canonicalize(entry.path()).ok().filter(|target| !folder.starts_with(target));
        }
        kind.is_dir().then(|| entry.path())
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(subfolder).collect()
}
