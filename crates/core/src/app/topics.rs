//! A session's topics.

use super::Rethread;
use crate::error::{Error, Result};
use crate::privacy::{Cleared, Secrets};
use crate::problem::{Problem, ProblemKind};
use crate::session::Detail;
use crate::store::tag_key;
use crate::topics::{self, Outline, Topic};

impl Rethread {
    /// Stores them, so that a topic's number means the same turns from now on.
    pub fn topics(&mut self, id: &str) -> Result<Vec<Topic>> {
        let session = self.read(id, Detail::Prose, Secrets::Mask)?;
        Ok(self.outline(&session)?.topics)
    }

    pub fn topic(&mut self, id: &str, number: usize) -> Result<Topic> {
        let topics = self.topics(id)?;
        match topics.iter().find(|topic| topic.number == number) {
            Some(topic) => Ok(topic.clone()),
            None => Err(Error::UnknownTopic { id: self.find(id)?.id, number }),
        }
    }

    /// As [`Self::topics`], with the tags and the summary, for a session that was read with its secrets masked.
    pub fn outline(&mut self, session: &Cleared) -> Result<Outline> {
        let store = self.index.world.store.clone();
        let mut outline = loop {
            let old = store.topics(&session.id)?;
            let (outline, new) = self.mending_the_cache(|index, _| {
                let mut new = old.clone();
                Ok((topics::outline(session, &mut new, index.keywords()?)?, new))
            })?;
            match if new == old { Ok(true) } else { store.replace_topics(&session.id, &old, &new) } {
                Ok(false) => continue,
                // A full disk must not keep anyone from reading a chat.
                Err(Error::Data { path, detail }) => {
                    let detail = format!("the topics could not be stored, so their numbers may change: {detail}");
                    self.note(vec![Problem::new(ProblemKind::Unreadable, &path, detail)]);
                }
                stored => _ = stored?,
            }
            break outline;
        };
        if let Some(enriched) = store.enriched(&session.id)? {
            outline.summary = Some(session.mask_text(&enriched.summary));
            outline.auto_tags = enriched.tags.iter().map(|tag| session.mask_text(tag)).collect();
        }
        let decided = store.decided_tags()?;
        outline.auto_tags.retain(|tag| !decided.contains(&(session.id.clone(), tag_key(tag))));
        Ok(outline)
    }
}
