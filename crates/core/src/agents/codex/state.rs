//! What Codex keeps about a thread outside its rollouts: its name, and the path that a resume opens.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension};

use super::record::fields;
use crate::problem::{Problem, ProblemKind};
use crate::read::sqlite::{self, Database};
use crate::read::{files, jsonl};

pub const NAME_INDEX: &str = "session_index.jsonl";

/// By thread id.
pub type Names = HashMap<String, String>;

/// The `state_N.sqlite` with the highest number.
pub fn database_in(folder: &Path) -> Option<PathBuf> {
    let number = |name: &str| name.strip_prefix("state_")?.strip_suffix(".sqlite")?.parse::<u32>().ok();
    let entries = files::root_entries(folder).ok()?;
    let newest = entries.iter().filter_map(|entry| Some((number(&entry.name)?, entry))).max_by_key(|found| found.0);
    newest.map(|(_, entry)| entry.path())
}

/// Codex writes a name to the index and to the database, and shows the database's.
pub fn names(root: &Path, databases: &Path, problems: &mut Vec<Problem>) -> Names {
    let mut names = indexed_names(&root.join(NAME_INDEX), problems);
    let Some(database) = database_in(databases).map(|path| Database::new(&path)) else { return names };
    match database.read(stored_names) {
        Ok(stored) => names.extend(stored),
        Err(problem) if problem.kind == ProblemKind::Unreadable => {
            // Doing without the database would rename threads for as long as it is locked.
            let stored = database.read_main_file(stored_names);
            if stored.is_ok() && !database.has_log() {
                names.extend(stored.into_iter().flatten());
            } else {
                // A newer name may be in the log, and is then in the index too.
                names = stored.into_iter().flatten().chain(names).collect();
                problems.push(problem);
            }
        }
        failed => drop(files::unless_absent(failed, problems)),
    }
    names
}

fn indexed_names(index: &Path, problems: &mut Vec<Problem>) -> Names {
    fields!(struct Naming { id, thread_name });
    let mut names = Names::new();
    let read = jsonl::read(index, problems, |line| {
        let Naming { id, thread_name } = serde_json::from_str(line)?;
        match thread_name.text().trim() {
            "" => names.remove(&*id.text()),
            name => names.insert(id.text().into(), name.to_owned()),
        };
        Ok(())
    });
    files::unless_absent(read, problems);
    names
}

fn stored_names(connection: &Connection) -> rusqlite::Result<Vec<(String, String)>> {
    if !sqlite::columns(connection, "threads")?.iter().any(|column| column == "name") {
        return Ok(Vec::new());
    }
    let query = "SELECT CAST(id AS BLOB), CAST(trim(name) AS BLOB) FROM threads WHERE id NOTNULL AND trim(name) != ''";
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    connection.prepare(query)?.query_map([], |row| Ok((text(row.get(0)?), text(row.get(1)?))))?.collect()
}

/// `None` if the thread has no row, or the database will not say.
pub fn rollout_path(database: &Path, thread: &str) -> Option<String> {
    let query = "SELECT rollout_path FROM threads WHERE id = ?";
    Database::new(database).read(|rows| rows.query_row(query, [thread], |row| row.get(0)).optional()).ok()?
}
