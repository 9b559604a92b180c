use rethread_sandbox::{kiro_command, kiro_turn};

use super::*;
use crate::session::{Step, Transcript};

const METADATA: &str = ".kiro/sessions/cli/a.json";
const JOURNAL: &str = ".kiro/sessions/cli/a.jsonl";

fn with_turns(turns: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.kiro("a", "/p", turns);
    sandbox
}

#[test]
fn a_retired_journal_is_read_but_yields_to_the_moved_pair() {
    let sandbox = with_turns(&[("one", "1")]);
    let retired = sandbox.write("old/sessions/cli/a.jsonl", kiro_turn("one", "1"));
    let roots = Roots::under(&sandbox.home).with_var("KIRO_HOME", sandbox.path("old"));
    assert_eq!(scan(&roots, Detail::Prose).0["a"].place.path, sandbox.path(".kiro"));

    std::fs::remove_dir_all(sandbox.path(".kiro")).unwrap();
    let (found, problems) = scan(&roots, Detail::Prose);
    let session = &found["a"].session;
    assert_eq!((prompts(&session.transcript.turns), &session.dir, problems), (vec!["one"], &None, vec![]));
    assert_eq!(session.updated_at, crate::read::files::Stamp::of(&retired).unwrap().modified);
}

#[test]
fn the_answers_of_a_lost_journal_survive_in_the_metadata() {
    let sandbox = Sandbox::with("kiro");
    let id = "b0000002-0000-4000-8000-b00000020000";
    std::fs::remove_file(sandbox.path(format!(".kiro/sessions/cli/{id}.jsonl"))).unwrap();
    let (found, _) = scan(&Roots::under(&sandbox.home), Detail::Prose);
    assert_eq!(found[id].session.transcript.summaries, ["marmoset: two callers, both in cart.js."]);
}

