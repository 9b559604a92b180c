//! Continuing a session without losing it to the client's retention sweep.
//!
//! The sweep spares the session that is being resumed. But whenever it later deletes an old or unusable file, it takes
//! every file with the same short id along. So a session is resumed in place only if it is, and will stay, the one
//! file with its short id, in a folder that the client looks in. Any other is imported, which gives it a new id.

use std::path::Path;

use jiff::Timestamp;

use super::projects::Projects;
use super::store::{Key, SESSION_PREFIX};
use super::upkeep::Retention;
use super::{HOME_VARIABLE, ROOT, is_dropped_on_resume, log, projects, seatbelt_root, short_id};
use crate::agents::{Launch, LaunchError, Resume};
use crate::read::files::{self, Entry};
use crate::session::{Detail, Transcript};

pub const TRUST_FLAG: &str = "--yolo";

pub fn launch(resume: &Resume<'_>) -> Result<Launch, LaunchError> {
    let Resume { roots, place, session, .. } = resume;
    let file = place.path.join(resume.key);
    if let Some(reason) = refusal(resume, &file)? {
        return Err(LaunchError::NotResumable(reason.to_owned()));
    }
    let is_root = place.path.ends_with(ROOT) && Some(&place.path) != seatbelt_root(roots).as_ref();
    let home = place.path.parent().filter(|_| is_root);
    let mut neighbours = file.parent().map(files::root_entries).transpose()?.unwrap_or_default();
    neighbours.retain(|entry| entry.name.starts_with(SESSION_PREFIX) && entry.path() != file);

    let is_swept = home.is_some() && is_in_the_clients_folder(resume);
    let mut notes = Vec::new();
    let launch = if is_swept && has_its_short_id_alone(resume, &neighbours) {
        Launch::new(["gemini", "--resume", &session.id])
    } else {
        notes.push("Gemini CLI cannot safely continue this session where it lies, so it opens a copy with a new id.");
        Launch::new(["gemini", "--session-file", &file.to_string_lossy()])
    };
    let retention = Retention::of(&place.path, session.dir.as_deref());
    let is_expired =
        |file: &Entry| files::read(&file.path()).is_ok_and(|log| retention.may_take(&log, Timestamp::now()));
    if is_swept && neighbours.iter().any(is_expired) {
        notes.push(
            "On starting, Gemini CLI deletes this project's older chats; \
             general.sessionRetention in its settings says which.",
        );
    }
    let note = Some(notes.join(" ")).filter(|note| !note.is_empty());
    let launch = Launch { note, ..launch }.flag_if(resume.trust_tools, TRUST_FLAG);
    Ok(match home {
        Some(home) => launch.in_home(roots, HOME_VARIABLE, home, &roots.home),
        None => launch,
    })
}

fn refusal(resume: &Resume<'_>, file: &Path) -> Result<Option<&'static str>, LaunchError> {
    if resume.session.is_subagent() {
        return Ok(Some("Gemini CLI cannot open a sub-agent run; resume the session that started it"));
    }
    let Transcript { opening, turns, .. } = &resume.session.transcript;
    if opening.is_empty() && turns.iter().all(|turn| turn.steps.is_empty() && is_dropped_on_resume(&turn.prompt)) {
        return Ok(Some("this session holds no message, so there is nothing to continue; start `gemini` afresh"));
    }
    let mut problems = Vec::new();
    let header = log::read(file, Detail::Prose, &mut problems)?.unwrap_or_default().0;
    // The client skips a bad line in a log, but gives up on a bad document.
    let is_torn = !problems.is_empty() && resume.key.ends_with(".json");
    Ok((is_torn || header.id.is_none() || header.project_hash.is_none()).then_some(
        "Gemini CLI cannot load this damaged file, and would delete it on starting; `rethread show` still reads it",
    ))
}

fn is_in_the_clients_folder(resume: &Resume<'_>) -> bool {
    let (Some(dir), Some(key)) = (&resume.session.dir, Key::parse(resume.key)) else { return false };
    Projects::on_disk(&resume.place.path).folder_of(&projects::spelling(dir, resume.roots.os)) == Some(key.folder)
}

/// A `.json` file does not stay alone: a resume writes a `.jsonl` beside it, which dies when the old file expires.
fn has_its_short_id_alone(resume: &Resume<'_>, neighbours: &[Entry]) -> bool {
    let endings = ["jsonl", "json"].map(|extension| format!("-{}.{extension}", short_id(&resume.session.id)));
    resume.key.ends_with(&endings[0])
        && !neighbours.iter().any(|other| endings.iter().any(|ending| other.name.ends_with(ending)))
}
