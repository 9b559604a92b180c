//! `opencode.db`. A session is one source, keyed by its id, even where both generations hold a copy of it.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::Connection;

use super::tools::Tools;
use super::{Generation, places};
use crate::agents::{Source, Store};
use crate::problem::Problem;
use crate::read::files::Stamp;
use crate::read::sqlite::Database;
use crate::session::{Detail, Session, Turn};
use rows::Rows;
pub use schema::Schema;

mod listing;
mod rows;
mod schema;
mod v2;

pub struct Sessions {
    database: Database,
    /// As the last listing found it. Probing costs as much as reading a session.
    schema: Mutex<Option<Arc<Schema>>>,
}

/// Which clients can open a session.
pub struct Whereabouts {
    pub in_v1: bool,
    pub in_v2: bool,
    /// 2.x copies the sessions of 1.x only once.
    pub import_done: bool,
}

impl Sessions {
    pub fn new(path: &Path) -> Self {
        Self { database: Database::new(path), schema: Mutex::default() }
    }

    pub fn whereabouts(&self, id: &str) -> Result<Whereabouts, Problem> {
        self.database.read(|connection| {
            let schema = self.probe(connection)?;
            let holds = |generation| schema.table(generation).map_or(Ok(false), |table| table.holds(connection, id));
            let import_done = schema.import_done(connection)?;
            Ok(Whereabouts { in_v1: holds(Generation::V1)?, in_v2: holds(Generation::V2)?, import_done })
        })
    }

    /// Whether one generation's copy holds a prompt that the other's lacks.
    pub fn copy_lacks_turns(&self, session: &Session, generation: Generation) -> Result<bool, Problem> {
        let copy = self.with_rows(&session.id, Detail::Prose, &mut Vec::new(), |rows| rows.session(generation))?;
        Ok(copy.is_none_or(|copy| !turns_missing_from(&copy, &session.transcript.turns).is_empty()))
    }

    fn probe(&self, connection: &Connection) -> rusqlite::Result<Arc<Schema>> {
        let schema = Arc::new(Schema::probe(connection)?);
        *self.schema.lock().unwrap_or_else(PoisonError::into_inner) = Some(schema.clone());
        Ok(schema)
    }

    fn with_rows(
        &self,
        id: &str,
        detail: Detail,
        problems: &mut Vec<Problem>,
        read: impl FnOnce(&mut Rows<'_>) -> rusqlite::Result<Option<Session>>,
    ) -> Result<Option<Session>, Problem> {
        let path = self.database.path();
        let tools = Tools { detail, data_folder: places::folder_of(path) };
        self.database.read(|connection| {
            let known = self.schema.lock().unwrap_or_else(PoisonError::into_inner).clone();
            let schema = known.map_or_else(|| self.probe(connection), Ok)?;
            let mut rows = Rows::new(connection, &schema, id, tools);
            let session = read(&mut rows)?;
            problems.extend(rows.problem(path));
            // In tables that we do not know, a session that is not found may still be there.
            Ok(schema.problem(path).filter(|_| session.is_none()).map_or(Ok(session), Err))
        })?
    }
}

impl Store for Sessions {
    fn stamps(&self) -> Vec<Stamp> {
        self.database.stamps()
    }

    fn list(&self, problems: &mut Vec<Problem>) -> Result<Vec<Source>, Problem> {
        let path = self.database.path();
        let (schema, sources) = self.database.read(|connection| {
            let schema = self.probe(connection)?;
            let sources = listing::sources(connection, &schema, path, problems)?;
            Ok((schema, sources))
        })?;
        match schema.problem(path) {
            Some(problem) if sources.is_empty() => return Err(problem),
            problem => problems.extend(problem),
        }
        Ok(sources)
    }

    fn read(&self, key: &str, detail: Detail, problems: &mut Vec<Problem>) -> Result<Option<Session>, Problem> {
        self.with_rows(key, detail, problems, |rows| {
            let Some(imported) = rows.session(Generation::V2)? else { return rows.session(Generation::V1) };
            let original = if rows.v1_ends_elsewhere()? { rows.session(Generation::V1)? } else { None };
            Ok(Some(original.into_iter().fold(imported, reconciled)))
        })
    }
}

/// After the import either client may have continued its own copy. No turn of either is lost to search.
fn reconciled(mut imported: Session, original: Session) -> Session {
    let only_in_v1 = turns_missing_from(&imported, all_turns(&original));
    let continued_in_v2 = !turns_missing_from(&original, all_turns(&imported)).is_empty();
    if !continued_in_v2 && !only_in_v1.is_empty() && original.updated_at > imported.updated_at {
        return original;
    }
    imported.transcript.rewound.extend(only_in_v1.into_iter().cloned());
    imported
}

/// The import keeps the ids of messages.
fn turns_missing_from<'a>(copy: &Session, turns: impl IntoIterator<Item = &'a Turn>) -> Vec<&'a Turn> {
    let held: HashSet<_> = all_turns(copy).map(|turn| &turn.id).collect();
    turns.into_iter().filter(|turn| !held.contains(&turn.id)).collect()
}

fn all_turns(session: &Session) -> impl Iterator<Item = &Turn> {
    session.transcript.turns.iter().chain(&session.transcript.rewound)
}
