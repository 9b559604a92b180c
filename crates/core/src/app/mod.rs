//! The one facade that every front calls.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;

use crate::agents::Agent;
use crate::change::Subject;
use crate::error::{Error, Result};
use crate::index::snapshot::Entry;
use crate::index::{Index, World};
use crate::kiro_session;
use crate::listing::{Describer, Listed};
use crate::privacy::{Cleared, Secrets};
use crate::problem::{Problem, ProblemKind};
use crate::progress::Observer;
use crate::read::files::Stamp;
use crate::roots::Roots;
use crate::search::{self, Filter, Found, Query, SearchOptions};
use crate::session::Detail;
use crate::settings::{ConfigFile, Settings};
use crate::store::Store;

mod backup;
mod bundles;
mod carry;
mod change;
mod cleanup;
mod config;
mod context;
mod continuation;
mod damaged_operations;
mod delete;
mod delete_selection;
mod echoes;
mod enrich;
mod erasure;
mod export;
mod id_arguments;
mod labels;
mod move_home;
mod notice;
mod packer;
mod privacy_sources;
mod private;
mod redact;
mod remainder;
mod repair;
mod restore_copy;
mod resume;
mod runs;
mod secret_locators;
mod semantic;
mod setup;
mod shift;
mod skill;
mod stats;
mod sync;
mod topics;
mod trash;

pub use backup::{BackupStats, Verification};
pub use bundles::Restoration;
pub use change::{Applied, PastChange, Undoing};
pub use cleanup::{Cleanup, Suggestion};
pub use config::Config;
pub use context::{Context, DIGEST_BUDGET};
pub use continuation::{Carry, Continuation, NewSession};
pub use delete::Deletion;
pub use enrich::{EnrichmentJob, EnrichmentResult, UNASKED_CALLS};
pub use erasure::OnlyCopies;
pub use export::Exported;
pub use notice::Notice;
pub use private::{PrivateChat, Remains};
pub use redact::Redacting;
pub use remainder::TopicDeletion;
pub use repair::{Examination, Offer, Repair, Route, Scope};
pub use resume::{ResumeOptions, Resumption};
pub use semantic::{Download, EmbedOptions, Embedded, MeaningGap};
pub use setup::{ExpiryOverride, SetupFailure, SetupPlan};
pub use stats::{Count, Stats};

/// What time it is. Tests fix it.
#[derive(Debug, Clone, Copy)]
pub enum Clock {
    System,
    Fixed(Timestamp),
}

