use super::*;
use crate::session::Transcript;

const FILE: &str = ".local/share/kiro-cli/data.sqlite3";

fn with_row(value: Value) -> Sandbox {
    let sandbox = Sandbox::default();
    let table = "CREATE TABLE conversations_v2 (key, conversation_id, value, created_at, updated_at)";
    let insert = "INSERT INTO conversations_v2 VALUES ('/p', 'a', ?, 0, 1800000000000)";
    sandbox.sql(FILE, table).execute(insert, [value.to_string()]).unwrap();
    sandbox
}

fn user(prompt: &str) -> Value {
    json!({"content": {"Prompt": {"prompt": prompt}}})
}

fn exchange(prompt: &str, reply: &str) -> Value {
    json!({"user": user(prompt), "assistant": {"Response": {"content": reply}}})
}

fn transcript_of(value: Value) -> Transcript {
    only(&with_row(value), &[]).transcript
}

#[test]
fn either_table_may_be_absent() {
    for (table, turns) in [("conversations", 4), ("conversations_v2", 1)] {
        let sandbox = Sandbox::with("kiro");
        sandbox.sql(FILE, &format!("DROP TABLE {table}"));
        let (found, _) = scan(&Roots::under(&sandbox.home), Detail::Full);
        let session = &found["a0000001-0000-4000-8000-a00000010000"].session;
        assert_eq!(
            (session.transcript.turns.len(), session.updated_at.strftime("%F").to_string()),
            (turns, "2026-02-03".into())
        );
        assert_eq!(calls(session)[0].output, "ALTER TABLE orders ADD totl INT;");
    }
}

#[test]
fn turns_before_a_compaction_come_from_the_transcript() {
    let shown = [
        "> go> \non",
        "\n[Tool uses: fs_write]",
        "> y",
        "Done.\n[Tool uses: none]",
        "> /compact",
        "> again",
        "Done.\n[Tool uses: none]",
        "> /etc/hosts on the side",
        "> quoted\n[Tool uses: none]",
        "> /quit",
    ];
    let value = json!({"history": [exchange("again", "Done.")], "transcript": shown, "latest_summary": ["so far", {}]});
    let Transcript { turns, rewound, summaries, .. } = transcript_of(value);
    assert_eq!((prompts(&turns), turns[0].reply()), (vec!["go\non", "again"], "Done.".into()));
    assert_eq!((prompts(&rewound), rewound[0].reply()), (vec!["/etc/hosts on the side"], "> quoted".into()));
    assert_eq!(summaries, ["so far"]);
}

#[test]
fn a_pending_prompt_and_the_main_line_of_a_tangent_are_kept() {
    let main = json!({
        "main_history": [exchange("main", "1"), exchange("shared", "2")],
        "main_next_message": user("waiting"),
        "main_latest_summary": ["older", {}],
    });
    let value = json!({"history": [exchange("shared", "2")], "next_message": user("pending"), "tangent_state": main});
    let Transcript { turns, rewound, summaries, .. } = transcript_of(value);
    assert_eq!((prompts(&turns), prompts(&rewound)), (vec!["shared", "pending"], vec!["main", "waiting"]));
    assert_eq!(summaries, ["older"]);
}

#[test]
fn kiros_own_words_for_a_refusal_are_no_prompt() {
    let call = json!({"ToolUse": {"tool_uses": [{"id": "t", "name": "fs_write", "args": {"path": "a"}}]}});
    for prompt in [json!(null), json!("The user interrupted the tool execution.")] {
        let refusal = json!({"prompt": prompt, "tool_use_results": [{"tool_use_id": "t", "status": "Error"}]});
        let history = json!([[user("one"), call], [{"content": {"CancelledToolUses": refusal}}, null]]);
        let session = only(&with_row(json!({"history": history})), &[]);
        assert_eq!((prompts(&session.transcript.turns), calls(&session)[0].failed), (vec!["one"], true));
    }
}

#[test]
fn a_broken_entry_or_row_costs_nothing_else() {
    let history = json!([null, "x", {"user": 1, "assistant": []}, exchange("one", "1")]);
    let sandbox = with_row(json!({"history": history, "transcript": 3, "latest_summary": {}}));
    let rows = "(NULL, 'b', '{}', 0, 0), ('/p', 'c', NULL, 0, 0), ('/p', 'd', x'ff00', 0, 'soon')";
    sandbox.sql(FILE, &format!("INSERT INTO conversations_v2 VALUES {rows}"));
    let session = only(&sandbox, &[ProblemKind::Damaged; 3]);
    assert_eq!((prompts(&session.transcript.turns), session.updated_at.as_second()), (vec!["one"], 1_800_000_000));
}

#[test]
fn unknown_tables_and_values_are_reported() {
    for change in [
        "CREATE TABLE conversations_v3 (id)",
        "CREATE TABLE conversations (id, body)",
        r#"UPDATE conversations_v2 SET value = '{"history": [{"new": 1}], "transcript": ["> one", "1"]}'"#,
        r#"UPDATE conversations_v2 SET value = '{"transcript": ["> one", "1\n[Tool uses: none]"]}'"#,
    ] {
        let sandbox = with_row(json!({"history": [exchange("one", "1")]}));
        sandbox.sql(FILE, change);
        assert_eq!(prompts(&only(&sandbox, &[ProblemKind::UnknownLayout]).transcript.turns), ["one"]);
    }
}

#[test]
fn only_a_changed_row_gets_a_new_fingerprint() {
    let sandbox = Sandbox::with("kiro");
    for change in [
        "UPDATE conversations_v2 SET updated_at = updated_at + 1 WHERE conversation_id LIKE 'a0000001%'",
        "UPDATE conversations_v2 SET value = value || ' ' WHERE conversation_id LIKE 'a0000001%'",
        "UPDATE conversations SET value = replace(value, 'walrus', 'badger')",
    ] {
        let before = fingerprints(&sandbox);
        sandbox.sql(FILE, change);
        assert_eq!(fingerprints(&sandbox).iter().filter(|(key, after)| before[*key] != **after).count(), 1, "{change}");
    }
}
