//! The contract of erasure: for every reason, and a crash at every step, a marker that was planted in every store is
//! in none once the erasure has been completed, and every file that is left belongs to a `DataStore`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use rethread_sandbox::{Sandbox, files_under, unpacked};

use super::Erasure;
use crate::app::{Clock, ListOptions, Rethread, Verification};
use crate::change::trial::crashing_after;
use crate::erasure::{DataPath, DataStore, EraseReason};
use crate::error::{Error, Result};
use crate::index::keywords::{KeywordStorage, Keywords};
use crate::privacy::Secrets;
use crate::roots::Roots;
use crate::session::Detail;
use crate::store::{Arrival, Enriched, Source};

const SESSION: &str = "aaaaaaaa-0000-4000-8000-000000000001";
const BYSTANDER: &str = "bbbbbbbb-0000-4000-8000-000000000002";
/// It is in the session's second turn, and in all that is derived from it.
const MARKER: &str = "wombat";
/// It is in the user's name for the session, and in the name of the machine that it came from.
const LABEL_MARKER: &str = "numbat";
const SETTINGS: &str = "semantic.model = 'none'\nkeep.agents = ['kiro']\n";
const CONFIG_FILE: &str = ".config/rethread/config.toml";

fn open_app(home: &Sandbox, days_ahead: i64) -> Rethread {
    let clock = Clock::Fixed(Timestamp::now() + SignedDuration::from_hours(24 * days_ahead));
    let mut app = Rethread::open(Roots::under(&home.home), clock).unwrap();
    app.refresh().unwrap();
    app
}

fn write_session(home: &Sandbox, turn_count: usize) {
    let turns = [("alpaca", "Done."), ("feed the wombat", "The wombat is fed."), ("coyote", "Done.")];
    home.kiro(SESSION, home.folder("farm"), &turns[..turn_count]);
}

/// Returns a home in which every store that can hold a session's text has a marker.
fn plant_markers() -> Sandbox {
    let home = Sandbox::default();
    home.write(CONFIG_FILE, SETTINGS);
    write_session(&home, 3);
    home.kiro(BYSTANDER, home.folder("shop"), &[("bison", "Done.")]);
    let mut app = open_app(&home, 0);
    let deletion = app.plan_deletion(&[SESSION.into()], false).unwrap();
    app.delete(&deletion).unwrap();
    let restoration = app.plan_restore(SESSION, None, &|_| None).unwrap();
    app.restore(&restoration).unwrap();
    app.update_backups(Verification::Always, &|| false).unwrap();
    app.run_automatic_erasure();
    let store = &app.index.world.store;
    store.set_enriched(SESSION, &Enriched { summary: MARKER.into(), ..Enriched::default() }, |topics| topics).unwrap();
    store.set_name(SESSION, Some(LABEL_MARKER), app.now()).unwrap();
    let source = Source { machine_id: "1".into(), session: SESSION.into() };
    let arrival = Arrival { source, machine: LABEL_MARKER.into(), project: Default::default(), parent: None };
    store.add_arrivals(&[(SESSION, None, &arrival)]).unwrap();
    app.refresh().unwrap();
    home.write(DataPath::Digests.locate(app.roots()).join(format!("{SESSION}.md")), MARKER);
    home.write(DataPath::TempFiles.locate(app.roots()).join(".tmpAbC123/log.jsonl"), MARKER);
    home.write(DataPath::Bundles.locate(app.roots()).join(".tmpAbC123"), MARKER);
    home
}

/// Returns the terms in the keyword index's dictionaries, those of deleted documents included.
fn read_terms(directory: &Path) -> String {
    let mut terms = String::new();
    let Ok(keywords) = Keywords::open(&KeywordStorage::Disk(directory.to_owned())) else { return terms };
    for segment in keywords.tantivy().searchable_segments().unwrap() {
        let reader = tantivy::SegmentReader::open(&segment).unwrap();
        for (field, _) in reader.schema().fields().filter(|(_, entry)| entry.is_indexed()) {
            let index = reader.inverted_index(field).unwrap();
            let mut stream = index.terms().stream().unwrap();
            while let Some((term, _)) = stream.next() {
                terms += &String::from_utf8_lossy(term);
            }
        }
    }
    terms
}

/// Returns the entries of both directories that hold `word`. Fails on a file that no store claims.
fn find_holders(home: &Sandbox, word: &str) -> BTreeSet<String> {
    let roots = Roots::under(&home.home);
    let mut holders = BTreeSet::new();
    let paths: Vec<PathBuf> = [roots.cache_dir(), roots.data_dir()].iter().flat_map(|it| files_under(it)).collect();
    for path in paths {
        let content = unpacked(fs::read(&path).unwrap());
        let Some(owner) = DataPath::find_owner(&path, &roots) else {
            let is_lock = content.is_empty() && path.extension().is_some_and(|extension| extension == "lock");
            assert!(is_lock, "no DataStore claims {}", path.display());
            continue;
        };
        if String::from_utf8_lossy(&content).contains(word) {
            holders.insert(format!("{owner:?}"));
        }
    }
    if read_terms(&DataPath::Index.locate(&roots).join("keywords")).contains(word) {
        holders.insert(format!("{:?}", DataPath::Index));
    }
    holders
}

