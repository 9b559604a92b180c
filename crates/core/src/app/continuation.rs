//! Going on with a session, a topic or some turns, in any agent: what is there is opened, and the rest written first.

use std::path::Path;

use super::Rethread;
use super::bundles::Restoration;
use super::carry::{Excerpt, Planned};
use super::resume::{ResumeOptions, Resumption};
use crate::agents::{Agent, LaunchError};
use crate::carry::Choice;
use crate::change::Plan;
use crate::error::{Error, Result};
use crate::listing::Listed;
use crate::privacy::{SecretLocator, Secrets};
use crate::session::{Detail, TurnId};
use crate::store::Derivation;
use crate::text::counted;
use crate::topics;

/// What to go on with, and where. By default, all of the session in its own agent.
#[derive(Debug, Clone, Default)]
pub struct Carry {
    pub choice: Choice,
    pub agent: Option<&'static dyn Agent>,
    /// For what goes to another agent.
    pub secrets: Secrets,
}

pub enum Continuation {
    Ready(Box<Resumption>),
    /// Only our copy is left, and is put back first.
    Kept(Box<Restoration>),
    New(Box<NewSession>),
}

impl Continuation {
    /// What would be written to the agent's data.
    pub fn plan(&self) -> Option<&Plan> {
        match self {
            Self::Ready(_) => None,
            Self::Kept(restoration) => Some(&restoration.plan),
            Self::New(new) => Some(&new.plan),
        }
    }
}

/// A session that is yet to be written.
pub struct NewSession {
    plan: Plan,
    /// The client that will open it.
    pub program: String,
    agent: &'static dyn Agent,
    id: String,
    derivation: Derivation,
    secret_locators: Vec<(String, SecretLocator)>,
}

impl Rethread {
    /// Writes no session. Whatever would keep a new one from being opened is found out here.
    pub fn plan_continuation(&mut self, id: &str, carry: &Carry, options: &ResumeOptions<'_>) -> Result<Continuation> {
        let (listed, own) = (self.find(id)?, self.entry(id)?.agent);
        let to = carry.agent.unwrap_or(own);
        if carry.choice == Choice::Whole && to == own {
            return self.open_or_convert(&listed.full_id, options);
        }
        let (turns, title) = self.chosen(&listed, &carry.choice)?;
        let excerpt = self.excerpt(&listed.full_id, |turn| turns.contains(turn), to, carry.secrets)?;
        let mut plan =
            Plan::new(format!("continue {} of {} in {}", counted(turns.len(), "turn"), listed.id, to.title()));
        if to != own && !self.subagent_runs(&listed).is_empty() {
            plan.note("Of its sub-agent runs, only what they reported comes along.");
        }
        self.reopen_or_plan(&excerpt, false, &title, plan, options)
    }

    /// Writes the session if it is new, which needs no question. What its plan noted goes into the launch's note.
    pub fn carry_on(&mut self, continuation: Continuation, options: &ResumeOptions<'_>) -> Result<Resumption> {
        let NewSession { plan, agent, id, derivation, secret_locators, .. } = match continuation {
            Continuation::Ready(resumption) => {
                return self.back_up_expiring(self.entry(&resumption.session.full_id)?.agent).map(|()| *resumption);
            }
            Continuation::Kept(restoration) => {
                self.restore(&restoration)?;
                let resumption = self.resume(&restoration.full_id, options)?;
                return self.carry_on(Continuation::Ready(Box::new(resumption)), options);
            }
            Continuation::New(new) => *new,
        };
        self.back_up_expiring(agent)?;
        self.index.world.store.add_derivation(&id, &derivation)?;
        self.index.world.store.add_secret_locators(&secret_locators)?;
        self.apply(&plan)?;
        let mut resumption = self.resume(&id, options)?;
        let Listed { id, name, .. } = &resumption.session;
        let written = format!("Wrote the new session {id}, “{name}”. The original is untouched.");
        resumption.launch.note_first([vec![written], plan.notes].concat().join("\n"));
        Ok(resumption)
    }

