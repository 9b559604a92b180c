//! Packing listed sessions, from several threads at once.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use super::Rethread;
use super::change::NO_PROBE;
use crate::agents::carrier::Packing;
use crate::agents::upkeep::{Scene, Stored};
use crate::agents::{Agent, Place};
use crate::bundle::{Bundle, Packed};
use crate::error::{Error, Result};
use crate::index::snapshot::Entry;
use crate::processes::Processes;

/// For the sessions of one agent.
pub(super) struct Packer<'a> {
    app: &'a Rethread,
    pub agent: &'static dyn Agent,
    processes: Processes,
    sessions: Vec<Stored>,
    places: Vec<Place>,
    packings: Mutex<HashMap<Place, Arc<Packing>>>,
}

impl<'a> Packer<'a> {
    pub fn new(app: &'a Rethread, agent: &'static dyn Agent) -> Self {
        let processes = Processes::default();
        let (sessions, places) =
            app.in_scene(agent, NO_PROBE, &processes, |scene| (scene.sessions.to_vec(), scene.places.to_vec()));
        Self { app, agent, processes, sessions, places, packings: Mutex::default() }
    }

    pub fn scene(&self) -> Scene<'_> {
        let Self { app, processes, sessions, places, .. } = self;
        Scene { roots: app.roots(), now: app.now(), probe: NO_PROBE, processes, sessions, places }
    }

    /// From its agent or from our copy, redacted turns included.
    pub fn exact(&self, entry: &Entry<'_>) -> Result<Packed> {
        let Entry { shelf, record, .. } = entry;
        if shelf.is_kept() {
            return Ok(Bundle::load(&shelf.place.path.join(&record.key))?.sessions.remove(0));
        } else if !shelf.is_live() {
            return Err(Error::Vanished { id: entry.short_id().to_owned(), place: shelf.place.path.clone() });
        }
        self.pack_stored(&entry.stored())
    }

    /// Packs one of the agent's own copies, redacted turns included.
    pub fn pack_stored(&self, stored: &Stored) -> Result<Packed> {
        let native = self.packing(&stored.place)?(stored)?;
        Ok(Packed::of(native, stored.dir.clone(), stored.parent.as_ref(), &stored.place.path))
    }

    fn packing(&self, place: &Place) -> Result<Arc<Packing>> {
        let mut packings = self.packings.lock().unwrap_or_else(PoisonError::into_inner);
        if !packings.contains_key(place) {
            packings.insert(place.clone(), self.agent.carrier().packing(place)?.into());
        }
        Ok(packings[place].clone())
    }

    /// `None` if all of it is redacted.
    pub fn cleared(&self, entry: &Entry<'_>) -> Result<Option<Packed>> {
        self.without_redacted(self.exact(entry)?)
    }

    pub fn without_redacted(&self, packed: Packed) -> Result<Option<Packed>> {
        self.app.index.world.gate.without_redacted(self.agent, packed, &self.scene())
    }
}
