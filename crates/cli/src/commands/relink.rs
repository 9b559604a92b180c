use std::path::PathBuf;

use anyhow::Result;
use rethread_core::agents::{self, Agent};
use rethread_core::change::Plan;
use rethread_core::repair::{Lead, LostProject};
use rethread_core::text::counted;
use rethread_core::{Rethread, Route, Scope};

use super::changing::{self, Consent};
use crate::args::agent_names;
use crate::output::{Console, findings};
use crate::probe;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only list the sessions that have lost their project
    #[arg(long, conflicts_with_all = ["old", "new"])]
    check: bool,
    /// Where the project was. Without it, rethread looks for every lost project
    #[arg(long, value_name = "PATH", requires = "new")]
    old: Option<PathBuf>,
    /// Where it is now. The same path mends sessions that are filed under a wrong project
    #[arg(long, value_name = "PATH", requires = "old")]
    new: Option<PathBuf>,
    /// Only this agent's sessions
    #[arg(long, ignore_case = true, value_parser = agent_names())]
    agent: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: &Args, app: &mut Rethread, console: &Console) -> Result<()> {
    let agent = args.agent.as_deref().and_then(agents::named);
    if !args.check {
        args.consent.finish_unfinished(app, console)?;
    }
    let Some((old, new)) = args.old.as_ref().zip(args.new.as_ref()) else { return search(args, agent, app, console) };
    let plan = app.plan_relink(Route { old, new, agent }, probe::allowed(console))?;
    carry_out(&plan, &format!("No session in {} needs relinking.", old.display()), args.consent, app, console)
}

/// For a plan that the user described by two paths.
pub fn carry_out(plan: &Plan, if_empty: &str, consent: Consent, app: &mut Rethread, console: &Console) -> Result<()> {
    let applied = consent.carry_out(plan, app, console)?;
    if plan.is_empty() {
        console.note(if_empty);
    }
    if console.json {
        console.print_json(&changing::outcome(plan, applied.as_ref()))?;
    }
    Ok(())
}

fn search(args: &Args, agent: Option<&'static dyn Agent>, app: &mut Rethread, console: &Console) -> Result<()> {
    let (probe, consent) = (probe::allowed(console), args.consent);
    let examination = app.examine(Scope::Projects, probe, agent)?;
    if examination.findings.is_empty() && !console.json {
        console.note("No session has lost its project.");
    }
    if args.check {
        return Ok(findings::report(&examination.findings, app, console)?);
    }
    let asks = !consent.yes && !consent.dry_run && changing::can_ask();
    let confirm = |project: &LostProject, lead: &Lead| {
        let [old, new] = [&project.old, &lead.new].map(|path| app.roots().abbreviated(path).display().to_string());
        let question =
            format!("{old} ({}) is gone. Is it {new}, {}?", counted(project.sessions(), "session"), lead.reason);
        asks && changing::ask(&question).unwrap_or(false)
    };
    let repair = app.plan_repair(examination, confirm, probe)?;
    let applied = consent.carry_out(&repair.plan, app, console)?;
    if console.json {
        let mut outcome = changing::outcome(&repair.plan, applied.as_ref());
        outcome["left"] = findings::json(&repair.left, app, console);
        return Ok(console.print_json(&outcome)?);
    }
    Ok(findings::report(&repair.left, app, console)?)
}
