//! Slow work, done by `enrich` or by the background worker, and never by both at once.

use std::ffi::OsStr;

use super::Rethread;
use crate::error::Result;
use crate::index::{Shift, vectors};
use crate::progress::Progress;

impl Rethread {
    /// For work that the user asked for. A background worker gives way to it.
    pub fn shift(&self) -> Result<Shift> {
        self.index.shift()
    }

    /// For the background worker. `None` if another run is at it.
    pub fn background_shift(&self) -> Result<Option<Shift>> {
        self.index.background_shift()
    }

    /// Whether to start the worker: it is allowed, none is running, and a session has changed since the last call
    /// or still lacks its backup.
    pub fn take_background_work(&mut self) -> bool {
        let has_news = std::mem::take(&mut self.index.has_news);
        self.settings().background
            && self.roots().var("RETHREAD_BACKGROUND") != Some(OsStr::new("0"))
            && (has_news || self.has_pending_backups())
            && !self.index.is_on_shift()
    }

    /// Reads every session again, into an empty cache.
    pub fn rebuild(&mut self, _: &Shift) -> Result<()> {
        vectors::remove(&vectors::path(self.roots())).map_err(crate::Error::cache)?;
        let problems = self.index.rebuild()?;
        self.note(problems);
        Ok(())
    }

    /// Spares the next search in tool output the reading. Returns how many sessions were read.
    pub fn index_tool_output(&mut self, shift: &Shift) -> Result<usize> {
        let sessions = self.index.scan_tool_output(shift);
        (self.index.world.observer)(Progress::Finished);
        sessions
    }
}
