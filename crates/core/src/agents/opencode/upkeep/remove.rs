//! Removing sessions from a database: the copies of both generations, and all that hangs on them.

use std::path::Path;

use super::filing::SessionTable;
use super::relocate::remember_project;
use super::{edit, has_table, select};
use crate::agents::opencode::places::{self, TREE_FOLDER};
use crate::agents::upkeep::Stored;
use crate::change::{Plan, Result, RowEditor};

/// No foreign key leads from these to a session.
const LOOSE: [(&str, &str); 2] = [("event_sequence", "aggregate_id"), ("job", "session_id")];

pub fn remove(database: &Path, sessions: &[&Stored], plan: &mut Plan) -> Result<()> {
    let tree = places::folder_of(database).join(TREE_FOLDER);
    sessions.iter().try_for_each(|stored| side_files(&tree, &stored.id, plan))?;
    if !database.exists() {
        return Ok(());
    }
    let shared = edit(database, plan.then(), |rows, schema| {
        let (tables, mut shared) = (SessionTable::all(rows.connection, schema)?, Vec::new());
        for Stored { id, .. } in sessions {
            for table in tables.iter().filter(|table| table.has("share_url")) {
                let query = format!("SELECT id FROM {} WHERE id = ? AND share_url != ''", table.name);
                shared.extend(select::<(String,)>(rows.connection, &query, [id])?);
            }
            remove_rows(rows, &tables, id)?;
        }
        Ok(shared)
    })?;
    for (id,) in shared {
        plan.note(format!("{id} was shared, and its public page stays until you run /unshare in that session"));
    }
    plan.scrub(database);
    Ok(())
}

fn remove_rows(rows: &mut RowEditor<'_>, tables: &[SessionTable], id: &str) -> rusqlite::Result<()> {
    let attached = "SELECT DISTINCT hash FROM blob_ref WHERE session_id = ?";
    let blobs =
        if has_table(rows.connection, "blob_ref")? { select(rows.connection, attached, [id])? } else { Vec::new() };
    for table in tables {
        table.filed(rows.connection, id)?.map_or(Ok(()), |filed| remember_project(rows, &filed))?;
        rows.delete(table.name, &[("id", id.into())])?;
    }
    for (table, column) in LOOSE {
        if has_table(rows.connection, table)? {
            rows.delete(table, &[(column, id.into())])?;
        }
    }
    // Somebody who deleted by hand, with foreign keys off, may have left these behind.
    for (table, column) in [("message", "session_id"), ("part", "session_id"), ("event", "aggregate_id")] {
        if has_table(rows.connection, table)? {
            rows.purge(&format!("DELETE FROM {table} WHERE {column} = ?"), vec![id.into()]);
        }
    }
    // Sessions that attached the same file share its blob.
    for (hash,) in blobs as Vec<(String,)> {
        rows.release("blob", &[("hash", hash.as_str().into())])?;
        rows.purge("DELETE FROM blob WHERE hash = ?1 AND ?1 NOT IN (SELECT hash FROM blob_ref)", vec![hash.into()]);
    }
    Ok(())
}

/// The database's clients go on writing some of these into the tree.
pub fn side_files(tree: &Path, id: &str, plan: &mut Plan) -> Result<()> {
    let name = format!("{id}.json");
    if Path::new(&name).file_name() != Some(name.as_ref()) {
        return Ok(());
    }
    ["session_diff", "todo", "session_share"].iter().try_for_each(|folder| plan.remove(&tree.join(folder).join(&name)))
}
