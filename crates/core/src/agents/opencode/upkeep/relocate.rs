//! Filing a database's sessions under another directory and project, and leaving opencode's own undo harmless.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use serde_json::json;

use super::filing::{Client, Filed, Filing, Folders, GLOBAL, SessionTable};
use super::{edit, has_table, select};
use crate::agents::upkeep::{Scene, Stored};
use crate::change::{Cell, Plan, Result, RowEditor, Table};
use crate::paths;

/// Texts and tool calls are most of the bytes, and their start rules them out.
const PATCHES: &str = r#"SELECT id FROM part WHERE session_id = ?1 AND data NOT GLOB '{"type":"t*'
    AND instr(data, '"patch"') AND iif(json_valid(data), data ->> 'type' = 'patch', 0)"#;

pub struct Mover<'a> {
    /// The old and the new path of a project that has moved.
    pub project: Option<(&'a Path, &'a Path)>,
    pub scene: &'a Scene<'a>,
    pub folders: Folders,
}

/// What becomes of one session.
pub struct Move {
    pub to: Filing,
    /// It joins another project, where its workspace and a pending undo mean nothing.
    pub migrates: bool,
    /// The client will look into another snapshot store. Undo then deletes the files that a `patch` part names.
    pub loses_snapshots: bool,
}

impl Mover<'_> {
    /// `None` if it is filed as it should be.
    pub fn decide(&mut self, filed: &Filed, dir: &Path, client: Client) -> Option<Move> {
        let (old, to) = (Path::new(&filed.directory), self.folders.filing(dir, client));
        let (same_project, same_dir) = (filed.project_id == to.project_id, filed.directory == to.directory);
        if same_project && same_dir && filed.path.as_ref().is_none_or(|path| *path == to.path) {
            return None;
        }
        let same_root = same_dir || (old.is_dir() && self.folders.filing(old, client).root == to.root);
        let migrates = !same_project || (!same_dir && self.project.is_none());
        Some(Move { to, migrates, loses_snapshots: !same_project || !same_root })
    }

    /// Where a folder of this project is now, if it has moved with it.
    fn moved(&mut self, folder: &str, project_id: &str, client: Client) -> Option<String> {
        let (old, new) = self.project?;
        let folder = Path::new(folder);
        let moved = paths::normalised(&new.join(folder.strip_prefix(old).ok()?));
        let is_still_there = folder.is_dir() && self.folders.filing(folder, client).project_id == project_id;
        (!is_still_there).then(|| self.folders.filing(&moved, client).root)
    }

    /// A project's main checkout and its others, without those that have moved. The client adds to the others itself.
    pub fn tidy(&mut self, project_id: &str, client: Client, worktree: &mut String, sandboxes: &mut Vec<String>) {
        if let Some(moved) = self.moved(worktree, project_id, client) {
            sandboxes.retain(|other| *other != moved);
            *worktree = moved;
        }
        sandboxes.retain(|other| self.moved(other, project_id, client).is_none());
    }
}

/// Whether any `patch` part goes.
pub fn relocate(
    database: &Path,
    sessions: &[&(Stored, PathBuf)],
    mover: &mut Mover<'_>,
    plan: &mut Plan,
) -> Result<bool> {
    edit(database, plan.begin(), |rows, schema| {
        let (mut projects, mut left, mut drops_patches) = (HashMap::default(), HashSet::default(), false);
        for table in SessionTable::all(rows.connection, schema)? {
            for (stored, dir) in sessions {
                let Some(filed) = table.filed(rows.connection, &stored.id)? else { continue };
                let filing = mover.folders.filing(dir, table.client);
                if projects.insert(filing.project_id.clone(), table.client).is_none() {
                    ensure_project(rows, &filing, mover.scene)?;
                }
                let Some(change) = mover.decide(&filed, dir, table.client) else { continue };
                if filed.project_id != filing.project_id && left.insert(filed.project_id.clone()) {
                    remember_project(rows, &filed)?;
                }
                refile(rows, &table, &stored.id, &change)?;
                if change.loses_snapshots && table.client != Client::V2 {
                    drops_patches |= drop_patches(rows, &stored.id)?;
                }
            }
        }
        projects.remove(GLOBAL);
        projects.iter().try_for_each(|(id, &client)| tidy_project(rows, id, client, mover))?;
        Ok(drops_patches)
    })
}

