use super::machine::{Machine, ROWS, id};
use super::*;
use crate::change::Plan;
use crate::change::trial::{apply, crashing_after, survives_every_crash};

fn holders(machine: &Machine, word: &str) -> Vec<PathBuf> {
    let mut holders = machine.holders(word);
    holders.retain(|file| !file.iter().any(|part| part == "rethread"));
    holders
}

fn erase(machine: &Machine, id: &str) -> String {
    let plan = machine.removal(Plan::erasing("erase"), &[id]);
    apply(machine, &plan).unwrap();
    plan.notes.join("\n")
}

#[test]
fn deleting_takes_the_side_files_and_can_be_undone_after_any_crash() {
    let machine = Machine::fixture();
    let ids = [id("a1"), id("b1"), format!("sess_{}", id("c1"))];
    let cache = ".kiro/sessions/cab2eea0d4f2fb6f/.index/index.json";
    machine.write(cache, json!({"sessions": [{"id": ids[2], "title": "gone"}, {"id": "other"}]}).to_string());
    survives_every_crash(&machine, &machine.removal(Plan::new("delete"), &ids.each_ref().map(String::as_str)));
    for id in &ids {
        assert_eq!(machine.listed(id), None);
        let is_its = |file: &PathBuf| file.iter().any(|part| part.to_string_lossy().starts_with(id));
        assert_eq!(machine.agents_data().into_keys().find(is_its), None);
    }
    assert_eq!(machine.json(cache), json!({"sessions": [{"id": "other"}]}));
}

#[test]
fn erasing_clears_the_shared_places_and_leaves_other_sessions_there() {
    let mut machine = Machine::empty();
    machine.roots = machine.roots.clone().with_var("TMPDIR", machine.path("tmp"));
    let prompt = "tell me of the wombat";
    machine.kiro("00000000-a", "/app", &[(prompt, "no")]);
    machine.kiro("00000001-b", "/app", &[("bison", "no")]);
    machine.v3(".kiro", "cli_00000000-a_x", ["/app"; 2], &[prompt]);
    for file in [
        ".kiro/sessions/cli/00000000-a.jsonl.bak",
        ".kiro/tmp/00000000-topic.json",
        "old/sessions/cli/00000000-a.jsonl",
    ] {
        machine.write(file, prompt);
    }
    machine.write(".zshrc", "# export KIRO_HOME=~/old");
    machine.write("tmp/kiro-log/chat.log", format!("sent {prompt}\nsent bison\n"));
    let fill = "VALUES ('00000000-a', 'wombat'), ('00000001-b', 'bison')";
    machine.sql(".kiro/session-index.db", &format!("CREATE TABLE turns (session_id, text); INSERT INTO turns {fill}"));
    let search = format!("CREATE VIRTUAL TABLE words USING fts5(sessionId, text); INSERT INTO words {fill}");
    machine.sql(".kiro/sessions/dashboard-search.db", &search);
    let others = holders(&machine, "bison");
    assert!(!erase(&machine, "00000000-a").contains("search index"));
    assert_eq!((holders(&machine, "wombat"), holders(&machine, "bison")), (vec![], others));
}

#[test]
fn erasing_a_row_takes_the_row_before_its_compaction_and_its_typed_input() {
    let machine = Machine::empty();
    let row = |id: &str, transcript: &[&str], summary: Value| {
        let value = json!({"conversation_id": id, "history": [], "transcript": transcript, "latest_summary": summary});
        format!("INSERT INTO conversations_v2 VALUES ('/app', '{id}', '{value}', 1, 1);")
    };
    let rows = [
        "CREATE TABLE conversations_v2 (key, conversation_id, value, created_at, updated_at);".to_owned(),
        row("before", &["> wombat", "yes"], Value::Null),
        row("after", &["> wombat", "yes", "> more", "no"], json!(["summary", null])),
        row("other", &["> bison", "yes"], Value::Null),
    ];
    machine.sql(ROWS, &rows.concat());
    machine.write(".cli_bash_history", "#V2\nwombat\nbison\n");
    assert!(machine.removal(Plan::erasing("erase"), &["before"]).notes[0].contains("after"));
    erase(&machine, "after");
    assert_eq!((holders(&machine, "wombat").len(), holders(&machine, "bison").len()), (0, 2));
}

#[test]
fn erasing_names_what_it_must_leave() {
    let machine = Machine::fixture();
    let fork = json!({"cwd": "/app", "parent_session_id": id("b1"), "session_created_reason": "rewind"});
    machine.write(".kiro/sessions/cli/fork.json", fork.to_string());
    machine.write(".kiro/sessions/dashboard-search.db", "not a database that we know");
    let notes = erase(&machine, &id("b1"));
    for place in ["fork", "_uHORXqEL", "dashboard-search.db"] {
        assert!(notes.contains(place), "{place} in {notes}");
    }
    assert!(erase(&machine, &id("d1")).contains("KiroCrew"));
}

#[test]
fn an_erasure_is_finished_after_any_crash() {
    let ids = [id("a1"), format!("sess_{}", id("c1")), id("b3")];
    let mut results = BTreeSet::new();
    for effects in 0.. {
        let machine = Machine::fixture();
        let mut plan = machine.removal(Plan::erasing("erase"), &ids.each_ref().map(String::as_str));
        machine.scene(|scene| {
            plan.subjects.extend(scene.sessions.iter().filter(|it| ids.contains(&it.id)).map(|it| it.subject(&Kiro)));
        });
        let has_ended = crashing_after(effects, || apply(&machine, &plan)).is_some();
        if !has_ended {
            machine.app().finish("1").unwrap();
        }
        assert_eq!(holders(&machine, "pangolin"), [] as [PathBuf; 0]);
        results.insert(machine.agents_data());
        if has_ended {
            break;
        }
    }
    assert_eq!(results.len(), 1);
}
