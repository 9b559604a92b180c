//! Writing some turns of a session as a new one, for any agent.

use std::path::Path;

use super::Rethread;
use crate::agents::carrier::{Draft, Made};
use crate::agents::native::Native;
use crate::agents::{Agent, Probe};
use crate::carry::{Handoff, characters};
use crate::change::{ChangeError, Plan, Subject};
use crate::error::{Error, Result};
use crate::privacy::{Cleared, SecretLocator, Secrets};
use crate::processes::Processes;
use crate::read::stable_hash::compute_stable_hash;
use crate::session::{Detail, Session, Transcript, Turn, TurnId};
use crate::store::Derivation;
use crate::text::counted;

/// Some turns of a session, on their way to an agent.
pub(crate) struct Excerpt {
    session: Cleared,
    from: &'static dyn Agent,
    to: &'static dyn Agent,
    /// In the order of the session.
    turns: Vec<TurnId>,
}

/// A session that is in a plan. Record its derivation before applying that.
pub(crate) struct Planned {
    pub agent: &'static dyn Agent,
    pub native: Native,
    /// As the agent's reader finds it.
    pub session: Session,
    /// Store these before applying the plan: the turns that identify these secrets may not be in the new session.
    pub secret_locators: Vec<(String, SecretLocator)>,
}

impl Excerpt {
    /// Whether the agent's own records are copied. It can open none of a sub-agent's.
    fn is_exact(from: &dyn Agent, to: &dyn Agent, is_subagent: bool) -> bool {
        from.name() == to.name() && !is_subagent
    }

    fn turns(&self) -> Vec<&Turn> {
        positions(self.session.turn_ids(), &self.turns).iter().map(|&at| &self.session.transcript.turns[at]).collect()
    }

    pub fn derivation(&self, is_conversion: bool) -> Derivation {
        let turns: Vec<_> = self.turns().into_iter().map(|turn| (&turn.prompt, &turn.steps)).collect();
        let (original, content) = (self.session.id.clone(), compute_stable_hash((&self.turns, turns)));
        Derivation { original, agent: self.to.name(), turns: self.turns.clone(), content, is_conversion }
    }
}

impl Rethread {
    /// Reads the turns that are `wanted`. Every new session starts here. Only another agent gets secrets masked.
    pub(crate) fn excerpt(
        &mut self,
        id: &str,
        wanted: impl Fn(&TurnId) -> bool,
        to: &'static dyn Agent,
        secrets: Secrets,
    ) -> Result<Excerpt> {
        let entry = self.entry(id)?;
        let (from, short_id) = (entry.agent, entry.short_id().to_owned());
        let is_exact = Excerpt::is_exact(from, to, entry.summary.is_subagent());
        let session = self.read(id, Detail::Full, if is_exact { Secrets::Show } else { secrets })?;
        let all = session.turn_ids().iter().zip(&session.transcript.turns);
        let turns: Vec<_> = all.filter(|(id, turn)| wanted(id) && !turn.is_redacted()).map(|(id, _)| *id).collect();
        if turns.is_empty() { Err(Error::NoTurns(short_id)) } else { Ok(Excerpt { session, from, to, turns }) }
    }

    /// Adds to the plan a new session that holds the excerpt, in the original's directory.
    pub(crate) fn plan_session(
        &mut self,
        plan: &mut Plan,
        excerpt: &Excerpt,
        title: &str,
        probe: Probe<'_>,
    ) -> Result<Planned> {
        let Excerpt { session, from, to, .. } = excerpt;
        let dir = self.existing_dir(session)?;
        let (draft, carrier, turns) = (Draft { id: None, title, dir: &dir }, to.carrier(), excerpt.turns());
        let is_exact = Excerpt::is_exact(*from, *to, session.is_subagent());
        let source = (from.name() == to.name()).then(|| self.native(&session.id)).transpose()?;
        let (native, derived) = self.in_scene(*to, probe, &Processes::default(), |scene| -> Result<_> {
            let limit = carrier.history_characters();
            let (Made { native, notes }, count) = if is_exact && let Some(source) = &source {
                if turns.iter().copied().map(characters).sum::<usize>() > limit {
                    plan.note(format!("These turns are long, so {} may have to compact them.", to.title()));
                }
                // The original may be open, and have been rewound since it was read.
                let packed = source.read(*from, Detail::Prose, &scene.roots.scratch_dir())?;
                (carrier.extract(source, &positions(&packed.turn_ids(), &excerpt.turns), draft, scene)?, turns.len())
            } else {
                let (turns, notes) = Handoff { session, turns: &turns, from: *from, roots: scene.roots }.history(limit);
                plan.notes.extend(notes);
                let count = turns.len();
                (carrier.compose(&plain_session(turns, title, &dir, scene.now), source.as_ref(), draft, scene)?, count)
            };
            let session = self.read_back(&native, *to, count)?;
            plan.notes.extend(notes);
            plan.subjects.push(Subject::of_new(*to, &native.id));
            carrier.install(&[(&native, &dir)], scene, plan.begin())?;
            Ok((native, session))
        })?;
        let (count, place) = (counted(turns.len(), "turn"), self.roots().abbreviated(&dir));
        plan.lines.push(format!("new {} session “{title}” with {count}, in {}", to.title(), place.display()));
        let secret_locators = self.locate_inherited_secrets(&session.id, derived.clone())?;
        Ok(Planned { agent: *to, native, session: derived, secret_locators })
    }

    fn read_back(&self, native: &Native, agent: &dyn Agent, wanted: usize) -> Result<Session> {
        let session = native.read(agent, Detail::Full, &self.roots().scratch_dir())?;
        match session.transcript.turns.len() {
            count if count == wanted => Ok(session),
            count => Err(Error::Change(ChangeError::Refused(format!(
                "the new session would hold {} instead of {wanted}, so nothing was written",
                counted(count, "turn")
            )))),
        }
    }
}

fn positions(all: &[TurnId], wanted: &[TurnId]) -> Vec<usize> {
    let wanted: foldhash::HashSet<_> = wanted.iter().collect();
    (0..all.len()).filter(|&at| wanted.contains(&all[at])).collect()
}

/// Nothing of the original is in it but these turns.
fn plain_session(turns: Vec<Turn>, title: &str, dir: &Path, now: jiff::Timestamp) -> Session {
    let (title, dir) = (Some(title.to_owned()), Some(dir.to_owned()));
    Session {
        title,
        dir,
        updated_at: now,
        transcript: Transcript { turns, ..Transcript::default() },
        ..Session::default()
    }
}
