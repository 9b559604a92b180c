//! Gathering the findings of all agents, and choosing what can be mended.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::planning::{Leniency, Work};
use super::{Rethread, chat};
use crate::agents::upkeep::{Cure, Diagnosis, FindingKind, Scene, Stored};
use crate::agents::{self, Agent, Probe};
use crate::app::change::NO_PROBE;
use crate::change::{Plan, State};
use crate::error::Result;
use crate::index::catalogue::Record;
use crate::privacy::Secrets;
use crate::problem::ProblemKind;
use crate::processes::Processes;
use crate::repair::losses::{Chat, is_gone};
use crate::repair::moves::Purpose;
use crate::repair::whereabouts::Search;
use crate::repair::{Finding, Fix, Lead, LostProject, Move};
use crate::session::Detail;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Only the sessions that have lost their project.
    Projects,
    Everything,
}

pub struct Examination {
    /// Those of one kind together.
    pub findings: Vec<Finding>,
    lost: Vec<LostProject>,
    diagnoses: Vec<(&'static dyn Agent, Diagnosis)>,
    scope: Scope,
    only: Option<&'static dyn Agent>,
}

pub struct Repair {
    pub plan: Plan,
    /// The findings that the plan does nothing about.
    pub left: Vec<Finding>,
}

impl Rethread {
    pub fn examine(&mut self, scope: Scope, probe: Probe<'_>, only: Option<&'static dyn Agent>) -> Result<Examination> {
        let is_asked = |agent: &&'static dyn Agent| only.is_none_or(|only| only == *agent);
        let (mut lost, processes) = (self.lost_projects()?, Processes::default());
        lost.iter_mut().for_each(|project| project.chats.retain(|chat| is_asked(&chat.agent)));
        lost.retain(|project| !project.chats.is_empty());
        let mut diagnoses = Vec::new();
        for agent in agents::ALL.into_iter().filter(is_asked) {
            let found = self.in_scene(agent, probe, &processes, |scene| diagnose(agent, scene, scope, &lost));
            diagnoses.extend(found.into_iter().map(|diagnosis| (agent, diagnosis)));
        }
        let mut findings: Vec<_> = lost.iter().flat_map(|project| project.findings(self.roots())).collect();
        findings.extend(diagnoses.iter().map(|(agent, diagnosis)| Finding::diagnosed(*agent, diagnosis)));
        if scope == Scope::Everything {
            findings.extend(self.examine_journal()?);
            findings.extend(self.skipped(&diagnoses));
            let mut own_findings = self.diagnose_backups()?;
            own_findings.extend(self.diagnose_delete_rules()?);
            own_findings.extend(self.diagnose_exclusions());
            findings.extend(own_findings.into_iter().filter(|finding| finding.agent.is_none_or(|it| is_asked(&it))));
            // They are among the findings now.
            self.problems.clear();
        }
        let mut seen = HashSet::default();
        findings.retain(|it| seen.insert((it.agent.map(Agent::name), it.full_id.clone(), it.message.clone())));
        findings.sort_by_key(|finding| finding.kind);
        Ok(Examination { findings, lost, diagnoses, scope, only })
    }

