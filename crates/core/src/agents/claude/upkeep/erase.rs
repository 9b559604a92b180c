//! The traces of a session in places that are not named after it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use super::chain::Chain;
use super::{HISTORY, MEMORY, PROJECTS, folder_of, hold, state_files, store};
use crate::agents::upkeep::{Scene, Stored};
use crate::agents::{Place, Store, folders};
use crate::change::{Plan, Result, Sharing};
use crate::paths;
use crate::read::{files, json};
use crate::roots::Roots;
use crate::session::{Detail, Turn};

/// How far the time in the prompt history may be from that of the prompt's record.
const SLACK: SignedDuration = SignedDuration::from_mins(10);

/// `going` are all files of these sessions. They must still be there when this part of the plan has run.
pub fn traces(
    home: &Path,
    sessions: &[&Stored],
    going: &BTreeSet<PathBuf>,
    scene: &Scene<'_>,
    plan: &mut Plan,
) -> Result<()> {
    let ids: HashSet<_> = sessions.iter().map(|stored| stored.id.as_str()).collect();
    let mut chains = Vec::new();
    for stored in sessions {
        chains.push(Chain::of(&plan.read(&stored.file())?.unwrap_or_default()));
    }
    let temporary = temporary_folders(scene.roots);
    for (stored, chain) in sessions.iter().zip(&chains).filter(|(stored, _)| store::leading_uuid(&stored.id).is_some())
    {
        let projects = chain.dirs.iter().map(|dir| store::project_folder(home, dir)).chain([folder_of(stored)]);
        for project in projects {
            let name = project.file_name().unwrap_or_default();
            temporary.iter().try_for_each(|folder| plan.remove(&folder.join(name).join(&stored.id)))?;
        }
    }
    let needed_plans = other_files(sessions, &chains, going, scene, plan)?;
    for entry in folders::entries(&home.join("plans"))? {
        let slug = entry.name.split_once("-agent-").map_or(entry.name.trim_end_matches(".md"), |(slug, _)| slug);
        if chains.iter().any(|chain| chain.plans.contains(slug)) && !needed_plans.contains(slug) {
            plan.remove(&entry.path())?;
        }
    }
    let private = store::project_folder(home, &paths::resolved(&scene.roots.unlisted_dir()));
    for project in sessions.iter().map(|stored| folder_of(stored)).collect::<BTreeSet<_>>() {
        // The notes on a private chat's folder are all that chat's.
        if project.as_os_str().as_encoded_bytes().starts_with(private.as_os_str().as_encoded_bytes()) {
            plan.remove(&project.join(MEMORY))?;
            continue;
        }
        for note in folders::entries(&project.join(MEMORY))? {
            let content = files::read(&note.path()).unwrap_or_default();
            if ids.iter().any(|id| json::text(&content).contains(id)) {
                plan.note(format!(
                    "{} is a project note that was written in this chat; it stays",
                    note.path().display()
                ));
            }
        }
    }
    let turns = turns(home, sessions);
    for file in state_files(home, scene.roots) {
        let edited = state(&file, &ids, plan);
        folders::or_note(edited, "it may still name the session", plan)?;
    }
    history(home, &ids, &turns, plan)
}

/// The sessions of the prompts that were typed in such a folder.
pub fn typed_in(place: &Place, is_meant: &dyn Fn(&Path) -> bool) -> Vec<Stored> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Typed {
        session_id: String,
        project: PathBuf,
    }
    let content = files::read(&place.path.join(HISTORY)).unwrap_or_default();
    let lines = content.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_str(&json::text(line)).ok());
    let sessions: BTreeSet<_> = lines.map(|Typed { session_id, project }| (project, session_id)).collect();
    let stored = |(dir, id): (PathBuf, String)| {
        let folder = store::project_folder(&place.path, &dir);
        let key = format!("{PROJECTS}/{}/{id}.jsonl", folder.file_name()?.to_str()?);
        let (place, updated_at) = (place.clone(), Timestamp::UNIX_EPOCH);
        Some(Stored { place, key, id, dir: Some(dir), parent: None, updated_at, is_listed: false })
    };
    sessions
        .into_iter()
        .filter(|(dir, id)| uuid::Uuid::try_parse(id).is_ok() && is_meant(dir))
        .filter_map(stored)
        .collect()
}

/// `claude-<uid>` in each place where the client may have kept its temporary files.
fn temporary_folders(roots: &Roots) -> Vec<PathBuf> {
    let chosen = ["CLAUDE_CODE_TMPDIR", "TMPDIR", "TEMP"].into_iter().filter_map(|name| roots.var_path(name));
    let mut bases: Vec<_> = chosen.collect();
    if bases.is_empty() || roots.os == crate::roots::Os::Mac {
        bases.push("/tmp".into());
    }
    let inside = bases.iter().flat_map(|base| files::root_entries(base).unwrap_or_default());
    inside.filter(|entry| entry.name.starts_with("claude")).map(|entry| entry.path()).collect()
}

