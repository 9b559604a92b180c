//! `relink`, `migrate` and `doctor`.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::Rethread;
use crate::agents::upkeep::Clues;
use crate::agents::{Agent, Probe};
use crate::change::{ChangeError, Plan};
use crate::error::Result;
use crate::index::snapshot::Entry;
use crate::paths;
use crate::repair::losses::{Chat, is_gone};
use crate::repair::moves::Purpose;
use crate::repair::{Lead, Move};
use crate::text::counted;

mod examine;
mod exclusions;
mod planning;
#[cfg(test)]
mod tests;

pub use examine::{Examination, Repair, Scope};
use planning::Work;

/// Two folders as the user typed them.
#[derive(Debug, Clone, Copy)]
pub struct Route<'a> {
    pub old: &'a Path,
    pub new: &'a Path,
    pub agent: Option<&'static dyn Agent>,
}

/// One way to resume a session whose folder is gone.
#[derive(Debug, Clone)]
pub struct Offer {
    /// As in "Relink 3 sessions to ~/store (the same folder)".
    pub text: String,
    remedy: Remedy,
}

#[derive(Debug, Clone)]
enum Remedy {
    Move(Move),
    /// Only our copy of this session is here.
    PutBack {
        id: String,
        dir: PathBuf,
    },
}

impl Rethread {
    /// Takes every session at or below the old path to the same place below the new.
    pub fn plan_relink(&self, route: Route<'_>, probe: Probe<'_>) -> Result<Plan> {
        let moved = self.moved(Purpose::Relink, route, usize::MAX)?;
        let mut missing: Vec<_> = moved.travellers.iter().map(|it| it.to.clone()).collect();
        missing.sort();
        missing.dedup();
        let mut plan = self.plan_move(moved, route.agent, probe)?;
        for dir in missing.iter().filter(|dir| is_gone(dir)) {
            plan.note(format!("{} is not there, so its sessions cannot be resumed yet", self.shown(dir)));
        }
        Ok(plan)
    }

    /// Takes the newest conversations at or below the old path to another project.
    pub fn plan_migration(&self, route: Route<'_>, count: usize, probe: Probe<'_>) -> Result<Plan> {
        self.plan_move(self.moved(Purpose::Migrate, route, count)?, route.agent, probe)
    }

    /// Best first: to relink its project, or to bring this one conversation to the current directory. There are none
    /// while its folder is there.
    pub fn offers(&self, id: &str) -> Result<Vec<Offer>> {
        let starter = self.starter_of(self.entry(id)?);
        let Some(chat) = chat(&starter).filter(|chat| is_gone(&chat.dir)) else { return Ok(Vec::new()) };
        if starter.shelf.is_kept() {
            return self.offers_for_copy(&starter);
        }
        let is_it = |other: &Chat| other.agent == chat.agent && other.id == chat.id;
        let mut offers = Vec::new();
        for project in self.lost_projects()?.iter().filter(|project| project.chats.iter().any(is_it)) {
            offers.extend(project.leads.iter().map(|lead @ Lead { new, reason, is_certain, .. }| {
                let (sessions, doubt) =
                    (counted(project.sessions(), "session"), if *is_certain { "" } else { "a guess: " });
                Offer {
                    text: format!("Relink {sessions} to {} ({doubt}{reason})", self.shown(new)),
                    remedy: Remedy::Move(project.moved(lead)),
                }
            }));
        }
        if let Ok(here) = self.destination(&self.roots().cwd) {
            let mut moved = Move::new(Purpose::Migrate, &chat.dir, &here);
            moved.add(&chat, true);
            offers.push(Offer {
                text: format!("Move this session to the current directory, {}", self.shown(&here)),
                remedy: Remedy::Move(moved),
            });
        }
        Ok(offers)
    }

    /// There are none where its project is found without a question.
    fn offers_for_copy(&self, entry: &Entry<'_>) -> Result<Vec<Offer>> {
        let mut dirs = self.project_candidates(entry)?;
        if dirs.len() == 1 {
            return Ok(Vec::new());
        }
        dirs.extend(self.destination(&self.roots().cwd).ok().filter(|here| !dirs.contains(here)));
        let offer = |dir: PathBuf| Offer {
            text: format!("Restore it in {}", self.shown(&dir)),
            remedy: Remedy::PutBack { id: entry.summary.id.clone(), dir },
        };
        Ok(dirs.into_iter().map(offer).collect())
    }

