use serde_json::json;

use crate::user::User;

#[test]
fn values_are_shown_with_their_defaults_and_looking_writes_nothing() {
    let user = User::default();
    assert_eq!(user.exits(0, &["config", "keep.agents"]).stdout, "claude\ngemini\n");
    let all = user.json(&["config"]);
    assert_eq!((&all["background"], &all["llm.url"], &all["homes.kiro"]), (&json!(true), &json!(null), &json!([])));
    assert!(user.contents("").is_empty());
    assert_eq!(user.json(&["config", "llm.provider", "Ollama", "--yes"]), "ollama");
    assert!(user.exits(0, &["config"]).stdout.contains("llm.provider = ollama (default: auto)\n"));
}

#[test]
fn a_mistake_is_refused_with_the_nearest_valid_one() {
    let user = User::default();
    for (args, told) in [
        (["llm.provder", "kiro"], "did you mean llm.provider?"),
        (["exclude_dirs", "/a"], "did you mean privacy.exclude_dirs?"),
        (["homes.cursor", "/a"], "homes.kiro, homes.opencode"),
        (["privacy.delete_dirs", "/a"], "add --yes"),
        (["keep.agents", "claude-code"], "did you mean claude?"),
        (["llm.url", "localhost:11434"], "starts with http:// or https://"),
    ] {
        let ran = user.exits(1, &["config", args[0], args[1]]);
        assert!(ran.stderr.contains(told), "{ran:?}");
    }
    assert!(user.contents(".config").is_empty());
}

#[test]
fn arguments_for_kiro_may_look_like_options() {
    let user = User::default();
    user.kiro("aaaaaaaa", user.folder("farm"), &[("alpaca", "yes")]);
    user.exits(0, &["config", "resume.extra_args", "--model 'a b'"]);
    let argv = user.json(&["resume", "aaaaaaaa", "--print"])["argv"].to_string();
    assert!(argv.contains(r#""--model","a b""#), "{argv}");
}

#[test]
fn a_relative_home_is_stored_absolute_and_read() {
    let mut user = User::default();
    user.chat("aaaaaaaa", "alpaca");
    user.cwd = user.folder("backup");
    std::fs::rename(user.path(".kiro"), user.path("backup/kiro")).unwrap();
    assert_eq!(user.json(&["config", "homes.kiro", "kiro"]), json!([user.path("backup/kiro")]));
    assert_eq!(user.found("alpaca"), ["aaaaaaaa"]);
    user.exits(0, &["config", "homes.kiro", "--remove", "~/backup/kiro/"]);
    assert!(user.found("alpaca").is_empty());
}

#[test]
fn an_exclusion_reaches_the_cache_at_once_or_says_why_not() {
    let user = User::default();
    user.chat("aaaaaaaa", "alpaca");
    let is_cached = || user.contents(".cache").values().any(|bytes| bytes.windows(6).any(|word| word == b"alpaca"));
    user.exits(0, &["list"]);
    user.configure("background = 'perhaps'");
    assert!(user.exits(3, &["config", "privacy.exclude_dirs", "/app"]).stderr.contains("is not erased yet"));
    assert!(is_cached());
    user.configure("");
    user.exits(0, &["config", "privacy.exclude_dirs", "/app"]);
    assert!(!is_cached());
}

#[test]
fn a_misspelt_key_is_named_on_every_run() {
    let user = User::default();
    user.configure("[resume]\niu = 'tui'");
    for command in ["list", "config"] {
        assert!(user.exits(0, &[command]).stderr.contains("config.toml: line 2: resume.iu is not a setting"));
    }
}

#[test]
fn a_mistake_is_refused_without_printing_a_password() {
    let user = User::default();
    user.exits(2, &["config", "privacy.exclude_dirs", "--remov"]);
    user.exits(2, &["config", "privacy.purge", "x"]);
    user.exits(1, &["config", "llm.provider", "bogus", "--dry-run"]);
    for line in ["llm.url = 'htps://me:hunter2secret@host/v1'", "llm.url = 'https://me:hunter2secret@host/v1"] {
        user.configure(line);
        assert!(!user.exits(1, &["list"]).stderr.contains("hunter2"));
    }
}
