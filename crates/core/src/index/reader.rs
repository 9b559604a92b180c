//! Reading listed sessions from their agents' stores, through the gate.

use std::sync::{Mutex, OnceLock, PoisonError};

use foldhash::HashMap;

use super::World;
use super::catalogue::{Catalogue, Row, Shelf};
use super::families::{Families, Member, contains_secret};
use super::snapshot::Entry;
use crate::agents::{self, Agent, Place, Source, Store};
use crate::bundle::{KEPT_LAYOUT, KeptStore};
use crate::error::{Error, Result};
use crate::privacy::{Cleared, KnownSecrets, Secrets};
use crate::problem::{Problem, ProblemKind};
use crate::read::files::Stamp;
use crate::roots::Roots;
use crate::session::{Detail, Session};

/// A store that is waited for only once: after it was found locked, each read fails at once.
pub struct PatientOnce {
    store: Box<dyn Store>,
    pub place: Place,
    locked: OnceLock<Problem>,
}

impl PatientOnce {
    pub fn open(agent: &'static dyn Agent, place: Place, roots: &Roots) -> Option<Self> {
        let store = match place.layout.as_str() {
            KEPT_LAYOUT => Box::new(KeptStore { agent, folder: place.path.clone(), scratch: roots.scratch_dir() }),
            _ => agent.store(&place)?,
        };
        Some(Self { store, place, locked: OnceLock::new() })
    }

    pub fn stamps(&self) -> Vec<Stamp> {
        self.store.stamps()
    }

    pub fn list(&self, problems: &mut Vec<Problem>) -> Result<Vec<Source>, Problem> {
        self.store.list(problems)
    }

    pub fn read(&self, key: &str, detail: Detail, problems: &mut Vec<Problem>) -> Result<Option<Session>, Problem> {
        if let Some(problem) = self.locked.get() {
            return Err(problem.clone());
        }
        self.store.read(key, detail, problems).inspect_err(|problem| {
            if problem.kind == ProblemKind::Unreadable && problem.path == self.place.path {
                _ = self.locked.set(problem.clone());
            }
        })
    }
}

/// Keeps the stores open, so make one for a job and then drop it.
pub struct SessionReader<'a> {
    world: &'a World,
    catalogue: &'a Catalogue,
    stores: Vec<(&'a Shelf, PatientOnce)>,
    families: OnceLock<Families<'a>>,
    /// The secrets of the sessions that were read as another's relative.
    secrets_by_row: Mutex<HashMap<Row, KnownSecrets>>,
}

impl<'a> SessionReader<'a> {
    pub(crate) fn new(world: &'a World, catalogue: &'a Catalogue) -> Self {
        let open = |shelf: &'a Shelf| {
            Some((shelf, PatientOnce::open(agents::named(&shelf.agent)?, shelf.place.clone(), &world.roots)?))
        };
        let stores = catalogue.shelves.iter().filter(|shelf| !shelf.records.is_empty()).filter_map(open).collect();
        Self { world, catalogue, stores, families: OnceLock::new(), secrets_by_row: Mutex::default() }
    }

    /// Reads a session through the privacy filter. Masking covers the secrets of its tool output and of its family.
    pub fn read(
        &self,
        entry: &Entry<'_>,
        detail: Detail,
        secrets: Secrets,
        problems: &mut Vec<Problem>,
    ) -> Result<Cleared> {
        let vanished = || Error::Vanished { id: entry.short_id().to_owned(), place: entry.shelf.place.path.clone() };
        let (decoded_detail, inherited) = match secrets {
            Secrets::Mask => (Detail::Full, self.read_family_secrets(entry.row())?),
            Secrets::Show => (detail, KnownSecrets::default()),
        };
        let mut session =
            self.read_unfiltered((entry.shelf, entry.record), decoded_detail, problems)?.ok_or_else(vanished)?;
        session.dir = session.dir.or_else(|| entry.summary.dir.clone());
        self.world.gate.admit_with(session, secrets, detail, &inherited).ok_or_else(vanished)
    }

    /// Returns `None` if the source no longer holds the session that the catalog names.
    pub(super) fn read_unfiltered(
        &self,
        (shelf, record): Member<'_>,
        detail: Detail,
        problems: &mut Vec<Problem>,
    ) -> Result<Option<Session>, Problem> {
        let Some((_, store)) = self.stores.iter().find(|(open, _)| std::ptr::eq(*open, shelf)) else { return Ok(None) };
        let session = match store.read(&record.key, detail, problems) {
            Err(problem) if problem.kind == ProblemKind::Absent => None,
            other => other?,
        };
        Ok(session.filter(|session| record.summary().is_some_and(|summary| summary.id == session.id)))
    }

    /// Returns the secrets that are known from `member` alone, or none if it cannot be read.
    pub(super) fn read_own_secrets(&self, member: Member<'_>) -> KnownSecrets {
        let lock_cache = || self.secrets_by_row.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(secrets) = lock_cache().get(&member.1.row) {
            return secrets.clone();
        }
        let session = self.read_unfiltered(member, Detail::Full, &mut Vec::new()).ok().flatten();
        let session = session
            .and_then(|it| self.world.gate.admit_with(it, Secrets::Mask, Detail::Prose, &KnownSecrets::default()));
        let secrets = session.map(|session| session.secrets().clone()).unwrap_or_default();
        lock_cache().insert(member.1.row, secrets.clone());
        secrets
    }

    /// Returns the secrets of the relatives of the session in `row`. Only those that contain any are read.
    fn read_family_secrets(&self, row: Row) -> Result<KnownSecrets> {
        let families = match self.families.get() {
            Some(families) => families,
            None => {
                let families = Families::load(self.catalogue, &self.world.store)?;
                self.families.get_or_init(|| families)
            }
        };
        let mut secrets = KnownSecrets::default();
        for &(shelf, record) in families.get_members(row) {
            if record.row != row && contains_secret(record) {
                secrets.merge(&self.read_own_secrets((shelf, record)));
            }
        }
        Ok(secrets)
    }
}
