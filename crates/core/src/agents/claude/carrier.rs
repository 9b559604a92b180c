//! Carrying Claude Code's sessions.

use std::path::Path;

use foldhash::HashMap;
use jiff::Timestamp;
use serde_json::{Value, json};
use uuid::Uuid;

use super::sanitize::sanitize_record;
use super::{Claude, PROJECTS, current_home, log, retention, store, upkeep, write};
use crate::agents::Place;
use crate::agents::carrier::{Carrier, Draft, ExpirySetting, Made, Packing, Retention};
use crate::agents::logs::Lines;
use crate::agents::native::Native;
use crate::agents::upkeep::{Scene, Stored};
use crate::agents::{compose, folders};
use crate::change::{Plan, Result};
use crate::read::files::Stamp;
use crate::read::json;
use crate::session::{Detail, Session};

const RUNS: &str = "subagents";
const BACKUPS: &str = "file-history";

fn pack(stored: &Stored) -> Result<Native> {
    let (mut native, home) = (Native::of(stored), &stored.place.path);
    native.add(home, &stored.key)?;
    let stem = stored.key.trim_end_matches(".jsonl");
    if store::is_run(&stored.key) {
        native.add(home, &format!("{stem}.meta.json"))?;
    } else if Uuid::try_parse(store::file_name(stem)).is_ok() {
        let side = folders::entries(&home.join(stem))?.into_iter().map(|entry| entry.name).filter(|name| name != RUNS);
        side.chain([format!("{RUNS}/model-calls")])
            .try_for_each(|name| native.add_side_files(home, &format!("{stem}/{name}")))?;
        native.add_side_files(home, &format!("{BACKUPS}/{}", stored.id))?;
    }
    native.log()?;
    Ok(native)
}

impl Carrier for Claude {
    fn packing(&self, _: &Place) -> Result<Packing> {
        Ok(Box::new(pack))
    }

    fn extract(&self, source: &Native, turns: &[usize], draft: Draft<'_>, scene: &Scene<'_>) -> Result<Made> {
        let session = compose::drafted(Vec::new(), draft, scene.now);
        let lines = Lines::of(&source.log()?.content).whole;
        let lines: Vec<_> = lines.iter().map(|line| json::text(line)).collect();
        let chosen = compose::chosen(&log::lines_by_turn(&lines), turns)?.concat();
        let parsed = chosen.iter().filter_map(|&line| serde_json::from_str(&lines[line]).ok());
        let mut records = rechained(parsed.filter_map(sanitize_record), &session);
        records.push(json!({"type": "custom-title", "customTitle": draft.title, "sessionId": session.id}));
        Ok(made(&session, &records))
    }

    fn compose(&self, session: &Session, _: Option<&Native>, draft: Draft<'_>, scene: &Scene<'_>) -> Result<Made> {
        let session = compose::drafted(session.transcript.turns.clone(), draft, scene.now);
        Ok(made(&session, &write::records(&session, session.dir.as_deref().unwrap_or(draft.dir))))
    }

    fn install(&self, sessions: &[(&Native, &Path)], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        let Some((_, first_dir)) = sessions.first() else { return Ok(()) };
        let home = current_home(scene.roots);
        // A run lies with its chat, wherever it worked.
        let dir = crate::paths::resolved(first_dir);
        let folder = upkeep::folder_for(&dir, &store::project_folder(&home, &dir), &home, scene.roots);
        sessions.iter().try_for_each(|(native, dir)| install(native, dir, [&home, &folder], scene, plan.begin()))
    }

    fn history_characters(&self) -> usize {
        400_000
    }

    fn retention(&self, home: &Path) -> Option<Retention> {
        Some(retention::read_retention(home))
    }

    fn expiry_setting(&self) -> Option<&'static ExpirySetting> {
        Some(&retention::EXPIRY_SETTING)
    }

    fn aged_since(&self, session: &Stored) -> Timestamp {
        Stamp::of(&session.file()).map_or(session.updated_at, |stamp| stamp.modified)
    }
}

fn made(session: &Session, records: &[Value]) -> Made {
    let key = format!("{PROJECTS}/new/{}.jsonl", session.id);
    let native = Native::new(&session.id, PROJECTS, key.clone()).with(key, compose::lines(records), session.updated_at);
    Made { native, notes: Vec::new() }
}

/// Links `records` into one linear chain with new ids.
fn rechained(records: impl Iterator<Item = serde_json::Map<String, Value>>, session: &Session) -> Vec<Value> {
    let (mut chain, mut renamed) = (Vec::<Value>::new(), HashMap::<Value, Value>::default());
    for mut record in records {
        // A prompt that was typed while the model worked is sent only as an aside to that work.
        if let Some(mut queued) = record.shift_remove("attachment") {
            let message = json!({"role": "user", "content": queued.get_mut("prompt").map(Value::take)});
            record.extend([("type".to_owned(), "user".into()), ("message".to_owned(), message)]);
        }
        let (mut record, id) = (Value::from(record), Value::from(Uuid::new_v4().to_string()));
        renamed.insert(std::mem::replace(&mut record["uuid"], id.clone()), id);
        if let Some(source) = record.get_mut("sourceToolAssistantUUID") {
            *source = renamed.get(source).cloned().unwrap_or_default();
        }
        record["parentUuid"] = chain.last().map(|parent| parent["uuid"].clone()).into();
        (record["sessionId"], record["cwd"]) =
            (session.id.as_str().into(), session.dir.as_deref().map(Path::to_string_lossy).into());
        chain.push(record);
    }
    if let Some(last) = chain.last_mut() {
        last["timestamp"] = compose::time(session.updated_at).into();
    }
    chain
}

/// Every file gets the present time, by which the client expires it.
fn install(native: &Native, dir: &Path, [home, folder]: [&Path; 2], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let (old, dir) = (native.read(&Claude, Detail::Prose, &scene.roots.scratch_dir())?, crate::paths::resolved(dir));
    let in_project = |path: &str| Some(path.strip_prefix(PROJECTS)?.strip_prefix('/')?.split_once('/')?.1.to_owned());
    let log = in_project(&native.key).ok_or_else(|| compose::foreign_path(&native.key))?;
    let (is_run, stem) = (store::is_run(&log), log.trim_end_matches(".jsonl"));
    let owner = old.parent.as_ref().filter(|_| is_run).map_or(&native.id, |parent| &parent.id);
    if Uuid::try_parse(owner).is_err() {
        return Err(compose::foreign_path(&native.key));
    }
    for file in &native.files {
        if file.path == native.key {
            let path = folder.join(if is_run { log.clone() } else { format!("{owner}.jsonl") });
            plan.create(&path, &file.content, scene.now)?;
            if old.dir.as_ref() != Some(&dir) {
                upkeep::record_directory(&path, owner, &dir, plan)?;
            }
            continue;
        }
        let is_own = |name: &String| {
            if is_run { *name == format!("{stem}.meta.json") } else { name.starts_with(&format!("{owner}/")) }
        };
        let backup = file.path.starts_with(&format!("{BACKUPS}/{owner}/")).then(|| home.join(&file.path));
        let path = in_project(&file.path).filter(is_own).map(|name| folder.join(name)).or(backup);
        let path = path.ok_or_else(|| compose::foreign_path(&file.path))?;
        if !plan.exists(&path) {
            plan.create(&path, &file.content, scene.now)?;
        }
    }
    Ok(())
}
