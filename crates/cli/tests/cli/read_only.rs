//! Reading commands in a home that they cannot write to, as in an agent's sandbox.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rethread_sandbox::{files_under, kiro_command, kiro_turn};
use serde_json::{Value, json};

use crate::agents::Client;
use crate::user::User;

const OLD_ID: &str = "aaaaaaaa-0000-4000-8000-000000000001";
const NEW_ID: &str = "bbbbbbbb-0000-4000-8000-000000000002";
/// The user and group `nobody`, because permissions do not bind root.
const UNPRIVILEGED_ID: u32 = 65534;

/// Keeps the home of `user` read-only until it is dropped.
struct ReadOnlyHome<'a> {
    user: &'a User,
}

impl<'a> ReadOnlyHome<'a> {
    fn new(user: &'a User) -> Self {
        let executable = user.folder("../bin").join("rethread");
        // `nobody` may have no access to the build directory.
        if !executable.exists() && fs::hard_link(env!("CARGO_BIN_EXE_rethread"), &executable).is_err() {
            assert!(
                Command::new("cp").arg(env!("CARGO_BIN_EXE_rethread")).arg(&executable).status().unwrap().success()
            );
        }
        fs::set_permissions(user.path(".."), fs::Permissions::from_mode(0o755)).unwrap();
        fs::set_permissions(user.folder("../tmp"), fs::Permissions::from_mode(0o777)).unwrap();
        change_mode(user, "a+rX,a-w");
        Self { user }
    }

    fn build_command(&self, arguments: &[&str]) -> Command {
        let template = self.user.command(&[]);
        let mut command = Command::new(self.user.path("../bin/rethread"));
        command.args(arguments).current_dir(&self.user.home).env_clear();
        command.envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
        if self.user.home.metadata().unwrap().uid() == 0 {
            command.uid(UNPRIVILEGED_ID).gid(UNPRIVILEGED_ID);
        }
        command
    }

    #[track_caller]
    fn run_json(&self, arguments: &[&str]) -> Value {
        let output = self.build_command(arguments).arg("--json").output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        assert!(files_under(&self.user.path("../tmp")).is_empty());
        serde_json::from_slice(&output.stdout).unwrap()
    }

    #[track_caller]
    fn search_ids(&self, query: &str) -> Value {
        self.run_json(&["search", query]).as_array().unwrap().iter().map(|hit| hit["full_id"].clone()).collect()
    }
}

impl Drop for ReadOnlyHome<'_> {
    fn drop(&mut self) {
        change_mode(self.user, "u+w");
    }
}

fn change_mode(user: &User, mode: &str) {
    assert!(Command::new("chmod").args(["-R", mode]).arg(&user.home).status().unwrap().success());
}

#[test]
fn results_are_fresh_with_a_stale_cache_and_with_none() {
    for has_cache in [true, false] {
        let user = User::default();
        let old_log = user.chat(OLD_ID, "alpaca");
        user.append(&old_log, kiro_command("make", "quokka overflow"));
        let deleted_log = user.chat("deleted", "dingo");
        if has_cache {
            assert_eq!(user.found("quokka overflow"), [OLD_ID]);
        }
        fs::remove_file(deleted_log.with_extension("json")).and_then(|()| fs::remove_file(deleted_log)).unwrap();
        user.append(user.chat(NEW_ID, "bison"), kiro_command("make", "numbat underflow"));
        let home = ReadOnlyHome::new(&user);
        for (query, id) in
            [("alpaca", OLD_ID), ("quokka overflow", OLD_ID), ("bison", NEW_ID), ("numbat underflow", NEW_ID)]
        {
            assert_eq!(home.search_ids(query), json!([id]), "{query}, has_cache = {has_cache}");
        }
        assert_eq!(home.search_ids("dingo"), json!([]));
        assert_eq!(home.run_json(&["list"]).as_array().unwrap().len(), 2);
        assert_eq!(home.run_json(&["show", NEW_ID])["transcript"][0]["prompt"], "bison");
    }
}

#[test]
fn rules_that_are_newer_than_the_cache_apply() {
    let user = User::default();
    user.kiro(OLD_ID, "/app", &[("alpaca", "Done."), ("wombat", "Done.")]);
    user.chat(NEW_ID, "bison");
    user.exits(0, &["list"]);
    for (is_excluded, query) in [(false, "wombat"), (true, "bison")] {
        fs::rename(user.path(".cache"), user.path("stale-cache")).unwrap();
        if is_excluded {
            user.configure(&format!("privacy.exclude_sessions = ['{NEW_ID}']"));
        } else {
            user.exits(0, &["redact", OLD_ID, "--turn", "2", "--yes"]);
            fs::remove_dir_all(user.path(".cache")).unwrap();
        }
        fs::rename(user.path("stale-cache"), user.path(".cache")).unwrap();
        let home = ReadOnlyHome::new(&user);
        assert_eq!([home.search_ids("alpaca"), home.search_ids(query)], [json!([OLD_ID]), json!([])]);
    }
}

#[test]
fn server_follows_new_turns() {
    let user = User::default();
    let log_path = user.chat(OLD_ID, "alpaca");
    let home = ReadOnlyHome::new(&user);
    fs::set_permissions(&log_path, fs::Permissions::from_mode(0o644)).unwrap();
    let mut client = Client::spawn(home.build_command(&["mcp", "--all-projects"]));
    for word in ["bison", "camel"] {
        user.append(&log_path, kiro_turn(word, "Done."));
        for query in ["alpaca", word] {
            assert!(client.call("search", json!({"query": query})).unwrap().contains(&OLD_ID[..8]), "{query}");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn only_copy_is_shown_without_a_scratch_directory() {
    let user = crate::golden::load_recovered_user();
    let id = user.found("badger").remove(0);
    let home = ReadOnlyHome::new(&user);
    assert_eq!(home.run_json(&["show", &id])["transcript"][0]["prompt"], "Describe the badger.");
}
