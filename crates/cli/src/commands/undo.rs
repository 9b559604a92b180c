use anyhow::Result;
use rethread_core::change::Plan;
use rethread_core::{Applied, Rethread, Undoing};

use super::changing::{self, Consent};
use crate::output::Console;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Its number in `history`
    operation: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: &Args, app: &mut Rethread, console: &Console) -> Result<()> {
    let (plan, applied) = match app.plan_undo(args.operation.as_deref())? {
        Undoing::Apply(plan) => {
            let applied = args.consent.carry_out(&plan, app, console)?;
            (*plan, applied)
        }
        Undoing::TakeBack(crashed) => {
            let plan =
                Plan::new(format!("take back the part of operation {} that ran: {}", crashed.id, crashed.summary));
            console.note(&format!("Plan: {}", plan.summary));
            if !args.consent.dry_run {
                args.consent.require("Go ahead?")?;
                app.take_back(&crashed.id)?;
                console.note("Done.");
            }
            (
                plan,
                (!args.consent.dry_run).then(|| Applied {
                    operation: crashed.id,
                    can_undo: false,
                    left: Vec::new(),
                    notes: Vec::new(),
                }),
            )
        }
    };
    if console.json {
        console.print_json(&changing::outcome(&plan, applied.as_ref()))?;
    }
    Ok(())
}
