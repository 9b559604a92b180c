//! Deleting sessions: into the trash, or for good.

use foldhash::{HashMap, HashSet};

use super::change::NO_PROBE;
use super::erasure::{AgentErasure, Erasure};
use super::packer::Packer;
use super::trash::TrashEntry;
use super::{Applied, Rethread};
use crate::agents::upkeep::Stored;
use crate::agents::{self, Agent};
use crate::bundle::{Bundle, BundleFile, BundleState, EncodedBundle};
use crate::change::{ChangeError, OperationKind, Plan, Subject};
use crate::erasure::EraseReason;
use crate::error::{Error, Result};
use crate::index::snapshot::Entry;
use crate::listing::{Describer, Listed};
use crate::processes::Processes;
use crate::session::Detail;
use crate::text::{counted, one_line};

const NAME_CHARACTERS: usize = 60;
/// A summary names at most this many ids.
const MAX_NAMED_IDS: usize = 3;

/// What `delete` is about to do.
pub struct Deletion {
    pub plan: Plan,
    /// The sessions, with their subagent sessions and earlier versions.
    pub sessions: Vec<Listed>,
    /// The earlier versions that are erased for good while their sessions stay.
    erased_versions: Vec<TrashEntry>,
}

impl Rethread {
    /// Plans to delete the sessions or earlier versions that `ids` name. An id may be in the trash: `is_permanent` erases
    /// it, and otherwise a vanished session or an earlier version starts to expire.
    pub fn plan_deletion(&self, ids: &[String], is_permanent: bool) -> Result<Deletion> {
        self.detect_earlier_versions()?;
        let mut selection = self.select_for_deletion(ids, is_permanent)?;
        let session_ids = selection.collect_session_ids();
        selection.versions.retain(|version| !session_ids.contains(&version.session_id));
        let mut own_versions = self.bundle_store().list_for_ids(&session_ids);
        own_versions.retain(|file| file.state == BundleState::Version || (is_permanent && file.state.is_version()));

        let mut describer = Describer::new(self.now());
        let mut sessions: Vec<_> = selection.listed.iter().map(|entry| describer.listed(entry)).collect();
        sessions.extend(selection.trashed.iter().chain(&selection.versions).map(|entry| entry.listed.clone()));
        let description = match selection.unreadable.first() {
            Some(subject) if sessions.is_empty() => subject.id.clone(),
            _ => describe_sessions(&sessions),
        };
        let own_versions = self.read_trash_files(&own_versions);
        sessions.extend(own_versions.iter().map(|version| version.listed.clone()));
        let mut seen_ids = HashSet::default();
        sessions.retain(|session| seen_ids.insert(session.full_id.clone()));

        let mut plan;
        let mut erased_versions = Vec::new();
        if is_permanent {
            let summary = format!("erase {description}");
            plan = self.plan_final_removal(&summary, &selection.listed, selection.unreadable, &session_ids)?;
            if !selection.versions.is_empty() && self.index.world.store.has_synced()? {
                plan.note("An earlier version is erased only here. Another machine may have its own.");
            }
            let version_ids = selection.versions.iter().map(|version| version.session_id.clone()).collect();
            self.note_lost_undo(&Erasure::of_sessions(EraseReason::VersionDelete, &version_ids), &mut plan)?;
            erased_versions = selection.versions;
        } else {
            plan = Plan::new(format!("delete {description}"));
            for entry in selection.trashed.iter().chain(&selection.versions) {
                if !entry.file.state.is_version() || !session_ids.contains(&entry.session_id) {
                    self.plan_expiry(&entry.file, &entry.session_id, &mut plan)?;
                }
            }
            for version in &own_versions {
                self.plan_expiry(&version.file, &version.session_id, &mut plan)?;
            }
            self.plan_removal(&selection.listed, &mut plan)?;
        }
        plan.lines.splice(..0, sessions.iter().map(format_plan_line));
        Ok(Deletion { plan, sessions, erased_versions })
    }

    pub fn delete(&mut self, deletion: &Deletion) -> Result<Applied> {
        // This stops the background worker, which may be writing a backup.
        let _indexing_lock = self.shift()?;
        let Deletion { plan, sessions, erased_versions } = deletion;
        if !plan.erases() {
            return self.apply(plan);
        }
        let subjects = self.restore_before_erasing(plan, sessions)?;
        if !erased_versions.is_empty() {
            let ids = erased_versions.iter().map(|version| version.session_id.clone()).collect();
            let files: Vec<_> = erased_versions.iter().map(|version| version.file.clone()).collect();
            let erasure = Erasure::of_sessions(EraseReason::VersionDelete, &ids);
            self.erase_local_data(&Erasure { bundles: Some(&files), ..erasure })?;
        }
        let ids: HashSet<_> = subjects.iter().map(|subject| &subject.id).collect();
        let entries = self.index.snapshot.entries().filter(|entry| ids.contains(&entry.summary.id));
        let turn_counts = entries.map(|entry| (entry.summary.id.clone(), entry.summary.turns)).collect();
        self.erase_sessions(&AgentErasure::new(&plan.summary, OperationKind::PermanentDelete { turn_counts }, subjects))
    }

