//! Shell completion. The script asks us at each Tab, so it also knows session ids and never goes out of date.

use std::ffi::OsStr;

use anyhow::{Context, Result};
use clap::{Arg, CommandFactory};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCompleter, CompleteEnv, CompletionCandidate};
use rethread_core::listing::Listed;
use rethread_core::text::one_line;
use rethread_core::{Clock, ListOptions, Rethread};

use crate::args::CommandLine;
use crate::output::safe;

const VARIABLE: &str = "RETHREAD_COMPLETE";
const PROGRAM: &str = "rethread";
const MOST_IDS: usize = 100;
const NAME_CHARACTERS: usize = 60;

pub fn script(shell: &str) -> Result<String> {
    let mut script = Vec::new();
    let shells = Shells::builtins();
    let shell = shells.completer(&shell.to_lowercase()).context("that is not a shell")?;
    shell.write_registration(VARIABLE, PROGRAM, PROGRAM, PROGRAM, &mut script)?;
    Ok(String::from_utf8(script)?)
}

/// Ends the process if it was that script that started it.
pub fn answer_if_asked() {
    let with_ids = |arg: Arg| match arg.get_id().as_str() {
        "id" | "ids" => arg.add(ArgValueCompleter::new(|typed: &OsStr| ids(typed).unwrap_or_default())),
        _ => arg,
    };
    let grammar = || CommandLine::command().mut_subcommands(|command| command.mut_args(with_ids));
    CompleteEnv::with_factory(grammar).var(VARIABLE).complete();
}

/// From the index as it is, newest first.
fn ids(typed: &OsStr) -> Option<Vec<CompletionCandidate>> {
    let (typed, mut app) = (typed.to_str()?, Rethread::open(crate::resolve_roots(None).ok()?, Clock::System).ok()?);
    app.load();
    // The shell puts it on the command line as it is.
    let is_plain = |id: &str| id.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    let candidate = |(order, session): (usize, Listed)| {
        let help = format!("{}: {}", session.agent, safe::line(&one_line(&session.name, NAME_CHARACTERS)));
        let id = if session.id.starts_with(typed) { session.id } else { session.full_id };
        CompletionCandidate::new(id).help(Some(help.into())).display_order(Some(order))
    };
    let sessions = app.list(&ListOptions::default()).ok()?.into_iter();
    let meant = sessions.filter(|session| session.full_id.starts_with(typed) && is_plain(&session.full_id));
    Some(meant.take(MOST_IDS).enumerate().map(candidate).collect())
}
