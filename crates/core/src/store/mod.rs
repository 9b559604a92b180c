//! What the user made and we cannot rebuild: SQLite files in the data folder.
//!
//! Each feature has a file here with its [`Table`]s and an `impl Store`. A table is created by its first write, and
//! until then reads as empty. What the index should show or search goes into [`Additions`].

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use crate::error::{Error, Result};
use crate::platform;
use crate::read::files::{self, Stamp};
use crate::roots::Roots;

mod additions;
mod delete_rules;
mod derivations;
mod folders;
mod imports;
mod labels;
mod offers;
mod places;
mod privacy_rules;
mod redactions;
mod secret_locators;
mod sync;
mod topics;
mod unsettled;

pub use additions::Additions;
pub use delete_rules::DeleteRule;
pub use derivations::Derivation;
pub use labels::{ImportedLabels, Label, tag_key};
pub use places::AgentPlace;
pub use sync::{Arrival, Source, Tombstone};
pub use topics::Enriched;

/// Raise this when an older rethread would misread a table. A new table needs no new format.
const FORMAT: u32 = 1;
/// Marks the file as ours: "rthr".
const APPLICATION_ID: u32 = 0x7274_6872;
/// Serializes the creation of the database and the writing of the copy of its privacy rules.
const LOCK_FILE: &str = "store.lock";
const PATIENCE: Duration = Duration::from_secs(10);

struct Table {
    name: &'static str,
    /// What stands between the brackets of `CREATE TABLE`.
    columns: &'static str,
}

/// Holds no connection, so it is cheap to clone and keeps no lock between calls.
#[derive(Debug, Clone)]
pub struct Store {
    path: PathBuf,
    home: PathBuf,
    /// Whether the file holds only what can be collected again, so that an empty one is no loss.
    is_rebuildable: bool,
}

impl Store {
    pub fn new(roots: &Roots) -> Self {
        Self::in_directory(&roots.data_dir(), roots)
    }

    /// Returns the store in `data_directory`, which may be another one than that of `roots`.
    pub fn in_directory(data_directory: &Path, roots: &Roots) -> Self {
        Self { path: data_directory.join("store.sqlite"), home: roots.home.clone(), is_rebuildable: false }
    }

    /// Returns the path of the database file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Changes with every write. `None` while nothing has been stored.
    pub fn stamp(&self) -> Result<Option<Stamp>> {
        let stamp = files::stamp_unless_absent(&self.path).map_err(|problem| self.unusable(problem.detail))?;
        if stamp.is_none() && self.path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(self.unusable("it is a broken symbolic link or not a regular file"));
        }
        Ok(stamp)
    }

    /// Runs queries on one snapshot. Gives the default, and creates nothing, if the table was never written.
    fn read<T: Default>(&self, table: &Table, queries: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        if self.stamp()?.is_none() {
            return Ok(T::default());
        }
        self.transaction(TransactionBehavior::Deferred, |database| {
            if database.table_exists(None, table.name)? { queries(database) } else { Ok(T::default()) }
        })
    }

    fn column<T: Default + FromIterator<String>>(&self, table: &Table, column: &str) -> Result<T> {
        let query = format!("SELECT {column} FROM {}", table.name);
        self.read(table, |database| database.prepare(&query)?.query_map([], |row| row.get(0))?.collect())
    }

    /// Makes all of the changes or none, and has them on disk when it returns.
    fn write<T>(&self, tables: &[&Table], changes: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        if self.stamp()?.is_none() {
            let created = if self.is_rebuildable { create_private(&self.path) } else { create_initialized(&self.path) };
            created.map_err(|error| self.unusable(error))?;
        }
        self.transaction(TransactionBehavior::Immediate, |database| {
            if header(database, "user_version")? == 0 {
                write_header(database)?;
            }
            for Table { name, columns } in tables {
                database.execute_batch(&format!("CREATE TABLE IF NOT EXISTS {name} ({columns}) STRICT"))?;
            }
            changes(database)
        })
    }

    /// Erases the rows of every session that `is_meant`. Writes only if there are any.
    fn forget(&self, tables: &[&Table], is_meant: impl Fn(&str) -> bool) -> Result<()> {
        for table @ Table { name, .. } in tables {
            let mut sessions: Vec<String> = self.column(table, "session")?;
            sessions.retain(|session| is_meant(session));
            if !sessions.is_empty() {
                self.write(&[table], |database| {
                    let mut delete = database.prepare(&format!("DELETE FROM {name} WHERE session = ?"))?;
                    sessions.iter().try_for_each(|session| delete.execute([session]).map(drop))
                })?;
            }
        }
        Ok(())
    }

    fn transaction<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let failed = |error| self.unusable(error);
        let mut connection = connect(&self.path).map_err(failed)?;
        let transaction = connection.transaction_with_behavior(behavior).map_err(failed)?;
        let read = |name| header(&transaction, name).map_err(failed);
        match (read("application_id")?, read("user_version")?) {
            (APPLICATION_ID, ..=FORMAT) => {}
            (APPLICATION_ID, _) => return Err(Error::NewerData(self.path.clone())),
            (0, 0) if read("schema_version")? == 0 => {
                if !self.is_rebuildable {
                    return Err(self.unusable("the file is empty, so the names, tags and redactions in it may be lost"));
                }
            }
            _ => return Err(self.unusable("it is another program's database")),
        }
        let done = work(&transaction).map_err(failed)?;
        transaction.commit().map_err(failed)?;
        Ok(done)
    }

    fn unusable(&self, detail: impl ToString) -> Error {
        Error::Data { path: self.path.clone(), detail: detail.to_string() }
    }
}

/// SQLite would make the file readable by all. Its journal takes the file's rights.
fn create_private(path: &Path) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), platform::create_private_dir)?;
    platform::private_file().create(true).truncate(false).open(path).map(drop)
}

/// Creates the database at `path` with its header already on disk, so that an empty file always means damage.
fn create_initialized(path: &Path) -> std::io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    let lock = platform::lock_file(directory, LOCK_FILE)?;
    lock.lock()?;
    if path.exists() {
        return Ok(());
    }
    let temporary_path = path.with_added_extension("new");
    let file = platform::private_file().create(true).truncate(true).open(&temporary_path)?;
    let initialize = || {
        let database = connect(&temporary_path)?;
        database.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
        write_header(&database)
    };
    initialize().map_err(std::io::Error::other)?;
    file.sync_all()?;
    // SQLite would apply the rollback journal of a removed database to the new one.
    crate::change::unless_missing(std::fs::remove_file(path.with_extension("sqlite-journal")))?;
    std::fs::rename(temporary_path, path)?;
    platform::sync_folder(directory)
}

fn write_header(database: &Connection) -> rusqlite::Result<()> {
    database.pragma_update(None, "application_id", APPLICATION_ID)?;
    database.pragma_update(None, "user_version", FORMAT)
}

/// With the default rollback journal, a commit changes the file's stamp and leaves no old text in a log.
fn connect(path: &Path) -> rusqlite::Result<Connection> {
    // A reader too may have to roll back what a crash left.
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(PATIENCE)?;
    connection.pragma_update(None, "secure_delete", true)?;
    Ok(connection)
}

fn json(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

fn header(database: &Connection, field: &str) -> rusqlite::Result<u32> {
    database.pragma_query_value(None, field, |row| row.get(0).map(i32::cast_unsigned))
}
