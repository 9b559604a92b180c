//! All that the store adds to a session, in the one form that the index takes.

use foldhash::HashMap;

use super::topics::Enriched;
use super::{Store, tag_key};
use crate::error::Result;

/// As it was stored: not masked yet.
#[derive(Debug, Clone, Default, Hash)]
pub struct Additions {
    /// Shown in place of the agent's title.
    pub name: Option<String>,
    pub tags: Vec<String>,
    pub enriched: Option<Enriched>,
    /// The session that we wrote it from.
    pub original: Option<String>,
    /// The name of the machine that our copy of it came from.
    pub machine: Option<String>,
}

impl Additions {
    /// What a search should find the session by.
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        let enriched = self.enriched.iter().flat_map(|it| it.tags.iter().chain([&it.summary]).chain(&it.captions));
        self.name.iter().chain(&self.tags).chain(enriched)
    }
}

impl Store {
    /// By session id. The user's own name and tags are added last, so that they win.
    pub fn additions(&self) -> Result<HashMap<String, Additions>> {
        let mut all = HashMap::<String, Additions>::default();
        for (session, enriched) in self.all_enriched()? {
            let name = Some(enriched.name.clone());
            all.insert(session, Additions { name, enriched: Some(enriched), ..Additions::default() });
        }
        for (session, key) in self.decided_tags()? {
            if let Some(enriched) = all.get_mut(&session).and_then(|additions| additions.enriched.as_mut()) {
                enriched.tags.retain(|tag| tag_key(tag) != key);
            }
        }
        for (session, name) in self.names()? {
            all.entry(session).or_default().name = Some(name);
        }
        for (session, tag) in self.tags()? {
            all.entry(session).or_default().tags.push(tag);
        }
        for (session, arrival) in self.arrivals()? {
            let additions = all.entry(session).or_default();
            (additions.machine, additions.original) = (Some(arrival.machine), arrival.parent);
        }
        for (session, original) in self.originals()? {
            all.entry(session).or_default().original = Some(original);
        }
        Ok(all)
    }
}
