//! Taking excluded sessions along in a relink, and their exclusion with them.

use std::path::PathBuf;

use super::Rethread;
use crate::agents::Agent;
use crate::agents::upkeep::Stored;
use crate::change::{Plan, Sharing};
use crate::error::Result;
use crate::paths;
use crate::repair::Move;
use crate::repair::moves::Purpose;
use crate::settings::ConfigFile;

fn is_project_move(moved: &&Move) -> bool {
    moved.purpose == Purpose::Relink && moved.old != moved.new
}

impl Rethread {
    /// Each with its new directory. Those that wait to be erased stay.
    pub(super) fn excluded_travellers(&self, agent: &dyn Agent, moves: &[Move]) -> Vec<(usize, Stored, PathBuf)> {
        if !self.index.world.gate.excludes_anything() || !moves.iter().any(|moved| is_project_move(&moved)) {
            return Vec::new();
        }
        let route = |(stored, is_condemned): (Stored, bool)| {
            let dir =
                stored.dir.clone().filter(|dir| !is_condemned && !dir.starts_with(self.roots().unlisted_dir()))?;
            let number = moves.iter().position(|moved| is_project_move(&moved) && moved.concerns(&dir))?;
            let to = moves[number].counterpart(&dir, false).filter(|to| !self.index.world.gate.condemns_dir(to))?;
            Some((number, stored, to))
        };
        self.list_excluded_copies(agent).into_iter().filter_map(route).collect()
    }

    /// The new folders are excluded before any session arrives there.
    pub(super) fn follow_exclusions(&self, moves: &[Move], plan: &mut Plan) -> Result<()> {
        let (roots, mut new) = (self.roots(), Vec::new());
        for excluded in self.settings().privacy.exclude_dirs.iter().map(|dir| roots.configured(dir)) {
            for moved in moves.iter().filter(is_project_move) {
                let covers_all = paths::resolved(&moved.old).starts_with(paths::resolved(&excluded));
                let below = moved.concerns(&excluded).then(|| moved.counterpart(&excluded, false)).flatten();
                new.extend(below.or_else(|| covers_all.then(|| moved.new.clone())));
            }
        }
        new.retain(|dir| !self.index.world.gate.excludes_dir(dir));
        if !new.is_empty() {
            let text = ConfigFile::read(roots)?.also_excluding(&new, roots)?;
            plan.begin().edit(&roots.config_file(), Sharing::Own, |_| Ok(text.into_bytes()))?;
            new.iter().for_each(|dir| plan.note(format!("privacy.exclude_dirs follows, and gets {}", self.shown(dir))));
            plan.barrier();
        }
        Ok(())
    }
}
