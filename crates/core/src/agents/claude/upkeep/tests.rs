use std::fs;
use std::path::{Path, PathBuf};

use rethread_sandbox::Sandbox;
use serde_json::{Value, json};

use super::{Claude, store};
use crate::agents::logs::trial::{Bench, NOW};
use crate::agents::upkeep::FindingKind::{Damaged, WrongProject};
use crate::agents::{compose, trial};

const SHOP: &str = "/home/dev/projects/shop-api";
const SHOP_FOLDER: &str = ".claude/projects/-home-dev-projects-shop-api";
const QUOKKA: &str = "efd89138-c456-4883-b07c-1afc81f2b497";
const OLD: &str = "11111111-2222-4333-8444-555555555555";
const A: &str = "aaaaaaaa-2222-4333-8444-555555555555";
const B: &str = "bbbbbbbb-2222-4333-8444-555555555555";

fn empty() -> Bench {
    Bench::new(&Claude, Sandbox::default())
}

fn captured() -> Bench {
    Bench::new(&Claude, Sandbox::with("claude-code"))
}

fn folder(bench: &Bench, dir: impl AsRef<Path>) -> PathBuf {
    store::project_folder(&bench.sandbox.path(".claude"), &bench.sandbox.path(dir))
}

/// One record for each word, whose id it is. They take turns between prompt and reply.
fn records(id: &str, dir: &Path, words: &str) -> Vec<Value> {
    let words: Vec<_> = words.split(' ').collect();
    let record = |(number, word): (usize, &&str)| {
        let role = ["user", "assistant"][number % 2];
        json!({
            "parentUuid": number.checked_sub(1).map(|earlier| words[earlier]), "type": role, "uuid": word, "cwd": dir,
            "message": {"role": role, "content": word}, "sessionId": id, "timestamp": format!("2027-01-01T10:00:0{number}Z"),
        })
    };
    words.iter().enumerate().map(record).collect()
}

/// A session of `dir`, in the folder of `filed_under`.
fn chat(bench: &Bench, id: &str, dir: &str, filed_under: &str, words: &str) -> PathBuf {
    let content = compose::lines(&records(id, &bench.sandbox.path(dir), words));
    bench.sandbox.write(folder(bench, filed_under).join(format!("{id}.jsonl")), content)
}

fn prompts(bench: &Bench) -> Vec<String> {
    let sessions = trial::healthy(&Claude, &bench.sandbox).into_iter();
    let mut all: Vec<_> = sessions.map(|session| trial::prompts(&session.transcript.turns).join(" ")).collect();
    all.sort();
    all
}

#[test]
fn a_project_takes_its_sessions_runs_settings_and_history_along() {
    let bench = captured();
    bench.sandbox.write(format!("{SHOP_FOLDER}/memory/MEMORY.md"), "- tabs\n");
    let file = bench.sandbox.path(format!("{SHOP_FOLDER}/{QUOKKA}.jsonl"));
    bench.touch(&file, "2027-01-02T00:00:00Z");
    let (before, written) = (prompts(&bench), fs::metadata(&file).unwrap().modified().unwrap());
    let new = format!("新 {}/store", "long".repeat(50));
    bench.relink(SHOP, &new);
    let (to, new) = (folder(&bench, &new), bench.sandbox.path(new));
    assert_eq!(prompts(&bench), before);
    let moved = bench.sessions().into_iter().filter(|stored| stored.file().starts_with(&to));
    assert_eq!(moved.filter(|stored| stored.dir.as_ref() == Some(&new)).count(), 6);
    assert!(to.join("agent-06643d40.jsonl").exists() && to.join("memory/MEMORY.md").exists());
    assert_eq!(fs::metadata(to.join(format!("{QUOKKA}.jsonl"))).unwrap().modified().unwrap(), written);
    let projects = &bench.json(".claude.json")["projects"];
    assert_eq!((&projects[new.to_str().unwrap()]["lastCost"], projects.get(SHOP)), (&json!(0.0008), None));
    assert!(!bench.text(".claude/history.jsonl").contains(SHOP));
    assert_eq!(bench.findings(), []);
    assert!(bench.relocation("", &new, &new, true).is_empty());
}

