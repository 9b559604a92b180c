//! The files as a plan's steps so far will leave them.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::step::FileState;

#[derive(Debug, Clone)]
pub enum Planned {
    Absent,
    File(FileState),
    /// The file or folder that is now at this path, with these bytes added.
    Disk(PathBuf, Vec<u8>),
}

#[derive(Debug, Clone, Default)]
pub struct Overlay {
    /// Hashed, since comparing paths is slow and each lookup tries every folder above.
    planned: HashMap<PathBuf, Planned>,
    sorted: BTreeSet<PathBuf>,
}

impl Overlay {
    /// In the order of paths, they come right after their folder.
    pub fn inside<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        let after = self.sorted.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        after.take_while(move |path| path.starts_with(folder))
    }

    pub fn get(&self, path: &Path) -> Planned {
        let nearest =
            path.ancestors().find_map(|above| Some((self.planned.get(above)?, path.strip_prefix(above).ok()?)));
        match nearest {
            Some((planned, rest)) if rest.as_os_str().is_empty() => planned.clone(),
            Some((Planned::Disk(folder, _), rest)) => Planned::Disk(folder.join(rest), Vec::new()),
            Some(_) => Planned::Absent,
            None => Planned::Disk(path.to_owned(), Vec::new()),
        }
    }

    pub fn set(&mut self, path: PathBuf, planned: Planned) {
        if self.planned.insert(path.clone(), planned).is_none() {
            self.sorted.insert(path);
        }
    }

    pub fn rename(&mut self, from: &Path, to: &Path) {
        let moved = self.get(from);
        for path in self.inside(from).cloned().collect::<Vec<_>>() {
            if let (Ok(rest), Some(planned)) = (path.strip_prefix(from), self.planned.remove(&path)) {
                self.sorted.remove(&path);
                self.set(to.join(rest), planned);
            }
        }
        self.set(to.to_owned(), moved);
        self.set(from.to_owned(), Planned::Absent);
    }
}
