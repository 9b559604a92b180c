//! `sync` between homes, through a folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use rethread_sandbox::{Sandbox, files_under, kiro_turn};
use serde_json::{Value, json};

use crate::forget::{keep_only, our_holders};
use crate::user::User;

const CHAT: &str = "cccccccc-0000-4000-8000-000000000001";
const OTHER: &str = "dddddddd-0000-4000-8000-000000000002";
const WORD: &str = "xylophonewombat";
const ORIGIN: &str = "git@example.com:farm/shop.git";
const NOTHING: [&str; 0] = [];

#[derive(Default)]
struct Store(Sandbox);

impl Store {
    fn join(&self, mut user: User, name: &str) -> User {
        user.configure(&format!("sync.url = 'file://{}'\nsync.machine = '{name}'", self.0.path("my store").display()));
        user.env.push(("RETHREAD_SYNC_PASSPHRASE", "correct horse".into()));
        user
    }

    fn machines<const N: usize>(&self, names: [&str; N]) -> [User; N] {
        names.map(|name| self.join(User::default(), name))
    }

    fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        self.0.contents("")
    }

    fn sessions(&self) -> Vec<PathBuf> {
        files_under(&self.0.path("my store/sessions"))
    }
}

/// How many it sent and received.
#[track_caller]
fn sync(user: &User) -> (u64, u64) {
    let synced = user.json(&["sync"]);
    (synced["sent"].as_u64().unwrap(), synced["received"].as_u64().unwrap())
}

fn hold(user: &User, id: &str, prompts: &[&str]) {
    user.kiro(id, user.folder("farm"), &Vec::from_iter(prompts.iter().map(|&prompt| (prompt, "Done."))));
}

fn go_on(user: &User, id: &str, prompt: &str) {
    user.append(format!(".kiro/sessions/cli/{id}.jsonl"), kiro_turn(prompt, "Done."));
}

fn put_back(user: &User, id: &str) {
    user.folder("farm");
    user.exits(0, &["resume", id, "--print"]);
}

/// Each session's prompts.
fn chats(user: &User) -> Vec<String> {
    let prompts = |id: &String| {
        let turns = user.json(&["show", id])["transcript"].as_array().unwrap().clone();
        Vec::from_iter(turns.iter().map(|turn| turn["prompt"].as_str().unwrap())).join(" ")
    };
    let mut all: Vec<_> = user.ids(&["list"]).iter().map(prompts).collect();
    all.sort();
    all
}

#[test]
fn every_agents_sessions_arrive_whole_and_only_changes_move() {
    let (store, full) = (Store::default(), User::default());
    ["kiro", "claude-code", "codex", "gemini", "opencode/opencode-2.2.5.sql"].iter().for_each(|it| full.load(it));
    let (desk, [laptop]) = (store.join(full, "desk"), store.machines(["laptop"]));
    let before = desk.agents_data();
    let (sent, _) = sync(&desk);
    assert_eq!(sync(&laptop), (0, sent));
    let ids = laptop.ids(&["list", "--subagents", "--machine", "desk"]);
    assert!(ids.len() as u64 == sent && sent > 20);
    for id in &ids {
        let [there, here] = [&desk, &laptop].map(|user| user.json(&["show", id, "--tools"]));
        assert_eq!(
            (&here["transcript"], &here["name"], &here["parent"]),
            (&there["transcript"], &there["name"], &there["parent"])
        );
        assert_eq!((&here["kept"], &here["machine"], &there["machine"]), (&json!(true), &json!("desk"), &Value::Null));
    }
    assert_eq!(sync(&desk), (0, 0));
    let settled = store.contents();
    assert_eq!((sync(&laptop), sync(&desk)), ((0, 0), (0, 0)));
    assert!(store.contents() == settled && desk.agents_data() == before && laptop.agents_data().is_empty());
    assert!(laptop.exits(0, &["list"]).stdout.contains("[desk] "));
}

