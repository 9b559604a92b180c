use rethread_sandbox::kiro_turn;

use super::machine::{Machine, id};
use super::*;
use crate::agents::kiro::session_files::SessionFiles;
use crate::agents::kiro::soundness::{Verdict, examine};
use crate::agents::upkeep::{Cure, FindingKind, Upkeep};
use crate::change::Plan;
use crate::change::trial::survives_every_crash;

/// The kind of each finding, with its session's id.
fn findings(machine: &Machine) -> Vec<(FindingKind, String)> {
    let found = machine.diagnoses().into_iter().map(|it| (it.kind, it.session.map(|it| it.id).unwrap_or_default()));
    BTreeSet::from_iter(found).into_iter().collect()
}

fn mend(machine: &Machine) {
    let mut plan = Plan::new("mend");
    machine.scene(|scene| Kiro.mend(&Kiro.diagnose(scene), scene, &mut plan)).unwrap();
    survives_every_crash(machine, &plan);
}

/// A journal from words: `P`rompt, `A`nswer or `R`esults, each with the letters of its calls; or another kind.
fn journal(shape: &str) -> String {
    let record = |word: &str| {
        let (kind, block) = match word.split_at(1) {
            ("P", _) => ("Prompt", ""),
            ("A", _) => ("AssistantMessage", "toolUse"),
            ("R", _) => ("ToolResults", "toolResult"),
            _ => return json!({"version": "v1", "kind": word}),
        };
        let calls = word[1..].chars().map(|call| json!({"kind": block, "data": {"toolUseId": call}}));
        json!({"version": "v1", "kind": kind, "data": {"content": Vec::from_iter(calls)}})
    };
    lines(&Vec::from_iter(shape.split_whitespace().map(record)))
}

fn shape(journal: &[u8]) -> String {
    let word = |record: Value| {
        let calls = record["data"]["content"].as_array().into_iter().flatten();
        let calls: String = calls.filter_map(|block| block["data"]["toolUseId"].as_str()).collect();
        match record["kind"].as_str().unwrap() {
            "Prompt" => "P".to_owned(),
            "AssistantMessage" => format!("A{calls}"),
            "ToolResults" => format!("R{calls}"),
            other => other.to_owned(),
        }
    };
    Vec::from_iter(serde_json::Deserializer::from_slice(journal).into_iter().map(|it| word(it.unwrap()))).join(" ")
}

fn verdict(journal: &[u8]) -> Verdict {
    examine(&SessionFiles { home: "/".into(), id: "a".into(), bucket: None }, journal)
}

fn mended(journal: &[u8]) -> Vec<u8> {
    match verdict(journal) {
        Verdict::Mendable { mended, .. } => mended,
        Verdict::Sound => journal.to_vec(),
        Verdict::Ruined => panic!("ruined"),
    }
}

#[test]
fn a_journal_becomes_whole_turns() {
    for (broken, whole) in [
        ("P Ax Ay Rx", "P Ax Rx A"),
        ("P Axy Rx Ry A", "P Axy Rxy A"),
        ("P Ax P A", "P A P A"),
        ("P P", "P A P A"),
        ("P A Rx A", "P A"),
        ("P Ax Rxy A", "P Ax Rx A"),
        ("A Clear A", "P A Clear P A"),
    ] {
        assert_eq!(shape(&mended(journal(broken).as_bytes())), whole);
    }
    for sound in ["", "P CancelledPrompt P A", "P Ax Compaction Rx A", "P Ax Clear P A", "P Future P"] {
        assert_eq!(verdict(journal(sound).as_bytes()), Verdict::Sound, "{sound}");
    }
}

#[test]
fn whole_lines_survive_any_damage_around_them_byte_for_byte() {
    let (first, second) = (kiro_turn("one", "1"), kiro_turn("two", "2"));
    let whole = format!("{first}{second}");
    let torn = &first[..30];
    for damaged in [format!("{first}{torn}{second}"), format!("\u{feff}{whole}\0\0"), whole.trim_end().to_owned()] {
        assert_eq!(mended(damaged.as_bytes()), whole.as_bytes());
    }
    assert_eq!(verdict(whole.replace('\n', "\r\n").as_bytes()), Verdict::Sound);
    assert_eq!(verdict(whole.replace(',', ",\n").as_bytes()), Verdict::Ruined);
}

proptest::proptest! {
    #[test]
    fn mending_once_is_enough_and_keeps_every_prompt(words in "((P|A|Ax|Axy|Rx|Ry|Rxy|Clear|Compaction) ){0,10}") {
        let whole = mended(journal(&words).as_bytes());
        assert_eq!(verdict(&whole), Verdict::Sound);
        assert!(shape(&whole).matches('P').count() >= words.matches('P').count());
    }
}

#[test]
fn the_fixture_has_its_known_faults_and_no_others() {
    let machine = Machine::fixture();
    let lasting = [
        (FindingKind::Unreadable, String::new()),
        (FindingKind::Unreadable, id("b8")),
        (FindingKind::Unlisted, id("a0")),
    ];
    let mut all = [&lasting[..], &[(FindingKind::Damaged, id("b5")), (FindingKind::Damaged, id("b6"))]].concat();
    all.sort();
    assert_eq!(findings(&machine), all);
    mend(&machine);
    assert_eq!(findings(&machine), lasting);
    assert!(machine.text(format!(".kiro/sessions/cli/{}/torn-lines.txt", id("b5"))).contains("tooluse_orphan"));
}

