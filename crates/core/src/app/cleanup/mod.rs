//! Suggesting what to delete.

use foldhash::{HashMap, HashSet};
use jiff::SignedDuration;
use rayon::prelude::*;
use serde::Serialize;

use super::Rethread;
use super::packer::Packer;
use crate::agents;
use crate::error::Result;
use crate::index::SessionReader;
use crate::index::snapshot::Entry;
use crate::listing::{Describer, Listed};
use crate::privacy::{Cleared, Secrets};
use crate::session::{Detail, Transcript, Turn, tool_calls};

mod side_effects;

const STALE_DAYS: i64 = 90;
const STALE_TURNS: usize = 2;
const DERIVED_DAYS: i64 = 30;
/// A session with this many tool calls is never suggested.
const MIN_WORKING_TOOL_CALLS: usize = 10;
/// A larger session is not empty, even if the reader finds no message in it. A client's own preamble is smaller.
const MAX_EMPTY_BYTES: usize = 128 << 10;

#[derive(Debug, Serialize)]
pub struct Suggestion {
    #[serde(flatten)]
    pub session: Listed,
    /// What the agent's store would shrink by.
    pub bytes: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct Cleanup {
    pub empty: Vec<Suggestion>,
    pub stale: Vec<Suggestion>,
    /// Every turn goes on in another session that is still there.
    pub fully_derived: Vec<Suggestion>,
}

/// The field of [`Cleanup`] that a session belongs in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Category {
    Empty,
    Stale,
    FullyDerived,
}

/// A session that the catalog's summary qualifies for `category`, and whose transcript is yet to be checked.
struct Candidate<'a> {
    category: Category,
    /// The session, followed by its subagent sessions.
    family: Vec<Entry<'a>>,
    continuations: Vec<Entry<'a>>,
}

impl Rethread {
    /// Suggests sessions to delete.
    ///
    /// It never suggests a session that the user named or tagged, that is open, that exists only as a backup, that cannot
    /// be read completely, that may have changed a file, or that made [`MIN_WORKING_TOOL_CALLS`] tool calls.
    pub fn cleanup(&self) -> Result<Cleanup> {
        let reader = self.index.reader();
        let mut candidates = self.list_cleanup_candidates()?;
        candidates = candidates.into_par_iter().filter(|candidate| candidate.is_disposable(&reader)).collect();
        // Deleting a session together with its continuation would leave no copy of its turns.
        let candidate_rows: HashSet<_> = candidates.iter().map(|candidate| candidate.family[0].row()).collect();
        candidates.retain(|candidate| {
            candidate.category != Category::FullyDerived
                || candidate.continuations.iter().all(|entry| !candidate_rows.contains(&entry.row()))
        });
        let mut cleanup = Cleanup::default();
        let mut describer = Describer::new(self.now());
        for agent in agents::ALL {
            let packer = Packer::new(self, agent);
            for Candidate { category, family, .. } in candidates.iter().filter(|it| it.family[0].agent == agent) {
                let sizes = family.iter().map(|entry| Ok(packer.exact(entry)?.native.bytes()));
                let Ok(bytes) = sizes.sum::<Result<usize>>() else { continue };
                let group = match category {
                    Category::Empty if bytes > MAX_EMPTY_BYTES => continue,
                    Category::Empty => &mut cleanup.empty,
                    Category::Stale => &mut cleanup.stale,
                    Category::FullyDerived => &mut cleanup.fully_derived,
                };
                group.push(Suggestion { session: describer.listed(&family[0]), bytes });
            }
        }
        Ok(cleanup)
    }

