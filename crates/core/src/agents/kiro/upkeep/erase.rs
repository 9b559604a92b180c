//! Erasing sessions: finding every other copy of their text among Kiro's sessions.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::super::classic::RowKey;
use super::super::session_files::{SessionFiles, unread};
use super::super::{CLASSIC, Kiro, homes, session_places, v3};
use super::{read, remove, traces};
use crate::agents::Agent;
use crate::agents::upkeep::{Scene, Stored};
use crate::change::{Cell, Plan, Result, Table};
use crate::problem::ProblemKind;
use crate::read::sqlite::Database;
use crate::read::{files, json};
use crate::session::{Detail, Parent, Relation, Session};

pub fn plan(named: &[Stored], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let stored = all_stored(named, scene, plan);
    let mut ids: BTreeSet<_> = named.iter().map(|stored| stored.id.as_str()).collect();
    let copies = stored.iter().filter(|stored| ids.contains(stored.id.as_str()));
    let originals: Vec<_> = copies.filter_map(|stored| Some((stored, read(stored)?))).collect();
    let mut echoes = BTreeSet::new();
    for (original, session) in &originals {
        for (other, has_more) in relatives(original, session, &stored, scene) {
            if ids.contains(other.id.as_str()) {
                continue;
            } else if has_more {
                let (other, id) = (&other.id, &original.id);
                plan.note(format!("Session {other} went on from {id} and keeps its turns. Delete that one too."));
            } else if echoes.insert(other.id.as_str()) {
                plan.lines.push(format!("Kiro's own copy {} goes too: it holds nothing else", other.id));
                plan.subjects.push(other.subject(&Kiro));
            }
        }
    }
    ids.extend(echoes);
    let mut doomed: Vec<_> = stored.iter().filter(|stored| ids.contains(stored.id.as_str())).cloned().collect();
    // These may be runs, or what a crash left of a session's files. A row's key may be another's by now.
    doomed.extend(named.iter().filter(|stored| stored.place.layout != CLASSIC).cloned());
    let turns = originals.iter().flat_map(|(_, it)| it.transcript.turns.iter().chain(&it.transcript.rewound));
    traces::erase(&ids, &turns.map(|turn| turn.prompt.as_str()).collect(), &doomed, scene, plan)?;
    remove::plan(&doomed, scene, plan)?;
    let rows = doomed.iter().chain(named).filter(|row| row.place.layout == CLASSIC && row.place.path.exists());
    rows.for_each(|row| plan.scrub(&row.place.path));
    Ok(())
}

/// From the stores themselves, since the scene lacks what is excluded, damaged or left behind by a move.
fn all_stored(named: &[Stored], scene: &Scene<'_>, plan: &mut Plan) -> Vec<Stored> {
    let mut all = Vec::new();
    let in_homes = homes::known(scene.places, scene.roots).into_iter().flat_map(|home| session_places(&home));
    for place in &Vec::from_iter(in_homes.chain(scene.places.iter().filter(|it| it.layout == CLASSIC).cloned())) {
        let Some(store) = Kiro.store(place) else { continue };
        let mut problems = Vec::new();
        for source in files::unless_absent(store.list(&mut problems), &mut problems).unwrap_or_default() {
            let id = match SessionFiles::at(place, &source.key) {
                Some(files) if files.key() == source.key => Some(files.id),
                Some(_) => named
                    .iter()
                    .find(|run| within_bucket(&run.key) == within_bucket(&source.key))
                    .map(|run| run.id.clone()),
                None => RowKey::parse(&source.key).and_then(|key| key.id.map(str::to_owned)).or_else(|| {
                    store.read(&source.key, Detail::Prose, &mut Vec::new()).ok().flatten().map(|session| session.id)
                }),
            };
            all.extend(id.map(|id| unread(place, source.key, id)));
        }
        for problem in problems.iter().filter(|problem| problem.kind == ProblemKind::Unreadable) {
            plan.note(format!("A copy may be left in {problem}."));
        }
    }
    all
}

/// What a V3 key says after `sessions/BUCKET/`.
fn within_bucket(key: &str) -> Option<&str> {
    key.splitn(3, '/').nth(2)
}

/// The sessions that repeat this one's text, and whether each has turns of its own.
fn relatives<'a>(
    original: &Stored,
    session: &Session,
    all: &'a [Stored],
    scene: &Scene<'a>,
) -> Vec<(&'a Stored, bool)> {
    let prompts = |session: &Session| -> Vec<String> {
        session.transcript.turns.iter().chain(&session.transcript.rewound).map(|turn| turn.prompt.clone()).collect()
    };
    let converted = all.iter().filter(|other| v3::original_of(&other.id) == Some(&original.id));
    let has_more = |other| read(other).is_none_or(|copy| !prompts(session).starts_with(&prompts(&copy)));
    let mut relatives: Vec<_> = converted.map(|other| (other, has_more(other))).collect();
    let is_forked = |id: &str, parent: Option<&Parent>| {
        parent.is_some_and(|parent| parent.id == id && parent.relation != Relation::Subagent)
    };
    let forks = scene.sessions.iter().filter(|other| is_forked(&original.id, other.parent.as_ref()));
    relatives.extend(forks.filter(|fork| v3::original_of(&fork.id).is_none()).map(|fork| (fork, true)));
    relatives.extend(across_compaction(original, all));
    relatives
}

/// What survives Classic's `/compact`, which starts a new row and keeps the old.
#[derive(Deserialize)]
struct Compactable {
    transcript: Vec<String>,
    latest_summary: Option<serde::de::IgnoredAny>,
}

impl Compactable {
    fn continues(&self, earlier: &Self) -> bool {
        self.latest_summary.is_some()
            && !earlier.transcript.is_empty()
            && self.transcript.starts_with(&earlier.transcript)
    }
}

fn across_compaction<'a>(original: &Stored, all: &'a [Stored]) -> Vec<(&'a Stored, bool)> {
    let database = Database::new(&original.place.path);
    let value = |key: RowKey<'_>| -> Option<Compactable> {
        let table = database.read(|connection| Table::select(connection, key.table(), &key.cells())).ok()?;
        let value = table.rows.first()?.get(table.column("value")?).and_then(Cell::as_str)?;
        serde_json::from_str(&json::text(value.as_bytes())).ok()
    };
    let Some((dir, ours)) = RowKey::parse(&original.key).and_then(|key| Some((key.dir, value(key)?))) else {
        return Vec::new();
    };
    let relative = |other: &'a Stored| {
        let theirs = value(RowKey::parse(&other.key).filter(|key| key.dir == dir)?)?;
        (ours.continues(&theirs) || theirs.continues(&ours)).then(|| (other, !ours.continues(&theirs)))
    };
    all.iter().filter(|other| other.place == original.place && other.id != original.id).filter_map(relative).collect()
}
