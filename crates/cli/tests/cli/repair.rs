use std::fs;
use std::process::{Child, Command};

use serde_json::{Value, json};

use crate::user::User;

/// Sessions in `~/code/shop`, which rethread has seen and which is now `~/code/my store`.
fn after_a_rename(sessions: usize) -> User {
    let user = User::default();
    let shop = user.folder("code/shop");
    (0..sessions).for_each(|number| _ = user.kiro(&format!("{number:08}"), &shop, &[("alpaca", "Done.")]));
    user.exits(0, &["list"]);
    fs::rename(shop, user.path("code/my store")).unwrap();
    user
}

fn findings(user: &User, args: &[&str]) -> Vec<Value> {
    serde_json::from_str(&user.exits(3, &[&["--json"], args].concat()).stdout).unwrap()
}

#[test]
fn a_healthy_machine_has_no_findings() {
    let user = User::default();
    user.kiro("alpaca00", user.folder("shop"), &[("alpaca", "Done.")]);
    for command in [&["doctor"][..], &["doctor", "--fix"], &["relink", "--check"]] {
        assert_eq!(user.json(command), json!([]));
    }
    assert!(user.exits(0, &["relink"]).stderr.contains("No session has lost its project"));
}

#[test]
fn relinking_needs_consent_and_is_undone() {
    let user = after_a_rename(1);
    let before = user.agents_data();
    assert_eq!(findings(&user, &["relink", "--check"])[0]["full_id"], "00000000");
    let plan = user.exits(0, &["relink", "--dry-run"]).stdout;
    assert_eq!(plan, "Plan: relink 1 session from ~/code/shop to ~/code/my store\n  00000000  kiro      alpaca\n");
    assert!(user.exits(1, &["relink"]).stderr.contains("--yes"));
    assert_eq!(user.agents_data(), before);
    assert_eq!(user.exits(0, &["relink", "--yes"]).stdout, plan);
    user.exits(0, &["resume", "00000000"]);
    user.exits(0, &["undo", "--yes"]);
    assert_eq!(user.agents_data(), before);
    assert!(user.exits(1, &["resume", "00000000"]).stderr.contains("rethread relink"));
    assert_eq!(user.json(&["relink", "--yes"])["applied"], true);
}

