//! Why Codex hides a thread or refuses to resume it. An archived or `exec` thread is hidden by the user's choice.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::listing::Segment;
use super::mend::{INSERT_ROW, POINT_ROW, TORN_LINES};
use super::outline::Outline;
use super::site::{Row, Site};
use super::thread::Thread;
use crate::agents::upkeep::{Cure, Diagnosis, FindingKind, Stored};
use crate::paths;
use crate::read::files::Stamp;
use crate::session::Detail;

type Finding = (FindingKind, String, Cure);

pub fn diagnose(site: &Site, sessions: &[&Stored]) -> Vec<Diagnosis> {
    let (rows, unreadable) = match site.rows() {
        Ok(rows) => (rows, None),
        Err(problem) => (None, Some(Diagnosis::unreadable(&problem))),
    };
    let doctor = Doctor { site, rows, providers: site.providers() };
    let found = sessions.par_iter().flat_map_iter(|&stored| {
        let findings = doctor.examine(stored).into_iter().flatten();
        findings.map(|(kind, message, cure)| Diagnosis { kind, session: Some(stored.clone()), message, cure })
    });
    unreadable.into_iter().chain(found.collect::<Vec<_>>()).collect()
}

struct Doctor<'a> {
    site: &'a Site,
    rows: Option<HashMap<String, Row>>,
    providers: HashSet<String>,
}

impl Doctor<'_> {
    /// `None` for what cannot be read, which the reader has reported.
    fn examine(&self, stored: &Stored) -> Option<Vec<Finding>> {
        let listing = &self.site.listing;
        let thread = Thread::load(listing, &stored.key, Detail::Prose, &mut Vec::new()).ok()?;
        if let Some((fault, advice)) = thread.fault(self.site.root()) {
            return Some(vec![(FindingKind::Damaged, fault, Cure::Advice(advice))]);
        }
        let (tip, mut findings) = (thread.tip(), Vec::new());
        for segment in listing.thread_of(&stored.key) {
            let outline = Outline::of(&listing.path(segment)).ok()?;
            findings.extend(self.damage(stored, segment, &outline));
            if segment.id() == tip.id() && !stored.is_subagent() {
                findings.extend(self.unknown_provider(&outline).filter(|_| !tip.is_archived()));
                findings.extend(self.row_fault(stored, &thread, &outline));
            }
        }
        Some(findings)
    }

    fn damage(&self, stored: &Stored, segment: &Segment, outline: &Outline) -> Vec<Finding> {
        let (listing, mut found) = (&self.site.listing, Vec::new());
        let path = listing.path(segment);
        let file = path.display();
        if let Some((first, _)) = outline.torn.first() {
            found.push((format!("line {first} of {file} is torn, and Codex skips it"), Cure::Mend(TORN_LINES)));
        }
        if let Some(line) = outline.repeat {
            let fault = format!("line {line} of {file} repeats an ordinal, so Codex shows nothing that comes after it");
            found.push((fault, Cure::Advice(format!("rethread resume {} --in codex", stored.id))));
        }
        if let Some((id, end)) = outline.base().filter(|&(_, end)| end < u64::MAX)
            && let Some(base) = listing.segment(id).map(|base| listing.path(base))
            && Outline::up_to(&base, end).is_ok_and(|kept| kept.bytes != end)
        {
            let fault = format!("{} was edited, and {file} no longer fits on to it", base.display());
            found.push((fault, Cure::Advice(format!("restore {} from a backup", base.display()))));
        }
        found.into_iter().map(|(message, cure)| (FindingKind::Damaged, message, cure)).collect()
    }

    fn unknown_provider(&self, outline: &Outline) -> Option<Finding> {
        let provider = outline.provider().filter(|provider| !self.providers.contains(*provider))?;
        let config = self.site.root().join("config.toml");
        Some((
            FindingKind::Unlisted,
            format!("Codex refuses it, because its model provider `{provider}` is no longer configured"),
            Cure::Advice(format!("add [model_providers.{provider}] to {}", config.display())),
        ))
    }

    fn row_fault(&self, stored: &Stored, thread: &Thread<'_>, outline: &Outline) -> Option<Finding> {
        let tip = thread.tip();
        let Some(row) = self.rows.as_ref()?.get(tip.thread()) else {
            let message = "Codex does not list it, because its database has no row for it".to_owned();
            let is_missed = thread.has_prompt() && !tip.is_archived();
            return is_missed.then_some((FindingKind::Unlisted, message, Cure::Mend(INSERT_ROW)));
        };
        self.stale_path(stored, tip, row).or_else(|| {
            let dir = stored.dir.as_deref().filter(|dir| dir.is_dir())?;
            // Older clients record a change of directory only with the turn.
            let agrees = |other: &Path| other == row.cwd || paths::resolved(other) == paths::resolved(&row.cwd);
            let message = format!("Codex lists it under {}, but runs it in {}", row.cwd.display(), dir.display());
            let is_right = agrees(dir) || outline.turn_dir().is_some_and(|turn| agrees(turn) && turn.is_dir());
            (!is_right).then_some((FindingKind::WrongProject, message, Cure::Relink))
        })
    }

    fn stale_path(&self, stored: &Stored, tip: &Segment, row: &Row) -> Option<Finding> {
        let recorded = paths::resolved(&row.rollout_path);
        let is_recorded = |segment: &Segment| paths::resolved(&self.site.root().join(&segment.key)) == recorded;
        if self.site.listing.thread_of(&stored.key).iter().any(is_recorded) {
            return None;
        }
        let shown = row.rollout_path.display();
        let (message, cure) = match Stamp::of(&recorded).or_else(|| Stamp::of(&recorded.with_added_extension("zst"))) {
            None => (format!("Codex looks for it at {shown}, which is gone"), Cure::Mend(POINT_ROW)),
            Some(other)
                if recorded.file_name() == Path::new(&tip.key).file_name() && other.bytes <= tip.stamp.bytes =>
            {
                (format!("Codex would continue another copy of it, {shown}"), Cure::Mend(POINT_ROW))
            }
            Some(_) => (
                format!("Codex continues it in {shown}, which holds other turns than the copy in this home"),
                Cure::Advice(format!(
                    "copy that file into {}, then run `rethread doctor --fix`",
                    self.site.root().join(&tip.key).parent()?.display()
                )),
            ),
        };
        Some((FindingKind::Unlisted, message, cure))
    }
}
