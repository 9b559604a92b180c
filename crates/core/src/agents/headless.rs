//! Using an agent's client to put one question to its model.

use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::native::Native;
use crate::llm::{LlmError, Printed, Run, Runner};
use crate::read::json;
use crate::roots::Roots;
use crate::scratch::Scratch;

pub struct Headless {
    pub program: &'static str,
    /// Runs the client with its tools off, as far as it allows, and returns the model's answer.
    pub ask: fn(&Call<'_>) -> Result<String, LlmError>,
    /// `None` for a client that has only one provider.
    pub select_route: Option<SelectRoute>,
}

/// Selects the provider that a session used. Fails with [`LlmError::ProviderUnavailable`] if that cannot be done.
pub type SelectRoute = fn(&RouteRequest<'_>) -> Result<LlmRoute, LlmError>;

/// A session whose text is to be sent to its own agent.
pub struct RouteRequest<'a> {
    pub(crate) roots: &'a Roots,
    pub(crate) native: &'a Native,
    /// The session's working directory, which can have settings of its own.
    pub(crate) directory: Option<&'a Path>,
    /// The path of the session's store, or `None` for a backup.
    pub(crate) store_path: Option<&'a Path>,
}

/// What makes a client send a call to one provider and model. By default, the client's own settings decide.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LlmRoute {
    /// Names the destination to the user.
    pub(crate) label: Option<String>,
    /// In the form that the client's `--model` takes.
    pub(crate) model: Option<String>,
    pub(crate) arguments: Vec<String>,
    pub(crate) environment: Vec<(&'static str, PathBuf)>,
}

/// Returns the last JSON line of the log in `native` that satisfies `predicate`.
pub(super) fn find_last_record(native: &Native, predicate: impl Fn(&Value) -> bool) -> Option<Value> {
    let lines = native.file(&native.key)?.content.rsplit(|&byte| byte == b'\n');
    lines.filter_map(|line| serde_json::from_str(&json::text(line)).ok()).find(predicate)
}

/// Returns the host of `url`, without its credentials and its port.
pub(super) fn get_url_host(url: &str) -> String {
    let uri = url.parse::<ureq::http::Uri>().unwrap_or_default();
    uri.host().unwrap_or("an invalid URL").to_owned()
}

/// Returns whether `host` is this machine.
pub(super) fn is_loopback_host(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// One question. A session that it leaves in the agent's store is erased by the caller.
pub struct Call<'a> {
    pub(crate) program: &'static str,
    pub(crate) roots: &'a Roots,
    pub(crate) prompt: &'a str,
    pub(crate) route: &'a LlmRoute,
    pub(crate) scratch: &'a Scratch,
    pub(crate) runner: Runner<'a>,
    pub(crate) patience: Duration,
}

impl Call<'_> {
    /// Runs the client in the empty folder, with the route's arguments after `args` and the prompt on its stdin.
    pub(super) fn send(&self, args: &[&str], env: &[(&'static str, PathBuf)]) -> Result<Printed, LlmError> {
        let model_argument = self.route.model.as_ref().map(|model| format!("--model={model}"));
        let route_arguments = self.route.arguments.iter().chain(&model_argument).map(String::as_str);
        let args: Vec<_> = args.iter().copied().chain(route_arguments).collect();
        self.run(&args, env, self.prompt)
    }

    /// What the client prints about itself; nothing if it does not know these arguments.
    pub(super) fn probe(&self, args: &[&str]) -> Result<String, LlmError> {
        Ok(self.run(args, &[], "")?.answer().unwrap_or_default())
    }

    pub(super) fn file(&self, name: &str, content: &str) -> Result<PathBuf, LlmError> {
        self.scratch.file(name, content).map_err(LlmError::failed)
    }

    fn run(&self, args: &[&str], env: &[(&'static str, PathBuf)], stdin: &str) -> Result<Printed, LlmError> {
        let argv: Vec<_> = [self.program].iter().chain(args).map(|&word| word.to_owned()).collect();
        let dir = self.scratch.empty_dir();
        // Some clients believe this variable rather than ask where they are.
        let env = [env, &self.route.environment, &[("PWD", dir.clone())]].concat();
        let run = Run { argv: &argv, env: &env, dir: Some(&dir), stdin, patience: self.patience };
        (self.runner)(&run).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => LlmError::NotInstalled(self.program),
            io::ErrorKind::TimedOut => LlmError::TimedOut(self.patience),
            _ => LlmError::failed(error),
        })
    }
}

impl Printed {
    /// All of stdout, if the client succeeded.
    pub(super) fn answer(self) -> Result<String, LlmError> {
        if self.succeeded && !self.stdout.trim().is_empty() { Ok(self.stdout) } else { Err(self.complaint()) }
    }

    /// The last line that speaks of an error, else the last of all.
    pub(super) fn complaint(&self) -> LlmError {
        let lines = || self.stdout.lines().chain(self.stderr.lines()).rev().filter(|line| !line.trim().is_empty());
        let error = lines().find(|line| line.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("error")));
        LlmError::failed(error.or(lines().next()).unwrap_or("it ended without a word"))
    }
}
