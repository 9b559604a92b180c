use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::user::User;

fn saved(user: &User, id: &str) -> String {
    user.json(&["save", id])["path"].as_str().unwrap().to_owned()
}

#[test]
fn a_session_of_any_agent_arrives_whole_on_another_machine() {
    for (fixture, id) in [
        ("kiro", "b0000001"),
        ("kiro", "sess_c0000001-0000-4000-8000-c00000010000"),
        ("claude-code", "efd89138"),
        ("codex", "01a2d6f5-cad6"),
        ("gemini", "3eb7b923"),
    ] {
        let (here, there) = (User::with(fixture), User::default());
        here.exits(0, &["rename", id, "Wool plans"]);
        here.exits(0, &["tag", id, "farm"]);
        let (original, bundle) = (here.json(&["show", id]), saved(&here, id));
        assert_eq!(fs::metadata(&bundle).unwrap().permissions().mode() & 0o777, 0o600);
        let shop = there.folder("new shop");
        let restored = there.json(&["restore", &bundle, "--dir", shop.to_str().unwrap()]);
        assert_eq!(
            (&restored["full_id"], &restored["name"], &restored["tags"], &restored["dir"]),
            (&original["full_id"], &json!("Wool plans"), &original["tags"], &json!(shop))
        );
        assert!(restored["tags"].as_array().unwrap().contains(&json!("farm")));
        assert_eq!(there.json(&["show", id])["transcript"], original["transcript"], "{id}");
        let runs = |user: &User| {
            user.json(&["list", "--subagents"])
                .as_array()
                .unwrap()
                .iter()
                .filter(|run| run["subagent"] == true && run["parent"] == original["full_id"])
                .count()
        };
        assert_eq!(runs(&there), runs(&here), "{id}");
        let before = there.agents_data();
        there.exits(0, &["restore", &bundle]);
        assert_eq!(there.agents_data(), before);
        assert!(!there.exits(0, &["undo", "--yes"]).stderr.contains("warning"), "{id}");
        assert_eq!(there.ids(&["list", "--subagents"]), [""; 0], "{id}");
    }
}

#[test]
fn neither_another_session_nor_another_file_is_overwritten() {
    let user = User::default();
    user.chat("aaaaaaaa-0000-4000-8000-000000000000", "alpaca");
    let bundle = saved(&user, "aaaaaaaa");
    assert_eq!(saved(&user, "aaaaaaaa"), bundle);
    user.chat("aaaaaaaa-0000-4000-8000-000000000000", "bison");
    user.write("notes.json", "mine");
    let before = user.agents_data();
    user.exits(1, &["restore", &bundle]);
    user.exits(1, &["save", "aaaaaaaa", "notes.json"]);
    assert_eq!(user.agents_data(), before);
}

#[test]
fn a_broken_or_hostile_bundle_changes_nothing() {
    let (here, there) = (User::default(), User::default());
    here.chat("aaaaaaaa-0000-4000-8000-000000000000", "alpaca");
    let text = fs::read_to_string(saved(&here, "aaaaaaaa")).unwrap();
    let with = |change: &dyn Fn(&mut Value)| {
        let mut bundle = serde_json::from_str(&text).unwrap();
        change(&mut bundle);
        bundle.to_string()
    };
    let extra = |path: &str| {
        let file = json!({"path": path, "modified": "2027-01-01T00:00:00Z", "content": {"text": "owned"}});
        with(&|bundle| bundle["sessions"][0]["native"]["files"].as_array_mut().unwrap().push(file.clone()))
    };
    let mut bad = vec![
        text[..text.len() / 2].to_owned(),
        "[]".into(),
        with(&|bundle| bundle["version"] = 2.into()),
        with(&|bundle| bundle["sessions"] = json!([])),
        with(&|bundle| bundle["sessions"] = json!([bundle["sessions"][0], bundle["sessions"][0]])),
        with(&|bundle| {
            let other: Value = serde_json::from_str(&text.replace(OLD, YOUNG)).unwrap();
            bundle["sessions"] = json!([bundle["sessions"][0], other["sessions"][0]]);
        }),
        with(&|bundle| bundle["sessions"][0]["native"]["key"] = "../../owned".into()),
    ];
    bad.extend(["../../owned", there.path("owned").to_str().unwrap(), "settings/mcp.json"].map(extra));
    for content in bad {
        let file = here.write("bad.json", &content);
        assert!(there.exits(1, &["restore", file.to_str().unwrap()]).stderr.starts_with("error:"));
        assert_eq!(there.agents_data().len(), 0, "{content}");
    }
    let huge = here.write("huge.json", &text);
    fs::File::options().write(true).open(&huge).unwrap().set_len(3 << 30).unwrap();
    assert!(there.exits(1, &["restore", huge.to_str().unwrap()]).stderr.contains("limit of 2 GiB"));
}

