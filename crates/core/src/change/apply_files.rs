//! Running one step on files. Each checks what is there, does nothing if its result is, and verifies what it wrote.

use std::fs::{self, File, OpenOptions};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::images::{Image, Images};
use super::merge::{self, Sharing};
use super::step::FileState;
use super::{At, ChangeError, Result, unless_missing};
use crate::read::files::{self, Stamp};
use crate::{paths, platform};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Only finds out whether the step could run. Finding it done is a conflict too: somebody else did it.
    Check,
    Run,
}

fn image_at(path: &Path) -> Result<Option<Image>> {
    if !path.try_exists().at(path)? {
        return Ok(None);
    }
    files::require_regular(path)?;
    Image::of_file(path).map(Some).at(path)
}

pub fn require(path: &Path, image: &Image) -> Result<()> {
    (image_at(path)?.as_ref() == Some(image)).then_some(()).ok_or_else(|| ChangeError::changed(path))
}

pub fn file(
    path: &Path,
    [before, after]: [Option<&FileState>; 2],
    sharing: Sharing,
    images: &Images,
    mode: Mode,
) -> Result<()> {
    let (stamp, found) = (Stamp::of(path), image_at(path)?);
    let is = |state: Option<&FileState>| found.as_ref() == state.map(|state| &state.image);
    if mode == Mode::Run {
        _ = fs::remove_file(draft_of(&paths::resolved(path)));
    }
    if is(before) {
        return match (mode, after) {
            (Mode::Check, _) => Ok(()),
            (Mode::Run, Some(after)) => write(path, stamp, after, images),
            (Mode::Run, None) => fs::remove_file(path).at(path),
        };
    }
    if is(after) && (mode == Mode::Run || sharing != Sharing::Own) {
        return Ok(());
    }
    if sharing == Sharing::Own {
        return Err(if before.is_none() {
            ChangeError::conflict(path, "is already there")
        } else {
            ChangeError::changed(path)
        });
    }
    let [base, target] =
        [before, after].map(|state| state.map_or(Ok(Vec::new()), |state| images.content(&state.image, path)));
    let current = unless_missing(fs::read(path)).at(path)?.unwrap_or_default();
    let content = merge::merged(sharing, &base?, &target?, &current).ok_or_else(|| ChangeError::changed(path))?;
    if mode == Mode::Check || content == current {
        return Ok(());
    }
    let mut merged = Images::default();
    let mode = after.or(before).map_or(0o600, |state| state.mode);
    let state = FileState {
        image: merged.add(&content),
        modified: stamp.map_or_else(Timestamp::now, |stamp| stamp.modified),
        mode,
    };
    write(path, stamp, &state, &merged)
}

/// Hidden, so that no agent takes it for a session. The name is fixed, so that a crash leaves at most one.
fn draft_of(path: &Path) -> PathBuf {
    let name = crate::read::stable_hash::compute_stable_hash(path.file_name());
    path.with_file_name(format!(".rethread-{name:016x}.tmp"))
}

/// Beside the target, synced, read back, and only then renamed over it. A link stays a link.
fn write(path: &Path, seen: Option<Stamp>, state: &FileState, images: &Images) -> Result<()> {
    let path = &paths::resolved(path);
    let draft = draft_of(path);
    let finish = || {
        path.parent().map_or(Ok(()), platform::create_private_dir).at(path)?;
        let file = platform::private_file().create_new(true).open(&draft).at(path)?;
        images.copy(&state.image, &file, path)?;
        platform::set_mode(&file, state.mode).and_then(|()| set_modified(&file, state.modified)).at(path)?;
        file.sync_all().at(path)?;
        if Image::of_file(&draft).at(path)? != state.image {
            return Err(ChangeError::failed(path, "it did not read back as it was written"));
        }
        if Stamp::of(path) != seen {
            return Err(ChangeError::changed(path));
        }
        fs::rename(&draft, path).at(path)
    };
    finish().inspect_err(|_| _ = fs::remove_file(&draft))
}

pub fn tail(path: &Path, at: u64, tail: &[u8], adds: bool, modified: Timestamp, mode: Mode) -> Result<()> {
    let opened = unless_missing(OpenOptions::new().read(true).write(true).open(path)).at(path)?;
    let mut file = opened.ok_or_else(|| ChangeError::conflict(path, "is not there"))?;
    let read_end = |file: &mut File| {
        let mut end = Vec::new();
        file.seek(SeekFrom::Start(at))
            .and_then(|_| file.take(tail.len() as u64 + 1).read_to_end(&mut end))
            .map(|_| end)
            .at(path)
    };
    let end = read_end(&mut file)?;
    // A crash can leave any start of the tail.
    let is_expected = if mode == Mode::Run { tail.starts_with(&end) } else { end == if adds { &[] } else { tail } };
    if !is_expected || file.metadata().at(path)?.len() < at {
        return Err(ChangeError::changed(path));
    }
    if mode == Mode::Check {
        return Ok(());
    }
    let written = if adds { file.write_all(&tail[end.len()..]) } else { file.set_len(at) };
    let written = written.inspect_err(|_| _ = file.set_len(at));
    written.and(set_modified(&file, modified)).and_then(|()| file.sync_all()).at(path)?;
    (read_end(&mut file)? == if adds { tail } else { &[] }).then_some(()).ok_or_else(|| ChangeError::changed(path))
}

fn set_modified(file: &File, time: Timestamp) -> std::io::Result<()> {
    file.set_modified(time.try_into().map_err(std::io::Error::other)?)
}

pub fn rename(from: &Path, to: &Path, mode: Mode) -> Result<()> {
    let exists = |path: &Path| unless_missing(path.symlink_metadata()).map(|found| found.is_some()).at(path);
    match (exists(from)?, exists(to)?, mode) {
        (true, false, Mode::Check) | (false, true, Mode::Run) => Ok(()),
        (true, false, Mode::Run) => {
            to.parent().map_or(Ok(()), platform::create_private_dir).and_then(|()| fs::rename(from, to)).at(from)
        }
        (true, true, _) => Err(ChangeError::conflict(to, "is already there")),
        (false, ..) => Err(ChangeError::conflict(from, "is not there")),
    }
}

/// A link to a file is erased with that file. A link to a folder is only unlinked.
pub fn wipe(path: &Path, mode: Mode) -> Result<()> {
    if mode == Mode::Check {
        let is_read_only = |folder: &&Path| folder.metadata().is_ok_and(|found| found.permissions().readonly());
        return path.parent().filter(is_read_only).map_or(Ok(()), |it| Err(ChangeError::failed(it, "it is read-only")));
    }
    let real = paths::resolved(path);
    if path.is_symlink() && real.is_file() {
        fs::remove_file(&real).at(&real)?;
    }
    let removed = if path.is_dir() && !path.is_symlink() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    unless_missing(removed).map(drop).at(path)
}