#[test]
fn the_store_reveals_nothing_and_a_wrong_passphrase_writes_nothing() {
    let store = Store::default();
    let [desk, mut laptop] = store.machines(["desktop", "laptop"]);
    hold(&desk, CHAT, &[WORD]);
    sync(&desk);
    let before = store.contents();
    let all = format!(
        "{:?} {}",
        before.keys(),
        String::from_utf8_lossy(&before.values().flatten().copied().collect::<Vec<_>>())
    );
    assert!([WORD, CHAT, "desktop", "/farm"].iter().all(|word| !all.contains(word)));
    hold(&laptop, OTHER, &["bison"]);
    for (passphrase, told) in [("wrong", "not this store's passphrase"), ("", "set RETHREAD_SYNC_PASSPHRASE")] {
        laptop.env = vec![("RETHREAD_SYNC_PASSPHRASE", passphrase.into())];
        assert!(laptop.exits(1, &["sync"]).stderr.contains(told));
    }
    assert!(store.contents() == before);
    fs::rename(store.0.path("my store"), store.0.path("unmounted")).unwrap();
    assert!(desk.exits(1, &["sync"]).stderr.contains("mount its drive"));
}

#[test]
fn a_project_is_found_by_its_origin_also_when_it_is_cloned_later() {
    let store = Store::default();
    let [desk, early, late] = store.machines(["desk", "early", "late"]);
    desk.repository("code/shop", Some(ORIGIN));
    desk.kiro(CHAT, desk.folder("code/shop/api"), &[("alpaca", "Done.")]);
    early.repository("code/shop", Some("https://example.com/another/shop"));
    early.repository("src/store", Some("https://example.com/farm/shop"));
    let dirs = [early.folder("src/store/api"), late.path("clone")];
    [&desk, &early, &late].into_iter().for_each(|user| _ = sync(user));
    assert!(late.exits(1, &["resume", CHAT]).stderr.contains("restore cccccccc --dir DIR"));
    late.repository("clone", Some(ORIGIN));
    for (user, dir) in [&early, &late].into_iter().zip(dirs) {
        assert_eq!(user.json(&["resume", CHAT])["dir"], json!(dir));
        assert_eq!((user.json(&["show", CHAT])["kept"].clone(), sync(user)), (json!(false), (0, 0)));
    }
}

#[test]
fn a_session_that_goes_on_in_two_places_keeps_both_branches() {
    let store = Store::default();
    let [desk, laptop, third] = store.machines(["desk", "laptop", "third"]);
    hold(&desk, CHAT, &["alpaca"]);
    desk.exits(0, &["tag", CHAT, "wool"]);
    [&desk, &laptop, &third].into_iter().for_each(|user| _ = sync(user));
    put_back(&laptop, CHAT);
    go_on(&laptop, CHAT, "bison");
    go_on(&desk, CHAT, "camel");
    let before = desk.agents_data();
    [&laptop, &desk, &laptop, &third].into_iter().for_each(|user| _ = sync(user));
    go_on(&laptop, CHAT, "dingo");
    assert_eq!([&laptop, &desk, &third].map(sync), [(1, 0), (0, 1), (0, 1)]);
    for user in [&desk, &laptop, &third] {
        assert_eq!(chats(user), ["alpaca bison dingo", "alpaca camel"]);
        assert_eq!(user.ids(&["list", "--tag", "wool"]).len(), 2);
    }
    assert_eq!((desk.agents_data(), store.sessions().len()), (before, 2));
    let branch = &desk.json(&["search", "dingo"])[0];
    assert_eq!((&branch["parent"], &branch["machine"]), (&json!(CHAT), &json!("laptop")));
    put_back(&desk, branch["full_id"].as_str().unwrap());
    assert_eq!([&desk, &laptop].map(sync), [(0, 0), (0, 0)]);
}

#[test]
fn names_and_tags_travel_and_so_does_their_removal() {
    let store = Store::default();
    let [desk, laptop] = store.machines(["desk", "laptop"]);
    hold(&desk, CHAT, &["alpaca"]);
    desk.exits(0, &["rename", CHAT, "Wool plans"]);
    desk.exits(0, &["tag", CHAT, "old", "stays"]);
    [&desk, &laptop].into_iter().for_each(|user| _ = sync(user));
    assert_eq!(laptop.found("wool"), [CHAT]);
    laptop.exits(0, &["rename", CHAT, "Fleece"]);
    laptop.exits(0, &["tag", CHAT, "new", "--remove", "old"]);
    assert_eq!([&laptop, &desk].map(sync), [(0, 0), (0, 0)]);
    let session = desk.json(&["show", CHAT]);
    assert_eq!((&session["name"], &session["tags"]), (&json!("Fleece"), &json!(["stays", "new"])));
}

