//! The one owner of erasure. Every trigger describes an [`Erasure`], and [`get_action`] decides what each store does.

use std::fs;

use foldhash::HashSet;

use super::Rethread;
use crate::bundle::BundleFile;
use crate::change::{Mentions, Operation, Plan, check_fault, unless_missing};
use crate::erasure::{Action, DataPath, DataStore, EraseReason, LockMode, delete_temp_files, get_action};
use crate::error::{Error, Result};
use crate::read::files;
use crate::topics::digest_files;

mod agent_data;
mod automatic;
#[cfg(test)]
mod contract_tests;
mod delete_dirs;
mod exclusions;
mod expiry;
mod purge;
mod redactions;

pub(super) use agent_data::{AgentErasure, read_unfiltered_copy};
pub(super) use expiry::list_deletions;
pub use purge::OnlyCopies;

/// A request to erase rethread's own data of some sessions.
pub(super) struct Erasure<'a> {
    pub reason: EraseReason,
    pub ids: &'a HashSet<String>,
    /// Finds the erased text in the undo data of operations on other sessions.
    pub text: Mentions,
    /// The bundles to erase. `None` means every bundle of `ids`.
    pub bundles: Option<&'a [BundleFile]>,
}

impl<'a> Erasure<'a> {
    /// Describes the erasure of whole sessions. A file that sessions share, such as a prompt history, has the id beside
    /// the text, so the ids find it in undo data.
    pub fn of_sessions(reason: EraseReason, ids: &'a HashSet<String>) -> Self {
        Self { reason, ids, text: Mentions::of(ids.iter().map(String::as_str)), bundles: None }
    }

    /// Describes an erasure that spares the undo data of operations on other sessions.
    pub fn of_subjects(reason: EraseReason, ids: &'a HashSet<String>) -> Self {
        Self { reason, ids, text: Mentions::of([]), bundles: None }
    }
}

impl Rethread {
    /// Applies `erasure` to every store. It is idempotent. The caller refreshes afterwards, which compacts the index.
    pub(super) fn erase_local_data(&self, erasure: &Erasure<'_>) -> Result<()> {
        for store in DataStore::ALL {
            check_fault()?;
            match get_action(store, erasure.reason) {
                Action::Keep | Action::Refresh => {}
                Action::Erase => self.erase_from_store(store, erasure)?,
                Action::Rewrite => self.rewrite_redacted_bundles(erasure.ids)?,
                Action::Clear => self.clear_store(store)?,
            }
        }
        Ok(())
    }

    fn erase_from_store(&self, store: DataStore, erasure: &Erasure<'_>) -> Result<()> {
        let database = &self.index.world.store;
        let is_erased = |id: &str| erasure.ids.contains(id);
        match store {
            DataStore::SearchIndex => self.request_index_compaction(erasure.ids),
            DataStore::Digests => digest_files::forget(self.roots(), is_erased).map_err(Error::cache),
            DataStore::Topics => database.forget_topics(is_erased),
            DataStore::Labels => database.forget_labels(is_erased),
            DataStore::SyncOrigins => database.forget_arrivals(is_erased),
            DataStore::UndoData => self.delete_undo_data(self.match_undo_data(erasure.ids, &erasure.text)),
            DataStore::Bundles => match erasure.bundles {
                Some(files) => files.iter().try_for_each(BundleFile::delete),
                None => {
                    let mut files = self.bundle_store().list_for_ids(erasure.ids);
                    // A parent's id must resolve for as long as one of its subagent sessions is left.
                    files.sort_by_cached_key(|file| file.read_parent_id().is_none());
                    files.iter().try_for_each(BundleFile::delete)
                }
            },
            DataStore::SecretLocators => {
                let ids = self.select_ids_without_copy(erasure.ids.iter().cloned(), &[]);
                database.delete_secret_locators(|id| ids.contains(id))
            }
            DataStore::TempFiles
            | DataStore::Directories
            | DataStore::AuxiliaryCache
            | DataStore::Bookkeeping
            | DataStore::AgentFiles => unreachable!("{store:?} has no data by session"),
        }
    }

