//! Carrying Codex's threads. What its databases hold of one is derived from the rollouts, and Codex makes it again.

use std::path::Path;

use uuid::Uuid;

use super::listing::Listing;
use super::model::{read_default_provider, read_session_model};
use super::site::Site;
use super::thread::Thread;
use super::{Codex, LAYOUT, active_home, outline, state, write};
use crate::agents::Place;
use crate::agents::carrier::{Carrier, Draft, Made, Packing, SessionModel};
use crate::agents::compose;
use crate::agents::native::Native;
use crate::agents::upkeep::{Scene, Stored};
use crate::change::{ChangeError, Plan, Result};
use crate::session::{Detail, Session, Turn};

mod install;
mod turns;

/// A fork has, of the thread that it came from, only the lines that it inherited.
fn pack(stored: &Stored, site: &Site, names: &state::Names) -> Result<Native> {
    let thread = Thread::load(&site.listing, &stored.key, Detail::Prose, &mut Vec::new())?;
    let own = site.listing.thread_of(&stored.key).iter().map(|segment| (segment, i64::MAX));
    let inherited = thread.branch_files().filter(|(segment, _)| segment.thread() != thread.tip().thread());
    let mut native = Native::new(&stored.id, LAYOUT, stored.key.clone());
    for (segment, cut) in own.chain(inherited) {
        let mut content = content(&site.listing.path(segment))?;
        content.truncate(turns::bytes_before(&content, cut));
        native = native.with(&segment.key, content, segment.stamp.modified);
    }
    Ok(named(native, names.get(&stored.id).map(String::as_str), stored.updated_at))
}

impl Carrier for Codex {
    fn packing(&self, place: &Place) -> Result<Packing> {
        let site = Site::at(place)?;
        let names = state::names(site.root(), &site.databases, &mut Vec::new());
        Ok(Box::new(move |stored| pack(stored, &site, &names)))
    }

    fn extract(&self, source: &Native, chosen: &[usize], draft: Draft<'_>, scene: &Scene<'_>) -> Result<Made> {
        let all = source.read(self, Detail::Full, &scene.roots.scratch_dir())?.transcript.turns;
        let session = drafted(compose::chosen(&all, chosen)?, draft, scene);
        let by_turn = with_listing(source, scene, |listing| turns::records(listing, &source.key))?;
        // Where prompts have no events, the records of one turn cannot be told from the next's.
        let own = (by_turn.len() == all.len()).then(|| compose::chosen(&by_turn, chosen)).transpose()?;
        Ok(made(
            &session,
            write::rollout(&session, own.map(|turns| turns.concat()), read_session_model(source).as_ref()),
        ))
    }

    fn compose(&self, session: &Session, source: Option<&Native>, draft: Draft<'_>, scene: &Scene<'_>) -> Result<Made> {
        let session = drafted(session.transcript.turns.clone(), draft, scene);
        let model = match source {
            Some(source) => read_session_model(source),
            None => Some(SessionModel {
                provider: read_default_provider(&active_home(scene.roots)),
                model: None,
                variant: None,
            }),
        };
        Ok(made(&session, write::rollout(&session, None, model.as_ref())))
    }

    fn install(&self, sessions: &[(&Native, &Path)], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        sessions.iter().try_for_each(|(native, dir)| install::thread(native, dir, scene, plan.begin()))
    }

    fn history_characters(&self) -> usize {
        450_000
    }
}

fn content(path: &Path) -> Result<Vec<u8>> {
    let read = |file| if outline::is_packed(path) { zstd::decode_all(file) } else { std::fs::read(path) };
    read(crate::read::files::open(path)?).map_err(|error| ChangeError::failed(path, error))
}

fn with_listing<T>(native: &Native, scene: &Scene<'_>, work: impl FnOnce(&Listing) -> Result<T>) -> Result<T> {
    native.laid_out(&scene.roots.scratch_dir(), |place| work(&Listing::of(&place.path, &mut Vec::new())?))
}

/// Codex orders threads by their ids, which begin with their time.
fn drafted(turns: Vec<Turn>, draft: Draft<'_>, scene: &Scene<'_>) -> Session {
    let random = Uuid::new_v4().into_bytes().last_chunk().copied().unwrap_or_default();
    let id = uuid::Builder::from_unix_timestamp_millis(scene.now.as_millisecond().unsigned_abs(), &random)
        .into_uuid()
        .to_string();
    compose::drafted(turns, Draft { id: draft.id.or(Some(&id)), ..draft }, scene.now)
}

fn made(session: &Session, rollout: String) -> Made {
    let key = write::key(session);
    let native = Native::new(&session.id, LAYOUT, key.clone()).with(key, rollout, session.updated_at);
    Made { native: named(native, session.title.as_deref(), session.updated_at), notes: Vec::new() }
}

fn named(native: Native, name: Option<&str>, at: jiff::Timestamp) -> Native {
    let Some(name) = name else { return native };
    let naming = write::naming(&native.id, name, at);
    native.with(state::NAME_INDEX, naming, at)
}
