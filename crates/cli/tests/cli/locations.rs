//! The privacy rules hold in a process that lacks the user's `XDG_*` variables, or has other ones.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::agents::Client;
use crate::user::User;

const VISIBLE_ID: &str = "aaaaaaaa-0000-4000-8000-000000000001";
const EXCLUDED_ID: &str = "bbbbbbbb-0000-4000-8000-000000000002";
const MCP_ARGUMENTS: [&str; 2] = ["mcp", "--all-projects"];

fn set_variables(user: &mut User, base: &str) {
    let variables = [("XDG_CONFIG_HOME", "config"), ("XDG_DATA_HOME", "data"), ("XDG_CACHE_HOME", "cache")];
    user.env = variables.map(|(name, directory)| (name, user.path(base).join(directory))).into();
}

fn create_user() -> User {
    let user = User::default();
    user.kiro(VISIBLE_ID, user.folder("app"), &[("alpaca", "Done."), ("wombat", "Done.")]);
    user.kiro(EXCLUDED_ID, user.folder("app"), &[("bison", "Done.")]);
    user
}

/// Excludes "bison" and redacts "wombat" with the variables set below `~/xdg`, and then unsets them.
fn add_rules_under_variables(user: &mut User) {
    set_variables(user, "xdg");
    user.exits(0, &["config", "privacy.exclude_sessions", EXCLUDED_ID, "--yes"]);
    user.exits(0, &["redact", VISIBLE_ID, "--turn", "2", "--yes"]);
    user.env.clear();
}

#[track_caller]
fn assert_server_applies_rules(client: &mut Client) {
    let transcript = client.call("show", json!({"id": VISIBLE_ID})).unwrap();
    assert!(transcript.contains("alpaca") && !transcript.contains("wombat"), "{transcript}");
    assert!(client.call("show", json!({"id": EXCLUDED_ID})).is_err());
}

#[track_caller]
fn assert_commands_apply_rules(user: &User) {
    assert_eq!(user.ids(&["list"]), [VISIBLE_ID]);
    assert!(user.found("wombat").is_empty());
}

#[test]
fn process_without_variables_uses_the_recorded_directories() {
    let mut user = create_user();
    add_rules_under_variables(&mut user);
    assert_server_applies_rules(&mut Client::of(&user, &MCP_ARGUMENTS));
    assert_commands_apply_rules(&user);
    assert!(!user.path(".cache").exists() && !user.path(".local").exists());
}

#[test]
fn rules_apply_in_every_location_and_erase_its_index() {
    let mut user = create_user();
    let mut client = Client::of(&user, &MCP_ARGUMENTS);
    assert!(client.call("show", json!({"id": EXCLUDED_ID})).is_ok());
    add_rules_under_variables(&mut user);
    assert!(user.holders("bison").iter().all(|path| path.starts_with(user.path(".kiro"))));
    assert_server_applies_rules(&mut client);
    assert_commands_apply_rules(&user);

    set_variables(&mut user, "changed");
    assert_commands_apply_rules(&user);
    assert!(user.exits(0, &["list"]).stderr.contains("~/xdg/config/rethread/config.toml"));
    fs::remove_dir_all(user.path("xdg")).unwrap();
    assert_eq!(user.found("bison"), [EXCLUDED_ID]);
    assert!(user.found("wombat").is_empty());
}

#[test]
fn delete_dirs_of_a_previous_location_hides_but_does_not_erase() {
    let mut user = create_user();
    set_variables(&mut user, "xdg");
    user.exits(0, &["config", "privacy.delete_dirs", user.folder("scratch").to_str().unwrap(), "--yes"]);
    let log_path = user.kiro("cccccccc-0000-4000-8000-000000000003", user.path("scratch"), &[("camel", "Done.")]);
    user.env.clear();
    assert!(user.found("camel").is_empty() && log_path.exists());
    set_variables(&mut user, "changed");
    assert!(user.found("camel").is_empty() && log_path.exists());
    set_variables(&mut user, "xdg");
    assert!(user.found("camel").is_empty() && !log_path.exists());
}

#[test]
fn first_server_after_an_upgrade_takes_the_variables_of_its_client() {
    let mut user = create_user();
    add_rules_under_variables(&mut user);
    fs::remove_dir_all(user.path(".config")).unwrap();
    set_variables(&mut user, "xdg");
    let mut command = Command::new("/bin/sh");
    let script = r#"/usr/bin/env -i HOME="$HOME" RETHREAD_BACKGROUND=0 "$0" mcp --all-projects; exit"#;
    command.args(["-c", script, env!("CARGO_BIN_EXE_rethread")]).current_dir(&user.home);
    command.env_clear().env("HOME", &user.home).envs(user.env.iter().cloned());
    assert_server_applies_rules(&mut Client::spawn(command));
}

#[test]
fn damaged_record_is_refused_until_a_command_with_the_variables_rewrites_it() {
    let mut user = create_user();
    add_rules_under_variables(&mut user);
    user.write(".config/rethread/locations.json", "");
    assert!(user.exits(1, &["list"]).stderr.contains("locations.json"));
    set_variables(&mut user, "xdg");
    user.exits(0, &["list"]);
    user.env.clear();
    assert_commands_apply_rules(&user);
}

#[test]
fn default_directories_are_not_recorded() {
    let user = create_user();
    user.exits(0, &["list"]);
    assert!(!user.path(".config").exists());
}
