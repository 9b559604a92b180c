//! One session's own files and rows, apart from any home. Bundles hold these, so their JSON is a stored format.

use std::fs;
use std::io::Write;
use std::path::{Component, Path};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::upkeep::Stored;
use super::{Agent, Place};
use crate::change::{ChangeError, Result, Table};
use crate::erasure::TempDirectory;
use crate::platform;
use crate::read::files::Stamp;
use crate::session::{Detail, Session};

/// The size of a session up to which side files are added. Their JSON is at most twice as large, and a bundle's limit
/// is 2 GiB.
const MAX_BYTES_WITH_SIDE_FILES: u64 = 1000 << 20;

/// Laid out in an empty folder, it is a store that holds just this session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Native {
    pub id: String,
    pub layout: String,
    /// The [`Place`] within that folder: empty for a home, or a database's name.
    pub place: String,
    pub key: String,
    #[serde(default)]
    pub files: Vec<NativeFile>,
    #[serde(default)]
    pub databases: Vec<NativeRows>,
    /// The paths of the side files that were left out to stay within the size limit of a bundle.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omitted_files: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NativeFile {
    /// Relative to the agent's home, with `/` on every system.
    pub path: String,
    pub modified: Timestamp,
    #[serde(with = "content")]
    pub content: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NativeRows {
    /// Relative, like a file's path.
    pub database: String,
    /// Parents before their children.
    pub tables: Vec<Table>,
}

impl Native {
    /// Without files or rows yet.
    pub fn of(stored: &Stored) -> Self {
        Self::new(&stored.id, &stored.place.layout, stored.key.clone())
    }

    pub fn new(id: &str, layout: &str, key: String) -> Self {
        Self { id: id.to_owned(), layout: layout.to_owned(), key, ..Self::default() }
    }

    pub fn with(mut self, path: impl Into<String>, content: impl Into<Vec<u8>>, modified: Timestamp) -> Self {
        self.files.push(NativeFile { path: path.into(), modified, content: content.into() });
        self
    }

    /// The file that the key names.
    pub fn log(&self) -> Result<&NativeFile> {
        self.file(&self.key).ok_or_else(|| ChangeError::Refused(format!("session {} has lost its file", self.id)))
    }

    /// Adds a file, or every file of a folder, if it is there. Links within a folder are not followed.
    pub fn add(&mut self, home: &Path, relative: &str) -> Result<()> {
        self.add_up_to(home, relative, u64::MAX)
    }

    /// Like [`Self::add`], for files that hold no turn. One that does not fit into a bundle is only named in
    /// `omitted_files`, so that it does not cost the session its backup.
    pub fn add_side_files(&mut self, home: &Path, relative: &str) -> Result<()> {
        self.add_up_to(home, relative, MAX_BYTES_WITH_SIDE_FILES)
    }

    /// Like [`Self::add_side_files`], for files that an earlier bundle has.
    pub fn add_packed_side_files(&mut self, files: Vec<NativeFile>) {
        let mut total_bytes = self.bytes() as u64;
        for file in files {
            if total_bytes + file.content.len() as u64 <= MAX_BYTES_WITH_SIDE_FILES {
                total_bytes += file.content.len() as u64;
                self.files.push(file);
            }
        }
    }

    fn add_up_to(&mut self, home: &Path, relative: &str, max_total_bytes: u64) -> Result<()> {
        let root = home.join(relative);
        let mut total_bytes: u64 = self.files.iter().map(|file| file.content.len() as u64).sum();
        for entry in walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().filter(|_| root.exists()) {
            let entry = entry.map_err(|error| ChangeError::failed(&root, error))?;
            let (Some(stamp), Ok(path)) = (Stamp::of(entry.path()), entry.path().strip_prefix(home)) else { continue };
            if entry.depth() == 0 || !entry.path_is_symlink() {
                let path = path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
                if total_bytes + stamp.bytes > max_total_bytes {
                    self.omitted_files.push(path);
                    continue;
                }
                total_bytes += stamp.bytes;
                let content = fs::read(entry.path()).map_err(|error| ChangeError::failed(entry.path(), error))?;
                self.files.push(NativeFile { path, modified: stamp.modified, content });
            }
        }
        Ok(())
    }

    /// About what it takes up in its store.
    pub fn bytes(&self) -> usize {
        let rows = self.databases.iter().filter_map(|rows| serde_json::to_vec(&rows.tables).ok());
        self.files.iter().map(|file| file.content.len()).chain(rows.map(|json| json.len())).sum()
    }

    pub fn file(&self, path: &str) -> Option<&NativeFile> {
        self.files.iter().find(|file| file.path == path)
    }

