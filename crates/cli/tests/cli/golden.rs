//! Loads each format that release 1 stored. `tests/golden/README.md` describes the sessions and operations.

use std::fs;

use rethread_sandbox::golden::get_golden_path;
use serde_json::{Value, json};

use crate::user::User;

const CLAUDE_RELINKED: &str = "cc83915b-8b7d-4d27-ac0c-a22bd52f1e6c";
const CLAUDE_EXPIRED: &str = "5c672630-33b4-4b30-b282-1bef0fceebd1";
const CLAUDE_DELETED: &str = "7611d05c-5623-436c-b369-e860371d0a71";
const GEMINI_RELINKED: &str = "1b5e3e25-91c1-4d1b-b987-b94c1021adbd";
const CODEX_RELINKED: &str = "01a2f552-6845-7e4a-84ed-4228f95feedd";
const OPENCODE_RELINKED: &str = "ses_d0aad984bfff3fdda94b435fdb";
const OPENCODE_DELETED: &str = "ses_d0aad9503fff6595cc49c37284";
const KIRO_LABELED: &str = "11111111-0000-4000-8000-000000000000";

/// Returns a user with the golden home, whose newest operation is interrupted.
pub fn load_golden_user() -> User {
    let user = User::default();
    let yesterday = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24);
    user.load_golden_home(&yesterday.strftime("%F").to_string());
    user
}

/// Returns a user with the golden home, after the interrupted operation has been undone.
pub fn load_recovered_user() -> User {
    let user = load_golden_user();
    user.exits(0, &["undo", "12", "--yes"]);
    user
}

fn get_column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

fn get_prompts(user: &User, id: &str) -> Value {
    get_column(&user.json(&["show", id])["transcript"], "prompt")
}

fn find_session(user: &User, query: &str) -> Value {
    let sessions = user.json(&["search", query]);
    assert_eq!(sessions.as_array().unwrap().len(), 1, "{query}: {sessions:#}");
    sessions[0].clone()
}

fn restore_session(user: &User, source: &str) {
    user.exits(0, &["restore", source, "--dir", user.folder("project").to_str().unwrap(), "--yes"]);
}

#[test]
fn config_values_and_exclusions_apply() {
    let user = load_golden_user();
    let config = user.json(&["config"]);
    let keys = ["resume.ui", "semantic.model", "llm.provider", "sync.machine", "privacy.delete_dirs"];
    assert_eq!(json!(keys.map(|key| &config[key])), json!(["tui", "none", "none", "laptop", ["/srv/scratch"]]));
    assert!(user.found("panda").is_empty() && user.found("walrus").is_empty());
    user.configure("semantic.model = 'none'");
    assert_eq!([user.found("panda").len(), user.found("walrus").len()], [1, 1]);
    // The `imports` table prevents a second import of kiro-session's `resume.ui`.
    assert_ne!(user.json(&["config", "resume.ui"]), "tui");
}

#[test]
fn store_provides_labels_topics_and_enrichment() {
    let session = load_golden_user().json(&["show", KIRO_LABELED]);
    assert_eq!(
        json!(["name", "tags", "auto_tags", "summary", "enrichment"].map(|key| &session[key])),
        json!(["Wading birds", ["birds"], ["wetland"], "Two marsh dwellers.", "current"])
    );
    assert_eq!(get_column(&session["topics"], "title"), json!(["Herons", "Ibises"]));
    assert_eq!(get_column(&session["topics"], "turns"), json!([[1], [2]]));
}

#[test]
fn store_provides_redactions_homes_derivations_and_arrivals() {
    let user = load_golden_user();
    assert_eq!(get_prompts(&user, "22222222"), json!(["Describe the jackal.", "[redacted]", "Describe the lemur."]));
    assert_eq!(find_session(&user, "yak")["id"], "cccccccc");
    let children = user.json(&["search", "urchin"]);
    assert!(
        get_column(&children, "parent").as_array().unwrap().contains(&json!("99999999-0000-4000-8000-000000000000"))
    );
    let arrival = find_session(&user, "vulture");
    assert_eq!(json!([&arrival["name"], &arrival["machine"]]), json!(["Scavengers", "desktop"]));
    assert_eq!(find_session(&user, "skunk")["parent"], "77777777-0000-4000-8000-000000000000");
}

