//! Names, tags, settings and statistics, through the facade.

use rethread_core::listing::Listed;
use rethread_core::search::{Filter, Query, SearchOptions};
use rethread_core::{Clock, ListOptions, Result, Rethread, Roots};
use rethread_sandbox::Sandbox;

mod config;
mod kiro_session;
mod labels;
mod places;
mod stats;

const ALPACA: &str = "aaaaaaaa-0000-4000-8000-000000000001";
const BISON: &str = "bbbbbbbb-0000-4000-8000-000000000002";
const CONFIG: &str = ".config/rethread/config.toml";
const STORE: &str = ".local/share/rethread/store.sqlite";

/// Two sessions, in `~/farm` and `~/plains`.
fn herd() -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.kiro(ALPACA, sandbox.folder("farm"), &[("alpaca", "yes")]);
    sandbox.kiro(BISON, sandbox.folder("plains"), &[("bison", "no")]);
    sandbox
}

fn try_open(roots: Roots) -> Result<Rethread> {
    let mut app = Rethread::open(roots, Clock::Fixed("2026-12-09T12:00:00Z".parse().unwrap()))?;
    app.refresh()?;
    Ok(app)
}

fn open(sandbox: &Sandbox) -> Rethread {
    try_open(Roots::under(&sandbox.home)).unwrap()
}

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

fn listed(app: &mut Rethread, filter: Filter) -> Vec<String> {
    let sessions: Vec<Listed> = app.list(&ListOptions { filter, ..ListOptions::default() }).unwrap();
    sessions.into_iter().map(|session| session.full_id).collect()
}

fn found(app: &mut Rethread, query: &str) -> Vec<String> {
    let hits = app.search(&Query::parse(query).unwrap(), &SearchOptions::default()).unwrap().hits;
    hits.into_iter().map(|hit| hit.session.full_id).collect()
}

fn drop_cache(sandbox: &Sandbox) {
    std::fs::remove_dir_all(sandbox.path(".cache")).unwrap();
}

fn holds(sandbox: &Sandbox, folder: &str, text: &str) -> bool {
    sandbox.contents(folder).values().any(|bytes| memchr::memmem::find(bytes, text.as_bytes()).is_some())
}
