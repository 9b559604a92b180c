//! Describing a change. Building a plan reads, and writes nothing.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::holds::Hold;
use super::images::Images;
use super::overlay::Overlay;
use super::rows::{RowChange, RowEditor};
use super::step::{Step, Touched};
use super::{At, OperationKind, Result};
use crate::agents::{Agent, Place};

/// A stored session that an operation is about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    pub agent: String,
    pub id: String,
    pub layout: String,
    pub place: PathBuf,
    pub key: String,
}

impl Subject {
    /// A session that the operation adds, and that is found by its id from then on.
    pub fn of_new(agent: &dyn Agent, id: &str) -> Self {
        Self {
            agent: agent.name().to_owned(),
            id: id.to_owned(),
            layout: String::new(),
            place: PathBuf::new(),
            key: String::new(),
        }
    }

    pub fn place(&self) -> Place {
        Place::new(&self.layout, &self.place)
    }
}

/// What the journal stores of a plan, beside its images.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Script {
    /// The steps of one stage touch different files. A stage is on disk before the next begins.
    pub stages: Vec<Vec<Step>>,
    pub holds: Vec<Hold>,
    /// Made first.
    pub new_folders: BTreeSet<PathBuf>,
    /// Removed last, if they are empty.
    pub emptied_folders: BTreeSet<PathBuf>,
    /// The images are kept only until the operation has ended.
    #[serde(default)]
    pub is_final: bool,
    /// Where its sessions were held before, and so where undo would put them.
    pub former_dirs: BTreeSet<PathBuf>,
}

impl Script {
    pub fn inverse(&self) -> Self {
        Self {
            stages: self.stages.iter().rev().map(|stage| stage.iter().filter_map(Step::inverse).collect()).collect(),
            holds: self.holds.clone(),
            new_folders: self.emptied_folders.clone(),
            emptied_folders: self.new_folders.clone(),
            is_final: self.is_final,
            former_dirs: BTreeSet::new(),
        }
    }
}

/// Steps that are added after [`Self::begin`] form a chain, which [`Self::then`] puts in order. Chains run side by
/// side, but steps that touch the same file always run in the order in which they were added.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    /// One line for `history`. It outlives the undo data, so it never quotes a transcript or a title.
    pub summary: String,
    /// What will happen, for the user to agree to.
    pub lines: Vec<String>,
    /// What else the user should know, such as a place that cannot be cleared.
    pub notes: Vec<String>,
    /// The plan is refused while one of these is open.
    pub subjects: Vec<Subject>,
    pub kind: OperationKind,
    /// The id of the running erasure that this plan completes. `None` starts a new operation.
    pub(crate) operation_id: Option<String>,
    /// The old and the new id of each copy that gets an id of its own.
    pub(crate) new_ids: Vec<(String, String)>,
    pub(super) erases: bool,
    pub(super) undoes: Option<String>,
    pub(super) images: Images,
    pub(super) overlay: Overlay,
    pub(super) outline: Script,
    pub(super) steps: Vec<(usize, Step)>,
    /// The one step that changes a database or a shared file.
    pub(super) shared: HashMap<PathBuf, usize>,
    held: HashSet<Hold>,
    touched: Touched,
    stage: usize,
    /// Where a chain begins.
    first_stage: usize,
}