#[test]
fn a_migrated_session_leaves_what_is_the_projects() {
    let bench = captured();
    let shared = || [".claude.json", ".claude/history.jsonl"].map(|name| bench.text(name));
    let before = shared();
    bench.migrate(QUOKKA, SHOP, "store");
    assert_eq!(bench.sandbox.contents(folder(&bench, "store").to_str().unwrap()).len(), 4);
    assert_eq!(shared(), before);
}

#[test]
fn notes_and_settings_merge_with_those_of_the_new_place_also_in_sub_folders() {
    let bench = empty();
    chat(&bench, A, "old/src", "old/src", "a b");
    let note = |dir: &str, name: &str| folder(&bench, dir).join("memory").join(name);
    for (dir, name, text) in [
        ("old", "MEMORY.md", "- both\n- old\n"),
        ("new", "MEMORY.md", "- both\n- new\n"),
        ("old", "style.md", "tabs"),
        ("new", "style.md", "spaces"),
        ("old/src", "deep.md", "deep"),
    ] {
        bench.sandbox.write(note(dir, name), text);
    }
    let key = |dir: &str| bench.sandbox.path(dir).display().to_string();
    let projects = json!({
        key("old"): {"allowedTools": ["a"], "n": 1}, key("new"): {"allowedTools": ["b"], "n": 2},
        key("old/docs"): {"n": 3}, key("old-copy"): {"n": 4},
    });
    bench.sandbox.write(".claude.json", json!({"projects": projects}).to_string());
    bench.relink(key("old"), "new");
    assert_eq!(bench.text(note("new", "MEMORY.md")), "- both\n- new\n- old\n");
    assert_eq!([note("new", "style.md"), note("new", "style-2.md")].map(|file| bench.text(file)), ["spaces", "tabs"]);
    assert!(note("new/src", "deep.md").exists() && !folder(&bench, "old").exists());
    let merged =
        json!({key("new"): {"allowedTools": ["b", "a"], "n": 2}, key("new/docs"): {"n": 3}, key("old-copy"): {"n": 4}});
    assert_eq!(bench.json(".claude.json")["projects"], merged);
}

#[test]
fn a_project_that_shares_the_folder_keeps_its_sessions_and_the_notes() {
    let bench = empty();
    chat(&bench, A, "甲乙", "甲乙", "a b");
    let neighbour = chat(&bench, B, "丙丁", "丙丁", "c d");
    let note = bench.sandbox.write(folder(&bench, "甲乙").join("memory/MEMORY.md"), "- tabs\n");
    bench.relink(bench.sandbox.path("甲乙"), "new");
    assert!(neighbour.exists() && note.exists() && folder(&bench, "new").join("memory/MEMORY.md").exists());
    bench.relink(bench.sandbox.path("丙丁"), "戊己");
    assert!(neighbour.exists() && note.exists());
    assert_eq!(bench.sessions()[0].dir, Some(bench.sandbox.path("戊己")));
}

