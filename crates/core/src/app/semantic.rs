//! Search by meaning: choosing and getting the model, keeping the vectors up to date, and placing a query among them.

use std::path::PathBuf;
use std::sync::{Mutex, mpsc};

use foldhash::HashSet;

use super::Rethread;
use crate::embed::{ENGLISH, Hub, MULTILINGUAL, Model, Part, Published, Source, language};
use crate::erasure::DataPath;
use crate::error::Result;
use crate::index::catalogue::Row;
use crate::index::vectors::{self, Vectors};
use crate::index::{Shift, directory};
use crate::problem::{Problem, ProblemKind};
use crate::progress::Progress;
use crate::roots::Roots;
use crate::search::{Closeness, Query, SearchOptions};
use crate::settings::SemanticModel;

const SAMPLED_SESSIONS: usize = 200;
const SAMPLED_PROMPTS: u32 = 8;
/// The share of sessions in another language at which `auto` takes the multilingual model: at first, and when that
/// means embedding everything again. It never goes back.
const FOREIGN_TO_PICK: f32 = 0.2;
const FOREIGN_TO_SWITCH: f32 = 0.4;
/// With vectors for this share of the turns, the rest is not worth a word.
const ENOUGH_COVERAGE: f32 = 0.9;

/// What [`Rethread::download`] would fetch.
#[derive(Debug, Clone)]
pub struct Download {
    pub model: &'static Published,
    pub bytes: u64,
    pub into: PathBuf,
    parts: Vec<Part>,
}

#[derive(Debug, Clone, Default)]
pub struct EmbedOptions {
    /// Ids of sessions. With none, all.
    pub only: Vec<String>,
    /// Also redo the vectors that are current.
    pub force: bool,
}

#[derive(Debug, Clone)]
pub struct Embedded {
    /// As in `semantic.model`.
    pub model: String,
    pub texts: usize,
}

/// Why search by meaning does not cover the history. `enrich --local` mends either.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MeaningGap {
    NoVectors,
    Partial { percent: u8 },
}

/// A query that is being placed on another thread.
pub(super) struct Expected {
    text: String,
    /// In a mutex only so that threads can share the facade.
    closeness: Mutex<mpsc::Receiver<Result<Option<Closeness>>>>,
}

impl Rethread {
    /// Starts the semantic half of a search, so that it runs during the [`Self::refresh`] that comes first.
    pub fn expect_search(&mut self, query: &Query, options: &SearchOptions) {
        self.expected = options.by_meaning.then(|| self.place(&query.text)).flatten();
    }

    /// A model that cannot be used is noted, and the search goes by words.
    pub(super) fn closeness(&mut self, query: &Query, options: &SearchOptions) -> Option<Closeness> {
        let expected = self.expected.take().filter(|expected| expected.text == query.text);
        let expected = options.by_meaning.then(|| expected.or_else(|| self.place(&query.text)))??;
        expected.closeness.into_inner().ok()?.recv().ok()?.unwrap_or_else(|error| {
            self.note(vec![Problem::new(ProblemKind::Unreadable, &self.roots().config_file(), error.to_string())]);
            None
        })
    }

    fn place(&self, text: &str) -> Option<Expected> {
        let (source, vectors) = (self.model_in_use().filter(|_| !text.is_empty())?, self.vectors()?);
        let (roots, query, (sender, closeness)) = (self.roots().clone(), text.to_owned(), mpsc::channel());
        // In a pool of its own, its many small products do not queue behind the reading of sessions.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().ok()?;
        pool.spawn(move || _ = sender.send(closeness_to(&query, &source, &roots, &vectors)));
        Some(Expected { text: text.to_owned(), closeness: closeness.into() })
    }

    /// `None` if there is none to speak of, or if the user has turned search by meaning off.
    pub fn meaning_gap(&self) -> Option<MeaningGap> {
        if self.settings().semantic.model == SemanticModel::None || self.is_empty() {
            return None;
        }
        let model = self.model_in_use().and_then(|source| Model::open(&source, self.roots()).ok()?);
        let Some(vectors) = self.vectors().filter(|vectors| model.is_some_and(|model| model.id == vectors.model))
        else {
            return Some(MeaningGap::NoVectors);
        };
        let held: HashSet<u64> = vectors.iter().map(|(hash, _)| hash).collect();
        let texts =
            self.index.keywords().ok()?.prose().filter(|(_, doc, _)| self.index.snapshot.age_rank(doc.row).is_some());
        let (all, missing) =
            texts.fold((0, 0), |(all, missing), (.., hash)| (all + 1, missing + u32::from(!held.contains(&hash))));
        let coverage = 1.0 - missing as f32 / all.max(1) as f32;
        (coverage < ENOUGH_COVERAGE).then_some(MeaningGap::Partial { percent: (100.0 * coverage) as u8 })
    }

