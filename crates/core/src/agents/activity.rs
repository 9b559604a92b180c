//! Infers the sessions that a running client has open, for clients that take no lock and write no pid file.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};

use super::upkeep::{Scene, Stored};
use crate::paths;
use crate::processes::Process;
use crate::project::git::project_root;
use crate::read::files::Stamp;

/// The age that is assumed for a process whose start time is unknown.
const DEFAULT_PROCESS_AGE: SignedDuration = SignedDuration::from_mins(10);
/// The system reports a start time that is up to this much too early.
const START_TIME_ERROR: SignedDuration = SignedDuration::from_secs(2);

/// How one agent's client selects and stores its sessions.
pub struct ClientBehavior {
    /// The arguments with which the client continues the newest session.
    pub continue_arguments: &'static [&'static str],
    /// Whether the client offers the sessions of its whole checkout, rather than only those of its directory.
    pub spans_checkout: bool,
    /// Whether [`Stored::key`] names a file whose modification time shows when the session was last opened or written.
    pub has_session_files: bool,
}

/// How a session's recorded directory relates to a client's working directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DirectoryMatch {
    /// It is the working directory, or the path that this had before a rename.
    Same,
    /// It is another directory of the same checkout.
    SameCheckout,
    /// It no longer exists, and the path at which the client started is unknown.
    PossiblyRenamed,
    Unrelated,
}

/// Returns a function that compares a session's directory with the working directory of `client`.
pub fn build_directory_matcher<'a>(client: &'a Process, scene: &'a Scene<'_>) -> impl Fn(&Path) -> DirectoryMatch + 'a {
    let checkout = client.cwd.as_deref().and_then(|cwd| project_root(cwd, &scene.roots.home));
    let initial_directory = LazyCell::new(|| find_initial_directory(client, scene));
    move |directory| {
        let Some(cwd) = &client.cwd else { return DirectoryMatch::Unrelated };
        let directory = paths::resolved(directory);
        if directory == *cwd || initial_directory.as_ref() == Some(&directory) {
            return DirectoryMatch::Same;
        }
        if checkout.is_some_and(|root| directory.starts_with(root)) {
            return DirectoryMatch::SameCheckout;
        }
        let is_nearby = cwd.starts_with(&scene.roots.home) || cwd.parent() == directory.parent();
        let is_scratch = directory.starts_with(scene.roots.data_dir()) || cwd.starts_with(scene.roots.data_dir());
        // Without a start time, there is no evidence that the client ever ran in that directory.
        if client.started_at.is_some() && is_nearby && !is_scratch && initial_directory.is_none() && !directory.exists()
        {
            return DirectoryMatch::PossiblyRenamed;
        }
        DirectoryMatch::Unrelated
    }
}

/// Returns the path that the working directory of `client` had at its start, or `None` if that is unknown.
fn find_initial_directory(client: &Process, scene: &Scene<'_>) -> Option<PathBuf> {
    let started_at = client.started_at?;
    let directory = paths::resolved(&scene.processes.read_initial_directory(client.pid)?);
    if client.cwd.as_ref() == Some(&directory) || !directory.exists() {
        return Some(directory);
    }
    // Either the path was reused after a rename, or the client's parent process did not update `PWD`.
    let created_at = Timestamp::try_from(directory.metadata().ok()?.created().ok()?).ok()?;
    (created_at.duration_since(started_at) > START_TIME_ERROR).then_some(directory)
}

/// Returns the ids of the sessions that `clients` may have open, each with the client's pid.
///
/// A client may have open the session that its command line names, and those of its directory that were written since
/// it started. The newest earlier session counts too if the client was told to continue it, or shows no other session.
/// A sub-agent session is reported under its parent's id.
pub fn infer_open_sessions<'a>(
    clients: &[&Process],
    behavior: &ClientBehavior,
    scene: &Scene<'a>,
) -> HashMap<&'a str, u32> {
    let mut open_sessions = HashMap::default();
    for client in clients {
        let sessions = infer_for_client(client, behavior, scene);
        open_sessions.extend(sessions.into_iter().map(|stored| (stored.owner(), client.pid)));
    }
    open_sessions
}

fn infer_for_client<'a>(client: &Process, behavior: &ClientBehavior, scene: &Scene<'a>) -> Vec<&'a Stored> {
    let values: Vec<_> = client.arguments().iter().filter_map(|argument| argument.rsplit('=').next()).collect();
    let mut open_sessions: Vec<_> = scene.sessions.iter().filter(|it| values.contains(&it.id.as_str())).collect();
    let is_continuing = open_sessions.is_empty() && client.has_any_argument(behavior.continue_arguments);
    let default_start = scene.now.saturating_sub(DEFAULT_PROCESS_AGE).unwrap_or(scene.now);
    let started_at =
        client.started_at.and_then(|time| time.checked_add(START_TIME_ERROR).ok()).unwrap_or(default_start);

    let match_directory = build_directory_matcher(client, scene);
    let mut matches = HashMap::default();
    let mut earlier_sessions = Vec::new();
    for stored in scene.sessions {
        let Some(directory) = stored.dir.as_deref() else { continue };
        let directory_match = *matches.entry(directory).or_insert_with(|| match_directory(directory));
        match directory_match {
            DirectoryMatch::Unrelated => continue,
            DirectoryMatch::SameCheckout if !behavior.spans_checkout => continue,
            _ => {}
        }
        let written_at = get_write_time(stored, behavior);
        if written_at >= started_at {
            open_sessions.push(stored);
        } else if directory_match == DirectoryMatch::Same || is_continuing {
            earlier_sessions.push((directory_match, written_at, stored));
        }
    }
    if is_continuing || open_sessions.is_empty() {
        for scope in [DirectoryMatch::Same, DirectoryMatch::SameCheckout, DirectoryMatch::PossiblyRenamed] {
            let is_in_scope = |directory_match| directory_match == scope || directory_match == DirectoryMatch::Same;
            let candidates = earlier_sessions.iter().filter(|(directory_match, ..)| is_in_scope(*directory_match));
            let newest = candidates.max_by_key(|(_, written_at, _)| *written_at);
            open_sessions.extend(newest.map(|&(.., stored)| stored));
        }
    }
    open_sessions
}

/// A client that resumes a session may write to its file without adding a message.
fn get_write_time(stored: &Stored, behavior: &ClientBehavior) -> Timestamp {
    if !behavior.has_session_files {
        return stored.updated_at;
    }
    Stamp::of(&stored.file()).map_or(stored.updated_at, |stamp| stamp.modified.max(stored.updated_at))
}

/// Completes "is open …" for a session that [`infer_open_sessions`] returned.
pub fn describe_inferred_client(agent_title: &str, pid: u32) -> String {
    format!("in {agent_title}, it seems (process {pid} runs in its directory)")
}

#[cfg(test)]
mod tests;
