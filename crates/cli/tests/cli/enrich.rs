//! `enrich`, and the background worker.

use std::fs::{self, File};
use std::time::{Duration, Instant};

use rethread_sandbox::server::{Reply, Server};
use rethread_sandbox::{files_under, kiro_turn};
use serde_json::{Value, json};

use crate::meaning::{DOCKER, LOGIN, NEW, NOTHING, SPEED, TOY, enriched, user};
use crate::user::User;

const VECTORS: &str = ".cache/rethread/vectors";
const HEADER: usize = 32;
const RECORD: usize = 16 + 32;

fn embedded(user: &User, args: &[&str]) -> Value {
    user.json(&[&["enrich", "--local"], args].concat())["embedded"].clone()
}

fn vectors(user: &User) -> usize {
    fs::read(user.path(VECTORS)).map_or(0, |bytes| (bytes.len() - HEADER) / RECORD)
}

fn with_refusing_hub(mut user: User) -> (User, Server) {
    let server = Server::start(|_| Reply::not_found());
    user.env.push(("HF_ENDPOINT", server.url.clone().into()));
    user.configure("");
    (user, server)
}

#[test]
fn a_text_is_embedded_once_whatever_becomes_of_its_session_or_the_index() {
    let user = user();
    assert_eq!(
        user.json(&["index", "--local"]),
        json!({"scanned": 3, "embedded": 4, "model": "~/model", "enriched": 0, "copied": 0})
    );
    assert_eq!(
        user.json(&["enrich", "--local"]),
        json!({"scanned": 0, "embedded": 0, "model": "~/model", "enriched": 0, "copied": 0})
    );
    user.kiro(NEW, "/shop", &[("slow", "seconds"), ("rain", "umbrella")]);
    assert_eq!(embedded(&user, &[]), 1);
    fs::remove_dir_all(user.path(".cache/rethread/index")).unwrap();
    assert_eq!(embedded(&user, &[]), 0);
    assert_eq!(user.found("weather"), [NEW]);
}

#[test]
fn ids_force_and_rebuild_choose_what_is_done() {
    let user = user();
    assert_eq!(embedded(&user, &[&LOGIN[..8]]), 2);
    assert_eq!(embedded(&user, &[]), 2);
    assert_eq!(embedded(&user, &["--force", SPEED]), 1);
    assert_eq!(embedded(&user, &["--force"]), 4);
    user.exits(1, &["enrich", "--rebuild", "ffffffff"]);
    assert_eq!(vectors(&user), 4);
    assert_eq!(
        user.json(&["enrich", "--local", "--rebuild"]),
        json!({"scanned": 3, "embedded": 4, "model": "~/model", "enriched": 0, "copied": 0})
    );
}

#[test]
fn the_newest_session_is_embedded_first() {
    let user = user();
    let state = user.path(format!(".kiro/sessions/cli/{DOCKER}.json"));
    user.write(&state, fs::read_to_string(&state).unwrap().replace("2026-", "2126-"));
    embedded(&user, &[]);
    user.write(VECTORS, &fs::read(user.path(VECTORS)).unwrap()[..HEADER + RECORD]);
    assert_eq!([user.found("container"), user.found("performance")], [vec![DOCKER], vec![]]);
}

#[test]
fn a_file_that_is_cut_short_or_damaged_loses_only_the_vectors_that_were_hit() {
    let user = enriched();
    let sound = fs::read(user.path(VECTORS)).unwrap();
    let flipped = |at: usize| [&sound[..at], &[!sound[at]], &sound[at + 1..]].concat();
    let mut cases = vec![(sound[..HEADER + RECORD + 5].to_vec(), 3), (sound[..7].to_vec(), 4), (Vec::new(), 4)];
    cases.extend([0, 8, 16, 24, 31].map(|at| (flipped(at), 4)));
    cases.extend([0, 4, 12, 40].map(|at| (flipped(HEADER + RECORD + at), 1)));
    for (number, (bytes, lost)) in cases.into_iter().enumerate() {
        user.write(VECTORS, bytes);
        assert_eq!(user.found("docker"), [DOCKER], "case {number}");
        assert_eq!((embedded(&user, &[]), vectors(&user)), (json!(lost), 4), "case {number}");
        assert_eq!(user.found("performance"), [SPEED], "case {number}");
    }
}

