use std::collections::BTreeSet;

use crate::user::User;

#[test]
fn a_newcomer_is_told_where_we_looked_and_the_demo_leaves_nothing() {
    let user = User::default();
    let first = user.exits(0, &[]);
    assert!(["~/.claude", "~/.kiro", "rethread demo"].iter().all(|text| first.stderr.contains(text)), "{first:?}");
    let samples = user.json(&["demo", "list"]);
    let agents: BTreeSet<_> = samples.as_array().unwrap().iter().map(|session| session["agent"].to_string()).collect();
    assert_eq!((samples.as_array().unwrap().len(), agents.len()), (12, 5));
    assert_eq!(user.ids(&["demo", "search", "that flaky websocket fix"])[0][..8], *"7c1e4b52");
    assert_eq!((user.ids(&["list"]), rethread_sandbox::files_under(&user.path("../tmp"))), (vec![], vec![]));
}

#[test]
fn the_table_lines_up() {
    insta::assert_snapshot!(User::default().exits(0, &["demo", "list", "--recent", "4d"]).stdout, @r"
    ID        AGENT     UPDATED  TURNS  PROJECT     NAME
    7c1e4b52  claude    2h ago       4  shop-api    Fix the flaky WebSocket reconnect test
    612381ac  kiro      7h ago       3  infra       API gateway migration
    ses_d2a4  opencode  1d ago       2  shop-api    Slow orders query
    01a2c3d8  codex     2d ago       2  storefront  Dark mode for the storefront
    e94b07d3  gemini    3d ago       2  shop-api    数据库连接池超时
    ");
}

#[test]
fn every_agent_is_read_side_by_side_without_a_change_to_its_data() {
    let user = User::default();
    let fixtures = ["claude-code", "codex", "gemini"];
    fixtures.iter().chain(&["opencode/opencode-1.19.5-then-2.2.5.sql"]).for_each(|fixture| user.load(fixture));
    let before = user.agents_data();
    let ran = user.exits(0, &["list", "--subagents"]);
    let wanted: usize =
        fixtures.iter().map(|fixture| rethread_sandbox::expected(fixture)["sessions"].as_array().unwrap().len()).sum();
    assert_eq!((ran.stdout.lines().count(), ran.stderr.as_str()), (1 + wanted + 4, ""));
    user.found("zzqqxxjj");
    assert_eq!(user.agents_data(), before);
}

#[test]
fn a_directory_is_a_name_or_a_path_by_whole_components() {
    let mut user = User::default();
    for (id, dir) in [("top", "code/shop"), ("below", "code/shop/src"), ("beside", "code/shop-copy")] {
        user.kiro(id, user.folder(dir), &[("a", "b")]);
    }
    user.cwd = user.path("code/shop");
    for dir in ["shop", "Shop/", "code/shop", ".", "~/code/shop", "../shop"] {
        assert_eq!(user.ids(&["list", "-d", dir]), ["below", "top"], "{dir}");
    }
    assert_eq!(user.ids(&["list", "-d", "~/code/sh"]), [""; 0]);
    user.exits(2, &["list", "--recent", "soon"]);
    user.exits(2, &["list", "--agent", "nobody"]);
}

#[test]
fn a_conversation_in_two_homes_is_listed_once_and_the_longer_wins() {
    let mut user = User::default();
    user.kiro("same", "/app", &[("a", "b"), ("c", "d")]);
    std::fs::rename(user.path(".kiro"), user.path("other")).unwrap();
    user.chat("same", "a");
    user.env.push(("KIRO_HOME", user.path("other")));
    assert_eq!((user.ids(&["list"]).len(), &user.json(&["list"])[0]["turns"]), (1, &2.into()));
    user.env.clear();
    assert_eq!(user.json(&["list"])[0]["turns"], 2, "a home that a variable once named is remembered");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let user = User::with("codex");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = user.command(&["list"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}