    fn open_or_convert(&mut self, id: &str, options: &ResumeOptions<'_>) -> Result<Continuation> {
        let entry = self.starter_of(self.entry(id)?);
        if entry.shelf.is_kept() {
            let found = self.found_project(&entry)?;
            if found.is_some() || entry.summary.dir.as_deref().is_none_or(Path::is_dir) {
                let restoration = self.plan_restore_only_copy(&entry.summary.id, found.as_deref(), options.probe)?;
                return Ok(Continuation::Kept(Box::new(restoration)));
            }
        }
        let (starter, name, agent) = (entry.summary.id.clone(), entry.name().to_owned(), entry.agent);
        let summary = format!("convert {} for the installed {}", entry.short_id(), agent.title());
        let reason = match self.resume(id, options) {
            Err(Error::Launch(LaunchError::Unseen(reason))) => reason,
            other => return other.map(|resumption| Continuation::Ready(Box::new(resumption))),
        };
        let mut plan = Plan::new(summary);
        plan.note(format!("It is a converted copy, because {reason}."));
        let converted = self
            .excerpt(&starter, |_| true, agent, Secrets::Show)
            .and_then(|excerpt| self.reopen_or_plan(&excerpt, true, &name, plan, options));
        converted
            .map_err(|cause| LaunchError::NotResumable(format!("{reason}, and it cannot be converted: {cause}")).into())
    }

    /// The turns, and a title that tells of no others.
    fn chosen(&mut self, listed: &Listed, choice: &Choice) -> Result<(foldhash::HashSet<TurnId>, String)> {
        let session = self.read(&listed.full_id, Detail::Prose, Secrets::Mask)?;
        let (ids, id) = (session.turn_ids(), listed.id.clone());
        let (numbers, title) = match choice {
            Choice::Whole => ((1..=ids.len()).collect(), listed.name.clone()),
            &Choice::Topic(number) => {
                let topic = self.outline(&session)?.topics.into_iter().find(|topic| topic.number == number);
                topic.map(|topic| (topic.turns, topic.title)).ok_or(Error::UnknownTopic { id, number })?
            }
            Choice::Turns(ranges) => {
                let count = ids.len();
                let numbers = ranges.among(count).map_err(|number| Error::UnknownTurn { id, number, count })?;
                let title = self.mending_the_cache(|index, _| topics::title(&session, &numbers, index.keywords()?))?;
                (numbers, title)
            }
        };
        Ok((numbers.iter().map(|number| ids[number - 1]).collect(), title))
    }

    fn reopen_or_plan(
        &mut self,
        excerpt: &Excerpt,
        is_conversion: bool,
        title: &str,
        mut plan: Plan,
        options: &ResumeOptions<'_>,
    ) -> Result<Continuation> {
        let derivation = excerpt.derivation(is_conversion);
        for earlier in self.index.world.store.derived(&derivation)? {
            match self.open_or_convert(&earlier, options) {
                Ok(Continuation::Ready(mut resumption)) => {
                    let Listed { id, name, .. } = &resumption.session;
                    resumption.launch.note_first(format!("Reopening {id}, “{name}”, which was made from these turns."));
                    return Ok(Continuation::Ready(resumption));
                }
                Err(Error::UnknownId(_) | Error::Vanished { .. } | Error::Launch(_)) => {}
                Err(Error::DirectoryGone { .. } | Error::NoFolderForCopy { .. }) => {}
                other => return other,
            }
        }
        let planned = self.plan_session(&mut plan, excerpt, title, options.probe)?;
        let program = self.rehearse(&planned, options)?;
        Ok(Continuation::New(Box::new(NewSession {
            plan,
            program,
            agent: planned.agent,
            id: planned.native.id,
            derivation,
            secret_locators: planned.secret_locators,
        })))
    }

    /// Asks how the session would be started, from a store that holds only it. Returns the program.
    fn rehearse(
        &self,
        Planned { agent, native, session, .. }: &Planned,
        options: &ResumeOptions<'_>,
    ) -> Result<String> {
        let launch = |place: &_| Ok(self.launch(*agent, place, &native.key, session, options));
        let launch = native.laid_out(&self.roots().scratch_dir(), launch)??;
        Ok(launch.argv.into_iter().next().unwrap_or_default())
    }
}
