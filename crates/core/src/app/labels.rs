//! The user's own names and tags.

use super::Rethread;
use crate::error::{Error, Result};
use crate::listing::Listed;
use crate::privacy;
use crate::store::tag_key;

impl Rethread {
    /// An empty name brings back the one that the session had by itself.
    pub fn rename(&mut self, id: &str, name: &str) -> Result<Listed> {
        let id = self.entry(id)?.summary.id.clone();
        self.index.world.store.set_name(&id, Some(name.trim()).filter(|name| !name.is_empty()), self.now())?;
        self.refresh()?;
        self.find(&id)
    }

    /// Tags that differ only in case are the same tag.
    pub fn tag(&mut self, id: &str, add: &[String], remove: &[String]) -> Result<Listed> {
        self.tag_all(&[id.to_owned()], add, remove)?.pop().ok_or_else(|| Error::UnknownId(id.to_owned()))
    }

    /// Changes all of the sessions or none.
    pub fn tag_all(&mut self, ids: &[String], add: &[String], remove: &[String]) -> Result<Vec<Listed>> {
        let mut sessions = Vec::new();
        for id in ids {
            let id = &self.entry(id)?.summary.id;
            sessions.extend((!sessions.contains(id)).then(|| id.clone()));
        }
        if let Some(empty) = add.iter().chain(remove).find(|tag| tag_key(tag).is_empty()) {
            return Err(Error::EmptyTag(empty.clone()));
        }
        if !(add.is_empty() && remove.is_empty()) {
            let store = &self.index.world.store;
            // A tag that holds a secret is known to the user only in its masked form.
            let is_named = |tag: &str| remove.iter().any(|named| tag_key(named) == tag_key(&privacy::masked(tag)));
            let mut stored = if remove.is_empty() { Vec::new() } else { store.tags()? };
            stored.retain(|(session, tag)| sessions.contains(session) && is_named(tag));
            let remove: Vec<_> = remove.iter().chain(stored.iter().map(|(_, tag)| tag)).map(|tag| tag.trim()).collect();
            let add: Vec<_> = add.iter().map(|tag| tag.trim().trim_start_matches('#').trim_start()).collect();
            store.change_tags(&sessions, &add, &remove, self.now())?;
            self.refresh()?;
        }
        sessions.iter().map(|id| self.find(id)).collect()
    }
}
