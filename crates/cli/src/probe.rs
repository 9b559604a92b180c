//! Asking an installed agent what it can do.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use rethread_core::agents::Probe;
use rethread_core::change::{ChangeError, SetUp};
use rethread_core::llm::Run;
use rethread_core::{Error, Rethread};

use crate::output::Console;
use crate::runner;

/// Printing a help text takes an agent a second or two at worst.
const PATIENCE: Duration = Duration::from_secs(10);
const SET_UP_PATIENCE: Duration = Duration::from_secs(60);

pub fn allowed(console: &Console) -> Probe<'static> {
    unless_demo(console.is_demo)
}

/// A demo starts no real agent, not even to ask for its version.
pub fn unless_demo(is_demo: bool) -> &'static (dyn Fn(&[&str]) -> Option<String> + Sync) {
    if is_demo { &|_| None } else { &run }
}

/// For one request, in which the same may be asked several times.
pub fn remembering(probe: impl Fn(&[&str]) -> Option<String>) -> impl Fn(&[&str]) -> Option<String> {
    let answers = RefCell::new(HashMap::new());
    move |argv| answers.borrow_mut().entry(argv.join(" ")).or_insert_with(|| probe(argv)).clone()
}

/// All that the program printed; `None` if it is not installed or does not answer.
pub fn run(argv: &[&str]) -> Option<String> {
    let argv: Vec<_> = argv.iter().map(|&word| word.to_owned()).collect();
    let printed = runner::run(&Run { argv: &argv, env: &[], dir: None, stdin: "", patience: PATIENCE }).ok()?;
    Some(printed.stdout + &printed.stderr)
}

/// Makes a plan. If the agent has no store yet, its client makes one first, provided that the caller `agrees`.
pub fn with_store<T>(
    app: &mut Rethread,
    agrees: impl FnOnce(&str) -> bool,
    plan: impl Fn(&mut Rethread) -> Result<T, Error>,
) -> Result<T, Error> {
    let planned = plan(app);
    let Err(Error::Change(ChangeError::NoStore { set_up: Some(SetUp { argv, env }), .. })) = &planned else {
        return planned;
    };
    if !agrees(&format!("The agent has no store here yet, so `{}` makes one.", argv.join(" "))) {
        return planned;
    }
    let argv: Vec<_> = argv.iter().map(|&word| word.to_owned()).collect();
    let env: Vec<_> = env.iter().map(|&(name, value)| (name, value.into())).collect();
    // Whether it worked shows when the store is looked for again.
    _ = runner::run(&Run { argv: &argv, env: &env, dir: None, stdin: "", patience: SET_UP_PATIENCE });
    app.refresh()?;
    plan(app)
}

/// For [`with_store`]: says so, unless this is a dry run.
pub fn announced(console: &Console) -> impl FnOnce(&str) -> bool {
    |step| (!console.is_dry_run).then(|| console.note(step)).is_some()
}