#[test]
fn many_sessions_of_one_folder_are_one_paragraph() {
    let user = after_a_rename(50);
    insta::assert_snapshot!(user.exits(3, &["doctor"]).stdout, @r"
    missing-directory: ~/code/shop is gone; the project is in ~/code/my store (the same folder)
      00000000  kiro      alpaca
      00000001  kiro      alpaca
      00000002  kiro      alpaca
      and 47 more, 50 sessions in all
      fix: rethread relink
    ");
    assert_eq!(findings(&user, &["doctor"]).len(), 50);
    assert_eq!(user.json(&["doctor", "--fix", "--yes"]), json!([]));
}

#[test]
fn yes_applies_no_guess_and_the_fix_can_be_pasted() {
    let user = User::default();
    user.kiro("alpaca00", user.path("old/it's $here"), &[("alpaca", "Done.")]);
    let new = user.folder("new/it's $here");
    let before = user.agents_data();
    user.exits(3, &["relink", "--yes"]);
    let left = findings(&user, &["doctor", "--fix", "--yes"]);
    assert_eq!(user.agents_data(), before);
    let words = shlex::split(left[0]["fix"].as_str().unwrap()).unwrap();
    user.exits(0, &words[1..].iter().map(String::as_str).chain(["--yes"]).collect::<Vec<_>>());
    assert_eq!(user.json(&["list"])[0]["dir"], json!(new));
}

/// Stands for a Kiro that has the session open.
struct Holder(Child);

impl Drop for Holder {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
fn an_open_session_is_left_out_of_a_search_and_refuses_a_move_by_hand() {
    let user = after_a_rename(2);
    user.install("kiro-cli", "read -r line");
    let mut kiro = Command::new("/bin/sh");
    let kiro = Holder(kiro.arg(user.path("../bin/kiro-cli")).stdin(std::process::Stdio::piped()).spawn().unwrap());
    let lock = json!({"pid": kiro.0.id(), "started_at": jiff::Timestamp::now()});
    user.write(".kiro/sessions/cli/00000001.lock", lock.to_string());
    let before = user.agents_data();
    let refusal = user.exits(1, &["migrate", "--old", "code/shop", "--new", "code/my store", "--yes"]).stderr;
    assert!(refusal.contains("session 00000001 is open"), "{refusal}");
    assert_eq!(user.agents_data(), before);
    assert!(user.exits(3, &["doctor", "--fix", "--yes"]).stdout.contains("session 00000001 is open"));
    assert_eq!(user.ids(&["list", "--dir", "my store"]), ["00000000"]);
    drop(kiro);
    user.exits(0, &["relink", "--yes"]);
    assert_eq!(user.ids(&["list", "--dir", "my store"]).len(), 2);
}

#[test]
fn a_store_that_cannot_be_read_is_a_finding_on_every_run_and_blocks_no_repair() {
    let user = after_a_rename(1);
    user.sql(".local/share/opencode/opencode.db", "CREATE TABLE something_new (id)");
    user.write(".local/share/kiro-cli/data.sqlite3", "not a database, but long enough to be looked at");
    for _ in 0..2 {
        let left = findings(&user, &["doctor", "--fix", "--yes"]);
        let kinds: Vec<_> =
            left.iter().map(|it| (it["kind"].as_str().unwrap(), it["agent"].as_str().unwrap())).collect();
        assert_eq!(kinds, [("unreadable", "opencode"), ("damaged", "kiro")]);
    }
}

#[test]
fn half_a_route_is_wrong_usage() {
    let user = User::default();
    user.exits(2, &["relink", "--old", "a"]);
    user.exits(2, &["relink", "--check", "--old", "a", "--new", "."]);
    user.exits(2, &["migrate", "--old", "a", "--new", ".", "--count", "0"]);
    assert!(user.exits(0, &["migrate", "--old", "a", "--new", "."]).stderr.contains("No conversation"));
}

#[test]
fn the_old_path_is_recognised_where_an_agent_kept_only_its_hash() {
    const OLD: &str = "6d69407ea481e45e054ea55374a52fdb37ca31eb01b19d3f873aa5026f60ffdb";
    let user = User::default();
    let messages = json!([{"id": "1", "type": "user", "content": "alpaca"}]);
    let chat = json!({"sessionId": "alpaca00", "projectHash": OLD, "messages": messages});
    user.write(format!(".gemini/tmp/{OLD}/chats/session-1-alpaca00.json"), chat.to_string());
    let store = user.folder("store");
    user.exits(0, &["relink", "--old", "/old", "--new", store.to_str().unwrap(), "--yes"]);
    assert_eq!(user.json(&["list"])[0]["dir"], json!(store));
}

#[test]
fn sessions_from_windows_are_relinked_with_their_sub_folders() {
    for old in ["C:/Users/me/app", r"c:\Users\me\app\"] {
        let user = User::default();
        let src = user.folder("app/src");
        user.kiro("alpaca00", r"C:\Users\me\app\src", &[("alpaca", "Done.")]);
        user.exits(0, &["relink", "--old", old, "--new", "app", "--yes"]);
        assert_eq!(user.json(&["show", "alpaca00"])["dir"], json!(src));
    }
}

#[test]
fn a_damaged_memory_of_folders_is_set_aside_and_begun_again() {
    let user = after_a_rename(0);
    let blog = user.folder("code/blog");
    user.kiro("alpaca00", &blog, &[("alpaca", "Done.")]);
    user.write(".local/share/rethread/folders.sqlite", "rubbish".repeat(200));
    user.exits(0, &["doctor"]);
    assert!(user.path(".local/share/rethread/folders.damaged").exists());
    fs::rename(blog, user.path("code/diary")).unwrap();
    assert_eq!(user.json(&["relink", "--yes"])["applied"], true);
}
