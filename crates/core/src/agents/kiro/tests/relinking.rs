use super::machine::{MAP, Machine, ROWS, SHOP, id};
use super::*;
use crate::agents::upkeep::Upkeep;
use crate::change::trial::{apply, survives_every_crash};

#[test]
fn a_bucket_is_named_as_kiro_names_it() {
    assert_eq!(bucket::name(&[SHOP], Os::Linux), "cab2eea0d4f2fb6f");
    assert_eq!(bucket::name(&[SHOP, "/home/dev/projects/blog"], Os::Mac), "04d5a4a12860586f");
    assert_eq!(bucket::name(&[r"C:\Code"], Os::Windows), bucket::name(&["c:/code"], Os::Linux));
}

#[test]
fn every_generation_follows_its_project_through_any_crash() {
    let machine = Machine::fixture();
    survives_every_crash(&machine, &machine.relink(SHOP, "/store").unwrap());
    machine.scene(|scene| assert!(scene.sessions.iter().all(|it| it.dir.as_deref() != Some(Path::new(SHOP)))));
    let pair = machine.json(format!(".kiro/sessions/cli/{}.json", id("b1")));
    assert_eq!(pair["session_state"]["permissions"]["filesystem"]["allowed_read_paths"], json!(["/store"]));
    let path = format!("{}/sess_{}", bucket::name(&["/store"], Os::Linux), id("c1"));
    assert_eq!(machine.json(format!(".kiro/sessions/{path}/session.json"))["rootPaths"], json!(["/store"]));
    assert!(machine.text(format!(".kiro/session-index/{}.jsonl", &path[..16])).contains(&path));
    assert!(machine.relink("/store", "/store").unwrap().is_empty());
}

#[test]
fn a_workspace_follows_each_of_its_folders() {
    let machine = Machine::fixture();
    let first = machine.relink("/home/dev/projects/blog", "/diary").unwrap();
    apply(&machine, &machine.add_relink(first, SHOP, "/store").unwrap()).unwrap();
    let folder = format!(".kiro/sessions/{}/sess_{}", bucket::name(&["/store", "/diary"], Os::Linux), id("c2"));
    assert_eq!(machine.json(format!("{folder}/session.json"))["workspacePaths"], json!(["/store", "/diary"]));
}

#[test]
fn of_two_copies_in_one_bucket_the_longer_stays_and_diverged_ones_are_refused() {
    for (old, new, wanted) in [(&["a"][..], &[][..], 1), (&["a"], &["a", "b"], 2), (&["a", "b"], &["a"], 2)] {
        let machine = Machine::empty();
        let left = machine.v3(".kiro", "sess_1", ["/old"; 2], old);
        machine.write(format!("{left}/tool-outputs/long.txt"), "output");
        let stays = machine.v3(".kiro", "sess_1", ["/new"; 2], new);
        survives_every_crash(&machine, &machine.relink("/old", "/new").unwrap());
        assert_eq!(machine.text(format!("{stays}/tool-outputs/long.txt")), "output");
        assert_eq!(machine.listed("sess_1").unwrap().dir.unwrap(), Path::new("/new"));
        assert_eq!((machine.prompts("sess_1").len(), machine.path(left).exists()), (wanted, false));
    }
    let machine = Machine::empty();
    machine.v3(".kiro", "sess_1", ["/old"; 2], &["a", "b"]);
    machine.v3(".kiro", "sess_1", ["/new"; 2], &["a", "c"]);
    assert!(machine.relink("/old", "/new").unwrap_err().to_string().contains("line 2"));
}

