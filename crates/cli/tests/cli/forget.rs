//! `delete`, `delete-topic`, `redact`, `cleanup`, `private`, `delete_dirs` and `purge`.

use std::fs;

use rethread_sandbox::{files_under, kiro_command, kiro_turn};
use serde_json::{Value, json};

use crate::bundles::{OLD, YOUNG, claude_chat, with_copies};
use crate::user::User;

const WORD: &str = "xylophonewombat";
const CHAT: &str = "cccccccc-0000-4000-8000-000000000001";
const OTHER: &str = "dddddddd-0000-4000-8000-000000000002";
const NOTHING: [&str; 0] = [];

/// Turns 1 and 3 are one topic, and turn 2 is another.
fn farmer() -> User {
    let user = User::default();
    let insurance = format!("Renew the {WORD} tractor insurance policy");
    let turns = [
        ("Shear the alpaca fleece before summer", "The alpaca fleece is sheared."),
        (&insurance, "The tractor insurance is renewed."),
        ("Wash the sheared alpaca fleece", "The alpaca fleece is washed."),
    ];
    user.kiro(CHAT, user.folder("farm"), &turns);
    user.kiro(OTHER, user.folder("farm2"), &[("bison", "Done.")]);
    user
}

/// Our files that have the word, also those that are packed.
pub fn our_holders(user: &User, word: &str) -> Vec<String> {
    let mut files: Vec<_> =
        [".cache", ".local/share/rethread"].iter().flat_map(|it| files_under(&user.path(it))).collect();
    files.retain(|file| {
        let bytes = fs::read(file).unwrap();
        String::from_utf8_lossy(&rethread_sandbox::unpacked(bytes)).contains(word)
    });
    files.iter().map(|file| file.display().to_string()).collect()
}

fn prompts(user: &User, id: &str) -> Vec<Value> {
    user.json(&["show", id])["transcript"].as_array().unwrap().iter().map(|turn| turn["prompt"].clone()).collect()
}

#[test]
fn a_deleted_session_comes_back_by_undo_or_from_the_trash() {
    let user = farmer();
    let before = user.agents_data();
    user.exits(1, &["delete", CHAT]);
    user.exits(0, &["delete", CHAT, "--dry-run"]);
    user.exits(1, &["delete", CHAT, "ffffffff", "--yes"]);
    assert_eq!(user.agents_data(), before);
    user.exits(0, &["delete", CHAT, "--yes"]);
    assert_eq!((user.ids(&["list"]), user.ids(&["list", "--trash"])), (vec![OTHER.into()], vec![CHAT.into()]));
    user.exits(0, &["undo", "--yes"]);
    assert_eq!((user.agents_data(), user.ids(&["list", "--trash"])), (before, vec![]));
    user.exits(0, &["delete", CHAT, OTHER, "--yes"]);
    assert_eq!(user.ids(&["list"]), NOTHING);
    assert_eq!(user.json(&["restore", CHAT])["turns"], 3);
}

#[test]
fn every_fixture_session_can_be_deleted_and_brought_back() {
    for fixture in ["kiro", "claude-code", "codex", "gemini"] {
        let user = User::with(fixture);
        let listed = user.ids(&["list", "--subagents"]);
        user.exits(0, &[&["delete", "--yes"], &listed.iter().map(String::as_str).collect::<Vec<_>>()[..]].concat());
        assert_eq!(user.ids(&["list", "--subagents"]), NOTHING, "{fixture}");
        user.exits(0, &["undo", "--yes"]);
        assert_eq!(user.ids(&["list", "--subagents"]), listed, "{fixture}");
    }
}

#[test]
fn erasing_takes_labels_digests_the_trash_and_undo_data_and_spares_the_others() {
    let user = farmer();
    user.exits(0, &["rename", CHAT, WORD]);
    user.exits(0, &["context", CHAT, "--local"]);
    user.exits(0, &["delete", CHAT, OTHER, "--yes"]);
    assert_ne!(our_holders(&user, WORD), NOTHING);
    assert!(user.exits(0, &["delete", CHAT, "--permanent", "--yes"]).stdout.contains("loses its undo data"));
    assert_eq!((user.holders(WORD), our_holders(&user, WORD)), (vec![], vec![]));
    user.exits(1, &["undo", "--yes"]);
    assert_eq!(user.json(&["restore", OTHER])["turns"], 1);
}

