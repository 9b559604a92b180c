//! `setup`, and the commands that point to it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::user::User;

const CLAUDE_SETTINGS: &str = ".claude/settings.json";
const GEMINI_SETTINGS: &str = ".gemini/settings.json";

fn read_text(user: &User, path: &str) -> String {
    fs::read_to_string(user.path(path)).unwrap()
}

#[test]
fn setup_changes_only_the_setting_and_one_undo_reverts_it() {
    let user = User::default();
    let claude_text = "\u{feff}{\r\n    \"z\": 1.50,\r\n    \"cleanupPeriodDays\": 7,\r\n    \"a\": \"\\u00e9\"\r\n}";
    let target = user.write("dotfiles/claude.json", claude_text);
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&target, user.folder(".claude").join("settings.json")).unwrap();
    let gemini_text =
        "// mine\n{\"general\": {\"sessionRetention\": {\"enabled\": true, /* few */ \"maxCount\": 5}}}\n";
    user.write(GEMINI_SETTINGS, gemini_text);
    let original_files = user.agents_data();

    user.exits(1, &["setup"]);
    let preview = user.json(&["setup", "--dry-run"]);
    assert_eq!((preview["plan"].as_array().unwrap().len(), &preview["applied"]), (2, &json!(false)));
    assert_eq!(user.agents_data(), original_files);

    assert_eq!(user.json(&["setup", "--yes"])["applied"], true);
    assert_eq!(read_text(&user, "dotfiles/claude.json"), claude_text.replace(": 7", ": 36500"));
    assert_eq!(read_text(&user, GEMINI_SETTINGS), gemini_text.replace("true", "false"));
    assert!(user.path(CLAUDE_SETTINGS).is_symlink());
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(user.agents_data().len(), original_files.len(), "--yes installs nothing else");

    assert_eq!(user.json(&["setup", "--yes"])["plan"], json!([]));
    user.exits(0, &["undo", "--yes"]);
    assert_eq!(user.agents_data(), original_files);
}

#[test]
fn setup_creates_a_missing_file_but_no_missing_home() {
    let mut user = User::default();
    user.env.push(("CLAUDE_CONFIG_DIR", user.folder("work-claude")));
    user.exits(0, &["setup", "--yes"]);
    assert_eq!(read_text(&user, "work-claude/settings.json"), "{\n  \"cleanupPeriodDays\": 36500\n}\n");
    assert!(!user.path(".claude").exists() && !user.path(".gemini").exists());
    user.exits(0, &["undo", "--yes"]);
    assert!(user.agents_data().is_empty() && user.path("work-claude").is_dir());
}

#[test]
fn setup_never_shortens_a_retention_and_replaces_an_invalid_one() {
    let cases =
        [("3650", "3650"), ("99999", "99999"), ("1e9", "1e9"), ("365", "36500"), ("0", "36500"), ("null", "36500")];
    for (days, expected_days) in cases {
        let user = User::default();
        user.write(CLAUDE_SETTINGS, format!("{{\"cleanupPeriodDays\": {days}}}"));
        user.exits(0, &["setup", "--yes"]);
        assert_eq!(read_text(&user, CLAUDE_SETTINGS), format!("{{\"cleanupPeriodDays\": {expected_days}}}"));
    }
}

#[test]
fn a_file_that_cannot_be_edited_is_an_error_for_that_agent_only() {
    let user = User::default();
    user.write(CLAUDE_SETTINGS, "{\n\"model\": ");
    user.folder(".gemini");
    let output = user.exits(3, &["setup", "--yes", "--json"]);
    let outcome: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!((&outcome["errors"][0]["agent"], &outcome["applied"]), (&json!("claude"), &json!(true)));
    assert!(output.stderr.contains("settings.json: invalid JSON at line 2"), "{output:?}");
    assert_eq!(read_text(&user, CLAUDE_SETTINGS), "{\n\"model\": ");
    assert!(read_text(&user, GEMINI_SETTINGS).contains("\"enabled\": false"));

    fs::remove_file(user.path(CLAUDE_SETTINGS)).unwrap();
    symlink(user.path("unmounted/settings.json"), user.path(CLAUDE_SETTINGS)).unwrap();
    assert!(user.exits(1, &["setup", "--yes"]).stderr.contains("symlink"));
    assert!(user.path(CLAUDE_SETTINGS).is_symlink());
}

#[test]
fn undo_preserves_later_settings_comments_and_formatting() {
    let user = User::default();
    user.folder(".claude");
    user.write(GEMINI_SETTINGS, r#"{"general": {"sessionRetention": {"enabled": true}}}"#);
    user.exits(0, &["setup", "--yes"]);
    user.write(CLAUDE_SETTINGS, "\u{feff}{\r\n\t\"cleanupPeriodDays\": 36500,\r\n\t\"model\": \"opus\"\r\n}");
    let gemini_text = "// mine\n{\"general\": {\"sessionRetention\": {\"enabled\": false}}, \"n\": 1.50}";
    user.write(GEMINI_SETTINGS, gemini_text);
    user.exits(0, &["undo", "--yes"]);
    assert_eq!(read_text(&user, CLAUDE_SETTINGS), "\u{feff}{\r\n\t\"model\": \"opus\"\r\n}");
    assert_eq!(read_text(&user, GEMINI_SETTINGS), gemini_text.replace("false", "true"));
}

#[test]
fn doctor_points_to_setup_and_to_overrides_without_failing() {
    let mut user = User::default();
    user.folder(".claude");
    user.folder(".gemini");
    let stderr = user.exits(0, &["doctor"]).stderr;
    assert!(stderr.contains("rethread setup") && !stderr.contains("Nothing is wrong"), "{stderr}");
    assert_eq!(user.json(&["doctor"]), json!([]));
    user.exits(0, &["setup", "--yes"]);
    assert_eq!(user.exits(0, &["doctor"]).stderr, "Nothing is wrong.\n");

    user.cwd = user.folder("shop");
    let project_file = user.write("shop/.claude/settings.local.json", r#"{"cleanupPeriodDays": 7}"#);
    user.write("shop/.gemini/settings.json", r#"{"general": {"sessionRetention": {"maxAge": "1d"}}}"#);
    let system_file = user.write("system.json", r#"{"general": {"sessionRetention": {"enabled": true}}}"#);
    user.env.push(("GEMINI_CLI_SYSTEM_SETTINGS_PATH", system_file.clone()));
    let expected_overrides = json!([
        {"agent": "claude", "path": project_file, "key": "cleanupPeriodDays"},
        {"agent": "gemini", "path": system_file, "key": "general.sessionRetention.enabled"},
    ]);
    assert_eq!(user.json(&["setup"])["overrides"], expected_overrides);
    let stderr = user.exits(0, &["doctor"]).stderr;
    assert!(stderr.contains("settings.local.json") && !stderr.contains("Nothing is wrong"), "{stderr}");
}
