//! The rebuildable cache, and keeping it fresh.
//!
//! A run that finds nothing new takes no lock. A run that does takes the lock, commits the keyword index and then
//! replaces the catalogue, which holds a seal of the index's files. A seal that does not match under the lock means
//! damage or a crash, and everything is built again.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::sync::OnceLock;

use foldhash::HashSet;
use rayon::prelude::*;

use crate::change::Subject;
use crate::erasure::DataPath;
use crate::error::{Error, Result};
use crate::platform;
use crate::privacy::{Gate, Secrets};
use crate::problem::{Problem, ProblemKind};
use crate::progress::{Observer, Progress};
use crate::project::memory;
use crate::read::files::{self, fingerprint};
use crate::roots::Roots;
use crate::session::Detail;
use crate::settings::Settings;
use crate::store::Store;

mod added;
pub mod catalogue;
pub mod directory;
pub mod documents;
mod families;
mod keyword_writer;
pub mod keywords;
mod memory_directory;
mod other_caches;
mod read_only;
mod reader;
mod remembered;
mod scan;
mod scrub;
mod segment;
mod shared_secrets;
mod shift;
pub mod snapshot;
pub mod tool_words;
mod update;
pub mod vectors;
pub mod word_filter;

use added::Stored;
use catalogue::{Catalogue, Row};
use keywords::{KeywordStorage, Keywords};
use memory_directory::MemoryDirectory;
pub use reader::SessionReader;
pub use shift::Shift;
use snapshot::{Entry, Snapshot};
use tool_words::{Scan, ToolWords};

/// Raise this when the cache's layout, the terms or the masking change.
const FORMAT: u32 = 9;
/// How many sessions' word filters are held in memory before they are written.
const SCAN_BATCH: usize = 256;
const TOOL_WORDS: &str = "tool-words.sqlite";
const TOOL_WORDS_LOCK: &str = "tool-words.lock";

/// All that decides what the index holds, and whom it tells of its progress.
#[derive(Clone)]
pub struct World {
    pub roots: Roots,
    pub settings: Settings,
    pub gate: Gate,
    pub store: Store,
    pub observer: Observer,
}

pub struct Index {
    pub world: World,
    pub snapshot: Snapshot,
    /// A refresh has read a new or changed session.
    pub has_news: bool,
    folder: PathBuf,
    keywords: OnceLock<Keywords>,
    /// The files of the keyword index while the cache is read-only and out of date.
    memory: Option<MemoryDirectory>,
}

impl Index {
    /// Empty until it is loaded or refreshed.
    pub fn new(world: World) -> Self {
        Self {
            folder: DataPath::Index.locate(&world.roots),
            world,
            snapshot: Snapshot::default(),
            has_news: false,
            keywords: OnceLock::new(),
            memory: None,
        }
    }

    /// Takes the cache as it is, without looking at the agents' stores.
    pub fn load(&mut self) {
        if let Some(catalogue) = self.sound_catalogue() {
            self.drop_memory_index();
            self.adopt(catalogue);
        }
    }

    /// Forgets a snapshot that was made under other exclusions or redactions.
    pub fn drop_if_forbidden(&mut self) {
        if !self.has_current_rules(&self.snapshot.catalogue) {
            self.adopt(Catalogue::default());
        }
    }

    /// Returns whether `catalogue` was built under the exclusions and redactions that are now in force.
    fn has_current_rules(&self, catalogue: &Catalogue) -> bool {
        catalogue.rules == self.identity().1 && catalogue.redactions == self.world.gate.redactions.fingerprints()
    }

    /// Fails if the cache was built under redactions whose store and redundant copy are both missing.
    fn check_redactions_exist(&self) -> Result<()> {
        let World { gate, store, roots, .. } = &self.world;
        if gate.redactions.sessions().next().is_some() || store.stamp()?.is_some() {
            return Ok(());
        }
        if Catalogue::load(&self.catalogue_file()).is_none_or(|catalogue| catalogue.redactions.is_empty()) {
            return Ok(());
        }
        let detail = format!(
            "it is missing, and it held redactions; put it back, or delete {} to show the redacted turns again",
            roots.cache_dir().display()
        );
        Err(Error::Data { path: store.path().to_owned(), detail })
    }