#[test]
fn an_erasure_reaches_the_store_and_every_copy_but_no_other_agent() {
    let store = Store::default();
    let [desk, laptop, third] = store.machines(["desk", "laptop", "third"]);
    hold(&desk, CHAT, &[WORD]);
    hold(&desk, OTHER, &["bison"]);
    desk.exits(0, &["config", "keep.agents", "kiro"]);
    desk.exits(0, &["config", "semantic.model", "none"]);
    desk.exits(0, &["enrich", "--local"]);
    [&desk, &laptop, &third].into_iter().for_each(|user| _ = sync(user));
    let (before, saved) = (desk.agents_data(), Sandbox::default());
    let bundle = laptop.json(&["save", CHAT, saved.home.to_str().unwrap()]);
    laptop.exits(0, &["delete", CHAT, "--permanent", "--yes"]);
    sync(&laptop);
    assert_eq!(store.sessions().len(), 1);
    assert!(desk.exits(0, &["sync"]).stderr.contains("Kiro still has it here"));
    desk.exits(0, &["enrich", "--local"]);
    assert!(our_holders(&desk, WORD).iter().all(|file| file.contains("/.cache/")));
    assert_eq!((desk.agents_data(), store.sessions().len()), (before, 1));
    assert_eq!(third.json(&["sync"])["forgotten"], 1);
    assert_eq!((our_holders(&third, WORD), third.ids(&["list"])), (vec![], vec![OTHER.into()]));
    laptop.exits(0, &["restore", bundle["path"].as_str().unwrap()]);
    [&laptop, &third].into_iter().for_each(|user| _ = sync(user));
    assert_eq!(third.found(WORD), [CHAT]);
}

#[test]
fn an_erasure_takes_along_the_runs_that_its_machine_never_saw() {
    let store = Store::default();
    let (desk, [laptop, third]) = (store.join(User::with("claude-code"), "desk"), store.machines(["laptop", "third"]));
    let sessions = desk.json(&["list", "--subagents"]);
    let run = sessions.as_array().unwrap().iter().find(|session| session["subagent"] == true).unwrap();
    let [run, chat] = ["full_id", "parent"].map(|key| run[key].as_str().unwrap());
    desk.exits(0, &["config", "privacy.exclude_sessions", run]);
    [&desk, &laptop].into_iter().for_each(|user| _ = sync(user));
    desk.exits(0, &["config", "privacy.exclude_sessions", "--remove", run]);
    [&desk, &third].into_iter().for_each(|user| _ = sync(user));
    third.exits(0, &["show", run]);
    laptop.exits(0, &["delete", chat, "--permanent", "--yes"]);
    [&laptop, &third, &desk].into_iter().for_each(|user| _ = sync(user));
    let left = third.ids(&["list", "--subagents"]);
    assert_eq!((left.len(), store.sessions().len()), (laptop.ids(&["list", "--subagents"]).len(), left.len()));
    assert!(!left.iter().any(|id| id == run || id == chat));
}

#[test]
fn a_redaction_reaches_everything_and_the_rest_outlives_its_machine() {
    let store = Store::default();
    let [desk, laptop, third, new] = store.machines(["desk", "laptop", "third", "new"]);
    hold(&desk, CHAT, &["alpaca", WORD, "camel"]);
    [&desk, &laptop, &third].into_iter().for_each(|user| _ = sync(user));
    let (old, before) = (store.sessions(), desk.agents_data());
    laptop.exits(0, &["redact", CHAT, "--turn", "2", "--yes"]);
    assert_eq!(sync(&laptop), (1, 0));
    assert!(store.sessions().len() == 1 && store.sessions() != old);
    for user in [&new, &third, &desk] {
        sync(user);
        assert_eq!(
            (our_holders(user, WORD), user.found(WORD), user.found("camel")),
            (vec![], vec![], vec![CHAT.into()])
        );
    }
    assert_eq!(desk.agents_data(), before);
}

