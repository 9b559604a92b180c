use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::user::User;

fn with_three_chats() -> User {
    let user = User::default();
    for (id, prompt) in [("aaaaaaaa-1", "alpaca"), ("bbbbbbbb-1", "bison"), ("bbbbbbbb-2", "beaver")] {
        user.chat(id, prompt);
    }
    user
}

#[test]
fn a_name_may_be_several_words_and_is_stored_privately() {
    let user = with_three_chats();
    assert!(user.exits(0, &["rename", "aaaa", "Wool", "plans"]).stdout.ends_with("Wool plans\n"));
    assert_eq!(user.found("wool"), ["aaaaaaaa-1"]);
    let mode = |name: &str| user.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(".local/share/rethread"), mode(".local/share/rethread/store.sqlite")), (0o700, 0o600));
    assert_eq!(user.json(&["rename", "aaaa", ""])["name"], "alpaca");
    user.exits(2, &["rename", "aaaa"]);
}

#[test]
fn tags_are_added_listed_and_removed() {
    let user = with_three_chats();
    assert_eq!(user.json(&["tag", "aaaa", "#wool", "farm", "--remove", "x"])["tags"], json!(["wool", "farm"]));
    user.exits(0, &["tag", "bbbbbbbb-1", "farm"]);
    assert_eq!(user.exits(0, &["tag", "aaaa"]).stdout, "wool\nfarm\n");
    assert_eq!(user.json(&["tag"]), json!([{"tag": "farm", "sessions": 2}, {"tag": "wool", "sessions": 1}]));
    assert_eq!(user.exits(0, &["tag", "aaaa", "--remove", "FARM"]).stderr, "");
    assert!(user.exits(0, &["tag", "aaaa", "--remove", "farm"]).stderr.contains("no tag \"farm\""));
    assert_eq!(user.ids(&["list", "--tag", "Farm"]), ["bbbbbbbb-1"]);
}

#[test]
fn a_batch_takes_only_leading_words_of_eight_characters_for_ids() {
    let user = with_three_chats();
    let tagged = user.json(&["tag", "--batch", "aaaaaaaa", "bbbbbbbb-1", "aaaa", "bbbbbbbb-2"]);
    assert_eq!((tagged.as_array().unwrap().len(), &tagged[1]["tags"]), (2, &json!(["aaaa", "bbbbbbbb-2"])));
    assert_eq!(user.json(&["tag", "--batch", "bbbbbbbb-2", "refactoring"])[0]["tags"], json!(["refactoring"]));
    user.exits(1, &["tag", "--batch", "aaaaaaaa", "bbbbbbbb", "ambiguous"]);
    user.exits(1, &["tag", "--batch", "cccccccc", "unknown"]);
    user.exits(2, &["tag", "--batch", "aaaaaaaa"]);
    user.exits(2, &["tag", "--batch", "aaaa", "short"]);
}

#[test]
fn a_label_cannot_act_on_the_terminal() {
    let user = with_three_chats();
    let trap = "a\x1b]0;owned\x07\u{202e}b";
    for args in [&["rename", "aaaa", trap][..], &["tag", "aaaa", trap], &["tag", "aaaa"], &["tag"], &["show", "aaaa"]] {
        let shown = user.exits(0, args).stdout;
        assert!(shown.contains("owned") && !shown.contains(['\x1b', '\x07', '\u{202e}']), "{shown:?}");
    }
}

#[test]
fn the_takeover_from_kiro_session_is_told_once_whatever_the_command() {
    for first in ["list", "config"] {
        let user = User::with("kiro");
        assert!(user.exits(0, &[first, "--json"]).stderr.contains("Took over from kiro-session"));
        assert!(!user.exits(0, &["list"]).stderr.contains("kiro-session"));
    }
}
