//! The catalogue as commands see it: each conversation once, newest first, with its short id.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::World;
use super::catalogue::{Catalogue, Content, Record, Row, Shelf, Summary};
use crate::agents::upkeep::Stored;
use crate::agents::{self, Agent};
use crate::bundle::BundleStore;
use crate::paths;

const SHORT_ID: usize = 8;

#[derive(Debug, Default)]
pub struct Snapshot {
    pub catalogue: Catalogue,
    newest_first: Vec<Position>,
    /// Into `newest_first`.
    by_row: Vec<Option<u32>>,
}

#[derive(Debug, Clone, Copy)]
struct Position {
    agent: &'static dyn Agent,
    shelf: usize,
    record: usize,
    short_id_bytes: usize,
}

/// One conversation.
#[derive(Debug, Clone, Copy)]
pub struct Entry<'a> {
    pub agent: &'static dyn Agent,
    pub shelf: &'a Shelf,
    pub record: &'a Record,
    pub summary: &'a Summary,
    short_id_bytes: usize,
}

impl<'a> Entry<'a> {
    /// One that is not in the catalogue, and so goes by its full id.
    pub fn unlisted(agent: &'static dyn Agent, shelf: &'a Shelf, record: &'a Record, summary: &'a Summary) -> Self {
        Self { agent, shelf, record, summary, short_id_bytes: summary.id.len() }
    }

    pub fn row(&self) -> Row {
        self.record.row
    }

    /// The one from the store, else the session's own.
    pub fn name(&self) -> &'a str {
        self.record.added.name.as_ref().unwrap_or(&self.summary.name)
    }

    /// The name of the machine that it came from, for as long as it is here only as that copy.
    pub fn machine(&self) -> Option<&'a str> {
        self.record
            .added
            .machine
            .as_deref()
            .filter(|_| self.shelf.is_kept() && BundleStore::is_remote_copy(&self.record.key))
    }

    /// The session that it was spawned, forked or written from.
    pub fn parent(&self) -> Option<&'a String> {
        let recorded = self.summary.parent.as_ref().map(|parent| &parent.id).filter(|id| !id.is_empty());
        self.record.added.original.as_ref().or(recorded)
    }

    pub fn stored(&self) -> Stored {
        self.summary.stored(&self.shelf.place, &self.record.key, true)
    }

    /// The shortest start of the id that no other session has.
    pub fn short_id(&self) -> &'a str {
        &self.summary.id[..self.summary.id.ceil_char_boundary(self.short_id_bytes)]
    }
}

impl Snapshot {
    pub fn new(mut catalogue: Catalogue, world: &World) -> Self {
        recognise_hashed_dirs(&mut catalogue, world);
        let mut copies = Vec::new();
        for (shelf_number, shelf) in catalogue.shelves.iter().enumerate() {
            let Some(agent) = agents::named(&shelf.agent) else { continue };
            for (record_number, record) in shelf.records.iter().enumerate() {
                let position = Position { agent, shelf: shelf_number, record: record_number, short_id_bytes: SHORT_ID };
                copies.extend(record.summary().map(|summary| (summary, shelf, position)));
            }
        }
        let merit = |summary: &Summary, shelf: &Shelf| {
            let state = shelf.state;
            (
                shelf.is_live(),
                state.present,
                !summary.is_empty,
                summary.precedence,
                summary.updated_at,
                summary.turns,
                Reverse(state.origin),
            )
        };
        copies.sort_by(|(one, here, _), (other, there, _)| {
            (&one.id, &here.agent)
                .cmp(&(&other.id, &there.agent))
                .then_with(|| merit(other, there).cmp(&merit(one, here)))
        });
        copies.dedup_by(|(one, here, _), (other, there, _)| one.id == other.id && here.agent == there.agent);
        for next in 1..copies.len() {
            let (one, other) = (&copies[next - 1].0.id, &copies[next].0.id);
            let shared = one.bytes().zip(other.bytes()).take_while(|(one, other)| one == other).count();
            for (.., position) in &mut copies[next - 1..=next] {
                position.short_id_bytes = position.short_id_bytes.max(shared + 1);
            }
        }
        copies.sort_by_cached_key(|(summary, ..)| Reverse(summary.updated_at));
        let mut by_row = vec![None; catalogue.next_row as usize];
        for (number, (_, shelf, position)) in (0..).zip(&copies) {
            by_row[shelf.records[position.record].row as usize] = Some(number);
        }
        Self { newest_first: copies.into_iter().map(|(.., position)| position).collect(), by_row, catalogue }
    }

    /// Newest first.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.newest_first.iter().filter_map(|position| self.at(position))
    }

    /// `None` for a copy that another one stands in for.
    pub fn entry(&self, row: Row) -> Option<Entry<'_>> {
        self.at(&self.newest_first[self.age_rank(row)? as usize])
    }

    /// 0 for the newest session.
    pub fn age_rank(&self, row: Row) -> Option<u32> {
        *self.by_row.get(row as usize)?
    }

    /// One more than the highest row.
    pub fn row_limit(&self) -> usize {
        self.by_row.len()
    }

    fn at(&self, position: &Position) -> Option<Entry<'_>> {
        let shelf = &self.catalogue.shelves[position.shelf];
        let record = &shelf.records[position.record];
        Some(Entry {
            agent: position.agent,
            shelf,
            record,
            summary: record.summary()?,
            short_id_bytes: position.short_id_bytes,
        })
    }
}

/// Where an agent kept only a hash of the directory, tries those of all other sessions, and the current one.
fn recognise_hashed_dirs(catalogue: &mut Catalogue, world: &World) {
    let summaries = || catalogue.records().filter_map(Record::summary);
    if !summaries().any(|summary| summary.dir.is_none() && summary.dir_sha256.is_some()) {
        return;
    }
    let dirs: HashSet<&Path> =
        summaries().filter_map(|summary| summary.dir.as_deref()).chain([&*world.roots.cwd]).collect();
    let known: HashMap<String, PathBuf> =
        dirs.iter().flat_map(|dir| dir.ancestors()).map(|dir| (paths::sha256(dir), dir.to_owned())).collect();
    for record in catalogue.shelves.iter_mut().flat_map(|shelf| &mut shelf.records) {
        if let Content::Session(summary @ Summary { dir: None, .. }) = &mut record.content
            && let Some(dir) = summary.dir_sha256.as_ref().and_then(|hash| known.get(hash))
        {
            match world.gate.excludes_dir(dir) {
                true => {
                    record.content = Content::Excluded(std::mem::take(&mut summary.id), world.gate.condemns_dir(dir))
                }
                false => summary.dir = Some(dir.clone()),
            }
        }
    }
}
