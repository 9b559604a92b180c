use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rethread_sandbox::{Sandbox, expected};
use serde_json::{Value, json};

use super::*;
use crate::agents::compose::lines;
use crate::agents::trial::{calls, prompts};
use crate::problem::{Problem, ProblemKind};
use crate::session::{Detail, Relation, ToolCall};

mod database;
mod folders;
mod machine;
mod mending;
mod moving;
mod pairs;
mod relinking;
mod removing;
mod resuming;

struct Found {
    place: Place,
    key: String,
    session: Session,
}

/// Every session by its id, with copies settled as the core does, and all that was reported.
fn scan(roots: &Roots, detail: Detail) -> (BTreeMap<String, Found>, Vec<Problem>) {
    let (mut all, mut problems) = (Vec::new(), Vec::new());
    for place in Kiro.places(roots) {
        let store = Kiro.store(&place).unwrap();
        for source in crate::read::files::unless_absent(store.list(&mut problems), &mut problems).unwrap_or_default() {
            match store.read(&source.key, detail, &mut problems) {
                Ok(session) => {
                    all.extend(session.map(|session| Found { place: place.clone(), key: source.key, session }))
                }
                Err(problem) => problems.push(problem),
            }
        }
    }
    all.sort_by_key(|Found { session, .. }| {
        (!session.transcript.turns.is_empty(), session.precedence, session.updated_at)
    });
    (all.into_iter().map(|found| (found.session.id.clone(), found)).collect(), problems)
}

fn fixture() -> (Sandbox, Roots) {
    let sandbox = Sandbox::with("kiro");
    let roots = Roots::under(&sandbox.home).with_var("KIRO_HOME", sandbox.path("kiro-old"));
    (sandbox, roots)
}

fn holds(session: &Session, word: &str) -> bool {
    format!("{session:?}").contains(word)
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap()).collect()
}

#[test]
fn every_fixture_session_reads_as_expected() {
    let (sandbox, roots) = fixture();
    let before = sandbox.contents("");
    for detail in [Detail::Prose, Detail::Full] {
        let (mut found, problems) = scan(&roots, detail);
        for want in expected("kiro")["sessions"].as_array().unwrap() {
            let id = want["id"].as_str().unwrap();
            if id.starts_with("a0000004") {
                assert!(problems.iter().any(|problem| problem.detail.contains(id)));
                continue;
            }
            let Found { mut session, .. } = found.remove(id).unwrap();
            assert_eq!(session.dir.as_deref(), want["directory"].as_str().map(Path::new), "{id}");
            assert_eq!(session.title.as_deref(), want["title"].as_str(), "{id}");
            // `expected.json` leaves out the turn that a compaction left only in `transcript`.
            let prompts = want["user_prompts"].as_u64().unwrap() as usize + usize::from(id.starts_with("a0000002"));
            assert_eq!(session.transcript.turns.len() + session.transcript.rewound.len(), prompts, "{id}");
            assert_eq!(session.files(), BTreeSet::from_iter(strings(&want["files_touched"]).iter().map(PathBuf::from)));
            assert_eq!(Vec::from_iter(session.commands()), strings(&want["commands"]), "{id}");
            assert!(want["word"].as_str().is_none_or(|word| holds(&session, word)), "{id}");
            let parent = want["parent"].as_str().or(want["copy_of"].as_str());
            assert_eq!(session.parent.as_ref().map(|parent| parent.id.as_str()), parent, "{id}");
            assert_eq!(session.is_subagent(), want["kind"] == "subagent", "{id}");
            assert!(!holds(&session, "CANARY"), "{id}");
            // Injected text and reasoning are read only to detect secrets, and the privacy filter drops them.
            session.transcript.hidden_texts.clear();
            for injected in
                ["SYSTEMPROMPTONLY", "steering file", "crew agent", "iVBOR", "token bucket", "keeps it small"]
            {
                assert!(!holds(&session, injected), "{id} holds {injected}");
            }
        }
        assert_eq!(Vec::from_iter(found.values().map(|run| run.session.is_subagent())), [true]);
        assert_eq!(Vec::from_iter(problems.iter().map(|problem| problem.kind)), [ProblemKind::Damaged; 2]);
    }
    assert_eq!(sandbox.contents(""), before);
}

