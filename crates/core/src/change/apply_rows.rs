//! Running a plan's changes to one database, as one short transaction.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior, params_from_iter};

use super::rows::{self, Cell, Cells, Reference, RowChange, Table, condition, quoted, values};
use super::{ChangeError, Result};
use crate::read::sqlite;

/// opencode gives up on a lock after five seconds, and so do we.
const PATIENCE: Duration = Duration::from_secs(5);
/// The largest database that is rebuilt while a client has it open. A client waits five seconds for the write lock.
const MAX_SHARED_VACUUM_BYTES: i64 = 128 << 20;

enum Stop {
    Conflict(String),
    Sqlite(rusqlite::Error),
}

impl From<rusqlite::Error> for Stop {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

/// Without `commit` it only finds out whether the changes would go through.
pub fn apply(database: &Path, changes: &[RowChange], commit: bool) -> Result<()> {
    with_connection(database, |connection| {
        if !commit && are_independent_updates(changes) {
            // Trying them would write every row once more, and a row can be a whole conversation.
            let editor = Editor { connection, references: Vec::new() };
            return changes.iter().try_for_each(|change| editor.check_update(change));
        }
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch("PRAGMA defer_foreign_keys = ON")?;
        let editor = Editor { connection: &transaction, references: rows::references(&transaction)? };
        changes.iter().try_for_each(|change| editor.apply(change))?;
        if commit {
            transaction.commit()?;
            if changes.iter().any(|change| matches!(change, RowChange::Purge { .. })) {
                // A reader can hold this up. The plan's scrub then says so.
                connection.busy_timeout(Duration::ZERO)?;
                empty_log(connection)?;
            }
        }
        Ok(())
    })
}

fn are_independent_updates(changes: &[RowChange]) -> bool {
    let mut touched = foldhash::HashSet::default();
    changes.iter().all(|change| {
        let RowChange::Update { table, key, after, .. } = change else { return false };
        let [old, new] = [key, &rows::key_after(key, after)].map(|key| format!("{table}{key:?}"));
        (old == new || touched.insert(old)) && touched.insert(new)
    })
}

/// Rebuilds `database` and empties its write-ahead log, so that no deleted text is left in either.
///
/// The background servers of Codex and opencode keep their databases open for good, so an idle connection is no
/// obstacle. Fails if a transaction is open, or if a client has a database open that is too large to rebuild quickly.
pub fn scrub(database: &Path) -> Result<()> {
    with_connection(database, |connection| {
        connection.busy_timeout(PATIENCE / 10)?;
        let size_query = "SELECT (page_count - freelist_count) * page_size
                          FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        let rebuild = || {
            if connection.query_row(size_query, [], |row| row.get::<_, i64>(0))? > MAX_SHARED_VACUUM_BYTES {
                empty_log(connection)?;
                // This lock is granted only if no client has the file open.
                connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")?;
            }
            connection.execute_batch("VACUUM")?;
            empty_log(connection)
        };
        match rebuild() {
            Ok(true) => Ok(()),
            Err(error) if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) => Err(error.into()),
            _ => Err(Stop::Conflict("is in use".into())),
        }
    })
}

/// Whether the write-ahead log, which holds old pages, is empty now.
fn empty_log(connection: &Connection) -> rusqlite::Result<bool> {
    connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)).map(|is_busy: bool| !is_busy)
}

fn with_connection(database: &Path, work: impl FnOnce(&mut Connection) -> Result<(), Stop>) -> Result<()> {
    let run = || {
        let mut connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.busy_timeout(PATIENCE)?;
        connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = FULL")?;
        // Each time that the cache fills within a transaction, SQLite waits for the disk.
        connection.pragma_update(None, "cache_size", -32 << 10)?;
        work(&mut connection)
    };
    run().map_err(|stop| match stop {
        Stop::Conflict(what) => ChangeError::conflict(database, what),
        Stop::Sqlite(error) => match error.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation) => {
                ChangeError::conflict(database, format!("does not take the rows: {error}"))
            }
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                ChangeError::failed(database, "it is locked by another program")
            }
            _ => ChangeError::failed(database, error),
        },
    })
}

struct Editor<'a> {
    connection: &'a Connection,
    references: Vec<Reference>,
}