    /// Brings the cache up to date, and returns what had to be skipped.
    pub fn refresh(&mut self) -> Result<Vec<Problem>> {
        self.refresh_after(&[])
    }

    /// After a change of our own to these sessions.
    pub fn refresh_after(&mut self, changed: &[Subject]) -> Result<Vec<Problem>> {
        let earlier = self.sound_catalogue().map(|catalogue| (scan::scan(&self.world, &catalogue, &[]), catalogue));
        let store_stamp = added::stamp(&self.world.store)?;
        match earlier {
            Some((surveys, catalogue))
                if store_stamp.is_some()
                    && store_stamp == catalogue.store_stamp
                    && scan::is_current(&catalogue, &surveys)
                    && !self.scrub_order().exists() =>
            {
                self.drop_memory_index();
                Ok(self.finish(catalogue, surveys, Vec::new()))
            }
            _ => {
                if earlier.is_none() {
                    self.check_redactions_exist()?;
                }
                if self.is_cache_read_only() {
                    return self.refresh_in_memory(changed);
                }
                let _lock = self.lock("index.lock")?;
                self.drop_memory_index();
                let stored = Stored::read(&self.world.store)?;
                let catalogue = self.sound_catalogue().or_else(|| self.catalogue_without_redacted());
                let Some(catalogue) = catalogue else { return self.start_again(&stored) };
                // A listing from before another run's update would take that run's new sessions for gone.
                let mut surveys = match earlier {
                    Some((surveys, earlier))
                        if earlier.checksum == catalogue.checksum && scan::covers(&surveys, &stored.places) =>
                    {
                        surveys
                    }
                    _ => scan::scan(&self.world, &catalogue, &stored.places),
                };
                surveys.iter_mut().for_each(|survey| survey.give_up(changed, &catalogue));
                self.update(catalogue, surveys, &stored, &HashSet::default()).or_else(|_| self.start_again(&stored))
            }
        }
    }

    /// Makes the following calls use the keyword index on disk.
    fn drop_memory_index(&mut self) {
        if self.memory.take().is_some() {
            self.keywords.take();
        }
    }

    pub fn rebuild(&mut self) -> Result<Vec<Problem>> {
        self.check_redactions_exist()?;
        if self.is_cache_read_only() {
            self.memory = Some(MemoryDirectory::default());
            return self.start_again(&Stored::read(&self.world.store)?);
        }
        let _lock = self.lock("index.lock")?;
        self.drop_memory_index();
        self.start_again(&Stored::read(&self.world.store)?)
    }

    fn start_again(&mut self, stored: &Stored) -> Result<Vec<Problem>> {
        let (home, _) = self.identity();
        // The old one still knows of homes that no variable names any more.
        let old = Catalogue::load(&self.catalogue_file()).filter(|old| old.home == home).unwrap_or_default();
        self.replace(old, stored, &HashSet::default())
    }

    /// Reads everything into an empty cache, but for the `hidden` ids.
    fn replace(&mut self, mut old: Catalogue, stored: &Stored, hidden: &HashSet<String>) -> Result<Vec<Problem>> {
        let (home, rules) = self.identity();
        old.shelves.retain(|shelf| !shelf.records.is_empty());
        for shelf in &mut old.shelves {
            shelf.state.stamp = None;
            shelf.records.iter_mut().for_each(|record| record.fingerprint = 0);
        }
        let surveys = scan::scan(&self.world, &old, &stored.places);
        let mut problems = Vec::new();
        if self.memory.is_some() {
            self.memory = Some(MemoryDirectory::default());
        } else {
            // Without an old index no rule has changed, and two locations must not keep erasing each other's cache.
            if self.folder.exists() && self.world.gate.excludes_anything() {
                problems = self.erase_other_caches();
            }
            if let Err(error) = fs::remove_dir_all(&self.folder).or_else(|_| fs::remove_file(&self.folder))
                && self.folder.exists()
            {
                return Err(self.unusable(&error));
            }
        }
        Keywords::create(&self.get_keyword_storage())?;
        let redactions = self.world.gate.redactions.fingerprints();
        let catalogue = Catalogue { home, rules, redactions, ..Catalogue::default() };
        problems.extend(self.update(catalogue, surveys, stored, hidden)?);
        Ok(problems)
    }

