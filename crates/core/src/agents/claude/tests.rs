use std::path::{Path, PathBuf};

use rethread_sandbox::Sandbox;
use serde_json::{Value, json};

use super::{Claude, store};
use crate::agents::trial::{self, calls, prompts};
use crate::agents::{Agent, compose};
use crate::problem::ProblemKind;
use crate::roots::Roots;
use crate::session::{Detail, Relation, Session, said};

const ID: &str = "aaaaaaaa-2222-4333-8444-555555555555";
const FOLDER: &str = ".claude/projects/-p";

/// An empty `parent` is null.
fn record(kind: &str, id: &str, parent: &str, content: impl Into<Value>) -> Value {
    json!({
        "type": kind, "uuid": id, "parentUuid": (!parent.is_empty()).then_some(parent), "sessionId": ID, "cwd": "/p",
        "timestamp": "2027-01-01T10:00:00.000Z", "message": {"role": kind, "content": content.into()},
    })
}

/// A prompt whose text is its id.
fn ask(id: &str, parent: &str) -> Value {
    record("user", id, parent, id)
}

fn say(id: &str, parent: &str) -> Value {
    record("assistant", id, parent, json!([{"type": "text", "text": id}]))
}

fn tool(id: &str, parent: &str, name: &str, input: Value) -> Value {
    record("assistant", id, parent, json!([{"type": "tool_use", "id": id, "name": name, "input": input}]))
}

fn result(call: &str, content: impl Into<Value>) -> Value {
    let block = json!({"type": "tool_result", "tool_use_id": call, "content": content.into()});
    record("user", &format!("{call}-result"), call, json!([block]))
}

fn with(mut record: Value, key: &str, value: impl Into<Value>) -> Value {
    record[key] = value.into();
    record
}

fn leaf(id: &str) -> Value {
    json!({"type": "last-prompt", "leafUuid": id})
}

fn holding(records: &[Value]) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write(format!("{FOLDER}/{ID}.jsonl"), compose::lines(records));
    sandbox
}

fn read(records: &[Value]) -> Session {
    trial::only(&Claude, &holding(records))
}

fn branches(records: &[Value]) -> [String; 2] {
    let transcript = read(records).transcript;
    [prompts(&transcript.turns).join(" "), prompts(&transcript.rewound).join(" ")]
}

fn captured(start: &str) -> Session {
    let sessions = trial::healthy(&Claude, &Sandbox::with("claude-code"));
    sessions.into_iter().find(|session| session.id.starts_with(start)).unwrap()
}

#[test]
fn the_capture_reads_as_expected() {
    trial::matches_capture(&Claude, "claude-code");
}

#[test]
fn parallel_calls_keep_their_results_and_a_refused_one_failed() {
    let session = captured("13aa05ac");
    let calls = calls(&session);
    assert_eq!([&calls[0].output, &calls[1].output], ["RATE = 10\nPORT = 8080", "Discount is 10 percent."]);
    assert!(calls[2].failed);
    assert_eq!(session.transcript.turns[1].prompt, "Also mind the iguana case");
}

#[test]
fn a_compaction_keeps_its_summary_and_the_turns_before_it() {
    for start in ["98fcf70c", "f212ca38"] {
        let transcript = captured(start).transcript;
        let summary = "The user asked about a migration that adds an orders table, and how to undo it.";
        assert_eq!(transcript.summaries, [summary]);
        assert_eq!(transcript.turns[1].reply(), "Run the down migration.");
    }
}

#[test]
fn a_typed_shell_command_is_a_call_with_its_output() {
    let session = captured("efd89138");
    let last = *calls(&session).last().unwrap();
    assert_eq!((last.command.as_deref(), last.output.as_str()), (Some("echo hi"), "hi"));
}

#[test]
fn the_leaf_chooses_the_branch() {
    let forked = [ask("a", ""), say("1", "a"), ask("b", "1"), say("2", "b"), ask("c", "1"), say("3", "c")];
    let ending = |last: &[Value]| branches(&[&forked[..], last].concat());
    assert_eq!(ending(&[]), ["a c", "b"]);
    assert_eq!(ending(&[leaf("2")]), ["a b", "c"]);
    assert_eq!(ending(&[leaf("a")]), ["a c", "b"], "a leaf that lags");
    assert_eq!(ending(&[leaf("00000000-0000-0000-0000-000000000000")]), ["a c", "b"]);
    assert_eq!(ending(&[leaf("3"), ask("d", "1")]), ["a d", "b c"], "a prompt after the last leaf");
    assert_eq!(ending(&[with(leaf("1"), "explicit", true)]), ["a", "b c"]);
    assert_eq!(ending(&[ask("d", "")]), ["d", "a b c"], "a rewind to the very start");
}

