use serde_json::Value;

use crate::user::User;

#[test]
fn a_remembered_home_is_moved_and_its_links_are_restored_in_a_later_run() {
    let mut user = User::with("kiro");
    user.env.push(("KIRO_HOME", user.path("kiro-old")));
    let sessions = user.ids(&["list"]);
    user.env.clear();
    let before = user.agents_data();
    user.exits(1, &["move-home"]);
    let planned = user.exits(3, &["move-home", "--dry-run"]).stdout;
    assert_eq!(user.agents_data(), before);

    let moved = user.exits(3, &["move-home", "--yes"]);
    assert_eq!(moved.stdout, planned);
    assert!(moved.stderr.contains("--restore-links") && moved.stderr.contains("KIRO_HOME"), "{moved:#?}");
    let later = user.exits(0, &["--json", "move-home", "--yes", "--restore-links", "--remove-source"]);
    let result: Value = serde_json::from_str(&later.stdout).unwrap();
    assert_eq!(["restored_links", "dropped_links"].map(|key| result[key].as_array().unwrap().len()), [2, 0]);
    assert!(!later.stderr.contains("warning") && !user.path("kiro-old").exists(), "{later:#?}");
    assert_eq!(user.ids(&["list"]), sessions);
    user.exits(0, &["move-home"]);

    for _ in 0..2 {
        user.exits(0, &["undo", "--yes"]);
    }
    assert_eq!(user.agents_data(), before);
}

#[test]
fn a_source_that_is_no_other_home_is_refused() {
    let user = User::default();
    user.chat("a", "hello");
    for (args, why) in
        [(&[][..], "--from"), (&["--from", "typo"], "not a Kiro home"), (&["--from", "~/.kiro/"], "same")]
    {
        assert!(user.exits(1, &[&["move-home", "--yes"], args].concat()).stderr.contains(why), "{why}");
    }
}

#[test]
fn what_a_move_leaves_behind_is_no_finding_even_if_it_is_torn() {
    let mut user = User::default();
    user.append(user.kiro("a", user.folder("app"), &[("hello", "hi")]), r#"{"version":"v1","ki"#);
    std::fs::rename(user.path(".kiro"), user.path("old")).unwrap();
    user.env.push(("KIRO_HOME", user.path("old")));
    user.exits(0, &["move-home", "--yes"]);
    user.env.clear();
    user.exits(0, &["doctor", "--fix", "--yes"]);
    user.exits(0, &["doctor"]);
    user.exits(0, &["move-home", "--yes", "--remove-source"]);
    assert!(!user.path("old").exists());
    user.exits(0, &["doctor"]);
}

const CHAT: &str = "aaaaaaaa-0000-4000-8000-000000000001";

/// A chat in the home `old`, which rethread remembers.
fn stranded(user: &mut User, prompts: &[&str]) {
    user.kiro(CHAT, user.folder("app"), &Vec::from_iter(prompts.iter().map(|&prompt| (prompt, "Done."))));
    std::fs::rename(user.path(".kiro"), user.path("old")).unwrap();
    user.env.push(("KIRO_HOME", user.path("old")));
    user.exits(0, &["list"]);
    user.env.clear();
}

#[test]
fn a_second_id_lifts_no_exclusion_and_no_redaction() {
    for hide in [&["config", "privacy.exclude_sessions", CHAT][..], &["redact", CHAT, "--turn", "1", "--yes"]] {
        let mut user = User::default();
        stranded(&mut user, &["alpaca", "bison"]);
        user.kiro(CHAT, user.path("app"), &[("alpaca", "Done."), ("camel", "Done.")]);
        user.exits(0, hide);
        assert!(user.exits(0, &["move-home", "--keep-both", "--yes"]).stdout.contains("copies differ"));
        assert!(user.found("alpaca").is_empty(), "{hide:?}");
    }
}

#[test]
fn neither_a_retired_journal_nor_a_backup_is_a_session() {
    let mut user = User::default();
    stranded(&mut user, &["alpaca"]);
    user.exits(0, &["move-home", "--yes"]);
    let file = |suffix: &str| user.path(format!(".kiro/sessions/cli/{CHAT}{suffix}"));
    std::fs::copy(file(".jsonl"), file(".bak.jsonl")).unwrap();
    assert_eq!(user.ids(&["list"]), [CHAT]);
    [".json", ".jsonl", ".bak.jsonl"].iter().for_each(|suffix| std::fs::remove_file(file(suffix)).unwrap());
    assert!(user.found("alpaca").is_empty());
}

#[test]
fn a_side_file_that_was_never_copied_stays() {
    let mut user = User::default();
    stranded(&mut user, &["alpaca"]);
    user.kiro(CHAT, user.path("app"), &[("alpaca", "Done."), ("bison", "Done.")]);
    let [ours, _] = ["old", ".kiro"].map(|home| user.write(format!("{home}/sessions/cli/{CHAT}.history"), home));
    assert!(user.exits(0, &["move-home", "--remove-source", "--yes"]).stdout.contains("stays: it differs"));
    assert!(ours.exists());
    assert!(user.exits(1, &["move-home", "--from", ".kiro", "--to", "~", "--yes"]).stderr.contains("of its own"));
}

#[test]
fn the_source_can_go_after_its_torn_answer_was_mended() {
    let mut user = User::default();
    stranded(&mut user, &["alpaca", "bison"]);
    let journal = user.path(format!("old/sessions/cli/{CHAT}.jsonl"));
    let content = std::fs::read(&journal).unwrap();
    std::fs::write(journal, &content[..content.len() - 9]).unwrap();
    for step in [&["move-home"][..], &["doctor", "--fix"], &["move-home", "--remove-source"]] {
        user.exits(0, &[step, &["--yes"]].concat());
    }
    assert!(!user.path("old").exists());
}

#[test]
fn a_run_that_is_erased_after_a_move_is_gone_from_both_homes() {
    let mut user = User::with("kiro");
    let runs = user.json(&["list", "--subagents"]);
    let is_v3_run = |it: &&Value| it["subagent"] == true && it["parent"].as_str().unwrap().starts_with("sess_");
    let run = runs.as_array().unwrap().iter().find(is_v3_run).unwrap()["full_id"].as_str().unwrap();
    user.exits(0, &["move-home", "--from", ".kiro", "--to", "new", "--restore-links", "--yes"]);
    user.env.push(("KIRO_HOME", user.path("new")));
    let files = || {
        rethread_sandbox::files_under(&user.home)
            .into_iter()
            .filter(|it| it.to_string_lossy().contains("sub-executions"))
    };
    assert_eq!(files().count(), 2);
    assert!(user.exits(0, &["delete", run, "--permanent", "--yes"]).stdout.contains("loses its undo data"));
    assert_eq!(files().count(), 0);
}
