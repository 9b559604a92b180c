//! Which conversations go where, with all of their copies and sub-agent runs.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::losses::{Chat, is_gone};
use crate::agents::Agent;
use crate::agents::upkeep::Stored;
use crate::paths;
use crate::session::Relation;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The project has moved, or the agent files it wrongly.
    Relink,
    /// The chats go to another project.
    Migrate,
}

#[derive(Debug, Clone)]
pub struct Move {
    pub(crate) purpose: Purpose,
    pub(crate) old: PathBuf,
    pub(crate) new: PathBuf,
    pub(crate) travellers: Vec<Traveller>,
    real_old: PathBuf,
}

#[derive(Debug, Clone)]
pub struct Traveller {
    pub agent: &'static dyn Agent,
    pub id: String,
    pub from: PathBuf,
    pub to: PathBuf,
}

impl Move {
    pub(crate) fn new(purpose: Purpose, old: &Path, new: &Path) -> Self {
        let (old, new, real_old) = (old.to_owned(), new.to_owned(), paths::resolved(old));
        Self { purpose, old, new, real_old, travellers: Vec::new() }
    }

    /// Whether a chat in this directory is at or below the old path, and not already where it should go.
    pub(crate) fn concerns(&self, dir: &Path) -> bool {
        let is_inwards = self.new != self.real_old && self.new.starts_with(&self.real_old);
        let refiles = self.purpose == Purpose::Relink && self.real_old == self.new;
        self.counterpart(dir, false).is_some_and(|there| refiles || there != dir)
            && !(is_inwards && paths::resolved(dir).starts_with(&self.new))
    }

    /// With `must_exist`, a sub-folder that the new place lacks gives way to the nearest that it has.
    pub(crate) fn add(&mut self, chat: &Chat, must_exist: bool) {
        let known = self.travellers.last().filter(|last| last.from == chat.dir).map(|last| last.to.clone());
        let to = known.or_else(|| self.counterpart(&chat.dir, must_exist)).unwrap_or_else(|| self.new.clone());
        self.travellers.push(Traveller { agent: chat.agent, id: chat.id.clone(), from: chat.dir.clone(), to });
    }

    /// With links resolved, as agents record a directory.
    pub(crate) fn counterpart(&self, dir: &Path, must_exist: bool) -> Option<PathBuf> {
        let below = |dir: &Path, top: &Path| paths::below(dir, top).map(|rest| self.new.join(rest));
        let there = below(dir, &self.old).or_else(|| below(&paths::resolved(dir), &self.real_old))?;
        Some(paths::resolved(there.ancestors().find(|above| !must_exist || above.is_dir())?))
    }

    /// Where a copy or a run of the traveller goes. Without a migration, one that was held elsewhere stays there.
    pub(crate) fn destination(&self, traveller: &Traveller, stored: &Stored) -> PathBuf {
        let Some(dir) = stored.dir.as_ref().filter(|dir| **dir != traveller.from) else { return traveller.to.clone() };
        let migrates = self.purpose == Purpose::Migrate;
        let within = self.concerns(dir).then(|| self.counterpart(dir, migrates)).flatten();
        within.unwrap_or_else(|| if migrates || is_gone(dir) { &traveller.to } else { dir }.clone())
    }
}

/// One agent's stored sessions, by the conversation that they belong to.
pub struct Families<'a> {
    copies: HashMap<&'a str, Vec<&'a Stored>>,
    runs: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Families<'a> {
    pub fn new(sessions: &'a [Stored]) -> Self {
        let mut families = Self { copies: HashMap::default(), runs: HashMap::default() };
        for stored in sessions {
            families.copies.entry(&stored.id).or_default().push(stored);
            if let Some(parent) = stored.parent.as_ref().filter(|parent| parent.relation == Relation::Subagent) {
                families.runs.entry(&parent.id).or_default().push(&stored.id);
            }
        }
        families
    }

    /// Every copy of the session, and then of its runs, each after its parent.
    pub fn of(&self, id: &str) -> Vec<&'a Stored> {
        let (mut members, mut waiting, mut seen) = (Vec::new(), vec![id], HashSet::default());
        while let Some(id) = waiting.pop() {
            if seen.insert(id) {
                members.extend(self.copies.get(id).into_iter().flatten());
                waiting.extend(self.runs.get(id).into_iter().flatten());
            }
        }
        members
    }
}
