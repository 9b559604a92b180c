use std::fs;
use std::os::unix::fs::PermissionsExt;

use rethread_sandbox::{kiro_command, kiro_turn};
use serde_json::json;

use crate::llm::{answering, prompts};
use crate::topics::{JOURNAL, WOVEN, shop};
use crate::user::User;

fn digest(user: &User, more: &[&str]) -> String {
    fs::read_to_string(user.json(&[&["context", "shop"], more].concat())["path"].as_str().unwrap()).unwrap()
}

fn worked_on() -> User {
    let user = shop(&WOVEN[..5]);
    user.append(JOURNAL, kiro_command("psql -f migrate.sql", "CREATE INDEX"));
    let report = "I chose a partial index because most orders are closed. The rollback is still missing.";
    user.append(JOURNAL, kiro_turn("Is the orders migration ready?", report));
    user
}

#[test]
fn a_digest_by_extraction_has_every_section() {
    let page = digest(&worked_on(), &[]);
    insta::assert_snapshot!(page.split_once("## Goal").unwrap().1);
}

#[test]
fn a_topics_digest_holds_nothing_of_the_others() {
    let page = digest(&worked_on(), &["--topic", "2"]);
    assert!(page.contains("flex-wrap"), "{page}");
    assert!(!["postgres", "orders", "psql"].iter().any(|word| page.contains(word)), "{page}");
    assert!(worked_on().exits(1, &["context", "shop", "--topic", "3"]).stderr.contains("no topic 3"));
}

#[test]
fn it_is_written_privately_where_asked_and_says_how_to_add_it() {
    let user = worked_on();
    let ran = user.exits(0, &["context", "shop", "--output", "notes/shop.md"]);
    let path = user.path("notes/shop.md");
    assert_eq!(ran.stdout.trim(), path.to_str().unwrap());
    assert!(ran.stderr.contains("/context add"));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(user.exits(0, &["context", "shop", "-o", "-"]).stdout, fs::read_to_string(path).unwrap());
    user.exits(1, &["context", "shop", "--output", "notes/shop.md/below"]);
}

#[test]
fn a_long_chat_keeps_to_the_budget_and_to_one_call() {
    let prompts_typed: Vec<_> = (1..=400).map(|turn| format!("Step {turn}: {}", "go on with it ".repeat(80))).collect();
    let user = shop(&prompts_typed.iter().map(|prompt| (prompt.as_str(), "Done.")).collect::<Vec<_>>());
    let server = answering(&user, "no");
    let page = digest(&user, &["--budget", "2000"]);
    assert!(page.chars().count() <= 2000 && page.contains("Step 1:") && page.contains("Step 400:"), "{page}");
    let [sent] = &prompts(&server)[..] else { panic!("not one call") };
    assert!(sent.chars().count() < 82_000 && sent.contains("Step 1:") && sent.contains("Step 400:"));
}

#[test]
fn an_llm_writes_the_prose_from_the_topic_alone() {
    let user = worked_on();
    let answer = json!({"goal": "Migrate <b>orders</b>", "decisions": ["Backfill\nfirst"], "open": ["Roll back"]});
    let server = answering(&user, &answer.to_string());
    let page = digest(&user, &["--topic", "1"]);
    for point in [r"- Migrate \<b>orders\</b>", "- Backfill first", "- `psql -f migrate.sql`", "- Roll back"] {
        assert!(page.contains(point), "{page}");
    }
    assert!(!prompts(&server)[0].contains("navbar"));
}

#[test]
fn secrets_are_shown_only_on_request_and_then_no_llm_is_asked() {
    let user = shop(&[("Open postgres://app:hunter2hunter2@db", "Done.")]);
    let server = answering(&user, "no");
    assert!(!digest(&user, &["--local"]).contains("hunter2"));
    assert!(digest(&user, &["--show-secrets"]).contains("hunter2"));
    assert!(server.requests().is_empty());
}
