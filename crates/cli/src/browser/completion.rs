//! Completing `agent:`, `dir:` and `tag:` at the end of a query.

use std::collections::HashSet;

use rethread_core::listing::Listed;
use rethread_core::text::fold::fold;

use crate::output::{safe, table};

const FILTERS: [&str; 3] = ["agent:", "dir:", "tag:"];
/// One letter is more likely the start of a word.
const LEAST_LETTERS: usize = 2;
const MOST_SUGGESTIONS: usize = 20;

/// Every filter that would find something, such as `dir:shop`, the most recently used first.
#[derive(Default)]
pub struct Vocabulary {
    filters: Vec<String>,
}

impl Vocabulary {
    pub fn of(sessions: &[Listed]) -> Self {
        let (mut filters, mut seen) = (Vec::new(), HashSet::new());
        for session in sessions {
            let dir = session.dir.is_some().then(|| ("dir:", table::project(session)));
            let tags = session.tags.iter().chain(&session.auto_tags).map(|tag| ("tag:", tag.clone()));
            for (name, value) in [("agent:", session.agent.to_owned())].into_iter().chain(dir).chain(tags) {
                let quote = if value.contains(char::is_whitespace) { "\"" } else { "" };
                let filter = format!("{name}{quote}{value}{quote}");
                if !filter.contains(safe::is_unsafe) && !seen.contains(&filter) {
                    seen.insert(filter.clone());
                    filters.push(filter);
                }
            }
        }
        Self { filters }
    }

    /// What the last word could become. One that it already is comes first.
    pub fn suggestions(&self, query: &str) -> Vec<String> {
        let plain = |word: &str| fold(word).replace('"', "");
        let typed = plain(last_word(query).1);
        if !typed.contains(':') {
            let names = FILTERS.iter().filter(|name| typed.len() >= LEAST_LETTERS && name.starts_with(&typed));
            return names.map(|name| (*name).to_owned()).collect();
        }
        let mut fitting: Vec<_> = self.filters.iter().filter(|filter| plain(filter).starts_with(&typed)).collect();
        fitting.sort_by_cached_key(|filter| plain(filter) != typed);
        fitting.into_iter().take(MOST_SUGGESTIONS).cloned().collect()
    }

    pub fn accept(query: &str, suggestion: &str) -> String {
        format!("{}{suggestion}{}", last_word(query).0, if suggestion.ends_with(':') { "" } else { " " })
    }

    /// Half a filter would match nothing, so it stands for its first suggestion. One with no value yet is left out.
    pub fn with_last_filter_finished(&self, query: &str) -> String {
        let (before, typed) = last_word(query);
        if FILTERS.contains(&typed) {
            return before.to_owned();
        }
        let first = typed.contains(':').then(|| self.suggestions(query).into_iter().next()).flatten();
        first.map_or_else(|| query.to_owned(), |filter| Self::accept(query, &filter))
    }
}

/// Splits at the last space that is not within quotes.
fn last_word(query: &str) -> (&str, &str) {
    let (mut start, mut is_quoted) = (0, false);
    for (at, character) in query.char_indices() {
        is_quoted ^= character == '"';
        if character == ' ' && !is_quoted {
            start = at + 1;
        }
    }
    query.split_at(start)
}
