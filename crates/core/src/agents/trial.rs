//! Drives an agent through its traits, for tests.

use std::path::{Path, PathBuf};

use rethread_sandbox::Sandbox;
use serde_json::Value;

use super::upkeep::{Cure, Diagnosis, FindingKind, Scene};
use super::{Agent, Launch, LaunchError, Resume, Source, Store};
use crate::problem::{Problem, ProblemKind};
use crate::roots::Roots;
use crate::session::{Detail, Relation, Session, Step, ToolCall, Transcript, Turn, tool_calls};
use crate::settings::ResumeSettings;

fn store(agent: &dyn Agent, sandbox: &Sandbox) -> Box<dyn Store> {
    let places = agent.places(&Roots::under(&sandbox.home));
    agent.store(places.iter().find(|place| place.path.exists()).unwrap_or(&places[0])).unwrap()
}

pub fn sources(agent: &dyn Agent, sandbox: &Sandbox) -> Vec<Source> {
    store(agent, sandbox).list(&mut Vec::new()).unwrap()
}

/// Sorted by id.
pub fn read_all(agent: &dyn Agent, sandbox: &Sandbox, detail: Detail) -> (Vec<Session>, Vec<Problem>) {
    let (mut sessions, mut problems) = (Vec::new(), Vec::new());
    for source in store(agent, sandbox).list(&mut problems).unwrap() {
        match store(agent, sandbox).read(&source.key, detail, &mut problems) {
            Ok(session) => sessions.extend(session),
            Err(problem) => problems.push(problem),
        }
    }
    sessions.sort_by(|a, b| a.id.cmp(&b.id));
    (sessions, problems)
}

pub fn problem_kinds(agent: &dyn Agent, sandbox: &Sandbox) -> Vec<ProblemKind> {
    read_all(agent, sandbox, Detail::Prose).1.iter().map(|problem| problem.kind).collect()
}

pub fn healthy(agent: &dyn Agent, sandbox: &Sandbox) -> Vec<Session> {
    let (sessions, problems) = read_all(agent, sandbox, Detail::Full);
    assert_eq!(problems, []);
    sessions
}

pub fn only(agent: &dyn Agent, sandbox: &Sandbox) -> Session {
    let [session] = healthy(agent, sandbox).try_into().unwrap();
    session
}

pub fn prompts(turns: &[Turn]) -> Vec<&str> {
    turns.iter().map(|turn| turn.prompt.as_str()).collect()
}

/// The calls on the current branch.
pub fn calls(session: &Session) -> Vec<&ToolCall> {
    let Transcript { opening, turns, .. } = &session.transcript;
    tool_calls(opening.iter().chain(turns.iter().flat_map(|turn| &turn.steps))).collect()
}

/// For a session in the agent's default home.
pub fn launch(agent: &dyn Agent, roots: &Roots, key: &str, trust_tools: bool) -> Result<Launch, LaunchError> {
    let place = &agent.places(roots).pop().unwrap();
    let session = &agent.store(place).unwrap().read(key, Detail::Prose, &mut Vec::new())?.unwrap();
    let settings = &ResumeSettings::default();
    agent.launch(&Resume { roots, place, key, session, trust_tools, settings, probe: &|_| None })
}

/// Compares a fixture's sessions with its `expected.json`.
pub fn matches_capture(agent: &dyn Agent, fixture: &str) {
    let (sandbox, expected) = (Sandbox::with(fixture), rethread_sandbox::expected(fixture));
    let before = sandbox.contents("");
    let (sessions, problems) = read_all(agent, &sandbox, Detail::Prose);
    let wanted = expected["sessions"].as_array().unwrap();
    assert_eq!((sessions.len(), problems), (wanted.len(), vec![]));
    for want in wanted {
        matches_expected(sessions.iter().find(|session| session.id == want["id"]).unwrap(), want);
    }
    assert_eq!(sandbox.contents(""), before);
}