    fn list_cleanup_candidates(&self) -> Result<Vec<Candidate<'_>>> {
        let store = &self.index.world.store;
        let labeled_ids = store.names()?.into_iter().chain(store.tags()?).map(|(id, _)| id);
        let protected_ids: HashSet<_> = labeled_ids.chain(self.open_now()).collect();
        let live_entries: Vec<_> = self.index.snapshot.entries().filter(|entry| entry.shelf.is_live()).collect();
        let entries_by_id: HashMap<_, _> = live_entries.iter().map(|entry| (&entry.summary.id, *entry)).collect();
        let mut continuations_by_id = HashMap::<String, Vec<Entry<'_>>>::default();
        for (id, original_id, _) in store.derived_turns()? {
            if let Some(entry) = entries_by_id.get(&id) {
                continuations_by_id.entry(original_id).or_default().push(*entry);
            }
        }
        let mut candidates = Vec::new();
        for agent in agents::ALL {
            let subagent_sessions = self.runs_of(agent);
            for entry in live_entries.iter().filter(|entry| entry.agent == agent && !entry.summary.is_subagent()) {
                let summary = entry.summary;
                let age = self.now().duration_since(summary.updated_at);
                let is_older_than = |days| age > SignedDuration::from_hours(24 * days);
                let continuations = continuations_by_id.remove(&summary.id).unwrap_or_default();
                let category = match summary.turns {
                    0 if summary.is_empty => Category::Empty,
                    1..=STALE_TURNS if is_older_than(STALE_DAYS) => Category::Stale,
                    1.. if is_older_than(DERIVED_DAYS) && !continuations.is_empty() => Category::FullyDerived,
                    _ => continue,
                };
                let family = subagent_sessions.family(*entry);
                if family.iter().all(|member| !protected_ids.contains(&member.summary.id)) {
                    candidates.push(Candidate { category, family, continuations });
                }
            }
        }
        Ok(candidates)
    }
}

impl Candidate<'_> {
    /// Returns whether the transcripts confirm the category and contain no work.
    fn is_disposable(&self, reader: &SessionReader<'_>) -> bool {
        let detail = if self.category == Category::FullyDerived { Detail::Full } else { Detail::Prose };
        let family: Option<Vec<_>> = self.family.iter().map(|entry| read_completely(reader, entry, detail)).collect();
        let Some(family) = family else { return false };
        let transcripts: Vec<_> = family.iter().map(|session| &session.transcript).collect();
        if contains_work(&transcripts) {
            return false;
        }
        let transcript = transcripts[0];
        match self.category {
            Category::Empty => transcripts.iter().all(|transcript| **transcript == Transcript::default()),
            Category::Stale => {
                transcript.turns.len() + transcript.rewound.len() <= STALE_TURNS && transcript.summaries.is_empty()
            }
            Category::FullyDerived => {
                let continuations = self.continuations.iter().filter_map(|it| read_completely(reader, it, detail));
                // A continuation never includes subagent sessions.
                family.len() == 1 && is_contained_in(transcript, &continuations.collect::<Vec<_>>())
            }
        }
    }
}

/// Reads a session, or returns `None` if any part of it is damaged, missing or in an unknown layout.
fn read_completely(reader: &SessionReader<'_>, entry: &Entry<'_>, detail: Detail) -> Option<Cleared> {
    let mut problems = Vec::new();
    let session = reader.read(entry, detail, Secrets::Show, &mut problems).ok()?;
    if !problems.is_empty() || session.lacks_base || entry.record.unknown_layout.is_some() {
        return None;
    }
    Some(session)
}

/// Returns whether `transcripts` may have changed a file or made many tool calls. A redacted turn may hide either.
fn contains_work(transcripts: &[&Transcript]) -> bool {
    let calls: Vec<_> = transcripts.iter().flat_map(|transcript| tool_calls(transcript.steps())).collect();
    calls.len() >= MIN_WORKING_TOOL_CALLS
        || calls.into_iter().any(side_effects::may_change_files)
        || transcripts.iter().flat_map(|transcript| &transcript.turns).any(Turn::is_redacted)
}

/// Returns whether `continuations` contain all of `original`: each prompt, reply and tool call, unabridged.
fn is_contained_in(original: &Transcript, continuations: &[Cleared]) -> bool {
    if !original.opening.is_empty() || !original.rewound.is_empty() {
        return false;
    }
    let mut copies: Vec<_> = continuations.iter().flat_map(|session| &session.transcript.turns).collect();
    for turn in &original.turns {
        let is_copy = |copy: &&Turn| {
            copy.prompt == turn.prompt
                && copy.reply() == turn.reply()
                && tool_calls(&copy.steps).eq(tool_calls(&turn.steps))
        };
        let Some(index) = copies.iter().position(is_copy) else { return false };
        copies.swap_remove(index);
    }
    true
}
