//! Relinking and migrating. The bench crashes every plan at every step.

use super::*;
use crate::agents::upkeep::{Clues, Relocation};
use crate::change::{Plan, trial as change};

const PATCHES: &str = "SELECT id FROM part WHERE data ->> 'type' = 'patch'";

/// `project|directory|path` of each kind of row in the home, with `~` for it.
fn filings(bench: &Bench, table: &str) -> Vec<String> {
    let home = bench.sandbox.home.display();
    let row = format!("project_id || '|' || replace(directory, '{home}', '~') || '|' || path");
    column(bench, &format!("SELECT DISTINCT {row} FROM {table} WHERE directory LIKE '{home}%' ORDER BY 1"))
}

#[test]
fn a_renamed_repository_keeps_its_project_and_loses_its_patches() {
    let bench = bench(V1);
    let store = bench.sandbox.repository("store", Some(ORIGIN));
    bench.sandbox.sql(
        DB,
        &format!(
            "UPDATE project SET sandboxes = json_insert(sandboxes, '$[#]', '{}') WHERE id = '{SHOP_ID}'",
            store.display()
        ),
    );
    bench.sandbox.sql(DB, r#"UPDATE session SET revert = '{"messageID":"later"}'"#);
    let times = column(&bench, "SELECT id || time_updated || revert FROM session");
    assert_ne!(column(&bench, PATCHES), [""; 0]);
    let notes = bench.relink(SHOP, "store");

    assert_eq!(filings(&bench, "session"), [format!("{SHOP_ID}|~/store/src|src"), format!("{SHOP_ID}|~/store|")]);
    assert_eq!(column(&bench, "SELECT id || time_updated || revert FROM session"), times);
    assert_eq!((column(&bench, PATCHES), notes.len()), (vec![], 1));
    assert_eq!(
        column(&bench, &format!("SELECT worktree || sandboxes FROM project WHERE id = '{SHOP_ID}'")),
        [format!(r#"{}["{SHOP}-feature","{SHOP}-copy"]"#, store.display())]
    );
    assert!(!column(&bench, "SELECT directory FROM project_directory").contains(&SHOP.to_owned()));
    assert!(bench.relocation("", &store, &store, true).is_empty());
}

#[test]
fn each_generation_files_a_plain_folder_in_its_own_way() {
    let bench = bench(BOTH);
    bench.sandbox.sql(DB, r#"UPDATE session SET revert = '{"messageID":"later"}', workspace_id = 'w'"#);
    bench.migrate("", SHOP, "notes");
    let notes = bench.sandbox.path("notes").display().to_string();
    assert_eq!(filings(&bench, "session"), [format!("global|~/notes|{}", &notes[1..])]);
    let project =
        column(&bench, &format!("SELECT id FROM project WHERE worktree = '{notes}' AND vcs ISNULL")).remove(0);
    assert_eq!(filings(&bench, "session_v2"), [format!("{project}|~/notes|")]);
    assert_eq!(column(&bench, "SELECT id FROM session WHERE revert NOTNULL OR workspace_id NOTNULL"), [""; 0]);
}

#[test]
fn an_early_client_goes_by_the_root_commit_and_all_by_the_cached_id() {
    let bench = bench(V1_EARLY);
    let store = bench.sandbox.repository("store", Some(ORIGIN));
    let commit = bench.sandbox.git("store", "rev-parse HEAD");
    bench.relink(SHOP, "store");
    let projects = "SELECT DISTINCT project_id FROM session WHERE directory LIKE '%/store%'";
    assert_eq!(column(&bench, projects), [commit.as_str()]);
    bench.sandbox.write("store/.git/opencode", "cached\n");
    bench.relink(&store, "store");
    assert_eq!(column(&bench, projects), ["cached"]);
    assert_eq!(Opencode.upkeep().project_ids(&store), [SHOP_ID, "cached", &commit]);
}

#[test]
fn a_session_of_the_tree_moves_into_its_project_s_folder() {
    let bench = bench(TREE);
    let blog = bench.sandbox.repository("blog", None);
    let (commit, first) = (bench.sandbox.git("blog", "rev-parse HEAD"), "ses_d290931a4ffe1H5WHNf0OtHvP0");
    let patch = format!("{DATA}/storage/part/msg_2d6f6d09a0014voWqNk3YXXA7M/prt_2d6f6d104001JczZB2JBIeOdMC.json");
    assert!(bench.has(&patch));
    bench.migrate(first, SHOP, "blog");
    let header = bench.json(format!("{DATA}/storage/session/{commit}/{first}.json"));
    assert_eq!((&header["projectID"], &header["directory"]), (&json!(commit), &json!(blog)));
    assert!(!bench.has(&patch));

    let id = "a1471327a3ddc6c58cdb9ea4335cf9cbc717251a";
    bench.sandbox.write("blog/.git/opencode", id);
    bench.relink("/home/dev/code/blog", "blog");
    assert_eq!(bench.json(format!("{DATA}/storage/project/{id}.json"))["worktree"], json!(blog));
}

#[test]
fn patches_stay_within_a_checkout_and_later_ones_bar_the_way_back() {
    let bench = bench(V1);
    let store = bench.sandbox.repository("store", Some(ORIGIN));
    let relink = change::apply(&bench.sandbox, &bench.relocation("", SHOP.as_ref(), &store, true)).unwrap();
    bench.sandbox.sql(
        DB,
        r#"INSERT INTO part SELECT 'prt_later', id, session_id, 1, 1, '{"type":"patch"}' FROM message ORDER BY rowid LIMIT 1"#,
    );
    assert!(change::undo(&bench.sandbox, &relink).unwrap_err().to_string().contains("rethread migrate"));
    bench.sandbox.folder("store/src");
    bench.migrate("", &store, "store/below");
    assert_eq!(column(&bench, PATCHES), ["prt_later"]);
}

#[test]
fn a_schema_that_we_do_not_know_is_not_written_to() {
    let bench = bench(V2);
    let sessions = bench.sessions();
    let moves: Vec<_> = sessions.iter().map(|stored| (stored.clone(), "/new".into())).collect();
    bench.sandbox.sql(DB, "CREATE TABLE session_v3 (id)");
    bench.in_scene(|scene| {
        let (upkeep, plan) = (Opencode.upkeep(), &mut Plan::new(""));
        let moved = upkeep.relocate(&[Relocation { sessions: &moves, project: None }], scene, plan);
        for refusal in [moved, upkeep.remove(&sessions, scene, plan)] {
            assert!(refusal.unwrap_err().to_string().contains("unknown layout (a table session_v3)"));
        }
    });
}

#[test]
fn every_generation_knows_a_subfolder_s_checkout_and_the_others() {
    for capture in [TREE, V1_EARLY, V1, V2] {
        let bench = bench(capture);
        let sessions = bench.sessions();
        let clues = bench.in_scene(|scene| Opencode.upkeep().clues(&sessions, scene));
        let of = |end| &clues[sessions.iter().position(|stored| stored.dir.as_ref().unwrap().ends_with(end)).unwrap()];
        assert_eq!(of("src").root.as_deref(), Some(Path::new(SHOP)), "{capture}");
        assert!(of("src").other_folders.contains(&format!("{SHOP}-feature").into()), "{capture}");
        assert!(of("src").project_id.is_some() && of("src").project_id != of("blog").project_id);
        assert!(capture == V2 || *of("notes") == Clues::default());
    }
}

#[test]
fn a_session_is_open_while_a_client_is_in_its_turn_or_was_started_on_it() {
    let mut bench = bench(BOTH);
    let now = crate::agents::logs::trial::NOW.parse::<jiff::Timestamp>().unwrap().as_millisecond();
    let in_turn_at = |bench: &Bench, time: i64| {
        let script = format!(
            r#"UPDATE session_v2 SET time_suspended = {time} WHERE id = '{ONLY_V2}';
               REPLACE INTO message VALUES ('msg_new', '{ONLY_V1}', {time}, {time}, '{{"role":"user"}}')"#
        );
        bench.sandbox.sql(DB, &script);
    };
    in_turn_at(&bench, now);
    bench.start(7, &["vim", "opencode.json"], SHOP.into());
    assert_eq!(bench.open_now(), [""; 0], "no client runs");
    bench.start(8, &["opencode", "opencode", "serve"], SHOP.into());
    assert_eq!(bench.open_now(), [ONLY_V1, ONLY_V2]);
    in_turn_at(&bench, now - 3_600_000);
    bench.start(9, &["opencode", "opencode", "--session", IMPORTED], "/".into());
    assert_eq!(bench.open_now(), [IMPORTED], "the others crashed an hour ago");
}

#[test]
fn idle_client_holds_the_newest_session_of_its_directory_and_its_tabs() {
    let mut bench = bench(V2);
    let mut sessions = bench.sessions();
    sessions.retain(|stored| stored.dir == Some(SHOP.into()) && !stored.is_subagent());
    sessions.sort_by_key(|stored| stored.updated_at);
    let (oldest_id, newest_id) = (&sessions[0].id, &sessions[sessions.len() - 1].id);
    bench.start(7, &["opencode", "opencode", "serve", "--service"], SHOP.into());
    assert_eq!(bench.open_now(), [""; 0]);
    bench.start(8, &["opencode", "opencode"], SHOP.into());
    assert!(bench.open_now().contains(newest_id) && !bench.open_now().contains(oldest_id));
    let tabs = json!({"cwd": {SHOP: {"tabs": [{"sessionID": oldest_id}]}}});
    bench.sandbox.write(".local/state/opencode/latest/tui/tabs.json", tabs.to_string());
    assert!(bench.open_now().contains(oldest_id));
}
