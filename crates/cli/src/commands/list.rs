use std::num::NonZeroUsize;

use anyhow::Result;
use jiff::Timestamp;
use rethread_core::{Clock, ListOptions, Rethread, Roots};

use super::{resume, show};
use crate::args::Filters;
use crate::browser::{self, Ending};
use crate::output::table::Table;
use crate::output::{Console, facts};

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// Show this session instead, as `show` does
    #[arg(conflicts_with_all = ["Filters", "limit"])]
    pub id: Option<String>,
    /// With an ID: show only this turn, counted from 1
    #[arg(long, value_name = "N", requires = "id")]
    pub turn: Option<NonZeroUsize>,
    /// With an ID: do not mask keys, tokens and passwords
    #[arg(long, requires = "id")]
    pub show_secrets: bool,
    /// Print a table, also in a terminal
    #[arg(long)]
    pub plain: bool,
    /// List at most this many
    #[arg(long, short = 'n', value_name = "N")]
    pub limit: Option<usize>,
    /// Also list the runs that agents started themselves
    #[arg(long)]
    pub subagents: bool,
    /// List the deleted sessions that `restore ID` can still bring back
    #[arg(long, conflicts_with_all = ["Filters", "id"])]
    pub trash: bool,
    #[command(flatten)]
    pub filters: Filters,
}

impl Args {
    fn into_options(self, now: Timestamp) -> ListOptions {
        ListOptions { filter: self.filters.into_filter(now), subagents: self.subagents, limit: self.limit }
    }
}

pub fn wants_browser(args: &Args, roots: &Roots, console: &Console) -> bool {
    args.id.is_none()
        && !args.plain
        && !args.trash
        && console.is_interactive()
        && roots.var("TERM").is_none_or(|name| name != "dumb")
}

pub fn browse(args: Args, roots: Roots, console: &Console) -> Result<()> {
    match browser::run(&roots, args.into_options(Clock::System.now()), console)? {
        Ending::Quit => Ok(()),
        Ending::NoSessions => super::with_fresh_index(roots, console, |app| run(Args::default(), app, console)),
        Ending::Resume(resumption) => {
            resume::announce(&resumption, console);
            Err(resume::start(&resumption))
        }
    }
}

pub fn run(args: Args, app: &mut Rethread, console: &Console) -> Result<()> {
    if let Some(id) = args.id {
        return show::run(
            &show::Args { id, turn: args.turn, tools: false, show_secrets: args.show_secrets },
            app,
            console,
        );
    }
    let is_trash = args.trash;
    let options = args.into_options(app.now());
    let sessions = if is_trash { app.trash(&options) } else { app.list(&options)? };
    if sessions.is_empty() && is_trash {
        console.note("The trash is empty.");
    } else if sessions.is_empty() {
        super::explain_no_result(app, console);
    }
    if console.json {
        console.print_json(&sessions)?;
    } else if !sessions.is_empty() {
        let table = Table::new(&sessions, console.columns());
        console.print_lines([table.heading()].into_iter().chain(table.lines()))?;
    }
    if options.filter.with_secrets {
        console.note(facts::SECRET_AUDIT_SCOPE);
    }
    Ok(())
}
