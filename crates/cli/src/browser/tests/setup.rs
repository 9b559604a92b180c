use std::fs;

use super::*;

const SETTINGS: &str = ".claude/settings.json";
const OFFER: &str = "Claude Code deletes old sessions. Turn that off? Ctrl-X";

fn start_browser(sandbox: Sandbox) -> Trial {
    let mut trial = Trial::starting(sandbox);
    trial.state.setup.is_demo = false;
    trial
}

fn create_sandbox(settings: &str) -> Sandbox {
    let sandbox = farm(&[('1', "alpaca", ""), ('2', "yes", "")]);
    sandbox.write(SETTINGS, settings);
    sandbox.write(CONFIG, "semantic.model = 'none'");
    sandbox
}

#[test]
fn the_offer_takes_no_typed_text_and_is_shown_once() {
    let mut trial = start_browser(create_sandbox("{}"));
    trial.type_keys("syes", Duration::ZERO).settle().shows("search › yes").shows(OFFER);
    trial.press("<Esc>yY<Enter>y").shows(OFFER).resize(40, 10).shows("expiry? Ctrl-X");
    assert_eq!(fs::read_to_string(trial.sandbox.path(SETTINGS)).unwrap(), "{}");
    start_browser(trial.sandbox).settle().hides("Ctrl-X");
}

#[test]
fn the_offer_waits_until_an_agent_expires_sessions() {
    let mut trial = start_browser(create_sandbox(r#"{"cleanupPeriodDays": 99999}"#));
    trial.settle().hides("Ctrl-X").press("<C-x>").shows("No agent deletes");
    trial.sandbox.write(SETTINGS, "{}");
    start_browser(trial.sandbox).settle().shows(OFFER);
}

#[test]
fn accepting_the_offer_shows_the_plan_and_applies_it() {
    let mut trial = start_browser(create_sandbox("{}"));
    trial.settle().press("<C-x>").shows("set cleanupPeriodDays to 36500").press("<C-y>").shows("undo").hides(OFFER);
    assert!(fs::read_to_string(trial.sandbox.path(SETTINGS)).unwrap().contains("36500"));
}
