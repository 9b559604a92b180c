use rethread_sandbox::kiro_command;
use serde_json::json;

use crate::user::User;

#[test]
fn an_id_may_be_any_start_that_only_one_session_has() {
    let user = User::default();
    ["abcdef0123-x", "abcdef0199-y", "zzz"].iter().for_each(|id| _ = user.chat(id, "alpaca"));
    assert_eq!(user.json(&["show", "ABCDEF012"])["id"], "abcdef012");
    assert_eq!(user.json(&["list", "z"])["full_id"], "zzz");
    let refusal = user.exits(1, &["show", "abc"]).stderr;
    assert!(refusal.contains("abcdef012") && refusal.contains("abcdef019"), "{refusal}");
    user.exits(1, &["show", "nobody"]);
}

#[test]
fn one_turn_can_be_shown_with_its_tool_output() {
    let user = User::default();
    let journal = user.kiro("one", "/app", &[("alpaca", "first"), ("bison", "second")]);
    user.append(journal, kiro_command("make", "coyote"));
    let shown = user.json(&["show", "one", "--turn", "2"]);
    assert_eq!(
        (&shown["transcript"], &shown["commands"]),
        (&json!([{"turn": 2, "prompt": "bison", "reply": "second"}]), &json!(["make"]))
    );
    let text = user.exits(0, &["show", "one", "--turn", "2", "--tools"]).stdout;
    assert!(text.ends_with("> bison\n\nsecond\n\n  $ make\n  │ coyote\n"), "{text}");
    user.exits(1, &["show", "one", "--turn", "3"]);
    user.exits(2, &["show", "one", "--turn", "0"]);
}

#[test]
fn control_and_bidi_characters_never_reach_the_terminal() {
    let (user, trap) = (User::default(), "alpaca \x1b]0;owned\x07 \x1b[2J \u{9b}31m \u{202e}gnp.exe");
    let journal = user.kiro("trap\x1b[2J", format!("/{trap}"), &[(trap, trap)]);
    user.append(journal, kiro_command(trap, trap) + "junk\n");
    for args in [
        &["list"][..],
        &["search", "alpaca"],
        &["show", "trap", "--tools"],
        &["show", "trap", "--json"],
        &["resume", "trap"],
    ] {
        let ran = user.run(args);
        let printed = ran.stdout + &ran.stderr;
        assert!(printed.contains("alpaca") && !printed.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{printed:?}");
    }
}