#[test]
fn writing_to_the_store_preserves_every_table() {
    let user = load_golden_user();
    let tables = "arrivals branches derivations enrichments imports llm_attempts machines names places received \
                  redactions replaced sent successors tags tombstones topics";
    let count_rows = || -> Vec<i64> {
        let database = user.sql(".local/share/rethread/store.sqlite", "");
        let count = |table| database.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0));
        tables.split(' ').map(|table| count(table).unwrap()).collect()
    };
    let row_counts = count_rows();
    assert!(!row_counts.contains(&0), "{row_counts:?}");
    user.exits(0, &["rename", KIRO_LABELED, "Renamed"]);
    assert_eq!(count_rows(), row_counts);
}

#[test]
fn recorded_git_identity_finds_a_moved_project() {
    let user = load_recovered_user();
    let clone = user.repository("code/renamed", Some("https://example.com/shop.git"));
    let output = user.run(&["relink", "--dry-run"]);
    let report = output.stdout.clone() + &output.stderr;
    assert!(report.contains("/srv/shop") && report.contains("code/renamed"), "{clone:?}: {output:#?}");
}

#[test]
fn history_lists_every_operation() {
    let history = load_golden_user().json(&["history"]);
    let select_ids = |key: &str| -> Vec<&str> {
        let operations = history.as_array().unwrap().iter().filter(|operation| operation[key] == true);
        operations.map(|operation| operation["id"].as_str().unwrap()).collect()
    };
    assert_eq!(history.as_array().unwrap().len(), 12);
    assert_eq!(select_ids("can_undo"), ["12", "11", "9", "8", "7", "6", "5", "1"]);
    assert_eq!([select_ids("undone"), select_ids("unfinished")], [["10"], ["12"]]);
    assert_eq!(history[8]["summary"], "redact turn 1 of 33333333");
    assert_eq!(history[10]["summary"], "erase 44444444");
}

#[test]
fn interrupted_operation_can_be_undone_or_finished() {
    let user = load_recovered_user();
    assert!(user.path(".kiro/sessions/cli/dddddddd-0000-4000-8000-000000000000.json").exists());
    assert_eq!(get_prompts(&user, "dddddddd"), json!(["Describe the zebra."]));

    let user = load_golden_user();
    user.run(&["doctor", "--fix", "--yes"]);
    assert!(!get_column(&user.json(&["history"]), "unfinished").as_array().unwrap().contains(&json!(true)));
    assert!(user.found("zebra").is_empty());
}

#[test]
fn every_undoable_step_kind_is_undone() {
    let user = load_recovered_user();
    for id in ["9", "8", "7", "6", "5", "1"] {
        user.exits(0, &["undo", id, "--yes"]);
    }
    assert_eq!(get_prompts(&user, OPENCODE_DELETED), json!(["Describe the gecko.", "Describe the gecko calf."]));
    assert_eq!(get_prompts(&user, CLAUDE_DELETED), json!(["Describe the camel.", "Describe the camel calf."]));
    for id in [CLAUDE_RELINKED, GEMINI_RELINKED, CODEX_RELINKED, OPENCODE_RELINKED] {
        assert_eq!(user.json(&["show", id])["dir"], "/srv/blog-old", "{id}");
    }
    assert!(fs::read_to_string(user.path(".claude/history.jsonl")).unwrap().contains("/srv/blog-old"));
    assert!(user.path("kiro-old/sessions/cli/66666666-0000-4000-8000-000000000000.jsonl").exists());
    assert_eq!(user.found("urchin").len(), 1);
}

#[test]
fn move_record_names_the_previous_kiro_home() {
    let user = load_recovered_user();
    user.exits(0, &["move-home", "--from", "~/kiro-old", "--yes"]);
    fs::remove_file(user.path(".local/share/rethread/kiro-moves.json")).unwrap();
    user.exits(1, &["move-home", "--from", "~/kiro-old", "--yes"]);
}

