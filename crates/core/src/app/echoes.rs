//! Finding the other sessions that hold a session's turns, also in the trash.

use foldhash::HashSet;

use super::Rethread;
use crate::carry::is_digest_of;
use crate::error::Result;
use crate::index::snapshot::Entry;
use crate::privacy::{Cleared, Secrets};
use crate::session::{Detail, Turn, tool_calls};

/// A session that holds a turn.
pub(super) struct Echo {
    /// With its secrets.
    pub exact: Cleared,
    pub short_id: String,
    /// `None` for all of a run that the turn started.
    pub positions: Option<Vec<usize>>,
}

impl Rethread {
    /// Each session's id, with that of the one which it was forked or written from. Either may be gone.
    fn lineage(&self) -> Result<Vec<(String, String)>> {
        let chats = self.index.snapshot.entries().filter(|entry| !entry.summary.is_subagent());
        let listed = chats.filter_map(|entry| Some((entry.summary.id.clone(), entry.parent()?.clone())));
        Ok(listed.chain(self.index.world.store.lineage()?).collect())
    }

    /// The other sessions that these were forked or written from, or that were made from them, as the user knows them.
    pub(super) fn relatives(&self, ids: &HashSet<String>) -> Result<Vec<String>> {
        let others = neighbours(ids, &self.lineage()?);
        let listed = self.index.snapshot.entries().filter(|entry| others.contains(&entry.summary.id));
        let trashed = self.trashed_among(&others).into_iter().map(|(_, packed)| in_trash(&packed.native.id));
        Ok(listed.map(|entry| entry.short_id().to_owned()).chain(trashed).collect())
    }

    /// Where a turn is: in its session, in the sessions that share it, and as whole runs that it started.
    pub(super) fn echoes(&self, entry: Entry<'_>, masked: &Cleared, position: usize) -> Result<Vec<Echo>> {
        let (turn, next) = (&masked.transcript.turns[position], masked.transcript.turns.get(position + 1));
        let (world, reader, lineage) = (&self.index.world, self.index.reader(), self.lineage()?);
        let mut kin = HashSet::from_iter([masked.id.clone()]);
        while let more = neighbours(&kin, &lineage)
            && !more.is_empty()
        {
            kin.extend(more);
        }
        kin.remove(&masked.id);
        // Tool output can tell of a secret, so all are read as `masked` was.
        let read = |entry: &Entry<'_>| reader.read(entry, Detail::Full, Secrets::Mask, &mut Vec::new()).ok();
        let echo = |entry: &Entry<'_>, positions| -> Result<_> {
            let exact = reader.read(entry, Detail::Prose, Secrets::Show, &mut Vec::new())?;
            Ok(Echo { exact, short_id: entry.short_id().to_owned(), positions })
        };
        let mut echoes = vec![echo(&entry, Some(vec![position]))?];
        for relative in self.index.snapshot.entries().filter(|entry| kin.contains(&entry.summary.id)) {
            if let Some(positions) = read(&relative).and_then(|other| positions_in(&other, masked, position)) {
                echoes.push(echo(&relative, Some(positions))?);
            }
        }
        for (agent, packed) in self.trashed_among(&kin) {
            let session = packed.session(agent, Detail::Full, &world.roots.scratch_dir())?;
            let [other, exact] = [Secrets::Mask, Secrets::Show]
                .map(|secrets| world.gate.admit_with(session.clone(), secrets, Detail::Full, masked.secrets()));
            if let Some((positions, exact)) = other.and_then(|other| positions_in(&other, masked, position)).zip(exact)
            {
                echoes.push(Echo { short_id: in_trash(&exact.id), exact, positions: Some(positions) });
            }
        }
        let was_started_by_it = |run: &Entry<'_>| {
            let Some(first) = read(run).and_then(|run| run.transcript.turns.first().cloned()) else { return false };
            let is_during = turn.at.is_some() && turn.at <= first.at && next.is_none_or(|next| first.at < next.at);
            is_during || tool_calls(&turn.steps).any(|call| call.input.contains(first.prompt.trim()))
        };
        let is_child = |run: &Entry<'_>| run.summary.parent.as_ref().is_some_and(|parent| parent.id == masked.id);
        let runs = self.with_runs(entry).into_iter().skip(1).filter(is_child).filter(was_started_by_it);
        // A session that was written from another has the call, and the original keeps the subagent session.
        let is_called_by_turn = |subagent: &Entry<'_>| {
            let Some(first) = read(subagent).and_then(|session| session.transcript.turns.first().cloned()) else {
                return false;
            };
            let prompt = first.prompt.trim();
            let is_during_turn = turn.at <= first.at && next.is_none_or(|next| first.at <= next.at);
            let mut delegations =
                tool_calls(&turn.steps).filter(|call| call.command.is_none() && call.files.is_empty());
            is_during_turn && !prompt.is_empty() && delegations.any(|call| call.input.contains(prompt))
        };
        let is_relatives_subagent = |other: &Entry<'_>| {
            other.summary.is_subagent() && other.summary.parent.as_ref().is_some_and(|parent| kin.contains(&parent.id))
        };
        let runs = runs.chain(self.index.snapshot.entries().filter(is_relatives_subagent).filter(is_called_by_turn));
        runs.flat_map(|run| self.with_runs(run)).try_for_each(|run| echo(&run, None).map(|run| echoes.push(run)))?;
        Ok(echoes)
    }
}

fn in_trash(id: &str) -> String {
    format!("{id} (in the trash)")
}

fn neighbours(ids: &HashSet<String>, lineage: &[(String, String)]) -> HashSet<String> {
    let both_ways = lineage.iter().flat_map(|(one, other)| [(one, other), (other, one)]);
    both_ways
        .filter(|(own, other)| ids.contains(*own) && !ids.contains(*other))
        .map(|(_, other)| other.clone())
        .collect()
}

/// Where another session holds this turn of `source`, if it does.
fn positions_in(other: &Cleared, source: &Cleared, position: usize) -> Option<Vec<usize>> {
    let (turn, turns) = (&source.transcript.turns[position], &other.transcript.turns);
    let is_same =
        |other: &&Turn| other.prompt.trim() == turn.prompt.trim() && other.reply().contains(turn.last_words().trim());
    let mut found: Vec<_> = (0..turns.len()).filter(|&at| is_same(&&turns[at])).collect();
    // Where both have all of the turns with these words, their order tells them apart.
    let own = &source.transcript.turns;
    if found.len() > 1 && found.len() == own.iter().filter(is_same).count() {
        found = vec![found[own[..position].iter().filter(is_same).count()]];
    }
    found.extend(turns.first().filter(|first| is_digest_of(first, turn)).map(|_| 0));
    (!found.is_empty()).then_some(found)
}
