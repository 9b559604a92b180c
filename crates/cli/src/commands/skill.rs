use anyhow::{Context, Result};
use rethread_core::{Roots, agents};
use serde_json::json;

use super::changing::{self, Consent};
use crate::args::agent_names;
use crate::output::{Console, safe};

pub const SKILL: &str = include_str!("skill.md");

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Put it where this agent looks for skills
    #[arg(long, value_name = "AGENT", ignore_case = true, value_parser = agent_names())]
    install: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: &Args, roots: Roots, console: &Console) -> Result<()> {
    let Some(agent) = &args.install else {
        return Ok(if console.json { console.print_json(&json!({"skill": SKILL})) } else { console.print(SKILL) }?);
    };
    let agent = agents::named(agent).context("that is not an agent")?;
    super::with_fresh_index(roots, console, |app| {
        args.consent.finish_unfinished(app, console)?;
        let (plan, path) = app.plan_skill(agent, SKILL)?;
        if plan.is_empty() {
            console.note("It is installed already.");
        } else if args.consent.dry_run || path.exists() {
            args.consent.carry_out(&plan, app, console)?;
        } else {
            // It only adds a file, so there is nothing to ask.
            changing::report(&app.apply(&plan)?, console);
        }
        let path = path.to_string_lossy();
        Ok(if console.json {
            console.print_json(&json!({"path": path}))
        } else {
            console.print_lines([safe::line(&path).into()])
        }?)
    })
}
