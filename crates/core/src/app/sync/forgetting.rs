//! Applying other machines' tombstones, redactions and exclusions to our own copies.

use foldhash::{HashMap, HashSet};

use super::Rethread;
use crate::app::erasure::Erasure;
use crate::bundle::REMOTE_FINGERPRINT;
use crate::change::Mentions;
use crate::erasure::EraseReason;
use crate::error::Result;
use crate::privacy::{Redaction, Redactions};
use crate::store::{Source, Tombstone};
use crate::sync::{Ledger, Synced};

impl Rethread {
    pub(super) fn follow_forgetting(&mut self, ledger: &Ledger<'_>, synced: &mut Synced) -> Result<()> {
        self.follow_erasures(ledger, synced)?;
        self.import_secret_locators(ledger.manifests().flat_map(|manifest| &manifest.secret_locators))?;
        let rules = self.unknown_rules(ledger)?;
        if !rules.is_empty() {
            let mut new = Redactions::default();
            new.extend(rules.iter().cloned());
            synced.forgotten += new.sessions().filter(|id| self.entry(id).is_ok()).count();
            let prompts = self.redacted_prompts(&new);
            self.add_redactions(&rules, Mentions::of(prompts.iter().map(String::as_str)))?;
        }
        Ok(())
    }

    fn follow_erasures(&mut self, ledger: &Ledger<'_>, synced: &mut Synced) -> Result<()> {
        let store = self.index.world.store.clone();
        let own = store.tombstones()?;
        let news = newer_tombstones(&own, ledger.manifests().flat_map(|manifest| &manifest.tombstones));
        let erased: HashSet<_> = news.iter().filter(|it| it.is_erased).map(|it| it.session.clone()).collect();
        let mut ids = self.withdrawn_copies(ledger)?;
        // One of those may have replaced a shorter copy from a third machine, which is then due again.
        let others = ledger.offered().filter(|(.., it)| ids.contains(&it.id)).map(|(.., it)| &it.object);
        store.update_received(&[], &Vec::from_iter(others))?;
        ids.extend(self.kept_branches(&erased)?.iter().map(|branch| branch.summary.id.clone()));
        // The machine that erased a chat may not have known all of its runs.
        let chats = self.index.snapshot.entries().filter(|entry| erased.contains(&entry.summary.id));
        let runs = chats.flat_map(|chat| self.with_runs(chat).into_iter().skip(1));
        let runs: Vec<_> = runs.map(|run| run.summary.id.clone()).filter(|id| !erased.contains(id)).collect();
        ids.extend(erased.into_iter().chain(runs.iter().cloned()));
        if !ids.is_empty() {
            for entry in self.index.snapshot.entries().filter(|entry| ids.contains(&entry.summary.id)) {
                match entry.shelf.is_kept() {
                    true => synced.forgotten += 1,
                    false if entry.summary.is_subagent() => {}
                    false => synced.notes.push(format!(
                        "Session {0} was erased on another machine. {1} still has it here; `delete {0} --permanent` \
                         erases that too.",
                        entry.short_id(),
                        entry.agent.title()
                    )),
                }
            }
            self.erase_local_data(&Erasure::of_sessions(EraseReason::RemoteTombstone, &ids))?;
            self.refresh()?;
        }
        // They come last, so that a run that is killed before this erases again.
        if news.is_empty() {
            return Ok(());
        }
        store.set_erased(runs.iter(), true, self.now()).and_then(|()| store.put_tombstones(&news))
    }

    /// Our copies of sessions that were withdrawn by the machine that sent them.
    fn withdrawn_copies(&self, ledger: &Ledger<'_>) -> Result<HashSet<String>> {
        let mut arrivals = self.index.world.store.arrivals()?;
        arrivals.retain(|id, arrival| {
            let Source { machine_id, session } = &arrival.source;
            let is_offered = || ledger.offered().any(|(id, _, it)| id == machine_id && it.id == *session);
            let mut recalling = ledger.others.iter().filter(|(_, manifest)| manifest.withdrawn.contains(session));
            recalling.any(|(id, its)| id == machine_id || (its.former_ids.contains(machine_id) && !is_offered()))
                && self.entry(id).map_or_else(|_| !self.has_own_bundle(id), |entry| entry.machine().is_some())
        });
        Ok(arrivals.into_keys().collect())
    }

    /// Returns whether the session `id` has a bundle that was made here, and so may have turns that no other machine has.
    fn has_own_bundle(&self, id: &String) -> bool {
        self.bundle_store()
            .list_for_ids([id])
            .iter()
            .any(|file| !file.state.is_version() && file.fingerprint != REMOTE_FINGERPRINT)
    }

    /// A turn that is redacted in one branch of a conversation goes from all of them.
    fn unknown_rules(&self, ledger: &Ledger<'_>) -> Result<Vec<(String, Redaction)>> {
        let store = &self.index.world.store;
        let (own, branches) = (store.redactions()?, store.branches()?);
        let theirs = ledger.published().filter_map(|it| Some((&it.id, it.branch_of.as_ref()?)));
        let stems: HashMap<_, _> = theirs.chain(branches.iter().map(|it| (&it.session, &it.stem))).collect();
        let (mut seen, mut unknown) = (own.iter().cloned().collect::<HashSet<_>>(), Vec::new());
        for (id, rule) in own.iter().chain(ledger.manifests().flat_map(|manifest| &manifest.redactions)) {
            let stem = stems.get(id).copied().unwrap_or(id);
            let family = stems.iter().filter(|(_, its)| **its == stem).map(|(branch, _)| *branch).chain([stem]);
            unknown.extend(family.map(|id| (id.clone(), rule.clone())).filter(|rule| seen.insert(rule.clone())));
        }
        Ok(unknown)
    }
}

/// The later one wins, and at a tie the erasure.
fn newer_tombstones<'a>(own: &[Tombstone], theirs: impl Iterator<Item = &'a Tombstone>) -> Vec<&'a Tombstone> {
    let rank = |it: &Tombstone| (it.changed_ms, it.is_erased);
    let own: HashMap<_, _> = own.iter().map(|it| (&it.session, rank(it))).collect();
    let mut newer: Vec<_> = theirs.filter(|it| own.get(&it.session).is_none_or(|own| *own < rank(it))).collect();
    newer.sort_by_key(|it| (&it.session, std::cmp::Reverse(rank(it))));
    newer.dedup_by_key(|it| &it.session);
    newer
}
