use anyhow::Result;
use rethread_core::listing::age;
use rethread_core::{PastChange, Rethread};

use crate::output::style::{DIM, ID};
use crate::output::{Console, safe};

pub fn run(app: &Rethread, console: &Console) -> Result<()> {
    let changes = app.verify_history()?;
    if console.json {
        return Ok(console.print_json(&changes)?);
    }
    if changes.is_empty() {
        console.note("rethread has changed no agent's data yet.");
    }
    let line = |change: &PastChange| {
        let state = match change {
            PastChange { damaged: true, .. } => " (damaged)",
            PastChange { unfinished: true, .. } => " (did not finish)",
            PastChange { undone: true, .. } => " (undone)",
            PastChange { can_undo: false, .. } => " (cannot be undone)",
            _ => "",
        };
        format!(
            "{ID}{:>4}{ID:#}  {DIM}{:8}{DIM:#}  {}{state}\n",
            change.id,
            age(change.at, app.now()),
            safe::line(&change.summary)
        )
    };
    Ok(console.print(&changes.iter().map(line).collect::<String>())?)
}
