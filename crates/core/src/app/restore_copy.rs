//! Restoring from rethread's own bundles, under a new id where the session's own is taken.

use std::path::Path;

use super::Rethread;
use super::bundles::{Restoration, starts};
use super::trash::{make_ambiguous_id_error, resolve_trash_id, with_trashed_subagents};
use crate::agents::Probe;
use crate::agents::carrier::Draft;
use crate::bundle::{Bundle, BundleState, Packed};
use crate::change::{ChangeError, OperationKind};
use crate::error::{Error, Result};
use crate::index::catalogue::Summary;
use crate::privacy::Secrets;
use crate::processes::Processes;
use crate::session::{Detail, Session};
use crate::store::Derivation;

impl Rethread {
    /// Plans to restore the session or earlier version that `id` names in the trash, with its subagent sessions.
    pub(super) fn plan_restore_from_trash(
        &self,
        id: &str,
        dir: Option<&Path>,
        probe: Probe<'_>,
    ) -> Result<Restoration> {
        let trash = self.read_trash();
        let matches = resolve_trash_id(&trash, id)?;
        let root = matches[0];
        if root.file.state.is_version() && matches.len() > 1 {
            return Err(make_ambiguous_id_error(id, &matches));
        }
        let sessions = with_trashed_subagents(&trash, root).into_iter().map(|entry| entry.load());
        let bundle = Bundle::new(root.file.agent, sessions.collect::<Result<_>>()?, self.now());
        let mut restoration = if root.file.state.is_version() && self.entry(&root.session_id).is_ok() {
            self.plan_restore_under_new_id(&bundle, dir, probe)?
        } else {
            self.plan_install_or_rename(bundle, dir, probe)?
        };
        restoration.settled_id = Some(root.id.clone());
        if root.file.state == BundleState::Trash {
            restoration.plan.kind = OperationKind::RestoreDeleted;
        }
        Ok(restoration)
    }

    /// Returns whether the session `id` has an earlier version that the user has not deleted.
    pub(super) fn has_earlier_version(&self, id: &String) -> Result<bool> {
        self.detect_earlier_versions()?;
        Ok(self.bundle_store().list_for_ids([id]).iter().any(|file| file.state == BundleState::Version))
    }

    /// Plans to restore a listed session of which only a bundle is left.
    pub(super) fn plan_restore_only_copy(&self, id: &str, dir: Option<&Path>, probe: Probe<'_>) -> Result<Restoration> {
        let mut restoration = self.plan_install_or_rename(self.bundle(id)?, dir, probe)?;
        restoration.plan.kind = OperationKind::RestoreOnlyCopy;
        Ok(restoration)
    }

    /// Like [`Self::plan_restore_only_copy`], but fails if the session cannot have its own id.
    pub(super) fn plan_exact_restore(&self, id: &str, dir: Option<&Path>, probe: Probe<'_>) -> Result<Restoration> {
        self.plan_install(self.bundle(id)?, Path::new(id), dir, probe)
    }

    /// An emptied or unreadable file may occupy the session's path. It is never overwritten.
    fn plan_install_or_rename(&self, bundle: Bundle, dir: Option<&Path>, probe: Probe<'_>) -> Result<Restoration> {
        let id = bundle.sessions[0].native.id.clone();
        match self.plan_install(bundle.clone(), Path::new(&id), dir, probe) {
            Err(Error::Change(ChangeError::Conflict { path, .. })) if path.is_file() => {
                let mut restoration = self.plan_restore_under_new_id(&bundle, dir, probe)?;
                restoration.settled_id = Some(id);
                Ok(restoration)
            }
            result => result,
        }
    }

    /// Returns whether the listed session `id` starts with the turns of `session`.
    fn has_all_turns(&self, id: &str, session: &Session) -> bool {
        let reader = self.index.reader();
        let listed =
            self.entry(id).and_then(|entry| reader.read(&entry, Detail::Prose, Secrets::Show, &mut Vec::new()));
        listed.is_ok_and(|listed| {
            starts(&Vec::from_iter(&session.transcript.turns), &Vec::from_iter(&listed.transcript.turns))
        })
    }

    /// Plans to write the current turns of the first session in `bundle` as a new session, unless that has been done.
    fn plan_restore_under_new_id(&self, bundle: &Bundle, dir: Option<&Path>, probe: Probe<'_>) -> Result<Restoration> {
        let (agent, packed) = (bundle.agent(), &bundle.sessions[0]);
        let original_id = &packed.native.id;
        let session = packed.session(agent, Detail::Full, &self.roots().scratch_dir())?;
        let derivation = Derivation {
            original: original_id.clone(),
            agent: agent.name(),
            turns: Vec::new(),
            content: session.transcript.revision(),
            is_conversion: false,
        };
        for earlier_id in self.index.world.store.derived(&derivation)? {
            if self.has_all_turns(&earlier_id, &session) {
                return self.plan_exact_restore(&earlier_id, dir, probe);
            }
        }
        if session.transcript.turns.is_empty() {
            return Err(Error::NoTurns(original_id.clone()));
        }
        let masked = self.index.world.gate.admit(session.clone(), Secrets::Mask);
        let title = Summary::of(&masked.ok_or_else(|| Error::UnknownId(original_id.clone()))?).name;
        let directory = packed.dir.as_deref().unwrap_or(&self.roots().cwd);
        let draft = Draft { id: None, title: &title, dir: directory };
        let generated = self.in_scene(agent, probe, &Processes::default(), |context| {
            if session.is_subagent() {
                // A subagent's records cannot stand alone as a session.
                agent.carrier().compose(&session, Some(&packed.native), draft, context)
            } else {
                let turn_indexes: Vec<_> = (0..session.transcript.turns.len()).collect();
                agent.carrier().extract(&packed.native, &turn_indexes, draft, context)
            }
        })?;
        let renamed = Packed::of(generated.native, packed.dir.clone(), None, &packed.place);
        let renamed_bundle = Bundle::new(agent, vec![renamed], self.now());
        let mut restoration = self.plan_install(renamed_bundle, Path::new(original_id), dir, probe)?;
        restoration.plan.note(format!(
            "{} has other content under the id {original_id}, so these turns get a new id. The new session lacks \
             rewound turns, reasoning and side files, which stay in rethread's copy until you delete it.",
            agent.title()
        ));
        restoration.plan.new_ids.push((original_id.clone(), restoration.full_id.clone()));
        restoration.derivation = Some(derivation);
        Ok(restoration)
    }
}
