//! Keeps a secret masked when the turn that identifies it is removed from a session.

use foldhash::HashSet;

use super::Rethread;
use crate::error::{Error, Result};
use crate::index::{SessionReader, World};
use crate::privacy::{SecretLocator, Secrets};
use crate::problem::ProblemKind;
use crate::session::{Detail, Session};

impl Rethread {
    /// Stores locators for the secrets that the sessions with `ids` repeat outside the turns that `world` redacts.
    ///
    /// Call this before any copy is rewritten without those turns.
    pub(super) fn locate_redacted_secrets(&self, ids: &HashSet<String>, world: &World) -> Result<()> {
        let reader = SessionReader::new(world, &self.index.snapshot.catalogue);
        let mut locators = Vec::new();
        for entry in self.index.snapshot.entries().filter(|entry| ids.contains(&entry.summary.id)) {
            match reader.read(&entry, Detail::Prose, Secrets::Mask, &mut Vec::new()) {
                Ok(session) => locators.extend(world.gate.list_new_locators(&session)),
                // A store that is unavailable keeps the turn, which identifies the secrets when it is read again.
                Err(Error::Vanished { .. } | Error::Store(_)) if !entry.shelf.is_kept() => {}
                // A damaged backup cannot be shown either.
                Err(Error::Store(problem)) if problem.kind == ProblemKind::Damaged => {}
                Err(error) => return Err(error),
            }
        }
        for (agent, packed) in self.trashed_among(ids) {
            let session = packed.session(agent, Detail::Full, &world.roots.scratch_dir())?;
            if let Some(session) = world.gate.admit(session, Secrets::Mask) {
                locators.extend(world.gate.list_new_locators(&session));
            }
        }
        world.store.add_secret_locators(&locators)
    }

    /// Stores the locators of other machines, before the sessions that they belong to are received.
    pub(super) fn import_secret_locators<'a>(
        &mut self,
        locators: impl Iterator<Item = &'a (String, SecretLocator)>,
    ) -> Result<()> {
        let World { store, gate, .. } = &self.index.world;
        let (stored, erased_ids) = (HashSet::from_iter(store.list_secret_locators()?), store.erased()?);
        let is_new = |row: &&(String, SecretLocator)| {
            !stored.contains(*row) && !erased_ids.contains(&row.0) && !gate.excludes_id(&row.0)
        };
        self.add_secret_locators(&Vec::from_iter(locators.filter(is_new).cloned()))
    }

    /// Stores `locators`, and rebuilds the index if it holds a secret that only they reveal.
    pub(super) fn add_secret_locators(&mut self, locators: &[(String, SecretLocator)]) -> Result<()> {
        self.index.world.store.add_secret_locators(locators)?;
        self.index.world.gate.secret_locators.extend(locators.iter().cloned());
        let ids: HashSet<_> = locators.iter().map(|(id, _)| id).collect();
        let is_outdated = {
            let reader = self.index.reader();
            let mut entries = self.index.snapshot.entries().filter(|entry| ids.contains(&entry.summary.id));
            entries.any(|entry| {
                let session = reader.read(&entry, Detail::Prose, Secrets::Mask, &mut Vec::new());
                session.is_ok_and(|session| session.secrets().list_lengths() != entry.summary.secret_lengths)
            })
        };
        if is_outdated {
            let problems = self.index.rebuild()?;
            self.note(problems);
        }
        Ok(())
    }

    /// Returns locators for the secrets of the session `original_id` that `derived` repeats without identifying them.
    ///
    /// `derived` must have been read with [`Detail::Full`].
    pub(super) fn locate_inherited_secrets(
        &mut self,
        original_id: &str,
        derived: Session,
    ) -> Result<Vec<(String, SecretLocator)>> {
        let original = self.read(original_id, Detail::Prose, Secrets::Mask)?;
        let gate = &self.index.world.gate;
        let derived = gate.admit_with(derived, Secrets::Mask, Detail::Prose, original.secrets());
        Ok(derived.map(|session| gate.list_new_locators(&session)).unwrap_or_default())
    }
}
