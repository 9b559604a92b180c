//! Rules erase the same however they were set, and nothing that the user has not confirmed.

use std::fs;
use std::os::unix::fs::symlink;

use rethread_sandbox::files_under;

use crate::backups::{OTHER, SESSION, back_up, create_user, write_log};
use crate::forget::our_holders;
use crate::user::User;

const MARKER: &str = "xylophonewombat";
const NO_PATHS: [&str; 0] = [];

#[test]
fn a_hand_written_rule_erases_as_much_as_the_config_command() {
    let user = create_user();
    write_log(&user, SESSION, &[MARKER], 1);
    user.exits(0, &["rename", SESSION, MARKER]);
    user.exits(0, &["delete", SESSION, "--yes"]);
    user.configure("privacy.delete_dirs = ['~/shop']");
    user.exits(0, &["list"]);
    assert_eq!(our_holders(&user, MARKER), NO_PATHS);

    let user = create_user();
    write_log(&user, SESSION, &[MARKER], 1);
    back_up(&user);
    user.exits(0, &["context", SESSION, "--local"]);
    user.exits(0, &["delete", SESSION, "--yes"]);
    user.exits(0, &["undo", "--yes"]);
    user.configure("privacy.exclude_dirs = ['~/shop']");
    user.exits(0, &["list"]);
    assert_eq!(our_holders(&user, MARKER), NO_PATHS);
}

#[test]
fn a_rule_whose_link_is_retargeted_erases_nothing_until_it_is_confirmed() {
    let user = create_user();
    let log = write_log(&user, SESSION, &[MARKER], 1);
    back_up(&user);
    symlink(user.folder("scratch"), user.path("current")).unwrap();
    user.exits(0, &["config", "privacy.delete_dirs", "~/current", "--yes"]);
    fs::remove_file(user.path("current")).unwrap();
    symlink(user.path("shop"), user.path("current")).unwrap();
    assert!(user.exits(0, &["list"]).stderr.contains("now resolves to ~/shop instead of ~/scratch"));
    assert!(user.exits(3, &["doctor"]).stdout.contains("privacy-rule"));
    assert!(log.exists() && files_under(&user.path(".local/share/rethread/bundles")).len() == 1);
    assert!(user.exits(1, &["config", "privacy.delete_dirs", "~/current"]).stderr.contains("1 session"));
    user.exits(0, &["config", "privacy.delete_dirs", "~/current", "--yes"]);
    assert!(!log.exists() && our_holders(&user, MARKER).is_empty());
}

#[test]
fn a_hand_written_rule_that_covers_the_home_erases_nothing_until_it_is_confirmed() {
    for directory in ["~", "/", "."] {
        let user = create_user();
        let log = write_log(&user, SESSION, &[MARKER], 1);
        user.configure(&format!("privacy.delete_dirs = ['{directory}']"));
        assert!(user.exits(0, &["list"]).stderr.contains("covers the whole home"), "{directory}");
        assert!(log.exists());
        user.exits(0, &["config", "privacy.delete_dirs", directory, "--yes"]);
        assert!(!log.exists());
    }
}

#[test]
fn a_project_that_is_moved_into_a_rule_and_linked_back_is_not_erased() {
    let user = create_user();
    let log = write_log(&user, SESSION, &[MARKER], 1);
    user.folder("scratch");
    user.exits(0, &["config", "privacy.delete_dirs", "~/scratch", "--yes"]);
    fs::rename(user.path("shop"), user.path("scratch/shop")).unwrap();
    symlink(user.path("scratch/shop"), user.path("shop")).unwrap();
    user.exits(0, &["enrich", "--local", "--rebuild"]);
    assert!(log.exists());
}

#[test]
fn purging_all_erases_the_labels_of_deleted_sessions_only() {
    let user = create_user();
    write_log(&user, SESSION, &["alpaca"], 1);
    write_log(&user, OTHER, &["bison"], 1);
    user.exits(0, &["rename", SESSION, MARKER]);
    user.exits(0, &["rename", OTHER, "Wool"]);
    user.exits(0, &["delete", SESSION, "--yes"]);
    user.exits(0, &["config", "privacy.purge", "--all", "--yes"]);
    assert_eq!(our_holders(&user, MARKER), NO_PATHS);
    assert_eq!(user.json(&["show", OTHER])["name"], "Wool");
}

