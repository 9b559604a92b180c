//! Writing and verifying backups.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::days_to_duration;
use super::retention::RecordedRetentions;
use crate::agents::upkeep::Stored;
use crate::agents::{self, Agent};
use crate::app::Rethread;
use crate::app::packer::Packer;
use crate::bundle::{self, Bundle, BundleFile, BundleState, BundleStore, Packed};
use crate::change::{ChangeError, Subject};
use crate::erasure::{DataPath, read_json_state, write_json_state};
use crate::error::{Error, Result};
use crate::index::snapshot::Entry;
use crate::problem::{Problem, ProblemKind};
use crate::session::Detail;

/// The number of days before its expiry from which a session counts as expiring.
const WARNING_DAYS: u32 = 7;
/// How often the background worker verifies every backup.
const VERIFICATION_INTERVAL: SignedDuration = SignedDuration::from_hours(24);

/// When [`Rethread::update_backups`] tests the checksums of the existing backups.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verification {
    Always,
    Daily,
}

/// The outcome of the last complete update. It is part of the cache.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct BackupStatus {
    /// The result of `hash_sources_without_backup`. While it stays the same, another update would change nothing.
    remaining_sources: u64,
    verified_at: Option<Timestamp>,
    /// Why a session could not be backed up, by its id.
    pub failures: BTreeMap<String, String>,
}

/// The outcome of one update.
#[derive(Default)]
struct UpdateReport {
    written_count: usize,
    failures: BTreeMap<String, String>,
}

impl Rethread {
    /// Brings the backups of `keep.agents` up to date, oldest session first, until `is_cancelled` returns true. A damaged
    /// backup is written again. Returns the number of backups written.
    pub fn update_backups(
        &mut self,
        verification: Verification,
        is_cancelled: &(dyn Fn() -> bool + Sync),
    ) -> Result<usize> {
        // The process may have waited for a redaction to finish since it read the rules.
        self.follow_rules()?;
        let old_status = self.read_backup_status();
        let is_verification_due = verification == Verification::Always
            || old_status.verified_at.is_none_or(|time| self.now().duration_since(time).abs() >= VERIFICATION_INTERVAL);
        let mut report = UpdateReport::default();
        for agent in agents::ALL {
            if self.is_backed_up(agent) {
                self.back_up_sessions(agent, |_| true, is_verification_due, is_cancelled, &mut report)?;
            } else {
                self.delete_redundant_backups(agent)?;
            }
        }
        if !is_cancelled() {
            let status = BackupStatus {
                remaining_sources: self.hash_sources_without_backup(),
                verified_at: if is_verification_due { Some(self.now()) } else { old_status.verified_at },
                failures: report.failures,
            };
            if status != old_status {
                write_json_state(&DataPath::BackupStatus.locate(self.roots()), &status)?;
            }
        }
        Ok(report.written_count)
    }

    /// Backs up the sessions that `agent` may delete when it starts.
    pub(in crate::app) fn back_up_expiring(&mut self, agent: &'static dyn Agent) -> Result<()> {
        if !self.is_backed_up(agent) {
            return Ok(());
        }
        let now = self.now();
        let is_expiring = |stored: &Stored| expires_soon(agent, stored, now);
        self.back_up_sessions(agent, is_expiring, false, &|| false, &mut UpdateReport::default())
    }

    /// Backs up the session `id`, which replaces one whose backup is about to be erased.
    pub(in crate::app) fn back_up_successor(&mut self, id: &str) -> Result<()> {
        let Some(agent) = self.entry(id).ok().map(|entry| entry.agent).filter(|agent| self.is_backed_up(*agent)) else {
            return Ok(());
        };
        self.back_up_sessions(agent, |stored| stored.id == id, false, &|| false, &mut UpdateReport::default())
    }

    /// Backs up the subagent sessions of `parent_id`, whatever `keep.agents` says. Fails if one cannot be backed up.
    pub(in crate::app) fn back_up_subagents(&mut self, parent_id: &str) -> Result<()> {
        let Ok(parent) = self.entry(parent_id) else { return Ok(()) };
        let agent = parent.agent;
        let ids: HashSet<_> = self.with_runs(parent).iter().map(|entry| entry.summary.id.clone()).collect();
        let mut report = UpdateReport::default();
        self.back_up_sessions(agent, |stored| ids.contains(&stored.id), false, &|| false, &mut report)?;
        match report.failures.pop_first() {
            Some((id, cause)) => Err(ChangeError::Refused(format!("cannot back up session {id}: {cause}")).into()),
            None => Ok(()),
        }
    }

