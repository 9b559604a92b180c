use std::fs;

use rethread_sandbox::{kiro_command, kiro_turn};
use serde_json::Value;

use crate::user::User;

const ORIGINAL: &str = "aaaaaaaa-0000-4000-8000-000000000001";
const JOURNAL: &str = ".kiro/sessions/cli/aaaaaaaa-0000-4000-8000-000000000001.jsonl";
const V3: &str = "sess_c0000001";

/// Turns 1 and 3 are one topic, and turn 2 is another.
fn farmer() -> User {
    let user = User::default();
    let turns = [
        ("Shear the alpaca fleece before summer", "The alpaca fleece is sheared."),
        ("Renew the tractor insurance policy", "The tractor insurance is renewed."),
        ("Wash the sheared alpaca fleece", "The alpaca fleece is washed."),
    ];
    user.kiro(ORIGINAL, user.folder("farm"), &turns);
    user
}

fn resume(user: &User, args: &[&str]) -> String {
    user.json(&[&["resume"], args].concat())["full_id"].as_str().unwrap().to_owned()
}

fn prompts(shown: &Value) -> Vec<&str> {
    shown["transcript"].as_array().unwrap().iter().map(|turn| turn["prompt"].as_str().unwrap()).collect()
}

#[test]
fn a_topic_becomes_a_session_with_its_name_and_the_original_as_parent() {
    let user = farmer();
    user.json(&["rename", ORIGINAL, "Wool and tractor"]);
    let (before, original) = (user.contents(".kiro"), user.json(&["show", ORIGINAL]));
    let new = [&[][..], &["--in", "claude"]].map(|agent| resume(&user, &[&[ORIGINAL, "--topic", "1"], agent].concat()));
    fs::remove_dir_all(user.path(".cache")).unwrap();
    for (id, agent) in new.iter().zip(["kiro", "claude"]) {
        let shown = user.json(&["show", id]);
        assert_eq!((&shown["parent"], &shown["agent"]), (&ORIGINAL.into(), &agent.into()));
        assert_eq!(shown["name"], original["topics"][0]["title"]);
        assert_eq!(prompts(&shown), [prompts(&original)[0], prompts(&original)[2]]);
    }
    assert_eq!(user.found("tractor"), [ORIGINAL]);
    assert!(before.iter().all(|(path, content)| fs::read(path).unwrap() == *content));
}

#[test]
fn asking_again_reopens_until_the_turns_change_or_the_session_is_gone() {
    let user = farmer();
    let first = resume(&user, &[ORIGINAL, "--topic", "1"]);
    user.append(format!(".kiro/sessions/cli/{first}.jsonl"), kiro_turn("Spin it", "Spun."));
    assert_eq!(resume(&user, &[ORIGINAL, "--turns", "3,1"]), first);
    assert_ne!(resume(&user, &[ORIGINAL, "--turns", "1,3", "--in", "claude"]), first);
    user.append(JOURNAL, kiro_command("weigh", "4 kg"));
    let second = resume(&user, &[ORIGINAL, "--turns", "1,3"]);
    assert_ne!(second, first);
    user.append(JOURNAL, kiro_turn("Something else", "Yes."));
    assert_eq!(resume(&user, &[ORIGINAL, "--turns", "1,3"]), second);
    user.exits(0, &["undo", "--yes"]);
    assert_ne!(resume(&user, &[ORIGINAL, "--turns", "1,3"]), second);
}

#[test]
fn a_dry_run_a_refusal_and_the_own_agent_write_nothing() {
    let user = farmer();
    let before = user.agents_data();
    assert!(user.exits(0, &["resume", ORIGINAL, "--turns", "2", "--dry-run"]).stdout.contains("Renew the tractor"));
    assert_eq!(user.json(&["resume", ORIGINAL, "--in", "codex", "--dry-run"])["applied"], false);
    assert_eq!(resume(&user, &[ORIGINAL, "--in", "Kiro"]), ORIGINAL);
    for (status, option, value) in
        [(1, "--turns", "2-4"), (1, "--topic", "3"), (2, "--turns", "3-1"), (2, "--topic", "0"), (2, "--in", "vim")]
    {
        user.exits(status, &["resume", ORIGINAL, option, value]);
    }
    user.install("kiro-cli", "echo -r, --resume --resume-picker");
    assert!(user.exits(1, &["resume", ORIGINAL, "--turns", "1"]).stderr.contains("too old"));
    fs::remove_dir(user.path("farm")).unwrap();
    assert!(user.exits(1, &["resume", ORIGINAL, "--in", "claude"]).stderr.contains("is gone"));
    assert_eq!((user.agents_data(), user.json(&["history"])), (before, Value::Array(Vec::new())));
}

#[test]
fn only_another_agent_gets_secrets_masked() {
    let user = User::default();
    user.kiro(ORIGINAL, user.folder("farm"), &[("Open postgres://app:hunter2hunter2@db", "It is open.")]);
    let said = user.exits(0, &["resume", ORIGINAL, "--in", "claude"]).stderr;
    assert!(said.contains("Masked 1 secret;") && said.contains("Left out"), "{said}");
    assert_eq!(user.holders("hunter2"), [user.path(JOURNAL)]);
    for more in [&["--turns", "1"][..], &["--in", "claude", "--show-secrets"]] {
        let new = resume(&user, &[&[ORIGINAL], more].concat());
        assert!(prompts(&user.json(&["show", &new, "--show-secrets"]))[0].contains("hunter2"));
    }
}

#[test]
fn a_history_that_is_too_long_starts_with_a_digest() {
    let user = User::default();
    let (asked, reply) =
        (Vec::from_iter((1..=40).map(|number| format!("Count herd {number}"))), "Many. ".repeat(20_000));
    user.kiro(ORIGINAL, user.folder("farm"), &Vec::from_iter(asked.iter().map(|prompt| (&prompt[..], &reply[..]))));
    let shown = user.json(&["show", &resume(&user, &[ORIGINAL, "--in", "claude"])]);
    let prompts = prompts(&shown);
    assert!(prompts.len() < 40 && prompts[0].contains("Count herd 1\n"), "{prompts:?}");
    assert_eq!(prompts[1..], asked[41 - prompts.len()..]);
}

#[test]
fn what_the_client_cannot_see_is_converted_once_and_is_excluded_with_its_original() {
    let user = User::with("kiro");
    let original = user.json(&["show", V3]);
    let id = original["full_id"].as_str().unwrap();
    let metadata = user.holders(id).into_iter().find(|file| file.ends_with(format!("{id}/session.json"))).unwrap();
    let (dir, farm) = (original["dir"].as_str().unwrap(), user.folder("farm"));
    user.write(&metadata, fs::read_to_string(&metadata).unwrap().replace(dir, farm.to_str().unwrap()));
    user.install("kiro-cli", "echo --resume-id --tui");
    let (copy, part) = (resume(&user, &[V3]), resume(&user, &[V3, "--turns", "1"]));
    assert_eq!((copy != id, resume(&user, &[V3])), (true, copy.clone()));
    let shown = user.json(&["show", &copy]);
    assert_eq!(
        (prompts(&shown), &shown["name"], &shown["parent"]),
        (prompts(&original), &original["name"], &id.into())
    );

    user.json(&["config", "privacy.exclude_sessions", id]);
    let listed = user.ids(&["list"]);
    assert_eq!([id, &copy, &part].map(|id| listed.iter().any(|other| other == id)), [false, false, true]);
}
