//! Starting Codex, and writing a thread for it.

use std::fs;

use super::*;
use crate::agents::{Launch, Resume, trial};
use crate::session::ToolCall;
use crate::settings::ResumeSettings;

fn launch_from(roots: &Roots, place: &Place, id: &str, trust_tools: bool) -> Result<Launch, String> {
    let store = Codex.store(place).unwrap();
    let key = &source(&*store, id).key;
    let session = &store.read(key, Detail::Prose, &mut Vec::new()).unwrap().unwrap();
    let resume =
        Resume { roots, place, key, session, trust_tools, settings: &ResumeSettings::default(), probe: &|_| None };
    Codex.launch(&resume).map_err(|error| error.to_string())
}

fn launch(sandbox: &Sandbox, id: &str) -> Result<Launch, String> {
    launch_from(&Roots::under(&sandbox.home), &place(sandbox), id, false)
}

#[test]
fn tools_are_trusted_only_when_asked() {
    let sandbox = Sandbox::with("codex");
    for id in [REWOUND, FORK, PACKED, LEGACY] {
        assert_eq!(launch(&sandbox, id), Ok(Launch::new(["codex", "resume", id])));
    }
    let trusting = launch_from(&Roots::under(&sandbox.home), &place(&sandbox), FORK, true).unwrap();
    assert_eq!(trusting.argv, ["codex", "resume", FORK, "--dangerously-bypass-approvals-and-sandbox"]);
}

#[test]
fn the_client_is_pointed_at_the_session_s_home() {
    let sandbox = Sandbox::with("codex");
    let elsewhere = Roots::under(&sandbox.home).with_var("CODEX_HOME", "/x").with_var("CODEX_SQLITE_HOME", "/y");
    let in_default = launch_from(&elsewhere, &Codex.places(&elsewhere)[1], FORK, false).unwrap();
    assert_eq!((in_default.env, in_default.unset), (vec![], vec!["CODEX_HOME", "CODEX_SQLITE_HOME"]));
    let in_other = launch_from(&Roots::under("/nobody"), &place(&sandbox), FORK, false).unwrap();
    assert_eq!(in_other.env, [("CODEX_HOME", sandbox.path(".codex"))]);
}

#[test]
fn a_refusal_names_the_cure() {
    let sandbox = Sandbox::with("codex");
    let refuses = |id, cure: &str| {
        let refusal = launch(&sandbox, id).unwrap_err();
        assert!(refusal.contains(cure), "{refusal}");
    };
    refuses(ARCHIVED, &format!("`codex unarchive {ARCHIVED}`"));
    refuses(SUBAGENT, &format!("`rethread resume {REWOUND}`"));
    sandbox.sql(STATE, &format!("UPDATE threads SET rollout_path = '/old' || rollout_path WHERE id = '{REWOUND}'"));
    refuses(REWOUND, "`rethread doctor --fix`");
    fs::remove_file(file_of(&sandbox, FORKED)).unwrap();
    refuses(FORK, &format!("{FORKED}, is missing; restore"));
    write(&sandbox, A, None, &[asked("headless")]);
    refuses(A, "first line is damaged");
    write(&sandbox, "renamed", None, &[header("--help", json!({}))]);
    refuses("renamed", "rollout-TIME-ID.jsonl");
}

#[test]
fn a_written_session_reads_back_the_same() {
    trial::round_trip(&Codex);
}

#[test]
fn written_output_that_looks_like_codex_s_wrapping_survives() {
    let outputs = ["Exit code: 3\nOutput:\nx", r#"{"output":"x","exit_code":1}"#, "aborted", ""];
    let call = |output: &str| ToolCall { name: "read".into(), output: output.into(), ..ToolCall::default() };
    let mut session = Session { id: A.into(), ..Session::default() };
    session.transcript.opening = outputs.map(call).map(Step::Tool).into();
    let sandbox = Sandbox::default();
    Codex.write_sample(&Roots::under(&sandbox.home), &session).unwrap();
    assert_eq!(read(&sandbox, A).transcript, session.transcript);
    assert!(Codex.write_sample(&Roots::under(&sandbox.home), &session).is_err(), "it must not overwrite");
}
