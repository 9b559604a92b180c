//! The record of every operation, and the data to finish it or take it back.
//!
//! Each has a folder in `journal/` with `operation.json`, and while it can be undone `script.json` and `images`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::images::{Images, PackIndex};
use super::plan::{Plan, Script, Subject};
use super::step::Step;
use super::{At, ChangeError, OperationKind, Result, unless_missing};
use crate::erasure::DataPath;
use crate::platform;
use crate::roots::Roots;

mod damage;

const FORMAT: u32 = 1;
pub const UNDO_DAYS: i64 = 30;
const OPERATION: &str = "operation.json";
const SCRIPT: &str = "script.json";
const IMAGES: &str = "images";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Operation {
    format: u32,
    /// A number, counted from 1.
    pub id: String,
    pub at: Timestamp,
    pub summary: String,
    pub state: State,
    pub erases: bool,
    pub undoes: Option<String>,
    pub subjects: Vec<Subject>,
    /// Missing in the entries of release 1.
    #[serde(default)]
    kind: Option<OperationKind>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// The stages before this one are done, and any part of this one may be.
    Running {
        stage: usize,
    },
    Done,
    /// It crashed and was taken back.
    Reverted,
    /// It crashed, and later work is in the way of both finishing it and taking it back. Its data is kept.
    Abandoned,
    /// Its record is unreadable, or it crashed and the data to finish it is unreadable. This state is never stored.
    #[serde(skip)]
    Damaged,
}

impl Operation {
    pub fn kind(&self) -> OperationKind {
        self.kind.clone().unwrap_or_else(|| OperationKind::from_version_1_summary(&self.summary))
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Running { .. })
    }

    pub fn is_undone(&self, all: &[Self]) -> bool {
        let undoes_it = |other: &Self| other.undoes.as_ref() == Some(&self.id) && other.state == State::Done;
        self.state == State::Reverted || all.iter().any(|other| undoes_it(other) && !other.is_undone(all))
    }
}

#[derive(Debug, Clone)]
pub struct Journal {
    pub(super) folder: PathBuf,
}

impl Journal {
    pub fn of(roots: &Roots) -> Self {
        Self { folder: DataPath::Journal.locate(roots) }
    }

    /// Newest first.
    pub fn operations(&self) -> Result<Vec<Operation>> {
        let numbers = self.numbers()?.into_iter().rev();
        numbers.filter_map(|number| self.read_operation(&number.to_string()).transpose()).collect()
    }

