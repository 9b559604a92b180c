//! The repairs that are certain.

use std::collections::BTreeSet;

use foldhash::HashSet;
use serde_json::{Value, json};

use super::super::bucket::{self, Listings};
use super::super::chat::PLACEHOLDER_TITLE;
use super::super::session_files::SessionFiles;
use super::super::soundness::{self, Verdict};
use super::super::{current_home, v2, write};
use super::open::Marker;
use crate::agents::compose;
use crate::agents::logs::Lines;
use crate::agents::upkeep::{Cure, Diagnosis, Scene, Stored};
use crate::change::{Plan, Result, Sharing, json_like};
use crate::read::files::Stamp;
use crate::read::json;

pub const JOURNAL: &str = "journal";
pub const NO_JOURNAL: &str = "no-journal";
pub const HALVES: &str = "halves";
pub const METADATA: &str = "metadata";
pub const INDEX: &str = "index";
pub const LOCK: &str = "lock";
pub const EMPTY_COPY: &str = "empty-copy";

pub fn plan(diagnoses: &[Diagnosis], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let mut listings = Listings::default();
    for diagnosis in diagnoses {
        let (Some(stored), Cure::Mend(repair)) = (&diagnosis.session, &diagnosis.cure) else { continue };
        let converted = || SessionFiles { home: current_home(scene.roots), id: stored.id.clone(), bucket: None };
        let files = SessionFiles::of(stored).unwrap_or_else(converted);
        plan.begin();
        match *repair {
            JOURNAL => journal(&files, plan)?,
            NO_JOURNAL => plan.create(&files.journal(), &[], stored.updated_at)?,
            HALVES => {
                other_half(stored, scene).iter().try_for_each(|half| plan.copy(&files.journal(), &half.journal()))?
            }
            METADATA => {
                metadata(&files, scene, plan)?;
                listings.add(&files);
            }
            INDEX => listings.add(&files),
            LOCK => {
                let is_stale = |path: &&_| Marker::read(path).is_some_and(|marker| !marker.is_held(scene.processes));
                files.markers().iter().map(AsRef::as_ref).filter(is_stale).try_for_each(|path| plan.remove(path))?;
            }
            EMPTY_COPY => [files.metadata(), files.journal()].iter().try_for_each(|file| plan.remove(file))?,
            _ => {}
        }
    }
    listings.write(scene.now, plan)
}

fn journal(files: &SessionFiles, plan: &mut Plan) -> Result<()> {
    let content = plan.read(&files.journal())?.unwrap_or_default();
    let Verdict::Mendable { mended, .. } = soundness::examine(files, &content) else { return Ok(()) };
    let kept: HashSet<_> = mended.split_inclusive(|&byte| byte == b'\n').collect();
    let cut = content.split_inclusive(|&byte| byte == b'\n').filter(|line| !kept.contains(line));
    let mut torn = cut.flat_map(|line| [line.trim_ascii_end(), b"\n"]).collect::<Vec<_>>().concat();
    // The metadata must not describe a turn that the tear took, but may hold the only whole copy of its answer.
    let is_in_journal = |id: &Value| memchr::memmem::find(&mended, id.to_string().as_bytes()).is_some();
    let is_left = |turn: &Value| turn["message_ids"].as_array().is_none_or(|ids| ids.iter().any(is_in_journal));
    let mut metadata = plan.read(&files.metadata())?.and_then(|it| serde_json::from_slice::<Value>(&it).ok());
    let turns = metadata.as_mut().and_then(v2::turn_records).into_iter().flatten();
    turns.filter(|turn| !is_left(turn)).for_each(|turn| torn.extend(format!("{turn}\n").into_bytes()));
    Lines { torn, ..Lines::default() }.keep_torn(plan, &files.folder().unwrap_or_else(|| files.beside("")))?;
    plan.edit(&files.journal(), Sharing::Own, |_| Ok(mended.clone()))?;
    if metadata.is_none() {
        return Ok(());
    }
    plan.edit_json(&files.metadata(), Sharing::Own, |metadata| {
        v2::turn_records(metadata).into_iter().for_each(|turns| turns.retain(is_left));
        Ok(())
    })
}

pub fn metadata(files: &SessionFiles, scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    plan.then().edit(&files.metadata(), Sharing::Own, |content| {
        let parsed = |text: &str| serde_json::from_str(text).ok().filter(Value::is_object);
        // The lenient reader gets past what an editor added, such as a byte order mark.
        let saved = || json::read(&files.metadata()).ok().filter(Value::is_object);
        let Some(mut metadata) = parsed(&json::text(content)).or_else(saved).or_else(|| new_metadata(files, scene))
        else {
            return Ok(content.to_vec());
        };
        files.name_in(&mut metadata);
        Ok(json_like(b"", &metadata))
    })
}

/// From what can still be read. V3's needs a known directory that hashes to its bucket.
pub fn new_metadata(files: &SessionFiles, scene: &Scene<'_>) -> Option<Value> {
    let session = super::read(&files.stored())?;
    let Some(bucket) = &files.bucket else { return Some(write::metadata(&session)) };
    let dirs = scene.sessions.iter().filter_map(|stored| stored.dir.as_deref()).chain([scene.roots.cwd.as_path()]);
    let dirs: BTreeSet<_> = dirs.filter_map(|dir| dir.to_str()).collect();
    let workspace = dirs.into_iter().map(|dir| [dir]).find(|workspace| bucket::fits(bucket, workspace))?;

    Some(json!({
        "schemaVersion": "1.0.0", "dataModelVersion": 1, "id": files.id, "title": PLACEHOLDER_TITLE,
        "agentMode": "vibe", "workspacePaths": workspace, "rootPaths": workspace,
        "createdAt": compose::time(compose::started(&session)), "lastModifiedAt": compose::time(session.updated_at),
    }))
}

/// For a journal without metadata: the copy in another home that has the metadata and no journal.
pub fn other_half(stored: &Stored, scene: &Scene<'_>) -> Option<SessionFiles> {
    let copies = scene.sessions.iter().filter(|other| other.key == stored.key && other.place != stored.place);
    let lacks_journal = |files: &SessionFiles| Stamp::of(&files.journal()).is_none_or(|stamp| stamp.bytes == 0);
    copies.filter_map(SessionFiles::of).find(|files| files.metadata().exists() && lacks_journal(files))
}