    fn update(
        &mut self,
        mut catalogue: Catalogue,
        surveys: Vec<scan::Survey>,
        stored: &Stored,
        hidden: &HashSet<String>,
    ) -> Result<Vec<Problem>> {
        let (mut problems, folder) = (Vec::new(), self.keywords_folder());
        let before = catalogue.versions();
        let updated =
            update::update(&self.world, &mut catalogue, &surveys, &self.get_keyword_storage(), hidden, &mut problems);
        (self.world.observer)(Progress::Finished);
        if updated? && self.memory.is_none() {
            self.order_scrub()?;
        }
        // Deleting its documents would leave its words on disk.
        if let Some(excluded) = update::overlooked(&catalogue).filter(|excluded| !excluded.is_subset(hidden)) {
            return self.replace(catalogue, stored, &(&excluded | hidden));
        }
        stored.apply(&self.world, &mut catalogue, &self.get_keyword_storage())?;
        if self.memory.is_some() {
            self.keywords.take();
            return Ok(self.finish(catalogue, surveys, problems));
        }
        if let Err(error) = remembered::update(&self.world, &stored.places, &catalogue, &surveys) {
            problems.push(Problem::new(ProblemKind::Unreadable, &self.world.roots.data_dir(), error.to_string()));
        }
        let after = catalogue.versions();
        self.has_news |= after.iter().any(|(row, version)| before.get(row) != Some(version));
        // A change of the exclusions starts from an empty catalogue.
        if before.is_empty() || before.keys().any(|row| !after.contains_key(row)) {
            self.retain_vectors(|_| true)?;
        }
        if self.scrub_order().exists() {
            self.scrub()?;
            problems.extend(self.erase_other_caches());
            fs::remove_file(self.scrub_order()).map_err(Error::cache)?;
        }
        // tantivy rewrites its dot files as soon as it starts to write, so an interrupted run would break the seal.
        let sealed =
            files::root_entries(&folder).map_err(Error::cache)?.into_iter().filter(|file| !file.name.starts_with('.'));
        catalogue.seal = sealed.map(|file| (file.name.clone(), directory::seal_of(&file.path()))).collect();
        catalogue.save(&self.catalogue_file())?;
        Ok(self.finish(catalogue, surveys, problems))
    }

    fn finish(&mut self, catalogue: Catalogue, surveys: Vec<scan::Survey>, mut problems: Vec<Problem>) -> Vec<Problem> {
        problems.extend(catalogue.records().filter_map(|record| record.unknown_layout.clone()));
        // A store that is gone is not missed once all of its sessions are in another.
        let shelves = surveys.into_iter().zip(&catalogue.shelves);
        let surveys = shelves.filter(|(_, shelf)| shelf.state.present || !shelf.records.is_empty());
        problems.splice(..0, surveys.flat_map(|(survey, _)| survey.problems));
        problems.dedup();
        self.adopt(catalogue);
        // Reading goes on where the data folder cannot be written to. The next run tries again.
        _ = memory::remember(self.snapshot.entries().filter_map(|entry| entry.summary.dir.as_deref()), &self.world);
        problems
    }

    fn adopt(&mut self, catalogue: Catalogue) {
        if catalogue.seal != self.snapshot.catalogue.seal {
            self.keywords.take();
        }
        self.snapshot = Snapshot::new(catalogue, &self.world);
    }

    fn identity(&self) -> (u64, u64) {
        (fingerprint(&self.world.roots.home), fingerprint((FORMAT, self.world.gate.exclusions())))
    }

    fn sound_catalogue(&self) -> Option<Catalogue> {
        Catalogue::load(&self.catalogue_file()).filter(|catalogue| self.is_sound(catalogue))
    }

    fn is_sound(&self, catalogue: &Catalogue) -> bool {
        self.is_intact(catalogue) && catalogue.redactions == self.world.gate.redactions.fingerprints()
    }

    fn is_intact(&self, catalogue: &Catalogue) -> bool {
        let folder = self.keywords_folder();
        (catalogue.home, catalogue.rules) == self.identity()
            && catalogue.seal.iter().all(|(name, seal)| directory::seal_of(&folder.join(name)) == *seal)
    }

