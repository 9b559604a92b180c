//! A damaged journal entry costs only itself.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::golden::load_golden_user;
use crate::user::User;

const IDS: [&str; 3] = ["aaaaaaaa-1", "bbbbbbbb-2", "cccccccc-3"];
const DAMAGED_ENTRY: &str = ".local/share/rethread/journal/2";

/// Returns a user whose operation 1 deleted "alpaca" and whose operation 2 deleted "bison".
fn create_user() -> User {
    let user = User::default();
    for (id, prompt) in IDS.into_iter().zip(["alpaca", "bison", "camel"]) {
        user.kiro(id, user.folder("app"), &[(prompt, "Done.")]);
    }
    user.exits(0, &["delete", IDS[0], "--yes"]);
    user.exits(0, &["delete", IDS[1], "--yes"]);
    user
}

/// Calls `test` for each file of operation 2 and each kind of damage.
fn for_each_damage(test: impl Fn(&User, &str)) {
    for file_name in ["operation.json", "script.json", "images"] {
        for damage in ["truncated", "garbage", "missing"] {
            let user = create_user();
            let path = user.path(DAMAGED_ENTRY).join(file_name);
            let content = fs::read(&path).unwrap();
            match damage {
                "truncated" => fs::write(path, &content[..content.len() - 2]),
                "garbage" => fs::write(path, vec![0xfe; content.len()]),
                _ => fs::remove_file(path),
            }
            .unwrap();
            test(&user, &format!("{damage} {file_name}"));
        }
    }
}

#[test]
fn damaged_entry_is_named_and_never_skipped_and_doctor_repairs_it() {
    for_each_damage(|user, case| {
        let history = user.json(&["history"]);
        let flags = [&history[0]["damaged"], &history[0]["can_undo"], &history[1]["damaged"], &history[1]["can_undo"]];
        assert_eq!(json!(flags), json!([true, false, false, true]), "{case}");
        assert!(user.exits(3, &["doctor"]).stdout.contains("operation 2"), "{case}");
        assert!(user.exits(1, &["undo", "--yes"]).stderr.contains("damaged"), "{case}");
        user.exits(0, &["undo", "1", "--yes"]);
        assert_eq!(user.found("alpaca"), [IDS[0]], "{case}");
        user.exits(0, &["doctor", "--fix", "--yes"]);
        user.exits(0, &["doctor"]);
        assert!(user.exits(1, &["undo", "--yes"]).stderr.contains("operation 2"), "{case}");
    });
}

#[test]
fn erasure_deletes_the_undo_data_of_a_damaged_entry() {
    for_each_damage(|user, case| {
        user.exits(0, &["delete", IDS[2], "--permanent", "--yes"]);
        assert!(!has_undo_data(user), "{case}");
        user.exits(0, &["undo", "1", "--yes"]);
    });
}

fn has_undo_data(user: &User) -> bool {
    ["script.json", "images"].iter().any(|name| user.path(DAMAGED_ENTRY).join(name).exists())
}

#[test]
fn undo_data_of_an_unreadable_record_expires() {
    let user = create_user();
    user.write(format!("{DAMAGED_ENTRY}/operation.json"), "");
    let expired_time = SystemTime::now() - Duration::from_secs(31 * 24 * 60 * 60);
    fs::File::open(user.path(DAMAGED_ENTRY)).unwrap().set_modified(expired_time).unwrap();
    // Expiry is checked once an hour, and a step of the clock counts once a second run has confirmed it.
    fs::remove_file(user.path(".local/share/rethread/maintenance.json")).unwrap();
    for _ in 0..2 {
        user.exits(0, &["list"]);
    }
    assert!(!has_undo_data(&user));
}

#[test]
fn interrupted_operation_with_a_damaged_script_blocks_nothing() {
    let user = load_golden_user();
    user.write(".local/share/rethread/journal/12/script.json", "");
    user.exits(0, &["delete", "99999999", "--yes"]);
    assert_eq!(user.json(&["history"])[1]["damaged"], true);
    user.run(&["doctor", "--fix", "--yes"]);
    assert!(!user.exits(0, &["history"]).stdout.contains("damaged"));
}

#[test]
fn entry_of_a_crash_before_its_record_is_no_damage() {
    let user = create_user();
    user.write(".local/share/rethread/journal/3.incomplete", "");
    user.write(".local/share/rethread/journal/3/images", "partial");
    assert_eq!(user.json(&["history"])[0]["id"], "2");
    user.exits(0, &["undo", "--yes"]);
    assert!(user.holders("partial").iter().all(|path| !path.ends_with("images")));
}

#[test]
fn newer_format_is_refused() {
    let user = create_user();
    user.write(format!("{DAMAGED_ENTRY}/operation.json"), r#"{"format": 2}"#);
    assert!(user.exits(1, &["doctor", "--fix", "--yes"]).stderr.contains("newer rethread"));
    assert!(has_undo_data(&user));
}
