use anyhow::{Context, Result, bail};
use rethread_core::sync::Synced;
use rethread_core::text::counted;
use rethread_core::{Rethread, Roots};

use super::changing;
use crate::output::{Console, safe};
use crate::sync::{EncryptedStore, Storage};

const PASSPHRASE: &str = "RETHREAD_SYNC_PASSPHRASE";

pub fn run(app: &mut Rethread, console: &Console) -> Result<()> {
    let url = app.settings().sync.url.as_ref().with_context(|| {
        format!(
            "no store is set; name one with `{} config sync.url s3://bucket/prefix` or file:///folder",
            console.program()
        )
    })?;
    let storage = Storage::open(url, app.roots(), !app.has_synced()?)?;
    let store = EncryptedStore::unlock(storage, |is_new| passphrase(is_new, app.roots(), console))?;
    let synced = app.sync(&store)?;
    synced.notes.iter().for_each(|note| console.note(note));
    changing::report_left(&synced.skipped, console);
    Ok(if console.json { console.print_json(&synced) } else { console.print_lines([summary(&synced)]) }?)
}

fn passphrase(is_new: bool, roots: &Roots, console: &Console) -> Result<String> {
    if is_new {
        console.note("Starting a new store. Each machine needs its passphrase, and nobody can recover that.");
    }
    if let Some(set) = roots.var(PASSPHRASE) {
        return Ok(set.to_string_lossy().trim_end_matches(['\r', '\n']).to_owned());
    } else if !changing::can_ask() {
        bail!("there is no terminal to ask for the passphrase; set {PASSPHRASE}");
    }
    let typed = rpassword::prompt_password("Passphrase: ")?;
    if is_new && rpassword::prompt_password("Once more: ")? != typed {
        bail!("the two differ; nothing was changed");
    }
    Ok(typed)
}

fn summary(Synced { machine, other_machines, sent, received, forgotten, .. }: &Synced) -> String {
    let others = match &other_machines[..] {
        [] => "No other machine has synced yet.".to_owned(),
        names => format!("The others: {}.", names.join(", ")),
    };
    let forgotten = if *forgotten > 0 { format!(", forgot all or part of {forgotten}") } else { String::new() };
    let line = format!(
        "Sent {}, received {received}{forgotten}. This machine is {machine}. {others}",
        counted(*sent, "session")
    );
    safe::line(&line).into_owned()
}