/// The sessions under the default home, sorted by id, and the kinds of what was reported.
fn read_all(sandbox: &Sandbox) -> (Vec<Session>, Vec<ProblemKind>) {
    let (found, problems) = scan(&Roots::under(&sandbox.home), Detail::Full);
    (found.into_values().map(|found| found.session).collect(), problems.iter().map(|problem| problem.kind).collect())
}

#[track_caller]
fn only(sandbox: &Sandbox, reported: &[ProblemKind]) -> Session {
    let (sessions, problems) = read_all(sandbox);
    assert_eq!(problems, reported);
    let [session] = sessions.try_into().unwrap();
    session
}

fn fingerprints(sandbox: &Sandbox) -> BTreeMap<String, u64> {
    let places = Kiro.places(&Roots::under(&sandbox.home));
    let sources = places.iter().flat_map(|place| Kiro.store(place).unwrap().list(&mut Vec::new()).unwrap_or_default());
    sources.map(|source| (source.key, source.fingerprint)).collect()
}

#[test]
fn each_system_has_its_places() {
    let paths = |roots: &Roots, layout: &str| -> Vec<PathBuf> {
        Kiro.places(roots).into_iter().filter(|place| place.layout == layout).map(|place| place.path).collect()
    };
    let on = |os| Roots { os, ..Roots::under("/h") };
    let databases = |folders: &[&str]| Vec::from_iter(folders.iter().map(|folder| Path::new(folder).join(DATABASE)));
    assert_eq!(paths(&on(Os::Linux), CLASSIC), databases(&["/h/.local/share"]));
    assert_eq!(paths(&on(Os::Mac), CLASSIC), databases(&["/h/Library/Application Support"]));
    assert_eq!(
        paths(&on(Os::Windows).with_var("LOCALAPPDATA", "/l"), CLASSIC),
        databases(&["/l", "/h/AppData/Roaming"])
    );
    assert_eq!(paths(&on(Os::Linux).with_var("KIRO_HOME", "~/.kiro/"), V2), [Path::new("/h/.kiro")]);
    assert_eq!(paths(&on(Os::Mac).with_var("KIRO_HOME", "/k"), V3), ["/k", "/h/.kiro"].map(Path::new));
}

#[test]
fn a_healthy_install_with_no_chats_reports_nothing() {
    let sandbox = Sandbox::default();
    assert_eq!(read_all(&sandbox), (vec![], vec![]));
    sandbox.sql(
        ".local/share/kiro-cli/data.sqlite3",
        "CREATE TABLE auth_kv (key, value); CREATE TABLE state (key, value)",
    );
    sandbox.folder(".kiro/sessions/bucket/sess_new");
    for file in ["cli/._a.json", "cli/a.history", "cli/a.jsonl.bak", "bucket/.index/index.json", "dashboard-search.db"]
    {
        sandbox.write(format!(".kiro/sessions/{file}"), "x");
    }
    sandbox.write(".config/Kiro/User/globalStorage/kiro.kiroagent/workspace-sessions/a/sessions.json", "[]");
    assert_eq!(read_all(&sandbox), (vec![], vec![]));
}

#[test]
fn chats_of_the_old_ide_are_reported() {
    for chat in ["workspace-sessions/a/b.json", "0123abcd/b.chat"] {
        let sandbox = Sandbox::default();
        sandbox.write(format!(".config/Kiro/User/globalStorage/kiro.kiroagent/{chat}"), "{}");
        assert_eq!(read_all(&sandbox), (vec![], vec![ProblemKind::Unsupported]));
    }
}

#[test]
fn a_source_that_is_gone_holds_no_session() {
    let (sandbox, roots) = fixture();
    let (found, _) = scan(&roots, Detail::Prose);
    sandbox.sql(".local/share/kiro-cli/data.sqlite3", "DELETE FROM conversations_v2; DROP TABLE conversations");
    for home in [".kiro", "kiro-old"] {
        std::fs::remove_dir_all(sandbox.path(home)).unwrap();
    }
    for Found { place, key, .. } in found.values() {
        assert_eq!(Kiro.store(place).unwrap().read(key, Detail::Full, &mut Vec::new()), Ok(None), "{key}");
    }
}
