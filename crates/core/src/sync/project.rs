//! Finding, on this machine, the folder that a session was held in on another.

use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::index::World;
use crate::paths;
use crate::project::git::{self, Checkout};
use crate::project::identity::Known;
use crate::project::walk::{HOME_REACH, Walk};

/// What says the same on every machine. Paths are in parts, since systems differ in their separators.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Project {
    origin: Option<String>,
    below_checkout: Vec<String>,
    below_home: Option<Vec<String>>,
}

fn parts(path: &Path) -> Vec<String> {
    path.iter().map(|part| part.to_string_lossy().into_owned()).collect()
}

/// No part can lead out of `top`.
fn joined(top: &Path, parts: &[String]) -> PathBuf {
    let names = parts.iter().flat_map(|part| Path::new(part).components());
    names.filter(|part| matches!(part, Component::Normal(_))).fold(top.to_owned(), |path, part| path.join(part))
}

/// Walks the home at most once.
pub struct ProjectFinder<'a> {
    world: &'a World,
    home: PathBuf,
    known: HashMap<PathBuf, Known>,
    /// Each with its origin.
    checkouts: OnceLock<Vec<(PathBuf, String)>>,
}

impl<'a> ProjectFinder<'a> {
    pub fn new(world: &'a World) -> Result<Self> {
        let known = world.store.folders()?.into_iter().map(|folder| (folder.path.clone(), folder)).collect();
        Ok(Self { world, home: paths::resolved(&world.roots.home), known, checkouts: OnceLock::new() })
    }

    /// Of a folder on this machine, also after it is gone.
    pub fn describe(&self, dir: &Path) -> Project {
        let (all, known) = (parts(dir), self.known.get(dir));
        let depth = known.and_then(|known| known.depth).map_or(0, usize::from);
        let below_home = paths::below(dir, &self.world.roots.home).or_else(|| paths::below(dir, &self.home));
        Project {
            origin: known.and_then(|known| known.origin.clone()),
            below_checkout: all[all.len().saturating_sub(depth)..].to_vec(),
            below_home: below_home.as_deref().map(parts),
        }
    }

    /// Where it would be if this machine were laid out like the other.
    pub fn expected(&self, project: &Project, dir: &Path) -> PathBuf {
        project.below_home.as_ref().map_or_else(|| dir.to_owned(), |parts| joined(&self.home, parts))
    }

    /// For a project that is not found: a folder that is not there, so that the user is asked.
    pub fn stand_in(&self, project: &Project, dir: &Path) -> PathBuf {
        let expected = self.expected(project, dir);
        if expected.is_dir() { expected.with_added_extension("elsewhere") } else { expected }
    }

    /// Best first. One is certain, and several are clones that the user must choose among.
    pub fn candidates(&self, project: &Project, dir: &Path) -> Vec<PathBuf> {
        let expected = Some(self.expected(project, dir)).filter(|dir| dir.is_absolute() && dir.is_dir());
        let Some(origin) = &project.origin else { return expected.into_iter().collect() };
        let own = expected.as_ref().and_then(|dir| Checkout::at(git::project_root(dir, &self.home)?)?.origin());
        if own.as_ref() == Some(origin) {
            return expected.into_iter().collect();
        }
        let within = |top: &PathBuf| Some(joined(top, &project.below_checkout)).filter(|dir| dir.is_dir());
        let clones = self.checkouts().iter().filter(|(_, its)| its == origin);
        let clones: Vec<_> = clones.map(|(top, _)| within(top).unwrap_or_else(|| top.clone())).collect();
        if clones.is_empty() { expected.filter(|_| own.is_none()).into_iter().collect() } else { clones }
    }

    pub fn find(&self, project: &Project, dir: &Path) -> Option<PathBuf> {
        <[PathBuf; 1]>::try_from(self.candidates(project, dir)).ok().map(|[only]| only)
    }

    fn checkouts(&self) -> &[(PathBuf, String)] {
        self.checkouts.get_or_init(|| {
            let mut walk = Walk::new(&self.world.gate);
            self.known.keys().for_each(|folder| walk.add(folder, 0));
            self.world.roots.cwd.ancestors().for_each(|folder| walk.add(folder, 0));
            walk.add(&self.home, HOME_REACH);
            let tops = walk.found.into_iter().filter(|folder| folder.is_checkout);
            let with_origin = |top: PathBuf| Checkout::at(&top)?.origin().map(|origin| (top, origin));
            let mut all: Vec<_> = tops.filter_map(|folder| with_origin(folder.path)).collect();
            all.sort();
            all
        })
    }
}
