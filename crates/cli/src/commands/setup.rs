//! `setup` disables the agents' session expiry. In a terminal it then offers the optional integrations.

use anyhow::{Result, bail};
use rethread_core::agents::Agent;
use rethread_core::change::Plan;
use rethread_core::{EmbedOptions, ExpiryOverride, Rethread, Roots, SetupFailure, SetupPlan};
use serde_json::json;

use super::changing::{self, Consent};
use crate::output::{Console, facts};

const PROGRAM: &str = "rethread";

#[derive(Debug, clap::Args)]
#[command(mut_arg("yes", |yes| yes.help("Turn off session expiry without asking, and offer nothing else")))]
pub struct Args {
    #[command(flatten)]
    consent: Consent,
}

pub fn run(&Args { consent }: &Args, app: &mut Rethread, console: &Console) -> Result<()> {
    consent.finish_unfinished(app, console)?;
    let is_interactive = changing::can_ask() && !consent.yes && !consent.dry_run && !console.json;
    let SetupPlan { plan, failures } = app.plan_disabling_expiry();
    report_failures(&failures, console);
    let overrides = app.find_expiry_overrides();
    if plan.is_empty() && failures.is_empty() {
        console.note("Nothing to change: no agent's user settings enable session expiry.");
    }
    let applied = if is_interactive && !plan.is_empty() {
        offer_plan(&plan, "Turn off session expiry?", app, console)?;
        None
    } else {
        consent.carry_out(&plan, app, console)?
    };
    for expiry_override in &overrides {
        console.warning(&describe_override(expiry_override, app.roots()));
    }
    if console.json {
        let mut outcome = changing::outcome(&plan, applied.as_ref());
        outcome["errors"] = failures
            .iter()
            .map(|SetupFailure { agent, error }| json!({"agent": agent.name(), "message": error.to_string()}))
            .collect();
        outcome["overrides"] = overrides
            .iter()
            .map(|ExpiryOverride { agent, path, key }| {
                json!({"agent": agent.name(), "path": path.to_string_lossy(), "key": key})
            })
            .collect();
        console.print_json(&outcome)?;
    }
    if is_interactive {
        offer_integrations(app, console)?;
    }
    if plan.is_empty() && !failures.is_empty() {
        bail!("session expiry was not turned off; correct the file and run `{} setup` again", console.program());
    }
    Ok(())
}

/// Says which agents delete old sessions, and what stops that. Returns no lines if none does.
pub fn describe_expiry(app: &Rethread, console: &Console) -> Vec<String> {
    let mut lines = Vec::new();
    let expiring_agents = app.list_expiring_agents();
    if !expiring_agents.is_empty() {
        lines.push(format!(
            "{} automatically. `{} setup` turns that off.",
            describe_expiring_agents(&expiring_agents),
            console.program()
        ));
    }
    let overrides = app.find_expiry_overrides();
    lines.extend(overrides.iter().map(|expiry_override| describe_override(expiry_override, app.roots())));
    lines
}

/// Returns a clause such as "Claude Code deletes old sessions".
pub fn describe_expiring_agents(agents: &[&dyn Agent]) -> String {
    let titles: Vec<_> = agents.iter().map(|agent| agent.title()).collect();
    let verb = if titles.len() == 1 { "deletes" } else { "delete" };
    format!("{} {verb} old sessions", titles.join(" and "))
}

/// Says that a file takes precedence over what `setup` writes.
pub fn describe_override(ExpiryOverride { agent, path, key }: &ExpiryOverride, roots: &Roots) -> String {
    format!(
        "{key} in {} overrides the user settings, so {} can delete old sessions until it is removed there.",
        roots.abbreviated(path).display(),
        agent.title()
    )
}

fn report_failures(failures: &[SetupFailure], console: &Console) {
    for SetupFailure { agent, error } in failures {
        console.warning(&format!("skipped {}: {error}", agent.title()));
        console.leave_to_user();
    }
}

/// Shows `plan`, and applies it if the user answers `question` with yes.
fn offer_plan(plan: &Plan, question: &str, app: &mut Rethread, console: &Console) -> Result<()> {
    changing::show(plan, console)?;
    app.check(plan)?;
    if changing::ask(question)? {
        changing::report(&app.apply(plan)?, console);
    }
    Ok(())
}

fn offer_integrations(app: &mut Rethread, console: &Console) -> Result<()> {
    let mcp_plan = app.plan_mcp_registration(&locate_program(app.roots())?);
    let question = "Let these agents search the current project's sessions over MCP, and send matches to their models?";
    offer_integration(&mcp_plan, question, app, console)?;
    let skill_plan = app.plan_skill_installation(super::skill::SKILL);
    offer_integration(&skill_plan, "Install the skill that teaches these agents rethread's commands?", app, console)?;
    offer_embedding_model(app, console)
}

fn offer_integration(setup_plan: &SetupPlan, question: &str, app: &mut Rethread, console: &Console) -> Result<()> {
    report_failures(&setup_plan.failures, console);
    if setup_plan.plan.is_empty() {
        return Ok(());
    }
    console.note("");
    offer_plan(&setup_plan.plan, question, app, console)
}

fn offer_embedding_model(app: &mut Rethread, console: &Console) -> Result<()> {
    let download = match app.pending_download() {
        Ok(Some(download)) => download,
        Ok(None) | Err(rethread_core::Error::Offline { .. }) => return Ok(()),
        Err(error) => return Err(error.into()),
    };
    console.note("");
    if !changing::ask(&format!("Download {}? It runs on this machine.", facts::download(&download, app.roots())))? {
        return Ok(());
    }
    let indexing_lock = app.shift()?;
    app.download(&download)?;
    app.refresh()?;
    if let Some(embedded) = app.embed(&indexing_lock, &EmbedOptions::default())? {
        console.note(&format!("Search by meaning is up to date ({}).", embedded.model));
    }
    Ok(())
}

/// Returns the command by which an agent can start rethread. The bare name is preferred, since it survives upgrades.
fn locate_program(roots: &Roots) -> Result<String> {
    if roots.has_program(PROGRAM) {
        return Ok(PROGRAM.to_owned());
    }
    Ok(std::env::current_exe()?.to_string_lossy().into_owned())
}
