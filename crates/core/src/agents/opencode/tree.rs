//! The `storage` folder of 1.1 and earlier: a JSON file for each session, message and part.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::conversation::Header;
use super::tools::Tools;
use super::v1::{self, Message};
use super::{Generation, parts, places};
use crate::agents::{Source, Store};
use crate::problem::{Problem, ProblemKind};
use crate::read::files::{self, Entry};
use crate::read::json;
use crate::session::{Detail, Session};

pub struct Tree {
    root: PathBuf,
}

impl Tree {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned() }
    }

    pub fn message_folder(&self, session: &str) -> PathBuf {
        self.root.join("message").join(session)
    }

    pub fn part_folder(&self, message: &str) -> PathBuf {
        self.root.join("part").join(message)
    }

    fn last_message_added(&self, session: &str) -> Option<SystemTime> {
        fs::metadata(self.message_folder(session)).and_then(|folder| folder.modified()).ok()
    }

    /// Notices parts that are added to the newest message, or rewritten, while its turn runs.
    fn running_turn(&self, session: &str) -> u64 {
        // Reading the session reports what cannot be listed here.
        let ignored = &mut Vec::new();
        let newest = records(&self.message_folder(session), ignored).pop();
        let parts = newest.map(|(id, _)| records(&self.part_folder(&id), ignored)).unwrap_or_default();
        files::fingerprint(parts.iter().map(|(_, file)| file.stamp(ignored)).collect::<Vec<_>>())
    }

    fn messages(&self, session: &str, tools: Tools<'_>, damage: &mut Vec<Problem>) -> Vec<Message> {
        let mut messages: Vec<Message> = Vec::new();
        for (id, file) in records(&self.message_folder(session), damage) {
            let decode = |text: &str| serde_json::from_str(text).map(|it: v1::Record<'_>| (it.role(), it.time.created));
            let (role, created) = read_record(&file, damage, decode).unzip();
            let parts = records(&self.part_folder(&id), damage)
                .into_iter()
                .filter_map(|(id, file)| Some((id, read_record(&file, damage, |text| parts::decode(text, tools))??)));
            // A damaged message stays where its id puts it.
            let created = created.flatten().or_else(|| messages.last()?.created);
            messages.push(Message { id, created, role, parts: parts.collect() });
        }
        messages.sort_by_key(|message| message.created);
        messages
    }
}

impl Store for Tree {
    /// Takes two system calls a session, since everyone who upgraded still has the tree.
    fn list(&self, problems: &mut Vec<Problem>) -> Result<Vec<Source>, Problem> {
        let mut sources = Vec::new();
        let mut latest: Option<(SystemTime, usize, String)> = None;
        for project in files::root_entries(&self.root.join("session"))?.iter().filter(|entry| entry.is_dir()) {
            for (id, file) in records(&project.path(), problems) {
                let Some(stamp) = file.stamp(problems) else { continue };
                let added = self.last_message_added(&id);
                latest = latest.max(added.map(|added| (added, sources.len(), id)));
                let key = format!("session/{}/{}", project.name, file.name);
                sources.push(Source { key, fingerprint: files::fingerprint((stamp, added)) });
            }
        }
        if let Some((_, index, id)) = latest {
            sources[index].fingerprint ^= self.running_turn(&id);
        }
        Ok(sources)
    }

    fn read(&self, key: &str, detail: Detail, problems: &mut Vec<Problem>) -> Result<Option<Session>, Problem> {
        let path = self.root.join(key);
        let id = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut damage = Vec::new();
        let header = match json::read::<Header>(&path) {
            Ok(header) => Some(header),
            Err(problem) if problem.kind == ProblemKind::Absent => return Ok(None),
            Err(problem) if problem.kind == ProblemKind::Damaged => files::unless_absent(Err(problem), &mut damage),
            Err(problem) => return Err(problem),
        };
        let messages = self.messages(&id, Tools { detail, data_folder: places::folder_of(&self.root) }, &mut damage);
        problems.extend(as_one(damage));
        if header.is_none() && messages.is_empty() {
            return Ok(None);
        }
        let header = header.unwrap_or_default();
        let transcript = v1::transcript(messages, header.revert.as_ref());
        Ok(Some(header.into_session(&id, Generation::Tree, transcript)))
    }
}

/// A folder's JSON files with their ids, sorted.
pub fn records(folder: &Path, problems: &mut Vec<Problem>) -> Vec<(String, Entry)> {
    // macOS leaves `._NAME` beside files on other file systems.
    let entries = files::entries(folder, problems).into_iter().filter(|entry| !entry.name.starts_with('.'));
    let mut found: Vec<_> =
        entries.filter_map(|entry| Some((entry.name.strip_suffix(".json")?.to_owned(), entry))).collect();
    found.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
    found
}

fn read_record<T>(
    file: &Entry,
    damage: &mut Vec<Problem>,
    decode: impl FnOnce(&str) -> serde_json::Result<T>,
) -> Option<T> {
    let path = file.path();
    let record =
        files::read(&path).and_then(|bytes| decode(&json::text(&bytes)).map_err(|it| json::invalid(&path, &it)));
    files::unless_absent(record, damage)
}

/// One problem for a session. One that is worth another try stands for the rest.
fn as_one(damage: Vec<Problem>) -> Option<Problem> {
    let others = damage.len().checked_sub(1)?;
    let mut problem = damage.into_iter().min_by_key(|problem| problem.kind != ProblemKind::Unreadable)?;
    if others > 0 {
        problem.detail += &format!(" (and {others} more of this session's files)");
    }
    Some(problem)
}
