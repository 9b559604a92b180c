//! A session that is cut from another has none of its reasoning, and keeps its provider and model.

use rethread_sandbox::{Sandbox, kiro_turn};
use serde_json::{Value, json};

use super::carrier::Draft;
use super::compose;
use super::logs::trial::Bench;
use super::native::Native;
use crate::session::{Detail, Step};

const MARKER: &str = "ocelotlantern";
const SESSION_ID: &str = "0199aaaa-0000-7000-8000-000000000001";
const OPENCODE_DATABASE: &str = ".local/share/opencode/opencode.db";

/// Returns all turns of the first listed session of `agent_name` as a new session, after checking that the source has
/// [`MARKER`] and that the new one reads back with as many turns.
fn extract_first_session(agent_name: &str, sandbox: Sandbox) -> (Native, Vec<Step>) {
    let bench = Bench::new(super::named(agent_name).unwrap(), sandbox);
    bench.in_scene(|scene| {
        let carrier = bench.agent.carrier();
        let listed = scene.sessions.iter().filter(|stored| stored.is_listed && !stored.is_subagent());
        let mut packed = listed.map(|stored| carrier.packing(&stored.place).unwrap()(stored).unwrap());
        let source = packed.find(|native| serialize(native).contains(MARKER)).unwrap();
        let read_turns = |native: &Native| {
            native.read(bench.agent, Detail::Full, &scene.roots.scratch_dir()).unwrap().transcript.turns
        };
        let turn_indexes = Vec::from_iter(0..read_turns(&source).len());
        let draft = Draft { id: None, title: "Cut", dir: &bench.sandbox.home };
        let native = carrier.extract(&source, &turn_indexes, draft, scene).unwrap().native;
        let turns = read_turns(&native);
        assert_eq!(turns.len(), turn_indexes.len());
        assert!(!serialize(&native).contains(MARKER), "{}", serialize(&native));
        (native, turns.into_iter().flat_map(|turn| turn.steps).collect())
    })
}

fn serialize(native: &Native) -> String {
    serde_json::to_string(native).unwrap()
}

