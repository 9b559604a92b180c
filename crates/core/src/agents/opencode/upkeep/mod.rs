//! Moving, mending and removing sessions, one database or tree at a time.

use std::collections::BTreeSet;
use std::path::Path;

use rusqlite::{Connection, Params, Row};

use super::database::Schema;
use super::places::TREE;
use crate::agents::Place;
use crate::agents::upkeep::{Clues, Diagnosis, OpenSession, Relocation, Scene, Stored, Upkeep, by_place, repairs};
use crate::change::{Plan, Result, RowEditor};
use crate::project::git::{Checkout, checkout_root};

mod clues;
mod diagnose;
mod filing;
mod import;
mod mend;
mod open;
mod relocate;
mod remove;
mod traces;
mod tree;

pub use filing::{Folders, SessionTable};
pub use relocate::ensure_project;

impl Upkeep for super::Opencode {
    fn open_now(&self, sessions: &[Stored], scene: &Scene<'_>) -> Vec<OpenSession> {
        open::among(sessions, scene)
    }

    fn clues(&self, sessions: &[Stored], _: &Scene<'_>) -> Vec<Clues> {
        clues::of(sessions)
    }

    fn project_ids(&self, folder: &Path) -> Vec<String> {
        filing::every_id(folder)
    }

    fn relocate(&self, relocations: &[Relocation<'_>], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        let mut mover = relocate::Mover { project: None, scene, folders: Folders::new(scene.roots.os) };
        for relocation in relocations {
            mover.project = relocation.project;
            let dirs: BTreeSet<_> = relocation.sessions.iter().map(|(_, dir)| dir.as_path()).collect();
            for top in dirs
                .into_iter()
                .filter_map(checkout_root)
                .filter(|top| top.join(".git").is_file() && Checkout::at(top).is_none())
            {
                let top = top.display();
                plan.note(format!(
                    "git has lost track of the worktree {top}; run `git worktree repair`, then `rethread relink`"
                ));
            }
            for (place, sessions) in by_place(relocation.sessions, |(stored, _)| stored) {
                let relocate = if is_tree(&place) { tree::relocate } else { relocate::relocate };
                if relocate(&place.path, &sessions, &mut mover, plan.begin())? {
                    plan.note(
                        "opencode's /undo will no longer restore the files that these sessions changed before the move",
                    );
                }
            }
        }
        Ok(())
    }

    fn diagnose(&self, scene: &Scene<'_>) -> Vec<Diagnosis> {
        diagnose::diagnose(scene)
    }

    fn mend(&self, diagnoses: &[Diagnosis], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        by_place(repairs(diagnoses), |(stored, _)| stored).into_iter().try_for_each(|(place, repairs)| {
            let mend = if is_tree(&place) { import::import } else { mend::mend };
            mend(&place.path, &repairs, scene, plan)
        })
    }

    fn remove(&self, sessions: &[Stored], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        open::note_nearby_clients(sessions, scene, plan);
        for (place, sessions) in by_place(sessions, |stored| stored) {
            if plan.erases() {
                traces::erase(&place, &sessions, scene, plan.begin())?;
            }
            let remove = if is_tree(&place) { tree::remove } else { remove::remove };
            remove(&place.path, &sessions, plan.then())?;
        }
        Ok(())
    }
}

fn is_tree(place: &Place) -> bool {
    place.layout == TREE
}

/// Plans changes to a database, unless its schema is one that we do not know.
pub fn edit<T>(
    database: &Path,
    plan: &mut Plan,
    edit: impl FnOnce(&mut RowEditor<'_>, &Schema) -> rusqlite::Result<T>,
) -> Result<T> {
    Ok(plan.rows(database, |rows| {
        let schema = Schema::probe(rows.connection)?;
        schema.problem(database).map_or_else(|| edit(rows, &schema).map(Ok), |unknown| Ok(Err(unknown)))
    })??)
}

/// Every row of a query, as a tuple.
fn select<T>(connection: &Connection, query: &str, values: impl Params) -> rusqlite::Result<Vec<T>>
where
    T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
{
    connection.prepare_cached(query)?.query_map(values, |row| row.try_into())?.collect()
}

fn has_table(connection: &Connection, name: &str) -> rusqlite::Result<bool> {
    connection.table_exists(None, name)
}