    /// Copies the trash bundles of `subjects` to the backups, before an undo removes them from the trash.
    pub(in crate::app) fn back_up_trashed(&self, subjects: &[Subject]) -> Result<()> {
        let bundle_store = self.bundle_store();
        for file in bundle_store.list_for_ids(subjects.iter().map(|subject| &subject.id)) {
            if file.state == BundleState::Trash && self.is_backed_up(file.agent) {
                bundle_store.copy_to_state(&file, BundleState::Backup)?;
            }
        }
        Ok(())
    }

    /// Returns whether a session lacks a backup that the last update has not tried to write. It is so when the process
    /// that indexed the session started no worker, or the worker was stopped.
    pub(in crate::app) fn has_pending_backups(&self) -> bool {
        let remaining_sources = self.hash_sources_without_backup();
        remaining_sources != 0 && remaining_sources != self.read_backup_status().remaining_sources
    }

    pub(super) fn read_backup_status(&self) -> BackupStatus {
        read_json_state(&DataPath::BackupStatus.locate(self.roots()))
    }

    /// Returns the sum of the fingerprints of the listed sources that have no current backup.
    fn hash_sources_without_backup(&self) -> u64 {
        let mut sum = 0_u64;
        for agent in agents::ALL.into_iter().filter(|agent| self.is_backed_up(*agent)) {
            let backups = self.bundle_store().list_in_state(agent, BundleState::Backup);
            for entry in self.list_sessions_without_backup(agent, &backups) {
                sum = sum.wrapping_add(entry.record.fingerprint);
            }
        }
        sum
    }