impl Editor<'_> {
    fn check_update(&self, change: &RowChange) -> Result<(), Stop> {
        let RowChange::Update { table, key, before, after } = change else { return Ok(()) };
        let new_key = rows::key_after(key, after);
        let is_possible = match self.has(table, key, before)? {
            true => new_key == *key || !self.has(table, &new_key, &new_key)?,
            false => self.has(table, &new_key, after)?,
        };
        if is_possible { Ok(()) } else { changed(table) }
    }

    fn apply(&self, change: &RowChange) -> Result<(), Stop> {
        match change {
            RowChange::Update { table, key, before, after } => {
                if self.has(table, key, before)? {
                    let columns: Vec<_> = after.iter().map(|(column, _)| format!("{} = ?", quoted(column))).collect();
                    let statement =
                        format!("UPDATE {} SET {} WHERE {}", quoted(table), columns.join(", "), condition(key));
                    self.connection.prepare_cached(&statement)?.execute(values(&[&after[..], key].concat()))?;
                }
                if !self.has(table, &rows::key_after(key, after), after)? {
                    return changed(table);
                }
            }
            RowChange::Rows { rows, filter, adds } => {
                let found = Table::select_columns(self.connection, &rows.name, rows.columns.clone(), filter)?;
                match (adds, found.rows.is_empty()) {
                    (true, true) => rows.insert_into(self.connection)?,
                    (false, true) => {}
                    (_, false) if !is_same(&found, rows) => return changed(&rows.name),
                    (true, false) => {}
                    (false, false) if self.is_referred_to(&rows.name, filter)? => return changed(&rows.name),
                    (false, false) => self.delete(&rows.name, filter)?,
                }
            }
            RowChange::Shared { row, key, adds } => {
                let found = Table::select_columns(self.connection, &row.name, row.columns.clone(), key)?;
                if *adds && found.rows.is_empty() {
                    row.insert_into(self.connection)?;
                } else if !adds && is_same(&found, row) && !self.is_referred_to(&row.name, key)? {
                    self.delete(&row.name, key)?;
                }
            }
            RowChange::Needed { row, key, is_armed } => {
                if *is_armed
                    && Table::select_columns(self.connection, &row.name, row.columns.clone(), key)?.rows.is_empty()
                {
                    row.insert_into(self.connection)?;
                }
            }
            RowChange::Guard { query, values, what, is_armed } => {
                if *is_armed && self.connection.prepare_cached(query)?.exists(params_from_iter(values))? {
                    return Err(Stop::Conflict(what.clone()));
                }
            }
            RowChange::Purge { statement, values } => {
                _ = self.connection.prepare_cached(statement)?.execute(params_from_iter(values))?
            }
        }
        Ok(())
    }

    fn has(&self, table: &str, key: &Cells, cells: &Cells) -> rusqlite::Result<bool> {
        let (columns, wanted): (_, Vec<_>) = cells.iter().cloned().unzip();
        Ok(Table::select_columns(self.connection, table, columns, key)?.rows == [wanted])
    }

    fn delete(&self, table: &str, filter: &Cells) -> rusqlite::Result<()> {
        let statement = format!("DELETE FROM {} WHERE {}", quoted(table), condition(filter));
        self.connection.prepare_cached(&statement)?.execute(values(filter)).map(drop)
    }

    /// Deleting a row that others refer to would take them along, and the journal does not hold them.
    fn is_referred_to(&self, table: &str, filter: &Cells) -> rusqlite::Result<bool> {
        let parents = Table::select_columns(self.connection, table, sqlite::columns(self.connection, table)?, filter)?;
        for (child, filter) in self.references.iter().flat_map(|reference| reference.filters(&parents)) {
            let query = format!("SELECT 1 FROM {} WHERE {}", quoted(&child), condition(&filter));
            if self.connection.prepare_cached(&query)?.exists(values(&filter))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn changed(table: &str) -> Result<(), Stop> {
    Err(Stop::Conflict(format!("has rows in `{table}` that changed in the meantime")))
}

/// In any order. SQLite stores a whole number as whichever type its column prefers.
fn is_same(one: &Table, other: &Table) -> bool {
    let comparable = |cell: &Cell| match cell {
        Cell::Real(number) if number.fract() == 0.0 => Cell::Integer(*number as i64),
        other => other.clone(),
    };
    let sorted = |table: &Table| {
        let mut rows: Vec<Vec<_>> = table.rows.iter().map(|row| row.iter().map(comparable).collect()).collect();
        rows.sort_by(|one, other| one.partial_cmp(other).unwrap_or(std::cmp::Ordering::Equal));
        rows
    };
    sorted(one) == sorted(other)
}
