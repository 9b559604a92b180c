//! Laying out a session for its reader when the scratch directory is read-only.
//!
//! The system's temporary directory is out of reach of erasure, so no text may stay there after a kill. Each file's
//! content is therefore held by an unnamed file, and the temporary directory has only links to its descriptor.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;

use super::Place;
use super::native::{Native, NativeFile};
use crate::change::{ChangeError, Result};
use crate::platform;

impl Native {
    /// Runs `work` on a layout of `self.files`. SQLite cannot open an unnamed file, so `self.databases` are left out.
    pub(super) fn with_anonymous_layout<T>(&self, work: impl FnOnce(&Place) -> Result<T>) -> Result<T> {
        self.check_paths()?;
        let directory = tempfile::tempdir().map_err(|error| ChangeError::failed(&std::env::temp_dir(), error))?;
        let mut open_files = Vec::new();
        for file in &self.files {
            let link_path = directory.path().join(&file.path);
            open_files
                .push(link_anonymous_file(file, &link_path).map_err(|error| ChangeError::failed(&link_path, error))?);
        }
        work(&Place::new(&self.layout, crate::paths::normalised(&directory.path().join(&self.place))))
    }
}

/// Writes `source` to an unnamed file and links `link_path` to it. The content exists until the result is dropped.
fn link_anonymous_file(source: &NativeFile, link_path: &Path) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(&source.content)?;
    file.set_modified(source.modified.try_into().map_err(io::Error::other)?)?;
    link_path.parent().map_or(Ok(()), platform::create_private_dir)?;
    std::os::unix::fs::symlink(format!("/proc/self/fd/{}", file.as_raw_fd()), link_path)?;
    Ok(file)
}
