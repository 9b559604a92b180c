//! Broken rows and files, and layouts that we do not know.

use std::fs;

use super::*;

fn kinds(problems: &[Problem]) -> Vec<ProblemKind> {
    problems.iter().map(|problem| problem.kind).collect()
}

/// Lifts a table's `NOT NULL` rules.
fn loosen(chat: &Chat, table: &str) {
    chat.sql(&format!(
        "CREATE TABLE copy AS SELECT * FROM {table}; DROP TABLE {table}; ALTER TABLE copy RENAME TO {table}"
    ));
}

#[test]
fn broken_rows_cost_nothing_else_and_are_reported_once() {
    let invalid_utf8 = "replace(data, 'two', 'two' || CAST(x'ff' AS TEXT))";
    let lost = ["one", "1", "three", "3"].as_slice();
    let whole = ["one", "1", "two", "2", "three", "3"].as_slice();
    for (table, data, wanted) in [
        ("part", "substr(data, 1, 12)", lost),
        ("part", "NULL", lost),
        ("part", "7", lost),
        ("part", "CAST(data AS BLOB)", whole),
        ("part", invalid_utf8, &["one", "1", "two\u{fffd}", "2", "three", "3"]),
        ("message", "'{'", whole),
        ("message", "NULL", whole),
        ("session_message", "'[]'", lost),
        ("session_message", "CAST(data AS BLOB)", whole),
    ] {
        let mut chat = Chat::new(if table == "session_message" { V2 } else { V1 });
        for pair in whole.chunks(2) {
            match table {
                "session_message" => {
                    chat.v2("user", json!({"text": pair[0]})).v2("assistant", json!({"content": [text(pair[1])]}))
                }
                _ => chat.turn(pair[0], pair[1]),
            };
        }
        loosen(&chat, table);
        chat.sql(&format!("UPDATE {table} SET data = {data} WHERE id IN ('msg_3', 'msg_4', 'prt_3_0', 'prt_4_0')"));
        let (session, problems) = chat.read_with(Detail::Prose);
        let read = session.transcript.turns.iter().flat_map(|turn| [turn.prompt.clone(), turn.reply()]);
        assert_eq!(Vec::from_iter(read), wanted, "{table} {data}");
        assert_eq!(kinds(&problems), [ProblemKind::Damaged], "{table} {data}");
        assert_eq!(trial::read_all(&Opencode, &chat.home, Detail::Full).1, problems);
    }
}

#[test]
fn half_a_surrogate_pair_is_no_damage() {
    let mut chat = Chat::new(V1);
    chat.turn("cut MARK", "ok").sql(r"UPDATE part SET data = replace(data, 'MARK', '\ud83d')");
    assert_eq!(prompts(&chat.read().transcript.turns), ["cut \u{fffd}"]);
}

#[test]
fn a_broken_session_row_keeps_its_turns_and_the_other_sessions() {
    let mut chat = Chat::new(V1);
    chat.turn("one", "1");
    loosen(&chat, "session");
    chat.sql(
        "UPDATE session SET title = x'41ff', directory = NULL, revert = '{', time_updated = 'soon' WHERE id = 'ses_new';
         INSERT INTO session (id) VALUES (NULL)",
    );
    let (session, _) = chat.read_with(Detail::Prose);
    assert_eq!((session.title.as_deref(), session.dir), (Some("A\u{fffd}"), None));
    assert_eq!(Some(session.updated_at), session.transcript.turns[0].at);
    let (sessions, problems) = trial::read_all(&Opencode, &chat.home, Detail::Prose);
    assert_eq!((sessions.len(), kinds(&problems)), (12, vec![ProblemKind::Damaged; 2]));
}

#[test]
fn broken_files_in_the_tree_cost_nothing_else_and_are_reported_once() {
    let home = Sandbox::with(TREE);
    let healthy = trial::healthy(&Opencode, &home);
    let victim = healthy.iter().find(|session| session.title.as_deref() == Some("Fix cart total")).unwrap();
    for file in rethread_sandbox::files_under(&home.path(DATA)) {
        let content = fs::read_to_string(&file).unwrap();
        let is_spared = !content.contains(&victim.id) || content.contains("messageID");
        fs::write(&file, if is_spared { format!("\u{feff}{}", content.replace('\n', "\r\n")) } else { "{".into() })
            .unwrap();
    }
    home.write(format!("{DATA}/storage/session/global/._ses_1.json"), "\0");
    let (sessions, problems) = trial::read_all(&Opencode, &home, Detail::Full);
    assert_eq!((sessions.len(), kinds(&problems)), (healthy.len(), vec![ProblemKind::Damaged]));
    for (session, before) in sessions.iter().zip(&healthy) {
        assert_eq!(prompts(&session.transcript.turns), prompts(&before.transcript.turns));
        assert_eq!(calls(session), calls(before));
    }
}

#[test]
fn a_database_that_we_do_not_know_is_reported() {
    for change in
        ["ALTER TABLE session RENAME TO chat", "ALTER TABLE part RENAME COLUMN data TO body", "DROP TABLE message"]
    {
        let chat = Chat::new(V1);
        chat.sql(change);
        assert_eq!(chat.store().list(&mut Vec::new()).unwrap_err().kind, ProblemKind::UnknownLayout);
        assert_eq!(
            chat.store().read(chat.id, Detail::Prose, &mut Vec::new()).unwrap_err().kind,
            ProblemKind::UnknownLayout
        );
    }
}

#[test]
fn the_known_tables_are_read_beside_unknown_ones() {
    for (capture, change, count) in [
        (BOTH, "CREATE TABLE session_v3 (id)", 4),
        (BOTH, "ALTER TABLE session_message RENAME COLUMN data TO body", 3),
        (V1, "INSERT INTO session_message VALUES ('msg_1', 'ses_preview', 'user', 1, 1, 1, '{}')", 11),
    ] {
        let home = Sandbox::with(capture);
        home.sql(DB, change);
        let (sessions, problems) = trial::read_all(&Opencode, &home, Detail::Prose);
        assert_eq!((sessions.len(), kinds(&problems)), (count, vec![ProblemKind::UnknownLayout]), "{change}");
    }
}

#[test]
fn an_empty_database_or_a_missing_optional_column_is_no_problem() {
    let home = Sandbox::default();
    for script in ["", "CREATE TABLE migration (id)"] {
        home.sql(DB, script);
        assert_eq!(trial::healthy(&Opencode, &home), []);
    }
    let home = Sandbox::with(V1_EARLY);
    home.sql(DB, "ALTER TABLE session DROP COLUMN revert; ALTER TABLE session ADD COLUMN mood");
    assert_eq!(trial::healthy(&Opencode, &home).len(), 11);
}

#[test]
fn a_missing_store_is_absent_and_rubbish_is_damaged() {
    let home = Sandbox::default();
    let listed = || -> Vec<_> {
        let places = Opencode.places(&Roots::under(&home.home));
        places.iter().map(|place| Opencode.store(place).unwrap().list(&mut Vec::new()).unwrap_err().kind).collect()
    };
    assert_eq!(listed(), [ProblemKind::Absent; 2]);
    home.write(DB, "rubbish".repeat(100));
    assert_eq!(listed(), [ProblemKind::Damaged, ProblemKind::Absent]);
}
