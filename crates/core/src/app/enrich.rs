//! Better names, summaries, tags and topics from an LLM.
//!
//! The slow part, [`EnrichmentJob::run`], needs no [`Rethread`], so a front can go on with other work meanwhile.

use std::fs;

use foldhash::HashSet;
use jiff::SignedDuration;

use super::Rethread;
use crate::agents::RouteRequest;
use crate::change::ChangeError;
use crate::error::{Error, Result};
use crate::listing::{Describer, Enrichment, Listed};
use crate::llm::grouping::{Grouping, Question, Wishes};
use crate::llm::{Llm, Runner};
use crate::privacy::{Cleared, Secrets, masked};
use crate::problem::{Problem, ProblemKind};
use crate::scratch::{Purpose, Scratch};
use crate::session::{Detail, TurnId};
use crate::settings::LlmProvider;
use crate::store::Enriched;
use crate::topics::{StoredTopic, Topic};

/// The most calls that are made without asking the user.
pub const UNASKED_CALLS: usize = 10;
/// A chat that is still going on would be paid for again after every turn.
const RESTING_TIME: SignedDuration = SignedDuration::from_mins(10);
const REMEMBERED_FEEDBACK: usize = 5;

pub struct EnrichmentJob {
    pub llm: Llm,
    question: Question,
    subject: Subject,
}

/// Hand it to [`Rethread::finish_enrichment`], whatever came of the call.
#[must_use]
pub struct EnrichmentResult {
    grouping: Result<Grouping>,
    subject: Subject,
}

/// The session as the model is shown it. It may have grown by the time of the answer.
struct Subject {
    id: String,
    turn_ids: Vec<TurnId>,
    revision: u64,
    rules: u64,
    feedback: Vec<String>,
    may_regroup: bool,
}

impl EnrichmentJob {
    pub fn calls(&self) -> usize {
        self.question.calls()
    }

    pub fn run(self, runner: Runner<'_>) -> EnrichmentResult {
        let grouping = self.question.ask(|prompt| self.llm.ask(prompt, runner));
        EnrichmentResult { grouping: grouping.map_err(|cause| self.llm.blame(cause)), subject: self.subject }
    }
}

impl Rethread {
    /// Returns the LLM that the text of session `id` would be sent to, or `None` if there is none.
    ///
    /// The session's own agent is directed to the session's own provider. If that cannot be done, this fails, unless
    /// `llm.provider` names the agent: then the agent's default provider is what the user asked for.
    pub fn llm_for(&self, id: &str) -> Result<Option<Llm>> {
        let entry = self.entry(id)?;
        let settings = &self.settings().llm;
        let Some(mut llm) = Llm::choose(settings, self.roots(), entry.agent) else { return Ok(None) };
        if !llm.needs_route(entry.agent) {
            return Ok(Some(llm));
        }
        let request = RouteRequest {
            roots: self.roots(),
            native: &self.native(id)?,
            directory: entry.summary.dir.as_deref(),
            store_path: entry.shelf.is_live().then_some(&entry.shelf.place.path),
        };
        match llm.select_route(&request) {
            Err(cause) if settings.provider == LlmProvider::Auto => Err(llm.blame(cause)),
            _ => Ok(Some(llm)),
        }
    }

    /// Those named, or else every chat that a person held, newest first. Without `force`, none that is current.
    pub fn to_enrich(&self, ids: &[String], force: bool) -> Result<Vec<Listed>> {
        let mut describer = Describer::new(self.now());
        let chats =
            self.index.snapshot.entries().filter(|entry| !entry.summary.is_subagent() && entry.shelf.state.present);
        let mut sessions: Vec<_> = match ids {
            [] => chats.map(|entry| describer.listed(&entry)).collect(),
            _ => ids.iter().map(|id| self.find(id)).collect::<Result<_>>()?,
        };
        let mut seen = HashSet::default();
        sessions
            .retain(|it| it.turns > 0 && (force || it.enrichment != Enrichment::Current) && seen.insert(it.id.clone()));
        Ok(sessions)
    }

    /// For a user who asked for it, and so expects new groups. Calls nothing yet.
    pub fn prepare_enrichment(&mut self, id: &str, feedback: Option<&str>) -> Result<EnrichmentJob> {
        self.job(id, feedback, true)
    }

    /// What `llm.auto_enrich` allows: one try at each state of a session, and topics that were shown stay as they are.
    pub fn prepare_auto_enrichment(&mut self, id: &str, most_calls: usize) -> Result<Option<EnrichmentJob>> {
        let (listed, revision) = (self.find(id)?, self.entry(id)?.summary.revision);
        let store = self.index.world.store.clone();
        let is_due = self.settings().llm.auto_enrich
            && listed.turns > 0
            && listed.enrichment != Enrichment::Current
            && self.now().duration_since(listed.updated_at) >= RESTING_TIME
            && store.attempt(&listed.full_id)? != Some(revision)
            && self.llm_for(id).is_ok_and(|llm| llm.is_some());
        let job = is_due.then(|| self.job(id, None, false)).transpose()?.filter(|job| job.calls() <= most_calls);
        Ok(if job.is_some() && store.note_attempt(&listed.full_id, revision)? { job } else { None })
    }

