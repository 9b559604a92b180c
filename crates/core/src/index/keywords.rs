//! The keyword index: one tantivy document for each turn. Ranking is not done here, but from its postings.

use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;
use tantivy::columnar::Column;
use tantivy::schema::{IndexRecordOption, Value};
use tantivy::store::StoreReader;
use tantivy::{IndexSettings, InvertedIndexReader, SegmentReader, TantivyDocument, Term};

use super::catalogue::Row;
use super::directory::CacheDirectory;
use super::documents::Slot;
use super::memory_directory::MemoryDirectory;
use super::segment::{TEXT, schema};
use crate::error::{Error, Result};
use crate::platform;

pub fn key(row: Row, slot: Slot) -> u64 {
    u64::from(row) << 32 | u64::from(slot.code())
}

/// A document's number, good for one [`Keywords`].
pub type DocNumber = u32;

#[derive(Debug, Clone, Copy)]
pub struct Doc {
    pub row: Row,
    slot: u32,
    /// In terms, roughly.
    pub length: u32,
}

impl Doc {
    pub fn slot(&self) -> Slot {
        Slot::from_code(self.slot)
    }
}

/// Where the files of the keyword index are.
#[derive(Debug, Clone)]
pub enum KeywordStorage {
    Disk(PathBuf),
    Memory(MemoryDirectory),
}

impl KeywordStorage {
    fn open_directory(&self) -> Result<Box<dyn tantivy::Directory>> {
        Ok(match self {
            Self::Disk(path) => Box::new(CacheDirectory::open(path)?),
            Self::Memory(directory) => Box::new(directory.clone()),
        })
    }
}

/// The index as it was when opened.
pub struct Keywords {
    index: tantivy::Index,
    segments: Vec<Segment>,
    /// `None` for a deleted one.
    docs: Vec<Option<Doc>>,
}

struct Segment {
    first: DocNumber,
    terms: Arc<InvertedIndexReader>,
    texts: StoreReader,
    hashes: Column<u64>,
}

impl Keywords {
    pub fn create(storage: &KeywordStorage) -> Result<()> {
        if let KeywordStorage::Disk(path) = storage {
            platform::create_private_dir(path).map_err(Error::cache)?;
        }
        // Small blocks, because a search fetches scattered turns.
        let settings = IndexSettings {
            docstore_blocksize: 6 << 10,
            docstore_compress_dedicated_thread: false,
            ..IndexSettings::default()
        };
        tantivy::Index::create(storage.open_directory()?, schema(), settings)?;
        Ok(())
    }

    pub fn open(storage: &KeywordStorage) -> Result<Self> {
        let index = tantivy::Index::open(storage.open_directory()?)?;
        let (mut segments, mut docs) = (Vec::new(), Vec::new());
        for segment in index.searchable_segments()? {
            let reader = SegmentReader::open(&segment)?;
            segments.push(Segment {
                first: docs.len() as DocNumber,
                terms: reader.inverted_index(TEXT)?,
                texts: reader.get_store_reader(4).map_err(Error::cache)?,
                hashes: reader.fast_fields().u64("hash")?,
            });
            let mut keys = vec![0; reader.max_doc() as usize];
            reader.fast_fields().u64("key")?.values.get_range(0, &mut keys);
            let lengths = reader.get_fieldnorms_reader(TEXT)?;
            docs.extend((0..).zip(keys).map(|(doc, key)| {
                (!reader.is_deleted(doc)).then(|| Doc {
                    row: (key >> 32) as Row,
                    slot: key as u32,
                    length: lengths.fieldnorm(doc),
                })
            }));
        }
        Ok(Self { index, segments, docs })
    }

    /// One more than the highest [`DocNumber`].
    pub fn doc_limit(&self) -> usize {
        self.docs.len()
    }

    pub fn doc(&self, number: DocNumber) -> Option<Doc> {
        *self.docs.get(number as usize)?
    }

