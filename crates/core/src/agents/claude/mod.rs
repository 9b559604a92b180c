//! Claude Code: one file of JSON lines a session, whose records form a tree. See `docs/formats/claude-code.md`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::json_settings::JsonDialect;
use super::{Agent, Headless, Launch, LaunchError, McpConfig, McpFormat, Place, Resume, Store};
use crate::roots::Roots;
use crate::session::Session;

mod carrier;
mod events;
mod headless;
mod hidden;
mod injected;
mod log;
mod record;
mod retention;
mod route;
mod sanitize;
mod store;
#[cfg(test)]
mod tests;
mod tree;
mod upkeep;
mod write;

const TRUST_FLAG: &str = "--dangerously-skip-permissions";
const HOME_VARIABLE: &str = "CLAUDE_CONFIG_DIR";
const PROJECTS: &str = "projects";

pub struct Claude;

impl Agent for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn parser_version(&self) -> u32 {
        1
    }

    fn places(&self, roots: &Roots) -> Vec<Place> {
        let mut homes = vec![current_home(roots), default_home(roots)];
        homes.dedup();
        homes.iter().flat_map(|home| self.places_in(home)).collect()
    }

    fn places_in(&self, home: &Path) -> Vec<Place> {
        vec![Place::new(PROJECTS, home)]
    }

    fn locate_mcp_config(&self, roots: &Roots) -> McpConfig {
        let path = roots.var_path(HOME_VARIABLE).unwrap_or_else(|| roots.home.clone()).join(".claude.json");
        let busy = format!("Claude Code is writing {}; try again", path.display());
        let lock = crate::change::Hold::Folder { path: path.with_added_extension("lock"), busy };
        McpConfig { path, format: McpFormat::JsonCommandAndArgs(JsonDialect::Strict), lock: Some(lock) }
    }

    fn store(&self, place: &Place) -> Option<Box<dyn Store>> {
        (place.layout == PROJECTS).then(|| Box::new(store::Projects { home: place.path.clone() }) as _)
    }

    fn launch(&self, resume: &Resume<'_>) -> Result<Launch, LaunchError> {
        let Resume { roots, place, session, .. } = resume;
        let refuse = |reason: &str| Err(LaunchError::NotResumable(reason.to_owned()));
        if store::is_run(resume.key) {
            return refuse("Claude Code cannot open a sub-agent run; resume the session that started it");
        }
        if session.transcript.turns.is_empty() && session.transcript.opening.is_empty() {
            return refuse("this session holds no message, so there is nothing to continue; start `claude` afresh");
        }
        let file = place.path.join(resume.key);
        let by_path = file.to_string_lossy();
        let target = if store::is_found_by_id(&place.path, &file, session) { &session.id } else { &*by_path };
        Ok(Launch::new(["claude", "--resume", target]).flag_if(resume.trust_tools, TRUST_FLAG).in_home(
            roots,
            HOME_VARIABLE,
            &place.path,
            &default_home(roots),
        ))
    }

    fn start(&self, start: &super::Start<'_>) -> Launch {
        Launch::new(["claude"]).flag_if(start.trust_tools, TRUST_FLAG).with(start.args)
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
        let folder = store::project_folder(&current_home(roots), dir);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("{}.jsonl", session.id)), super::compose::lines(&write::records(session, dir)))
    }
}

fn default_home(roots: &Roots) -> PathBuf {
    roots.home.join(".claude")
}

fn current_home(roots: &Roots) -> PathBuf {
    roots.var_path(HOME_VARIABLE).unwrap_or_else(|| default_home(roots))
}
