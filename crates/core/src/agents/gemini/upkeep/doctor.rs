//! Why the client hides a session, cannot load it or would delete it, and mending that.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::chat::{self, Chat, sweep_group};
use super::settle::{Destination, settle};
use super::{folder_name, folder_of, is_nested, own_folder, registry, relocate};
use crate::agents::folders;
use crate::agents::gemini::CHATS;
use crate::agents::gemini::projects::{self, FOLDERS, MARKER, Projects};
use crate::agents::upkeep::{Cure, Diagnosis, FindingKind, OpenSession, Relocation, Scene, Stored, repairs};
use crate::change::{Plan, Result, Sharing};
use crate::roots::Os;

const FILES: &str = "files";
const MARKERS: &str = "markers";

type Finding = (FindingKind, String, Cure);

pub fn diagnose(open: &[OpenSession], scene: &Scene<'_>, reads_chats: bool) -> Vec<Diagnosis> {
    let open: HashSet<_> = open.iter().map(|open| &open.id).collect();
    let mut found = Vec::new();
    for (root, folders) in by_folder(scene.sessions.iter().filter(|stored| !open.contains(&stored.id))) {
        let projects = Projects::on_disk(root);
        for (folder, sessions) in folders {
            let misfiled = misfiled(root, folder, sessions[0].dir.as_deref(), &projects, scene.roots.os);
            // An old folder is never swept, and the copies that the client made of it are the ones that count.
            let is_retired =
                projects::is_hash(folder) && !registry::is_old_root(&projects) && projects.marker(folder).is_none();
            let files = chat::files_in(&folder_of(sessions[0]).join(CHATS), &Plan::default()).unwrap_or_default();
            let mut groups = HashMap::<_, Vec<_>>::default();
            files
                .iter()
                .filter(|_| !is_retired)
                .for_each(|file| groups.entry(sweep_group(file)).or_default().push(file));
            let examine = |stored: &&Stored| {
                let is_listed = stored.is_listed && !is_nested(stored);
                let place = misfiled.clone().filter(|_| is_listed);
                let damage =
                    (reads_chats && (stored.is_listed || !is_retired)).then(|| damage(stored, &groups)).flatten();
                let diagnosis =
                    |(kind, message, cure)| Diagnosis { kind, session: Some((*stored).clone()), message, cure };
                place.into_iter().chain(damage).map(diagnosis).collect::<Vec<_>>()
            };
            found.par_extend(sessions.par_iter().flat_map_iter(examine));
        }
    }
    found
}

type ByFolder<'a> = BTreeMap<&'a Path, BTreeMap<&'a str, Vec<&'a Stored>>>;

fn by_folder<'a>(sessions: impl Iterator<Item = &'a Stored>) -> ByFolder<'a> {
    let mut roots = ByFolder::new();
    for stored in sessions {
        roots.entry(&stored.place.path).or_default().entry(folder_name(stored)).or_default().push(stored);
    }
    roots
}

/// Of the directories that claim the folder, those that are there.
fn claimants(root: &Path, folder: &str, projects: &Projects) -> Vec<String> {
    registry::claims(root, folder, projects).into_iter().filter(|dir| Path::new(dir).is_dir()).collect()
}

fn misfiled(root: &Path, folder: &str, dir: Option<&Path>, projects: &Projects, os: Os) -> Option<Finding> {
    let dir = dir?;
    let disagreement = || format!("Gemini CLI's records disagree on whose folder {FOLDERS}/{folder} is");
    if !dir.is_dir() {
        // Somebody has begun to point the folder at the project's new place.
        let is_certain = claimants(root, folder, projects).len() == 1;
        return is_certain.then(|| (FindingKind::WrongProject, disagreement(), Cure::Mend(MARKERS)));
    }
    let spelled = projects::spelling(dir, os);
    let used = projects.folder_of(&spelled);
    if used == Some(folder) {
        let second = registry::second_marker(root, folder).filter(|other| Path::new(other) != Path::new(&spelled))?;
        let is_certain =
            !Path::new(&second).is_dir() || projects.registry.get(&spelled).is_some_and(|name| name == folder);
        let [here, there] = [&spelled, &second].map(|dir| shlex::try_quote(dir).unwrap_or_default());
        let advice = format!("rethread relink --agent gemini --old {here} --new {here} (or --new {there})");
        return Some((
            FindingKind::WrongProject,
            disagreement(),
            if is_certain { Cure::Relink } else { Cure::Advice(advice) },
        ));
    }
    if !projects::is_hash(folder) || folder != projects::hash(&spelled) {
        let message = format!("Gemini CLI does not look for its directory's sessions in {FOLDERS}/{folder}");
        return Some((FindingKind::WrongProject, message, Cure::Relink));
    }
    // The client copies the old folder into one that is still empty.
    let inside = folders::entries(&root.join(FOLDERS).join(used?)).unwrap_or_default();
    let message = "it lies in an old version's folder, which Gemini CLI no longer reads".to_owned();
    inside.iter().any(|entry| entry.name != MARKER).then_some((FindingKind::Unlisted, message, Cure::Relink))
}