#[test]
fn a_bundle_that_an_editor_saved_again_gives_the_same_files() {
    let here = User::default();
    let journal = here.chat(OLD, "alpaca 羊駝");
    let bundle: Value = serde_json::from_slice(&fs::read(saved(&here, OLD)).unwrap()).unwrap();
    let text = format!("\u{feff}{bundle:#}\n").replace('\n', "\r\n");
    let utf16 = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    for content in [text.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        let there = User::default();
        there.exits(0, &["restore", there.write("resaved.json", content).to_str().unwrap()]);
        let restored = there.path(format!(".kiro/sessions/cli/{OLD}.jsonl"));
        assert_eq!(fs::read(restored).unwrap(), fs::read(&journal).unwrap());
    }
}

#[test]
fn a_link_in_the_sessions_place_is_not_written_through() {
    let (here, there) = (User::default(), User::default());
    here.chat(OLD, "alpaca");
    let link = there.folder(".kiro/sessions/cli").join(format!("{OLD}.jsonl"));
    std::os::unix::fs::symlink(there.path("outside"), &link).unwrap();
    there.exits(1, &["restore", &saved(&here, OLD)]);
    assert!(link.is_symlink() && !there.path("outside").exists() && !link.with_extension("json").exists());
}

#[test]
fn the_same_prompts_with_other_replies_are_another_session() {
    let user = User::with("claude-code");
    let (bundle, shown) = (saved(&user, "efd89138"), user.json(&["show", "efd89138"]));
    let word = shown["transcript"][0]["reply"].as_str().unwrap().lines().last().unwrap();
    fs::write(&bundle, fs::read_to_string(&bundle).unwrap().replace(word, "Something else.")).unwrap();
    assert!(user.exits(1, &["restore", &bundle]).stderr.contains("other turns"));
}

pub fn claude_chat(user: &User, id: &str, prompt: &str, days_old: u64) -> PathBuf {
    let message = json!({"role": "user", "content": prompt});
    let record = json!({"type": "user", "uuid": id, "parentUuid": null, "sessionId": id, "cwd": user.folder("shop"), "timestamp": "2026-01-01T00:00:00Z", "message": message});
    let file = user.write(format!(".claude/projects/shop/{id}.jsonl"), format!("{record}\n"));
    fs::File::open(&file).unwrap().set_modified(SystemTime::now() - Duration::from_secs(days_old * 86_400)).unwrap();
    file
}

pub const OLD: &str = "aaaaaaaa-0000-4000-8000-000000000000";
pub const YOUNG: &str = "bbbbbbbb-0000-4000-8000-000000000000";

pub fn with_copies() -> (User, [PathBuf; 2]) {
    let user = User::default();
    user.configure("semantic.model = 'none'");
    let files = [claude_chat(&user, OLD, "alpaca", 31), claude_chat(&user, YOUNG, "bison", 1)];
    assert_eq!(user.json(&["enrich", "--local"])["copied"], 2);
    assert_eq!(user.json(&["enrich", "--local"])["copied"], 0);
    (user, files)
}

#[test]
fn an_expired_session_stays_and_a_deleted_one_waits_in_the_trash() {
    let (user, files) = with_copies();
    files.iter().for_each(|file| fs::remove_file(file).unwrap());
    fs::remove_dir_all(user.path(".cache")).unwrap();
    assert_eq!(
        (user.found("alpaca"), user.found("bison"), user.ids(&["list", "--trash"])),
        (vec![OLD.into()], vec![], vec![YOUNG.into()])
    );
    assert_eq!(user.json(&["show", OLD])["kept"], true);
    let keeping = &user.json(&["stats"])["keeping"][0];
    assert_eq!(
        (&keeping["retention_days"], &keeping["only_copies"], &keeping["in_trash"]),
        (&json!(30), &json!(1), &json!(1))
    );

    user.json(&["resume", OLD]);
    user.json(&["restore", &YOUNG[..8]]);
    assert!(user.json(&["list"]).as_array().unwrap().iter().map(|session| &session["kept"]).eq([false, false].iter()));
    assert_eq!(user.ids(&["list", "--trash"]), [""; 0]);
    let ages = rethread_sandbox::files_under(&user.path(".claude/projects"))
        .into_iter()
        .map(|file| file.metadata().unwrap().modified().unwrap().elapsed().unwrap());
    assert!(ages.max().unwrap() < Duration::from_secs(2 * 86_400), "or the agent would expire it again");
}

#[test]
fn a_store_that_is_gone_as_a_whole_keeps_even_its_young_sessions() {
    let (user, _) = with_copies();
    fs::rename(user.path(".claude"), user.path("away")).unwrap();
    assert_eq!(user.json(&["show", YOUNG])["transcript"][0]["prompt"], "bison");
    fs::rename(user.path("away"), user.path(".claude")).unwrap();
    assert_eq!((user.ids(&["list"]).len(), &user.json(&["show", YOUNG])["kept"]), (2, &json!(false)));
}