#[test]
fn a_session_that_is_only_kept_goes_to_the_trash_or_for_good_with_its_prompt_history() {
    let (user, files) = with_copies();
    user.write(".claude/history.jsonl", format!("{}\n", json!({"display": "alpaca", "sessionId": OLD})));
    fs::remove_file(&files[0]).unwrap();
    user.exits(0, &["delete", OLD, "--yes"]);
    assert_eq!((user.ids(&["list"]), user.ids(&["list", "--trash"])), (vec![YOUNG.into()], vec![OLD.into()]));
    user.exits(0, &["undo", "--yes"]);
    assert!(user.exits(0, &["delete", OLD, "--permanent", "--yes"]).stdout.contains("[only copy]"));
    assert_eq!((user.holders("alpaca"), our_holders(&user, "alpaca")), (vec![], vec![]));
    assert_ne!(our_holders(&user, "bison"), NOTHING);
}

#[test]
fn deleting_an_old_session_is_not_taken_for_its_expiry() {
    let (user, _) = with_copies();
    user.exits(0, &["delete", OLD, "--yes"]);
    assert_eq!((user.ids(&["list"]), user.ids(&["list", "--trash"])), (vec![YOUNG.into()], vec![OLD.into()]));
}

#[test]
fn deleting_a_topic_is_one_operation_and_the_labels_carry_over() {
    let user = farmer();
    user.exits(0, &["rename", CHAT, "Wool"]);
    user.exits(0, &["tag", CHAT, "mine"]);
    let before = user.agents_data();
    let rest = user.json(&["delete-topic", CHAT, "--topic", "2", "--yes"]);
    assert_eq!((&rest["name"], &rest["tags"], &rest["turns"]), (&json!("Wool"), &json!(["mine"]), &json!(2)));
    assert_eq!(user.found(WORD), NOTHING);
    user.exits(1, &["delete-topic", rest["full_id"].as_str().unwrap(), "--topic", "1", "--yes"]);
    user.exits(0, &["undo", "--yes"]);
    assert_eq!(user.agents_data(), before);
}

#[test]
fn a_redacted_turn_keeps_its_number_and_reaches_nothing_that_we_write() {
    let user = farmer();
    let earlier = user.json(&["resume", CHAT, "--turns", "2,3", "--in", "claude"])["full_id"].clone();
    user.configure("semantic.model = 'none'\nkeep.agents = ['kiro', 'claude']");
    user.exits(0, &["enrich", "--local"]);
    let before = user.agents_data();
    user.exits(1, &["redact", CHAT, "--turn", "4", "--yes"]);
    user.exits(0, &["redact", CHAT, "--turn", "2", "--yes"]);
    assert_eq!((our_holders(&user, WORD), user.agents_data()), (vec![], before));
    user.append(format!(".kiro/sessions/cli/{CHAT}.jsonl"), kiro_turn("Spin it", "Spun."));
    user.exits(0, &["enrich", "--local"]);
    assert_eq!(
        (&prompts(&user, CHAT)[1], &prompts(&user, earlier.as_str().unwrap())[0]),
        (&json!("[redacted]"), &json!("[redacted]"))
    );
    let saved = fs::read_to_string(user.json(&["save", CHAT])["path"].as_str().unwrap()).unwrap();
    assert!(saved.contains("\"partial\":true") && saved.contains("Spin it") && !saved.contains(WORD));
    let carried = user.json(&["resume", CHAT, "--in", "codex"]);
    assert_eq!(prompts(&user, carried["full_id"].as_str().unwrap()).len(), 3);
    assert_eq!(user.found(WORD), NOTHING);
    user.exits(0, &["delete", CHAT, "--yes"]);
    assert_eq!(our_holders(&user, WORD), NOTHING);
    assert_eq!(user.json(&["restore", CHAT])["turns"], 3);
}

#[test]
fn redacting_at_the_source_replaces_the_session_for_good() {
    let user = farmer();
    user.exits(0, &["tag", CHAT, "mine"]);
    let rest = user.json(&["redact", CHAT, "--turn", "2", "--source", "--yes"]);
    assert_eq!((&rest["turns"], &rest["tags"], user.holders(WORD)), (&json!(2), &json!(["mine"]), vec![]));
    user.exits(1, &["undo", "1", "--yes"]);
    assert_eq!(user.json(&["redact", OTHER, "--turn", "1", "--source", "--yes"]), Value::Null);
    assert_eq!(user.ids(&["list"]), [rest["full_id"].as_str().unwrap()]);
}

