//! opencode: a tree of JSON files up to 1.1, then one SQLite file with the tables of 1.x, of 2.x, or of both.
//!
//! The formats are described in `docs/formats/opencode.md`.

use std::path::Path;

use super::json_settings::JsonDialect;
use super::{Agent, Headless, Launch, LaunchError, McpConfig, McpFormat, Place, Resume, Store};
use crate::roots::Roots;
use crate::session::Session;

mod carrier;
mod conversation;
mod database;
mod headless;
mod launch;
mod parts;
mod places;
mod sample;
#[cfg(test)]
mod tests;
mod tools;
mod tree;
mod upkeep;
mod v1;

pub struct Opencode;

/// Where a session is stored, oldest first. The value is its [`Session::precedence`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Generation {
    Tree,
    V1,
    V2,
}

impl Agent for Opencode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn title(&self) -> &'static str {
        "opencode"
    }

    fn parser_version(&self) -> u32 {
        1
    }

    fn places(&self, roots: &Roots) -> Vec<Place> {
        places::all(roots)
    }

    fn places_in(&self, home: &Path) -> Vec<Place> {
        places::in_listed(home)
    }

    fn skills_folder(&self, roots: &Roots) -> std::path::PathBuf {
        roots.xdg_config_home().join("opencode").join("skills")
    }

    fn locate_mcp_config(&self, roots: &Roots) -> McpConfig {
        let directory = roots.xdg_config_home().join("opencode");
        let jsonc_path = directory.join("opencode.jsonc");
        let path = if jsonc_path.exists() { jsonc_path } else { directory.join("opencode.json") };
        McpConfig { path, format: McpFormat::JsonCommandArray(JsonDialect::CommentsAndTrailingCommas), lock: None }
    }

    fn store(&self, place: &Place) -> Option<Box<dyn Store>> {
        match place.layout.as_str() {
            places::DATABASE => Some(Box::new(database::Sessions::new(&place.path))),
            places::TREE => Some(Box::new(tree::Tree::new(&place.path))),
            _ => None,
        }
    }

    fn launch(&self, resume: &Resume<'_>) -> Result<Launch, LaunchError> {
        launch::plan(resume)
    }

    fn start(&self, start: &super::Start<'_>) -> Launch {
        launch::start(start)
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

    fn write_sample(&self, roots: &Roots, session: &Session) -> std::io::Result<()> {
        sample::write(&places::data_folder(roots).join(places::TREE_FOLDER), session)
    }
}