    /// Adds the steps that move `entries` to the trash. Fails if a session could then be neither restored nor undone.
    pub(super) fn plan_removal(&self, entries: &[Entry<'_>], plan: &mut Plan) -> Result<()> {
        plan.kind = OperationKind::MoveToTrash;
        let mut removals = Vec::new();
        let mut unpackable = Vec::new();
        for agent in agents::ALL {
            let live: Vec<_> = entries.iter().filter(|entry| entry.agent == agent && !entry.shelf.is_kept()).collect();
            if live.is_empty() {
                continue;
            }
            removals.push((agent, self.list_stored_copies(agent, entries)?));
            let packer = Packer::new(self, agent);
            for entry in live {
                match self.encode_for_trash(entry, &packer) {
                    Ok(Some(bundle)) => plan.begin().create(&bundle.path, &bundle.content, self.now())?,
                    Ok(None) => {}
                    Err(error) => unpackable.push((entry, error)),
                }
            }
        }
        let only_copies = entries.iter().filter(|entry| entry.shelf.is_kept());
        let ids_by_path: HashMap<_, _> =
            only_copies.map(|entry| (entry.shelf.place.path.join(&entry.record.key), &entry.summary.id)).collect();
        for file in self.bundle_store().list_where(|state| state == BundleState::OnlyCopy) {
            if let Some(id) = ids_by_path.get(&file.path) {
                self.plan_expiry(&file, id, plan)?;
            }
        }
        // The trash is complete before any session leaves its agent, so that a crash hides none.
        plan.barrier();
        for (agent, copies) in removals {
            plan.subjects.extend(copies.iter().map(|stored| stored.subject(agent)));
            self.in_scene(agent, NO_PROBE, &Processes::default(), |context| {
                agent.upkeep().remove(&copies, context, plan.begin())
            })?;
        }
        let redactions = &self.index.world.gate.redactions;
        if entries.iter().any(|entry| redactions.sessions().any(|id| *id == entry.summary.id)) {
            plan.keep_no_undo_data();
            plan.note("Undo data would hold a redacted turn, so there is none. `restore` brings back the other turns.");
        }
        self.check_unpackable(&unpackable, entries, plan)
    }

    /// Packs `entry` for the trash. Returns `None` if all of it is redacted, or if it is empty and cannot be packed.
    fn encode_for_trash(&self, entry: &Entry<'_>, packer: &Packer<'_>) -> Result<Option<EncodedBundle>> {
        let encode = || {
            let Some(packed) = packer.cleared(entry)? else { return Ok(None) };
            let path = entry.shelf.place.path.join(&entry.record.key);
            if !packed.native.omitted_files.is_empty() {
                return Err(crate::bundle::unusable(&path, "its side files exceed the size limit of a bundle"));
            }
            if packed.parse_session(entry.agent, Detail::Prose, &self.roots().scratch_dir())?.is_none() {
                return Err(crate::bundle::unusable(&path, "its files do not read back as this session"));
            }
            let bundle = Bundle::new(entry.agent, vec![packed], self.now());
            self.bundle_store().encode(&bundle, BundleState::Trash, entry.record.fingerprint).map(Some)
        };
        match encode() {
            Err(_) if entry.summary.is_empty => Ok(None),
            result => result,
        }
    }

    /// Only undo data holds a session that the trash cannot. That is safe if the operation has undo data and no other
    /// root session, whose later erasure would take the undo data along.
    fn check_unpackable(
        &self,
        unpackable: &[(&Entry<'_>, Error)],
        entries: &[Entry<'_>],
        plan: &mut Plan,
    ) -> Result<()> {
        let Some((entry, error)) = unpackable.first() else { return Ok(()) };
        let id = entry.short_id();
        let root_count = entries.iter().filter(|entry| !entry.summary.is_subagent()).count();
        let advice = if root_count > 1 {
            format!("delete it alone, with `delete {id}`")
        } else if !self.could_undo(plan) {
            format!("undo data would hold a redacted turn, so only `delete {id} --permanent` can remove it")
        } else {
            plan.note(format!("Session {id} cannot go to the trash ({error}), so only `undo` brings it back."));
            return Ok(());
        };
        Err(ChangeError::Refused(format!("session {id} cannot go to the trash ({error}); {advice}")).into())
    }

    /// Adds the steps that put a stored bundle of `session_id` into the part of the trash that expires.
    fn plan_expiry(&self, file: &BundleFile, session_id: &str, plan: &mut Plan) -> Result<()> {
        plan.kind = OperationKind::MoveToTrash;
        let state = if file.state.is_version() { BundleState::TrashedVersion } else { BundleState::Trash };
        let content = plan.read(&file.path)?.ok_or_else(|| ChangeError::changed(&file.path))?;
        // The file's time is the start of its 30 days, so it is written anew rather than renamed.
        plan.begin().create(&self.bundle_store().get_path_in(file, state), &content, self.now())?;
        plan.then().remove(&file.path)?;
        let key = file.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        plan.subjects.push(Subject { key, ..Subject::of_new(file.agent, session_id) });
        Ok(())
    }

    /// Plans to erase `entries`, `subjects`, and the other `session_ids`, which only bundles have.
    pub(super) fn plan_final_removal(
        &self,
        summary: &str,
        entries: &[Entry<'_>],
        mut subjects: Vec<Subject>,
        session_ids: &HashSet<String>,
    ) -> Result<Plan> {
        for agent in agents::ALL {
            subjects.extend(self.list_stored_copies(agent, entries)?.iter().map(|stored| stored.subject(agent)));
        }
        // The agent's prompt history outlives a session that it expired, or that was deleted before.
        for file in self.bundle_store().list_for_ids(session_ids) {
            if file.state != BundleState::Backup
                && let Some(packed) = file.load_if_present()?
                && subjects.iter().all(|subject| subject.id != packed.native.id)
            {
                subjects.push(packed.subject(file.agent));
            }
        }
        let mut plan = self.plan_erasure(&AgentErasure::new(summary, OperationKind::General, subjects))?;
        self.note_lost_undo(&Erasure::of_sessions(EraseReason::PermanentDelete, session_ids), &mut plan)?;
        if !session_ids.is_empty() && self.index.world.store.has_synced()? {
            plan.note("The next `sync` erases it from the store and from rethread's copies on your other machines.");
        }
        for relative in self.relatives(session_ids)? {
            // The agent's own plan names the forks that it knows of.
            if !plan.notes.iter().any(|note| note.contains(&relative)) {
                plan.note(format!("Session {relative} shares turns with it, and keeps them."));
            }
        }
        Ok(plan)
    }

    /// Lists every copy that `agent` stores of `entries`. Fails if the store of one is absent.
    fn list_stored_copies(&self, agent: &'static dyn Agent, entries: &[Entry<'_>]) -> Result<Vec<Stored>> {
        let own: Vec<_> = entries.iter().filter(|entry| entry.agent == agent).collect();
        if let Some(absent) = own.iter().find(|entry| !entry.shelf.state.present) {
            return Err(Error::Vanished { id: absent.short_id().to_owned(), place: absent.shelf.place.path.clone() });
        }
        let ids: HashSet<_> = own.iter().map(|entry| &entry.summary.id).collect();
        Ok(self.in_scene(agent, NO_PROBE, &Processes::default(), |context| {
            context.sessions.iter().filter(|stored| ids.contains(&stored.id)).cloned().collect()
        }))
    }

    /// Restores the only copies among `sessions`, because an agent finds some of a session's traces only by its text.
    /// Where that fails, the traces that the id leads to are still erased. Returns all subjects to erase.
    fn restore_before_erasing(&mut self, plan: &Plan, sessions: &[Listed]) -> Result<Vec<Subject>> {
        self.refuse_open(&plan.subjects)?;
        let mut subjects = plan.subjects.clone();
        for session in sessions.iter().filter(|session| session.kept && !session.subagent) {
            if !subjects.iter().any(|subject| subject.id == session.full_id && self.has_agent_store(subject)) {
                continue;
            }
            let Ok(mut restoration) = self.plan_exact_restore(&session.full_id, None, NO_PROBE) else { continue };
            restoration.plan.keep_no_undo_data();
            let Ok(applied) = self.apply(&restoration.plan) else { continue };
            self.changer()?.discard(&applied.operation)?;
            let entry = self.entry(&session.full_id)?;
            for stored in self.list_stored_copies(entry.agent, &self.with_runs(entry))? {
                let subject = stored.subject(entry.agent);
                if !subjects.contains(&subject) {
                    subjects.push(subject);
                }
            }
        }
        Ok(subjects)
    }
}

/// Returns the ids of the root sessions among `sessions`, or their number if there are many.
fn describe_sessions(sessions: &[Listed]) -> String {
    let roots = sessions.iter().filter(|session| !session.subagent || sessions.len() == 1);
    let ids: Vec<_> = roots.map(|session| session.id.as_str()).collect();
    if (1..=MAX_NAMED_IDS).contains(&ids.len()) { ids.join(", ") } else { counted(sessions.len(), "session") }
}

/// Formats the line that names `session` in a plan.
pub(super) fn format_plan_line(session: &Listed) -> String {
    let mark = if session.full_id.contains('@') {
        "[earlier version] "
    } else if session.subagent {
        "[subagent] "
    } else if session.kept {
        "[only copy] "
    } else {
        ""
    };
    format!("{}  {:8}  {mark}{}", session.id, session.agent, one_line(&session.name, NAME_CHARACTERS))
}
