//! What we know of every stored session, in one small file that each command loads whole.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::added::Added;
use crate::agents::Place;
use crate::agents::upkeep::Stored;
use crate::bundle::KEPT_LAYOUT;
use crate::error::{Error, Result};
use crate::privacy::Cleared;
use crate::problem::Problem;
use crate::read::files::fingerprint;
use crate::session::{Parent, Relation, said};
use crate::text::one_line;
use crate::topics::is_pleasantry;

const TITLE_CHARACTERS: usize = 300;
const PROMPT_NAME_CHARACTERS: usize = 120;

/// Names a source in the keyword index. It follows a session that moves, and is never given to another.
pub type Row = u32;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Catalogue {
    /// Of the file that this was loaded from.
    #[serde(skip)]
    pub checksum: u64,
    /// Of the user's home. A cache that was copied to another one knows the wrong places.
    pub home: u64,
    /// Of the cache's format and the exclusions. Under others, nothing here may be used.
    pub rules: u64,
    /// Of the redactions that each session was read under, by its id.
    pub redactions: BTreeMap<String, u64>,
    /// The keyword index's files as they were left, each with a fingerprint of its size and time.
    pub seal: Vec<(String, u64)>,
    /// Of the store when its additions were taken.
    pub store_stamp: Option<u64>,
    pub next_row: Row,
    pub shelves: Vec<Shelf>,
}

