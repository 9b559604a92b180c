//! `save` of several sessions, and session ids that are passed where a path, a name or a tag is expected.

use rethread_sandbox::files_under;
use serde_json::json;

use crate::user::User;

const FIRST: &str = "a1111111-0000-4000-8000-000000000001";
const SECOND: &str = "b2222222-0000-4000-8000-000000000002";

fn create_user() -> User {
    let mut user = User::default();
    user.chat(FIRST, "alpaca");
    user.chat(SECOND, "bison");
    user.cwd = user.folder("output");
    user
}

#[test]
fn save_refuses_a_path_that_is_or_resembles_an_id() {
    let user = create_user();
    let [ambiguous_id, trashed_id, excluded_id] =
        ["b2", "cafe", "deed"].map(|prefix| format!("{prefix:0<8}{}", &FIRST[8..]));
    for id in [&ambiguous_id, &trashed_id, &excluded_id] {
        user.chat(id, "camel");
    }
    user.exits(0, &["delete", &trashed_id, "--yes"]);
    user.exits(0, &["config", "privacy.exclude_sessions", &excluded_id]);
    for path in [SECOND, "B2222222", "b2", "cafe", "deed", "b222222z", "9f2c41d0", "9f2c", "ses_d29085766ffe"] {
        assert!(user.exits(1, &["save", FIRST, path]).stderr.contains("--output"), "{path}");
    }
    user.exits(2, &["save", FIRST, SECOND, "backup"]);
    assert!(files_under(&user.cwd).is_empty());
    for path in ["./b2222222", "b2222222.json", "backup", "2027-01-08"] {
        assert_eq!(
            user.json(&["save", FIRST, path]),
            json!({"path": user.path("output").join(path.trim_start_matches("./"))})
        );
    }
}

#[test]
fn save_writes_one_bundle_per_session_into_the_output_directory() {
    let user = create_user();
    let get_path = |directory: &str, id: &str| user.cwd.join(format!("{directory}/kiro-{id}.rethread.json"));
    user.exits(1, &["save", FIRST, "unknown", "--output", "both"]);
    user.exits(2, &["save", "--all"]);
    user.exits(2, &["save", FIRST, "--all", "--output", "both"]);
    assert!(files_under(&user.cwd).is_empty());
    let paths = user.json(&["save", FIRST, SECOND, "a111", "--output", "both"]);
    assert_eq!(paths, json!([get_path("both", FIRST), get_path("both", SECOND)]));
    user.exits(0, &["tag", SECOND, "farm"]);
    assert_eq!(
        user.json(&["save", "--all", "--tag", "farm", "--output", "tagged"]),
        json!([get_path("tagged", SECOND)])
    );
    assert_eq!(user.json(&["save", "--all", "--tag", "none", "--output", "tagged"]), json!([]));

    user.write(get_path("blocked", FIRST), "another file");
    user.exits(3, &["save", "--all", "--output", "blocked"]);
    assert!(get_path("blocked", SECOND).is_file());
}

#[test]
fn a_second_id_is_not_taken_as_a_name_or_a_tag() {
    let user = create_user();
    user.exits(1, &["rename", FIRST, "b2222222", "Wool"]);
    assert!(user.exits(1, &["tag", FIRST, "b2222222", "farm"]).stderr.contains("--batch"));
    let session = user.json(&["show", FIRST]);
    assert_eq!((&session["name"], &session["tags"]), (&json!("alpaca"), &json!([])));
    assert_eq!(user.json(&["tag", FIRST, "#b2222222"])["tags"], json!(["b2222222"]));
}

#[test]
fn man_does_not_take_a_command_name_as_a_directory() {
    let user = create_user();
    user.exits(1, &["man", "save"]);
    assert!(!user.cwd.join("save").exists());
}
