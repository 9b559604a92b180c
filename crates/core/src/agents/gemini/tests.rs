use std::path::{Path, PathBuf};

use rethread_sandbox::Sandbox;
use serde_json::{Value, json};

use super::{Gemini, projects};
use crate::agents::trial::{self, calls, prompts};
use crate::agents::{Agent, Launch, LaunchError, compose};
use crate::problem::ProblemKind;
use crate::roots::{Os, Roots};
use crate::session::{Detail, Session, Turn};

const ID: &str = "aaaaaaaa-2222-4333-8444-555555555555";
const KEY: &str = "tmp/p/chats/session-1-aaaaaaaa.jsonl";

fn header() -> Value {
    json!({"sessionId": ID, "projectHash": projects::hash("/p"), "lastUpdated": "2027-01-01T10:00:00.000Z"})
}

fn message(kind: &str, id: &str, content: impl Into<Value>) -> Value {
    json!({"id": id, "type": kind, "content": content.into()})
}

/// The text is the id without its primes, so that `a'` is a copy of `a`.
fn ask(id: &str) -> Value {
    message("user", id, id.trim_end_matches('\''))
}

fn say(id: &str) -> Value {
    message("gemini", id, id.trim_end_matches('\''))
}

fn snapshot(id: &str) -> [Value; 2] {
    let acknowledgement = message("gemini", &format!("{id}-ok"), "Got it. Thanks for the additional context!");
    [message("user", id, format!("<state_snapshot>{id}</state_snapshot>")), acknowledgement]
}

fn remove(ids: &[&str]) -> Value {
    json!({"$patch": {"removeIds": ids}})
}

fn response(id: &str, output: &str) -> Value {
    json!({"functionResponse": {"id": id, "response": {"output": output}}})
}

fn log(records: &[Value]) -> String {
    compose::lines(&[header()]) + &compose::lines(records)
}

fn document(messages: &[Value]) -> String {
    let mut document = header();
    document["messages"] = messages.into();
    format!("{document:#}")
}

fn storing(key: &str, content: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write(".gemini/tmp/p/.project_root", "/p\n");
    sandbox.write(format!(".gemini/{key}"), content);
    sandbox
}

fn read(records: &[Value]) -> Session {
    trial::only(&Gemini, &storing(KEY, log(records)))
}

/// The current and the rewound turns, each as its prompt and reply.
fn branches(records: &[Value]) -> [String; 2] {
    let transcript = read(records).transcript;
    let brief = |turns: &[Turn]| turns.iter().map(|turn| turn.prompt.clone() + &turn.reply()).collect::<Vec<_>>();
    [brief(&transcript.turns).join(" "), brief(&transcript.rewound).join(" ")]
}

fn launch(sandbox: &Sandbox, key: &str) -> Result<Launch, LaunchError> {
    trial::launch(&Gemini, &Roots::under(&sandbox.home), key, false)
}

#[test]
fn the_capture_reads_as_expected() {
    trial::matches_capture(&Gemini, "gemini");
}

#[test]
fn the_capture_keeps_outputs_summaries_and_a_bare_hash() {
    let [run, compressed, tools, _, old] = trial::healthy(&Gemini, &Sandbox::with("gemini")).try_into().unwrap();
    assert!(run.transcript.summaries[0].contains("cart.py has 2 lines."));
    assert_eq!(compressed.transcript.summaries, ["Orders table migration."]);
    assert_eq!(compressed.transcript.turns[1].reply(), "Run the down migration.");
    assert_eq!(
        tools.transcript.turns[0].reply(),
        "I will read the cart first.\n\nAdded the quokka discount and checked it."
    );
    let outputs: Vec<_> = calls(&tools).iter().map(|call| call.output.as_str()).collect();
    assert_eq!((outputs.len(), outputs[0], outputs[5]), (6, "RATE = 0\nPORT = 8080\n", "hi"));
    assert!(outputs[3].starts_with("Output: 1:RATE = 10"));
    assert!(calls(&old)[0].failed && calls(&old)[0].output.starts_with("Command rejected"));
    assert_eq!(old.dir_sha256.unwrap(), projects::hash("/home/dev/projects/legacy-app"));
}

