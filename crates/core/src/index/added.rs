//! Keeping the cache in step with what the store adds to sessions.
//!
//! The catalogue holds a masked copy, so a command only looks at the store's stamp. Additions have a document of their
//! own, so changing them reads only a session that contains secrets, and works while its agent's store is away.

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::World;
use super::catalogue::{Catalogue, Record, Row};
use super::documents::Slot;
use super::families::contains_secret;
use super::keyword_writer::KeywordWriter;
use super::keywords::{KeywordStorage, Keywords};
use super::reader::SessionReader;
use super::scan::settled_fingerprint;
use crate::error::Result;
use crate::privacy::{KnownSecrets, mask_text};
use crate::read::files::fingerprint;
use crate::store::{Additions, AgentPlace, Store, tag_key};
use crate::text::one_line;

const LABEL_CHARACTERS: usize = 1000;

/// What lists show of a session's [`Additions`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Added {
    /// `None` where there are none.
    fingerprint: Option<u64>,
    pub name: Option<String>,
    pub tags: Vec<String>,
    pub auto_tags: Vec<String>,
    /// The revision that an LLM read.
    pub enriched: Option<u64>,
    pub original: Option<String>,
    pub machine: Option<String>,
}

impl Added {
    /// Takes a [`tag_key`].
    pub fn has_tag(&self, key: &str) -> bool {
        self.tags.iter().chain(&self.auto_tags).any(|tag| tag_key(tag) == key)
    }

    fn of(additions: &Additions, fingerprint: Option<u64>, secrets: &KnownSecrets) -> Self {
        let shown = |text: &String| one_line(&mask_text(text, secrets), LABEL_CHARACTERS);
        Self {
            fingerprint,
            name: additions.name.as_ref().map(shown),
            tags: additions.tags.iter().map(shown).collect(),
            auto_tags: additions.enriched.iter().flat_map(|enriched| &enriched.tags).map(shown).collect(),
            enriched: additions.enriched.as_ref().map(|enriched| enriched.revision),
            original: additions.original.clone(),
            machine: additions.machine.as_ref().map(shown),
        }
    }
}

/// `None` while the store is too freshly written for its stamp to be trusted.
pub fn stamp(store: &Store) -> Result<Option<u64>> {
    Ok(settled_fingerprint(store.stamp()?.as_slice()))
}

/// What the index needs of the store.
pub struct Stored {
    stamp: Option<u64>,
    additions: HashMap<String, Additions>,
    pub places: Vec<AgentPlace>,
}

impl Stored {
    pub fn read(store: &Store) -> Result<Self> {
        Ok(Self { stamp: stamp(store)?, additions: store.additions()?, places: store.places()? })
    }

    /// An excluded session has no summary, and so gets nothing.
    fn of(&self, record: &Record) -> Option<&Additions> {
        self.additions.get(&record.summary()?.id)
    }

    /// Returns a hash of the additions of `record` and of the lengths of the secrets that are masked in them.
    fn compute_fingerprint(&self, record: &Record) -> Option<u64> {
        Some(fingerprint((self.of(record)?, &record.summary()?.secret_lengths)))
    }

    fn is_outdated(&self, record: &Record) -> bool {
        record.added.fingerprint != self.compute_fingerprint(record)
    }

    /// Reads the secrets of the sessions whose additions must be masked again.
    fn read_secrets(&self, world: &World, catalogue: &Catalogue) -> HashMap<Row, KnownSecrets> {
        let members = catalogue.shelves.iter().flat_map(|shelf| shelf.records.iter().map(move |it| (shelf, it)));
        let members: Vec<_> = members
            .filter(|(_, record)| contains_secret(record) && self.of(record).is_some() && self.is_outdated(record))
            .collect();
        if members.is_empty() {
            return HashMap::default();
        }
        let reader = SessionReader::new(world, catalogue);
        members.into_par_iter().map(|member| (member.1.row, reader.read_own_secrets(member))).collect()
    }

    /// The caller holds the cache's lock.
    pub fn apply(&self, world: &World, catalogue: &mut Catalogue, keywords: &KeywordStorage) -> Result<()> {
        catalogue.store_stamp = self.stamp;
        let mut secrets_by_row = self.read_secrets(world, catalogue);
        let records = catalogue.shelves.iter_mut().flat_map(|shelf| &mut shelf.records);
        let outdated: Vec<_> = records.filter(|record| self.is_outdated(record)).collect();
        if outdated.is_empty() {
            return Ok(());
        }
        let keywords = Keywords::open(keywords)?;
        let writer = KeywordWriter::new(&keywords, 1);
        for record in outdated {
            let additions = self.of(record);
            let secrets = secrets_by_row.remove(&record.row).unwrap_or_default();
            let fingerprint = self.compute_fingerprint(record);
            record.added = additions.map(|additions| Added::of(additions, fingerprint, &secrets)).unwrap_or_default();
            let texts: Vec<_> =
                additions.into_iter().flat_map(Additions::texts).map(|text| mask_text(text, &secrets)).collect();
            writer.replace_one(record.row, Slot::Added, texts.join("\n"))?;
        }
        writer.commit()
    }
}
