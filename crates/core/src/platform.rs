//! All that differs between operating systems at compile time.

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::path::Path;
use std::process::Command;

use crate::roots::Os;

pub const OS: Os = if cfg!(windows) {
    Os::Windows
} else if cfg!(target_os = "macos") {
    Os::Mac
} else {
    Os::Linux
};

pub use imp::*;

/// Creates a folder, and any above it, that only the user can enter.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    private_dir_builder().recursive(true).create(path)
}

/// Returns whether `error` means that permissions, a sandbox or a read-only file system forbid a write.
pub(crate) fn is_write_denied(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)
}

/// Writes in place. A new file is the user's alone.
pub(crate) fn write_private(path: &Path, text: &str) -> io::Result<()> {
    io::Write::write_all(&mut private_file().create(true).truncate(true).open(path)?, text.as_bytes())
}

/// Opens a file that exists only to be locked, creating it and its folder if need be.
pub(crate) fn lock_file(folder: &Path, name: &str) -> io::Result<File> {
    open_lock_file(&folder.join(name))
}

/// Opens the lock file at `path`, creating it and its directory if they are missing.
pub(crate) fn open_lock_file(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), create_private_dir)?;
    private_file().create(true).truncate(false).open(path)
}

/// Only for files that are appended to or replaced whole, and never cut short.
#[expect(unsafe_code, reason = "no safe call maps a file")]
pub(crate) fn map(file: &File) -> io::Result<memmap2::Mmap> {
    // SAFETY: the bytes are read as plain numbers, and their writers leave those that are in use as they are.
    unsafe { memmap2::Mmap::map(file) }
}

/// For `#[serde(with)]` in the cache: a path that need not be Unicode, in the system's own encoding.
pub(crate) mod any_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, out: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(input).map(PathBuf::from)
    }
}

#[cfg(unix)]
mod imp {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
    use std::os::unix::process::CommandExt;

    use super::*;

    /// These give away a file that was replaced or rewritten with its old size and time.
    pub(crate) fn inode_and_change_time(metadata: &Metadata) -> (u64, i64, i64) {
        (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
    }

    pub(super) fn private_dir_builder() -> DirBuilder {
        let mut builder = DirBuilder::new();
        builder.mode(0o700);
        builder
    }

    /// No other program makes a folder that its owner cannot write to.
    const MARK: u32 = 0o500;

    /// Creates an empty folder that can be told for ours from its first moment.
    pub(crate) fn create_marked_dir(path: &Path) -> io::Result<()> {
        DirBuilder::new().mode(MARK).create(path)
    }

    pub(crate) fn is_marked(folder: &Metadata) -> bool {
        mode(folder) == MARK
    }

    /// Options for writing a file that, if it is created, only the user can read.
    pub fn private_file() -> OpenOptions {
        let mut options = OpenOptions::new();
        options.write(true).mode(0o600);
        options
    }

    pub(crate) fn mode(metadata: &Metadata) -> u32 {
        metadata.mode() & 0o777
    }

    pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
        file.set_permissions(PermissionsExt::from_mode(mode))
    }

    /// Makes the names in a folder last.
    pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    /// Makes a program outlive our terminal, yield to all other work, and inherit no descriptor beyond its three.
    #[expect(unsafe_code, reason = "the standard library has none of these calls")]
    pub fn detach(command: &mut Command) -> &mut Command {
        const DESCRIPTORS: libc::c_int = 1024;
        // SAFETY: these system calls neither allocate nor lock, so they may run between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::setpriority(libc::PRIO_PROCESS, 0, 19);
                (3..DESCRIPTORS).for_each(|descriptor| _ = libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC));
                Ok(())
            })
        }
    }

    /// Replaces this process. It returns only if the program could not be started.
    pub fn become_program(command: &mut Command) -> io::Error {
        command.exec()
    }
}

#[cfg(not(unix))]
mod imp {
    use super::*;

    pub(crate) fn inode_and_change_time(_: &Metadata) -> (u64, i64, i64) {
        (0, 0, 0)
    }

    /// Folders under the user's profile inherit private access rights.
    pub(super) fn private_dir_builder() -> DirBuilder {
        DirBuilder::new()
    }

    pub(crate) fn create_marked_dir(path: &Path) -> io::Result<()> {
        std::fs::create_dir(path)
    }

    pub(crate) fn is_marked(_: &Metadata) -> bool {
        false
    }

    pub fn private_file() -> OpenOptions {
        let mut options = OpenOptions::new();
        options.write(true);
        options
    }

    pub(crate) fn mode(_: &Metadata) -> u32 {
        0o600
    }

    pub(crate) fn set_mode(_: &File, _: u32) -> io::Result<()> {
        Ok(())
    }

    /// NTFS journals names by itself, and a folder cannot be synced.
    pub(crate) fn sync_folder(_: &Path) -> io::Result<()> {
        Ok(())
    }

    pub fn detach(command: &mut Command) -> &mut Command {
        const DETACHED_PROCESS: u32 = 0x08;
        const IDLE_PRIORITY_CLASS: u32 = 0x40;
        std::os::windows::process::CommandExt::creation_flags(command, DETACHED_PROCESS | IDLE_PRIORITY_CLASS)
    }

    /// A process cannot be replaced here, so it waits for the program and ends with its status.
    pub fn become_program(command: &mut Command) -> io::Error {
        match command.status() {
            Ok(status) => std::process::exit(status.code().unwrap_or(1)),
            Err(error) => error,
        }
    }
}
