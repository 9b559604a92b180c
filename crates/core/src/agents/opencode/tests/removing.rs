//! Deleting and erasing. The bench crashes every plan at every step.

use super::*;
use crate::change::{Plan, trial as change};

/// The capture's session that holds the word.
fn with_word(capture: &str, word: &str) -> Session {
    let sessions = trial::healthy(&Opencode, &Sandbox::with(capture));
    sessions.into_iter().find(|session| format!("{session:?}").contains(word)).unwrap()
}

#[test]
fn a_deletion_leaves_nothing_that_names_the_session_or_its_sub_agent() {
    for capture in [TREE, V1_EARLY, V1, V2] {
        let bench = bench(capture);
        let child = bench.sessions().into_iter().find(|stored| stored.is_subagent()).unwrap();
        let parent = child.parent.unwrap().id;
        bench.sandbox.write(format!("{DATA}/storage/session_diff/{parent}.json"), &parent);
        bench.delete(&parent);
        assert_eq!((bench.holders(&parent), bench.holders(&child.id), bench.sessions().len()), (vec![], vec![], 9));
    }
}

#[test]
fn both_generations_go_and_a_blob_only_with_its_last_session() {
    let bench = bench(BOTH);
    bench.sandbox.sql(
        DB,
        &format!(
            "INSERT INTO blob VALUES ('own', '', 1, 1, 1, x'00', 1), ('shared', '', 1, 1, 1, x'00', 1);
             INSERT INTO blob_ref VALUES ('{IMPORTED}', 'm', 'own', 1), ('{IMPORTED}', 'm', 'shared', 1), ('{ONLY_V2}', 'm', 'shared', 1)"
        ),
    );
    bench.delete(IMPORTED);
    assert_eq!((bench.holders(IMPORTED), column(&bench, "SELECT hash FROM blob")), (vec![], vec!["shared".into()]));
}

#[test]
fn undo_brings_back_a_project_that_the_client_has_dropped_since() {
    let (bench, mut plan) = (bench(V1), Plan::new("delete"));
    let mut notes = bench.sessions();
    notes.retain(|stored| stored.dir == Some("/home/dev/notes".into()));
    bench.in_scene(|scene| Opencode.upkeep().remove(&notes, scene, &mut plan)).unwrap();
    let before = bench.sandbox.agents_data();
    let deletion = change::apply(&bench.sandbox, &plan).unwrap();
    bench.sandbox.sql(DB, "DELETE FROM project WHERE id = 'global'");
    change::undo(&bench.sandbox, &deletion).unwrap();
    assert_eq!(bench.sandbox.agents_data(), before);
}

#[test]
fn an_erasure_leaves_no_byte_and_spares_the_others() {
    for capture in [TREE, V1, V2] {
        let session = with_word(capture, "marmalade");
        let (prompt, at) = (session.transcript.turns[0].prompt.trim(), session.updated_at.as_millisecond());
        let output = &calls(&session).into_iter().find(|call| call.command.is_some()).unwrap().output;
        let output_file = |at: i64| format!("{DATA}/shell/p/sh_{:012x}x.out", (at << 12) & ((1 << 48) - 1));
        let (log, history) = (format!("{DATA}/log/opencode.log"), ".local/state/opencode/prompt-history.jsonl");
        let fresh = || {
            let bench = bench(capture);
            let arguments = json!(json!(prompt.trim_matches('"').split(' ').collect::<Vec<_>>()).to_string());
            bench.sandbox.write(&log, format!("starting args={arguments}\nkept\nsession.id={}\n", session.id));
            bench.sandbox.write(history, format!("{}\n{{\"text\":\"kept\"}}\n", json!({"input": prompt})));
            [at, at + 3_600_000].iter().for_each(|&at| _ = bench.sandbox.write(output_file(at), output));
            bench
        };
        // Each of the tree's files is a step, and a fresh tree for each would take long.
        let bench = if capture == TREE { erased(fresh(), &session.id).0 } else { Bench::erase(fresh, &session.id).0 };
        assert_eq!((bench.text(&log), bench.text(history)), ("kept\n".into(), "{\"text\":\"kept\"}\n".into()));
        assert_eq!([at, at + 3_600_000].map(|at| bench.has(output_file(at))), [false, true]);
        assert_eq!((bench.sessions().len(), bench.holders(&session.id)), (10, vec![]));
        std::fs::remove_dir_all(bench.roots.cache_dir()).unwrap();
        assert_eq!(bench.sandbox.holders("marmalade total"), Vec::<PathBuf>::new(), "{capture}");
    }
}

/// Also returns the places that were not cleared.
fn erased(bench: Bench, id: &str) -> (Bench, Vec<String>) {
    let (mut sessions, mut plan) = (bench.sessions(), Plan::erasing("erase"));
    sessions.retain(|stored| stored.id == id);
    bench.in_scene(|scene| Opencode.upkeep().remove(&sessions, scene, &mut plan)).unwrap();
    let (_, left) = change::changer(&bench.sandbox).apply(&plan).unwrap();
    (bench, [plan.notes, left].concat())
}

#[test]
fn erasure_is_complete_while_an_idle_server_has_the_database_open() {
    let bench = bench(BOTH);
    let tabs_file = ".local/state/opencode/latest/tui/tabs.json";
    let tabs = json!([{"sessionID": ONLY_V2, "title": "ocelotlantern"}, {"sessionID": IMPORTED}]);
    bench.sandbox.write(tabs_file, json!({"cwd": {"/shop": {"tabs": tabs}}}).to_string());
    let _server =
        bench.sandbox.sql(DB, &format!("UPDATE session_v2 SET title = 'ocelotlantern' WHERE id = '{ONLY_V2}'"));
    let (bench, left) = erased(bench, ONLY_V2);
    assert!(!left.iter().any(|note| note.contains("is in use")), "{left:?}");
    let files = bench.sandbox.holders("ocelotlantern");
    assert!(files.iter().all(|file| file.starts_with(bench.roots.cache_dir())), "{files:?}");
    assert_eq!(bench.json(tabs_file)["cwd"]["/shop"]["tabs"], json!([{"sessionID": IMPORTED}]));
}

#[test]
fn an_erasure_names_a_fork_a_shared_page_and_a_database_in_use() {
    let bench = bench(BOTH);
    let _client = bench.sandbox.sql(
        DB,
        &format!(
            "UPDATE session_v2 SET fork_session_id = '{IMPORTED}' WHERE id = '{ONLY_V2}';
             UPDATE session SET share_url = 'https://example.com/s' WHERE id = '{IMPORTED}';
             BEGIN; SELECT count(*) FROM session"
        ),
    );
    let (bench, left) = erased(bench, IMPORTED);
    assert_eq!(left.len(), 3, "{left:?}");
    ["is a fork", "was shared", "is in use"]
        .iter()
        .zip(&left)
        .for_each(|(words, note)| assert!(note.contains(words), "{note}"));
    assert_eq!(bench.holders(IMPORTED).len(), 1, "the fork's row");
}
