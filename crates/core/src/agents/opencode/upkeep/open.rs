//! Detects the sessions that a client has open. opencode takes no lock, and an idle client writes no row.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use rusqlite::Connection;
use serde_json::Value;

use super::filing::{Client, SessionTable};
use super::{is_tree, select};
use crate::agents::activity::{self, ClientBehavior, DirectoryMatch};
use crate::agents::opencode::database::Schema;
use crate::agents::opencode::tree::{Tree, records};
use crate::agents::upkeep::{OpenSession, Scene, Stored, by_place};
use crate::change::Plan;
use crate::processes::Process;
use crate::read::files::{self, Stamp};
use crate::read::json;
use crate::read::sqlite::Database;

/// A crash leaves a turn unfinished too. In one that is running, something is written at least this often.
const SILENCE: SignedDuration = SignedDuration::from_mins(15);
const SERVERS: [&str; 4] = ["serve", "service", "web", "acp"];
/// The subcommands that never show a session. `web` and `acp` do, in another program.
const NON_INTERACTIVE_COMMANDS: &str = "serve service session export import db stats models auth providers mcp agent \
    api debug plugin upgrade uninstall completion";
const CLIENT_BEHAVIOR: ClientBehavior =
    ClientBehavior { continue_arguments: &["--continue", "-c"], spans_checkout: true, has_session_files: false };

/// Returns whether `process` is a server for other clients, such as the background service of 2.x.
fn is_server(process: &Process) -> bool {
    process.has_any_argument(&SERVERS)
}

fn find_processes<'a>(scene: &Scene<'a>) -> Vec<&'a Process> {
    let is_opencode =
        |process: &&Process| process.words.first().is_some_and(|name| name.to_lowercase().contains("opencode"));
    scene.processes.all().iter().filter(is_opencode).collect()
}

fn find_interactive_clients<'a>(scene: &Scene<'a>) -> Vec<&'a Process> {
    let mut clients = find_processes(scene);
    clients.retain(|client| {
        let subcommand = client.arguments().first().map_or("", String::as_str);
        !NON_INTERACTIVE_COMMANDS.split_whitespace().any(|command| command == subcommand)
    });
    clients
}

/// Returns the sessions that have a tab in one of `clients`, each with the client's pid. Only 2.x records its tabs.
fn read_open_tabs(clients: &[&Process], scene: &Scene<'_>) -> HashMap<String, u32> {
    let mut open_tabs = HashMap::default();
    if clients.is_empty() {
        return open_tabs;
    }
    for file in find_tab_files(scene) {
        let Ok(state) = json::read::<Value>(&file) else { continue };
        for client in clients.iter().filter(|client| !client.has_any_argument(&["run"])) {
            let match_directory = activity::build_directory_matcher(client, scene);
            let by_directory = state["cwd"].as_object().into_iter().flatten();
            let own =
                by_directory.filter(|(directory, _)| match_directory(Path::new(directory)) == DirectoryMatch::Same);
            let groups = own.map(|(_, group)| group).chain([&state["global"]]);
            let tabs = groups.filter_map(|group| group["tabs"].as_array()).flatten();
            open_tabs.extend(tabs.filter_map(|tab| Some((tab["sessionID"].as_str()?.to_owned(), client.pid))));
        }
    }
    open_tabs
}

/// Returns the `tabs.json` of each release channel that has one.
pub fn find_tab_files(scene: &Scene<'_>) -> Vec<PathBuf> {
    let channels = files::root_entries(&scene.roots.xdg_state_home().join("opencode")).unwrap_or_default();
    channels.iter().map(|channel| channel.path().join("tui/tabs.json")).filter(|file| file.is_file()).collect()
}

/// Adds a note to `plan` for each client that runs in the project of one of `sessions`. A session that was selected in
/// the picker of 1.x cannot be detected until it gets a prompt.
pub fn note_nearby_clients(sessions: &[Stored], scene: &Scene<'_>, plan: &mut Plan) {
    for client in find_interactive_clients(scene) {
        let match_directory = activity::build_directory_matcher(client, scene);
        let mut directories = sessions.iter().filter_map(|stored| stored.dir.as_deref());
        if directories.any(|it| matches!(match_directory(it), DirectoryMatch::Same | DirectoryMatch::SameCheckout)) {
            plan.note(format!(
                "opencode is running in this project (process {}); if it shows the session, switch to another one",
                client.pid
            ));
        }
    }
}

