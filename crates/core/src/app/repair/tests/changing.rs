//! The plans of `relink --old --new`, `migrate` and `doctor --fix`.

use super::*;
use crate::ListOptions;
use crate::listing::Listed;

/// Every agent's fixture, with files that are too old to look open.
fn every_agent() -> Home {
    let home = Home::default();
    for fixture in ["kiro", "opencode/opencode-1.19.5.sql", "claude-code", "codex", "gemini"] {
        home.load(fixture);
    }
    for file in rethread_sandbox::files_under(&home.home) {
        fs::File::open(file).unwrap().set_modified(std::time::SystemTime::now() - Duration::from_secs(3600)).unwrap();
    }
    home
}

fn all(home: &Home) -> Vec<Listed> {
    home.app().list(&ListOptions { subagents: true, ..ListOptions::default() }).unwrap()
}

#[test]
fn by_hand_takes_whole_components_and_notes_a_missing_sub_folder() {
    let home = Home::default();
    home.chat("top", "shop");
    home.chat("below", "shop/src");
    home.chat("beside", "shop-copy");
    assert!(home.by_hand("shop", "store").unwrap_err().to_string().contains("there is no folder ~/store"));
    home.folder("store");
    assert!(home.by_hand("", "store").is_err());
    assert!(home.app().plan_relink(route("shop", "store"), NO_PROBE).unwrap().notes[0].contains("~/store/src"));
    home.by_hand("~/shop/", "./x/../store").unwrap();
    home.assert_dirs(&[("top", "store"), ("below", "store/src"), ("beside", "shop-copy")]);
}

#[cfg(unix)]
#[test]
fn by_hand_sees_through_links_and_records_the_real_folder() {
    let home = Home::default();
    home.folder("disk/store");
    std::os::unix::fs::symlink("disk", home.path("code")).unwrap();
    home.chat("real", "disk/shop");
    home.chat("linked", "code/shop");
    home.by_hand("code/shop", "code/store").unwrap();
    home.assert_dirs(&[("real", "disk/store"), ("linked", "disk/store")]);
}

#[test]
fn a_move_into_a_sub_folder_can_be_repeated() {
    let home = Home::default();
    home.folder("shop/backend");
    home.chat("top", "shop");
    home.chat("there", "shop/backend");
    for _ in 0..2 {
        home.by_hand("shop", "shop/backend").unwrap();
        home.assert_dirs(&[("top", "shop/backend"), ("there", "shop/backend")]);
    }
    assert_eq!(home.app().history().unwrap().len(), 1);
}

#[test]
fn migrating_takes_the_newest_that_are_not_there_yet() {
    let home = Home::default();
    home.folder("code/new/src");
    for (day, (id, dir)) in
        (1..).zip([("first", "code"), ("docs", "code/docs"), ("src", "code/src"), ("there", "code/new")])
    {
        home.chat_at(id, dir, format!("2020-01-0{day}T10:00:00Z").parse().unwrap());
    }
    let mut app = home.app();
    let plan = app.plan_migration(route("code", "code/new"), 2, NO_PROBE).unwrap();
    assert_eq!(plan.summary, "migrate 2 sessions from ~/code to ~/code/new");
    app.apply(&plan).unwrap();
    home.assert_dirs(&[("first", "code"), ("docs", "code/new"), ("src", "code/new/src"), ("there", "code/new")]);
    assert!(app.plan_migration(route("code/new", "code/new"), 5, NO_PROBE).unwrap().is_empty());
}

#[test]
fn relinking_moves_every_agents_sessions_and_runs_and_loses_no_turn() {
    let home = every_agent();
    let (before, new) = (all(&home), home.folder("moved"));
    home.by_hand("/home/dev", "moved").unwrap();
    let after = all(&home);
    assert_eq!(after.len(), before.len());
    for session in before {
        let Some(rest) = session.dir.as_ref().and_then(|dir| dir.strip_prefix("/home/dev").ok()) else { continue };
        let moved = after.iter().find(|it| it.full_id == session.full_id).unwrap();
        let expected = (Some(paths::normalised(&new.join(rest))), session.turns);
        assert_eq!((moved.dir.clone(), moved.turns), expected, "{} {}", session.agent, session.id);
    }
}

#[test]
fn one_agent_can_be_moved_alone_and_its_runs_are_named_after_their_parent() {
    let home = every_agent();
    let new = home.folder("new");
    let mut app = home.app();
    let route = Route { agent: crate::agents::named("claude"), ..route("/home/dev", "new") };
    let plan = app.plan_migration(route, 99, NO_PROBE).unwrap();
    app.apply(&plan).unwrap();
    let sessions = all(&home);
    assert!(sessions.iter().all(|it| (it.dir.as_ref() == Some(&new)) == (it.agent == "claude")), "{sessions:#?}");
    let run = sessions.iter().find(|it| it.agent == "claude" && it.subagent).unwrap();
    let parent = app.find(run.parent.as_ref().unwrap()).unwrap();
    let line = plan.lines.iter().find(|line| line.starts_with(&run.id)).unwrap();
    assert!(line.contains(&format!("[subagent] {}", &parent.name[..8])), "{line}");
    assert!(!plan.summary.contains(&parent.name));
}

