//! Changing the keyword index. The caller holds the cache's lock.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use tantivy::index::SegmentMeta;
use tantivy::indexer::{IndexWriterOptions, LogMergePolicy};
use tantivy::{IndexWriter, Term};

use super::catalogue::Row;
use super::documents::Slot;
use super::keywords::{DocNumber, Keywords, key};
use super::segment::{SegmentBuilder, version};
use crate::error::Result;
use crate::read::files::fingerprint;

/// Each makes a segment of its own, and every search visits them all.
const MOST_BUILDERS: usize = 6;
const SESSIONS_PER_BUILDER: usize = 50;
/// Merging larger segments would hold a command up for longer than it saves.
const MOST_MERGED_DOCS: usize = 4000;

/// Can be fed from several threads.
pub struct KeywordWriter<'a> {
    keywords: &'a Keywords,
    /// Sorted.
    docs_by_row: Vec<(Row, DocNumber)>,
    builders: Vec<Mutex<Option<SegmentBuilder>>>,
    finished: Mutex<Vec<SegmentMeta>>,
    outdated: Mutex<Vec<Term>>,
}

impl<'a> KeywordWriter<'a> {
    pub fn new(keywords: &'a Keywords, sessions: usize) -> Self {
        let mut docs_by_row: Vec<_> = keywords.docs().map(|(number, doc)| (doc.row, number)).collect();
        docs_by_row.sort();
        let builders = (sessions / SESSIONS_PER_BUILDER).clamp(1, rayon::current_num_threads().min(MOST_BUILDERS));
        let builders = (0..builders).map(|_| Mutex::default()).collect();
        Self { keywords, docs_by_row, builders, finished: Mutex::default(), outdated: Mutex::default() }
    }

    /// What the store adds to a session stays as long as the session does.
    pub fn replace(&self, row: Row, documents: impl Iterator<Item = (Slot, String)>) -> Result<()> {
        self.swap(row, |slot| slot != Slot::Added, documents)
    }

    pub fn clear(&self, row: Row) -> Result<()> {
        self.swap(row, |_| true, std::iter::empty())
    }

    /// An empty text leaves the slot empty.
    pub fn replace_one(&self, row: Row, slot: Slot, text: String) -> Result<()> {
        self.swap(row, |held| held == slot, (!text.is_empty()).then_some((slot, text)).into_iter())
    }

    fn swap(
        &self,
        row: Row,
        is_replaced: impl Fn(Slot) -> bool,
        new: impl Iterator<Item = (Slot, String)>,
    ) -> Result<()> {
        let own = self.docs_by_row[self.docs_by_row.partition_point(|(other, _)| *other < row)..]
            .iter()
            .take_while(|(other, _)| *other == row);
        let held = own.filter_map(|&(_, number)| Some(self.keywords.held(number, self.keywords.doc(number)?)));
        let mut outdated: foldhash::HashSet<_> = held.filter(|(slot, _)| is_replaced(*slot)).collect();
        let builder = &self.builders[rayon::current_thread_index().unwrap_or_default() % self.builders.len()];
        let mut builder = builder.lock().unwrap_or_else(PoisonError::into_inner);
        for (slot, text) in new {
            let hash = fingerprint(&text);
            if !outdated.remove(&(slot, hash)) {
                let open = match &mut *builder {
                    Some(open) => open,
                    closed => closed.insert(SegmentBuilder::new(self.keywords.tantivy())?),
                };
                open.add(key(row, slot), hash, &text, slot != Slot::Activity)?;
                if let Some(full) = builder.take_if(|open| open.is_full()) {
                    let meta = full.finish()?;
                    self.finished.lock().unwrap_or_else(PoisonError::into_inner).push(meta);
                }
            }
        }
        let versions = outdated.into_iter().map(|(slot, hash)| version(key(row, slot), hash));
        self.outdated.lock().unwrap_or_else(PoisonError::into_inner).extend(versions);
        Ok(())
    }

    pub fn commit(self) -> Result<()> {
        let open = self
            .builders
            .into_par_iter()
            .filter_map(|builder| builder.into_inner().unwrap_or_else(PoisonError::into_inner));
        let mut segments = open.map(SegmentBuilder::finish).collect::<tantivy::Result<Vec<_>>>()?;
        segments.extend(self.finished.into_inner().unwrap_or_else(PoisonError::into_inner));
        let outdated = self.outdated.into_inner().unwrap_or_else(PoisonError::into_inner);
        if segments.is_empty() && outdated.is_empty() {
            return Ok(());
        }
        let options = IndexWriterOptions::builder().num_merge_threads(1).build();
        let mut writer: IndexWriter = self.keywords.tantivy().writer_with_options(options)?;
        // Small layers keep the few turns that a command adds from being merged with the whole history.
        let mut policy = LogMergePolicy::default();
        policy.set_min_layer_size(100);
        policy.set_max_docs_before_merge(MOST_MERGED_DOCS);
        policy.set_del_docs_ratio_before_merge(0.4);
        writer.set_merge_policy(Box::new(policy));
        outdated.into_iter().for_each(|term| _ = writer.delete_term(term));
        segments.into_iter().try_for_each(|segment| writer.add_segment(segment))?;
        writer.commit()?;
        Ok(writer.wait_merging_threads()?)
    }
}
