//! A known secret stays masked wherever it is repeated, and an audit finds every session that contains it.

use std::fs;

use rethread_sandbox::{kiro_command, kiro_turn};
use serde_json::{Value, json};

use crate::agents::Client;
use crate::user::User;

const SECRET: &str = "Zq7mK2xV9pLw4Rt8";
const SESSION_ID: &str = "aaaaaaaa-0000-4000-8000-000000000001";
const CHILD_ID: &str = "bbbbbbbb-0000-4000-8000-000000000002";
const IDENTIFYING_PROMPT: &str = "Store this in the vault: DB_PASSWORD=Zq7mK2xV9pLw4Rt8";
const REPEATING_TURN: (&str, &str) = ("Try the login", "The walrus accepts Zq7mK2xV9pLw4Rt8.");

/// Writes a session whose first turn identifies the secret and whose second repeats it.
fn write_session(user: &User) {
    user.kiro(SESSION_ID, user.folder("shop"), &[(IDENTIFYING_PROMPT, "Stored."), REPEATING_TURN]);
}

/// Writes a subagent session or a fork of the session `SESSION_ID`.
fn write_child(user: &User, reason: &str, turn: (&str, &str)) {
    let metadata_path = user.kiro(CHILD_ID, user.folder("shop"), &[turn]).with_extension("json");
    let mut metadata: Value = serde_json::from_slice(&fs::read(&metadata_path).unwrap()).unwrap();
    metadata["parent_session_id"] = json!(SESSION_ID);
    metadata["session_created_reason"] = json!(reason);
    user.write(metadata_path, metadata.to_string());
}

fn delete_agent_files(user: &User, id: &str) {
    for extension in ["json", "jsonl"] {
        fs::remove_file(user.path(format!(".kiro/sessions/cli/{id}.{extension}"))).unwrap();
    }
}

/// Asserts that the repeat in the session `id` is masked in every output, and that no stored file has the secret.
#[track_caller]
fn assert_masked(user: &User, id: &str) {
    let export_directory = user.folder("../exports");
    let export_path = user.exits(0, &["export", id, "--dir", export_directory.to_str().unwrap()]).stdout;
    let mut client = Client::of(user, &["mcp", "--all-projects"]);
    for output in [
        user.exits(0, &["show", id]).stdout,
        user.exits(0, &["search", "walrus"]).stdout,
        fs::read_to_string(export_path.trim()).unwrap(),
        client.call("show", json!({"id": id})).unwrap(),
        client.call("context", json!({"id": id})).unwrap(),
    ] {
        assert!(output.contains("accepts [secret]") && !output.contains(SECRET), "{output}");
    }
    let holders = [user.holders(SECRET), user.holders(&SECRET.to_lowercase())].concat();
    let is_leak = |path: &&std::path::PathBuf| path.starts_with(user.path(".cache")) || path.ends_with("store.sqlite");
    assert_eq!(holders.iter().find(is_leak), None);
    assert!(user.ids(&["list", "--secrets", "--subagents"]).contains(&id.to_owned()));
}

#[test]
fn a_secret_that_only_tool_output_identifies_is_masked() {
    for is_indexed_first in [false, true] {
        let user = User::default();
        let log = user.kiro(SESSION_ID, "/shop", &[REPEATING_TURN]);
        if is_indexed_first {
            assert_eq!(user.found("walrus"), [SESSION_ID]);
        }
        user.append(log, kiro_turn("Inspect it", "") + &kiro_command("docker inspect db", IDENTIFYING_PROMPT));
        assert_masked(&user, SESSION_ID);
    }
}

#[test]
fn relatives_share_their_secrets_in_both_directions_and_in_any_order() {
    for reason in ["subagent", "rewind"] {
        for is_indexed_first in [false, true] {
            let (parent_knows, child_knows) = (User::default(), User::default());
            write_child(&parent_knows, reason, REPEATING_TURN);
            child_knows.kiro(SESSION_ID, "/shop", &[REPEATING_TURN]);
            if is_indexed_first {
                assert_eq!(parent_knows.found("walrus"), [CHILD_ID]);
                assert_eq!(child_knows.found("walrus"), [SESSION_ID]);
            }
            parent_knows.chat(SESSION_ID, IDENTIFYING_PROMPT);
            write_child(&child_knows, reason, (IDENTIFYING_PROMPT, "Stored."));
            assert_masked(&parent_knows, CHILD_ID);
            assert_masked(&child_knows, SESSION_ID);
        }
    }
}

