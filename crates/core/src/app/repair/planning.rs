//! Turning moves and mends into one plan, agent by agent.

use std::path::PathBuf;

use foldhash::{HashMap, HashSet};

use super::Rethread;
use crate::agents::upkeep::{Diagnosis, Relocation, Scene, Stored};
use crate::agents::{self, Agent, Probe};
use crate::change::Plan;
use crate::error::Result;
use crate::processes::Processes;
use crate::repair::Move;
use crate::repair::losses::Chat;
use crate::repair::moves::{Families, Purpose};
use crate::text::{counted, one_line};

const NAME_CHARACTERS: usize = 60;

/// What is named and left out, so that the rest can go ahead.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Leniency {
    #[default]
    Nothing,
    OpenSessions,
    /// Open sessions too.
    FailingAgents,
}

#[derive(Default)]
pub struct Work {
    pub mends: Vec<(&'static dyn Agent, Diagnosis)>,
    pub moves: Vec<Move>,
    /// The only one to touch.
    pub agent: Option<&'static dyn Agent>,
    pub leniency: Leniency,
}

#[derive(Default)]
pub struct Planned {
    pub plan: Plan,
    /// By the agent's name.
    open: HashMap<&'static str, HashSet<String>>,
    failed: Vec<&'static dyn Agent>,
    /// The sub-agent runs that follow each conversation.
    runs: HashMap<(&'static str, String), Vec<String>>,
}

impl Planned {
    pub fn leaves_out(&self, agent: &'static dyn Agent, id: Option<&str>) -> bool {
        self.failed.contains(&agent) || self.open.get(agent.name()).zip(id).is_some_and(|(open, id)| open.contains(id))
    }
}

/// One agent's share of the work.
struct Share<'a> {
    agent: &'static dyn Agent,
    scene: &'a Scene<'a>,
    families: Families<'a>,
    work: &'a Work,
    /// Each after the number of its move.
    excluded: Vec<(usize, Stored, PathBuf)>,
    planned: &'a mut Planned,
}

impl Rethread {
    pub(super) fn plan_work(&self, work: &Work, probe: Probe<'_>) -> Result<Planned> {
        let targets: HashSet<_> = work.moves.iter().flat_map(|moved| &moved.travellers).map(|it| &it.to).collect();
        targets.into_iter().try_for_each(|dir| self.require_usable(dir))?;
        let (mut planned, processes, chats) = (Planned::default(), Processes::default(), self.chats());
        self.follow_exclusions(&work.moves, &mut planned.plan)?;
        for agent in agents::ALL.into_iter().filter(|&agent| work.agent.is_none_or(|only| only == agent)) {
            let before = (work.leniency == Leniency::FailingAgents).then(|| planned.plan.clone());
            let outcome = self.in_scene(agent, probe, &processes, |scene| {
                let excluded = self.excluded_travellers(agent, &work.moves);
                Share { agent, scene, families: Families::new(scene.sessions), work, excluded, planned: &mut planned }
                    .plan(&chats)
            });
            match (outcome, before) {
                (Err(error), Some(before)) => {
                    planned.plan = before;
                    planned.plan.note(format!("{}'s sessions are left out: {error}", agent.title()));
                    planned.failed.push(agent);
                }
                (outcome, _) => outcome?,
            }
        }
        self.describe(work, &mut planned);
        Ok(planned)
    }

    fn describe(&self, work: &Work, planned: &mut Planned) {
        let (entries, mut lines, mut parts) = (self.entries_by_id(), Vec::new(), Vec::new());
        let line = |agent: &'static dyn Agent, id: &str, mark: &str, named_after: &str| {
            let short = entries.get(&(agent.name(), id)).map_or(id, |entry| entry.short_id());
            let name = entries.get(&(agent.name(), named_after)).map_or("", |entry| entry.name());
            format!("{short}  {:8}  {mark}{}", agent.name(), one_line(name, NAME_CHARACTERS))
        };
        let mut repairs = 0;
        for (agent, Diagnosis { session, message, .. }) in &work.mends {
            let id = session.as_ref().map(|stored| &*stored.id);
            if !planned.leaves_out(*agent, id) {
                lines.push(format!("mend: {message}"));
                lines.extend(id.map(|id| format!("  {}", line(*agent, id, "", id))));
                repairs += 1;
            }
        }
        parts.extend((repairs > 0).then(|| format!("mend {}", counted(repairs, "fault"))));
        let mut routes = Vec::new();
        for moved in &work.moves {
            let going: Vec<_> =
                moved.travellers.iter().filter(|it| !planned.leaves_out(it.agent, Some(&it.id))).collect();
            let route = match moved.old == moved.new {
                true => format!("in {}", self.shown(&moved.new)),
                false => format!("from {} to {}", self.shown(&moved.old), self.shown(&moved.new)),
            };
            if going.is_empty() && !moved.travellers.is_empty() {
                continue;
            }
            lines.extend((work.moves.len() > 1 || repairs > 0).then(|| format!("relink {route}")));
            let indent = if work.moves.len() > 1 || repairs > 0 { "  " } else { "" };
            for it in &going {
                let elsewhere =
                    if it.to == moved.new { String::new() } else { format!("  (to {})", self.shown(&it.to)) };
                lines.push(format!("{indent}{}{elsewhere}", line(it.agent, &it.id, "", &it.id)));
                let runs = planned.runs.get(&(it.agent.name(), it.id.clone())).into_iter().flatten();
                lines.extend(runs.map(|run| format!("{indent}{}", line(it.agent, run, "[subagent] ", &it.id))));
            }
            routes.push((moved.purpose, going.len(), route));
        }
        parts.extend(match &routes[..] {
            [] => None,
            [(Purpose::Migrate, count, route)] => Some(format!("migrate {} {route}", counted(*count, "session"))),
            [(Purpose::Relink, count, route)] => Some(format!("relink {} {route}", counted(*count, "session"))),
            all => {
                Some(format!("relink {} of {} folders", counted(all.iter().map(|it| it.1).sum(), "session"), all.len()))
            }
        });
        planned.plan.summary = parts.join(" and ");
        planned.plan.lines.splice(..0, lines);
    }
}

