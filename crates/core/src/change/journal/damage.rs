//! Reading journal entries that may be damaged, so that each costs only itself.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{FORMAT, IMAGES, Journal, OPERATION, Operation, State};
use crate::change::step::Step;
use crate::change::{At, ChangeError, Changer, Result, unless_missing};

/// The summary of an operation whose record is unreadable.
const UNKNOWN_SUMMARY: &str = "unknown operation";
const MARKER_EXTENSION: &str = "incomplete";

impl Journal {
    /// Returns the path of the file that exists while the entry `id` is being created or removed.
    ///
    /// It tells an entry that a crash left without a record from one that has lost its record.
    pub(super) fn get_incomplete_marker(&self, id: &str) -> PathBuf {
        self.folder.join(id).with_extension(MARKER_EXTENSION)
    }

    /// Deletes the markers that crashes left. The caller holds the journal's lock.
    pub(super) fn delete_incomplete_markers(&self) -> Result<()> {
        for entry in fs::read_dir(&self.folder).at(&self.folder)? {
            let path = entry.at(&self.folder)?.path();
            if path.extension().is_some_and(|extension| extension == MARKER_EXTENSION) {
                unless_missing(fs::remove_file(&path)).at(&path)?;
            }
        }
        Ok(())
    }

    /// Reads the entry `id`. Returns `None` if it is being created or removed, and fails if its format is newer.
    pub(super) fn read_operation(&self, id: &str) -> Result<Option<Operation>> {
        let mut record = self.read_record(id)?;
        if record.is_none() {
            if self.get_incomplete_marker(id).exists() && !self.path(id, OPERATION).exists() {
                return Ok(None);
            }
            // Another process may have completed the entry since the first read.
            record = self.read_record(id)?;
        }
        let Some(mut operation) = record else { return self.describe_unreadable_entry(id) };
        if operation.is_running() && !operation.erases && !self.is_undo_data_intact(&operation) {
            // Another process may have ended the operation and dropped its data in the meantime.
            let Some(current) = self.read_record(id)? else { return Ok(None) };
            operation = if current.is_running() { Operation { state: State::Damaged, ..current } } else { current };
        }
        Ok(Some(operation))
    }

    /// Returns `None` if `operation.json` is missing or damaged.
    fn read_record(&self, id: &str) -> Result<Option<Operation>> {
        let path = self.path(id, OPERATION);
        let content = match fs::read(&path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            content => content.at(&path)?,
        };
        let operation = serde_json::from_slice::<Operation>(&content).ok();
        let format = match &operation {
            Some(operation) => Some(operation.format.into()),
            None => serde_json::from_slice::<Value>(&content).ok().and_then(|record| record["format"].as_u64()),
        };
        if format > Some(FORMAT.into()) {
            return Err(ChangeError::Refused(format!("{} is from a newer rethread; upgrade to go on", path.display())));
        }
        Ok(operation.filter(|operation| operation.id == id))
    }

    /// Returns a placeholder that is dated by the entry's directory, or `None` if there is no such directory.
    fn describe_unreadable_entry(&self, id: &str) -> Result<Option<Operation>> {
        let directory = self.folder.join(id);
        let Some(metadata) = fs::metadata(&directory).ok().filter(fs::Metadata::is_dir) else { return Ok(None) };
        let modified: Timestamp = metadata.modified().at(&directory)?.try_into().unwrap_or_default();
        let record = json!({
            "format": FORMAT, "id": id, "at": modified, "summary": UNKNOWN_SUMMARY,
            "state": State::Done, "erases": false, "subjects": [],
        });
        Ok(Some(Operation { state: State::Damaged, ..serde_json::from_value(record).at(&directory)? }))
    }

    /// Returns whether any file of `operation` is damaged. It reads all of its undo data.
    pub fn is_damaged(&self, operation: &Operation) -> bool {
        operation.state == State::Damaged || (self.has_undo_data(operation) && !self.is_undo_data_intact(operation))
    }

    fn is_undo_data_intact(&self, operation: &Operation) -> bool {
        let Ok((script, images)) = self.script(operation) else { return false };
        let pack_path = self.path(&operation.id, IMAGES);
        let mut required_images = script.stages.iter().flatten().flat_map(Step::images);
        required_images.all(|image| images.copy(image, io::sink(), &pack_path).is_ok())
    }

    /// Deletes the undo data of the entry `id` if it is damaged, and gives it a valid record as a final operation.
    pub fn repair_entry(&self, id: &str, _lock: &Changer) -> Result<()> {
        let Some(operation) = self.read_operation(id)?.filter(|operation| self.is_damaged(operation)) else {
            return Ok(());
        };
        let state = match self.read_record(id)? {
            Some(record) if record.is_running() => State::Abandoned,
            Some(record) => record.state,
            None => State::Done,
        };
        self.drop_undo_data(id)?;
        self.save(&Operation { state, ..operation })
    }
}
