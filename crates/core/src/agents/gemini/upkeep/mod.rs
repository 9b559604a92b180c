//! Moving, mending and removing Gemini CLI's sessions.

use std::path::{Path, PathBuf};

use super::projects::{FOLDERS, Projects};
use super::store::Key;
use super::{CHATS, Gemini};
use crate::agents::activity::{self, ClientBehavior};
use crate::agents::upkeep::{Clues, Diagnosis, OpenSession, Relocation, Scene, Stored, Upkeep};
use crate::change::{Plan, Result};

mod chat;
mod doctor;
mod erase;
mod install;
mod registry;
mod relocate;
mod remove;
mod retention;
mod settle;
#[cfg(test)]
mod tests;

pub use chat::as_log;
pub use install::{companions, install};
pub use retention::{EXPIRY_SETTING, Retention};

/// All that was typed in a project's terminal sessions.
const INPUT_LOG: &str = "logs.json";

const CLIENT_BEHAVIOR: ClientBehavior =
    ClientBehavior { continue_arguments: &["--resume", "-r"], spans_checkout: false, has_session_files: true };

impl Upkeep for Gemini {
    fn open_now(&self, sessions: &[Stored], scene: &Scene<'_>) -> Vec<OpenSession> {
        let clients: Vec<_> = scene.processes.named("gemini").collect();
        let open = activity::infer_open_sessions(&clients, &CLIENT_BEHAVIOR, scene);
        let sign = |pid: &u32| activity::describe_inferred_client("Gemini CLI", *pid);
        let describe =
            |stored: &Stored| Some(OpenSession { id: stored.id.clone(), sign: sign(open.get(stored.owner())?) });
        sessions.iter().filter_map(describe).collect()
    }

    fn clues(&self, sessions: &[Stored], _: &Scene<'_>) -> Vec<Clues> {
        let mut roots = foldhash::HashMap::default();
        let clues = sessions.iter().map(|stored| {
            let projects = roots.entry(&stored.place).or_insert_with(|| Projects::on_disk(&stored.place.path));
            let claims = registry::claims(&stored.place.path, folder_name(stored), projects).into_iter();
            let others = claims.map(PathBuf::from).filter(|dir| Some(dir) != stored.dir.as_ref());
            Clues { other_folders: others.collect(), ..Clues::default() }
        });
        clues.collect()
    }

    fn relocate(&self, relocations: &[Relocation<'_>], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        relocations.iter().try_for_each(|relocation| relocate::relocate(relocation, scene, plan.begin()))
    }

    fn diagnose(&self, scene: &Scene<'_>) -> Vec<Diagnosis> {
        doctor::diagnose(&self.open_now(scene.sessions, scene), scene, true)
    }

    fn misfiled(&self, scene: &Scene<'_>) -> Vec<Diagnosis> {
        doctor::diagnose(&self.open_now(scene.sessions, scene), scene, false)
    }

    fn mend(&self, diagnoses: &[Diagnosis], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        doctor::mend(diagnoses, scene, plan)
    }

    fn traced_to(&self, predicate: &dyn Fn(&Path) -> bool, context: &Scene<'_>) -> Vec<Stored> {
        context.places.iter().flat_map(|location| erase::find_input_log_sessions(location, predicate)).collect()
    }

    fn remove(&self, sessions: &[Stored], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        remove::remove(sessions, scene, plan)
    }
}

fn folder_name(stored: &Stored) -> &str {
    Key::parse(&stored.key).map_or("", |key| key.folder)
}

/// The project folder that holds this copy.
fn folder_of(stored: &Stored) -> PathBuf {
    stored.place.path.join(FOLDERS).join(folder_name(stored))
}

/// Whether it lies in its parent's folder, and so goes wherever that does.
fn is_nested(stored: &Stored) -> bool {
    Key::parse(&stored.key).is_some_and(|key| key.parent.is_some())
}

/// What the client names after a session, relative to the project's folder. An id comes from a file's content, so
/// one that could lead to any other place has nothing.
fn side_paths(id: &str) -> Vec<PathBuf> {
    if !crate::agents::compose::is_plain_name(id) {
        return Vec::new();
    }
    let named = [
        Path::new("tool-outputs").join(format!("session-{id}")),
        Path::new("logs").join(format!("session-{id}.jsonl")),
    ];
    named.into_iter().chain([own_folder(id), Path::new(CHATS).join(id)]).collect()
}

/// For its plans and tasks. Only a UUID cannot be the name of one of the project's own folders.
fn own_folder(id: &str) -> PathBuf {
    match uuid::Uuid::try_parse(id) {
        Ok(_) => id.into(),
        Err(_) => format!("session-{:016x}", crate::read::stable_hash::compute_stable_hash(id)).into(),
    }
}
