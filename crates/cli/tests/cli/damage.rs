use std::fs;
use std::process::Stdio;

use rethread_sandbox::{files_under, kiro_command, kiro_turn};

use crate::user::User;

#[test]
fn damage_costs_only_itself_and_makes_one_short_warning() {
    let user = User::default();
    for id in ["one", "two"] {
        user.append(user.chat(id, "alpaca"), format!("not json\n{}{{\"version\":", kiro_turn("bison", "Done.")));
    }
    let ran = user.exits(0, &["search", "bison"]);
    assert_eq!(
        ran.stderr.replace("two", "one"),
        "warning: ~/.kiro/sessions/cli/one.jsonl: skipped 2 damaged lines, from line 3 (and 1 more)\n"
    );
    assert_eq!(user.found("bison"), ["one", "two"]);
}

#[test]
fn a_layout_that_we_do_not_know_is_reported_on_every_run() {
    let user = User::default();
    user.sql(".local/share/opencode/opencode.db", "CREATE TABLE session_v9 (id); INSERT INTO session_v9 VALUES (1)");
    user.chat("one", "alpaca");
    for _ in 0..2 {
        let ran = user.exits(0, &["list"]);
        assert!(ran.stdout.contains("alpaca") && ran.stderr.contains("unknown layout"), "{ran:?}");
    }
}

#[test]
fn a_locked_or_absent_store_keeps_its_sessions() {
    let user = User::with("kiro");
    let before = user.ids(&["list"]);
    let lock = user.sql(
        ".local/share/kiro-cli/data.sqlite3",
        "UPDATE conversations_v2 SET updated_at = updated_at + 1; BEGIN EXCLUSIVE",
    );
    fs::rename(user.path(".kiro"), user.path("away")).unwrap();
    assert!(user.exits(0, &["list"]).stderr.starts_with("warning:"));
    let sorted = |mut ids: Vec<String>| {
        ids.sort();
        ids
    };
    assert_eq!((sorted(user.ids(&["list"])), user.found("albatross").len()), (sorted(before), 1));
    drop(lock);
}

#[test]
fn any_cache_file_may_be_wrecked_or_lost() {
    let user = User::default();
    user.append(user.chat("one", "alpaca"), kiro_command("make", "bison"));
    let wrecks: [fn(&std::path::Path); 3] = [
        |file| fs::remove_file(file).unwrap(),
        |file| fs::write(file, "rubbish".repeat(50)).unwrap(),
        |file| {
            let mut bytes = fs::read(file).unwrap();
            let middle = bytes.len() / 3..2 * bytes.len() / 3;
            bytes[middle].fill(0);
            fs::write(file, bytes).unwrap();
        },
    ];
    user.found("bison");
    let kind = |file: &std::path::Path| file.extension().or(file.file_name()).unwrap().to_owned();
    let kinds: std::collections::BTreeSet<_> =
        files_under(&user.path(".cache")).iter().map(|file| kind(file)).collect();
    for (wanted, wreck) in kinds.iter().flat_map(|kind| wrecks.map(|wreck| (kind, wreck))) {
        files_under(&user.path(".cache")).iter().filter(|file| kind(file) == *wanted).for_each(|file| wreck(file));
        assert_eq!([user.found("alpaca"), user.found("bison")], [["one"], ["one"]], "{wanted:?}");
    }
}

#[test]
fn runs_at_once_all_see_everything() {
    let user = User::default();
    for round in 1..=2 {
        (0..20).for_each(|number| {
            user.append(user.chat(&format!("{round}-{number}"), "alpaca"), kiro_command("make", "bison"))
        });
        let start = |word: &str| {
            user.command(&["search", word, "--json", "--limit", "99"]).stdout(Stdio::piped()).spawn().unwrap()
        };
        for run in ["alpaca", "bison"].repeat(3).into_iter().map(start).collect::<Vec<_>>() {
            let hits: Vec<serde_json::Value> = serde_json::from_slice(&run.wait_with_output().unwrap().stdout).unwrap();
            assert_eq!(hits.len(), 20 * round);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn what_is_past_a_limit_is_refused_under_a_memory_cap() {
    let user = User::default();
    let run = |args: &str| {
        user.install("capped", &format!("ulimit -v 2000000; exec '{}' {args}", env!("CARGO_BIN_EXE_rethread")));
        let (plain, mut capped) = (user.command(&[]), std::process::Command::new(user.path("../bin/capped")));
        capped.env_clear().envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let output = capped.env("RAYON_NUM_THREADS", "2").current_dir(&user.home).output().unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    // A zstd frame of 3 GiB of spaces, in blocks of 128 KiB.
    let blocks = [0x02, 0x00, 0x10, b' '].repeat(3 << 13);
    user.write("bomb.json", [&[0x28, 0xb5, 0x2f, 0xfd, 0x00, 0x50], &blocks[..], &[0x01, 0x00, 0x00]].concat());
    let (status, told) = run("restore bomb.json");
    assert!(status == Some(1) && told.contains("limit of 2 GiB"), "{told}");
    let journal = user.chat("aaaaaaaa-0000-4000-8000-000000000000", "alpaca");
    fs::OpenOptions::new().write(true).open(&journal).unwrap().set_len(300 << 20).unwrap();
    user.append(&journal, format!("\n{}", rethread_sandbox::kiro_turn("bison", "Done.")));
    let (status, told) = run("search --keyword alpaca bison");
    assert!(status == Some(0) && told.contains("aaaaaaaa") && told.contains("256 MiB"), "{told}");
}

#[test]
fn doctor_skips_an_oversized_line_under_a_memory_cap() {
    for (fixture, directory) in
        [("claude-code", ".claude/projects"), ("gemini", ".gemini/tmp"), ("kiro", ".kiro/sessions/cli")]
    {
        let user = User::with(fixture);
        let is_log = |path: &std::path::PathBuf| path.extension().is_some_and(|extension| extension == "jsonl");
        let log_path = rethread_sandbox::files_under(&user.path(directory)).into_iter().find(is_log).unwrap();
        fs::OpenOptions::new().write(true).open(&log_path).unwrap().set_len(900 << 20).unwrap();
        let mut command = std::process::Command::new("/bin/sh");
        command.args(["-c", r#"ulimit -d 800000; exec "$0" doctor"#, env!("CARGO_BIN_EXE_rethread")]);
        command.env_clear().env("HOME", &user.home).env("RETHREAD_BACKGROUND", "0").env("RAYON_NUM_THREADS", "2");
        let output = command.current_dir(&user.home).output().unwrap();
        assert_eq!(output.status.code(), Some(3), "{fixture}: {output:?}");
        assert!(String::from_utf8_lossy(&output.stdout).contains("256 MiB"), "{fixture}: {output:?}");
    }
}
