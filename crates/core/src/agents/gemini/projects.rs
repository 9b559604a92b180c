//! Which directory a folder under `tmp` belongs to. A session records only a hash of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use foldhash::HashSet;
use regex::Regex;
use serde::Deserialize;

use crate::paths;
use crate::problem::Problem;
use crate::read::{files, json};
use crate::roots::Os;

pub const FOLDERS: &str = "tmp";
/// Has a second marker for each project, beside the snapshots of its files.
pub const SNAPSHOTS: &str = "history";
pub const MARKER: &str = ".project_root";
pub const REGISTRY: &str = "projects.json";
/// The longest directory that is looked for in a chat's text.
const PATH_LIMIT: usize = 256;

pub fn hash(dir: &str) -> String {
    crate::paths::sha256(Path::new(dir))
}

/// Old versions named a folder by the hash.
pub fn is_hash(name: &str) -> bool {
    name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Reads a file from the disk, or as a plan will leave it.
pub type Reader<'a> = &'a dyn Fn(&Path) -> Result<Vec<u8>, Problem>;

pub fn marker(folder: &Path, read: Reader<'_>, problems: &mut Vec<Problem>) -> Option<String> {
    let bytes = files::unless_absent(read(&folder.join(MARKER)), problems)?;
    Some(String::from_utf8_lossy(&bytes).trim().to_owned()).filter(|dir| !dir.is_empty())
}

/// Each directory with its folder's name.
fn registry(root: &Path, read: Reader<'_>, problems: &mut Vec<Problem>) -> BTreeMap<String, String> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Registry {
        projects: BTreeMap<String, String>,
    }
    let path = root.join(REGISTRY);
    let parse =
        |bytes: Vec<u8>| serde_json::from_str(&json::text(&bytes)).map_err(|error| json::invalid(&path, &error));
    files::unless_absent::<Registry>(read(&path).and_then(parse), problems).unwrap_or_default().projects
}

/// What a root says about whose folder is whose. A folder that cannot be read is reported with its own sessions.
pub struct Projects {
    /// Each directory with its folder's name.
    pub registry: BTreeMap<String, String>,
    /// Each folder's name with the directory in its marker.
    pub markers: BTreeMap<String, Option<String>>,
}

impl Projects {
    pub fn on_disk(root: &Path) -> Self {
        Self::read(root, &files::read)
    }

    pub fn read(root: &Path, read: Reader<'_>) -> Self {
        let registry = registry(root, read, &mut Vec::new());
        let folders = files::root_entries(&root.join(FOLDERS)).unwrap_or_default().into_iter();
        let names = folders.map(|folder| folder.name).chain(registry.values().cloned());
        let marked = |name: String| (marker(&root.join(FOLDERS).join(&name), read, &mut Vec::new()), name);
        let markers = names.map(marked).map(|(dir, name)| (name, dir)).collect();
        Self { registry, markers }
    }

    pub fn marker(&self, folder: &str) -> Option<&str> {
        self.markers.get(folder)?.as_deref()
    }

    /// The name of the folder that the client uses for the directory, if that is certain.
    pub fn folder_of(&self, dir: &str) -> Option<&str> {
        let is_dir = |other: &str| Path::new(other) == Path::new(dir);
        let registered = self.registry.iter().find(|(dir, name)| is_dir(dir) && self.marker(name).is_none_or(is_dir));
        registered.map(|(_, name)| name.as_str()).or_else(|| {
            let marked: Vec<_> = self.markers.iter().filter(|(_, dir)| dir.as_deref().is_some_and(is_dir)).collect();
            <[_; 1]>::try_from(marked).ok().map(|[(name, _)]| name.as_str())
        })
    }

    /// The name that the client would give to the directory's new folder.
    pub fn free_name(&self, root: &Path, dir: &Path) -> String {
        let name = dir.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let words: Vec<_> =
            name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let slug = if words.is_empty() { "project".to_owned() } else { words.join("-") };
        let (mut name, mut taken) = (slug.clone(), 0);
        while self.markers.contains_key(&name) || root.join(SNAPSHOTS).join(&name).exists() {
            taken += 1;
            name = format!("{slug}-{taken}");
        }
        name
    }
}

/// The directory of the session in `file`, which lies below the folder of this name.
pub fn directory(
    root: &Path,
    folder: &str,
    file: &Path,
    project_hash: Option<&str>,
    problems: &mut Vec<Problem>,
) -> Option<PathBuf> {
    if let Some(dir) = marker(&root.join(FOLDERS).join(folder), &files::read, problems) {
        return Some(dir.into());
    }
    let registry = registry(root, &files::read, problems);
    if let Some((dir, _)) = registry.iter().find(|(_, name)| *name == folder) {
        return Some(dir.into());
    }
    let wanted = project_hash?;
    let marked = Projects::on_disk(root).markers.into_values().flatten();
    let known = registry.into_keys().chain(marked).find(|dir| hash(dir) == wanted);
    known.or_else(|| mentioned(&json::text(&files::read(file).ok()?), wanted)).map(PathBuf::from)
}

/// The directory with this hash, if an absolute path in this JSON text starts with it.
fn mentioned(json: &str, wanted: &str) -> Option<String> {
    static START: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?:["'`(\[=@ ]|\\n)(/[^/* "]|[A-Za-z]:\\\\)"#).expect("a valid pattern"));
    let mut tried = HashSet::default();
    START.captures_iter(json).filter_map(|found| found.get(1)).find_map(|start| {
        let rest = &json[start.start()..];
        let text = rest.split_inclusive('"').next()?;
        // A name may hold spaces and dots, so the path may end at any of them.
        let ends = text.char_indices().take(PATH_LIMIT).filter(|&(_, letter)| r#"/\"'`)],.:; "#.contains(letter));
        let untried = ends.map(|(end, _)| &text[..end]).filter(|dir| tried.insert(*dir));
        untried.map(|dir| dir.replace(r"\\", r"\")).find(|dir| hash(dir) == wanted)
    })
}

/// A directory as the client records it: its working directory, in which links are resolved.
pub fn spelling(dir: &Path, os: Os) -> String {
    let dir = paths::resolved(dir).to_string_lossy().into_owned();
    if os == Os::Windows { dir.to_lowercase() } else { dir }
}

/// The directory's folder. A new one gets a marker, from which the client adopts it.
pub fn claim_folder(root: &Path, dir: &Path) -> io::Result<PathBuf> {
    let (folders, projects) = (root.join(FOLDERS), Projects::on_disk(root));
    if let Some(name) = projects.folder_of(&dir.to_string_lossy()) {
        return Ok(folders.join(name));
    }
    let folder = folders.join(projects.free_name(root, dir));
    fs::create_dir_all(&folder)?;
    fs::write(folder.join(MARKER), dir.to_string_lossy().as_bytes())?;
    Ok(folder)
}