    fn clear_store(&self, store: DataStore) -> Result<()> {
        let database = &self.index.world.store;
        match store {
            DataStore::SearchIndex => self.index.with_exclusive_access(|| self.delete_paths_of(store)),
            DataStore::Digests | DataStore::AuxiliaryCache => self.delete_paths_of(store),
            DataStore::TempFiles => self.delete_stale_temp_files(LockMode::Wait),
            DataStore::SyncOrigins => {
                database.update_received(&[], &Vec::from_iter(&database.received()?))?;
                database.forget_arrivals(|_| true)
            }
            DataStore::UndoData => self.delete_undo_data(|_| true),
            DataStore::Bundles => self.bundle_store().delete_all(),
            DataStore::Topics
            | DataStore::Labels
            | DataStore::SecretLocators
            | DataStore::Directories
            | DataStore::Bookkeeping
            | DataStore::AgentFiles => unreachable!("{store:?} is never cleared"),
        }
    }

    /// Deletes the files and directories that hold only `store`, with their half-written replacements.
    fn delete_paths_of(&self, store: DataStore) -> Result<()> {
        for entry in files::entries(&self.roots().cache_dir(), &mut Vec::new()) {
            let path = entry.path();
            if DataPath::find_owner(&path, self.roots()).is_some_and(|owner| owner.stores() == [store]) {
                let result = if entry.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
                unless_missing(result).map_err(|error| Error::cache(format!("{}: {error}", path.display())))?;
            }
        }
        Ok(())
    }

    /// Makes the next refresh erase the terms and vectors of deleted documents. An excluded session never had any.
    fn request_index_compaction(&self, ids: &HashSet<String>) -> Result<()> {
        let excluded_ids = self.index.snapshot.catalogue.excluded_ids();
        if ids.iter().all(|id| excluded_ids.contains(id.as_str())) { Ok(()) } else { self.index.order_scrub() }
    }

    /// Deletes the unpacked and half-written bundles that killed processes have left.
    fn delete_stale_temp_files(&self, mode: LockMode) -> Result<()> {
        let roots = self.roots();
        let temp_directory = DataPath::TempFiles.locate(roots);
        let list_unpacked =
            || files::entries(&temp_directory, &mut Vec::new()).iter().map(files::Entry::path).collect();
        delete_temp_files(&DataPath::TempFilesLock.locate(roots), mode, list_unpacked)
            .map_err(|error| Error::cache(format!("{}: {error}", temp_directory.display())))?;
        delete_temp_files(&DataPath::BundlesLock.locate(roots), mode, || self.bundle_store().list_temp_files())
            .map_err(|error| Error::Data { path: DataPath::Bundles.locate(roots), detail: error.to_string() })
    }

    fn delete_undo_data(&self, predicate: impl Fn(&Operation) -> bool) -> Result<()> {
        if self.journal().exists() {
            self.changer()?.delete_undo_data(predicate)?;
        }
        Ok(())
    }

    /// Returns a note for each operation that `erasure` would make final.
    pub(super) fn list_lost_undo_notes(&self, erasure: &Erasure<'_>) -> Result<Vec<String>> {
        let journal = self.journal();
        let operations = journal.operations()?;
        let holds_erased_text = self.match_undo_data(erasure.ids, &erasure.text);
        let mut notes = Vec::new();
        for operation in &operations {
            let can_undo = journal.has_undo_data(operation) && !operation.erases && !operation.is_undone(&operations);
            if can_undo && holds_erased_text(operation) {
                let Operation { id, summary, .. } = operation;
                notes.push(format!("Operation {id} ({summary}) loses its undo data, which may hold this text."));
            }
        }
        Ok(notes)
    }

    /// Adds the notes of [`Self::list_lost_undo_notes`] to `plan`.
    pub(super) fn note_lost_undo(&self, erasure: &Erasure<'_>, plan: &mut Plan) -> Result<()> {
        for note in self.list_lost_undo_notes(erasure)? {
            plan.note(note);
        }
        Ok(())
    }

    /// Returns a predicate for whether an operation's undo data may hold the sessions `ids` or `text`.
    fn match_undo_data(&self, ids: &HashSet<String>, text: &Mentions) -> impl Fn(&Operation) -> bool {
        // A subagent session may lie among the files of its parent.
        let entries = self.index.snapshot.entries();
        let subagents = entries.filter(|entry| entry.summary.is_subagent() && ids.contains(&entry.summary.id));
        let parent_ids: HashSet<_> = subagents.filter_map(|subagent| subagent.parent()).collect();
        move |operation| {
            operation.subjects.iter().any(|subject| ids.contains(&subject.id) || parent_ids.contains(&subject.id))
                || text.in_operation(&self.journal(), operation)
        }
    }
}
