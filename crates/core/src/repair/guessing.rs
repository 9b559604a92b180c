//! Guessing where a folder went when nothing identifies it.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::losses::is_gone;
use super::matching::Lead;
use crate::project::git;
use crate::project::walk::Folder;

const MOST_FILES: usize = 8;
/// A shorter name is a part of too many others.
const SHORTEST_PART: usize = 4;

pub struct Guesser<'a> {
    home: &'a Path,
    prospects: Vec<Prospect<'a>>,
}

struct Prospect<'a> {
    folder: &'a Folder,
    name: String,
    is_within_checkout: bool,
    is_hidden: bool,
}

impl<'a> Guesser<'a> {
    pub fn new(folders: &'a [Folder], home: &'a Path) -> Self {
        let tops = folders.iter().filter(|folder| folder.is_checkout && !home.starts_with(&folder.path));
        let tops: HashSet<&Path> = tops.map(|folder| &*folder.path).collect();
        let prospect = |folder: &'a Folder| {
            let is_within_checkout = !folder.is_checkout && folder.path.ancestors().any(|above| tops.contains(above));
            Prospect {
                folder,
                name: folded_name(&folder.path),
                is_within_checkout,
                is_hidden: is_hidden(&folder.path, home),
            }
        };
        Self { home, prospects: folders.iter().filter(|it| !home.starts_with(&it.path)).map(prospect).collect() }
    }

    /// Best first. `files` are those that its sessions read or wrote.
    pub fn guesses(&self, old: &Path, files: &[PathBuf], was_beside: impl Fn(&Folder) -> bool) -> Vec<Lead> {
        let files: Vec<_> = files.iter().filter_map(|file| file.strip_prefix(old).ok()).take(MOST_FILES).collect();
        let (name, may_be_subfolder) = (folded_name(old), old.parent().is_some_and(is_gone));
        let was_hidden = is_hidden(old, self.home);
        let is_part = |part: &str, whole: &str| part.len() >= SHORTEST_PART && whole.contains(part);
        let judge = |Prospect { folder, name: other, is_within_checkout, is_hidden }: &Prospect<'_>| {
            let (is_namesake, is_sibling) = (name == *other, folder.path.parent() == old.parent());
            let is_project = folder.is_checkout || is_sibling;
            let is_plausible = is_project || (is_namesake && (may_be_subfolder || !is_within_checkout));
            // Tools, the agents among them, name their own hidden folders after projects.
            if !is_plausible || (*is_hidden && !was_hidden) {
                return None;
            }
            let found = files.iter().filter(|file| folder.path.join(file).exists()).count();
            let has_files = 2 * found > files.len();
            let reason = match (is_namesake, has_files) {
                (true, true) => "a folder of the same name, with the sessions' files",
                (true, false) => "a folder of the same name",
                (false, true) => "a folder with the sessions' files",
                (false, false) if is_part(&name, other) || is_part(other, &name) => "a folder of a similar name",
                (false, false) => return None,
            };
            let rank = (has_files, shared_ending(old, &folder.path), found, is_sibling);
            (is_namesake || !was_beside(folder)).then(|| (rank, Lead::guess(old, &folder.path, reason)))
        };
        let mut ranked: Vec<_> = self.prospects.iter().filter_map(judge).collect();
        ranked.sort_by_key(|(rank, _)| Reverse(*rank));
        self.enclosing(old).into_iter().chain(ranked.into_iter().map(|(_, lead)| lead)).collect()
    }

    fn enclosing(&self, old: &Path) -> Option<Lead> {
        let above = dunce::canonicalize(old.ancestors().find(|above| above.is_dir())?).ok()?;
        git::project_root(&above, self.home)
            .map(|_| Lead::guess(old, &above, "the nearest folder left of its checkout"))
    }
}

/// How many names two paths have in common, from their ends.
pub fn shared_ending(one: &Path, other: &Path) -> usize {
    one.iter().rev().zip(other.iter().rev()).take_while(|(one, other)| one.eq_ignore_ascii_case(other)).count()
}

fn is_hidden(folder: &Path, home: &Path) -> bool {
    folder.strip_prefix(home).is_ok_and(|below| below.iter().any(|name| name.as_encoded_bytes().starts_with(b".")))
}

/// `My_Shop` and `my-shop` have the same.
fn folded_name(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.chars().filter(|letter| !matches!(letter, ' ' | '-' | '_')).collect()
}
