//! Which sessions a running client has open.

use std::fs;

use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use serde_json::Value;

use crate::agents::activity::{self, ClientBehavior};
use crate::agents::upkeep::{OpenSession, Scene, Stored};
use crate::read::{files, json};

const CLIENT_BEHAVIOR: ClientBehavior = ClientBehavior {
    continue_arguments: &["--continue", "-c", "--resume", "-r"],
    spans_checkout: false,
    has_session_files: true,
};

/// `sessions/<pid>.json`, which a crash leaves behind.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Client {
    pid: u32,
    session_id: String,
    #[serde(default)]
    proc_start: Value,
}

impl Client {
    /// On Linux the time of its start tells it from a later process with the same number.
    fn is_running(&self, scene: &Scene<'_>) -> bool {
        let Some(process) = scene.processes.with_pid(self.pid) else { return false };
        let status = fs::read_to_string(format!("/proc/{}/stat", self.pid)).unwrap_or_default();
        let started = status.rsplit_once(") ").and_then(|(_, fields)| fields.split(' ').nth(19));
        process.is("claude") || self.proc_start.as_str().is_none_or(|recorded| Some(recorded) == started)
    }
}

pub fn open_now(sessions: &[Stored], scene: &Scene<'_>) -> Vec<OpenSession> {
    let homes: HashSet<_> = scene.places.iter().chain(sessions.iter().map(|stored| &stored.place)).collect();
    let signs = homes.iter().flat_map(|home| files::root_entries(&home.path.join("sessions")).unwrap_or_default());
    let signs = signs.filter(|entry| entry.name.ends_with(".json"));
    let clients = signs.filter_map(|entry| json::read::<Client>(&entry.path()).ok());
    let clients: Vec<_> = clients.filter(|client| client.is_running(scene)).collect();
    let certain: HashMap<_, _> = clients.iter().map(|client| (client.session_id.as_str(), client.pid)).collect();

    // Old versions leave no such file. A known client's own helpers run in its directory under the same name.
    let cwd = |client: &Client| scene.processes.with_pid(client.pid)?.cwd.as_ref();
    let known: Vec<_> = clients.iter().filter_map(cwd).collect();
    let silent = scene.processes.named("claude");
    let silent: Vec<_> =
        silent.filter(|process| process.cwd.as_ref().is_some_and(|dir| !known.contains(&dir))).collect();
    let probable = activity::infer_open_sessions(&silent, &CLIENT_BEHAVIOR, scene);

    let open = |stored: &Stored| {
        let sign = match (certain.get(stored.owner()), probable.get(stored.owner())) {
            (Some(pid), _) => format!("in Claude Code (process {pid})"),
            (None, pid) => activity::describe_inferred_client("Claude Code", *pid?),
        };
        Some(OpenSession { id: stored.id.clone(), sign })
    };
    sessions.iter().filter_map(open).collect()
}
