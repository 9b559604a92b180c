//! A session as one JSON document that loses nothing: what `save` writes, and what kept copies and the trash hold.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::agents::native::Native;
use crate::agents::{self, Agent};
use crate::change;
use crate::error::{Error, Result};
use crate::privacy::SecretLocator;
use crate::read::files;
use crate::session::{Detail, Parent, Relation, Session, Turn};
use crate::topics::StoredTopic;

mod comparison;
mod kept_store;
mod store;

pub use kept_store::{KEPT_LAYOUT, KeptStore};
pub use store::{BundleFile, BundleState, BundleStore, EncodedBundle, REMOTE_FINGERPRINT, TRASH_DAYS};

const FORMAT: &str = "rethread-bundle";
const VERSION: u32 = 1;
/// Unpacked. Ten times the largest session that we know of.
const LIMIT: u64 = 2 << 30;
const UNMEASURED: u64 = 32 << 20;
/// Fast, and still a tenth of the size: logs repeat themselves.
const COMPRESSION: i32 = 3;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Bundle {
    format: String,
    version: u32,
    pub agent: String,
    pub saved_at: Timestamp,
    /// It lacks turns that were redacted.
    #[serde(default)]
    pub partial: bool,
    /// The user's own.
    #[serde(default)]
    pub name: Option<String>,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default)]
    pub(crate) topics: Vec<StoredTopic>,
    /// Where its sessions repeat secrets that only a missing turn or another session identifies, by session id.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) secret_locators: Vec<(String, SecretLocator)>,
    /// The session, then its sub-agent runs, each after the one that started it.
    pub sessions: Vec<Packed>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Packed {
    pub dir: Option<PathBuf>,
    /// The full id of the session whose agent started this run.
    #[serde(default)]
    pub started_by: Option<String>,
    /// Where it was stored.
    #[serde(default)]
    pub place: PathBuf,
    #[serde(default)]
    pub partial: bool,
    /// Where redacted turns were, counted from 0 and rising, so that the others can keep their numbers.
    #[serde(default)]
    pub gaps: Vec<usize>,
    pub native: Native,
}

impl Packed {
    pub fn of(native: Native, dir: Option<PathBuf>, parent: Option<&Parent>, place: &Path) -> Self {
        let started_by = parent.filter(|parent| parent.relation == Relation::Subagent).map(|parent| parent.id.clone());
        Self {
            dir,
            started_by,
            place: place.to_string_lossy().as_ref().into(),
            partial: false,
            gaps: Vec::new(),
            native,
        }
    }

    /// With a placeholder in each gap.
    pub fn numbered(&self, mut turns: Vec<Turn>) -> Vec<Turn> {
        self.gaps.iter().for_each(|&gap| turns.insert(gap.min(turns.len()), Turn::redacted()));
        turns
    }

    pub fn subject(&self, agent: &dyn Agent) -> change::Subject {
        let Native { id, layout, key, .. } = &self.native;
        change::Subject {
            layout: layout.clone(),
            place: self.place.clone(),
            key: key.clone(),
            ..change::Subject::of_new(agent, id)
        }
    }

    pub fn session(&self, agent: &dyn Agent, detail: Detail, scratch: &Path) -> change::Result<Session> {
        let session = self.native.read(agent, detail, scratch)?;
        let starter = self.started_by.clone().map(|id| Parent { id, relation: Relation::Subagent });
        Ok(Session { dir: self.dir.clone().or(session.dir), parent: starter.or(session.parent), ..session })
    }
}

#[derive(Deserialize)]
struct Header {
    format: Option<String>,
    version: Option<serde_json::Value>,
}

