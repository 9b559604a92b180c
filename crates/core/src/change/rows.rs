//! Planning changes to an agent's database, row by row. The file is never copied: it holds logins.

use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, Result, ToSql, params_from_iter};
use serde::{Deserialize, Serialize};

/// One value, exactly as it is stored.
#[derive(Debug, Clone, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Cell {
    // First, because each variant that does not fit copies the whole text into an error.
    Text(String),
    Null,
    Integer(i64),
    Real(f64),
    Blob {
        blob: Vec<u8>,
    },
    /// Text that is not UTF-8.
    RawText {
        text: Vec<u8>,
    },
}

impl Cell {
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<i64> for Cell {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl FromSql for Cell {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Integer(number),
            ValueRef::Real(number) => Self::Real(number),
            ValueRef::Text(text) => {
                str::from_utf8(text).map_or_else(|_| Self::RawText { text: text.to_vec() }, Self::from)
            }
            ValueRef::Blob(blob) => Self::Blob { blob: blob.to_vec() },
        })
    }
}

impl ToSql for Cell {
    fn to_sql(&self, slot: Assign<'_>) -> Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Real(number) => ValueRef::Real(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::RawText { text } => ValueRef::Text(text),
            Self::Blob { blob } => ValueRef::Blob(blob),
        };
        value.to_sql(slot)
    }
}

/// Columns with their values: a row, a part of one, or what to select by.
pub type Cells = Vec<(String, Cell)>;

fn owned(cells: &[(&str, Cell)]) -> Cells {
    cells.iter().map(|(column, cell)| ((*column).to_owned(), cell.clone())).collect()
}

/// Some rows of one table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub name: String,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn of_row(name: &str, row: &[(&str, Cell)]) -> Self {
        let (columns, row) = owned(row).into_iter().unzip();
        Self { name: name.to_owned(), columns, rows: vec![row] }
    }

    /// The whole rows that have these values.
    pub fn select(connection: &Connection, name: &str, filter: &[(&str, Cell)]) -> Result<Self> {
        Self::select_columns(connection, name, crate::read::sqlite::columns(connection, name)?, &owned(filter))
    }

    pub(super) fn select_columns(
        connection: &Connection,
        name: &str,
        columns: Vec<String>,
        filter: &Cells,
    ) -> Result<Self> {
        let query = format!("SELECT {} FROM {} WHERE {}", quoted_list(&columns), quoted(name), condition(filter));
        let mut query = connection.prepare_cached(&query)?;
        let rows = query.query_map(values(filter), |row| (0..columns.len()).map(|column| row.get(column)).collect())?;
        Ok(Self { name: name.to_owned(), rows: rows.collect::<Result<_>>()?, columns })
    }

    /// A table with these columns, and no keys or types.
    pub(crate) fn create_plain(&self, connection: &Connection) -> Result<()> {
        let statement = format!("CREATE TABLE IF NOT EXISTS {} ({})", quoted(&self.name), quoted_list(&self.columns));
        connection.execute(&statement, []).map(drop)
    }

    pub(crate) fn insert_into(&self, connection: &Connection) -> Result<()> {
        let slots = vec!["?"; self.columns.len()].join(", ");
        let statement = format!("INSERT INTO {} ({}) VALUES ({slots})", quoted(&self.name), quoted_list(&self.columns));
        let mut statement = connection.prepare_cached(&statement)?;
        self.rows.iter().try_for_each(|row| statement.execute(params_from_iter(row)).map(drop))
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column == name)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RowChange {
    /// Sets columns of the one row with this key. Its other columns may change freely.
    Update { table: String, key: Cells, before: Cells, after: Cells },
    /// Adds or removes the rows, which are all that match the filter. A row more or less is a conflict.
    Rows { rows: Table, filter: Cells, adds: bool },
    /// Adds a row that others may come to need, unless it is there; or removes it, unless they do.
    Shared { row: Table, key: Cells, adds: bool },
    /// While it `is_armed`, adds the row unless it is there. It is never taken away.
    Needed { row: Table, key: Cells, is_armed: bool },
    /// Changes nothing. While it `is_armed`, a row from the query is a conflict, which `what` describes.
    Guard { query: String, values: Vec<Cell>, what: String, is_armed: bool },
    /// In a plan that erases.
    Purge { statement: String, values: Vec<Cell> },
}

