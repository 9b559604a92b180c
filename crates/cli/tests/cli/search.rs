use rethread_sandbox::{kiro_command, kiro_turn};

use crate::user::User;

#[test]
fn text_is_taken_as_people_type_it() {
    let user = User::default();
    let decoys =
        ["plain c and c again", "vec std vec", "force force", "py main py", "refused connection, refused", "b then a"];
    decoys.iter().enumerate().for_each(|(number, decoy)| _ = user.chat(&format!("decoy-{number}"), decoy));
    let cases = [
        ("c++", "port the solver to c++ today"),
        ("how did we use std::vec there?", "use std::vec here"),
        ("--force", "push with --force please"),
        ("main.py", "open main.py now"),
        ("don't", "I don’t want that"),
        ("a:b", "ratio a:b"),
        ("\"connection refused\"", "got Connection\nrefused again"),
        ("\"unbalanced", "an unbalanced tree"),
        ("CAFE", "the café menu"),
        ("migrating", "two migrations failed"),
        ("kuber", "deploy to kubernetes"),
        ("configura", "the configuration is wrong"),
        ("authentcation", "authentication broke"),
        ("recieve", "we receive nothing"),
        ("drive", "the hyperdrive stalls"),
        ("walrus", "call parseWalrusHeader"),
        ("load_otter_settings", "in loadOtterSettings"),
        ("数据库", "请检查数据库连接"),
        ("猫", "这只猫很好"),
        ("ログイン", "今日はログインできません"),
        ("ошибка", "Это ОШИБКА сети"),
        ("=>", "map x => y"),
        ("🎉", "it works 🎉"),
        ("where did we discuss the flaky websocket reconnect", "websocket reconnect is flaky"),
    ];
    cases.iter().enumerate().for_each(|(number, (_, text))| _ = user.chat(&format!("case-{number}"), text));
    for (number, (query, _)) in cases.iter().enumerate() {
        assert_eq!(user.found(query).first(), Some(&format!("case-{number}")), "{query}");
    }
    for nothing in ["zzqqxxjj", "\"again refused\"", "(((", "NOT* agent:nobody"] {
        assert_eq!(user.found(nothing), [""; 0], "{nothing}");
    }
}

#[test]
fn a_hit_names_its_turn_and_marks_the_match_at_the_end_of_a_long_one() {
    let user = User::default();
    user.kiro(
        "long",
        "/app",
        &[("first", "one"), ("second", &format!("{} then Alpacas appear", "filler ".repeat(100_000)))],
    );
    let hit = &user.json(&["search", "alpaca"])[0];
    assert_eq!(hit["turn"], 2);
    assert!(hit["snippet"].as_str().unwrap().ends_with("then >>>Alpacas<<< appear"), "{hit}");
}

#[test]
fn a_message_that_was_only_in_tool_output_beats_its_scattered_words() {
    let user = User::default();
    user.chat("scattered", "the peer will reset the connection by itself if a relation does not exist for orders");
    let journal = user.chat("tool", "run it");
    let output = "\x1b[31mE\x1b[0m ConnectionResetError: connection reset by peer at 10.0.0.1:5432\nrelation \"orders\" does not exist\n无法连接";
    user.append(&journal, kiro_turn("again", "Running.") + &kiro_command("make", output));
    for query in [
        "connection reset by peer",
        "ConnectionResetError",
        "ResetError",
        "5432 connectionreseterror",
        "relation \"orders\" does not exist",
        "连接",
        "where did I see ConnectionResetError",
    ] {
        let hit = &user.json(&["search", query])[0];
        assert_eq!(
            (&hit["full_id"], &hit["turn"], &hit["matched"]),
            (&"tool".into(), &2.into(), &"tool_output".into()),
            "{query}"
        );
        assert!(hit["snippet"].as_str().unwrap().contains(">>>"), "{hit}");
    }
    user.append(&journal, kiro_command("make", "later: segfault"));
    assert_eq!(user.found("segfault"), ["tool"]);
}

#[test]
fn every_command_sees_what_was_added_changed_and_deleted() {
    let user = User::default();
    let journal = user.chat("one", "alpaca");
    user.chat("two", "bison");
    assert_eq!(user.found("alpaca"), ["one"]);
    user.append(&journal, kiro_turn("coyote", "Done."));
    user.chat("two", "dingo");
    assert_eq!(
        ["alpaca", "coyote", "bison", "dingo"].map(|word| user.found(word).join(" ")),
        ["one", "one", "", "two"]
    );
    [journal.with_extension("json"), journal].iter().for_each(|file| std::fs::remove_file(file).unwrap());
    assert_eq!((user.found("alpaca"), user.ids(&["list"])), (vec![], vec!["two".to_owned()]));
}

#[test]
fn filters_work_in_a_query_and_alone() {
    let user = User::with("kiro");
    let short = |query: &str| user.found(query).iter().map(|id| id[..8].to_owned()).collect::<Vec<_>>();
    assert_eq!(short("albatross dir:shop agent:kiro"), ["a0000001"]);
    assert_eq!(short("albatross dir:blog"), [""; 0]);
    assert_eq!(short("cmd:dropdb file:004.SQL"), ["a0000001"]);
}

#[test]
fn rewound_turns_and_sub_agent_runs_are_found() {
    let user = User::with("claude-code");
    for session in rethread_sandbox::expected("claude-code")["sessions"].as_array().unwrap() {
        for word in ["word", "abandoned_word"].iter().filter_map(|key| session[key].as_str()) {
            assert!(user.found(word).iter().any(|id| session["id"] == id.as_str()), "{word}");
        }
    }
}

#[test]
fn the_flags_of_list_are_accepted() {
    let user = User::default();
    user.chat("one", "alpaca");
    assert_eq!(user.ids(&["search", "--subagents", "alpaca", "--plain"]), ["one"]);
}

#[test]
fn an_option_may_come_first_and_a_query_like_one_gets_a_tip() {
    let user = User::default();
    user.kiro("a", "/shop", &[("alpaca", "Done.")]);
    user.kiro("b", "/blog", &[("alpaca", "Done.")]);
    assert_eq!(user.ids(&["search", "-dshop", "alpaca"]), ["a"]);
    assert_eq!(user.ids(&["search", "-delete", "alpaca"]).len(), 2);
    assert!(user.exits(2, &["search", "git", "push", "--force"]).stderr.contains("in quotes"));
}

#[test]
fn a_pasted_error_is_found_though_its_quoted_part_differs() {
    let user = User::default();
    user.chat("a", r#"File "/srv/shop/main.py", line 12, in <module> KeyError: 'tenant_id'"#);
    assert_eq!(user.found(r#"File "/home/me/app/main.py", line 12, in <module> KeyError: 'tenant_id'"#), ["a"]);
    assert!(user.found(r#""/home/me/app/main.py" KeyError"#).is_empty());
}
