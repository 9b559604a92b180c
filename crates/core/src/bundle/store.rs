//! The bundles that rethread stores itself, one session a file. A file's directory records its state.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::{Bundle, Packed};
use crate::agents::{self, Agent};
use crate::change::{check_fault, unless_missing};
use crate::erasure::DataPath;
use crate::error::{Error, Result};
use crate::read::files::{self, Stamp};
use crate::roots::Roots;
use crate::{paths, platform};

/// The number of days after which a session that the user deleted is erased from the trash.
pub const TRASH_DAYS: u32 = 30;
/// The fingerprint of a copy that came from another machine, and so has no source here.
pub const REMOTE_FINGERPRINT: u64 = u64::MAX;
const EXTENSION: &str = ".json.zst";
/// In a stored bundle, only short fields and one path precede `started_by`.
const HEADER_BYTES: u64 = 32 << 10;
const TEMP_FILE_PREFIX: &str = ".tmp";

/// Why a bundle is stored. Where one session has bundles in several states, the first in this order is preferred.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum BundleState {
    /// The user deleted the session through rethread, at the file's modification time. It expires.
    Trash,
    /// The agent has lost the session, or it came from another machine. The bundle is listed in its stead.
    OnlyCopy,
    /// The session alone vanished before it could expire. It is listed in the trash, and never expires.
    Vanished,
    /// The agent still has the session. The file's modification time is the one that the agent's retention counts from.
    Backup,
    /// An earlier version, with turns that the current session lacks. It is listed in the trash, and never expires.
    Version,
    /// An earlier version that the user deleted through rethread, at the file's modification time. It expires.
    TrashedVersion,
}

impl BundleState {
    const ALL: [Self; 6] =
        [Self::Trash, Self::OnlyCopy, Self::Vanished, Self::Backup, Self::Version, Self::TrashedVersion];

    /// Returns whether the bundle is an earlier version of its session rather than the latest.
    pub fn is_version(self) -> bool {
        matches!(self, Self::Version | Self::TrashedVersion)
    }

    /// Returns whether `list --trash` shows the bundle.
    pub fn is_in_trash(self) -> bool {
        !matches!(self, Self::Backup | Self::OnlyCopy)
    }

    /// Returns whether the bundle is erased after [`TRASH_DAYS`].
    pub fn expires(self) -> bool {
        matches!(self, Self::Trash | Self::TrashedVersion)
    }

    /// These names are stored.
    fn directory_name(self) -> &'static str {
        match self {
            Self::Trash => "trash",
            Self::OnlyCopy => "kept",
            Self::Vanished => "vanished",
            Self::Backup => "spare",
            Self::Version => "versions",
            Self::TrashedVersion => "trashed-versions",
        }
    }
}

/// One stored bundle.
#[derive(Debug, Clone)]
pub struct BundleFile {
    pub agent: &'static dyn Agent,
    pub state: BundleState,
    pub path: PathBuf,
    /// The result of [`BundleStore::hash_id`] for its session.
    pub id_hash: String,
    /// The fingerprint of the source that it was made from. For an earlier version, a hash that identifies the version.
    pub fingerprint: u64,
}

impl BundleFile {
    pub fn stamp(&self) -> Option<Stamp> {
        Stamp::of(&self.path)
    }

    fn read_content(&self) -> Result<Vec<u8>> {
        let content = unless_missing(fs::read(&self.path)).map_err(|error| make_io_error(&self.path, error))?;
        content.ok_or_else(|| Error::BundleMoved(self.path.clone()))
    }

    /// Like [`Self::load`], but also returns `None` if another process has moved the file.
    pub fn load_if_present(&self) -> Result<Option<Packed>> {
        match self.load() {
            Err(Error::BundleMoved(_)) => Ok(None),
            result => result,
        }
    }

    /// Returns the id of the session that started this one, decompressing only the start of the file.
    pub fn read_parent_id(&self) -> Option<String> {
        const KEY: &[u8] = br#""started_by":"#;
        let mut header = Vec::new();
        let decoder = zstd::Decoder::new(fs::File::open(&self.path).ok()?).ok()?;
        decoder.take(HEADER_BYTES).read_to_end(&mut header).ok()?;
        let value = &header[memchr::memmem::find(&header, KEY)? + KEY.len()..];
        serde_json::Deserializer::from_slice(value).into_iter().next()?.ok()?
    }

