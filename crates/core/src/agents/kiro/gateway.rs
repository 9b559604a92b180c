//! KiroCrew's gateway: its locks, its map from chats to sessions, and its logs. See `docs/formats/kirocrew.md`.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::default_home;
use super::time::Time;
use crate::change::{ChangeError, Hold, Plan, Result, Sharing, json_like};
use crate::paths;
use crate::problem::ProblemKind;
use crate::read::lenient::Maybe;
use crate::read::{files, jsonl};
use crate::roots::{Os, Roots};

const MAP: &str = "session_map.json";
/// The gateway writes its map on one line, with all but ASCII escaped.
const MAP_LAYOUT: &[u8] = br#""\u00e9""#;
const RUNNING: &str = "KiroCrew's gateway is running, and would undo this. Run `kirocrew stop`, then run this again";

pub type SessionMap = Map<String, Value>;

#[derive(Debug, Clone, PartialEq)]
pub struct Gateway {
    pub home: PathBuf,
    os: Os,
}

/// The first line of a crew log.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LogHeader {
    pub id: String,
    pub slot: Option<String>,
    pub cwd: Option<String>,
    pub created_at: Time,
}

impl LogHeader {
    /// Its key in the map, if it is a tab of the dashboard.
    pub fn chat(&self) -> Option<String> {
        let slot = self.slot.as_deref()?;
        Some(format!("dashboard:{}", slot.strip_prefix("dashboard:").unwrap_or(slot)))
    }
}

/// A line of the gateway's own transcript. Its text is never read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct TranscriptLine {
    memory_mode: Maybe<String>,
    role: Maybe<String>,
    ts: Time,
}

impl Gateway {
    /// Each crew home that is there.
    pub fn all(roots: &Roots) -> Vec<Self> {
        let usual = [default_home(roots).join("crew"), roots.home.join(".kirocrew")];
        let homes = roots.var_path("KIROCREW_HOME").into_iter().chain(usual).filter(|home| home.is_dir());
        let mut homes: Vec<_> = homes.map(|home| paths::resolved(&home)).collect();
        homes.sort();
        homes.dedup();
        homes.into_iter().map(|home| Self { home, os: roots.os }).collect()
    }

    /// The plan is refused while the gateway runs, and a gateway cannot start while the plan does.
    pub fn keep_stopped(&self, plan: &mut Plan) -> Result<()> {
        let lock = self.home.join("gateway.lock");
        if lock.is_symlink() {
            let why =
                "is a link, so there is no telling whether KiroCrew runs. Run `kirocrew stop` and remove the link";
            return Err(ChangeError::Refused(format!("{} {why}", lock.display())));
        }
        for path in [lock].into_iter().chain((self.os != Os::Windows).then(|| self.home.clone())) {
            plan.hold(Hold::Flock { path, busy: RUNNING.to_owned() });
        }
        Ok(())
    }

    /// `None`, with a note, if it does not parse. Writing such a map would lose it.
    pub fn map(&self, plan: &mut Plan) -> Result<Option<SessionMap>> {
        let path = self.home.join(MAP);
        let Some(content) = plan.read(&path)? else { return Ok(Some(SessionMap::new())) };
        let map = serde_json::from_slice(&content).ok();
        if map.is_none() {
            plan.note(format!("KiroCrew's map, {}, is damaged and is left as it is.", path.display()));
        }
        Ok(map)
    }

    pub fn edit_map(&self, plan: &mut Plan, change: impl FnOnce(&mut SessionMap)) -> Result<()> {
        let Some(old) = self.map(plan)? else { return Ok(()) };
        let mut new = old.clone();
        change(&mut new);
        if new == old {
            return Ok(());
        }
        self.keep_stopped(plan)?;
        plan.edit(&self.home.join(MAP), Sharing::Json, |_| Ok(json_like(MAP_LAYOUT, &new.into())))
    }

    /// The ids that its map or its logs name.
    pub fn sessions(&self, plan: &mut Plan) -> Result<BTreeSet<String>> {
        let map = self.map(plan)?.unwrap_or_default();
        let logged = self.logs().into_iter().map(|log| log.id);
        Ok(map.values().flat_map(sessions_of).map(str::to_owned).chain(logged).collect())
    }

    pub fn transcript(&self, chat: &str) -> PathBuf {
        let stem = chat.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"_.-".contains(letter), "_");
        self.home.join(format!("sessions/{stem}.jsonl"))
    }

    /// Whether the chat is not private, and nobody has written in it after this time.
    pub fn is_open_to_replay(&self, chat: &str, ended: Timestamp) -> bool {
        let mut is_open = true;
        let read = jsonl::read(&self.transcript(chat), &mut Vec::new(), |line| {
            let line: TranscriptLine = serde_json::from_str(line)?;
            let is_private = matches!(line.memory_mode.as_deref(), Some("temporary" | "incognito"));
            is_open &= !is_private && (line.role.as_deref() != Some("user") || line.ts.0 <= Some(ended));
            Ok(())
        });
        is_open && read.err().is_none_or(|problem| problem.kind == ProblemKind::Absent)
    }

    /// One for each session that has a crew log.
    pub fn logs(&self) -> Vec<LogHeader> {
        let list = |folder: PathBuf| files::entries(&folder, &mut Vec::new());
        let first_header = |folder: files::Entry| {
            list(folder.path())
                .into_iter()
                .filter(|log| log.name.starts_with("log."))
                .find_map(|log| first_record(&log.path()))
        };
        list(self.home.join("crew-log/sessions")).into_iter().filter_map(first_header).collect()
    }
}

/// The sessions that an entry of the map names, now or formerly. In old maps an entry is just the id.
pub fn sessions_of(entry: &Value) -> impl Iterator<Item = &str> {
    [entry, &entry["sid"], &entry["discarded_sid"]].into_iter().filter_map(Value::as_str).filter(|id| !id.is_empty())
}

pub fn first_record<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_str(&BufReader::new(files::open(path).ok()?).lines().next()?.ok()?).ok()
}
