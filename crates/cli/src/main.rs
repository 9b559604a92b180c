//! The `rethread` command. It reads the environment once, here, and hands it to the core.

use std::io;
use std::process::ExitCode;

use anyhow::Context;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, FromArgMatches};
use rethread_core::{Roots, locations};

mod args;
mod background;
mod browser;
mod commands;
mod completion;
mod mcp;
mod output;
mod platform;
mod probe;
mod runner;
mod shell;
mod sync;

use commands::Command;
use output::Console;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    completion::answer_if_asked();
    let matches = args::CommandLine::command().try_get_matches().unwrap_or_else(|usage| with_query_tip(usage).exit());
    let args = args::CommandLine::from_arg_matches(&matches).unwrap_or_else(|usage| usage.exit());
    let mut console = Console::new(args.json);
    console.is_dry_run =
        matches.subcommand().is_some_and(|(_, own)| matches!(own.try_get_one("dry_run"), Ok(Some(true))));
    match resolve_roots(args.command.as_ref()).and_then(|roots| commands::run(args.command, roots, &mut console)) {
        Ok(()) if console.is_something_left() => ExitCode::from(3),
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => match (error.downcast_ref::<clap::Error>(), error.downcast_ref::<browser::Signalled>()) {
            (Some(usage), _) => usage.exit(),
            (_, Some(signalled)) => ExitCode::from(signalled.exit_status),
            (None, None) => {
                console.fail(&error);
                ExitCode::FAILURE
            }
        },
    }
}

/// In `search git push --force`, the parser takes a word of the query for an option.
fn with_query_tip(mut usage: clap::Error) -> clap::Error {
    let is_search = std::env::args_os().skip(1).take(3).any(|word| word == "search");
    if is_search && usage.kind() == ErrorKind::UnknownArgument {
        let tip = "to search for a word that starts with -, put the whole query in quotes, or after --";
        usage.remove(ContextKind::SuggestedArg);
        usage.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    usage
}

/// Returns the environment for `command`, with the directories that [`locations`] chooses for it.
fn resolve_roots(command: Option<&Command>) -> anyhow::Result<Roots> {
    let roots = read_environment()?;
    Ok(match command {
        // The server resolves them for each request. The others use none of the user's files.
        Some(Command::Mcp { .. } | Command::Demo(_) | Command::Completions(_) | Command::Man(_)) => roots,
        // The user confirms each rule that this command enforces, wherever its file is.
        Some(Command::Config(_)) => Roots { is_config_inferred: false, ..locations::resolve_for_command(roots)? },
        _ => locations::resolve_for_command(roots)?,
    })
}

fn read_environment() -> anyhow::Result<Roots> {
    let home = std::env::home_dir().filter(|home| home.is_absolute());
    let home = home.context("cannot tell where your home folder is; set HOME to its full path")?;
    // A shell can sit in a folder that was just moved away, which is when people need their chats back.
    let cwd = std::env::current_dir().unwrap_or_else(|_| home.clone());
    Ok(Roots { cwd, os: rethread_core::platform::OS, vars: std::env::vars_os().collect(), ..Roots::under(home) })
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