#[test]
fn a_fork_stays_masked_after_its_parent_and_the_cache_are_deleted() {
    let user = User::default();
    user.chat(SESSION_ID, IDENTIFYING_PROMPT);
    write_child(&user, "rewind", REPEATING_TURN);
    user.exits(0, &["list"]);
    delete_agent_files(&user, SESSION_ID);
    fs::remove_dir_all(user.path(".cache")).unwrap();
    assert_masked(&user, CHILD_ID);
}

#[test]
fn redacting_the_identifying_turn_keeps_repeats_masked() {
    for extra_arguments in [&[][..], &["--source"]] {
        let user = User::default();
        write_session(&user);
        user.exits(0, &[&["redact", SESSION_ID, "--turn", "1", "--yes"], extra_arguments].concat());
        let id = &user.ids(&["list"])[0];
        user.append(format!(".kiro/sessions/cli/{id}.jsonl"), kiro_turn("Again", &format!("It is still {SECRET}")));
        assert_masked(&user, id);
    }
}

#[test]
fn a_session_of_some_turns_stays_masked_without_its_original() {
    for extra_arguments in [&[][..], &["--in", "claude", "--show-secrets"]] {
        let user = User::default();
        write_session(&user);
        let derived = user.json(&[&["resume", SESSION_ID, "--turns", "2"], extra_arguments].concat());
        delete_agent_files(&user, SESSION_ID);
        fs::remove_dir_all(user.path(".cache")).unwrap();
        assert_masked(&user, derived["full_id"].as_str().unwrap());
    }
}

#[test]
fn a_bundle_without_the_identifying_turn_is_masked_on_another_machine() {
    let (source, destination) = (User::default(), User::default());
    write_session(&source);
    source.exits(0, &["redact", SESSION_ID, "--turn", "1", "--yes"]);
    let bundle_path = source.path("bundle.json");
    source.exits(0, &["save", SESSION_ID, bundle_path.to_str().unwrap()]);
    destination.exits(0, &["restore", bundle_path.to_str().unwrap()]);
    assert_masked(&destination, SESSION_ID);
}

#[test]
fn a_synced_session_without_the_identifying_turn_is_masked() {
    let (mut source, mut destination) = (User::default(), User::default());
    let url = format!("sync.url = 'file://{}'", source.path("../remote").display());
    write_session(&source);
    source.exits(0, &["redact", SESSION_ID, "--turn", "1", "--yes"]);
    for user in [&mut source, &mut destination] {
        user.configure(&url);
        user.env.push(("RETHREAD_SYNC_PASSPHRASE", "correct horse".into()));
        user.exits(0, &["sync"]);
    }
    assert_masked(&destination, SESSION_ID);
}

#[test]
fn the_trash_masks_a_name_that_repeats_a_secret_from_tool_output() {
    let user = User::default();
    let log = user.chat(SESSION_ID, &format!("Why is {SECRET} refused?"));
    user.append(log, kiro_command("docker inspect db", IDENTIFYING_PROMPT));
    user.exits(0, &["delete", SESSION_ID, "--yes"]);
    assert_eq!(user.json(&["list", "--trash"])[0]["name"], "Why is [secret] refused?");
}

#[test]
fn a_search_for_a_secret_finds_its_sessions_and_masks_it() {
    let user = User::default();
    write_session(&user);
    user.chat("weak", "connect to postgres://app:letmein@db");
    user.chat("other", "API_KEY=a1B2c3D4e5F6g7H8");
    for query in [SECRET, &SECRET[..13], &format!("\"{SECRET}\"")] {
        let hits = user.json(&["search", query]);
        assert_eq!((hits.as_array().unwrap().len(), &hits[0]["full_id"]), (1, &json!(SESSION_ID)), "{query}");
        assert!(hits[0]["turn"] == 1 && !hits.to_string().contains(&SECRET[..13]), "{hits}");
    }
    assert_eq!(user.found("letmein"), ["weak"]);
}

