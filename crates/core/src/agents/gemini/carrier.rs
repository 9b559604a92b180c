//! Carrying Gemini CLI's sessions.

use std::path::Path;

use foldhash::HashMap;
use jiff::Timestamp;
use serde_json::Value;

use super::projects::{FOLDERS, MARKER};
use super::sanitize::sanitize_message;
use super::{CHATS, Gemini, log, upkeep, write};
use crate::agents::Place;
use crate::agents::carrier::{Carrier, Draft, ExpirySetting, Made, Packing, Retention};
use crate::agents::compose;
use crate::agents::native::Native;
use crate::agents::upkeep::{Scene, Stored};
use crate::change::{Plan, Result};
use crate::read::json;
use crate::session::{Detail, Session};

fn pack(stored: &Stored) -> Result<Native> {
    let mut native = Native::of(stored);
    native.add(&stored.place.path, &stored.key)?;
    for path in upkeep::companions(&stored.key, &stored.id) {
        native.add_side_files(&stored.place.path, &path)?;
    }
    native.log()?;
    Ok(native)
}

impl Carrier for Gemini {
    fn packing(&self, _: &Place) -> Result<Packing> {
        Ok(Box::new(pack))
    }

    fn extract(&self, source: &Native, turns: &[usize], draft: Draft<'_>, scene: &Scene<'_>) -> Result<Made> {
        let all = source.read(self, Detail::Full, &scene.roots.scratch_dir())?.transcript.turns;
        let session = compose::drafted(compose::chosen(&all, turns)?, draft, scene.now);
        let lines = upkeep::as_log(Path::new(&source.key), &source.log()?.content).whole;
        let lines: Vec<_> = lines.iter().map(|line| json::text(line)).collect();
        let (ids, mut written) = (compose::chosen(&log::ids_by_turn(&lines), turns)?.concat(), as_written(&lines));
        let own: Option<Vec<_>> = ids.iter().map(|id| written.remove(id).map(write::surviving_a_resume)).collect();
        let own = own.map(|messages| messages.into_iter().filter_map(sanitize_message).collect());
        // Messages without ids of their own cannot be told apart, so those are written anew.
        Ok(made(&session, draft, own))
    }

    fn compose(&self, session: &Session, _: Option<&Native>, draft: Draft<'_>, scene: &Scene<'_>) -> Result<Made> {
        Ok(made(&compose::drafted(session.transcript.turns.clone(), draft, scene.now), draft, None))
    }

    fn install(&self, sessions: &[(&Native, &Path)], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        upkeep::install(sessions, scene, plan)
    }

    fn history_characters(&self) -> usize {
        1_000_000
    }

    fn retention(&self, root: &Path) -> Option<Retention> {
        let setting = format!("general.sessionRetention.maxAge in {}", root.join("settings.json").display());
        let retention = upkeep::Retention::of(root, None);
        Some(Retention { days: retention.days(), has_count_limit: retention.has_count_limit(), setting })
    }

    fn expiry_setting(&self) -> Option<&'static ExpirySetting> {
        Some(&upkeep::EXPIRY_SETTING)
    }

    fn may_be_swept(&self, native: &Native, root: &Path, dir: Option<&Path>, now: Timestamp) -> bool {
        native.log().is_ok_and(|log| upkeep::Retention::of(root, dir).may_take(&log.content, now))
    }
}

fn made(session: &Session, draft: Draft<'_>, own_messages: Option<Vec<Value>>) -> Made {
    let dir = session.dir.as_deref().unwrap_or(draft.dir);
    let records = write::log(session, dir, own_messages.unwrap_or_else(|| write::messages(session)));
    let key = format!("{FOLDERS}/new/{CHATS}/{}", write::file_name(session));
    let native = Native::new(&session.id, CHATS, key.clone()).with(key, compose::lines(&records), session.updated_at);
    Made {
        native: native.with(format!("{FOLDERS}/new/{MARKER}"), dir.to_string_lossy().as_ref(), session.updated_at),
        notes: Vec::new(),
    }
}

/// Each message by its id, as it was last written whole. Patches only shorten or restate it.
fn as_written(lines: &[impl AsRef<str>]) -> HashMap<String, Value> {
    let mut messages = HashMap::default();
    for mut record in lines.iter().filter_map(|line| serde_json::from_str::<Value>(line.as_ref()).ok()) {
        let list = ["/$set/messages", "/messages"]
            .iter()
            .find_map(|list| Some(std::mem::take(record.pointer_mut(list)?.as_array_mut()?)));
        let whole = list.unwrap_or_else(|| vec![record]).into_iter().filter(|message| message["type"].is_string());
        messages.extend(whole.filter_map(|message| Some((message["id"].as_str()?.to_owned(), message))));
    }
    messages
}