    fn numbers(&self) -> Result<Vec<u64>> {
        let entries = unless_missing(fs::read_dir(&self.folder)).at(&self.folder)?.into_iter().flatten().flatten();
        let mut numbers: Vec<_> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn path(&self, id: &str, file: &str) -> PathBuf {
        self.folder.join(id).join(file)
    }

    pub fn exists(&self) -> bool {
        self.folder.exists()
    }

    pub fn has_undo_data(&self, operation: &Operation) -> bool {
        self.path(&operation.id, SCRIPT).exists() || self.path(&operation.id, IMAGES).exists()
    }

    /// The plan that takes a finished operation back.
    pub fn inverse(&self, operation: &Operation) -> Result<Plan> {
        let (script, images) = self.script(operation)?;
        let mut plan =
            Plan::from_script(format!("undo {}: {}", operation.id, operation.summary), script.inverse(), images);
        (plan.undoes, plan.subjects) = (Some(operation.id.clone()), operation.subjects.clone());
        Ok(plan)
    }

    pub fn former_dirs(&self, operation: &Operation) -> Result<BTreeSet<PathBuf>> {
        Ok(self.script(operation)?.0.former_dirs)
    }

    pub(super) fn script(&self, operation: &Operation) -> Result<(Script, Images)> {
        let path = self.path(&operation.id, SCRIPT);
        if operation.state == State::Damaged {
            return Err(ChangeError::failed(&path, "the journal entry is damaged"));
        }
        let (script, index): (Script, PackIndex) = parse(&fs::read(&path).at(&path)?, &path)?;
        Ok((script, Images::in_pack(&self.path(&operation.id, IMAGES), index)))
    }

    /// All that is needed to go either way is on disk before the operation is. Returns where its images now are.
    pub(super) fn begin(&self, plan: &Plan, script: &Script, now: Timestamp) -> Result<(Operation, Images)> {
        let id = match &plan.operation_id {
            Some(id) => id.clone(),
            None => self.numbers()?.last().map_or(1, |last| last + 1).to_string(),
        };
        let operation = Operation {
            format: FORMAT,
            id,
            at: Timestamp::from_second(now.as_second()).unwrap_or(now),
            summary: plan.summary.clone(),
            state: State::Running { stage: 0 },
            erases: plan.erases,
            undoes: plan.undoes.clone(),
            subjects: plan.subjects.clone(),
            kind: Some(plan.kind.clone()),
        };
        let write = || -> Result<Images> {
            let folder = self.folder.join(&operation.id);
            let marker = self.get_incomplete_marker(&operation.id);
            platform::write_private(&marker, "").at(&marker)?;
            platform::create_private_dir(&folder).at(&folder)?;
            let mut images = plan.images.clone();
            if !plan.erases {
                let (pack, wanted) = (folder.join(IMAGES), script.stages.iter().flatten().flat_map(Step::images));
                let index = write_synced(&pack, |out| plan.images.pack(wanted, out, &pack))?;
                write_json(&folder.join(SCRIPT), &(script, &index))?;
                images = Images::in_pack(&pack, index);
            }
            self.save(&operation)?;
            fs::remove_file(&marker).at(&marker)?;
            self.folder.ancestors().take(3).try_for_each(|folder| platform::sync_folder(folder).at(folder))?;
            Ok(images)
        };
        let images = write().inspect_err(|_| {
            if plan.operation_id.is_none() {
                _ = self.discard(&operation.id);
            }
        })?;
        Ok((operation, images))
    }

    pub(super) fn save(&self, operation: &Operation) -> Result<()> {
        let path = self.path(&operation.id, OPERATION);
        let draft = path.with_extension("new");
        write_json(&draft, operation)?;
        fs::rename(&draft, &path).and_then(|()| platform::sync_folder(&self.folder.join(&operation.id))).at(&path)
    }

    /// Leaves no trace of the operation.
    pub(super) fn discard(&self, id: &str) -> Result<()> {
        let folder = self.folder.join(id);
        let marker = self.get_incomplete_marker(id);
        unless_missing(fs::rename(folder.join(OPERATION), &marker))
            .and_then(|_| unless_missing(fs::remove_dir_all(&folder)))
            .and_then(|_| unless_missing(fs::remove_file(&marker)))
            .map(drop)
            .at(&folder)
    }

    pub(super) fn drop_undo_data(&self, id: &str) -> Result<()> {
        let remove = |path: PathBuf| unless_missing(fs::remove_file(&path)).map(drop).at(&path);
        [SCRIPT, IMAGES].into_iter().try_for_each(|file| remove(self.path(id, file)))
    }

    pub fn is_expired(operation: &Operation, now: Timestamp) -> bool {
        !operation.is_running() && now.duration_since(operation.at) > SignedDuration::from_hours(24 * UNDO_DAYS)
    }

    /// Deletes what a crash left of an operation that never began, or of undo data that was being deleted.
    pub(super) fn delete_incomplete_files(&self) -> Result<()> {
        for number in self.numbers()? {
            let id = number.to_string();
            if !self.path(&id, SCRIPT).exists() && self.path(&id, IMAGES).exists() {
                self.drop_undo_data(&id)?;
            }
        }
        let unborn = self
            .numbers()?
            .into_iter()
            .map(|number| number.to_string())
            .filter(|id| !self.path(id, OPERATION).exists() && self.get_incomplete_marker(id).exists());
        unborn.into_iter().try_for_each(|id| self.discard(&id))?;
        self.delete_incomplete_markers()
    }
}

fn parse<T: DeserializeOwned>(content: &[u8], path: &Path) -> Result<T> {
    Ok(serde_json::from_slice(content).map_err(|error| crate::read::json::invalid(path, &error))?)
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_synced(path, |out| serde_json::to_writer(out, value).at(path))
}

fn write_synced<T>(path: &Path, write: impl FnOnce(&mut BufWriter<File>) -> Result<T>) -> Result<T> {
    let mut out =
        BufWriter::with_capacity(256 << 10, platform::private_file().create(true).truncate(true).open(path).at(path)?);
    let written = write(&mut out)?;
    out.flush().and_then(|()| out.get_ref().sync_all()).at(path)?;
    Ok(written)
}