impl Clock {
    pub fn now(self) -> Timestamp {
        match self {
            Self::System => Timestamp::now(),
            Self::Fixed(time) => time,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct ListOptions {
    pub filter: Filter,
    pub subagents: bool,
    pub limit: Option<usize>,
}

pub struct Rethread {
    index: Index,
    clock: Clock,
    problems: Vec<Problem>,
    notices: Vec<Notice>,
    expected: Option<semantic::Expected>,
    /// Of the files that the gate was made from.
    rule_stamps: Vec<Option<Stamp>>,
}

impl Rethread {
    /// Reads only the settings, and on the first run kiro-session's. It knows no session until [`Self::refresh`] or [`Self::load`].
    pub fn open(roots: Roots, clock: Clock) -> Result<Self> {
        let store = Store::new(&roots);
        let rule_stamps = privacy_sources::read_rule_stamps(&roots, &store)?;
        let (config, mut notices) = kiro_session::config_after_takeover(&roots, &store)?;
        let settings = config.settings()?;
        notices.extend(Notice::of_mistakes(&config, &roots));
        notices.extend(privacy_sources::list_location_warnings(&settings, &roots)?);
        let gate = privacy_sources::build_privacy_filter(&settings, &roots, &store)?;
        let index = Index::new(World { store, roots, settings, gate, observer: Arc::new(|_| {}) });
        Ok(Self { index, clock, problems: Vec::new(), notices, expected: None, rule_stamps })
    }

    pub fn observe(&mut self, observer: Observer) {
        self.index.world.observer = observer;
    }

    pub fn roots(&self) -> &Roots {
        &self.index.world.roots
    }

    pub fn settings(&self) -> &Settings {
        &self.index.world.settings
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Takes the index as the last run left it, for a front that must draw at once.
    pub fn load(&mut self) {
        self.index.load();
    }

    /// For a front that stays open: takes up what another run has excluded or redacted. Whether there may be any.
    pub fn follow_rules(&mut self) -> Result<bool> {
        let has_changed = self.reload_rules()?;
        if has_changed {
            self.index.drop_if_forbidden();
        }
        Ok(has_changed)
    }

    /// Reads whatever changed in the agents' stores.
    pub fn refresh(&mut self) -> Result<()> {
        self.refresh_after(&[])
    }

    fn refresh_after(&mut self, changed: &[Subject]) -> Result<()> {
        self.reload_rules()?;
        let problems = self.index.refresh_after(changed)?;
        self.note(problems);
        let problems = match self.reclassify_bundles(changed) {
            Ok(true) => self.index.refresh()?,
            Ok(false) => Vec::new(),
            Err(error) => vec![Problem::new(ProblemKind::Unreadable, &self.roots().data_dir(), error.to_string())],
        };
        self.note(problems);
        Ok(())
    }

    /// A run that stays open must not index again what another has just excluded or redacted.
    fn reload_rules(&mut self) -> Result<bool> {
        let world = &mut self.index.world;
        let stamps = privacy_sources::read_rule_stamps(&world.roots, &world.store)?;
        let has_changed = stamps != self.rule_stamps;
        if has_changed {
            world.settings = ConfigFile::read(&world.roots)?.settings()?;
            world.gate = privacy_sources::build_privacy_filter(&world.settings, &world.roots, &world.store)?;
            self.rule_stamps = stamps;
        }
        Ok(has_changed)
    }

    /// What came up since the last call. A front shows these at once, as some are never said again.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    /// What was skipped since the last call.
    pub fn take_problems(&mut self) -> Vec<Problem> {
        std::mem::take(&mut self.problems)
    }

    fn note(&mut self, problems: Vec<Problem>) {
        let new: Vec<_> = problems.into_iter().filter(|problem| !self.problems.contains(problem)).collect();
        self.problems.extend(new);
    }

    /// Each agent's homes and databases that were looked in.
    pub fn places(&self) -> Vec<(&'static dyn Agent, PathBuf)> {
        let shelves = self.index.snapshot.catalogue.shelves.iter().filter(|shelf| !shelf.is_kept());
        let all = shelves.filter_map(|shelf| Some((crate::agents::named(&shelf.agent)?, shelf.place.path.clone())));
        let mut seen = foldhash::HashSet::default();
        all.filter(|(agent, path)| seen.insert((agent.name(), path.clone()))).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.index.snapshot.entries().next().is_none()
    }

    /// Newest first.
    pub fn list(&mut self, options: &ListOptions) -> Result<Vec<Listed>> {
        self.mending_the_cache(|index, describer| {
            let mut entries: Vec<_> =
                index.snapshot.entries().filter(|entry| options.subagents || !entry.summary.is_subagent()).collect();
            options.filter.apply(index, &mut entries)?;
            Ok(entries.iter().take(options.limit.unwrap_or(usize::MAX)).map(|entry| describer.listed(entry)).collect())
        })
    }

    pub fn search(&mut self, query: &Query, options: &SearchOptions) -> Result<Found> {
        let closeness = self.closeness(query, options);
        self.mending_the_cache(|index, describer| search::search(index, describer, query, options, closeness.as_ref()))
    }

    /// The session with this id, or the only one whose id starts so.
    pub fn find(&self, id: &str) -> Result<Listed> {
        Ok(Describer::new(self.now()).listed(&self.entry(id)?))
    }

    /// The runs that a session's agent started, oldest first.
    pub fn subagent_runs(&self, session: &Listed) -> Vec<Listed> {
        let mut describer = Describer::new(self.now());
        let is_run = |entry: &Entry<'_>| {
            entry.summary.is_subagent()
                && entry.summary.parent.as_ref().is_some_and(|parent| parent.id == session.full_id)
        };
        let mut runs: Vec<_> =
            self.index.snapshot.entries().filter(is_run).map(|entry| describer.listed(&entry)).collect();
        runs.reverse();
        runs
    }

    /// The whole session, fresh from its agent's store.
    pub fn read(&mut self, id: &str, detail: Detail, secrets: Secrets) -> Result<Cleared> {
        let mut problems = Vec::new();
        let session = self.index.reader().read(&self.entry(id)?, detail, secrets, &mut problems);
        self.note(problems);
        session
    }

    fn entry(&self, id: &str) -> Result<Entry<'_>> {
        let id = id.trim();
        let starting = |same: fn(&str, &str) -> bool| -> Vec<_> {
            let starts = |entry: &Entry<'_>| {
                entry.summary.id.get(..id.len()).is_some_and(|start| !id.is_empty() && same(start, id))
            };
            self.index.snapshot.entries().filter(starts).collect()
        };
        // Case tells opencode's ids apart, but a UUID may be typed in capitals.
        let matches = Some(starting(str::eq))
            .filter(|exact| !exact.is_empty())
            .unwrap_or_else(|| starting(str::eq_ignore_ascii_case));
        match (matches.iter().find(|entry| entry.summary.id.len() == id.len()), &matches[..]) {
            (Some(entry), _) | (None, [entry]) => Ok(*entry),
            (None, []) => Err(Error::UnknownId(id.to_owned())),
            (None, several) => {
                let mut describer = Describer::new(self.now());
                let candidates = several.iter().map(|entry| describer.listed(entry)).collect();
                Err(Error::AmbiguousId { prefix: id.to_owned(), candidates })
            }
        }
    }

    /// Another run may have replaced the index's files since they were listed. If it is not that, they are damaged.
    fn mending_the_cache<T>(&mut self, work: impl Fn(&Index, &mut Describer) -> Result<T>) -> Result<T> {
        let mut describer = Describer::new(self.now());
        for mend in [Index::refresh, Index::refresh, Index::rebuild] {
            match work(&self.index, &mut describer) {
                Err(Error::Cache(_)) => {
                    let problems = mend(&mut self.index)?;
                    self.note(problems);
                }
                done => return done,
            }
        }
        work(&self.index, &mut describer)
    }
}
