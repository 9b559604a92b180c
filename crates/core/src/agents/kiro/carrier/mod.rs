//! Carrying Kiro's sessions. A new one is always a V2 pair, which every current engine can take up.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::classic::RowKey;
use super::session_files::{SessionFiles, SideFiles};
use super::soundness::{self, Verdict};
use super::{CLASSIC, Kiro, V2, v2, write};
use crate::agents::Place;
use crate::agents::carrier::{Carrier, Draft, Made, Packing};
use crate::agents::compose;
use crate::agents::logs::Lines;
use crate::agents::native::{Native, NativeRows};
use crate::agents::upkeep::{Scene, Stored};
use crate::change::{ChangeError, Plan, Result, Table};
use crate::read::json;
use crate::read::lenient::Maybe;
use crate::read::sqlite::Database;
use crate::session::{Detail, Session};

mod import;
mod install;
mod sanitize;

const DATABASE: &str = "data.sqlite3";
const AS_TEXT: &str = "Kiro's new sessions are in its V2 format, so tool calls became plain text.";

fn pack(stored: &Stored, database: &Database, side_files: &Mutex<SideFiles>) -> Result<Native> {
    let (mut native, home) = (Native::of(stored), &stored.place.path);
    if let Some(key) = RowKey::parse(&stored.key).filter(|_| stored.place.layout == CLASSIC) {
        let rows = database.read(|connection| Table::select(connection, key.table(), &key.cells()))?;
        return Ok(of_row(native, rows));
    }
    let files = SessionFiles::at(&stored.place, &stored.key).ok_or_else(|| compose::foreign_path(&stored.key))?;
    let beside = |suffix: &str| format!("{}/{}{suffix}", v2::FOLDER, files.id);
    native.add(home, &files.key())?;
    if files.bucket.is_none() {
        native.add(home, &beside(".json"))?;
    }
    let suffixes = side_files.lock().unwrap_or_else(PoisonError::into_inner).suffixes(&files)?;
    suffixes.iter().try_for_each(|suffix| native.add(home, &beside(suffix)))?;
    native.files.retain(|file| !file.path.ends_with("/.lock"));
    Ok(native)
}

impl Carrier for Kiro {
    fn packing(&self, place: &Place) -> Result<Packing> {
        let (database, side_files) = (Database::new(&place.path), Mutex::default());
        Ok(Box::new(move |stored| pack(stored, &database, &side_files)))
    }

    fn extract(&self, source: &Native, turns: &[usize], draft: Draft<'_>, scene: &Scene<'_>) -> Result<Made> {
        let all = source.read(self, Detail::Full, &scene.roots.scratch_dir())?.transcript.turns;
        let mut session = compose::drafted(compose::chosen(&all, turns)?, draft, scene.now);
        session.transcript.turns.iter_mut().for_each(sanitize::remove_thinking_calls);
        let journal = source.file(&source.key).filter(|_| source.layout == V2).map(|file| lines_by_turn(&file.content));
        match journal.filter(|journal| journal.len() == all.len()) {
            Some(journal) => {
                Ok(Made { native: pair(&session, compose::chosen(&journal, turns)?.concat())?, notes: Vec::new() })
            }
            None => as_text(session),
        }
    }

    fn compose(&self, session: &Session, _: Option<&Native>, draft: Draft<'_>, scene: &Scene<'_>) -> Result<Made> {
        as_text(compose::drafted(session.transcript.turns.clone(), draft, scene.now))
    }

    fn install(&self, sessions: &[(&Native, &Path)], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        sessions.iter().try_for_each(|(native, dir)| install::session(native, dir, scene, plan.begin()))
    }

    fn import(&self, saved: &str, scene: &Scene<'_>) -> Option<Result<Vec<Native>>> {
        import::saved(saved, scene).map(|native| native.map(|native| vec![native]))
    }

    fn history_characters(&self) -> usize {
        350_000
    }
}

fn of_row(native: Native, rows: Table) -> Native {
    Native {
        place: DATABASE.into(),
        databases: vec![NativeRows { database: DATABASE.into(), tables: vec![rows] }],
        ..native
    }
}

/// Byte for byte, except for reasoning. Compactions and restarts are left out: they hold other turns, or count lines.
fn lines_by_turn(journal: &[u8]) -> Vec<Vec<u8>> {
    #[derive(Default, serde::Deserialize)]
    #[serde(default)]
    struct Record {
        kind: Maybe<String>,
    }
    let mut turns: Vec<Vec<Vec<u8>>> = Vec::new();
    for mut line in Lines::of(journal).whole {
        let record: Record = serde_json::from_str(&json::text(&line)).unwrap_or_default();
        line.push(b'\n');
        match (record.kind.as_deref(), turns.last_mut()) {
            (Some("Prompt"), _) => turns.push(vec![line]),
            (Some("AssistantMessage"), Some(turn)) => {
                turn.push(sanitize::sanitize_assistant_line(line).unwrap_or_default())
            }
            (Some("ToolResults"), Some(turn)) => turn.push(line),
            (Some("CancelledPrompt"), _) => _ = turns.pop_if(|turn| turn.len() == 1),
            _ => {}
        }
    }
    turns.into_iter().map(|lines| lines.concat()).collect()
}

/// Kiro refuses a journal with an unfinished turn, so that is ended.
fn pair(session: &Session, mut journal: Vec<u8>) -> Result<Native> {
    let files = SessionFiles { home: "".into(), id: session.id.clone(), bucket: None };
    match soundness::examine(&files, &journal) {
        Verdict::Sound => {}
        Verdict::Mendable { mended, .. } => journal = mended,
        Verdict::Ruined => return Err(ChangeError::Refused("these turns are too damaged for Kiro to load".into())),
    }
    Ok(pair_of(&session.id, journal, &write::metadata(session), session.updated_at))
}

fn pair_of(id: &str, journal: Vec<u8>, metadata: &serde_json::Value, now: jiff::Timestamp) -> Native {
    let key = format!("{}/{id}.jsonl", v2::FOLDER);
    Native::new(id, V2, key.clone()).with(key, journal, now).with(
        format!("{}/{id}.json", v2::FOLDER),
        format!("{metadata:#}"),
        now,
    )
}

/// A call's record is strictly typed, and one of another generation would stop the load.
fn as_text(session: Session) -> Result<Made> {
    let (turns, notes) = compose::calls_as_text(&session.transcript.turns, AS_TEXT);
    let journal = compose::lines(&turns.iter().flat_map(write::records).collect::<Vec<_>>());
    Ok(Made { native: pair(&session, journal.into_bytes())?, notes })
}
