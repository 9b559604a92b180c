//! Finding sessions by their words and their meaning.

use crate::error::Result;
use crate::index::Index;
use crate::index::documents::Slot;
use crate::listing::{Describer, Listed};

mod filter;
mod finder;
mod highlight;
mod meaning;
mod query;
mod ranking;
mod scores;
mod secret_audit;
mod spelling;
mod tool_output;
mod words;

pub use filter::Filter;
use finder::Finder;
pub use highlight::{Highlighter, Snippet};
pub(crate) use meaning::Closeness;
pub use query::Query;
use ranking::Evidence;
use secret_audit::SecretHits;

#[derive(Debug, Clone)]
pub struct SearchOptions {
    /// Applies beside any filter in the query.
    pub filter: Filter,
    pub limit: usize,
    /// The last word may be unfinished.
    pub is_typing: bool,
    /// Whether to look in tool output where prose has no good match. The first look reads every session.
    pub tool_output: bool,
    /// Whether to rank by meaning too, where there are vectors. It adds a few milliseconds.
    pub by_meaning: bool,
    /// Whether a secret in the query finds the sessions that mask it. That confirms a guess, so MCP turns it off.
    pub matches_secrets: bool,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self {
            filter: Filter::default(),
            limit: 20,
            is_typing: false,
            tool_output: true,
            by_meaning: true,
            matches_secrets: true,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Found {
    /// Best first.
    pub hits: Vec<Hit>,
    /// Marks the same matches in any other text.
    pub highlighter: Highlighter,
    /// The query is a known secret, or contains a detectable one.
    pub is_secret_query: bool,
}

#[derive(Debug, Clone)]
pub struct Hit {
    pub session: Listed,
    /// `None` where the match is in no current turn.
    pub turn: Option<u32>,
    pub matched: Matched,
    /// Where only the meaning matched, it is the start of the text and has no match.
    pub snippet: Snippet,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Matched {
    Turn,
    /// The name, a tag or a summary.
    Summary,
    RewoundTurn,
    ToolOutput,
    /// The query is a secret that the agent still has in a turn that was redacted.
    RedactedTurn,
    /// The query is a secret in text that is never displayed, such as reasoning, an attachment or a file snapshot.
    HiddenText,
    /// The query had only filters.
    Filter,
}

pub(crate) fn search(
    index: &Index,
    describer: &mut Describer,
    query: &Query,
    options: &SearchOptions,
    closeness: Option<&Closeness>,
) -> Result<Found> {
    let mut entries: Vec<_> = index.snapshot.entries().collect();
    options.filter.apply(index, &mut entries)?;
    query.filter.apply(index, &mut entries)?;
    if query.text.is_empty() || entries.is_empty() {
        let hit = |entry| Hit {
            session: describer.listed(entry),
            turn: None,
            matched: Matched::Filter,
            snippet: Snippet::default(),
        };
        return Ok(Found { hits: entries.iter().take(options.limit).map(hit).collect(), ..Found::default() });
    }
    let mut scope = vec![false; index.snapshot.row_limit()];
    entries.iter().for_each(|entry| scope[entry.row() as usize] = true);

    let mut finder = Finder::new(index, &scope, query, options)?;
    let ranking = finder.rank(closeness)?;
    let (mut hits, mut highlighter) = (Vec::new(), finder.highlighter);
    let mut hit_texts = Vec::new();
    for ranked in ranking.sessions.into_iter().take(options.limit) {
        let (Some(entry), Some(evidence)) = (index.snapshot.entry(ranked.row), ranked.evidence()) else { continue };
        let (slot, matched, text) = match evidence {
            Evidence::ToolOutput { slot, excerpt } => (slot, Matched::ToolOutput, excerpt),
            Evidence::Doc { slot, number } => {
                let matched = match slot {
                    Slot::Turn(_) => Matched::Turn,
                    Slot::Rewound(_) => Matched::RewoundTurn,
                    Slot::About | Slot::Added | Slot::Activity => Matched::Summary,
                };
                (slot, matched, index.keywords()?.text(number)?)
            }
        };
        let turn = if let Slot::Turn(number) = slot { Some(number) } else { None };
        hits.push(Hit { session: describer.listed(&entry), turn, matched, snippet: highlighter.snippet(&text) });
        hit_texts.push(text);
    }
    let mut is_secret_query = false;
    if options.matches_secrets {
        let SecretHits { hits: secret_hits, secrets } =
            secret_audit::find_secret_hits(index, describer, &entries, &query.text, &hits, options.limit);
        is_secret_query = !secrets.is_empty();
        if is_secret_query {
            hits.iter_mut().zip(&hit_texts).for_each(|(hit, text)| secret_audit::mask_hit(hit, text, &secrets));
        }
        hits.retain(|hit| secret_hits.iter().all(|other| other.session.full_id != hit.session.full_id));
        hits.splice(..0, secret_hits);
        hits.truncate(options.limit);
    }
    Ok(Found { hits, highlighter, is_secret_query })
}
