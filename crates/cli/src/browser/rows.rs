//! Finding the rows of the list. This runs on a worker.

use std::cell::RefCell;
use std::ops::Range;

use rethread_core::listing::Listed;
use rethread_core::search::{Highlighter, Hit, Matched, Query, SearchOptions, Snippet};
use rethread_core::text::fold::fold;
use rethread_core::text::literal::Literal;
use rethread_core::{ListOptions, Result, Rethread, Roots};

use crate::output::table;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    /// By name, tag and folder.
    #[default]
    Narrow,
    /// By content.
    Search,
}

#[derive(Clone)]
pub struct Request {
    pub mode: Mode,
    pub text: String,
    pub options: ListOptions,
    pub most_hits: usize,
    pub tool_output: bool,
}

#[derive(Default)]
pub struct Rows {
    pub hits: Vec<Hit>,
    /// The words that were searched for, if any were.
    pub searched: Option<String>,
    pub has_more: bool,
    pub includes_tool_output: bool,
    /// It remembers the words that it has met, which is no part of the state.
    pub highlighter: RefCell<Highlighter>,
    narrowing: Vec<Literal>,
}

impl Rows {
    pub fn find(app: &mut Rethread, request: Request) -> Result<Self> {
        let Request { mode, text, options, most_hits, tool_output } = request;
        if mode == Mode::Narrow || text.trim().is_empty() {
            return Self::narrowed(app, &text, &options);
        }
        let query = Query::parse(&text)?;
        let searched = (!query.text.is_empty()).then(|| query.as_typed.clone());
        let limit = if searched.is_some() { most_hits } else { usize::MAX };
        let is_typing = !text.ends_with(' ');
        let mut found = app.search(
            &query,
            &SearchOptions {
                filter: options.filter,
                limit,
                is_typing,
                tool_output,
                by_meaning: true,
                matches_secrets: tool_output,
            },
        )?;
        let has_more = found.hits.len() >= limit;
        // With only filters it is a list, and hides what the list hides.
        found.hits.retain(|hit| searched.is_some() || options.subagents || !hit.session.subagent);
        let (hits, highlighter) = (found.hits, found.highlighter.into());
        Ok(Self { hits, searched, has_more, includes_tool_output: tool_output, highlighter, narrowing: Vec::new() })
    }

    fn narrowed(app: &mut Rethread, text: &str, options: &ListOptions) -> Result<Self> {
        let words: Vec<_> = text.split_whitespace().map(fold).collect();
        let sessions = app.list(options)?.into_iter().filter(|session| has_all(session, &words, app.roots()));
        let hit = |session| Hit { session, turn: None, matched: Matched::Filter, snippet: Snippet::default() };
        let narrowing = words.iter().filter_map(|word| Some(Literal::new(word)?.anywhere())).collect();
        Ok(Self { hits: sessions.map(hit).collect(), narrowing, ..Self::default() })
    }

    /// Where a name, tag or folder matches what was typed. The spans may overlap.
    pub fn matches(&self, text: &str) -> Vec<Range<usize>> {
        let mut spans = self.highlighter.borrow_mut().matches(text);
        spans.extend(self.narrowing.iter().flat_map(|word| word.spans(text)));
        spans
    }
}

fn has_all(session: &Listed, words: &[String], roots: &Roots) -> bool {
    if words.is_empty() {
        return true;
    }
    // The home is part of nearly every folder.
    let dir = session.dir.as_deref().map(|dir| roots.abbreviated(dir)).unwrap_or_default();
    let (tags, auto_tags) = (table::tags(&session.tags), table::tags(&session.auto_tags));
    let known = fold(&format!("{}{tags}{auto_tags} {}", session.name, dir.display()));
    words.iter().all(|word| known.contains(word))
}