/// Runs `erase` with a crash at each step in turn. After each crash it does what the user is told to: it finishes the
/// unfinished operations and runs `erase` again. Then none of `erased_words` may be stored, and `verify` must pass.
fn check_contract(
    prepare: impl Fn(&Sandbox),
    erase: impl Fn(&Sandbox) -> Result<()>,
    erased_words: &[&str],
    verify: impl Fn(&Sandbox, &mut Rethread),
) {
    for step_count in 0.. {
        let home = plant_markers();
        prepare(&home);
        let outcome = crashing_after(step_count, || erase(&home));
        let has_crashed = outcome.is_none();
        if has_crashed {
            let mut app = open_app(&home, 0);
            for change in app.history().unwrap().into_iter().rev().filter(|change| change.unfinished) {
                app.finish(&change.id).unwrap();
            }
        }
        match outcome.unwrap_or_else(|| erase(&home)) {
            Ok(()) => {}
            Err(Error::UnknownId(_)) if has_crashed => {}
            Err(error) => panic!("after a crash at step {step_count}: {error}"),
        }
        for word in erased_words {
            assert_eq!(find_holders(&home, word), BTreeSet::new(), "{word} after a crash at step {step_count}");
        }
        let mut app = open_app(&home, 0);
        assert!(app.history().unwrap().iter().all(|change| !change.unfinished), "step {step_count}");
        assert_eq!(app.read(BYSTANDER, Detail::Prose, Secrets::Mask).unwrap().transcript.turns[0].prompt, "bison");
        verify(&home, &mut app);
        if !has_crashed {
            assert!(step_count >= DataStore::ALL.len() as isize, "the erasure took only {step_count} steps");
            return;
        }
    }
}

fn delete_session(home: &Sandbox, id: &str, is_permanent: bool) -> Result<()> {
    let mut app = open_app(home, 0);
    let deletion = app.plan_deletion(&[id.into()], is_permanent)?;
    app.delete(&deletion).map(drop)
}

fn redact_marker(home: &Sandbox, at_source: bool) -> Result<()> {
    let mut app = open_app(home, 0);
    app.run_automatic_erasure();
    let redaction = app.plan_redaction(SESSION, 2, at_source, &|_| None)?;
    app.redact(&redaction).map(drop)
}

/// Runs the automatic erasure as a command does, `days_ahead` from now.
fn run_command(home: &Sandbox, days_ahead: i64) -> Result<()> {
    open_app(home, days_ahead).run_automatic_erasure();
    Ok(())
}

fn assert_agent_lacks_marker(home: &Sandbox, _: &mut Rethread) {
    assert_eq!(home.holders(MARKER), Vec::<PathBuf>::new());
}

#[test]
fn the_markers_are_planted_in_every_store_that_holds_text() {
    let home = plant_markers();
    let expected = ["Bundles", "Digests", "Index", "Journal", "MetadataDatabase", "TempFiles"];
    assert_eq!(Vec::from_iter(find_holders(&home, MARKER)), expected);
    assert_eq!(Vec::from_iter(find_holders(&home, LABEL_MARKER)), ["Index", "MetadataDatabase"]);
}

#[test]
fn every_store_has_a_path() {
    for store in DataStore::ALL {
        assert!(DataPath::ALL.iter().any(|path| path.stores().contains(&store)), "{store:?}");
    }
}

#[test]
fn permanent_deletion() {
    check_contract(
        |_| {},
        |home| delete_session(home, SESSION, true),
        &[MARKER, LABEL_MARKER],
        assert_agent_lacks_marker,
    );
}

#[test]
fn permanent_deletion_from_the_trash() {
    let prepare = |home: &Sandbox| delete_session(home, SESSION, false).unwrap();
    check_contract(prepare, |home| delete_session(home, SESSION, true), &[MARKER, LABEL_MARKER], |_, _| {});
}

#[test]
fn deletion_of_an_earlier_version() {
    let erase = |home: &Sandbox| {
        let app = open_app(home, 0);
        let Some(version) = app.trash(&ListOptions::default()).pop() else { return Ok(()) };
        delete_session(home, &version.full_id, true)
    };
    let verify = |_: &Sandbox, app: &mut Rethread| assert_eq!(app.find(SESSION).unwrap().name, LABEL_MARKER);
    check_contract(|home| write_session(home, 1), erase, &[MARKER], verify);
}

#[test]
fn redaction() {
    let verify =
        |_: &Sandbox, app: &mut Rethread| assert_eq!(app.list_backup_stats()[0].copies, 2, "the backup is rewritten");
    check_contract(|_| {}, |home| redact_marker(home, false), &[MARKER], verify);
}

#[test]
fn redaction_at_the_source_leaves_one_session() {
    let verify = |home: &Sandbox, app: &mut Rethread| {
        let mut turn_counts: Vec<_> = app.list(&ListOptions::default()).unwrap().iter().map(|it| it.turns).collect();
        turn_counts.sort_unstable();
        assert_eq!(turn_counts, [1, 2]);
        assert_agent_lacks_marker(home, app);
    };
    check_contract(|_| {}, |home| redact_marker(home, true), &[MARKER], verify);
}