pub fn among(sessions: &[Stored], scene: &Scene<'_>) -> Vec<OpenSession> {
    let processes = find_processes(scene);
    let clients = find_interactive_clients(scene);
    let open_tabs = read_open_tabs(&clients, scene);
    let inferred = activity::infer_open_sessions(&clients, &CLIENT_BEHAVIOR, scene);
    let open =
        |stored: &Stored, pid: u32| OpenSession { id: stored.id.clone(), sign: format!("in opencode (process {pid})") };
    let (mut found, mut candidates) = (Vec::new(), Vec::new());
    for stored in sessions {
        let names_it = |word: &String| word.strip_prefix("--session=").unwrap_or(word) == stored.id;
        if let Some(process) = processes.iter().find(|process| process.words.iter().any(names_it)) {
            found.push(open(stored, process.pid));
        } else if let Some(&pid) = open_tabs.get(stored.owner()) {
            found.push(open(stored, pid));
        } else if let Some(&pid) = inferred.get(stored.owner()) {
            found
                .push(OpenSession { id: stored.id.clone(), sign: activity::describe_inferred_client("opencode", pid) });
        } else if let Some(process) = processes.iter().find(|process| could_hold(process, stored)) {
            candidates.push((stored, process.pid));
        }
    }
    let since = scene.now.saturating_sub(SILENCE).unwrap_or(scene.now);
    for (place, mut candidates) in by_place(candidates, |(stored, _)| stored) {
        if is_tree(&place) {
            candidates.retain(|(stored, _)| is_busy_in_tree(&place.path, &stored.id, since));
        } else {
            let ids = candidates.iter().map(|(stored, _)| stored.id.as_str());
            let busy =
                Database::new(&place.path).read(|connection| busy_among(connection, ids, since)).unwrap_or_default();
            candidates.retain(|(stored, _)| busy.contains(&stored.id.as_str()));
        }
        found.extend(candidates.into_iter().map(|(stored, pid)| open(stored, pid)));
    }
    found
}

fn could_hold(client: &Process, stored: &Stored) -> bool {
    let (Some(cwd), Some(dir)) = (&client.cwd, &stored.dir) else { return true };
    // A folder that is gone may have been renamed under the client.
    is_server(client) || dir.starts_with(cwd) || cwd.starts_with(dir) || !dir.exists()
}

fn is_mid_turn(message: &Value) -> bool {
    message["role"] == "user" || message["time"]["completed"].is_null() || message["finish"] == "tool-calls"
}

fn is_busy_in_tree(root: &Path, id: &str, since: Timestamp) -> bool {
    let newest = records(&Tree::new(root).message_folder(id), &mut Vec::new()).pop().map(|(_, file)| file.path());
    newest.is_some_and(|file| {
        Stamp::of(&file).is_some_and(|stamp| stamp.modified > since)
            && json::read(&file).is_ok_and(|it| is_mid_turn(&it))
    })
}

fn busy_among<'a>(
    connection: &Connection,
    ids: impl Iterator<Item = &'a str>,
    since: Timestamp,
) -> rusqlite::Result<Vec<&'a str>> {
    const V1: &str = "SELECT data FROM (SELECT * FROM message WHERE session_id = ?1 ORDER BY time_created DESC, id DESC LIMIT 1) AS m
        WHERE time_updated > ?2 OR EXISTS (SELECT 1 FROM part WHERE message_id = m.id AND time_updated > ?2)";
    const V2: &str = "SELECT 1 FROM session_v2 WHERE id = ?1 AND time_suspended NOTNULL AND (time_suspended > ?2
        OR (SELECT time_updated FROM session_message WHERE session_id = ?1 ORDER BY seq DESC LIMIT 1) > ?2)";
    let tables = SessionTable::all(connection, &Schema::probe(connection)?)?;
    let is_busy = |table: &SessionTable, id: &str| {
        let values = (id, since.as_millisecond());
        match table.client {
            Client::V2 => connection.prepare_cached(V2)?.exists(values),
            _ => Ok(select(connection, V1, values)?
                .iter()
                .any(|(data,): &(String,)| serde_json::from_str(data).is_ok_and(|it| is_mid_turn(&it)))),
        }
    };
    Ok(ids.filter(|id| tables.iter().any(|table| is_busy(table, id).unwrap_or(false))).collect())
}