#[test]
fn an_audit_reports_redacted_turns_and_the_parents_of_subagent_sessions() {
    let user = User::default();
    user.kiro("redacted", "/shop", &[("alpaca", "Done."), (IDENTIFYING_PROMPT, "Stored.")]);
    user.exits(0, &["redact", "redacted", "--turn", "2", "--yes"]);
    assert_eq!(user.json(&["search", SECRET])[0]["matched"], "redacted_turn");
    user.chat(SESSION_ID, "bison");
    write_child(&user, "subagent", (IDENTIFYING_PROMPT, "Stored."));
    let mut ids = user.ids(&["list", "--secrets"]);
    ids.sort();
    assert_eq!(ids, [SESSION_ID, "redacted"]);
}

#[test]
fn mcp_answers_a_correct_and_an_incorrect_guess_alike() {
    let user = User::default();
    write_session(&user);
    let mut client = Client::of(&user, &["mcp", "--all-projects"]);
    let answers = [SECRET, "Yp6nJ1wU8oKv3Qs7"].map(|guess| client.call("search", json!({"query": guess})).unwrap());
    assert_eq!(answers[0], answers[1]);
    assert!(answers[0].contains("Secrets are masked"), "{}", answers[0]);
}

/// Returns a Claude Code record of `role` whose message has `content`.
fn build_message(role: &str, content: Value) -> Value {
    json!({"type": role, "message": {"role": role, "content": content}})
}

/// Returns the records of an `Edit` call whose result has the metadata `tool_use_result`.
fn build_edit(tool_use_result: Value) -> Vec<Value> {
    let call = json!([{"type": "tool_use", "id": "call", "name": "Edit", "input": {"file_path": "/shop/.env"}}]);
    let mut result = build_message("user", json!([{"type": "tool_result", "tool_use_id": "call", "content": "ok"}]));
    result["toolUseResult"] = tool_use_result;
    vec![build_message("assistant", call), result]
}

/// Writes the Claude Code session `SESSION_ID`: `first_prompt`, then a turn with `records` and `reply`.
fn write_claude_session(user: &User, first_prompt: &str, records: Vec<Value>, reply: &str) {
    let mut chain = vec![
        build_message("user", json!(first_prompt)),
        build_message("assistant", json!("Done.")),
        build_message("user", json!("Change the port")),
    ];
    chain.extend(records);
    chain.push(build_message("assistant", json!(reply)));
    let mut log = String::new();
    for (index, mut record) in chain.into_iter().enumerate() {
        record["uuid"] = json!(format!("record-{index}"));
        record["parentUuid"] = json!(index.checked_sub(1).map(|parent| format!("record-{parent}")));
        record["sessionId"] = json!(SESSION_ID);
        record["cwd"] = json!(user.folder("shop"));
        record["timestamp"] = json!("2026-01-01T00:00:00Z");
        log += &format!("{record}\n");
    }
    user.write(format!(".claude/projects/shop/{SESSION_ID}.jsonl"), log);
}