    /// Lists the sessions that `agent` has and of which `backups` has no current one, newest first.
    pub(super) fn list_sessions_without_backup(&self, agent: &dyn Agent, backups: &[BundleFile]) -> Vec<Entry<'_>> {
        let fingerprints: HashSet<_> = backups.iter().map(|backup| backup.fingerprint).collect();
        let mut entries = Vec::new();
        for entry in self.index.snapshot.entries() {
            let is_own = entry.agent.name() == agent.name() && entry.shelf.is_live();
            if is_own && !fingerprints.contains(&entry.record.fingerprint) {
                entries.push(entry);
            }
        }
        entries
    }

    fn back_up_sessions(
        &mut self,
        agent: &'static dyn Agent,
        is_selected: impl Fn(&Stored) -> bool,
        verifies: bool,
        is_cancelled: &(dyn Fn() -> bool + Sync),
        report: &mut UpdateReport,
    ) -> Result<()> {
        let backups = self.bundle_store().list_in_state(agent, BundleState::Backup);
        let is_intact =
            |backup: &&BundleFile| !verifies || is_cancelled() || backup.has_valid_checksum().unwrap_or(true);
        let intact_backups: Vec<_> = backups.par_iter().filter(is_intact).cloned().collect();
        // A session that another machine erased gets no backup.
        let erased_ids = self.index.world.store.erased()?;
        let mut entries = self.list_sessions_without_backup(agent, &intact_backups);
        entries.retain(|entry| !erased_ids.contains(&entry.summary.id) && is_selected(&entry.stored()));
        if entries.is_empty() {
            return Ok(());
        }
        let mut retentions = RecordedRetentions::read(self.roots());
        self.record_retentions(agent, &mut retentions);
        retentions.write(self.roots())?;

        let backups_by_session = group_by_id_hash(&backups);
        let packer = Packer::new(self, agent);
        let back_up_entry = |entry: &Entry<'_>| {
            let older = backups_by_session.get(BundleStore::hash_id(&entry.summary.id).as_str());
            self.back_up_session(entry, older.map_or(&[], Vec::as_slice), &packer)
        };
        let pending = entries.iter().rev().par_bridge().filter(|_| !is_cancelled());
        let outcomes: Vec<_> = pending.map(|entry| (entry, back_up_entry(entry))).collect();
        let mut problems = Vec::new();
        for (Entry { shelf, summary, .. }, outcome) in outcomes {
            let detail = match outcome {
                Ok(None) => continue,
                Ok(Some(omitted_files)) => {
                    report.written_count += 1;
                    if omitted_files.is_empty() {
                        continue;
                    }
                    format!("the backup of {} lacks {}: it would exceed 2 GiB", summary.id, omitted_files.join(", "))
                }
                Err(error @ Error::Data { .. }) => return Err(error),
                Err(error) => {
                    report.failures.insert(summary.id.clone(), error.to_string());
                    format!("cannot back up {}: {error}", summary.id)
                }
            };
            problems.push(Problem::new(ProblemKind::Unreadable, &shelf.place.path, detail));
        }
        self.note(problems);
        Ok(())
    }

    /// Writes a verified backup of `entry` in place of the `older` ones. Returns the side files that it omits, or `None`
    /// if the session has nothing to back up.
    fn back_up_session(
        &self,
        entry: &Entry<'_>,
        older: &[&BundleFile],
        packer: &Packer<'_>,
    ) -> Result<Option<Vec<String>>> {
        let Some(mut packed) = packer.cleared(entry)? else { return Ok(None) };
        let agent_copy = if packed.partial && !older.is_empty() { Some(packer.exact(entry)?) } else { None };
        let redundant = self.keep_versions_with_lost_turns(older, &mut packed, agent_copy.as_ref())?;
        let Some(session) = packed.parse_session(entry.agent, Detail::Prose, &self.roots().scratch_dir())? else {
            let path = entry.shelf.place.path.join(&entry.record.key);
            return Err(bundle::unusable(&path, "its files do not read back as this session"));
        };
        let transcript = &session.transcript;
        if transcript.opening.is_empty() && transcript.turns.is_empty() && transcript.rewound.is_empty() {
            return Ok(None);
        }
        let omitted_files = packed.native.omitted_files.clone();
        let bundle_store = self.bundle_store();
        let bundle = Bundle::new(entry.agent, vec![packed], self.now());
        let encoded = bundle_store.encode(&bundle, BundleState::Backup, entry.record.fingerprint)?;
        bundle_store.write(&encoded, entry.agent.carrier().aged_since(&entry.stored()))?;
        for file in redundant.into_iter().filter(|file| file.path != encoded.path) {
            file.delete()?;
        }
        Ok(Some(omitted_files))
    }

    /// Makes each of `older` that has a turn which `newer` lacks an earlier version. Returns the others, which may be
    /// deleted once `newer` is stored; `newer` takes over the side files that only they have.
    ///
    /// `agent_copy` is the session with its redacted turns. If that has the turns, the agent has lost none.
    pub(in crate::app) fn keep_versions_with_lost_turns<'a>(
        &self,
        older: &[&'a BundleFile],
        newer: &mut Packed,
        agent_copy: Option<&Packed>,
    ) -> Result<Vec<&'a BundleFile>> {
        let temp_directory = self.roots().scratch_dir();
        let mut redundant = Vec::new();
        for &file in older {
            let packed = match file.load() {
                Ok(Some(packed)) => packed,
                Ok(None) => {
                    redundant.push(file);
                    continue;
                }
                Err(Error::BundleMoved(_)) => continue,
                Err(error) => return Err(error),
            };
            if newer.contains_turns_of(&packed, file.agent, &temp_directory)? {
                newer.adopt_side_files(packed);
                redundant.push(file);
                continue;
            }
            let result = match agent_copy {
                Some(copy) if copy.contains_turns_of(&packed, file.agent, &temp_directory)? => {
                    let bundle_store = self.bundle_store();
                    bundle_store
                        .describe_as_version(file)
                        .and_then(|version| bundle_store.move_to_versions(file, &version))
                }
                _ => self.keep_as_version(file, &packed),
            };
            if !matches!(result, Err(Error::BundleMoved(_))) {
                result?;
            }
        }
        Ok(redundant)
    }

    /// Deletes the backups of an agent that is not in `keep.agents`, where the agent has all of their turns.
    fn delete_redundant_backups(&self, agent: &'static dyn Agent) -> Result<()> {
        let backups = self.bundle_store().list_in_state(agent, BundleState::Backup);
        if backups.is_empty() {
            return Ok(());
        }
        let backups_by_session = group_by_id_hash(&backups);
        let packer = Packer::new(self, agent);
        for entry in self.index.snapshot.entries().filter(|entry| entry.agent == agent && entry.shelf.is_live()) {
            if let Some(own) = backups_by_session.get(BundleStore::hash_id(&entry.summary.id).as_str())
                && let Ok(mut live) = packer.exact(&entry)
            {
                self.keep_versions_with_lost_turns(own, &mut live, None)?
                    .into_iter()
                    .try_for_each(BundleFile::delete)?;
            }
        }
        Ok(())
    }
}

fn group_by_id_hash(files: &[BundleFile]) -> HashMap<&str, Vec<&BundleFile>> {
    let mut groups = HashMap::<_, Vec<_>>::default();
    for file in files {
        groups.entry(file.id_hash.as_str()).or_default().push(file);
    }
    groups
}

/// Returns whether `agent` will delete `stored` within [`WARNING_DAYS`].
pub(super) fn expires_soon(agent: &dyn Agent, stored: &Stored, now: Timestamp) -> bool {
    let Some(days) = agent.carrier().retention(&stored.place.path).and_then(|retention| retention.days) else {
        return false;
    };
    now.duration_since(agent.carrier().aged_since(stored)) >= days_to_duration(days.saturating_sub(WARNING_DAYS))
}