    fn catalogue_file(&self) -> PathBuf {
        self.folder.join("catalogue")
    }

    fn keywords_folder(&self) -> PathBuf {
        self.folder.join("keywords")
    }

    fn get_keyword_storage(&self) -> KeywordStorage {
        match &self.memory {
            Some(directory) => KeywordStorage::Memory(directory.clone()),
            None => KeywordStorage::Disk(self.keywords_folder()),
        }
    }

    /// Held until the file is dropped.
    fn lock(&self, name: &str) -> Result<File> {
        let take = || {
            let file = platform::lock_file(&self.world.roots.cache_dir(), name)?;
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) => {
                    (self.world.observer)(Progress::Waiting);
                    file.lock()?;
                    (self.world.observer)(Progress::Finished);
                }
            }
            Ok(file)
        };
        take().map_err(|error| self.unusable(&error))
    }

    fn unusable(&self, error: &std::io::Error) -> Error {
        Error::cache(format!("{}: {error}", self.world.roots.cache_dir().display()))
    }

    pub fn keywords(&self) -> Result<&Keywords> {
        if let Some(open) = self.keywords.get() {
            return Ok(open);
        }
        let opened = Keywords::open(&self.get_keyword_storage())?;
        Ok(self.keywords.get_or_init(|| opened))
    }

    pub fn reader(&self) -> SessionReader<'_> {
        SessionReader::new(&self.world, &self.snapshot.catalogue)
    }

    /// The word filters, brought up to date.
    pub fn tool_words(&self) -> Result<ToolWords> {
        let words = match self.open_tool_words() {
            Ok(words) if self.memory.is_none() => words,
            Err(error) if !self.is_cache_read_only() => return Err(error),
            opened => {
                drop(opened);
                self.copy_tool_words()?
            }
        };
        let (missing, reader) = (self.unscanned(&words)?, self.reader());
        let written = missing.chunks(SCAN_BATCH).enumerate().try_for_each(|(number, batch)| {
            (self.world.observer)(Progress::ScanningToolOutput { done: number * SCAN_BATCH, total: missing.len() });
            write(&words, &[], &scans(&reader, batch))
        });
        (self.world.observer)(Progress::Finished);
        written.map(|()| words)
    }

    fn open_tool_words(&self) -> Result<ToolWords> {
        ToolWords::open(self.folder.join(TOOL_WORDS), self.lock(TOOL_WORDS_LOCK)?).map_err(Error::Cache)
    }

    /// Drops the filters that are out of date, and returns the sessions that have none.
    fn unscanned(&self, words: &ToolWords) -> Result<Vec<Entry<'_>>> {
        let mut outdated = words.fingerprints().map_err(Error::cache)?;
        let mut missing = Vec::new();
        for entry in self.snapshot.entries() {
            if outdated.get(&entry.row()) == Some(&entry.record.fingerprint) {
                outdated.remove(&entry.row());
            } else if entry.shelf.state.present {
                missing.push(entry);
            }
        }
        if !outdated.is_empty() {
            write(words, &outdated.into_keys().collect::<Vec<_>>(), &[])?;
        }
        missing.sort_by_key(Entry::row);
        Ok(missing)
    }
}

fn scans(reader: &SessionReader<'_>, entries: &[Entry<'_>]) -> Vec<(Row, u64, Scan)> {
    let scan = |entry: &Entry<'_>| {
        let scan = match reader.read(entry, Detail::Full, Secrets::Mask, &mut Vec::new()) {
            Ok(session) => Scan::of(&session),
            Err(Error::Store(problem)) if problem.kind != ProblemKind::Unreadable => Scan::nothing(),
            Err(_) => return None,
        };
        Some((entry.row(), entry.record.fingerprint, scan))
    };
    entries.par_iter().with_max_len(1).filter_map(scan).collect()
}

fn write(words: &ToolWords, forgotten: &[Row], scans: &[(Row, u64, Scan)]) -> Result<()> {
    words.replace(forgotten, scans).map_err(Error::cache)?;
    words.seal().map_err(Error::cache)
}
