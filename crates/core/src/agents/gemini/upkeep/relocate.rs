//! Giving sessions another directory: their folder is given to it, or they move to the folder that it has.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use serde_json::Value;

use super::settle::{Destination, settle};
use super::{INPUT_LOG, chat, folder_name, registry, side_paths};
use crate::agents::folders::{self, Original};
use crate::agents::gemini::CHATS;
use crate::agents::gemini::projects::{self, FOLDERS, MARKER, Projects, SNAPSHOTS};
use crate::agents::upkeep::{Relocation, Scene, Stored};
use crate::change::{Plan, Result, Sharing};
use crate::paths::Subtree;

/// The sessions that go to one directory, by the folder that they lie in.
type Arrivals<'a> = BTreeMap<String, Vec<&'a Stored>>;

pub fn relocate(relocation: &Relocation<'_>, scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let project = relocation.project.filter(|(old, new)| old != new);
    let places = relocation.sessions.iter().map(|(stored, _)| &stored.place).chain(scene.places);
    for root in places.map(|place| place.path.as_path()).collect::<BTreeSet<_>>() {
        let mut by_dir = BTreeMap::<PathBuf, Arrivals<'_>>::new();
        for (stored, dir) in relocation.sessions.iter().filter(|(stored, _)| stored.place.path == root) {
            by_dir.entry(dir.clone()).or_default().entry(folder_name(stored).to_owned()).or_default().push(stored);
        }
        let mut mover = Mover { root, projects: registry::planned(root, plan), scene, has_moved: project.is_some() };
        if let Some((old, new)) = project {
            for (folder, dir) in mover.without_sessions(old, new)? {
                by_dir.entry(dir).or_default().entry(folder).or_default();
            }
        }
        by_dir.iter().try_for_each(|(dir, arrivals)| mover.bring(arrivals, dir, plan))?;
    }
    Ok(())
}

struct Mover<'a> {
    root: &'a Path,
    projects: Projects,
    scene: &'a Scene<'a>,
    /// The project itself has moved.
    has_moved: bool,
}

