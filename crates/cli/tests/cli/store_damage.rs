//! Damage to `store.sqlite` never lifts a redaction or an exclusion.

use std::fs;

use crate::user::User;

const SESSION_ID: &str = "aaaaaaaa-0000-4000-8000-000000000001";
const STORE: &str = ".local/share/rethread/store.sqlite";
const RULES_COPY: &str = ".local/share/rethread/redactions.json";

fn create_redacted_user() -> User {
    let user = User::default();
    user.kiro(SESSION_ID, user.folder("app"), &[("alpaca", "Done."), ("wombat", "Done.")]);
    user.exits(0, &["redact", SESSION_ID, "--turn", "2", "--yes"]);
    user
}

#[track_caller]
fn assert_redacted(user: &User) {
    assert_eq!(user.json(&["show", SESSION_ID])["transcript"][1]["prompt"], "[redacted]");
    assert!(user.found("wombat").is_empty());
}

#[test]
fn truncated_store_is_refused_and_its_redactions_survive_its_removal() {
    for length in [0, 1, 50, 4096, 4200] {
        let user = create_redacted_user();
        fs::OpenOptions::new().write(true).open(user.path(STORE)).unwrap().set_len(length).unwrap();
        let output = user.run(&["show", SESSION_ID]);
        assert!(!output.stdout.contains("wombat"), "{length}: {output:#?}");
        if length <= 4096 {
            assert_eq!(output.status, 1, "{length}");
            assert!(output.stderr.contains("store.sqlite") && output.stderr.contains("move it away"), "{output:#?}");
        }
        fs::remove_file(user.path(STORE)).unwrap();
        fs::remove_dir_all(user.path(".cache")).unwrap();
        assert_redacted(&user);
    }
}

#[test]
fn store_and_copy_restore_each_other() {
    let user = create_redacted_user();
    for _ in 0..2 {
        user.write(RULES_COPY, "{\"form");
        assert_redacted(&user);
        fs::remove_file(user.path(STORE)).unwrap();
        assert_redacted(&user);
    }
    user.sql(STORE, "DELETE FROM redactions");
    assert_redacted(&user);
}

#[test]
fn missing_store_is_refused_unless_the_copy_is_intact() {
    let user = create_redacted_user();
    fs::remove_file(user.path(STORE)).unwrap();
    user.write(RULES_COPY, "");
    assert!(user.exits(1, &["show", SESSION_ID]).stderr.contains("redactions.json"));
    fs::remove_dir_all(user.path(".local/share/rethread")).unwrap();
    for arguments in [&["show", SESSION_ID][..], &["enrich", "--local", "--rebuild"]] {
        assert!(user.exits(1, arguments).stderr.contains("held redactions"), "{arguments:?}");
    }
    fs::remove_dir_all(user.path(".cache/rethread")).unwrap();
    assert_eq!(user.found("wombat"), [SESSION_ID]);
}

#[test]
fn conversion_of_an_excluded_session_stays_excluded_without_the_store() {
    let user = User::default();
    user.chat(SESSION_ID, "alpaca");
    user.chat("converted", "alpaca");
    user.exits(0, &["rename", SESSION_ID, "Wool"]);
    let columns = "session, original, agent, turns, content, is_conversion";
    let row = format!("'converted', '{SESSION_ID}', 'kiro', '[]', 0, 1");
    user.sql(STORE, &format!("CREATE TABLE derivations ({columns}); INSERT INTO derivations VALUES ({row})"));
    user.configure(&format!("privacy.exclude_sessions = ['{SESSION_ID}']"));
    assert!(user.found("alpaca").is_empty());
    fs::remove_file(user.path(STORE)).unwrap();
    assert!(user.found("alpaca").is_empty());
}

#[test]
fn files_of_an_interrupted_creation_are_ignored() {
    let user = User::default();
    user.chat(SESSION_ID, "alpaca");
    user.write(format!("{STORE}.new"), "partial");
    user.write(".local/share/rethread/folders.sqlite", "");
    assert_eq!(user.json(&["rename", SESSION_ID, "Wool"])["name"], "Wool");
    assert!(!user.path(format!("{STORE}.new")).exists());
}