#[test]
fn delete_dirs_asks_takes_whole_components_logs_ids_and_spares_a_dry_run() {
    let user = farmer();
    assert!(user.exits(1, &["config", "privacy.delete_dirs", "~/farm"]).stderr.contains(&CHAT[..8]));
    user.exits(0, &["config", "privacy.delete_dirs", "farm", "--yes"]);
    assert_eq!((user.ids(&["list"]), user.holders(WORD)), (vec![OTHER.into()], vec![]));
    user.kiro(OLD, user.folder("farm/barn"), &[(WORD, "Done.")]);
    user.exits(0, &["delete", OTHER, "--dry-run"]);
    assert_ne!(user.holders(WORD).len(), 0);
    assert!(user.json(&["history"])[0]["summary"].as_str().unwrap().contains(OLD));
    assert_eq!(user.holders(WORD).len(), 0);
    user.exits(1, &["migrate", "--old", "~/farm2", "--new", "~/farm", "--yes"]);
}

#[test]
fn an_empty_value_in_delete_dirs_is_not_the_home() {
    let user = farmer();
    let before = user.agents_data();
    user.configure("privacy.delete_dirs = ['', ' ']");
    user.run(&["list"]);
    assert_eq!(
        user.contents(".kiro").len(),
        before.keys().filter(|path| path.to_string_lossy().contains(".kiro")).count()
    );
}

#[test]
fn an_exclusion_follows_its_sessions_through_a_relink() {
    let user = User::default();
    user.kiro(CHAT, user.folder("old/secret"), &[(WORD, "Done.")]);
    user.kiro(OTHER, user.folder("old"), &[("bison", "Done.")]);
    user.configure("privacy.exclude_dirs = ['~/old/secret']");
    fs::rename(user.path("old"), user.path("new")).unwrap();
    user.exits(0, &["relink", "--old", "~/old", "--new", "~/new", "--yes"]);
    assert_eq!((user.ids(&["list"]), our_holders(&user, WORD)), (vec![OTHER.into()], vec![]));
    user.configure("");
    assert_eq!(user.json(&["show", CHAT])["dir"], json!(user.path("new/secret")));
}

#[test]
fn purging_all_names_the_only_copies_and_asks() {
    let (user, files) = with_copies();
    fs::remove_file(&files[0]).unwrap();
    user.exits(0, &["config", "privacy.purge"]);
    assert!(user.exits(1, &["config", "privacy.purge", "--all"]).stderr.contains("alpaca"));
    assert_eq!(user.found("alpaca"), [OLD]);
    user.exits(0, &["config", "privacy.purge", "--all", "--yes"]);
    assert_eq!((our_holders(&user, "alpaca"), our_holders(&user, "bison")), (vec![], vec![]));
    assert_eq!(user.ids(&["list"]), [YOUNG]);
}

#[test]
fn cleanup_spares_what_is_labelled_and_can_be_undone() {
    let user = User::default();
    claude_chat(&user, OLD, "alpaca", 0);
    claude_chat(&user, YOUNG, "bison", 0);
    user.kiro(CHAT, "/app", &[]);
    user.exits(0, &["tag", YOUNG, "mine"]);
    let suggested = user.json(&["cleanup", "--yes"]);
    let ids = |group: &str| Vec::from_iter(suggested[group].as_array().unwrap().iter().map(|it| it["full_id"].clone()));
    assert_eq!((ids("empty"), ids("stale"), ids("fully_derived")), (vec![json!(CHAT)], vec![json!(OLD)], vec![]));
    assert!(suggested["stale"][0]["bytes"].as_u64() > Some(100));
    user.exits(0, &["cleanup"]);
    assert_eq!(user.ids(&["list"]).len(), 3);
    user.exits(0, &["cleanup", "--yes"]);
    assert_eq!(user.ids(&["list"]), [OLD, YOUNG], "only the empty session is preselected");
    user.exits(0, &["undo", "--yes"]);
    assert_eq!(user.ids(&["list"]).len(), 3);
}