#[test]
fn saved_bundle_of_each_agent_is_restored() {
    for (agent, id, animal) in [
        ("kiro", KIRO_LABELED, "heron"),
        ("claude", CLAUDE_RELINKED, "alpaca"),
        ("gemini", GEMINI_RELINKED, "dingo"),
        ("codex", CODEX_RELINKED, "egret"),
        ("opencode", OPENCODE_RELINKED, "ferret"),
    ] {
        let user = User::with("opencode/opencode-1.19.5.sql");
        restore_session(&user, get_golden_path(&format!("saved/{agent}.rethread.json")).to_str().unwrap());
        let session = user.json(&["show", id]);
        assert_eq!(json!([&session["agent"], &session["turns"], &session["kept"]]), json!([agent, 2, false]));
        assert_eq!(session["transcript"][0]["prompt"], format!("Describe the {animal}."));
        if agent == "kiro" {
            assert_eq!(json!([&session["name"], &session["tags"]]), json!(["Wading birds", ["birds"]]));
            assert_eq!(get_column(&session["topics"], "title"), json!(["Herons", "Ibises"]));
        }
    }
}

#[test]
fn only_copies_and_trashed_bundles_are_restored() {
    let user = load_recovered_user();
    assert_eq!(find_session(&user, "badger")["kept"], true);
    let mut trashed_ids = user.ids(&["list", "--trash"]);
    trashed_ids.sort();
    assert_eq!(trashed_ids, [CLAUDE_DELETED, OPENCODE_DELETED]);
    for (id, animal) in [(CLAUDE_EXPIRED, "badger"), (CLAUDE_DELETED, "camel"), (OPENCODE_DELETED, "gecko")] {
        restore_session(&user, id);
        let session = find_session(&user, animal);
        assert_eq!(json!([&session["full_id"], &session["turns"], &session["kept"]]), json!([id, 2, false]));
    }
}

#[test]
fn backups_of_live_sessions_are_restored_after_the_agent_loses_them() {
    let user = load_recovered_user_without(&[".claude", ".gemini"]);
    for (id, animal) in [(CLAUDE_RELINKED, "alpaca"), (GEMINI_RELINKED, "dingo")] {
        restore_session(&user, id);
        assert_eq!(
            get_prompts(&user, id),
            json!([format!("Describe the {animal}."), format!("Describe the {animal} calf.")])
        );
    }
}

/// Removes `directories` before the first command, so that no newer backup than the golden one can exist.
fn load_recovered_user_without(directories: &[&str]) -> User {
    let user = load_golden_user();
    for directory in directories {
        fs::remove_dir_all(user.path(directory)).unwrap();
    }
    user.exits(0, &["undo", "12", "--yes"]);
    user
}

#[test]
fn sync_store_delivers_sessions_labels_redactions_and_tombstones() {
    let mut user = User::default();
    user.load_golden_sync_store("store");
    user.configure(&format!("semantic.model = 'none'\nsync.url = 'file://{}'", user.path("store").display()));
    user.env.push(("RETHREAD_SYNC_PASSPHRASE", "golden passphrase".into()));
    let redacted_id = "22222222-0000-4000-8000-000000000000";
    for extension in ["json", "jsonl"] {
        let name = format!(".kiro/sessions/cli/{redacted_id}.{extension}");
        user.write(&name, fs::read(get_golden_path("home").join(&name)).unwrap());
    }
    user.chat("44444444-0000-4000-8000-000000000000", "Describe the ocelot.");
    assert_eq!(user.found("koala"), [redacted_id]);

    let report = user.json(&["sync"]);
    assert_eq!(report["skipped"], json!([]));
    assert!(report["notes"].to_string().contains("44444444"), "{report:#}");
    assert!(user.found("koala").is_empty());
    let session = find_session(&user, "heron");
    assert_eq!(
        json!(["name", "tags", "machine"].map(|key| &session[key])),
        json!(["Wading birds", ["birds"], "laptop"])
    );
    assert_eq!(find_session(&user, "vulture")["machine"], "desktop");
    for animal in ["alpaca", "dingo", "egret", "ferret"] {
        assert_eq!(find_session(&user, animal)["turns"], 2);
    }
}
