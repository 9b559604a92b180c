use rethread_sandbox::kiro_turn;
use serde_json::{Value, json};

use crate::user::User;

pub const WOVEN: [(&str, &str); 6] = [
    (
        "The postgres migration fails on the orders table",
        "The orders table has a null column; the migration must backfill it.",
    ),
    ("yes, do that", "I added the backfill to the postgres migration for orders."),
    (
        "Now the CSS: the navbar overlaps the logo on mobile",
        "The navbar needs flex-wrap in the mobile CSS so that the logo fits.",
    ),
    ("The navbar colour is also wrong in dark mode CSS", "I set the navbar colour from a CSS variable for dark mode."),
    (
        "Back to postgres: add an index to the orders table in that migration",
        "The migration now creates an index on orders.",
    ),
    ("thanks", "The postgres migration for orders is ready."),
];
pub const JOURNAL: &str = ".kiro/sessions/cli/shop.jsonl";

pub fn shop(turns: &[(&str, &str)]) -> User {
    let user = User::default();
    user.kiro("shop", "/app", turns);
    user
}

/// One field of each topic.
pub fn topics(user: &User, field: &str) -> Value {
    user.json(&["show", "shop"])["topics"].as_array().unwrap().iter().map(|topic| topic[field].clone()).collect()
}

#[test]
fn woven_subjects_are_told_apart_and_described() {
    let user = shop(&WOVEN);
    assert_eq!(topics(&user, "turns"), json!([[1, 2, 5, 6], [3, 4]]));
    let titles =
        ["The postgres migration fails on the orders table", "The CSS: the navbar overlaps the logo on mobile"];
    assert_eq!(topics(&user, "title"), json!(titles));
    assert_eq!(topics(&user, "summary"), json!([WOVEN[4].1, WOVEN[3].1]));
    let page = user.exits(0, &["show", "shop"]).stdout;
    assert!(page.contains(&format!("1. {} (turns 1-2,5-6)", titles[0])), "{page}");
}

#[test]
fn subjects_that_change_at_every_turn_are_told_apart() {
    assert_eq!(topics(&shop(&[0, 2, 4, 3].map(|turn| WOVEN[turn])), "turns"), json!([[1, 3], [2, 4]]));
}

#[test]
fn a_chat_on_one_subject_is_one_topic_even_as_the_only_session() {
    let user = shop(&[
        ("hi", "Hello! What can I do for you?"),
        ("Set up nginx as a reverse proxy", "I wrote nginx.conf with a proxy_pass to port 3000."),
        ("Add TLS to nginx with certbot", "Certbot issued a certificate and nginx listens on 443."),
        ("nginx returns 502 for websockets", "The upgrade header was missing from the nginx proxy block."),
        ("Turn on gzip in nginx", "Compression is on for text types."),
        ("Rate limit the login path in nginx", "I added a limit_req zone of ten requests a second."),
        ("thanks", "You are welcome."),
    ]);
    assert_eq!(topics(&user, "turns"), json!([[1, 2, 3, 4, 5, 6, 7]]));
    let session = user.json(&["show", "shop"]);
    assert_eq!(session["name"], "Set up nginx as a reverse proxy");
    assert_eq!((&session["tags"], &session["auto_tags"][0]), (&json!([]), &json!("nginx")));
    user.exits(0, &["tag", "shop", "--remove", "nginx"]);
    assert_ne!(user.json(&["show", "shop"])["auto_tags"][0], "nginx");
}

#[test]
fn a_follow_up_stays_with_the_turn_before_it_in_any_language() {
    for follow_up in [("yes, do that", "Done."), ("Ja, mach das", "Erledigt."), ("好的，继续", "完成了。"), ("2", "OK")]
    {
        let user = shop(&[WOVEN[0], follow_up, WOVEN[2], follow_up, WOVEN[4]]);
        assert_eq!(topics(&user, "turns"), json!([[1, 2, 5], [3, 4]]), "{follow_up:?}");
    }
}

#[test]
fn chinese_is_grouped_and_titled() {
    let user = shop(&[
        ("数据库迁移在订单表上失败了。\n帮我看一下", "订单表有空值，数据库迁移需要先回填。"),
        ("导航栏在手机上遮住了标志", "导航栏的样式需要换行。"),
        ("给数据库的订单表加上索引", "数据库迁移现在会创建订单表的索引。"),
        ("导航栏在深色模式下颜色不对", "导航栏的颜色改用样式变量。"),
    ]);
    assert_eq!(topics(&user, "turns"), json!([[1, 3], [2, 4]]));
    assert_eq!(topics(&user, "title"), json!(["数据库迁移在订单表上失败了", "导航栏在手机上遮住了标志"]));
    assert!(user.json(&["show", "shop"])["auto_tags"].as_array().unwrap().contains(&json!("导航栏")));
}

#[test]
fn new_turns_join_or_add_a_topic_and_the_numbers_stay() {
    let user = shop(&[("hello", "Hi!")]);
    assert_eq!(topics(&user, "turns"), json!([[1]]));
    let kafka = ("The kafka consumer lags behind its producer", "Raise the number of kafka partitions.");
    for (prompt, reply) in [WOVEN[0], WOVEN[2], kafka, WOVEN[4], ("ok", "Fine."), WOVEN[3]] {
        user.append(JOURNAL, kiro_turn(prompt, reply));
        user.json(&["show", "shop"]);
    }
    std::fs::remove_dir_all(user.path(".cache")).unwrap();
    assert_eq!(topics(&user, "turns"), json!([[1, 2, 5, 6], [3, 7], [4]]));
}

#[test]
fn a_rewound_topic_leaves_a_gap_and_its_number_is_not_given_again() {
    let kafka = ("The kafka consumer lags behind its producer", "Raise the number of kafka partitions.");
    let user = shop(&[WOVEN[0], WOVEN[2], WOVEN[3]]);
    assert_eq!(topics(&user, "number"), json!([1, 2]));
    user.kiro("shop", "/app", &[WOVEN[0], kafka]);
    assert_eq!((topics(&user, "number"), topics(&user, "turns")), (json!([1, 3]), json!([[1], [2]])));
}

#[test]
fn topics_are_the_same_with_secrets_shown_and_never_hold_one() {
    let user = shop(&[("Connect to postgres://app:hunter2hunter2@db for orders", "Connected."), WOVEN[2]]);
    let (masked, shown) = (user.json(&["show", "shop"]), user.json(&["show", "shop", "--show-secrets"]));
    assert_eq!(masked["topics"], shown["topics"]);
    assert!(!masked.to_string().contains("hunter2"));
    assert!(!masked["auto_tags"].as_array().unwrap().contains(&json!("secret")));
}

#[test]
fn every_turn_of_a_long_chat_is_in_one_topic() {
    let prompts: Vec<_> = (0..300).map(|turn| format!("{} {turn}", WOVEN[[0, 2][turn / 3 % 2]].0)).collect();
    let user = shop(&prompts.iter().map(|prompt| (prompt.as_str(), "Done.")).collect::<Vec<_>>());
    let (orders, navbar): (Vec<_>, Vec<_>) = (1..=300).partition(|turn| (turn - 1) / 3 % 2 == 0);
    assert_eq!(topics(&user, "turns"), json!([orders, navbar]));
}