#[test]
fn rows_whose_new_key_is_taken_lose_nothing() {
    let machine = Machine::fixture();
    let copy = format!(
        "INSERT INTO conversations_v2 SELECT '{SHOP}', conversation_id, value || ' ', 1, 1 FROM conversations_v2
         WHERE conversation_id = '{}';
         UPDATE conversations SET key = '/home/dev/projects/blog' WHERE key LIKE '%legacy-api'",
        id("a3")
    );
    let database = machine.sql(ROWS, &copy);
    let values = || -> Vec<String> {
        let query = "SELECT value FROM conversations UNION ALL SELECT value FROM conversations_v2 ORDER BY 1";
        database.prepare(query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let before = values();
    survives_every_crash(&machine, &machine.relink("/home/dev/projects/blog", SHOP).unwrap());
    assert_eq!(values(), before);
    assert_eq!(machine.listed(&id("a0")).unwrap().dir.unwrap(), Path::new(SHOP));
    let newest = "SELECT key FROM conversations_v2 WHERE conversation_id = ? ORDER BY updated_at DESC";
    assert_eq!(database.query_row(newest, [id("a3")], |row| row.get::<_, String>(0)).unwrap(), SHOP);
}

#[test]
fn kirocrew_follows_but_not_while_its_gateway_runs() {
    let machine = Machine::fixture();
    let mut wanted = machine.json(MAP);
    let plan = machine.relink("/home/dev/crew-workspace", "/café").unwrap();
    for lock in [".kiro/crew/gateway.lock", ".kiro/crew"] {
        let held = std::fs::File::open(machine.path(lock)).unwrap();
        held.lock().unwrap();
        assert!(apply(&machine, &plan).unwrap_err().to_string().contains("kirocrew stop"));
        held.unlock().unwrap();
    }
    survives_every_crash(&machine, &plan);
    wanted["dashboard:chat-1-1790856000"]["cwd"] = "/café".into();
    assert_eq!(machine.json(MAP), wanted);
    assert!(machine.text(MAP).is_ascii());
}

#[test]
fn metadata_that_is_cut_short_does_not_hold_up_a_relink() {
    let machine = Machine::empty();
    machine.kiro("a", "/old", &[("hello", "hi")]);
    machine.write(".kiro/sessions/cli/a.json", r#"{"cwd":"/old","title":"Kept","session_state":{"ver"#);
    survives_every_crash(&machine, &machine.relink("/old", "/new").unwrap());
    let metadata = machine.json(".kiro/sessions/cli/a.json");
    assert_eq!([&metadata["cwd"], &metadata["title"]], ["/new", "Kept"]);
}

#[test]
fn metadata_of_a_newer_layout_is_refused() {
    let machine = Machine::empty();
    machine.write(".kiro/sessions/cli/a.json", r#"{"cwd":"/two","session_state":{"version":"v9"}}"#);
    machine.write(".kiro/sessions/b/sess_1/session.json", r#"{"schemaVersion":"2.0.0","workspacePaths":["/three"]}"#);
    for dir in ["/two", "/three"] {
        assert!(machine.relink(dir, "/new").unwrap_err().to_string().contains("newer rethread"));
    }
}

#[test]
fn a_session_is_open_while_kiro_holds_its_marker_or_has_just_written_it() {
    let mut machine = Machine::empty();
    let (shop, elsewhere) = (machine.folder("shop"), machine.folder("elsewhere"));
    for (id, pid) in [("held", 10), ("reused", 11), ("crashed", 12)] {
        machine.kiro(id, &shop, &[("hello", "hi")]);
        machine.write(format!(".kiro/sessions/cli/{id}.lock"), json!({"pid": pid}).to_string());
    }
    machine.kiro("closed", &shop, &[("hello", "hi")]);
    for id in ["leased", "unmarked"] {
        machine.v3(".kiro", id, [shop.to_str().unwrap(); 2], &["hello"]);
    }
    machine.write(".kiro/session-leases/leased.lease", r#"{"pid":11,"parentPid":10}"#);
    let open = |machine: &Machine| -> Vec<_> {
        machine.scene(|scene| Kiro.open_now(scene.sessions, scene)).into_iter().map(|open| open.id).collect()
    };
    machine.start(11, "node", &shop);
    machine.start(14, "kiro-notes", &shop);
    assert_eq!(open(&machine), [""; 0]);
    machine.start(10, "kiro-cli", &elsewhere);
    assert_eq!(open(&machine), ["held", "leased"]);
    machine.start(13, "Kiro", &elsewhere);
    assert_eq!(open(&machine), ["held", "leased", "unmarked"]);
    machine.processes.pop();
    machine.start(13, "kiro-cli", &shop);
    assert_eq!(open(&machine), ["held", "leased", "unmarked"]);
}

#[test]
fn a_folder_that_has_arrived_does_not_move_inwards_again() {
    let (machine, workspace) = (Machine::empty(), ["/p", "/a/b"]);
    let metadata = json!({"schemaVersion": "1.0.0", "id": "sess_1", "workspacePaths": workspace});
    machine.write(
        format!(".kiro/sessions/{}/sess_1/session.json", bucket::name(&workspace, Os::Linux)),
        metadata.to_string(),
    );
    assert!(machine.relink("/a", "/a/b").unwrap().is_empty());
    assert!(!machine.relink("/a", "/c").unwrap().is_empty());
}

#[test]
fn idle_client_holds_an_unmarked_session_of_its_renamed_directory() {
    let mut machine = Machine::empty();
    let old_directory = machine.path("shop");
    machine.v3(".kiro", "idle", [old_directory.to_str().unwrap(); 2], &["hello"]);
    let words = ["kiro-cli", "kiro-cli", "chat"].map(str::to_owned).into();
    let started_at = Some(jiff::Timestamp::UNIX_EPOCH);
    let cwd = Some(machine.folder("store"));
    machine.processes.push(crate::processes::Process { pid: i32::MAX.unsigned_abs(), words, cwd, started_at });
    let open = machine.scene(|scene| Kiro.open_now(scene.sessions, scene));
    assert_eq!(open.len(), 1);
    assert!(open[0].sign.contains(&format!("process {} runs in its directory", i32::MAX)), "{open:?}");
}
