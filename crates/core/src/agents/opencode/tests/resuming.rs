//! Which client can open which session, and in what environment.

use std::fs;

use super::*;
use crate::settings::ResumeSettings;

const CLIENT_1: Option<&str> = Some("1.19.5\n");
const CLIENT_2: Option<&str> = Some("opencode v2.2.5\n");

/// `client` is what it prints for any question.
fn launch(roots: &Roots, place: &Place, key: &str, client: Option<&str>, trust_tools: bool) -> Result<Launch, String> {
    let session = &Opencode.store(place).unwrap().read(key, Detail::Prose, &mut Vec::new()).unwrap().unwrap();
    let (settings, probe) = (&ResumeSettings::default(), &|_: &[&str]| client.map(str::to_owned));
    let resume = Resume { roots, place, key, session, trust_tools, settings, probe };
    Opencode.launch(&resume).map_err(|error| error.to_string())
}

fn resume(home: &Sandbox, id: &str, client: Option<&str>) -> Result<Launch, String> {
    launch(&Roots::under(&home.home), &Place::new(places::DATABASE, home.path(DB)), id, client, false)
}

#[test]
fn a_client_that_sees_the_session_or_is_unknown_gets_it_plainly() {
    let home = Sandbox::with(BOTH);
    let unknown = [None, Some("0.0.0-dev-202701020304"), Some("")];
    for (id, able) in [(ONLY_V1, CLIENT_1), (ONLY_V2, CLIENT_2), (IMPORTED, CLIENT_2)] {
        for client in unknown.into_iter().chain([able]) {
            assert_eq!(resume(&home, id, client), Ok(Launch::new(["opencode", "--session", id])));
        }
    }
}

#[test]
fn a_client_that_would_not_find_the_session_says_why() {
    let home = Sandbox::with(BOTH);
    assert!(resume(&home, ONLY_V2, CLIENT_1).unwrap_err().contains("that 2.x wrote"));
    assert!(resume(&home, ONLY_V1, CLIENT_2).unwrap_err().contains("had imported the others"));
    home.sql(DB, r#"UPDATE kv SET value = '{"phase":"sessions"}'"#);
    assert!(resume(&home, ONLY_V1, CLIENT_2).unwrap_err().contains("not imported"));
    let never_opened_by_v2 = Chat::new(V1);
    assert!(resume(&never_opened_by_v2.home, "ses_new", CLIENT_2).unwrap_err().contains("not imported"));
}

#[test]
fn a_client_whose_copy_is_behind_does_not_see_the_session() {
    let mut chat = Chat::within(BOTH, IMPORTED);
    let unseen = |chat: &Chat| {
        [CLIENT_1, CLIENT_2]
            .map(|client| resume(&chat.home, chat.id, client).is_err_and(|why| why.contains("later turns")))
    };
    assert_eq!(unseen(&chat), [true, false]);
    chat.sql("DELETE FROM session_message WHERE seq > 3");
    assert_eq!(unseen(&chat), [false, false]);
    chat.turn("back in 1.x", "ok").sql("UPDATE session SET time_updated = 1799000000009");
    assert_eq!(unseen(&chat), [false, true]);
}

#[test]
fn the_tree_needs_a_client_that_reads_or_imports_it() {
    let home = Sandbox::with(TREE);
    let (roots, key) = (Roots::under(&home.home), trial::sources(&Opencode, &home).remove(0).key);
    let place = Opencode.places(&roots).pop().unwrap();
    let clients = [None, Some("1.1.65"), Some("1.2.27"), CLIENT_1, CLIENT_2];
    let able = || clients.map(|client| launch(&roots, &place, &key, client, false).is_ok());
    assert_eq!(able(), [true, true, true, false, false]);
    home.load(V1_EARLY);
    assert_eq!(able(), [true, true, false, false, false]);
}

#[test]
fn tools_are_trusted_where_the_client_has_the_flag() {
    let home = Sandbox::with(BOTH);
    let (roots, place) = (Roots::under(&home.home), Place::new(places::DATABASE, home.path(DB)));
    for (help, has_flag) in [(None, true), (Some("--session id\n--auto  approve"), true), (Some("--session id"), false)]
    {
        let launch = launch(&roots, &place, ONLY_V1, help, true).unwrap();
        assert_eq!((launch.argv.ends_with(&["--auto".into()]), launch.note.is_none()), (has_flag, has_flag));
    }
}

#[test]
fn the_environment_leads_to_the_sessions_database() {
    let home = Sandbox::with(BOTH);
    let plain = Roots::under(&home.home);
    let environment = |roots: &Roots, database: &str| {
        let path = home.path(database);
        if !path.exists() {
            home.write(database, fs::read(home.path(DB)).unwrap());
        }
        let launch = launch(roots, &Place::new(places::DATABASE, path), ONLY_V2, CLIENT_2, false).unwrap();
        let set = launch.env.iter().map(|(name, path)| format!("{name}={}", plain.abbreviated(path).display()));
        let unset = launch.unset.iter().map(|name| format!("-{name}"));
        Vec::from_iter(set.chain(unset).chain(launch.argv[3..].to_owned())).join(" ")
    };
    let named = plain.clone().with_var("OPENCODE_DB", "a.db");
    assert_eq!(environment(&named, &format!("{DATA}/a.db")), format!("OPENCODE_DB=~/{DATA}/a.db"));
    assert_eq!(environment(&named, DB), "-OPENCODE_DB --standalone");
    assert_eq!(environment(&plain.clone().with_var("OPENCODE_DB", ":memory:"), DB), "-OPENCODE_DB --standalone");
    assert_eq!(environment(&plain, "backup/b.db"), "OPENCODE_DB=~/backup/b.db --standalone");

    let moved = plain.clone().with_var("XDG_DATA_HOME", home.path("x"));
    assert_eq!(environment(&moved, "x/opencode/opencode.db"), "XDG_DATA_HOME=~/x");
    assert_eq!(environment(&moved, DB), format!("XDG_DATA_HOME=~/x OPENCODE_DB=~/{DB} --standalone"));
    home.folder(format!("{DATA}/snapshot"));
    assert_eq!(environment(&moved, DB), "-XDG_DATA_HOME --standalone");
    home.folder("x/opencode/snapshot");
    assert_eq!(environment(&plain, "x/opencode/opencode.db"), "XDG_DATA_HOME=~/x --standalone");
}