fn matches_expected(session: &Session, want: &Value) {
    let list = |key: &str| want[key].as_array().into_iter().flatten().filter_map(Value::as_str).collect::<Vec<_>>();
    let holds = |turns: &[Turn], word: &str| turns.iter().any(|turn| (turn.reply() + &turn.prompt).contains(word));
    let Transcript { turns, rewound, .. } = &session.transcript;
    let dir = want["directory"].as_str().filter(|_| want["directory_recorded"] != false);
    assert_eq!(session.dir.as_deref(), dir.map(Path::new), "{want}");
    assert_eq!(session.title.as_deref(), want["title"].as_str(), "{want}");
    assert_eq!(turns.len(), want["user_prompts"], "{want}");
    assert_eq!(turns[0].prompt, want["first_prompt"], "{want}");
    let parent = session.parent.as_ref().map(|parent| (parent.id.as_str(), parent.relation));
    let relation = if want["relation"] == "fork" { Relation::Fork } else { Relation::Subagent };
    assert_eq!(parent, want["parent"].as_str().map(|id| (id, relation)), "{want}");
    assert_eq!(Vec::from_iter(session.files()), Vec::from_iter(list("files_touched").iter().map(PathBuf::from)));
    assert_eq!(Vec::from_iter(session.commands()), [list("commands"), list("user_shell_commands")].concat());
    assert!(holds(turns, want["word"].as_str().unwrap()), "{want}");
    match want["abandoned_word"].as_str() {
        Some(word) => assert!(holds(rewound, word) && !holds(turns, word), "{want}"),
        None => assert_eq!(rewound, &[], "{want}"),
    }
    assert!(calls(session).iter().all(|call| call.input.is_empty() && call.output.is_empty()), "{want}");
}

/// Writes a sample and checks that it reads back.
pub fn round_trip(agent: &dyn Agent) {
    let sandbox = Sandbox::default();
    let call = |name: &str, output: &str| ToolCall { name: name.into(), output: output.into(), ..ToolCall::default() };
    let steps = vec![
        Step::Text("Looking.".into()),
        Step::Tool(ToolCall { command: Some("cargo test".into()), failed: true, ..call("shell", "1 failed") }),
        Step::Tool(ToolCall { files: vec!["src/a.rs".into(), "/etc/b".into()], ..call("fs.write", "saved") }),
        Step::Text("Fixed \"it\".\nAll pass.".into()),
    ];
    let turn = |prompt: &str, at: &str, steps| Turn { id: None, at: at.parse().ok(), prompt: prompt.into(), steps };
    let turns = vec![
        turn("Why do the tests fail?", "2027-01-01T10:00:00Z", steps),
        turn("/etc/hosts 看起来不对", "2027-01-01T10:05:00Z", vec![Step::Text("It is fine.".into())]),
    ];
    let written = Session {
        id: "bbbbbbbb-2222-4333-8444-555555555555".into(),
        title: Some("Failing tests".into()),
        dir: Some(sandbox.folder("my shop")),
        updated_at: "2027-01-01T10:06:00Z".parse().unwrap(),
        transcript: Transcript { turns, ..Transcript::default() },
        ..Session::default()
    };
    agent.write_sample(&Roots::under(&sandbox.home), &written).unwrap();
    let essence = |session: &Session| {
        let turns = session.transcript.turns.iter().map(|turn| (turn.prompt.clone(), turn.at, turn.reply()));
        let answered = calls(session).into_iter().filter(|call| !call.output.is_empty());
        let outputs = answered.map(|call| (call.command.clone(), call.output.clone(), call.failed));
        let facts = (session.id.clone(), session.title.clone(), session.dir.clone(), session.updated_at);
        (facts, Vec::from_iter(turns), Vec::from_iter(outputs), session.files())
    };
    assert_eq!(essence(&only(agent, &sandbox)), essence(&written));
}

/// Also checks that the quick look for `relink` misses nothing that concerns it.
pub fn diagnoses(agent: &dyn Agent, scene: &Scene<'_>) -> Vec<Diagnosis> {
    let (all, quick) = (agent.upkeep().diagnose(scene), agent.upkeep().misfiled(scene));
    for diagnosis in all.iter().filter(|it| it.cure == Cure::Relink || it.kind == FindingKind::WrongProject) {
        assert!(quick.contains(diagnosis), "{diagnosis:?}");
    }
    all
}
