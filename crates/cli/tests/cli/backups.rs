//! Backups only ever gain turns, and none expires unless the user deleted its session.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rethread_sandbox::files_under;
use serde_json::{Value, json};

use crate::forget::our_holders;
use crate::user::User;

pub const SESSION: &str = "aaaaaaaa-0000-4000-8000-000000000001";
pub const OTHER: &str = "bbbbbbbb-0000-4000-8000-000000000002";
const THIRD: &str = "cccccccc-0000-4000-8000-000000000003";
const PROMPTS: [&str; 3] = ["alpaca one", "bison two", "coyote three"];
const NO_IDS: [&str; 0] = [];
const BUNDLES: &str = ".local/share/rethread/bundles";

pub fn create_user() -> User {
    let user = User::default();
    user.configure("semantic.model = 'none'");
    user
}

/// Writes a Claude Code log in `~/shop` with one turn for each of `prompts`, last modified `age_days` ago.
pub fn write_log(user: &User, id: &str, prompts: &[&str], age_days: u64) -> PathBuf {
    let mut content = String::new();
    let mut parent = Value::Null;
    for prompt in prompts {
        for (role, text) in [("user", json!(prompt)), ("assistant", json!([{"type": "text", "text": "Done."}]))] {
            let uuid = json!(format!("{role} {prompt}"));
            let record = json!({
                "type": role, "uuid": uuid, "parentUuid": parent, "sessionId": id, "cwd": user.folder("shop"),
                "timestamp": "2026-01-01T00:00:00Z", "message": {"role": role, "content": text},
            });
            content += &format!("{record}\n");
            parent = uuid;
        }
    }
    let project =
        user.path("shop").to_string_lossy().replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    let path = user.write(format!(".claude/projects/{project}/{id}.jsonl"), content);
    set_age(&path, age_days);
    path
}

fn set_age(path: &PathBuf, age_days: u64) {
    let age = Duration::from_secs(age_days * 86_400 + 3_600);
    fs::File::open(path).unwrap().set_modified(SystemTime::now() - age).unwrap();
}

pub fn back_up(user: &User) -> u64 {
    user.json(&["enrich", "--local"])["copied"].as_u64().unwrap()
}

fn list_finding_kinds(user: &User) -> Vec<String> {
    let findings: Vec<Value> = serde_json::from_str(&user.run(&["doctor", "--json"]).stdout).unwrap();
    findings.iter().map(|finding| finding["kind"].as_str().unwrap().to_owned()).collect()
}

/// Restores everything in the trash, and returns whether a search then finds `word`.
fn is_recoverable(user: &User, word: &str) -> bool {
    for id in user.ids(&["list", "--trash"]) {
        user.exits(0, &["restore", &id]);
    }
    !user.found(word).is_empty()
}

#[test]
fn a_log_that_loses_turns_leaves_an_earlier_version() {
    for (prompts, renews_backup) in [(&PROMPTS[..1], true), (&PROMPTS[..1], false), (&["dingo"][..], true)] {
        let user = create_user();
        write_log(&user, SESSION, &PROMPTS, 5);
        back_up(&user);
        let log = write_log(&user, SESSION, prompts, 1);
        let content = fs::read(&log).unwrap();
        if renews_backup {
            assert_eq!(back_up(&user), 1);
        }
        let trash = user.json(&["list", "--trash"]);
        assert!(trash[0]["full_id"].as_str().unwrap().starts_with(&format!("{SESSION}@")), "{trash}");
        assert_eq!((&trash[0]["turns"], list_finding_kinds(&user)), (&json!(3), vec!["vanished".to_owned()]));
        let restored = user.json(&["restore", SESSION]);
        assert_eq!((&restored["turns"], &restored["parent"]), (&json!(3), &json!(SESSION)));
        assert_eq!(user.json(&["restore", SESSION])["full_id"], restored["full_id"], "it is written once");
        assert_eq!((fs::read(&log).unwrap(), list_finding_kinds(&user)), (content, vec![]));
    }
}

#[test]
fn a_log_that_grows_leaves_one_backup() {
    let user = create_user();
    for count in 1..=3 {
        write_log(&user, SESSION, &PROMPTS[..count], 1);
        assert_eq!(back_up(&user), 1);
    }
    assert_eq!((files_under(&user.path(BUNDLES)).len(), user.ids(&["list", "--trash"])), (1, vec![]));
}

