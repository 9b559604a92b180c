//! Listing folders and noticing change.

use std::borrow::Cow;
use std::fs::{self, DirEntry, File, Metadata};
use std::hash::{Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use xxhash_rust::xxh3::Xxh3Default;

use crate::platform;
use crate::problem::{Problem, ProblemKind};

/// Returns a hash of `value` for detecting change. It is the same in every run, but may differ between Rust versions,
/// so a mismatch must cost no more than repeated work. Stored identities use [`super::stable_hash`].
pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// What changes whenever a file does. Hash it with [`fingerprint`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub bytes: u64,
    pub modified: Timestamp,
    touched: (u64, i64, i64),
}

impl Stamp {
    /// `None` unless a regular file is there.
    pub fn of(path: &Path) -> Option<Self> {
        Self::from_metadata(&fs::metadata(path).ok()?)
    }

    fn from_metadata(metadata: &Metadata) -> Option<Self> {
        metadata.is_file().then(|| Self {
            bytes: metadata.len(),
            modified: metadata.modified().ok().and_then(|time| time.try_into().ok()).unwrap_or_default(),
            touched: platform::inode_and_change_time(metadata),
        })
    }
}

/// `None` if the file is gone. One that cannot be examined is an error, so that it is not taken for gone.
pub fn stamp_unless_absent(path: &Path) -> Result<Option<Stamp>, Problem> {
    match fs::metadata(path) {
        Ok(metadata) => Ok(Stamp::from_metadata(&metadata)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Problem::io(path, &error)),
    }
}

/// One name in a folder. Links are followed.
#[derive(Debug)]
pub struct Entry {
    pub name: String,
    inner: DirEntry,
}

impl Entry {
    pub fn path(&self) -> PathBuf {
        self.inner.path()
    }

    pub fn is_dir(&self) -> bool {
        self.inner.file_type().is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && self.path().is_dir()))
    }

    /// Whether the name is that of a backup, a lock or a half-written file.
    pub fn is_leftover(&self) -> bool {
        [".bak", ".backup", ".orig", ".tmp", ".lock", ".unreadable", ".wakatime", "~"]
            .iter()
            .any(|mark| self.name.contains(mark))
    }

    /// Costs one system call. A file that is there but cannot be examined is reported, so that it is not taken for gone.
    pub fn stamp(&self, problems: &mut Vec<Problem>) -> Option<Stamp> {
        let is_link = self.inner.file_type().is_ok_and(|kind| kind.is_symlink());
        match if is_link { fs::metadata(self.path()) } else { self.inner.metadata() } {
            Ok(metadata) => Stamp::from_metadata(&metadata),
            Err(error) => unless_absent(Err(Problem::io(&self.path(), &error)), problems),
        }
    }
}

/// The entries of a store's root folder, in no order. If that is missing, the whole store is [`ProblemKind::Absent`].
pub fn root_entries(folder: &Path) -> Result<Vec<Entry>, Problem> {
    let named = |inner: DirEntry| Entry { name: inner.file_name().to_string_lossy().into_owned(), inner };
    fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| entry.map(named)).collect())
        .map_err(|error| Problem::io(folder, &error))
}

/// The entries of a folder within a store. A missing one is empty; an unreadable one is reported.
pub fn entries(folder: &Path, problems: &mut Vec<Problem>) -> Vec<Entry> {
    unless_absent(root_entries(folder), problems).unwrap_or_default()
}

/// For a file that a session can do without: being absent is fine, and any other failure is reported.
pub fn unless_absent<T>(result: Result<T, Problem>, problems: &mut Vec<Problem>) -> Option<T> {
    result.map_err(|problem| problems.extend((problem.kind != ProblemKind::Absent).then_some(problem))).ok()
}

/// Opening anything else, such as a pipe, could hang.
pub fn require_regular(path: &Path) -> Result<(), Problem> {
    let metadata = fs::metadata(path).map_err(|error| Problem::io(path, &error))?;
    metadata.is_file().then_some(()).ok_or_else(|| Problem::damaged(path, "not a regular file"))
}

pub fn open(path: &Path) -> Result<File, Problem> {
    require_regular(path)?;
    File::open(path).map_err(|error| Problem::io(path, &error))
}

/// UTF-8 bytes from whatever an editor saved: a byte order mark is obeyed and dropped.
pub fn decoded(bytes: impl io::Read) -> impl io::Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Returns whether `stored` starts with the byte order mark of UTF-8 or UTF-16.
pub fn has_byte_order_mark(stored: &[u8]) -> bool {
    matches!(stored, [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}

/// Applies [`decoded`] to `stored`, which is copied only if it has a byte order mark.
pub fn decoded_bytes(stored: &[u8]) -> Cow<'_, [u8]> {
    if !has_byte_order_mark(stored) {
        return Cow::Borrowed(stored);
    }
    let mut content = Vec::with_capacity(stored.len());
    // Reading from memory cannot fail.
    _ = io::Read::read_to_end(&mut decoded(stored), &mut content);
    Cow::Owned(content)
}

/// The largest line, or file that is read whole.
pub const RECORD_LIMIT: usize = 256 << 20;

/// A whole text file, such as one JSON document. Pass it through [`super::json::text`] before parsing.
pub fn read(path: &Path) -> Result<Vec<u8>, Problem> {
    let file = open(path)?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    if size > RECORD_LIMIT as u64 {
        return Err(Problem::damaged(path, format!("larger than the limit of {} MiB", RECORD_LIMIT >> 20)));
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    io::Read::read_to_end(&mut decoded(file), &mut bytes).map_err(|error| Problem::io(path, &error))?;
    Ok(bytes)
}
