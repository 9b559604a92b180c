//! The `projects` folder: which of its files are sessions.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde::Deserialize;
use uuid::Uuid;

use super::events::Decoder;
use super::{PROJECTS, log};
use crate::agents::{Source, Store};
use crate::problem::Problem;
use crate::read::files::{self, Entry, Stamp, fingerprint};
use crate::read::json;
use crate::session::{Detail, Parent, Relation, Session, Transcript};

const TITLE_FILE: &str = "custom-title.json";
/// Calls that some versions made for themselves, and stored as if they were sub-agents.
const SIDE_CALLS: [&str; 2] = ["agent-acompact-", "agent-aprompt_suggestion-"];
/// Workflows need two levels. The limit ends a loop of links.
const RUN_DEPTH: usize = 4;

pub struct Projects {
    pub home: PathBuf,
}

impl Store for Projects {
    fn list(&self, problems: &mut Vec<Problem>) -> Result<Vec<Source>, Problem> {
        let mut listing = Listing { sources: Vec::new(), problems };
        for project in files::root_entries(&self.home.join(PROJECTS))?.iter().filter(|entry| entry.is_dir()) {
            listing.project(project);
        }
        Ok(listing.sources)
    }

    fn read(&self, key: &str, detail: Detail, problems: &mut Vec<Problem>) -> Result<Option<Session>, Problem> {
        let path = self.home.join(key);
        let Some(stamp) = files::stamp_unless_absent(&path)?.filter(|stamp| stamp.bytes > 0) else { return Ok(None) };
        let Some(stem) = file_name(key).strip_suffix(".jsonl") else {
            return Err(Problem::unknown_layout(&path, "not a .jsonl file"));
        };
        let is_run = is_run(key);
        // A nested run's key is projects/<project>/<parent's id>/subagents/….
        let parts: Vec<_> = key.split('/').collect();
        let owner = parts.get(2).filter(|_| parts.len() > 3).copied();
        // A copy such as "<id>.sync-conflict.jsonl" is still that session.
        let id = leading_uuid(stem).unwrap_or(stem);
        let folder = self.home.join(parts.iter().take(2).collect::<PathBuf>()).join(owner.unwrap_or(id));

        let decoder = Decoder { detail, is_run, folder: &folder, problems: Vec::new() };
        let Some((facts, transcript)) = log::read(&path, decoder, problems)? else { return Ok(None) };
        if is_run && is_warmup(&transcript) {
            return Ok(None);
        }
        let (parent, relation, label_file) = match is_run {
            true => {
                (owner.map(str::to_owned).or(facts.session_id), Relation::Subagent, path.with_extension("meta.json"))
            }
            false => (facts.forked_from, Relation::Fork, folder.join(TITLE_FILE)),
        };
        let title = facts
            .custom_title
            .or_else(|| label(&label_file, problems))
            .or(facts.generated_title)
            .or(facts.first_command.filter(|_| transcript.turns.is_empty()));
        Ok(Some(Session {
            id: id.to_owned(),
            title,
            dir: facts.dir,
            dir_sha256: None,
            parent: parent.filter(|parent| parent != id).map(|id| Parent { id, relation }),
            updated_at: facts.newest.unwrap_or(stamp.modified),
            precedence: (id == stem).into(),
            lacks_base: false,
            transcript,
        }))
    }
}

struct Listing<'a> {
    sources: Vec<Source>,
    problems: &'a mut Vec<Problem>,
}

