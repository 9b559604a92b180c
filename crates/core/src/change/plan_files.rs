//! Planning changes to files. Each call sees the files as the steps so far will leave them.

use std::fs;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::images::Image;
use super::merge::{self, Sharing};
use super::overlay::Planned;
use super::plan::Plan;
use super::step::{FileState, Step};
use super::{At, ChangeError, Result, unless_missing};
use crate::platform;
use crate::read::files;

const PRIVATE: u32 = 0o600;

impl Plan {
    pub fn exists(&self, path: &Path) -> bool {
        match self.overlay.get(path) {
            Planned::Absent => false,
            Planned::File(_) => true,
            Planned::Disk(now, _) => now.symlink_metadata().is_ok() || self.outline.new_folders.contains(path),
        }
    }

    /// Where the renames so far take what is now at this path.
    pub fn moved(&self, path: &Path) -> PathBuf {
        self.steps.iter().fold(path.to_owned(), |path, (_, step)| match step {
            Step::Move { from, to } => path.strip_prefix(from).map(|rest| below(to, rest)).unwrap_or(path.clone()),
            _ => path,
        })
    }

    /// What the steps so far leave directly in a folder, sorted.
    pub fn entries(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let mut found: Vec<_> =
            self.overlay.inside(folder).filter(|path| path.parent() == Some(folder)).cloned().collect();
        if let Planned::Disk(now, _) = self.overlay.get(folder) {
            for entry in unless_missing(fs::read_dir(&now)).at(&now)?.into_iter().flatten() {
                found.push(folder.join(entry.at(&now)?.file_name()));
            }
        }
        found.retain(|path| self.exists(path));
        found.sort();
        found.dedup();
        Ok(found)
    }

    pub fn read(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        match self.overlay.get(path) {
            Planned::Absent => Ok(None),
            Planned::File(state) => self.images.content(&state.image, path).map(Some),
            Planned::Disk(now, _) if !now.try_exists().at(&now)? => Ok(None),
            Planned::Disk(now, tail) => {
                let mut content = Vec::new();
                files::open(&now)?.chain(&tail[..]).read_to_end(&mut content).at(&now)?;
                Ok(Some(content))
            }
        }
    }

    /// A new private file. It is a conflict if one is there.
    pub fn create(&mut self, path: &Path, content: &[u8], modified: Timestamp) -> Result<()> {
        self.require_absent(path)?;
        let image = self.images.add(content);
        self.set(path, None, Some(FileState { image, modified, mode: PRIVATE }), Sharing::Own);
        Ok(())
    }

