//! What each agent knows about moving, mending and removing its sessions. It only ever adds to a plan.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use super::{Place, Probe};
use crate::change::{Plan, Result};
use crate::problem::Problem;
use crate::processes::Processes;
use crate::roots::Roots;
use crate::session::{Parent, Relation};

/// The machine, as far as planning needs it.
pub struct Scene<'a> {
    pub roots: &'a Roots,
    pub now: Timestamp,
    pub probe: Probe<'a>,
    pub processes: &'a Processes,
    /// Every stored copy of every session of this agent.
    pub sessions: &'a [Stored],
    /// Every place of this agent that is there.
    pub places: &'a [Place],
}

/// One stored copy of a session.
#[derive(Debug, Clone, PartialEq)]
pub struct Stored {
    pub place: Place,
    pub key: String,
    pub id: String,
    pub dir: Option<PathBuf>,
    pub parent: Option<Parent>,
    pub updated_at: Timestamp,
    /// It is the copy that is listed, and that the agent would continue.
    pub is_listed: bool,
}

impl Stored {
    pub fn is_subagent(&self) -> bool {
        self.parent.as_ref().is_some_and(|parent| parent.relation == Relation::Subagent)
    }
}

/// Sorts items by the place of their session, and keeps their order within each.
pub(super) fn by_place<T>(items: impl IntoIterator<Item = T>, session: impl Fn(&T) -> &Stored) -> Vec<(Place, Vec<T>)> {
    let mut groups: Vec<(Place, Vec<T>)> = Vec::new();
    for item in items {
        let place = &session(&item).place;
        match groups.iter_mut().find(|(known, _)| known == place) {
            Some((_, group)) => group.push(item),
            None => groups.push((place.clone(), vec![item])),
        }
    }
    groups
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OpenSession {
    pub id: String,
    /// Completes "is open …", as in "in Kiro (process 4711)".
    pub sign: String,
}

/// What an agent recorded of the project that a session was held in.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Clues {
    pub origin_url: Option<String>,
    /// A commit that the repository had, which need not be its root.
    pub commit: Option<String>,
    /// For [`Upkeep::project_ids`].
    pub project_id: Option<String>,
    /// The checkout's root at the time, where the session was held in or below it.
    pub root: Option<PathBuf>,
    /// Other folders that the agent has seen this project in.
    pub other_folders: Vec<PathBuf>,
}

pub struct Relocation<'a> {
    /// Each copy with its new directory, which may equal the old. Sub-agent runs are among them, after their parents.
    pub sessions: &'a [(Stored, PathBuf)],
    /// The old and the new path, when the project itself has moved and what belongs to it goes along.
    pub project: Option<(&'a Path, &'a Path)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    UnfinishedOperation,
    Unreadable,
    StrandedHome,
    MissingDirectory,
    /// The folder is there, but the agent files the session under another project.
    WrongProject,
    Damaged,
    /// The agent's own index lacks it or is stale, or its client never imported it.
    Unlisted,
    /// The agent will soon delete it.
    Expiring,
    /// The agent has lost the session or some of its turns, and a bundle has them.
    Vanished,
    /// A privacy rule waits for the user's decision.
    PrivacyRule,
}

/// One reason why an agent hides a session or cannot resume it.
#[derive(Debug, Clone, PartialEq)]
pub struct Diagnosis {
    pub kind: FindingKind,
    pub session: Option<Stored>,
    /// Never quotes a transcript.
    pub message: String,
    pub cure: Cure,
}

impl Diagnosis {
    /// For a store whose sessions could not be examined.
    pub(super) fn unreadable(problem: &Problem) -> Self {
        let cure = Cure::Advice("quit the agent, and run `rethread doctor` again".to_owned());
        Self { kind: FindingKind::Unreadable, session: None, message: problem.to_string(), cure }
    }
}

/// Each [`Cure::Mend`] with its session, once.
pub(super) fn repairs(diagnoses: &[Diagnosis]) -> Vec<(&Stored, &'static str)> {
    let all = diagnoses.iter().filter_map(|diagnosis| match diagnosis.cure {
        Cure::Mend(repair) => Some((diagnosis.session.as_ref()?, repair)),
        _ => None,
    });
    let mut all: Vec<_> = all.collect();
    all.dedup();
    all
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cure {
    /// It is certain, and [`Upkeep::mend`] plans it. The word tells the agent's own kinds of repair apart.
    Mend(&'static str),
    /// It is certain: [`Upkeep::relocate`] the session to the directory that it has.
    Relink,
    /// A command for the user to run, or what they must do.
    Advice(String),
}

pub trait Upkeep: Sync {
    /// Which of these are open in a client now. The browser asks about all sessions, so it must be quick for thousands.
    fn open_now(&self, sessions: &[Stored], scene: &Scene<'_>) -> Vec<OpenSession>;

    /// One for each session. They are asked for only when a directory is gone.
    fn clues(&self, sessions: &[Stored], _: &Scene<'_>) -> Vec<Clues> {
        vec![Clues::default(); sessions.len()]
    }

    /// The ids that the agent has given, or would give, to the repository in this folder.
    fn project_ids(&self, _folder: &Path) -> Vec<String> {
        Vec::new()
    }

    /// Makes the agent list and continue the sessions in their new directories. Adds no step for one that is right.
    /// Each relocation begins a chain.
    fn relocate(&self, relocations: &[Relocation<'_>], scene: &Scene<'_>, plan: &mut Plan) -> Result<()>;

    /// Everything wrong with [`Scene::sessions`] and [`Scene::places`], but for a missing directory.
    fn diagnose(&self, scene: &Scene<'_>) -> Vec<Diagnosis>;

    /// At least those of [`Self::diagnose`] that are about a session's project. `relink` waits for it, so it reads
    /// no more transcripts than it must.
    fn misfiled(&self, scene: &Scene<'_>) -> Vec<Diagnosis> {
        self.diagnose(scene)
    }

    /// Plans the [`Cure::Mend`] of these.
    fn mend(&self, diagnoses: &[Diagnosis], scene: &Scene<'_>, plan: &mut Plan) -> Result<()>;

    /// The sessions that its prompt history or the like says were held in such a folder, whether or not they are stored.
    fn traced_to(&self, _is_meant: &dyn Fn(&Path) -> bool, _: &Scene<'_>) -> Vec<Stored> {
        Vec::new()
    }

    /// Removes these copies, among which are their sub-agent runs. If the plan erases, so go all their traces, and a
    /// note names each place that is left. It never breaks another session, and copes with a part being gone already.
    fn remove(&self, sessions: &[Stored], scene: &Scene<'_>, plan: &mut Plan) -> Result<()>;
}
