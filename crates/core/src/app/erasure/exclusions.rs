//! Enforcing `privacy.exclude_dirs` and `privacy.exclude_sessions`, however they were set.

use std::collections::BTreeSet;
use std::path::PathBuf;

use foldhash::HashSet;
use rayon::prelude::*;

use super::{Erasure, read_unfiltered_copy};
use crate::agents::upkeep::FindingKind;
use crate::app::{Notice, Rethread};
use crate::bundle::{BundleFile, BundleState, Packed};
use crate::erasure::{EraseReason, MaintenanceState};
use crate::error::Result;
use crate::index::catalogue::{Record, Shelf};
use crate::privacy::Gate;
use crate::read::files::fingerprint;
use crate::repair::{Finding, Fix};
use crate::settings::PrivacySettings;

const ONLY_COPY_MESSAGE: &str = "an exclusion hides sessions of which rethread has the only copy";
const ONLY_COPY_ADVICE: &str =
    "set the exclusion again with `rethread config … --yes` to erase them, or remove the exclusion to see them";

/// A bundle that the privacy settings hide, and whose turns no agent has.
pub(super) struct ExcludedCopy {
    /// The session's id, with `@HASH` appended for an earlier version.
    pub id: String,
    session_id: String,
    started_by: Option<String>,
    pub directory: Option<PathBuf>,
    file: BundleFile,
}

impl ExcludedCopy {
    fn is_excluded_by(&self, filter: &Gate) -> bool {
        is_excluded_by(filter, &self.session_id, self.started_by.as_deref(), self.directory.as_deref())
    }
}

fn is_excluded_by(filter: &Gate, id: &str, started_by: Option<&str>, directory: Option<&std::path::Path>) -> bool {
    filter.excludes_id(id)
        || started_by.is_some_and(|parent_id| filter.excludes_id(parent_id))
        || directory.is_some_and(|directory| filter.excludes_dir(directory))
}

impl Rethread {
    /// Returns whether the privacy settings hide the session in `packed`.
    pub(in crate::app) fn is_excluded(&self, packed: &Packed) -> bool {
        let (filter, id) = (&self.index.world.gate, &packed.native.id);
        is_excluded_by(filter, id, packed.started_by.as_deref(), packed.dir.as_deref())
            || (filter.excludes_anything() && self.find_excluded_record(id).is_some())
    }

    fn find_excluded_record(&self, id: &str) -> Option<(&Shelf, &Record)> {
        self.index.snapshot.catalogue.shelves.iter().find_map(|store| {
            let record = store.records.iter().find(|record| record.excluded_id() == Some(id))?;
            Some((store, record))
        })
    }

    /// Returns whether `filter` excludes the directory that an earlier version's session has been relinked to.
    fn is_session_excluded_by(&self, filter: &Gate, version: &ExcludedCopy) -> bool {
        let Some((store, record)) = self.find_excluded_record(&version.session_id) else { return false };
        let stored = read_unfiltered_copy(version.file.agent, &store.place, &record.key);
        stored.and_then(|stored| stored.dir).is_some_and(|directory| filter.excludes_dir(&directory))
    }

    /// Erases the data of excluded sessions, if the rules or the sessions that they cover have changed since the last
    /// time. An only copy is never erased; with `reports_only_copies`, a notice names it.
    pub(in crate::app) fn enforce_exclusions(&mut self, reports_only_copies: bool) -> Result<()> {
        let PrivacySettings { exclude_dirs, exclude_sessions, .. } = &self.settings().privacy;
        if exclude_dirs.is_empty() && exclude_sessions.is_empty() {
            return MaintenanceState::update(self.roots(), |state| {
                state.enforced_exclusions = None;
                state.enforced_excluded_ids.clear();
            });
        }
        let state = MaintenanceState::read(self.roots());
        let rules_hash = Some(fingerprint((exclude_dirs, exclude_sessions)));
        // `delete_dirs` erases its own sessions, and only once it is confirmed.
        let records = self.index.snapshot.catalogue.records().filter(|record| !record.is_condemned());
        let mut excluded_ids: BTreeSet<_> = records.filter_map(Record::excluded_id).map(String::from).collect();
        let mut only_copies = Vec::new();
        if rules_hash == state.enforced_exclusions {
            if excluded_ids.is_subset(&state.enforced_excluded_ids) {
                return Ok(());
            }
            excluded_ids.extend(state.enforced_excluded_ids.iter().cloned());
        } else {
            only_copies = self.list_only_copies_under(&self.build_exclusion_filter());
            excluded_ids.extend(only_copies.iter().map(|copy| copy.session_id.clone()));
            excluded_ids.extend(exclude_sessions.iter().cloned());
            excluded_ids.extend(self.list_excluded_journal_subjects()?);
        }
        // An operation on a session that was excluded already, such as a relink, can still be undone.
        let new_ids: HashSet<_> = excluded_ids.difference(&state.enforced_excluded_ids).cloned().collect();
        let erasure = Erasure::of_subjects(EraseReason::Exclusion, &new_ids);
        let notes = self.list_lost_undo_notes(&erasure)?;
        self.erase_local_data(&erasure)?;
        self.notices.extend(notes.into_iter().map(Notice::Note));
        only_copies.retain(|copy| new_ids.contains(&copy.session_id));
        if reports_only_copies && !only_copies.is_empty() {
            let ids: Vec<_> = only_copies.iter().map(|copy| copy.id.as_str()).collect();
            let warning = format!("{ONLY_COPY_MESSAGE}: {}; {ONLY_COPY_ADVICE}", ids.join(", "));
            self.notices.push(Notice::Warning(warning));
        }
        MaintenanceState::update(self.roots(), |state| {
            state.enforced_exclusions = rules_hash;
            state.enforced_excluded_ids = excluded_ids;
        })
    }