#[test]
fn an_excluded_session_never_leaves_or_arrives_and_is_taken_back() {
    let store = Store::default();
    let [desk, laptop, strict] = store.machines(["desk", "laptop", "strict"]);
    hold(&desk, CHAT, &[WORD]);
    desk.kiro(OTHER, "/secret", &[("bison", "Done.")]);
    desk.exits(0, &["config", "privacy.exclude_dirs", "/secret"]);
    strict.exits(0, &["config", "privacy.exclude_dirs", "~/farm"]);
    assert_eq!([&desk, &laptop, &strict].map(sync), [(1, 0), (0, 1), (0, 0)]);
    desk.exits(0, &["config", "privacy.exclude_sessions", CHAT]);
    [&desk, &laptop].into_iter().for_each(|user| _ = sync(user));
    assert_eq!((store.sessions().len(), our_holders(&laptop, WORD)), (0, vec![]));
    desk.exits(0, &["config", "privacy.exclude_sessions", "--remove", CHAT]);
    assert_eq!([&desk, &laptop].map(sync), [(1, 0), (0, 1)]);
}

#[test]
fn a_damaged_object_is_reported_skipped_and_sent_again() {
    let store = Store::default();
    let [desk, laptop] = store.machines(["desk", "laptop"]);
    hold(&desk, CHAT, &["alpaca"]);
    hold(&desk, OTHER, &["bison"]);
    sync(&desk);
    let object = &store.sessions()[0];
    fs::write(object, &fs::read(object).unwrap()[..300]).unwrap();
    store.0.write("my store/machines/.DS_Store", "");
    assert!(laptop.exits(3, &["sync"]).stderr.contains("damaged"));
    assert_eq!(laptop.ids(&["list"]).len(), 1);
    assert_eq!([&desk, &laptop].map(sync), [(1, 0), (0, 1)]);
    files_under(&store.0.path("my store/machines")).iter().for_each(|file| fs::write(file, "").unwrap());
    assert!(laptop.exits(3, &["sync"]).stderr.contains("next sync writes it again"));
    assert_eq!(([&desk, &laptop].map(sync), chats(&laptop).len()), ([(0, 0), (0, 0)], 2));
}

#[test]
fn what_is_deleted_here_stays_away_and_what_is_deleted_there_stays_here() {
    let store = Store::default();
    let [desk, laptop] = store.machines(["desk", "laptop"]);
    hold(&desk, CHAT, &["alpaca"]);
    hold(&desk, OTHER, &["bison"]);
    [&desk, &laptop].into_iter().for_each(|user| _ = sync(user));
    laptop.exits(0, &["delete", CHAT, "--yes"]);
    desk.exits(0, &["delete", OTHER, "--yes"]);
    assert_eq!([&desk, &laptop].map(sync), [(0, 0), (0, 0)]);
    assert_eq!((laptop.ids(&["list"]), desk.ids(&["list"])), (vec![OTHER.into()], vec![CHAT.into()]));
    laptop.exits(0, &["config", "privacy.purge", "--all", "--yes"]);
    assert_eq!(laptop.ids(&["list"]), NOTHING);
    assert_eq!(sync(&laptop), (0, 2));
}

#[test]
fn a_redaction_at_the_source_spares_the_turns_of_other_machines() {
    let store = Store::default();
    let [desk, laptop, third] = store.machines(["desk", "laptop", "third"]);
    hold(&desk, CHAT, &["alpaca", WORD]);
    [&desk, &laptop, &third].into_iter().for_each(|user| _ = sync(user));
    put_back(&laptop, CHAT);
    go_on(&laptop, CHAT, "camel");
    keep_only(&laptop, CHAT);
    desk.exits(0, &["redact", CHAT, "--turn", "2", "--source", "--yes"]);
    [&desk, &third].into_iter().for_each(|user| _ = sync(user));
    assert_eq!(chats(&third), ["alpaca"]);
    [&laptop, &desk].into_iter().for_each(|user| _ = sync(user));
    for user in [&desk, &laptop] {
        assert_eq!((user.found("camel").len(), our_holders(user, WORD)), (1, vec![]));
    }
}

