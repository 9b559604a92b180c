//! What every command that changes an agent's data does: show the plan, ask, apply.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use rethread_core::change::{Plan, State};
use rethread_core::{Applied, Rethread};
use serde_json::json;

use crate::output::style::BOLD;
use crate::output::{Console, safe};

#[derive(Debug, Default, Clone, Copy, clap::Args)]
pub struct Consent {
    /// Do it without asking
    #[arg(long, short = 'y')]
    pub yes: bool,
    /// Print the plan and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

/// Whether there is a person to ask.
pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Anything but a yes is a no.
pub fn ask(question: &str) -> Result<bool> {
    Ok(matches!(answer(&format!("{question} [y/N]"))?.to_lowercase().as_str(), "y" | "yes"))
}

pub fn answer(question: &str) -> Result<String> {
    anstream::eprint!("{} ", safe::line(question));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(answer.trim().to_owned())
}

impl Consent {
    /// Fails unless the user agrees.
    pub fn require(self, question: &str) -> Result<()> {
        match self.yes {
            true => Ok(()),
            false if !can_ask() => bail!("nothing was changed; add --yes to go ahead without being asked"),
            false if ask(question)? => Ok(()),
            false => bail!("nothing was changed"),
        }
    }

    /// Call this before planning: a plan must not be built on half of an earlier one.
    pub fn finish_unfinished(self, app: &mut Rethread, console: &Console) -> Result<()> {
        for change in app.history()?.into_iter().rev().filter(|change| change.unfinished) {
            console.note(&format!("Operation {} ({}) did not finish.", change.id, change.summary));
            if !self.dry_run {
                self.require("Finish it first?")?;
                console.note(match app.finish(&change.id)? {
                    State::Reverted => "It could not be finished, so it was taken back. Run its command again.",
                    State::Abandoned => "Later work was built on it, so it is left as it is.",
                    State::Damaged => "Its journal entry is damaged, so it is left as it is.",
                    State::Done | State::Running { .. } => "It is finished now.",
                });
            }
        }
        Ok(())
    }

    /// Shows the plan, asks and applies it. `None` for a dry run, and for a plan with nothing to do.
    pub fn carry_out(self, plan: &Plan, app: &mut Rethread, console: &Console) -> Result<Option<Applied>> {
        if plan.is_empty() {
            plan.notes.iter().for_each(|note| console.note(note));
            return Ok(None);
        }
        let applied = self.agrees_to(plan, app, console)?.then(|| app.apply(plan)).transpose()?;
        applied.iter().for_each(|applied| report(applied, console));
        Ok(applied)
    }

    /// Shows the plan and asks. False for a dry run.
    pub fn agrees_to(self, plan: &Plan, app: &Rethread, console: &Console) -> Result<bool> {
        show(plan, console)?;
        // Applying checks by itself. This spares the user a question whose answer cannot matter.
        if self.dry_run || !self.yes {
            app.check(plan)?;
        }
        if self.dry_run {
            console.note("This was a dry run: nothing was changed.");
        } else if !self.yes {
            self.require(if app.could_undo(plan) { "Go ahead?" } else { "This cannot be undone. Go ahead?" })?;
        }
        Ok(!self.dry_run)
    }
}

pub fn report(applied: &Applied, console: &Console) {
    report_left(&applied.left, console);
    let undo = format!(" `{} undo {}` takes it back.", console.program(), applied.operation);
    console.note(&format!("Done.{}", if applied.can_undo && !console.is_demo { &undo } else { "" }));
}

pub fn report_left(places: &[String], console: &Console) {
    for place in places {
        console.warning(place);
        console.leave_to_user();
    }
}

/// The JSON of a dry run.
pub fn print_unapplied(plan: &Plan, console: &Console) -> Result<()> {
    Ok(if console.json { console.print_json(&outcome(plan, None)) } else { Ok(()) }?)
}

/// With `--json`, stdout is kept for the one document.
pub fn show(plan: &Plan, console: &Console) -> io::Result<()> {
    let lines =
        plan.lines.iter().map(|line| format!("  {line}")).chain(plan.notes.iter().map(|note| format!("Note: {note}")));
    let body: String = lines.map(|line| safe::line(&line).into_owned() + "\n").collect();
    if console.json {
        console.note(format!("Plan: {}\n{body}", plan.summary).trim_end());
        return Ok(());
    }
    console.print(&format!("{BOLD}Plan: {}{BOLD:#}\n{body}", safe::line(&plan.summary)))
}

/// The JSON of a command that has no other result than its change.
pub fn outcome(plan: &Plan, applied: Option<&Applied>) -> serde_json::Value {
    json!({
        "summary": plan.summary,
        "plan": plan.lines,
        "notes": plan.notes,
        "applied": applied.is_some(),
        "operation": applied.map(|applied| &applied.operation),
    })
}
