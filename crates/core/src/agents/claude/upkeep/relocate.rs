//! Giving sessions another directory, as the client's own `/cd` does. They are moved and never copied, because the
//! client cannot find an id that two folders hold.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde_json::json;

use super::chain::Chain;
use super::{FlatRuns, folder_for, folder_of, side_folder, store};
use crate::agents::folders::{self, Original};
use crate::agents::logs;
use crate::agents::upkeep::Stored;
use crate::change::{Plan, Result};
use crate::paths;
use crate::roots::Roots;

pub fn sessions(sessions: &[(Stored, PathBuf)], roots: &Roots, plan: &mut Plan) -> Result<()> {
    // The client goes by its working directory, in which links are resolved.
    let mut real = HashMap::default();
    for (stored, dir) in sessions {
        let dir = real.entry(dir).or_insert_with(|| paths::resolved(dir));
        if stored.dir.as_ref() != Some(dir) && plan.exists(&stored.file()) {
            record_directory(&stored.file(), stored.owner(), dir, plan.begin())?;
        }
    }
    let mut runs = FlatRuns::default();
    for (stored, dir) in sessions {
        let folder = folder_for(&real[dir], &folder_of(stored), &stored.place.path, roots);
        if !store::is_run(&stored.key) {
            move_session(stored, &folder, &folder, &mut runs, plan.begin())?;
        }
    }
    Ok(())
}

/// Moves a session into `folder`. If a copy is there, the one that holds the other stays. If each has records of its
/// own, this one goes to `aside` under a new id.
pub fn move_session(stored: &Stored, folder: &Path, aside: &Path, runs: &mut FlatRuns, plan: &mut Plan) -> Result<()> {
    let (from, old_folder) = (stored.file(), folder_of(stored));
    let mut to = folder.join(store::file_name(&stored.key));
    if from == to || !plan.exists(&from) || is_one_folder(&old_folder, folder) {
        return Ok(());
    }
    let mut new_id = None;
    match plan.read(&to)? {
        None => plan.rename(&from, &to)?,
        Some(present) => {
            let incoming = plan.read(&from)?.unwrap_or_default();
            let is_within =
                |part, whole: &[u8]| whole.starts_with(part) || Chain::of(part).is_within(&Chain::of(whole));
            if is_within(&incoming, &present) {
                keep_directory(&incoming, &present, &to, &stored.id, plan)?;
                plan.then().remove(&from)?;
            } else if is_within(&present, &incoming) {
                plan.remove(&to)?;
                plan.rename(&from, &to)?;
            } else {
                let id = new_id.insert(logs::id_for(&incoming));
                plan.note(format!("two copies of session {} have gone separate ways; one becomes {id}", stored.id));
                to = aside.join(format!("{id}.jsonl"));
                logs::replace_id(plan, &from, &stored.id, id)?;
                plan.rename(&from, &to)?;
            }
        }
    }
    if let (Some(from), Some(to)) = (side_folder(&from), side_folder(&to)) {
        folders::carry(plan, &from, &to, Original::Goes)?;
    }
    for run in runs.of(&old_folder, &stored.id)? {
        if let Some(id) = new_id.as_ref().filter(|_| plan.exists(&run)) {
            logs::replace_id(plan, &run, &stored.id, id)?;
        }
        folders::carry(plan, &run, &to.with_file_name(run.file_name().unwrap_or_default()), Original::Goes)?;
    }
    plan.remove_if_empty(&old_folder);
    Ok(())
}

/// People link the new name to the old folder to get their sessions back.
fn is_one_folder(one: &Path, other: &Path) -> bool {
    (one.is_symlink() || other.is_symlink()) && paths::resolved(one) == paths::resolved(other)
}

/// The copy that stays must not take the session back to a directory that it has left.
fn keep_directory(leaving: &[u8], staying: &[u8], file: &Path, id: &str, plan: &mut Plan) -> Result<()> {
    let moved_to = Chain::of(leaving).moved_to.filter(|dir| dir.is_dir());
    match moved_to.filter(|_| Chain::of(staying).moved_to.is_none()) {
        Some(dir) => record_directory(file, id, &dir, plan),
        None => Ok(()),
    }
}

pub fn record_directory(file: &Path, id: &str, dir: &Path, plan: &mut Plan) -> Result<()> {
    let record = json!({"type": "relocated", "sessionId": id, "relocatedCwd": dir.to_string_lossy()});
    plan.append_lines(file, &format!("{record}\n"))
}
