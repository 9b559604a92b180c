use std::path::{Path, PathBuf};

use rethread_sandbox::Sandbox;
use serde_json::{Value, json};

use super::Gemini;
use super::chat::Chat;
use crate::agents::gemini::projects::{Projects, hash};
use crate::agents::logs::trial::{Bench, NOW};
use crate::agents::upkeep::FindingKind::{Damaged, Unlisted, WrongProject};
use crate::agents::{compose, trial};

const SHOP: &str = "/home/dev/projects/shop-api";
const QUOKKA: &str = "3eb7b923-40fa-4328-94e4-a8409caefd22";
const A: &str = "aaaaaaaa-2222-4333-8444-555555555555";
const ALIKE: &str = "aaaaaaaa-9999-4333-8444-555555555555";
const B: &str = "bbbbbbbb-2222-4333-8444-555555555555";
const FRESH: &str = "2027-01-04T00:00:00.000Z";
const EXPIRED: &str = "2026-10-01T00:00:00.000Z";

fn captured() -> Bench {
    Bench::new(&Gemini, Sandbox::with("gemini"))
}

fn dir(bench: &Bench, name: &str) -> String {
    bench.sandbox.path(name).display().to_string()
}

/// With a folder for each of these directories, which are there unless their name is `old`.
fn knowing(names: &[&str]) -> Bench {
    let bench = Bench::new(&Gemini, Sandbox::default());
    for name in names {
        bench.sandbox.write(format!(".gemini/tmp/{name}/.project_root"), dir(&bench, name));
        bench.sandbox.write(format!(".gemini/history/{name}/.project_root"), dir(&bench, name));
        bench.sandbox.folder(if *name == "old" { "" } else { name });
    }
    let projects: Value = names.iter().map(|name| (dir(&bench, name), *name)).collect();
    bench.sandbox.write(".gemini/projects.json", json!({"projects": projects}).to_string());
    bench
}

/// A header, and a prompt for each word, whose id it is.
fn records(id: &str, time: &str, words: &str) -> Vec<Value> {
    let header = json!({"sessionId": id, "projectHash": "hash", "startTime": time, "lastUpdated": time});
    let prompt = |word| json!({"id": word, "timestamp": time, "type": "user", "content": word});
    [header].into_iter().chain(words.split_whitespace().map(prompt)).collect()
}

/// A name that ends in `.json` gives a document.
fn chat(bench: &Bench, folder: &str, name: &str, mut records: Vec<Value>) -> PathBuf {
    let mut content = compose::lines(&records);
    if name.ends_with(".json") {
        records[0]["messages"] = records.split_off(1).into();
        content = format!("{:#}", records[0]);
    }
    bench.sandbox.write(format!(".gemini/tmp/{folder}/chats/session-{name}"), content)
}

fn prompts(bench: &Bench) -> Vec<String> {
    let sessions = trial::healthy(&Gemini, &bench.sandbox).into_iter();
    let mut all: Vec<_> = sessions.map(|session| trial::prompts(&session.transcript.turns).join(" ")).collect();
    all.sort();
    all
}

fn used_folder(bench: &Bench, name: &str) -> Option<String> {
    Projects::on_disk(&bench.sandbox.path(".gemini")).folder_of(&dir(bench, name)).map(str::to_owned)
}

/// For each session in the order of their files, the time that the client goes by.
fn times(bench: &Bench) -> Vec<String> {
    let time = |file: PathBuf| Chat::of(&file, bench.text(&file).as_bytes()).last_updated.unwrap();
    bench.sessions().iter().map(|stored| compose::time(time(stored.file()))).collect()
}

#[test]
fn a_folder_is_given_to_the_new_path_and_no_session_changes() {
    let bench = captured();
    let before = bench.sandbox.contents(".gemini/tmp/shop-api/chats");
    bench.relink(SHOP, "store");
    assert_eq!(bench.sandbox.contents(".gemini/tmp/shop-api/chats"), before);
    assert_eq!(bench.text(".gemini/history/shop-api/.project_root"), dir(&bench, "store"));
    let projects = &bench.json(".gemini/projects.json")["projects"];
    assert_eq!((&projects[dir(&bench, "store")], projects.get(SHOP)), (&json!("shop-api"), None));
    let store = bench.sandbox.path("store");
    assert!(bench.findings().is_empty() && bench.relocation("", &store, &store, true).is_empty());
}