#[test]
fn an_emptied_or_garbled_log_is_not_overwritten_and_its_turns_come_back() {
    for content in ["", "\0\0\0\0", "{\"type\":\"summary\",\"summary\":\"x\"}\n"] {
        let user = create_user();
        let log = write_log(&user, SESSION, &PROMPTS, 5);
        back_up(&user);
        fs::write(&log, content).unwrap();
        user.run(&["enrich", "--local"]);
        assert!(is_recoverable(&user, "bison"), "{content:?}");
        let restored = user.json(&["restore", SESSION]);
        assert_eq!((&restored["turns"], &restored["kept"]), (&json!(3), &json!(false)), "{content:?}");
        assert_eq!(fs::read_to_string(&log).unwrap(), content);
    }
}

#[test]
fn a_new_session_under_the_id_of_an_only_copy_does_not_replace_it() {
    let user = create_user();
    let log = write_log(&user, SESSION, &PROMPTS, 40);
    back_up(&user);
    fs::remove_file(log).unwrap();
    assert_eq!(user.json(&["show", SESSION])["kept"], true);
    write_log(&user, SESSION, &["dingo"], 0);
    back_up(&user);
    assert!(is_recoverable(&user, "bison") && is_recoverable(&user, "dingo"));
}

#[test]
fn an_earlier_version_is_deleted_alone_or_with_its_session_and_follows_a_redaction() {
    let create_version = || {
        let user = create_user();
        write_log(&user, SESSION, &PROMPTS, 5);
        back_up(&user);
        write_log(&user, SESSION, &PROMPTS[..2], 1);
        let version_id = user.ids(&["list", "--trash"]).remove(0);
        (user, version_id)
    };
    let (user, version_id) = create_version();
    user.exits(0, &["delete", &version_id, "--yes"]);
    assert_eq!((user.ids(&["list", "--trash"]), list_finding_kinds(&user)), (vec![version_id.clone()], vec![]));
    user.exits(0, &["delete", &version_id, "--permanent", "--yes"]);
    assert_eq!((our_holders(&user, "coyote"), user.found("bison")), (vec![], vec![SESSION.to_owned()]));

    let (user, _) = create_version();
    assert!(user.exits(0, &["delete", SESSION, "--permanent", "--yes"]).stdout.contains("[earlier version]"));
    assert_eq!(our_holders(&user, "coyote"), NO_IDS);

    let (user, _) = create_version();
    user.exits(0, &["redact", SESSION, "--turn", "2", "--source", "--yes"]);
    assert_eq!(our_holders(&user, "bison"), NO_IDS);
    assert!(is_recoverable(&user, "coyote"));
}

#[test]
fn sessions_that_vanish_together_stay_listed_until_they_are_settled() {
    let user = create_user();
    write_log(&user, SESSION, &PROMPTS, 2);
    write_log(&user, OTHER, &["dingo"], 3);
    back_up(&user);
    fs::remove_dir_all(user.path(".claude")).unwrap();
    write_log(&user, THIRD, &["emu"], 0);
    assert_eq!((user.ids(&["list"]).len(), user.ids(&["list", "--trash"])), (3, vec![]));
    let report = user.exits(3, &["doctor"]).stdout;
    assert!(report.contains("rethread restore") && report.contains("rethread delete"), "{report}");
    user.exits(0, &["restore", SESSION]);
    user.exits(0, &["delete", OTHER, "--yes"]);
    assert_eq!(list_finding_kinds(&user), NO_IDS);
}

#[test]
fn a_session_that_vanishes_alone_does_not_expire_until_the_user_deletes_it() {
    let user = create_user();
    let log = write_log(&user, SESSION, &PROMPTS, 2);
    back_up(&user);
    fs::remove_file(log).unwrap();
    assert_eq!((user.ids(&["list"]), list_finding_kinds(&user)), (vec![], vec!["vanished".to_owned()]));
    let age_bundles = || files_under(&user.path(BUNDLES)).iter().for_each(|path| set_age(path, 400));
    age_bundles();
    assert_eq!(user.ids(&["list", "--trash"]), [SESSION]);
    user.exits(0, &["delete", SESSION, "--yes"]);
    assert_eq!((user.ids(&["list", "--trash"]), list_finding_kinds(&user)), (vec![SESSION.to_owned()], vec![]));
    age_bundles();
    assert_eq!((user.ids(&["list", "--trash"]), our_holders(&user, "bison")), (vec![], vec![]));
}

