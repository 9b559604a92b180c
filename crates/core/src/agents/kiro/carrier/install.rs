//! Putting a packed session into Kiro's current home.

use std::path::Path;

use serde_json::Value;

use super::super::bucket::{self, Listings};
use super::super::classic::{self, RowKey};
use super::super::session_files::SessionFiles;
use super::super::{CLASSIC, DATABASE, Kiro, current_home, data_folders, v2, v3};
use crate::agents::native::Native;
use crate::agents::upkeep::Scene;
use crate::agents::{Place, compose};
use crate::change::{ChangeError, Plan, Result, Table, json_like};
use crate::read::{json, sqlite};
use crate::session::{Detail, Session};

const PERMISSIONS: &str = "/session_state/permissions";

pub fn session(native: &Native, dir: &Path, scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let old = native.read(&Kiro, Detail::Prose, &scene.roots.scratch_dir())?;
    if native.layout == CLASSIC {
        return row(native, dir, scene, plan);
    }
    let home = current_home(scene.roots);
    let source = SessionFiles::at(&Place::new(&native.layout, &home), &native.key)
        .filter(|files| compose::is_plain_name(&files.id));
    let source = source.ok_or_else(|| compose::foreign_path(&native.key))?;
    let metadata_path = source.metadata().strip_prefix(&home).unwrap_or(&home).to_string_lossy().replace('\\', "/");
    let saved = native.file(&metadata_path).map_or(&[][..], |file| &file.content);
    let metadata = moved_metadata(saved, &source, &old, dir)?;
    let workspace = v3::workspace(&metadata).unwrap_or_default();
    let bucket = source
        .bucket
        .as_ref()
        .map(|old| if bucket::fits(old, &workspace) { old.clone() } else { bucket::name(&workspace, scene.roots.os) });
    let target = SessionFiles { bucket, ..source.clone() };
    // A V3 run comes with the whole folder of its session, which is installed first.
    let is_run = native.key != source.key();
    for file in native.files.iter().filter(|file| file.path != metadata_path) {
        let in_folder = file
            .path
            .strip_prefix(&format!("{}/", source.key()))
            .zip(target.folder())
            .map(|(rest, folder)| folder.join(rest));
        let suffix = file
            .path
            .strip_prefix(&format!("{}/{}", v2::FOLDER, source.id))
            .filter(|suffix| suffix.starts_with(['.', '/']) && *suffix != ".lock");
        let path = in_folder
            .or(suffix.map(|suffix| target.beside(suffix)))
            .ok_or_else(|| compose::foreign_path(&file.path))?;
        if (path == target.journal() && !is_run) || !plan.exists(&path) {
            plan.create(&path, &file.content, file.modified)?;
        }
    }
    if !(is_run && plan.exists(&target.metadata())) {
        let is_unchanged = serde_json::from_slice::<Value>(saved).is_ok_and(|saved| saved == metadata);
        let content = if is_unchanged { saved.to_vec() } else { json_like(saved, &metadata) };
        // Last, because Kiro offers the session as soon as this exists.
        plan.then().create(&target.metadata(), &content, old.updated_at.min(scene.now))?;
        let mut listings = Listings::default();
        listings.add(&target);
        listings.write(scene.now, plan.then())?;
    }
    Ok(())
}

fn moved_metadata(saved: &[u8], files: &SessionFiles, old: &Session, dir: &Path) -> Result<Value> {
    let fresh = || super::super::write::metadata(&Session { dir: Some(dir.to_owned()), ..old.clone() });
    let mut metadata = match serde_json::from_str::<Value>(&json::text(saved)) {
        Ok(metadata) if metadata.is_object() && files.knows_layout(&metadata) => metadata,
        _ if files.bucket.is_none() => fresh(),
        _ => {
            return Err(ChangeError::Refused(format!(
                "the {} of session {} is missing or in an unknown layout",
                v3::METADATA,
                files.id
            )));
        }
    };
    files.name_in(&mut metadata);
    // A file from elsewhere must not be able to grant trust.
    for grant in ["trusted_tools", "allowed_commands", "filesystem/allowed_write_paths"] {
        metadata
            .pointer_mut(&format!("{PERMISSIONS}/{grant}"))
            .and_then(Value::as_array_mut)
            .into_iter()
            .for_each(Vec::clear);
    }
    let new = Value::from(dir.to_string_lossy());
    if let Some(readable) =
        metadata.pointer_mut(&format!("{PERMISSIONS}/filesystem/allowed_read_paths")).and_then(Value::as_array_mut)
    {
        readable.truncate(1);
        readable.fill(new.clone());
    }
    match files.bucket {
        _ if old.dir.as_deref() == Some(dir) => {}
        Some(_) => (metadata["workspacePaths"], metadata["rootPaths"]) = (vec![new.clone()].into(), vec![new].into()),
        None => metadata["cwd"] = new,
    }
    Ok(metadata)
}

/// Back into the table where there is one. Otherwise it becomes a pair, under the same id.
fn row(native: &Native, dir: &Path, scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let database = data_folders(scene.roots)[0].join(DATABASE);
    let saved = native
        .databases
        .iter()
        .flat_map(|rows| &rows.tables)
        .find(|table| table.name == classic::TABLE && table.rows.len() == 1);
    let has_table = |saved: &&Table| {
        let columns = sqlite::Database::new(&database).read(|connection| sqlite::columns(connection, classic::TABLE));
        columns.is_ok_and(|columns| columns == saved.columns)
    };
    if let Some((saved, key)) = saved.filter(has_table).and_then(|saved| Some((saved, saved.column("key")?))) {
        let (mut rows, dir) = (saved.clone(), dir.to_string_lossy());
        rows.rows[0][key] = dir.as_ref().into();
        return plan.rows(&database, |editor| {
            editor.insert(rows, &RowKey { id: Some(&native.id), dir: &dir }.cells());
            Ok(())
        });
    }
    let whole = native.read(&Kiro, Detail::Full, &scene.roots.scratch_dir())?;
    let made = super::as_text(Session { dir: Some(dir.to_owned()), ..whole })?;
    made.notes.into_iter().for_each(|note| plan.note(note));
    session(&made.native, dir, scene, plan)
}
