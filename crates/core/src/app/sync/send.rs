//! Sending what the store lacks, and deleting from it what must go.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::{Rethread, packer_of};
use crate::bundle::{self, Bundle};
use crate::error::{Error, Result};
use crate::index::snapshot::Entry;
use crate::progress::Progress;
use crate::sync::{Ledger, Manifest, ProjectFinder, Published, Synced};

/// What may not be in the store.
struct Bans<'a> {
    app: &'a Rethread,
    erased: HashSet<String>,
    excluded: HashSet<&'a str>,
}

impl Bans<'_> {
    /// It is erased, or holds a turn that has been redacted since it was sent.
    fn is_void(&self, session: &Published) -> bool {
        let rules = self.app.index.world.gate.redactions.fingerprint(&session.id, session.parent.as_ref());
        let is_copy_of_erased = session.machine.is_some() && self.erased.contains(session.stem());
        let is_erased = [&session.id].into_iter().chain(&session.started_by).any(|id| self.erased.contains(id));
        is_erased || is_copy_of_erased || session.rules != rules
    }

    fn excludes_id(&self, id: &str) -> bool {
        self.excluded.contains(id) || self.app.index.world.gate.excludes_id(id)
    }

    fn excludes(&self, session: &Published) -> bool {
        [&session.id].into_iter().chain(&session.started_by).any(|id| self.excludes_id(id))
            || session.dir.as_ref().is_some_and(|dir| self.app.index.world.gate.excludes_dir(dir))
    }
}

impl Rethread {
    /// Objects go up before the manifest that names them, and are deleted only after it.
    pub(super) fn send(&self, ledger: &mut Ledger<'_>, damaged: BTreeSet<String>, synced: &mut Synced) -> Result<()> {
        let excluded = self.index.snapshot.catalogue.excluded_ids();
        let bans = Bans { app: self, erased: self.index.world.store.erased()?, excluded };
        let (mut sessions, mut withdrawn) = (BTreeMap::new(), ledger.own.withdrawn.clone());
        let (store, replaced) = (&self.index.world.store, self.index.world.store.replaced()?);
        let former_ids = Vec::from_iter(store.machine_ids()?.into_iter().filter(|id| *id != ledger.id));
        let former = ledger.offered().filter(|(machine, _, it)| former_ids.contains(machine) && bans.excludes(it));
        // Only once: where the other home is still in use, it sends the session again.
        for (.., session) in former.filter(|(.., it)| !ledger.own.withdrawn.contains(&it.id)) {
            ledger.remote.delete(&session.object)?;
            withdrawn.insert(session.id.clone());
        }
        let key = |session: &Published| (session.agent.clone(), session.id.clone());
        // One that is no longer listed here stays, since it may be the last copy.
        for session in ledger.own.sessions.iter().filter(|it| !bans.erased.contains(&it.id)) {
            let is_recalled = || ledger.others.iter().any(|(_, its)| its.withdrawn.contains(session.stem()));
            if bans.excludes(session) || replaced.contains(&session.id) || (session.machine.is_some() && is_recalled())
            {
                withdrawn.insert(session.id.clone());
            } else if !bans.is_void(session) && ledger.objects.contains(&session.object) {
                sessions.insert(key(session), session.clone());
            }
        }
        let reported: HashSet<_> = ledger.others.iter().flat_map(|(_, manifest)| &manifest.damaged).collect();
        let is_there = |it: &Published| ledger.objects.contains(&it.object) && !reported.contains(&it.object);
        let (there, due): (Vec<_>, Vec<_>) =
            self.sendable(ledger, &bans)?.into_iter().partition(|(_, it)| is_there(it));
        let sent = self.upload(ledger, due, synced)?;
        for session in there.into_iter().map(|(_, session)| session).chain(sent) {
            withdrawn.remove(&session.id);
            sessions.insert(key(&session), session);
        }
        let (machine, sessions) = (synced.machine.clone(), sessions.into_values().collect());
        let manifest = Manifest { machine, former_ids, sessions, withdrawn, damaged, ..Manifest::default() };
        let manifest = self.with_decisions(manifest, ledger, &bans)?;
        ledger.publish(manifest, store)?;
        store.forget_replaced()?;
        self.sweep(ledger, &bans)
    }

