use rethread_core::settings::{KiroUi, LlmProvider};
use rethread_core::{Config, Error, Notice};

use super::*;

const THEIR_SETTINGS: &str = ".kiro/session-config.yml";
const THEIR_INDEX: &str = ".kiro/session-index.db";

fn their_index(sandbox: &Sandbox) -> rusqlite::Connection {
    sandbox.sql(
        THEIR_INDEX,
        &format!(
            r#"CREATE TABLE sessions (id, name, user_name, directory, user_tags);
               INSERT INTO sessions VALUES ('{ALPACA}', 'machine', 'Wool', '', '["old", "farm"]'),
                                           ('{BISON}', 'machine', 'Hides', '', 'not JSON');"#
        ),
    )
}

#[test]
fn everything_comes_along_once_and_its_files_stay_as_they_are() {
    let sandbox = Sandbox::with("kiro");
    let before = sandbox.contents(".kiro");
    let mut app = open(&sandbox);
    let session = app.find("b0000001").unwrap();
    assert_eq!((session.name.as_str(), session.tags), ("Shop launch prep", strings(&["launch", "购物车"])));
    let settings = app.settings();
    assert_eq!((settings.llm.provider, settings.resume.ui), (LlmProvider::Ollama, Some(KiroUi::Tui)));
    let said = format!("{:?}", app.take_notices());
    assert!(said.contains("2 names, 4 tags, llm.provider") && said.contains("privacy.delete_dirs"), "{said}");
    assert_eq!(sandbox.contents(".kiro"), before);

    let mut config = Config::open(Roots::under(&sandbox.home), Clock::System).unwrap();
    config.remove(Config::key("privacy.exclude_dirs").unwrap(), "/home/dev/projects/secret").unwrap();
    drop_cache(&sandbox);
    let mut app = open(&sandbox);
    assert!(app.take_notices().is_empty() && app.settings().privacy.exclude_dirs.is_empty());
}

#[test]
fn its_exclusions_hold_from_the_first_run_and_its_auto_enrich_does_not() {
    let sandbox = herd();
    their_index(&sandbox);
    sandbox.write(
        THEIR_SETTINGS,
        format!("\u{feff}llm:\r\n  auto_enrich: true\r\nprivacy:\r\n  exclude_sessions: {ALPACA}\r\n"),
    );
    let mut app = open(&sandbox);
    assert_eq!(listed(&mut app, Filter::default()), [BISON]);
    assert!(!holds(&sandbox, ".cache", "alpaca") && !holds(&sandbox, ".local", "Wool"));
    assert!(!app.settings().llm.auto_enrich);
}

#[test]
fn the_users_own_values_win() {
    let sandbox = herd();
    sandbox.write(CONFIG, "llm.provider = 'none'\nprivacy.exclude_dirs = ['/ours']");
    let mut app = open(&sandbox);
    app.rename(ALPACA, "Mine").unwrap();
    app.tag(ALPACA, &[], &strings(&["old"])).unwrap();
    their_index(&sandbox);
    sandbox
        .write(THEIR_SETTINGS, "llm: {provider: kiro}\nprivacy: {exclude_dirs: [/theirs]}\nresume: {extra_args: -m x}");
    let app = open(&sandbox);
    let (session, settings) = (app.find(ALPACA).unwrap(), app.settings());
    assert_eq!((session.name.as_str(), session.tags), ("Mine", strings(&["farm"])));
    assert_eq!((settings.llm.provider, &settings.resume.extra_args), (LlmProvider::None, &strings(&["-m", "x"])));
    assert_eq!(settings.privacy.exclude_dirs, ["/ours", "/theirs"].map(std::path::Path::new));
}

#[test]
fn an_old_index_without_names_still_gives_its_tags() {
    let sandbox = herd();
    their_index(&sandbox).execute_batch("ALTER TABLE sessions DROP COLUMN user_name").unwrap();
    let session = open(&sandbox).find(ALPACA).unwrap();
    assert_eq!((session.name.as_str(), session.tags), ("alpaca", strings(&["old", "farm"])));
}

#[test]
fn a_locked_index_is_reported_and_tried_again() {
    let sandbox = herd();
    let theirs = their_index(&sandbox);
    theirs.execute_batch("BEGIN EXCLUSIVE").unwrap();
    assert!(matches!(&open(&sandbox).take_notices()[..], [Notice::Warning(text)] if text.contains("locked")));
    drop(theirs);
    let mut app = open(&sandbox);
    assert_eq!(app.find(BISON).unwrap().name, "Hides");
    assert!(format!("{:?}", app.take_notices()).contains("tags of 1 session in ~/.kiro/session-index.db are damaged"));
}

#[test]
fn broken_settings_stop_the_run_only_if_they_may_hold_exclusions() {
    let sandbox = herd();
    sandbox.write(THEIR_SETTINGS, "privacy:\n  exclude_dirs: [~/farm");
    assert!(matches!(try_open(Roots::under(&sandbox.home)), Err(Error::KiroSessionSettings(_))));
    assert!(!sandbox.path(".cache").exists());
    sandbox.write(THEIR_SETTINGS, "llm: [");
    assert!(matches!(open(&sandbox).take_notices()[..], [Notice::Warning(_)]));
    sandbox.write(THEIR_SETTINGS, "privacy:\n  exclude_dirs: [~/farm]");
    assert_eq!(listed(&mut open(&sandbox), Filter::default()), [BISON]);
}

#[test]
fn its_exclusions_hold_even_if_they_cannot_be_saved() {
    let sandbox = herd();
    sandbox.folder(".local/share/rethread/config.lock");
    sandbox.write(THEIR_SETTINGS, "privacy:\n  exclude_dirs: [~/farm]");
    let mut app = open(&sandbox);
    assert_eq!(listed(&mut app, Filter::default()), [BISON]);
    assert!(matches!(app.take_notices()[..], [Notice::Warning(_)]));
}
