//! Crashing plans, for the tests of whatever builds one.

use jiff::Timestamp;
use rethread_sandbox::Sandbox;

use super::run::fuse;
use super::{Changer, Journal, Operation, Plan, Result, State};
use crate::roots::Roots;

pub fn journal(sandbox: &Sandbox) -> Journal {
    Journal::of(&Roots::under(&sandbox.home))
}

pub fn changer(sandbox: &Sandbox) -> Changer {
    Changer::lock(journal(sandbox), Timestamp::now()).unwrap()
}

pub fn apply(sandbox: &Sandbox, plan: &Plan) -> Result<Operation> {
    changer(sandbox).apply(plan).map(|(operation, _)| operation)
}

pub fn undo(sandbox: &Sandbox, operation: &Operation) -> Result<Operation> {
    apply(sandbox, &journal(sandbox).inverse(operation)?)
}

/// Runs `work` so that it stops dead after this many steps and records. `None` if it got to its end first.
pub fn crashing_after<T>(effects: isize, work: impl FnOnce() -> T) -> Option<T> {
    fuse::LENGTH.set(Some(effects));
    let outcome = work();
    let has_crashed = fuse::has_blown();
    fuse::LENGTH.set(None);
    (!has_crashed).then_some(outcome)
}

/// Crashes the plan at every step. Each time, taking it back must restore the agents' data, and finishing it must
/// give what an undisturbed run gives. Leaves the plan applied.
pub fn survives_every_crash(sandbox: &Sandbox, plan: &Plan) {
    let before = sandbox.agents_data();
    let whole = apply(sandbox, plan).unwrap();
    let after = sandbox.agents_data();
    assert_ne!(after, before, "the plan changes nothing");
    undo(sandbox, &whole).unwrap();
    assert_eq!(sandbox.agents_data(), before, "undo");
    let newest = || journal(sandbox).operations().unwrap().remove(0);
    for effects in 0.. {
        if let Some(outcome) = crashing_after(effects, || apply(sandbox, plan)) {
            outcome.unwrap();
            return assert_eq!(sandbox.agents_data(), after);
        }
        changer(sandbox).take_back(&newest().id).unwrap();
        assert_eq!(sandbox.agents_data(), before, "taken back after {effects}");
        assert!(crashing_after(effects, || apply(sandbox, plan)).is_none());
        assert_eq!(changer(sandbox).finish(&newest().id).unwrap(), State::Done);
        assert_eq!(sandbox.agents_data(), after, "finished after {effects}");
        undo(sandbox, &newest()).unwrap();
    }
}
