//! Giving threads another directory, in their rollouts and in the `threads` table. Either alone is not enough.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::{Value, json};

use super::listing::{Listing, Segment};
use super::outline::{self, Outline, SETTINGS};
use super::record::Record;
use super::site::Site;
use crate::agents::upkeep::Stored;
use crate::change::{ChangeError, Plan, Result};
use crate::paths;
use crate::problem::Problem;
use crate::read::files::Stamp;

/// The old and the new path of a project that has moved.
type Project<'a> = Option<(&'a Path, &'a Path)>;

pub fn relocate(site: &Site, sessions: &[&(Stored, PathBuf)], project: Project<'_>, plan: &mut Plan) -> Result<()> {
    site.hold(sessions.iter().map(|(stored, _)| stored.id.as_str()), plan);
    let ends: Vec<_> = sessions.par_iter().map(|(stored, _)| end_of(&site.listing, &stored.key)).collect();
    // Codex compares the directory with the one that the system gives it.
    let dirs: Vec<_> = sessions.iter().map(|(_, dir)| paths::resolved(dir)).collect();
    for (end, dir) in ends.into_iter().zip(&dirs) {
        let (tip, outline) = end?;
        let (path, target) = (site.listing.path(tip), Target { dir, project });
        if is_rewritten(&outline, &path)? {
            outline::rewrite(plan.begin(), &path, |lines| lines.iter_mut().for_each(|line| target.rewrite(line)))?;
        } else {
            append(plan.begin(), &path, &target.new_lines(outline, tip))?;
        }
        // A line that came since the file was read has taken the next ordinal.
        if Stamp::of(&path) != Some(tip.stamp) {
            return Err(ChangeError::conflict(&path, "is being written to"));
        }
    }
    site.edit_state(plan.then(), |rows| {
        sessions.iter().zip(&dirs).try_for_each(|((stored, _), dir)| {
            rows.update("threads", &[("id", stored.id.as_str().into())], &[("cwd", (*dir.to_string_lossy()).into())])
        })
    })
}

/// What the file that Codex appends to holds once its thread is in `dir`, for a listing in which nothing is packed.
pub fn tip_in(listing: &Listing, key: &str, dir: &Path) -> Result<Vec<u8>> {
    let ((tip, outline), target) = (end_of(listing, key)?, Target { dir, project: None });
    let path = listing.path(tip);
    let content = std::fs::read(&path).map_err(|error| ChangeError::failed(&path, error))?;
    let mut lines: Vec<_> = content.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect();
    if is_rewritten(&outline, &path)? {
        lines.iter_mut().for_each(|line| target.rewrite(line));
    } else {
        lines.extend((!content.ends_with(b"\n")).then(|| b"\n".to_vec()));
        lines.push(target.new_lines(outline, tip).into_bytes());
    }
    Ok(lines.concat())
}

/// Whether the directory is changed in the file's lines, rather than by new ones.
fn is_rewritten(outline: &Outline, path: &Path) -> Result<bool, Problem> {
    match outline.header["history_mode"].as_str() {
        None | Some("legacy") => Ok(outline.last_ordinal.is_none() && outline.settings.is_none()),
        Some("paginated") => Ok(false),
        Some(_) => Err(Problem::unknown_layout(path, "a new history_mode")),
    }
}

/// The file that Codex appends to. If it has had no turn yet, the lines to copy come from its bases.
fn end_of<'a>(listing: &'a Listing, key: &str) -> Result<(&'a Segment, Outline), Problem> {
    let tip = outline::tip(listing, key)?;
    let mut outline = Outline::of(&listing.path(tip))?;
    let base_of = |outline: &Outline| outline.base().and_then(|(id, end)| Some((listing.segment(id)?, end)));
    let (mut next, mut seen) = (base_of(&outline), vec![tip.id()]);
    while let Some((segment, end)) = next.filter(|(base, _)| outline.context.is_none() && !seen.contains(&base.id())) {
        let base = Outline::up_to(&listing.path(segment), end)?;
        next = base_of(&base);
        seen.push(segment.id());
        outline.context = base.context;
        outline.settings = outline.settings.or(base.settings);
    }
    Ok((tip, outline))
}

fn append(plan: &mut Plan, path: &Path, lines: &str) -> Result<()> {
    match lines {
        "" => Ok(()),
        _ if outline::is_packed(path) => outline::rewrite(plan, path, |old| {
            old.extend(old.last().filter(|last| !last.ends_with(b"\n")).map(|_| b"\n".to_vec()));
            old.push(lines.into());
        }),
        _ => plan.append_lines(path, lines),
    }
}

struct Target<'a> {
    dir: &'a Path,
    project: Project<'a>,
}