#[test]
fn redacting_the_source_clears_file_snapshots_in_the_remaining_turns() {
    let user = User::default();
    let hunks = json!([{"oldStart": 1, "lines": [format!(" DB_PASSWORD={SECRET}"), "-PORT=1", "+PORT=2"]}]);
    let metadata = json!({
        "originalFile": SECRET, "originalFileContents": SECRET, "original_file": SECRET, "updated_file": SECRET,
        "structuredPatch": hunks, "gitDiff": {"patch": SECRET}, "bashEditDiff": {"files": [{"hunks": hunks}]},
    });
    write_claude_session(&user, IDENTIFYING_PROMPT, build_edit(metadata), "Changed.");
    user.exits(0, &["redact", SESSION_ID, "--turn", "1", "--source", "--yes"]);
    assert_eq!(user.holders(SECRET), [] as [std::path::PathBuf; 0]);
    assert!(!user.holders(r#""structuredPatch":[]"#).is_empty());
}

#[test]
fn hidden_text_is_audited_and_masks_repeats_but_is_never_output() {
    let text = format!("marmot\nDB_PASSWORD={SECRET}");
    let attachment = json!({"type": "file", "content": {"type": "text", "file": {"content": text}}});
    let cases = [
        vec![build_message("assistant", json!([{"type": "thinking", "thinking": text}]))],
        vec![json!({"type": "attachment", "attachment": attachment})],
        vec![build_message("user", json!(format!("<system-reminder>\n{text}\n</system-reminder>")))],
        build_edit(json!({"originalFile": text})),
        build_edit(json!({"structuredPatch": [{"lines": [" marmot", format!("-DB_PASSWORD={SECRET}")]}]})),
    ];
    for records in cases {
        let user = User::default();
        write_claude_session(&user, "Hello", records.clone(), "Changed.");
        let hit = &user.json(&["search", SECRET])[0];
        assert_eq!((&hit["matched"], &hit["turn"]), (&json!("hidden_text"), &json!(2)), "{records:?}");

        write_claude_session(&user, "Hello", records, REPEATING_TURN.1);
        assert_masked(&user, SESSION_ID);
        assert!(user.found("marmot").is_empty());
        assert!(!user.exits(0, &["show", SESSION_ID, "--tools", "--show-secrets", "--json"]).stdout.contains("marmot"));
    }
}

#[test]
fn a_file_that_gemini_attached_masks_repeats() {
    let user = User::default();
    let parts = ["Why does @.env fail?", "\n--- Content from referenced files ---", IDENTIFYING_PROMPT];
    let records = [
        json!({"sessionId": SESSION_ID, "projectHash": "0", "lastUpdated": "2026-01-01T00:00:00Z"}),
        json!({"id": "1", "type": "user", "content": parts.map(|text| json!({"text": text}))}),
        json!({"id": "2", "type": "gemini", "content": REPEATING_TURN.1}),
    ];
    let log = records.map(|record| format!("{record}\n")).concat();
    user.write(".gemini/tmp/shop/chats/session-2026-01-01T00-00-aaaaaaaa.jsonl", log);
    assert_masked(&user, SESSION_ID);
}

#[test]
fn an_audit_names_what_it_did_not_search() {
    let user = User::default();
    write_session(&user);
    user.chat("other", "alpaca");
    let assert_scope_is_named = || {
        for arguments in [&["search", SECRET][..], &["list", "--secrets"]] {
            let stderr = user.exits(0, arguments).stderr;
            assert!(stderr.contains("the trash, excluded sessions and the agents' prompt histories"), "{stderr}");
        }
    };
    assert_scope_is_named();
    user.exits(0, &["delete", SESSION_ID, "--yes"]);
    assert_scope_is_named();
    for query in ["alpaca", "bison"] {
        assert!(!user.exits(0, &["search", query]).stderr.contains("Not searched"));
    }
}

#[test]
fn a_truncation_marker_does_not_prevent_a_match() {
    let user = User::default();
    write_session(&user);
    for marker in ["…", "...", "*"] {
        for prefix in [SECRET, &SECRET[..13]] {
            assert_eq!(user.found(&format!("{prefix}{marker}")), [SESSION_ID], "{prefix}{marker}");
        }
    }
}

#[test]
fn a_search_for_a_secret_masks_it_in_unrelated_sessions() {
    let user = User::default();
    write_session(&user);
    user.chat("unrelated", &format!("Use {SECRET} to log in"));
    let hits = user.json(&["search", SECRET]);
    assert_eq!(hits[1]["name"], "Use [secret] to log in");
    assert_eq!(hits[1]["snippet"], "Use >>>[secret]<<< to log in Done.");
}

#[test]
fn a_repeat_stays_masked_after_the_agent_drops_the_identifying_turn() {
    let user = User::default();
    write_session(&user);
    user.exits(0, &["list"]);
    let store_paths = user.holders("context_hash");
    let read_store = || store_paths.iter().map(|path| fs::read(path).unwrap()).collect::<Vec<_>>();
    let stored_bytes = read_store();
    user.kiro(SESSION_ID, user.folder("shop"), &[REPEATING_TURN]);
    user.exits(0, &["list"]);
    assert!(!stored_bytes.is_empty() && read_store() == stored_bytes);
    assert_masked(&user, SESSION_ID);
}

#[test]
fn a_name_or_tag_that_repeats_a_secret_is_masked() {
    let user = User::default();
    write_session(&user);
    user.exits(0, &["rename", SESSION_ID, &format!("login {SECRET}")]);
    user.exits(0, &["tag", SESSION_ID, SECRET]);
    let session = &user.json(&["list"])[0];
    assert_eq!((&session["name"], &session["tags"]), (&json!("login [secret]"), &json!(["[secret]"])));
    assert!(!user.holders(SECRET).iter().any(|path| path.starts_with(user.path(".cache"))));
    user.exits(0, &["delete", SESSION_ID, "--yes"]);
    assert_eq!(user.json(&["list", "--trash"])[0]["name"], "login [secret]");
}
