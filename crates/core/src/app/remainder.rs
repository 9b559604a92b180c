//! Replacing a session by a new one that lacks some turns.

use foldhash::HashMap;

use super::{Applied, Rethread};
use crate::agents::Probe;
use crate::change::{ChangeError, Plan};
use crate::error::Result;
use crate::index::catalogue::Summary;
use crate::listing::Listed;
use crate::privacy::{SecretLocator, Secrets};
use crate::session::{Detail, TurnId};
use crate::text::counted;
use crate::topics::{self, StoredTopic};

/// What no session has that we write from some turns of another.
pub(super) const NOT_REWRITTEN: &str =
    "the agent's summaries, file checkpoints and files of long tool output, and shell commands that you typed";

/// A session that is in a plan, and takes the place of another.
pub(super) struct Remainder {
    pub id: String,
    original: String,
    topics: Vec<StoredTopic>,
    secret_locators: Vec<(String, SecretLocator)>,
}

/// What `delete-topic` is about to do.
pub struct TopicDeletion {
    pub plan: Plan,
    remainder: Remainder,
}

impl Rethread {
    /// One operation, in which the original goes only once the remainder is on disk.
    pub fn plan_topic_deletion(&mut self, id: &str, number: usize, probe: Probe<'_>) -> Result<TopicDeletion> {
        let listed = self.find(id)?;
        let topic = self.topic(&listed.full_id, number)?;
        let mut plan = Plan::new(format!("delete topic {number} of {}", listed.id));
        plan.lines.push(format!("delete “{}” ({})", topic.title, topic.extent()));
        let Some(remainder) = self.plan_remainder(&listed, &topic.turns, &mut plan, probe)? else {
            return Err(
                ChangeError::Refused(format!("that is all of session {}; `delete` removes it", listed.id)).into()
            );
        };
        // The session's earlier versions stay, because the new session does not stand in for them.
        self.detect_earlier_versions()?;
        self.plan_removal(&self.with_runs(self.entry(&listed.full_id)?), plan.barrier())?;
        Ok(TopicDeletion { plan, remainder })
    }

    pub fn delete_topic(&mut self, TopicDeletion { plan, remainder }: &TopicDeletion) -> Result<(Applied, Listed)> {
        let applied = self.write_remainder(remainder, plan)?;
        self.back_up_successor(&remainder.id)?;
        Ok((applied, self.find(&remainder.id)?))
    }

    /// `None` if no turn would be left. The numbers are counted from 1.
    pub(super) fn plan_remainder(
        &mut self,
        listed: &Listed,
        without: &[usize],
        plan: &mut Plan,
        probe: Probe<'_>,
    ) -> Result<Option<Remainder>> {
        if listed.subagent {
            return Err(ChangeError::Refused("a sub-agent run can only be deleted whole".into()).into());
        }
        let (original, agent) = (listed.full_id.clone(), self.entry(&listed.full_id)?.agent);
        let session = self.read(&original, Detail::Prose, Secrets::Mask)?;
        let turns = &session.transcript.turns;
        let numbers: Vec<_> =
            (1..=turns.len()).filter(|it| !without.contains(it) && !turns[it - 1].is_redacted()).collect();
        if numbers.is_empty() {
            return Ok(None);
        }
        let ids: Vec<_> = numbers.iter().map(|number| session.turn_ids()[number - 1]).collect();
        let title = match without.iter().any(|number| session.title_is_from(number - 1)) || session.title.is_none() {
            true => self.mending_the_cache(|index, _| topics::title(&session, &numbers, index.keywords()?))?,
            false => Summary::of(&session).name,
        };
        let excerpt = self.excerpt(&original, |turn| ids.contains(turn), agent, Secrets::Show)?;
        let planned = self.plan_session(plan, &excerpt, &title, probe)?;
        let lost = [
            (self.subagent_runs(listed).len(), "sub-agent run"),
            (session.transcript.rewound.len(), "rewound turn"),
            (turns.iter().filter(|turn| turn.is_redacted()).count(), "turn that was redacted before"),
        ];
        let lost: String = lost
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{}, ", counted(*count, what)))
            .collect();
        let opening = if session.transcript.opening.is_empty() { "" } else { "all before the first prompt, " };
        plan.note(format!("The new session has a new id, and lacks {lost}{opening}{NOT_REWRITTEN}."));
        let new_ids: HashMap<_, _> = ids.into_iter().zip(planned.session.turn_ids()).collect();
        let carried = |topic: StoredTopic| {
            let turns: Vec<TurnId> = topic.turns.iter().filter_map(|turn| new_ids.get(turn).copied()).collect();
            let caption = topic.caption.filter(|_| turns.len() == topic.turns.len());
            (!turns.is_empty()).then_some(StoredTopic { turns, caption })
        };
        let topics = self.index.world.store.topics(&original)?.into_iter().filter_map(carried).collect();
        Ok(Some(Remainder { id: planned.native.id, original, topics, secret_locators: planned.secret_locators }))
    }

    /// The labels go first, so that no crash loses them.
    pub(super) fn write_remainder(&mut self, remainder: &Remainder, plan: &Plan) -> Result<Applied> {
        let Remainder { id, original, topics, secret_locators } = remainder;
        let store = &self.index.world.store;
        store.add_successor(id, original)?;
        store.add_secret_locators(secret_locators)?;
        store.copy_labels(original, id)?;
        store.replace_topics(id, &[], topics)?;
        self.apply(plan)
    }
}
