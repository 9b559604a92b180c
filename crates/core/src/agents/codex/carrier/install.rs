//! Putting a packed thread into Codex's current home.

use std::path::Path;

use super::super::listing::{self, LIVE, Segment};
use super::super::outline::Outline;
use super::super::site::Site;
use super::super::thread::Thread;
use super::super::{Codex, mend, relocate, state, write};
use super::with_listing;
use crate::agents::carrier::{Carrier, Draft};
use crate::agents::native::Native;
use crate::agents::upkeep::Scene;
use crate::agents::{Agent, compose};
use crate::change::{ChangeError, Plan, Result, Sharing};
use crate::problem::ProblemKind;
use crate::session::{Detail, Session};

pub fn thread(native: &Native, dir: &Path, scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let (place, dir) = (Codex.places(scene.roots).remove(0), crate::paths::resolved(dir));
    let site = match Site::at(&place) {
        Err(problem) if problem.kind == ProblemKind::Absent => None,
        site => Some(site?),
    };
    let session = Session { dir: Some(dir.clone()), ..native.read(&Codex, Detail::Prose, &scene.roots.scratch_dir())? };
    let is_installed = with_listing(native, scene, |packed| {
        let thread = Thread::load(packed, &native.key, Detail::Prose, &mut Vec::new())?;
        let is_known =
            |path: &String| path == state::NAME_INDEX || packed.threads().flatten().any(|segment| segment.key == *path);
        if let Some(file) = native
            .files
            .iter()
            .find(|file| !is_known(&file.path) || !listing::is_uuid(&native.id) || thread.tip().thread() != native.id)
        {
            return Err(compose::foreign_path(&file.path));
        }
        let is_there = |base: &Segment| match site.as_ref().and_then(|site| site.listing.segment(base.id())) {
            Some(there) => there.stamp.bytes >= base.stamp.bytes,
            None => plan.exists(&place.path.join(live_key(&base.key))),
        };
        let mut inherited =
            thread.branch_files().map(|(segment, _)| segment).filter(|segment| segment.thread() != native.id);
        if !inherited.all(is_there) {
            return Ok(false);
        }
        if site.as_ref().is_some_and(|site| !site.listing.thread_of(&native.key).is_empty()) {
            return Err(ChangeError::conflict(&place.path, format!("has a thread {} already", native.id)));
        }
        for segment in packed.thread_of(&native.key) {
            let is_tip = segment.key == thread.tip().key;
            let content = if is_tip {
                relocate::tip_in(packed, &native.key, &dir)?
            } else {
                super::content(&packed.path(segment))?
            };
            plan.create(&place.path.join(live_key(&segment.key)), &content, segment.stamp.modified)?;
        }
        // Codex reaches a sub-agent through its parent, and a row would list it.
        if let Some(site) = site.as_ref().filter(|_| !session.is_subagent()) {
            let rollout = place.path.join(live_key(&thread.tip().key));
            mend::insert_row(
                site,
                &session,
                &Outline::of(&packed.path(thread.tip()))?,
                (&rollout, false),
                plan.then(),
            )?;
        }
        Ok(true)
    })?;
    if !is_installed {
        plan.note(
            "The thread that this one was forked from is not here in full, so what it inherited is written into it.",
        );
        let draft = Draft { id: Some(&native.id), title: session.title.as_deref().unwrap_or_default(), dir: &dir };
        let whole = Codex.extract(native, &Vec::from_iter(0..session.transcript.turns.len()), draft, scene)?;
        return thread(&whole.native, &dir, scene, plan);
    }
    let Some(name) = &session.title else { return Ok(()) };
    let naming = write::naming(&native.id, name, scene.now);
    plan.edit_lines(&place.path.join(state::NAME_INDEX), Sharing::Lines, |lines| lines.push(naming.trim_end().into()))
}

/// In the folder of its day, which its name gives: Codex resumes nothing from its archive.
fn live_key(key: &str) -> String {
    let name = key.rsplit('/').next().unwrap_or(key);
    let day =
        name.get("rollout-".len()..).and_then(|time| time.get(.."2027-01-02".len())?.parse::<jiff::civil::Date>().ok());
    format!("{LIVE}/{}/{name}", day.unwrap_or_default().strftime("%Y/%m/%d"))
}