impl Target<'_> {
    /// Other files hold byte offsets into a paginated one, so it only ever grows. The copies keep their times.
    fn new_lines(&self, mut outline: Outline, tip: &Segment) -> String {
        let settings = outline.settings.take().unwrap_or_else(|| settings_from(&outline));
        let recorded = [(outline.context, "/payload"), (Some(settings), "/payload/thread_settings")];
        let (mut lines, mut is_changed) = (Vec::new(), false);
        for (mut line, pointer) in recorded.into_iter().filter_map(|(line, pointer)| Some((line?, pointer))) {
            is_changed |= line.pointer_mut(pointer).is_some_and(|fields| self.move_into(fields));
            if let Some(thread) = line.pointer_mut("/payload/thread_id") {
                *thread = tip.thread().into();
            }
            lines.push(line);
        }
        let numbered = lines.iter().zip(1..).map(|(line, step)| {
            let mut copy = json!({"timestamp": line["timestamp"]});
            if let Some(last) = outline.last_ordinal {
                copy["ordinal"] = last.saturating_add(step).into();
            }
            (copy["type"], copy["payload"]) = (line["type"].clone(), line["payload"].clone());
            format!("{copy}\n")
        });
        if is_changed { numbered.collect() } else { String::new() }
    }

    /// For a line of a legacy file.
    fn rewrite(&self, line: &mut Vec<u8>) {
        let Ok(text) = str::from_utf8(line).map(|text| text.trim_start_matches('\u{feff}').trim()) else { return };
        if !Record::parse(text).is_ok_and(|record| matches!(record.kind, "session_meta" | "turn_context")) {
            return;
        }
        let Ok(mut record) = serde_json::from_str::<Value>(text) else { return };
        // The first rollouts have a header with no envelope.
        let pointer = if record.get("payload").is_some() { "/payload" } else { "" };
        if record.pointer_mut(pointer).is_some_and(|fields| self.move_into(fields)) {
            *line = format!("{record}\n").into();
        }
    }

    /// Sets `cwd`, with the workspace roots and permissions that follow from it. Whether anything changed.
    fn move_into(&self, fields: &mut Value) -> bool {
        let old = PathBuf::from(fields["cwd"].as_str().unwrap_or_default());
        if old == self.dir || !fields.is_object() {
            return false;
        }
        self.replace_paths(fields, &old);
        fields["cwd"] = self.dir.to_string_lossy().into();
        true
    }

    fn replace_paths(&self, value: &mut Value, old: &Path) {
        match value {
            Value::Object(fields) => fields.values_mut().for_each(|field| self.replace_paths(field, old)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.replace_paths(item, old)),
            Value::String(text) if !text.is_empty() => {
                // Codex guards folders such as `.git`. Any other one below a thread that moves alone stays put.
                let is_guarded =
                    |rest: &&Path| rest.as_os_str().as_encoded_bytes().first().is_none_or(|&it| it == b'.');
                let below = |folder: &Path| Path::new(text).strip_prefix(folder).ok().filter(|_| folder.has_root());
                let own = below(old).filter(is_guarded).map(|rest| self.dir.join(rest));
                if let Some(new) = own.or_else(|| self.project.and_then(|(old, new)| Some(new.join(below(old)?)))) {
                    *text = paths::normalised(&new).to_string_lossy().into_owned();
                }
            }
            _ => {}
        }
    }
}

/// For a paginated file that has no such line. Where a turn does not say, it grants the least.
fn settings_from(outline: &Outline) -> Value {
    let line = outline.context.as_ref().unwrap_or(&Value::Null);
    let (turn, header) = (&line["payload"], &outline.header);
    let or = |value: &Value, default: Value| if value.is_null() { default } else { value.clone() };
    let model = or(&turn["model"], or(&header["base_instructions"]["provenance"]["model"], "".into()));
    let root = json!({"path": {"type": "special", "value": {"kind": "root"}}, "access": "read"});
    let read_only =
        json!({"type": "managed", "file_system": {"type": "restricted", "entries": [root]}, "network": "restricted"});
    let settings = json!({
        "model": model,
        "model_provider_id": outline.provider().unwrap_or("openai"),
        "approval_policy": or(&turn["approval_policy"], "on-request".into()),
        "approvals_reviewer": or(&turn["approvals_reviewer"], "user".into()),
        "permission_profile": or(&turn["permission_profile"], read_only),
        "cwd": header["cwd"],
        "collaboration_mode": or(&turn["collaboration_mode"], json!({"mode": "default", "settings": {"model": model}})),
    });
    json!({
        "timestamp": or(&line["timestamp"], header["timestamp"].clone()),
        "type": "event_msg",
        "payload": {"type": SETTINGS, "thread_id": header["id"], "thread_settings": settings},
    })
}