#[test]
fn changes_are_replayed() {
    let chat = [ask("a"), say("1"), ask("b"), say("2")];
    let after = |changes: &[Value]| branches(&[&chat[..], changes].concat());
    assert_eq!(after(&[message("gemini", "1", "9")]), ["a9 b2", ""]);
    assert_eq!(after(&[json!({"$patch": {"id": "1", "content": [{"text": "9"}]}})]), ["a9 b2", ""]);
    assert_eq!(after(&[json!({"$patch": {"orderIds": ["a", "1"]}})]), ["b2 a1", ""]);
    assert_eq!(after(&[json!({"$rewindTo": "b"}), ask("c")]), ["a1 c", "b2"]);
    assert_eq!(after(&[json!({"$rewindTo": "2"}), say("3")]), ["a1 b3", "2"]);
    assert_eq!(after(&[json!({"$rewindTo": "unknown"})]), ["", "a1 b2"]);
    assert_eq!(after(&[json!({"$set": {"messages": [ask("a"), say("1"), ask("c")]}})]), ["a1 c", "b2"]);
    assert_eq!(after(&[remove(&["b", "2"])]), ["a1", "b2"], "the end taken back");
    assert_eq!(after(&[remove(&["a", "1"])]), ["a1 b2", ""], "the start dropped to make room");
    assert_eq!(after(&[ask("a'"), say("3"), remove(&["a", "1"])]), ["a1 b2 a3", ""], "a repeat is no copy");
    assert_eq!(after(&[ask("a'"), say("1'"), ask("b'"), say("2'"), remove(&["a", "1", "b", "2"])]), ["a1 b2", ""]);
}

#[test]
fn a_compression_keeps_the_early_turns_and_skips_the_copies() {
    let chat = [ask("a"), say("1"), ask("b"), say("2")];
    let once = [&chat[..], &snapshot("s"), &[ask("b'"), say("2'"), remove(&["a", "1", "b", "2"])]].concat();
    let after = |changes: &[Value]| branches(&[&once[..], changes].concat());
    assert_eq!(after(&[message("user", "again", "b"), say("3")]), ["a1 b2 b3", ""], "a prompt that is typed again");
    assert_eq!(after(&[json!({"$rewindTo": "b'"})]), ["a1", "b2"], "a rewind to a copy");
    assert_eq!(after(&[json!({"$patch": {"orderIds": ["s", "s-ok", "b'", "2'"]}})]), ["a1 b2", ""]);
    let second = [ask("b''"), say("2''"), remove(&["s", "s-ok", "b'", "2'"])];
    assert_eq!(after(&[&snapshot("t")[..], &second].concat()), ["a1 b2", ""], "a second compression");

    let list = [&snapshot("s")[..], &[ask("b'"), say("2'")]].concat();
    assert_eq!(branches(&[&chat[..], &[json!({"$set": {"messages": list}})]].concat()), ["a1 b2", ""]);
}

#[test]
fn a_compression_between_tool_calls_repeats_no_call() {
    let call = json!({"id": "x", "name": "read_file"});
    let result = |id: &str| message("user", id, json!([response("x", "text")]));
    let chat = [ask("a"), json!({"id": "1", "type": "gemini", "content": "", "toolCalls": [call]}), result("r")];
    let copies = [ask("a'"), message("gemini", "1'", json!([{"functionCall": call}])), result("r'")];
    let session = read(&[&chat[..], &snapshot("s"), &copies, &[remove(&["a", "1", "r"]), say("2")]].concat());
    assert_eq!((prompts(&session.transcript.turns), calls(&session).len()), (vec!["a"], 1));
}

