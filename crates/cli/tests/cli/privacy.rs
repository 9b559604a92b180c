use std::os::unix::fs::PermissionsExt;

use rethread_sandbox::{files_under, kiro_command};

use crate::user::User;

const KEY: &str = concat!("ghp_", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");

#[test]
fn secrets_are_neither_shown_nor_cached() {
    let user = User::default();
    user.chat("clean", "alpaca");
    user.chat("prompt", &format!("alpaca {KEY} postgres://app:hunter2hunter2@db/shop"));
    user.append(user.chat("tool", "bison"), kiro_command("env", &format!("coyote GITHUB={KEY}")));
    for args in
        [&["list"][..], &["search", "alpaca"], &["search", "coyote"], &["show", "prompt"], &["show", "tool", "--tools"]]
    {
        let shown = user.exits(0, args).stdout;
        assert!(shown.contains("[secret]") && !shown.contains(&KEY[4..]) && !shown.contains("hunter2"), "{shown}");
    }
    assert_eq!(
        (user.found(&KEY[4..]), user.found("hunter2hunter2")),
        (vec!["prompt".to_owned(), "tool".to_owned()], vec!["prompt".to_owned()])
    );
    assert!(user.holders(&KEY[4..]).iter().all(|file| file.starts_with(user.path(".kiro"))));
    assert_eq!(user.ids(&["list", "--secrets"]), ["prompt", "tool"]);
    assert!(user.exits(0, &["show", "prompt", "--show-secrets"]).stdout.contains(KEY));
}

#[test]
fn an_exclusion_takes_out_what_was_indexed_with_its_runs_and_copies() {
    let user = User::with("kiro");
    assert_eq!(["marmoset", "quasar", "kumquat"].map(|word| user.found(word).is_empty()), [false; 3]);
    user.configure("[privacy]\nexclude_sessions = ['b0000001']\nexclude_dirs = ['/home/dev/projects/blog', '/home/dev/projects/sh']\n");
    assert_eq!(
        ["marmoset", "quasar", "kumquat", "albatross"].map(|word| user.found(word).is_empty()),
        [true, true, true, false]
    );
    assert!(user.holders("kumquat").iter().all(|file| !file.starts_with(user.path(".cache"))));
    user.exits(1, &["show", "b0000001"]);
}

#[test]
fn settings_that_cannot_be_understood_stop_the_run() {
    let user = User::default();
    user.chat("one", "alpaca");
    for broken in ["[privacy\n", "[privacy]\nexlude_dirs = ['/app']\n"] {
        user.configure(broken);
        let ran = user.exits(1, &["list"]);
        assert!(ran.stdout.is_empty() && ran.stderr.contains("config.toml"), "{ran:?}");
    }
}

#[test]
fn our_files_are_private() {
    let user = User::with("codex");
    user.found("zzqqxxjj");
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let files = files_under(&user.path(".cache/rethread"));
    assert!(files.len() > 5 && files.iter().all(|file| (mode(file), mode(file.parent().unwrap())) == (0o600, 0o700)));
}

#[test]
fn one_copy_in_an_excluded_folder_hides_them_all() {
    for is_indexed_first in [false, true] {
        let user = User::default();
        user.configure("homes.kiro = ['~/other']\nprivacy.exclude_dirs = ['/secret']\n");
        user.chat("twice", "alpaca");
        std::fs::rename(user.path(".kiro"), user.path("other")).unwrap();
        user.chat("plain", "bison");
        if is_indexed_first {
            assert_eq!(user.found("alpaca"), ["twice"]);
        }
        user.kiro("twice", "/secret", &[("alpaca", "Done.")]);
        assert_eq!(user.ids(&["list"]), ["plain"]);
        user.append(user.path("other/sessions/cli/twice.jsonl"), kiro_command("ls", "alpaca"));
        assert!(user.found("alpaca").is_empty());
        assert!(user.holders("alpaca").iter().all(|file| !file.starts_with(user.path(".cache"))));
    }
}

#[test]
fn a_password_in_a_setting_is_shown_only_on_request() {
    let user = User::default();
    let url = "https://me:hunter2hunter2@llm.example.com";
    for args in [&["config", "llm.url", url][..], &["config"], &["config", "--json"], &["config", "llm.url", "--json"]]
    {
        assert!(user.exits(0, args).stdout.contains("https://me:[secret]@llm"), "{args:?}");
    }
    assert_eq!(user.json(&["config", "llm.url", "--show-secrets"]), url);
}
