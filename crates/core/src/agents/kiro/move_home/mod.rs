//! Moving Kiro's sessions from one home to another. See `docs/move-home.md`.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::gateway::Gateway;
use super::homes::{self, Moves};
use super::{HOME_VARIABLE, Kiro, current_home, default_home, is_ignored, profiles};
use crate::agents::upkeep::{OpenSession, Scene, Stored};
use crate::agents::{Agent, Place};
use crate::change::{ChangeError, Plan, Result};
use crate::roots::Roots;

pub(super) mod links;
mod mover;

pub use links::Link;
use mover::Mover;

pub(crate) const AGENT: &dyn Agent = &Kiro;

#[derive(Debug, Clone, Default)]
pub struct MoveOptions {
    pub from: Option<PathBuf>,
    pub to: Option<PathBuf>,
    pub remove_source: bool,
    pub keep_both: bool,
}

#[derive(Debug)]
pub struct HomeMove {
    pub from: PathBuf,
    pub to: PathBuf,
    pub plan: Plan,
    /// Without those that an earlier run finished.
    pub sessions: Vec<MovedSession>,
    /// What KiroCrew has dropped and could have back. The plan restores none until [`Self::restore`].
    pub links: Vec<Link>,
    /// What is left to do about `KIRO_HOME`.
    pub advice: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct MovedSession {
    pub full_id: String,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// In the source, and in the destination.
    #[serde(skip)]
    pub(crate) copies: [Stored; 2],
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Outcome {
    Moved,
    /// The destination had the start of it.
    Completed,
    /// The destination had all of it, or more.
    AlreadyThere,
    KeptBoth {
        new_id: String,
    },
    /// Only what an earlier move left in the source is removed.
    SourceRemoved,
    Diverged(Parting),
    /// Both stay as they are.
    Left {
        reason: &'static str,
    },
}

/// Where two copies of a session part.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Parting {
    /// Of the journals. `None` if they are equal, and only the metadata differs.
    pub line: Option<usize>,
    pub turn: Option<usize>,
    /// That turn's prompt on each side, unless the session is excluded.
    pub source_prompt: Option<String>,
    pub destination_prompt: Option<String>,
}

impl Outcome {
    pub fn needs_the_user(&self) -> bool {
        matches!(self, Self::Diverged(_) | Self::Left { .. })
    }

    fn words(&self) -> Option<String> {
        Some(match self {
            Self::Moved => "move it".into(),
            Self::Completed => "replace the shorter copy that is there".into(),
            Self::AlreadyThere => "it is there already, so retire the source".into(),
            Self::KeptBoth { new_id } => format!("the copies differ, so bring the source's in as {new_id}"),
            Self::SourceRemoved => "remove what is left in the source".into(),
            Self::Diverged(_) | Self::Left { .. } => return None,
        })
    }
}

impl HomeMove {
    /// `remembered` are the places that `KIRO_HOME` once named.
    pub(crate) fn new(options: &MoveOptions, remembered: &[Place], scene: &Scene<'_>) -> Result<Self> {
        let roots = scene.roots;
        let to = options.to.as_ref().map_or_else(|| default_home(roots), |to| roots.absolute(to));
        let from = source(options, &to, remembered, roots)?;
        let [shown_from, shown_to] = [&from, &to].map(|home| roots.abbreviated(home).display().to_string());
        let mut plan = Plan::new(format!("move Kiro's sessions from {shown_from} to {shown_to}"));
        let moves = Moves::load(roots, &plan)?;
        let earlier = moves.out_of(&from, roots);
        if homes::is_same(&from, &to) {
            return Err(ChangeError::Refused(format!("{shown_from} and {shown_to} hold the very same sessions")));
        } else if is_ignored(&to, roots) {
            return Err(ChangeError::Refused(format!(
                "Kiro does not take {shown_to} for its home; name a folder of its own"
            )));
        } else if earlier.is_none() && !from.join("sessions").is_dir() {
            return Err(ChangeError::Refused(format!("{shown_from} is not a Kiro home: it has no `sessions` folder")));
        }
        let gateways = Gateway::all(roots);
        gateways.iter().try_for_each(|gateway| gateway.keep_stopped(&mut plan))?;
        let sessions = Mover::new([&from, &to], options, earlier.unwrap_or_default(), &mut plan)?.run(scene)?;
        for session in &sessions {
            if let Some(words) = session.outcome.words() {
                plan.lines.push(format!("{}: {words}", session.full_id));
                plan.subjects.extend(session.copies.iter().map(|copy| copy.subject(AGENT)));
            }
        }
        let links = links::dropped(&to, roots, &mut plan)?;
        links::note_unknown(&sessions, &gateways, &mut plan)?;
        let advice = advice(&from, &to, !gateways.is_empty(), roots);
        Ok(Self { from, to, plan, sessions, links, advice })
    }

