use std::fs;

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use rethread_sandbox::Sandbox;

use super::trial::{apply, changer, crashing_after, journal, survives_every_crash, undo};
use super::*;
use crate::read::files::Stamp;

const DATABASE: &str = "agent/data.db";
const SCHEMA: &str = "
    CREATE TABLE project (id TEXT PRIMARY KEY);
    CREATE TABLE session (id TEXT PRIMARY KEY, project TEXT REFERENCES project ON DELETE CASCADE, title TEXT, cost REAL);
    CREATE TABLE message (session TEXT REFERENCES session (id) ON DELETE CASCADE, text TEXT);
    INSERT INTO project VALUES ('old');
    INSERT INTO session VALUES ('s', 'old', 'title', 0.1), ('t', 'old', NULL, 0);
    INSERT INTO message VALUES ('s', 'alpaca'), ('s', CAST(x'ff' AS TEXT)), ('s', x'00'), ('t', 'bison');";

fn agent_home() -> Sandbox {
    let sandbox = Sandbox::default();
    for (name, content) in
        [("a", "one\n"), ("b", "torn"), ("side/c", "c"), ("history", "s\nt\n"), ("map", "{\"old\": 1}")]
    {
        sandbox.write(format!("agent/{name}"), content);
    }
    sandbox.sql(DATABASE, SCHEMA);
    sandbox
}

fn text(sandbox: &Sandbox, name: &str) -> String {
    fs::read_to_string(sandbox.path("agent").join(name)).unwrap()
}

fn move_to_new_project(sandbox: &Sandbox, plan: &mut Plan) {
    let edit = |rows: &mut RowEditor<'_>| {
        rows.ensure(Table::of_row("project", &[("id", "new".into())]), &[("id", "new".into())])?;
        rows.update("session", &[("id", "t".into())], &[("project", "new".into())])
    };
    plan.rows(&sandbox.path(DATABASE), edit).unwrap();
}

fn every_kind_of_step(sandbox: &Sandbox) -> Plan {
    let (mut plan, at) = (Plan::new("everything"), |name: &str| sandbox.path("agent").join(name));
    plan.append_lines(&at("b"), "added\n").unwrap();
    plan.rename(&at("b"), &at("new/deep/b")).unwrap();
    plan.append_lines(&at("new/deep/b"), "again\n").unwrap();
    plan.begin().copy(&at("a"), &at("new/a")).unwrap();
    plan.then().require_unchanged(&at("a")).unwrap();
    plan.remove(&at("a")).unwrap();
    plan.begin().remove(&at("side")).unwrap();
    plan.create(&at("fresh"), b"fresh", Timestamp::UNIX_EPOCH).unwrap();
    plan.edit_lines(&at("history"), Sharing::Lines, |lines| lines.retain(|line| line != b"s")).unwrap();
    plan.edit_json(&at("map"), Sharing::Json, |map| {
        map["new"] = 2.into();
        Ok(())
    })
    .unwrap();
    plan.rows(&sandbox.path(DATABASE), |rows| rows.delete("session", &[("id", "s".into())])).unwrap();
    move_to_new_project(sandbox, &mut plan);
    plan
}

#[test]
fn every_kind_of_step_survives_a_crash_at_any_point() {
    let sandbox = agent_home();
    let modified = |name: &str| Stamp::of(&sandbox.path(name)).unwrap().modified;
    let time = modified("agent/b");
    survives_every_crash(&sandbox, &every_kind_of_step(&sandbox));
    assert_eq!((text(&sandbox, "new/deep/b"), modified("agent/new/deep/b")), ("torn\nadded\nagain\n".into(), time));
    assert_eq!((text(&sandbox, "history"), text(&sandbox, "new/a")), ("t\n".into(), "one\n".into()));
    assert!(!sandbox.path("agent/side").exists());
}

#[test]
fn taking_a_crash_back_can_itself_crash() {
    let sandbox = agent_home();
    let (before, plan) = (sandbox.agents_data(), every_kind_of_step(&sandbox));
    for effects in 0.. {
        assert!(crashing_after(12, || apply(&sandbox, &plan)).is_none());
        let id = journal(&sandbox).operations().unwrap().remove(0).id;
        let has_ended = crashing_after(effects, || changer(&sandbox).take_back(&id)).is_some();
        if !has_ended {
            changer(&sandbox).take_back(&id).unwrap();
        }
        assert_eq!(sandbox.agents_data(), before, "{effects}");
        if has_ended {
            break;
        }
    }
}

