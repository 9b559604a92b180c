//! What `doctor` reports.

use std::path::PathBuf;

use super::losses::Cause;
use super::whereabouts::LostProject;
use crate::agents::Agent;
use crate::agents::upkeep::{Cure, Diagnosis, FindingKind};
use crate::problem::{Problem, ProblemKind};
use crate::roots::Roots;

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub kind: FindingKind,
    pub agent: Option<&'static dyn Agent>,
    pub full_id: Option<String>,
    /// The same for all sessions that share a cause.
    pub message: String,
    pub fix: Fix,
}

/// A front words the command.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Fix {
    /// `doctor --fix`.
    Mend,
    /// `relink`, which is certain of it.
    Relink,
    /// `relink --old --new`, with our best guess if there is one.
    RelinkByHand {
        old: PathBuf,
        new: Option<PathBuf>,
    },
    Advice(String),
}

impl Fix {
    pub fn is_certain(&self) -> bool {
        matches!(self, Self::Mend | Self::Relink)
    }
}

impl Finding {
    pub(crate) fn diagnosed(agent: &'static dyn Agent, diagnosis: &Diagnosis) -> Self {
        let fix = match &diagnosis.cure {
            Cure::Mend(_) => Fix::Mend,
            Cure::Relink => Fix::Relink,
            Cure::Advice(advice) => Fix::Advice(advice.clone()),
        };
        let full_id = diagnosis.session.as_ref().map(|session| session.id.clone());
        Self { kind: diagnosis.kind, agent: Some(agent), full_id, message: diagnosis.message.clone(), fix }
    }

    pub(crate) fn skipped(agent: Option<&'static dyn Agent>, id: Option<&str>, problem: &Problem) -> Self {
        let (kind, advice) = match problem.kind {
            ProblemKind::Damaged => (FindingKind::Damaged, "put the file back from a backup, if you have one"),
            ProblemKind::UnknownLayout => (FindingKind::Unreadable, "update rethread"),
            ProblemKind::Unsupported => (FindingKind::Unreadable, "open them in their own agent"),
            ProblemKind::Unreadable => {
                (FindingKind::Unreadable, "give yourself the right to read it, or close the program that locks it")
            }
            ProblemKind::Absent => (
                FindingKind::Unreadable,
                "mount its drive; if it is gone for good, run `rethread enrich --local --rebuild`",
            ),
        };
        let message = problem.to_string();
        Self { kind, agent, full_id: id.map(str::to_owned), message, fix: Fix::Advice(advice.to_owned()) }
    }
}

const MOST_GUESSES: usize = 3;

impl LostProject {
    /// One for each of its chats.
    pub(crate) fn findings(&self, roots: &Roots) -> impl Iterator<Item = Finding> {
        let (kind, what) = match self.cause {
            Cause::Gone => (FindingKind::MissingDirectory, "is gone"),
            Cause::Replaced => (FindingKind::WrongProject, "is another folder now"),
            Cause::Linked => (FindingKind::WrongProject, "has become a link"),
        };
        let whereabouts = self.leads.first().map_or("it was not found elsewhere".to_owned(), |lead| {
            let verb = if lead.is_certain { "is" } else { "may be" };
            let named = self.leads.iter().take(if lead.is_certain { 1 } else { MOST_GUESSES });
            let places = named.map(|lead| format!("{} ({})", roots.abbreviated(&lead.new).display(), lead.reason));
            format!("the project {verb} in {}", places.collect::<Vec<_>>().join(" or "))
        });
        let message = format!("{} {what}; {whereabouts}", roots.abbreviated(&self.old).display());
        let fix = match self.leads.first() {
            Some(lead) if lead.is_certain => Fix::Relink,
            lead => Fix::RelinkByHand { old: self.old.clone(), new: lead.map(|lead| lead.new.clone()) },
        };
        self.chats.iter().map(move |chat| Finding {
            kind,
            agent: Some(chat.agent),
            full_id: Some(chat.id.clone()),
            message: message.clone(),
            fix: fix.clone(),
        })
    }
}
