//! Filing sessions under another directory. Journals are left alone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::super::bucket::{self, Listings};
use super::super::gateway::{self, Gateway};
use super::super::session_files::{SessionFiles, Standing};
use super::super::{CLASSIC, Kiro, v3};
use super::{mend, relocate_rows};
use crate::agents::upkeep::{Relocation, Scene, Stored};
use crate::change::{ChangeError, Fields, Plan, Result, Sharing};
use crate::paths;
use crate::problem::ProblemKind;
use crate::read::json;

const PAIRS_AT_ONCE: usize = 32;

/// Where one session goes.
struct Route<'a> {
    /// `None` if only another folder of its workspace has moved.
    dir: Option<&'a str>,
    /// Old and new paths. The first that fits applies.
    moves: Vec<(&'a Path, &'a Path)>,
}

/// Where a project has moved into a folder of its own, what is in that folder has arrived.
fn moved(path: &Path, (old, new): (&Path, &Path)) -> Option<PathBuf> {
    let has_arrived = new != old && new.starts_with(old) && path.starts_with(new);
    Some(new.join(path.strip_prefix(old).ok().filter(|_| !has_arrived)?))
}

impl Route<'_> {
    fn rebase(&self, value: &mut Value) {
        let Some(path) = value.as_str().map(Path::new) else { return };
        let moved = self.moves.iter().find_map(|&route| moved(path, route));
        if let Some(moved) = moved.filter(|moved| moved != path) {
            *value = paths::normalised(&moved).to_string_lossy().into();
        }
    }

    fn rebase_list(&self, list: &mut Value) {
        let Some(paths) = list.as_array_mut() else { return };
        let old = paths.clone();
        paths.iter_mut().for_each(|path| self.rebase(path));
        if *paths != old {
            let mut seen = BTreeSet::new();
            paths.retain(|path| seen.insert(path.to_string()));
        }
    }
}

/// A V3 session with the folders of its workspace but the first.
type Spread<'a> = (&'a Stored, SessionFiles, Vec<String>);

pub fn plan(relocations: &[Relocation<'_>], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let has_moved = relocations.iter().any(|relocation| relocation.project.is_some());
    let spread: Vec<_> = scene.sessions.iter().filter(|_| has_moved).filter_map(spread).collect();
    relocations.iter().try_for_each(|relocation| plan_one(relocation, &spread, scene, plan.begin()))
}

fn plan_one(relocation: &Relocation<'_>, spread: &[Spread<'_>], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let (mut rows, mut routes) = (BTreeMap::<&PathBuf, Vec<_>>::new(), BTreeMap::new());
    for (stored, new) in relocation.sessions {
        let not_unicode = || ChangeError::Refused(format!("Kiro cannot record {}: it is not Unicode", new.display()));
        let dir = new.to_str().ok_or_else(not_unicode)?;
        if stored.place.layout == CLASSIC {
            rows.entry(&stored.place.path).or_default().push((stored, dir));
        } else if let Some(files) = SessionFiles::of(stored) {
            let moves = stored.dir.as_deref().map(|old| (old, new.as_path())).into_iter().chain(relocation.project);
            routes.insert(files, Route { dir: Some(dir), moves: moves.collect() });
        }
    }
    if let Some(project) = relocation.project.filter(|(old, new)| old != new) {
        for (stored, files, further) in spread {
            if !routes.contains_key(files) && further.iter().any(|folder| moved(Path::new(folder), project).is_some()) {
                plan.lines.push(format!("Kiro session {} has this folder in its workspace, and follows it", files.id));
                plan.subjects.push(stored.subject(&Kiro));
                routes.insert(files.clone(), Route { dir: None, moves: vec![project] });
            }
        }
    }
    let mut listings = Listings::default();
    let pairs: Vec<_> = routes.iter().filter(|(files, _)| files.bucket.is_none()).collect();
    for batch in pairs.chunks(PAIRS_AT_ONCE) {
        let edits: Vec<_> = batch.par_iter().map(|(files, route)| moved_metadata(files, route, plan)).collect();
        for ((files, route), edit) in batch.iter().zip(edits) {
            pair(files, route, edit, scene, plan.begin())?;
        }
    }
    for (files, route) in routes.iter().filter(|(files, _)| files.bucket.is_some()) {
        let files = &as_planned(files, plan.begin());
        if let Some(bucket) = files.bucket.as_ref().filter(|_| plan.exists(&files.metadata())) {
            folder(files, bucket, route, scene, &mut listings, plan)?;
        }
    }
    listings.write(scene.now, plan.then())?;
    rows.into_iter().try_for_each(|(database, rows)| relocate_rows::plan(database, &rows, plan.begin()))?;
    follow_in_crew(&routes, scene, plan.begin())
}

/// Another folder of its workspace may have moved earlier in the same plan.
fn as_planned(files: &SessionFiles, plan: &Plan) -> SessionFiles {
    let moved = files.folder().filter(|folder| !plan.exists(folder)).map(|folder| plan.moved(&folder));
    let bucket = moved.and_then(|folder| Some(folder.parent()?.file_name()?.to_str()?.to_owned()));
    SessionFiles { bucket: bucket.or_else(|| files.bucket.clone()), ..files.clone() }
}

fn spread(stored: &Stored) -> Option<Spread<'_>> {
    let files = SessionFiles::of(stored)?;
    if bucket::fits(files.bucket.as_ref()?, &[stored.dir.as_ref()?.to_string_lossy()]) {
        return None;
    }
    let metadata = json::read::<v3::Metadata>(&files.metadata()).ok()?;
    Some((stored, files, metadata.workspace_paths.0.into_iter().skip(1).collect()))
}

