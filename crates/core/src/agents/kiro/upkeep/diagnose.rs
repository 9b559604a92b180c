//! Finding why Kiro hides a session or cannot resume it.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde_json::Value;

use super::super::chat::PLACEHOLDER_TITLE;
use super::super::classic::{RowKey, TABLE};
use super::super::session_files::SessionFiles;
use super::super::soundness::{self, Verdict};
use super::super::{CLASSIC, Kiro, OLD_IDE, bucket, current_home, launch, v2, v3};
use super::open::{self, Marker};
use super::{mend, stranded};
use crate::agents::Agent;
use crate::agents::upkeep::{Cure, Diagnosis, FindingKind, Scene, Stored};
use crate::problem::ProblemKind;
use crate::read::sqlite::{self, Database};
use crate::read::{files, json};
use crate::session::{Detail, Relation};

/// A [`Diagnosis`] without its session.
type Finding = (FindingKind, String, Cure);

fn damage(message: impl Into<String>, repair: &'static str) -> Finding {
    (FindingKind::Damaged, message.into(), Cure::Mend(repair))
}

fn loss(message: &str, id: &str) -> Finding {
    let advice = format!("put the file back from a backup, or `rethread delete {id}`");
    (FindingKind::Unreadable, message.to_owned(), Cure::Advice(advice))
}

pub fn all(scene: &Scene<'_>) -> Vec<Diagnosis> {
    // Nobody resumes a sub-agent's run, or a copy that another one stands in for.
    let is_run = |stored: &Stored| stored.parent.as_ref().is_some_and(|parent| parent.relation == Relation::Subagent);
    let listed: Vec<_> = scene.sessions.iter().filter(|stored| stored.is_listed && !is_run(stored)).collect();
    let journals: Vec<_> = listed.par_iter().map(|stored| of_journal(&SessionFiles::of(stored)?)).collect();
    let mut doctor = Doctor { scene, indexes: HashMap::default(), refuses_dead_locks: None };
    let mut found = stranded::all(scene);
    let inferred = LazyCell::new(|| open::infer_open_sessions(scene));
    for (stored, journal) in listed.into_iter().zip(journals) {
        let findings = match SessionFiles::of(stored) {
            Some(files) => doctor.of_files(stored, &files, journal),
            None => Vec::from_iter(of_row(stored, scene)),
        };
        // An open session is in the middle of a turn, and of a write.
        if !findings.is_empty() && open::sign(stored, &inferred, scene).is_none() {
            let session = Some(stored.clone());
            let diagnosis = |(kind, message, cure)| Diagnosis { kind, session: session.clone(), message, cure };
            found.extend(findings.into_iter().map(diagnosis));
        }
    }
    found.extend(unread(scene));
    found
}

pub fn misfiled(scene: &Scene<'_>) -> Vec<Diagnosis> {
    let is_suspect = |stored: &&Stored| {
        let Some(files @ SessionFiles { bucket: Some(bucket), .. }) = &SessionFiles::of(stored) else { return false };
        json::read::<v3::Metadata>(&files.metadata()).is_ok_and(|it| !bucket::fits(bucket, &it.workspace_paths.0))
    };
    let suspects: Vec<_> = scene.sessions.par_iter().filter(is_suspect).cloned().collect();
    if suspects.is_empty() { Vec::new() } else { all(&Scene { sessions: &suspects, places: &[], ..*scene }) }
}

fn of_journal(files: &SessionFiles) -> Option<Finding> {
    match soundness::examine(files, &crate::read::jsonl::read_raw_log(&files.journal())?) {
        Verdict::Sound => None,
        Verdict::Ruined => Some(loss("its journal is too damaged to mend", &files.id)),
        Verdict::Mendable { faults, .. } => {
            let faults: Vec<_> = faults.into_iter().map(soundness::Fault::words).collect();
            Some(damage(format!("Kiro cannot resume it: its journal has {}", faults.join(", ")), mend::JOURNAL))
        }
    }
}

struct Doctor<'a> {
    scene: &'a Scene<'a>,
    indexes: HashMap<PathBuf, BTreeSet<String>>,
    refuses_dead_locks: Option<bool>,
}

