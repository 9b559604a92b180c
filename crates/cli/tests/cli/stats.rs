use serde_json::json;

use crate::user::User;

fn with_two_projects() -> User {
    let user = User::default();
    user.kiro("one", user.path("数据"), &[("a", "b"), ("c", "d")]);
    user.chat("two", "alpaca");
    let state = user.chat("three", "bison").with_extension("json");
    user.write(&state, std::fs::read_to_string(&state).unwrap().replace("12-01", "12-16"));
    user
}

#[test]
fn the_chart_lines_up_and_shows_idle_weeks() {
    insta::assert_snapshot!(with_two_projects().exits(0, &["stats"]).stdout, @r"
    AGENT       SESSIONS    TURNS
    kiro               3        4  ████████████████████████████████████████

    PROJECT     SESSIONS    TURNS
    /app               2        2  ████████████████████████████████████████
    ~/数据             1        2  ████████████████████

    WEEK OF     SESSIONS    TURNS
    2026-12-14         1        1  ████████████████████
    2026-12-07         0        0
    2026-11-30         2        3  ████████████████████████████████████████

    Total              3        4
    ");
}

#[test]
fn many_projects_and_old_weeks_are_summed() {
    let user = User::default();
    for month in 1..=12 {
        let state = user.kiro(&format!("s{month}"), format!("/p{month}"), &[("a", "b")]).with_extension("json");
        user.write(&state, std::fs::read_to_string(&state).unwrap().replace("12-01", &format!("{month:02}-02")));
    }
    let chart = user.exits(0, &["stats"]).stdout;
    assert!(
        chart.contains("2 more             2        2\n") && chart.contains("earlier            9        9\n"),
        "{chart}"
    );
}

#[test]
fn json_follows_the_filters() {
    let user = with_two_projects();
    assert_eq!(
        user.json(&["stats", "--dir", "app"]),
        json!({
            "sessions": 2,
            "turns": 2,
            "agents": [{"agent": "kiro", "sessions": 2, "turns": 2}],
            "projects": [{"dir": "/app", "sessions": 2, "turns": 2}],
            "weeks": [{"week": "2026-11-30", "sessions": 1, "turns": 1}, {"week": "2026-12-14", "sessions": 1, "turns": 1}],
            "keeping": [],
        })
    );
    assert_eq!(user.json(&["stats", "--agent", "codex"])["sessions"], 0);
}
