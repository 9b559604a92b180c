//! The agents. Each has a folder that alone knows its formats; the rest of the crate sees only these traits.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::problem::Problem;
use crate::processes::Process;
use crate::read::files::Stamp;
use crate::roots::Roots;
use crate::session::{Detail, Session};

mod activity;
pub mod carrier;
mod claude;
mod codex;
mod compose;
#[cfg(test)]
mod contract;
#[cfg(test)]
mod extract_tests;
mod folders;
mod gemini;
mod headless;
pub mod json_settings;
mod kiro;
mod launch;
mod logs;
mod mcp_config;
pub mod native;
#[cfg(target_os = "linux")]
mod native_anonymous;
mod opencode;
#[cfg(test)]
mod route_tests;
#[cfg(test)]
mod trial;
pub mod upkeep;

pub use headless::{Call, Headless, LlmRoute, RouteRequest};
pub use kiro::move_home;
pub use launch::{Launch, LaunchError, Probe, Resume, Start};
pub use mcp_config::{McpConfig, McpFormat};

pub const ALL: [&dyn Agent; 5] = [&kiro::Kiro, &opencode::Opencode, &claude::Claude, &codex::Codex, &gemini::Gemini];

pub fn named(name: &str) -> Option<&'static dyn Agent> {
    ALL.into_iter().find(|agent| agent.name().eq_ignore_ascii_case(name))
}

pub trait Agent: Sync {
    /// As typed after `--agent`.
    fn name(&self) -> &'static str;

    /// As its makers write it.
    fn title(&self) -> &'static str;

    /// Raise this when a reader's results change, and the agent's sessions are read again.
    fn parser_version(&self) -> u32;

    /// Where to look, whether or not anything is there: what the agent's variables name first, then its defaults.
    fn places(&self, roots: &Roots) -> Vec<Place>;

    /// Where to look in a folder that the user listed under `homes.AGENT`.
    fn places_in(&self, home: &Path) -> Vec<Place>;

    /// Where its client looks for the user's own skills.
    fn skills_folder(&self, roots: &Roots) -> PathBuf {
        self.places(roots).swap_remove(0).path.join("skills")
    }

    /// Returns the file in which its client looks for the user's MCP servers.
    fn locate_mcp_config(&self, roots: &Roots) -> McpConfig;

    /// Does no I/O. `None` for a layout that is not this agent's.
    fn store(&self, place: &Place) -> Option<Box<dyn Store>>;

    /// Takes out what our own moves have left behind. It may have lost its directory, and so would escape an exclusion.
    fn drop_leftovers(&self, _sources: &mut Vec<Source>, _: &Place, _: &Roots) {}

    /// How to continue a session that was just read. Fails where the client would not show that conversation.
    fn launch(&self, resume: &Resume<'_>) -> Result<Launch, LaunchError>;

    fn start(&self, start: &Start<'_>) -> Launch;

    /// Returns whether `process`, which runs this agent's program, is a shared server that outlives its clients.
    fn is_background_server(&self, _process: &Process) -> bool {
        false
    }

    fn upkeep(&self) -> &dyn upkeep::Upkeep;

    fn carrier(&self) -> &dyn carrier::Carrier;

    /// How to use its client as an LLM.
    fn headless(&self) -> Headless;

    /// Stores a sample session for `demo`, under a throwaway home.
    fn write_sample(&self, roots: &Roots, session: &Session) -> std::io::Result<()>;
}

impl fmt::Debug for dyn Agent {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl PartialEq for dyn Agent {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

/// One storage layout at one path. It is plain data, so that the catalogue can remember it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The agent's own short word for the layout.
    pub layout: String,
    /// A home, or a database file.
    #[serde(with = "crate::platform::any_path")]
    pub path: PathBuf,
}

impl Place {
    pub fn new(layout: &str, path: impl Into<PathBuf>) -> Self {
        Self { layout: layout.to_owned(), path: path.into() }
    }
}

/// The sessions in one place. Never writes there.
pub trait Store: Send + Sync {
    /// Files that change whenever any session does. While they stay the same, [`Self::list`] is not called.
    fn stamps(&self) -> Vec<Stamp> {
        Vec::new()
    }

    /// Every stored session, without reading its content. Each command waits for this.
    ///
    /// Fails, with `Absent` if it is not there, when the store as a whole cannot be listed. A folder within it that
    /// cannot be listed goes into `problems`, and the sources whose keys lie below it are then not taken for gone.
    fn list(&self, problems: &mut Vec<Problem>) -> Result<Vec<Source>, Problem>;

    /// One session; `None` if the source holds none, or is gone. Works without an earlier [`Self::list`], and from
    /// several threads at once. Damage that leaves a part readable goes into `problems`.
    fn read(&self, key: &str, detail: Detail, problems: &mut Vec<Problem>) -> Result<Option<Session>, Problem>;
}

/// Where one session is stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    /// Unique in its store. Where sessions are files, a path relative to the place.
    pub key: String,
    /// Changes whenever [`Store::read`] could give another result.
    pub fingerprint: u64,
}
