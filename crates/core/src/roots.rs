//! The world as the core sees it. A front reads the process's environment once and hands it over.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::erasure::DataPath;
use crate::locations::Location;
use crate::paths;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Os {
    Linux,
    Mac,
    Windows,
}

#[derive(Debug, Clone)]
pub struct Roots {
    pub home: PathBuf,
    pub cwd: PathBuf,
    pub os: Os,
    pub vars: HashMap<OsString, OsString>,
    /// Where rethread's own files are, if [`crate::locations`] has chosen that. Otherwise `vars` decides.
    pub location: Option<Location>,
    /// The other locations that this home has used. Their privacy rules apply too.
    pub other_locations: Vec<Location>,
    /// Whether the configuration file is one that no variable names any more, so its rules may hide but not erase.
    pub is_config_inferred: bool,
}

impl Roots {
    /// A Linux home with no variables set, from which no path leads to anyone's real sessions.
    pub fn under(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        Self {
            cwd: home.clone(),
            home,
            os: Os::Linux,
            vars: HashMap::new(),
            location: None,
            other_locations: Vec::new(),
            is_config_inferred: false,
        }
    }

    pub fn with_var(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.vars.insert(name.into(), value.into());
        self
    }

    /// An empty variable counts as unset.
    pub fn var(&self, name: &str) -> Option<&OsStr> {
        self.vars.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    pub fn var_path(&self, name: &str) -> Option<PathBuf> {
        self.var(name).map(|value| self.absolute(value))
    }

    /// A path as a person typed it, with `~` and relative paths worked out.
    pub fn absolute(&self, typed: impl AsRef<Path>) -> PathBuf {
        self.expanded(&self.cwd, typed.as_ref())
    }

    /// A path from the settings. A relative one starts at the home, so that it means the same in every folder.
    pub fn configured(&self, typed: &Path) -> PathBuf {
        self.expanded(&self.home, typed)
    }

    fn expanded(&self, base: &Path, typed: &Path) -> PathBuf {
        match typed.strip_prefix("~") {
            Ok(rest) => paths::normalised(&self.home.join(rest)),
            Err(_) => paths::recorded(Some(base), typed),
        }
    }

    /// For display: `~` in place of the home.
    pub fn abbreviated(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.home) {
            Ok(rest) if self.home.parent().is_some() => paths::normalised(&Path::new("~").join(rest)),
            _ => path.to_owned(),
        }
    }

    pub fn xdg_config_home(&self) -> PathBuf {
        self.xdg("XDG_CONFIG_HOME", ".config")
    }

    pub fn xdg_data_home(&self) -> PathBuf {
        self.xdg("XDG_DATA_HOME", ".local/share")
    }

    pub fn xdg_state_home(&self) -> PathBuf {
        self.xdg("XDG_STATE_HOME", ".local/state")
    }

    pub fn xdg_cache_home(&self) -> PathBuf {
        self.xdg("XDG_CACHE_HOME", ".cache")
    }

    /// What can be rebuilt.
    pub fn cache_dir(&self) -> PathBuf {
        self.get_location().cache_dir()
    }

    /// For files that live only as long as one read.
    pub fn scratch_dir(&self) -> PathBuf {
        DataPath::TempFiles.locate(self)
    }

    /// What the user made or cannot get back.
    pub fn data_dir(&self) -> PathBuf {
        self.get_location().data_dir()
    }

    /// Where we start agents ourselves. No chat that is held below it is ever listed or indexed.
    pub fn unlisted_dir(&self) -> PathBuf {
        DataPath::AgentWorkingDirectories.locate(self)
    }

    pub fn has_program(&self, name: &str) -> bool {
        let mut folders = std::env::split_paths(self.var("PATH").unwrap_or_default());
        let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        folders.any(|folder| folder.is_absolute() && folder.join(&file).is_file())
    }

    pub fn config_file(&self) -> PathBuf {
        self.get_location().config_file()
    }

    /// Returns, sorted, each path that `get_path` gives for another location but not for the one in use.
    pub fn list_other_paths(&self, get_path: fn(&Location) -> PathBuf) -> Vec<PathBuf> {
        if self.other_locations.is_empty() {
            return Vec::new();
        }
        let own_path = paths::resolved(&get_path(&self.get_location()));
        let mut other_paths: Vec<_> = self.other_locations.iter().map(get_path).collect();
        other_paths.retain(|path| paths::resolved(path) != own_path);
        other_paths.sort();
        other_paths.dedup();
        other_paths
    }

    fn get_location(&self) -> Location {
        self.location.clone().unwrap_or_else(|| Location::from_variables(self))
    }

    /// The XDG specification has relative values ignored.
    fn xdg(&self, name: &str, default: &str) -> PathBuf {
        let set = self.var(name).map(PathBuf::from).filter(|path| path.is_absolute());
        set.unwrap_or_else(|| self.home.join(default))
    }
}
