//! What belongs to a project and to none of its sessions: its notes, its settings and its prompt history.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::{HISTORY, MEMORY, hold, state_files, store};
use crate::agents::folders::{self, Original};
use crate::agents::upkeep::Scene;
use crate::change::{Plan, Result, Sharing};
use crate::paths::{self, Subtree};
use crate::read::json;

/// A project's move, sub-folders included.
struct Move {
    old: Subtree,
    new: PathBuf,
}

impl Move {
    fn of(&self, dir: &Path) -> Option<PathBuf> {
        let rest = self.old.spellings().into_iter().find_map(|old| dir.strip_prefix(old).ok())?;
        // A project can move into a sub-folder of its old place, and what is there already stays.
        let has_arrived = dir.starts_with(&self.new) && !self.old.spellings()[0].starts_with(&self.new);
        (!has_arrived).then(|| paths::normalised(&self.new.join(rest)))
    }
}

pub fn carry(home: &Path, old: &Path, new: &Path, scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let moved = Move { old: Subtree::new(old.to_owned()), new: paths::resolved(new) };
    let held = scene.sessions.iter().filter(|stored| stored.place.path == home);
    let mut known: BTreeSet<_> =
        held.filter_map(|stored| stored.dir.as_deref()).chain([old]).map(Path::to_owned).collect();
    for file in state_files(home, scene.roots) {
        let carried = carry_settings(&file, &moved, &mut known, plan.begin());
        folders::or_note(carried, "the project's settings stay behind", plan)?;
    }
    for (dir, new_dir) in known.iter().filter_map(|dir| Some((dir, moved.of(dir)?))) {
        let [from, to] = [dir, &new_dir].map(|dir| store::project_folder(home, dir));
        if plan.exists(&from.join(MEMORY)) {
            let is_shared = known.iter().any(|other| other != dir && store::project_folder(home, other) == from);
            let original = if is_shared || is_in_use(dir) { Original::Stays } else { Original::Goes };
            folders::carry(plan.begin(), &from.join(MEMORY), &to.join(MEMORY), original)?;
            plan.remove_if_empty(&from);
        }
    }
    carry_history(&home.join(HISTORY), &moved, plan.begin())
}

/// A directory that is still there keeps what it has.
fn is_in_use(dir: &Path) -> bool {
    dir.is_dir() && paths::resolved(dir) == dir
}

/// Also gathers the directories that the client knows.
fn carry_settings(file: &Path, moved: &Move, known: &mut BTreeSet<PathBuf>, plan: &mut Plan) -> Result<()> {
    let mut has_changed = false;
    plan.edit_json(file, Sharing::Json, |state| {
        let Some(projects) = state.get_mut("projects").and_then(Value::as_object_mut) else { return Ok(()) };
        known.extend(projects.keys().map(PathBuf::from));
        let moves = projects.keys().filter_map(|dir| Some((dir.clone(), moved.of(Path::new(dir))?)));
        let mut arriving = Map::new();
        for (dir, new_dir) in moves.collect::<Vec<_>>() {
            let settings =
                if is_in_use(Path::new(&dir)) { projects.get(&dir).cloned() } else { projects.shift_remove(&dir) };
            arriving.extend(settings.map(|settings| (new_dir.to_string_lossy().into_owned(), settings)));
        }
        has_changed = !arriving.is_empty();
        fill(&mut state["projects"], arriving.into());
        Ok(())
    })?;
    if has_changed {
        hold(plan, file);
    }
    Ok(())
}

/// Adds what `present` lacks. Where both have a value, it keeps its own.
fn fill(present: &mut Value, arriving: Value) {
    match (present, arriving) {
        (Value::Object(present), Value::Object(arriving)) => {
            arriving.into_iter().for_each(|(name, value)| fill(present.entry(name).or_insert(Value::Null), value));
        }
        (Value::Array(present), Value::Array(mut arriving)) => {
            arriving.retain(|item| !present.contains(item));
            present.append(&mut arriving);
        }
        (present @ Value::Null, arriving) => *present = arriving,
        _ => {}
    }
}

fn carry_history(file: &Path, moved: &Move, plan: &mut Plan) -> Result<()> {
    let carried = |line: &[u8]| {
        let mut entry: Value = serde_json::from_str(&json::text(line)).ok()?;
        let project = entry.get_mut("project")?;
        *project = moved.of(Path::new(project.as_str()?))?.to_string_lossy().into();
        Some(entry.to_string().into_bytes())
    };
    let mut has_changed = false;
    plan.edit_lines(file, Sharing::Lines, |lines| {
        for line in lines {
            if let Some(new) = carried(line) {
                (*line, has_changed) = (new, true);
            }
        }
    })?;
    if has_changed {
        hold(plan, file);
    }
    Ok(())
}
