//! The kept copies of one agent, read like one more home.

use std::path::PathBuf;

use super::Bundle;
use crate::agents::{Agent, Source, Store};
use crate::change::ChangeError;
use crate::problem::{Problem, ProblemKind};
use crate::read::files::{self, fingerprint};
use crate::session::{Detail, Session};

pub const KEPT_LAYOUT: &str = "kept by rethread";

pub struct KeptStore {
    pub agent: &'static dyn Agent,
    pub folder: PathBuf,
    /// Where a bundle is laid out to be read.
    pub scratch: PathBuf,
}

impl Store for KeptStore {
    fn list(&self, problems: &mut Vec<Problem>) -> Result<Vec<Source>, Problem> {
        let entries = files::entries(&self.folder, problems).into_iter();
        let source =
            |entry: files::Entry| Some(Source { fingerprint: fingerprint(entry.stamp(problems)?), key: entry.name });
        Ok(entries.filter_map(source).collect())
    }

    fn read(&self, key: &str, detail: Detail, _: &mut Vec<Problem>) -> Result<Option<Session>, Problem> {
        let path = self.folder.join(key);
        files::open(&path)?;
        let packed =
            Bundle::load(&path).map_err(|error| Problem::damaged(&path, error.to_string()))?.sessions.remove(0);
        let mut session = packed.session(self.agent, detail, &self.scratch).map_err(|error| {
            let kind = if matches!(error, ChangeError::Failed { .. }) {
                ProblemKind::Unreadable
            } else {
                ProblemKind::Damaged
            };
            Problem::new(kind, &path, error.to_string())
        })?;
        session.transcript.turns = packed.numbered(session.transcript.turns);
        Ok(Some(session))
    }
}
