//! Reading what changed into the keyword index and the catalogue. The caller holds the cache's lock.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::World;
use super::catalogue::{Catalogue, Content, Record, Row, Shelf, Summary};
use super::documents::documents;
use super::keyword_writer::KeywordWriter;
use super::keywords::{KeywordStorage, Keywords};
use super::scan::Survey;
use super::shared_secrets::{IndexedSecrets, mask_shared_secrets};
use crate::agents::Source;
use crate::error::Result;
use crate::privacy::{KnownSecrets, Secrets};
use crate::problem::{Problem, ProblemKind};
use crate::progress::Progress;
use crate::session::{Detail, Relation, Session};

/// One source to read.
struct Job<'a> {
    shelf: usize,
    row: Row,
    is_new: bool,
    source: &'a Source,
}

enum Outcome {
    /// With its row, which is the old one if the session has moved.
    Read(Row, Content),
    /// Wholly damaged. What was known of it stays.
    Ruined,
    /// To be tried again on the next run.
    Postponed,
    /// It shares the fate of the session with the second id, which is not known yet.
    Dependent(String, String),
}

struct Reading<'a> {
    world: &'a World,
    surveys: &'a [Survey],
    writer: &'a KeywordWriter<'a>,
    /// Ids of which a copy is known to be excluded.
    hidden: HashSet<String>,
    known: HashMap<Row, &'a Summary>,
    /// The rows of sources that are gone, by agent and id. Their sessions may turn up under another key.
    vacated: Mutex<HashMap<(&'a str, String), Row>>,
    indexed_secrets: Mutex<HashMap<Row, IndexedSecrets>>,
    done: AtomicUsize,
    total: usize,
}

/// Returns whether the keyword index must be scrubbed, because a secret was masked after it had been indexed.
pub fn update(
    world: &World,
    catalogue: &mut Catalogue,
    surveys: &[Survey],
    keyword_storage: &KeywordStorage,
    hidden: &HashSet<String>,
    problems: &mut Vec<Problem>,
) -> Result<bool> {
    let gone = reshelve(catalogue, surveys);
    let jobs = jobs(catalogue, surveys);
    if jobs.is_empty() && gone.is_empty() && outdated_rows(catalogue).is_empty() {
        return Ok(false);
    }
    let keywords = Keywords::open(keyword_storage)?;
    let writer = KeywordWriter::new(&keywords, jobs.len());
    let reread: HashSet<Row> = jobs.iter().map(|job| job.row).collect();
    let unchanged = catalogue.records().filter(|record| !reread.contains(&record.row));
    let known = catalogue.records().filter(|record| reread.contains(&record.row)).chain(gone.iter().map(|it| &it.1));
    let vacated =
        gone.iter().filter_map(|(agent, record)| Some(((agent.as_str(), record.summary()?.id.clone()), record.row)));
    let reading = Reading {
        hidden: unchanged.filter_map(Record::excluded_id).map(String::from).chain(hidden.iter().cloned()).collect(),
        known: known.filter_map(|record| Some((record.row, record.summary()?))).collect(),
        vacated: Mutex::new(vacated.collect()),
        world,
        surveys,
        writer: &writer,
        indexed_secrets: Mutex::default(),
        done: AtomicUsize::new(0),
        total: jobs.len(),
    };

    let mut outcomes = reading.run(jobs.iter(), None)?;
    let excluded = excluded_ids(&reading.hidden, &outcomes);
    let dependent: Vec<_> =
        outcomes.extract_if(.., |(_, outcome, _)| matches!(outcome, Outcome::Dependent(..))).collect();
    outcomes.extend(reading.run(dependent.into_iter().map(|(job, ..)| job), Some(&excluded))?);
    let indexed_secrets = std::mem::take(&mut *reading.indexed_secrets.lock().unwrap_or_else(PoisonError::into_inner));
    drop(reading);
    let mut gone: HashMap<_, _> = gone.into_iter().map(|(_, record)| (record.row, record)).collect();
    record(catalogue, outcomes, &mut gone, problems);

    let outdated = outdated_rows(catalogue);
    catalogue.shelves.iter_mut().for_each(|shelf| shelf.records.retain(|record| !outdated.contains(&record.row)));
    gone.into_keys().chain(outdated).try_for_each(|row| writer.clear(row))?;
    writer.commit()?;
    let has_masked_relative = mask_shared_secrets(world, catalogue, &indexed_secrets, keyword_storage)?;
    Ok(has_masked_relative || indexed_secrets.values().any(|session| session.has_masked_old_text))
}

