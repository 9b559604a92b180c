//! Gemini CLI: one log of changes a session, in a folder for each project. See `docs/formats/gemini.md`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::json_settings::JsonDialect;
use super::{Agent, Headless, Launch, LaunchError, McpConfig, McpFormat, Place, Resume, Store, compose};
use crate::roots::{Os, Roots};
use crate::session::Session;

mod carrier;
mod headless;
mod history;
mod launch;
mod log;
mod message;
mod projects;
mod record;
mod sanitize;
mod store;
#[cfg(test)]
mod tests;
mod upkeep;
mod write;

/// Names the folder that holds [`ROOT`].
const HOME_VARIABLE: &str = "GEMINI_CLI_HOME";
const ROOT: &str = ".gemini";
const CHATS: &str = "chats";

pub struct Gemini;

impl Agent for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn parser_version(&self) -> u32 {
        1
    }

    fn places(&self, roots: &Roots) -> Vec<Place> {
        let mut found = vec![current_root(roots), roots.home.join(ROOT)];
        found.dedup();
        found.extend(seatbelt_root(roots));
        found.into_iter().map(|root| Place::new(CHATS, root)).collect()
    }

    /// People name either what the variable would, or the root itself, perhaps as a renamed backup.
    fn places_in(&self, home: &Path) -> Vec<Place> {
        let inner = (!home.ends_with(ROOT)).then(|| home.join(ROOT));
        inner.into_iter().chain([home.to_owned()]).map(|root| Place::new(CHATS, root)).collect()
    }

    fn locate_mcp_config(&self, roots: &Roots) -> McpConfig {
        let format = McpFormat::JsonCommandAndArgs(JsonDialect::Comments);
        McpConfig { path: current_root(roots).join("settings.json"), format, lock: None }
    }

    fn store(&self, place: &Place) -> Option<Box<dyn Store>> {
        (place.layout == CHATS).then(|| Box::new(store::Chats { root: place.path.clone() }) as _)
    }

    fn launch(&self, resume: &Resume<'_>) -> Result<Launch, LaunchError> {
        launch::launch(resume)
    }

    fn start(&self, start: &super::Start<'_>) -> Launch {
        Launch::new(["gemini"]).flag_if(start.trust_tools, launch::TRUST_FLAG).with(start.args)
    }

    fn upkeep(&self) -> &dyn super::upkeep::Upkeep {
        self
    }

    fn carrier(&self) -> &dyn super::carrier::Carrier {
        self
    }

    fn headless(&self) -> Headless {
        headless::HEADLESS
    }

    fn write_sample(&self, roots: &Roots, session: &Session) -> io::Result<()> {
        let dir = session.dir.as_deref().unwrap_or(&roots.home);
        let chats = projects::claim_folder(&current_root(roots), dir)?.join(CHATS);
        fs::create_dir_all(&chats)?;
        fs::write(chats.join(write::file_name(session)), compose::lines(&write::records(session, dir)))
    }
}

fn current_root(roots: &Roots) -> PathBuf {
    roots.var_path(HOME_VARIABLE).as_ref().unwrap_or(&roots.home).join(ROOT)
}

/// Where the client keeps its sessions while it runs in macOS's sandbox.
fn seatbelt_root(roots: &Roots) -> Option<PathBuf> {
    (roots.os == Os::Mac).then(|| roots.home.join(".cache").join(ROOT))
}

/// The start of an id, which ends a session's file name.
fn short_id(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}

/// The client's model never sees such a prompt again after a resume.
fn is_dropped_on_resume(prompt: &str) -> bool {
    prompt.trim_start().starts_with(['/', '?'])
}
