//! Erasing one turn from all that we hold, and perhaps from its agent.

use super::echoes::Echo;
use super::erasure::{AgentErasure, Erasure};
use super::packer::Packer;
use super::remainder::{NOT_REWRITTEN, Remainder};
use super::{Rethread, delete};
use crate::agents::carrier::Draft;
use crate::agents::upkeep::Scene;
use crate::agents::{Agent, Probe};
use crate::bundle::Packed;
use crate::change::{Mentions, OperationKind, Plan, Subject};
use crate::erasure::EraseReason;
use crate::error::{Error, Result};
use crate::index::snapshot::Entry;
use crate::listing::Listed;
use crate::privacy::{Gate, Redaction, Redactions, Secrets};
use crate::session::{Detail, Turn};
use crate::text::one_line;
use crate::topics::is_pleasantry;

const PROMPT_CHARACTERS: usize = 60;

/// What `redact` is about to do.
pub struct Redacting {
    /// It only describes: the steps are planned when they are due.
    pub plan: Plan,
    session: Listed,
    rules: Vec<(String, Redaction)>,
    text: Mentions,
    /// With `--source`: the session to write first, unless no turn is left.
    replacement: Option<Option<(Plan, Remainder)>>,
}

impl Rethread {
    pub fn plan_redaction(&mut self, id: &str, number: usize, at_source: bool, probe: Probe<'_>) -> Result<Redacting> {
        let session = self.find(id)?;
        let masked = self.read(&session.full_id, Detail::Full, Secrets::Mask)?;
        let turns = &masked.transcript.turns;
        let unknown = || Error::UnknownTurn { id: session.id.clone(), number, count: turns.len() };
        let (position, turn) = number.checked_sub(1).and_then(|at| Some((at, turns.get(at)?))).ok_or_else(unknown)?;
        let summary = format!("redact turn {number} of {}", session.id);
        let (mut plan, mut replacement) = (Plan::erasing(&summary), None);
        if at_source && !session.kept {
            let entries = self.with_runs(self.entry(&session.full_id)?);
            let ids = entries.iter().map(|entry| entry.summary.id.clone()).collect();
            plan = self.plan_final_removal(&summary, &entries, Vec::new(), &ids)?;
            let mut writing = Plan::new(format!("rewrite {} without turn {number}", session.id));
            // Undoing it would remove the only copy.
            writing.keep_no_undo_data();
            let remainder = self.plan_remainder(&session, &[number], &mut writing, probe)?;
            plan.lines
                .extend(writing.lines.iter().cloned().chain([format!("erase {}", delete::format_plan_line(&session))]));
            plan.notes.extend(writing.notes.iter().cloned());
            replacement = Some(remainder.map(|remainder| (writing, remainder)));
        } else if session.kept {
            if at_source {
                let entry = self.entry(&session.full_id)?;
                let subject = Packer::new(self, entry.agent).exact(&entry)?.subject(entry.agent);
                plan =
                    self.plan_erasure(&AgentErasure::new(&summary, OperationKind::RedactAgentHistory, vec![subject]))?;
                plan.note(
                    "The agent's prompt history and side files of this session are erased too. \
                     A subagent session that it still has stays as rethread's copy.",
                );
            }
            plan.note("Only rethread's copy of this session is left, so the turn is gone for good.");
            plan.note(format!("The copy also loses rewound turns, all before the first prompt, {NOT_REWRITTEN}."));
        } else {
            plan.note("The agent keeps the turn, and shows it on a resume. `--source` erases it there too.");
        }
        plan.lines.insert(0, format!("erase turn {number}, “{}”", one_line(&turn.prompt, PROMPT_CHARACTERS)));
        let (mut rules, mut prompts) = (Vec::new(), Vec::new());
        if !turn.is_redacted() {
            for Echo { exact, short_id, positions } in self.echoes(self.entry(&session.full_id)?, &masked, position)? {
                let rule = |&at: &usize| Redaction::of(&exact, at, exact.turn_ids()[at]);
                let own = positions.as_ref().map_or(vec![Redaction::Run], |all| all.iter().map(rule).collect());
                rules.extend(own.into_iter().map(|rule| (exact.id.clone(), rule)));
                prompts
                    .extend(positions.into_iter().flatten().filter_map(|at| telling_text(&exact.transcript.turns[at])));
                plan.lines.extend((exact.id != session.full_id).then(|| format!("also in {short_id}")));
            }
        }
        if self.has_earlier_version(&session.full_id)? {
            plan.note("An earlier version that has the turn loses it too, with its rewound turns and side files.");
        }
        let text = Mentions::of(prompts.iter().map(String::as_str));
        let ids = rules.iter().map(|(id, _)| id.clone()).collect();
        let erasure = Erasure { reason: EraseReason::Redaction, ids: &ids, text: text.clone(), bundles: None };
        self.note_lost_undo(&erasure, &mut plan)?;
        Ok(Redacting { plan, session, rules, text, replacement })
    }

