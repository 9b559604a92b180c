//! The repairs that are certain.

use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use super::listing::Segment;
use super::model::read_default_provider;
use super::outline::{self, Outline};
use super::site::Site;
use super::state;
use super::thread::Thread;
use crate::agents::upkeep::Stored;
use crate::change::{Cell, Plan, Result, Sharing, Table};
use crate::read::sqlite;
use crate::session::{Detail, Session};

pub const INSERT_ROW: &str = "insert-row";
pub const POINT_ROW: &str = "point-row";
pub const TORN_LINES: &str = "torn-lines";

pub fn mend(site: &Site, repairs: &[(&Stored, &str)], plan: &mut Plan) -> Result<()> {
    site.hold(repairs.iter().map(|(stored, _)| stored.id.as_str()), plan);
    let names = state::names(site.root(), &site.databases, &mut Vec::new());
    for &(stored, repair) in repairs {
        let thread = Thread::load(&site.listing, &stored.key, Detail::Prose, &mut Vec::new())?;
        let tip = thread.tip();
        let key = [("id", tip.thread().into())];
        match repair {
            POINT_ROW => site.edit_state(plan.begin(), |rows| {
                rows.update("threads", &key, &location((&site.root().join(&tip.key), tip.is_archived())))
            })?,
            INSERT_ROW => {
                let outline = Outline::of(&site.listing.path(tip))?;
                let Some(session) = thread.into_session() else { continue };
                let (session, rollout) =
                    (Session { title: names.get(&session.id).cloned(), ..session }, site.root().join(&tip.key));
                insert_row(site, &session, &outline, (&rollout, tip.is_archived()), plan.begin())?;
            }
            _ => {
                site.listing.thread_of(&stored.key).iter().try_for_each(|file| blank_tears(site, file, plan.begin()))?
            }
        }
    }
    Ok(())
}

/// A rollout's path, which never ends in `.zst`, and whether it is archived.
type Location<'a> = (&'a Path, bool);

fn location((rollout, is_archived): Location<'_>) -> [(&'static str, Cell); 2] {
    [("rollout_path", (*rollout.to_string_lossy()).into()), ("archived", i64::from(is_archived).into())]
}

pub fn insert_row(site: &Site, session: &Session, outline: &Outline, at: Location<'_>, plan: &mut Plan) -> Result<()> {
    let (key, name) = ([("id", session.id.as_str().into())], [("name", session.title.clone().into())]);
    let mut row = [&key[..], &location(at), &description(site, session, outline), &name].concat();
    site.edit_state(plan, |rows| {
        let columns = sqlite::columns(rows.connection, "threads")?;
        row.retain(|(column, _)| columns.iter().any(|present| present == column));
        // A row can outlive its files.
        if Table::select(rows.connection, "threads", &key)?.rows.is_empty() {
            rows.insert(Table::of_row("threads", &row), &key);
            return Ok(());
        }
        rows.update(
            "threads",
            &key,
            &row.into_iter()
                .filter(|(column, _)| ["rollout_path", "archived", "cwd"].contains(column))
                .collect::<Vec<_>>(),
        )
    })
}

/// What the picker needs. Codex fills in the rest when it next opens the thread.
fn description(site: &Site, session: &Session, outline: &Outline) -> Vec<(&'static str, Cell)> {
    let header = &outline.header;
    let text = |value: &Value, default: &str| Cell::from(value.as_str().unwrap_or(default));
    let created = header["timestamp"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    let prompt = Cell::from(session.transcript.turns.first().map_or("", |turn| &turn.prompt));
    vec![
        ("created_at", created.unwrap_or(session.updated_at).as_second().into()),
        ("updated_at", session.updated_at.as_second().into()),
        ("source", text(&header["source"], "cli")),
        ("model_provider", outline.provider().map_or_else(|| read_default_provider(site.root()), str::to_owned).into()),
        ("model", outline.model().into()),
        ("history_mode", text(&header["history_mode"], "legacy")),
        ("cwd", session.dir.clone().unwrap_or_default().to_string_lossy().into_owned().into()),
        ("title", prompt.clone()),
        ("first_user_message", prompt.clone()),
        ("preview", prompt),
        ("sandbox_policy", r#"{"type":"read-only"}"#.into()),
        ("approval_mode", "on-request".into()),
    ]
}

/// Spaces take the place of a torn line, so that every byte offset into the file stays right. Its bytes are kept aside.
fn blank_tears(site: &Site, segment: &Segment, plan: &mut Plan) -> Result<()> {
    let path = site.listing.path(segment);
    let outline = Outline::of(&path)?;
    let torn = Vec::from_iter(outline.torn.iter().flat_map(|(_, bytes)| [&bytes[..], b"\n"])).concat();
    plan.edit(&site.torn_lines(segment.id()), Sharing::Own, |kept| Ok([kept, &torn].concat()))?;
    outline::rewrite(plan.then(), &path, |lines| {
        for (number, torn) in &outline.torn {
            let Some(line) = lines.get_mut(number - 1).filter(|line| line.starts_with(torn)) else { continue };
            line[..torn.len()].fill(b' ');
            line.extend((!line.ends_with(b"\n")).then_some(b'\n'));
        }
    })
}