impl Mover<'_> {
    fn folder(&self, name: &str) -> PathBuf {
        self.root.join(FOLDERS).join(name)
    }

    fn held_in(&self, folder: &str) -> impl Iterator<Item = &Stored> {
        self.scene.sessions.iter().filter(move |stored| stored.place.path == self.root && folder_name(stored) == folder)
    }

    /// The folders at or below the project that have only checkpoints and notes left, with their new directories.
    fn without_sessions(&self, old: &Path, new: &Path) -> Result<Vec<(String, PathBuf)>> {
        let (old, mut found) = (Subtree::new(old.to_owned()), Vec::new());
        for (folder, dir) in &self.projects.markers {
            let rest = dir
                .as_ref()
                .and_then(|dir| old.spellings().into_iter().find_map(|old| Path::new(dir).strip_prefix(old).ok()));
            if let Some(rest) = rest.filter(|_| dir.as_ref().is_some_and(|dir| !Path::new(dir).exists()))
                && folders::entries(&self.folder(folder).join(CHATS))?.is_empty()
            {
                found.push((folder.clone(), crate::paths::normalised(&new.join(rest))));
            }
        }
        Ok(found)
    }

    fn bring(&mut self, arrivals: &Arrivals<'_>, dir: &Path, plan: &mut Plan) -> Result<()> {
        let spelled = projects::spelling(dir, self.scene.roots.os);
        let goes_whole = |folder: &str| {
            let keys: HashSet<_> = arrivals[folder].iter().map(|stored| &stored.key).collect();
            self.has_moved && self.held_in(folder).all(|stored| keys.contains(&stored.key))
        };
        let whole: Vec<_> = arrivals.keys().filter(|folder| goes_whole(folder)).collect();
        let is_old_root = registry::is_old_root(&self.projects);
        let present = self.projects.folder_of(&spelled).map(str::to_owned);
        let given = arrivals.keys().find(|folder| {
            !projects::is_hash(folder) && (whole.contains(folder) || self.projects.marker(folder) == Some(&spelled))
        });
        let hashed = projects::hash(&spelled);
        let target = present.clone().or(given.cloned()).unwrap_or_else(|| match is_old_root {
            true => hashed.clone(),
            false => self.projects.free_name(self.root, Path::new(&spelled)),
        });

        let mut files = BTreeSet::new();
        let mut leaving: Arrivals<'_> = arrivals.clone();
        let stays = leaving.remove(&target).unwrap_or_default();
        if present.is_none() && target == hashed && leaving.is_empty() {
            return Ok(());
        }
        let is_disputed = registry::second_marker(self.root, &target).is_some_and(|other| other != spelled);
        if present.is_none() || is_disputed {
            registry::assign(self.root, &target, &spelled, &mut self.projects, plan.begin())?;
            if !stays.is_empty() {
                files.extend(chat::files_in(&self.folder(&target).join(CHATS), plan)?);
            }
        }
        // The client would have copied these on its first start, but does not look once the folder holds anything.
        let scene = self.scene;
        if present.is_none() && target != hashed && !leaving.contains_key(&hashed) {
            let old = scene.sessions.iter().filter(|stored| stored.place.path == self.root && stored.is_listed);
            leaving.insert(hashed.clone(), old.filter(|stored| folder_name(stored) == hashed).collect());
        }
        for (folder, sessions) in &mut leaving {
            // What the client has copied from an old folder is right as it is.
            sessions.retain(|stored| *folder != hashed || stays.iter().all(|other| other.id != stored.id));
            let (from, to) = (self.folder(folder), self.folder(&target));
            move_sides(sessions, &from, &to, plan)?;
            // Mending, earlier in the plan, may have renamed a file.
            let planned = sessions.iter().map(|stored| stored.file());
            let planned = planned.map(|file| if plan.exists(&file) { file } else { plan.moved(&file) });
            files.extend(planned.filter(|file| file.parent().is_some_and(|folder| folder.ends_with(CHATS))));
            if whole.contains(&folder) {
                self.move_project(folder, &target, plan.begin())?;
            }
            plan.remove_if_empty(&from.join(CHATS));
            plan.remove_if_empty(&from);
        }
        let to = Destination { root: self.root, folder: &target, dir: Some(dir), keeps_documents: is_old_root };
        if files.is_empty() { Ok(()) } else { settle(&files, &to, scene.now, plan) }
    }

    /// Its checkpoints, notes and histories.
    fn move_project(&self, folder: &str, target: &str, plan: &mut Plan) -> Result<()> {
        let (from, to) = (self.folder(folder), self.folder(target));
        move_input(&from, &to, |_| true, plan)?;
        for entry in folders::entries(&from)?.iter().filter(|entry| ![CHATS, MARKER, INPUT_LOG].contains(&&*entry.name))
        {
            folders::carry(plan, &entry.path(), &to.join(&entry.name), Original::Goes)?;
        }
        // The snapshots are a git repository, and two of those cannot be merged.
        let [from, to] = [folder, target].map(|name| self.root.join(SNAPSHOTS).join(name));
        let mut snapshots = folders::entries(&from)?;
        snapshots.retain(|entry| entry.name != MARKER && plan.exists(&entry.path()));
        if snapshots.iter().any(|entry| plan.exists(&to.join(&entry.name))) {
            plan.note(format!("the file snapshots in {} stay, as the new folder has its own", from.display()));
            return Ok(());
        }
        snapshots.iter().try_for_each(|entry| plan.rename(&entry.path(), &to.join(&entry.name)))
    }
}

/// Sub-agent runs, saved output and typed input.
fn move_sides(sessions: &[&Stored], from: &Path, to: &Path, plan: &mut Plan) -> Result<()> {
    let ids: BTreeSet<_> = sessions.iter().flat_map(|stored| [stored.id.as_str(), stored.owner()]).collect();
    for side in ids.iter().flat_map(|id| side_paths(id)) {
        folders::carry(plan.begin(), &from.join(&side), &to.join(&side), Original::Goes)?;
    }
    move_input(from, to, |entry| entry["sessionId"].as_str().is_some_and(|id| ids.contains(id)), plan.begin())
}

fn move_input(from: &Path, to: &Path, goes: impl Fn(&Value) -> bool, plan: &mut Plan) -> Result<()> {
    let (from, to) = (from.join(INPUT_LOG), to.join(INPUT_LOG));
    let entries = |content: Option<Vec<u8>>| serde_json::from_slice::<Vec<Value>>(content.as_deref().unwrap_or(b"[]"));
    // The client sets a damaged log aside by itself.
    let (Ok(mut going), Ok(mut all)) = (entries(plan.read(&from)?), entries(plan.read(&to)?)) else { return Ok(()) };
    let staying: Vec<_> = going.extract_if(.., |entry| !goes(entry)).collect();
    if going.is_empty() {
        return Ok(());
    }
    let present: HashSet<_> = all.iter().cloned().collect();
    all.extend(going.into_iter().filter(|entry| !present.contains(entry)));
    all.sort_by(|one, other| one["timestamp"].as_str().cmp(&other["timestamp"].as_str()));
    for (file, entries) in [(to, all), (from, staying)] {
        plan.then().edit(&file, Sharing::Json, |old| Ok(crate::change::json_like(old, &entries.into())))?;
    }
    Ok(())
}
