//! The directories that rethread has used for one home, so that the user's rules hold however a process is started.
//!
//! The `XDG_*` variables move the configuration, the data and the cache, but cron and some MCP clients do not pass them
//! on. Each location is therefore recorded at a path that depends only on the home. The privacy rules of all recorded
//! locations apply, and a process without the variables uses the recorded directories instead of creating new ones.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::change::unless_missing;
use crate::error::{Error, Result};
use crate::platform;
use crate::roots::Roots;

/// Relative to the home.
const RECORD_PATH: &str = ".config/rethread/locations.json";
const RECORD_FORMAT: u32 = 1;
const XDG_VARIABLES: [&str; 3] = ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"];
/// How many ancestors of an MCP server are asked for their variables. A wrapper script or two may precede the client.
const MAX_ANCESTORS: usize = 4;

/// The three base directories, each of which has a subdirectory `rethread`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    #[serde(with = "stored_path")]
    pub config_home: PathBuf,
    #[serde(with = "stored_path")]
    pub data_home: PathBuf,
    #[serde(with = "stored_path")]
    pub cache_home: PathBuf,
}

/// The content of [`RECORD_PATH`].
#[derive(Serialize, Deserialize)]
struct LocationRecord {
    format: u32,
    /// The most recently used one first.
    #[serde(default)]
    locations: Vec<Location>,
}

impl Location {
    /// Returns the location that the variables in `roots` name.
    pub fn from_variables(roots: &Roots) -> Self {
        Self {
            config_home: roots.xdg_config_home(),
            data_home: roots.xdg_data_home(),
            cache_home: roots.xdg_cache_home(),
        }
    }

    pub fn config_file(&self) -> PathBuf {
        self.config_home.join("rethread").join("config.toml")
    }

    pub fn data_dir(&self) -> PathBuf {
        self.data_home.join("rethread")
    }

    pub fn cache_dir(&self) -> PathBuf {
        self.cache_home.join("rethread")
    }
}

/// Chooses the directories for a command, and records them if they are not the default ones.
///
/// Where a variable is unset and the default does not exist, the most recently used directory that exists is taken.
pub fn resolve_for_command(mut roots: Roots) -> Result<Roots> {
    let default = Location::from_variables(&Roots::under(&roots.home));
    let mut location = Location::from_variables(&roots);
    let recorded = match read_record(&roots.home) {
        // With its variables set, this process can write the record again.
        Err(Error::Data { .. }) if location != default => Vec::new(),
        recorded => recorded?,
    };
    if recorded.is_empty() && location == default {
        return Ok(roots);
    }
    let find_replacement = |variable: &str, get_path: fn(&Location) -> PathBuf| {
        if roots.var(variable).is_some() || get_path(&default).symlink_metadata().is_ok() {
            return None;
        }
        recorded.iter().find(|candidate| get_path(candidate).exists())
    };
    if let Some(previous) = find_replacement("XDG_CONFIG_HOME", Location::config_file) {
        location.config_home = previous.config_home.clone();
    }
    if let Some(previous) = find_replacement("XDG_DATA_HOME", Location::data_dir) {
        location.data_home = previous.data_home.clone();
    }
    if let Some(previous) = find_replacement("XDG_CACHE_HOME", Location::cache_dir) {
        location.cache_home = previous.cache_home.clone();
    }
    let other_locations: Vec<_> = recorded.iter().filter(|other| **other != location).cloned().collect();
    if recorded.first() != Some(&location) {
        let locations = [location.clone()].into_iter().chain(other_locations.iter().cloned()).collect();
        // Reading must work in a read-only home. The next command retries.
        _ = write_record(&roots.home, locations);
    }
    roots.is_config_inferred = location.config_home != roots.xdg_config_home();
    roots.other_locations = other_locations.into_iter().chain([default]).collect();
    roots.location = Some(location);
    Ok(roots)
}

/// Chooses the directories for the MCP server, whose client may have removed the `XDG_*` variables.
///
/// Without any of them, it takes `client_variables`, or else the directories that the most recent command used.
pub fn resolve_for_server(mut roots: Roots, client_variables: &[(OsString, OsString)]) -> Result<Roots> {
    let has_variables = |roots: &Roots| XDG_VARIABLES.iter().any(|name| roots.var(name).is_some());
    if !has_variables(&roots) {
        roots.vars.extend(client_variables.iter().cloned());
    }
    if !has_variables(&roots)
        && let Some(latest) = read_record(&roots.home)?.first()
        && (latest.config_file().exists() || latest.data_dir().exists())
    {
        let directories = [&latest.config_home, &latest.data_home, &latest.cache_home];
        for (name, directory) in XDG_VARIABLES.into_iter().zip(directories) {
            roots = roots.with_var(name, directory);
        }
    }
    resolve_for_command(roots)
}

/// Returns the `XDG_*` variables of the nearest ancestor process that has any. It stops at one with another `home`.
pub fn read_client_variables(home: &Path) -> Vec<(OsString, OsString)> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    let mut next_pid = Some(Pid::from_u32(std::process::id()));
    for _ in 0..=MAX_ANCESTORS {
        let Some(pid) = next_pid else { break };
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, refresh_kind);
        let Some(process) = system.process(pid) else { break };
        let get_value = |name: &str| {
            let mut assignments = process.environ().iter().filter_map(|entry| entry.to_str()?.split_once('='));
            assignments.find(|(key, _)| *key == name).map(|(_, value)| OsString::from(value))
        };
        if get_value("HOME").or_else(|| get_value("USERPROFILE")).is_none_or(|value| value != home.as_os_str()) {
            break;
        }
        let variables: Vec<_> =
            XDG_VARIABLES.into_iter().filter_map(|name| Some((name.into(), get_value(name)?))).collect();
        if !variables.is_empty() {
            return variables;
        }
        next_pid = process.parent();
    }
    Vec::new()
}

fn read_record(home: &Path) -> Result<Vec<Location>> {
    let path = home.join(RECORD_PATH);
    let content = match unless_missing(fs::read(&path)) {
        Ok(Some(content)) => content,
        Ok(None) => return Ok(Vec::new()),
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => return Ok(Vec::new()),
        Err(error) => return Err(Error::Data { path, detail: error.to_string() }),
    };
    match serde_json::from_slice::<LocationRecord>(&content) {
        Ok(record) if record.format > RECORD_FORMAT => Err(Error::NewerData(path)),
        Ok(record) => Ok(record.locations),
        Err(error) => {
            let detail = format!("it names the directories with your privacy rules, but is damaged ({error})");
            Err(Error::Data { path, detail })
        }
    }
}

fn write_record(home: &Path, locations: Vec<Location>) -> io::Result<()> {
    let path = home.join(RECORD_PATH);
    let directory = path.parent().unwrap_or(home);
    platform::create_private_dir(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(&serde_json::to_vec_pretty(&LocationRecord { format: RECORD_FORMAT, locations })?)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}

/// Stores a path as a string, or in the system's own encoding if it is not Unicode.
mod stored_path {
    use serde::{Deserializer, Serializer};

    use super::*;

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum StoredPath {
        Unicode(String),
        Native(OsString),
    }

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        match path.to_str() {
            Some(text) => StoredPath::Unicode(text.to_owned()).serialize(serializer),
            None => StoredPath::Native(path.into()).serialize(serializer),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        Ok(match StoredPath::deserialize(deserializer)? {
            StoredPath::Unicode(text) => text.into(),
            StoredPath::Native(text) => text.into(),
        })
    }
}
