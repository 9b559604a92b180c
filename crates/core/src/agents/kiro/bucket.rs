//! V3 files a session under a hash of its workspace, and keeps two listings of each such bucket.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::session_files::SessionFiles;
use crate::change::{Plan, Result, Sharing};
use crate::paths;
use crate::roots::Os;

pub const INDEXES: &str = "session-index";

pub fn name(workspace: &[impl AsRef<str>], os: Os) -> String {
    if workspace.is_empty() {
        return "_global".to_owned();
    }
    let spelled = |path: &str| if os == Os::Windows { path.replace('\\', "/").to_lowercase() } else { path.to_owned() };
    let mut folders: Vec<_> = workspace.iter().map(|path| spelled(path.as_ref())).collect();
    folders.sort();
    paths::sha256(Path::new(&folders.join("\0")))[..16].to_owned()
}

/// By the rule of any system, since a home may have come from another.
pub fn fits(bucket: &str, workspace: &[impl AsRef<str>]) -> bool {
    [Os::Linux, Os::Windows].into_iter().any(|os| name(workspace, os) == bucket)
}

pub fn index_file(home: &Path, bucket: &str) -> PathBuf {
    home.join(format!("{INDEXES}/{bucket}.jsonl"))
}

pub fn cache_folder(home: &Path, bucket: &str) -> PathBuf {
    home.join(format!("sessions/{bucket}/.index"))
}

/// The ids that an index has added and not taken away since.
pub fn indexed<'a>(lines: impl IntoIterator<Item = &'a [u8]>) -> BTreeSet<String> {
    let mut ids = BTreeSet::new();
    for (id, operation) in lines.into_iter().filter_map(entry) {
        _ = if operation == "remove" || operation == "delete" { ids.remove(&id) } else { ids.insert(id) };
    }
    ids
}

fn entry(line: &[u8]) -> Option<(String, Value)> {
    let mut record: Value = serde_json::from_slice(line).ok()?;
    let id = record["sessionPath"].as_str()?.rsplit('/').next()?.to_owned();
    Some((id, record["op"].take()))
}

/// Gathers what enters and leaves the buckets, so that each listing is rewritten once.
#[derive(Default)]
pub struct Listings(BTreeMap<(PathBuf, String), BTreeMap<String, bool>>);

impl Listings {
    pub fn add(&mut self, session: &SessionFiles) {
        self.set(session, true);
    }

    pub fn drop(&mut self, session: &SessionFiles) {
        self.set(session, false);
    }

    fn set(&mut self, session: &SessionFiles, is_there: bool) {
        if let Some(bucket) = &session.bucket {
            self.0.entry((session.home.clone(), bucket.clone())).or_default().insert(session.id.clone(), is_there);
        }
    }

    pub fn write(self, now: Timestamp, plan: &mut Plan) -> Result<()> {
        for ((home, bucket), sessions) in self.0 {
            let gone: BTreeSet<_> = sessions.keys().filter(|id| !sessions[*id]).map(String::as_str).collect();
            plan.edit_lines(&index_file(&home, &bucket), Sharing::Lines, |lines| {
                lines.retain(|line| entry(line).is_none_or(|(id, _)| !gone.contains(id.as_str())));
                let known = indexed(lines.iter().map(Vec::as_slice));
                for id in sessions.keys().filter(|id| sessions[*id] && !known.contains(*id)) {
                    let line =
                        json!({"op": "add", "sessionPath": format!("{bucket}/{id}"), "at": now.as_millisecond()});
                    lines.push(line.to_string().into());
                }
            })?;
            if !gone.is_empty() {
                clear_cache(&cache_folder(&home, &bucket).join("index.json"), &gone, plan)?;
                plan.remove_if_empty(&home.join("sessions").join(&bucket));
            }
        }
        Ok(())
    }
}

fn clear_cache(cache: &Path, gone: &BTreeSet<&str>, plan: &mut Plan) -> Result<()> {
    let Some(content) = plan.read(cache)? else { return Ok(()) };
    if serde_json::from_slice::<Value>(&content).is_ok() {
        plan.edit_json(cache, Sharing::Json, |listing| {
            prune(listing, gone);
            Ok(())
        })?;
    }
    let rest = String::from_utf8_lossy(&plan.read(cache)?.unwrap_or_default()).into_owned();
    if plan.erases() && gone.iter().any(|id| rest.contains(id)) { plan.remove(cache) } else { Ok(()) }
}

/// The cache's layout is not known, so whatever a session's id labels is taken for its entry.
fn prune(value: &mut Value, gone: &BTreeSet<&str>) {
    let names = |text: &str| text.rsplit('/').next().is_some_and(|id| gone.contains(id));
    let is_entry = |value: &Value| {
        ["id", "sessionId", "sessionPath"].into_iter().filter_map(|field| value[field].as_str()).any(names)
    };
    match value {
        Value::Array(items) => {
            items.retain(|item| !is_entry(item));
            items.iter_mut().for_each(|item| prune(item, gone));
        }
        Value::Object(fields) => {
            fields.retain(|name, field| !names(name) && !is_entry(field));
            fields.values_mut().for_each(|field| prune(field, gone));
        }
        _ => {}
    }
}
