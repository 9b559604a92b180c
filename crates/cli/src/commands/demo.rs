use anyhow::{Context, Result};
use clap::Parser;
use rethread_core::{Clock, Roots, demo, paths};

use crate::args::CommandLine;
use crate::output::Console;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What would follow `rethread`, as in: search flaky websocket
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    pub command: Vec<String>,
}

/// The sample project that the demo's commands run in.
const PROJECT: &str = "code/shop-api";

pub fn run(args: Args, console: &mut Console) -> Result<()> {
    let inner = CommandLine::try_parse_from(["rethread demo".to_owned()].into_iter().chain(args.command))?;
    let folder = tempfile::Builder::new().prefix("rethread-demo-").tempdir().context("cannot make a temporary home")?;
    // No variable is passed on, so nothing leads back to the user's own sessions or settings.
    let roots = Roots::under(paths::resolved(folder.path()));
    // The home is about to vanish, so nothing is worth downloading into it or leaving to a worker.
    let mut roots = roots.with_var("HF_HUB_OFFLINE", "1").with_var("RETHREAD_BACKGROUND", "0");
    roots.cwd = roots.home.join(PROJECT);
    demo::write(&roots, Clock::System.now()).context("cannot write the sample sessions")?;
    console.json |= inner.json;
    console.is_demo = true;
    let is_first_look = inner.command.is_none() && !console.json;
    super::run(inner.command, roots, console)?;
    if is_first_look {
        console.note("\nThese are samples. Try:\n  rethread demo search \"that flaky websocket fix\"\n  rethread demo show 612381ac");
    }
    Ok(())
}
