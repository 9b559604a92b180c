//! Paths as agents record them and as people type them.

use std::path::{Component, Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::text::hex;

/// A path from a transcript, made absolute. It may come from another system, so the disk is not asked.
pub fn recorded(dir: Option<&Path>, file: &Path) -> PathBuf {
    match dir {
        Some(dir) if !has_drive(file) && !file.starts_with("~") => normalised(&dir.join(file)),
        _ => normalised(file),
    }
}

/// Whether it is a whole path of Windows, whichever system this is.
pub fn has_drive(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    matches!(bytes, [letter, b':'] | [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

/// The rest of a path that is at or below `top`. Paths of Windows may differ in their separators and their drive's case.
pub fn below(path: &Path, top: &Path) -> Option<PathBuf> {
    if !(has_drive(path) && has_drive(top)) {
        return path.strip_prefix(top).ok().map(Path::to_owned);
    }
    let [path, top] = [path, top].map(|path| {
        let mut text = path.to_string_lossy().replace('\\', "/");
        text[..1].make_ascii_uppercase();
        PathBuf::from(text)
    });
    path.strip_prefix(top).ok().map(Path::to_owned)
}

pub fn from_file_url(url: &str) -> Option<PathBuf> {
    let encoded = url.strip_prefix("file://")?;
    let has_drive = matches!(encoded.as_bytes(), [b'/', _, b':', ..]);
    let path = percent_encoding::percent_decode_str(&encoded[usize::from(has_drive)..]);
    Some(path.decode_utf8_lossy().into_owned().into())
}

/// Without `.`, `..` and a trailing separator.
pub fn normalised(path: &Path) -> PathBuf {
    let mut clean = PathBuf::with_capacity(path.as_os_str().len());
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if clean.file_name().is_some() => drop(clean.pop()),
            other => clean.push(other),
        }
    }
    clean
}

/// With links resolved in as much of the path as still exists.
pub fn resolved(path: &Path) -> PathBuf {
    let real = |existing: &Path| Some(dunce::canonicalize(existing).ok()?.join(path.strip_prefix(existing).ok()?));
    normalised(&path.ancestors().find_map(real).unwrap_or_else(|| path.to_owned()))
}

/// In hex, as agents name a project's folder.
pub fn sha256(dir: &Path) -> String {
    hex(&Sha256::digest(dir.as_os_str().as_encoded_bytes()))
}

/// A folder with all below it, matched by whole components and also through links.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Subtree {
    typed: PathBuf,
    real: PathBuf,
}

impl Subtree {
    pub fn new(root: PathBuf) -> Self {
        Self { real: resolved(&root), typed: root }
    }

    /// Creates the subtree of `root` as it was when `root` resolved to `target`.
    pub fn with_target(root: PathBuf, target: PathBuf) -> Self {
        Self { typed: root, real: target }
    }

    pub fn contains(&self, dir: &Path) -> bool {
        self.spellings().iter().any(|top| below(dir, top).is_some())
    }

    pub fn spellings(&self) -> [&Path; 2] {
        [&self.typed, &self.real]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recorded_paths_become_absolute_without_the_disk() {
        let within = |file: &str| recorded(Some(Path::new("/a/b")), Path::new(file));
        assert_eq!(within("./src/../main.py"), Path::new("/a/b/main.py"));
        assert_eq!(within("/etc/hosts"), Path::new("/etc/hosts"));
        assert_eq!(within("C:/x/y.rs"), Path::new("C:/x/y.rs"));
        assert_eq!(recorded(None, Path::new("../x")), Path::new("../x"));
    }

    #[test]
    fn a_subtree_takes_whole_components() {
        let project = Subtree::new("/a/proj".into());
        assert!(project.contains(Path::new("/a/proj/src")));
        assert!(!project.contains(Path::new("/a/proj2")));
        let from_windows = Subtree::new("C:/a/proj".into());
        assert!(from_windows.contains(Path::new(r"c:\a\proj\src")));
        assert!(!from_windows.contains(Path::new(r"C:\a\proj2")));
    }
}
