//! A chat that leaves nothing. It is held in a folder that the gate excludes, and erased once nothing runs there.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Notice, ResumeOptions, Rethread};
use crate::agents::{self, Agent, Launch, Start};
use crate::erasure::DataPath;
use crate::error::{Error, Result};
use crate::paths::Subtree;
use crate::platform;
use crate::problem::{Problem, ProblemKind};
use crate::processes::Processes;
use crate::scratch::{Purpose, Scratch};

/// While this lives, no other run erases the chat.
pub struct PrivateChat {
    pub launch: Launch,
    scratch: Scratch,
}

impl PrivateChat {
    pub fn dir(&self) -> &Path {
        self.scratch.folder()
    }
}

/// What is left of a private chat.
#[derive(Debug, serde::Serialize)]
pub struct Remains {
    /// Where the files are that the agent made, if it made any.
    pub files: Option<PathBuf>,
    /// The places that could not be cleared.
    pub left: Vec<String>,
}

impl Rethread {
    /// Kiro where it is installed, else the installed agent that was used last.
    pub fn usual_agent(&self) -> Option<&'static dyn Agent> {
        let used = self.index.snapshot.entries().map(|entry| entry.agent);
        let mut candidates = agents::ALL[..1].iter().copied().chain(used).chain(agents::ALL);
        let installed: Vec<_> =
            agents::ALL.into_iter().filter(|it| self.roots().has_program(it.headless().program)).collect();
        candidates.find(|agent| installed.contains(agent))
    }

    pub fn begin_private(&self, agent: &dyn Agent, options: &ResumeOptions<'_>) -> Result<PrivateChat> {
        let &ResumeOptions { trust_tools, args, probe } = options;
        let launch = agent.start(&Start { trust_tools, args, settings: &self.settings().resume, probe });
        let scratch = Scratch::fresh(self.roots()).map_err(|error| unwritable(&self.roots().unlisted_dir(), &error))?;
        Ok(PrivateChat { launch, scratch })
    }

    pub fn end_private(&mut self, PrivateChat { scratch, .. }: PrivateChat) -> Result<Remains> {
        let (erased, folder) = (self.erase_sessions_in(scratch.folder())?, scratch.folder());
        let (left, notes) = erased.map(|applied| (applied.left, applied.notes)).unwrap_or_default();
        self.notices.extend(notes.into_iter().map(Notice::Note));
        let kept = DataPath::PrivateFiles.locate(self.roots()).join(folder.file_name().unwrap_or_default());
        let files = crate::change::unless_missing(fs::remove_dir(folder)).is_err().then_some(kept);
        if let Some(kept) = &files {
            let made = kept.parent().map_or(Ok(()), platform::create_private_dir);
            made.and_then(|()| fs::rename(folder, kept)).map_err(|error| unwritable(kept, &error))?;
        }
        scratch.retire();
        Ok(Remains { files, left })
    }

    /// An agent can outlive the run that started it.
    pub(super) fn erase_private_leftovers(&mut self) {
        let processes = Processes::default();
        for scratch in Scratch::finished(self.roots(), Purpose::Private) {
            let (path, folder) = (scratch.folder().to_owned(), Subtree::new(scratch.folder().to_owned()));
            // A background server keeps the working directory of the client that started it.
            let mut clients = agents::ALL.into_iter().flat_map(|agent| {
                processes.named(agent.headless().program).filter(move |process| !agent.is_background_server(process))
            });
            if clients.any(|client| client.cwd.as_deref().is_some_and(|cwd| folder.contains(cwd))) {
                continue;
            }
            match self.end_private(PrivateChat { launch: Launch::default(), scratch }) {
                Ok(Remains { files, left }) => {
                    let kept = files
                        .map(|files| format!("The files of an interrupted private chat are in {}", files.display()));
                    self.notices
                        .extend(kept.map(Notice::Note).into_iter().chain(left.into_iter().map(Notice::Warning)));
                }
                Err(error) => {
                    let detail = format!("this private chat is not erased yet: {error}");
                    self.note(vec![Problem::new(ProblemKind::Unreadable, &path, detail)]);
                }
            }
        }
    }
}

fn unwritable(path: &Path, error: &std::io::Error) -> Error {
    Error::Unwritable { path: path.to_owned(), detail: error.to_string() }
}
