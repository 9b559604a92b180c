//! Erasing from the cache. Deleting a document only marks it, and leaves its text and terms on disk.

use std::fs;
use std::path::PathBuf;

use tantivy::indexer::{IndexWriterOptions, NoMergePolicy};
use tantivy::{IndexWriter, index::SegmentMeta};

use super::catalogue::{Catalogue, Summary};
use super::keyword_writer::KeywordWriter;
use super::keywords::Keywords;
use super::{Index, TOOL_WORDS, TOOL_WORDS_LOCK};
use crate::change::unless_missing;
use crate::error::{Error, Result};
use crate::platform;

impl Index {
    /// Makes the next refresh, also of another run after a crash, erase all that is left of sessions that are gone.
    pub fn order_scrub(&self) -> Result<()> {
        unless_missing(platform::write_private(&self.scrub_order(), "")).map(drop).map_err(Error::cache)
    }

    pub(super) fn scrub_order(&self) -> PathBuf {
        self.folder.join("scrub")
    }

    /// Takes out the sessions whose redactions have changed, so that they are read as new. The caller holds the lock.
    pub(super) fn catalogue_without_redacted(&self) -> Option<Catalogue> {
        let mut catalogue = Catalogue::load(&self.catalogue_file()).filter(|catalogue| self.is_intact(catalogue))?;
        let old = std::mem::replace(&mut catalogue.redactions, self.world.gate.redactions.fingerprints());
        let has_changed = |id: &String| old.get(id) != catalogue.redactions.get(id);
        let is_outdated =
            |it: &Summary| has_changed(&it.id) || it.parent.as_ref().is_some_and(|it| has_changed(&it.id));
        self.order_scrub().ok()?;
        let keywords = Keywords::open(&self.get_keyword_storage()).ok()?;
        let writer = KeywordWriter::new(&keywords, 1);
        for shelf in &mut catalogue.shelves {
            for record in shelf.records.extract_if(.., |record| record.summary().is_some_and(is_outdated)) {
                writer.clear(record.row).ok()?;
                shelf.state.stamp = None;
            }
        }
        writer.commit().ok().map(|()| catalogue)
    }

    /// The caller holds the index's lock.
    pub(super) fn scrub(&mut self) -> Result<()> {
        let marked = |index: &tantivy::Index| -> Result<Vec<_>> {
            Ok(index.searchable_segment_metas()?.iter().filter(|it| it.has_deletes()).map(SegmentMeta::id).collect())
        };
        let (mut writer, keywords) = self.idle_writer()?;
        marked(keywords.tantivy())?.into_iter().try_for_each(|segment| writer.merge(&[segment]).wait().map(drop))?;
        writer.wait_merging_threads()?;
        // An index spares every file that it has had open.
        self.idle_writer()?.0.garbage_collect_files().wait()?;
        self.retain_vectors(|_| true)?;
        let _lock = self.lock(TOOL_WORDS_LOCK)?;
        unless_missing(fs::remove_file(self.folder.join(TOOL_WORDS))).map_err(Error::cache)?;
        self.has_news = true;
        Ok(())
    }

    fn idle_writer(&self) -> Result<(IndexWriter, Keywords)> {
        let keywords = Keywords::open(&self.get_keyword_storage())?;
        let writer = keywords.tantivy().writer_with_options(IndexWriterOptions::builder().build())?;
        writer.set_merge_policy(Box::new(NoMergePolicy));
        Ok((writer, keywords))
    }

    /// Runs `action` while no other process updates the index.
    pub fn with_exclusive_access(&self, action: impl FnOnce() -> Result<()>) -> Result<()> {
        let _locks = (self.lock("index.lock")?, self.lock(TOOL_WORDS_LOCK)?);
        action()
    }
}

#[cfg(test)]
mod tests {
    use rethread_sandbox::Sandbox;

    use crate::{Clock, EmbedOptions, Rethread, Roots};

    use super::*;

    const IDS: [&str; 2] = ["aaaaaaaa-0000-4000-8000-000000000001", "bbbbbbbb-0000-4000-8000-000000000002"];

    /// Every term in the dictionaries, the number of their files, and the size of the vectors.
    fn held(home: &Sandbox) -> (String, usize, u64) {
        let folder = home.path(".cache/rethread/index/keywords");
        let (keywords, mut terms) =
            (Keywords::open(&crate::index::keywords::KeywordStorage::Disk(folder.clone())).unwrap(), String::new());
        let segments = keywords.tantivy().searchable_segments().unwrap();
        for reader in segments.iter().map(|segment| tantivy::SegmentReader::open(segment).unwrap()) {
            for (field, _) in reader.schema().fields().filter(|(_, entry)| entry.is_indexed()) {
                let index = reader.inverted_index(field).unwrap();
                let mut stream = index.terms().stream().unwrap();
                while let Some((term, _)) = stream.next() {
                    terms += &String::from_utf8_lossy(term);
                }
            }
        }
        let files = rethread_sandbox::files_under(&folder);
        let dictionaries = files.iter().filter(|file| file.extension().is_some_and(|it| it == "term")).count();
        (terms, dictionaries - segments.len(), fs::metadata(home.path(".cache/rethread/vectors")).unwrap().len())
    }

    #[test]
    fn erasing_and_redacting_leave_no_term_no_old_segment_and_no_vector() {
        let erase: fn(&mut Rethread) =
            |app| _ = app.delete(&app.plan_deletion(&[IDS[0].into()], true).unwrap()).unwrap();
        let redact: fn(&mut Rethread) = |app| {
            let redacting = app.plan_redaction(IDS[0], 2, false, &|_| None).unwrap();
            app.redact(&redacting).unwrap();
        };
        for forget in [erase, redact] {
            let home = Sandbox::default();
            home.toy_model("model");
            home.write(".config/rethread/config.toml", "semantic.model = '~/model'");
            home.kiro(IDS[0], "/app", &[("alpaca", "Done."), ("wombat", "Done.")]);
            // Enough that the index would not merge by itself.
            home.kiro(
                IDS[1],
                "/app",
                &["b1", "b2", "b3", "b4", "b5", "b6", "b7", "bison"].map(|prompt| (prompt, "Done.")),
            );
            let mut app = Rethread::open(Roots::under(&home.home), Clock::System).unwrap();
            let mut bystander = Rethread::open(Roots::under(&home.home), Clock::System).unwrap();
            app.refresh().unwrap();
            app.embed(&app.shift().unwrap(), &EmbedOptions { only: Vec::new(), force: false }).unwrap();
            let (terms, _, vectors) = held(&home);
            assert!(terms.contains("wombat"));
            forget(&mut app);
            bystander.refresh().unwrap();
            let (terms, old_segments, fewer) = held(&home);
            assert!(!terms.contains("wombat") && terms.contains("bison"), "{terms}");
            assert!(old_segments == 0 && fewer < vectors, "{old_segments} {fewer} {vectors}");
        }
    }
}
