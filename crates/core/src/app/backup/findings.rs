//! Telling the user of lost sessions and of missing or damaged backups.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::update::expires_soon;
use crate::agents::upkeep::FindingKind;
use crate::agents::{self, Agent};
use crate::app::{Notice, Rethread};
use crate::bundle::{BundleFile, BundleState, BundleStore};
use crate::error::Result;
use crate::repair::{Finding, Fix};
use crate::text::counted;

/// A notice names at most this many ids.
const MAX_NAMED_IDS: usize = 3;

/// A session or earlier version that its agent lost unexpectedly, and that the user has neither restored nor deleted.
struct Loss {
    /// The session's id, or the version's.
    id: String,
    file: BundleFile,
}

impl Rethread {
    /// Adds a notice for the losses that the user has not been told of. Each is announced once, so call this only
    /// where a person reads the notices.
    pub fn announce_losses(&mut self) {
        // With a read-only data directory the announcement waits for a later command.
        let Ok(ids) = self.index.world.store.take_unannounced_losses() else { return };
        let losses = self.find_losses(&ids);
        for agent in agents::ALL {
            for state in [BundleState::OnlyCopy, BundleState::Vanished, BundleState::Version] {
                let own = losses.iter().filter(|loss| loss.file.agent == agent && loss.file.state == state);
                let ids: Vec<_> = own.map(|loss| loss.id.as_str()).collect();
                if !ids.is_empty() {
                    self.notices.push(Notice::Note(format_announcement(agent, state, &ids)));
                }
            }
        }
    }

    /// Returns those of `ids` that still have a bundle which the user has not deleted or excluded, sorted by id.
    fn find_losses(&self, ids: &HashSet<String>) -> Vec<Loss> {
        if ids.is_empty() {
            return Vec::new();
        }
        let session_ids = ids.iter().map(|id| id.split_once('@').map_or(id.as_str(), |(session_id, _)| session_id));
        let ids_by_hash: HashMap<_, _> = session_ids.map(|id| (BundleStore::hash_id(id), id)).collect();
        let is_lost = |state| matches!(state, BundleState::OnlyCopy | BundleState::Vanished | BundleState::Version);
        let mut losses = Vec::new();
        for file in self.bundle_store().list_where(is_lost) {
            let Some(session_id) = ids_by_hash.get(&file.id_hash) else { continue };
            let id = file.format_id(session_id);
            if ids.contains(&id) && file.load().ok().flatten().is_some_and(|packed| !self.is_excluded(&packed)) {
                losses.push(Loss { id, file });
            }
        }
        losses.sort_by(|left, right| left.id.cmp(&right.id));
        losses
    }

    /// Returns what `doctor` reports of the backups and the trash.
    pub(in crate::app) fn diagnose_backups(&self) -> Result<Vec<Finding>> {
        // With a read-only data directory the other findings still apply.
        _ = self.detect_earlier_versions();
        let losses = self.find_losses(&self.index.world.store.list_unsettled_losses()?);
        let mut findings: Vec<_> = losses.into_iter().map(describe_loss).collect();
        for agent in agents::ALL {
            findings.extend(self.find_damaged_bundles(agent));
            findings.extend(self.find_missing_backups(agent));
        }
        Ok(findings)
    }

    fn find_damaged_bundles(&self, agent: &'static dyn Agent) -> Vec<Finding> {
        let files = self.bundle_store().list_for_agent(agent);
        let damaged: Vec<_> = files.par_iter().filter(|file| !file.has_valid_checksum().unwrap_or(true)).collect();
        let mut findings = Vec::new();
        for file in damaged {
            let path = self.roots().abbreviated(&file.path);
            let mut entries = self.index.snapshot.entries().filter(|entry| entry.agent == agent);
            let entry = entries.find(|entry| BundleStore::hash_id(&entry.summary.id) == file.id_hash);
            let (message, advice) = if file.state == BundleState::Backup && entry.is_some() {
                ("its backup is damaged".to_owned(), "run `rethread enrich --local`, which writes it again")
            } else {
                (format!("the bundle {} is damaged", path.display()), "restore that file from a backup, or delete it")
            };
            findings.push(Finding {
                kind: FindingKind::Damaged,
                agent: Some(agent),
                full_id: entry.map(|entry| entry.summary.id.clone()),
                message,
                fix: Fix::Advice(advice.to_owned()),
            });
        }
        findings
    }

    /// Finds the sessions whose backup failed, and those that have none and will soon expire.
    fn find_missing_backups(&self, agent: &'static dyn Agent) -> Vec<Finding> {
        let backups = self.bundle_store().list_in_state(agent, BundleState::Backup);
        let failures = self.read_backup_status().failures;
        let erased_ids = self.index.world.store.erased().unwrap_or_default();
        let mut findings = Vec::new();
        for entry in self.list_sessions_without_backup(agent, &backups) {
            let summary = entry.summary;
            if summary.is_empty || erased_ids.contains(&summary.id) {
                continue;
            }
            let (message, advice) = if let Some(failure) = failures.get(&summary.id) {
                let advice = "run `rethread setup`, so that the agent does not delete it".to_owned();
                (format!("it cannot be backed up: {failure}"), advice)
            } else if !summary.is_subagent() && expires_soon(agent, &entry.stored(), self.now()) {
                let advice = if self.is_backed_up(agent) {
                    "run `rethread enrich --local`, which keeps a copy".to_owned()
                } else {
                    format!("add {} to the setting keep.agents, or save it with `rethread save`", agent.name())
                };
                (format!("{} will delete it within a week, and there is no copy", agent.title()), advice)
            } else {
                continue;
            };
            let full_id = Some(summary.id.clone());
            let fix = Fix::Advice(advice);
            findings.push(Finding { kind: FindingKind::Expiring, agent: Some(agent), full_id, message, fix });
        }
        findings
    }
}

fn format_announcement(agent: &dyn Agent, state: BundleState, ids: &[&str]) -> String {
    let mut named_ids = ids[..ids.len().min(MAX_NAMED_IDS)].join(", ");
    if ids.len() > MAX_NAMED_IDS {
        named_ids += &format!(" and {} more", ids.len() - MAX_NAMED_IDS);
    }
    let (event, outcome) = match state {
        BundleState::Version => ("lost turns in", "The earlier versions are in `rethread list --trash`"),
        BundleState::Vanished => ("vanished from", "The backups are in `rethread list --trash`, and do not expire"),
        _ => ("vanished from", "The backups stay listed"),
    };
    let count = counted(ids.len(), "session");
    format!(
        "{count} {event} {}: {named_ids}. {outcome}; `rethread doctor` says how to restore or delete them.",
        agent.title()
    )
}

fn describe_loss(Loss { id, file }: Loss) -> Finding {
    let agent_title = file.agent.title();
    let (message, advice) = match file.state {
        BundleState::Version => (
            format!("a session has lost turns in {agent_title}; the earlier version {id} in the trash has them"),
            format!("`rethread restore {id}` writes it as a new session, or `rethread delete {id}` discards it"),
        ),
        BundleState::Vanished => (
            format!("session {id} vanished from {agent_title} before it could expire; its backup is in the trash"),
            format!("`rethread restore {id}` puts it back, or `rethread delete {id}` discards it"),
        ),
        _ => (
            format!("these sessions vanished from {agent_title} unexpectedly; only their backups are left"),
            "`rethread restore ID` puts one back, or `rethread delete ID…` discards them".to_owned(),
        ),
    };
    let fix = Fix::Advice(advice);
    Finding { kind: FindingKind::Vanished, agent: Some(file.agent), full_id: Some(id), message, fix }
}
