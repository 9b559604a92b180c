//! Commands, files, and tool text.

use super::*;

fn call(id: &str, name: &str, arguments: Value) -> Line {
    for_model(json!({"type": "function_call", "name": name, "arguments": arguments.to_string(), "call_id": id}))
}

fn script(id: &str, source: &str) -> Line {
    for_model(json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": source}))
}

fn result(id: &str, output: impl Into<Value>) -> Line {
    for_model(json!({"type": "function_call_output", "call_id": id, "output": output.into()}))
}

fn script_result(id: &str, status: &str, text: &str) -> Line {
    result(id, json!([{"text": format!("Script {status}\nWall time 0.1 seconds\nOutput:\n")}, {"text": text}]))
}

fn ran(id: &str, command: &str, output: &str) -> Line {
    let argv = ["/bin/bash", "-lc", command];
    item(json!({"type": "CommandExecution", "id": id, "command": argv, "aggregated_output": output, "exit_code": 0}))
}

fn turn_of(lines: &[Line]) -> Session {
    session_of(&[&[asked("go")], lines].concat())
}

fn outcomes(session: &Session) -> Vec<(&str, &str, bool)> {
    calls(session)
        .iter()
        .map(|call| (call.command.as_deref().unwrap_or(&call.name), &*call.output, call.failed))
        .collect()
}

#[test]
fn the_capture_s_calls_are_there_once_with_their_own_text() {
    let session = read(&Sandbox::with("codex"), REWOUND);
    let edited = "Success. Updated the following files:\nA NOTES.md\nM cart.py\n";
    let first = [
        ("cat cart.py", "RATE = 0\nPORT = 8080\n", false),
        ("apply_patch", edited, false),
        ("grep -n RATE cart.py", "1:RATE = 10\n", false),
    ];
    assert_eq!(outcomes(&session)[..3], first);
    assert!(calls(&session)[1].input.contains("Discount is 10 percent.\n"));
    assert!(calls(&session)[3].input.contains("ocelot"));
}

#[test]
fn older_tools_need_no_events() {
    let patch = |file| format!("*** Begin Patch\n*** Update File: {file}\n@@\n+x\n*** End Patch");
    let session = turn_of(&[
        call("1", "shell", json!({"command": ["bash", "-lc", "make test"]})),
        call("2", "shell", json!({"command": ["grep", "a b", "x"]})),
        result("1", json!({"output": "boom", "metadata": {"exit_code": 2}}).to_string()),
        result("2", json!({"content": "found", "success": true})),
        call("3", "shell_command", json!({"command": "ls"})),
        result("3", "Exit code: 0\nWall time: 0 seconds\nOutput:\na.py\n"),
        for_model(json!({"type": "local_shell_call", "call_id": "4", "action": {"command": ["pwd"]}})),
        call("5", "shell", json!({"command": ["apply_patch", patch("a.py")], "workdir": "/p/src"})),
        call("6", "apply_patch", json!({"input": patch("refused.py")})),
        result("6", "patch rejected by user"),
        result("lost", "orphan"),
    ]);
    let wanted = [
        ("make test", "boom", true),
        ("grep 'a b' x", "found", false),
        ("ls", "a.py\n", false),
        ("pwd", "", false),
        ("shell", "", false),
        ("apply_patch", "patch rejected by user", true),
        ("", "orphan", false),
    ];
    assert_eq!(outcomes(&session), wanted);
    assert_eq!(session.files(), [PathBuf::from("/p/src/a.py")].into());
}

#[test]
fn a_script_tells_the_commands_that_have_no_event() {
    let session = turn_of(&[
        script(
            "1",
            "// don't\nconst r = await tools.exec_command({cmd: 'echo \\'é\\' \"b\"\\n', tty: true}); text(r.output)",
        ),
        script_result("1", "completed", "é b"),
        script("2", r#"text(await tools.exec_command({"cmd": "rm -rf x"}))"#),
        script_result("2", "failed", "rejected"),
        script("3", r#"text("tools.exec_command({cmd: 'quoted'})")"#),
        script_result("3", "completed", "42"),
        script("4", "await tools.exec_command({cmd: `cat ${name}`}); '"),
    ]);
    let wanted = [
        ("echo 'é' \"b\"\n", "é b", false),
        ("rm -rf x", "rejected", true),
        ("exec", "42", false),
        ("exec_command", "", false),
    ];
    assert_eq!(outcomes(&session), wanted);
}

#[test]
fn events_complete_a_script_s_calls_however_late_they_come() {
    let session = turn_of(&[
        script("1", "await tools.exec_command({cmd: 'slow'})"),
        script_result("1", "completed", r#"{"chunk_id":"a","output":"early"}"#),
        call("2", "exec_command", json!({"cmd": "direct"})),
        result("2", "Chunk ID: b\nProcess running with session ID 1\nOutput:\n"),
        answered("Waiting"),
        script("3", "for (const cmd of list) await tools.exec_command({cmd})"),
        ran("exec-1", "slow", "early, late"),
        ran("exec-2", "first", "1"),
        ran("exec-3", "second", "2"),
        script_result("3", "completed", "12"),
        ran("2", "direct", "done"),
    ]);
    let wanted =
        [("slow", "early, late", false), ("direct", "done", false), ("first", "1", false), ("second", "2", false)];
    assert_eq!(outcomes(&session), wanted);
}

#[test]
fn files_are_those_read_changed_moved_or_viewed() {
    let read = |file, code| {
        let parsed = json!([{"type": "read", "path": file}, {"type": "search", "path": "src"}]);
        item(
            json!({"type": "CommandExecution", "command": ["cat"], "cwd": "file:///my%20app", "parsed_cmd": parsed, "exit_code": code}),
        )
    };
    let session = turn_of(&[
        read("read.py", 0),
        read("missing.py", 1),
        item(json!({"type": "FileChange", "changes": {"/p/old.py": {"move_path": "/p/new.py"}}})),
        item(json!({"type": "FileChange", "changes": {"/p/declined.py": {}}, "status": "declined"})),
        item(json!({"type": "ImageView", "path": "file:///C:/shot.png"})),
        call("1", "mcp__web__get", json!({"path": "/api/users"})),
    ]);
    assert_eq!(session.files(), ["/my app/read.py", "/p/old.py", "/p/new.py", "C:/shot.png"].map(PathBuf::from).into());
}

#[test]
fn images_and_ciphertext_are_left_out() {
    let sealed =
        json!([{"text": "Sender: /root\nPayload:\n"}, {"type": "encrypted_content", "encrypted_content": "OPAQUE"}]);
    let session = turn_of(&[
        call("1", "spawn_agent", json!({"task_name": "count", "message": "gAAAAAOPAQUE"})),
        result("1", json!([{"text": "seen"}, {"type": "input_image", "image_url": "data:image/png;base64,OPAQUE"}])),
        call("2", "mcp__browser__compare", json!({"with": "data:image/png;base64,OPAQUE"})),
        result("2", json!([{"type": "text", "text": "shot"}, {"type": "image", "data": "OPAQUE"}]).to_string()),
        for_model(json!({"type": "agent_message", "content": sealed})),
    ]);
    assert_eq!(outcomes(&session), [("spawn_agent", "seen", false), ("mcp__browser__compare", "shot", false)]);
    assert!(!format!("{session:?}").contains("OPAQUE"));
}

#[test]
fn a_failure_is_seen_in_prose_whatever_the_output_holds() {
    for output in ["", "ends with \",", "\\", r#"{"aggregated_output":"x","exit_code":0}"#] {
        let sandbox = Sandbox::default();
        let mut failing = ran("1", "make", output);
        failing.1["item"]["exit_code"] = json!(2);
        write(&sandbox, A, Some(0), &[asked("go"), failing]);
        let (sessions, problems) = crate::agents::trial::read_all(&Codex, &sandbox, Detail::Prose);
        assert_eq!((outcomes(&sessions[0]), problems), (vec![("make", "", true)], vec![]));
    }
}