#[test]
fn a_step_that_fails_late_takes_the_earlier_ones_back_and_leaves_no_record() {
    let sandbox = agent_home();
    let plan = every_kind_of_step(&sandbox);
    sandbox.sql(
        DATABASE,
        "CREATE TABLE pin (project TEXT REFERENCES project DEFERRABLE INITIALLY DEFERRED);
        CREATE TRIGGER fails_at_commit AFTER UPDATE ON session BEGIN INSERT INTO pin VALUES ('nowhere'); END",
    );
    let before = sandbox.agents_data();
    assert!(plan.check().is_ok());
    assert!(matches!(apply(&sandbox, &plan), Err(ChangeError::Conflict { .. })));
    assert_eq!((sandbox.agents_data(), journal(&sandbox).operations().unwrap().len()), (before, 0));
}

#[test]
fn undo_refuses_rather_than_discard_later_work() {
    let later: [fn(&Sandbox); 4] = [
        |sandbox| sandbox.append("agent/new/deep/b", "later\n"),
        |sandbox| sandbox.append("agent/fresh", "later"),
        |sandbox| _ = sandbox.write("agent/a", "another"),
        |sandbox| {
            _ = sandbox.sql(DATABASE, "UPDATE session SET project = 'old'; INSERT INTO session (id) VALUES ('s')")
        },
    ];
    for work in later {
        let sandbox = agent_home();
        let operation = apply(&sandbox, &every_kind_of_step(&sandbox)).unwrap();
        work(&sandbox);
        let before = sandbox.agents_data();
        assert!(matches!(undo(&sandbox, &operation), Err(ChangeError::Conflict { .. })));
        assert_eq!(sandbox.agents_data(), before);
    }
}

