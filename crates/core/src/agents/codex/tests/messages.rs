//! Prompts and answers.

use std::fs;

use super::*;

fn legacy(kind: &str, message: &str) -> Line {
    event(json!({"type": kind, "message": message}))
}

#[test]
fn a_message_counts_once_whichever_of_its_records_comes_first() {
    let pairs = [
        [twin("user", "again"), legacy("user_message", "again")],
        [twin("assistant", "ok"), legacy("agent_message", "ok")],
    ];
    for swapped in [[false, false], [false, true], [true, false], [true, true]] {
        let mut turn = pairs.clone();
        turn.iter_mut().zip(swapped).filter(|(_, swapped)| *swapped).for_each(|(pair, _)| pair.reverse());
        assert_eq!(dialogue(&session_of(&[turn.concat(), turn.concat()].concat())), ["again -> ok"; 2]);
    }
}

#[test]
fn without_events_the_model_s_messages_count_but_not_injected_context() {
    let mut marked = twin("user", "Some new kind of context");
    marked.1["internal_chat_message_metadata_passthrough"] = json!({"content_item_kinds": ["harness.note"]});
    let session = session_of(&[
        twin("developer", "Be brief"),
        twin("user", "# AGENTS.md instructions for /p\n\nUse tabs"),
        twin("user", "<environment_context>\n<cwd>/p</cwd>\n</environment_context>"),
        marked,
        twin("user", "<b>why is this bold?</b>"),
        twin("assistant", "A tag"),
        twin("user", "<turn_aborted>Interrupted</turn_aborted>"),
        twin("user", "unanswered"),
        // A current client has resumed the thread.
        event(json!({"type": "task_started"})),
        twin("user", "later"),
        asked("later"),
        answered("Yes"),
        twin("assistant", "Yes"),
    ]);
    assert_eq!(dialogue(&session), ["<b>why is this bold?</b> -> A tag", "unanswered -> ", "later -> Yes"]);
}

#[test]
fn context_in_an_event_is_no_prompt_either() {
    let session = session_of(&[
        legacy("user_message", "<user_instructions>\nUse tabs\n</user_instructions>"),
        legacy(
            "user_message",
            "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nfix it\n",
        ),
        legacy("user_message", "<skill> is a tag that I do not understand"),
    ]);
    assert_eq!(prompts(&session.transcript.turns), ["fix it", "<skill> is a tag that I do not understand"]);
}

#[test]
fn the_first_rollouts_have_no_envelope() {
    let sandbox = Sandbox::default();
    let lines = [
        json!({"id": A, "timestamp": "2025-08-01T10:00:00Z", "instructions": null}),
        json!({"record_type": "state"}),
        twin("user", "<environment_context><cwd>/old</cwd></environment_context>").1,
        twin("user", "hello").1,
        twin("assistant", "hi").1,
    ];
    sandbox.write(write(&sandbox, A, None, &[]), lines.map(|line| format!("{line}\n")).concat());
    let session = read(&sandbox, A);
    assert_eq!((dialogue(&session), session.dir), (vec!["hello -> hi".into()], Some("/old".into())));
}

#[test]
fn a_plan_is_an_answer_and_a_compaction_a_summary() {
    let compacted = ("compacted", json!({"message": "So far", "replacement_history": [twin("user", "plan it").1]}));
    let session = session_of(&[asked("plan it"), item(json!({"type": "Plan", "text": "1. Think"})), compacted]);
    assert_eq!(dialogue(&session), ["plan it -> 1. Think"]);
    assert_eq!(session.transcript.summaries, ["So far"]);
}

#[test]
fn a_rollback_takes_no_more_than_there_is() {
    let back = |turns: Value| event(json!({"type": "thread_rolled_back", "num_turns": turns}));
    let transcript =
        session_of(&[asked("one"), back(json!(9)), asked("two"), back(json!(-1)), back(json!(null))]).transcript;
    assert_eq!((prompts(&transcript.turns), prompts(&transcript.rewound)), (vec!["two"], vec!["one"]));
}

#[test]
fn a_field_of_the_wrong_type_costs_only_itself() {
    let content = json!([7, {"text": 7}, {"type": "image", "image_url": "data:"}, {"text": "kept"}]);
    let session = session_of(&[item(json!({"type": "UserMessage", "id": 7, "content": content, "cwd": []}))]);
    assert_eq!(prompts(&session.transcript.turns), ["kept"]);
}

#[test]
fn a_record_appended_to_a_torn_line_is_kept() {
    let sandbox = Sandbox::default();
    let file = write(
        &sandbox,
        A,
        Some(0),
        &[asked("one"), event(json!({"type": "token_count", "info": "TORN"})), asked("two")],
    );
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("TORN\"}}\n", "")).unwrap();
    let (session, problems) = read_with_problems(&sandbox, A);
    assert_eq!(prompts(&session.unwrap().transcript.turns), ["one", "two"]);
    assert_eq!(kinds(&problems), [ProblemKind::Damaged]);
}

#[test]
fn a_file_that_another_tool_rewrote_reads_the_same() {
    let sandbox = Sandbox::with("codex");
    let before = read(&sandbox, REWOUND);
    let rewritten = |line: &str| {
        let mut record: Value = serde_json::from_str(line).unwrap();
        record.sort_all_objects();
        format!("{record:#}").replace('\n', " ") + "\r\n"
    };
    for file in ["15-12-42", "15-12-57"].map(|time| file_of(&sandbox, time)) {
        fs::write(&file, fs::read_to_string(&file).unwrap().lines().map(rewritten).collect::<String>()).unwrap();
    }
    assert_eq!(read(&sandbox, REWOUND), before);
}

#[test]
fn an_image_alone_and_a_prompt_that_only_starts_like_a_tag_are_turns() {
    let typed = r#"<image href="a.png"/> why is this blank in <svg>"#;
    let session = session_of(&[asked(""), answered("A cat."), asked(typed), asked("<skill>injected</skill>")]);
    assert_eq!(prompts(&session.transcript.turns), ["[image]", typed]);
}