#[test]
fn exclusion() {
    let prepare = |home: &Sandbox| _ = home.write(CONFIG_FILE, format!("{SETTINGS}privacy.exclude_dirs = ['~/farm']"));
    let erase = |home: &Sandbox| {
        let mut app = Rethread::open(Roots::under(&home.home), Clock::System)?;
        app.refresh()?;
        app.run_automatic_erasure();
        Ok(())
    };
    check_contract(prepare, erase, &[MARKER], |home, _| assert_eq!(home.holders(MARKER).len(), 1));
}

#[test]
fn delete_dirs() {
    let prepare = |home: &Sandbox| _ = home.write(CONFIG_FILE, format!("{SETTINGS}privacy.delete_dirs = ['~/farm']"));
    check_contract(prepare, |home| run_command(home, 0), &[MARKER, LABEL_MARKER], assert_agent_lacks_marker);
}

#[test]
fn trash_expiry() {
    let prepare = |home: &Sandbox| delete_session(home, SESSION, false).unwrap();
    let erase = |home: &Sandbox| run_command(home, 31).and_then(|()| run_command(home, 31));
    check_contract(prepare, erase, &[MARKER, LABEL_MARKER], |_, _| {});
}

#[test]
fn remote_tombstone() {
    let prepare = |home: &Sandbox| delete_session(home, SESSION, false).unwrap();
    let erase = |home: &Sandbox| {
        let mut app = open_app(home, 0);
        let ids = [SESSION.to_owned()].into_iter().collect();
        app.erase_local_data(&Erasure::of_sessions(EraseReason::RemoteTombstone, &ids))?;
        app.refresh()
    };
    check_contract(prepare, erase, &[MARKER, LABEL_MARKER], |_, _| {});
}

#[test]
fn purge_of_all() {
    let prepare = |home: &Sandbox| delete_session(home, SESSION, false).unwrap();
    check_contract(prepare, |home| open_app(home, 0).purge(true), &[MARKER, LABEL_MARKER], |_, _| {});
}

#[test]
fn purge_of_the_cache_spares_the_data_directory() {
    let home = plant_markers();
    open_app(&home, 0).purge(false).unwrap();
    assert_eq!(Vec::from_iter(find_holders(&home, MARKER)), ["Bundles", "Journal", "MetadataDatabase"]);
}

#[test]
fn a_clock_that_jumps_and_returns_erases_nothing() {
    let home = plant_markers();
    delete_session(&home, SESSION, false).unwrap();
    for days_ahead in [60, 0, 3650, 3650, 3652, 0, -45, 0, 0] {
        run_command(&home, days_ahead).unwrap();
    }
    let app = open_app(&home, 0);
    assert_eq!(app.trash(&ListOptions::default())[0].name, LABEL_MARKER);
    assert!(app.history().unwrap()[0].can_undo);
}

#[test]
fn a_crashed_deletion_never_hides_the_newest_turns() {
    for step_count in 0.. {
        let home = plant_markers();
        home.append(format!(".kiro/sessions/cli/{SESSION}.jsonl"), rethread_sandbox::kiro_turn("dingo", "Done."));
        let has_crashed = crashing_after(step_count, || delete_session(&home, SESSION, false)).is_none();
        let mut app = open_app(&home, 0);
        let mut sessions = app.list(&ListOptions::default()).unwrap();
        sessions.extend(app.trash(&ListOptions::default()));
        assert!(sessions.iter().any(|session| session.turns == 4), "after a crash at step {step_count}");
        for change in app.history().unwrap().into_iter().filter(|change| change.unfinished) {
            app.finish(&change.id).unwrap();
        }
        let restoration = app.plan_restore(SESSION, None, &|_| None).unwrap();
        assert_eq!(app.restore(&restoration).unwrap().turns, 4, "after a crash at step {step_count}");
        if !has_crashed {
            return;
        }
    }
}

#[test]
fn a_crashed_erasure_is_abandoned_if_its_session_has_been_continued() {
    let home = plant_markers();
    assert!(crashing_after(2, || delete_session(&home, SESSION, true)).is_none());
    home.append(format!(".kiro/sessions/cli/{SESSION}.jsonl"), rethread_sandbox::kiro_turn("dingo", "Done."));
    let mut app = open_app(&home, 0);
    let crashed = app.history().unwrap().remove(0);
    assert_eq!(app.finish(&crashed.id).unwrap(), crate::change::State::Abandoned);
    assert_eq!(app.find(SESSION).unwrap().turns, 4);
}

#[test]
fn a_session_that_was_deleted_while_the_clock_was_ahead_expires() {
    let home = plant_markers();
    run_command(&home, 3650).unwrap();
    let mut app = open_app(&home, 3650);
    let deletion = app.plan_deletion(&[SESSION.into()], false).unwrap();
    app.delete(&deletion).unwrap();
    for days_ahead in [0, 31, 31] {
        run_command(&home, days_ahead).unwrap();
    }
    assert_eq!(find_holders(&home, MARKER), BTreeSet::new());
}