/// The sessions of one place.
#[derive(Debug, Serialize, Deserialize)]
pub struct Shelf {
    pub agent: String,
    pub place: Place,
    pub state: ShelfState,
    pub records: Vec<Record>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShelfState {
    pub origin: Origin,
    /// An absent store keeps its sessions: its drive may only be unmounted.
    pub present: bool,
    /// Of the store's own stamps when everything in it had been read.
    pub stamp: Option<u64>,
}

/// Why a place is read. Between equal copies of a session, the first is preferred.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Origin {
    /// It is the agent's default, or one of its variables names it.
    Agent,
    /// It is under `homes.AGENT`, or holds our kept copies. It is not remembered once it is no longer named.
    Settings,
    /// A variable named it once.
    Remembered,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    pub row: Row,
    pub key: String,
    pub fingerprint: u64,
    pub content: Content,
    pub added: Added,
    /// What was not understood of its layout. It is said again on every run.
    pub unknown_layout: Option<Problem>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Content {
    Session(Summary),
    /// Only the id is kept, so that its sub-agent runs stay out too; and whether `delete_dirs` covers it.
    Excluded(String, bool),
    Nothing,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Summary {
    pub id: String,
    /// The agent's title, else the first prompt that is more than a greeting.
    pub name: String,
    pub dir: Option<PathBuf>,
    pub dir_sha256: Option<String>,
    /// Those that it had when it was read before, oldest first.
    pub former_dirs: Vec<PathBuf>,
    pub parent: Option<Parent>,
    #[serde(with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub updated_at: Timestamp,
    pub turns: usize,
    pub revision: u64,
    pub precedence: u8,
    pub is_empty: bool,
    pub lacks_base: bool,
    /// The length of each distinct secret in the agent's data, tool output and redacted turns included.
    pub secret_lengths: Vec<usize>,
}

impl Content {
    pub fn excluded_id(&self) -> Option<&str> {
        if let Self::Excluded(id, _) = self { Some(id) } else { None }
    }
}

impl Summary {
    pub fn of(session: &Cleared) -> Self {
        let transcript = &session.transcript;
        let title = session.title.iter().map(|title| one_line(title, TITLE_CHARACTERS));
        let telling = transcript.turns.iter().filter(|turn| !is_pleasantry(&turn.prompt) && !turn.is_redacted());
        let prompts = telling.chain(&transcript.turns).map(|turn| one_line(&turn.prompt, PROMPT_NAME_CHARACTERS));
        let opening = std::iter::once_with(|| one_line(&said(&transcript.opening), PROMPT_NAME_CHARACTERS));
        Self {
            id: session.id.clone(),
            name: title
                .chain(prompts)
                .chain(opening)
                .find(|name| !name.is_empty())
                .unwrap_or_else(|| "(untitled)".into()),
            dir: session.dir.as_ref().map(|dir| dir.to_string_lossy().as_ref().into()),
            dir_sha256: session.dir_sha256.clone(),
            former_dirs: Vec::new(),
            parent: session.parent.clone(),
            updated_at: session.updated_at,
            turns: transcript.turns.len(),
            revision: transcript.revision(),
            precedence: session.precedence,
            is_empty: transcript.turns.is_empty() && transcript.opening.is_empty(),
            lacks_base: session.lacks_base,
            secret_lengths: session.secrets().list_lengths(),
        }
    }

    /// Its former directories, if it is now found in `dir`.
    pub fn dirs_before(&self, dir: Option<&Path>) -> Vec<PathBuf> {
        let left = self.dir.iter().filter(|old| Some(old.as_path()) != dir && !self.former_dirs.contains(old));
        self.former_dirs.iter().chain(left).cloned().collect()
    }

    pub fn stored(&self, place: &Place, key: &str, is_listed: bool) -> Stored {
        let (id, dir, parent) = (self.id.clone(), self.dir.clone(), self.parent.clone());
        Stored { place: place.clone(), key: key.to_owned(), id, dir, parent, updated_at: self.updated_at, is_listed }
    }

    pub fn is_subagent(&self) -> bool {
        self.parent.as_ref().is_some_and(|parent| parent.relation == Relation::Subagent)
    }
}

impl Shelf {
    /// It holds our copies of sessions that the agent has lost.
    pub fn is_kept(&self) -> bool {
        self.place.layout == KEPT_LAYOUT
    }

    /// It is the agent's own, and is there.
    pub fn is_live(&self) -> bool {
        self.state.present && !self.is_kept()
    }

    pub fn stored(&self, record: &Record, is_listed: bool) -> Option<Stored> {
        Some(record.summary()?.stored(&self.place, &record.key, is_listed))
    }
}

impl Record {
    /// For a source that has not been read.
    pub fn new(row: Row, key: String) -> Self {
        Self { row, key, fingerprint: 0, content: Content::Nothing, added: Added::default(), unknown_layout: None }
    }

    pub fn is_excluded(&self) -> bool {
        self.excluded_id().is_some()
    }

    pub fn excluded_id(&self) -> Option<&str> {
        self.content.excluded_id()
    }

    pub fn is_condemned(&self) -> bool {
        matches!(self.content, Content::Excluded(_, true))
    }

    pub fn summary(&self) -> Option<&Summary> {
        match &self.content {
            Content::Session(summary) => Some(summary),
            Content::Excluded(..) | Content::Nothing => None,
        }
    }
}

impl Catalogue {
    /// `None` if it is missing or damaged.
    pub fn load(path: &Path) -> Option<Self> {
        let bytes = std::fs::read(path).ok()?;
        let (body, checksum) = bytes.split_last_chunk()?;
        let checksum = Some(u64::from_le_bytes(*checksum)).filter(|&checksum| checksum == fingerprint(body))?;
        Some(Self { checksum, ..postcard::from_bytes(body).ok()? })
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let mut bytes = postcard::to_stdvec(self).map_err(Error::cache)?;
        bytes.extend(fingerprint(&bytes[..]).to_le_bytes());
        super::directory::replace(path, &bytes).map_err(Error::cache)
    }

    pub fn shelf(&self, agent: &str, place: &Place) -> Option<&Shelf> {
        self.shelves.iter().find(|shelf| shelf.agent == agent && shelf.place == *place)
    }

    /// The fingerprint of each source that holds a session.
    pub fn versions(&self) -> foldhash::HashMap<Row, u64> {
        self.records()
            .filter(|record| record.summary().is_some())
            .map(|record| (record.row, record.fingerprint))
            .collect()
    }

    pub fn excluded_ids(&self) -> foldhash::HashSet<&str> {
        self.records().filter_map(Record::excluded_id).collect()
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.shelves.iter().flat_map(|shelf| &shelf.records)
    }
}
