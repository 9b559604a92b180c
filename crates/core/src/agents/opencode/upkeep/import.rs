//! Copying sessions of the JSON tree into the 1.x tables, as 1.2 did at its first start and 1.19 no longer does.

use std::path::Path;

use rusqlite::Connection;
use serde_json::Value;

use super::filing::{Filing, Folders, SessionTable};
use super::relocate::ensure_project;
use super::{edit, is_tree, tree};
use crate::agents::opencode::Generation;
use crate::agents::opencode::database::Schema;
use crate::agents::opencode::places::{self, DATABASE_FILE};
use crate::agents::opencode::tree::{Tree, records};
use crate::agents::upkeep::{Scene, Stored};
use crate::change::{Cell, Plan, Result, RowEditor, Table};
use crate::read::json;

pub const IMPORT: &str = "import";

/// `None` if this tree has been imported, so that what the database lacks was deleted there. Otherwise, whether we can do it.
pub fn is_due(connection: &Connection, root: &Path, scene: &Scene<'_>) -> rusqlite::Result<Option<bool>> {
    let schema = Schema::probe(connection)?;
    let tables = SessionTable::all(connection, &schema)?;
    if tables.is_empty() || schema.problem(root).is_some() {
        return Ok(None);
    }
    let mut own = scene.sessions.iter().filter(|stored| is_tree(&stored.place) && stored.place.path == root);
    let has_session =
        own.any(|stored| tables.iter().any(|table| table.filed(connection, &stored.id).is_ok_and(|it| it.is_some())));
    // The client's import keeps the times of the projects too.
    let mut same_time = connection.prepare("SELECT 1 FROM project WHERE time_created = ?")?;
    let projects = records(&root.join("project"), &mut Vec::new());
    let mut times =
        projects.iter().filter_map(|(_, file)| json::read::<Value>(&file.path()).ok()?["time"]["created"].as_i64());
    let was_imported = has_session || times.any(|time| same_time.exists([time]).unwrap_or(false));
    Ok((!was_imported).then(|| schema.table(Generation::V2).is_none()))
}

pub fn import(root: &Path, repairs: &[(&Stored, &str)], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let database = places::folder_of(root).join(DATABASE_FILE);
    let mut folders = Folders::new(scene.roots.os);
    edit(&database, plan.begin(), |rows, schema| {
        let Some(table) = SessionTable::all(rows.connection, schema)?.pop() else { return Ok(()) };
        for (stored, _) in repairs {
            let filed = tree::filed(stored);
            let dir = Path::new(&filed.directory);
            let mut filing = folders.filing(dir, table.client);
            if !dir.is_dir() {
                // Its old project is what `relink` will know the folder by.
                filing = Filing {
                    project_id: filed.project_id,
                    root: filing.directory.clone(),
                    path: String::new(),
                    ..filing
                };
            }
            ensure_project(rows, &filing, scene)?;
            copy_session(rows, &table, root, stored, filing);
        }
        Ok(())
    })
}

fn copy_session(rows: &mut RowEditor<'_>, table: &SessionTable, root: &Path, stored: &Stored, filing: Filing) {
    let header: Value = json::read(&root.join(&stored.key)).unwrap_or_default();
    let text = |name: &str| Cell::from(header[name].as_str().unwrap_or_default());
    let document = |name: &str| Cell::from(header.get(name).map(Value::to_string));
    let updated = stored.updated_at.as_millisecond();
    let mut row = vec![
        ("id", stored.id.as_str().into()),
        ("project_id", filing.project_id.into()),
        ("parent_id", header["parentID"].as_str().into()),
        ("slug", text("slug")),
        ("directory", filing.directory.into()),
        ("path", filing.path.into()),
        ("title", text("title")),
        ("version", text("version")),
        ("share_url", header["share"]["url"].as_str().into()),
        ("revert", document("revert")),
        ("permission", document("permission")),
        ("time_created", header["time"]["created"].as_i64().unwrap_or(updated).into()),
        ("time_updated", updated.into()),
        ("time_archived", header["time"]["archived"].as_i64().into()),
    ];
    row.retain(|(column, _)| table.has(column));
    rows.insert(Table::of_row(table.name, &row), &row[..1]);

    let (tree, session) = (Tree::new(root), Cell::from(stored.id.as_str()));
    let (mut messages, mut parts) = (Vec::new(), Vec::new());
    for (message, record) in whole_records(&tree.message_folder(&stored.id)) {
        let time = Cell::from(record["time"]["created"].as_i64().unwrap_or(updated));
        let row = |id: &str, record: &Value| {
            vec![id.into(), session.clone(), time.clone(), time.clone(), record.to_string().into()]
        };
        messages.push(row(&message, &record));
        // The newer client has another snapshot store, in which undoing a patch would delete its files.
        let kept = whole_records(&tree.part_folder(&message)).filter(|(_, part)| part["type"] != "patch");
        parts.extend(kept.map(|(id, part)| [row(&id, &part), vec![message.as_str().into()]].concat()));
    }
    let columns = ["id", "session_id", "time_created", "time_updated", "data", "message_id"].map(str::to_owned);
    for (name, columns, found) in [("message", &columns[..5], messages), ("part", &columns[..], parts)] {
        rows.insert(
            Table { name: name.to_owned(), columns: columns.to_vec(), rows: found },
            &[("session_id", session.clone())],
        );
    }
}

/// Without the ids that become columns. The files stay, damaged ones included.
fn whole_records(folder: &Path) -> impl Iterator<Item = (String, Value)> + use<> {
    records(folder, &mut Vec::new()).into_iter().filter_map(|(id, file)| {
        let mut fields: serde_json::Map<_, _> = json::read(&file.path()).ok()?;
        fields.retain(|name, _| !["id", "sessionID", "messageID"].contains(&name.as_str()));
        Some((id, fields.into()))
    })
}
