//! What went wrong with one file or store. The run goes on, and the front reports these together.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Never quotes a transcript: a problem does not pass the privacy gate.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{}: {detail}", path.display())]
pub struct Problem {
    pub kind: ProblemKind,
    #[serde(with = "crate::platform::any_path")]
    pub path: PathBuf,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProblemKind {
    /// Not there. For a whole store that is normal, and no proof that its sessions are gone.
    Absent,
    /// Locked or forbidden: worth trying again on the next run.
    Unreadable,
    /// The bytes are wrong, and stay so until the file changes.
    Damaged,
    /// Perhaps healthy, but in a layout that we do not know.
    UnknownLayout,
    /// In a layout that we know and do not read. It is said once, and `doctor` keeps naming it.
    Unsupported,
}

impl Problem {
    pub fn new(kind: ProblemKind, path: &Path, detail: impl Into<String>) -> Self {
        Self { kind, path: path.to_owned(), detail: detail.into() }
    }

    pub fn absent(path: &Path) -> Self {
        Self::new(ProblemKind::Absent, path, "not there")
    }

    pub fn damaged(path: &Path, detail: impl Into<String>) -> Self {
        Self::new(ProblemKind::Damaged, path, detail)
    }

    pub fn unknown_layout(path: &Path, what: &str) -> Self {
        let detail = format!("unknown layout ({what}); a newer rethread may read it");
        Self::new(ProblemKind::UnknownLayout, path, detail)
    }

    pub fn io(path: &Path, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::absent(path),
            io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => Self::damaged(path, error.to_string()),
            _ => Self::new(ProblemKind::Unreadable, path, format!("cannot be read: {error}")),
        }
    }
}