#[test]
fn cleanup_suggests_a_session_once_every_turn_goes_on_elsewhere() {
    let user = farmer();
    let state = user.path(format!(".kiro/sessions/cli/{CHAT}.json"));
    fs::write(&state, fs::read_to_string(&state).unwrap().replace("2026-12-01", "2025-12-01")).unwrap();
    let derived = || user.json(&["cleanup"])["fully_derived"].as_array().unwrap().len();
    user.exits(0, &["resume", CHAT, "--turns", "1,3", "--print"]);
    assert_eq!(derived(), 0);
    let last = user.json(&["resume", CHAT, "--turns", "2", "--print"]);
    assert_eq!(derived(), 1);
    user.exits(0, &["delete", last["full_id"].as_str().unwrap(), "--yes"]);
    assert_eq!(derived(), 0);
}

#[test]
fn a_private_chat_is_erased_however_it_ends_and_its_files_are_kept() {
    for ending in ["exit 1", "kill -TERM $PPID", "kill -KILL $PPID"] {
        let user = User::default();
        let log = claude_chat(&user, OLD, "bison", 0).with_file_name(format!("{CHAT}.jsonl"));
        let message = json!({"role": "user", "content": "%s%s"});
        let record = json!({"type": "user", "uuid": "u", "sessionId": CHAT, "cwd": "%s", "message": message});
        let (start, end) = WORD.split_at(5);
        let write = format!("printf '{record}\\n' \"$PWD\" {start} {end} > '{}'", log.display());
        user.install("claude", &format!("{write}\necho kept > notes.txt\n{ending}"));
        user.command(&["private"]).output().unwrap();
        assert_eq!(
            (user.ids(&["list"]), user.holders(WORD), log.exists()),
            (vec![OLD.into()], vec![], false),
            "{ending}"
        );
        assert_eq!(files_under(&user.path(".local/share/rethread/private-files")).len(), 1, "{ending}");
        assert_eq!(user.json(&["history"]), json!([]));
    }
}

#[test]
fn an_erasure_goes_on_when_nobody_reads_its_plan() {
    let user = User::default();
    let journal = user.chat("a", "alpaca");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ended = user.command(&["delete", "a", "--permanent", "--yes"]).stdout(writer).output().unwrap();
    assert!(ended.status.success() && !journal.exists());
}

/// Leaves only our kept copy of it.
pub fn keep_only(user: &User, id: &str) {
    user.exits(0, &["delete", id, "--yes"]);
    let [trash, kept] = ["trash", "kept"].map(|it| user.folder(format!(".local/share/rethread/bundles/{it}/kiro")));
    files_under(&trash).iter().for_each(|file| fs::rename(file, kept.join(file.file_name().unwrap())).unwrap());
}