#[test]
fn a_compaction_after_a_rewind_continues_the_branch_that_it_names() {
    let boundary = json!({"type": "system", "uuid": "cut", "parentUuid": null, "logicalParentUuid": "1"});
    let records = [ask("a", ""), say("1", "a"), ask("b", "1"), say("2", "b"), boundary, ask("c", "cut")];
    assert_eq!(branches(&records), ["a c", "b"]);
}

#[test]
fn broken_links_rewind_nothing() {
    let cases = [
        vec![ask("a", ""), say("1", "a"), ask("b", "lost"), leaf("1")],
        vec![ask("a", ""), say("1", "a"), say("2", ""), ask("b", "2")],
        vec![ask("a", ""), say("1", ""), ask("b", ""), say("2", "")],
        vec![ask("a", "2"), say("1", "a"), ask("b", "1"), say("2", "b")],
        vec![ask("a", "a"), ask("b", "b")],
        vec![ask("a", ""), say("1", "a"), say("2", "b"), ask("b", "1"), say("3", "2"), leaf("3")],
        vec![ask("a", ""), say("1", "a"), ask("a", ""), say("1", "a"), ask("b", "1")],
    ];
    for (number, records) in cases.iter().enumerate() {
        assert_eq!(branches(records), ["a b", ""], "case {number}");
    }
}

#[test]
fn a_damaged_line_costs_nothing_else() {
    let sandbox = holding(&[ask("a", ""), say("1", "a")]);
    let torn = format!("{{\"uuid\":\"2\",\"ty\n{{\"type\":\"api-request-blob\",\"x\":\"to{}\n", ask("b", "2"));
    sandbox.append(format!("{FOLDER}/{ID}.jsonl"), torn);
    let (sessions, problems) = trial::read_all(&Claude, &sandbox, Detail::Prose);
    assert_eq!(prompts(&sessions[0].transcript.turns), ["a", "b"]);
    assert_eq!(problems.iter().map(|problem| problem.kind).collect::<Vec<_>>(), [ProblemKind::Damaged]);
}

#[test]
fn a_field_of_an_odd_type_costs_only_itself() {
    let odd = with(with(with(ask("a", ""), "timestamp", 7), "origin", "human"), "isMeta", json!({}));
    let sandbox = holding(&[odd]);
    let session = trial::only(&Claude, &sandbox);
    assert_eq!(prompts(&session.transcript.turns), ["a"]);
    let modified = sandbox.path(format!("{FOLDER}/{ID}.jsonl")).metadata().unwrap().modified().unwrap();
    assert_eq!(session.updated_at, modified.try_into().unwrap());
}

#[test]
fn injected_text_is_no_prompt() {
    let texts = [
        "<system-reminder>x</system-reminder>",
        "<command-name>/model</command-name>",
        "<local-command-stdout>x</local-command-stdout>",
        "<task-notification>x</task-notification>",
        "[Request interrupted by user]",
        "Stop hook feedback: x",
        "This session is being continued from a previous conversation.\nx",
    ];
    let flagged = [("isMeta", json!(true)), ("isSidechain", json!(true)), ("origin", json!({"kind": "channel"}))];
    let records = texts.map(|text| record("user", "a", "", text));
    for record in records.into_iter().chain(flagged.map(|(key, value)| with(ask("a", ""), key, value))) {
        assert_eq!(branches(std::slice::from_ref(&record)), ["", ""], "{record}");
    }
}

#[test]
fn context_around_a_prompt_is_stripped() {
    let prompt = |content: Value| read(&[record("user", "a", "", content)]).transcript.turns.remove(0).prompt;
    let text = |text: &str| json!({"type": "text", "text": text});
    assert_eq!(prompt(json!([text("<ide_opened_file>x</ide_opened_file>"), text("fix it")])), "fix it");
    assert_eq!(prompt(json!([text("[Request interrupted by user]"), text("fix it")])), "fix it");
    let wrapped = "<system-reminder>x</system-reminder>\nfix it\n<system-reminder>y</system-reminder>";
    assert_eq!(prompt(wrapped.into()), "fix it");
    assert_eq!(prompt("see <pasted_content id=\"1\">\nlog\n</pasted_content id=\"1\">".into()), "see log");
    let about_a_tag = "what is <system-reminder>x</system-reminder>";
    assert_eq!(prompt(about_a_tag.into()), about_a_tag);
    assert_eq!(prompt(json!([{"type": "image", "source": {"data": "QUJD"}}])), "[image]");
}

#[test]
fn a_queued_prompt_needs_no_uuid_but_must_be_a_persons() {
    let queued = |prompt: Value, mode: &str| json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt, "commandMode": mode}});
    let typed = queued(json!([{"type": "text", "text": "b"}]), "prompt");
    let records = [ask("a", ""), say("1", "a"), typed, queued("x".into(), "task-notification"), say("2", "1")];
    assert_eq!(branches(&records), ["a b", ""]);
}

