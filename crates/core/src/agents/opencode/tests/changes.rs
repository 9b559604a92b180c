//! A session's fingerprint changes when it does, and no other's.

use std::fs;

use super::*;

/// The keys of the sources that a change added or altered.
fn changed_by(home: &Sandbox, change: impl FnOnce()) -> Vec<String> {
    let before = trial::sources(&Opencode, home);
    change();
    let after = trial::sources(&Opencode, home);
    after.into_iter().filter(|source| !before.contains(source)).map(|source| source.key).collect()
}

#[test]
fn each_change_is_noticed_without_an_event_sequence() {
    let mut chat = Chat::new(V1_EARLY);
    chat.turn("one", "1").user(&[text("two")]).assistant(&[tool("bash", json!({}), ""), text("so far")]);
    for change in [
        "UPDATE part SET time_updated = time_updated + 1 WHERE id = 'prt_4_0'",
        "UPDATE part SET data = replace(data, 'so far', 'so far, so good')",
        "INSERT INTO part VALUES ('prt_4_2', 'msg_4', 'ses_new', 1, 1, '{}')",
        "DELETE FROM part WHERE message_id = 'msg_4'",
        "UPDATE session SET title = 'Renamed' WHERE id = 'ses_new'",
        "UPDATE session SET directory = '/moved' WHERE id = 'ses_new'",
        "UPDATE session SET time_archived = 3 WHERE id = 'ses_new'",
        "UPDATE session SET revert = '{}' WHERE id = 'ses_new'",
    ] {
        let stamps = chat.store().stamps();
        assert_eq!(changed_by(&chat.home, || chat.sql(change)), [chat.id], "{change}");
        assert_ne!(chat.store().stamps(), stamps);
    }
}

#[test]
fn a_change_to_either_copy_is_noticed() {
    let chat = Chat::within(BOTH, IMPORTED);
    for change in [
        "UPDATE event_sequence SET seq = seq + 1 WHERE aggregate_id = 'ID'",
        "INSERT INTO session_message VALUES ('msg_1', 'ID', 'user', 99, 1, 1, '{}')",
        "UPDATE session_message SET time_updated = 2 WHERE id = 'msg_1'",
        "UPDATE session SET time_updated = 2 WHERE id = 'ID'",
        "DELETE FROM session_v2 WHERE id = 'ID'",
    ] {
        assert_eq!(changed_by(&chat.home, || chat.sql(&change.replace("ID", chat.id))), [chat.id], "{change}");
    }
}

#[test]
fn a_deleted_session_is_gone() {
    let chat = Chat::new(V1);
    chat.sql("DELETE FROM session WHERE id = 'ses_new'");
    assert!(trial::sources(&Opencode, &chat.home).iter().all(|source| source.key != chat.id));
    assert_eq!(chat.store().read(chat.id, Detail::Prose, &mut Vec::new()), Ok(None));
}

#[test]
fn an_open_store_follows_the_upgrade_to_v2() {
    let chat = Chat::within(BOTH, ONLY_V2);
    let store = chat.store();
    let read_afresh = || store.list(&mut Vec::new()).and_then(|_| store.read(chat.id, Detail::Prose, &mut Vec::new()));
    chat.sql("ALTER TABLE session_v2 RENAME TO later; DELETE FROM session_message");
    assert_eq!(read_afresh(), Ok(None));
    chat.sql("ALTER TABLE later RENAME TO session_v2");
    assert!(read_afresh().unwrap().is_some());
}

#[test]
fn the_tree_notices_a_rename_a_message_and_a_part_of_the_running_turn() {
    let home = Sandbox::default();
    let write = |name: &str, record: Value| home.write(format!("{DATA}/storage/{name}.json"), record.to_string());
    let session = write("session/global/ses_a", json!({}));
    write("session/global/ses_b", json!({}));
    for (name, record) in [
        ("session/global/ses_a", json!({"title": "Renamed"})),
        ("message/ses_a/msg_1", json!({"role": "user"})),
        ("part/msg_1/prt_1", text("so far")),
        ("part/msg_1/prt_1", text("so far, so good")),
    ] {
        assert_eq!(changed_by(&home, || drop(write(name, record))), ["session/global/ses_a.json"], "{name}");
    }
    fs::remove_file(session).unwrap();
    let store = Opencode.store(&Place::new(places::TREE, home.path(DATA).join("storage"))).unwrap();
    assert_eq!(store.read("session/global/ses_a.json", Detail::Prose, &mut Vec::new()), Ok(None));
}
