use jiff::civil::date;
use jiff::tz::{TimeZone, offset};
use rethread_core::Count;

use super::*;

#[test]
fn sessions_and_turns_are_counted_by_agent_project_and_local_week() {
    let sandbox = herd();
    sandbox.kiro("late", sandbox.path("farm"), &[("one", "a"), ("two", "b")]);
    let state = sandbox.path(".kiro/sessions/cli/late.json");
    sandbox.write(&state, std::fs::read_to_string(&state).unwrap().replace("12-01T10", "12-06T23"));
    let mut app = open(&sandbox);
    let count = |sessions, turns| Count { sessions, turns };

    let stats = app.stats(&ListOptions::default(), &TimeZone::UTC).unwrap();
    assert_eq!((stats.total, stats.agents), (count(3, 4), vec![("kiro", count(3, 4))]));
    assert_eq!(
        stats.projects,
        [(Some(sandbox.path("farm")), count(2, 3)), (Some(sandbox.path("plains")), count(1, 1))]
    );
    assert_eq!(stats.weeks, [(date(2026, 11, 30), count(3, 4))].into());

    let farm =
        ListOptions { filter: Filter { dirs: strings(&["farm"]), ..Filter::default() }, ..ListOptions::default() };
    let further_east = app.stats(&farm, &TimeZone::fixed(offset(2))).unwrap();
    assert_eq!(further_east.weeks, [(date(2026, 11, 30), count(1, 1)), (date(2026, 12, 7), count(1, 2))].into());
}
