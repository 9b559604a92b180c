//! Moving, mending and removing Claude Code's sessions.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde::Deserialize;

use super::{Claude, HOME_VARIABLE, PROJECTS, default_home, store};
use crate::agents::folders;
use crate::agents::upkeep::{Diagnosis, OpenSession, Relocation, Scene, Stored, Upkeep};
use crate::change::{Hold, Plan, Result};
use crate::read::lenient::Maybe;
use crate::read::{files, json};
use crate::roots::Roots;

mod chain;
mod doctor;
mod erase;
mod live;
mod project;
mod relocate;
mod remove;
#[cfg(test)]
mod tests;

pub use relocate::record_directory;

const HISTORY: &str = "history.jsonl";
const MEMORY: &str = "memory";

impl Upkeep for Claude {
    fn open_now(&self, sessions: &[Stored], scene: &Scene<'_>) -> Vec<OpenSession> {
        live::open_now(sessions, scene)
    }

    fn relocate(&self, relocations: &[Relocation<'_>], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        for relocation in relocations {
            relocate::sessions(relocation.sessions, scene.roots, plan.begin())?;
            if let Some((old, new)) = relocation.project.filter(|(old, new)| old != new) {
                scene.places.iter().try_for_each(|place| project::carry(&place.path, old, new, scene, plan))?;
            }
        }
        Ok(())
    }

    fn diagnose(&self, scene: &Scene<'_>) -> Vec<Diagnosis> {
        doctor::diagnose(scene, doctor::examine)
    }

    fn misfiled(&self, scene: &Scene<'_>) -> Vec<Diagnosis> {
        doctor::diagnose(scene, doctor::filing)
    }

    fn mend(&self, diagnoses: &[Diagnosis], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        doctor::mend(diagnoses, scene, plan)
    }

    fn traced_to(&self, is_meant: &dyn Fn(&Path) -> bool, scene: &Scene<'_>) -> Vec<Stored> {
        scene.places.iter().flat_map(|place| erase::typed_in(place, is_meant)).collect()
    }

    fn remove(&self, sessions: &[Stored], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        remove::remove(sessions, scene, plan)
    }
}

/// The project folder that holds this copy.
fn folder_of(stored: &Stored) -> PathBuf {
    stored.place.path.join(stored.key.split('/').take(2).collect::<PathBuf>())
}

/// The folder of a session's sub-agent runs and saved output. A file under another name than its id has none.
fn side_folder(file: &Path) -> Option<PathBuf> {
    let stem = file.file_stem()?.to_str()?;
    (stem != MEMORY && !stem.contains('.')).then(|| file.with_file_name(stem))
}

/// Where the client looks for the sessions of `dir`, given that one of them lies in `present`.
pub fn folder_for(dir: &Path, present: &Path, home: &Path, roots: &Roots) -> PathBuf {
    let chosen = roots.var("CLAUDE_CODE_PROJECT_DIR_NAME");
    if let Some(name) = chosen.filter(|_| roots.var_path(HOME_VARIABLE).as_deref() == Some(home)) {
        return home.join(PROJECTS).join(name);
    }
    // That variable is often set for the client alone. No path gives such a name.
    let name = present.file_name().unwrap_or_default().as_encoded_bytes();
    let is_chosen = home != default_home(roots) && !matches!(name, [b'-', ..] | [_, b'-', b'-', ..]);
    if is_chosen { present.to_owned() } else { store::project_folder(home, dir) }
}

/// The client's settings for each project. Which of the two it uses depends on whether its variable is set.
fn state_files(home: &Path, roots: &Roots) -> Vec<PathBuf> {
    let folders = [home].into_iter().chain((home == default_home(roots)).then_some(&*roots.home));
    folders.map(|folder| folder.join(".claude.json")).filter(|file| file.is_file()).collect()
}

/// Takes the client's own lock on a file that all its sessions write to.
fn hold(plan: &mut Plan, file: &Path) {
    let busy = format!("Claude Code is writing {}; try again", file.display());
    plan.hold(Hold::Folder { path: file.with_added_extension("lock"), busy });
}

/// The sub-agent files that old versions put beside the sessions, idle ones included. Each folder is read once.
#[derive(Default)]
struct FlatRuns(HashMap<PathBuf, HashMap<String, Vec<PathBuf>>>);

impl FlatRuns {
    fn of(&mut self, folder: &Path, id: &str) -> Result<Vec<PathBuf>> {
        if !self.0.contains_key(folder) {
            let mut by_owner = HashMap::<_, Vec<_>>::default();
            for run in folders::entries(folder)?.iter().filter(|entry| store::is_run(&entry.name)) {
                if let Some(owner) = owner_of(&run.path()) {
                    by_owner.entry(owner).or_default().push(run.path());
                }
            }
            self.0.insert(folder.to_owned(), by_owner);
        }
        Ok(self.0.get(folder).and_then(|by_owner| by_owner.get(id)).cloned().unwrap_or_default())
    }
}

fn owner_of(run: &Path) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Owned {
        session_id: Maybe<String>,
    }
    let lines = std::io::BufRead::split(std::io::BufReader::new(files::open(run).ok()?), b'\n');
    lines
        .map_while(std::io::Result::ok)
        .find_map(|line| serde_json::from_str::<Owned>(&json::text(&line)).ok()?.session_id.0)
}