#[test]
fn a_session_that_cannot_be_packed_is_deleted_only_where_undo_can_bring_it_back() {
    let user = User::with("codex");
    let is_compressed = |path: &std::path::PathBuf| path.to_string_lossy().ends_with(".jsonl.zst");
    let rollout = files_under(&user.path(".codex")).into_iter().find(is_compressed).unwrap();
    user.append(&rollout, [0; 512]);
    let name = rollout.to_string_lossy().replace(".jsonl.zst", "");
    let damaged_id = &name[name.len() - 36..];
    user.kiro(OTHER, "/app", &[(MARKER, "Done."), ("bison", "Done.")]);
    user.exits(0, &["redact", OTHER, "--turn", "1", "--yes"]);
    let before = user.agents_data();
    assert!(user.exits(1, &["delete", damaged_id, OTHER, "--yes"]).stderr.contains("delete it alone"));
    assert!(user.exits(0, &["delete", damaged_id, "--yes"]).stdout.contains("only `undo` brings it back"));
    user.exits(0, &["undo", "--yes"]);
    assert_eq!(user.agents_data(), before);
}

#[test]
fn a_second_redaction_reaches_a_backup_of_a_turn_that_has_grown() {
    let user = create_user();
    write_log(&user, SESSION, &["alpaca", "bison", MARKER], 1);
    user.exits(0, &["redact", SESSION, "--turn", "1", "--yes"]);
    back_up(&user);
    let log = write_log(&user, SESSION, &["alpaca", "bison", MARKER], 1);
    let reply = serde_json::json!({
        "type": "assistant", "uuid": "more", "parentUuid": format!("assistant {MARKER}"), "sessionId": SESSION,
        "message": {"role": "assistant", "content": [{"type": "text", "text": "And more."}]},
    });
    user.append(log, format!("{reply}\n"));
    user.exits(0, &["redact", SESSION, "--turn", "3", "--yes"]);
    assert_eq!(our_holders(&user, MARKER), NO_PATHS);
    back_up(&user);
    assert_eq!(user.ids(&["list", "--trash"]), NO_PATHS);
}

#[test]
fn a_stray_character_is_not_taken_for_a_second_id() {
    let user = create_user();
    write_log(&user, SESSION, &["alpaca"], 1);
    write_log(&user, OTHER, &["bison"], 1);
    assert!(user.exits(1, &["delete", SESSION, &OTHER[..1], "--permanent", "--yes"]).stderr.contains("too short"));
    assert_eq!(user.ids(&["list"]).len(), 2);
}

/// Writes a subagent session of `SESSION` with `MARKER` beside the parent's `log`.
fn write_subagent(user: &User, log: &std::path::Path) -> std::path::PathBuf {
    let record = serde_json::json!({
        "type": "user", "uuid": "u", "parentUuid": null, "isSidechain": true, "agentId": "a1b2c3d", "sessionId": SESSION,
        "cwd": user.path("shop"), "timestamp": "2026-01-01T00:00:00Z", "message": {"role": "user", "content": MARKER},
    });
    user.write(log.with_extension("").join("subagents/agent-a1b2c3d.jsonl"), format!("{record}\n"))
}

#[test]
fn erasing_a_parent_reaches_its_subagent_whichever_of_them_has_vanished() {
    for has_parent_vanished in [true, false] {
        let user = create_user();
        let log = write_log(&user, SESSION, &["alpaca"], 1);
        let subagent_log = write_subagent(&user, &log);
        assert_eq!(back_up(&user), 2);
        fs::remove_file(if has_parent_vanished { log } else { subagent_log }).unwrap();
        user.exits(0, &["delete", SESSION, "--permanent", "--yes"]);
        assert_eq!((user.holders(MARKER), our_holders(&user, MARKER)), (vec![], vec![]), "{has_parent_vanished}");
    }
}

