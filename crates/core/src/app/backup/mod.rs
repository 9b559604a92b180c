//! Backups of the sessions that agents delete by themselves.
//!
//! The invariant: a bundle is deleted only when the user erases it, when it expires from the trash after the user
//! deleted it, or when another copy is proven to have all of its turns. Otherwise it becomes an earlier version.

use jiff::SignedDuration;

use super::Rethread;
use crate::agents::{self, Agent};
use crate::bundle::{BundleFile, BundleState, BundleStore, Packed};
use crate::error::Result;
use crate::index::catalogue::Shelf;

mod classify;
mod findings;
mod retention;
mod update;
mod vanished;

pub use update::Verification;

/// How one agent's sessions are protected from expiry. The field names are JSON keys of `stats`.
#[derive(Debug, Clone, serde::Serialize)]
pub struct BackupStats {
    pub agent: &'static str,
    /// The number of days after which the agent deletes a session, or `None` if it never does.
    pub retention_days: Option<u32>,
    /// The agent's setting that changes `retention_days`.
    pub retention_setting: Option<String>,
    pub copies: usize,
    /// How many of `copies` are all that is left of their session.
    pub only_copies: usize,
    pub in_trash: usize,
    pub bytes: u64,
}

pub(super) fn days_to_duration(day_count: u32) -> SignedDuration {
    SignedDuration::from_hours(24 * i64::from(day_count))
}

impl Rethread {
    pub(super) fn bundle_store(&self) -> BundleStore {
        BundleStore::new(self.roots())
    }

    /// Returns whether `keep.agents` names `agent`.
    fn is_backed_up(&self, agent: &dyn Agent) -> bool {
        self.settings()
            .keep
            .agents
            .iter()
            .filter_map(|name| agents::named(name))
            .any(|kept| kept.name() == agent.name())
    }

    /// Lists the stores of `agent` that are its own and are present.
    fn list_live_stores(&self, agent: &dyn Agent) -> Vec<&Shelf> {
        let stores = self.index.snapshot.catalogue.shelves.iter();
        stores.filter(|store| store.agent == agent.name() && store.is_live()).collect()
    }

    /// Makes `file`, whose content is `packed`, an earlier version of its session, and records the loss.
    pub(super) fn keep_as_version(&self, file: &BundleFile, packed: &Packed) -> Result<()> {
        let bundle_store = self.bundle_store();
        let version = bundle_store.describe_as_version(file)?;
        if !version.state.expires() {
            self.index.world.store.add_unsettled_losses(&[version.format_id(&packed.native.id)])?;
        }
        bundle_store.move_to_versions(file, &version)
    }

    /// Returns backup statistics for each agent that expires sessions or has bundles.
    pub fn list_backup_stats(&self) -> Vec<BackupStats> {
        let mut statistics = Vec::new();
        for agent in agents::ALL {
            let files = self.bundle_store().list_for_agent(agent);
            let stores = self.list_live_stores(agent);
            let retention = stores.first().and_then(|store| agent.carrier().retention(&store.place.path));
            if retention.is_none() && files.is_empty() {
                continue;
            }
            let in_trash = files.iter().filter(|file| file.state.is_in_trash()).count();
            statistics.push(BackupStats {
                agent: agent.name(),
                retention_days: retention.as_ref().and_then(|retention| retention.days),
                retention_setting: retention.map(|retention| retention.setting),
                copies: files.len() - in_trash,
                only_copies: files.iter().filter(|file| file.state == BundleState::OnlyCopy).count(),
                in_trash,
                bytes: files.iter().filter_map(BundleFile::stamp).map(|stamp| stamp.bytes).sum(),
            });
        }
        statistics
    }
}
