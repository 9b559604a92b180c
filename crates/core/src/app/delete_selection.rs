//! Resolving the ids of a `delete` command, across the list, the trash and the journal.

use std::cell::LazyCell;

use foldhash::{HashMap, HashSet};

use super::Rethread;
use super::erasure::list_deletions;
use super::trash::{TrashEntry, resolve_trash_id};
use crate::bundle::{BundleFile, BundleState};
use crate::change::{ChangeError, Subject};
use crate::error::{Error, Result};
use crate::index::snapshot::Entry;
use crate::privacy::ID_PREFIX;

/// Where several ids are given, a shorter prefix is refused.
const MIN_BATCH_PREFIX_LENGTH: usize = 4;

/// What the ids of a `delete` command name, with all subagent sessions below them.
#[derive(Default)]
pub(super) struct Selection<'a> {
    pub listed: Vec<Entry<'a>>,
    /// Sessions that only the trash has.
    pub trashed: Vec<TrashEntry>,
    /// Earlier versions that were named by themselves.
    pub versions: Vec<TrashEntry>,
    /// Sessions without a readable copy. A damaged bundle, undo data or the agent's prompt history may have their text.
    pub unreadable: Vec<Subject>,
}

impl Selection<'_> {
    pub fn collect_session_ids(&self) -> HashSet<String> {
        let mut ids: HashSet<_> = self.listed.iter().map(|entry| entry.summary.id.clone()).collect();
        ids.extend(self.trashed.iter().map(|entry| entry.session_id.clone()));
        ids.extend(self.unreadable.iter().map(|subject| subject.id.clone()));
        ids
    }
}

impl Rethread {
    /// Resolves `ids`. Without `is_permanent`, what expires already is not selected.
    pub(super) fn select_for_deletion(&self, ids: &[String], is_permanent: bool) -> Result<Selection<'_>> {
        let mut selection = Selection::default();
        let trash = LazyCell::new(|| self.read_trash());
        for id in ids {
            match self.entry(id) {
                // In `delete 7c1e4b52 2`, the number is more likely a turn or topic than a second session.
                Ok(entry) if ids.len() > 1 && id.trim().len() < MIN_BATCH_PREFIX_LENGTH.min(entry.summary.id.len()) => {
                    let message =
                        format!("{id:?} is too short beside other ids; to delete {0}, write {0}", entry.short_id());
                    return Err(ChangeError::Refused(message).into());
                }
                Ok(entry) => selection.listed.push(entry),
                Err(Error::UnknownId(_)) => match select_from_trash(&trash, id, is_permanent, &mut selection) {
                    Err(Error::UnknownId(_)) if is_permanent => selection.unreadable.extend(self.find_unreadable(id)?),
                    result => result?,
                },
                Err(error) => return Err(error),
            }
        }
        if is_permanent {
            selection.listed.extend(self.kept_branches(&selection.collect_session_ids())?);
        }
        self.select_subagents(&mut selection, is_permanent);
        self.select_predecessor_versions(&mut selection, is_permanent)?;
        let mut seen_rows = HashSet::default();
        selection.listed.retain(|entry| seen_rows.insert(entry.row()));
        let mut seen_paths = HashSet::default();
        selection.trashed.retain(|entry| seen_paths.insert(entry.file.path.clone()));
        selection.versions.retain(|entry| seen_paths.insert(entry.file.path.clone()));
        Ok(selection)
    }

    /// Adds every subagent session below the selected ones. A parent may be listed and its child in the trash, or the
    /// reverse, because agents expire them separately.
    fn select_subagents<'a>(&'a self, selection: &mut Selection<'a>, is_permanent: bool) {
        let mut listed_by_parent = HashMap::<&String, Vec<Entry<'_>>>::default();
        for entry in self.index.snapshot.entries().filter(|entry| entry.summary.is_subagent()) {
            if let Some(parent) = &entry.summary.parent {
                listed_by_parent.entry(&parent.id).or_default().push(entry);
            }
        }
        let mut trashed_by_parent = HashMap::<String, Vec<BundleFile>>::default();
        let is_selectable = |state: BundleState| state.is_in_trash() && (is_permanent || !state.expires());
        for file in self.bundle_store().list_where(is_selectable) {
            if let Some(parent_id) = file.read_parent_id() {
                trashed_by_parent.entry(parent_id).or_default().push(file);
            }
        }
        let mut pending_ids = Vec::from_iter(selection.collect_session_ids());
        while let Some(parent_id) = pending_ids.pop() {
            for entry in listed_by_parent.remove(&parent_id).unwrap_or_default() {
                pending_ids.push(entry.summary.id.clone());
                selection.listed.push(entry);
            }
            for entry in self.read_trash_files(&trashed_by_parent.remove(&parent_id).unwrap_or_default()) {
                pending_ids.push(entry.session_id.clone());
                selection.trashed.push(entry);
            }
        }
    }

    /// Adds the earlier versions of the sessions that the selected ones have replaced, as in `redact --source`, where
    /// nothing else is left of those.
    fn select_predecessor_versions(&self, selection: &mut Selection<'_>, is_permanent: bool) -> Result<()> {
        let mut predecessors: HashMap<_, _> = self.index.world.store.list_successors()?.into_iter().collect();
        let mut pending_ids = Vec::from_iter(selection.collect_session_ids());
        while let Some(id) = pending_ids.pop() {
            let Some(predecessor_id) = predecessors.remove(&id) else { continue };
            let mut files = self.bundle_store().list_for_ids([&predecessor_id]);
            if self.entry(&predecessor_id).is_err() && files.iter().all(|file| file.state.is_version()) {
                files.retain(|file| is_permanent || !file.state.expires());
                selection.versions.extend(self.read_trash_files(&files));
                pending_ids.push(predecessor_id);
            }
        }
        Ok(())
    }

    /// Finds the deleted session that `query` names, after its trash has expired or been damaged.
    fn find_unreadable(&self, query: &str) -> Result<Vec<Subject>> {
        let query = query.trim().to_owned();
        let operations = self.journal().operations()?;
        let mut subjects = Vec::new();
        for (id, deletion) in list_deletions(&operations) {
            if id == query || (query.len() >= ID_PREFIX && id.starts_with(&query)) {
                subjects.extend(deletion.subjects.iter().filter(|subject| subject.id == id).cloned());
            }
        }
        if subjects.is_empty() {
            let files = self.bundle_store().list_for_ids([&query]);
            subjects.extend(files.first().map(|file| Subject::of_new(file.agent, &query)));
        }
        // An excluded session is in the catalog, and must not be taken for a deleted one.
        let excluded_ids = self.index.snapshot.catalogue.excluded_ids();
        let ids: HashSet<_> = subjects.iter().map(|subject| subject.id.as_str()).collect();
        if ids.len() != 1 || !ids.is_disjoint(&excluded_ids) {
            return Err(Error::UnknownId(query));
        }
        Ok(subjects)
    }
}

/// Adds what `id` names in `trash` to `selection`.
fn select_from_trash(trash: &[TrashEntry], id: &str, is_permanent: bool, selection: &mut Selection<'_>) -> Result<()> {
    let mut matches = resolve_trash_id(trash, id)?.into_iter();
    let Some(entry) = matches.find(|entry| is_permanent || !entry.file.state.expires()) else {
        let message = format!("{id} is in the trash already; `delete {id} --permanent` erases it now");
        return Err(ChangeError::Refused(message).into());
    };
    if id.contains('@') {
        selection.versions.push(entry.clone());
    } else {
        selection.trashed.push(entry.clone());
    }
    Ok(())
}
