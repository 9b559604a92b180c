//! A digest of a session or a topic, for another chat.

use std::path::{Path, PathBuf};

use super::Rethread;
use crate::error::{Error, Result};
use crate::llm::{self, Llm, Runner};
use crate::platform;
use crate::privacy::Secrets;
use crate::topics::{Digest, digest_files};

/// About 2,000 tokens of English.
pub const DIGEST_BUDGET: usize = 8000;

pub struct Context {
    /// By extraction, until [`Self::improve`] succeeds.
    pub digest: Digest,
    file_name: String,
    /// The session's full id, and the redactions that it was read under.
    origin: (String, u64),
    /// `None` where no LLM is available, or secrets are shown.
    question: Option<(Llm, String)>,
    /// Why the session may not be sent to the LLM that would otherwise be used.
    pub llm_refusal: Option<Error>,
}

impl Context {
    pub fn llm(&self) -> Option<&Llm> {
        self.question.as_ref().map(|(llm, _)| llm)
    }

    /// Makes one call, if there is an LLM. Follow it with [`Rethread::erase_llm_leftovers`].
    pub fn improve(&mut self, runner: Runner<'_>) -> Result<()> {
        let Some((llm, question)) = &self.question else { return Ok(()) };
        let answer = llm.ask(question, runner);
        answer.and_then(|answer| llm::digest::improve(&mut self.digest, &answer)).map_err(|cause| llm.blame(cause))
    }
}

impl Rethread {
    /// Calls no LLM. For a topic, nothing of the other topics is in it, not even the session's name.
    pub fn context(&mut self, id: &str, topic: Option<usize>, secrets: Secrets) -> Result<Context> {
        let listed = self.find(id)?;
        let topic = topic.map(|number| self.topic(&listed.full_id, number)).transpose()?;
        let session = self.read_for_model(&listed.full_id, secrets)?;
        let is_wanted = |number: &usize| topic.as_ref().is_none_or(|topic| topic.turns.binary_search(number).is_ok());
        let numbered: Vec<_> = (1..)
            .zip(&session.transcript.turns)
            .filter(|(number, turn)| is_wanted(number) && !turn.is_redacted())
            .collect();
        let turns: Vec<_> = numbered.iter().map(|&(_, turn)| turn).collect();
        if turns.is_empty() {
            return Err(Error::NoTurns(listed.id));
        }
        let part = topic.as_ref().map(|topic| format!("topic {} of ", topic.number)).unwrap_or_default();
        let place = session.dir.as_ref().map(|dir| format!(" in {}", dir.display())).unwrap_or_default();
        let (agent, day) = (self.entry(&listed.full_id)?.agent.title(), listed.updated_at.strftime("%F"));
        let (llm, llm_refusal) = match self.llm_for(&listed.full_id) {
            _ if secrets != Secrets::Mask => (None, None),
            Ok(llm) => (llm, None),
            Err(error) => (None, Some(error)),
        };
        Ok(Context {
            llm_refusal,
            file_name: digest_files::name(&listed.full_id, topic.as_ref().map(|topic| topic.number)),
            origin: (listed.full_id.clone(), self.rules_of(&listed.full_id)?),
            question: llm.map(|llm| (llm, llm::digest::question(&numbered))),
            digest: Digest {
                source: format!("A digest of {part}the chat {} with {agent}{place}, last active on {day}.", listed.id),
                title: topic.map_or(listed.name, |topic| topic.title),
                ..Digest::extract(&turns, session.dir.as_deref())
            },
        })
    }

    /// To a file, into a folder, or else into our cache. Returns where it is.
    pub fn write_context(&mut self, context: &Context, budget: usize, to: Option<&Path>) -> Result<PathBuf> {
        self.require_same_rules(&context.origin.0, context.origin.1)?;
        let path = match to.map(|typed| self.roots().absolute(typed)) {
            Some(folder) if folder.is_dir() => folder.join(&context.file_name),
            Some(file) => file,
            None => digest_files::folder(self.roots()).join(&context.file_name),
        };
        let folder = path.parent().map_or(Ok(()), platform::create_private_dir);
        match folder.and_then(|()| platform::write_private(&path, &context.digest.markdown(budget))) {
            Ok(()) => Ok(path),
            Err(cause) => Err(Error::Unwritable { path, detail: cause.to_string() }),
        }
    }
}