    /// The listed sessions, but for those that the store has from another machine.
    fn sendable<'a>(&'a self, ledger: &Ledger<'_>, bans: &Bans<'_>) -> Result<Vec<(Entry<'a>, Published)>> {
        let world = &self.index.world;
        let (arrivals, finder) = (world.store.arrivals()?, ProjectFinder::new(world)?);
        let stems: HashMap<_, _> = world.store.branches()?.into_iter().map(|it| (it.session, it.stem)).collect();
        let valid = || ledger.offered().map(|(.., session)| session).filter(|it| !bans.is_void(it));
        let revisions: HashSet<_> = valid().map(|it| (it.stem(), it.revision)).collect();
        let ids: HashSet<_> = valid().map(|it| &it.id).collect();
        let own: HashSet<_> = ledger.own.sessions.iter().map(|it| &it.id).collect();
        let describe = |entry: Entry<'a>| {
            let (summary, arrival) =
                (entry.summary, arrivals.get(&entry.summary.id).filter(|_| entry.machine().is_some()));
            let parent = entry.parent().filter(|_| !summary.is_subagent());
            let mut published = Published {
                object: String::new(),
                agent: entry.agent.name().to_owned(),
                id: summary.id.clone(),
                machine: arrival.map(|arrival| arrival.machine.clone()),
                revision: summary.revision,
                updated_at: summary.updated_at,
                rules: world.gate.redactions.fingerprint(&summary.id, parent),
                dir: summary.dir.clone(),
                project: match arrival {
                    Some(arrival) => arrival.project.clone(),
                    None => summary.dir.as_ref().map(|dir| finder.describe(dir)).unwrap_or_default(),
                },
                started_by: entry.parent().filter(|_| summary.is_subagent()).cloned(),
                parent: parent.cloned(),
                branch_of: stems.get(&summary.id).cloned(),
            };
            let is_covered = match arrival {
                // We pass a copy on when its own machine's object had to go, as after a redaction.
                Some(arrival) => ids.contains(&arrival.source.session) || !ledger.unreadable.is_empty(),
                None => revisions.contains(&(published.stem(), published.revision)) && !own.contains(&summary.id),
            };
            let Published { agent, revision, updated_at, rules, dir, .. } = &published;
            let dir = dir.as_ref().map(|dir| dir.to_string_lossy()).unwrap_or_default();
            let version = format!("{agent} {revision} {updated_at} {rules} {dir} {}", summary.name);
            published.object = ledger.object_name(&summary.id, &version);
            (!is_covered && !bans.is_void(&published)).then_some((entry, published))
        };
        let listed = self.index.snapshot.entries().filter(|entry| entry.shelf.state.present && !entry.summary.is_empty);
        Ok(listed.filter_map(describe).collect())
    }

    /// Returns those that were sent.
    fn upload(
        &self,
        ledger: &Ledger<'_>,
        due: Vec<(Entry<'_>, Published)>,
        synced: &mut Synced,
    ) -> Result<Vec<Published>> {
        if due.is_empty() {
            return Ok(Vec::new());
        }
        let (packers, done, total) = (self.packers(), AtomicUsize::new(0), due.len());
        let pack = |entry: &Entry<'_>| -> Result<Option<Vec<u8>>> {
            let packed = packer_of(&packers, entry.agent.name()).map(|packer| packer.cleared(entry)).transpose()?;
            let bundle = packed.flatten().map(|packed| Bundle::new(entry.agent, vec![packed], self.now()));
            let content = bundle.map(|bundle| bundle::compressed(|out| bundle.write(out))).transpose();
            content.map_err(|error| Error::Sync(error.to_string()))
        };
        let upload = |(entry, published): (Entry<'_>, Published)| {
            (self.index.world.observer)(Progress::Sending { done: done.fetch_add(1, Ordering::Relaxed), total });
            Ok(match pack(&entry) {
                Ok(Some(content)) => ledger.remote.put(&published.object, &content).map(|()| Ok(Some(published)))?,
                Ok(None) => Ok(None),
                Err(error) => Err(format!("session {} was not sent: {error}", entry.short_id())),
            })
        };
        let mut sent = Vec::new();
        for outcome in due.into_par_iter().with_max_len(1).map(upload).collect::<Result<Vec<_>>>()? {
            match outcome {
                Ok(published) => sent.extend(published),
                Err(skipped) => synced.skipped.push(skipped),
            }
        }
        synced.sent = sent.len();
        Ok(sent)
    }

    /// Adds the tombstones, redactions and labels, but none that would tell of a session which never left.
    fn with_decisions(&self, manifest: Manifest, ledger: &Ledger<'_>, bans: &Bans<'_>) -> Result<Manifest> {
        let store = &self.index.world.store;
        let published: Vec<_> = ledger.offered().map(|(.., session)| session).chain(&manifest.sessions).collect();
        let named: HashSet<_> = published.iter().flat_map(|it| [&it.id].into_iter().chain(&it.parent)).collect();
        let (mut redactions, mut labels) = (store.redactions()?, store.labels()?);
        redactions.retain(|(id, _)| named.contains(id) || !bans.excludes_id(id));
        let listed: HashSet<_> = self.index.snapshot.entries().map(|entry| &entry.summary.id).collect();
        labels.retain(|it| {
            (listed.contains(&it.session) || named.contains(&it.session))
                && !(bans.erased.contains(&it.session) || bans.excludes_id(&it.session))
        });
        let mut secret_locators = store.list_secret_locators()?;
        secret_locators.retain(|(id, _)| named.contains(id) && !(bans.erased.contains(id) || bans.excludes_id(id)));
        Ok(Manifest { tombstones: store.tombstones()?, redactions, labels, secret_locators, ..manifest })
    }

    /// Deletes our own objects that are outdated, and any machine's that hold what was erased or redacted.
    fn sweep(&self, ledger: &Ledger<'_>, bans: &Bans<'_>) -> Result<()> {
        let forgotten = bans.erased.iter().chain(self.index.world.gate.redactions.sessions());
        let forgotten: HashSet<_> = forgotten.map(|id| ledger.remote.disguise(id)).collect();
        ledger.delete_partial_uploads(&forgotten)?;
        let published: HashMap<_, _> = ledger.published().map(|it| (&it.object, it)).collect();
        let must_go = |&(object, is_own, session): &(&String, bool, &str)| match published.get(object) {
            Some(published) => bans.is_void(published),
            // It is outdated, or a run that was interrupted left it.
            None => is_own || forgotten.contains(session),
        };
        let doomed: Vec<_> = ledger.sessions().filter(must_go).collect();
        doomed.into_par_iter().try_for_each(|(object, ..)| ledger.remote.delete(object))
    }
}
