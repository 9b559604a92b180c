//! Removing stored copies, each with the files that are its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::super::bucket::Listings;
use super::super::classic::RowKey;
use super::super::gateway::Gateway;
use super::super::session_files::{SessionFiles, SideFiles};
use crate::agents::upkeep::{Scene, Stored};
use crate::change::{Plan, Result};

pub fn plan(sessions: &[Stored], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let whole: BTreeSet<_> = sessions.iter().filter_map(SessionFiles::of).collect();
    let (mut sides, mut listings) = (SideFiles::default(), Listings::default());
    for files in &whole {
        // First, so that Kiro never sees a part of the session, also while this is undone.
        plan.begin().remove(&files.metadata())?;
        plan.then().remove(&files.folder().unwrap_or_else(|| files.journal()))?;
        let side_files = sides.suffixes(files)?.into_iter().map(|suffix| files.beside(&suffix));
        side_files.chain(files.markers()).try_for_each(|path| plan.remove(&path))?;
        listings.drop(files);
    }
    listings.write(scene.now, plan)?;
    let mut rows = BTreeMap::<&Path, Vec<_>>::new();
    for stored in sessions {
        match SessionFiles::at(&stored.place, &stored.key) {
            Some(files) if whole.contains(&files) => {}
            Some(files) => {
                plan.begin().remove(&stored.place.path.join(&stored.key))?;
                if plan.erases() {
                    plan.note(format!("Session {} keeps the task and the answer of its sub-agent.", files.id));
                }
            }
            None => rows.entry(&stored.place.path).or_default().extend(RowKey::parse(&stored.key)),
        }
    }
    for (database, keys) in rows {
        let plan = plan.begin().then();
        plan.rows(database, |editor| keys.iter().try_for_each(|key| editor.delete(key.table(), &key.cells())))?;
    }
    note_crew(sessions, scene, plan)
}

fn note_crew(sessions: &[Stored], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    for gateway in Gateway::all(scene.roots) {
        let known = gateway.sessions(plan)?;
        for Stored { id, .. } in sessions.iter().filter(|stored| known.contains(stored.id.as_str())) {
            let home = scene.roots.abbreviated(&gateway.home);
            plan.note(format!(
                "KiroCrew keeps its own transcript, logs and memory of session {id} in {}. Delete the chat there too.",
                home.display()
            ));
        }
    }
    Ok(())
}
