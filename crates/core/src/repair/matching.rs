//! Recognising a lost folder by its identity, and deciding whether that is certain.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rayon::prelude::*;

use super::losses::{Chat, Source, Trace, is_gone};
use crate::project::git::Checkout;
use crate::project::identity::Known;
use crate::project::walk::Folder;

/// Where a folder may have gone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lead {
    pub old: PathBuf,
    pub new: PathBuf,
    /// Completes "it is …".
    pub reason: &'static str,
    pub is_certain: bool,
}

const SAME_FOLDER: &str = "the same folder";
const ONE_OF_SEVERAL: &str = "one of several checkouts of that repository";

impl Lead {
    pub fn guess(old: &Path, new: &Path, reason: &'static str) -> Self {
        Self { old: old.to_owned(), new: new.to_owned(), reason, is_certain: false }
    }

    /// The counterpart of a directory at or below the old folder.
    pub fn follow(&self, dir: &Path) -> Option<PathBuf> {
        Some(self.new.components().chain(dir.strip_prefix(&self.old).ok()?.components()).collect())
    }
}

pub struct Matcher<'a> {
    pub folders: &'a [Folder],
    pub known: &'a [Known],
    pub chats: &'a [Chat],
}

#[derive(Clone, Copy, PartialEq)]
enum Kinship {
    Same,
    /// A fork, or a project from the same template.
    OtherOrigin,
}

impl Matcher<'_> {
    /// For each trace: one certain lead, or any number of guesses.
    pub fn leads(&self, traces: &[Trace<'_>]) -> Vec<Vec<Lead>> {
        let mut leads: Vec<_> = traces.iter().map(|trace| self.by_mark(trace)).collect();
        let is_open = |&(number, trace): &(usize, &Trace<'_>)| leads[number].is_empty() && trace.has_git_identity();
        let open: Vec<_> = traces.iter().enumerate().filter(is_open).collect();
        let checkouts = self.folders.par_iter().filter(|folder| folder.is_checkout && !open.is_empty());
        let kin: Vec<_> = checkouts.flat_map_iter(|folder| kin_of(folder, &open)).collect();
        for &(number, trace) in &open {
            let own: Vec<_> = kin.iter().filter(|(of, ..)| *of == number).collect();
            let alike = own.iter().filter(|(.., kinship)| *kinship == Kinship::Same).count();
            let lead = |&&(_, folder, kinship): &&(usize, &Folder, Kinship)| self.by_git(trace, folder, kinship, alike);
            leads[number] = own.iter().map(lead).filter(|lead| lead.old != lead.new).collect();
            if let Some(certain) = leads[number].iter().find(|lead| lead.is_certain) {
                leads[number] = vec![certain.clone()];
            }
        }
        doubt_rivals(&mut leads);
        leads
    }

    pub fn by_mark(&self, trace: &Trace<'_>) -> Vec<Lead> {
        let same = self.folders.iter().filter(|folder| trace.mark.is_some() && folder.mark == trace.mark);
        let mut leads: Vec<_> = same.map(|folder| Lead::guess(trace.path, &folder.path, SAME_FOLDER)).collect();
        // A snapshot or a second mount shows one folder in two places.
        if let [only] = &mut leads[..] {
            only.is_certain = true;
        }
        leads
    }

    fn by_git(&self, trace: &Trace<'_>, folder: &Folder, kinship: Kinship, alike: usize) -> Lead {
        let old = if trace.source == Source::RecordedBelow { likely_top(trace.path, &folder.path) } else { trace.path };
        let is_mounted = || old.parent().and_then(|parent| parent.read_dir().ok()?.next()).is_some();
        let doubt = match kinship {
            Kinship::OtherOrigin => Some("a repository with the same history but another origin"),
            Kinship::Same if alike > 1 => Some(ONE_OF_SEVERAL),
            Kinship::Same if self.were_side_by_side(trace, folder) => Some("another checkout of that repository"),
            Kinship::Same if !is_mounted() => Some("the same repository, but the old drive may only be unmounted"),
            Kinship::Same => None,
        };
        Lead { is_certain: doubt.is_none(), ..Lead::guess(old, &folder.path, doubt.unwrap_or("the same repository")) }
    }

    /// Whether the folder was already there while the lost one still was.
    pub fn were_side_by_side(&self, trace: &Trace<'_>, folder: &Folder) -> bool {
        // A move keeps the birth time, so it tells only where we know that this is another folder.
        let born = folder.mark.filter(|_| trace.mark.is_some()).map(|mark| mark.born);
        let seen = self.known.iter().filter(|known| known.path == folder.path && known.mark == folder.mark);
        let used = self.chats.iter().filter(|chat| chat.changed_at.is_none() && chat.dir.starts_with(&folder.path));
        let mut times = born.into_iter().chain(seen.map(|it| it.first_seen)).chain(used.map(|chat| chat.updated_at));
        trace.path.starts_with(&folder.path) || times.any(|time| time <= trace.last_seen)
    }
}

/// The traces that this checkout has something in common with.
fn kin_of<'a>(folder: &'a Folder, traces: &[(usize, &Trace<'_>)]) -> Vec<(usize, &'a Folder, Kinship)> {
    let Some(checkout) = Checkout::at(&folder.path) else { return Vec::new() };
    let (origin, mut project_ids) = (checkout.origin(), HashMap::default());
    let mut kinship = |trace: &Trace<'_>| {
        let same_origin = trace.origin.as_ref().zip(origin.as_ref()).map(|(then, now)| then == now);
        let is_kin = same_origin == Some(true)
            || trace.commit.is_some_and(|commit| checkout.has_commit(commit))
            || trace.project_id.is_some_and(|(agent, id)| {
                let ids = project_ids.entry(agent.name()).or_insert_with(|| agent.upkeep().project_ids(&folder.path));
                ids.iter().any(|own| own == id)
            });
        is_kin.then_some(if same_origin == Some(false) { Kinship::OtherOrigin } else { Kinship::Same })
    };
    traces.iter().filter_map(|(number, trace)| Some((*number, folder, kinship(trace)?))).collect()
}

/// Which of the missing folders at or above `dir` was the top of this checkout: one of its name, else the highest
/// below which the rest of the path fits.
fn likely_top<'a>(dir: &'a Path, checkout: &Path) -> &'a Path {
    let missing: Vec<_> = dir.ancestors().take_while(|above| is_gone(above)).collect();
    let fits = |top: &&&Path| dir.strip_prefix(top).is_ok_and(|rest| checkout.join(rest).is_dir());
    let namesake = missing.iter().rev().filter(fits).find(|top| top.file_name() == checkout.file_name());
    namesake.or_else(|| missing.iter().rfind(fits)).unwrap_or(&dir)
}

/// Where two lost folders lead to one checkout, they may have been two clones.
fn doubt_rivals(leads: &mut [Vec<Lead>]) {
    let certain: Vec<_> = leads.iter().flatten().filter(|lead| lead.is_certain).cloned().collect();
    for lead in leads.iter_mut().flatten().filter(|lead| lead.is_certain && lead.reason != SAME_FOLDER) {
        if certain.iter().any(|other| other.new == lead.new && !lead.old.starts_with(&other.old)) {
            (lead.is_certain, lead.reason) = (false, "the same repository, which was in another lost folder too");
        }
    }
}
