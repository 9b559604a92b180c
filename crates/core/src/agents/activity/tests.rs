use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use rethread_sandbox::Sandbox;

use super::*;
use crate::agents::Place;
use crate::processes::Processes;
use crate::roots::Roots;

const BEHAVIOR: ClientBehavior =
    ClientBehavior { continue_arguments: &["--continue"], spans_checkout: false, has_session_files: false };

/// Returns a session in `directory` that was written `age_minutes` ago.
fn make_session(id: &str, directory: &Path, age_minutes: i64) -> Stored {
    Stored {
        place: Place::new("test", "/nowhere"),
        key: id.to_owned(),
        id: id.to_owned(),
        dir: Some(directory.to_owned()),
        parent: None,
        updated_at: Timestamp::now() - SignedDuration::from_mins(age_minutes),
        is_listed: true,
    }
}

/// Returns a client that started an hour ago, with a pid that no real process has.
fn make_client(arguments: &[&str], cwd: &Path) -> Process {
    let words = ["agent", "agent"].iter().chain(arguments).map(|&word| word.to_owned()).collect();
    let started_at = Some(Timestamp::now() - SignedDuration::from_hours(1));
    Process { pid: i32::MAX.unsigned_abs(), words, cwd: Some(cwd.to_owned()), started_at }
}

fn get_open_ids(sandbox: &Sandbox, client: &Process, sessions: &[Stored]) -> Vec<String> {
    let roots = &Roots::under(&sandbox.home);
    let processes = &Processes::default();
    let scene = Scene { roots, now: Timestamp::now(), probe: &|_| None, processes, sessions, places: &[] };
    let mut ids: Vec<_> = infer_open_sessions(&[client], &BEHAVIOR, &scene).into_keys().map(str::to_owned).collect();
    ids.sort();
    ids
}

#[test]
fn idle_client_holds_only_the_sessions_that_it_can_have_opened() {
    let sandbox = Sandbox::default();
    let shop = sandbox.folder("shop");
    let mut sessions = vec![
        make_session("old", &shop, 500),
        make_session("previous", &shop, 100),
        make_session("other-project", &sandbox.folder("blog"), 1),
    ];
    assert_eq!(get_open_ids(&sandbox, &make_client(&[], &shop), &sessions), ["previous"]);
    assert_eq!(get_open_ids(&sandbox, &make_client(&["--session=old"], &shop), &sessions), ["old"]);
    sessions.extend([make_session("idle", &shop, 50), make_session("latest", &shop, 2)]);
    assert_eq!(get_open_ids(&sandbox, &make_client(&[], &shop), &sessions), ["idle", "latest"]);
    assert_eq!(get_open_ids(&sandbox, &make_client(&["--continue"], &shop), &sessions), ["idle", "latest", "previous"]);
}

#[test]
fn client_without_pwd_holds_the_recent_sessions_of_a_missing_directory() {
    let sandbox = Sandbox::default();
    let sessions = [make_session("old", &sandbox.path("shop"), 500), make_session("idle", &sandbox.path("shop"), 50)];
    assert_eq!(get_open_ids(&sandbox, &make_client(&[], &sandbox.folder("store")), &sessions), ["idle"]);
}

#[cfg(target_os = "linux")]
#[test]
fn real_process_holds_a_session_of_its_renamed_directory_and_of_no_other() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    let sandbox = Sandbox::default();
    let shop = sandbox.folder("shop");
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "echo ready; read line"]).env_clear().env("PWD", &shop).current_dir(&shop);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    std::fs::rename(&shop, sandbox.path("store")).unwrap();
    let client = Processes::default().with_pid(child.id()).cloned().unwrap();
    let sessions = [make_session("idle", &shop, 500), make_session("removed-project", &sandbox.path("blog"), 0)];
    let open_ids = get_open_ids(&sandbox, &client, &sessions);
    child.wait().unwrap();
    assert_eq!(open_ids, ["idle"]);
}
