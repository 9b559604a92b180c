//! What the three readers share while they put a session together.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::crew;
use super::time::Time;
use crate::problem::{Problem, ProblemKind};
use crate::read::Recorder;
use crate::read::files::{self, Stamp};
use crate::session::{Detail, Session};

pub const PLACEHOLDER_TITLE: &str = "New Session";

pub struct Chat {
    pub recorder: Recorder,
    pub detail: Detail,
    newest: Option<Timestamp>,
    opens_with_preamble: bool,
}

impl Chat {
    pub fn new(detail: Detail) -> Self {
        Self { recorder: Recorder::default(), detail, newest: None, opens_with_preamble: false }
    }

    pub fn saw(&mut self, time: Time) {
        self.newest = self.newest.max(time.0);
    }

    pub fn prompt(&mut self, id: Option<&str>, at: Time, text: String) {
        self.saw(at);
        let request = crew::request(&text).map(str::to_owned);
        self.opens_with_preamble |= request.is_some() && self.recorder.turn_count() == 0;
        self.recorder.prompt(id, at.0, request.unwrap_or(text));
    }

    /// The first of `paths` that exists gives the time where Kiro recorded none.
    pub fn finish(self, id: &str, title: Option<&str>, dir: Option<&str>, paths: &[&Path]) -> Session {
        // Kiro cuts a title from the start of the first prompt, so it can be all preamble.
        let is_injected =
            |title: &str| crew::opens_preamble(title) || (self.opens_with_preamble && title.starts_with('['));
        let title = title.map(str::trim).filter(|title| !title.is_empty() && *title != PLACEHOLDER_TITLE);
        let modified = || paths.iter().find_map(|path| Stamp::of(path)).map(|stamp| stamp.modified);
        Session {
            id: id.to_owned(),
            title: title.filter(|title| !is_injected(title)).map(str::to_owned),
            dir: dir.filter(|dir| !dir.is_empty()).map(PathBuf::from),
            updated_at: self.newest.or_else(modified).unwrap_or_default(),
            transcript: self.recorder.finish(),
            ..Session::default()
        }
    }
}

/// One of a session's files, any of which may be missing or damaged. One that cannot be read just now fails the
/// session: without its directory, say, it would slip past the user's exclusions.
pub fn optional<T>(file: Result<T, Problem>, problems: &mut Vec<Problem>) -> Result<Option<T>, Problem> {
    match file {
        Err(problem) if problem.kind == ProblemKind::Unreadable => Err(problem),
        file => Ok(files::unless_absent(file, problems)),
    }
}
