//! Topics, tags and digests, made from a session's own words with no model.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::index::keywords::Keywords;
use crate::privacy::Cleared;
use crate::session::TurnId;

mod digest;
pub(crate) mod digest_files;
mod grouping;
mod naming;
mod sentences;
mod words;

pub use digest::Digest;
pub(crate) use digest::POINT_CHARACTERS;
use naming::Namer;
pub(crate) use naming::{MOST_TAGS, SUMMARY_CHARACTERS, TITLE_CHARACTERS};
pub(crate) use sentences::shortened;
use words::Vocabulary;
pub(crate) use words::is_pleasantry;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Topic {
    /// From 1. A topic whose turns were all rewound leaves a gap.
    pub number: usize,
    pub title: String,
    /// One line.
    pub summary: String,
    /// Counted from 1, in order.
    pub turns: Vec<usize>,
}

impl Topic {
    /// Its turns, as in `turns 1-2,5`.
    pub fn extent(&self) -> String {
        let ranges = self.turns.chunk_by(|one, next| one + 1 == *next).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        format!("turn{} {}", if self.turns.len() == 1 { "" } else { "s" }, ranges.collect::<Vec<_>>().join(","))
    }
}

/// What a session is about.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Outline {
    /// Only an LLM writes one.
    pub summary: Option<String>,
    /// An LLM's, else the session's most telling words.
    pub auto_tags: Vec<String>,
    pub topics: Vec<Topic>,
}

/// A topic as it is stored. Its number is its position.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StoredTopic {
    pub turns: Vec<TurnId>,
    /// An LLM's title and summary. Local ones are made anew each time, so no transcript text is stored for them.
    pub caption: Option<(String, String)>,
}

/// Adds the session's new turns to `stored`, and describes the result.
pub(crate) fn outline(session: &Cleared, stored: &mut Vec<StoredTopic>, keywords: &Keywords) -> Result<Outline> {
    let turns = &session.transcript.turns;
    let (vocabulary, features) = Vocabulary::of(turns, keywords)?;
    let placed = stored.iter().enumerate().flat_map(|(number, topic)| topic.turns.iter().map(move |id| (*id, number)));
    let placed: HashMap<_, _> = placed.collect();
    let known = session.turn_ids().iter().map(|id| placed.get(id).copied()).collect();
    let groups = grouping::group(&features, known, stored.len());
    let count = groups.iter().map(|group| group + 1).fold(stored.len(), usize::max);
    stored.resize_with(count, StoredTopic::default);
    let mut members = vec![Vec::new(); count];
    for (turn, (&group, id)) in groups.iter().zip(session.turn_ids()).enumerate() {
        members[group].push(turn);
        stored[group].turns.extend((!placed.contains_key(id)).then_some(id));
    }
    let mut namer = Namer { turns, features: &features, vocabulary };
    let present = (1..).zip(members.iter().zip(stored)).filter(|(_, (members, _))| !members.is_empty());
    let topics = present.map(|(number, (members, topic))| {
        let (title, summary) = match &topic.caption {
            Some((title, summary)) => (session.mask_text(title), session.mask_text(summary)),
            None => namer.describe(members),
        };
        Topic { number, title, summary, turns: members.iter().map(|turn| turn + 1).collect() }
    });
    Ok(Outline { topics: topics.collect(), auto_tags: namer.tags(), summary: None })
}

/// A title for these turns, counted from 1, in their own words.
pub(crate) fn title(session: &Cleared, numbers: &[usize], keywords: &Keywords) -> Result<String> {
    let turns = &session.transcript.turns;
    let (vocabulary, features) = Vocabulary::of(turns, keywords)?;
    let members: Vec<_> = numbers.iter().map(|number| number - 1).collect();
    Ok(Namer { turns, features: &features, vocabulary }.describe(&members).0)
}
