use std::process::Command;

use serde_json::json;

use crate::user::User;

const KIRO: &str =
    r#"case "$*" in *--help*) echo "--resume-id --agent-engine --v3";; *) echo "$PWD|$KIRO_HOME|$*";; esac"#;

#[test]
fn the_printed_line_starts_the_agent_in_its_folder_and_home() {
    let mut user = User::default();
    let shop = user.folder("my shop's $HOME");
    user.kiro("one", &shop, &[("a", "b")]);
    std::fs::rename(user.path(".kiro"), user.path("old home")).unwrap();
    user.env.push(("KIRO_HOME", user.path("old home")));
    user.install("kiro-cli", KIRO);
    let line = user.exits(0, &["resume", "one", "--", "--model", "x y"]).stdout;
    let path = format!("{}:/usr/bin:/bin", user.path("../bin").display());
    let said = Command::new("/bin/sh").env_clear().env("PATH", path).args(["-c", &line]).output().unwrap().stdout;
    let wanted = format!(
        "{}|{}|chat --agent-engine v2 --resume-id one --model x y\n",
        shop.display(),
        user.path("old home").display()
    );
    assert_eq!(String::from_utf8(said).unwrap(), wanted);
}

#[test]
fn tools_are_trusted_only_when_asked() {
    let user = User::default();
    for session in user.json(&["demo", "list"]).as_array().unwrap() {
        let argv = |more: &[&str]| {
            user.json(&[&["demo", "resume", session["id"].as_str().unwrap()], more].concat())["argv"].clone()
        };
        let (plain, trusting) = (argv(&[]), argv(&["-a"]));
        assert_eq!(plain.as_array().unwrap().len() + 1, trusting.as_array().unwrap().len(), "{trusting}");
        assert!(["trust", "dangerous", "yolo", "auto"].iter().all(|word| !plain.to_string().contains(word)), "{plain}");
    }
}

#[test]
fn last_is_the_newest_of_this_project() {
    let mut user = User::default();
    user.folder("shop/.git");
    user.kiro("a-beside", user.folder("shop2"), &[("a", "b")]);
    user.kiro("b-empty", user.path("shop"), &[]);
    user.kiro("c-here", user.path("shop"), &[("a", "b")]);
    user.exits(1, &["resume", "--last"]);
    user.cwd = user.folder("shop/src");
    assert_eq!(user.json(&["resume", "--last"])["full_id"], "c-here");
    user.exits(2, &["resume"]);
}

#[test]
fn a_sub_agent_run_resumes_the_chat_that_started_it() {
    let user = User::default();
    let dir = user.folder("shop");
    user.kiro("parent", &dir, &[("a", "b")]);
    let state =
        json!({"session_id": "run", "cwd": dir, "parent_session_id": "parent", "session_created_reason": "subagent"});
    user.write(user.kiro("run", &dir, &[("a", "b")]).with_extension("json"), state.to_string());
    assert_eq!(
        (user.ids(&["list"]), &user.json(&["resume", "run"])["full_id"]),
        (vec!["parent".to_owned()], &"parent".into())
    );
}

#[test]
fn what_would_open_an_empty_chat_is_refused() {
    let user = User::default();
    user.kiro("homeless", user.path("gone"), &[("a", "b")]);
    assert!(user.exits(1, &["resume", "homeless"]).stderr.contains(user.path("gone").to_str().unwrap()));
    user.kiro("-a", &user.home, &[("a", "b")]);
    user.exits(1, &["resume", "--last"]);
    user.kiro("away", &user.home, &[("a", "b")]);
    user.json(&["resume", "away"]);
    std::fs::rename(user.path(".kiro"), user.path("unmounted")).unwrap();
    assert!(user.exits(1, &["resume", "away"]).stderr.contains("no longer"));
}
