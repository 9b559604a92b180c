//! Seeded damage to every fixture file, and queries of any kind: no panic, no hang, and no loss of what is sound.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use rethread_core::privacy::Secrets;
use rethread_core::search::{Query, SearchOptions};
use rethread_core::session::Detail;
use rethread_core::{Clock, ListOptions, Rethread, Roots, demo};
use rethread_sandbox::{Sandbox, files_under};

const DAMAGES_A_FILE: usize = 3;
const NESTING: usize = 100_000;

#[derive(Debug, Clone)]
enum Damage {
    Cut(Index),
    Overwrite(Index, Vec<u8>),
    Remove(Index, usize),
    Repeat(Index, Index),
    /// The value after a colon becomes one of another type.
    Retype(Index, &'static str),
    Nest(Index),
}

fn damage() -> impl Strategy<Value = Damage> {
    let values = ["null", "-1e999", "[]", "{}", "true", "\"\"", "\"\\ud800\"", "18446744073709551616"];
    prop_oneof![
        any::<Index>().prop_map(Damage::Cut),
        (any::<Index>(), prop::collection::vec(any::<u8>(), 1..40))
            .prop_map(|(at, bytes)| Damage::Overwrite(at, bytes)),
        (any::<Index>(), 1..500_usize).prop_map(|(at, length)| Damage::Remove(at, length)),
        any::<(Index, Index)>().prop_map(|(from, to)| Damage::Repeat(from, to)),
        (any::<Index>(), prop::sample::select(values.to_vec())).prop_map(|(at, value)| Damage::Retype(at, value)),
        any::<Index>().prop_map(Damage::Nest),
    ]
}

impl Damage {
    fn done_to(&self, bytes: &[u8]) -> Vec<u8> {
        let at = |index: &Index| index.index(bytes.len() + 1);
        let spliced = |start: usize, length: usize, new: &[u8]| {
            [&bytes[..start], new, &bytes[bytes.len().min(start + length)..]].concat()
        };
        let value = |index| (at(index)..bytes.len()).find(|&at| bytes[..at].ends_with(b"\":")).unwrap_or_default();
        match self {
            Self::Cut(index) => bytes[..at(index)].to_vec(),
            Self::Overwrite(index, new) => spliced(at(index), new.len(), new),
            Self::Remove(index, length) => spliced(at(index), *length, b""),
            Self::Repeat(from, to) => spliced(at(to), 0, &bytes[at(from)..]),
            Self::Retype(index, new) => spliced(value(index), 0, format!("{new},\"was\":").as_bytes()),
            Self::Nest(index) => {
                spliced(value(index), 0, format!("{}{},\"was\":", "[".repeat(NESTING), "]".repeat(NESTING)).as_bytes())
            }
        }
    }
}

fn open(sandbox: &Sandbox) -> Rethread {
    Rethread::open(Roots::under(&sandbox.home), Clock::System).unwrap()
}

/// Each listed session's prompts and replies.
fn everything(app: &mut Rethread) -> BTreeMap<String, Vec<(String, String)>> {
    app.refresh().unwrap();
    let listed = app.list(&ListOptions { subagents: true, ..ListOptions::default() }).unwrap();
    let read = |id: String| {
        let session = app.read(&id, Detail::Full, Secrets::Mask).ok()?;
        Some((id, session.transcript.turns.iter().map(|turn| (turn.prompt.clone(), turn.reply())).collect()))
    };
    listed.into_iter().map(|session| session.full_id).filter_map(read).collect()
}

/// The sessions that change when the file is empty are the only ones that its damage may cost.
fn damage_each_file(fixture: &str) {
    let (sandbox, mut runner) = (Sandbox::with(fixture), TestRunner::deterministic());
    let (files, mut app): (Vec<PathBuf>, _) = (files_under(&sandbox.home), open(&sandbox));
    let sound = everything(&mut app);
    assert!(!sound.is_empty());
    for file in &files {
        let bytes = fs::read(file).unwrap();
        let mut with = |content: &[u8], file: &Path| {
            fs::write(file, content).unwrap();
            everything(&mut app)
        };
        let without = with(b"", file);
        for _ in 0..DAMAGES_A_FILE {
            let damage = damage().new_tree(&mut runner).unwrap().current();
            let damaged = with(&damage.done_to(&bytes), file);
            let mut independent = sound.iter().filter(|(id, turns)| without.get(*id) == Some(turns));
            let lost = independent.find(|(id, turns)| damaged.get(*id) != Some(turns));
            assert!(lost.is_none(), "{damage:?} in {} cost {lost:?}", file.display());
        }
        fs::write(file, bytes).unwrap();
    }
    assert_eq!(everything(&mut app), sound);
}

#[test]
fn damage_to_kiros_files_costs_no_other_session() {
    damage_each_file("kiro");
}

#[test]
fn damage_to_opencodes_files_costs_no_other_session() {
    let mut captures =
        fs::read_dir(rethread_sandbox::fixtures().join("opencode")).unwrap().map(|it| it.unwrap().path());
    let is_store = |path: &PathBuf| path.is_dir() || path.extension().is_some_and(|extension| extension == "sql");
    let names: Vec<_> = captures.by_ref().filter(is_store).map(|path| path.file_name().unwrap().to_owned()).collect();
    assert!(names.len() > 2);
    names.iter().for_each(|name| damage_each_file(&format!("opencode/{}", name.display())));
}

#[test]
fn damage_to_claude_codes_files_costs_no_other_session() {
    damage_each_file("claude-code");
}

#[test]
fn damage_to_codexs_files_costs_no_other_session() {
    damage_each_file("codex");
}

#[test]
fn damage_to_geminis_files_costs_no_other_session() {
    damage_each_file("gemini");
}

#[test]
fn a_damaged_bundle_is_refused_or_restored_and_never_half() {
    let (here, mut runner) = (Sandbox::default(), TestRunner::deterministic());
    demo::write(&Roots::under(&here.home), Clock::System.now()).unwrap();
    let mut app = open(&here);
    for id in everything(&mut app).keys() {
        let bundle = fs::read(app.save(id, None).unwrap()).unwrap();
        for _ in 0..2 * DAMAGES_A_FILE {
            let (there, damage) = (Sandbox::default(), damage().new_tree(&mut runner).unwrap().current());
            there.write("saved.json", damage.done_to(&bundle));
            let (before, mut app) = (there.agents_data(), open(&there));
            match app.plan_restore("saved.json", None, &|_| None).and_then(|restoration| app.restore(&restoration)) {
                Ok(restored) => assert!(everything(&mut app).contains_key(&restored.full_id), "{damage:?}"),
                Err(_) => assert_eq!(there.agents_data(), before, "{damage:?}"),
            }
        }
    }
}

#[test]
fn no_query_is_an_error_and_a_known_word_is_found_beside_any_other() {
    let sandbox = Sandbox::default();
    demo::write(&Roots::under(&sandbox.home), Clock::System.now()).unwrap();
    let mut app = open(&sandbox);
    app.refresh().unwrap();
    let (mut runner, mut search) = (TestRunner::deterministic(), |typed: &str, is_typing| {
        app.search(&Query::parse(typed).unwrap(), &SearchOptions { is_typing, ..SearchOptions::default() })
            .unwrap()
            .hits
    });
    let piece = prop_oneof![
        r"\PC{1,6}",
        r"[ -~\x00\x1b\u{301}\u{200d}İßﬁ数据]{1,8}",
        "(dir:|file:|cmd:|agent:|\"|--|socket| )"
    ];
    for _ in 0..300 {
        let typed = prop::collection::vec(&piece, 0..6).new_tree(&mut runner).unwrap().current().concat();
        search(&typed, true);
        let text = typed.replace([':', '"', '“', '”', '„'], " ");
        assert!(!search(&format!("websocket {text}"), false).is_empty(), "{typed:?}");
    }
}