    /// Refuses any name that could lead out of the folder that it is laid out or installed in.
    pub fn check_paths(&self) -> Result<()> {
        let paths = self.files.iter().map(|file| &file.path).chain(self.databases.iter().map(|rows| &rows.database));
        // On Windows a colon names a drive or a stream, and a backslash separates. Elsewhere both are ordinary.
        let reserved_characters: &[char] = if cfg!(windows) { &['\\', ':', '\0'] } else { &['\0'] };
        let stays_inside = |path: &str| {
            !path.contains(reserved_characters)
                && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
        };
        match paths.chain([&self.place, &self.id]).find(|path| !stays_inside(path)) {
            Some(path) => Err(ChangeError::Refused(format!("the path {path:?} leads outside the agent's store"))),
            None => Ok(()),
        }
    }

    /// Writes it into an empty folder of our own.
    pub fn lay_out(&self, folder: &Path) -> Result<Place> {
        self.check_paths()?;
        let create = |name: &str| {
            let path = folder.join(name);
            path.parent().map_or(Ok(()), platform::create_private_dir)?;
            platform::private_file().create_new(true).open(path)
        };
        for NativeFile { path, modified, content } in &self.files {
            let write = |mut file: fs::File| {
                file.write_all(content)?;
                file.set_modified((*modified).try_into().map_err(std::io::Error::other)?)
            };
            create(path).and_then(write).map_err(|error| ChangeError::failed(&folder.join(path), error))?;
        }
        for NativeRows { database, tables } in &self.databases {
            let is_ragged = |table: &&Table| table.rows.iter().any(|row| row.len() != table.columns.len());
            if let Some(Table { name, .. }) = tables.iter().find(is_ragged) {
                return Err(ChangeError::Refused(format!("a row of {name:?} does not fit the table's columns")));
            }
            let path = folder.join(database);
            create(database).map_err(|error| ChangeError::failed(&path, error))?;
            fill(&path, tables).map_err(|error| ChangeError::failed(&path, error))?;
        }
        Ok(Place::new(&self.layout, crate::paths::normalised(&folder.join(&self.place))))
    }

    /// Runs `work` on it, in a temporary folder below `scratch`.
    pub fn laid_out<T>(&self, scratch: &Path, work: impl FnOnce(&Place) -> Result<T>) -> Result<T> {
        let directory = TempDirectory::create(scratch);
        #[cfg(target_os = "linux")]
        if directory.as_ref().is_err_and(platform::is_write_denied) && self.databases.is_empty() {
            return self.with_anonymous_layout(work);
        }
        let directory = directory.map_err(|error| ChangeError::failed(scratch, error))?;
        work(&self.lay_out(directory.path())?)
    }

    /// Reads it with the agent's own reader.
    pub fn read(&self, agent: &dyn Agent, detail: Detail, scratch: &Path) -> Result<Session> {
        let unusable = || ChangeError::Refused(format!("it holds no {} session {:?}", agent.title(), self.id));
        self.laid_out(scratch, |place| {
            let store = agent.store(place).ok_or_else(unusable)?;
            // A key that the store does not list could name any file on this machine.
            store.list(&mut Vec::new())?.iter().find(|source| source.key == self.key).ok_or_else(unusable)?;
            let session = store.read(&self.key, detail, &mut Vec::new())?;
            session.filter(|session| session.id == self.id).ok_or_else(unusable)
        })
    }
}

/// Plain tables without keys or types, which is all that a reader needs.
fn fill(path: &Path, tables: &[Table]) -> rusqlite::Result<()> {
    let database = Connection::open(path)?;
    database.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")?;
    for table in tables {
        table.create_plain(&database)?;
        table.insert_into(&database)?;
    }
    database.execute_batch("COMMIT")
}

/// Text where it is UTF-8, so that a bundle can be read and compresses well.
mod content {
    use serde::de::Error;
    use serde::{Deserializer, Serializer};

    use super::*;

    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    enum Content<T> {
        Text(T),
        Base64(String),
    }

    pub fn serialize<S: Serializer>(content: &[u8], out: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(content) {
            Ok(text) if !has_many_control_bytes(content) => Content::Text(text).serialize(out),
            _ => Content::<&str>::Base64(BASE64_STANDARD.encode(content)).serialize(out),
        }
    }

    /// Returns whether JSON, which takes six bytes for most control characters, could more than double `content`.
    fn has_many_control_bytes(content: &[u8]) -> bool {
        let control_count =
            content.iter().filter(|&&byte| byte < b' ' && !matches!(byte, b'\n' | b'\r' | b'\t')).count();
        control_count > content.len() / 10
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<u8>, D::Error> {
        match Content::<String>::deserialize(input)? {
            Content::Text(text) => Ok(text.into_bytes()),
            Content::Base64(encoded) => BASE64_STANDARD.decode(encoded).map_err(D::Error::custom),
        }
    }
}