#[test]
fn an_exclusion_erases_the_copy() {
    let (user, _) = with_copies();
    user.exits(0, &["config", "privacy.exclude_sessions", YOUNG]);
    assert_eq!(user.json(&["stats"])["keeping"][0]["copies"], 1);
}

#[test]
fn a_young_session_that_gemini_may_have_swept_by_count_stays() {
    let user = User::with("gemini");
    user.configure("semantic.model = 'none'");
    user.write(".gemini/settings.json", r#"{"general": {"sessionRetention": {"maxAge": "9999d", "maxCount": 1}}}"#);
    user.json(&["enrich", "--local"]);
    let files = rethread_sandbox::files_under(&user.path(".gemini"));
    let own = files.iter().filter(|file| file.to_string_lossy().contains("-3eb7b923.json"));
    own.for_each(|file| fs::remove_file(file).unwrap());
    assert_eq!(user.json(&["show", "3eb7b923"])["kept"], true);
}

#[test]
fn a_session_from_windows_goes_to_the_current_folder() {
    let (here, there) = (User::default(), User::default());
    here.kiro(OLD, r"C:\code\shop", &[("alpaca", "Hums.")]);
    assert_eq!(there.json(&["restore", &saved(&here, OLD)])["dir_exists"], true);
}

#[test]
fn an_opencode_that_never_ran_is_started_only_for_a_real_restore() {
    let user = User::default();
    let info = json!({"id": "ses_1", "directory": "/app", "title": "Wool"});
    let prompt =
        json!({"info": {"id": "msg_1", "role": "user"}, "parts": [{"id": "prt_1", "type": "text", "text": "alpaca"}]});
    user.write("export.json", json!({"info": info, "messages": [prompt]}).to_string());
    user.install("opencode", r#"echo 1.19.5; [ "$1" = --version ] || echo "$*" > "$HOME/started""#);
    assert!(user.exits(1, &["restore", "export.json", "--dry-run"]).stderr.contains("start opencode"));
    assert!(!user.path("started").exists());
    assert!(user.exits(1, &["restore", "export.json"]).stderr.contains("start opencode"));
    assert_eq!(fs::read_to_string(user.path("started")).unwrap(), "db path\n");
}

#[test]
fn a_codex_fork_is_whole_over_a_shorter_base_and_once_its_base_is_back() {
    const FORK: &str = "01a2d6f7-8c3c";
    let user = User::with("codex");
    let is_base = |file: &PathBuf| file.to_string_lossy().contains("01a2d6f7-0646-7561-8121-2619074e68cd.jsonl");
    let base = rethread_sandbox::files_under(&user.path(".codex/sessions")).into_iter().find(is_base).unwrap();
    let turns = || {
        user.json(&["list"])
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["full_id"].as_str().unwrap().starts_with(FORK))
            .unwrap()["turns"]
            .clone()
    };
    fs::rename(&base, user.path("away")).unwrap();
    assert_eq!(turns(), 1);
    fs::rename(user.path("away"), &base).unwrap();
    assert_eq!(turns(), 5);
    let file = saved(&user, FORK);
    user.exits(0, &["delete", FORK, "--permanent", "--yes"]);
    fs::write(&base, fs::read_to_string(&base).unwrap().split_inclusive('\n').take(25).collect::<String>()).unwrap();
    assert_eq!(user.json(&["restore", &file])["turns"], 5);
}

#[test]
fn a_restored_opencode_session_brings_no_pending_undo_and_does_not_choose_the_next_model() {
    let user = User::with("opencode/opencode-1.19.5.sql");
    let (database, chats) = (user.sql(".local/share/opencode/opencode.db", ""), user.ids(&["list"]));
    let oldest = chats.last().unwrap();
    let retire = "UPDATE message SET data = json_set(data, '$.model.modelID', 'RETIRED') WHERE session_id = ?";
    database.execute(retire, [oldest]).unwrap();
    database
        .execute(r#"UPDATE session SET revert = '{"messageID":"none","snapshot":"a"}' WHERE id = ?"#, [oldest])
        .unwrap();
    let file = saved(&user, oldest);
    user.exits(0, &["delete", oldest, "--yes"]);
    user.exits(0, &["restore", &file, "--dir", user.folder("elsewhere").to_str().unwrap()]);
    user.chat("a", "alpaca");
    user.exits(0, &["migrate", "--old", "/app", "--new", "elsewhere", "--yes"]);
    user.exits(0, &["resume", "a", "--in", "opencode", "--print"]);
    let count = |query: &str| database.query_row(query, [], |row| row.get::<_, i64>(0)).unwrap();
    assert_eq!(count("SELECT count(*) FROM session WHERE revert IS NOT NULL AND directory LIKE '%elsewhere'"), 0);
    assert_eq!(count("SELECT count(DISTINCT session_id) FROM message WHERE data LIKE '%RETIRED%'"), 1);
}