    /// Plans all that is certain, and each guess that `confirm` agrees to. An open session is named and left out.
    pub fn plan_repair(
        &self,
        examination: Examination,
        mut confirm: impl FnMut(&LostProject, &Lead) -> bool,
        probe: Probe<'_>,
    ) -> Result<Repair> {
        let Examination { mut findings, lost, diagnoses, scope, only } = examination;
        let leniency = if scope == Scope::Everything { Leniency::FailingAgents } else { Leniency::OpenSessions };
        let mut work = Work { leniency, agent: only, ..Work::default() };
        for project in &lost {
            let lead = project.leads.iter().find(|lead| lead.is_certain || confirm(project, lead));
            work.moves.extend(lead.map(|lead| project.moved(lead)));
        }
        let (entries, mut refiled) = (self.entries_by_id(), BTreeMap::new());
        for (agent, diagnosis) in diagnoses {
            let entry = diagnosis.session.as_ref().and_then(|stored| entries.get(&(agent.name(), &stored.id)));
            match diagnosis.cure {
                Cure::Mend(_) => work.mends.push((agent, diagnosis)),
                Cure::Relink => refiled.extend(entry.and_then(chat).map(|it| ((it.dir.clone(), it.id.clone()), it))),
                Cure::Advice(_) => {}
            }
        }
        for chats in Vec::from_iter(refiled.into_values()).chunk_by(|one, other| one.dir == other.dir) {
            let mut moved = Move::new(Purpose::Relink, &chats[0].dir, &chats[0].dir);
            chats.iter().for_each(|chat| moved.add(chat, false));
            work.moves.push(moved);
        }
        let planned = self.plan_work(&work, probe)?;
        let travellers = work.moves.iter().flat_map(|moved| &moved.travellers);
        let arrives: HashMap<_, _> = travellers.map(|it| ((it.agent.name(), &*it.id), !is_gone(&it.to))).collect();
        findings.retain(|finding| {
            let Some(agent) = finding.agent else { return !finding.fix.is_certain() };
            let is_mended = match (&finding.fix, &finding.full_id) {
                (Fix::Relink | Fix::RelinkByHand { .. }, Some(id)) => arrives.get(&(agent.name(), id)) == Some(&true),
                (fix, _) => fix.is_certain(),
            };
            !is_mended || planned.leaves_out(agent, finding.full_id.as_deref())
        });
        Ok(Repair { plan: planned.plan, left: findings })
    }

    pub(super) fn lost_projects(&self) -> Result<Vec<LostProject>> {
        let mut chats = self.chats();
        self.add_changes(&mut chats)?;
        self.add_clues(&mut chats);
        let (world, entries, reader) = (&self.index.world, self.entries_by_id(), self.index.reader());
        let files_of = |chat: &Chat| {
            let entry = entries.get(&(chat.agent.name(), &chat.id));
            let session = entry.and_then(|it| reader.read(it, Detail::Prose, Secrets::Mask, &mut Vec::new()).ok());
            session.map(|session| session.files()).unwrap_or_default()
        };
        Ok(Search { world, chats: &chats, known: &world.store.folders()?, files_of: &files_of }.lost_projects())
    }

    fn add_changes(&self, chats: &mut [Chat]) -> Result<()> {
        let all = self.journal().operations()?;
        let standing =
            all.iter().rev().filter(|it| it.state == State::Done && it.undoes.is_none() && !it.is_undone(&all));
        let times: HashMap<_, _> = standing
            .flat_map(|operation| operation.subjects.iter().map(|it| ((&*it.agent, &*it.id), operation.at)))
            .collect();
        chats.iter_mut().for_each(|chat| chat.changed_at = times.get(&(chat.agent.name(), &chat.id)).copied());
        Ok(())
    }

    fn add_clues(&self, chats: &mut [Chat]) {
        let mut homeless: HashMap<_, _> = chats
            .iter_mut()
            .filter(|chat| is_gone(&chat.dir))
            .map(|it| ((it.agent.name(), it.id.clone()), it))
            .collect();
        for agent in agents::ALL {
            self.in_scene(agent, NO_PROBE, &Processes::default(), |scene| {
                let is_asked =
                    |stored: &&Stored| stored.is_listed && homeless.contains_key(&(agent.name(), stored.id.clone()));
                let asked: Vec<_> = scene.sessions.iter().filter(is_asked).cloned().collect();
                let clues = if asked.is_empty() { Vec::new() } else { agent.upkeep().clues(&asked, scene) };
                for (stored, clues) in asked.into_iter().zip(clues) {
                    homeless.entry((agent.name(), stored.id)).and_modify(|chat| chat.clues = clues);
                }
            });
        }
    }

