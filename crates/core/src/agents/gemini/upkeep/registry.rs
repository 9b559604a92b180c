//! Giving a project folder to a directory, in all three places that say whose it is.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use crate::agents::folders;
use crate::agents::gemini::projects::{self, FOLDERS, MARKER, Projects, REGISTRY, SNAPSHOTS};
use crate::change::{Hold, Plan, Result, Sharing};
use crate::problem::Problem;
use crate::read::files;

/// As the plan so far leaves them.
pub fn planned(root: &Path, plan: &Plan) -> Projects {
    let read = |path: &Path| {
        let content = plan.read(path).ok().flatten().ok_or_else(|| Problem::absent(path))?;
        Ok(files::decoded_bytes(&content).into_owned())
    };
    Projects::read(root, &read)
}

/// Every directory that the folder is said to belong to.
pub fn claims(root: &Path, folder: &str, projects: &Projects) -> BTreeSet<String> {
    let registered = projects.registry.iter().filter(|(_, name)| *name == folder).map(|(dir, _)| dir.clone());
    registered.chain(projects.marker(folder).map(str::to_owned)).chain(second_marker(root, folder)).collect()
}

pub fn second_marker(root: &Path, folder: &str) -> Option<String> {
    projects::marker(&root.join(SNAPSHOTS).join(folder), &files::read, &mut Vec::new())
}

/// Whether only versions that name folders by a hash have run here.
pub fn is_old_root(projects: &Projects) -> bool {
    projects.registry.is_empty() && projects.markers.iter().all(|(name, dir)| dir.is_none() || projects::is_hash(name))
}

/// Old versions need no marker. With one, a newer client adopts the folder, and we know its directory.
pub fn assign(root: &Path, folder: &str, dir: &str, projects: &mut Projects, plan: &mut Plan) -> Result<()> {
    let second = root.join(SNAPSHOTS).join(folder).join(MARKER);
    let markers = [Some(root.join(FOLDERS).join(folder).join(MARKER)), plan.exists(&second).then_some(second)];
    for marker in markers.iter().flatten() {
        plan.edit(marker, Sharing::Own, |old| {
            Ok(if old.trim_ascii() == dir.as_bytes() { old } else { dir.as_bytes() }.to_vec())
        })?;
    }
    projects.markers.insert(folder.to_owned(), Some(dir.to_owned()));
    if projects::is_hash(folder) && is_old_root(projects) {
        return Ok(());
    }
    let file = root.join(REGISTRY);
    let busy = format!("Gemini CLI is writing {}; try again", file.display());
    plan.hold(Hold::Folder { path: file.with_added_extension("lock"), busy });
    projects.registry.retain(|other, name| name != folder || other == dir);
    projects.registry.insert(dir.to_owned(), folder.to_owned());
    let edited = plan.edit_json(&file, Sharing::Json, |registry| {
        if registry.is_null() {
            *registry = json!({"projects": {}});
        }
        if let Some(entries) = registry.get_mut("projects").and_then(|entries| entries.as_object_mut()) {
            entries.retain(|other, name| name != folder || other == dir);
            entries.insert(dir.to_owned(), folder.into());
        }
        Ok(())
    });
    folders::or_note(edited, "Gemini CLI will rebuild it from the project folders", plan)
}
