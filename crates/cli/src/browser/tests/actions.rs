use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};

use super::*;
use crate::browser::Ending;
use crate::browser::state::Effect;

fn count(trial: &Trial) -> usize {
    trial.state.list.rows.hits.len()
}

#[test]
fn narrowing_goes_by_name_tag_and_folder_but_not_by_content() {
    let mut trial = Trial::on_samples();
    trial.press("j<Enter>turgent<Enter>q");
    for typed in ["GATEWAY api", "#urg", "infra migr"] {
        trial.press(&format!("/{typed}"));
        assert_eq!((count(&trial), trial.name()), (1, "API gateway migration"), "{typed}");
        trial.press("<Esc>");
    }
    trial.press("/jitter").shows("No name, tag or folder matches");
}

#[test]
fn one_key_switches_between_this_project_and_all() {
    let mut trial = Trial::on_samples();
    trial.press("p").shows("in shop-api").shows("Fix the flaky").hides("API gateway");
    trial.press("snginx").shows("No session of this project matches").press("<C-o>").shows("API gateway");
}

#[test]
fn filters_are_completed_and_apply_while_half_typed() {
    let mut trial = Trial::on_samples();
    let all = count(&trial);
    trial.press("<Enter>tflaky-ci<Enter>qsag<Tab>").shows("agent:claude  agent:kiro");
    assert_eq!(count(&trial), all);
    trial.press("k<Tab>dir:inf").shows("API gateway").hides("Fix the flaky").press("<Tab>");
    assert_eq!(trial.state.list.field.value(), "agent:kiro dir:infra ");
    trial.press("<C-u>tag:fl<Tab>").shows("search › tag:flaky-ci");
    assert_eq!(count(&trial), 1);
}

#[test]
fn more_hits_are_fetched_at_the_end_of_the_list() {
    let sandbox = Sandbox::default();
    (0..40).for_each(|number| _ = sandbox.kiro(&format!("{number:08}"), "/farm", &[("alpaca", "")]));
    Trial::on(sandbox).press("salpaca").shows("1/30+").press("<C-e>").shows("30/40").press("<C-e>").shows("40/40");
}

#[test]
fn going_back_leaves_the_page_then_the_search_then_the_browser() {
    let mut trial = Trial::on_samples();
    trial.press("snginx<Enter>q").shows("search › nginx").press("q").shows("Fix the flaky");
    assert_eq!(trial.name(), "API gateway migration");
    assert!(trial.state.take_ending().is_none());
    assert!(matches!(trial.press("q").state.take_ending(), Some(Ending::Quit)));
}

#[test]
fn the_wheel_moves_what_is_under_it_and_a_click_selects() {
    let mut trial = Trial::on_samples();
    let mouse = |kind, row| Input::Mouse(MouseEvent { kind, column: 9, row, modifiers: KeyModifiers::NONE });
    trial.input(mouse(MouseEventKind::ScrollDown, 18)).hides("── Turn 1");
    assert_eq!(trial.input(mouse(MouseEventKind::ScrollDown, 3)).name(), "API gateway migration");
    assert_eq!(trial.input(mouse(MouseEventKind::Down(MouseButton::Left), 4)).name(), "Slow orders query");
}

#[test]
fn editing_tags_adds_and_removes_and_keeps_one_with_a_space() {
    let mut trial = Trial::on(farm(&[('1', "alpaca", "")]));
    trial.app.tag(&id('1'), &["long term".into(), "old".into()], &[]).unwrap();
    trial.press("<C-l><Enter>t<C-w>#new, wool<Enter>").shows("long term, new, wool");
    trial.press("t<C-u><Esc>").shows("long term, new, wool");
}

#[test]
fn a_sub_agent_run_opens_from_its_parent() {
    let mut trial = Trial::on(Sandbox::with("claude-code"));
    let hits = &trial.state.list.rows.hits;
    let parent = hits.iter().position(|hit| !trial.app.subagent_runs(&hit.session).is_empty()).unwrap();
    trial.press(&"j".repeat(parent)).press("<Enter>").shows("Sub-agents").press("u<Enter>").shows("Started by");
    trial.press("q").shows("Sub-agents");
}

#[test]
fn the_demo_only_shows_what_it_would_run() {
    let mut trial = Trial::on_samples();
    trial.resize(200, 24).press("r").shows("would now run").shows("claude --resume").hides("--dangerously");
    trial.press("Rn").hides("would now run").press("Ry").shows("--dangerously");
    assert!(trial.state.take_ending().is_none());
}

#[test]
fn a_digit_resumes_that_topic_and_another_agent_can_take_one() {
    let mut trial = Trial::on_samples();
    trial.resize(200, 30).press("<Enter>9").shows("has no topic 9").press("2").shows("claude --resume");
    trial
        .press("a")
        .hides("Claude Code")
        .press("<Enter>")
        .shows("The whole session")
        .press("jj<Enter>")
        .shows("kiro-cli chat");
    let (original, topic) = (trial.state.subject().unwrap().full_id.clone(), &trial.state.detail().unwrap().topics[1]);
    let mut new = trial.app.list(&ListOptions::default()).unwrap();
    new.retain(|session| session.parent.as_ref() == Some(&original));
    assert_eq!(
        new.iter().map(|session| (&session.name, session.turns)).collect::<Vec<_>>(),
        [(&topic.title, topic.turns.len()); 2]
    );
}

#[test]
fn nothing_is_written_for_an_agent_that_is_not_installed() {
    let mut trial = Trial::on(farm(&[('1', "alpaca", "")]));
    trial.state.setup.is_demo = false;
    let before = trial.sandbox.agents_data();
    trial.press("aj<Enter>").shows("`claude` is not on your PATH");
    assert_eq!(trial.sandbox.agents_data(), before);
}

#[test]
fn the_copied_command_is_shown() {
    let mut trial = Trial::on_samples();
    trial.resize(200, 24).press("<C-y>");
    let Some(Effect::Copy(line)) = trial.state.effects.pop() else { panic!("nothing was copied") };
    assert!(line.ends_with("shop-api && claude --resume 7c1e4b52-9d0a-4f6e-8a31-52b7e0c9d114"), "{line}");
    trial.shows(&format!("Copied: {line}"));
}

#[test]
fn a_session_that_cannot_be_resumed_says_why_and_the_browser_stays() {
    let mut trial = Trial::on(farm(&[('1', "alpaca", "")]));
    std::fs::remove_dir(trial.sandbox.path("farm")).unwrap();
    trial.press("r").shows("is gone").shows("hint:");
    assert!(trial.state.take_ending().is_none());
}

#[test]
fn a_session_whose_folder_has_moved_is_relinked_and_then_resumed() {
    let mut trial = Trial::on(farm(&[('1', "alpaca", "")]));
    std::fs::rename(trial.sandbox.path("farm"), trial.sandbox.path("ranch")).unwrap();
    trial.sandbox.folder("code/shop-api");
    let before = trial.sandbox.agents_data();
    trial.resize(200, 24).press("r").shows("Relink 1 session to ~/ranch").shows("current directory, ~/code/shop-api");
    trial.press("<Enter>").shows("from ~/farm to ~/ranch").press("n").hides("would now run");
    assert_eq!(trial.sandbox.agents_data(), before);
    trial.press("r").press("<Enter>").press("y").shows("would now run").shows("ranch && kiro-cli");
}
