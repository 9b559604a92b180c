//! `sync`: first forget what other machines forgot, then receive, then send.

use std::path::PathBuf;

use foldhash::HashSet;

use super::Rethread;
use super::packer::Packer;
use crate::agents;
use crate::error::{Error, Result};
use crate::index::snapshot::Entry;
use crate::progress::Progress;
use crate::sync::{Ledger, ProjectFinder, Remote, Synced};

mod forgetting;
mod landing;
mod receive;
mod send;

/// Most of a transfer is waiting.
const TRANSFERS_AT_ONCE: usize = 8;

impl Rethread {
    /// It never changes an agent's data. What a run that fails has moved need not move again.
    pub fn sync(&mut self, remote: &dyn Remote) -> Result<Synced> {
        self.require_confirmed_delete_rules()?;
        let _indexing_lock = self.shift()?;
        self.refresh()?;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(TRANSFERS_AT_ONCE).build();
        let pool = pool.map_err(|error| Error::Sync(error.to_string()))?;
        let mut ledger = pool.install(|| Ledger::read(remote, &self.index.world.store))?;
        let machine = self.settings().sync.machine.clone().or_else(|| sysinfo::System::host_name().ok());
        let mut synced = Synced {
            machine: machine.unwrap_or_else(|| ledger.id[..8].to_owned()),
            other_machines: ledger.others.iter().map(|(_, manifest)| manifest.machine.clone()).collect(),
            skipped: ledger.unreadable.clone(),
            ..Synced::default()
        };
        self.follow_forgetting(&ledger, &mut synced)?;
        let exchanged = self
            .receive(&ledger, &pool, &mut synced)
            .and_then(|damaged| pool.install(|| self.send(&mut ledger, damaged, &mut synced)));
        (self.index.world.observer)(Progress::Finished);
        exchanged.map(|()| synced)
    }

    /// Whether this home has synced before, with any store.
    pub fn has_synced(&self) -> Result<bool> {
        self.index.world.store.has_synced()
    }

    fn packers(&self) -> [Packer<'_>; agents::ALL.len()] {
        agents::ALL.map(|agent| Packer::new(self, agent))
    }

    /// Our copies of what other machines made of these sessions, under ids of their own.
    pub(super) fn kept_branches(&self, stems: &HashSet<String>) -> Result<Vec<Entry<'_>>> {
        let branches = self.index.world.store.branches()?;
        let own = branches.iter().filter(|branch| stems.contains(&branch.stem));
        Ok(own.filter_map(|branch| self.entry(&branch.session).ok()).filter(|it| it.machine().is_some()).collect())
    }

    /// Where a session from another machine could go on, if the folder that it is listed with is not there.
    pub(super) fn project_candidates(&self, entry: &Entry<'_>) -> Result<Vec<PathBuf>> {
        let world = &self.index.world;
        let Some(dir) = entry.summary.dir.as_ref().filter(|dir| entry.machine().is_some() && !dir.is_dir()) else {
            return Ok(Vec::new());
        };
        let Some(arrival) = world.store.arrivals()?.remove(&entry.summary.id) else { return Ok(Vec::new()) };
        Ok(ProjectFinder::new(world)?.candidates(&arrival.project, dir))
    }

    /// The only one of those.
    pub(super) fn found_project(&self, entry: &Entry<'_>) -> Result<Option<PathBuf>> {
        let mut candidates = self.project_candidates(entry)?;
        Ok(candidates.pop().filter(|_| candidates.is_empty()))
    }
}

fn packer_of<'a, 'b>(packers: &'a [Packer<'b>], agent: &str) -> Option<&'a Packer<'b>> {
    packers.iter().find(|packer| packer.agent.name() == agent)
}
