//! Working out how to get back into a session.

use std::path::{Path, PathBuf};

use super::Rethread;
use crate::agents::{Agent, Launch, LaunchError, Place, Probe, Resume};
use crate::error::{Error, Result};
use crate::index::snapshot::Entry;
use crate::listing::{Describer, Listed};
use crate::paths::{self, Subtree};
use crate::privacy::Secrets;
use crate::project::git;
use crate::session::{Detail, Session};

/// Sub-agents start sub-agents, but never this deep. It guards against a parent that is its own child.
const DEEPEST_SUBAGENT: usize = 32;

pub struct ResumeOptions<'a> {
    pub trust_tools: bool,
    /// Passed on to the agent, after our own.
    pub args: &'a [String],
    pub probe: Probe<'a>,
}

/// A command that continues a session.
#[derive(Debug, Clone)]
pub struct Resumption {
    /// For a sub-agent run, this is the chat that started it.
    pub session: Listed,
    pub dir: PathBuf,
    pub launch: Launch,
}

impl Rethread {
    /// Reads the session first, because several agents open an empty chat for an id that they do not have.
    pub(super) fn resume(&mut self, id: &str, options: &ResumeOptions<'_>) -> Result<Resumption> {
        let asked = self.entry(id)?;
        let (id, asked) = (self.starter_of(asked).summary.id.clone(), asked.short_id().to_owned());
        if id.starts_with('-') {
            return Err(LaunchError::NotResumable(format!("the agent would take the id {id:?} for an option")).into());
        }
        let session = self.read(&id, Detail::Prose, Secrets::Mask)?;
        let (entry, dir) = (self.entry(&id)?, self.existing_dir(&session)?);
        let mut launch = self.launch(entry.agent, &entry.shelf.place, &entry.record.key, &session, options)?;
        if entry.short_id() != asked {
            launch.note_first(format!(
                "{asked} is a sub-agent run, so this resumes {}, which started it.",
                entry.short_id()
            ));
        }
        Ok(Resumption { session: Describer::new(self.now()).listed(&entry), dir, launch })
    }

    /// Where a listed session goes on.
    pub(super) fn existing_dir(&self, session: &Session) -> Result<PathBuf> {
        let dir = session.dir.clone().unwrap_or_else(|| self.roots().cwd.clone());
        if dir.is_dir() {
            return Ok(dir);
        }
        let entry = self.entry(&session.id)?;
        self.found_project(&entry)?.ok_or_else(|| match entry.shelf.is_kept() {
            true => Error::NoFolderForCopy { id: entry.short_id().to_owned(), dir },
            false => Error::DirectoryGone { id: entry.short_id().to_owned(), dir },
        })
    }

    pub(super) fn launch(
        &self,
        agent: &dyn Agent,
        place: &Place,
        key: &str,
        session: &Session,
        &ResumeOptions { trust_tools, args, probe }: &ResumeOptions<'_>,
    ) -> Result<Launch> {
        let (roots, settings) = (self.roots(), &self.settings().resume);
        let mut launch = agent.launch(&Resume { roots, place, key, session, trust_tools, settings, probe })?;
        launch.argv.extend_from_slice(args);
        Ok(launch)
    }

    /// The newest chat of the project that the current directory is in.
    pub fn last_here(&self) -> Result<Listed> {
        let project = self.project();
        let within = Subtree::new(project.clone());
        // Everything is below the home, which makes it no project but for the chats held right there.
        let is_home = paths::resolved(&self.roots().home).starts_with(paths::resolved(&project));
        let is_here = |dir: &Path| if is_home { within.spellings().contains(&dir) } else { within.contains(dir) };
        let mut entries = self.index.snapshot.entries();
        let last = entries.find(|Entry { summary, .. }| {
            !summary.is_subagent() && !summary.is_empty && summary.dir.as_deref().is_some_and(is_here)
        });
        last.map(|entry| Describer::new(self.now()).listed(&entry)).ok_or(Error::NoSessionHere(project))
    }

    /// The repository around the current directory, else that directory. A home that is a repository does not count.
    pub fn project(&self) -> PathBuf {
        let roots = self.roots();
        git::project_root(&roots.cwd, &roots.home).unwrap_or(&roots.cwd).to_owned()
    }

    pub(super) fn starter_of<'a>(&'a self, entry: Entry<'a>) -> Entry<'a> {
        let parent = |run: &Entry<'a>| {
            let parent = run.summary.parent.as_ref().filter(|_| run.summary.is_subagent())?;
            self.index.snapshot.entries().find(|entry| entry.agent == run.agent && entry.summary.id == parent.id)
        };
        std::iter::successors(Some(entry), parent).take(DEEPEST_SUBAGENT).last().unwrap_or(entry)
    }
}