/// All excluded ids, if a copy or a run of one of them was let in before that was known.
pub fn overlooked(catalogue: &Catalogue) -> Option<HashSet<String>> {
    let excluded = catalogue.excluded_ids();
    let is_covered = |summary: &Summary| {
        let parent = summary.parent.as_ref().filter(|parent| parent.relation != Relation::Fork);
        excluded.contains(&*summary.id) || parent.is_some_and(|parent| excluded.contains(&*parent.id))
    };
    catalogue
        .records()
        .filter_map(Record::summary)
        .any(is_covered)
        .then(|| excluded.into_iter().map(String::from).collect())
}

/// Gives the catalogue one shelf for each survey, in the same order. Returns the records that are gone, by agent.
fn reshelve(catalogue: &mut Catalogue, surveys: &[Survey]) -> Vec<(String, Record)> {
    let mut old = std::mem::take(&mut catalogue.shelves);
    let mut dropped = Vec::new();
    for survey in surveys {
        let is_same = |shelf: &Shelf| shelf.agent == survey.agent.name() && shelf.place == survey.store.place;
        let mut records = old.iter().position(is_same).map(|found| old.swap_remove(found).records).unwrap_or_default();
        let (agent, place) = (survey.agent.name().to_owned(), survey.store.place.clone());
        dropped.extend(records.extract_if(.., |it| survey.gone.contains(&it.row)).map(|it| (agent.clone(), it)));
        catalogue.shelves.push(Shelf { agent, place, state: survey.state, records });
    }
    for Shelf { agent, records, .. } in old {
        dropped.extend(records.into_iter().map(|record| (agent.clone(), record)));
    }
    dropped
}

fn jobs<'a>(catalogue: &mut Catalogue, surveys: &'a [Survey]) -> Vec<Job<'a>> {
    let mut jobs = Vec::new();
    for (shelf, survey) in surveys.iter().enumerate().filter(|(_, survey)| !survey.changed.is_empty()) {
        let records = &catalogue.shelves[shelf].records;
        let rows: HashMap<&str, Row> = records.iter().map(|record| (record.key.as_str(), record.row)).collect();
        for source in &survey.changed {
            let known = rows.get(source.key.as_str()).copied();
            let row = known.unwrap_or(catalogue.next_row);
            catalogue.next_row = catalogue.next_row.max(row + 1);
            jobs.push(Job { shelf, row, is_new: known.is_none(), source });
        }
    }
    jobs
}

type Done<'a> = (&'a Job<'a>, Outcome, Vec<Problem>);

impl Reading<'_> {
    /// Until the `excluded` ids are known, a session that could be left out along with another is only noted.
    fn run<'j>(
        &self,
        jobs: impl Iterator<Item = &'j Job<'j>> + Send,
        excluded: Option<&HashSet<String>>,
    ) -> Result<Vec<Done<'j>>> {
        let run_one = |job: &'j Job<'j>| {
            let mut problems = Vec::new();
            let outcome = match self.surveys[job.shelf].store.read(&job.source.key, Detail::Full, &mut problems) {
                Ok(session) => self.index(job, session, excluded)?,
                Err(problem) => {
                    let is_lasting = matches!(problem.kind, ProblemKind::Damaged | ProblemKind::UnknownLayout);
                    problems.extend((problem.kind != ProblemKind::Absent).then_some(problem));
                    if is_lasting { Outcome::Ruined } else { Outcome::Postponed }
                }
            };
            if !matches!(outcome, Outcome::Dependent(..)) {
                let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
                (self.world.observer)(Progress::Indexing { done, total: self.total });
            }
            Ok((job, outcome, problems))
        };
        (self.world.observer)(Progress::Indexing { done: self.done.load(Ordering::Relaxed), total: self.total });
        jobs.par_bridge().map(run_one).collect()
    }

    fn index(&self, job: &Job<'_>, session: Option<Session>, excluded: Option<&HashSet<String>>) -> Result<Outcome> {
        let nothing = |content| self.writer.clear(job.row).map(|()| Outcome::Read(job.row, content));
        let (gate, Some(session)) = (&self.world.gate, session) else { return nothing(Content::Nothing) };
        let (id, is_condemned) = (session.id.clone(), gate.condemns(&session));
        let leader = leader(&session).filter(|_| gate.excludes_anything()).map(str::to_owned);
        let mut cleared = gate
            .admit_with(session, Secrets::Mask, Detail::Prose, &KnownSecrets::default())
            .filter(|_| !self.hidden.contains(&id));
        match (leader, excluded) {
            (Some(leader), None) if cleared.is_some() => return Ok(Outcome::Dependent(id, leader)),
            (Some(leader), Some(excluded)) if excluded.contains(&leader) || gate.excludes_id(&leader) => cleared = None,
            _ => {}
        }
        let Some(session) = cleared else { return nothing(Content::Excluded(id, is_condemned)) };
        let name = (self.surveys[job.shelf].agent.name(), id);
        let vacated = job.is_new.then(|| self.vacated.lock().unwrap_or_else(PoisonError::into_inner).remove(&name));
        let row = vacated.flatten().unwrap_or(job.row);
        let former_dirs = self.known.get(&row).map(|old| old.dirs_before(session.dir.as_deref())).unwrap_or_default();
        self.writer.replace(row, documents(&session, &former_dirs))?;
        let summary = Summary { former_dirs, ..Summary::of(&session) };
        let previous = self.known.get(&row);
        let has_changed = previous.is_none_or(|previous| previous.secret_lengths != summary.secret_lengths);
        let secrets = IndexedSecrets {
            secrets: session.secrets().clone(),
            has_changed,
            has_masked_old_text: has_changed && previous.is_some() && session.has_bare_repeat,
            new_locators: gate.list_new_locators(&session),
        };
        self.indexed_secrets.lock().unwrap_or_else(PoisonError::into_inner).insert(row, secrets);
        Ok(Outcome::Read(row, Content::Session(summary)))
    }
}