impl Plan {
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..Self::default() }
    }

    /// It keeps no before-images and cannot be undone. After a crash it is planned again from its subjects, so a
    /// session's traces must go before the session that leads to them.
    pub fn erasing(summary: impl Into<String>) -> Self {
        Self { erases: true, ..Self::new(summary) }
    }

    pub fn is_undo(&self) -> bool {
        self.undoes.is_some()
    }

    pub fn erases(&self) -> bool {
        self.erases
    }

    /// For a plan that handles text which we may not hold. It survives a crash as any other, but cannot be undone.
    pub fn keep_no_undo_data(&mut self) {
        self.outline.is_final = true;
    }

    pub(crate) fn set_former_dirs(&mut self, dirs: BTreeSet<PathBuf>) {
        self.outline.former_dirs = dirs;
    }

    pub fn can_be_undone(&self) -> bool {
        !self.erases && !self.outline.is_final
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.outline.emptied_folders.is_empty()
    }

    /// Starts a chain, as a rule one session's.
    pub fn begin(&mut self) -> &mut Self {
        self.stage = self.first_stage;
        self
    }

    /// What follows in this chain runs once what came before is on disk.
    pub fn then(&mut self) -> &mut Self {
        self.stage += 1;
        self
    }

    /// What follows runs once all chains so far are on disk.
    pub fn last(&mut self) -> &mut Self {
        let stages = self.steps.iter().map(|(stage, _)| *stage).filter(|&stage| stage != usize::MAX);
        self.stage = stages.max().map_or(0, |last| last + 1);
        self
    }

    /// As [`Self::last`], for the chains that begin later too.
    pub fn barrier(&mut self) -> &mut Self {
        self.first_stage = self.last().stage;
        self
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn hold(&mut self, hold: Hold) {
        if self.held.insert(hold.clone()) {
            self.outline.holds.push(hold);
        }
    }

    /// Removes a folder at the end, if it is empty by then.
    pub fn remove_if_empty(&mut self, folder: &Path) {
        self.outline.emptied_folders.extend(folder.is_dir().then(|| folder.to_owned()));
    }

    /// All that a plan changes in one database is one transaction. `edit` sees the rows as they are now, without
    /// the plan's earlier changes.
    pub fn rows<T>(
        &mut self,
        database: &Path,
        edit: impl FnOnce(&mut RowEditor<'_>) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let mut changes = Vec::new();
        let erases = self.erases;
        let opened = crate::read::sqlite::Database::new(database);
        let outcome =
            opened.read(|connection| Ok(edit(&mut RowEditor::new(connection, &mut changes, erases))))?.at(database)?;
        if !changes.is_empty() {
            self.add_rows(database, changes);
        }
        Ok(outcome)
    }

    fn add_rows(&mut self, database: &Path, mut more: Vec<RowChange>) {
        match self.shared_step(database) {
            Some(Step::Rows { changes, .. }) => changes.append(&mut more),
            _ => self.push_shared(database, Step::Rows { database: database.to_owned(), changes: more }),
        }
    }

    /// In a plan that erases: rebuilds the database at the end. If it is in use, that is reported and is no failure.
    pub fn scrub(&mut self, database: &Path) {
        let scrub = Step::Scrub { database: database.to_owned() };
        if self.erases && !self.steps.iter().any(|(_, step)| *step == scrub) {
            self.steps.push((usize::MAX, scrub));
        }
    }

    pub(super) fn push(&mut self, step: Step) {
        self.stage = self.stage.max(self.touched.last_stage(&step).map_or(0, |last| last + 1));
        self.touched.note(&step, self.stage);
        self.steps.push((self.stage, step));
    }

    pub(super) fn push_shared(&mut self, path: &Path, step: Step) {
        self.shared.insert(path.to_owned(), self.steps.len());
        self.push(step);
    }

    /// It waits for the last chain that adds to it.
    pub(super) fn shared_step(&mut self, path: &Path) -> Option<&mut Step> {
        let (stage, step) = &mut self.steps[*self.shared.get(path)?];
        self.stage = self.stage.max(*stage);
        *stage = self.stage;
        self.touched.note(step, *stage);
        Some(step)
    }

    pub(super) fn script(&self) -> Script {
        let mut steps: Vec<_> = self.steps.iter().collect();
        steps.sort_by_key(|(stage, _)| *stage);
        let stages = steps
            .chunk_by(|one, other| one.0 == other.0)
            .map(|stage| stage.iter().map(|(_, step)| step.clone()).collect());
        Script { stages: stages.collect(), ..self.outline.clone() }
    }

    pub(super) fn from_script(summary: String, mut script: Script, images: Images) -> Self {
        let stages = std::mem::take(&mut script.stages).into_iter().enumerate();
        let steps = stages.flat_map(|(stage, steps)| steps.into_iter().map(move |step| (stage, step))).collect();
        Self { steps, outline: script, images, ..Self::new(summary) }
    }

    /// Each step in words, for those who want to see every file.
    pub fn describe_steps(&self) -> Vec<String> {
        let words = |step: &Step| match step {
            Step::File { path, before: None, .. } => format!("create {}", path.display()),
            Step::File { path, after: None, .. } => format!("remove {}", path.display()),
            Step::File { path, .. } => format!("edit {}", path.display()),
            Step::Tail { path, adds, .. } => {
                format!("{} {}", if *adds { "append to" } else { "shorten" }, path.display())
            }
            Step::Move { from, to } => format!("move {} to {}", from.display(), to.display()),
            Step::Require { path, .. } => format!("check {}", path.display()),
            Step::Rows { database, .. } => format!("change rows in {}", database.display()),
            Step::Wipe { path } => format!("erase {}", path.display()),
            Step::Scrub { database } => format!("rebuild {}", database.display()),
        };
        self.script().stages.iter().flatten().map(words).collect()
    }
}
