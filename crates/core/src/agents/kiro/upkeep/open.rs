//! Whether Kiro has a session open.

use std::path::Path;

use foldhash::HashMap;
use jiff::SignedDuration;
use serde::Deserialize;

use super::super::V3;
use super::super::session_files::SessionFiles;
use crate::agents::activity::{self, ClientBehavior};
use crate::agents::upkeep::{Scene, Stored};
use crate::paths::Subtree;
use crate::processes::{Process, Processes};
use crate::read::files::Stamp;
use crate::read::json;

const KIRO: &str = "kiro";
const RECENT: SignedDuration = SignedDuration::from_mins(1);
const CLIENT_BEHAVIOR: ClientBehavior =
    ClientBehavior { continue_arguments: &["--resume", "-r"], spans_checkout: false, has_session_files: false };

/// A lock or a lease. Either outlives a crash.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Marker {
    pub pid: u32,
    /// V3's engine is a child of the client, under a name of its own.
    parent_pid: Option<u32>,
}

impl Marker {
    pub fn read(path: &Path) -> Option<Self> {
        json::read(path).ok()
    }

    pub fn is_held(&self, processes: &Processes) -> bool {
        let is_kiro = |pid| processes.with_pid(pid).is_some_and(|process| process.is(KIRO));
        is_kiro(self.pid) || (processes.with_pid(self.pid).is_some() && self.parent_pid.is_some_and(is_kiro))
    }
}

/// Returns the sessions that an idle command-line client may have open, each with the client's pid.
pub fn infer_open_sessions<'a>(scene: &Scene<'a>) -> HashMap<&'a str, u32> {
    // `kiro-cli-term` wraps a shell for autocompletion, and runs for as long as the terminal does.
    let is_chat = |process: &&Process| {
        !process.is("kiro-cli-term")
            && (process.has_any_argument(&["chat"]) || process.arguments().first().is_none_or(|it| it.starts_with('-')))
    };
    let clients: Vec<_> = scene.processes.named("kiro-cli").filter(is_chat).collect();
    activity::infer_open_sessions(&clients, &CLIENT_BEHAVIOR, scene)
}

/// Completes "is open …". `inferred` is the result of [`infer_open_sessions`], and counts where no marker decides.
pub fn sign(stored: &Stored, inferred: &HashMap<&str, u32>, scene: &Scene<'_>) -> Option<String> {
    let written = match SessionFiles::at(&stored.place, &stored.key) {
        None => stored.updated_at,
        Some(files) => {
            let markers: Vec<_> = files.markers().iter().filter_map(|path| Marker::read(path)).collect();
            if let Some(held) = markers.iter().find(|marker| marker.is_held(scene.processes)) {
                return Some(format!("in Kiro (process {})", held.pid));
            }
            // V2 locks every session that it opens.
            if !markers.is_empty() || (files.bucket.is_none() && !files.beside(".lock").exists()) {
                return None;
            }
            Stamp::of(&files.journal())?.modified
        }
    };
    if let Some(&pid) = inferred.get(stored.owner()) {
        return Some(activity::describe_inferred_client("Kiro", pid));
    }
    if scene.now.duration_since(written).abs() > RECENT {
        return None;
    }
    let process = scene.processes.named(KIRO).find(|process| may_hold(process, stored, scene))?;
    Some(format!("in Kiro, it seems: it was written in the last minute, and process {} runs", process.pid))
}

/// The command line works in its session's folder, which may have been renamed under it. The IDE works anywhere.
fn may_hold(process: &Process, stored: &Stored, scene: &Scene<'_>) -> bool {
    let roots = scene.roots;
    let is_ours = stored.dir.as_ref().is_some_and(|dir| dir.starts_with(roots.data_dir()));
    if !process.is("kiro-cli") {
        let name = process.words.first().map_or("", |name| name.trim_end_matches(".exe"));
        return name.eq_ignore_ascii_case(KIRO) && stored.place.layout == V3 && !is_ours;
    }
    let Some((cwd, dir)) = process.cwd.as_ref().zip(stored.dir.as_ref()) else { return process.cwd.is_none() };
    let is_near = cwd.starts_with(&roots.home) || cwd.parent() == dir.parent();
    Subtree::new(dir.clone()).contains(cwd) || (is_near && !is_ours && !dir.exists())
}