impl Share<'_> {
    /// Mends come first, as they name files that a move renames.
    fn plan(&mut self, chats: &[Chat]) -> Result<()> {
        let (agent, work) = (self.agent, self.work);
        if work.leniency != Leniency::Nothing {
            self.leave_out_open();
        }
        let is_due = |(own, diagnosis): &&(&'static dyn Agent, Diagnosis)| {
            *own == agent && !self.planned.leaves_out(agent, diagnosis.session.as_ref().map(|stored| &*stored.id))
        };
        let mends: Vec<_> = work.mends.iter().filter(is_due).map(|(_, diagnosis)| diagnosis.clone()).collect();
        if !mends.is_empty() {
            let sessions = mends.iter().filter_map(|diagnosis| diagnosis.session.as_ref());
            self.planned.plan.subjects.extend(sessions.map(|stored| stored.subject(agent)));
            agent.upkeep().mend(&mends, self.scene, self.planned.plan.begin())?;
        }
        let mut taken = HashSet::default();
        let mut batches: Vec<_> = work.moves.iter().map(|moved| (moved, self.sessions_of(moved, &mut taken))).collect();
        let mut relocations = Vec::new();
        for (number, (moved, sessions)) in batches.iter_mut().enumerate() {
            sessions.extend(self.excluded_of(number));
            // What belongs to the project stays for as long as one of its sessions does.
            let stays = |chat: &Chat| {
                chat.agent == agent
                    && !taken.contains(&chat.id)
                    && chat.dir.starts_with(&moved.old)
                    && moved.concerns(&chat.dir)
            };
            let has_moved = moved.purpose == Purpose::Relink && moved.old != moved.new && !chats.iter().any(stays);
            let project = has_moved.then_some((&*moved.old, &*moved.new));
            if has_moved || !sessions.is_empty() {
                self.planned.plan.subjects.extend(sessions.iter().map(|(stored, _)| stored.subject(agent)));
                relocations.push(Relocation { sessions, project });
            }
        }
        Ok(agent.upkeep().relocate(&relocations, self.scene, &mut self.planned.plan)?)
    }

    /// They are counted and not named. An open one stays, and so stays excluded.
    fn excluded_of(&mut self, number: usize) -> Vec<(Stored, PathBuf)> {
        let own = self.excluded.extract_if(.., |(of, ..)| *of == number);
        let mut sessions: Vec<_> = own.map(|(_, stored, dir)| (stored, dir)).collect();
        sessions
            .retain(|(stored, _)| self.agent.upkeep().open_now(std::slice::from_ref(stored), self.scene).is_empty());
        sessions.sort_by_key(|(stored, _)| stored.is_subagent());
        if !sessions.is_empty() {
            let (count, agent) = (counted(sessions.len(), "session"), self.agent.title());
            self.planned
                .plan
                .note(format!("It also moves {count} of {agent} that you excluded, so no undo data is kept."));
            self.planned.plan.keep_no_undo_data();
        }
        sessions
    }

    /// Every copy and run of this agent's travellers that no earlier move has `taken`, with its new directory.
    fn sessions_of(&mut self, moved: &Move, taken: &mut HashSet<String>) -> Vec<(Stored, PathBuf)> {
        let mut sessions = Vec::new();
        for traveller in moved.travellers.iter().filter(|traveller| traveller.agent == self.agent) {
            if self.planned.leaves_out(self.agent, Some(&traveller.id)) {
                continue;
            }
            let mut family = self.families.of(&traveller.id);
            family.retain(|stored| !taken.contains(&stored.id));
            taken.extend(family.iter().map(|stored| stored.id.clone()));
            let runs = family.iter().filter(|stored| stored.is_listed && stored.id != traveller.id);
            self.planned.runs.insert((self.agent.name(), traveller.id.clone()), runs.map(|it| it.id.clone()).collect());
            sessions.extend(family.into_iter().map(|stored| (stored.clone(), moved.destination(traveller, stored))));
        }
        sessions
    }

    /// A conversation stays whole: one open run keeps all of it where it is.
    fn leave_out_open(&mut self) {
        let (agent, work) = (self.agent, self.work);
        let mended = work.mends.iter().filter(|(own, _)| *own == agent).filter_map(|(_, it)| it.session.as_ref());
        let moved = work.moves.iter().flat_map(|moved| &moved.travellers).filter(|it| it.agent == agent);
        let ids: HashSet<_> = mended.map(|stored| &stored.id).chain(moved.map(|it| &it.id)).collect();
        let asked: Vec<_> = ids.iter().flat_map(|id| self.families.of(id)).cloned().collect();
        let open = if asked.is_empty() { Vec::new() } else { agent.upkeep().open_now(&asked, self.scene) };
        for session in &open {
            self.planned.plan.note(format!("session {} is open {}, so it is left out", session.id, session.sign));
        }
        let is_open = |id: &&String| self.families.of(id).iter().any(|stored| open.iter().any(|it| it.id == stored.id));
        self.planned.open.insert(agent.name(), ids.into_iter().filter(is_open).cloned().collect());
    }
}