fn damage(stored: &Stored, groups: &HashMap<Option<&str>, Vec<&PathBuf>>) -> Option<Finding> {
    let file = stored.file();
    let chat = Chat::scan(&file).filter(|chat| !chat.messages.is_empty())?;
    let group = sweep_group(&file).filter(|_| !is_nested(stored) && stored.is_listed);
    let alike = group.and_then(|group| groups.get(&Some(group))?.iter().find(|other| ***other != file));
    let message = if chat.is_torn && chat.is_document() {
        "its file is cut short, so Gemini CLI cannot load it and would delete it".to_owned()
    } else if chat.lacks_header() && !is_nested(stored) {
        "its header is incomplete, so Gemini CLI cannot load it and would delete it".to_owned()
    } else if chat.is_torn {
        "a torn line makes Gemini CLI skip a record, or spoils the next one".to_owned()
    } else {
        let name = alike?.file_name()?.to_string_lossy();
        format!("Gemini CLI would delete it along with {name}, once it finds that file too old or of no use")
    };
    Some((FindingKind::Damaged, message, Cure::Mend(FILES)))
}

pub fn mend(diagnoses: &[Diagnosis], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let needing = |cure| {
        by_folder(repairs(diagnoses).into_iter().filter(move |&(_, repair)| repair == cure).map(|(stored, _)| stored))
    };
    for (root, folders) in needing(FILES) {
        let keeps_documents = registry::is_old_root(&Projects::on_disk(root));
        for (folder, sessions) in folders {
            let (runs, sessions): (Vec<_>, Vec<_>) = sessions.into_iter().partition(|stored| is_nested(stored));
            runs.iter().try_for_each(|run| mend_run(run, plan.begin()))?;
            let files = sessions.iter().map(|stored| stored.file()).collect();
            let dir = sessions.first().and_then(|stored| stored.dir.as_deref());
            settle(&files, &Destination { root, folder, dir, keeps_documents }, scene.now, plan)?;
        }
    }
    for (root, folders) in needing(MARKERS) {
        let projects = Projects::on_disk(root);
        for folder in folders.into_keys() {
            let Ok([dir]) = <[_; 1]>::try_from(claimants(root, folder, &projects)) else { continue };
            let held =
                scene.sessions.iter().filter(|stored| stored.place.path == root && folder_name(stored) == folder);
            let sessions: Vec<_> = held.map(|stored| (stored.clone(), PathBuf::from(&dir))).collect();
            let project = sessions.first().and_then(|(stored, new)| Some((stored.dir.as_deref()?, new.as_path())));
            relocate::relocate(&Relocation { sessions: &sessions, project }, scene, plan)?;
        }
    }
    Ok(())
}

fn mend_run(run: &Stored, plan: &mut Plan) -> Result<()> {
    let file = run.file();
    let (Some(content), Some(folder)) = (plan.read(&file)?, file.ancestors().nth(3)) else { return Ok(()) };
    let lines = chat::as_log(&file, &content);
    lines.keep_torn(plan, &folder.join(own_folder(run.owner())))?;
    plan.edit(&file, Sharing::Own, |_| Ok(lines.content()))?;
    let log = file.with_extension("jsonl");
    if plan.exists(&log) { Ok(()) } else { plan.rename(&file, &log) }
}
