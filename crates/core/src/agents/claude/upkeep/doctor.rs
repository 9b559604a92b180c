//! Why the client hides a session or loses a part of it, and mending that.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashSet;
use rayon::prelude::*;
use serde_json::Value;

use super::chain::Chain;
use super::{FlatRuns, folder_for, folder_of, live, relocate, side_folder, store};
use crate::agents::logs::Lines;
use crate::agents::upkeep::{Cure, Diagnosis, FindingKind, Scene, Stored, repairs};
use crate::change::{Plan, Result, Sharing};
use crate::paths;
use crate::read::{files, json};
use crate::roots::Roots;

const RECORDS: &str = "records";
const COPIES: &str = "copies";

pub fn diagnose(scene: &Scene<'_>, examine: fn(&[&Stored], &Roots) -> Vec<Diagnosis>) -> Vec<Diagnosis> {
    let open: HashSet<_> = live::open_now(scene.sessions, scene).into_iter().map(|open| open.id).collect();
    let mut groups = copies(scene);
    groups.retain(|_, copies| !open.contains(&copies[0].id));
    let roots = scene.roots;
    groups.into_values().collect::<Vec<_>>().par_iter().flat_map_iter(|copies| examine(copies, roots)).collect()
}

/// The files of one name in one home, the listed one first.
fn copies<'a>(scene: &Scene<'a>) -> BTreeMap<(&'a Path, &'a str), Vec<&'a Stored>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for stored in scene.sessions {
        groups.entry(name_of(stored)).or_default().push(stored);
    }
    groups.values_mut().for_each(|copies| copies.sort_by_key(|copy| (!copy.is_listed, &copy.key)));
    groups
}

/// A run is not looked up by its name, so its copies do not clash.
fn name_of(stored: &Stored) -> (&Path, &str) {
    (&stored.place.path, if store::is_run(&stored.key) { &stored.key } else { store::file_name(&stored.key) })
}

/// The copy that the others join, and whether the client looks for it where it lies.
fn keeper<'a>(copies: &[&'a Stored], roots: &Roots) -> (&'a Stored, bool) {
    copies.iter().find(|copy| is_well_filed(copy, roots)).map_or((copies[0], false), |copy| (copy, true))
}

fn is_well_filed(stored: &Stored, roots: &Roots) -> bool {
    let Some(dir) = stored.dir.as_deref().filter(|dir| dir.is_dir() && !store::is_run(&stored.key)) else {
        return true;
    };
    let present = folder_of(stored);
    let is_for = |dir: &Path| {
        let wanted = folder_for(&paths::resolved(dir), &present, &stored.place.path, roots);
        wanted == present || paths::resolved(&wanted) == paths::resolved(&present)
    };
    // A session that was forked or carried on in another directory is in use there.
    let is_in_use_there = || {
        let chain = Chain::of(&files::read(&stored.file()).unwrap_or_default());
        chain.moved_to.is_none() && chain.dirs.iter().any(|dir| dir.is_dir() && is_for(dir))
    };
    is_for(dir) || is_in_use_there()
}

/// What is wrong with where the copies lie.
pub fn filing(copies: &[&Stored], roots: &Roots) -> Vec<Diagnosis> {
    let mut found = Vec::new();
    let mut add = |kind, stored: &Stored, message: String, cure| {
        found.push(Diagnosis { kind, session: Some(stored.clone()), message, cure });
    };
    let (keeper, is_well_filed) = keeper(copies, roots);
    if !is_well_filed {
        let message =
            format!("Claude Code does not look for its directory's sessions in {}", folder_of(keeper).display());
        add(FindingKind::WrongProject, keeper, message, Cure::Relink);
    }
    let real = |stored: &Stored| paths::resolved(&stored.file());
    for copy in copies.iter().filter(|copy| copy.key != keeper.key && real(copy) != real(keeper)) {
        let message = format!("a second copy in {} keeps Claude Code from finding it by id", folder_of(copy).display());
        add(FindingKind::Damaged, copy, message, Cure::Mend(COPIES));
    }
    found
}

pub fn examine(copies: &[&Stored], roots: &Roots) -> Vec<Diagnosis> {
    let mut found = filing(copies, roots);
    for &copy in copies {
        let mut chain = Chain::default();
        let mut line_number = 0;
        let add_record = |record: &[u8]| {
            chain.add_line(line_number, record);
            line_number += 1;
        };
        let Some(lines) = Lines::scan(&copy.file(), add_record) else { continue };
        let has_gap = !store::is_run(&copy.key) && !chain.gaps().is_empty();
        let faults = [
            (lines.is_damaged, "a torn line makes Claude Code skip a record, or spoils the next one"),
            (has_gap, "a record's parent is missing, so Claude Code may leave out all that came before it"),
        ];
        let faults: Vec<_> = faults.into_iter().filter_map(|(is_so, fault)| is_so.then_some(fault)).collect();
        if !faults.is_empty() {
            let (session, message) = (Some(copy.clone()), faults.join("; "));
            found.push(Diagnosis { kind: FindingKind::Damaged, session, message, cure: Cure::Mend(RECORDS) });
        }
    }
    found
}

fn chain_of(lines: &Lines) -> Chain {
    Chain::of_lines(lines.whole.iter().map(Vec::as_slice))
}

pub fn mend(diagnoses: &[Diagnosis], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
    let needing =
        |cure| repairs(diagnoses).into_iter().filter(move |&(_, repair)| repair == cure).map(|(stored, _)| stored);
    for stored in needing(RECORDS) {
        mend_records(stored, plan.begin())?;
    }
    let (groups, mut runs) = (copies(scene), FlatRuns::default());
    for stored in needing(COPIES) {
        let Some((keeper, _)) = groups.get(&name_of(stored)).map(|copies| keeper(copies, scene.roots)) else {
            continue;
        };
        let aside = folder_of(if is_well_filed(stored, scene.roots) { stored } else { keeper });
        relocate::move_session(stored, &folder_of(keeper), &aside, &mut runs, plan.begin())?;
    }
    Ok(())
}

fn mend_records(stored: &Stored, plan: &mut Plan) -> Result<()> {
    let file = stored.file();
    let Some(content) = plan.read(&file)? else { return Ok(()) };
    let mut lines = Lines::of(&content);
    let is_run = store::is_run(&stored.key);
    let chain = chain_of(&lines);
    for (line, parent) in chain.gaps().into_iter().filter(|_| !is_run) {
        if let Ok(Value::Object(mut record)) = serde_json::from_str(&json::text(&lines.whole[line])) {
            record.insert("parentUuid".into(), parent.into());
            lines.whole[line] = Value::from(record).to_string().into_bytes();
        }
    }
    // What is cut off lies where it is moved and erased with the session.
    let side = match (is_run, stored.key.matches('/').count() > 2) {
        (true, true) => file.parent().map(Path::to_owned),
        _ => side_folder(&file.with_file_name(format!("{}.jsonl", stored.owner()))),
    };
    lines.keep_torn(plan, &side.unwrap_or_else(|| file.with_extension("torn")))?;
    plan.edit(&file, Sharing::Own, |_| Ok(lines.content()))
}
