//! What opencode recorded of the projects that sessions were held in.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rusqlite::Connection;
use serde_json::Value;

use super::filing::{Filed, GLOBAL, SessionTable};
use super::{has_table, is_tree, select, tree};
use crate::agents::opencode::database::Schema;
use crate::agents::upkeep::{Clues, Stored, by_place};
use crate::read::json;
use crate::read::sqlite::Database;

pub fn of(sessions: &[Stored]) -> Vec<Clues> {
    let mut clues = vec![Clues::default(); sessions.len()];
    for (place, sessions) in by_place(sessions.iter().zip(&mut clues), |(stored, _)| stored) {
        if is_tree(&place) {
            sessions.into_iter().for_each(|(stored, clues)| *clues = in_tree(&place.path, stored));
        } else {
            // What cannot be read gives no clue, and the reader reports it.
            _ = Database::new(&place.path).read(|connection| in_database(connection, sessions));
        }
    }
    clues
}

fn in_tree(root: &Path, stored: &Stored) -> Clues {
    let project: Value = json::read(&tree::project_file(root, tree::project_of(stored))).unwrap_or_default();
    let others = project["sandboxes"].as_array().into_iter().flatten();
    let folders = [&project["worktree"]].into_iter().chain(others).filter_map(Value::as_str).map(PathBuf::from);
    from(tree::filed(stored), &Vec::from_iter(folders))
}

fn in_database(connection: &Connection, sessions: Vec<(&Stored, &mut Clues)>) -> rusqlite::Result<()> {
    let tables = SessionTable::all(connection, &Schema::probe(connection)?)?;
    let mut query = "SELECT id, worktree FROM project UNION
        SELECT project.id, value FROM project, json_each(iif(json_valid(sandboxes), sandboxes, '[]'))"
        .to_owned();
    for table in ["project_directory", "worktree"] {
        if has_table(connection, table)? {
            query += &format!(" UNION SELECT project_id, directory FROM {table}");
        }
    }
    let mut folders = HashMap::<String, Vec<PathBuf>>::default();
    for (project, folder) in select::<(String, String)>(connection, &query, [])? {
        folders.entry(project).or_default().push(folder.into());
    }
    for (stored, clues) in sessions {
        if let Some(filed) = tables.iter().find_map(|table| table.filed(connection, &stored.id).ok()?) {
            let known = folders.get(&filed.project_id).map_or(&[][..], Vec::as_slice);
            *clues = from(filed, known);
        }
    }
    Ok(())
}

fn from(filed: Filed, folders: &[PathBuf]) -> Clues {
    if filed.project_id == GLOBAL {
        return Clues::default();
    }
    let dir = Path::new(&filed.directory);
    // After `git init`, `path` still starts at the root of the file system.
    let below = filed.path.as_deref().map(Path::new).filter(|path| dir.ends_with(path));
    let by_path =
        below.and_then(|path| dir.ancestors().nth(path.components().count())).filter(|root| root.parent().is_some());
    let root = by_path.or_else(|| dir.ancestors().find(|above| folders.iter().any(|folder| folder == above)));
    Clues {
        root: root.map(Path::to_owned),
        other_folders: folders.iter().filter(|folder| Some(folder.as_path()) != root).cloned().collect(),
        project_id: Some(filed.project_id),
        ..Clues::default()
    }
}