/// Edits the metadata if `change` knows its layout.
fn edit_metadata<T>(files: &SessionFiles, plan: &mut Plan, change: impl FnOnce(&mut Value) -> Option<T>) -> Result<T> {
    let (path, mut outcome) = (files.metadata(), None);
    plan.edit_json(&path, Sharing::Own, |metadata| {
        outcome = (metadata.is_object() && files.knows_layout(metadata)).then(|| change(metadata)).flatten();
        Ok(())
    })?;
    outcome.ok_or_else(|| too_new(&path))
}

fn too_new(path: &Path) -> ChangeError {
    ChangeError::Refused(format!("{} has a layout that only a newer rethread may change", path.display()))
}

/// A V2 session's metadata as it is and as it will be. `None` if it is not there.
type Edit = Result<Option<[Vec<u8>; 2]>>;

fn pair(files: &SessionFiles, route: &Route<'_>, mut edit: Edit, scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    if matches!(&edit, Err(ChangeError::Store(problem)) if problem.kind == ProblemKind::Damaged) {
        plan.note(format!("The metadata of Kiro session {} is damaged, and is mended on the way.", files.id));
        mend::metadata(files, scene, plan)?;
        edit = moved_metadata(files, route, plan);
    }
    let (path, Some([old, new])) = (files.metadata(), edit?) else { return Ok(()) };
    plan.edit(&path, Sharing::Own, |found| if found == old { Ok(new) } else { Err(ChangeError::changed(&path)) })
}

/// It repeats every answer, so only the fields that change are parsed and written.
fn moved_metadata(files: &SessionFiles, route: &Route<'_>, plan: &Plan) -> Edit {
    let path = files.metadata();
    let Some(old) = plan.read(&path)? else { return Ok(None) };
    let mut document = Fields::of(&old).map_err(|error| json::invalid(&path, &error))?;
    let [cwd, version] = [&["cwd"][..], &["session_state", "version"]].map(|path| document.get(path));
    let is_known = files.knows_layout(&json!({"cwd": cwd, "session_state": {"version": version}}));
    let dir = route.dir.filter(|_| is_known).ok_or_else(|| too_new(&path))?;
    document.edit(&["cwd"], |cwd| *cwd = dir.into());
    document.edit(&["session_state", "permissions", "filesystem"], |permissions| {
        permissions.as_object_mut().into_iter().flatten().for_each(|(_, list)| route.rebase_list(list));
    });
    let new = document.finish();
    Ok(Some([old, new]))
}

fn folder(
    files: &SessionFiles,
    old_bucket: &str,
    route: &Route<'_>,
    scene: &Scene<'_>,
    listings: &mut Listings,
    plan: &mut Plan,
) -> Result<()> {
    let workspace = edit_metadata(files, plan, |metadata| {
        if metadata["workspacePaths"].as_array()?.is_empty() {
            metadata["workspacePaths"] = route.dir.as_slice().into();
            metadata["rootPaths"] = route.dir.as_slice().into();
        }
        for name in ["workspacePaths", "rootPaths"] {
            metadata.get_mut(name).into_iter().for_each(|list| route.rebase_list(list));
        }
        v3::workspace(metadata)
    })?;
    if bucket::fits(old_bucket, &workspace) {
        return Ok(());
    }
    let target = SessionFiles { bucket: Some(bucket::name(&workspace, scene.roots.os)), ..files.clone() };
    move_folder(files, &target, plan.then())?;
    listings.drop(files);
    listings.add(&target);
    Ok(())
}

/// Opening a session in another workspace leaves a copy there, most often without messages. The longer one wins.
fn move_folder(source: &SessionFiles, target: &SessionFiles, plan: &mut Plan) -> Result<()> {
    let Some((from, to)) = source.folder().zip(target.folder()) else { return Ok(()) };
    if !plan.exists(&to) {
        return plan.rename(&from, &to);
    }
    match Standing::of_files(plan, &source.journal(), &target.journal())? {
        Standing::Apart(line) => {
            let both = format!("{} and {}", from.display(), to.display());
            let what = format!("hold the same session and part at line {line}. Move one of them away first");
            return Err(ChangeError::Refused(format!("{both} {what}")));
        }
        Standing::Behind => copy_missing(&from, &to, plan)?,
        Standing::Same | Standing::Ahead => plan.copy(&from, &to)?,
    }
    plan.then().remove(&from)
}

fn copy_missing(from: &Path, to: &Path, plan: &mut Plan) -> Result<()> {
    for entry in plan.entries(from)? {
        let Some(there) = entry.file_name().filter(|name| *name != ".lock").map(|name| to.join(name)) else { continue };
        if !plan.exists(&there) {
            plan.copy(&entry, &there)?;
        } else if entry.is_dir() {
            copy_missing(&entry, &there, plan)?;
        }
    }
    Ok(())
}

fn follow_in_crew(routes: &BTreeMap<SessionFiles, Route<'_>>, scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let routes: HashMap<_, _> = routes.iter().map(|(files, route)| (files.id.as_str(), route)).collect();
    for gateway in Gateway::all(scene.roots).iter().filter(|_| !routes.is_empty()) {
        gateway.edit_map(plan, |map| {
            for entry in map.values_mut() {
                let route = gateway::sessions_of(entry).next().and_then(|id| routes.get(id));
                if let Some((route, cwd)) = route.zip(entry.get_mut("cwd")) {
                    route.rebase(cwd);
                }
            }
        })?;
    }
    Ok(())
}