impl Doctor<'_> {
    fn of_files(&mut self, stored: &Stored, files: &SessionFiles, journal: Option<Finding>) -> Vec<Finding> {
        // A repair tool's backup has a session's name and more.
        if files.id.contains('.') {
            return Vec::new();
        }
        let has_journal = files::Stamp::of(&files.journal()).is_some_and(|stamp| stamp.bytes > 0);
        let content = files::require_regular(&files.metadata()).ok().and_then(|()| fs::read(files.metadata()).ok());
        let Some(content) = content else {
            let finding = has_journal.then(|| self.of_lone_journal(stored, files)).flatten();
            return finding.map_or_else(Vec::new, |finding| journal.into_iter().chain([finding]).collect());
        };
        let mut found = Vec::from_iter(journal);
        match serde_json::from_str::<Value>(&json::text(&content)).ok().filter(Value::is_object) {
            None => found.push(self.of_lost_metadata("is damaged", files)),
            Some(metadata) if !files.knows_layout(&metadata) => return Vec::new(),
            Some(mut metadata) => {
                if files.name_in(&mut metadata) {
                    found.push(damage("Kiro cannot resume it: its metadata gives another id", mend::METADATA));
                }
                match &files.bucket {
                    // The first turn gives a session its title.
                    Some(_) if !has_journal && metadata["title"].as_str().is_some_and(|it| it != PLACEHOLDER_TITLE) => {
                        found.push(loss("its messages are lost", &files.id));
                    }
                    Some(bucket) => found.extend(self.of_filing(files, bucket, &metadata)),
                    None if has_journal => {}
                    None if v2::turn_records(&mut metadata).is_some_and(|turns| !turns.is_empty()) => {
                        found.push(loss("its journal is lost, and only its answers can still be searched", &files.id));
                    }
                    None if files.journal().exists() => {}
                    None => found.push(damage("Kiro cannot open it: its journal is missing", mend::NO_JOURNAL)),
                }
            }
        }
        found.extend(self.of_locks(files));
        found
    }

    fn of_lone_journal(&self, stored: &Stored, files: &SessionFiles) -> Option<Finding> {
        let roots = self.scene.roots;
        if mend::other_half(stored, self.scene).is_some() {
            let home = roots.abbreviated(&files.home);
            return Some(damage(format!("Kiro lacks its journal, which is in {}", home.display()), mend::HALVES));
        }
        (!files.metadata().exists()).then(|| self.of_lost_metadata("is missing", files))
    }

    fn of_lost_metadata(&self, state: &str, files: &SessionFiles) -> Finding {
        let message = format!("Kiro does not see it: its metadata {state}");
        match mend::new_metadata(files, self.scene) {
            Some(_) => damage(message, mend::METADATA),
            None => loss(&format!("{message}, and its workspace is not known"), &files.id),
        }
    }

    fn of_filing(&mut self, files: &SessionFiles, bucket: &str, metadata: &Value) -> Option<Finding> {
        let workspace = v3::workspace(metadata).filter(|workspace| !workspace.is_empty())?;
        if !bucket::fits(bucket, &workspace) {
            let message = "Kiro files it under another workspace than the one that it names".to_owned();
            return Some((FindingKind::WrongProject, message, Cure::Relink));
        }
        // Early versions keep no index, and the IDE's workspaces of several folders are in none.
        let is_expected = workspace.len() == 1 && files.home.join(bucket::INDEXES).is_dir();
        let indexed = self.indexes.entry(bucket::index_file(&files.home, bucket)).or_insert_with_key(|index| {
            bucket::indexed(files::read(index).unwrap_or_default().split(|&byte| byte == b'\n'))
        });
        (is_expected && !indexed.contains(&files.id))
            .then(|| (FindingKind::Unlisted, "Kiro's session index lacks it".to_owned(), Cure::Mend(mend::INDEX)))
    }

    /// Kiro takes any live process for the holder, and before 3.0 it could take a dead one too.
    fn of_locks(&mut self, files: &SessionFiles) -> Option<Finding> {
        let Scene { processes, probe, .. } = self.scene;
        let stale = files.markers().iter().filter_map(|path| Marker::read(path)).find(|it| !it.is_held(processes))?;
        let is_refused = processes.with_pid(stale.pid).is_some()
            || *self.refuses_dead_locks.get_or_insert_with(|| launch::is_before_3(*probe));
        is_refused.then(|| damage(format!("its lock names process {}, which is not Kiro", stale.pid), mend::LOCK))
    }
}

fn of_row(stored: &Stored, scene: &Scene<'_>) -> Option<Finding> {
    let converted = SessionFiles { home: current_home(scene.roots), id: stored.id.clone(), bucket: None };
    if converted.metadata().exists() && files::Stamp::of(&converted.journal()).is_none_or(|stamp| stamp.bytes == 0) {
        return Some(damage("Kiro opens an empty V2 copy in its place", mend::EMPTY_COPY));
    }
    let has_new_table = || Database::new(&stored.place.path).read(|database| sqlite::columns(database, TABLE));
    (RowKey::parse(&stored.key)?.id.is_none() && has_new_table().is_ok_and(|columns| !columns.is_empty())).then(|| {
        let message = "it is in the table of early Kiro versions, which later ones do not read".to_owned();
        (FindingKind::Unlisted, message, Cure::Advice(format!("rethread resume {}", stored.id)))
    })
}

/// What gives no session at all: rows that do not parse, and the chats of the old IDE.
fn unread(scene: &Scene<'_>) -> Vec<Diagnosis> {
    let read: HashSet<(&Path, &str)> = scene.sessions.iter().map(|it| (&*it.place.path, it.key.as_str())).collect();
    let mut found = Vec::new();
    for place in scene.places.iter().filter(|place| [CLASSIC, OLD_IDE].contains(&place.layout.as_str())) {
        let Some(store) = Kiro.store(place) else { continue };
        let mut problems = Vec::new();
        for source in store.list(&mut Vec::new()).unwrap_or_default() {
            if !read.contains(&(&place.path, &source.key)) {
                let outcome = store.read(&source.key, Detail::Prose, &mut problems);
                problems.extend(outcome.err());
            }
        }
        found.extend(problems.into_iter().filter_map(|problem| {
            let advice = match problem.kind {
                ProblemKind::Unsupported => "open them in Kiro IDE, or move that folder away",
                ProblemKind::Damaged => "put the row back from a backup, or `kiro-cli chat --delete-session` it",
                _ => return None,
            };
            let message = problem.to_string();
            Some(Diagnosis { kind: FindingKind::Unreadable, session: None, message, cure: Cure::Advice(advice.into()) })
        }));
    }
    found
}
