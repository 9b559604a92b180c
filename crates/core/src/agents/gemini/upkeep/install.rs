//! Putting packed sessions into the current root.

use std::collections::BTreeSet;
use std::path::Path;

use super::settle::{Destination, settle};
use super::{registry, side_paths};
use crate::agents::gemini::projects::{self, FOLDERS, MARKER};
use crate::agents::gemini::store::Key;
use crate::agents::gemini::{CHATS, current_root};
use crate::agents::native::Native;
use crate::agents::upkeep::Scene;
use crate::agents::{compose, folders};
use crate::change::{Plan, Result};

/// What is packed beside a session's file: its own side files, and the marker that names its directory.
pub fn companions(key: &str, id: &str) -> Vec<String> {
    let Some(Key { folder, .. }) = Key::parse(key) else { return Vec::new() };
    let side = side_paths(id).into_iter().filter(|path| !path.starts_with(CHATS));
    let names = side.map(|path| path.to_string_lossy().replace('\\', "/")).chain([MARKER.to_owned()]);
    names.map(|name| format!("{FOLDERS}/{folder}/{name}")).collect()
}

/// The runs go into the folder of the first session.
pub fn install(sessions: &[(&Native, &Path)], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let Some(&(_, dir)) = sessions.first() else { return Ok(()) };
    let (root, spelled) = (current_root(scene.roots), projects::spelling(dir, scene.roots.os));
    let mut known = registry::planned(&root, plan);
    let keeps_documents = registry::is_old_root(&known) && known.markers.keys().any(|name| projects::is_hash(name));
    let folder = known.folder_of(&spelled).map(str::to_owned).unwrap_or_else(|| match keeps_documents {
        true => projects::hash(&spelled),
        false => known.free_name(&root, Path::new(&spelled)),
    });
    registry::assign(&root, &folder, &spelled, &mut known, plan.begin())?;
    let (target, mut logs) = (root.join(FOLDERS).join(&folder), BTreeSet::new());
    for (native, _) in sessions {
        native.check_paths()?;
        let key = Key::parse(&native.key).ok_or_else(|| compose::foreign_path(&native.key))?;
        let (prefix, own) = (format!("{FOLDERS}/{}/", key.folder), companions(&native.key, &native.id));
        for file in &native.files {
            let is_own = file.path == native.key || own.iter().any(|path| Path::new(&file.path).starts_with(path));
            let name =
                file.path.strip_prefix(&prefix).filter(|_| is_own).ok_or_else(|| compose::foreign_path(&file.path))?;
            let mut path = target.join(name);
            if file.path == native.key {
                // Names hold only the start of an id, so another session can have this one.
                if key.parent.is_none() && plan.exists(&path) {
                    path = folders::free_name(plan, &path);
                }
                logs.extend(key.parent.is_none().then(|| path.clone()));
            } else if name.starts_with(MARKER) || plan.exists(&path) {
                continue;
            }
            plan.create(&path, &file.content, scene.now)?;
        }
    }
    settle(&logs, &Destination { root: &root, folder: &folder, dir: Some(dir), keeps_documents }, scene.now, plan)
}
