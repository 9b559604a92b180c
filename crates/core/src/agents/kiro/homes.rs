//! The homes that Kiro has had, and our record of what was moved between them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::session_files::SessionFiles;
use super::{Kiro, V2, V3, profiles, session_places};
use crate::agents::{Agent, Place, Source};
use crate::change::{ChangeError, Plan, Result, Sharing};
use crate::erasure::DataPath;
use crate::paths;
use crate::problem::ProblemKind;
use crate::read::json;
use crate::roots::Roots;

const FORMAT: u32 = 1;

/// The homes among these places, those that a shell profile names, and those that sessions were moved out of.
pub fn known(places: &[Place], roots: &Roots) -> Vec<PathBuf> {
    let read = places.iter().filter(|place| [V2, V3].contains(&place.layout.as_str())).map(|place| place.path.clone());
    let named = profiles::assignments(roots).into_iter().filter_map(|assignment| assignment.home);
    let moves = Moves::load(roots, &Plan::default()).unwrap_or_default();
    let left = moves.into.values().flat_map(BTreeMap::keys).map(|home| roots.configured(home));
    let mut seen = BTreeSet::new();
    let all = read.chain(named).chain(left);
    all.filter(|home| home.join("sessions").is_dir() && seen.insert(paths::resolved(home))).collect()
}

/// Also through links, which is how some people give Kiro two homes.
pub fn is_same(one: &Path, other: &Path) -> bool {
    paths::resolved(&one.join("sessions")) == paths::resolved(&other.join("sessions"))
}

/// Fails unless the listing is complete.
pub fn sessions(home: &Path) -> Result<BTreeSet<SessionFiles>> {
    let mut found = BTreeSet::new();
    for place in session_places(home) {
        let mut problems = Vec::new();
        let listed =
            Kiro.store(&place).and_then(|store| store.list(&mut problems).map_err(|it| problems.push(it)).ok());
        if let Some(problem) = problems.into_iter().find(|problem| problem.kind == ProblemKind::Unreadable) {
            return Err(problem.into());
        }
        found.extend(listed.into_iter().flatten().filter_map(|source| SessionFiles::at(&place, &source.key)));
    }
    Ok(found)
}

pub fn drop_leftovers(sources: &mut Vec<Source>, place: &Place, roots: &Roots) {
    if sources.is_empty() || !Moves::file(roots).exists() {
        return;
    }
    let moves = Moves::load(roots, &Plan::default()).unwrap_or_default();
    let Some(moved) = moves.out_of(&place.path, roots) else { return };
    let is_left = |files: SessionFiles| moved.contains(files.id.as_str()) && !files.metadata().exists();
    sources.retain(|source| !SessionFiles::at(place, &source.key).is_some_and(is_left));
}

/// For each session that was moved: whether its files were missing before, so that KiroCrew may have dropped its link.
type Arrivals = BTreeMap<String, bool>;

/// It is written by the plan that moves, so that it is undone, and survives a crash, together with the move.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Moves {
    format: u32,
    /// By destination, then by source.
    into: BTreeMap<PathBuf, BTreeMap<PathBuf, Arrivals>>,
}

impl Moves {
    fn file(roots: &Roots) -> PathBuf {
        DataPath::KiroMoves.locate(roots)
    }

    /// A home within the user's is spelled with `~`, so that it moves along.
    fn name(home: &Path, roots: &Roots) -> PathBuf {
        roots.abbreviated(&paths::resolved(home))
    }

    pub fn load(roots: &Roots, plan: &Plan) -> Result<Self> {
        let path = Self::file(roots);
        let Some(content) = plan.read(&path)?.filter(|content| !content.is_empty()) else { return Ok(Self::default()) };
        let moves: Self = serde_json::from_slice(&content).map_err(|error| json::invalid(&path, &error))?;
        if moves.format > FORMAT {
            return Err(ChangeError::Refused(format!("{} is from a newer rethread; upgrade to go on", path.display())));
        }
        Ok(moves)
    }

    pub fn edit(roots: &Roots, plan: &mut Plan, change: impl FnOnce(&mut Self)) -> Result<()> {
        let (path, mut moves) = (Self::file(roots), Self::load(roots, plan)?);
        change(&mut moves);
        let moves = serde_json::to_vec(&Self { format: FORMAT, ..moves });
        plan.edit(&path, Sharing::Json, |_| moves.map_err(|error| ChangeError::failed(&path, error)))
    }

    /// The ids that were moved out of this home. `None` if there never was a move.
    pub fn out_of(&self, home: &Path, roots: &Roots) -> Option<BTreeSet<&str>> {
        let home = Self::name(home, roots);
        let moves = self.into.values().filter_map(|sources| sources.get(&home));
        moves.map(|moved| BTreeSet::from_iter(moved.keys().map(String::as_str))).reduce(|one, other| &one | &other)
    }

    /// The ids whose files a move brought to this home, and whose link has not been restored.
    pub fn brought_to(&self, home: &Path, roots: &Roots) -> BTreeSet<&str> {
        let arrivals = self.into.get(&Self::name(home, roots)).into_iter().flat_map(BTreeMap::values).flatten();
        arrivals.filter(|(_, was_missing)| **was_missing).map(|(id, _)| id.as_str()).collect()
    }

    pub fn sources_of(&self, home: &Path, roots: &Roots) -> Vec<PathBuf> {
        let sources = self.into.get(&Self::name(home, roots)).into_iter().flat_map(BTreeMap::keys);
        sources.map(|source| roots.configured(source)).collect()
    }

    pub fn add<'a>(&mut self, [from, to]: [&Path; 2], moved: impl Iterator<Item = (&'a str, bool)>, roots: &Roots) {
        let known = self.into.entry(Self::name(to, roots)).or_default().entry(Self::name(from, roots)).or_default();
        moved.for_each(|(id, was_missing)| *known.entry(id.to_owned()).or_default() |= was_missing);
    }

    /// If the gateway discards this session again, it does so on purpose.
    pub fn link_is_restored(&mut self, id: &str) {
        let arrivals = self.into.values_mut().flat_map(BTreeMap::values_mut);
        arrivals.filter_map(|arrivals| arrivals.get_mut(id)).for_each(|was_missing| *was_missing = false);
    }
}
