//! Why a request failed. Each variant carries the facts; a front words the hint.

use std::path::PathBuf;

use crate::agents::LaunchError;
use crate::agents::upkeep::OpenSession;
use crate::change::ChangeError;
use crate::listing::Listed;
use crate::llm::LlmError;
use crate::problem::Problem;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the settings in {}: {detail}", path.display())]
    Settings { path: PathBuf, detail: String },
    #[error("{name:?} is not a setting{}", meant.map(|meant| format!("; did you mean {meant}?")).unwrap_or_default())]
    UnknownKey { name: String, meant: Option<&'static str> },
    #[error("{key}: {detail}")]
    WrongValue { key: String, detail: String },
    #[error("cannot read kiro-session's exclusions in {0}")]
    KiroSessionSettings(Problem),
    #[error("cannot use the data in {}: {detail}", path.display())]
    Data { path: PathBuf, detail: String },
    #[error("{} was written by a newer rethread", .0.display())]
    NewerData(PathBuf),
    #[error("{0:?} is not a tag: it is empty")]
    EmptyTag(String),
    #[error("cannot use the cache: {0}")]
    Cache(Box<dyn std::error::Error + Send + Sync>),
    #[error("no session has the id {0:?}")]
    UnknownId(String),
    #[error("{} sessions have an id that starts with {prefix:?}", candidates.len())]
    AmbiguousId { prefix: String, candidates: Vec<Listed> },
    #[error("no session was held in {}", .0.display())]
    NoSessionHere(PathBuf),
    #[error("session {id} is no longer in {}", place.display())]
    Vanished { id: String, place: PathBuf },
    #[error(transparent)]
    Store(#[from] Problem),
    #[error("the folder of session {id} is gone: {}", dir.display())]
    DirectoryGone { id: String, dir: PathBuf },
    #[error("the folder of session {id} is not on this machine: {}", dir.display())]
    NoFolderForCopy { id: String, dir: PathBuf },
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error(transparent)]
    Change(#[from] ChangeError),
    #[error("{}", .0.iter().map(|open| format!("session {} is open {}", open.id, open.sign)).collect::<Vec<_>>().join("; "))]
    SessionsOpen(Vec<OpenSession>),
    #[error("cannot use {}: {detail}", path.display())]
    Bundle { path: PathBuf, detail: String },
    #[error("another process has just moved {}; run the command again", .0.display())]
    BundleMoved(PathBuf),
    #[error("there is no operation {0:?}")]
    UnknownOperation(String),
    #[error("cannot use the model {name}: {detail}")]
    Model { name: String, detail: String },
    #[error("cannot download the {name} model: {detail}")]
    Download { name: &'static str, detail: String },
    #[error("the {name} model is not downloaded, and HF_HUB_OFFLINE is set")]
    Offline { name: &'static str },
    #[error("session {id} has no topic {number}")]
    UnknownTopic { id: String, number: usize },
    #[error("there is no turn {number}: session {id} has {count}")]
    UnknownTurn { id: String, number: usize, count: usize },
    #[error("session {0} has no turn")]
    NoTurns(String),
    #[error("no LLM is available for session {0}")]
    NoLlm(String),
    #[error("{provider}: {cause}")]
    Llm { provider: String, cause: LlmError },
    #[error("cannot write {}: {detail}", path.display())]
    Unwritable { path: PathBuf, detail: String },
    #[error("cannot sync: {0}")]
    Sync(String),
    #[error("the query is longer than the limit of {limit} characters")]
    QueryTooLong { limit: usize },
}

impl Error {
    pub(crate) fn cache(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Cache(cause.into())
    }
}

impl From<tantivy::TantivyError> for Error {
    fn from(cause: tantivy::TantivyError) -> Self {
        Self::cache(cause)
    }
}
