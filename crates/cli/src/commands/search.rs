use std::io::{self, IsTerminal};

use anyhow::Result;
use rethread_core::listing::Listed;
use rethread_core::search::{Filter, Hit, Matched, Query, SearchOptions};
use rethread_core::{ListOptions, MeaningGap, Rethread, Roots};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::args::Filters;
use crate::output::style::{DIM, MATCH};
use crate::output::table::Table;
use crate::output::{Console, facts, safe, width};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Words, a question or an error message. "…" is a phrase; agent:, dir:, tag:, file:, cmd: and machine: filter
    #[arg(allow_hyphen_values = true)]
    pub query: String,
    /// The rest of the query, if it is not in quotes
    #[arg(hide = true)]
    pub more: Vec<String>,
    /// Show at most this many
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    pub limit: usize,
    /// Match by words only, not by meaning
    #[arg(long)]
    pub keyword: bool,
    /// As in `list`. A search always finds sub-agent runs and never opens the browser
    #[arg(long, alias = "plain", hide = true, overrides_with = "subagents")]
    pub subagents: bool,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Serialize)]
struct JsonHit<'a> {
    #[serde(flatten)]
    session: &'a Listed,
    turn: Option<u32>,
    snippet: String,
    matched: Matched,
}

pub fn run(mut args: Args, roots: Roots, console: &Console) -> Result<()> {
    let mut app = super::open(roots, console)?;
    // A query may start with a hyphen, so the parser takes a leading `-n5` or `-dshop` for it.
    let is_option = !args.more.is_empty()
        && match args.query.strip_prefix("-n").and_then(|count| count.parse().ok()) {
            Some(limit) => {
                args.limit = limit;
                true
            }
            None => args.filters.take_attached(&args.query, |dir| has_sessions_in(dir, &mut app)),
        };
    let (limit, words) = (args.limit, Vec::from_iter((!is_option).then_some(args.query).into_iter().chain(args.more)));
    let query = Query::parse(&words.join(" "))?;
    let filter = args.filters.into_filter(app.now());
    let options = SearchOptions { filter, limit, by_meaning: !args.keyword, ..SearchOptions::default() };
    app.expect_search(&query, &options);
    super::after_refresh(app, console, |app| {
        let found = app.search(&query, &options)?;
        print(&found.hits, app, console)?;
        let resembles_secret = if found.hits.is_empty() { query.may_be_secret() } else { query.has_random_word() };
        if found.is_secret_query || resembles_secret || options.filter.with_secrets {
            console.note(facts::SECRET_AUDIT_SCOPE);
        }
        if options.by_meaning && !console.json && !console.is_demo && io::stderr().is_terminal() {
            mention_gap(app, console);
        }
        Ok(())
    })
}

fn has_sessions_in(dir: &str, app: &mut Rethread) -> bool {
    let filter = Filter { dirs: vec![dir.to_owned()], ..Filter::default() };
    let options = ListOptions { filter, subagents: true, limit: Some(1) };
    app.refresh().and_then(|()| app.list(&options)).is_ok_and(|sessions| !sessions.is_empty())
}

fn mention_gap(app: &Rethread, console: &Console) {
    match app.unmentioned_meaning_gap() {
        None => {}
        Some(MeaningGap::NoVectors) => console.note(
            "To search by meaning too, run `rethread enrich --local`. It gets a model that runs on this machine.",
        ),
        Some(MeaningGap::Partial { percent }) => console.note(&format!(
            "Search by meaning covers {percent}% of your turns. `rethread enrich --local` does the rest."
        )),
    }
}

fn print(hits: &[Hit], app: &Rethread, console: &Console) -> Result<()> {
    if hits.is_empty() {
        super::explain_no_result(app, console);
    }
    if console.json {
        let json = hits.iter().map(|Hit { session, turn, matched, snippet }| JsonHit {
            session,
            turn: *turn,
            snippet: snippet.to_string(),
            matched: *matched,
        });
        return Ok(console.print_json(&json.collect::<Vec<_>>())?);
    }
    let table = Table::new(hits.iter().map(|hit| &hit.session), console.columns());
    Ok(console.print(
        &table.lines().zip(hits).map(|(row, hit)| format!("{row}\n{}", snippet_line(hit, console))).collect::<String>(),
    )?)
}

fn snippet_line(hit: &Hit, console: &Console) -> String {
    let Some(place) = facts::place(hit) else { return String::new() };
    let mut line = format!("  {DIM}{place}:{DIM:#} ");
    let mut room = console.columns().map_or(usize::MAX, |columns| columns.saturating_sub(place.len() + 4));
    let has_colour = console.has_colour();
    for (piece, is_match) in hit.snippet.pieces() {
        let piece =
            if is_match && !has_colour { format!(">>>{}<<<", safe::line(piece)) } else { safe::line(piece).into() };
        let style = if is_match { MATCH } else { anstyle::Style::new() };
        line += &format!("{style}{}{style:#}", width::cut(&piece, room));
        room = room.saturating_sub(piece.width());
    }
    line + "\n"
}
