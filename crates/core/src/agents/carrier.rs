//! Carrying sessions out of an agent and into it. Whatever is written is first a [`Native`], and then installed.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::Place;
use super::json_settings::JsonDialect;
use super::native::Native;
use super::upkeep::{Scene, Stored};
use crate::change::{Plan, Result};
use crate::roots::Roots;
use crate::session::Session;

/// What a new session is called, and where it is held.
#[derive(Debug, Clone, Copy)]
pub struct Draft<'a> {
    /// `None` for a fresh one, in the agent's own form.
    pub id: Option<&'a str>,
    pub title: &'a str,
    pub dir: &'a Path,
}

/// The provider and the model that a session last used, as its agent names them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SessionModel {
    pub provider: String,
    /// `None` if only the provider was recorded.
    pub model: Option<String>,
    /// A preset of the model, such as a reasoning effort.
    pub variant: Option<String>,
}

/// A new session, and what the user should know that it lacks.
#[derive(Debug, Clone)]
pub struct Made {
    pub native: Native,
    pub notes: Vec<String>,
}

/// When an agent deletes a session by itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Retention {
    /// `None` where the user has turned it off.
    pub days: Option<u32>,
    /// The agent keeps only a number of sessions, so one of any age may be deleted.
    pub has_count_limit: bool,
    /// The setting that lengthens it, and its file.
    pub setting: String,
}

impl Retention {
    /// The number of days from which a retention counts as unlimited, for an agent that has no value for "never".
    pub const MIN_UNLIMITED_DAYS: u32 = 3650;
}

/// The JSON setting that disables an agent's session expiry.
pub struct ExpirySetting {
    /// The names of the nested objects, followed by that of the setting.
    pub key: &'static [&'static str],
    pub dialect: JsonDialect,
    /// Returns the value that `setup` writes.
    pub disabled_value: fn() -> Value,
    /// Returns whether a value disables expiry. A missing setting is null.
    pub is_disabled: fn(&Value) -> bool,
    /// Returns the user settings file that applies to the sessions in an agent home.
    pub locate_file: fn(&Path, &Roots) -> PathBuf,
    /// Lists the managed settings files, and those of the given project directories, that take precedence.
    pub list_override_files: fn(&Roots, &[&Path]) -> Vec<PathBuf>,
}

/// Gives every file and row of one stored copy, exactly, and nothing of any other session or login.
pub type Packing = Box<dyn Fn(&Stored) -> Result<Native> + Send + Sync>;

pub trait Carrier: Sync {
    /// For the sessions of one place. What they share, such as a listing of it, is read once.
    fn packing(&self, place: &Place) -> Result<Packing>;

    /// A new session with these turns, counted from 0 and ascending, in the agent's own records. Nothing of the other
    /// turns comes along. It is made from a packed session, so a kept copy serves as well as a stored one.
    fn extract(&self, source: &Native, turns: &[usize], draft: Draft<'_>, scene: &Scene<'_>) -> Result<Made>;

    /// A new session with this one's current turns, for the client that is installed.
    ///
    /// `source` is the session that the turns come from, if that is of this agent. The new one then keeps its model.
    fn compose(&self, session: &Session, source: Option<&Native>, draft: Draft<'_>, scene: &Scene<'_>) -> Result<Made>;

    /// Plans to put a session, and after it its sub-agent runs, into the agent's current home, each with its
    /// directory, so that the client lists and continues it and does not expire it at once. They are untrusted: only
    /// paths and rows that are the session's own are written, and nothing is overwritten.
    fn install(&self, sessions: &[(&Native, &Path)], scene: &Scene<'_>, plan: &mut Plan) -> Result<()>;

    /// `None` unless this is a file that the agent, or a tool for it, saves sessions in.
    fn import(&self, _saved: &str, _: &Scene<'_>) -> Option<Result<Vec<Native>>> {
        None
    }

    /// How much text a history may hold and still leave the model room to work.
    fn history_characters(&self) -> usize;

    /// `None` for an agent that never expires sessions.
    fn retention(&self, _home: &Path) -> Option<Retention> {
        None
    }

    /// Returns the setting that disables session expiry, or `None` for an agent that never expires sessions.
    fn expiry_setting(&self) -> Option<&'static ExpirySetting> {
        None
    }

    /// The time that [`Self::retention`] counts from.
    fn aged_since(&self, session: &Stored) -> Timestamp {
        session.updated_at
    }

    /// Whether a rule other than [`Self::retention`] may have made the agent delete this session of `home` and `dir`.
    fn may_be_swept(&self, _: &Native, _home: &Path, _dir: Option<&Path>, _now: Timestamp) -> bool {
        false
    }
}
