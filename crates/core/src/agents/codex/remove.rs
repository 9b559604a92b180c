//! Removing threads, and erasing what else Codex holds of them.

use std::path::Path;

use foldhash::HashSet;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::outline;
use super::site::Site;
use super::state::NAME_INDEX;
use crate::agents::upkeep::{Scene, Stored};
use crate::change::{ChangeError, Plan, Result, RowEditor, Sharing};
use crate::problem::ProblemKind;
use crate::read::files::{self, Entry};
use crate::read::sqlite;

const PROMPT_HISTORY: &str = "history.jsonl";

/// Every table and column that names a thread or one of its files, in any of the databases. A table keyed by row number
/// is a log or a cache, and is left unless `?1` says that the plan erases: later rows take its numbers, which would bar an undo.
const OWNERS: &str = "
    SELECT t.name, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
    WHERE t.type = 'table'
      AND (c.name IN ('thread_id', 'child_thread_id', 'session_id', 'rollout', 'job_key') OR (t.name, c.name) = ('threads', 'id'))
      AND (?1 OR (SELECT group_concat(upper(type)) FROM pragma_table_info(t.name) WHERE pk) IS NOT 'INTEGER')
    ORDER BY t.name = 'threads', t.name";

pub fn remove(site: &Site, sessions: &[&Stored], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let segments: Vec<_> = sessions.iter().flat_map(|stored| site.listing.every_file_of(&stored.key)).collect();
    let mut ids: Vec<_> = sessions.iter().map(|stored| stored.id.as_str()).collect();
    site.hold(ids.iter().copied(), plan);
    ids.extend(segments.iter().map(|segment| segment.id()));
    ids.sort_unstable();
    ids.dedup();
    refuse_breaking_forks(site, &ids)?;

    site.edit_state(plan, |_| Ok(()))?;
    for database in named_in(&site.databases, |name| name.ends_with(".sqlite")) {
        remove_rows(site, &database.path(), &ids, plan.begin())?;
    }
    drop_lines(plan, &site.root().join(NAME_INDEX), |line| is_about(line, "id", &ids))?;
    if plan.erases() {
        erase_traces(site, &ids, scene, plan)?;
    }
    segments.iter().try_for_each(|segment| plan.remove(&site.torn_lines(segment.id())))?;
    plan.then();
    segments.iter().try_for_each(|segment| plan.remove(&site.listing.path(segment)))
}

/// A fork copies nothing: it points into the file that it was made from.
fn refuse_breaking_forks(site: &Site, ids: &[&str]) -> Result<()> {
    let leaving: HashSet<_> = ids.iter().copied().collect();
    let others: Vec<_> = site.listing.threads().flatten().filter(|segment| !leaving.contains(segment.id())).collect();
    others.par_iter().try_for_each(|other| {
        let header = match outline::header(&site.listing.path(other)) {
            Err(problem) if problem.kind == ProblemKind::Unreadable && !outline::is_packed(&problem.path) => {
                return Err(problem.into());
            }
            header => header.unwrap_or_default(),
        };
        let base = header["history_base"]["thread_id"].as_str().filter(|base| leaving.contains(base));
        base.and_then(|base| site.listing.segment(base)).map_or(Ok(()), |base| {
            Err(ChangeError::Refused(format!(
                "Codex's session {} is a fork of {} and cannot open without it; delete both, or the fork first",
                other.thread(),
                base.thread(),
            )))
        })
    })
}

fn remove_rows(site: &Site, database: &Path, ids: &[&str], plan: &mut Plan) -> Result<()> {
    let erases = plan.erases();
    let planned = plan.rows(database, |rows| {
        if erases {
            purge_debug_log(site, ids, rows)?;
        }
        let mut query = rows.connection.prepare(OWNERS)?;
        let owners: Vec<(String, String)> =
            query.query_map([erases], |row| row.try_into())?.collect::<Result<_, _>>()?;
        for (table, column) in &owners {
            ids.iter().try_for_each(|&id| rows.delete(table, &[(column, id.into())]))?;
        }
        Ok(())
    });
    match planned {
        // No client can read it either, and it must not keep the rest from going.
        Err(ChangeError::Store(problem)) if problem.kind == ProblemKind::Damaged => {
            plan.note(format!("{problem}, so it may still hold the session's text"));
        }
        planned => planned.map(|()| plan.scrub(database))?,
    }
    Ok(())
}

/// A client also quotes a prompt in rows that name no thread, or the passing one that makes up the title.
fn purge_debug_log(site: &Site, ids: &[&str], rows: &mut RowEditor<'_>) -> rusqlite::Result<()> {
    let columns = sqlite::columns(rows.connection, "logs")?;
    if ["thread_id", "process_uuid", "feedback_log_body"].iter().all(|wanted| columns.iter().any(|it| it == wanted)) {
        let threads: Vec<_> = site.listing.threads().map(|segments| segments[0].thread()).collect();
        rows.purge(
            "DELETE FROM logs WHERE ifnull(thread_id, '') NOT IN (SELECT value FROM json_each(?1)) AND process_uuid IN
                (SELECT process_uuid FROM logs, json_each(?2) WHERE thread_id = value OR instr(feedback_log_body, value))",
            vec![json!(threads).to_string().into(), json!(ids).to_string().into()],
        );
    }
    Ok(())
}

fn erase_traces(site: &Site, ids: &[&str], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let root = site.root();
    let names_one = |text: &str| ids.iter().any(|id| text.contains(id));
    drop_lines(plan, &root.join(PROMPT_HISTORY), |line| is_about(line, "session_id", ids))?;
    for log in named_in(&root.join("log"), |name| name.ends_with(".log")) {
        drop_lines(plan, &log.path(), |line| names_one(&String::from_utf8_lossy(line)))?;
    }
    named_in(&root.join("shell_snapshots"), names_one).try_for_each(|snapshot| plan.remove(&snapshot.path()))?;
    if named_in(&root.join("memories"), |name| name.ends_with(".md")).next().is_some() {
        plan.note(format!("what Codex has learnt from its sessions stays in {}", root.join("memories").display()));
    }
    for copy in scene.sessions.iter().filter(|other| !ids.contains(&other.id.as_str())) {
        if let Some(origin) = copy.parent.as_ref().filter(|parent| ids.contains(&parent.id.as_str())) {
            plan.note(format!("session {} was made from {} and may hold a copy of its turns", copy.id, origin.id));
        }
    }
    Ok(())
}

fn named_in(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = Entry> {
    files::entries(folder, &mut Vec::new()).into_iter().filter(move |entry| is_wanted(&entry.name))
}

fn drop_lines(plan: &mut Plan, log: &Path, is_theirs: impl Fn(&[u8]) -> bool) -> Result<()> {
    plan.edit_lines(log, Sharing::Lines, |lines| lines.retain(|line| !is_theirs(line)))
}

/// Another session's prompt may quote the id. A torn line has only that to go by.
fn is_about(line: &[u8], field: &str, ids: &[&str]) -> bool {
    match serde_json::from_slice::<Value>(line) {
        Ok(record) => record[field].as_str().is_some_and(|id| ids.contains(&id)),
        Err(_) => ids.iter().any(|id| String::from_utf8_lossy(line).contains(id)),
    }
}
