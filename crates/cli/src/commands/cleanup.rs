use anyhow::Result;
use rethread_core::carry::TurnRanges;
use rethread_core::{Cleanup, Rethread, Suggestion};

use super::changing::{self, Consent};
use crate::output::Console;
use crate::output::style::{BOLD, DIM};
use crate::output::table::Table;

/// The number, the box and the size.
const MARGIN: usize = 18;

#[derive(Debug, clap::Args)]
#[command(mut_arg("yes", |yes| yes.help("Delete the empty sessions without asking")))]
pub struct Args {
    #[command(flatten)]
    consent: Consent,
}

pub fn run(&Args { consent }: &Args, app: &mut Rethread, console: &Console) -> Result<()> {
    let cleanup = app.cleanup()?;
    if console.json {
        return Ok(console.print_json(&cleanup)?);
    }
    let all: Vec<_> = groups(&cleanup).into_iter().flat_map(|(_, group)| group).collect();
    if all.is_empty() {
        console.note("There is nothing to clean up.");
        return Ok(());
    }
    // Only the empty sessions, which come first, are preselected.
    let mut ticked: Vec<_> = (0..all.len()).map(|index| index < cleanup.empty.len()).collect();
    console.print_lines(checklist(&cleanup, &ticked, console))?;
    if !consent.yes && !consent.dry_run {
        if !changing::can_ask() {
            console.note("Nothing was deleted. `--yes` deletes the ticked sessions, and `delete ID...` any others.");
            return Ok(());
        }
        while toggle(&mut ticked, console)? {
            console.print_lines(checklist(&cleanup, &ticked, console))?;
        }
    }
    let ids: Vec<_> = all.iter().zip(ticked).filter(|(_, is)| *is).map(|(it, _)| it.session.full_id.clone()).collect();
    if ids.is_empty() {
        console.note("No session is ticked, so nothing was deleted.");
        return Ok(());
    }
    consent.finish_unfinished(app, console)?;
    super::delete::delete(&ids, false, consent, app, console)
}

fn groups(cleanup: &Cleanup) -> [(&str, &[Suggestion]); 3] {
    [
        ("Empty", &cleanup.empty),
        ("Over 90 days old, with one or two turns", &cleanup.stale),
        ("Over 30 days old, with every turn copied to another session", &cleanup.fully_derived),
    ]
}

/// Returns whether the user wants to go on choosing.
fn toggle(ticked: &mut [bool], console: &Console) -> Result<bool> {
    let typed = changing::answer("Numbers to tick or untick, as in 1,4-6; or Enter to go on:")?;
    match typed.parse::<TurnRanges>().ok().and_then(|ranges| ranges.among(ticked.len()).ok()) {
        _ if typed.is_empty() => return Ok(false),
        Some(numbers) => numbers.into_iter().for_each(|number| ticked[number - 1] ^= true),
        None => console.note(&format!("Give numbers from 1 to {}.", ticked.len())),
    }
    Ok(true)
}

fn checklist(cleanup: &Cleanup, ticked: &[bool], console: &Console) -> Vec<String> {
    let (mut lines, mut boxes, mut freed) = (Vec::new(), (1..).zip(ticked), 0);
    let columns = console.columns().map(|columns| columns.saturating_sub(MARGIN));
    for (heading, group) in groups(cleanup).into_iter().filter(|(_, group)| !group.is_empty()) {
        lines.push(format!("{BOLD}{heading}{BOLD:#}"));
        let table = Table::new(group.iter().map(|it| &it.session), columns);
        for ((row, Suggestion { bytes, .. }), (number, &is_ticked)) in table.lines().zip(group).zip(&mut boxes) {
            freed += if is_ticked { *bytes } else { 0 };
            lines.push(format!(
                "{number:3} [{}] {DIM}{:>9}{DIM:#} {row}",
                if is_ticked { 'x' } else { ' ' },
                size(*bytes)
            ));
        }
    }
    lines.push(format!("The ticked ones take {}, which is free once their undo data expires.", size(freed)));
    lines
}

fn size(bytes: usize) -> String {
    indicatif::DecimalBytes(bytes as u64).to_string()
}
