//! Moving, mending and removing threads. The bench crashes every plan at every step.

use std::fs::{self, File};
use std::path::Path;

use super::*;
use crate::agents::logs::trial::Bench;
use crate::agents::upkeep::{Cure, FindingKind, Relocation};
use crate::change::{Plan, trial};

const SHOP: &str = "/home/dev/projects/shop-api";
const SEGMENT: &str = "01a2d6f6-05c9-7542-9abf-86efbfd9dee3";

/// The capture, without the one thread that has no row.
fn healthy() -> Bench {
    let bench = Bench::new(&Codex, Sandbox::with("codex"));
    fs::remove_file(file_of(&bench.sandbox, LEGACY)).unwrap();
    bench
}

fn cell(bench: &Bench, column: &str, id: &str) -> String {
    let query = format!("SELECT {column} FROM threads WHERE id = ?");
    bench.sandbox.sql(STATE, "").query_row(&query, [id], |row| row.get(0)).unwrap()
}

fn records(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn advice(bench: &Bench) -> Vec<String> {
    let found = bench.in_scene(|scene| Codex.upkeep().diagnose(scene)).into_iter();
    found
        .map(
            |it| {
                if let Cure::Advice(advice) = it.cure { format!("{}: {advice}", it.message) } else { panic!("{it:?}") }
            },
        )
        .collect()
}

fn refusal_to_remove(bench: &Bench, ids: &[&str]) -> Option<String> {
    let sessions: Vec<_> = bench.sessions().into_iter().filter(|stored| ids.contains(&stored.id.as_str())).collect();
    bench.in_scene(|scene| Codex.upkeep().remove(&sessions, scene, &mut Plan::new(""))).err().map(|it| it.to_string())
}

#[test]
fn a_relink_reaches_every_layout_and_only_appends_to_paginated_files() {
    let bench = Bench::new(&Codex, Sandbox::with("codex"));
    let ids = [REWOUND, SUBAGENT, FORKED, FORK, ARCHIVED, PACKED, LEGACY];
    let (before, base) = (ids.map(|id| read(&bench.sandbox, id)), bench.text(file_of(&bench.sandbox, FORKED)));
    bench.relink(SHOP, "new shop");
    let new = bench.sandbox.path("new shop");
    for (id, before) in ids.into_iter().zip(before) {
        let after = read(&bench.sandbox, id);
        assert_eq!((after.dir.as_ref(), after.updated_at), (Some(&new), before.updated_at));
        assert_eq!(dialogue(&after), dialogue(&before));
        assert!(id == LEGACY || Path::new(&cell(&bench, "cwd", id)) == new);
    }
    let added = bench.text(file_of(&bench.sandbox, FORKED)).strip_prefix(&base).unwrap().to_owned();
    let kinds = records(&added).into_iter().map(|line| (line["ordinal"].clone(), line["type"].clone()));
    assert_eq!(Vec::from_iter(kinds), [(json!(54), json!("turn_context")), (json!(55), json!("event_msg"))]);
    assert!(!added.contains(SHOP) && added.contains("new shop/.git"), "{added}");
    assert!(bench.relocation("", &new, &new, true).is_empty());
}

#[test]
fn a_fork_without_a_turn_copies_the_lines_of_its_base_past_a_torn_end() {
    let bench = Bench::new(&Codex, Sandbox::default());
    let turn = ("turn_context", json!({"cwd": "/p", "model": "m", "writable_roots": ["/p", "/p/other"]}));
    let base = write(&bench.sandbox, A, Some(0), &[header(A, json!({})), turn, asked("one")]);
    let cut = json!({"thread_id": A, "end_ordinal_exclusive": 3, "end_byte_offset": bench.text(&base).len()});
    let fork = write(&bench.sandbox, B, Some(3), &[header(B, json!({"history_base": cut}))]);
    bench.sandbox.append(&fork, r#"{"timestamp":"2027-01-02T10:00:00.000Z","ordinal":4,"ty"#);
    bench.migrate(B, "/p", "new");

    let (new, text) = (bench.sandbox.path("new"), bench.text(&fork));
    let [turn, settings] = records(text.splitn(3, '\n').last().unwrap()).try_into().unwrap();
    assert_eq!((&turn["ordinal"], &turn["payload"]["writable_roots"]), (&json!(4), &json!([new, "/p/other"])));
    assert_eq!(settings["payload"]["thread_settings"]["model"], "m");
    assert_eq!(Vec::from_iter(bench.sessions().into_iter().filter_map(|stored| stored.dir)), ["/p".into(), new]);
}

#[test]
fn what_we_do_not_know_is_refused() {
    let refusal = |bench: &Bench| {
        let sessions: Vec<_> = bench.sessions().into_iter().map(|stored| (stored, "/new".into())).collect();
        let relocation = Relocation { sessions: &sessions, project: None };
        bench
            .in_scene(|scene| Codex.upkeep().relocate(&[relocation], scene, &mut Plan::new("")))
            .unwrap_err()
            .to_string()
    };
    let bench = healthy();
    bench.sandbox.sql(STATE, "ALTER TABLE threads RENAME cwd TO folder");
    assert!(refusal(&bench).contains("no column threads.cwd"));
    assert!(refusal_to_remove(&bench, &[PACKED]).unwrap().contains("no column threads.cwd"));
    write(&bench.sandbox, A, Some(0), &[header(A, json!({"history_mode": "woven"})), asked("one")]);
    assert!(refusal(&bench).contains("a new history_mode"));
}

#[test]
fn a_held_lock_is_an_open_thread_and_a_left_one_is_not() {
    let mut bench = healthy();
    let lock = |id| File::open(bench.sandbox.write(format!(".codex/thread-writer-locks/{id}.lock"), "")).unwrap();
    let (held, _left) = (lock(FORK), lock(FORKED));
    held.lock().unwrap();
    assert_eq!(bench.open_now(), [FORK]);
    let plan = bench.relocation("", SHOP.as_ref(), &bench.sandbox.folder("new"), true);
    assert!(trial::apply(&bench.sandbox, &plan).unwrap_err().to_string().contains(FORK));

    fs::remove_dir_all(bench.sandbox.path(".codex/thread-writer-locks")).unwrap();
    bench.start(7, &["codex"], SHOP.into());
    assert_eq!(bench.open_now(), [PACKED], "a client that takes no locks");
}

#[test]
fn clues_are_the_header_s_commit_and_a_row_corrected_by_hand() {
    let bench = healthy();
    bench.sandbox.sql(STATE, &format!("UPDATE threads SET cwd = '/new' WHERE id = '{FORK}'"));
    let fork: Vec<_> = bench.sessions().into_iter().filter(|stored| stored.id == FORK).collect();
    let clues = bench.in_scene(|scene| Codex.upkeep().clues(&fork, scene)).remove(0);
    assert_eq!(clues.commit.unwrap(), "de6b1f7c55bb610a1fe5ca31bb20732f3a1d7ac6");
    assert_eq!(clues.other_folders, [Path::new("/new")]);
}

#[test]
fn what_the_client_wrote_is_healthy_with_or_without_its_database() {
    let bench = healthy();
    assert_eq!(bench.findings(), []);
    fs::remove_file(bench.sandbox.path(STATE)).unwrap();
    assert_eq!(bench.findings(), []);
}

#[test]
fn missing_and_stale_rows_are_mended() {
    let bench = Bench::new(&Codex, Sandbox::with("codex"));
    let path = cell(&bench, "rollout_path", PACKED);
    let copy = bench.sandbox.write(Path::new("original").join(file_of(&bench.sandbox, FORK).file_name().unwrap()), "");
    bench.sandbox.sql(
        STATE,
        &format!(
            "DELETE FROM threads WHERE id = '{REWOUND}';
             UPDATE threads SET rollout_path = '/moved' || rollout_path WHERE id = '{PACKED}';
             UPDATE threads SET rollout_path = '{}' WHERE id = '{FORK}'",
            copy.display()
        ),
    );
    bench.fix(&[FindingKind::Unlisted; 4]);
    assert_eq!(cell(&bench, "rollout_path", PACKED), path);
    assert!(cell(&bench, "rollout_path", REWOUND).contains(SEGMENT));
    assert_eq!(cell(&bench, "name || ', ' || history_mode", REWOUND), "Cart discount work, paginated");
    assert_eq!(cell(&bench, "preview", LEGACY), read(&bench.sandbox, LEGACY).transcript.turns[0].prompt);
}

#[test]
fn a_row_that_names_another_directory_follows_the_rollout() {
    let bench = healthy();
    bench.migrate(FORK, SHOP, "new");
    bench.sandbox.sql(STATE, &format!("UPDATE threads SET cwd = '{SHOP}' WHERE id = '{FORK}'"));
    bench.fix(&[FindingKind::WrongProject]);
    assert_eq!(Path::new(&cell(&bench, "cwd", FORK)), bench.sandbox.path("new"));
}

#[test]
fn torn_lines_are_blanked_in_place_and_kept_aside() {
    let bench = Bench::new(&Codex, Sandbox::default());
    let file = write(&bench.sandbox, A, None, &[header(A, json!({})), asked("one"), asked("two")]);
    let whole = bench.text(&file);
    let (start, last) = whole.split_at(whole.trim_end().rfind('\n').unwrap() + 1);
    bench.sandbox.write(&file, [start, "{\"torn", last, "{\"end"].concat());
    bench.fix(&[FindingKind::Damaged]);
    assert_eq!(bench.text(&file), [start, "      ", last, "     \n"].concat());
    assert_eq!(bench.text(format!(".codex/torn-lines/{A}.txt")), "{\"torn\n{\"end\n");
    assert_eq!(prompts(&read(&bench.sandbox, A).transcript.turns), ["one", "two"]);
    bench.delete(A);
    assert_eq!(bench.sandbox.agents_data().len(), 0);
}

#[test]
fn what_cannot_be_mended_gets_advice() {
    let advised = |spoil: &dyn Fn(&Bench), words: &str| {
        let bench = healthy();
        spoil(&bench);
        assert!(matches!(&advice(&bench)[..], [only] if only.contains(words)), "{words}: {:?}", advice(&bench));
        bench
    };
    let edit = |bench: &Bench, id, old: &str, new: &str| {
        let file = file_of(&bench.sandbox, id);
        bench.sandbox.write(&file, bench.text(&file).replace(old, new));
    };
    advised(&|bench| fs::remove_file(file_of(&bench.sandbox, FORKED)).unwrap(), "is missing");
    advised(&|bench| edit(bench, FORKED, SHOP, "/p"), "no longer fits");
    advised(&|bench| edit(bench, FORK, r#""ordinal":60"#, r#""ordinal":59"#), "repeats an ordinal");
    advised(&|bench| edit(bench, FORK, "session_meta", "\""), "first line is damaged");
    let ahead = |bench: &Bench| {
        let other = bench.sandbox.write("original/rollout.jsonl", "more").display().to_string();
        bench.sandbox.sql(STATE, &format!("UPDATE threads SET rollout_path = '{other}' WHERE id = '{FORK}'"));
    };
    advised(&ahead, "holds other turns");
    let bench = advised(&|bench| edit(bench, FORK, r#""openai""#, r#""azure""#), "[model_providers.azure]");
    bench.sandbox.write(".codex/config.toml", "[model_providers.azure]\nname = 'Azure'");
    assert_eq!(bench.findings(), []);
}

#[test]
fn a_deletion_takes_segments_twins_rows_and_the_name() {
    let bench = healthy();
    let segment = file_of(&bench.sandbox, SEGMENT);
    bench
        .sandbox
        .write(segment.with_added_extension("zst"), zstd::encode_all(File::open(&segment).unwrap(), 0).unwrap());
    bench.delete(REWOUND);
    assert_eq!(bench.sessions().len(), 5);
    assert_eq!(bench.holders(REWOUND), [Path::new(".codex/history.jsonl")]);
    assert!(bench.sandbox.agents_data().iter().all(|(file, content)| !format!("{file:?}{content}").contains(SEGMENT)));
}

#[test]
fn the_base_of_a_fork_goes_only_with_it() {
    let bench = healthy();
    assert!(refusal_to_remove(&bench, &[FORKED]).unwrap().contains(FORK));
    assert_eq!([refusal_to_remove(&bench, &[FORKED, FORK]), refusal_to_remove(&bench, &[FORK])], [None, None]);
}

#[test]
fn an_erasure_leaves_no_byte_and_spares_the_others() {
    let fresh = || {
        let bench = healthy();
        bench.sandbox.sql(STATE, "UPDATE threads SET rollout_path = id");
        bench.sandbox.sql(
            ".codex/logs_2.sqlite",
            &format!(
                "CREATE TABLE logs (id INTEGER PRIMARY KEY, thread_id, process_uuid, feedback_log_body);
                 INSERT INTO logs VALUES (1, '{REWOUND}', 1, 'quokka'), (2, NULL, 1, 'quokka'), (3, '{FORK}', 1, 'kept'),
                    (4, NULL, 2, 'kept'), (5, NULL, 3, '{}'); DELETE FROM logs WHERE id = 5",
                "quokka".repeat(2000)
            ),
        );
        bench.sandbox.write(".codex/log/codex-tui.log", format!("thread_id={REWOUND} quokka\nkept\n"));
        bench.sandbox.write(format!(".codex/shell_snapshots/{REWOUND}.1.sh"), "quokka");
        bench
    };
    let (bench, notes) = Bench::erase(fresh, REWOUND);
    fs::remove_dir_all(bench.roots.cache_dir()).unwrap();
    assert_eq!((bench.sandbox.holders("quokka"), bench.sandbox.holders("walrus"), notes), (vec![], vec![], vec![]));
    let logs = bench.sandbox.sql(".codex/logs_2.sqlite", "");
    assert_eq!(logs.query_row("SELECT group_concat(id) FROM logs", [], |row| row.get(0)), Ok("3,4".to_owned()));
    assert_eq!(bench.text(".codex/log/codex-tui.log"), "kept\n");
    assert!(bench.text(".codex/history.jsonl").contains("marmot"));
}