impl Listing<'_> {
    fn project(&mut self, project: &Entry) {
        let prefix = format!("{PROJECTS}/{}", project.name);
        let entries = files::entries(&project.path(), self.problems);
        let mut titles = HashMap::default();
        for folder in entries.iter().filter(|entry| entry.name != "memory" && entry.is_dir()) {
            for inner in files::entries(&folder.path(), self.problems) {
                if inner.name == TITLE_FILE {
                    titles.extend(inner.stamp(self.problems).map(|stamp| (folder.name.as_str(), stamp)));
                } else if inner.name == "subagents" && inner.is_dir() {
                    self.runs(&inner, &format!("{prefix}/{}/subagents", folder.name), RUN_DEPTH);
                }
            }
        }
        for entry in &entries {
            match entry.name.strip_suffix(".jsonl") {
                Some(stem) => self.add(&prefix, entry, titles.get(leading_uuid(stem).unwrap_or(stem)).copied()),
                // Reading it reports the layout.
                None if stands_for_a_session(entry, &entries) => self.add(&prefix, entry, None),
                None => {}
            }
        }
    }

    fn runs(&mut self, folder: &Entry, prefix: &str, depth: usize) {
        let entries = files::entries(&folder.path(), self.problems);
        let metas: HashMap<_, _> =
            entries.iter().filter_map(|entry| Some((entry.name.strip_suffix(".meta.json")?, entry))).collect();
        for entry in &entries {
            if let Some(stem) = entry.name.strip_suffix(".jsonl").filter(|stem| is_run(stem)) {
                let meta = metas.get(stem).and_then(|meta| meta.stamp(self.problems));
                self.add(prefix, entry, meta);
            } else if depth > 0 && entry.name != "model-calls" && entry.is_dir() {
                self.runs(entry, &format!("{prefix}/{}", entry.name), depth - 1);
            }
        }
    }

    fn add(&mut self, prefix: &str, file: &Entry, label: Option<Stamp>) {
        if file.name.starts_with('.') || SIDE_CALLS.iter().any(|start| file.name.starts_with(start)) {
            return;
        }
        if let Some(stamp) = file.stamp(self.problems) {
            let key = format!("{prefix}/{}", file.name);
            self.sources.push(Source { key, fingerprint: fingerprint((stamp, label)) });
        }
    }
}

/// Whether this is named after a session that has no `.jsonl` file.
fn stands_for_a_session(entry: &Entry, siblings: &[Entry]) -> bool {
    leading_uuid(&entry.name).is_some_and(|id| {
        entry.name[id.len()..].starts_with('.')
            && !entry.is_leftover()
            && !siblings.iter().any(|sibling| sibling.name.strip_suffix(".jsonl") == Some(id))
    })
}

pub fn leading_uuid(name: &str) -> Option<&str> {
    name.get(..uuid::fmt::Hyphenated::LENGTH).filter(|id| Uuid::try_parse(id).is_ok())
}

pub fn file_name(key: &str) -> &str {
    key.rsplit_once('/').map_or(key, |(_, name)| name)
}

/// Whether a sub-agent wrote this file.
pub fn is_run(key: &str) -> bool {
    file_name(key).starts_with("agent-")
}

/// Old versions start idle sub-agents to fill the model's cache.
fn is_warmup(transcript: &Transcript) -> bool {
    matches!(&transcript.turns[..], [only] if only.prompt == "Warmup")
}

/// The name in a session's `custom-title.json` or a run's `.meta.json`.
fn label(path: &Path, problems: &mut Vec<Problem>) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Label {
        custom_title: Option<String>,
        description: Option<String>,
    }
    let label: Label = files::unless_absent(json::read(path), problems)?;
    label.custom_title.or(label.description).filter(|name| !name.trim().is_empty())
}

/// Where the client keeps the sessions that start in `dir`.
pub fn project_folder(home: &Path, dir: &Path) -> PathBuf {
    const LIMIT: usize = 200;
    let units: Vec<u16> = dir.to_string_lossy().encode_utf16().collect();
    let letter = |&unit: &u16| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    let mut name: String = units.iter().take(LIMIT).map(letter).collect();
    if units.len() > LIMIT {
        let hash = units.iter().fold(0i32, |hash, &unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        let places = std::iter::successors(Some(hash.unsigned_abs()), |&rest| (rest >= 36).then_some(rest / 36));
        let digits: Vec<_> = places.filter_map(|rest| char::from_digit(rest % 36, 36)).collect();
        name.push('-');
        name.extend(digits.iter().rev());
    }
    home.join(PROJECTS).join(name)
}

/// Whether `--resume ID`, run in the session's directory, opens this very file.
///
/// The client looks in that directory's folder first, and then takes the id from another only if just one has it.
pub fn is_found_by_id(home: &Path, file: &Path, session: &Session) -> bool {
    if Uuid::try_parse(&session.id).is_err() {
        return false;
    }
    let name = format!("{}.jsonl", session.id);
    let own = session.dir.as_deref().map(|dir| project_folder(home, &crate::paths::resolved(dir)).join(&name));
    own.as_deref() == Some(file) || {
        let projects = files::root_entries(&home.join(PROJECTS)).unwrap_or_default();
        projects.iter().map(|project| project.path().join(&name)).filter(|copy| copy.is_file()).eq([file])
    }
}