    /// Returns a finding for each operation that is damaged or did not finish.
    fn examine_journal(&self) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for change in self.verify_history()? {
            let (kind, problem) = if change.damaged {
                (FindingKind::Damaged, "has a damaged journal entry")
            } else if change.unfinished {
                (FindingKind::UnfinishedOperation, "did not finish")
            } else {
                continue;
            };
            let message = format!("operation {} ({}) {problem}", change.id, change.summary);
            findings.push(Finding { kind, agent: None, full_id: None, message, fix: Fix::Mend });
        }
        Ok(findings)
    }

    /// What the readers pass over. A refresh tells of that only once, so everything is read again; no text is kept.
    fn skipped(&self, diagnoses: &[(&'static dyn Agent, Diagnosis)]) -> Vec<Finding> {
        let damage =
            diagnoses.iter().filter(|(_, it)| matches!(it.kind, FindingKind::Damaged | FindingKind::Unreadable));
        let explained: HashSet<_> =
            damage.filter_map(|(_, it)| it.session.as_ref()).map(|stored| (&stored.place, &stored.key)).collect();
        let (snapshot, mut findings) = (&self.index.snapshot, Vec::new());
        for shelf in snapshot.catalogue.shelves.iter().filter(|shelf| shelf.is_live()) {
            let agent = agents::named(&shelf.agent);
            let Some(store) = agent.and_then(|agent| agent.store(&shelf.place)) else { continue };
            let mut problems = Vec::new();
            let mut sources = store.list(&mut problems).unwrap_or_else(|problem| {
                problems.extend((problem.kind != ProblemKind::Absent || !shelf.records.is_empty()).then_some(problem));
                Vec::new()
            });
            agent.inspect(|agent| agent.drop_leftovers(&mut sources, &shelf.place, self.roots()));
            findings.extend(problems.iter().map(|problem| Finding::skipped(agent, None, problem)));
            let records: HashMap<_, _> = shelf.records.iter().map(|record| (&record.key, record)).collect();
            // Damage to a copy that another stands in for hides nothing.
            let is_spare = |record: &Record| record.summary().is_some() && snapshot.entry(record.row).is_none();
            let unexplained = sources.par_iter().filter(|source| {
                !explained.contains(&(&shelf.place, &source.key))
                    && !records.get(&source.key).is_some_and(|record| record.is_excluded() || is_spare(record))
            });
            findings.par_extend(unexplained.flat_map_iter(|source| {
                let mut problems = Vec::new();
                let failure = store.read(&source.key, Detail::Prose, &mut problems).err();
                let id = records.get(&source.key).and_then(|record| record.summary()).map(|summary| &*summary.id);
                let lasting = problems.into_iter().chain(failure).filter(|problem| problem.kind != ProblemKind::Absent);
                lasting.map(move |problem| Finding::skipped(agent, id, &problem))
            }));
        }
        findings
    }
}

/// Leaves out how a lost session is filed: relinking it settles that.
fn diagnose(agent: &'static dyn Agent, scene: &Scene<'_>, scope: Scope, lost: &[LostProject]) -> Vec<Diagnosis> {
    let chats = lost.iter().flat_map(|project| project.chats.iter().map(|chat| (chat, project.is_certain())));
    let is_found: HashMap<_, _> = chats.filter(|(chat, _)| chat.agent == agent).map(|(it, is)| (&it.id, is)).collect();
    let mut found = match scope {
        Scope::Everything => agent.upkeep().diagnose(scene),
        Scope::Projects => {
            let in_question = scene.sessions.iter().filter(|stored| is_found.get(&stored.id) != Some(&true));
            agent.upkeep().misfiled(&Scene { sessions: &in_question.cloned().collect::<Vec<_>>(), ..*scene })
        }
    };
    found.retain(|diagnosis| {
        let is_found = diagnosis.session.as_ref().and_then(|stored| is_found.get(&stored.id));
        match (&diagnosis.cure, diagnosis.kind) {
            (Cure::Relink, _) => is_found.is_none(),
            (_, FindingKind::WrongProject) => is_found != Some(&true),
            _ => scope == Scope::Everything,
        }
    });
    found
}
