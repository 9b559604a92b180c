//! The storage of Kiro IDE 0.x. Its chats are not read, but the user is told that they are there.

use std::path::PathBuf;

use crate::agents::{Source, Store};
use crate::problem::{Problem, ProblemKind};
use crate::read::files::{self, Entry};
use crate::session::{Detail, Session};

pub struct Storage {
    pub folder: PathBuf,
}

impl Store for Storage {
    fn list(&self, problems: &mut Vec<Problem>) -> Result<Vec<Source>, Problem> {
        let top = files::root_entries(&self.folder)?;
        let workspaces = files::entries(&self.folder.join("workspace-sessions"), problems);
        let mut any_holds = |folders: &[Entry], is_chat: fn(&str) -> bool| {
            let mut folders = folders.iter().filter(|folder| folder.is_dir());
            folders.any(|folder| files::entries(&folder.path(), problems).iter().any(|file| is_chat(&file.name)))
        };
        let has_chats = any_holds(&workspaces, |name| name.ends_with(".json") && name != "sessions.json")
            || any_holds(&top, |name| name.ends_with(".chat"));
        // One source that never changes is read, and so reported, only once.
        Ok(Vec::from_iter(has_chats.then(|| Source { key: "chats".into(), fingerprint: 1 })))
    }

    fn read(&self, _: &str, _: Detail, problems: &mut Vec<Problem>) -> Result<Option<Session>, Problem> {
        problems.push(Problem::new(ProblemKind::Unsupported, &self.folder, "the chats of Kiro IDE 0.x are not read"));
        Ok(None)
    }
}