#[test]
fn undo_keeps_what_other_sessions_added_to_shared_files_and_rows() {
    let sandbox = agent_home();
    let operation = apply(&sandbox, &every_kind_of_step(&sandbox)).unwrap();
    sandbox.append("agent/history", "u\n");
    sandbox.write("agent/map", r#"{"old":1,"new":2,"later":3}"#);
    let database =
        sandbox.sql(DATABASE, "INSERT INTO session (id, project) VALUES ('u', 'new'); UPDATE session SET title = 'x'");
    undo(&sandbox, &operation).unwrap();
    assert_eq!(
        (text(&sandbox, "history"), text(&sandbox, "map")),
        ("s\nt\nu\n".into(), r#"{"old":1,"later":3}"#.into())
    );
    let query = "SELECT group_concat(session.id || project || title ORDER BY session.id) FROM session JOIN project ON project.id = project";
    assert_eq!(database.query_row(query, [], |row| row.get::<_, String>(0)).unwrap(), "soldtitle,toldx,unewx");
}

#[test]
fn a_new_session_that_has_grown_is_not_undone() {
    let (sandbox, mut plan) = (agent_home(), Plan::new("add"));
    let row = Table::of_row("session", &[("id", "n".into()), ("cost", 0.into())]);
    plan.rows(&sandbox.path(DATABASE), |rows| {
        rows.insert(row, &[("id", "n".into())]);
        Ok(())
    })
    .unwrap();
    let operation = apply(&sandbox, &plan).unwrap();
    sandbox.sql(DATABASE, "INSERT INTO message VALUES ('n', 'later')");
    assert!(matches!(undo(&sandbox, &operation), Err(ChangeError::Conflict { .. })));
    sandbox.sql(DATABASE, "DELETE FROM message WHERE session = 'n'");
    undo(&sandbox, &operation).unwrap();
    assert!(matches!(undo(&sandbox, &operation), Err(ChangeError::Refused(_))));
}

#[test]
fn an_agents_lock_refuses_the_plan() {
    let (sandbox, mut plan) = (agent_home(), Plan::new("locked"));
    plan.remove(&sandbox.path("agent/a")).unwrap();
    plan.hold(Hold::Flock { path: sandbox.path("agent/b"), busy: "stop it".into() });
    let lock = fs::File::open(sandbox.path("agent/b")).unwrap();
    lock.lock().unwrap();
    assert_eq!(apply(&sandbox, &plan).unwrap_err().to_string(), "stop it");
    lock.unlock().unwrap();
    apply(&sandbox, &plan).unwrap();
}

#[test]
fn an_unfinished_operation_blocks_others_and_its_data_never_expires() {
    let (sandbox, mut other) = (agent_home(), Plan::new("other"));
    other.create(&sandbox.path("agent/other"), b"", Timestamp::UNIX_EPOCH).unwrap();
    let finished = apply(&sandbox, &other).unwrap();
    assert!(crashing_after(2, || apply(&sandbox, &every_kind_of_step(&sandbox))).is_none());
    assert!(matches!(undo(&sandbox, &finished), Err(ChangeError::Unfinished { .. })));
    let later = Timestamp::now() + SignedDuration::from_hours(24 * UNDO_DAYS + 1);
    let changer = Changer::lock(journal(&sandbox), later).unwrap();
    assert!(matches!(changer.delete_undo_data(|_| true), Err(ChangeError::Unfinished { .. })));
    changer.delete_undo_data(|operation| Journal::is_expired(operation, later)).unwrap();
    let operations = journal(&sandbox).operations().unwrap();
    assert_eq!(
        operations.iter().map(|operation| journal(&sandbox).has_undo_data(operation)).collect::<Vec<_>>(),
        [true, false]
    );
}

#[test]
fn erasing_leaves_the_text_nowhere() {
    let (sandbox, mut plan) = (agent_home(), Plan::erasing("erase"));
    sandbox.sql(DATABASE, "PRAGMA journal_mode = WAL; UPDATE session SET title = 'alpaca ' || zeroblob(9000); UPDATE session SET title = ''");
    sandbox.append("agent/history", "alpaca\n");
    sandbox.write("agent/side/deep/d", "alpaca");
    plan.edit_lines(&sandbox.path("agent/history"), Sharing::Lines, |lines| lines.retain(|line| line != b"alpaca"))
        .unwrap();
    plan.then().remove(&sandbox.path("agent/side")).unwrap();
    plan.rows(&sandbox.path(DATABASE), |rows| rows.delete("session", &[("id", "s".into())])).unwrap();
    plan.scrub(&sandbox.path(DATABASE));
    let operation = apply(&sandbox, &plan).unwrap();
    assert_eq!((sandbox.holders("alpaca"), sandbox.holders("bison").len()), (vec![], 1));
    assert!(!journal(&sandbox).has_undo_data(&operation));
}

#[test]
fn a_journal_from_a_newer_release_is_refused() {
    let sandbox = agent_home();
    sandbox.write(".local/share/rethread/journal/1/operation.json", r#"{"format": 2}"#);
    assert!(journal(&sandbox).operations().unwrap_err().to_string().contains("newer rethread"));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn any_plan_is_undone_exactly(steps in prop::collection::vec((0..7, 0..6_usize, 0..6_usize), 1..10)) {
        let (sandbox, mut plan) = (agent_home(), Plan::new("random"));
        let before = sandbox.agents_data();
        let at = |number: usize| sandbox.path("agent").join(["a", "b", "side/c", "history", "x/y", "z"][number]);
        for (kind, one, other) in steps {
            // A step that makes no sense at this point is refused, and adds nothing.
            _ = match kind {
                0 => plan.create(&at(one), b"new", Timestamp::UNIX_EPOCH),
                1 => plan.remove(&at(one)),
                2 => plan.rename(&at(one), &at(other)),
                3 => plan.copy(&at(one), &at(other)),
                4 => plan.append_lines(&at(one), "more\n"),
                5 => plan.edit_lines(&at(one), Sharing::Own, |lines| lines.insert(0, b"first".to_vec())),
                _ => Ok(_ = plan.begin()),
            };
        }
        let planned: Vec<_> = (0..6).map(|number| plan.read(&at(number)).unwrap()).collect();
        let operation = apply(&sandbox, &plan).unwrap();
        prop_assert_eq!((0..6).map(|number| fs::read(at(number)).ok()).collect::<Vec<_>>(), planned);
        undo(&sandbox, &operation).unwrap();
        prop_assert_eq!(sandbox.agents_data(), before);
    }
}