#[test]
fn another_home_has_its_own_settings_and_may_choose_the_folders_name() {
    let mut bench = empty();
    bench.roots = bench.roots.with_var("CLAUDE_CONFIG_DIR", bench.sandbox.path("work"));
    bench.sandbox.write(format!("work/projects/mine/{A}.jsonl"), compose::lines(&records(A, Path::new("/old"), "a b")));
    bench.sandbox.write("work/.claude.json", r#"{"projects":{"/old":{}}}"#);
    bench.relink("/old", "new");
    assert_eq!((bench.keys(), bench.findings()), (vec![format!("projects/mine/{A}.jsonl")], vec![]));
    assert!(bench.text("work/.claude.json").contains("/new"));
}

#[test]
fn damaged_settings_hold_nothing_up() {
    let bench = empty();
    chat(&bench, A, "old", "old", "a b");
    bench.sandbox.write(".claude.json", "{");
    assert!(bench.relink(bench.sandbox.path("old"), "new")[0].contains("settings stay behind"));
}

#[test]
fn of_two_copies_the_longer_stays_and_ones_that_differ_both_do() {
    let cases: [(_, _, &[&str]); 3] =
        [("a b", "a b c d", &["a c"]), ("a b c d", "a b", &["a c"]), ("a b c d", "a b e f", &["a c", "a e"])];
    for (here, there, left) in cases {
        for is_relinked in [true, false] {
            let bench = empty();
            chat(&bench, A, "old", "old", here);
            chat(&bench, A, "old", "new", there);
            if is_relinked {
                bench.relink(bench.sandbox.path("old"), "new");
            } else {
                bench.sandbox.folder("old");
                bench.fix(&[Damaged]);
            }
            assert_eq!(prompts(&bench), left);
            let dir = Some(bench.sandbox.path(if is_relinked { "new" } else { "old" }));
            assert!(bench.sessions().iter().all(|stored| stored.is_listed && stored.dir == dir));
        }
    }
}

#[test]
fn what_the_real_client_wrote_is_healthy() {
    assert_eq!(captured().findings(), []);
}

#[test]
fn a_file_in_the_wrong_folder_goes_home_and_is_mended_in_one_plan() {
    let bench = empty();
    bench.sandbox.folder("shop");
    bench.sandbox.append(chat(&bench, A, "shop", "elsewhere", "a b"), r#"{"type":"user","message":{"content":"half"#);
    bench.fix(&[WrongProject, Damaged]);
    assert!(bench.text(folder(&bench, "shop").join(A).join("torn-lines.txt")).contains("half"));
    assert_eq!(prompts(&bench), ["a"]);
}

#[test]
fn gaps_are_bridged_and_a_record_is_freed_from_a_torn_line() {
    let bench = empty();
    let all = records(A, Path::new("/p"), "a b c d e f");
    let torn = &all[1].to_string()[..40];
    let content = compose::lines(&all[..1]) + torn + &compose::lines(&[&all[2..3], &all[4..]].concat());
    let file = bench.sandbox.write(format!(".claude/projects/-p/{A}.jsonl"), content.trim_end());
    bench.fix(&[Damaged]);
    let parent = |line: &str| serde_json::from_str::<Value>(line).unwrap()["parentUuid"].take();
    assert_eq!(Value::from_iter(bench.text(file).lines().map(parent)), json!([null, "a", "c", "e"]));
}

#[test]
fn a_late_parent_a_fresh_start_and_a_parent_in_another_file_are_no_gaps() {
    let bench = empty();
    let mut all = records(A, Path::new("/p"), "a b c d e f");
    (all[0]["parentUuid"], all[4]["parentUuid"]) = ("elsewhere".into(), Value::Null);
    all.swap(2, 3);
    bench.sandbox.write(format!(".claude/projects/-p/{A}.jsonl"), compose::lines(&all));
    assert_eq!(bench.findings(), []);
}

#[test]
fn a_session_is_open_with_its_runs_while_its_process_lives() {
    let mut bench = captured();
    let sign = json!({"pid": 4_000_000, "sessionId": QUOKKA, "procStart": "7"});
    bench.sandbox.write(".claude/sessions/4000000.json", sign.to_string());
    bench.sandbox.append(format!("{SHOP_FOLDER}/{QUOKKA}.jsonl"), "{\"type\":");
    bench.start(4_000_000, &["vim"], SHOP.into());
    assert_eq!((bench.open_now().len(), bench.findings()), (0, vec![Damaged]));
    bench.processes.clear();
    bench.start(4_000_000, &["claude"], SHOP.into());
    assert_eq!(bench.open_now(), ["agent-a03df50c13fc58244", QUOKKA]);
    assert_eq!(bench.findings(), []);
}

#[test]
fn an_old_client_has_open_what_was_written_lately_where_it_runs() {
    let mut bench = empty();
    bench.touch(&chat(&bench, A, "shop", "shop", "a b"), NOW);
    bench.touch(&chat(&bench, B, "shop", "shop", "c d"), "2027-01-04T00:00:00Z");
    bench.start(7, &["node", "/bin/claude"], bench.sandbox.path("blog"));
    assert!(bench.open_now().is_empty());
    bench.start(8, &["node", "/bin/claude"], bench.sandbox.path("shop"));
    assert_eq!(bench.open_now(), [A]);
}

#[test]
fn deleting_takes_the_side_files_and_leaves_the_prompt_history() {
    let bench = captured();
    bench.delete(QUOKKA);
    bench.delete(OLD);
    let named = |file: &&PathBuf| [QUOKKA, OLD, "agent-0664"].iter().any(|id| file.to_string_lossy().contains(id));
    assert_eq!(bench.sandbox.agents_data().keys().find(named), None);
    assert_eq!(bench.holders("quokka"), [Path::new(".claude/history.jsonl")]);
    assert_eq!(bench.sessions().len(), 5);
}

#[test]
fn a_session_named_like_the_notes_does_not_take_them() {
    let bench = empty();
    chat(&bench, "memory", "shop", "shop", "a b");
    let note = bench.sandbox.write(folder(&bench, "shop").join("memory/MEMORY.md"), "- tabs\n");
    bench.delete("memory");
    assert!(note.exists());
}

#[test]
fn erasing_leaves_no_word_and_keeps_what_others_need() {
    let fresh = || {
        let bench = empty();
        let write = |name: &str, content: &str| drop(bench.sandbox.write(name, content));
        let mut all = records(A, Path::new("/p"), "wombat b");
        all[1]["slug"] = "calm-otter".into();
        write(&format!(".claude/projects/-p/{A}.jsonl"), &compose::lines(&all));
        let title = json!({"type": "summary", "summary": "On the wombat", "leafUuid": "b"});
        write(
            &format!(".claude/projects/-p/{B}.jsonl"),
            &compose::lines(&[vec![title], records(B, Path::new("/p"), "c d")].concat()),
        );
        for name in [
            ".claude/projects/-p/ID/tool-results/1.txt",
            ".claude/projects/-p/ID.jsonl.bak",
            ".claude/projects/-q/ID/subagents/x",
            ".claude/file-history/ID/a@v1",
            ".claude/session-env/ID/hook.sh",
            ".claude/todos/ID-agent-ID.json",
            ".claude/debug/ID.txt",
            ".claude/telemetry/failed.ID.json",
            ".claude/plans/calm-otter.md",
            ".claude/paste-cache/own.txt",
            "tmp/claude-1000/-p/ID/tasks/out",
        ] {
            write(&name.replace("ID", A), "wombat");
        }
        write(".claude/paste-cache/shared.txt", "shared");
        write(".claude/projects/-p/agent-1.jsonl", &compose::lines(&records(A, Path::new("/p"), "Warmup wombat")));
        let index = json!({"entries": [{"sessionId": A, "firstPrompt": "wombat"}, {"sessionId": B}]});
        write(".claude/projects/-p/sessions-index.json", &index.to_string());
        write(
            ".claude.json",
            &json!({"projects": {"/p": {"lastSessionId": A, "lastSessionFirstPrompt": "wombat"}}}).to_string(),
        );
        let pastes = json!({"1": {"contentHash": "own"}, "2": {"contentHash": "shared"}});
        let history = [
            json!({"display": "wombat", "pastedContents": pastes, "sessionId": A}),
            json!({"display": "c", "pastedContents": {"1": {"contentHash": "shared"}}, "sessionId": B}),
            json!({"display": "wombat", "timestamp": 1_798_797_600_000_i64}),
            json!({"display": "other", "timestamp": 1_798_797_600_000_i64}),
        ];
        write(".claude/history.jsonl", &(compose::lines(&history) + r#"{"display":"wombat","pas"#));
        bench
    };
    let (bench, notes) = Bench::erase(fresh, A);
    assert_eq!((bench.holders("wombat"), bench.holders(A)), (vec![], vec![]));
    assert_eq!((prompts(&bench), bench.text(".claude/history.jsonl").lines().count()), (vec!["c".into()], 2));
    assert!(bench.has(".claude/paste-cache/shared.txt") && notes.len() == 1 && notes[0].contains("shared.txt"));
}

#[test]
fn erasing_names_a_fork() {
    let (bench, notes) = Bench::erase(captured, "98fcf70c");
    assert!(notes.len() == 1 && notes[0].contains("f212ca38"), "{notes:?}");
    assert_eq!(bench.holders("Now add an index").len(), 1);
}
