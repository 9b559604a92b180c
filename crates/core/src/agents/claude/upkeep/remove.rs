//! Removing sessions with the files that are named after them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::{FlatRuns, PROJECTS, erase, folder_of, side_folder, store};
use crate::agents::folders;
use crate::agents::upkeep::{Scene, Stored, by_place};
use crate::change::{Plan, Result, Sharing};

/// Folders whose entries have a session's id in their names.
const SIDE_FOLDERS: [&str; 5] = ["file-history", "session-env", "todos", "tasks", "image-cache"];
/// The same, but a session is whole without them.
const LOG_FOLDERS: [&str; 2] = ["debug", "telemetry"];

pub fn remove(sessions: &[Stored], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    for (place, held) in by_place(sessions, |stored| stored) {
        let home = &place.path;
        let (runs, sessions): (Vec<_>, Vec<_>) = held.into_iter().partition(|stored| store::is_run(&stored.key));
        let mut ids: HashSet<_> = sessions.iter().map(|stored| stored.id.as_str()).collect();
        let mut files: BTreeSet<_> = sessions.iter().map(|stored| stored.file()).collect();
        let mut traces = BTreeSet::new();
        let mut flat_runs = FlatRuns::default();
        for stored in &sessions {
            traces.extend(side_folder(&stored.file()));
            traces.extend(flat_runs.of(&folder_of(stored), &stored.id)?);
        }
        for run in runs.iter().map(|run| run.file()) {
            if !run.ancestors().any(|above| traces.contains(above)) {
                traces.insert(run.with_extension("meta.json"));
                files.insert(run);
            }
        }
        plan.begin();
        if plan.erases() {
            for project in folders::entries(&home.join(PROJECTS))? {
                let (logs, others) = named_after(&ids, &project.path())?.into_iter().partition(|path| path.is_file());
                files.extend::<Vec<_>>(logs);
                traces.extend::<Vec<_>>(others);
            }
            for folder in LOG_FOLDERS {
                traces.extend(named_after(&ids, &home.join(folder))?);
            }
            erase::traces(home, &sessions, &files, scene, plan)?;
        } else {
            // A copy that stays needs what is named after the id.
            let others = scene.sessions.iter().filter(|other| other.place.path == *home);
            others.filter(|other| !files.contains(&other.file())).for_each(|other| _ = ids.remove(other.id.as_str()));
        }
        for folder in SIDE_FOLDERS {
            traces.extend(named_after(&ids, &home.join(folder))?);
        }
        traces.iter().try_for_each(|trace| plan.remove(trace))?;
        let projects: BTreeSet<_> = sessions.iter().map(|stored| folder_of(stored)).collect();
        for project in &projects {
            unlist(project, &ids, plan)?;
            plan.remove_if_empty(project);
        }
        plan.then();
        files.iter().try_for_each(|file| plan.remove(file))?;
    }
    Ok(())
}

/// Only a UUID is unlikely to be in another name by chance.
fn named_after(ids: &HashSet<&str>, folder: &Path) -> Result<Vec<PathBuf>> {
    let is_named =
        |name: &str| name.split('.').filter_map(store::leading_uuid).next().is_some_and(|id| ids.contains(id));
    Ok(folders::entries(folder)?.iter().filter(|entry| is_named(&entry.name)).map(|entry| entry.path()).collect())
}

/// Some versions list sessions from an index, which holds each one's first prompt.
fn unlist(project: &Path, ids: &HashSet<&str>, plan: &mut Plan) -> Result<()> {
    let edited = plan.edit_json(&project.join("sessions-index.json"), Sharing::Json, |index| {
        if let Some(entries) = index.get_mut("entries").and_then(|entries| entries.as_array_mut()) {
            entries.retain(|entry| entry["sessionId"].as_str().is_none_or(|id| !ids.contains(id)));
        }
        Ok(())
    });
    folders::or_note(edited, "it was left as it is", plan)
}