#[test]
fn a_slash_command_starts_no_turn_but_it_and_its_answer_are_kept() {
    let command = "<command-message>review</command-message><command-name>/review</command-name>\
                   <command-args>the cart</command-args>";
    let session = read(&[record("user", "a", "", command), with(ask("skill", "a"), "isMeta", true), say("1", "skill")]);
    assert_eq!((session.transcript.turns.len(), said(&session.transcript.opening).as_str()), (0, "1"));
    assert_eq!(session.title.as_deref(), Some("/review the cart"));
    assert_eq!(calls(&session)[0].input, "/review the cart");

    let taken_back = [ask("a", ""), say("1", "a"), record("user", "b", "1", command), say("2", "b"), ask("c", "1")];
    let transcript = read(&taken_back).transcript;
    assert_eq!([transcript.turns[0].reply(), transcript.rewound[0].reply()], ["1", "2"]);
}

#[test]
fn what_the_client_says_for_the_model_is_no_reply() {
    let mut filler = say("1", "a");
    filler["message"]["model"] = "<synthetic>".into();
    let session = read(&[ask("a", ""), filler, with(say("overloaded", "1"), "isApiErrorMessage", true)]);
    assert_eq!(session.transcript.turns[0].reply(), "");
    assert_eq!(calls(&session)[0].output, "overloaded");
}

#[test]
fn the_directory_is_the_first_one_unless_the_session_was_relocated() {
    let drifted = [ask("a", ""), with(say("1", "a"), "cwd", "/p/src")];
    assert_eq!(read(&drifted).dir.unwrap(), Path::new("/p"));
    let moved = json!({"type": "relocated", "relocatedCwd": "/q"});
    assert_eq!(read(&[&drifted[..], &[moved, ask("b", "1")]].concat()).dir.unwrap(), Path::new("/q"));
}

#[test]
fn an_old_summary_names_only_the_session_that_it_describes() {
    let summary = |text: &str, leaf: &str| json!({"type": "summary", "summary": text, "leafUuid": leaf});
    let session = read(&[summary("Ours", "1"), summary("Theirs", "other"), ask("a", ""), say("1", "a")]);
    assert_eq!((session.title.as_deref(), session.transcript.summaries.len()), (Some("Ours"), 0));
}

