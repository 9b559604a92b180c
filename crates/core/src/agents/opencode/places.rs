//! Where opencode keeps sessions. It uses the XDG folders on every system.

use std::path::{Path, PathBuf};

use crate::agents::Place;
use crate::paths;
use crate::read::files;
use crate::roots::Roots;

pub const DATABASE: &str = "sqlite";
pub const TREE: &str = "json";

pub const DATA_FOLDER: &str = "opencode";
pub const DATABASE_FILE: &str = "opencode.db";
pub const TREE_FOLDER: &str = "storage";
pub const DEFAULT_DATA_HOME: &str = ".local/share";

pub fn all(roots: &Roots) -> Vec<Place> {
    let named = named_database(roots).map(|file| Place::new(DATABASE, file));
    let folders = [data_folder(roots), roots.home.join(DEFAULT_DATA_HOME).join(DATA_FOLDER)];
    let mut places = Vec::from_iter(named);
    for place in folders.iter().flat_map(|folder| in_data_folder(folder)) {
        if !places.contains(&place) {
            places.push(place);
        }
    }
    places
}

/// People list a data folder, or the database itself.
pub fn in_listed(path: &Path) -> Vec<Place> {
    if path.is_file() { vec![Place::new(DATABASE, path)] } else { in_data_folder(path) }
}

pub fn data_folder(roots: &Roots) -> PathBuf {
    roots.xdg_data_home().join(DATA_FOLDER)
}

/// The file that `OPENCODE_DB` names. A relative name starts from the data folder.
pub fn named_database(roots: &Roots) -> Option<PathBuf> {
    let name = roots.var("OPENCODE_DB").filter(|&name| name != ":memory:")?;
    Some(paths::normalised(&data_folder(roots).join(name)))
}

/// The folder that holds a database or a tree.
pub fn folder_of(store: &Path) -> &Path {
    store.parent().unwrap_or(store)
}

fn in_data_folder(folder: &Path) -> Vec<Place> {
    // A folder that cannot be listed is reported when its main database is opened.
    let names = files::root_entries(folder).unwrap_or_default().into_iter().map(|entry| entry.name);
    let is_channel = |name: &String| name.starts_with("opencode") && name.ends_with(".db") && name != DATABASE_FILE;
    let mut databases: Vec<_> = names.filter(is_channel).collect();
    databases.sort();
    databases.insert(0, DATABASE_FILE.to_owned());
    let databases = databases.into_iter().map(|name| Place::new(DATABASE, folder.join(name)));
    databases.chain([Place::new(TREE, folder.join(TREE_FOLDER))]).collect()
}
