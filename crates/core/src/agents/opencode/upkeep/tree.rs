//! Moving and removing the sessions of the JSON tree. A session's file lies in the folder of its project.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::filing::{Client, Filed, Filing, GLOBAL};
use super::relocate::Mover;
use super::remove;
use crate::agents::opencode::tree::{Tree, records};
use crate::agents::upkeep::Stored;
use crate::change::{Plan, Result, Sharing};
use crate::problem::Problem;
use crate::read::{files, json};

/// The folder that its file is in, which is what the client goes by.
pub fn project_of(stored: &Stored) -> &str {
    stored.key.split('/').nth(1).unwrap_or_default()
}

pub fn project_file(root: &Path, id: &str) -> PathBuf {
    root.join("project").join(format!("{id}.json"))
}

pub fn filed(stored: &Stored) -> Filed {
    let directory = stored.dir.clone().unwrap_or_default().to_string_lossy().into_owned();
    Filed { project_id: project_of(stored).to_owned(), directory, path: None }
}

/// Whether any `patch` part goes.
pub fn relocate(root: &Path, sessions: &[&(Stored, PathBuf)], mover: &mut Mover<'_>, plan: &mut Plan) -> Result<bool> {
    let moves =
        sessions.iter().filter_map(|(stored, dir)| Some((stored, mover.decide(&filed(stored), dir, Client::Early)?)));
    let moves: Vec<_> = moves.collect();
    let patches =
        moves.par_iter().filter(|(_, change)| change.loses_snapshots).map(|(stored, _)| patches(root, &stored.id));
    let patches = patches.collect::<Result<Vec<_>, _>>()?.concat();
    patches.iter().try_for_each(|patch| plan.begin().remove(patch))?;
    let mut projects = HashSet::default();
    for (stored, change) in &moves {
        if projects.insert(&change.to.project_id) {
            settle_project(root, &change.to, mover, plan.begin())?;
        }
        let file = root.join(&stored.key);
        plan.begin().then().edit_json(&file, Sharing::Own, |header| {
            let fields = header.as_object_mut().ok_or_else(|| Problem::damaged(&file, "holds no session"))?;
            fields.insert("projectID".into(), change.to.project_id.as_str().into());
            fields.insert("directory".into(), change.to.directory.as_str().into());
            fields.retain(|name, _| !change.migrates || name != "revert");
            Ok(())
        })?;
        let new = root.join("session").join(&change.to.project_id).join(format!("{}.json", stored.id));
        if new != file {
            plan.rename(&file, &new)?;
        }
    }
    Ok(!patches.is_empty())
}

fn patches(root: &Path, session: &str) -> Result<Vec<PathBuf>, Problem> {
    let (tree, mut problems, mut found) = (Tree::new(root), Vec::new(), Vec::new());
    for (message, _) in records(&tree.message_folder(session), &mut problems) {
        for (_, part) in records(&tree.part_folder(&message), &mut problems) {
            let content = files::read(&part.path())?;
            let is_patch = memchr::memmem::find(&content, br#""patch""#).is_some()
                && serde_json::from_str(&json::text(&content)).is_ok_and(|part: Value| part["type"] == "patch");
            found.extend(is_patch.then(|| part.path()));
        }
    }
    problems.pop().map_or(Ok(found), Err)
}

/// The client writes a missing project's file itself.
fn settle_project(root: &Path, filing: &Filing, mover: &mut Mover<'_>, plan: &mut Plan) -> Result<()> {
    plan.edit_json(&project_file(root, &filing.project_id), Sharing::Json, |project| {
        if let Some(mut worktree) =
            project["worktree"].as_str().map(str::to_owned).filter(|_| filing.project_id != GLOBAL)
        {
            let mut sandboxes = serde_json::from_value(project["sandboxes"].clone()).unwrap_or_default();
            mover.tidy(&filing.project_id, Client::Early, &mut worktree, &mut sandboxes);
            project["worktree"] = worktree.into();
            project.get_mut("sandboxes").into_iter().for_each(|stored| *stored = json!(sandboxes));
        }
        Ok(())
    })
}

/// Each file goes before the one that leads to it.
pub fn remove(root: &Path, sessions: &[&Stored], plan: &mut Plan) -> Result<()> {
    let tree = Tree::new(root);
    for stored in sessions {
        for (message, _) in records(&tree.message_folder(&stored.id), &mut Vec::new()) {
            plan.remove(&tree.part_folder(&message))?;
        }
        remove::side_files(root, &stored.id, plan)?;
    }
    plan.then();
    sessions.iter().try_for_each(|stored| plan.remove(&tree.message_folder(&stored.id)))?;
    plan.then();
    sessions.iter().try_for_each(|stored| plan.remove(&root.join(&stored.key)))
}
