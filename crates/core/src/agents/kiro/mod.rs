//! Kiro, whose three engines each have a store of their own. See `docs/formats/kiro.md`.

use std::io;
use std::path::{Path, PathBuf};

use super::json_settings::JsonDialect;
use super::{Agent, Headless, Launch, LaunchError, McpConfig, McpFormat, Place, Resume, Store};
use crate::roots::{Os, Roots};
use crate::session::Session;

mod bucket;
mod carrier;
mod chat;
mod classic;
mod conversation;
mod crew;
mod gateway;
mod headless;
mod homes;
mod launch;
mod messages;
pub mod move_home;
mod old_ide;
mod profiles;
mod session_files;
mod soundness;
#[cfg(test)]
mod tests;
mod time;
mod tools;
mod transcript;
mod upkeep;
mod v2;
mod v3;
mod write;

const CLASSIC: &str = "classic";
const V2: &str = "v2";
const V3: &str = "v3";
const OLD_IDE: &str = "ide-0";

const HOME_VARIABLE: &str = "KIRO_HOME";
const DATABASE: &str = "kiro-cli/data.sqlite3";

/// Which stored copy of an id Kiro would continue, from the least likely up.
enum Precedence {
    /// Messages without their metadata, as a move leaves them in the old home. Kiro does not see them.
    Inert,
    OldRow,
    Row,
    Pair,
    Folder,
}

pub struct Kiro;

impl Agent for Kiro {
    fn name(&self) -> &'static str {
        "kiro"
    }

    fn title(&self) -> &'static str {
        "Kiro"
    }

    fn parser_version(&self) -> u32 {
        1
    }

    fn places(&self, roots: &Roots) -> Vec<Place> {
        let mut homes = Vec::from_iter(roots.var_path(HOME_VARIABLE).into_iter().chain([default_home(roots)]));
        homes.dedup();
        let mut data_folders = data_folders(roots);
        data_folders.dedup();
        let databases = data_folders.iter().map(|folder| Place::new(CLASSIC, folder.join(DATABASE)));
        let old_ide = Place::new(OLD_IDE, config_folder(roots).join("Kiro/User/globalStorage/kiro.kiroagent"));
        homes.iter().flat_map(|home| session_places(home)).chain(databases).chain([old_ide]).collect()
    }

    fn places_in(&self, home: &Path) -> Vec<Place> {
        session_places(home).into_iter().chain([Place::new(CLASSIC, home.join("data.sqlite3"))]).collect()
    }

    fn locate_mcp_config(&self, roots: &Roots) -> McpConfig {
        let format = McpFormat::JsonCommandAndArgs(JsonDialect::Comments);
        McpConfig { path: current_home(roots).join("settings").join("mcp.json"), format, lock: None }
    }

    fn store(&self, place: &Place) -> Option<Box<dyn Store>> {
        match place.layout.as_str() {
            CLASSIC => Some(Box::new(classic::Rows::new(&place.path))),
            V2 => Some(Box::new(v2::Pairs { home: place.path.clone() })),
            V3 => Some(Box::new(v3::Folders { home: place.path.clone() })),
            OLD_IDE => Some(Box::new(old_ide::Storage { folder: place.path.clone() })),
            _ => None,
        }
    }

    fn drop_leftovers(&self, sources: &mut Vec<super::Source>, place: &Place, roots: &Roots) {
        homes::drop_leftovers(sources, place, roots);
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

    fn write_sample(&self, roots: &Roots, session: &Session) -> io::Result<()> {
        write::pair(&default_home(roots), session)
    }
}

fn session_places(home: &Path) -> [Place; 2] {
    [Place::new(V3, home), Place::new(V2, home)]
}

fn default_home(roots: &Roots) -> PathBuf {
    roots.home.join(".kiro")
}

fn current_home(roots: &Roots) -> PathBuf {
    roots.var_path(HOME_VARIABLE).filter(|home| !is_ignored(home, roots)).unwrap_or_else(|| default_home(roots))
}

/// Newer builds do not take the user's home, or a folder above it, for theirs.
fn is_ignored(home: &Path, roots: &Roots) -> bool {
    roots.home.starts_with(home)
}

/// Where the database may be. The first is where Kiro looks now.
fn data_folders(roots: &Roots) -> Vec<PathBuf> {
    match roots.os {
        Os::Linux => vec![roots.xdg_data_home(), default_xdg_data_home(roots)],
        Os::Mac => vec![config_folder(roots)],
        Os::Windows => vec![windows_folder(roots, "LOCALAPPDATA", "Local"), config_folder(roots)],
    }
}

fn default_xdg_data_home(roots: &Roots) -> PathBuf {
    Roots::under(&roots.home).xdg_data_home()
}

fn config_folder(roots: &Roots) -> PathBuf {
    match roots.os {
        Os::Linux => roots.xdg_config_home(),
        Os::Mac => roots.home.join("Library/Application Support"),
        Os::Windows => windows_folder(roots, "APPDATA", "Roaming"),
    }
}

fn windows_folder(roots: &Roots, variable: &str, default: &str) -> PathBuf {
    roots.var_path(variable).unwrap_or_else(|| roots.home.join("AppData").join(default))
}