pub fn ensure_project(rows: &mut RowEditor<'_>, filing: &Filing, scene: &Scene<'_>) -> rusqlite::Result<()> {
    let row = project_row(&filing.project_id, &filing.root, filing.is_repository, scene.now.as_millisecond());
    rows.ensure(row, &[("id", filing.project_id.as_str().into())])
}

/// The client drops a project when its id changes, and undo could then not put a session back into it.
pub fn remember_project(rows: &mut RowEditor<'_>, filed: &Filed) -> rusqlite::Result<()> {
    let key = [("id", filed.project_id.as_str().into())];
    let row = Some(Table::select(rows.connection, "project", &key)?).filter(|found| !found.rows.is_empty());
    rows.ensure_on_undo(row.unwrap_or_else(|| project_row(&filed.project_id, &filed.directory, false, 0)), &key);
    Ok(())
}

fn project_row(id: &str, worktree: &str, is_repository: bool, time: i64) -> Table {
    let row = [
        ("id", id.into()),
        ("worktree", worktree.into()),
        ("vcs", is_repository.then_some("git").into()),
        ("time_created", time.into()),
        ("time_updated", time.into()),
        ("sandboxes", "[]".into()),
    ];
    Table::of_row("project", &row)
}

/// `time_updated` stays, and with it the session's place in every list.
fn refile(rows: &mut RowEditor<'_>, table: &SessionTable, id: &str, change: &Move) -> rusqlite::Result<()> {
    let Filing { project_id, directory, path, .. } = change.to.clone();
    let mut new = vec![("project_id", project_id.into()), ("directory", directory.into()), ("path", path.into())];
    if change.migrates {
        new.extend([("workspace_id", Cell::Null), ("revert", Cell::Null)]);
    }
    new.retain(|(column, _)| table.has(column));
    rows.update(table.name, &[("id", id.into())], &new)
}

fn drop_patches(rows: &mut RowEditor<'_>, session: &str) -> rusqlite::Result<bool> {
    let patches: Vec<_> = select(rows.connection, PATCHES, [session])?.into_iter().map(|(id,): (String,)| id).collect();
    patches.iter().try_for_each(|id| rows.delete("part", &[("id", id.as_str().into())]))?;
    // Moving it back would make the patches of later turns just as dangerous.
    rows.guard_undo(
        &format!("{PATCHES} AND id NOT IN (SELECT value FROM json_each(?2))"),
        vec![session.into(), json!(patches).to_string().into()],
        format!("holds edits that {session} has made since; move it back with `rethread migrate`"),
    );
    Ok(!patches.is_empty())
}

fn tidy_project(rows: &mut RowEditor<'_>, id: &str, client: Client, mover: &mut Mover<'_>) -> rusqlite::Result<()> {
    let query = "SELECT worktree, sandboxes FROM project WHERE id = ?";
    if let Some((mut worktree, stored)) = select::<(String, String)>(rows.connection, query, [id])?.pop() {
        let before: Vec<String> = serde_json::from_str(&stored).unwrap_or_default();
        let mut sandboxes = before.clone();
        mover.tidy(id, client, &mut worktree, &mut sandboxes);
        let sandboxes = if sandboxes == before { stored } else { json!(sandboxes).to_string() };
        rows.update(
            "project",
            &[("id", id.into())],
            &[("worktree", worktree.into()), ("sandboxes", sandboxes.into())],
        )?;
    }
    if has_table(rows.connection, "project_directory")? {
        let query = "SELECT directory FROM project_directory WHERE project_id = ?";
        for (folder,) in select::<(String,)>(rows.connection, query, [id])? {
            if mover.moved(&folder, id, client).is_some() {
                rows.delete("project_directory", &[("project_id", id.into()), ("directory", folder.into())])?;
            }
        }
    }
    Ok(())
}