#[test]
fn lost_and_wrong_parts_of_a_session_are_mended() {
    let machine = Machine::fixture();
    let known = findings(&machine);
    let pair = |short: &str| format!(".kiro/sessions/cli/{}", id(short));
    let folder = format!(".kiro/sessions/cab2eea0d4f2fb6f/sess_{}", id("c1"));
    machine.delete(pair("b3") + ".json");
    machine.delete(pair("b7") + ".jsonl");
    machine.delete(format!("{folder}/session.json"));
    machine.write(pair("b9") + ".json", &machine.text(pair("b9") + ".json")[..400]);
    machine.write(pair("d1") + ".json", machine.text(pair("d1") + ".json").replace(&id("d1"), "other"));
    machine.write(pair("a2") + ".json", "{}");
    machine.write(".kiro/session-index/cab2eea0d4f2fb6f.jsonl", "");
    let call =
        json!({"id": "x", "timestamp": "2026-11-20T11:00:00Z", "payload": {"type": "tool_call", "toolCallId": "x"}});
    machine.append(format!("{folder}/messages.jsonl"), format!("{call}\n{{\"id\":\"to"));
    assert_eq!(findings(&machine).len(), known.len() + 7);
    mend(&machine);
    assert_eq!(findings(&machine), Vec::from_iter(known.into_iter().filter(|(kind, _)| *kind != FindingKind::Damaged)));
    assert!(machine.listed(&id("b9")).unwrap().dir.is_some());
}

#[test]
fn a_journal_is_fetched_from_the_home_that_has_it() {
    let mut machine = Machine::empty();
    let journal = machine.kiro("a", "/app", &[("hello", "hi")]);
    std::fs::rename(&journal, machine.folder("old/sessions/cli").join("a.jsonl")).unwrap();
    machine.roots = machine.roots.clone().with_var("KIRO_HOME", machine.path("old"));
    mend(&machine);
    assert_eq!(machine.text(journal), kiro_turn("hello", "hi"));
}

#[test]
fn a_v3_session_without_messages_is_lost_only_if_it_had_a_turn() {
    for (title, lost) in [("New Session", 0), ("Rate limits", 1)] {
        let machine = Machine::empty();
        machine.write(".kiro/sessions/_global/sess_1/session.json", json!({"title": title}).to_string());
        assert_eq!(findings(&machine).len(), lost);
    }
}

#[test]
fn a_session_in_the_wrong_bucket_is_cured_by_a_relink() {
    let machine = Machine::empty();
    machine.v3(".kiro", "sess_1", ["/old", "/new"], &["hello"]);
    assert_eq!(Vec::from_iter(machine.diagnoses().into_iter().map(|it| it.cure)), [Cure::Relink]);
    survives_every_crash(&machine, &machine.relink("/new", "/new").unwrap());
    assert_eq!(findings(&machine), []);
}

#[test]
fn a_running_turn_is_no_fault_and_a_lock_is_one_only_where_kiro_refuses_it() {
    let mut machine = Machine::empty();
    let file = machine.kiro("a", "/app", &[("hello", "hi")]);
    machine.write(".kiro/sessions/cli/a.lock", r#"{"pid":7}"#);
    assert_eq!(findings(&machine), []);
    machine.version = "kiro-cli 2.16.0";
    assert_eq!(findings(&machine).len(), 1);
    machine.append(file, journal("P Ax"));
    machine.start(7, "kiro-cli", Path::new("/app"));
    assert_eq!(findings(&machine), []);
    machine.processes[0].words = vec!["sleep".into()];
    mend(&machine);
    assert_eq!((findings(&machine), machine.path(".kiro/sessions/cli/a.lock").exists()), (vec![], false));
}

#[test]
fn the_old_ide_is_warned_of_once_and_stays_a_finding() {
    let machine = Machine::empty();
    machine.write(".config/Kiro/User/globalStorage/kiro.kiroagent/0123abcd/b.chat", "{}");
    assert_eq!([(); 2].map(|()| machine.app().take_problems().len()), [1, 0]);
    let examination = machine.app().examine(crate::Scope::Everything, &|_| None, None).unwrap();
    assert_eq!(Vec::from_iter(examination.findings.iter().map(|it| it.kind)), [FindingKind::Unreadable]);
}

#[test]
fn an_answer_that_only_the_metadata_has_whole_is_set_aside() {
    let machine = Machine::empty();
    let journal = machine.kiro("a", "/p", &[("alpaca", "Done.")]);
    machine.append(&journal, r#"{"version":"v1","ki"#);
    let turns = json!({"user_turn_metadatas": [{"message_ids": ["torn"], "result": "wombat"}]});
    let metadata = json!({"session_id": "a", "cwd": "/p", "session_state": {"conversation_metadata": turns}});
    machine.write(journal.with_extension("json"), metadata.to_string());
    mend(&machine);
    assert!(machine.text(".kiro/sessions/cli/a/torn-lines.txt").contains("wombat"));
}
