//! The reader, through the traits: on the real client's capture, and on rollouts built line by line.

use std::path::PathBuf;

use rethread_sandbox::{Sandbox, expected, files_under};
use serde_json::{Value, json};

use super::Codex;
use crate::agents::trial::{calls, prompts};
use crate::agents::{Agent, Place, Source, Store};
use crate::problem::{Problem, ProblemKind};
use crate::roots::Roots;
use crate::session::{Detail, Relation, Session, Step, said};

mod messages;
mod resume;
mod threads;
mod tools;
mod upkeep;

// The capture's threads.
const REWOUND: &str = "01a2d6f5-cad6-7b41-a203-7a65197034c7";
const SUBAGENT: &str = "01a2d6f5-eab2-7fd1-b197-a75d5aa0d755";
const FORKED: &str = "01a2d6f7-0646-7561-8121-2619074e68cd";
const FORK: &str = "01a2d6f7-8c3c-7ef2-aa89-7040371ddcd4";
const ARCHIVED: &str = "01a2d6f8-01bc-77d1-ac22-9a5ec548f34c";
const PACKED: &str = "01a2d704-be54-7110-9a55-749390d9abb6";
const LEGACY: &str = "01a2d6f8-1323-70c3-9c93-4082bdd96b68";
const STATE: &str = ".codex/state_5.sqlite";

// Ids for built rollouts, oldest first.
const A: &str = "01a2d700-0000-7000-8000-00000000000a";
const B: &str = "01a2d700-0001-7000-8000-00000000000b";
const C: &str = "01a2d700-0002-7000-8000-00000000000c";

fn place(sandbox: &Sandbox) -> Place {
    Codex.places(&Roots::under(&sandbox.home)).remove(0)
}

fn store(sandbox: &Sandbox) -> Box<dyn Store> {
    Codex.store(&place(sandbox)).unwrap()
}

fn source(store: &dyn Store, id: &str) -> Source {
    store.list(&mut Vec::new()).unwrap().into_iter().find(|source| source.key.contains(id)).unwrap()
}

/// From a store that has not listed anything.
fn read_with_problems(sandbox: &Sandbox, id: &str) -> (Option<Session>, Vec<Problem>) {
    let mut problems = Vec::new();
    let session = store(sandbox).read(&source(&*store(sandbox), id).key, Detail::Full, &mut problems).unwrap();
    (session, problems)
}

fn read(sandbox: &Sandbox, id: &str) -> Session {
    let (session, problems) = read_with_problems(sandbox, id);
    assert_eq!(problems, []);
    session.unwrap()
}

fn file_of(sandbox: &Sandbox, part_of_name: &str) -> PathBuf {
    files_under(&sandbox.home).into_iter().find(|file| file.to_string_lossy().contains(part_of_name)).unwrap()
}

fn dialogue(session: &Session) -> Vec<String> {
    session.transcript.turns.iter().map(|turn| format!("{} -> {}", turn.prompt, turn.reply())).collect()
}

fn kinds(problems: &[Problem]) -> Vec<ProblemKind> {
    problems.iter().map(|problem| problem.kind).collect()
}

type Line = (&'static str, Value);

fn header(id: &str, mut more: Value) -> Line {
    more["id"] = json!(id);
    more["cwd"] = json!("/p");
    ("session_meta", more)
}

fn event(payload: Value) -> Line {
    ("event_msg", payload)
}

fn item(item: Value) -> Line {
    event(json!({"type": "item_completed", "item": item}))
}

fn for_model(payload: Value) -> Line {
    ("response_item", payload)
}

fn twin(role: &str, text: &str) -> Line {
    for_model(json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}))
}

fn asked(text: &str) -> Line {
    item(json!({"type": "UserMessage", "content": [{"type": "text", "text": text}]}))
}

fn answered(text: &str) -> Line {
    item(json!({"type": "AgentMessage", "content": [{"type": "Text", "text": text}]}))
}