impl RowChange {
    pub fn inverse(self) -> Option<Self> {
        Some(match self {
            Self::Update { table, key, before, after } => {
                Self::Update { table, key: key_after(&key, &after), before: after, after: before }
            }
            Self::Rows { rows, filter, adds } => Self::Rows { rows, filter, adds: !adds },
            Self::Shared { row, key, adds } => Self::Shared { row, key, adds: !adds },
            Self::Needed { row, key, is_armed } => Self::Needed { row, key, is_armed: !is_armed },
            Self::Guard { query, values, what, is_armed } => Self::Guard { query, values, what, is_armed: !is_armed },
            Self::Purge { .. } => return None,
        })
    }
}

/// An update may change the key itself.
pub(super) fn key_after(key: &Cells, after: &Cells) -> Cells {
    key.iter().map(|part| after.iter().find(|(column, _)| *column == part.0).unwrap_or(part).clone()).collect()
}

pub struct RowEditor<'a> {
    /// Read-only.
    pub connection: &'a Connection,
    changes: &'a mut Vec<RowChange>,
    erases: bool,
    references: Option<Vec<Reference>>,
}

impl<'a> RowEditor<'a> {
    pub(super) fn new(connection: &'a Connection, changes: &'a mut Vec<RowChange>, erases: bool) -> Self {
        Self { connection, changes, erases, references: None }
    }

    /// Plans nothing if there is no such row, or it has these values.
    pub fn update(&mut self, table: &str, key: &[(&str, Cell)], new: &[(&str, Cell)]) -> Result<()> {
        let (key, after) = (owned(key), owned(new));
        let columns = after.iter().map(|(column, _)| column.clone()).collect();
        let found = Table::select_columns(self.connection, table, columns, &key)?;
        let Some(row) = found.rows.first() else { return Ok(()) };
        let differing =
            found.columns.iter().cloned().zip(row.iter().cloned()).zip(after).filter(|(old, new)| old != new);
        let (before, after): (Cells, Cells) = differing.unzip();
        self.changes.extend((!after.is_empty()).then(|| RowChange::Update {
            table: table.to_owned(),
            key,
            before,
            after,
        }));
        Ok(())
    }

    /// No row may match `filter` yet, and every new one must. Undo refuses once others match it too, so name the
    /// session in it and later turns are safe. Insert a parent before its children.
    pub fn insert(&mut self, rows: Table, filter: &[(&str, Cell)]) {
        self.changes.push(RowChange::Rows { rows, filter: owned(filter), adds: true });
    }

    /// Inserts a row that sessions share, such as a project's, unless one has this key.
    pub fn ensure(&mut self, row: Table, key: &[(&str, Cell)]) -> Result<()> {
        let key = owned(key);
        let is_planned = |change: &RowChange| matches!(change, RowChange::Shared { row: other, key: same, .. } if other.name == row.name && *same == key);
        if !self.changes.iter().any(is_planned)
            && Table::select_columns(self.connection, &row.name, row.columns.clone(), &key)?.rows.is_empty()
        {
            self.changes.push(RowChange::Shared { row, key, adds: true });
        }
        Ok(())
    }

    /// Deletes a row that sessions share, unless another still refers to it. A plan that erases must [`Self::purge`] it.
    pub fn release(&mut self, table: &str, key: &[(&str, Cell)]) -> Result<()> {
        if !self.erases {
            let row = Table::select(self.connection, table, key)?;
            self.changes.push(RowChange::Shared { row, key: owned(key), adds: false });
        }
        Ok(())
    }

    /// Has undo insert a row that the restored ones refer to, if the agent has dropped it by then.
    pub fn ensure_on_undo(&mut self, row: Table, key: &[(&str, Cell)]) {
        self.changes.extend((!self.erases).then(|| RowChange::Needed { row, key: owned(key), is_armed: false }));
    }

