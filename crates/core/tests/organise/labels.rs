use std::fs;

use rethread_core::Error;
use rethread_sandbox::kiro_turn;

use super::*;

fn tagged(app: &mut Rethread, tag: &str) -> Vec<String> {
    listed(app, Filter { tags: strings(&[tag]), ..Filter::default() })
}

#[test]
fn a_name_is_shown_and_found_at_once_until_it_is_reset() {
    let sandbox = herd();
    let mut app = open(&sandbox);
    assert_eq!(app.rename("aaaa", " Wool\nplans ").unwrap().name, "Wool plans");
    assert_eq!(found(&mut app, "wool"), [ALPACA]);
    assert_eq!(found(&mut app, "alpaca"), [ALPACA]);
    assert_eq!(app.rename("aaaa", "").unwrap().name, "alpaca");
    assert!(found(&mut app, "wool").is_empty());
}

#[test]
fn tags_keep_their_order_and_first_spelling_and_match_in_any_case() {
    let sandbox = herd();
    let mut app = open(&sandbox);
    assert_eq!(app.tag(ALPACA, &strings(&["Wolle", "Ärger", "WOLLE"]), &[]).unwrap().tags, ["Wolle", "Ärger"]);
    assert_eq!(tagged(&mut app, "#a\u{308}rger"), [ALPACA]);
    assert_eq!(found(&mut app, "tag:wolle"), [ALPACA]);
    assert_eq!(found(&mut app, "wolle"), [ALPACA]);
    assert!(tagged(&mut app, "wol").is_empty());
    assert_eq!(app.tag(ALPACA, &strings(&["wolle"]), &strings(&["ÄRGER", "Wolle"])).unwrap().tags, ["wolle"]);
}

#[test]
fn a_batch_with_a_wrong_id_or_an_empty_tag_changes_nothing() {
    let sandbox = herd();
    let mut app = open(&sandbox);
    assert!(matches!(app.tag_all(&strings(&[ALPACA, "cccccccc"]), &strings(&["x"]), &[]), Err(Error::UnknownId(_))));
    assert!(matches!(app.tag(ALPACA, &strings(&["x", " "]), &[]), Err(Error::EmptyTag(_))));
    assert!(!sandbox.path(STORE).exists());
}

#[test]
fn labels_outlive_new_turns_the_cache_and_a_move_of_the_home() {
    let sandbox = herd();
    open(&sandbox).rename(ALPACA, "Wool plans").unwrap();
    sandbox.append(format!(".kiro/sessions/cli/{ALPACA}.jsonl"), kiro_turn("more", "fine"));
    assert_eq!(found(&mut open(&sandbox), "wool"), [ALPACA]);
    drop_cache(&sandbox);
    assert_eq!(found(&mut open(&sandbox), "wool"), [ALPACA]);
    let moved = sandbox.home.with_file_name("moved");
    fs::rename(&sandbox.home, &moved).unwrap();
    assert_eq!(try_open(Roots::under(moved)).unwrap().find(ALPACA).unwrap().name, "Wool plans");
}

#[test]
fn a_session_can_be_named_while_its_agents_store_is_away() {
    let sandbox = herd();
    open(&sandbox);
    fs::rename(sandbox.path(".kiro"), sandbox.path("away")).unwrap();
    open(&sandbox).rename(ALPACA, "Wool plans").unwrap();
    assert_eq!(found(&mut open(&sandbox), "wool"), [ALPACA]);
}

#[test]
fn secrets_in_labels_are_masked_and_such_a_tag_can_be_removed() {
    let sandbox = herd();
    let mut app = open(&sandbox);
    app.rename(ALPACA, "db postgres://app:hunter2hunter2@db").unwrap();
    let session = app.tag(ALPACA, &strings(&["redis://me:hunter2hunter2@host"]), &[]).unwrap();
    assert_eq!(session.name, "db postgres://app:[secret]@db");
    assert_eq!(session.tags, ["redis://me:[secret]@host"]);
    assert!(found(&mut app, "hunter2hunter2").is_empty());
    assert!(app.tag(ALPACA, &[], &session.tags).unwrap().tags.is_empty());
}

#[test]
fn the_labels_of_an_excluded_session_leave_the_cache() {
    let sandbox = herd();
    open(&sandbox).rename(ALPACA, "Vicuna").unwrap();
    assert!(holds(&sandbox, ".cache", "Vicuna"));
    sandbox.write(CONFIG, "privacy.exclude_dirs = ['~/farm']");
    assert!(found(&mut open(&sandbox), "vicuna").is_empty());
    assert!(!holds(&sandbox, ".cache", "Vicuna"));
}

#[test]
fn a_replaced_name_leaves_no_trace_in_the_store() {
    let sandbox = herd();
    let mut app = open(&sandbox);
    app.rename(ALPACA, "Vicuna, and a good deal more").unwrap();
    assert!(holds(&sandbox, ".local", "Vicuna"));
    app.rename(ALPACA, "").unwrap();
    assert!(!holds(&sandbox, ".local", "Vicuna"));
}

#[test]
fn reading_creates_no_store() {
    let sandbox = herd();
    assert!(open(&sandbox).tag(ALPACA, &[], &[]).unwrap().tags.is_empty());
    assert!(!sandbox.path(".local/share/rethread/store.sqlite").exists());
}

#[test]
fn a_damaged_foreign_or_newer_store_is_refused_and_left_alone() {
    let refusal = |spoil: &dyn Fn(&Sandbox)| {
        let sandbox = herd();
        let mut app = open(&sandbox);
        app.rename(ALPACA, "Wool plans").unwrap();
        spoil(&sandbox);
        let before = sandbox.contents(".local");
        assert!(app.rename(BISON, "Hides").is_err());
        let error = try_open(Roots::under(&sandbox.home)).err().unwrap();
        assert_eq!(sandbox.contents(".local"), before);
        error
    };
    assert!(matches!(refusal(&|sandbox| _ = sandbox.write(STORE, "not a database")), Error::Data { .. }));
    assert!(matches!(refusal(&|sandbox| _ = sandbox.sql(STORE, "PRAGMA application_id = 7")), Error::Data { .. }));
    assert!(matches!(refusal(&|sandbox| _ = sandbox.sql(STORE, "PRAGMA user_version = 99")), Error::NewerData(_)));
}

#[test]
fn runs_at_the_same_time_lose_no_tag() {
    let sandbox = &herd();
    std::thread::scope(|scope| {
        for number in 0..8 {
            scope.spawn(move || open(sandbox).tag(ALPACA, &[format!("t{number}")], &[]).unwrap());
        }
    });
    assert_eq!(open(sandbox).find(ALPACA).unwrap().tags.len(), 8);
}
