//! Finding and mending what hides a session. The bench crashes every plan at every step.

use super::*;
use crate::agents::upkeep::Cure;
use crate::agents::upkeep::FindingKind::{Damaged, Unlisted, WrongProject};
use crate::change::trial as change;

/// With an installed client of this version.
fn advice(bench: &Bench, version: &str) -> Vec<String> {
    let probe = |_: &[&str]| Some(version.to_owned());
    let found =
        bench.in_scene(|scene| Opencode.upkeep().diagnose(&crate::agents::upkeep::Scene { probe: &probe, ..*scene }));
    found.into_iter().map(|it| if let Cure::Advice(advice) = it.cure { advice } else { panic!("{it:?}") }).collect()
}

#[test]
fn what_the_clients_wrote_is_healthy() {
    for capture in [TREE, V1_EARLY, V1, V2] {
        assert_eq!(bench(capture).findings(), [], "{capture}");
    }
}

#[test]
fn a_folder_that_gets_another_project_is_relinked_in_place() {
    for capture in [TREE, V1, V2] {
        let bench = bench(capture);
        bench.relink("/home/dev/notes", "notes/below");
        assert_eq!(bench.findings(), []);
        bench.sandbox.repository("notes", None);
        bench.fix(&[WrongProject]);
        bench.sandbox.git("notes", &format!("remote add origin {ORIGIN}"));
        match capture {
            TREE => assert_eq!(bench.findings(), []),
            _ => drop(bench.fix(&[WrongProject])),
        }
    }
}

#[test]
fn a_stale_path_and_a_missing_project_are_mended() {
    let bench = bench(V1);
    bench.sandbox.repository("blog", None);
    bench.relink("/home/dev/code/blog", "blog/posts");
    bench.sandbox.sql(DB, "UPDATE session SET path = 'home/blog/posts' WHERE path = 'posts'");
    bench.fix(&[WrongProject]);
    bench.sandbox.sql(DB, "UPDATE session SET project_id = 'of another database' WHERE path = 'posts'");
    assert_eq!(bench.findings(), [WrongProject]);
    let posts = bench.sandbox.path("blog/posts");
    let mended = change::apply(&bench.sandbox, &bench.relocation("", &posts, &posts, false)).unwrap();
    assert_eq!(bench.findings(), []);
    change::undo(&bench.sandbox, &mended).unwrap();
    assert_eq!(bench.findings(), [WrongProject]);
}

#[test]
fn only_what_the_installed_client_never_had_is_reported() {
    let bench = bench(BOTH);
    assert_eq!(advice(&bench, "opencode v2.2.5"), [format!("rethread resume {ONLY_V1} --in opencode")]);
    assert_eq!(advice(&bench, "1.19.5"), [format!("rethread resume {ONLY_V2} --in opencode")]);
    bench.sandbox.sql(DB, "DELETE FROM kv");
    assert_eq!(advice(&bench, "opencode v2.2.5"), ["start opencode, and leave it open until it lists the session"; 2]);
}

#[test]
fn a_tree_that_was_never_imported_is_and_what_is_then_deleted_stays_so() {
    let bench = bench(TREE);
    let essence = |session: Session| {
        (session.id, session.title, session.dir, session.parent, session.updated_at, session.transcript)
    };
    let before: Vec<_> = trial::healthy(&Opencode, &bench.sandbox).into_iter().map(essence).collect();
    bench.sandbox.load(V1);
    bench.sandbox.sql(DB, "PRAGMA foreign_keys = ON; DELETE FROM project");
    bench.fix(&[Unlisted; 11]);
    assert_eq!(Vec::from_iter(trial::healthy(&Opencode, &bench.sandbox).into_iter().map(essence)), before);
    assert_eq!(column(&bench, "SELECT id FROM part WHERE data ->> 'type' = 'patch'"), [""; 0]);
    bench.sandbox.sql(DB, "DELETE FROM session WHERE directory = '/home/dev/notes'");
    assert_eq!(bench.findings(), []);
}

#[test]
fn a_row_from_windows_is_named() {
    let bench = bench(V1);
    bench.sandbox.sql(DB, "UPDATE session SET directory = 'C:/my notes' WHERE project_id = 'global'");
    assert_eq!(advice(&bench, "1.19.5"), ["rethread relink --agent opencode --old 'C:/my notes' --new FOLDER"]);
}

#[test]
fn messages_of_the_future_are_dated_back_in_their_order() {
    let bench = bench(V1);
    let order = "SELECT id FROM message ORDER BY session_id, time_created, id";
    let before = column(&bench, order);
    bench.sandbox.sql(
        DB,
        "UPDATE message SET time_created = time_created * 2, data = json_set(data, '$.time.created', time_created * 2)
         WHERE session_id = (SELECT id FROM session WHERE project_id = 'global')",
    );
    bench.fix(&[Damaged]);
    assert_eq!(column(&bench, order), before);
    assert_eq!(column(&bench, "SELECT id FROM message WHERE data ->> '$.time.created' > 2e12"), [""; 0]);
}

#[test]
fn rows_that_2_x_needs_for_a_new_prompt_are_mended() {
    let bench = bench(V2);
    let [first, second, third]: [String; 3] = column(&bench, "SELECT id FROM session_v2 LIMIT 3").try_into().unwrap();
    bench.sandbox.sql(
        DB,
        &format!(
            r#"DELETE FROM event_sequence WHERE aggregate_id = '{first}';
               UPDATE event_sequence SET seq = 0 WHERE aggregate_id = '{second}';
               INSERT INTO instruction_blob VALUES ('there', '');
               INSERT INTO instruction_state VALUES ('{second}', 1, 1, '{{"a":"there"}}', '{{"a":"there"}}'),
                                                    ('{third}', 1, 1, '{{"a":"there"}}', '{{"a":"gone"}}')"#
        ),
    );
    bench.fix(&[Damaged; 3]);
    assert_eq!(column(&bench, "SELECT session_id FROM instruction_state"), [second]);
}
