//! The four tools. The comments on their arguments are what an agent reads.

use std::num::NonZeroUsize;

use anyhow::{Result, anyhow, bail};
use rethread_core::listing::Listed;
use rethread_core::paths::Subtree;
use rethread_core::privacy::Secrets;
use rethread_core::search::{Filter, Query, SearchOptions};
use rethread_core::session::{Detail, Step};
use rethread_core::text::one_line;
use rethread_core::{DIGEST_BUDGET, Error, ListOptions, Rethread};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;

use super::pages::{self, Part};
use crate::args;
use crate::output::{facts, table};

const HITS_A_PAGE: usize = 10;
const SESSIONS_A_PAGE: usize = 30;
const NAME_CHARACTERS: usize = 120;
const SECRET_SEARCH_NOTE: &str = "Secrets are masked and this tool does not search them, so a key or password that is \
not found may still be in a session. The user can check with `rethread search` or `rethread list --secrets`.";

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// Words, a question or an error message. "…" is a phrase; agent:, dir:, tag:, file: and cmd: filter
    query: String,
    /// Counted from 1
    page: Option<NonZeroUsize>,
}

#[derive(Deserialize, JsonSchema)]
pub struct List {
    /// Only of kiro, opencode, claude, codex or gemini
    agent: Option<String>,
    /// Only with this tag
    tag: Option<String>,
    /// Only those updated within this time, such as 24h or 2w
    recent: Option<String>,
    /// Counted from 1
    page: Option<NonZeroUsize>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Show {
    /// The session's id, as `search` or `list` gave it
    id: String,
    /// Only this turn, counted from 1
    turn: Option<NonZeroUsize>,
    /// Include the input and output of each tool call
    #[serde(default)]
    tools: bool,
    /// Counted from 1
    page: Option<NonZeroUsize>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Context {
    /// The session's id, as `search` or `list` gave it
    id: String,
    /// Only this topic, as `show` numbers it
    topic: Option<usize>,
}

/// The sessions that this server may tell of.
pub struct History<'a> {
    app: &'a mut Rethread,
    /// `None` for all projects.
    scope: Option<Subtree>,
}

impl<'a> History<'a> {
    pub fn new(app: &'a mut Rethread, all_projects: bool) -> Self {
        Self { scope: (!all_projects).then(|| Subtree::new(app.roots().cwd.clone())), app }
    }

    pub fn search(&mut self, Search { query, page }: Search) -> Result<String> {
        let page = page.map_or(1, NonZeroUsize::get);
        let limit = page.saturating_mul(HITS_A_PAGE).saturating_add(1);
        let options =
            SearchOptions { filter: self.filter(), limit, matches_secrets: false, ..SearchOptions::default() };
        let query = Query::parse(&query)?;
        let hits = self.app.search(&query, &options)?.hits;
        let rows = hits.iter().map(|hit| match facts::place(hit) {
            Some(place) => format!("{}\n  {place}: {}", self.row(&hit.session), hit.snippet),
            None => self.row(&hit.session),
        });
        let rows = self.rows(rows.collect(), page, HITS_A_PAGE);
        // The note depends only on the query, so it cannot confirm a guess.
        Ok(if query.may_be_secret() { format!("{rows}\n{SECRET_SEARCH_NOTE}") } else { rows })
    }

    pub fn list(&mut self, List { agent, tag, recent, page }: List) -> Result<String> {
        let page = page.map_or(1, NonZeroUsize::get);
        let recent = recent.as_deref().map(args::duration).transpose().map_err(|advice| anyhow!("recent: {advice}"))?;
        let since = recent.and_then(|recent| self.app.now().checked_sub(recent).ok());
        let filter = Filter { agents: Vec::from_iter(agent), tags: Vec::from_iter(tag), since, ..self.filter() };
        let limit = Some(page.saturating_mul(SESSIONS_A_PAGE).saturating_add(1));
        let sessions = self.app.list(&ListOptions { filter, subagents: false, limit })?;
        Ok(self.rows(sessions.iter().map(|session| self.row(session)).collect(), page, SESSIONS_A_PAGE))
    }