    /// Returns the session as it is now, unless nothing is left of it, and the locations that could not be cleared.
    pub fn redact(&mut self, redacting: &Redacting) -> Result<(Option<Listed>, Vec<String>)> {
        let Redacting { plan, session, rules, text, replacement } = redacting;
        let _indexing_lock = self.shift()?;
        self.refuse_open(&plan.subjects)?;
        self.add_redactions(rules, text.clone())?;
        let Some(replacement) = replacement else {
            let mut left = Vec::new();
            if plan.kind == OperationKind::RedactAgentHistory {
                let request = AgentErasure::new(&plan.summary, plan.kind.clone(), plan.subjects.clone());
                left = self.erase_sessions(&request)?.left;
            }
            return Ok((self.find(&session.full_id).ok(), left));
        };
        let successor = replacement.as_ref().map(|(_, remainder)| remainder.id.clone());
        let kind = OperationKind::RedactSource { successor: successor.clone() };
        let mut request = AgentErasure::new(&plan.summary, kind, plan.subjects.clone());
        if let Some((writing, remainder)) = replacement {
            // The erasure is recorded first, so that a crash cannot leave both sessions without an unfinished operation.
            let erasure_plan = self.plan_erasure(&request)?;
            erasure_plan.check()?;
            let operation_id = self.changer()?.begin_erasure(&erasure_plan)?;
            if let Err(error) = self.write_remainder(remainder, writing) {
                if !self
                    .journal()
                    .operations()?
                    .iter()
                    .any(|other| other.subjects.iter().any(|it| it.id == remainder.id))
                {
                    self.changer()?.discard(&operation_id)?;
                }
                return Err(error);
            }
            request.operation_id = Some(operation_id);
        }
        let applied = self.erase_sessions(&request)?;
        Ok((successor.and_then(|id| self.find(&id).ok()), applied.left))
    }

    /// Returns whether the session `successor_id` has every turn that is left of the original among `subjects`.
    pub(super) fn is_replaced_by(&mut self, subjects: &[Subject], successor_id: &str) -> Result<bool> {
        let mut entries = subjects.iter().filter_map(|subject| self.entry(&subject.id).ok());
        let Some(original_id) = entries.find(|entry| !entry.summary.is_subagent()).map(|it| it.summary.id.clone())
        else {
            return Ok(true);
        };
        if self.entry(successor_id).is_err() {
            return Ok(false);
        }
        let original = self.read(&original_id, Detail::Prose, Secrets::Show)?;
        let successor = self.read(successor_id, Detail::Prose, Secrets::Show)?;
        let original_turns: Vec<_> = original.transcript.turns.iter().filter(|turn| !turn.is_redacted()).collect();
        Ok(super::bundles::starts(&original_turns, &Vec::from_iter(&successor.transcript.turns)))
    }

    /// Whether the plan's undo data would hold a redacted turn.
    pub(super) fn would_keep_redacted(&self, plan: &Plan) -> bool {
        let redactions = &self.index.world.gate.redactions;
        let is_not_live = |id: &String| !self.entry(id).is_ok_and(|entry| entry.shelf.is_live());
        let is_subject = |id: &String| plan.subjects.iter().any(|subject| subject.id == *id);
        if redactions.sessions().any(|id| is_subject(id) && is_not_live(id)) {
            return true;
        }
        let prompts = self.redacted_prompts(redactions);
        !prompts.is_empty() && Mentions::of(prompts.iter().map(String::as_str)).in_plan(plan)
    }

    /// Those that the agents still have.
    pub(super) fn redacted_prompts(&self, redactions: &Redactions) -> Vec<String> {
        let taken = |id: &String| {
            let Entry { agent, shelf, record, .. } = self.entry(id).ok().filter(|entry| entry.shelf.is_live())?;
            let mut session = agent.store(&shelf.place)?.read(&record.key, Detail::Prose, &mut Vec::new()).ok()??;
            let ids = session.turn_ids();
            redactions.apply(&mut session, &ids)
        };
        redactions.sessions().filter_map(taken).flatten().filter_map(|turn| telling_text(&turn)).collect()
    }
}

/// What to know a turn by in undo data. "continue" and "Done." are in other chats too.
fn telling_text(turn: &Turn) -> Option<String> {
    let is_telling =
        |text: &&str| !is_pleasantry(text) && text.trim().contains(|it: char| !it.is_alphabetic() && it != '.');
    let prompt = Some(turn.prompt.as_str()).filter(|prompt| !is_pleasantry(prompt));
    prompt.or(Some(turn.last_words()).filter(is_telling)).map(str::to_owned)
}

impl Gate {
    /// The session under its own id, without its redacted turns. `None` if nothing of it can be left.
    pub(super) fn without_redacted(
        &self,
        agent: &dyn Agent,
        packed: Packed,
        scene: &Scene<'_>,
    ) -> Result<Option<Packed>> {
        if self.redactions.sessions().next().is_none() {
            return Ok(Some(packed));
        }
        let mut session = packed.session(agent, Detail::Prose, &scene.roots.scratch_dir())?;
        let ids = session.turn_ids();
        if self.redactions.apply(&mut session, &ids).is_none() {
            return Ok(Some(packed));
        }
        let turns = &session.transcript.turns;
        let positions: Vec<_> = (0..turns.len()).filter(|&at| !turns[at].is_redacted()).collect();
        let Some(&first) = positions.first().filter(|_| !session.is_subagent()) else { return Ok(None) };
        let title = session
            .title
            .clone()
            .unwrap_or_else(|| one_line(&crate::privacy::masked(&turns[first].prompt), PROMPT_CHARACTERS));
        let draft =
            Draft { id: Some(&session.id), title: &title, dir: session.dir.as_ref().unwrap_or(&scene.roots.cwd) };
        let scene = Scene { now: session.updated_at, ..*scene };
        let native = agent.carrier().extract(&packed.native, &positions, draft, &scene)?.native;
        let numbered = packed.numbered(session.transcript.turns);
        let gaps = (0..numbered.len()).filter(|&at| numbered[at].is_redacted()).collect();
        Ok(Some(Packed { native, partial: true, gaps, ..packed }))
    }
}