    /// Rewrites a file, and keeps its time and permissions. A missing one is offered as empty, and created.
    pub fn edit(&mut self, path: &Path, sharing: Sharing, change: impl FnOnce(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
        let old = self.read(path)?;
        let new = change(old.as_deref().unwrap_or_default())?;
        if new != old.as_deref().unwrap_or_default() {
            let (modified, mode) = if old.is_some() { self.time_and_mode(path)? } else { (Timestamp::now(), PRIVATE) };
            let [before, after] =
                [old, Some(new)].map(|content| Some(FileState { image: self.images.add(&content?), modified, mode }));
            self.set(path, before, after, sharing);
        }
        Ok(())
    }

    /// Edits a JSON document, which keeps its unknown fields, their order and its layout. A missing one is `null`.
    pub fn edit_json(
        &mut self,
        path: &Path,
        sharing: Sharing,
        change: impl FnOnce(&mut Value) -> Result<()>,
    ) -> Result<()> {
        self.edit(path, sharing, |content| {
            let old =
                merge::document(content).map_err(|error| crate::read::json::invalid(path, &error))?.unwrap_or_default();
            let mut new = old.clone();
            change(&mut new)?;
            Ok(if new == old { content.to_vec() } else { merge::json_like(content, &new) })
        })
    }

    /// Edits the lines of a file, which come without their line feeds.
    pub fn edit_lines(&mut self, path: &Path, sharing: Sharing, change: impl FnOnce(&mut Vec<Vec<u8>>)) -> Result<()> {
        self.edit(path, sharing, |content| {
            let old = merge::lines(content);
            let mut new: Vec<_> = old.iter().map(|line| line.to_vec()).collect();
            change(&mut new);
            Ok(if new == old { content.to_vec() } else { merge::joined(&new) })
        })
    }

    /// Adds whole lines to one session's log without rewriting it, and keeps its time. A torn last line is ended first.
    pub fn append_lines(&mut self, path: &Path, lines: &str) -> Result<()> {
        let after = |last: Option<&u8>| {
            [if last.is_none_or(|&last| last == b'\n') { "" } else { "\n" }, lines].concat().into_bytes()
        };
        let Planned::Disk(now, mut added) = self.overlay.get(path) else {
            return self.edit(path, Sharing::Own, |content| Ok([content, &after(content.last())].concat()));
        };
        let (mut file, mut last) = (files::open(&now)?, Vec::new());
        let length = file.metadata().at(&now)?.len();
        file.seek(SeekFrom::Start(length.saturating_sub(1)))
            .and_then(|_| file.take(1).read_to_end(&mut last))
            .at(&now)?;
        let (at, tail) = (length + added.len() as u64, after(added.last().or(last.last())));
        let step = Step::Tail {
            path: path.to_owned(),
            at,
            tail: self.images.add(&tail),
            adds: true,
            modified: self.time_and_mode(path)?.0,
        };
        self.push(step);
        added.extend(tail);
        self.overlay.set(path.to_owned(), Planned::Disk(now, added));
        Ok(())
    }

    /// Copies a file or all files of a folder, with their times, over whatever is at `to`.
    pub fn copy(&mut self, from: &Path, to: &Path) -> Result<()> {
        for rest in self.files_in(from)? {
            let (from, to) = (below(from, &rest), below(to, &rest));
            let (before, after) = (self.state(&to)?, self.state(&from)?);
            if before.as_ref().map(|state| &state.image) != after.as_ref().map(|state| &state.image) {
                self.set(&to, before, after, Sharing::Own);
            }
        }
        Ok(())
    }

    /// Removes a file or a folder, if it is there.
    pub fn remove(&mut self, path: &Path) -> Result<()> {
        if self.erases {
            if self.exists(path) {
                self.push(Step::Wipe { path: path.to_owned() });
                self.overlay.set(path.to_owned(), Planned::Absent);
            }
            return Ok(());
        }
        for rest in self.files_in(path)? {
            let file = below(path, &rest);
            if let Some(before) = self.state(&file)? {
                self.set(&file, Some(before), None, Sharing::Own);
            }
        }
        let folders = walkdir::WalkDir::new(path).into_iter().flatten().filter(|entry| entry.file_type().is_dir());
        self.outline.emptied_folders.extend(folders.map(walkdir::DirEntry::into_path));
        Ok(())
    }

    /// Renames a file or a folder within one file system. It is a conflict if something is at `to`.
    pub fn rename(&mut self, from: &Path, to: &Path) -> Result<()> {
        self.require_absent(to)?;
        if !self.exists(from) {
            return Err(ChangeError::conflict(from, "is not there"));
        }
        self.overlay.rename(from, to);
        self.need_folder_for(to);
        self.push(Step::Move { from: from.to_owned(), to: to.to_owned() });
        Ok(())
    }

    /// Stops the plan at this point unless the file is then as it is now.
    pub fn require_unchanged(&mut self, path: &Path) -> Result<()> {
        let state = self.state(path)?.ok_or_else(|| ChangeError::conflict(path, "is not there"))?;
        self.push(Step::Require { path: path.to_owned(), image: state.image });
        Ok(())
    }

    fn require_absent(&self, path: &Path) -> Result<()> {
        if self.exists(path) { Err(ChangeError::conflict(path, "is already there")) } else { Ok(()) }
    }

    fn set(&mut self, path: &Path, before: Option<FileState>, after: Option<FileState>, sharing: Sharing) {
        self.overlay.set(path.to_owned(), after.clone().map_or(Planned::Absent, Planned::File));
        self.need_folder_for(path);
        if sharing == Sharing::Own {
            self.shared.remove(path);
            self.push(Step::File { path: path.to_owned(), before, after, sharing });
        } else if let Some(Step::File { after: planned, .. }) = self.shared_step(path) {
            *planned = after;
        } else {
            self.push_shared(path, Step::File { path: path.to_owned(), before, after, sharing });
        }
    }

    fn need_folder_for(&mut self, path: &Path) {
        let missing: Vec<_> =
            path.ancestors().skip(1).take_while(|folder| !self.exists(folder)).map(Path::to_owned).collect();
        self.outline.new_folders.extend(missing);
    }

    fn state(&mut self, path: &Path) -> Result<Option<FileState>> {
        let image: Image = match self.overlay.get(path) {
            Planned::Absent => return Ok(None),
            Planned::File(state) => return Ok(Some(state)),
            Planned::Disk(now, _) if !now.try_exists().at(&now)? => return Ok(None),
            Planned::Disk(now, tail) if tail.is_empty() => {
                files::require_regular(&now).map(|()| self.images.add_file(&now))??
            }
            Planned::Disk(..) => {
                let content = self.read(path)?.unwrap_or_default();
                self.images.add(&content)
            }
        };
        let (modified, mode) = self.time_and_mode(path)?;
        Ok(Some(FileState { image, modified, mode }))
    }

    fn time_and_mode(&self, path: &Path) -> Result<(Timestamp, u32)> {
        match self.overlay.get(path) {
            Planned::Absent => Err(ChangeError::conflict(path, "is not there")),
            Planned::File(state) => Ok((state.modified, state.mode)),
            Planned::Disk(now, _) => {
                let metadata = fs::metadata(&now).at(&now)?;
                Ok((metadata.modified().at(&now)?.try_into().at(&now)?, platform::mode(&metadata)))
            }
        }
    }

    /// Relative to `path`, and empty for a file itself. Links inside a folder are not followed.
    fn files_in(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let folder = match self.overlay.get(path) {
            Planned::Absent => return Ok(Vec::new()),
            Planned::Disk(now, _) => match unless_missing(fs::metadata(&now)).at(&now)? {
                None => return Ok(Vec::new()),
                Some(found) if found.is_dir() => now,
                Some(_) => return Ok(vec![PathBuf::new()]),
            },
            Planned::File(_) => return Ok(vec![PathBuf::new()]),
        };
        let entries: Vec<_> =
            walkdir::WalkDir::new(&folder).sort_by_file_name().into_iter().collect::<Result<_, _>>().at(&folder)?;
        let files = entries.iter().filter(|entry| entry.file_type().is_file());
        Ok(files.filter_map(|file| Some(file.path().strip_prefix(&folder).ok()?.to_owned())).collect())
    }
}

fn below(path: &Path, rest: &Path) -> PathBuf {
    path.components().chain(rest.components()).collect()
}