/// Names the forks, which have records with the same ids, and takes these sessions' titles out of other files.
/// Returns the plans that others refer to.
fn other_files(
    sessions: &[&Stored],
    chains: &[Chain],
    going: &BTreeSet<PathBuf>,
    scene: &Scene<'_>,
    plan: &mut Plan,
) -> Result<BTreeSet<String>> {
    let Some(started) = chains.iter().filter_map(|chain| chain.started).min() else { return Ok(BTreeSet::new()) };
    let later = scene.sessions.iter().filter(|other| other.updated_at >= started && !store::is_run(&other.key));
    let later = later.filter(|other| sessions.iter().all(|stored| stored.id != other.id));
    let mut others: BTreeSet<_> = later.map(Stored::file).collect();
    for project in sessions.iter().map(|stored| folder_of(stored)).collect::<BTreeSet<_>>() {
        let beside = folders::entries(&project)?.into_iter();
        let beside = beside.filter(|entry| entry.name.ends_with(".jsonl") && !store::is_run(&entry.name));
        others.extend(beside.map(|entry| entry.path()));
    }
    let records: HashSet<_> = chains.iter().flat_map(Chain::ids).collect();
    let look = |file| {
        let chain = Chain::of(&std::fs::read(file).ok()?);
        let is_fork = chain.ids().any(|id| records.contains(id));
        let titles = chain.titles.iter().filter(|(_, leaf)| records.contains(leaf.as_str())).map(|&(line, _)| line);
        Some((file, is_fork, titles.collect::<Vec<_>>(), chain.plans))
    };
    let others: Vec<_> = others.difference(going).filter(|file| file.is_file()).collect();
    let mut plans = BTreeSet::new();
    for (file, is_fork, titles, its_plans) in others.into_par_iter().filter_map(look).collect::<Vec<_>>() {
        plans.extend(its_plans);
        if is_fork {
            let id = file.file_stem().unwrap_or_default().to_string_lossy();
            plan.note(format!("session {id} shares turns with this one through a fork, and keeps them"));
        } else if !titles.is_empty() {
            plan.edit_lines(file, Sharing::Lines, |lines| {
                let mut numbers = 0..;
                lines.retain(|_| numbers.next().is_some_and(|number| !titles.contains(&number)));
            })?;
        }
    }
    Ok(plans)
}

fn turns(home: &Path, sessions: &[&Stored]) -> Vec<Turn> {
    let store = store::Projects { home: home.to_owned() };
    let read = sessions.iter().filter_map(|stored| store.read(&stored.key, Detail::Prose, &mut Vec::new()).ok()?);
    read.flat_map(|session| [session.transcript.turns, session.transcript.rewound]).flatten().collect()
}

/// A project's entry describes its last session.
fn state(file: &Path, ids: &HashSet<&str>, plan: &mut Plan) -> Result<()> {
    let mut has_changed = false;
    plan.edit_json(file, Sharing::Json, |state| {
        let projects = state.get_mut("projects").and_then(Value::as_object_mut);
        for project in projects.into_iter().flat_map(|all| all.values_mut()).filter_map(Value::as_object_mut) {
            if project.get("lastSessionId").and_then(Value::as_str).is_some_and(|id| ids.contains(id)) {
                project.retain(|name, _| !name.starts_with("lastSession"));
                has_changed = true;
            }
        }
        Ok(())
    })?;
    if has_changed {
        hold(plan, file);
    }
    Ok(())
}

/// The pastes go first, because only these lines lead to them.
fn history(home: &Path, ids: &HashSet<&str>, turns: &[Turn], plan: &mut Plan) -> Result<()> {
    let file = home.join(HISTORY);
    let content = plan.read(&file)?.unwrap_or_default();
    let (mut ours, mut pasted, mut needed) = (HashSet::default(), BTreeSet::new(), BTreeSet::new());
    for line in content.split(|&byte| byte == b'\n') {
        let text = json::text(line);
        let entry: Value = serde_json::from_str(&text).unwrap_or_default();
        let is_ours = match entry["sessionId"].as_str() {
            Some(id) => ids.contains(id),
            None if entry.is_null() => {
                ids.iter().any(|id| text.contains(id)) || turns.iter().any(|turn| is_torn_from(&text, turn))
            }
            None => turns.iter().any(|turn| was_typed_for(&entry, turn)),
        };
        let hashes = pastes(&entry).filter_map(|paste| Some(format!("{}.txt", paste["contentHash"].as_str()?)));
        if is_ours { &mut pasted } else { &mut needed }.extend(hashes);
        ours.extend(is_ours.then_some(line));
    }
    if ours.is_empty() {
        return Ok(());
    }
    for paste in folders::entries(&home.join("paste-cache"))?.iter().filter(|paste| pasted.contains(&paste.name)) {
        match needed.contains(&paste.name) {
            true => plan.note(format!("{} was pasted into another chat too; it stays", paste.path().display())),
            false => plan.remove(&paste.path())?,
        }
    }
    hold(plan, &file);
    plan.then().edit_lines(&file, Sharing::Lines, |lines| lines.retain(|line| !ours.contains(&line[..])))
}

fn pastes(entry: &Value) -> impl Iterator<Item = &Value> {
    entry["pastedContents"].as_object().into_iter().flat_map(|pastes| pastes.values())
}

/// A line starts with the prompt, and may have been cut off before it named its session.
fn is_torn_from(line: &str, turn: &Turn) -> bool {
    line.starts_with(&format!(r#"{{"display":{}"#, Value::from(turn.prompt.as_str())))
}

/// Old versions do not name the session.
fn was_typed_for(entry: &Value, turn: &Turn) -> bool {
    let typed_at = entry["timestamp"].as_i64().and_then(|time| Timestamp::from_millisecond(time).ok());
    let is_then = typed_at.zip(turn.at).is_some_and(|(typed, at)| typed.duration_since(at).abs() < SLACK);
    let mut pasted = pastes(entry).filter_map(|paste| paste["content"].as_str());
    is_then
        && (entry["display"].as_str().is_some_and(|typed| typed.trim() == turn.prompt.trim())
            || pasted.any(|paste| turn.prompt.contains(paste.trim())))
}