/// The id whose exclusion covers this session too: its parent's, or its own for a copy that has lost its directory.
fn leader(session: &Session) -> Option<&str> {
    let parent = session.parent.as_ref().filter(|parent| parent.relation != Relation::Fork);
    parent.map(|parent| parent.id.as_str()).or(session.dir.is_none().then_some(&session.id))
}

fn excluded_ids(known: &HashSet<String>, outcomes: &[Done<'_>]) -> HashSet<String> {
    let read = outcomes
        .iter()
        .filter_map(|(_, outcome, _)| if let Outcome::Read(_, content) = outcome { Some(content) } else { None });
    let mut excluded: HashSet<String> =
        read.filter_map(Content::excluded_id).map(String::from).chain(known.iter().cloned()).collect();
    loop {
        let before = excluded.len();
        for (_, outcome, _) in outcomes {
            if let Outcome::Dependent(id, leader) = outcome
                && excluded.contains(leader)
            {
                excluded.insert(id.clone());
            }
        }
        if excluded.len() == before {
            return excluded;
        }
    }
}

/// A session that has moved takes its record out of those that are `gone`.
fn record(
    catalogue: &mut Catalogue,
    mut outcomes: Vec<Done<'_>>,
    gone: &mut HashMap<Row, Record>,
    problems: &mut Vec<Problem>,
) {
    let row_of = |job: &Job<'_>, outcome: &Outcome| if let Outcome::Read(row, _) = outcome { *row } else { job.row };
    outcomes.sort_by_key(|(job, outcome, _)| row_of(job, outcome));
    for (job, outcome, mut found) in outcomes {
        let shelf = &mut catalogue.shelves[job.shelf];
        // A side file that could not be read this time may be readable the next.
        let is_final = !matches!(outcome, Outcome::Postponed)
            && found.iter().all(|problem| problem.kind != ProblemKind::Unreadable);
        shelf.state.stamp = shelf.state.stamp.filter(|_| is_final);
        if !matches!(outcome, Outcome::Postponed) {
            let (row, key) = (row_of(job, &outcome), &job.source.key);
            let position = shelf.records.binary_search_by_key(&row, |record| record.row).unwrap_or_else(|free| {
                let added = gone.remove(&row).map(|old| old.added).unwrap_or_default();
                shelf.records.insert(free, Record { added, ..Record::new(row, key.clone()) });
                free
            });
            let record = &mut shelf.records[position];
            record.fingerprint = if is_final { job.source.fingerprint } else { 0 };
            let unknown: Vec<_> = found.extract_if(.., |problem| problem.kind == ProblemKind::UnknownLayout).collect();
            record.unknown_layout = unknown.into_iter().next();
            if let Outcome::Read(_, content) = outcome {
                record.content = content;
            }
        }
        problems.append(&mut found);
    }
}

/// What an absent store held and a present one holds too. It has moved, and must not come back when it is deleted.
fn outdated_rows(catalogue: &Catalogue) -> HashSet<Row> {
    let sessions = |present: bool| {
        let shelves = catalogue.shelves.iter().filter(move |shelf| shelf.state.present == present);
        shelves.flat_map(|shelf| {
            shelf.records.iter().filter_map(|record| Some(((&shelf.agent, &record.summary()?.id), record.row)))
        })
    };
    let away: Vec<_> = sessions(false).collect();
    let here: HashSet<_> =
        if away.is_empty() { HashSet::default() } else { sessions(true).map(|(name, _)| name).collect() };
    away.into_iter().filter(|(name, _)| here.contains(name)).map(|(_, row)| row).collect()
}
