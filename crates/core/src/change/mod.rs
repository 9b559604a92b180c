//! The only code that writes to an agent's data.
//!
//! A [`Plan`] is a list of steps, each with the state that it expects and the state that it leaves. Applying one
//! writes both to the journal, then runs the steps stage by stage. A step that finds its result already there does
//! nothing, so after a crash the open stage can simply be run again, forwards or backwards.

use std::io;
use std::path::{Path, PathBuf};

use crate::problem::Problem;

mod apply_files;
mod apply_rows;
mod fields;
mod holds;
mod images;
mod journal;
mod kind;
mod mentions;
mod merge;
mod overlay;
mod plan;
mod plan_files;
mod rows;
mod run;
mod step;
#[cfg(test)]
mod tests;
#[cfg(test)]
pub(crate) mod trial;

pub use fields::Fields;
pub use holds::Hold;
pub use journal::{Journal, Operation, State, UNDO_DAYS};
pub use kind::OperationKind;
pub use mentions::Mentions;
pub use merge::{Sharing, json_like};
pub use plan::{Plan, Subject};
pub use rows::{Cell, RowEditor, Table};
pub use run::Changer;
pub(crate) use run::check_fault;

pub type Result<T, E = ChangeError> = std::result::Result<T, E>;

/// A command, and the variables that it is run with.
#[derive(Debug, Clone, Copy)]
pub struct SetUp {
    pub argv: &'static [&'static str],
    pub env: &'static [(&'static str, &'static str)],
}

#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    /// Something is not as a step expects it, so the step would discard somebody's work.
    #[error("{} {what}", path.display())]
    Conflict { path: PathBuf, what: String },
    #[error("cannot change {}: {cause}", path.display())]
    Failed { path: PathBuf, cause: String },
    /// Says why this is not done, and what to do instead.
    #[error("{0}")]
    Refused(String),
    /// Only the agent's own client can make its store. `set_up` has the installed one do that, and nothing else.
    #[error("{advice}")]
    NoStore { advice: String, set_up: Option<SetUp> },
    #[error(transparent)]
    Store(#[from] Problem),
    #[error("operation {id} ({summary}) did not finish")]
    Unfinished { id: String, summary: String },
    #[error("operation {id} stopped halfway: {cause}")]
    Stopped { id: String, cause: Box<ChangeError> },
}

impl ChangeError {
    pub fn conflict(path: &Path, what: impl Into<String>) -> Self {
        Self::Conflict { path: path.to_owned(), what: what.into() }
    }

    pub fn failed(path: &Path, cause: impl ToString) -> Self {
        Self::Failed { path: path.to_owned(), cause: cause.to_string() }
    }

    pub fn changed(path: &Path) -> Self {
        Self::conflict(path, "has changed in the meantime")
    }
}

/// Names the file in an error from the system or from SQLite.
trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: std::error::Error> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| ChangeError::failed(path, cause))
    }
}

pub(crate) fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