    fn job(&mut self, id: &str, feedback: Option<&str>, may_regroup: bool) -> Result<EnrichmentJob> {
        let Listed { id: short_id, full_id: id, .. } = self.find(id)?;
        let llm = self.llm_for(&id)?.ok_or_else(|| Error::NoLlm(short_id.clone()))?;
        let session = self.read_for_model(&id, Secrets::Mask)?;
        if session.transcript.turns.is_empty() {
            return Err(Error::NoTurns(short_id));
        }
        let store = &self.index.world.store;
        let earlier = store.enriched(&id)?.map(|enriched| enriched.feedback).unwrap_or_default();
        let mut feedback: Vec<_> = earlier.into_iter().chain(feedback.map(masked)).collect();
        feedback.drain(..feedback.len().saturating_sub(REMEMBERED_FEEDBACK));
        let keeps_groups = !may_regroup && !store.topics(&id)?.is_empty();
        let current = if keeps_groups || !feedback.is_empty() { self.outline(&session)?.topics } else { Vec::new() };
        let question = Question::new(&session, Wishes { current, feedback: feedback.clone(), keeps_groups });
        let (turn_ids, revision) = (session.turn_ids().to_vec(), self.entry(&id)?.summary.revision);
        let rules = self.rules_of(&id)?;
        Ok(EnrichmentJob { llm, question, subject: Subject { id, turn_ids, revision, rules, feedback, may_regroup } })
    }

    /// Prose, masked with all that its tool output tells of secrets.
    pub(super) fn read_for_model(&mut self, id: &str, secrets: Secrets) -> Result<Cleared> {
        Ok(self.read(id, Detail::Full, secrets)?.down_to(Detail::Prose))
    }

    /// A fingerprint of the redactions that apply to a session.
    pub(super) fn rules_of(&self, id: &str) -> Result<u64> {
        Ok(self.index.world.gate.redactions.fingerprint(id, self.entry(id)?.parent()))
    }

    /// The session may have been excluded, deleted or redacted while the model was thinking.
    pub(super) fn require_same_rules(&mut self, id: &str, rules: u64) -> Result<()> {
        self.refresh()?;
        let refusal = || ChangeError::Refused("a turn was redacted in the meantime; run this again".into()).into();
        (self.rules_of(id)? == rules).then_some(()).ok_or_else(refusal)
    }

    /// Stores a usable answer. Anything else is an error, and what we had stays.
    pub fn finish_enrichment(&mut self, result: EnrichmentResult) -> Result<Listed> {
        self.erase_llm_leftovers();
        let (Grouping { name, summary, tags, topics }, subject) = (result.grouping?, result.subject);
        self.require_same_rules(&subject.id, subject.rules)?;
        let captions = topics.iter().map(|topic| format!("{}: {}", topic.title, topic.summary)).collect();
        let Subject { id, turn_ids, revision, feedback, may_regroup, .. } = subject;
        let stored = |topic: Topic| StoredTopic {
            turns: topic.turns.iter().map(|turn| turn_ids[turn - 1]).collect(),
            caption: Some((topic.title, topic.summary)),
        };
        let answered: Vec<_> = topics.into_iter().map(stored).collect();
        let enriched = Enriched { revision, name, summary, tags, captions, feedback };
        self.index.world.store.set_enriched(&id, &enriched, |shown| match may_regroup || shown.is_empty() {
            true => answered,
            false => captioned(shown, &answered, &turn_ids),
        })?;
        self.refresh()?;
        self.find(&id)
    }

    /// Erases what calls that are over left in the agents' stores. What cannot be erased now is tried on the next run.
    pub fn erase_llm_leftovers(&mut self) {
        for scratch in Scratch::finished(self.roots(), Purpose::Llm) {
            let erased = self.erase_sessions_in(scratch.folder()).map_err(|error| error.to_string());
            if let Err(reason) = erased.and_then(|_| fs::remove_dir_all(scratch.folder()).map_err(|e| e.to_string())) {
                let detail = format!("the agent's record of an LLM call is not erased yet: {reason}");
                self.note(vec![Problem::new(ProblemKind::Unreadable, scratch.folder(), detail)]);
            }
        }
    }
}

/// The topics that were shown, each with the caption of the answered topic that has the same turns.
fn captioned(mut shown: Vec<StoredTopic>, answered: &[StoredTopic], sent: &[TurnId]) -> Vec<StoredTopic> {
    for topic in &mut shown {
        let own: HashSet<_> = topic.turns.iter().collect();
        let turns: Vec<_> = sent.iter().copied().filter(|turn| own.contains(turn)).collect();
        if let Some(same) = answered.iter().find(|answer| answer.turns == turns) {
            topic.caption.clone_from(&same.caption);
        }
    }
    shown
}