    /// Lists the sessions that the journal names and that are excluded by id. Some exist only in its undo data.
    fn list_excluded_journal_subjects(&self) -> Result<Vec<String>> {
        let subjects = self.journal().operations()?.into_iter().flat_map(|operation| operation.subjects);
        Ok(subjects.map(|subject| subject.id).filter(|id| self.index.world.gate.excludes_id(id)).collect())
    }

    /// Returns a filter of the exclusions alone, without `delete_dirs`.
    fn build_exclusion_filter(&self) -> Gate {
        Gate::new(&PrivacySettings { delete_dirs: Vec::new(), ..self.settings().privacy.clone() }, self.roots())
    }

    /// Lists the only copies, and the bundles in the trash, that any privacy setting hides.
    pub(super) fn list_excluded_only_copies(&self) -> Vec<ExcludedCopy> {
        self.list_only_copies_under(&self.index.world.gate)
    }

    /// Lists the only copies, and the bundles in the trash, that `filter` excludes, sorted by id.
    fn list_only_copies_under(&self, filter: &Gate) -> Vec<ExcludedCopy> {
        if !filter.excludes_anything() {
            return Vec::new();
        }
        let read_copy = |file: BundleFile| {
            let Packed { dir, started_by, native, .. } = file.load().ok()??;
            Some(ExcludedCopy {
                id: file.format_id(&native.id),
                session_id: native.id,
                started_by,
                directory: dir,
                file,
            })
        };
        let files = self.bundle_store().list_where(|state| state != BundleState::Backup);
        let mut copies: Vec<_> = files.into_par_iter().filter_map(read_copy).collect();
        copies.retain(|copy| copy.is_excluded_by(filter) || self.is_session_excluded_by(filter, copy));
        copies.sort_by(|left, right| left.id.cmp(&right.id));
        copies
    }

    /// Lists the ids of the sessions and versions that `settings` exclude, and of which rethread has the only copy.
    pub(in crate::app) fn list_only_copy_ids(&self, settings: &PrivacySettings) -> Vec<String> {
        let copies = self.list_only_copies_under(&Gate::new(settings, self.roots()));
        copies.into_iter().map(|copy| copy.id).collect()
    }

    /// Erases the excluded only copies with these `ids`, which the user has agreed to.
    pub(in crate::app) fn erase_only_copies(&mut self, ids: &[String]) -> Result<()> {
        let mut copies = self.list_excluded_only_copies();
        copies.retain(|copy| ids.contains(&copy.id));
        let files: Vec<_> = copies.iter().map(|copy| copy.file.clone()).collect();
        self.erase_bundles(EraseReason::PermanentDelete, &files, copies.into_iter().map(|copy| copy.session_id))?;
        self.refresh()
    }

    /// Returns a `doctor` finding for each only copy that an exclusion hides and that does not expire.
    pub(in crate::app) fn diagnose_exclusions(&self) -> Vec<Finding> {
        let mut copies = self.list_only_copies_under(&self.build_exclusion_filter());
        copies.retain(|copy| !copy.file.state.expires() && copy.started_by.is_none());
        let describe_copy = |copy: ExcludedCopy| Finding {
            kind: FindingKind::PrivacyRule,
            agent: Some(copy.file.agent),
            full_id: Some(copy.id),
            message: ONLY_COPY_MESSAGE.to_owned(),
            fix: Fix::Advice(ONLY_COPY_ADVICE.to_owned()),
        };
        copies.into_iter().map(describe_copy).collect()
    }
}
