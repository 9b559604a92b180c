//! Moving each session, in an order that leaves a whole copy of it in one home or the other at every moment.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde_json::Value;

use super::super::bucket::{self, Listings};
use super::super::homes::{self, Moves};
use super::super::session_files::{LEASES, SessionFiles, SideFiles, Standing};
use super::super::v2;
use super::links::SMALLEST_JOURNAL;
use super::{MoveOptions, MovedSession, Outcome, Parting};
use crate::agents::logs;
use crate::agents::upkeep::Scene;
use crate::change::{ChangeError, Plan, Result, Sharing, json_like};
use crate::paths;
use crate::read::files::Stamp;

pub struct Mover<'a> {
    from: &'a Path,
    to: &'a Path,
    options: &'a MoveOptions,
    /// The ids that an earlier run moved out of the source.
    earlier: BTreeSet<&'a str>,
    /// The V3 sessions with messages that the destination has, by id.
    folders_there: BTreeMap<String, SessionFiles>,
    sides: SideFiles,
    listings: Listings,
    /// Each id that is moved, and whether the destination lacked its files.
    arrivals: Vec<(String, bool)>,
    plan: &'a mut Plan,
}

/// One session and where it goes.
struct Passage<'a> {
    source: &'a SessionFiles,
    target: SessionFiles,
    /// The source's, as the target would have it. `None` once the source is retired.
    metadata: Option<Vec<u8>>,
}