    /// The source need not be a home that the index reads, so applying the plan would not find these.
    pub(crate) fn open_sessions(&self, scene: &Scene<'_>) -> Vec<OpenSession> {
        let changing = self.sessions.iter().filter(|session| !session.outcome.needs_the_user());
        AGENT.upkeep().open_now(&Vec::from_iter(changing.flat_map(|session| session.copies.clone())), scene)
    }

    /// Adds these of [`Self::links`] to the plan.
    pub fn restore(&mut self, chosen: &[Link], roots: &Roots) -> Result<()> {
        if self.plan.is_empty() && !chosen.is_empty() {
            self.plan.summary = "restore KiroCrew's links".into();
        }
        self.links.retain(|link| !chosen.contains(link));
        chosen.iter().try_for_each(|link| link.restore(roots, &mut self.plan))
    }
}

fn source(options: &MoveOptions, to: &Path, remembered: &[Place], roots: &Roots) -> Result<PathBuf> {
    let current = Some(current_home(roots)).filter(|home| !homes::is_same(home, to));
    if let Some(from) = options.from.as_ref().map(|from| roots.absolute(from)).or(current) {
        return Ok(from);
    }
    let mut known = homes::known(remembered, roots);
    known.retain(|home| !homes::is_same(home, to));
    let sessions = |home: &Path| homes::sessions(home).unwrap_or_default();
    let in_use: Vec<_> = known.iter().filter(|home| sessions(home).iter().any(|it| it.metadata().exists())).collect();
    let with_leftovers: Vec<_> = known.iter().filter(|home| !sessions(home).is_empty()).collect();
    let emptied = Moves::load(roots, &Plan::default())?.sources_of(to, roots);
    match &(if in_use.is_empty() { with_leftovers } else { in_use })[..] {
        [only] => Ok(only.to_path_buf()),
        [] => emptied.into_iter().chain(known.first().cloned()).next().ok_or_else(|| {
            ChangeError::Refused(format!("{HOME_VARIABLE} names no other home, and none is known. Name it with --from"))
        }),
        several => {
            let names: Vec<_> = several.iter().map(|home| roots.abbreviated(home).display().to_string()).collect();
            Err(ChangeError::Refused(format!(
                "several homes hold sessions: {}. Name one with --from",
                names.join(", ")
            )))
        }
    }
}

fn advice(from: &Path, to: &Path, has_crew: bool, roots: &Roots) -> Vec<String> {
    let shown = |path: &Path| roots.abbreviated(path).display().to_string();
    let is_default = homes::is_same(to, &default_home(roots));
    let mut setting = profiles::assignments(roots);
    setting.retain(|it| !it.is_commented_out && it.home.as_ref().is_none_or(|home| !homes::is_same(home, to)));
    let line = |it: &profiles::Assignment| {
        let what = if is_default { "remove it".to_owned() } else { format!("change it to {}", shown(to)) };
        format!("Line {} of {} sets {HOME_VARIABLE}: {what}.", it.line, shown(&it.file))
    };
    let mut advice: Vec<_> = setting.iter().map(line).collect();
    advice.push(match (homes::is_same(&current_home(roots), to), is_default) {
        (false, true) => format!("Unset {HOME_VARIABLE}, in open shells too, so that Kiro looks in {}.", shown(to)),
        (false, false) => {
            format!("Set {HOME_VARIABLE} to {}, in open shells too, so that Kiro looks there.", shown(to))
        }
        (true, true) => format!("Leave {HOME_VARIABLE} unset, and Kiro looks in {}.", shown(to)),
        (true, false) => format!("Keep {HOME_VARIABLE} set to {}.", shown(to)),
    });
    if has_crew {
        advice.push(format!("Start KiroCrew only once its own {HOME_VARIABLE}, which a service may set, agrees."));
    }
    let own: Vec<_> =
        ["settings", "agents", "steering", "skills"].into_iter().filter(|it| from.join(it).exists()).collect();
    if !own.is_empty() {
        advice.push(format!("Only sessions are moved. {} still holds: {}.", shown(from), own.join(", ")));
    }
    advice
}
