//! Comparing the agents' stores with the catalogue. Every command does this first, and it reads no session.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;

use super::World;
use super::catalogue::{Catalogue, Origin, Record, Row, Shelf, ShelfState};
use super::reader::PatientOnce;
use crate::agents::{self, Agent, Place, Source};
use crate::bundle::{BundleState, BundleStore, KEPT_LAYOUT};
use crate::change::Subject;
use crate::problem::{Problem, ProblemKind};
use crate::read::files::{Stamp, fingerprint};
use crate::roots::Roots;
use crate::store::AgentPlace;

/// File times move in ticks, so a file that is younger than this could change again and keep its stamp.
const CLOCK_TICK: SignedDuration = SignedDuration::from_millis(30);

/// How one place differs from its shelf.
pub struct Survey {
    pub agent: &'static dyn Agent,
    pub store: PatientOnce,
    pub state: ShelfState,
    pub changed: Vec<Source>,
    pub gone: HashSet<Row>,
    pub problems: Vec<Problem>,
}

pub fn is_current(catalogue: &Catalogue, surveys: &[Survey]) -> bool {
    let agrees = |(shelf, survey): (&Shelf, &Survey)| {
        (shelf.agent.as_str(), &shelf.place, shelf.state) == (survey.agent.name(), &survey.store.place, survey.state)
            && survey.changed.is_empty()
            && survey.gone.is_empty()
    };
    catalogue.shelves.len() == surveys.len() && catalogue.shelves.iter().zip(surveys).all(agrees)
}

/// Whether each of the places was looked at.
pub fn covers(surveys: &[Survey], places: &[AgentPlace]) -> bool {
    places
        .iter()
        .all(|(agent, place)| surveys.iter().any(|survey| survey.agent == *agent && survey.store.place == *place))
}

/// The catalogue knows the `remembered` places too, unless the store has changed since.
pub fn scan(world: &World, catalogue: &Catalogue, remembered: &[AgentPlace]) -> Vec<Survey> {
    let survey = |(agent, place, origin): (&'static dyn Agent, Place, Origin)| {
        let shelf = catalogue.shelf(agent.name(), &place);
        let state = ShelfState { origin, present: true, stamp: None };
        let store = PatientOnce::open(agent, place, &world.roots)?;
        let mut survey =
            Survey { agent, store, state, changed: Vec::new(), gone: HashSet::default(), problems: Vec::new() };
        survey.compare(shelf, &world.roots);
        Some(survey)
    };
    places(world, catalogue, remembered).into_par_iter().with_max_len(1).filter_map(survey).collect()
}

fn places(world: &World, catalogue: &Catalogue, remembered: &[AgentPlace]) -> Vec<(&'static dyn Agent, Place, Origin)> {
    let mut places = Vec::new();
    for agent in agents::ALL {
        let homes = world.settings.homes.get(agent.name()).into_iter().flatten();
        let configured = homes.flat_map(|home| agent.places_in(&world.roots.configured(home)));
        let shelved = catalogue.shelves.iter().filter(|shelf| {
            let is_away = shelf.state.origin == Origin::Remembered && !shelf.state.present;
            shelf.agent == agent.name()
                && shelf.state.origin != Origin::Settings
                && (is_away || !shelf.records.is_empty())
        });
        let stored = remembered.iter().filter(|(owner, _)| *owner == agent).map(|(_, place)| place);
        let remembered = shelved.map(|shelf| &shelf.place).chain(stored);
        let all = (agent.places(&world.roots).into_iter().map(|place| (place, Origin::Agent)))
            .chain([(
                Place::new(KEPT_LAYOUT, BundleStore::new(&world.roots).get_directory(agent, BundleState::OnlyCopy)),
                Origin::Settings,
            )])
            .chain(configured.map(|place| (place, Origin::Settings)))
            .chain(remembered.map(|place| (place.clone(), Origin::Remembered)));
        let mut seen = HashSet::default();
        places
            .extend(all.filter(|(place, _)| seen.insert(place.clone())).map(|(place, origin)| (agent, place, origin)));
    }
    places
}

/// `None` if one of the files could still change unnoticed.
pub fn settled_fingerprint(stamps: &[Stamp]) -> Option<u64> {
    let now = Timestamp::now();
    stamps.iter().all(|stamp| now.duration_since(stamp.modified).abs() > CLOCK_TICK).then(|| fingerprint(stamps))
}

impl Survey {
    /// A store that vanished as we changed these sessions, as when its only one is undone, will not bring them back.
    pub fn give_up(&mut self, changed: &[Subject], catalogue: &Catalogue) {
        let shelf = catalogue.shelf(self.agent.name(), &self.store.place);
        if let Some(shelf) = shelf.filter(|shelf| shelf.state.present && !self.state.present) {
            let ids: HashSet<_> =
                changed.iter().filter(|subject| subject.agent == shelf.agent).map(|subject| &subject.id).collect();
            let taken = shelf.records.iter().filter(|record| record.summary().is_some_and(|it| ids.contains(&it.id)));
            self.gone.extend(taken.map(|record| record.row));
        }
    }

    fn compare(&mut self, shelf: Option<&Shelf>, roots: &Roots) {
        let records = shelf.map_or(&[][..], |shelf| &shelf.records);
        self.state.stamp = self.stamp();
        if self.state.stamp.is_none() || self.state.stamp != shelf.and_then(|shelf| shelf.state.stamp) {
            match self.store.list(&mut self.problems) {
                Ok(mut sources) => {
                    self.agent.drop_leftovers(&mut sources, &self.store.place, roots);
                    self.sort_out(sources, records);
                }
                Err(problem) if problem.kind == ProblemKind::Absent => {
                    self.state.present = false;
                    if !records.is_empty() && shelf.is_some_and(|shelf| shelf.state.present) {
                        let detail = "is not there; its sessions stay listed in case it comes back".into();
                        self.problems.push(Problem { detail, ..problem });
                    }
                }
                Err(problem) => self.problems.push(problem),
            }
            if !self.problems.is_empty() {
                self.state.stamp = None;
            }
        }
    }

    fn stamp(&self) -> Option<u64> {
        let stamps = self.store.stamps();
        let settled = settled_fingerprint(&stamps).filter(|_| !stamps.is_empty())?;
        Some(fingerprint((settled, self.agent.parser_version())))
    }

    fn sort_out(&mut self, sources: Vec<Source>, records: &[Record]) {
        let mut unlisted: HashMap<&str, &Record> = records.iter().map(|record| (record.key.as_str(), record)).collect();
        let has_new = sources.iter().any(|source| !unlisted.contains_key(source.key.as_str()));
        let may_be_whole_now = |known: &Record| has_new && known.summary().is_some_and(|summary| summary.lacks_base);
        for mut source in sources {
            source.fingerprint = source.fingerprint.wrapping_add(self.agent.parser_version().into());
            if unlisted
                .remove(source.key.as_str())
                .is_none_or(|known| known.fingerprint != source.fingerprint || may_be_whole_now(known))
            {
                self.changed.push(source);
            }
        }
        let may_be_hidden = |path: &Path| {
            self.problems.iter().any(|problem| {
                matches!(problem.kind, ProblemKind::Unreadable | ProblemKind::UnknownLayout)
                    && path.starts_with(&problem.path)
            })
        };
        let gone = unlisted.into_values().filter(|record| !may_be_hidden(&self.store.place.path.join(&record.key)));
        self.gone = gone.map(|record| record.row).collect();
    }
}