    pub fn show(&mut self, Show { id, turn, tools, page }: Show) -> Result<String> {
        let listed = self.find(&id)?;
        let session =
            self.app.read(&listed.full_id, if tools { Detail::Full } else { Detail::Prose }, Secrets::Mask)?;
        let (transcript, count) = (&session.transcript, session.transcript.turns.len());
        if let Some(number) = turn.map(NonZeroUsize::get).filter(|&number| number > count) {
            bail!(Error::UnknownTurn { id: listed.id, number, count });
        }
        let topics = if turn.is_none() { self.app.outline(&session)?.topics } else { Vec::new() };
        let step = |step: &Step| match step {
            Step::Text(text) => format!("Agent: {text}"),
            Step::Tool(call) => {
                let input = if call.command.is_none() { &*call.input } else { "" };
                let texts = [&*session.headline(call, self.app.roots()), input, &call.output].map(str::to_owned);
                format!("Tool: {}", texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n"))
            }
        };
        let part = |heading: String, prompt: Option<&String>, steps: &[Step]| {
            let lines: Vec<_> =
                prompt.map(|it| format!("User: {it}")).into_iter().chain(steps.iter().map(step)).collect();
            Part { heading, text: lines.join("\n") }
        };
        let turns = (1..).zip(&transcript.turns).filter(|(number, _)| turn.is_none_or(|only| only.get() == *number));
        let mut parts: Vec<_> =
            turns.map(|(number, it)| part(format!("Turn {number}"), Some(&it.prompt), &it.steps)).collect();
        if turn.is_none() {
            let contents = topics.iter().filter(|_| topics.len() > 1).map(|topic| facts::topic(topic) + "\n").collect();
            let opening = part("Before the first prompt".into(), None, &transcript.opening);
            parts.splice(..0, [Part { heading: "Topics".into(), text: contents }, opening]);
            parts.extend(transcript.rewound.iter().map(|it| part("Rewound turn".into(), Some(&it.prompt), &it.steps)));
        }
        pages::page(&format!("# Session {}", self.row(&listed)), parts, page)
    }

    pub fn context(&mut self, Context { id, topic }: Context) -> Result<String> {
        let id = self.find(&id)?.full_id;
        Ok(self.app.context(&id, topic, Secrets::Mask)?.digest.markdown(DIGEST_BUDGET))
    }

    fn filter(&self) -> Filter {
        let here = self.scope.as_ref().map(|_| self.app.roots().cwd.to_string_lossy().into_owned());
        Filter { dirs: Vec::from_iter(here), ..Filter::default() }
    }

    /// A session of another project is as unknown as one that does not exist.
    fn find(&self, id: &str) -> Result<Listed, Error> {
        let mut candidates = match self.app.find(id) {
            Err(Error::AmbiguousId { candidates, .. }) => candidates,
            found => vec![found?],
        };
        let is_within = |scope: &Subtree, session: &Listed| session.dir.as_ref().is_some_and(|dir| scope.contains(dir));
        candidates.retain(|session| self.scope.as_ref().is_none_or(|scope| is_within(scope, session)));
        match candidates.len() {
            0 => Err(Error::UnknownId(id.trim().to_owned())),
            1 => Ok(candidates.remove(0)),
            _ => Err(Error::AmbiguousId { prefix: id.to_owned(), candidates }),
        }
    }

    fn row(&self, session: &Listed) -> String {
        let Listed { id, agent, updated, turns, .. } = session;
        let name = one_line(
            &format!("{}{}{}", table::marks(session), session.name, table::tags(&session.tags)),
            NAME_CHARACTERS,
        );
        let dir = one_line(&table::directory(session, self.app.roots()), NAME_CHARACTERS);
        format!("{id}: {name} ({agent}, {updated}, {}, {dir})", rethread_core::text::counted(*turns, "turn"))
    }

    /// `rows` has those of all pages up to this one, and one more if there is another.
    fn rows(&self, rows: Vec<String>, page: usize, size: usize) -> String {
        let mut own: Vec<_> = rows.into_iter().skip((page - 1).saturating_mul(size)).collect();
        if own.len() > size {
            own[size] = pages::next(page);
        } else if own.is_empty() && page > 1 {
            own.push("There are no more.".to_owned());
        } else if own.is_empty() {
            let place = self.scope.as_ref().map(|_| format!(" at or below {}", self.app.roots().cwd.display()));
            own.push(format!("No session{} matches.", place.unwrap_or_default()));
        }
        own.join("\n")
    }
}
