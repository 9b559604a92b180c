use rethread_core::progress::Progress;
use rethread_sandbox::kiro_command;

use super::*;
use crate::browser::Ending;
use crate::browser::keys::Place;

fn herd() -> Sandbox {
    farm(&[('1', "alpaca", ""), ('2', "bison", ""), ('3', "camel", "")])
}

#[test]
fn keys_before_the_first_frame_act_on_the_rows_that_they_were_meant_for() {
    let mut trial = Trial::starting(herd());
    trial.press("scamel<Enter>n<C-u>Humps<Enter>t fur<Enter>");
    let session = trial.app.find(&id('3')).unwrap();
    assert_eq!((session.name.as_str(), &session.tags[..]), ("Humps", &["fur".to_owned()][..]));
}

#[test]
fn a_late_answer_does_not_replace_a_newer_one() {
    let mut trial = Trial::on(herd());
    let late = trial.send("sbison").state.errands.take_tasks().pop().unwrap().run(&mut trial.app);
    trial.press("<C-u>camel").state.handle(Event::Answer(late)).unwrap();
    assert_eq!(trial.name(), "camel");
}

#[test]
fn a_held_enter_waits_for_tool_output_but_one_on_visible_rows_does_not() {
    let sandbox = herd();
    sandbox.append(format!(".kiro/sessions/cli/{}.jsonl", id('1')), kiro_command("make", "bisom failed"));
    let mut trial = Trial::on(sandbox);
    let is_quick = |errand| errand != Errand::Dig;
    trial.send("sbisom <Enter>").answer(is_quick);
    assert_eq!((trial.name(), trial.state.place()), ("bison", Place::Typing));
    trial.settle();
    assert_eq!((trial.name(), trial.state.place()), ("alpaca", Place::Detail));

    trial.press("qq").send("sbisom ").answer(is_quick).send("<Enter>").settle();
    assert_eq!((trial.name(), trial.state.place()), ("bison", Place::Detail));
}

#[test]
fn a_refresh_does_not_move_the_selection() {
    let mut trial = Trial::on(herd());
    let selected = trial.name().to_owned();
    demo::write(trial.app.roots(), noon()).unwrap();
    trial.press("<C-l>").shows("Fix the flaky");
    assert_eq!(trial.name(), selected);
    assert!(trial.state.list.position > 0);
}

#[test]
fn keys_are_not_held_by_a_refresh() {
    let mut trial = Trial::starting(herd());
    trial.answer(|errand| errand == Errand::List).send("jj");
    assert_eq!(trial.state.list.position, 2);
}

#[test]
fn quitting_waits_for_a_rename_and_ctrl_c_does_not_wait_for_anything() {
    let mut trial = Trial::on(herd());
    trial.press("<Enter>").send("n!<Enter>qq");
    assert!(trial.state.take_ending().is_none());
    assert!(matches!(trial.settle().state.take_ending(), Some(Ending::Quit)));
    assert_eq!(trial.name(), "alpaca!");

    let mut trial = Trial::starting(herd());
    assert!(matches!(trial.send("<Enter><C-c>").state.take_ending(), Some(Ending::Quit)));
}

#[test]
fn esc_gives_up_on_keys_that_wait_for_a_long_indexing() {
    let mut trial = Trial::on(herd());
    trial.send("szebra<Enter>").answer(|errand| errand != Errand::Dig);
    trial.state.handle(Event::Progress(Progress::ScanningToolOutput { done: 5, total: 9 })).unwrap();
    trial.shows("Indexing tool output… 5/9").press("<Esc>").shows("bison");
    assert_eq!(trial.state.place(), Place::List);
}

#[test]
fn esc_and_the_next_key_count_as_two_when_they_arrive_together() {
    let mut trial = Trial::on(herd());
    assert_eq!(trial.press("sbison<M-/>cam<C-j>").name(), "camel");
    assert_eq!(trial.state.place(), Place::Detail);
}