    /// Makes undo refuse once the query finds a row. `what` follows the database's name in the refusal.
    pub fn guard_undo(&mut self, query: &str, values: Vec<Cell>, what: String) {
        self.changes.push(RowChange::Guard { query: query.to_owned(), values, what, is_armed: false });
    }

    /// Deletes the rows with these values, and all that refer to them by a foreign key.
    pub fn delete(&mut self, table: &str, filter: &[(&str, Cell)]) -> Result<()> {
        if self.erases {
            let filter = owned(filter);
            let statement = format!("DELETE FROM {} WHERE {}", quoted(table), condition(&filter));
            self.purge(&statement, filter.into_iter().map(|(_, value)| value).collect());
            return Ok(());
        }
        let rows = Table::select(self.connection, table, filter)?;
        if rows.rows.is_empty() {
            return Ok(());
        }
        if self.references.is_none() {
            self.references = Some(references(self.connection)?);
        }
        let referring: Vec<_> = self
            .references
            .iter()
            .flatten()
            .filter(|reference| reference.child != table)
            .flat_map(|reference| reference.filters(&rows))
            .collect();
        for (child, filter) in referring {
            self.delete(
                &child,
                &filter.iter().map(|(column, cell)| (column.as_str(), cell.clone())).collect::<Vec<_>>(),
            )?;
        }
        self.changes.push(RowChange::Rows { rows, filter: owned(filter), adds: false });
        Ok(())
    }

    /// Any statement that takes text away. It is planned only in a plan that erases.
    pub fn purge(&mut self, statement: &str, values: Vec<Cell>) {
        self.changes.extend(self.erases.then(|| RowChange::Purge { statement: statement.to_owned(), values }));
    }
}

/// A foreign key.
pub(super) struct Reference {
    child: String,
    parent: String,
    /// The child's, and the parent's.
    columns: Vec<(String, String)>,
}

impl Reference {
    /// For each of these rows, the table and the filter of the rows that refer to it.
    pub fn filters(&self, parents: &Table) -> Vec<(String, Cells)> {
        let filter = |row: &Vec<Cell>| {
            let cell = |(child, parent): &(String, String)| Some((child.clone(), row[parents.column(parent)?].clone()));
            let cells: Cells = self.columns.iter().map(cell).collect::<Option<_>>()?;
            cells.iter().all(|(_, cell)| *cell != Cell::Null).then(|| (self.child.clone(), cells))
        };
        parents.rows.iter().filter(|_| self.parent == parents.name).filter_map(filter).collect()
    }
}

pub(super) fn references(connection: &Connection) -> Result<Vec<Reference>> {
    const QUERY: &str = r#"
        SELECT child.name, key.id, key."table", key."from",
               coalesce(key."to", (SELECT name FROM pragma_table_info(key."table") WHERE pk = key.seq + 1), '')
        FROM sqlite_schema AS child, pragma_foreign_key_list(child.name) AS key
        WHERE child.type = 'table' ORDER BY 1, 2, key.seq"#;
    let mut query = connection.prepare(QUERY)?;
    let parts: Vec<(String, i64, String, String, String)> =
        query.query_map([], |row| row.try_into())?.collect::<Result<_>>()?;
    let keys = parts.chunk_by(|one, other| (&one.0, one.1) == (&other.0, other.1)).map(|key| Reference {
        child: key[0].0.clone(),
        parent: key[0].2.clone(),
        columns: key.iter().map(|(.., from, to)| (from.clone(), to.clone())).collect(),
    });
    Ok(keys.collect())
}

/// Backticks, because SQLite takes an unknown name in double quotes for a string.
pub(super) fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn quoted_list(names: &[String]) -> String {
    names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ")
}

pub(super) fn condition(filter: &Cells) -> String {
    filter.iter().map(|(column, _)| format!("{} IS ?", quoted(column))).collect::<Vec<_>>().join(" AND ")
}

pub(super) fn values(cells: &Cells) -> impl rusqlite::Params {
    params_from_iter(cells.iter().map(|(_, cell)| cell))
}