#[test]
fn all_that_a_project_has_joins_a_folder_that_the_new_path_has() {
    let bench = captured();
    bench.sandbox.write(".gemini/tmp/store/.project_root", dir(&bench, "store"));
    bench.sandbox.write(".gemini/tmp/store/logs.json", r#"[{"sessionId":"x","timestamp":"2028"}]"#);
    bench.sandbox.write(".gemini/tmp/store/shell_history", "ls");
    bench.sandbox.write(".gemini/history/shop-api/.git/HEAD", "main");
    let typed = bench.json(".gemini/tmp/shop-api/logs.json").as_array().unwrap().len();
    bench.relink(SHOP, "store");
    assert_eq!(bench.keys().iter().filter(|key| key.starts_with("tmp/store/")).count(), 3);
    assert_eq!(bench.json(".gemini/tmp/store/logs.json")[typed]["sessionId"], "x");
    assert_eq!(bench.text(".gemini/tmp/store/shell_history"), "ls\necho hi\n");
    assert!(bench.has(".gemini/tmp/store/checkpoint-cart.json") && bench.has(".gemini/history/store/.git/HEAD"));
}

#[test]
fn a_migrated_session_takes_its_runs_and_input_to_a_folder_of_a_free_name() {
    let bench = captured();
    bench.migrate(QUOKKA, SHOP, "Shop API");
    assert_eq!(used_folder(&bench, "Shop API").unwrap(), "shop-api-1");
    assert_eq!(bench.keys().iter().filter(|key| key.starts_with("tmp/shop-api-1/")).count(), 2);
    assert!(bench.text(".gemini/tmp/shop-api-1/logs.json").contains("quokka"));
    assert!(!bench.text(".gemini/tmp/shop-api/logs.json").contains("quokka"));
    assert!(bench.has(".gemini/tmp/shop-api/checkpoint-cart.json"));
}

#[test]
fn an_expired_session_is_renewed_but_stays_behind_the_newest_and_keeps_its_age_for_us() {
    for known in [&["old"][..], &["old", "new"]] {
        let bench = knowing(known);
        chat(&bench, "old", "1-aaaaaaaa.jsonl", records(A, EXPIRED, "a"));
        chat(&bench, "old", "2-bbbbbbbb.jsonl", records(B, FRESH, "b"));
        assert!(bench.relink(dir(&bench, "old"), "new")[0].contains("newer time"));
        assert_eq!(times(&bench), ["2027-01-03T23:59:59.999Z", FRESH]);
        assert_eq!(compose::time(bench.sessions()[0].updated_at), EXPIRED);
    }
}

#[test]
fn the_users_retention_decides_what_is_renewed() {
    let cases = [
        (r#"{"enabled": false}"#, EXPIRED, false),
        (r#"{"maxAge": "52w"}"#, EXPIRED, false),
        (r#"{"maxAge": "1d"}"#, FRESH, true),
    ];
    for (retention, time, is_renewed) in cases {
        let bench = knowing(&["old"]);
        let settings =
            format!("// mine\n{{\"url\": \"a://b\", /* x */ \"general\": {{\"sessionRetention\": {retention}}}}}");
        bench.sandbox.write(".gemini/settings.json", settings);
        chat(&bench, "old", "1-aaaaaaaa.jsonl", records(A, time, "a"));
        bench.relink(dir(&bench, "old"), "new");
        assert_eq!(times(&bench) != [time], is_renewed, "{retention}");
    }
}

#[test]
fn the_files_of_one_id_become_one_log_unless_they_differ() {
    let cases: [(_, &[&str]); 3] = [("a", &["a b"]), ("a b c", &["a b c"]), ("a c", &["a b", "a c"])];
    for (document, left) in cases {
        let bench = knowing(&["old", "new"]);
        chat(&bench, &hash(&dir(&bench, "old")), "1-aaaaaaaa.json", records(A, EXPIRED, "a"));
        chat(&bench, "old", "1-aaaaaaaa.json", records(A, EXPIRED, document));
        chat(&bench, "old", "1-aaaaaaaa.jsonl", records(A, FRESH, "a b"));
        bench.relink(dir(&bench, "old"), "new");
        assert_eq!((prompts(&bench), bench.findings()), (left.iter().map(|&one| one.into()).collect(), vec![]));
        assert!(bench.keys().iter().all(|key| key.starts_with("tmp/new/") && key.ends_with(".jsonl")));
        assert!(times(&bench).iter().all(|time| time.starts_with("2027")));
    }
}

#[test]
fn ids_that_start_alike_get_names_that_do_not_end_alike() {
    let bench = knowing(&["old", "new"]);
    chat(&bench, "old", "1-aaaaaaaa.jsonl", records(A, FRESH, "a"));
    chat(&bench, "new", "1-aaaaaaaa.jsonl", records(ALIKE, EXPIRED, "b"));
    chat(&bench, "new", "2-aaaaaaaa.jsonl", records(A, FRESH, ""));
    bench.relink(dir(&bench, "old"), "new");
    assert_eq!(bench.keys(), ["tmp/new/chats/session-1-aaaaaaaa-2.jsonl", "tmp/new/chats/session-1-aaaaaaaa.jsonl"]);
    assert_eq!((bench.sessions()[0].id.as_str(), bench.findings()), (A, vec![]));
}

#[test]
fn a_file_in_an_unknown_layout_keeps_its_bytes_and_takes_no_session_along() {
    let bench = knowing(&["old"]);
    chat(&bench, "old", "1-aaaaaaaa.jsonl", records(A, FRESH, "a"));
    let unknown =
        [("2-aaaaaaaa.jsonl", format!("{{\"sessionId\":\"{A}\"}}\n{{\"turn\":1}}")), ("3-bbbbbbbb.json", "[1]".into())];
    unknown.iter().for_each(|(name, content)| {
        drop(bench.sandbox.write(format!(".gemini/tmp/old/chats/session-{name}"), content))
    });
    bench.relink(dir(&bench, "old"), "new");
    let left = ["2-aaaaaaaa-2.jsonl", "3-bbbbbbbb.json"]
        .map(|name| bench.text(format!(".gemini/tmp/old/chats/session-{name}")));
    assert_eq!(left, unknown.map(|(_, content)| content));
}

#[test]
fn where_only_old_versions_ran_a_document_moves_to_the_new_hash() {
    let bench = Bench::new(&Gemini, Sandbox::default());
    let mut all = records(A, EXPIRED, "a");
    all[1]["content"] = format!("Read {}/a.txt", dir(&bench, "old")).into();
    chat(&bench, &hash(&dir(&bench, "old")), "1-aaaaaaaa.json", all);
    bench.relink(dir(&bench, "old"), "new");
    let [stored] = bench.sessions().try_into().unwrap();
    assert_eq!(stored.key, format!("tmp/{}/chats/session-1-aaaaaaaa.json", hash(&dir(&bench, "new"))));
    assert_eq!((stored.dir, bench.findings()), (Some(bench.sandbox.path("new")), vec![]));
    assert!(times(&bench)[0].starts_with("2027") && !bench.has(".gemini/projects.json"));
}

#[test]
fn a_sub_folder_with_only_a_checkpoint_left_follows() {
    let bench = knowing(&["old"]);
    chat(&bench, "old", "1-aaaaaaaa.jsonl", records(A, FRESH, "a"));
    bench.sandbox.write(".gemini/tmp/src/.project_root", dir(&bench, "old/src"));
    bench.relink(dir(&bench, "old"), "new");
    assert_eq!(used_folder(&bench, "new/src").unwrap(), "src");
}

#[test]
fn the_clients_lock_on_its_registry_is_obeyed() {
    let bench = captured();
    bench.touch(&bench.sandbox.folder(".gemini/projects.json.lock"), "2200-01-01T00:00:00Z");
    let plan = bench.relocation("", Path::new(SHOP), &bench.sandbox.folder("store"), true);
    assert!(crate::change::trial::apply(&bench.sandbox, &plan).unwrap_err().to_string().contains("try again"));
}

#[test]
fn what_the_real_client_wrote_is_healthy() {
    assert_eq!(captured().findings(), []);
}

#[test]
fn an_old_folder_is_a_finding_only_once_the_client_would_not_copy_it() {
    let bench = knowing(&["shop"]);
    chat(&bench, &hash(&dir(&bench, "shop")), "1-aaaaaaaa.json", records(A, EXPIRED, "a"));
    assert_eq!(bench.findings(), []);
    chat(&bench, "shop", "2-bbbbbbbb.jsonl", records(B, FRESH, "b"));
    bench.fix(&[Unlisted]);
    assert_eq!(bench.keys()[0], "tmp/shop/chats/session-1-aaaaaaaa.jsonl");
}

#[test]
fn records_that_disagree_are_brought_in_line() {
    for stale in [".gemini/tmp/shop/.project_root", ".gemini/history/shop/.project_root"] {
        let bench = knowing(&["shop"]);
        chat(&bench, "shop", "1-aaaaaaaa.jsonl", records(A, FRESH, "a"));
        bench.sandbox.write(stale, "/gone");
        bench.fix(&[WrongProject]);
        assert_eq!(bench.text(stale), dir(&bench, "shop"));
    }
}

#[test]
fn a_second_folder_of_one_directory_joins_the_one_in_use_and_is_mended_in_one_plan() {
    let bench = knowing(&["shop"]);
    bench.sandbox.write(".gemini/tmp/shop-1/.project_root", dir(&bench, "shop"));
    bench.sandbox.append(chat(&bench, "shop-1", "1-aaaaaaaa.json", records(A, FRESH, "a")), "torn");
    bench.sandbox.write(format!(".gemini/tmp/shop/{A}/plans/plan.md"), "plan");
    bench.fix(&[WrongProject, Damaged]);
    assert!(bench.has(format!(".gemini/tmp/shop/{A}/torn-lines.txt")));
    assert_eq!(bench.keys(), ["tmp/shop/chats/session-1-aaaaaaaa.jsonl"]);
}

#[test]
fn what_would_get_a_session_deleted_or_spoilt_is_mended() {
    const FILE: &str = ".gemini/tmp/shop/chats/session-1-aaaaaaaa.jsonl";
    let harms: [fn(&Bench); 8] = [
        |bench| bench.sandbox.append(FILE, r#"{"id":"c","type":"us"#),
        |bench| drop(bench.sandbox.write(FILE, bench.text(FILE).trim_end())),
        |bench| drop(bench.sandbox.write(FILE, bench.text(FILE).replace(r#""projectHash":"hash","#, ""))),
        |bench| drop(bench.sandbox.write(FILE, &bench.text(FILE)[20..])),
        |bench| drop(chat(bench, "shop", "2-aaaaaaaa.jsonl", records(A, NOW, ""))),
        |bench| drop(chat(bench, "shop", "2-aaaaaaaa.jsonl", Vec::new())),
        |bench| drop(chat(bench, "shop", "1-aaaaaaaa.json", records(A, EXPIRED, "a"))),
        |bench| {
            std::fs::remove_file(bench.sandbox.path(FILE)).unwrap();
            let file = chat(bench, "shop", "1-aaaaaaaa.json", records(A, FRESH, "a b c"));
            bench.sandbox.write(&file, bench.text(&file).rsplit_once("content").unwrap().0);
        },
    ];
    for harm in harms {
        let bench = knowing(&["shop"]);
        chat(&bench, "shop", "1-aaaaaaaa.jsonl", records(A, FRESH, "a b"));
        harm(&bench);
        bench.fix(&[Damaged]);
        assert_eq!((prompts(&bench), bench.sandbox.contents(".gemini/tmp/shop/chats").len()), (vec!["a b".into()], 1));
        assert!(bench.text(FILE).starts_with(r#"{"sessionId":"aaaaaaaa-"#) && bench.text(FILE).contains("projectHash"));
    }
}

#[test]
fn a_run_among_the_sessions_goes_to_its_parents_folder() {
    let bench = knowing(&["shop"]);
    chat(&bench, "shop", "1-aaaaaaaa.jsonl", records(A, FRESH, "a"));
    let mut run = records(A, FRESH, "task");
    run[0]["kind"] = "subagent".into();
    chat(&bench, "shop", "2-aaaaaaaa.jsonl", run);
    let owners = || bench.sessions().iter().map(|stored| (stored.id.clone(), stored.owner().to_owned())).collect();
    let before: std::collections::BTreeSet<_> = owners();
    bench.fix(&[Damaged, Damaged]);
    assert_eq!(owners(), before);
}

#[test]
fn the_last_session_is_open_only_while_the_client_runs_there() {
    let mut bench = knowing(&["shop"]);
    let last = chat(&bench, "shop", "1-aaaaaaaa.jsonl", records(A, FRESH, "a"));
    bench.sandbox.append(&last, "{\"id\":");
    bench.touch(&last, FRESH);
    bench.touch(&chat(&bench, "shop", "2-bbbbbbbb.jsonl", records(B, EXPIRED, "b")), EXPIRED);
    bench.start(7, &["node", "/bin/gemini"], bench.sandbox.path("blog"));
    assert_eq!((bench.open_now().len(), bench.findings()), (0, vec![Damaged]));
    bench.start(8, &["node", "/bin/gemini"], bench.sandbox.path("shop"));
    assert_eq!((bench.open_now(), bench.findings()), (vec![A.into()], vec![]));
}

#[test]
fn deleting_takes_runs_and_saved_output() {
    let bench = captured();
    let output = bench.sandbox.write(format!(".gemini/tmp/shop-api/tool-outputs/session-{QUOKKA}/1.txt"), "out");
    bench.delete(QUOKKA);
    assert!(!output.exists() && !bench.has(format!(".gemini/tmp/shop-api/chats/{QUOKKA}")));
    assert_eq!(bench.sessions().len(), 3);
}

#[test]
fn an_id_that_names_another_place_takes_only_its_own_file() {
    for id in ["chats", "..", "../../tmp"] {
        let bench = knowing(&["shop"]);
        chat(&bench, "shop", "1-aaaaaaaa.jsonl", records(id, FRESH, "a"));
        chat(&bench, "shop", "2-bbbbbbbb.jsonl", records(B, FRESH, "b"));
        bench.delete(id);
        assert_eq!(prompts(&bench), ["b"]);
    }
}

#[test]
fn erasing_clears_input_checkpoints_commands_and_old_copies() {
    let fresh = || {
        let bench = captured();
        chat(&bench, &hash(SHOP), "1-3eb7b923.json", records(QUOKKA, EXPIRED, "quokka"));
        chat(&bench, "shop-api", "1-3eb7b923.jsonl.unreadable-1", records(QUOKKA, EXPIRED, "quokka"));
        bench.sandbox.write(format!(".gemini/tmp/shop-api/{QUOKKA}/plans/plan.md"), "quokka");
        let history = json!({"history": [{"role": "user", "parts": [{"text": "Explain the marmot migration"}]}]});
        bench.sandbox.write(".gemini/tmp/shop-api/checkpoint-other.json", history.to_string());
        bench
    };
    let (bench, notes) = Bench::erase(fresh, QUOKKA);
    for word in ["quokka", "walrus", "echo hi", QUOKKA] {
        assert_eq!(bench.holders(word), [] as [PathBuf; 0], "{word}");
    }
    assert_eq!((bench.holders("marmot").len(), notes), (3, vec![]));
}

#[test]
fn erasing_leaves_the_same_command_of_another_project() {
    let fresh = || {
        let bench = captured();
        bench.sandbox.write(".gemini/tmp/other/shell_history", "echo hi\n");
        bench
    };
    let (bench, _) = Bench::erase(fresh, QUOKKA);
    assert_eq!(bench.holders("echo hi"), [Path::new(".gemini/tmp/other/shell_history")]);
}

#[test]
fn erasing_names_a_fork_and_a_checkpoint_that_holds_more() {
    let fresh = || {
        let bench = Bench::new(&Gemini, Sandbox::default());
        chat(&bench, "shop", "1-aaaaaaaa.jsonl", records(A, FRESH, "a-telling-long-prompt"));
        chat(&bench, "shop", "2-bbbbbbbb.jsonl", records(B, FRESH, "a-telling-long-prompt more"));
        let history = ["a-telling-long-prompt", "more"].map(|text| json!({"role": "user", "parts": [{"text": text}]}));
        bench.sandbox.write(".gemini/tmp/shop/checkpoint-x.json", json!(history).to_string());
        bench
    };
    let (_, notes) = Bench::erase(fresh, A);
    assert!(notes.len() == 2 && notes[0].contains("checkpoint-x") && notes[1].contains(B), "{notes:?}");
}
