use anyhow::Result;
use rethread_core::Rethread;

use super::changing::{self, Consent};
use crate::output::Console;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Each session's id, or a start of it that no other has
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Erase every trace, in the agent and in rethread. It cannot be undone
    #[arg(long)]
    permanent: bool,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: &Args, app: &mut Rethread, console: &Console) -> Result<()> {
    args.consent.finish_unfinished(app, console)?;
    delete(&args.ids, args.permanent, args.consent, app, console)
}

pub fn delete(ids: &[String], permanent: bool, consent: Consent, app: &mut Rethread, console: &Console) -> Result<()> {
    let deletion = app.plan_deletion(ids, permanent)?;
    let applied = consent.agrees_to(&deletion.plan, app, console)?.then(|| app.delete(&deletion)).transpose()?;
    applied.iter().for_each(|applied| changing::report(applied, console));
    if console.json {
        let mut outcome = changing::outcome(&deletion.plan, applied.as_ref());
        outcome["sessions"] = serde_json::to_value(&deletion.sessions)?;
        console.print_json(&outcome)?;
    }
    Ok(())
}