#[test]
fn a_deleted_session_can_be_erased_when_its_bundle_is_damaged_or_missing() {
    for is_missing in [false, true] {
        let user = create_user();
        write_log(&user, SESSION, &[MARKER], 1);
        write_log(&user, OTHER, &["bison"], 1);
        user.write(
            ".claude/history.jsonl",
            format!("{}\n", serde_json::json!({"display": MARKER, "sessionId": SESSION})),
        );
        user.exits(0, &["delete", SESSION, "--yes"]);
        let bundle = files_under(&user.path(".local/share/rethread/bundles/trash")).remove(0);
        if is_missing { fs::remove_file(&bundle) } else { fs::write(&bundle, MARKER) }.unwrap();
        user.exits(0, &["delete", &SESSION[..8], "--permanent", "--yes"]);
        assert_eq!((user.holders(MARKER), our_holders(&user, MARKER)), (vec![], vec![]));
    }
}

#[test]
fn rules_judge_an_earlier_version_and_its_relinked_session_by_their_own_directories() {
    let user = create_user();
    write_log(&user, SESSION, &["alpaca", MARKER], 2);
    back_up(&user);
    write_log(&user, SESSION, &["alpaca"], 1);
    back_up(&user);
    fs::rename(user.path("shop"), user.path("store")).unwrap();
    user.exits(0, &["relink", "--old", "~/shop", "--new", "~/store", "--yes"]);
    user.configure("semantic.model = 'none'\nprivacy.exclude_dirs = ['~/store']");
    assert_eq!(user.ids(&["list", "--trash"]), NO_PATHS);
    user.configure("semantic.model = 'none'");
    back_up(&user);
    files_under(&user.path(".claude/projects")).iter().for_each(|path| fs::remove_file(path).unwrap());
    user.exits(0, &["config", "privacy.delete_dirs", "~/shop", "--yes"]);
    assert_eq!((our_holders(&user, MARKER), user.ids(&["list", "--trash"])), (vec![], vec![SESSION.to_owned()]));
}

#[test]
fn a_source_redaction_of_an_only_copy_erases_the_prompt_history() {
    let user = create_user();
    let log = write_log(&user, SESSION, &["alpaca", MARKER], 40);
    user.write(".claude/history.jsonl", format!("{}\n", serde_json::json!({"display": MARKER, "sessionId": SESSION})));
    back_up(&user);
    fs::remove_file(log).unwrap();
    user.exits(0, &["redact", SESSION, "--turn", "2", "--source", "--yes"]);
    assert_eq!((user.holders(MARKER), user.found("alpaca")), (vec![], vec![SESSION.to_owned()]));
}

#[test]
fn erasing_a_successor_erases_the_versions_of_the_session_that_it_replaced() {
    let user = create_user();
    write_log(&user, SESSION, &["alpaca", "bison", MARKER], 2);
    back_up(&user);
    write_log(&user, SESSION, &["alpaca", "bison"], 1);
    let successor = user.json(&["redact", SESSION, "--turn", "1", "--source", "--yes"]);
    user.exits(0, &["delete", successor["full_id"].as_str().unwrap(), "--permanent", "--yes"]);
    assert_eq!(our_holders(&user, MARKER), NO_PATHS);
}

#[test]
fn delete_dirs_erases_gemini_input_log_entries_without_a_session() {
    let user = create_user();
    user.write(".gemini/tmp/shop/.project_root", user.folder("shop").to_str().unwrap());
    user.folder(".gemini/tmp/shop/chats");
    let entries = serde_json::json!([{"sessionId": SESSION, "messageId": 0, "type": "user", "message": MARKER}]);
    user.write(".gemini/tmp/shop/logs.json", entries.to_string());
    user.exits(0, &["config", "privacy.delete_dirs", "~/shop", "--yes"]);
    assert_eq!(user.holders(MARKER).len(), 0);
}

#[test]
fn a_source_redaction_of_an_only_copy_keeps_a_subagent_that_only_the_agent_has() {
    let user = create_user();
    let log = write_log(&user, SESSION, &["alpaca", "bison", "coyote"], 40);
    back_up(&user);
    write_subagent(&user, &log);
    fs::remove_file(log).unwrap();
    user.exits(0, &["redact", SESSION, "--turn", "2", "--source", "--yes"]);
    assert_eq!(user.ids(&["list", "--subagents"]).len(), 2);
    assert_ne!(our_holders(&user, MARKER), NO_PATHS);
}
