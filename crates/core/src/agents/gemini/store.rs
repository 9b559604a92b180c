//! The `tmp` folder: which of its files are sessions.

use std::path::PathBuf;

use super::projects::{self, FOLDERS, MARKER, REGISTRY};
use super::{CHATS, log};
use crate::agents::{Source, Store};
use crate::problem::Problem;
use crate::read::files::{self, Entry, Stamp, fingerprint};
use crate::session::{Detail, Parent, Relation, Session};

pub const SESSION_PREFIX: &str = "session-";

pub struct Chats {
    pub root: PathBuf,
}

/// The parts of `tmp/<folder>/chats/[<parent>/]<name>`.
pub struct Key<'a> {
    pub folder: &'a str,
    pub parent: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> Key<'a> {
    pub fn parse(key: &'a str) -> Option<Self> {
        match key.split('/').collect::<Vec<_>>()[..] {
            [FOLDERS, folder, CHATS, name] => Some(Self { folder, parent: None, name }),
            [FOLDERS, folder, CHATS, parent, name] => Some(Self { folder, parent: Some(parent), name }),
            _ => None,
        }
    }
}

impl Store for Chats {
    fn list(&self, problems: &mut Vec<Problem>) -> Result<Vec<Source>, Problem> {
        let mut found = Vec::new();
        // Changes with all that can name the directory of a folder that has no marker.
        let mut directories = fingerprint(Stamp::of(&self.root.join(REGISTRY)));
        for folder in files::root_entries(&self.root.join(FOLDERS))?.iter().filter(|entry| entry.is_dir()) {
            let inside = files::entries(&folder.path(), problems);
            let marker = inside.iter().find(|entry| entry.name == MARKER).and_then(|marker| marker.stamp(problems));
            directories = directories.wrapping_add(marker.map_or(0, fingerprint));
            if let Some(chats) = inside.iter().find(|entry| entry.name == CHATS && entry.is_dir()) {
                let stamped = session_files(chats, &format!("{FOLDERS}/{}/{CHATS}", folder.name), problems);
                found.extend(stamped.into_iter().map(|(key, stamp)| (key, stamp, marker)));
            }
        }
        let source = |(key, stamp, marker): (_, Stamp, Option<Stamp>)| Source {
            key,
            fingerprint: fingerprint((stamp, marker.map_or(directories, fingerprint))),
        };
        Ok(found.into_iter().map(source).collect())
    }

    fn read(&self, key: &str, detail: Detail, problems: &mut Vec<Problem>) -> Result<Option<Session>, Problem> {
        let path = self.root.join(key);
        let stamp = files::stamp_unless_absent(&path)?.filter(|stamp| stamp.bytes > 0);
        let (Some(key), Some(stamp)) = (Key::parse(key), stamp) else { return Ok(None) };
        let Some((header, mut transcript)) = log::read(&path, detail, problems)? else { return Ok(None) };

        let is_old_folder = projects::is_hash(key.folder);
        let hash = is_old_folder.then(|| key.folder.to_owned()).or(header.project_hash);
        let dir = projects::directory(&self.root, key.folder, &path, hash.as_deref(), problems);
        let (id, parent) = match key.parent {
            // A run that lies among the sessions has no folder to name its parent, and may carry the parent's id.
            None if header.is_run => (None, header.id),
            parent => (header.id, parent.map(str::to_owned)),
        };
        let mut title = header.summary;
        if parent.is_some() {
            // A run's summary is its result.
            transcript.summaries.extend(title.take());
        }
        Ok(Some(Session {
            id: id.unwrap_or_else(|| stem(key.name).to_owned()),
            title,
            dir_sha256: hash.filter(|_| dir.is_none()),
            dir,
            parent: parent.map(|id| Parent { id, relation: Relation::Subagent }),
            updated_at: header.newest.unwrap_or(stamp.modified),
            precedence: (!is_old_folder).into(),
            lacks_base: false,
            transcript,
        }))
    }
}

/// The sessions in a `chats` folder and the runs below it, by key.
fn session_files(chats: &Entry, prefix: &str, problems: &mut Vec<Problem>) -> Vec<(String, Stamp)> {
    let entries = files::entries(&chats.path(), problems);
    let has_log = |other: &Entry| entries.iter().any(|log| is_log(log) && stem(&log.name) == stem(&other.name));
    let mut found = Vec::new();
    for entry in &entries {
        if entry.is_dir() {
            for run in files::entries(&entry.path(), problems).iter().filter(|run| is_log(run)) {
                found.extend(run.stamp(problems).map(|stamp| (format!("{prefix}/{}/{}", entry.name, run.name), stamp)));
            }
        // Another kind of file in a session's place is listed, so that reading it reports the layout.
        } else if entry.name.starts_with(SESSION_PREFIX) && (is_log(entry) || !(entry.is_leftover() || has_log(entry)))
        {
            found.extend(entry.stamp(problems).map(|stamp| (format!("{prefix}/{}", entry.name), stamp)));
        }
    }
    found
}

fn is_log(entry: &Entry) -> bool {
    !entry.name.starts_with('.') && [".jsonl", ".json"].iter().any(|extension| entry.name.ends_with(extension))
}

pub fn stem(name: &str) -> &str {
    name.split_once('.').map_or(name, |(stem, _)| stem)
}
