//! The slow parts of the cache: vectors and word filters.
//!
//! They are worked out with no lock held and committed a batch at a time, so that no reader waits and a killed run
//! loses one batch. Another run may change the index meanwhile, so each commit first catches up with it.

use std::cmp::Reverse;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use foldhash::HashSet;
use rayon::prelude::*;

use super::Index;
use super::catalogue::Row;
use super::documents::Slot;
use super::keywords::{DocNumber, Keywords};
use super::vectors::{self, Vectors};
use crate::embed::{Model, Precision};
use crate::error::{Error, Result};
use crate::platform;
use crate::progress::Progress;

/// Held by whoever is on shift.
const SHIFT_LOCK: &str = "shift.lock";
/// Held by a run that the user started, from before it waits for the other lock. The worker then gives way.
const FOREGROUND_LOCK: &str = "foreground.lock";
const BACKGROUND_TIME: Duration = Duration::from_secs(60);
const TURNS_PER_COMMIT: usize = 64;
const SESSIONS_PER_COMMIT: usize = 128;

/// The sole right to do the slow work, until it is dropped.
pub struct Shift {
    _locks: Vec<File>,
    /// For the background worker: when it must stop, and the lock that makes it stop sooner.
    limit: Option<(Instant, PathBuf)>,
}

impl Shift {
    pub fn is_background(&self) -> bool {
        self.limit.is_some()
    }

    /// Work that takes long asks this between its steps.
    pub fn is_over(&self) -> bool {
        self.limit.as_ref().is_some_and(|(end, foreground)| Instant::now() >= *end || is_locked(foreground))
    }
}

fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
}

impl Index {
    pub fn shift(&self) -> Result<Shift> {
        Ok(Shift { _locks: vec![self.lock(FOREGROUND_LOCK)?, self.lock(SHIFT_LOCK)?], limit: None })
    }

    /// `None` if another run is at it.
    pub fn background_shift(&self) -> Result<Option<Shift>> {
        let cache = self.world.roots.cache_dir();
        let lock = platform::lock_file(&cache, SHIFT_LOCK).map_err(|error| self.unusable(&error))?;
        let limit = Some((Instant::now() + BACKGROUND_TIME, cache.join(FOREGROUND_LOCK)));
        Ok(lock.try_lock().is_ok().then(|| Shift { _locks: vec![lock], limit }))
    }

    pub fn is_on_shift(&self) -> bool {
        is_locked(&self.world.roots.cache_dir().join(SHIFT_LOCK))
    }

    /// Takes the index's lock, and the index as it now is. `None` if it was erased or the exclusions have changed.
    fn catch_up(&mut self) -> Result<Option<File>> {
        let lock = self.lock("index.lock")?;
        if !self.is_sound(&self.snapshot.catalogue) {
            let Some(catalogue) = self.sound_catalogue() else { return Ok(None) };
            self.adopt(catalogue);
        }
        Ok(Some(lock))
    }

    /// As [`Self::tool_words`], but without keeping searches out. Returns how many sessions were read.
    pub fn scan_tool_output(&mut self, shift: &Shift) -> Result<usize> {
        let (mut scans, mut tried) = (Vec::<(Row, u64, _)>::new(), HashSet::default());
        loop {
            let words = self.open_tool_words()?;
            let Some(lock) = self.catch_up()? else { break };
            scans.retain(|(row, read, _)| self.snapshot.entry(*row).is_some_and(|now| now.record.fingerprint == *read));
            super::write(&words, &[], &scans)?;
            let mut missing = self.unscanned(&words)?;
            drop((lock, words));
            missing.retain(|entry| !tried.contains(&entry.row()));
            if missing.is_empty() || shift.is_over() {
                break;
            }
            (self.world.observer)(Progress::ScanningToolOutput {
                done: tried.len(),
                total: tried.len() + missing.len(),
            });
            missing.truncate(SESSIONS_PER_COMMIT);
            tried.extend(missing.iter().map(|entry| entry.row()));
            scans = super::scans(&self.reader(), &missing);
        }
        Ok(tried.len())
    }