#[test]
fn a_migration_of_all_agents_survives_every_crash() {
    let home = every_agent();
    home.folder("new");
    let (app, mut moved) = (home.app(), Move::new(Purpose::Migrate, Path::new("/home/dev"), &home.path("new")));
    let chats = app.chats();
    for agent in crate::agents::ALL {
        moved.add(chats.iter().find(|chat| chat.agent == agent).unwrap(), true);
    }
    trial::survives_every_crash(&home, &app.plan_move(moved, None, NO_PROBE).unwrap());
}

/// A session with a torn line, in a folder that has moved.
fn torn_and_moved() -> Home {
    let home = Home::default();
    home.folder("shop");
    home.chat("torn", "shop");
    home.chat("whole", "shop");
    home.append(".kiro/sessions/cli/torn.jsonl", "{\"version\":\"v1\",\"kind\":\"Pro");
    home.app();
    home.rename("shop", "store");
    home
}

fn fix(app: &mut Rethread) -> Repair {
    let examination = app.examine(Scope::Everything, NO_PROBE, None).unwrap();
    app.plan_repair(examination, |_, _| false, NO_PROBE).unwrap()
}

#[test]
fn mending_and_relinking_are_one_operation_that_survives_every_crash() {
    let home = torn_and_moved();
    let repair = fix(&mut home.app());
    assert_eq!(repair.plan.summary, "mend 1 fault and relink 2 sessions from ~/shop to ~/store");
    assert_eq!(repair.left, []);
    trial::survives_every_crash(&home, &repair.plan);
    assert_eq!(home.app().examine(Scope::Everything, NO_PROBE, None).unwrap().findings, []);
}

#[test]
fn fixing_every_fixture_leaves_nothing_certain_and_can_be_undone() {
    let home = every_agent();
    let (before, mut app) = (home.agents_data(), home.app());
    let plan = fix(&mut app).plan;
    let operation = trial::apply(&home, &plan).unwrap();
    let mut left = home.app().examine(Scope::Everything, NO_PROBE, None).unwrap().findings;
    left.retain(|finding| finding.fix.is_certain());
    assert_eq!(left, []);
    trial::undo(&home, &operation).unwrap();
    assert_eq!(home.agents_data(), before);
}

#[test]
fn a_crashed_operation_is_a_finding() {
    let home = torn_and_moved();
    let plan = fix(&mut home.app()).plan;
    assert!(trial::crashing_after(1, || trial::apply(&home, &plan)).is_none());
    let findings = home.app().examine(Scope::Everything, NO_PROBE, None).unwrap().findings;
    assert_eq!((findings[0].kind, &findings[0].fix), (FindingKind::UnfinishedOperation, &Fix::Mend));
}

#[test]
fn a_lost_session_is_offered_its_project_and_then_the_current_directory() {
    let home = torn_and_moved();
    let mut app = home.app();
    let offers = app.offers("whole").unwrap();
    let texts: Vec<_> = offers.iter().map(|offer| &offer.text).collect();
    assert_eq!(
        texts,
        ["Relink 2 sessions to ~/store (the same folder)", "Move this session to the current directory, ~"]
    );
    app.apply(&app.plan_offer(&offers[1], NO_PROBE).unwrap()).unwrap();
    home.assert_dirs(&[("whole", ""), ("torn", "shop")]);
}

#[test]
fn a_session_that_moves_keeps_its_place_in_the_index_and_is_not_embedded_again() {
    let home = Home::default();
    crate::demo::write(&Roots::under(&home.home), jiff::Timestamp::now()).unwrap();
    let mut app = home.app();
    let held = |app: &Rethread| {
        let texts = app.index.keywords().unwrap().prose().map(|(_, doc, hash)| (doc.row, doc.slot().code(), hash));
        let rows = app.index.snapshot.entries().map(|entry| (entry.summary.id.clone(), entry.row()));
        (std::collections::BTreeSet::from_iter(texts), std::collections::BTreeMap::from_iter(rows))
    };
    let (before, new) = (held(&app), home.folder("moved"));
    let plan = app.plan_relink(Route { old: &home.home, new: &new, agent: None }, NO_PROBE).unwrap();
    app.apply(&plan).unwrap();
    assert!(app.index.snapshot.entries().all(|entry| entry.summary.dir.as_ref().unwrap().starts_with(&new)));
    assert_eq!(held(&app), before);
}
