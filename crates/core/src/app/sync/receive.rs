//! Fetching what other machines have sent, as kept copies.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::{HashMap, HashSet};
use rayon::ThreadPool;
use rayon::prelude::*;

use super::Rethread;
use super::landing::{Incoming, Landed, Landing, Outcome};
use crate::bundle::BundleStore;
use crate::error::Result;
use crate::progress::Progress;
use crate::store::{Arrival, Source};
use crate::sync::{Ledger, ProjectFinder, Synced};

/// A run that is killed fetches at most this many again.
const BATCH: usize = 64;

impl Rethread {
    /// Returns the objects that are damaged.
    pub(super) fn receive(
        &mut self,
        ledger: &Ledger<'_>,
        pool: &ThreadPool,
        synced: &mut Synced,
    ) -> Result<BTreeSet<String>> {
        let (mut waiting, mut damaged, mut branched) = (self.wanted(ledger)?, BTreeSet::new(), Vec::new());
        let (done, total) = (AtomicUsize::new(0), waiting.len());
        while !waiting.is_empty() {
            // Two machines' versions of one conversation are compared in turn, each with what is here by then.
            let mut stems = HashSet::default();
            let round: Vec<_> = waiting.extract_if(.., |it| stems.insert(it.published.stem())).collect();
            let (landing, store) = (Landing::new(self, ledger)?, &self.index.world.store);
            for batch in round.chunks(BATCH) {
                let fetch = |incoming| {
                    (self.index.world.observer)(Progress::Receiving {
                        done: done.fetch_add(1, Ordering::Relaxed),
                        total,
                    });
                    landing.fetch(incoming)
                };
                let outcomes: Vec<_> = pool.install(|| batch.par_iter().map(fetch).collect::<Result<_>>())?;
                let (mut landed, mut settled) = (Vec::new(), Vec::new());
                for (incoming, outcome) in batch.iter().zip(outcomes) {
                    let (object, machine) = (&incoming.published.object, &incoming.arrival.machine);
                    match outcome {
                        Outcome::Later => continue,
                        Outcome::NothingNew => {}
                        Outcome::Landed(new) => landed.push(*new),
                        Outcome::Failed { cause, is_damaged } => {
                            damaged.extend(is_damaged.then(|| object.clone()));
                            synced.skipped.push(format!("session {} of {machine}: {cause}", incoming.published.id));
                            continue;
                        }
                    }
                    settled.push(object);
                }
                pool.install(|| self.keep_landed(&landed))?;
                store.update_received(&settled, &[])?;
                synced.received += landed.len();
                branched.extend(landed.into_iter().filter(|it| it.is_new_branch).map(|it| (it.id, it.arrival)));
            }
            drop(landing);
            (self.index.world.observer)(Progress::Finished);
            self.refresh()?;
        }
        self.receive_labels(ledger, &branched, synced)?;
        Ok(damaged)
    }

    /// Newest first. It decides from the manifests alone, and notes which objects are of no use.
    fn wanted<'a>(&self, ledger: &'a Ledger<'_>) -> Result<Vec<Incoming<'a>>> {
        let world = &self.index.world;
        let (received, erased, branches) = (world.store.received()?, world.store.erased()?, world.store.branches()?);
        let trash = self.bundle_store().list_where(|state| state.is_in_trash() && !state.is_version());
        let trashed: HashSet<_> = trash.into_iter().map(|file| file.id_hash).collect();
        let excluded = self.index.snapshot.catalogue.excluded_ids();
        let is_refused = |id: &String| {
            erased.contains(id)
                || excluded.contains(id.as_str())
                || world.gate.excludes_id(id)
                || trashed.contains(&BundleStore::hash_id(id))
        };
        let live = self.index.snapshot.entries().filter(|entry| !entry.shelf.is_kept());
        let live: HashSet<_> = live.map(|entry| (&entry.summary.id, entry.summary.revision)).collect();
        let (finder, mut folders) = (ProjectFinder::new(world)?, HashMap::default());
        let (mut wanted, mut known) = (Vec::new(), Vec::new());
        for (machine_id, manifest, published) in ledger.offered().filter(|(.., it)| !received.contains(&it.object)) {
            let source = Source { machine_id: machine_id.clone(), session: published.id.clone() };
            let own_ids = branches.iter().filter(|branch| branch.source == source).map(|branch| &branch.session);
            if own_ids.chain([&published.id]).chain(&published.started_by).any(is_refused) {
                continue;
            } else if live.contains(&(&published.id, published.revision)) {
                known.push(&published.object);
                continue;
            }
            let project = &published.project;
            let dir = published.dir.as_ref().map(|dir| {
                let here = || finder.find(project, dir).unwrap_or_else(|| finder.stand_in(project, dir));
                folders.entry((dir, project)).or_insert_with(here).clone()
            });
            let expected = published.dir.as_ref().map(|dir| finder.expected(project, dir));
            if !dir.iter().chain(&expected).any(|dir| world.gate.excludes_dir(dir)) {
                let machine = published.machine.as_ref().unwrap_or(&manifest.machine).clone();
                let arrival = Arrival { source, machine, project: project.clone(), parent: published.parent.clone() };
                wanted.push(Incoming { published, arrival, dir });
            }
        }
        world.store.update_received(&known, &Vec::from_iter(received.difference(&ledger.objects)))?;
        wanted.sort_by_key(|it| Reverse(it.published.updated_at));
        Ok(wanted)
    }

    /// Each one's origin is noted first, and the copy that it replaces goes last.
    fn keep_landed(&self, landed: &[Landed]) -> Result<()> {
        if landed.is_empty() {
            return Ok(());
        }
        let arrivals: Vec<_> = landed.iter().map(|it| (&*it.id, it.stem.as_deref(), &it.arrival)).collect();
        self.index.world.store.add_arrivals(&arrivals)?;
        landed.par_iter().try_for_each(|Landed { bundle, updated_at, replaces, .. }| {
            self.bundle_store().write(bundle, *updated_at)?;
            replaces.iter().filter(|old| old.path != bundle.path).try_for_each(|old| old.delete())
        })
    }

    fn receive_labels(
        &mut self,
        ledger: &Ledger<'_>,
        branched: &[(String, Arrival)],
        synced: &mut Synced,
    ) -> Result<()> {
        let store = &self.index.world.store;
        let (erased, ids) = (store.erased()?, self.index.snapshot.entries().map(|entry| &entry.summary.id));
        let listed: HashSet<_> = ids.filter(|id| !erased.contains(*id)).collect();
        let before = store.stamp()?;
        store.merge_labels(ledger.manifests().flat_map(|it| &it.labels).filter(|it| listed.contains(&it.session)))?;
        for (id, Arrival { source, machine, .. }) in branched {
            store.copy_labels(&source.session, id)?;
            let short = |id: &String| self.find(id).map_or_else(|_| id.clone(), |listed| listed.id);
            let (old, new) = (short(&source.session), short(id));
            synced.notes.push(format!("Session {old} went on differently on {machine}. That branch is {new} here."));
        }
        if store.stamp()? == before { Ok(()) } else { self.refresh() }
    }
}
