//! Filing Classic's rows under another directory, which is a part of their primary key.

use std::path::Path;

use foldhash::HashSet;

use super::super::classic::{RowKey, TABLE};
use crate::agents::upkeep::Stored;
use crate::change::{Cell, Plan, Result, RowEditor, Table};
use crate::read::sqlite;

const COLUMNS: [&str; 5] = ["key", "conversation_id", "value", "created_at", "updated_at"];

pub fn plan(database: &Path, rows: &[(&Stored, &str)], plan: &mut Plan) -> Result<()> {
    let mut rows = rows.to_vec();
    // Where two want one key, the copy that the user sees gets it.
    rows.sort_by_key(|(stored, _)| std::cmp::Reverse((stored.is_listed, stored.updated_at)));
    let left = plan.rows(database, |editor| {
        let (mut claimed, mut left) = (HashSet::default(), Vec::new());
        for (stored, dir) in rows {
            let Some(old) = RowKey::parse(&stored.key).filter(|old| old.dir != dir) else { continue };
            let new = RowKey { dir, ..old };
            let is_first = claimed.insert((new.id, dir));
            let has_moved = if is_first && select(editor, &new)?.rows.is_empty() {
                editor.update(old.table(), &old.cells(), &[("key", dir.into())]).map(|()| true)?
            } else if !is_first && old.id.is_some() {
                false
            } else if old.id.is_some() {
                swap_if_newer(editor, &old, &new)?
            } else {
                stored.is_listed && promote(editor, stored, &old, dir)?
            };
            left.extend((!has_moved && stored.is_listed).then_some((&stored.id, dir)));
        }
        Ok(left)
    })?;
    for (id, dir) in left {
        plan.note(format!("Kiro session {id} stays where it is: its table has room for only one row for {dir}."));
    }
    Ok(())
}

fn select(editor: &RowEditor<'_>, key: &RowKey<'_>) -> rusqlite::Result<Table> {
    Table::select(editor.connection, key.table(), &key.cells())
}

/// The same conversation is in both directories. The newer state ends up in the new one, and neither is lost.
fn swap_if_newer(editor: &mut RowEditor<'_>, old: &RowKey<'_>, new: &RowKey<'_>) -> rusqlite::Result<bool> {
    let state = |table: Table| -> Option<Vec<(&str, Cell)>> {
        let cell = |name| Some((name, table.rows.first()?[table.column(name)?].clone()));
        ["updated_at", "value"].into_iter().map(cell).collect()
    };
    let Some((ours, theirs)) = state(select(editor, old)?).zip(state(select(editor, new)?)) else { return Ok(false) };
    if ours[1] == theirs[1] {
        editor.delete(TABLE, &old.cells())?;
    } else if ours[0].1 >= theirs[0].1 {
        editor.update(TABLE, &new.cells(), &ours)?;
        editor.update(TABLE, &old.cells(), &theirs)?;
    }
    Ok(true)
}

/// The old table holds one conversation for each directory. If that place is taken, the new table has room.
fn promote(editor: &mut RowEditor<'_>, stored: &Stored, old: &RowKey<'_>, dir: &str) -> rusqlite::Result<bool> {
    let new = RowKey { id: Some(&stored.id), dir };
    if sqlite::columns(editor.connection, TABLE)? != COLUMNS || !select(editor, &new)?.rows.is_empty() {
        return Ok(false);
    }
    let found = select(editor, old)?;
    let Some((row, value)) = found.rows.first().zip(found.column("value")) else { return Ok(false) };
    let at = Cell::from(stored.updated_at.as_millisecond());
    let cells = [dir.into(), stored.id.as_str().into(), row[value].clone(), at.clone(), at];
    editor.insert(Table::of_row(TABLE, &COLUMNS.into_iter().zip(cells).collect::<Vec<_>>()), &new.cells());
    editor.delete(old.table(), &old.cells()).map(|()| true)
}