    /// As [`Self::meaning_gap`], but each kind of gap only once, until it has been mended.
    pub fn unmentioned_meaning_gap(&self) -> Option<MeaningGap> {
        let (gap, note) = (self.meaning_gap(), DataPath::EmbeddingNotice.locate(self.roots()));
        let kind = match gap {
            None => "",
            Some(MeaningGap::NoVectors) => "no vectors",
            Some(MeaningGap::Partial { .. }) => "partial",
        };
        let is_new = std::fs::read(&note).unwrap_or_default() != kind.as_bytes();
        (is_new && directory::replace(&note, kind.as_bytes()).is_ok()).then_some(gap)?
    }

    /// What the model that the settings ask for still lacks. It checks the files that are there, which takes a moment.
    pub fn pending_download(&self) -> Result<Option<Download>> {
        let Some(Source::Published(model)) = self.model_wanted()?.filter(|_| !self.is_empty()) else { return Ok(None) };
        let hub = Hub::new(self.roots());
        let parts = hub.lacking(model);
        if parts.is_empty() {
            return Ok(None);
        }
        hub.require_online(model)?;
        let bytes = parts.iter().map(|part| part.bytes).sum();
        Ok(Some(Download { model, bytes, into: hub.cache, parts }))
    }

    /// Only for when the user has asked: nothing else here uses the network.
    pub fn download(&self, download: &Download) -> Result<()> {
        let observer = &self.index.world.observer;
        let tell = |done| observer(Progress::Downloading { done, total: download.bytes });
        tell(0);
        let outcome = Hub::new(self.roots()).download(download.model, &download.parts, tell);
        observer(Progress::Finished);
        outcome
    }

    /// Brings the vectors up to date. `None` if there is no model to do it with.
    pub fn embed(&mut self, shift: &Shift, options: &EmbedOptions) -> Result<Option<Embedded>> {
        self.forget_vectors()?;
        let rows: HashSet<Row> = match &options.only[..] {
            [] => self.index.snapshot.entries().map(|entry| entry.row()).collect(),
            ids => ids.iter().map(|id| Ok(self.entry(id)?.row())).collect::<Result<_>>()?,
        };
        // The worker does not change models, and a new one that could not be had leaves the old one at work.
        let in_use = self.model_in_use();
        let wanted = if shift.is_background() && in_use.is_some() { None } else { self.model_wanted()? };
        let mut models =
            wanted.iter().chain(&in_use).filter_map(|source| Model::open(source, self.roots()).transpose());
        let Some(model) = models.next().transpose()? else { return Ok(None) };
        model.require_discernment()?;
        if options.force {
            self.index.forget_vectors(&rows)?;
        }
        let texts = self.index.embed(shift, &model, &rows);
        (self.index.world.observer)(Progress::Finished);
        Ok(Some(Embedded { texts: texts?, model: model.name }))
    }

    /// Erases the vector of every text that the index no longer holds. A refresh does so itself when a session has
    /// gone or the exclusions have changed.
    pub fn forget_vectors(&mut self) -> Result<()> {
        self.index.forget_vectors(&HashSet::default())
    }

    fn vectors(&self) -> Option<Vectors> {
        Vectors::open(&vectors::path(self.roots()))
    }

    /// For `auto`, the one that made the vectors.
    fn model_in_use(&self) -> Option<Source> {
        match &self.settings().semantic.model {
            SemanticModel::Auto => {
                Published::with_weights_of(self.vectors()?.model.weights_bytes).map(Source::Published)
            }
            SemanticModel::English => Some(Source::Published(&ENGLISH)),
            SemanticModel::Multilingual => Some(Source::Published(&MULTILINGUAL)),
            SemanticModel::Folder(folder) => Some(Source::Folder(self.roots().configured(folder))),
            SemanticModel::None => None,
        }
    }

    fn model_wanted(&self) -> Result<Option<Source>> {
        let least_foreign = match (&self.settings().semantic.model, self.model_in_use()) {
            (SemanticModel::Auto, None) => FOREIGN_TO_PICK,
            (SemanticModel::Auto, Some(Source::Published(model))) if *model == ENGLISH => FOREIGN_TO_SWITCH,
            (_, in_use) => return Ok(in_use),
        };
        let foreign = language::foreign_share(&self.index.prompt_samples(SAMPLED_SESSIONS, SAMPLED_PROMPTS)?);
        Ok(Some(Source::Published(if foreign >= least_foreign { &MULTILINGUAL } else { &ENGLISH })))
    }
}

fn closeness_to(text: &str, source: &Source, roots: &Roots, vectors: &Vectors) -> Result<Option<Closeness>> {
    let model = Model::open(source, roots)?.filter(|model| model.id == vectors.model);
    model.map(|model| Closeness::of(text, model, vectors)).transpose()
}
