//! `config privacy.purge`, which is an action and no setting.

use anyhow::Result;
use rethread_core::text::counted;
use rethread_core::{OnlyCopies, Roots};
use serde_json::json;

use super::changing::Consent;
use crate::output::Console;
use crate::output::table::Table;

pub const KEY: &str = "privacy.purge";
pub const MEANING: &str = "Erases the cache; with --all, also the kept copies, the trash and the undo data";

pub fn run(all: bool, consent: Consent, roots: Roots, console: &Console) -> Result<()> {
    let mut app = super::open(roots, console)?;
    if all {
        app.refresh()?;
        name_losses("rethread holds the only copy of", &app.only_copies(), console);
    }
    let what = if all { "the cache, the kept copies, the trash and the undo data" } else { "the cache" };
    if consent.dry_run {
        console.note(&format!("This would erase {what}."));
    } else {
        if all {
            consent.require(&format!("Erase {what}? This cannot be undone."))?;
        }
        app.purge(all)?;
        console
            .note(&format!("Erased {what}. The agents' own data is untouched, and the next command indexes it again."));
    }
    Ok(if console.json { console.print_json(&json!({"applied": !consent.dry_run, "all": all})) } else { Ok(()) }?)
}

pub fn name_losses(opening: &str, OnlyCopies { sessions, excluded }: &OnlyCopies, console: &Console) {
    if sessions.len() + excluded > 0 {
        console.note(&format!("{opening} {}:", counted(sessions.len() + excluded, "session")));
        console.note_table(&Table::new(sessions, console.columns()));
    }
    if *excluded > 0 {
        console.note(&format!("{excluded} of them cannot be shown, because of the privacy settings."));
    }
}
