use std::path::PathBuf;

use anyhow::Result;
use rethread_core::Rethread;

use super::changing::{self, Consent};
use crate::output::Console;
use crate::probe;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A file that rethread, Kiro, kiro-session or opencode saved; or the id of a session that is kept or in the trash
    #[arg(value_name = "PATH|ID")]
    what: String,
    /// Put it in this folder instead of the one that it was held in
    #[arg(long)]
    dir: Option<PathBuf>,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: &Args, app: &mut Rethread, console: &Console) -> Result<()> {
    args.consent.finish_unfinished(app, console)?;
    let plan = |app: &mut Rethread| app.plan_restore(&args.what, args.dir.as_deref(), probe::allowed(console));
    let restoration = probe::with_store(app, probe::announced(console), plan)?;
    if args.consent.dry_run {
        args.consent.carry_out(&restoration.plan, app, console)?;
        return changing::print_unapplied(&restoration.plan, console);
    }
    // It only adds a session, so there is nothing to ask.
    let session = app.restore(&restoration)?;
    restoration.plan.notes.iter().for_each(|note| console.note(note));
    super::print_session(&session, console)?;
    if !console.json {
        console.note(&format!("`{} resume {}` continues it.", console.program(), session.id));
    }
    Ok(())
}