fn parse_log(native: &Native) -> Vec<Value> {
    let text = str::from_utf8(&native.log().unwrap().content).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn claude_drops_thinking_and_keeps_one_chain() {
    let sandbox = Sandbox::default();
    let messages = [
        ("user", json!("hello")),
        ("assistant", json!([{"type": "thinking", "thinking": MARKER, "signature": "c2ln"}])),
        ("assistant", json!([{"type": "redacted_thinking", "data": MARKER}, {"type": "text", "text": "Done."}])),
    ];
    let records = (1_u32..).zip(messages).map(|(number, (role, content))| {
        json!({
            "type": role, "uuid": number.to_string(), "parentUuid": (number > 1).then(|| (number - 1).to_string()),
            "sessionId": SESSION_ID, "cwd": "/shop", "timestamp": "2027-01-01T10:00:00Z",
            "message": {"role": role, "content": content}, "todos": [{"content": MARKER}],
            "toolUseResult": {"originalFile": MARKER, "oldTodos": [{"content": MARKER}]},
        })
    });
    sandbox.write(format!(".claude/projects/-shop/{SESSION_ID}.jsonl"), compose::lines(&Vec::from_iter(records)));
    let (native, steps) = extract_first_session("claude", sandbox);
    assert_eq!(steps, [Step::Text("Done.".into())]);
    let records = parse_log(&native);
    assert_eq!(records.len(), 3, "the prompt, the reply and the title");
    assert_eq!(records[1]["parentUuid"], records[0]["uuid"]);
}

#[test]
fn codex_drops_reasoning_and_item_ids_and_keeps_the_model() {
    let sandbox = Sandbox::default();
    let output = json!([{"type": "output_text", "text": "Done."}]);
    let records = [
        ("session_meta", json!({"id": SESSION_ID, "cwd": "/shop", "source": "cli", "model_provider": "ollama"})),
        ("turn_context", json!({"cwd": "/shop", "model": "qwen3"})),
        ("event_msg", json!({"type": "user_message", "message": "hello"})),
        ("event_msg", json!({"type": "agent_reasoning", "text": MARKER})),
        ("response_item", json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": MARKER})),
        ("response_item", json!({"type": "message", "id": "msg_1", "role": "assistant", "content": output})),
        ("event_msg", json!({"type": "agent_message", "message": "Done."})),
    ];
    let records =
        records.map(|(kind, payload)| json!({"timestamp": "2027-01-01T10:00:00Z", "type": kind, "payload": payload}));
    let path = format!(".codex/sessions/2027/01/01/rollout-2027-01-01T10-00-00-{SESSION_ID}.jsonl");
    sandbox.write(path, compose::lines(&records));
    let (native, steps) = extract_first_session("codex", sandbox);
    assert_eq!(steps, [Step::Text("Done.".into())]);
    assert!(!serialize(&native).contains("msg_1"));
    let header = &parse_log(&native)[0]["payload"];
    assert_eq!([&header["model_provider"], &header["model"]], ["ollama", "qwen3"]);
}

#[test]
fn gemini_drops_thoughts_and_messages_that_had_nothing_else() {
    let sandbox = Sandbox::default();
    let thought = json!({"text": MARKER, "thought": true});
    let records = [
        json!({"sessionId": SESSION_ID, "projectHash": "0", "lastUpdated": "2027-01-01T10:00:00Z", "kind": "main"}),
        json!({"id": "1", "type": "user", "content": "hello"}),
        json!({"id": "2", "type": "gemini", "content": "", "thoughts": [{"description": MARKER}]}),
        json!({"id": "3", "type": "gemini", "content": [thought, {"text": "Done.", "thoughtSignature": MARKER}]}),
    ];
    sandbox.write(".gemini/tmp/shop/chats/session-2027-01-01T10-00-0199aaaa.jsonl", compose::lines(&records));
    let (native, steps) = extract_first_session("gemini", sandbox);
    assert_eq!(steps, [Step::Text("Done.".into())]);
    assert_eq!(parse_log(&native).iter().filter(|record| record["type"] == "gemini").count(), 1);
}

#[test]
fn kiro_drops_thinking_blocks_and_calls_of_the_thinking_tool() {
    let sandbox = Sandbox::default();
    let journal = sandbox.kiro(SESSION_ID, "/shop", &[]);
    let make_record = |kind: &str, blocks: Value| json!({"version": "v1", "kind": kind, "data": {"content": blocks}});
    let call = json!({"toolUseId": "call", "name": "thinking", "input": {"thought": MARKER}});
    let mut results = make_record("ToolResults", json!([{"kind": "toolResult", "data": {"toolUseId": "call"}}]));
    results["data"]["results"] = json!({"call": {"tool": {"thought": MARKER}}});
    let records = [
        make_record("Prompt", json!([{"kind": "text", "data": "hello"}])),
        make_record("AssistantMessage", json!([{"kind": "text", "data": ""}, {"kind": "toolUse", "data": call}])),
        results,
        make_record(
            "AssistantMessage",
            json!([{"kind": "thinking", "data": {"text": MARKER}}, {"kind": "text", "data": "Done."}]),
        ),
    ];
    sandbox.write(journal, compose::lines(&records) + &kiro_turn("more", "Also done."));
    let (_, steps) = extract_first_session("kiro", sandbox);
    assert_eq!(steps, [Step::Text("Done.".into()), Step::Text("Also done.".into())]);
}

/// The scripts also give the sessions with the marker a model that is not the database's last used one.
#[test]
fn opencode_drops_reasoning_and_provider_state_and_keeps_the_model() {
    let version_1_script = format!(
        "UPDATE part SET data = json_set(data, '$.text', '{MARKER}') WHERE data ->> 'type' = 'reasoning';
         CREATE TEMP TABLE marked AS SELECT session_id FROM part WHERE instr(data, '{MARKER}');
         UPDATE part SET data = json_set(data, '$.metadata.copilot.reasoningOpaque', '{MARKER}')
             WHERE data ->> 'type' = 'tool' AND session_id IN marked;
         UPDATE message SET data = json_set(data, '$.model.modelID', 'private-1'), time_created = time_created - 9e8
             WHERE session_id IN marked"
    );
    let version_2_script = format!(
        r#"UPDATE session_message SET data = json_set(data, '$.content[0].text', '{MARKER}',
               '$.content[1].native.signature', '{MARKER}') WHERE data ->> '$.content[0].type' = 'reasoning';
           UPDATE session_v2 SET model = '{{"id":"private-1","providerID":"local"}}'"#
    );
    for (capture, script) in [("1.19.5", version_1_script), ("2.2.5", version_2_script)] {
        let sandbox = Sandbox::with(&format!("opencode/opencode-{capture}.sql"));
        sandbox.sql(OPENCODE_DATABASE, &script);
        let (native, steps) = extract_first_session("opencode", sandbox);
        assert!(steps.iter().any(|step| matches!(step, Step::Tool(_))), "{capture}");
        assert!(serialize(&native).contains("private-1"), "{capture}");
    }
}
