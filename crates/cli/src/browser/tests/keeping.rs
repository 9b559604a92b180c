use std::fs;

use rethread_sandbox::files_under;

use super::*;

#[test]
fn saving_says_where_the_bundle_went_and_replaces_no_file() {
    let mut trial = Trial::on(farm(&[('1', "alpaca", "")]));
    let name = |end: &str| format!("code/shop-api/kiro-{}{end}.rethread.json", id('1'));
    trial.resize(200, 24).press("<Enter>v").shows(&format!("Saved to ~/{}", name(""))).shows("unmasked");
    let first = fs::read(trial.sandbox.path(name(""))).unwrap();
    trial.press("nWool<Enter>").press("v").shows(&name("-2"));
    assert_eq!(fs::read(trial.sandbox.path(name(""))).unwrap(), first);
    let restoration = trial.app.plan_restore(&format!("kiro-{}-2.rethread.json", id('1')), None, &|_| None);
    assert_eq!(restoration.unwrap().full_id, id('1'));
}

#[test]
fn a_save_that_fails_says_why() {
    let mut trial = Trial::on(farm(&[('1', "alpaca", "")]));
    trial.sandbox.write("code", "a file, where the current folder was");
    trial.resize(200, 24).press("<Enter>v").shows(".rethread.json").hides("Saved");
    assert!(trial.state.notice.unwrap().is_error);
}

#[test]
fn resuming_a_session_that_only_we_have_puts_it_back() {
    let sandbox = farm(&[('1', "alpaca", "wool")]);
    sandbox.write(CONFIG, "keep.agents = ['kiro']");
    let mut trial = Trial::on(sandbox);
    trial.app.update_backups(rethread_core::Verification::Always, &|| false).unwrap();
    fs::remove_dir_all(trial.sandbox.path(".kiro")).unwrap();
    trial.resize(200, 24).press("<C-l>").shows("◆");
    trial.press("r").shows("would now run").shows(&id('1')).hides("◆");
    let journal = trial.sandbox.path(format!(".kiro/sessions/cli/{}.jsonl", id('1')));
    assert!(files_under(&trial.sandbox.path(".kiro")).contains(&journal));
}
