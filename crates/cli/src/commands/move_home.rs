use std::path::PathBuf;

use anyhow::Result;
use rethread_core::Rethread;
use rethread_core::agents::move_home::{HomeMove, Link, MoveOptions, Outcome, Parting};
use serde_json::json;

use super::changing::{self, Consent};
use crate::output::Console;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The home to leave [default: $KIRO_HOME, else one that was used before or that a shell profile names]
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,
    /// The home to move to [default: ~/.kiro]
    #[arg(long, value_name = "PATH")]
    to: Option<PathBuf>,
    /// Also remove the journals and side files from the old home, after comparing them once more
    #[arg(long)]
    remove_source: bool,
    /// Where the two homes hold different versions, bring the old home's in under a new id
    #[arg(long)]
    keep_both: bool,
    /// Give KiroCrew back the links that it dropped while the sessions were in the old home
    #[arg(long)]
    restore_links: bool,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: Args, app: &mut Rethread, console: &Console) -> Result<()> {
    let Args { from, to, remove_source, keep_both, restore_links, consent } = args;
    consent.finish_unfinished(app, console)?;
    let mut moving = app.plan_move_home(&MoveOptions { from, to, remove_source, keep_both })?;
    if moving.plan.is_empty() || (restore_links && !consent.yes) {
        app.check(&moving.plan)?;
    }
    let restored = if restore_links { choose(&moving.links, consent)? } else { Vec::new() };
    moving.restore(&restored, app.roots())?;
    let applied = consent.carry_out(&moving.plan, app, console)?;
    if moving.plan.is_empty() {
        console.note(&format!("There is nothing to move from {}.", app.roots().abbreviated(&moving.from).display()));
    }
    tell_what_is_left(&moving, app, console);
    moving.advice.iter().for_each(|advice| console.note(advice));
    if console.json {
        let HomeMove { from, to, plan, sessions, links, advice } = moving;
        let mut result = changing::outcome(&plan, applied.as_ref());
        for (key, value) in [
            ("from", json!(from.to_string_lossy())),
            ("to", json!(to.to_string_lossy())),
            ("sessions", json!(sessions)),
            ("restored_links", json!(restored)),
            ("dropped_links", json!(links)),
            ("advice", json!(advice)),
        ] {
            result[key] = value;
        }
        console.print_json(&result)?;
    }
    Ok(())
}

/// With nobody to ask, the question about the whole plan settles it.
fn choose(links: &[Link], consent: Consent) -> Result<Vec<Link>> {
    let mut chosen = Vec::new();
    for link in links {
        let question = format!("Link KiroCrew's chat {} to session {} again?", link.chat, link.full_id);
        if consent.yes || consent.dry_run || !changing::can_ask() || changing::ask(&question)? {
            chosen.push(link.clone());
        }
    }
    Ok(chosen)
}

fn tell_what_is_left(moving: &HomeMove, app: &Rethread, console: &Console) {
    let [from, to] = [&moving.from, &moving.to].map(|home| app.roots().abbreviated(home).display().to_string());
    let mut lines = Vec::new();
    for session in &moving.sessions {
        let id = &session.full_id;
        match &session.outcome {
            Outcome::Diverged(parting) => {
                lines.push(format!("Session {id} differs between the homes, and both stay: {}.", place_of(parting)));
                let sides = [(&from, &parting.source_prompt), (&to, &parting.destination_prompt)];
                lines.extend(sides.iter().filter_map(|(home, prompt)| Some(format!("  {home}: {}", prompt.as_ref()?))));
            }
            Outcome::Left { reason } => lines.push(format!("Session {id} stays in {from}: {reason}.")),
            _ => {}
        }
    }
    if moving.sessions.iter().any(|session| matches!(session.outcome, Outcome::Diverged(_))) {
        lines.push(format!("Add --keep-both to bring in the version from {from} under a new id."));
    }
    if !moving.links.is_empty() {
        lines.push("KiroCrew has dropped these links, probably because the sessions were in the other home:".into());
        lines.extend(moving.links.iter().map(|link| format!("  {} to session {}", link.chat, link.full_id)));
        lines.push("Add --restore-links to restore them, unless those chats were reset on purpose.".into());
    }
    if !lines.is_empty() {
        console.note(&lines.join("\n"));
        console.leave_to_user();
    }
}

fn place_of(parting: &Parting) -> String {
    match (parting.line, parting.turn) {
        (None, _) => "the journals are equal, but the metadata is not".to_owned(),
        (Some(line), None) => format!("they part at line {line} of the journal"),
        (Some(line), Some(turn)) => format!("they part in turn {turn}, at line {line} of the journal"),
    }
}
