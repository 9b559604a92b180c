//! Finding out where each lost project went.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::guessing::{Guesser, shared_ending};
use super::losses::{Cause, Chat, Loss, Losses, Source, Trace};
use super::matching::{Lead, Matcher};
use super::moves::{Move, Purpose};
use crate::index::World;
use crate::paths;
use crate::project::identity::Known;
use crate::project::walk::{Folder, HOME_REACH, Walk};

const MOST_GUESSES: usize = 3;
/// How many chats are read for the files that they touched.
const SAMPLED_CHATS: usize = 3;

/// A project whose chats have lost it.
#[derive(Debug, Clone)]
pub struct LostProject {
    pub old: PathBuf,
    /// One certain lead, or the best guesses, or none.
    pub leads: Vec<Lead>,
    pub(crate) cause: Cause,
    pub(crate) chats: Vec<Chat>,
    /// The directories in it that were checkouts of their own, and so are no mere sub-folders.
    checkouts: Vec<PathBuf>,
}

impl LostProject {
    pub fn is_certain(&self) -> bool {
        self.leads.iter().any(|lead| lead.is_certain)
    }

    pub fn sessions(&self) -> usize {
        self.chats.len()
    }

    /// A chat whose sub-folder is no longer in the checkout goes to the nearest folder that is.
    pub fn moved(&self, lead: &Lead) -> Move {
        let mut moved = Move::new(Purpose::Relink, &lead.old, &lead.new);
        let is_checkout = lead.new.join(".git").exists();
        for chat in &self.chats {
            let must_exist = is_checkout && !self.checkouts.contains(&chat.dir);
            moved.add(chat, must_exist);
        }
        moved
    }
}

pub struct Search<'a> {
    pub world: &'a World,
    /// Newest first.
    pub chats: &'a [Chat],
    pub known: &'a [Known],
    pub files_of: &'a dyn Fn(&Chat) -> BTreeSet<PathBuf>,
}

impl Search<'_> {
    pub fn lost_projects(&self) -> Vec<LostProject> {
        let losses = Losses::among(self.chats, self.known);
        if losses.all.is_empty() {
            return Vec::new();
        }
        let (folders, home) = (self.folders(&losses), paths::resolved(&self.world.roots.home));
        let matcher = self.matcher(&folders);
        let (leads, guesser) = (matcher.leads(&losses.traces), Guesser::new(&folders, &home));
        let mut projects = Vec::<LostProject>::new();
        for loss in &losses.all {
            let traces = || loss.traces.iter().map(|&number| &losses.traces[number]);
            let identified = leads_for(loss, &losses.traces, &leads);
            let top = traces().find(|trace| trace.is_checkout).map_or(loss.dir, |trace| trace.path);
            let mut leads = match (loss.cause, certain(loss.dir, &identified)) {
                (Cause::Linked, _) => vec![through_link(loss.dir)],
                (Cause::Replaced, lead) => match lead.filter(|lead| has_left(loss.dir, lead)) {
                    Some(lead) => vec![lead.clone()],
                    None => continue,
                },
                (Cause::Gone, Some(lead)) => vec![lead.clone()],
                (Cause::Gone, None) if !identified.is_empty() => identified,
                (Cause::Gone, None) => {
                    let files = loss.chats.iter().take(SAMPLED_CHATS).flat_map(|chat| (self.files_of)(chat));
                    let was_beside = |folder: &Folder| traces().any(|trace| matcher.were_side_by_side(trace, folder));
                    let mut guesses = named_by_agents(loss, top);
                    guesses.extend(guesser.guesses(top, &files.collect::<Vec<_>>(), was_beside));
                    guesses
                }
            };
            leads.retain(|lead| !lead.follow(loss.dir).is_some_and(|dir| self.world.gate.excludes_dir(&dir)));
            let mut seen = BTreeSet::new();
            leads.retain(|lead| seen.insert(lead.follow(loss.dir)));
            leads.truncate(MOST_GUESSES);
            if leads.is_empty() && loss.cause != Cause::Gone {
                continue;
            }
            let number = projects.iter().rposition(|project| project.takes_in(loss, &leads)).unwrap_or_else(|| {
                let old = leads.first().map_or(top, |lead| &lead.old).to_owned();
                projects.push(LostProject { old, leads, cause: loss.cause, chats: Vec::new(), checkouts: Vec::new() });
                projects.len() - 1
            });
            let is_checkout = |trace: &Trace<'_>| trace.is_checkout && trace.source != Source::RecordedBelow;
            let project = &mut projects[number];
            project
                .checkouts
                .extend(traces().find(|it| is_checkout(it) && it.path != project.old).map(|_| loss.dir.into()));
            project.chats.extend(loss.chats.iter().map(|&chat| chat.clone()));
        }
        // What has taken a path can only move in once the path is cleared.
        projects.sort_by_key(|project| project.cause != Cause::Replaced);
        projects
    }

    fn matcher<'a>(&'a self, folders: &'a [Folder]) -> Matcher<'a> {
        Matcher { folders, known: self.known, chats: self.chats }
    }

    /// The home is walked only if a nearer look leaves something unexplained.
    fn folders(&self, losses: &Losses<'_>) -> Vec<Folder> {
        let (roots, mut walk) = (&self.world.roots, Walk::new(&self.world.gate));
        let others = self.chats.iter().flat_map(|chat| &chat.clues.other_folders);
        let named = self.known.iter().map(|folder| &folder.path).chain(others).map(PathBuf::as_path);
        named.chain(roots.cwd.ancestors()).collect::<BTreeSet<_>>().into_iter().for_each(|it| walk.add(it, 0));

        let around_old = losses.all.iter().filter_map(|loss| loss.dir.ancestors().skip(1).find(|it| it.is_dir()));
        let mut starts = BTreeSet::new();
        for near in around_old.chain([&*roots.cwd]) {
            // Above the home lie the system and other people's homes.
            let is_wide = |folder: &Path| roots.home.starts_with(folder) || folder.parent().is_none();
            starts.insert((near, if is_wide(near) { 1 } else { 3 }));
            starts.extend(near.parent().filter(|parent| !is_wide(parent)).map(|parent| (parent, 2)));
        }
        starts.into_iter().for_each(|(start, reach)| walk.add(start, reach));

        let is_found = |loss: &Loss<'_>| {
            let nearest = loss.traces.first().map(|&number| &losses.traces[number]);
            loss.cause == Cause::Linked || nearest.is_some_and(|it| !self.matcher(&walk.found).by_mark(it).is_empty())
        };
        if !losses.all.iter().all(is_found) {
            walk.add(&roots.home, HOME_REACH);
        }
        walk.found
    }
}

