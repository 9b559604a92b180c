//! Deciding what a session from another machine becomes here: nothing new, a kept copy, or a branch.

use std::path::PathBuf;

use foldhash::HashMap;
use jiff::Timestamp;

use super::{Rethread, packer_of};
use crate::agents::carrier::Draft;
use crate::agents::upkeep::Scene;
use crate::app::bundles::starts;
use crate::app::packer::Packer;
use crate::bundle::{self, Bundle, BundleFile, BundleState, BundleStore, EncodedBundle, Packed, REMOTE_FINGERPRINT};
use crate::error::{Error, Result};
use crate::index::SessionReader;
use crate::index::catalogue::Summary;
use crate::index::snapshot::Entry;
use crate::privacy::{Cleared, Secrets};
use crate::session::{Detail, Turn};
use crate::store::Arrival;
use crate::sync::{Ledger, Published};

pub struct Incoming<'a> {
    pub published: &'a Published,
    pub arrival: Arrival,
    /// Its folder on this machine.
    pub dir: Option<PathBuf>,
}

pub enum Outcome {
    NothingNew,
    /// Its object is gone, or what it must be compared with is on a drive that is away.
    Later,
    Landed(Box<Landed>),
    Failed {
        cause: Error,
        is_damaged: bool,
    },
}

/// A kept copy that is ready to be written.
pub struct Landed {
    pub id: String,
    /// Of a branch.
    pub stem: Option<String>,
    pub is_new_branch: bool,
    pub arrival: Arrival,
    pub bundle: EncodedBundle,
    pub updated_at: Timestamp,
    pub replaces: Option<BundleFile>,
}

enum Spot<'a> {
    /// Under its own id.
    Free,
    Over(Entry<'a>),
    NewBranch,
}

pub struct Landing<'a> {
    app: &'a Rethread,
    ledger: &'a Ledger<'a>,
    packers: Vec<Packer<'a>>,
    reader: SessionReader<'a>,
    arrivals: HashMap<String, Arrival>,
    /// The listed sessions, by their stem.
    families: HashMap<String, Vec<Entry<'a>>>,
    /// By their id hash.
    kept: HashMap<String, BundleFile>,
}

impl<'a> Landing<'a> {
    pub fn new(app: &'a Rethread, ledger: &'a Ledger<'a>) -> Result<Self> {
        let (store, packers) = (&app.index.world.store, Vec::from(app.packers()));
        let stems: HashMap<_, _> = store.branches()?.into_iter().map(|it| (it.session, it.stem)).collect();
        let mut families = HashMap::<_, Vec<_>>::default();
        for entry in app.index.snapshot.entries() {
            families.entry(stems.get(&entry.summary.id).unwrap_or(&entry.summary.id).clone()).or_default().push(entry);
        }
        let kept = app.bundle_store().list_where(|state| state == BundleState::OnlyCopy);
        let kept = kept.into_iter().map(|file| (file.id_hash.clone(), file)).collect();
        Ok(Self { app, ledger, packers, reader: app.index.reader(), arrivals: store.arrivals()?, families, kept })
    }

    /// Fails only if the store does.
    pub fn fetch(&self, incoming: &Incoming<'_>) -> Result<Outcome> {
        let Published { object, id, agent, .. } = incoming.published;
        let parse = |content: &[u8], name: &_| match Bundle::from_bytes(content, name)? {
            mut bundle if bundle.agent == *agent && bundle.sessions[0].native.id == *id => {
                Ok(bundle.sessions.remove(0))
            }
            _ => Err(bundle::unusable(name, "it holds another session")),
        };
        Ok(match self.ledger.remote.get(object)?.parsed(object, parse) {
            Ok(Some(packed)) => {
                self.land(packed, incoming).unwrap_or_else(|cause| Outcome::Failed { cause, is_damaged: false })
            }
            Ok(None) => Outcome::Later,
            Err(cause) => Outcome::Failed { is_damaged: !matches!(cause, Error::NewerData(_)), cause },
        })
    }

