use std::num::NonZeroUsize;

use anyhow::Result;
use rethread_core::Rethread;

use super::changing::{self, Consent};
use crate::output::Console;
use crate::probe;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The session's id, or a start of it that no other has
    id: String,
    /// As `show` numbers them
    #[arg(long, value_name = "N")]
    topic: NonZeroUsize,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: &Args, app: &mut Rethread, console: &Console) -> Result<()> {
    args.consent.finish_unfinished(app, console)?;
    let deletion = app.plan_topic_deletion(&args.id, args.topic.get(), &probe::remembering(probe::allowed(console)))?;
    if !args.consent.agrees_to(&deletion.plan, app, console)? {
        return changing::print_unapplied(&deletion.plan, console);
    }
    let (applied, remainder) = app.delete_topic(&deletion)?;
    changing::report(&applied, console);
    super::print_session(&remainder, console)
}
