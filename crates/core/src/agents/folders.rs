//! Bringing the files that go with a session or a project to a place that may hold some already.

use std::path::{Path, PathBuf};

use crate::change::{ChangeError, Plan, Result, Sharing};
use crate::read::files::{self, Entry};

/// Files that are lists, and that their agent looks for under this one name.
const LISTS: [&str; 3] = ["MEMORY.md", "GEMINI.md", "shell_history"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Original {
    Goes,
    Stays,
}

/// Sorted, so that a dry run shows the plan that will run. A folder that cannot be listed is an error.
pub fn entries(folder: &Path) -> Result<Vec<Entry>> {
    let mut problems = Vec::new();
    let mut found = if folder.is_file() { Vec::new() } else { files::entries(folder, &mut problems) };
    found.sort_by(|one, other| one.name.cmp(&other.name));
    problems.pop().map_or(Ok(found), |problem| Err(ChangeError::from(problem)))
}

/// Merges a file or a folder, if it is there, with what is at `to`. Two files that differ are both kept.
pub fn carry(plan: &mut Plan, from: &Path, to: &Path, original: Original) -> Result<()> {
    if from == to || !plan.exists(from) {
        return Ok(());
    }
    if !plan.exists(to) {
        return bring(plan, from, to, original);
    }
    if !from.is_dir() && !to.is_dir() {
        return carry_file(plan, from, to, original);
    }
    // A link may make them one folder, which would be emptied as a duplicate of itself.
    if crate::paths::resolved(from) == crate::paths::resolved(to) {
        return Ok(());
    }
    let original = if from.is_symlink() { Original::Stays } else { original };
    for entry in plan.entries(from)? {
        carry(plan, &entry, &to.join(entry.file_name().unwrap_or_default()), original)?;
    }
    if original == Original::Goes {
        plan.remove_if_empty(from);
    }
    Ok(())
}

fn bring(plan: &mut Plan, from: &Path, to: &Path, original: Original) -> Result<()> {
    if original == Original::Goes { plan.rename(from, to) } else { plan.copy(from, to) }
}

fn carry_file(plan: &mut Plan, from: &Path, to: &Path, original: Original) -> Result<()> {
    let (incoming, present) = (plan.read(from)?.unwrap_or_default(), plan.read(to)?.unwrap_or_default());
    if incoming.starts_with(&present) {
        plan.copy(from, to)?;
    } else if LISTS.iter().any(|name| to.ends_with(name)) {
        plan.edit_lines(to, Sharing::Lines, |lines| {
            let missing = incoming.trim_ascii_end().split(|&byte| byte == b'\n').map(<[u8]>::to_vec);
            lines.extend(missing.filter(|line| !lines.contains(line)).collect::<Vec<_>>());
        })?;
    } else if !present.starts_with(&incoming) {
        let beside = free_name(plan, to);
        plan.note(format!("{} is there already, so the other one becomes {}", to.display(), beside.display()));
        return bring(plan, from, &beside, original);
    }
    if original == Original::Goes { plan.then().remove(from) } else { Ok(()) }
}

/// The path with a number after its stem, such that nothing is there.
pub fn free_name(plan: &Plan, path: &Path) -> PathBuf {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let ending = path.extension().map(|ending| format!(".{}", ending.to_string_lossy())).unwrap_or_default();
    let mut numbered = (2..).map(|number| path.with_file_name(format!("{stem}-{number}{ending}")));
    numbered.find(|other| !plan.exists(other)).unwrap_or_default()
}

/// A damaged file that all sessions share does not hold up the plan. `outcome` completes "…, so".
pub fn or_note(edited: Result<()>, outcome: &str, plan: &mut Plan) -> Result<()> {
    match edited {
        Err(ChangeError::Store(problem)) => {
            plan.note(format!("{problem}, so {outcome}"));
            Ok(())
        }
        other => other,
    }
}