/// With no first ordinal, the layout is the legacy one.
fn write(sandbox: &Sandbox, ids: &str, first_ordinal: Option<usize>, lines: &[Line]) -> PathBuf {
    let line = |(index, (kind, payload)): (usize, &Line)| {
        let ordinal = first_ordinal.map(|first| format!(r#""ordinal":{},"#, first + index)).unwrap_or_default();
        format!(r#"{{"timestamp":"2027-01-02T10:00:00.000Z",{ordinal}"type":"{kind}","payload":{payload}}}"#) + "\n"
    };
    let name = format!(".codex/sessions/2027/01/02/rollout-2027-01-02T10-00-00-{ids}.jsonl");
    sandbox.write(name, lines.iter().enumerate().map(line).collect::<String>())
}

/// A healthy thread with these lines after its header.
fn session_of(lines: &[Line]) -> Session {
    let sandbox = Sandbox::default();
    write(&sandbox, A, None, &[&[header(A, json!({}))], lines].concat());
    read(&sandbox, A)
}

#[test]
fn the_capture_reads_as_expected_and_stays_unchanged() {
    let sandbox = Sandbox::with("codex");
    let before = sandbox.contents(".codex");
    let wanted = expected("codex")["sessions"].as_array().unwrap().clone();
    let mut problems = Vec::new();
    assert_eq!(store(&sandbox).list(&mut problems).unwrap().len(), wanted.len());
    assert_eq!(problems, []);
    for want in wanted {
        let session = read(&sandbox, want["id"].as_str().unwrap());
        let transcript = &session.transcript;
        let relation = |relation| if relation == Relation::Fork { "fork" } else { "subagent" };
        let got = json!({
            "id": session.id,
            "directory": session.dir,
            "title": session.title,
            "first_prompt": prompts(&transcript.turns).first(),
            "parent": session.parent.as_ref().map(|parent| &parent.id),
            "relation": session.parent.as_ref().map(|parent| relation(parent.relation)),
            "user_prompts": transcript.turns.len(),
        });
        got.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(value, &want[key], "{key} of {want}"));

        let strings = |key: &str| want[key].as_array().into_iter().flatten().map(|text| text.as_str().unwrap());
        let commands: Vec<_> = strings("commands").chain(strings("user_shell_commands")).collect();
        assert_eq!(session.commands().collect::<Vec<_>>(), commands);
        let read_by_cat = commands.contains(&"cat cart.py").then_some("/home/dev/projects/shop-api/cart.py");
        assert_eq!(session.files(), strings("files_touched").chain(read_by_cat).map(PathBuf::from).collect());

        let prose = said(&transcript.opening) + &dialogue(&session).concat();
        assert!(prose.contains(want["word"].as_str().unwrap()));
        let abandoned = want["abandoned_word"].as_str().map(|word| format!("Try the {word} approach"));
        assert_eq!(prompts(&transcript.rewound), Vec::from_iter(abandoned.as_deref()));
    }
    assert_eq!(sandbox.contents(".codex"), before);
}

#[test]
fn prose_differs_from_full_only_in_tool_text() {
    let sandbox = Sandbox::with("codex");
    let store = store(&sandbox);
    for Source { key, .. } in store.list(&mut Vec::new()).unwrap() {
        let [prose, mut full] =
            [Detail::Prose, Detail::Full].map(|detail| store.read(&key, detail, &mut Vec::new()).unwrap().unwrap());
        let turns = full.transcript.turns.iter_mut().flat_map(|turn| &mut turn.steps);
        for step in turns.chain(&mut full.transcript.opening) {
            if let Step::Tool(call) = step {
                (call.input, call.output) = Default::default();
            }
        }
        assert_eq!(prose, full);
    }
}

#[test]
fn the_variable_s_home_comes_first_and_the_default_is_read_too() {
    let homes = |roots: Roots| Codex.places(&roots).into_iter().map(|place| place.path).collect::<Vec<_>>();
    assert_eq!(homes(Roots::under("/h").with_var("CODEX_HOME", "/x")), ["/x", "/h/.codex"].map(PathBuf::from));
    assert_eq!(homes(Roots::under("/h").with_var("CODEX_HOME", "/h/.codex/")), [PathBuf::from("/h/.codex")]);
    assert_eq!(store(&Sandbox::default()).list(&mut Vec::new()).unwrap_err().kind, ProblemKind::Absent);
}

#[test]
fn a_new_name_changes_only_its_own_fingerprint() {
    let sandbox = Sandbox::with("codex");
    let store = store(&sandbox);
    let before = [FORK, LEGACY, FORKED].map(|id| source(&*store, id));
    sandbox.sql(STATE, &format!("UPDATE threads SET name = 'From the database' WHERE id = '{FORK}'"));
    sandbox
        .append(".codex/session_index.jsonl", format!("{}\n", json!({"id": LEGACY, "thread_name": "From the index"})));
    assert_eq!([FORK, LEGACY, FORKED].map(|id| before.contains(&source(&*store, id))), [false, false, true]);
    assert_eq!([FORK, LEGACY].map(|id| read(&sandbox, id).title.unwrap()), ["From the database", "From the index"]);
}

#[test]
fn names_come_from_the_newest_database_wherever_it_is() {
    let sandbox = Sandbox::with("codex");
    let naming = |name| format!("CREATE TABLE threads (id, name); INSERT INTO threads VALUES ('{FORK}', '{name}')");
    sandbox.sql(".codex/state_10.sqlite", &naming("Tenth"));
    assert_eq!(read(&sandbox, FORK).title.unwrap(), "Tenth");

    sandbox.sql("databases/state_5.sqlite", &naming("Elsewhere"));
    let roots = Roots::under(&sandbox.home).with_var("CODEX_SQLITE_HOME", sandbox.path("databases"));
    let store = Codex.store(&Codex.places(&roots)[0]).unwrap();
    let session = store.read(&source(&*store, FORK).key, Detail::Prose, &mut Vec::new()).unwrap().unwrap();
    assert_eq!(session.title.unwrap(), "Elsewhere");
}

#[test]
fn a_locked_database_hides_nothing_and_renames_nothing() {
    let rename = format!("UPDATE threads SET name = 'Renamed' WHERE id = '{FORK}';");
    for journal in ["DELETE", "WAL"] {
        let sandbox = Sandbox::with("codex");
        sandbox.sql(STATE, &format!("PRAGMA journal_mode = {journal}; {rename}"));
        let before = store(&sandbox).list(&mut Vec::new()).unwrap();
        let _lock = sandbox.sql(STATE, "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE");
        assert_eq!(store(&sandbox).list(&mut Vec::new()).unwrap(), before);
    }
}

#[test]
fn the_index_names_threads_when_the_database_cannot() {
    let sandbox = Sandbox::with("codex");
    sandbox.sql(STATE, "ALTER TABLE threads DROP COLUMN name");
    let mut problems = Vec::new();
    store(&sandbox).list(&mut problems).unwrap();
    assert_eq!(read(&sandbox, REWOUND).title.unwrap(), "Cart discount work");
    sandbox.write(STATE, "rubbish".repeat(100));
    assert_eq!(store(&sandbox).list(&mut problems).unwrap().len(), 8);
    assert_eq!(kinds(&problems), [ProblemKind::Damaged]);
    assert_eq!(read(&sandbox, REWOUND).title.unwrap(), "Cart discount work");
}
