//! An agent's database, opened read-only.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::files::Stamp;
use crate::problem::{Problem, ProblemKind};

/// Long enough for an agent's commit, short enough that a stuck lock does not hold up a search.
const PATIENCE: Duration = Duration::from_millis(400);

#[derive(Debug)]
pub struct Database {
    path: PathBuf,
    /// One connection for each thread that has been reading.
    idle: Mutex<Vec<Connection>>,
}

impl Database {
    /// Touches nothing until the first [`Self::read`].
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), idle: Mutex::default() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The files that change when a row does. A reader can itself create an empty log, which is no change.
    pub fn stamps(&self) -> Vec<Stamp> {
        [Stamp::of(&self.path), Stamp::of(&self.log()).filter(|log| log.bytes > 0)].into_iter().flatten().collect()
    }

    /// Runs queries against one consistent snapshot.
    pub fn read<T>(&self, queries: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Problem> {
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let mut connection = idle.map_or_else(|| self.connect(), Ok)?;
        let found = connection.transaction().and_then(|snapshot| queries(&snapshot));
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).push(connection);
        found.map_err(|error| problem(&self.path, &error))
    }

    /// Runs queries past any lock, and without the rows that are still in the log.
    pub fn read_main_file<T>(&self, queries: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Problem> {
        self.open_main_file().and_then(|connection| queries(&connection)).map_err(|error| problem(&self.path, &error))
    }

    pub fn has_log(&self) -> bool {
        Stamp::of(&self.log()).is_some_and(|log| log.bytes > 0)
    }

    fn connect(&self) -> Result<Connection, Problem> {
        super::files::require_regular(&self.path)?;
        open(&self.path, OpenFlags::empty())
            .or_else(|error| match error.sqlite_error_code() {
                // In a read-only folder, such as a backup, SQLite cannot create a log. With none there, no row is missed.
                Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) if !self.log().exists() => self.open_main_file(),
                _ => Err(error),
            })
            .map_err(|error| problem(&self.path, &error))
    }

    fn open_main_file(&self) -> rusqlite::Result<Connection> {
        let name = self.path.as_os_str().as_encoded_bytes();
        let name = percent_encoding::percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
        open(Path::new(&format!("file:{name}?immutable=1")), OpenFlags::SQLITE_OPEN_URI)
    }

    fn log(&self) -> PathBuf {
        let mut name = self.path.clone().into_os_string();
        name.push("-wal");
        name.into()
    }
}

fn open(name: &Path, more: OpenFlags) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX | more;
    let connection = Connection::open_with_flags(name, flags)?;
    connection.busy_timeout(PATIENCE)?;
    // Few pages are read twice, and reusing 256 KiB is quicker than touching 2 MB of fresh memory.
    connection.pragma_update(None, "cache_size", -256)?;
    connection.query_row("PRAGMA schema_version", [], |_| Ok(()))?;
    Ok(connection)
}

/// The names of a table's columns; none if there is no such table.
pub fn columns(connection: &Connection, table: &str) -> rusqlite::Result<Vec<String>> {
    connection.prepare_cached("SELECT name FROM pragma_table_info(?)")?.query_map([table], |row| row.get(0))?.collect()
}

fn problem(path: &Path, error: &rusqlite::Error) -> Problem {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            Problem::new(ProblemKind::Unreadable, path, "locked by another program")
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Problem::damaged(path, error.to_string()),
        _ => Problem::new(ProblemKind::Unreadable, path, format!("cannot be read: {error}")),
    }
}
