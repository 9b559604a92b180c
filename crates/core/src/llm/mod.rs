//! Asking a language model. What it is sent and what it answers are both untrusted.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::agents::{Agent, Call, LlmRoute, RouteRequest};
use crate::error::Error;
use crate::privacy::masked;
use crate::roots::Roots;
use crate::settings::{LlmProvider, LlmSettings};
use crate::text::one_line;

mod answer;
pub(crate) mod digest;
pub(crate) mod grouping;
mod prompt;
mod servers;

use crate::scratch::Scratch;
use servers::Server;

/// Stands in for a client's own system prompt, which is about writing code.
pub(crate) const ROLE: &str = "You catalogue recorded chats. You use no tools, and you answer with one JSON object.";
const REASON_CHARACTERS: usize = 300;

/// A program to run to its end.
pub struct Run<'a> {
    pub argv: &'a [String],
    pub env: &'a [(&'static str, PathBuf)],
    pub dir: Option<&'a Path>,
    pub stdin: &'a str,
    /// After this, the runner ends it and fails with [`io::ErrorKind::TimedOut`].
    pub patience: Duration,
}

/// Without terminal codes.
#[derive(Debug, Clone, Default)]
pub struct Printed {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

/// The core starts no process: a front does it.
pub type Runner<'a> = &'a dyn Fn(&Run<'_>) -> io::Result<Printed>;

#[derive(Debug, thiserror::Error)]
pub enum LlmError {
    #[error("`{0}` is not installed")]
    NotInstalled(&'static str),
    #[error("{0}")]
    Unconfigured(&'static str),
    /// The session's own provider is unknown or cannot be selected, for the given reason.
    #[error("the session is not sent, because it could reach another provider than its own: {0}")]
    ProviderUnavailable(String),
    #[error("no answer came within {} seconds", .0.as_secs())]
    TimedOut(Duration),
    /// In the provider's own words, such as that the user is not logged in.
    #[error("{0}")]
    Failed(String),
    #[error("its answer cannot be used: {0}")]
    Unusable(&'static str),
}

impl LlmError {
    /// `reason` can quote a name from the session, which is untrusted.
    pub(crate) fn provider_unavailable(reason: impl fmt::Display) -> Self {
        Self::ProviderUnavailable(one_line(&masked(&reason.to_string()), REASON_CHARACTERS))
    }

    /// A provider's complaint can quote a key.
    pub(crate) fn failed(reason: impl fmt::Display) -> Self {
        Self::Failed(one_line(&masked(&reason.to_string()), REASON_CHARACTERS))
    }
}

/// A provider that is ready to be asked. It prints as what the user should be told about where their text goes.
#[derive(Debug, Clone)]
pub struct Llm {
    provider: Provider,
    roots: Roots,
    patience: Duration,
}

#[derive(Debug, Clone)]
enum Provider {
    Agent(&'static dyn Agent, LlmRoute),
    Server(Server),
}

impl Llm {
    /// For a chat that was held with `own`. Left to itself, it never picks another vendor's agent.
    pub(crate) fn choose(settings: &LlmSettings, roots: &Roots, own: &'static dyn Agent) -> Option<Self> {
        let provider = match settings.provider {
            LlmProvider::Auto if roots.has_program(own.headless().program) => Provider::Agent(own, LlmRoute::default()),
            LlmProvider::Auto if !roots.has_program("ollama") => return None,
            LlmProvider::Auto | LlmProvider::Ollama => Provider::Server(Server::ollama(settings, roots)),
            LlmProvider::OpenAi => Provider::Server(Server::open_ai(settings, roots)),
            LlmProvider::Agent(agent) => Provider::Agent(agent, LlmRoute::default()),
            LlmProvider::None => return None,
        };
        Some(Self { provider, roots: roots.clone(), patience: Duration::from_secs(settings.timeout) })
    }

    /// Returns whether the call goes through the client of `agent`, and that client can reach several providers.
    pub(crate) fn needs_route(&self, agent: &dyn Agent) -> bool {
        matches!(&self.provider, Provider::Agent(chosen, _) if chosen.name() == agent.name())
            && agent.headless().select_route.is_some()
    }

    /// Directs the calls to the provider and the model of the session in `request`.
    pub(crate) fn select_route(&mut self, request: &RouteRequest<'_>) -> Result<(), LlmError> {
        if let Provider::Agent(agent, route) = &mut self.provider
            && let Some(select_route) = agent.headless().select_route
        {
            *route = select_route(request)?;
        }
        Ok(())
    }

    pub(crate) fn blame(&self, cause: LlmError) -> Error {
        Error::Llm { provider: self.to_string(), cause }
    }

    pub(crate) fn ask(&self, prompt: &str, runner: Runner<'_>) -> Result<String, LlmError> {
        match &self.provider {
            Provider::Server(server) => server.ask(prompt, self.patience),
            Provider::Agent(agent, route) => {
                let scratch = Scratch::claim(&self.roots).map_err(LlmError::failed)?;
                let (headless, patience) = (agent.headless(), self.patience);
                let (program, roots) = (headless.program, &self.roots);
                (headless.ask)(&Call { program, roots, prompt, route, scratch: &scratch, runner, patience })
            }
        }
    }
}

impl fmt::Display for Llm {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.provider {
            Provider::Agent(agent, LlmRoute { label: Some(label), .. }) => {
                write!(out, "{} ({})", agent.title(), one_line(&masked(label), REASON_CHARACTERS))
            }
            Provider::Agent(agent, _) => out.write_str(agent.title()),
            Provider::Server(server) => server.fmt(out),
        }
    }
}
