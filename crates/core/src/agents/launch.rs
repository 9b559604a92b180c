//! Starting an agent on one of its sessions.

use std::path::{Path, PathBuf};

use super::Place;
use crate::problem::Problem;
use crate::roots::Roots;
use crate::session::Session;
use crate::settings::ResumeSettings;

/// Runs a program, as in `["kiro-cli", "chat", "--help"]`, and returns all that it printed; `None` if it is not installed.
pub type Probe<'a> = &'a dyn Fn(&[&str]) -> Option<String>;

/// A request to continue a session. Its directory is known to exist, and the agent is started there.
pub struct Resume<'a> {
    pub roots: &'a Roots,
    pub place: &'a Place,
    pub key: &'a str,
    pub session: &'a Session,
    /// The user passed `-a`.
    pub trust_tools: bool,
    pub settings: &'a ResumeSettings,
    pub probe: Probe<'a>,
}

/// A request for a new chat, in the agent's current home.
pub struct Start<'a> {
    pub trust_tools: bool,
    /// The user's own.
    pub args: &'a [String],
    pub settings: &'a ResumeSettings,
    pub probe: Probe<'a>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Launch {
    pub argv: Vec<String>,
    pub env: Vec<(&'static str, PathBuf)>,
    /// Variables that would send the agent to another home.
    pub unset: Vec<&'static str>,
    /// What the user must know or do once the agent is open.
    pub note: Option<String>,
}

impl Launch {
    pub fn new<const N: usize>(argv: [&str; N]) -> Self {
        Self { argv: argv.map(str::to_owned).into(), ..Self::default() }
    }

    pub fn flag_if(mut self, wanted: bool, flag: &str) -> Self {
        self.argv.extend(wanted.then(|| flag.to_owned()));
        self
    }

    pub fn with(mut self, args: &[String]) -> Self {
        self.argv.extend_from_slice(args);
        self
    }

    pub fn note_first(&mut self, note: String) {
        self.note = Some([note].into_iter().chain(self.note.take()).collect::<Vec<_>>().join("\n"));
    }

    /// Points the agent at `home`, which it finds at `default` when `variable` is unset.
    pub fn in_home(mut self, roots: &Roots, variable: &'static str, home: &Path, default: &Path) -> Self {
        let set = roots.var_path(variable);
        if home != default || set.as_deref() == Some(home) {
            self.env.push((variable, home.to_owned()));
        } else if set.is_some() {
            self.unset.push(variable);
        }
        self
    }
}

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    /// Says why the client would refuse the session or open an empty chat, and what to do about it.
    #[error("{0}")]
    NotResumable(String),
    /// Says why the installed client does not see the session. It would open a copy that is written for it.
    #[error("{0}")]
    Unseen(String),
    #[error(transparent)]
    Store(#[from] Problem),
}
