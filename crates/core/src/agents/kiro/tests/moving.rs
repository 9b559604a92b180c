use std::fs;

use rethread_sandbox::{files_under, kiro_turn};

use super::machine::{MAP, Machine, id};
use super::*;
use crate::agents::move_home::{HomeMove, MoveOptions, Outcome};
use crate::agents::upkeep::FindingKind;
use crate::change::trial::{apply, crashing_after, survives_every_crash};

fn plan(machine: &Machine, remove_source: bool, keep_both: bool) -> HomeMove {
    let options = MoveOptions { from: Some("kiro-old".into()), to: None, remove_source, keep_both };
    machine.app().plan_move_home(&options).unwrap()
}

fn outcomes(moving: &HomeMove) -> Vec<String> {
    let name = |outcome| json!(outcome)["outcome"].as_str().unwrap().to_owned();
    moving.sessions.iter().map(|session| format!("{} {}", session.full_id, name(&session.outcome))).collect()
}

fn pair(machine: &Machine, home: &str, id: &str, title: Option<&str>, prompts: &[&str]) {
    let turns: String = prompts.iter().map(|prompt| kiro_turn(prompt, "Done.")).collect();
    machine.write(format!("{home}/sessions/cli/{id}.jsonl"), turns);
    if let Some(title) = title {
        let metadata = json!({"session_id": id, "cwd": "/app", "title": title});
        machine.write(format!("{home}/sessions/cli/{id}.json"), metadata.to_string());
    }
}

#[test]
fn every_starting_state_is_settled_through_any_crash() {
    let machine = Machine::empty();
    for (id, title, prompts) in [
        ("ahead", Some("stale"), &["a"][..]),
        ("behind", Some("newer"), &["a", "b", "c"]),
        ("equal", Some("old"), &["a", "b"]),
        ("forked", Some("old"), &["a", "other"]),
        ("half", None, &["a"]),
        ("retitled", Some("newer"), &["a", "b"]),
    ] {
        pair(&machine, "kiro-old", id, Some("old"), &["a", "b"]);
        pair(&machine, ".kiro", id, title, prompts);
    }
    let first = plan(&machine, false, false);
    let wanted = ["ahead completed", "behind already-there", "equal already-there", "forked diverged", "half moved"];
    assert_eq!(outcomes(&first), [&wanted[..], &["retitled diverged"]].concat());
    let parting = json!(first.sessions[3].outcome);
    assert_eq!(
        [&parting["line"], &parting["turn"], &parting["destination_prompt"]],
        [&json!(3), &json!(2), &json!("other")]
    );
    survives_every_crash(&machine, &first.plan);
    let title = |id| machine.json(format!(".kiro/sessions/cli/{id}.json"))["title"].clone();
    assert_eq!(["ahead", "behind", "half", "retitled"].map(title), ["old", "newer", "old", "newer"]);
    assert_eq!(files_under(&machine.path("kiro-old")).len(), 6 + 2);
    assert!(plan(&machine, false, false).plan.is_empty());

    let both = plan(&machine, false, true);
    apply(&machine, &both.plan).unwrap();
    let Outcome::KeptBoth { new_id } = &both.sessions[0].outcome else { panic!("{both:?}") };
    assert_eq!(
        (machine.prompts(new_id), machine.prompts("forked")[1].as_str()),
        (vec!["a".into(), "b".into()], "other")
    );
    assert_eq!(machine.json(format!(".kiro/sessions/cli/{new_id}.json"))["session_id"], *new_id);
    assert_eq!(outcomes(&plan(&machine, false, true)), [""; 0]);
    survives_every_crash(&machine, &plan(&machine, true, false).plan);
    assert!(!machine.path("kiro-old").exists());
    assert!(plan(&machine, true, false).plan.is_empty());
}

#[test]
fn a_whole_home_arrives_with_its_side_files_and_without_its_locks() {
    let machine = Machine::fixture();
    fs::remove_dir_all(machine.path("kiro-old")).unwrap();
    let mut wanted = machine.contents(".kiro/sessions");
    wanted.retain(|file, _| file.extension().is_none_or(|extension| extension != "lock"));
    fs::rename(machine.path(".kiro"), machine.path("kiro-old")).unwrap();
    apply(&machine, &plan(&machine, true, false).plan).unwrap();
    assert_eq!(machine.contents(".kiro/sessions"), wanted);
    assert_eq!(machine.text(".kiro/session-index/cab2eea0d4f2fb6f.jsonl").lines().count(), 2);
    assert!(
        ["sessions", "session-index", "session-leases"].iter().all(|it| !machine.path("kiro-old").join(it).exists())
    );
}

#[test]
fn a_v3_session_is_whole_in_one_home_at_every_moment() {
    for effects in 0.. {
        let machine = Machine::empty();
        let source = machine.v3("kiro-old", "sess_1", ["/app"; 2], &["hello"]);
        machine.write(format!("{source}/tool-outputs/big.txt"), "output");
        let whole = |folder: &str| Vec::from_iter(machine.contents(folder).into_values());
        let (wanted, target) = (whole(&source), source.replace("kiro-old", ".kiro"));
        let moving = plan(&machine, true, false);
        let has_ended = crashing_after(effects, || apply(&machine, &moving.plan)).is_some();
        let visible = if machine.path(&target).join("session.json").exists() { &target } else { &source };
        assert_eq!(whole(visible), wanted, "after {effects}");
        if has_ended {
            return survives_every_crash(&machine, &machine.relink("/app", "/new").unwrap());
        }
    }
}

