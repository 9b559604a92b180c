//! Removing sessions with the files that are named after them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::chat::Chat;
use super::{erase, folder_of, side_paths};
use crate::agents::folders;
use crate::agents::gemini::projects::FOLDERS;
use crate::agents::gemini::{CHATS, log, short_id, store};
use crate::agents::upkeep::{Scene, Stored, by_place};
use crate::change::{Plan, Result};
use crate::read::json;

pub fn remove(sessions: &[Stored], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    for (place, held) in by_place(sessions, |stored| stored) {
        let root = &place.path;
        let mut ids: BTreeSet<_> = held.iter().map(|stored| stored.id.as_str()).collect();
        let mut files: BTreeSet<_> = held.iter().map(|stored| stored.file()).collect();
        let mut projects: BTreeSet<_> = held.iter().map(|stored| folder_of(stored)).collect();
        plan.begin();
        if plan.erases() {
            let all = folders::entries(&root.join(FOLDERS))?;
            projects.extend(all.iter().filter(|entry| entry.is_dir()).map(|entry| entry.path()));
            for project in &projects {
                files.extend(copies_in(&project.join(CHATS), &ids, plan)?);
            }
            erase::traces(&ids, &files, &projects, scene, plan)?;
        } else {
            // A copy that stays needs what is named after the id.
            let others =
                scene.sessions.iter().filter(|other| other.place.path == *root && !files.contains(&other.file()));
            others.filter(|other| projects.contains(&folder_of(other))).for_each(|other| _ = ids.remove(&*other.id));
        }
        let mut sides = Vec::new();
        for project in &projects {
            for id in &ids {
                let own = side_paths(id);
                let runs = own.last().map_or(Ok(Vec::new()), |runs| folders::entries(&project.join(runs)))?;
                let of_runs = runs.iter().flat_map(|run| side_paths(store::stem(&run.name)));
                sides.extend(of_runs.chain(own).map(|side| project.join(side)));
            }
        }
        sides.iter().try_for_each(|side| plan.remove(side))?;
        plan.then();
        files.iter().try_for_each(|file| plan.remove(file))?;
    }
    Ok(())
}

/// Every file of these sessions, with those that the client or an editor has set aside.
fn copies_in(chats: &Path, ids: &BTreeSet<&str>, plan: &Plan) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in folders::entries(chats)?.iter().filter(|entry| !entry.is_dir()) {
        if ids.iter().any(|id| entry.name.contains(short_id(id))) {
            let content = plan.read(&entry.path())?.unwrap_or_default();
            let named = Chat::of(&entry.path(), &content).id;
            let named = named.or_else(|| log::leading_field(&json::text(&content), "sessionId"));
            found.extend(named.is_some_and(|id| ids.contains(id.as_str())).then(|| entry.path()));
        }
    }
    Ok(found)
}