impl<'a> Mover<'a> {
    pub fn new(
        [from, to]: [&'a Path; 2],
        options: &'a MoveOptions,
        earlier: BTreeSet<&'a str>,
        plan: &'a mut Plan,
    ) -> Result<Self> {
        let there = homes::sessions(to)?.into_iter().filter(|files| files.bucket.is_some() && files.journal().exists());
        let folders_there = there.map(|files| (files.id.clone(), files)).collect();
        let (sides, listings, arrivals) = Default::default();
        Ok(Self { from, to, options, earlier, folders_there, sides, listings, arrivals, plan })
    }

    pub fn run(mut self, scene: &Scene<'_>) -> Result<Vec<MovedSession>> {
        let (sources, mut moved) = (homes::sessions(self.from)?, Vec::new());
        for source in &sources {
            let metadata = self.plan.read(&source.metadata())?;
            let mut passage = Passage { source, target: self.target_of(source), metadata };
            if let Some(outcome) = self.settle(&mut passage)? {
                let copies = [source.stored(), passage.target.stored()];
                moved.push(MovedSession { full_id: source.id.clone(), outcome, copies });
            }
        }
        std::mem::take(&mut self.listings).write(scene.now, self.plan)?;
        if self.options.remove_source {
            self.remove_emptied_folders(&sources)?;
        }
        if !self.arrivals.is_empty() {
            let arrivals = self.arrivals.iter().map(|(id, was_missing)| (id.as_str(), *was_missing));
            Moves::edit(scene.roots, self.plan.begin(), |moves| {
                moves.add([self.from, self.to], arrivals, scene.roots)
            })?;
        }
        Ok(moved)
    }

    /// A V3 session keeps its bucket, unless the destination has it in another, as after a relink.
    fn target_of(&self, source: &SessionFiles) -> SessionFiles {
        let same = SessionFiles { home: self.to.to_owned(), ..source.clone() };
        let looks_around = source.bucket.is_some() && source.journal().exists() && !same.journal().exists();
        self.folders_there.get(&source.id).filter(|_| looks_around).cloned().unwrap_or(same)
    }

    /// `None` if there is nothing to do or to tell.
    fn settle(&mut self, passage: &mut Passage<'_>) -> Result<Option<Outcome>> {
        let (source, removes) = (passage.source, self.options.remove_source);
        let is_live = passage.metadata.is_some();
        let is_retired = !is_live && self.earlier.contains(source.id.as_str());
        if !is_live && !source.journal().exists() {
            return Ok(None);
        }
        let target = &passage.target;
        if is_linked(&source.journal(), &target.journal()) || is_linked(&source.metadata(), &target.metadata()) {
            return Ok(Some(Outcome::Left { reason: "a link makes both homes share its files" }));
        }
        let mut standing = self.compare(passage)?;
        if standing.is_err() || self.plan.exists(&passage.target.metadata()) {
            let twin = SessionFiles { id: self.second_id(source)?, ..passage.target.clone() };
            let is_wanted = standing.is_err() && self.options.keep_both && (removes || !is_retired);
            if (is_wanted || self.plan.exists(&twin.metadata())) && self.redirect(passage, twin)? {
                standing = self.compare(passage)?;
            }
        }
        let has_journal = self.plan.exists(&passage.target.journal());
        let is_whole_there = self.plan.exists(&passage.target.metadata());
        let standing = match standing {
            // Mending the session in its new home makes it differ from what the move left behind.
            Err(_) if is_retired && !removes => return Ok(None),
            Err(parting) => return Ok(Some(Outcome::Diverged(parting))),
            Ok(_) if is_retired && !has_journal && passage.metadata.is_none() => {
                let reason = "it was moved before and is not in this destination, so this may be its only copy";
                return Ok(removes.then_some(Outcome::Left { reason }));
            }
            Ok(Standing::Same | Standing::Behind) if passage.metadata.is_none() && !removes => return Ok(None),
            Ok(standing) => standing,
        };
        let size_there = Stamp::of(&passage.target.journal()).map_or(0, |stamp| stamp.bytes);
        let was_missing = passage.target.id == source.id && (!is_whole_there || size_there < SMALLEST_JOURNAL);
        self.arrivals.extend(is_live.then(|| (source.id.clone(), was_missing)));
        if passage.target.id != source.id {
            self.plan.new_ids.push((source.id.clone(), passage.target.id.clone()));
        }
        let sides = self.side_files(passage)?;
        // A side file that an earlier run copied, and that is gone since, was deleted on purpose.
        let is_copied = is_retired && passage.metadata.is_none() && standing != Standing::Ahead;
        self.copy(passage, standing, if is_copied { &[] } else { &sides })?;
        self.retire(passage, is_retired && standing == Standing::Behind, &sides)?;
        Ok(Some(match standing {
            Standing::Same | Standing::Behind if passage.metadata.is_none() => Outcome::SourceRemoved,
            _ if passage.target.id != source.id => Outcome::KeptBoth { new_id: passage.target.id.clone() },
            _ if !is_whole_there => Outcome::Moved,
            Standing::Ahead => Outcome::Completed,
            _ => Outcome::AlreadyThere,
        }))
    }

    /// How the source's journal stands to the target's, unless the two copies have diverged.
    fn compare(&self, Passage { source, target, metadata }: &Passage<'_>) -> Result<Result<Standing, Parting>> {
        let theirs = self.plan.read(&target.metadata())?;
        let both = metadata.as_ref().zip(theirs.as_ref());
        Ok(match Standing::of_files(self.plan, &source.journal(), &target.journal())? {
            Standing::Apart(line) if metadata.is_none() && theirs.is_some() && self.is_torn_end(source, line)? => {
                Ok(Standing::Behind)
            }
            Standing::Apart(line) => Err(Parting { line: Some(line), ..Parting::default() }),
            // Metadata that is the start of the other's is what a dead attempt leaves.
            Standing::Same
                if both.is_some_and(|(ours, theirs)| matches!(Standing::of(ours, theirs), Standing::Apart(_))) =>
            {
                Err(Parting::default())
            }
            Standing::Ahead if metadata.is_none() && theirs.is_some() && self.adds_no_line(source, target)? => {
                Ok(Standing::Behind)
            }
            standing => Ok(standing),
        })
    }

    /// Then the target is the source with its torn end mended away.
    fn adds_no_line(&self, source: &SessionFiles, target: &SessionFiles) -> Result<bool> {
        let Some(known) = Stamp::of(&target.journal()) else { return Ok(false) };
        let journal = self.plan.read(&source.journal())?.unwrap_or_default();
        Ok(!journal.get(known.bytes as usize..).unwrap_or_default().contains(&b'\n'))
    }

    /// Then the target has been mended, or has gone on, from where the source was cut off.
    fn is_torn_end(&self, source: &SessionFiles, line: usize) -> Result<bool> {
        let journal = self.plan.read(&source.journal())?.unwrap_or_default();
        let rest = journal.splitn(line, |&byte| byte == b'\n').last().unwrap_or_default();
        Ok(!rest.contains(&b'\n') && serde_json::from_slice::<IgnoredAny>(rest).is_err())
    }

    /// The same in every run, so that a later one finds the copy that `--keep-both` made.
    fn second_id(&self, source: &SessionFiles) -> Result<String> {
        let place = paths::resolved(&source.journal());
        let journal = self.plan.read(&source.journal())?.unwrap_or_default();
        let id = logs::id_for(&[place.as_os_str().as_encoded_bytes(), &journal].concat());
        Ok(if source.bucket.is_some() { format!("sess_{id}") } else { id })
    }

    /// Sends the session to a new id. It cannot go there without metadata that can be read.
    fn redirect(&self, passage: &mut Passage<'_>, mut twin: SessionFiles) -> Result<bool> {
        if passage.metadata.is_some() || !self.plan.exists(&twin.metadata()) {
            let is_borrowed = passage.metadata.is_none();
            let model =
                if is_borrowed { self.plan.read(&passage.target.metadata())? } else { passage.metadata.clone() };
            let model = model.unwrap_or_default();
            let Some(mut metadata) = serde_json::from_slice(&model).ok().filter(Value::is_object) else {
                return Ok(false);
            };
            twin.name_in(&mut metadata);
            v2::turn_records(&mut metadata).into_iter().filter(|_| is_borrowed).for_each(Vec::clear);
            if !is_borrowed {
                twin.bucket.clone_from(&passage.source.bucket);
            }
            passage.metadata = Some(json_like(&model, &metadata));
        }
        passage.target = twin;
        Ok(true)
    }

    /// Each with its place in the destination. Locks stay behind.
    fn side_files(&mut self, Passage { source, target, .. }: &Passage<'_>) -> Result<Vec<[PathBuf; 2]>> {
        let beside =
            self.sides.suffixes(source)?.into_iter().map(|suffix| [source, target].map(|it| it.beside(&suffix)));
        let own = [vec![source.metadata(), source.journal()], source.markers()].concat();
        let mut found = Vec::new();
        for [from, to] in beside.chain(source.folder().zip(target.folder()).map(Into::into)) {
            for entry in walkdir::WalkDir::new(&from).sort_by_file_name() {
                let path = entry.map_err(|error| ChangeError::failed(&from, error))?.into_path();
                let there: PathBuf = to.iter().chain(path.iter().skip(from.iter().count())).collect();
                if path.is_dir() && self.options.remove_source {
                    self.plan.remove_if_empty(&path);
                } else if path.is_file() && !own.contains(&path) && !is_linked(&path, &there) {
                    found.push([path, there]);
                }
            }
        }
        Ok(found)
    }

    /// The metadata comes last, because Kiro takes the session for whole as soon as that is there.
    fn copy(&mut self, passage: &Passage<'_>, standing: Standing, sides: &[[PathBuf; 2]]) -> Result<()> {
        let Passage { source, target, metadata } = passage;
        let (plan, wins) = (self.plan.begin(), standing == Standing::Ahead);
        if wins {
            plan.copy(&source.journal(), &target.journal())?;
        }
        for [from, to] in sides {
            match Standing::of_files(plan, from, to)? {
                Standing::Ahead => plan.copy(from, to)?,
                Standing::Apart(_) if wins => plan.copy(from, to)?,
                _ => {}
            }
        }
        let Some(ours) = metadata else { return Ok(()) };
        let is_whole = |metadata: &[u8]| serde_json::from_slice::<IgnoredAny>(metadata).is_ok();
        if plan.read(&target.metadata())?.is_none_or(|theirs| is_whole(ours) && (wins || !is_whole(&theirs))) {
            match target.id == source.id {
                true => plan.then().copy(&source.metadata(), &target.metadata())?,
                false => plan.then().edit(&target.metadata(), Sharing::Own, |_| Ok(ours.clone()))?,
            }
        }
        self.listings.add(target);
        Ok(())
    }

    /// Nothing leaves the source until both copies have been compared once more.
    fn retire(&mut self, passage: &Passage<'_>, has_gone_on: bool, sides: &[[PathBuf; 2]]) -> Result<()> {
        let (Passage { source, target, .. }, plan) = (passage, self.plan.then());
        for file in [source.journal(), target.journal(), target.metadata()] {
            if plan.exists(&file) {
                plan.require_unchanged(&file)?;
            }
        }
        plan.then().remove(&source.metadata())?;
        self.listings.drop(source);
        if self.options.remove_source {
            plan.then().remove(&source.journal())?;
            for [from, to] in sides {
                // A session that went on in its new home has rewritten files such as its to-do list.
                if !has_gone_on && matches!(Standing::of_files(plan, from, to)?, Standing::Apart(_)) {
                    plan.note(format!("{} stays: it differs from {}.", from.display(), to.display()));
                } else {
                    plan.remove(from)?;
                }
            }
            source.markers().iter().try_for_each(|marker| plan.remove(marker))?;
        }
        Ok(())
    }

    fn remove_emptied_folders(&mut self, sources: &BTreeSet<SessionFiles>) -> Result<()> {
        let stays = |files: &&SessionFiles| self.plan.exists(&files.metadata()) || self.plan.exists(&files.journal());
        let in_use: BTreeSet<_> = sources.iter().filter(stays).filter_map(|files| files.bucket.as_ref()).collect();
        let buckets: BTreeSet<_> = sources.iter().filter_map(|files| files.bucket.as_ref()).collect();
        for emptied in buckets.difference(&in_use) {
            self.plan.remove(&bucket::index_file(self.from, emptied))?;
            self.plan.remove(&bucket::cache_folder(self.from, emptied))?;
        }
        if !self.plan.is_empty() {
            let folders = [v2::FOLDER, "sessions", bucket::INDEXES, LEASES].map(|name| self.from.join(name));
            folders.iter().map(PathBuf::as_path).chain([self.from]).for_each(|it| self.plan.remove_if_empty(it));
        }
        Ok(())
    }
}

/// Removing one of these would take the other along.
fn is_linked(one: &Path, other: &Path) -> bool {
    other.exists() && paths::resolved(one) == paths::resolved(other)
}
