//! What `cleanup` suggests and preselects.

use serde_json::{Value, json};

use crate::user::User;

const ID: &str = "a1111111-0000-4000-8000-000000000001";
const LOG_DIRECTORY: &str = ".claude/projects/-shop";

fn make_prompt(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn make_reply(text: &str) -> Value {
    json!({"role": "assistant", "content": [{"type": "text", "text": text}]})
}

fn make_call(name: &str, input: Value) -> Value {
    json!({"role": "assistant", "content": [{"type": "tool_use", "id": "call", "name": name, "input": input}]})
}

fn make_reads(count: usize) -> Vec<Value> {
    vec![make_call("Read", json!({"file_path": "/shop/main.py"})); count]
}

/// Formats `messages` as a chain of Claude Code records from 2025, whose uuids start with `branch`.
fn format_records(user: &User, branch: &str, mut parent: Option<String>, messages: &[Value]) -> String {
    let mut lines = String::new();
    for (index, message) in messages.iter().enumerate() {
        let uuid = format!("{branch}{index}");
        let record = json!({
            "type": message["role"], "uuid": uuid, "parentUuid": parent, "sessionId": ID, "cwd": user.folder("shop"),
            "timestamp": "2025-01-01T10:00:00Z", "message": message,
        });
        lines += &format!("{record}\n");
        parent = Some(uuid);
    }
    lines
}

fn create_user(messages: &[Value]) -> User {
    let user = User::default();
    user.write(format!("{LOG_DIRECTORY}/{ID}.jsonl"), format_records(&user, "main", None, messages));
    user
}

/// Returns the name of the group in which `cleanup` suggests the session.
fn find_group(user: &User) -> Option<String> {
    let groups = user.json(&["cleanup"]);
    let has_session = |group: &Value| group.as_array().unwrap().iter().any(|session| session["full_id"] == ID);
    groups.as_object().unwrap().iter().find(|(_, group)| has_session(group)).map(|(name, _)| name.clone())
}

#[test]
fn a_session_that_changed_a_file_or_made_ten_calls_is_not_suggested() {
    let cases = [
        (make_reads(9), Some("stale")),
        (make_reads(10), None),
        (vec![make_call("Edit", json!({"file_path": "/shop/main.py"}))], None),
        (vec![make_call("Bash", json!({"command": "sed -i s/a/b/ main.py"}))], None),
    ];
    for (calls, expected_group) in cases {
        let turn = [make_prompt("alpaca"), make_reply("Done.")];
        for messages in [[&turn[..], &calls].concat(), [&calls[..], &turn].concat()] {
            assert_eq!(find_group(&create_user(&messages)).as_deref(), expected_group, "{messages:?}");
        }
    }
}

#[test]
fn rewound_turns_and_subagent_sessions_count_as_work() {
    let turn = [make_prompt("alpaca"), make_reply("Done.")];
    let work = [vec![make_prompt("bison")], make_reads(10)].concat();

    let user = create_user(&work);
    user.append(format!("{LOG_DIRECTORY}/{ID}.jsonl"), format_records(&user, "retry", None, &turn));
    assert_eq!((user.json(&["show", ID])["turns"].as_u64(), find_group(&user)), (Some(1), None));

    for messages in [&turn[..], &[make_prompt("<command-name>/model</command-name>")]] {
        let user = create_user(messages);
        assert!(find_group(&user).is_some());
        user.write(format!("{LOG_DIRECTORY}/{ID}/subagents/agent-a1.jsonl"), format_records(&user, "run", None, &work));
        assert_eq!(find_group(&user), None);
    }
}

#[test]
fn a_session_without_turns_is_empty_only_if_it_holds_nothing() {
    let command = make_prompt("<command-name>/review</command-name>");
    let reasoning = json!({"role": "assistant", "content": [{"type": "thinking", "thinking": "hm ".repeat(50_000)}]});
    assert_eq!(find_group(&create_user(&[command.clone(), make_reply("Two bugs.")])), None);
    assert_eq!(find_group(&create_user(&[command.clone(), reasoning])), None);
    let user = create_user(&[command]);
    assert_eq!(find_group(&user).as_deref(), Some("empty"));
    user.append(format!("{LOG_DIRECTORY}/{ID}.jsonl"), "{\"type\": \"user\", damaged\n{}\n");
    assert_eq!(find_group(&user), None);
}

#[test]
fn a_continuation_must_contain_everything_unabridged() {
    let make_turns = |reply: &str| {
        Vec::from_iter(["one", "two", "three"].into_iter().flat_map(|prompt| [make_prompt(prompt), make_reply(reply)]))
    };
    let cases = [
        (make_turns("Done."), Some("fully_derived")),
        // The first turns become a digest.
        (make_turns(&"word ".repeat(40_000)), None),
        // A tool call becomes short text.
        ([make_turns("Done."), make_reads(1)].concat(), None),
        // What precedes the first prompt is left out.
        ([vec![make_reply("Two bugs.")], make_turns("Done.")].concat(), None),
    ];
    for (index, (messages, expected_group)) in cases.into_iter().enumerate() {
        let user = create_user(&messages);
        user.exits(0, &["resume", ID, "--in", "codex", "--print"]);
        assert_eq!(find_group(&user).as_deref(), expected_group, "case {index}");
    }
}
