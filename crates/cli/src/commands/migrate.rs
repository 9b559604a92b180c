use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use rethread_core::{Rethread, Route, agents};

use super::changing::Consent;
use crate::args::agent_names;
use crate::output::Console;
use crate::probe;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The project that the conversations are in, with its sub-folders
    #[arg(long, value_name = "PATH")]
    old: PathBuf,
    /// The project that they go to
    #[arg(long, value_name = "PATH")]
    new: PathBuf,
    /// How many, from the newest. Sub-agent runs follow and are not counted
    #[arg(long, value_name = "N", default_value = "5")]
    count: NonZeroUsize,
    /// Only this agent's conversations
    #[arg(long, ignore_case = true, value_parser = agent_names())]
    agent: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: &Args, app: &mut Rethread, console: &Console) -> Result<()> {
    args.consent.finish_unfinished(app, console)?;
    let route = Route { old: &args.old, new: &args.new, agent: args.agent.as_deref().and_then(agents::named) };
    let plan = app.plan_migration(route, args.count.get(), probe::allowed(console))?;
    let if_empty = format!("No conversation in {} is left to migrate.", args.old.display());
    super::relink::carry_out(&plan, &if_empty, args.consent, app, console)
}