impl LostProject {
    /// Whether these chats are in a sub-folder of it, and share its fate.
    fn takes_in(&self, loss: &Loss<'_>, leads: &[Lead]) -> bool {
        let is_within = loss.dir.starts_with(&self.old) && self.leads.iter().all(|it| loss.dir.starts_with(&it.old));
        let fits = |lead: &Lead| lead.follow(loss.dir).is_some_and(|dir| dir.is_dir());
        is_within
            && match (self.leads.first(), leads.first()) {
                (Some(own), Some(lead)) if own.is_certain || lead.is_certain => own == lead,
                (Some(own), Some(lead)) => own == lead || fits(own),
                (own, None) => own.is_none_or(|own| !own.is_certain),
                (None, Some(_)) => false,
            }
    }
}

/// The leads of its own traces, nearest first, and then those from what agents recorded of a checkout around it.
fn leads_for(loss: &Loss<'_>, traces: &[Trace<'_>], leads: &[Vec<Lead>]) -> Vec<Lead> {
    let mut found = Vec::new();
    for &number in &loss.traces {
        let mut own = leads[number].clone();
        own.sort_by_key(|lead| Reverse((shared_ending(&lead.old, &lead.new), lead.old.parent() == lead.new.parent())));
        found.extend(own);
    }
    let knows_repository = loss.traces.iter().any(|&number| traces[number].has_git_identity());
    for (trace, leads) in traces.iter().zip(leads).filter(|(trace, _)| trace.source != Source::Remembered) {
        for lead in leads {
            let Some(dir) = lead.follow(loss.dir) else { continue };
            let belongs = match knows_repository {
                true => found.iter().any(|own| own.new == lead.new),
                // A top that was only inferred may be too high, and have other projects below it.
                false => lead.old == trace.path || dir.is_dir(),
            };
            if belongs && !found.contains(lead) {
                found.push(lead.clone());
            }
        }
    }
    found
}

fn named_by_agents(loss: &Loss<'_>, top: &Path) -> Vec<Lead> {
    let named: BTreeSet<_> = loss.chats.iter().flat_map(|chat| &chat.clues.other_folders).collect();
    let there = named.into_iter().filter(|folder| folder.is_dir() && !top.starts_with(folder));
    there
        .map(|folder| Lead::guess(top, &paths::resolved(folder), "a folder that the agent has recorded for it"))
        .collect()
}

/// The nearest certain lead says where the directory is. The highest that agrees with it names the project.
fn certain<'a>(dir: &Path, leads: &'a [Lead]) -> Option<&'a Lead> {
    let certain = || leads.iter().filter(|lead| lead.is_certain);
    let target = certain().next()?.follow(dir);
    certain().filter(|lead| lead.follow(dir) == target).min_by_key(|lead| lead.old.iter().count())
}

/// Where the original was only set aside and a copy put in its place, the chats stay with the copy.
fn has_left(dir: &Path, lead: &Lead) -> bool {
    let names = || lead.new.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let is_checkout = lead.new.join(".git").exists();
    let is_copied = !is_checkout && names().next().is_some() && names().all(|name| lead.old.join(name).exists());
    !is_copied && lead.follow(dir).is_some_and(|there| there != dir && there.is_dir())
}

fn through_link(dir: &Path) -> Lead {
    let link = dir.ancestors().find(|above| above.is_symlink()).unwrap_or(dir);
    Lead { is_certain: true, ..Lead::guess(link, &paths::resolved(link), "where the link leads") }
}
