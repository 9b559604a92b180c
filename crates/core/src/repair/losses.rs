//! Which sessions have lost their folder, and what is known of it.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use jiff::Timestamp;

use crate::agents::Agent;
use crate::agents::upkeep::Clues;
use crate::paths;
use crate::project::git;
use crate::project::identity::{Known, Mark};

/// A conversation with a directory. Its sub-agent runs and its other copies go where it goes.
#[derive(Debug, Clone)]
pub struct Chat {
    pub agent: &'static dyn Agent,
    pub id: String,
    pub dir: PathBuf,
    pub updated_at: Timestamp,
    /// When one of our operations last changed it. Its directory may be younger than its last turn.
    pub changed_at: Option<Timestamp>,
    pub clues: Clues,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Gone,
    /// Another folder has taken the path.
    Replaced,
    /// The path has become a link, and agents go by where it leads.
    Linked,
}

/// The chats of one directory.
pub struct Loss<'a> {
    pub dir: &'a Path,
    pub cause: Cause,
    pub chats: Vec<&'a Chat>,
    /// Into [`Losses::traces`]: for the directory and the folders above it, nearest first.
    pub traces: Vec<usize>,
}

/// What is known of a folder that is no longer at its path.
#[derive(Debug)]
pub struct Trace<'a> {
    pub path: &'a Path,
    pub source: Source,
    pub mark: Option<Mark>,
    pub is_checkout: bool,
    pub origin: Option<String>,
    pub commit: Option<&'a str>,
    pub project_id: Option<(&'static dyn Agent, &'a str)>,
    /// The latest time at which it is known to have been there.
    pub last_seen: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Remembered,
    /// An agent recorded the top of the checkout.
    Recorded,
    /// An agent recorded the repository, but not how far above the path its top was.
    RecordedBelow,
}

#[derive(Default)]
pub struct Losses<'a> {
    /// Those above come first.
    pub all: Vec<Loss<'a>>,
    pub traces: Vec<Trace<'a>>,
}

/// A folder that we may not look into is not gone.
pub fn is_gone(dir: &Path) -> bool {
    dir.metadata().map_or_else(|error| error.kind() != ErrorKind::PermissionDenied, |metadata| !metadata.is_dir())
}

impl<'a> Losses<'a> {
    /// Takes the chats newest first, and the folders in the order in which they were seen.
    pub fn among(chats: &'a [Chat], known: &'a [Known]) -> Self {
        let mut by_path = HashMap::<&Path, Vec<usize>>::default();
        known.iter().enumerate().for_each(|(number, folder)| by_path.entry(&folder.path).or_default().push(number));
        let mut by_dir = BTreeMap::<&Path, Vec<&Chat>>::new();
        chats.iter().for_each(|chat| by_dir.entry(&chat.dir).or_default().push(chat));

        let (mut losses, mut numbers) = (Self::default(), HashMap::default());
        for (dir, chats) in by_dir {
            let at = |path: &Path| by_path.get(path).map_or(&[][..], Vec::as_slice);
            let cause = match is_gone(dir) {
                true => Cause::Gone,
                false if at(dir).iter().any(|&it| known[it].was_direct) && paths::resolved(dir) != dir => {
                    losses.all.push(Loss { dir, cause: Cause::Linked, chats, traces: Vec::new() });
                    continue;
                }
                false if at(dir).len() > 1 => Cause::Replaced,
                false => continue,
            };
            let levels: Vec<_> = dir.ancestors().map(|path| (at(path), is_gone(path))).collect();
            let mut by_folders = BTreeMap::<Vec<usize>, Vec<&Chat>>::new();
            for chat in chats {
                let left = levels.iter().flat_map(|&(folders, is_gone)| left_behind(chat, folders, is_gone, known));
                let left: Vec<_> = left.copied().collect();
                if cause == Cause::Gone || left.first().is_some_and(|&nearest| known[nearest].path == dir) {
                    by_folders.entry(left).or_default().push(chat);
                }
            }
            for (folders, chats) in by_folders {
                let mut number = |it| *numbers.entry(it).or_insert_with(|| losses.add(Trace::remembered(&known[it])));
                let traces = folders.into_iter().map(&mut number).collect();
                losses.push(Loss { dir, cause, chats, traces });
            }
        }
        losses
    }

    fn add(&mut self, trace: Trace<'a>) -> usize {
        self.traces.push(trace);
        self.traces.len() - 1
    }

    /// Turns to what the agents recorded where we remember no checkout.
    fn push(&mut self, mut loss: Loss<'a>) {
        if loss.cause == Cause::Gone
            && !loss.traces.iter().any(|&number| self.traces[number].is_checkout)
            && let Some(trace) = Trace::recorded(&loss)
        {
            loss.traces.push(self.add(trace));
        }
        for &number in &loss.traces {
            let last_seen = &mut self.traces[number].last_seen;
            *last_seen = loss.chats.iter().map(|chat| chat.updated_at).fold(*last_seen, Ord::max);
        }
        self.all.push(loss);
    }
}

/// Of the folders that one path has had, those that are no longer there and that the chat can have been held in.
fn left_behind<'a>(chat: &Chat, folders: &'a [usize], is_gone: bool, known: &[Known]) -> &'a [usize] {
    let was_held_before = |pair: &[usize]| {
        let (folder, next) = (&known[pair[0]], &known[pair[1]]);
        let was_put_there = chat.changed_at.is_some_and(|at| at.as_second() >= next.first_seen.as_second());
        !was_put_there && chat.updated_at <= next.mark.map_or(folder.last_seen, |it| it.born.max(folder.last_seen))
    };
    let newest = folders.len().saturating_sub(1);
    &folders
        [folders.windows(2).position(was_held_before).unwrap_or(newest)..if is_gone { folders.len() } else { newest }]
}

impl<'a> Trace<'a> {
    fn remembered(folder: &'a Known) -> Self {
        let is_checkout = folder.depth == Some(0);
        Self {
            path: &folder.path,
            source: Source::Remembered,
            mark: folder.mark,
            is_checkout,
            origin: folder.origin.clone().filter(|_| is_checkout),
            commit: folder.commit.as_deref().filter(|_| is_checkout),
            project_id: None,
            last_seen: folder.last_seen,
        }
    }

    fn recorded(loss: &Loss<'a>) -> Option<Self> {
        let clues = || loss.chats.iter().map(|chat| &chat.clues);
        let root = clues().find_map(|clues| clues.root.as_deref().filter(|root| loss.dir.starts_with(root)));
        let trace = Self {
            path: root.unwrap_or(loss.dir),
            source: if root.is_some() { Source::Recorded } else { Source::RecordedBelow },
            mark: None,
            is_checkout: true,
            origin: clues().find_map(|clues| git::normalised_origin(clues.origin_url.as_deref()?)),
            commit: clues().find_map(|clues| clues.commit.as_deref()),
            project_id: loss.chats.iter().find_map(|chat| Some((chat.agent, chat.clues.project_id.as_deref()?))),
            last_seen: Timestamp::MIN,
        };
        (trace.has_git_identity() && is_gone(trace.path)).then_some(trace)
    }

    pub fn has_git_identity(&self) -> bool {
        self.origin.is_some() || self.commit.is_some() || self.project_id.is_some()
    }
}