#[test]
fn a_snapshot_without_its_tag_is_known_by_the_acknowledgement() {
    let [_, acknowledgement] = snapshot("s");
    let transcript = read(&[ask("a"), say("1"), ask("gist"), acknowledgement, remove(&["a", "1"])]).transcript;
    assert_eq!((prompts(&transcript.turns), &transcript.summaries), (vec!["a"], &vec!["gist".to_owned()]));
}

#[test]
fn injected_text_is_no_prompt_and_is_stripped_from_one() {
    let typed = |content: Value| branches(&[message("user", "a", content)])[0].clone();
    for injected in ["<hook_context>x</hook_context>", "System: Please continue.", "/stats model"] {
        assert_eq!(typed(injected.into()), "");
    }
    assert_eq!(typed(json!(["<session_context>x</session_context>", "fix it"])), "fix it");
    assert_eq!(typed(json!([{"text": "fix it"}, {"text": "<hook_context>x</hook_context>"}])), "fix it");
    assert_eq!(typed(json!(["see @a.py", "\n--- Content from referenced files ---", "print(1)"])), "see @a.py");
    assert_eq!(typed("/etc/hosts looks wrong".into()), "/etc/hosts looks wrong");
    assert_eq!(typed("Please continue.".into()), "Please continue.");
    assert_eq!(typed(json!([{"inlineData": {"data": "QUJD"}}])), "[attachment]");
}

#[test]
fn an_expanded_command_reads_as_it_was_typed_and_only_once() {
    let expanded =
        |id: &str, text: &str| json!({"id": id, "type": "user", "content": text, "displayContent": "/plan x"});
    assert_eq!(
        branches(&[expanded("a", "You are a planner"), say("1"), expanded("b", "Please continue.")])[0],
        "/plan x1"
    );
}

#[test]
fn a_patch_gives_each_call_its_own_result_but_never_a_shortened_one() {
    let call = |id: &str, result: Value| json!({"id": id, "name": "read_file", "result": result});
    let picture = json!([response("x", "old"), {"inlineData": {"data": "QUJD"}}]);
    let calling = json!({"id": "1", "type": "gemini", "toolCalls": [call("x", picture), call("y", "whole".into())]});
    let both = json!([response("x", "new"), response("y", "<tool_output_masked>w…")]);
    let patch = json!({"$patch": {"updates": [{"id": "1", "toolCalls": [call("x", both.clone()), call("y", both)]}]}});
    let outputs = |records: &[Value]| calls(&read(records)).iter().map(|call| call.output.clone()).collect::<Vec<_>>();
    assert_eq!(outputs(std::slice::from_ref(&calling)), ["old", "whole"]);
    assert_eq!(outputs(&[calling, patch]), ["new", "whole"]);
}

#[test]
fn calls_from_a_checkpoint_are_found_in_the_content() {
    let call = json!({"functionCall": {"id": "x", "name": "run_shell_command", "args": {"command": "ls"}}});
    let session = read(&[message("gemini", "1", json!([call])), message("user", "r", json!([response("x", "a.py")]))]);
    assert_eq!((Vec::from_iter(session.commands()), calls(&session)[0].output.as_str()), (vec!["ls"], "a.py"));
}

#[test]
fn damage_costs_only_its_own_record() {
    let messages =
        [ask("a"), json!({"id": "b", "type": "user", "content": "b", "timestamp": 7, "toolCalls": 1}), ask("c")];
    let (lines, whole) = (log(&messages), document(&messages));
    for (key, text) in [(KEY, &lines), (KEY.trim_end_matches('l'), &whole)] {
        let (sessions, problems) =
            trial::read_all(&Gemini, &storing(key, &text[..text.rfind("content").unwrap()]), Detail::Prose);
        assert_eq!((sessions[0].id.as_str(), prompts(&sessions[0].transcript.turns)), (ID, vec!["a", "b"]));
        assert_eq!(problems.iter().map(|problem| problem.kind).collect::<Vec<_>>(), [ProblemKind::Damaged]);
    }
}