#[test]
fn the_next_command_erases_the_vectors_of_excluded_and_deleted_sessions() {
    let user = enriched();
    user.configure(&format!("{TOY}[privacy]\nexclude_dirs = ['/infra']"));
    user.exits(0, &["list"]);
    assert_eq!((vectors(&user), user.found("container")), (3, vec![]));
    for extension in ["json", "jsonl"] {
        fs::remove_file(user.path(format!(".kiro/sessions/cli/{LOGIN}.{extension}"))).unwrap();
    }
    user.exits(0, &["list"]);
    assert_eq!((vectors(&user), user.found("performance")), (1, vec![SPEED.to_owned()]));
}

#[test]
fn the_vector_of_a_turn_that_changed_is_replaced() {
    let user = enriched();
    user.kiro(SPEED, "/shop", &[("rain", "umbrella")]);
    assert_eq!(user.found("performance"), NOTHING);
    assert_eq!((embedded(&user, &[]), vectors(&user)), (json!(1), 4));
}

#[test]
fn a_failed_download_is_reported_and_the_other_stages_run() {
    let (user, server) = with_refusing_hub(user());
    let ran = user.exits(3, &["--json", "enrich", "--local"]);
    assert!(
        ran.stderr.contains("all-MiniLM-L6-v2, 92 MB") && ran.stderr.contains("cannot download the english"),
        "{ran:?}"
    );
    assert_eq!(
        serde_json::from_str::<Value>(&ran.stdout).unwrap(),
        json!({"scanned": 3, "embedded": 0, "model": null, "enriched": 0, "copied": 0})
    );
    assert!(!server.paths().is_empty() && files_under(&user.path(".cache/huggingface")).is_empty());
}

#[test]
fn auto_asks_for_the_multilingual_model_where_prompts_are_in_another_language() {
    let (user, _server) = with_refusing_hub(User::default());
    user.chat(NEW, "请帮我检查一下 docker compose 为什么连接超时");
    assert!(user.exits(3, &["enrich", "--local"]).stderr.contains("multilingual-MiniLM-L12-v2, 480 MB"));
}

#[test]
fn only_an_explicit_enrich_that_has_sessions_and_may_go_online_downloads() {
    let (mut user, server) = with_refusing_hub(user());
    user.exits(0, &["search", "docker"]);
    user.exits(0, &["enrich", "--local", "--background"]);
    user.env.push(("HF_HUB_OFFLINE", "1".into()));
    assert!(user.exits(0, &["enrich", "--local"]).stderr.contains("HF_HUB_OFFLINE is set"));
    user.configure("[semantic]\nmodel = 'english'");
    user.exits(3, &["enrich", "--local"]);
    let (newcomer, unasked) = with_refusing_hub(User::default());
    newcomer.exits(0, &["enrich", "--local"]);
    assert_eq!([server.paths(), unasked.paths()], [NOTHING; 2]);
}

#[test]
fn a_folder_with_no_model_is_named_with_what_it_lacks() {
    let user = user();
    fs::remove_file(user.path("model/tokenizer.json")).unwrap();
    let ran = user.exits(3, &["enrich", "--local"]);
    assert!(
        ran.stderr.contains("cannot use the model ~/model") && ran.stderr.contains("tokenizer.json: not there"),
        "{ran:?}"
    );
}

#[test]
fn a_command_that_finds_new_turns_leaves_a_worker_behind_and_does_not_wait_for_it() {
    let mut user = enriched();
    user.env.push(("RETHREAD_BACKGROUND", "1".into()));
    user.append(format!(".kiro/sessions/cli/{SPEED}.jsonl"), kiro_turn("rain", "umbrella"));
    // The worker cannot get past this. If it held one of the command's pipes, the command would never seem to end.
    let obstacle = File::open(user.path(".cache/rethread/tool-words.lock")).unwrap();
    obstacle.lock().unwrap();
    user.exits(0, &["list"]);
    assert_eq!(vectors(&user), 4);
    drop(obstacle);
    let give_up = Instant::now() + Duration::from_secs(120);
    while vectors(&user) < 5 && Instant::now() < give_up {
        std::thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(vectors(&user), 5);
    assert_eq!(user.json(&["enrich", "--local"])["scanned"], 0);
}