    /// Reads the session. Returns `None` if the file is damaged, and an error if it cannot be read.
    pub fn load(&self) -> Result<Option<Packed>> {
        let content = self.read_content()?;
        match Bundle::from_bytes(&content, &self.path) {
            Ok(mut bundle) => Ok(Some(bundle.sessions.remove(0))),
            Err(Error::Bundle { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Returns whether the file decompresses and matches its checksum. This is much faster than [`Self::load`].
    pub fn has_valid_checksum(&self) -> Result<bool> {
        let content = self.read_content()?;
        Ok(!content.is_empty() && zstd::stream::copy_decode(&content[..], io::sink()).is_ok())
    }

    /// Returns the id by which the user names this bundle: `session_id`, with `@HASH` appended for an earlier version.
    pub fn format_id(&self, session_id: &str) -> String {
        if self.state.is_version() {
            format!("{session_id}@{:08x}", self.fingerprint >> 32)
        } else {
            session_id.to_owned()
        }
    }

    /// Sets the modification time. A file that another process has just moved is no error.
    pub fn set_modified(&self, time: Timestamp) -> Result<()> {
        let file = fs::OpenOptions::new().write(true).open(&self.path);
        ignore_not_found(&self.path, file.and_then(|file| set_file_time(&file, time)))
    }

    pub fn delete(&self) -> Result<()> {
        check_fault()?;
        ignore_not_found(&self.path, fs::remove_file(&self.path))
    }
}

/// The content of a bundle that is ready to be written to `path`.
pub struct EncodedBundle {
    pub path: PathBuf,
    pub content: Vec<u8>,
}

/// The directory of stored bundles.
#[derive(Debug, Clone)]
pub struct BundleStore {
    directory: PathBuf,
    lock_path: PathBuf,
}

impl BundleStore {
    pub fn new(roots: &Roots) -> Self {
        Self { directory: DataPath::Bundles.locate(roots), lock_path: DataPath::BundlesLock.locate(roots) }
    }

    pub fn exists(&self) -> bool {
        self.directory.exists()
    }

    /// Returns the hash that stands for a session id in a file name, where not every id is valid.
    pub fn hash_id(id: &str) -> String {
        paths::sha256(Path::new(id))[..32].to_owned()
    }

    /// Returns whether `file_name` is that of a copy from another machine.
    pub fn is_remote_copy(file_name: &str) -> bool {
        file_name.ends_with(&format!("-{REMOTE_FINGERPRINT:016x}{EXTENSION}"))
    }

    pub fn get_directory(&self, agent: &dyn Agent, state: BundleState) -> PathBuf {
        self.directory.join(state.directory_name()).join(agent.name())
    }

    /// Returns the path that `file` has once it is in `state`.
    pub fn get_path_in(&self, file: &BundleFile, state: BundleState) -> PathBuf {
        self.build_path(file.agent, state, &file.id_hash, file.fingerprint)
    }

    fn build_path(&self, agent: &dyn Agent, state: BundleState, id_hash: &str, fingerprint: u64) -> PathBuf {
        self.get_directory(agent, state).join(format!("{id_hash}-{fingerprint:016x}{EXTENSION}"))
    }

    /// Lists the bundles of `agent` that are in `state`.
    pub fn list_in_state(&self, agent: &'static dyn Agent, state: BundleState) -> Vec<BundleFile> {
        let parse_entry = |entry: files::Entry| {
            let (id_hash, fingerprint) = entry.name.strip_suffix(EXTENSION)?.split_once('-')?;
            let fingerprint = u64::from_str_radix(fingerprint, 16).ok()?;
            Some(BundleFile { agent, state, id_hash: id_hash.to_owned(), fingerprint, path: entry.path() })
        };
        files::entries(&self.get_directory(agent, state), &mut Vec::new()).into_iter().filter_map(parse_entry).collect()
    }

    /// Lists the bundles of `agent` in every state.
    pub fn list_for_agent(&self, agent: &'static dyn Agent) -> Vec<BundleFile> {
        BundleState::ALL.into_iter().flat_map(|state| self.list_in_state(agent, state)).collect()
    }

    /// Lists the bundles of every agent that are in a state which satisfies `predicate`.
    pub fn list_where(&self, predicate: impl Fn(BundleState) -> bool) -> Vec<BundleFile> {
        let mut bundle_files = Vec::new();
        for state in BundleState::ALL.into_iter().filter(|state| predicate(*state)) {
            for agent in agents::ALL {
                bundle_files.extend(self.list_in_state(agent, state));
            }
        }
        bundle_files
    }

    /// Lists every bundle of the sessions with these `ids`, earlier versions included.
    pub fn list_for_ids<'a>(&self, ids: impl IntoIterator<Item = &'a String>) -> Vec<BundleFile> {
        let id_hashes: HashSet<_> = ids.into_iter().map(|id| Self::hash_id(id)).collect();
        let mut bundle_files = self.list_where(|_| true);
        bundle_files.retain(|file| id_hashes.contains(&file.id_hash));
        bundle_files
    }

    /// Compresses a bundle of one session. Fails unless the result decodes to the same files and rows.
    pub fn encode(&self, bundle: &Bundle, state: BundleState, fingerprint: u64) -> Result<EncodedBundle> {
        let native = &bundle.sessions[0].native;
        let path = self.build_path(bundle.agent(), state, &Self::hash_id(&native.id), fingerprint);
        let content = super::compressed(|out| bundle.write(out)).map_err(|error| super::unusable(&path, error))?;
        let decoded = Bundle::from_bytes(&content, &path)?;
        if decoded.sessions[0].native.files != native.files {
            return Err(super::unusable(&path, "the bundle does not decode to the files that it was made from"));
        }
        Ok(EncodedBundle { path, content })
    }

    /// Writes a bundle atomically and durably, so that an older one may be deleted once this returns.
    pub fn write(&self, bundle: &EncodedBundle, modified: Timestamp) -> Result<()> {
        check_fault()?;
        let directory = bundle.path.parent().unwrap_or(&self.directory);
        let write_file = || {
            let lock = platform::open_lock_file(&self.lock_path)?;
            lock.lock_shared()?;
            platform::create_private_dir(directory)?;
            let mut temp_file = tempfile::Builder::new().prefix(TEMP_FILE_PREFIX).tempfile_in(&self.directory)?;
            temp_file.write_all(&bundle.content)?;
            set_file_time(temp_file.as_file(), modified)?;
            temp_file.as_file().sync_all()?;
            temp_file.persist(&bundle.path)?;
            platform::sync_folder(directory)
        };
        write_file().map_err(|error| make_io_error(&bundle.path, error))
    }

    /// Moves `file` to `state`. A file that another process has just moved is no error.
    pub fn set_state(&self, file: &BundleFile, state: BundleState) -> Result<()> {
        self.rename_file(file, &self.get_path_in(file, state))
    }

    /// Writes a copy of `file` in `state`, with the same modification time.
    pub fn copy_to_state(&self, file: &BundleFile, state: BundleState) -> Result<()> {
        let copy = EncodedBundle { path: self.get_path_in(file, state), content: file.read_content()? };
        self.write(&copy, file.stamp().map_or(Timestamp::UNIX_EPOCH, |stamp| stamp.modified))
    }

    /// Returns `file` as it will be once [`Self::move_to_versions`] has moved it.
    pub fn describe_as_version(&self, file: &BundleFile) -> Result<BundleFile> {
        let content = file.read_content()?;
        let state = if file.state.expires() { BundleState::TrashedVersion } else { BundleState::Version };
        let fingerprint = xxh3_64(&content);
        let path = self.build_path(file.agent, state, &file.id_hash, fingerprint);
        Ok(BundleFile { state, path, fingerprint, ..file.clone() })
    }

    /// Makes `file` the earlier version `version`, which [`Self::describe_as_version`] returned.
    pub fn move_to_versions(&self, file: &BundleFile, version: &BundleFile) -> Result<()> {
        self.rename_file(file, &version.path)
    }

    fn rename_file(&self, file: &BundleFile, target: &Path) -> Result<()> {
        check_fault()?;
        let directory = target.parent().unwrap_or(&self.directory);
        let rename = || {
            platform::create_private_dir(directory)?;
            fs::rename(&file.path, target)?;
            platform::sync_folder(directory)
        };
        ignore_not_found(&file.path, rename())
    }

    pub fn delete_all(&self) -> Result<()> {
        ignore_not_found(&self.directory, fs::remove_dir_all(&self.directory))
    }

    /// Lists the files that [`Self::write`] has not renamed yet, or that a killed process has left.
    pub fn list_temp_files(&self) -> Vec<PathBuf> {
        let entries = files::entries(&self.directory, &mut Vec::new());
        entries.iter().filter(|entry| entry.name.starts_with(TEMP_FILE_PREFIX)).map(files::Entry::path).collect()
    }
}

fn set_file_time(file: &fs::File, time: Timestamp) -> io::Result<()> {
    file.set_modified(time.try_into().map_err(io::Error::other)?)
}

fn ignore_not_found(path: &Path, result: io::Result<()>) -> Result<()> {
    unless_missing(result).map(drop).map_err(|error| make_io_error(path, error))
}

fn make_io_error(path: &Path, error: io::Error) -> Error {
    Error::Data { path: path.to_owned(), detail: error.to_string() }
}