    /// Embeds the texts of these sessions that have no vector, newest first. Returns how many.
    pub fn embed(&mut self, shift: &Shift, model: &Model, rows: &HashSet<Row>) -> Result<usize> {
        let Some(lock) = self.catch_up()? else { return Ok(0) };
        // It stays readable whatever becomes of the index's files.
        let (keywords, seal) = (Keywords::open(&self.get_keyword_storage())?, self.snapshot.catalogue.seal.clone());
        drop(lock);
        let (missing, mut done) = (self.unembedded(&keywords, model, rows), 0);
        // In the shared pool, a search in the browser would queue behind a whole batch.
        let pool = rayon::ThreadPoolBuilder::new().build().map_err(Error::cache)?;
        for batch in missing.chunks(TURNS_PER_COMMIT).take_while(|_| !shift.is_over()) {
            (self.world.observer)(Progress::Embedding { done, total: missing.len() });
            let embed = |&(number, hash): &_| Ok((hash, model.embed(&keywords.text(number)?, Precision::Bytes)?));
            let mut made = pool.install(|| batch.par_iter().with_max_len(1).map(embed).collect::<Result<Vec<_>>>())?;
            let Some(_lock) = self.catch_up()? else { break };
            if self.snapshot.catalogue.seal != seal {
                let held = hashes(self.keywords()?, |_| true);
                made.retain(|(hash, _)| held.contains(hash));
            }
            vectors::append(&vectors::path(&self.world.roots), model.id, &made)
                .map_err(|error| self.unusable(&error))?;
            done += batch.len();
        }
        Ok(done)
    }

    fn unembedded(&self, keywords: &Keywords, model: &Model, rows: &HashSet<Row>) -> Vec<(DocNumber, u64)> {
        let held = Vectors::open(&vectors::path(&self.world.roots)).filter(|held| held.model == model.id);
        let mut seen: HashSet<u64> = held.iter().flat_map(Vectors::iter).map(|(hash, _)| hash).collect();
        let mut docs: Vec<_> = keywords.prose().filter(|(_, doc, _)| rows.contains(&doc.row)).collect();
        docs.sort_by_key(|(_, doc, _)| (self.snapshot.age_rank(doc.row), Reverse(doc.slot().code())));
        docs.into_iter().filter(|(.., hash)| seen.insert(*hash)).map(|(number, _, hash)| (number, hash)).collect()
    }

    /// Erases the vectors of these sessions, and of every text that the index no longer holds.
    pub fn forget_vectors(&mut self, rows: &HashSet<Row>) -> Result<()> {
        match self.catch_up()? {
            Some(_lock) => self.retain_vectors(|row| !rows.contains(&row)),
            None => Ok(()),
        }
    }

    /// The caller holds the index's lock.
    pub(super) fn retain_vectors(&self, is_kept: impl Fn(Row) -> bool) -> Result<()> {
        let path = vectors::path(&self.world.roots);
        if !vectors::exist(&path) {
            return Ok(());
        }
        let kept = hashes(&Keywords::open(&self.get_keyword_storage())?, is_kept);
        vectors::retain(&path, |hash| kept.contains(&hash)).map_err(Error::cache)
    }

    /// The first lines of some prompts of each of the newest sessions.
    pub fn prompt_samples(&self, sessions: usize, prompts: u32) -> Result<Vec<String>> {
        let typed = self.snapshot.entries().filter(|entry| !entry.summary.is_subagent()).take(sessions);
        let mut samples: foldhash::HashMap<Row, String> = typed.map(|entry| (entry.row(), String::new())).collect();
        let keywords = self.keywords()?;
        for (number, doc) in
            keywords.docs().filter(|(_, doc)| matches!(doc.slot(), Slot::Turn(turn) if turn <= prompts))
        {
            if let Some(sample) = samples.get_mut(&doc.row) {
                let text = keywords.text(number)?;
                sample.extend(
                    text.trim_start().chars().take_while(|&character| character != '\n').take(300).chain(['\n']),
                );
            }
        }
        Ok(samples.into_values().collect())
    }
}

fn hashes(keywords: &Keywords, is_meant: impl Fn(Row) -> bool) -> HashSet<u64> {
    keywords.prose().filter(|(_, doc, _)| is_meant(doc.row)).map(|(.., hash)| hash).collect()
}