#[test]
fn a_redaction_takes_one_turn_of_two_alike_and_the_others_keep_their_numbers() {
    for is_kept in [false, true] {
        let user = User::default();
        let turns = ["alpaca", "continue", "continue", "camel", "dingo"].map(|prompt| (prompt, "Done."));
        let journal = user.kiro(CHAT, user.folder("farm"), &turns);
        let with_id = |(number, line): (usize, &str)| {
            line.replacen(r#""data":{"#, &format!(r#""data":{{"message_id":"{number}","#), 1) + "\n"
        };
        fs::write(&journal, fs::read_to_string(&journal).unwrap().lines().enumerate().map(with_id).collect::<String>())
            .unwrap();
        user.kiro(OTHER, user.folder("farm"), &[("please continue with it", "Done.")]);
        if is_kept {
            keep_only(&user, CHAT);
        }
        user.exits(0, &["delete", OTHER, "--yes"]);
        for turn in ["2", "4"] {
            user.exits(0, &["redact", CHAT, "--turn", turn, "--yes"]);
        }
        assert_eq!(prompts(&user, CHAT), ["alpaca", "[redacted]", "continue", "[redacted]", "dingo"]);
        user.exits(0, &["undo", "--yes"]);
    }
}

#[test]
fn a_redaction_reaches_the_trash_and_the_copies_of_a_replaced_session() {
    let user = farmer();
    user.exits(0, &["resume", CHAT, "--in", "claude", "--print"]);
    let rest = user.json(&["delete-topic", CHAT, "--topic", "1", "--yes"])["full_id"].as_str().unwrap().to_owned();
    assert!(user.exits(0, &["redact", &rest, "--turn", "1", "--yes"]).stdout.contains("(in the trash)"));
    user.exits(0, &["restore", CHAT]);
    assert_eq!((user.found(WORD), our_holders(&user, WORD)), (vec![], vec![]));
}

#[test]
fn a_secret_that_a_tool_showed_is_masked_where_the_answer_repeats_it() {
    let (user, secret) = (User::default(), "Xk29fjq0Lm3z");
    let journal = user.chat(CHAT, "look at the settings");
    let rest =
        kiro_command("cat .env", &format!("DB_PASSWORD={secret}")) + &kiro_turn("and?", &format!("Use {secret}"));
    user.append(journal, rest);
    assert!(user.exits(0, &["show", CHAT, "--turn", "2"]).stdout.contains("Use [secret]"));
    assert_eq!((user.found(secret), our_holders(&user, secret)), (vec![CHAT.to_owned()], vec![]));
}

#[test]
fn an_exclusion_erases_undo_data_and_asks_before_an_only_copy_goes() {
    let user = farmer();
    user.exits(0, &["resume", CHAT, "--turns", "2", "--print"]);
    user.exits(0, &["delete", CHAT, "--yes"]);
    assert!(user.exits(3, &["config", "privacy.exclude_dirs", "farm"]).stderr.contains(CHAT));
    user.exits(0, &["config", "privacy.exclude_dirs", "farm2", "--yes"]);
    assert!(our_holders(&user, WORD).iter().any(|file| file.contains("/trash/")));
    user.exits(0, &["config", "privacy.exclude_dirs", "farm", "--yes"]);
    assert_eq!(our_holders(&user, WORD), NOTHING);
}

#[test]
fn undo_puts_nothing_into_a_folder_whose_sessions_are_erased() {
    let user = farmer();
    user.exits(0, &["migrate", "--old", "farm", "--new", "farm2", "--yes"]);
    user.exits(0, &["config", "privacy.delete_dirs", "farm", "--yes"]);
    assert!(user.exits(1, &["undo", "--yes"]).stderr.contains("privacy.delete_dirs"));
    assert_eq!(user.found(WORD), [CHAT]);
}

#[test]
fn an_erasure_that_cannot_run_leaves_our_own_data_too() {
    let user = farmer();
    user.exits(0, &["tag", CHAT, "wool"]);
    let set_mode =
        |mode| fs::set_permissions(user.path(".kiro/sessions/cli"), std::os::unix::fs::PermissionsExt::from_mode(mode));
    set_mode(0o500).unwrap();
    let refused = user.run(&["delete", CHAT, "--permanent", "--yes"]);
    set_mode(0o700).unwrap();
    assert!(refused.stderr.contains("read-only"), "{refused:?}");
    assert_eq!(user.ids(&["list", "--tag", "wool"]), [CHAT]);
}

#[test]
fn prompts_and_notes_without_a_transcript_are_erased_with_their_folder() {
    let user = User::default();
    claude_chat(&user, YOUNG, "bison", 1);
    let typed =
        |id: &str, dir: &str, text: &str| json!({"display": text, "project": dir, "sessionId": id}).to_string() + "\n";
    let scratch = user.folder("scratch").display().to_string();
    user.write(".claude/history.jsonl", typed(OLD, &scratch, WORD) + &typed(YOUNG, &scratch, "moved away since"));
    user.exits(0, &["config", "privacy.delete_dirs", "scratch", "--yes"]);
    assert_eq!((user.holders(WORD).len(), user.holders("moved away").len()), (0, 1));
    let script = format!(
        r#"PATH=/usr/bin:/bin; notes=$HOME/.claude/projects/$(printf %s "$PWD" | tr -c A-Za-z0-9 -)/memory; mkdir -p $notes
           echo {WORD} >$notes/MEMORY.md; echo '{}' | sed "s,HERE,$PWD," >>$HOME/.claude/history.jsonl; rmdir "$PWD""#,
        typed(CHAT, "HERE", WORD).trim()
    );
    user.install("claude", &script);
    user.exits(0, &["private", "--agent", "claude"]);
    assert_eq!(user.holders(WORD).len(), 0);
}