    pub fn docs(&self) -> impl Iterator<Item = (DocNumber, Doc)> {
        (0..).zip(&self.docs).filter_map(|(number, doc)| Some((number, (*doc)?)))
    }

    /// The documents that are searched, each with the hash of its text.
    pub fn prose(&self) -> impl Iterator<Item = (DocNumber, Doc, u64)> {
        let hashes = self.segments.iter().flat_map(|segment| {
            let mut hashes = vec![0; segment.hashes.num_docs() as usize];
            segment.hashes.values.get_range(0, &mut hashes);
            hashes
        });
        let docs = (0..).zip(&self.docs).zip(hashes).filter_map(|((number, doc), hash)| Some((number, (*doc)?, hash)));
        docs.filter(|(_, doc, _)| doc.slot() != Slot::Activity)
    }

    /// Each document that has the term, in order, with how often it does.
    pub fn postings(&self, term: &str, mut each: impl FnMut(DocNumber, Doc, u32)) -> Result<()> {
        let term = Term::from_field_text(TEXT, term);
        for segment in &self.segments {
            let blocks =
                segment.terms.read_block_postings(&term, IndexRecordOption::WithFreqs).map_err(Error::cache)?;
            let Some(mut blocks) = blocks else { continue };
            while !blocks.docs().is_empty() {
                for (&number, &count) in blocks.docs().iter().zip(blocks.freqs()) {
                    let number = segment.first + number;
                    self.doc(number).into_iter().for_each(|doc| each(number, doc, count));
                }
                blocks.advance();
            }
        }
        Ok(())
    }

    /// Counts deleted documents too, until their segment is merged.
    pub fn has_term(&self, term: &str) -> bool {
        self.segments.iter().any(|segment| matches!(segment.terms.terms().term_ord(term), Ok(Some(_))))
    }

    /// In about how many documents the term is.
    pub fn document_frequency(&self, term: &str) -> Result<u32> {
        let count = |segment: &Segment| Ok(segment.terms.terms().get(term)?.map_or(0, |info| info.doc_freq));
        self.segments.iter().map(count).sum::<std::io::Result<u32>>().map_err(Error::cache)
    }

    pub fn turn_count(&self) -> usize {
        self.docs().filter(|(_, doc)| matches!(doc.slot(), Slot::Turn(_) | Slot::Rewound(_))).count()
    }

    /// The terms that start with `prefix`, each with about how many documents have it. A term may come several times.
    pub fn terms_from(&self, prefix: &str, is_wanted: impl Fn(&[u8]) -> bool + Sync) -> Result<Vec<(Vec<u8>, u32)>> {
        let of_segment = |segment: &Segment| {
            let mut terms = segment.terms.terms().range().ge(prefix).into_stream().map_err(Error::cache)?;
            let mut wanted = Vec::new();
            while terms.advance() && terms.key().starts_with(prefix.as_bytes()) {
                wanted.extend(is_wanted(terms.key()).then(|| (terms.key().to_vec(), terms.value().doc_freq)));
            }
            Ok(wanted)
        };
        Ok(self.segments.par_iter().map(of_segment).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    pub fn text(&self, number: DocNumber) -> Result<String> {
        let (segment, doc) = self.locate(number);
        let stored: TantivyDocument = segment.texts.get(doc)?;
        Ok(stored.field_values().find_map(|(_, value)| value.as_str()).unwrap_or_default().to_owned())
    }

    /// A document's slot and the hash of its text.
    pub fn held(&self, number: DocNumber, doc: Doc) -> (Slot, u64) {
        let (segment, within) = self.locate(number);
        (doc.slot(), segment.hashes.first(within).unwrap_or_default())
    }

    fn locate(&self, number: DocNumber) -> (&Segment, u32) {
        let segment = &self.segments[self.segments.partition_point(|segment| segment.first <= number) - 1];
        (segment, number - segment.first)
    }

    pub fn tantivy(&self) -> &tantivy::Index {
        &self.index
    }
}