#[test]
fn an_unknown_layout_is_reported_and_a_stub_is_not() {
    let outcome =
        |name: &str, text: &str| trial::problem_kinds(&Gemini, &storing(&format!("tmp/p/chats/{name}"), text));
    assert_eq!(outcome("session-1.jsonl", &log(&[json!({"event": {"text": "a"}})])), [ProblemKind::UnknownLayout]);
    assert_eq!(outcome("session-1.json", r#"{"version":3,"turns":[]}"#), [ProblemKind::UnknownLayout]);
    assert_eq!(outcome("session-1.json", &header().to_string()), [ProblemKind::UnknownLayout]);
    assert_eq!(outcome("session-1.pb", "x"), [ProblemKind::UnknownLayout]);
    assert_eq!(outcome("session-1.jsonl", &log(&[])), []);
    assert_eq!(outcome("session-1.json", ""), []);
    assert_eq!(outcome("session-1.jsonl.tmp-77", "x"), []);
}

#[test]
fn the_registry_names_a_folder_that_has_no_marker_and_changes_its_fingerprint() {
    let sandbox = storing("tmp/q/chats/session-1.jsonl", log(&[ask("a")]));
    let before = trial::sources(&Gemini, &sandbox);
    sandbox.write(".gemini/projects.json", r#"{"projects":{"/moved":"q"}}"#);
    assert_ne!(trial::sources(&Gemini, &sandbox), before);
    assert_eq!(trial::only(&Gemini, &sandbox).dir.unwrap(), Path::new("/moved"));
}

#[test]
fn a_hash_folder_is_matched_with_known_and_mentioned_directories() {
    let found = |dir: &str, prompt: &str| {
        let key = format!("tmp/{}/chats/session-1.json", projects::hash(dir));
        let sandbox = storing(&key, document(&[message("user", "a", prompt)]));
        sandbox.write(".gemini/projects.json", r#"{"projects":{"/registered":"r"}}"#);
        trial::only(&Gemini, &sandbox).dir == Some(dir.into())
    };
    assert!(found("/p", "a") && found("/registered", "a"));
    assert!(found("/w/my app", "see /etc/hosts and\n/w/my app/src/a.py"));
    assert!(found("/w/app", "it is in /w/app."));
    assert!(found(r"C:\w\app", r"see C:\w\app\a.py"));
    assert!(!found("/w/app", "see /w/app2/a.py"));
}

#[test]
fn of_one_id_in_several_files_the_continued_one_ranks_first() {
    let continued = log(&[ask("a"), ask("b"), json!({"$set": {"lastUpdated": "2027-01-02T10:00:00.000Z"}})]);
    let sandbox = storing(KEY, continued);
    for folder in ["p", &projects::hash("/p")] {
        sandbox.write(format!(".gemini/tmp/{folder}/chats/session-1-aaaaaaaa.json"), document(&[ask("a")]));
    }
    let copies = trial::healthy(&Gemini, &sandbox);
    assert_eq!(copies.iter().map(|copy| copy.id.as_str()).collect::<Vec<_>>(), [ID; 3]);
    let best = copies.iter().max_by_key(|copy| (copy.precedence, copy.updated_at)).unwrap();
    assert_eq!(prompts(&best.transcript.turns), ["a", "b"]);
}

#[test]
fn a_run_among_the_sessions_never_takes_its_parents_id() {
    let run = read(&[json!({"$set": {"kind": "subagent"}}), ask("task")]);
    assert_eq!((run.id.as_str(), run.parent.unwrap().id.as_str()), ("session-1-aaaaaaaa", ID));
}

#[test]
fn the_variable_names_the_roots_parent() {
    let roots = Roots { os: Os::Mac, ..Roots::under("/h") }.with_var("GEMINI_CLI_HOME", "/w");
    let paths: Vec<_> = Gemini.places(&roots).into_iter().map(|place| place.path).collect();
    assert_eq!(paths, ["/w/.gemini", "/h/.gemini", "/h/.cache/.gemini"].map(PathBuf::from));
}

#[test]
fn resuming_trusts_tools_only_when_asked_and_leaves_another_home() {
    let sandbox = storing(KEY, log(&[ask("a")]));
    assert_eq!(launch(&sandbox, KEY).unwrap(), Launch::new(["gemini", "--resume", ID]));
    let roots = Roots::under(&sandbox.home).with_var("GEMINI_CLI_HOME", "/other");
    let trusting = trial::launch(&Gemini, &roots, KEY, true).unwrap();
    assert_eq!((&trusting.argv[3..], trusting.unset), (&["--yolo".to_owned()][..], vec!["GEMINI_CLI_HOME"]));
}

#[test]
fn a_session_that_the_client_would_miss_or_later_sweep_away_is_imported() {
    let is_imported = |sandbox: &Sandbox, key: &str| {
        let launch = launch(sandbox, key).unwrap();
        launch.argv[1] == "--session-file" && Path::new(&launch.argv[2]) == sandbox.path(".gemini").join(key)
    };
    let old_folder = format!("tmp/{}/chats/session-1-aaaaaaaa.json", projects::hash("/p"));
    for key in [&old_folder, "tmp/p/chats/session-1-aaaaaaaa.json"] {
        assert!(is_imported(&storing(key, document(&[ask("a")])), key), "{key}");
    }
    let stub = ("tmp/p/chats/session-2-aaaaaaaa.jsonl", log(&[]));
    for (name, text) in [stub, ("projects.json", r#"{"projects":{"/p":"p-1"}}"#.into())] {
        let sandbox = storing(KEY, log(&[ask("a")]));
        sandbox.write(format!(".gemini/{name}"), text);
        assert!(is_imported(&sandbox, KEY), "{name}");
    }
}

#[test]
fn resuming_says_when_the_client_will_sweep_other_chats() {
    let sandbox = storing(KEY, log(&[ask("a")]));
    let other = sandbox.write(".gemini/tmp/p/chats/session-0-bbbbbbbb.jsonl", "");
    assert_eq!(launch(&sandbox, KEY).unwrap().note, None);
    let aged = |days: i64| json!({"lastUpdated": jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days)});
    let is_warned = || launch(&sandbox, KEY).unwrap().note.is_some_and(|note| note.contains("older chats"));
    for (days, limit, warns) in [(18, "30d", false), (18, "7d", true), (98, "30d", true)] {
        std::fs::write(&other, aged(days).to_string()).unwrap();
        sandbox.write(".gemini/settings.json", json!({"general": {"sessionRetention": {"maxAge": limit}}}).to_string());
        assert_eq!(is_warned(), warns, "{days} {limit}");
    }
}

#[test]
fn what_the_client_cannot_load_is_refused() {
    let cases = [
        (KEY, log(&[]), "no message"),
        (KEY, compose::lines(&[ask("a")]), "damaged"),
        ("tmp/p/chats/parent/run.jsonl", log(&[ask("a")]), "sub-agent"),
    ];
    for (key, text, reason) in cases {
        assert!(launch(&storing(key, text), key).unwrap_err().to_string().contains(reason), "{reason}");
    }
}

#[test]
fn a_written_session_reads_back() {
    trial::round_trip(&Gemini);
}

#[test]
fn a_new_project_takes_a_free_folder_and_keeps_it() {
    let root = storing(KEY, "");
    let claim = |dir: &str| projects::claim_folder(&root.path(".gemini"), Path::new(dir)).unwrap();
    for (dir, name) in
        [("/p", "p"), ("/w/P", "p-1"), ("/w/P", "p-1"), ("/我的 项目_v1.2", "v1-2"), ("/项目", "project")]
    {
        assert!(claim(dir).ends_with(name), "{dir}");
    }
}
