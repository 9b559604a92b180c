//! Remembering the folders that sessions were held in, as a part of every refresh.

use std::ffi::OsStr;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use rayon::prelude::*;

use super::identity::{Known, Sighting};
use crate::error::Result;
use crate::index::World;

/// Some network drives give a folder a new inode at every mount.
const MOST_FOLDERS_A_PATH: usize = 8;
const LOOKS_A_THREAD: usize = 32;

/// Writes only if something has changed. The sessions have passed the gate, so none of `dirs` is excluded.
pub fn remember<'a>(dirs: impl Iterator<Item = &'a Path>, world: &World) -> Result<()> {
    // The file system's clock, not the facade's: this is compared with birth times.
    let now = Timestamp::now();
    let known = world.store.folders()?;
    let mut by_path = HashMap::<&OsStr, Vec<&Known>>::default();
    known.iter().for_each(|folder| by_path.entry(folder.path.as_os_str()).or_default().push(folder));
    let earlier = |path: &OsStr| by_path.get(path).map_or(&[][..], Vec::as_slice);
    let look = |paths: HashSet<&OsStr>| -> Vec<Sighting> {
        let paths = Vec::from_iter(paths).into_par_iter().with_min_len(LOOKS_A_THREAD).map(Path::new);
        let last = |path: &Path| earlier(path.as_os_str()).last().copied();
        let absolute = paths.filter(|path| path.is_absolute());
        absolute.filter_map(|path| Known::look(path, last(path), &world.roots.home, now)).collect()
    };

    let dirs: HashSet<&OsStr> = dirs.map(Path::as_os_str).collect();
    let own = look(dirs.clone());
    // A sub-folder that is gone still tells which checkout its sessions belong to.
    let within = own.iter().map(folder).chain(dirs.iter().filter_map(|dir| earlier(dir).last().copied()));
    let above =
        look(within.flat_map(Known::folders_above).map(Path::as_os_str).filter(|it| !dirs.contains(it)).collect());

    let mut forgotten: Vec<_> = known.iter().filter(|folder| world.gate.excludes_dir(&folder.path)).collect();
    let sightings = || own.iter().chain(&above);
    if forgotten.is_empty() && sightings().all(|sighting| matches!(sighting, Sighting::Same(_))) {
        return Ok(());
    }
    for sighting in sightings() {
        let earlier = earlier(folder(sighting).path.as_os_str());
        forgotten.extend(match sighting {
            Sighting::Same(_) => None,
            Sighting::Changed(_) => earlier.last(),
            Sighting::New(_) => earlier.first().filter(|_| earlier.len() >= MOST_FOLDERS_A_PATH),
        });
    }
    world.store.update_folders(&forgotten, sightings().map(folder))
}

fn folder(sighting: &Sighting) -> &Known {
    let (Sighting::Same(folder) | Sighting::Changed(folder) | Sighting::New(folder)) = sighting;
    folder
}