    pub fn plan_offer(&self, offer: &Offer, probe: Probe<'_>) -> Result<Plan> {
        match &offer.remedy {
            Remedy::Move(moved) => self.plan_move(moved.clone(), None, probe),
            Remedy::PutBack { id, dir } => Ok(self.plan_restore_only_copy(id, Some(dir), probe)?.plan),
        }
    }

    fn plan_move(&self, moved: Move, agent: Option<&'static dyn Agent>, probe: Probe<'_>) -> Result<Plan> {
        Ok(self.plan_work(&Work { moves: vec![moved], agent, ..Work::default() }, probe)?.plan)
    }

    fn moved(&self, purpose: Purpose, route: Route<'_>, count: usize) -> Result<Move> {
        if route.old.as_os_str().is_empty() {
            return Err(refused("the old path is empty".to_owned()));
        }
        let mut moved = Move::new(purpose, &self.roots().absolute(route.old), &self.destination(route.new)?);
        let (chats, mut concerned) = (self.chats_knowing(Some(&moved.old)), HashMap::default());
        let is_taken = |chat: &&Chat| {
            route.agent.is_none_or(|agent| agent == chat.agent)
                && *concerned.entry(chat.dir.clone()).or_insert_with(|| moved.concerns(&chat.dir))
        };
        for chat in chats.iter().filter(is_taken).take(count).collect::<Vec<_>>() {
            moved.add(chat, purpose == Purpose::Migrate);
        }
        Ok(moved)
    }

    /// With links resolved, because agents go by the real directory.
    fn destination(&self, typed: &Path) -> Result<PathBuf> {
        let dir = paths::resolved(&self.roots().absolute(typed));
        if !dir.is_dir() {
            return Err(refused(format!("there is no folder {}", self.shown(&dir))));
        }
        self.require_usable(&dir).map(|()| dir)
    }

    /// In an excluded folder the sessions would vanish from rethread, or be erased.
    fn require_usable(&self, dir: &Path) -> Result<()> {
        let objection = match dir.to_str() {
            None => "agents cannot record a name that is not Unicode",
            Some(_) if self.index.world.gate.excludes_dir(dir) => "your privacy settings exclude it",
            Some(_) => return Ok(()),
        };
        Err(refused(format!("no session is moved to {}: {objection}", self.shown(dir))))
    }

    /// Newest first. A sub-agent run counts only where its parent is gone.
    fn chats(&self) -> Vec<Chat> {
        self.chats_knowing(None)
    }

    /// Where an agent kept only a hash of the directory, it may be one that the user has just named.
    fn chats_knowing(&self, named: Option<&Path>) -> Vec<Chat> {
        let hash = named.map(paths::sha256);
        let dir = |entry: &Entry<'_>| named.filter(|_| entry.summary.dir_sha256 == hash);
        let entries = || self.index.snapshot.entries().filter(|entry| entry.shelf.is_live());
        let ids: HashSet<_> = entries().map(|entry| (entry.agent.name(), &entry.summary.id)).collect();
        let follows = |entry: &Entry<'_>| {
            let parent = entry.summary.parent.as_ref().filter(|_| entry.summary.is_subagent());
            parent.is_some_and(|parent| ids.contains(&(entry.agent.name(), &parent.id)))
        };
        entries().filter(|entry| !follows(entry)).filter_map(|entry| chat_or_in(&entry, dir(&entry))).collect()
    }

    fn entries_by_id(&self) -> HashMap<(&'static str, &str), Entry<'_>> {
        self.index.snapshot.entries().map(|entry| ((entry.agent.name(), &*entry.summary.id), entry)).collect()
    }

    fn shown(&self, path: &Path) -> String {
        self.roots().abbreviated(path).display().to_string()
    }
}

fn chat(entry: &Entry<'_>) -> Option<Chat> {
    chat_or_in(entry, None)
}

fn chat_or_in(Entry { agent, summary, .. }: &Entry<'_>, hashed: Option<&Path>) -> Option<Chat> {
    let (id, dir, updated_at) = (summary.id.clone(), summary.dir.as_deref().or(hashed)?.to_owned(), summary.updated_at);
    Some(Chat { agent: *agent, id, dir, updated_at, changed_at: None, clues: Clues::default() })
}

fn refused(reason: String) -> crate::Error {
    ChangeError::Refused(reason).into()
}
