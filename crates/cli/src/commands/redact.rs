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
    turn: usize,
    /// Erase it from the agent too, whose session is replaced by a new one
    #[arg(long)]
    source: bool,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: &Args, app: &mut Rethread, console: &Console) -> Result<()> {
    args.consent.finish_unfinished(app, console)?;
    let probe = &probe::remembering(probe::allowed(console));
    let redacting = app.plan_redaction(&args.id, args.turn, args.source, probe)?;
    if !args.consent.agrees_to(&redacting.plan, app, console)? {
        return changing::print_unapplied(&redacting.plan, console);
    }
    let (session, left) = app.redact(&redacting)?;
    changing::report_left(&left, console);
    console.note("Done.");
    match session {
        Some(session) => super::print_session(&session, console),
        None if console.json => Ok(console.print_json(&session)?),
        None => Ok(()),
    }
}