#[test]
fn a_title_file_names_the_session_and_changes_its_fingerprint() {
    let sandbox = holding(&[json!({"type": "ai-title", "aiTitle": "Generated"}), ask("a", "")]);
    let before = trial::sources(&Claude, &sandbox);
    sandbox.write(format!("{FOLDER}/{ID}/custom-title.json"), r#"{"customTitle":"Mine"}"#);
    assert_ne!(trial::sources(&Claude, &sandbox), before);
    assert_eq!(trial::only(&Claude, &sandbox).title.unwrap(), "Mine");
}

#[test]
fn sub_agents_are_found_wherever_a_version_keeps_them() {
    let sandbox = Sandbox::default();
    let run = compose::lines(&[with(ask("task", ""), "isSidechain", true)]);
    let nested = ["workflows/w1/agent-b", "workflows/w1/journal", "agent-acompact-1"];
    for name in nested.map(|name| format!("{ID}/subagents/{name}")).into_iter().chain(["agent-a".into()]) {
        sandbox.write(format!("{FOLDER}/{name}.jsonl"), &run);
    }
    let sessions = trial::healthy(&Claude, &sandbox);
    assert_eq!(sessions.iter().map(|run| &run.id).collect::<Vec<_>>(), ["agent-a", "agent-b"]);
    for run in sessions {
        let parent = run.parent.unwrap();
        assert_eq!((parent.id.as_str(), parent.relation, run.transcript.turns.len()), (ID, Relation::Subagent, 1));
    }
}

#[test]
fn tool_output_holds_no_picture_and_only_shell_tools_run_commands() {
    let picture = json!([{"type": "image", "source": {"data": "QUJD"}}, {"type": "text", "text": "a chart"}]);
    let session = read(&[tool("t", "", "mcp__editor", json!({"command": "view"})), result("t", picture)]);
    assert_eq!((calls(&session)[0].output.as_str(), session.commands().count()), ("a chart", 0));
}

#[test]
fn saved_output_is_read_only_from_the_sessions_own_folder() {
    let output = |saved_to: &str| {
        let preview = format!("<persisted-output>\nToo large. Full output saved to: {saved_to}\n\npreview");
        let sandbox = holding(&[tool("t", "", "Bash", json!({})), result("t", preview)]);
        let saved = sandbox.write(format!("{FOLDER}/{ID}/tool-results/big.txt"), "all of it");
        sandbox.write(saved.with_file_name("blocks.json"), r#"[{"text":"a block"},{"source":{"data":"QUJD"}}]"#);
        let _outside = sandbox.write(format!("{FOLDER}/outside.txt"), "private");
        #[cfg(unix)]
        std::os::unix::fs::symlink(_outside, saved.with_file_name("link.txt")).unwrap();
        calls(&trial::only(&Claude, &sandbox))[0].output.clone()
    };
    assert_eq!(output("/an/old/home/tool-results/big.txt"), "all of it");
    assert_eq!(output("blocks.json"), "a block");
    for elsewhere in ["../../outside.txt", "link.txt", "gone.txt", ".."] {
        assert!(output(elsewhere).ends_with("preview"), "{elsewhere}");
    }
}

#[test]
fn an_unknown_layout_is_reported_and_bookkeeping_is_not() {
    let outcome = |name: &str, content: &str| {
        let sandbox = Sandbox::default();
        sandbox.write(format!("{FOLDER}/{ID}{name}"), content);
        trial::problem_kinds(&Claude, &sandbox)
    };
    let mode = "{\"type\":\"mode\"}\n";
    assert_eq!(outcome(".jsonl", r#"{"v":3,"text":"hello"}"#), [ProblemKind::UnknownLayout]);
    assert_eq!(outcome(".jsonl", &format!("{mode}{{\"type\":\"user\",\"body\":1}}")), [ProblemKind::UnknownLayout]);
    assert_eq!(outcome(".jsonl.br", "x"), [ProblemKind::UnknownLayout]);
    assert_eq!(outcome(".jsonl", &format!("{mode}{{\"type\":\"new-setting\"}}")), []);
    assert_eq!(outcome(".jsonl.bak", "x"), []);
}

#[test]
fn the_variables_home_comes_before_the_default() {
    let homes = |value: &str| -> Vec<PathBuf> {
        let roots = Roots::under("/h").with_var("CLAUDE_CONFIG_DIR", value);
        Claude.places(&roots).into_iter().map(|place| place.path).collect()
    };
    assert_eq!(homes("~/work"), [Path::new("/h/work"), Path::new("/h/.claude")]);
    assert_eq!(homes("/h/.claude"), [Path::new("/h/.claude")]);
}

#[test]
fn folders_are_named_as_the_client_names_them() {
    let name = |dir: &str| store::project_folder(Path::new(""), Path::new(dir)).file_name().unwrap().to_owned();
    assert_eq!(name("/home/dev/projects/我的 项目_v1.2"), "-home-dev-projects-------v1-2");
    assert_eq!(name("/😀"), "---");
    assert_eq!(name(&format!("/tmp/{}", "x".repeat(220))), format!("-tmp-{}-g4bumx", "x".repeat(195)).as_str());
}

#[test]
fn resuming_trusts_tools_only_when_asked_and_leaves_another_home() {
    let sandbox = holding(&[ask("a", "")]);
    let (roots, key) = (Roots::under(&sandbox.home), format!("projects/-p/{ID}.jsonl"));
    assert_eq!(trial::launch(&Claude, &roots, &key, false).unwrap().argv, ["claude", "--resume", ID]);
    let launch = trial::launch(&Claude, &roots.with_var("CLAUDE_CONFIG_DIR", "/other"), &key, true).unwrap();
    assert_eq!(launch.argv[3..], ["--dangerously-skip-permissions"]);
    assert_eq!(launch.unset, ["CLAUDE_CONFIG_DIR"]);
}

#[test]
fn a_copy_that_the_id_would_not_find_is_resumed_by_its_path() {
    let sandbox = holding(&[ask("a", "")]);
    for key in [format!("projects/-q/{ID}.jsonl"), format!("projects/-p/{ID} copy.jsonl")] {
        let copy = sandbox.write(format!(".claude/{key}"), compose::lines(&[ask("a", "")]));
        let launch = trial::launch(&Claude, &Roots::under(&sandbox.home), &key, false).unwrap();
        assert_eq!(Path::new(&launch.argv[2]), copy);
    }
}

#[test]
fn a_run_or_an_empty_session_is_not_resumed() {
    let sandbox = holding(&[record("user", "a", "", "<command-name>/exit</command-name>")]);
    sandbox.write(format!("{FOLDER}/agent-a.jsonl"), compose::lines(&[ask("task", "")]));
    for (name, reason) in [(ID, "no message"), ("agent-a", "sub-agent")] {
        let refusal = trial::launch(&Claude, &Roots::under(&sandbox.home), &format!("projects/-p/{name}.jsonl"), false);
        assert!(refusal.unwrap_err().to_string().contains(reason));
    }
}

#[test]
fn a_written_session_reads_back() {
    trial::round_trip(&Claude);
}