#[test]
fn another_machines_exclusion_or_an_older_file_never_takes_our_only_copy() {
    let store = Store::default();
    let [desk, laptop] = store.machines(["desk", "laptop"]);
    hold(&desk, CHAT, &["alpaca"]);
    desk.exits(0, &["save", CHAT, "old.json"]);
    go_on(&desk, CHAT, "bison");
    [&desk, &laptop].into_iter().for_each(|user| _ = sync(user));
    keep_only(&desk, CHAT);
    assert!(desk.exits(1, &["restore", "old.json"]).stderr.contains("turns that this file lacks"));
    put_back(&laptop, CHAT);
    go_on(&laptop, CHAT, "camel");
    [&laptop, &desk].into_iter().for_each(|user| _ = sync(user));
    laptop.exits(0, &["config", "privacy.exclude_sessions", CHAT]);
    [&laptop, &desk].into_iter().for_each(|user| _ = sync(user));
    assert_eq!(chats(&desk), ["alpaca bison"]);
}

#[test]
fn a_lost_manifest_and_other_programs_files_cost_no_object() {
    let store = Store::default();
    let [desk, laptop] = store.machines(["desk", "laptop"]);
    hold(&desk, CHAT, &["alpaca"]);
    sync(&desk);
    desk.exits(0, &["delete", CHAT, "--yes"]);
    files_under(&store.0.path("my store/machines")).iter().for_each(|file| fs::write(file, "").unwrap());
    ["Icon\r", "keys/Icon\r", "sessions/Icon\r"]
        .iter()
        .for_each(|name| _ = store.0.write(format!("my store/{name}"), ""));
    assert_eq!([&desk, &laptop].map(sync), [(0, 0), (0, 1)]);
}

#[test]
fn a_home_from_a_backup_takes_back_what_it_sent_before() {
    let store = Store::default();
    let [desk, laptop] = store.machines(["desk", "laptop"]);
    hold(&desk, CHAT, &[WORD]);
    [&desk, &laptop].into_iter().for_each(|user| _ = sync(user));
    desk.sql(".local/share/rethread/store.sqlite", "UPDATE machines SET mark = 'another folder'");
    desk.exits(0, &["config", "privacy.exclude_sessions", CHAT]);
    [&desk, &laptop].into_iter().for_each(|user| _ = sync(user));
    assert_eq!((store.sessions().len(), our_holders(&laptop, WORD)), (0, vec![]));
}

#[test]
fn a_damaged_copy_does_not_stop_a_redaction() {
    let store = Store::default();
    let [desk, laptop] = store.machines(["desk", "laptop"]);
    hold(&desk, CHAT, &["alpaca", WORD]);
    [&desk, &laptop].into_iter().for_each(|user| _ = sync(user));
    let copy = &files_under(&laptop.path(".local/share/rethread/bundles"))[0];
    fs::write(copy, &fs::read(copy).unwrap()[..50]).unwrap();
    desk.exits(0, &["redact", CHAT, "--turn", "2", "--yes"]);
    assert_eq!([&desk, &laptop].map(sync), [(1, 0), (0, 1)]);
    assert_eq!(chats(&laptop), ["alpaca [redacted]"]);
}

#[test]
fn another_repository_at_the_same_path_is_not_the_project() {
    let store = Store::default();
    let [desk, laptop] = store.machines(["desk", "laptop"]);
    desk.repository("farm", Some(ORIGIN));
    laptop.repository("farm", Some("https://example.com/another/shop"));
    hold(&desk, CHAT, &["alpaca"]);
    [&desk, &laptop].into_iter().for_each(|user| _ = sync(user));
    assert!(laptop.exits(1, &["resume", CHAT]).stderr.contains("--dir DIR"));
}

#[test]
fn partial_uploads_are_deleted_unless_another_machine_may_still_need_them() {
    let store = Store::default();
    let [laptop, desktop] = store.machines(["laptop", "desktop"]);
    let mut partial_uploads = Vec::new();
    for (user, id) in [(&laptop, CHAT), (&desktop, OTHER)] {
        hold(user, id, &[id]);
        let earlier_objects = store.sessions();
        sync(user);
        let object = store.sessions().into_iter().find(|object| !earlier_objects.contains(object)).unwrap();
        partial_uploads.push(PathBuf::from(format!("{}#1", object.display())));
    }
    for path in &partial_uploads {
        fs::write(path, "partial").unwrap();
    }
    sync(&laptop);
    assert_eq!([partial_uploads[0].exists(), partial_uploads[1].exists()], [false, true]);
    laptop.exits(0, &["delete", OTHER, "--permanent", "--yes"]);
    sync(&laptop);
    assert_eq!(store.sessions().len(), 1);
}