    fn land(&self, packed: Packed, incoming: &Incoming<'_>) -> Result<Outcome> {
        let Incoming { published, arrival, dir } = incoming;
        let Some(packer) = packer_of(&self.packers, &published.agent) else { return Ok(Outcome::Later) };
        // With no place, nothing here is ever taken for the home that it came from.
        let packed = Packed { dir: dir.clone(), place: PathBuf::new(), ..packed };
        let Some(mut packed) = packer.without_redacted(packed)? else { return Ok(Outcome::NothingNew) };
        let family = self.families.get(published.stem()).into_iter().flatten();
        let family: Vec<_> = family.filter(|entry| entry.agent == packer.agent).copied().collect();
        let (mut replaces, mut is_new_branch) = (None, false);
        if family.iter().any(|entry| !entry.shelf.state.present) {
            return Ok(Outcome::Later);
        } else if !family.is_empty() {
            let session = packed.session(packer.agent, Detail::Prose, &self.app.roots().scratch_dir())?;
            let Some(session) = self.app.index.world.gate.admit(session, Secrets::Show) else {
                return Ok(Outcome::Later);
            };
            let id = match self.spot(&session, arrival, &family)? {
                None => return Ok(Outcome::NothingNew),
                Some(Spot::Free) => Some(&session.id),
                Some(Spot::Over(entry)) => Some(&entry.summary.id),
                Some(Spot::NewBranch) => None,
            };
            (replaces, is_new_branch) =
                (id.and_then(|id| self.kept.get(&BundleStore::hash_id(id))).cloned(), id.is_none());
            if id != Some(&session.id) {
                packed = under_id(id, packed, &session, packer)?;
            }
        }
        // The other machine's log may have been truncated or rewritten.
        let redundant = self.app.keep_versions_with_lost_turns(&Vec::from_iter(&replaces), &mut packed, None)?;
        let replaces = redundant.into_iter().next().cloned();
        let id = packed.native.id.clone();
        let stem = (id != published.stem()).then(|| published.stem().to_owned());
        let arrival = Arrival { parent: stem.clone().or(arrival.parent.clone()), ..arrival.clone() };
        let bundle = Bundle::new(packer.agent, vec![packed], self.app.now());
        let bundle = self.app.bundle_store().encode(&bundle, BundleState::OnlyCopy, REMOTE_FINGERPRINT)?;
        let updated_at = published.updated_at;
        Ok(Outcome::Landed(Box::new(Landed { id, stem, is_new_branch, arrival, bundle, updated_at, replaces })))
    }

    /// `None` if all of its turns are here. Only a copy that arrived is ever replaced: by a longer one, or by its own source.
    fn spot(&self, session: &Cleared, arrival: &Arrival, family: &[Entry<'a>]) -> Result<Option<Spot<'a>>> {
        let (theirs, mut spot) = (turns(session), None);
        for entry in family {
            let here = self.reader.read(entry, Detail::Prose, Secrets::Show, &mut Vec::new())?;
            let ours = turns(&here);
            let is_its_copy = entry.machine().is_some()
                && self.arrivals.get(&entry.summary.id).is_some_and(|own| own.source == arrival.source);
            if starts(&theirs, &ours) && !(is_its_copy && theirs.len() == ours.len()) {
                return Ok(None);
            } else if is_its_copy || (spot.is_none() && entry.machine().is_some() && starts(&ours, &theirs)) {
                spot = Some(Spot::Over(*entry));
            }
        }
        Ok(match spot {
            None if family.iter().all(|entry| entry.summary.id != session.id) => Some(Spot::Free),
            None => (!session.is_subagent() && !theirs.is_empty()).then_some(Spot::NewBranch),
            over => over,
        })
    }
}

fn turns(session: &Cleared) -> Vec<&Turn> {
    session.transcript.turns.iter().filter(|turn| !turn.is_redacted()).collect()
}

/// All of its turns as a session with this id, or with a fresh one.
fn under_id(id: Option<&String>, packed: Packed, session: &Cleared, packer: &Packer<'_>) -> Result<Packed> {
    let scene = Scene { now: session.updated_at, ..packer.scene() };
    let title = crate::privacy::masked(&Summary::of(session).name);
    let dir = packed.dir.as_ref().unwrap_or(&scene.roots.cwd);
    let all = Vec::from_iter(0..session.transcript.turns.len());
    let draft = Draft { id: id.map(String::as_str), title: &title, dir };
    Ok(Packed { native: packer.agent.carrier().extract(&packed.native, &all, draft, &scene)?.native, ..packed })
}
