use anyhow::Result;
use rethread_core::{Rethread, Scope};

use super::changing::Consent;
use crate::output::{Console, findings};
use crate::probe;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Apply every repair that is certain, as one operation
    #[arg(long)]
    fix: bool,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: &Args, app: &mut Rethread, console: &Console) -> Result<()> {
    let probe = probe::allowed(console);
    if args.fix {
        repair_damaged_operations(args.consent, app, console)?;
        args.consent.finish_unfinished(app, console)?;
    }
    let examination = app.examine(Scope::Everything, probe, None)?;
    let left = if args.fix {
        let repair = app.plan_repair(examination, |_, _| false, probe)?;
        match args.consent.carry_out(&repair.plan, app, console)? {
            // One fault can hide another.
            Some(_) => app.examine(Scope::Everything, probe, None)?.findings,
            None => repair.left,
        }
    } else {
        examination.findings
    };
    findings::report(&left, app, console)?;
    let certain = left.iter().filter(|finding| finding.fix.is_certain()).count();
    let expiry_notes = if console.json { Vec::new() } else { super::setup::describe_expiry(app, console) };
    match left.len() {
        _ if console.json || args.consent.dry_run => {}
        0 if expiry_notes.is_empty() => console.note("Nothing is wrong."),
        0 => console.note("No session needs a repair."),
        all if certain > 0 && !args.fix => {
            console.note(&format!("`{} doctor --fix` mends {certain} of {all}.", console.program()))
        }
        _ => {}
    }
    expiry_notes.iter().for_each(|note| console.note(note));
    Ok(())
}

/// Asks about each damaged journal entry, and deletes its undo data.
fn repair_damaged_operations(consent: Consent, app: &Rethread, console: &Console) -> Result<()> {
    for change in app.verify_history()?.into_iter().filter(|change| change.damaged) {
        console.note(&format!("Operation {} ({}) has a damaged journal entry.", change.id, change.summary));
        if !consent.dry_run {
            consent.require("Delete what is left of its undo data?")?;
            app.repair_damaged_operation(&change.id)?;
            console.note("Its undo data is deleted. The agents' data was not changed.");
        }
    }
    Ok(())
}
