//! Detects the threads that a Codex client or Codex's background server has open.

use std::path::Path;

use serde::Deserialize;

use super::site;
use crate::agents::activity::{self, ClientBehavior};
use crate::agents::upkeep::{OpenSession, Scene, Stored, by_place};
use crate::processes::Process;
use crate::read::json;

const CLIENT_BEHAVIOR: ClientBehavior =
    ClientBehavior { continue_arguments: &["resume"], spans_checkout: false, has_session_files: false };
const DAEMON_PID_FILE: &str = "app-server-daemon/daemon.pid";

/// Returns those of `sessions` that are open.
pub fn find_open_sessions(sessions: &[Stored], scene: &Scene<'_>) -> Vec<OpenSession> {
    let mut open_sessions = Vec::new();
    for (place, sessions) in by_place(sessions, |stored| stored) {
        if let Some(locked_ids) = site::locked_threads(&place.path) {
            for stored in sessions.into_iter().filter(|stored| locked_ids.contains(&stored.id)) {
                open_sessions.push(OpenSession { id: stored.id.clone(), sign: describe_lock_holder(stored, scene) });
            }
            continue;
        }
        // Older clients take no lock.
        let is_client = |process: &&Process| process.words.first().is_some_and(|name| name == "codex");
        let clients: Vec<_> = scene.processes.all().iter().filter(is_client).collect();
        let inferred = activity::infer_open_sessions(&clients, &CLIENT_BEHAVIOR, scene);
        for stored in sessions {
            if let Some(&pid) = inferred.get(stored.owner()) {
                let sign = activity::describe_inferred_client("Codex", pid);
                open_sessions.push(OpenSession { id: stored.id.clone(), sign });
            }
        }
    }
    open_sessions
}

/// Returns whether `process` is the shared server or its updater. Both outlive the client that started them.
pub fn is_background_server(process: &Process) -> bool {
    process.has_any_argument(&["app-server"]) && process.has_any_argument(&["--managed-daemon", "daemon"])
}

/// Completes "is open …" for a thread whose lock is held.
fn describe_lock_holder(stored: &Stored, scene: &Scene<'_>) -> String {
    let home = &stored.place.path;
    let daemon_pid = find_daemon_pid(home, scene);
    match find_lock_holder(&site::get_lock_path(home, &stored.id)).or(daemon_pid) {
        Some(pid) if Some(pid) == daemon_pid => format!(
            "in Codex's background server (process {pid}), which releases it about a minute after you quit Codex, or \
             at `codex app-server daemon stop`"
        ),
        Some(pid) => format!("in Codex (process {pid})"),
        None => "in Codex".to_owned(),
    }
}

fn find_daemon_pid(home: &Path, scene: &Scene<'_>) -> Option<u32> {
    #[derive(Deserialize)]
    struct PidFile {
        pid: u32,
    }
    let PidFile { pid } = json::read(&home.join(DAEMON_PID_FILE)).ok()?;
    scene.processes.with_pid(pid).filter(|process| is_background_server(process)).map(|process| process.pid)
}

/// Returns the pid that holds the exclusive `flock` on `lock_path`. Only Linux lists locks.
#[cfg(target_os = "linux")]
fn find_lock_holder(lock_path: &Path) -> Option<u32> {
    use std::os::unix::fs::MetadataExt;

    let inode_suffix = format!(":{}", lock_path.metadata().ok()?.ino());
    let locks = std::fs::read_to_string("/proc/locks").ok()?;
    locks.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "FLOCK", _, "WRITE", pid, file, ..] if file.ends_with(&inode_suffix) => pid.parse().ok(),
        _ => None,
    })
}

#[cfg(not(target_os = "linux"))]
fn find_lock_holder(_lock_path: &Path) -> Option<u32> {
    None
}
