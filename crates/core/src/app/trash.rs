//! Reading the trash: deleted sessions, vanished ones and earlier versions.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::runs::Runs;
use super::{ListOptions, Rethread};
use crate::agents::Agent;
use crate::bundle::{BundleFile, BundleState, Packed};
use crate::error::{Error, Result};
use crate::listing::{Describer, Listed};
use crate::privacy::{Cleared, Secrets};
use crate::session::Detail;

/// One bundle in the trash that the privacy settings do not hide.
#[derive(Clone)]
pub(super) struct TrashEntry {
    /// The session's id, with `@HASH` appended for an earlier version.
    pub id: String,
    pub file: BundleFile,
    pub listed: Listed,
    /// The id of the session that started it, if it is a subagent session.
    started_by: Option<String>,
    pub session_id: String,
}

impl TrashEntry {
    /// Reads the bundle. Fails if it has been damaged since it was listed.
    pub fn load(&self) -> Result<Packed> {
        self.file.load()?.ok_or_else(|| crate::bundle::unusable(&self.file.path, "it is damaged"))
    }
}

impl Rethread {
    /// Lists what can be restored from the trash, last deleted first. `updated` is the time of the deletion.
    pub fn trash(&self, options: &ListOptions) -> Vec<Listed> {
        let mut sessions: Vec<_> = self.read_trash().into_iter().map(|entry| entry.listed).collect();
        sessions.retain(|session| options.subagents || !session.subagent);
        sessions.sort_by_key(|session| std::cmp::Reverse(session.updated_at));
        sessions.truncate(options.limit.unwrap_or(usize::MAX));
        sessions
    }

    /// Reads the bundles of these sessions that are in the trash, earlier versions included.
    pub(super) fn trashed_among(&self, ids: &HashSet<String>) -> Vec<(&'static dyn Agent, Packed)> {
        let mut files = self.bundle_store().list_for_ids(ids);
        files.retain(|file| file.state.is_in_trash());
        files.into_iter().filter_map(|file| Some((file.agent, file.load().ok()??))).collect()
    }

    /// Reads every bundle in the trash, but for damaged and excluded ones.
    pub(super) fn read_trash(&self) -> Vec<TrashEntry> {
        // With a read-only data directory, the trash is still listed as it is.
        _ = self.detect_earlier_versions();
        self.read_trash_files(&self.bundle_store().list_where(BundleState::is_in_trash))
    }

    /// Reads these bundles of the trash, but for damaged and excluded ones.
    pub(super) fn read_trash_files(&self, files: &[BundleFile]) -> Vec<TrashEntry> {
        let names: HashMap<_, _> = self.index.world.store.names().unwrap_or_default().into_iter().collect();
        let read_entry = |file: &BundleFile| {
            let packed = file.load().ok()??;
            let session = self.filter_trashed_session(file, &packed)?;
            let id = file.format_id(&session.id);
            let name = names.get(&session.id).map(String::as_str);
            let listed = Describer::new(self.now()).trashed(file.agent, &session, name);
            let listed = Listed { id: id.clone(), full_id: id.clone(), ..listed };
            Some(TrashEntry {
                id,
                file: file.clone(),
                listed,
                started_by: packed.started_by,
                session_id: packed.native.id,
            })
        };
        files.par_iter().filter_map(read_entry).collect()
    }

    fn filter_trashed_session(&self, file: &BundleFile, packed: &Packed) -> Option<Cleared> {
        if self.is_excluded(packed) {
            return None;
        }
        let mut session = packed.session(file.agent, Detail::Full, &self.roots().scratch_dir()).ok()?;
        session.updated_at = file.stamp()?.modified;
        self.index.world.gate.admit(session, Secrets::Mask)
    }
}

/// Returns the entries of `trash` that `query` names: all versions of one session for an id or a unique prefix of it,
/// and one version for `ID@HASH`. The latest version, if the trash has it, comes first.
pub(super) fn resolve_trash_id<'a>(trash: &'a [TrashEntry], query: &str) -> Result<Vec<&'a TrashEntry>> {
    let (prefix, version) = match query.trim().split_once('@') {
        Some((prefix, version)) => (prefix, Some(version)),
        None => (query.trim(), None),
    };
    let is_exact = trash.iter().any(|entry| entry.session_id == prefix);
    let is_match = |entry: &&TrashEntry| {
        let has_id = if is_exact {
            entry.session_id == prefix
        } else {
            !prefix.is_empty() && entry.session_id.starts_with(prefix) && !entry.listed.subagent
        };
        has_id && version.is_none_or(|version| entry.id.strip_prefix(&entry.session_id) == Some(&format!("@{version}")))
    };
    let mut matches: Vec<_> = trash.iter().filter(is_match).collect();
    matches.sort_by_key(|entry| entry.file.state);
    let Some(first) = matches.first() else { return Err(Error::UnknownId(query.to_owned())) };
    if matches.iter().any(|entry| entry.session_id != first.session_id) {
        return Err(make_ambiguous_id_error(query, &matches));
    }
    Ok(matches)
}

pub(super) fn make_ambiguous_id_error(query: &str, matches: &[&TrashEntry]) -> Error {
    Error::AmbiguousId {
        prefix: query.to_owned(),
        candidates: matches.iter().map(|entry| entry.listed.clone()).collect(),
    }
}

/// Returns `root` and, unless it is an earlier version, the subagent sessions below it that are in `trash`.
pub(super) fn with_trashed_subagents<'a>(trash: &'a [TrashEntry], root: &'a TrashEntry) -> Vec<&'a TrashEntry> {
    let candidates = trash.iter().filter(|entry| entry.file.agent == root.file.agent && !entry.file.state.is_version());
    let subagents = candidates.filter_map(|entry| Some((entry.started_by.clone()?, entry)));
    // A version's id is no session's id, so nothing is found below it.
    Runs::new(subagents, |entry| &entry.id).family(root)
}