#[test]
fn metadata_that_is_cut_short_keeps_its_directory() {
    let sandbox = with_turns(&[("one", "1")]);
    sandbox.write(METADATA, r#"{"cwd": "/p", "title": "T", "session_state": {"vers"#);
    let session = only(&sandbox, &[ProblemKind::Damaged]);
    assert_eq!((session.dir, session.title, session.transcript.turns.len()), (Some("/p".into()), Some("T".into()), 1));
}

#[test]
fn a_field_of_another_type_costs_only_itself() {
    let sandbox = with_turns(&[]);
    sandbox.write(METADATA, json!({"cwd": "/p", "title": 7, "created_at": [], "updated_at": null}).to_string());
    let blocks =
        json!([null, 3, {"kind": "text", "data": {}}, {"kind": [], "data": 1}, {"kind": "text", "data": "one"}]);
    let call = json!([{"kind": "toolUse", "data": {"name": "shell", "input": {"command": 1}}}]);
    let records = [
        json!({"kind": "Prompt", "data": {"message_id": {}, "content": blocks, "meta": {"timestamp": 1.8e9}}}),
        json!({"kind": "AssistantMessage", "data": {"content": call, "meta": "none"}}),
        json!({"kind": "Prompt", "data": {"content": "two", "meta": {"timestamp": "1800000060000"}}}),
        json!({"kind": "Clear", "data": null}),
    ];
    sandbox.write(JOURNAL, lines(&records));
    let session = only(&sandbox, &[]);
    assert_eq!(prompts(&session.transcript.turns), ["one", "two"]);
    assert_eq!(session.transcript.turns[0].at.unwrap().as_second(), 1_800_000_000);
    assert_eq!((session.updated_at.as_second(), calls(&session).len()), (1_800_000_060, 1));
}

#[test]
fn a_tear_at_any_byte_costs_only_its_own_record() {
    let torn = kiro_command("ls", "a");
    for cut in 1..torn.find('\n').unwrap() {
        let sandbox = with_turns(&[("one", "1")]);
        sandbox.append(JOURNAL, torn[..cut].to_owned() + &kiro_turn("two", "2"));
        assert_eq!(prompts(&only(&sandbox, &[ProblemKind::Damaged]).transcript.turns), ["one", "two"], "{cut}");
    }
}

#[test]
fn an_unknown_journal_version_is_reported_and_still_read() {
    let sandbox = with_turns(&[]);
    sandbox.write(JOURNAL, kiro_turn("one", "1").replace("v1", "v2"));
    assert_eq!(prompts(&only(&sandbox, &[ProblemKind::UnknownLayout]).transcript.turns), ["one"]);
}

#[test]
fn compaction_keeps_turns_and_a_cancelled_prompt_is_taken_back() {
    let sandbox = with_turns(&[("one", "1")]);
    let snapshot = json!([{"role": "user", "content": [{"kind": "text", "data": "one"}]}]);
    let records = [
        json!({"kind": "CancelledPrompt"}),
        json!({"kind": "Compaction", "data": {"summary": "so far", "messages_snapshot": snapshot}}),
        json!({"kind": "Prompt", "data": {"content": "oops"}}),
        json!({"kind": "CancelledPrompt"}),
    ];
    sandbox.append(JOURNAL, lines(&records));
    let Transcript { turns, rewound, summaries, .. } = only(&sandbox, &[]).transcript;
    assert_eq!((prompts(&turns), prompts(&rewound), summaries), (vec!["one"], vec!["oops"], vec!["so far".into()]));
}

#[test]
fn tool_text_is_decoded_on_request_and_never_holds_an_image() {
    let sandbox = with_turns(&[("one", "1")]);
    let input =
        json!({"operations": [{"mode": "Image", "image_paths": ["a.png"]}, {"mode": "Directory", "path": "src"}]});
    let output = json!([
        {"kind": "image", "data": {"format": "png", "source": {"kind": "bytes", "data": [137, 80]}}},
        {"kind": "json", "data": {"content": [{"mimeType": "image/png", "data": "iVBOR"}], "note": "a logo"}},
    ]);
    let record = |kind, block, data| json!({"kind": kind, "data": {"content": [{"kind": block, "data": data}]}});
    let call = record("AssistantMessage", "toolUse", json!({"toolUseId": "t", "name": "read", "input": input}));
    sandbox.append(
        JOURNAL,
        lines(&[call, record("ToolResults", "toolResult", json!({"toolUseId": "t", "content": output}))]),
    );
    assert_eq!(calls(&only(&sandbox, &[]))[0].output, "image/png\na logo");
    let (found, _) = scan(&Roots::under(&sandbox.home), Detail::Prose);
    let bare = ToolCall { name: "read".into(), files: vec!["a.png".into()], ..ToolCall::default() };
    assert_eq!(calls(&found["a"].session), [&bare]);
}

#[test]
fn kirocrews_preamble_is_neither_prompt_nor_title() {
    let quoting = "What does [CURRENT USER REQUEST — respond to this] mean?";
    for (prompt, request) in [
        ("[SESSION CONTEXT: x]\nmemory\n[CURRENT USER REQUEST -- respond to this]\nhello", "hello"),
        (&format!("[Other context]\n[CURRENT USER REQUEST — respond to this]\n{quoting}"), quoting),
        ("[AGENT SYSTEM PROMPT]\nBe brief.\n[END AGENT SYSTEM PROMPT]\nhello", "hello"),
        (quoting, quoting),
        ("[bug] it crashes", "[bug] it crashes"),
    ] {
        let sandbox = with_turns(&[(prompt, "1")]);
        sandbox.write(METADATA, json!({"title": prompt[..12]}).to_string());
        let session = only(&sandbox, &[]);
        assert_eq!(prompts(&session.transcript.turns), [request]);
        assert_eq!(session.title.is_some(), prompt == request, "{prompt}");
    }
}

#[test]
fn either_file_changes_the_fingerprint() {
    let sandbox = with_turns(&[("one", "1")]);
    for file in [METADATA, JOURNAL] {
        let before = fingerprints(&sandbox);
        assert_eq!(fingerprints(&sandbox), before);
        sandbox.append(file, "\n");
        assert_ne!(fingerprints(&sandbox), before);
    }
}

#[test]
fn a_written_session_reads_back_and_is_never_overwritten() {
    let (sandbox, roots) = fixture();
    let mut original = scan(&roots, Detail::Full).0.remove("b0000001-0000-4000-8000-b00000010000").unwrap().session;
    let both = ToolCall {
        name: "Edit".into(),
        command: Some("fmt".into()),
        files: vec!["a".into(), "b".into()],
        ..ToolCall::default()
    };
    original.transcript.turns[0].steps.extend([Step::Text("And \"more\".".into()), Step::Tool(both)]);
    original.id = "copy".into();
    Kiro.write_sample(&roots, &original).unwrap();

    let essence = |session: &Session| {
        let turns = session.transcript.turns.iter().map(|turn| (turn.at, turn.prompt.clone(), turn.reply()));
        let results = calls(session).into_iter().filter(|call| !call.output.is_empty());
        let results = Vec::from_iter(results.map(|call| (call.output.clone(), call.failed)));
        let facts = (session.title.clone(), session.dir.clone(), session.updated_at, session.files());
        (facts, Vec::from_iter(turns), results, Vec::from_iter(session.commands().map(str::to_owned)))
    };
    assert_eq!(essence(&scan(&roots, Detail::Full).0["copy"].session), essence(&original));
    let journal = std::fs::read_to_string(sandbox.path(".kiro/sessions/cli/copy.jsonl")).unwrap();
    let initials: String = journal.lines().map(|line| line.split('"').nth(7).unwrap()[..1].to_owned()).collect();
    assert!(regex::Regex::new("^(P(AT)*A){4}$").unwrap().is_match(&initials), "not whole turns: {initials}");
    assert_eq!(Kiro.write_sample(&roots, &original).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
}