#[test]
fn what_release_1_moved_to_the_trash_by_itself_does_not_expire() {
    let user = create_user();
    let log = write_log(&user, SESSION, &PROMPTS, 2);
    back_up(&user);
    fs::remove_file(log).unwrap();
    fs::rename(user.path(format!("{BUNDLES}/spare")), user.path(format!("{BUNDLES}/trash"))).unwrap();
    _ = fs::remove_file(user.path(".local/share/rethread/maintenance.json"));
    files_under(&user.path(BUNDLES)).iter().for_each(|path| set_age(path, 40));
    assert_eq!(user.ids(&["list", "--trash"]), [SESSION]);
}

#[test]
fn a_vanished_session_is_judged_by_the_retention_when_it_was_last_seen() {
    for (settings_before, settings_after, is_listed) in [
        ("{}", r#"{"cleanupPeriodDays": 3650}"#, true),
        (r#"{"cleanupPeriodDays": 3650}"#, "{}", true),
        (r#"{"cleanupPeriodDays": 3650}"#, r#"{"cleanupPeriodDays": 3650}"#, false),
    ] {
        let user = create_user();
        let log = write_log(&user, SESSION, &PROMPTS, 40);
        user.write(".claude/settings.json", settings_before);
        back_up(&user);
        fs::remove_file(log).unwrap();
        user.write(".claude/settings.json", settings_after);
        assert_eq!(!user.ids(&["list"]).is_empty(), is_listed, "{settings_before} then {settings_after}");
    }
}

#[test]
fn a_damaged_backup_is_reported_and_written_again() {
    let user = create_user();
    let log = write_log(&user, SESSION, &PROMPTS, 40);
    back_up(&user);
    let backup = files_under(&user.path(BUNDLES)).remove(0);
    let mut content = fs::read(&backup).unwrap();
    let middle = content.len() / 2;
    content[middle] ^= 0xff;
    fs::write(&backup, content).unwrap();
    assert_eq!(list_finding_kinds(&user), ["damaged"]);
    assert_eq!((back_up(&user), list_finding_kinds(&user)), (1, vec![]));
    fs::remove_file(log).unwrap();
    assert_eq!(user.found("bison"), [SESSION]);
}

#[test]
fn side_files_of_any_name_and_size_leave_the_backup_restorable() {
    let user = create_user();
    let log = write_log(&user, SESSION, &PROMPTS, 40);
    let results = log.with_extension("").join("tool-results");
    let side_files = [(results.join("functions.Bash:0.txt"), vec![b'a'; 9]), (results.join(r"a\b.txt"), vec![0; 999])];
    for (path, content) in &side_files {
        user.write(path, content);
    }
    fs::File::create(results.join("huge.txt")).unwrap().set_len(3 << 30).unwrap();
    assert!(user.exits(0, &["enrich", "--local"]).stderr.contains("huge.txt"));
    fs::remove_dir_all(log.parent().unwrap()).unwrap();
    assert!(user.exits(0, &["restore", SESSION]).stderr.contains("huge.txt"));
    for (path, content) in &side_files {
        assert_eq!(&fs::read(path).unwrap(), content);
    }
}

#[test]
fn an_agent_that_leaves_keep_agents_loses_only_redundant_backups() {
    let user = create_user();
    write_log(&user, SESSION, &PROMPTS, 5);
    write_log(&user, OTHER, &["dingo"], 5);
    back_up(&user);
    write_log(&user, SESSION, &PROMPTS[..1], 1);
    user.configure("semantic.model = 'none'\nkeep.agents = []");
    back_up(&user);
    assert_eq!(files_under(&user.path(BUNDLES)).len(), 1);
    assert!(is_recoverable(&user, "bison"));
}

#[test]
fn an_exclusion_keeps_the_turns_that_only_the_backup_has() {
    let user = create_user();
    write_log(&user, SESSION, &PROMPTS, 5);
    back_up(&user);
    write_log(&user, SESSION, &PROMPTS[..1], 1);
    user.configure("privacy.exclude_dirs = ['~/shop']");
    assert!(user.exits(0, &["list"]).stderr.contains("only copy"));
    assert_eq!((user.ids(&["list", "--trash"]), list_finding_kinds(&user)), (vec![], vec!["privacy-rule".to_owned()]));
    user.configure("");
    assert!(is_recoverable(&user, "bison"));
}

#[test]
fn a_session_that_no_worker_has_backed_up_starts_one() {
    let user = create_user();
    write_log(&user, SESSION, &PROMPTS, 5);
    user.exits(0, &["list"]);
    assert!(user.command(&["list"]).env("RETHREAD_BACKGROUND", "1").output().unwrap().status.success());
    let deadline = SystemTime::now() + Duration::from_secs(120);
    while !user.path(".cache/rethread/backup-status.json").exists() {
        assert!(SystemTime::now() < deadline, "no worker has finished its backups within 120 s");
        std::thread::sleep(Duration::from_millis(50));
    }
    assert_eq!(back_up(&user), 0);
}

#[test]
fn a_backup_keeps_a_side_file_that_the_agent_deletes() {
    let user = create_user();
    let log = write_log(&user, SESSION, &PROMPTS[..2], 41);
    let side_file = user.write(log.with_extension("").join("tool-results/call.txt"), "output");
    back_up(&user);
    fs::remove_file(&side_file).unwrap();
    write_log(&user, SESSION, &PROMPTS, 40);
    back_up(&user);
    fs::remove_file(log).unwrap();
    assert_eq!(user.json(&["restore", SESSION])["turns"], 3);
    assert_eq!(fs::read_to_string(side_file).unwrap(), "output");
}

#[test]
fn undoing_a_restoration_returns_the_session_to_where_it_was() {
    let user = create_user();
    let log = write_log(&user, SESSION, &PROMPTS, 40);
    write_log(&user, OTHER, &["dingo"], 1);
    back_up(&user);
    fs::remove_file(log).unwrap();
    user.exits(0, &["restore", SESSION]);
    back_up(&user);
    files_under(&user.path(".claude")).iter().for_each(|path| set_age(path, 0));
    user.exits(0, &["undo", "--yes"]);
    assert_eq!(user.json(&["show", SESSION])["kept"], true);
    user.exits(0, &["delete", OTHER, "--yes"]);
    user.exits(0, &["restore", OTHER]);
    files_under(&user.path(".claude")).iter().for_each(|path| set_age(path, 0));
    user.exits(0, &["undo", "--yes"]);
    user.exits(0, &["undo", "--yes"]);
    assert_eq!((user.found("dingo"), list_finding_kinds(&user)), (vec![OTHER.to_owned()], vec![]));
}

#[test]
fn a_redaction_leaves_a_version_without_the_turn_unchanged() {
    let user = create_user();
    write_log(&user, SESSION, &PROMPTS, 5);
    back_up(&user);
    write_log(&user, SESSION, &["dingo", "emu"], 1);
    back_up(&user);
    let before = user.contents(&format!("{BUNDLES}/versions"));
    user.exits(0, &["redact", SESSION, "--turn", "2", "--yes"]);
    assert_eq!((before.len(), user.contents(&format!("{BUNDLES}/versions"))), (1, before.clone()));
}

#[test]
fn a_session_still_has_a_backup_after_an_undone_deletion_or_a_source_redaction() {
    let commands: [&[&[&str]]; 2] = [
        &[&["delete", SESSION, "--yes"], &["undo", "--yes"]],
        &[&["redact", SESSION, "--turn", "2", "--source", "--yes"]],
    ];
    for commands in commands {
        let user = create_user();
        write_log(&user, SESSION, &PROMPTS, 5);
        back_up(&user);
        commands.iter().for_each(|command| _ = user.exits(0, command));
        files_under(&user.path(".claude/projects")).iter().for_each(|path| fs::remove_file(path).unwrap());
        assert!(is_recoverable(&user, "coyote"), "{commands:?}");
    }
}

#[test]
fn a_version_is_restored_again_if_its_first_restoration_has_lost_turns() {
    let user = create_user();
    write_log(&user, SESSION, &PROMPTS, 5);
    back_up(&user);
    write_log(&user, SESSION, &PROMPTS[..1], 1);
    let restored_id = user.json(&["restore", SESSION])["full_id"].as_str().unwrap().to_owned();
    write_log(&user, &restored_id, &PROMPTS[..1], 1);
    assert_eq!(user.json(&["restore", SESSION])["turns"], 3);
}

#[test]
fn an_only_copy_with_a_secret_from_tool_output_is_restored() {
    let user = User::default();
    let secret = "Xk29fjq0Lm3z";
    let turns = rethread_sandbox::kiro_command("cat settings", &format!("DB_PASSWORD={secret}"))
        + &rethread_sandbox::kiro_turn("and?", &format!("Use {secret}"));
    user.append(user.chat(SESSION, "look at the settings"), turns);
    crate::forget::keep_only(&user, SESSION);
    assert_eq!(user.json(&["restore", SESSION])["kept"], false);
}