#[test]
fn a_source_that_changes_after_planning_is_not_retired() {
    let machine = Machine::empty();
    pair(&machine, "kiro-old", "a", Some("old"), &["a"]);
    let moving = plan(&machine, true, false);
    machine.append("kiro-old/sessions/cli/a.jsonl", kiro_turn("late", "Done."));
    let before = machine.agents_data();
    assert!(apply(&machine, &moving.plan).is_err());
    assert_eq!(machine.agents_data(), before);
}

#[cfg(unix)]
#[test]
fn files_that_both_homes_share_through_a_link_are_never_removed() {
    let machine = Machine::empty();
    pair(&machine, "kiro-old", "a", Some("old"), &["a"]);
    std::os::unix::fs::symlink(machine.path("kiro-old/sessions/cli"), machine.folder(".kiro/sessions").join("cli"))
        .unwrap();
    let moving = plan(&machine, true, false);
    assert_eq!((outcomes(&moving), moving.plan.is_empty()), (vec!["a left".to_owned()], true));
}

#[test]
fn a_session_that_was_deleted_after_the_move_stays_deleted_and_is_no_finding() {
    let mut machine = Machine::empty();
    pair(&machine, "kiro-old", "a", Some("old"), &["a"]);
    machine.roots = machine.roots.clone().with_var("KIRO_HOME", machine.path("kiro-old"));
    machine.app().apply(&plan(&machine, false, false).plan).unwrap();
    machine.roots.vars.clear();
    assert_eq!(machine.diagnoses(), []);
    ["json", "jsonl"].iter().for_each(|extension| machine.delete(format!(".kiro/sessions/cli/a.{extension}")));
    assert_eq!((machine.diagnoses(), plan(&machine, false, false).plan.is_empty()), (vec![], true));
    assert_eq!(outcomes(&plan(&machine, true, false)), ["a left"]);
}

#[test]
fn excluded_sessions_move_but_are_neither_quoted_nor_kept() {
    let machine = Machine::empty();
    machine.write(".config/rethread/config.toml", "privacy.exclude_dirs = ['/app']");
    pair(&machine, "kiro-old", "a", Some("old"), &["wombat"]);
    pair(&machine, "kiro-old", "b", Some("old"), &["bison"]);
    pair(&machine, ".kiro", "b", Some("old"), &["bison too"]);
    let moving = plan(&machine, false, false);
    assert!(!json!(moving.sessions).to_string().contains("bison"));
    machine.app().apply(&moving.plan).unwrap();
    assert_eq!(
        machine.holders("wombat"),
        [".kiro", "kiro-old"].map(|home| machine.path(home).join("sessions/cli/a.jsonl"))
    );
}

#[test]
fn a_home_is_found_in_the_profile_of_any_shell() {
    for (profile, line) in [
        (".bashrc", r#"export KIRO_HOME="$HOME/my kiro" # work"#),
        (".zshrc", r"[ -d ~/x ] && export KIRO_HOME=~/my\ kiro; ls"),
        (".profile", r#"KIRO_HOME="${KIRO_HOME:-$HOME/my kiro}""#),
        (".config/fish/config.fish", "set -gx KIRO_HOME ~/'my kiro'"),
        (".cshrc", r#"setenv KIRO_HOME "${HOME}/my kiro""#),
    ] {
        let machine = Machine::empty();
        pair(&machine, "my kiro", "a", Some("old"), &["a"]);
        machine.write(profile, format!("MY_KIRO_HOME=/no\n{line}\n"));
        assert_eq!(Vec::from_iter(machine.diagnoses().iter().map(|it| it.kind)), [FindingKind::StrandedHome], "{line}");
        let moving = machine.app().plan_move_home(&MoveOptions::default()).unwrap();
        assert_eq!(moving.from, machine.path("my kiro"));
        assert_eq!(moving.advice[0], format!("Line 2 of ~/{profile} sets KIRO_HOME: remove it."));
    }
}

#[test]
fn only_the_links_that_the_rules_allow_are_restored_and_only_once() {
    let machine = Machine::fixture();
    let start = machine.json(MAP);
    let mut moving = plan(&machine, false, false);
    moving.restore(&moving.links.clone(), &machine.roots).unwrap();
    survives_every_crash(&machine, &moving.plan);
    let map = machine.json(MAP);
    for entry in expected("kiro")["kirocrew_after_moving_kiro_old"].as_array().unwrap() {
        let key = entry["key"].as_str().unwrap();
        match entry["action"].as_str().unwrap() {
            "leave" => assert_eq!(map[key], start[key]),
            "offer-restore" => {
                assert_eq!([&map[key]["sid"], &map[key]["discarded_sid"]], [&start[key]["discarded_sid"], &Value::Null])
            }
            _ => assert_eq!(map[key]["sid"], entry["sid"]),
        }
    }
    machine.write(MAP, start.to_string());
    assert_eq!(plan(&machine, false, false).links, []);
}

#[test]
fn a_chat_that_went_on_without_its_session_is_not_all() {
    let transcript = ".kiro/crew/sessions/dashboard_chat-4-1791115200.jsonl";
    let log = json!({"id": "later", "slot": "chat-4-1791115200", "createdAt": 1_891_115_200_000_u64}).to_string();
    for (file, content) in [
        (transcript, r#"{"role":"user","ts":"2026-12-01T00:00:00+00:00"}"#),
        (transcript, r#"{"_type":"metadata","memory_mode":"incognito"}"#),
        (".kiro/crew/crew-log/sessions/later/log.2.jsonl", &log),
        (&format!("kiro-old/sessions/cli/{}.jsonl", id("d4")), r#"{"version":"v1","kind":"Pro"#),
    ] {
        let machine = Machine::fixture();
        machine.write(file, content);
        assert_eq!(Vec::from_iter(plan(&machine, false, false).links.into_iter().map(|it| it.full_id)), [id("d3")]);
    }
}