impl Bundle {
    pub fn new(agent: &dyn Agent, sessions: Vec<Packed>, saved_at: Timestamp) -> Self {
        let (format, agent) = (FORMAT.to_owned(), agent.name().to_owned());
        let partial = sessions.iter().any(|packed| packed.partial);
        Self {
            format,
            version: VERSION,
            agent,
            saved_at,
            partial,
            name: None,
            tags: Vec::new(),
            topics: Vec::new(),
            secret_locators: Vec::new(),
            sessions,
        }
    }

    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&read_text(path)?, path)?.ok_or_else(|| unusable(path, "it is not a bundle"))
    }

    pub fn from_bytes(content: &[u8], name: &Path) -> Result<Self> {
        Self::parse(&text_of(content, name)?, name)?.ok_or_else(|| unusable(name, "it is not a bundle"))
    }

    /// `None` for JSON that does not claim to be a bundle.
    pub fn parse(text: &str, path: &Path) -> Result<Option<Self>> {
        let invalid = |error| unusable(path, crate::read::json::invalid(path, &error).detail);
        let header = match serde_json::from_str(text) {
            Ok(header @ Header { .. }) if header.format.as_deref() == Some(FORMAT) => header,
            Err(error) if !error.is_data() => return Err(invalid(error)),
            _ => return Ok(None),
        };
        if header.version.and_then(|version| version.as_u64()) > Some(VERSION.into()) {
            return Err(Error::NewerData(path.to_owned()));
        }
        let bundle: Self = serde_json::from_str(text).map_err(invalid)?;
        if bundle.sessions.is_empty() || agents::named(&bundle.agent).is_none() {
            return Err(unusable(path, "it holds no session of an agent that rethread knows"));
        }
        if let Some(stranger) = bundle.stranger() {
            return Err(unusable(
                path,
                format!("{:?} is in it twice, or is no run of its session", stranger.native.id),
            ));
        }
        Ok(Some(bundle))
    }

    /// Whatever would be installed beside the session without belonging to it.
    fn stranger(&self) -> Option<&Packed> {
        let (first, runs) = self.sessions.split_first()?;
        let mut family = foldhash::HashSet::from_iter([&first.native.id]);
        runs.iter().find(|run| {
            !(run.started_by.as_ref().is_some_and(|starter| family.contains(starter)) && family.insert(&run.native.id))
        })
    }

    pub fn agent(&self) -> &'static dyn Agent {
        agents::named(&self.agent).expect("a bundle is made for an agent, or parsed only if it names one")
    }

    /// Writes the bundle as JSON. Fails once it exceeds the size that [`Self::load`] accepts.
    pub fn write(&self, out: impl Write) -> std::io::Result<()> {
        let mut out = BufWriter::with_capacity(256 << 10, LimitedWriter { inner: out, remaining_bytes: LIMIT });
        serde_json::to_writer(&mut out, self)?;
        out.write_all(b"\n").and_then(|()| out.flush())
    }
}

/// A writer that fails instead of writing more than [`LIMIT`] bytes.
struct LimitedWriter<W> {
    inner: W,
    remaining_bytes: u64,
}

impl<W: Write> Write for LimitedWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if bytes.len() as u64 > self.remaining_bytes {
            return Err(std::io::Error::other(format!("the session is larger than the limit of {} GiB", LIMIT >> 30)));
        }
        let written_count = self.inner.write(bytes)?;
        self.remaining_bytes -= written_count as u64;
        Ok(written_count)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.inner.flush()
    }
}

pub fn unusable(path: &Path, detail: impl ToString) -> Error {
    Error::Bundle { path: path.to_owned(), detail: detail.to_string() }
}

pub fn compressed(write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> std::io::Result<Vec<u8>> {
    let mut packer = zstd::Encoder::new(Vec::new(), COMPRESSION)?;
    packer.include_checksum(true)?;
    write(&mut packer)?;
    packer.finish()
}

fn too_large(path: &Path) -> Error {
    unusable(path, format!("it is larger than the limit of {} GiB", LIMIT >> 30))
}

pub fn read_text(path: &Path) -> Result<String> {
    let file = files::open(path).map_err(|problem| unusable(path, problem.detail))?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > LIMIT) {
        return Err(too_large(path));
    }
    text_of(BufReader::new(file), path)
}

/// Unpacked, if it is one of our own copies.
pub fn text_of(mut content: impl BufRead, path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = content.fill_buf().map(|start| start.starts_with(&ZSTD_MAGIC)).and_then(|is_packed| match is_packed {
        true => content.read_to_end(&mut bytes).and_then(|_| unpacked(&bytes)),
        false => files::decoded(content).read_to_end(&mut bytes).map(|_| Some(bytes)),
    });
    let bytes = read.map_err(|error| unusable(path, error))?.ok_or_else(|| too_large(path))?;
    String::from_utf8(bytes).map_err(|_| unusable(path, "it is not UTF-8 text"))
}

/// `None` past the limit. A large one is measured first, so that a small file cannot fill the memory.
fn unpacked(packed: &[u8]) -> std::io::Result<Option<Vec<u8>>> {
    let (mut start, mut bytes) = (zstd::Decoder::with_buffer(packed)?.take(UNMEASURED), Vec::new());
    start.read_to_end(&mut bytes)?;
    if start.limit() > 0 {
        return Ok(Some(bytes));
    }
    let size = std::io::copy(&mut zstd::Decoder::with_buffer(packed)?.take(LIMIT + 1), &mut std::io::sink())?;
    if size > LIMIT {
        return Ok(None);
    }
    bytes.try_reserve_exact(size as usize - bytes.len())?;
    start.into_inner().read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}
