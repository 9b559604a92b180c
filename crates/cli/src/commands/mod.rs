//! One file a command.

use std::io::{self, IsTerminal};

use anyhow::Result;
use rethread_core::listing::Listed;
use rethread_core::{Clock, Error, Rethread, Roots, agents};

use crate::output::table::Table;
use crate::output::{Console, progress};
use crate::{background, mcp};

mod changing;
mod cleanup;
mod config;
mod context;
mod delete;
mod delete_topic;
mod demo;
mod doctor;
mod enrich;
mod export;
mod history;
mod list;
mod manual;
mod migrate;
mod move_home;
mod private;
mod purge;
mod redact;
mod relink;
mod rename;
mod restore;
pub mod resume;
mod save;
mod search;
pub mod setup;
mod show;
mod skill;
mod stats;
mod sync;
mod tag;
mod undo;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List sessions, newest first
    List(list::Args),
    /// Show one session
    Show(show::Args),
    /// Find sessions by their words and meaning, best first
    Search(search::Args),
    /// Continue a session or a part of it, in its own agent or another
    Resume(resume::Args),
    /// Bring search by meaning up to date, and have an LLM improve names and topics
    #[command(visible_alias = "index")]
    Enrich(enrich::Args),
    /// Write a digest of a session or a topic, for another chat
    Context(context::Args),
    /// Write sessions as Markdown or HTML files
    Export(export::Args),
    /// Move Kiro's sessions from one home to another
    MoveHome(move_home::Args),
    /// Name every session that is hidden or cannot be resumed, with its fix
    Doctor(doctor::Args),
    /// Bring sessions back to a project that was moved or renamed
    Relink(relink::Args),
    /// Move the newest conversations to another project
    Migrate(migrate::Args),
    /// Save sessions as lossless bundles
    Save(save::Args),
    /// Put a saved, kept or deleted session back into its agent
    Restore(restore::Args),
    /// Remove sessions from their agent
    Delete(delete::Args),
    /// Replace a session by one without a topic
    DeleteTopic(delete_topic::Args),
    /// Erase one turn
    Redact(redact::Args),
    /// Suggest sessions to delete
    Cleanup(cleanup::Args),
    /// Hold a chat that is erased when it ends
    Private(private::Args),
    /// List past changes to the agents' data, newest first
    History,
    /// Take back the last change, or the one named
    Undo(undo::Args),
    /// Give a session a name of your own
    Rename(rename::Args),
    /// List, add or remove tags
    Tag(tag::Args),
    /// Count sessions and turns by agent, project and week
    Stats(stats::Args),
    /// Stop the agents from deleting old sessions, and offer MCP, the skill and the embedding model
    Setup(setup::Args),
    /// Show or change the settings
    Config(config::Args),
    /// Exchange sessions with your other machines, encrypted, through sync.url
    Sync,
    /// Let an agent search your sessions: a read-only MCP server on stdio
    Mcp {
        /// Serve every session, not only those held at or below the current directory
        #[arg(long)]
        all_projects: bool,
    },
    /// Print the SKILL.md that teaches an agent these commands
    Skill(skill::Args),
    /// Print the script that completes commands and session ids in a shell
    Completions(manual::CompletionsArgs),
    /// Print the man page
    Man(manual::ManArgs),
    /// Run any command on sample sessions, in a temporary home
    Demo(demo::Args),
}

pub fn run(command: Option<Command>, roots: Roots, console: &mut Console) -> Result<()> {
    match command.unwrap_or_else(|| Command::List(list::Args::default())) {
        Command::List(args) if list::wants_browser(&args, &roots, console) => list::browse(args, roots, console),
        Command::List(args) => with_fresh_index(roots, console, |app| list::run(args, app, console)),
        Command::Show(args) => with_fresh_index(roots, console, |app| show::run(&args, app, console)),
        Command::Search(args) => search::run(args, roots, console),
        Command::Resume(args) => with_fresh_index(roots, console, |app| resume::run(&args, app, console)),
        Command::Enrich(args) => enrich::run(&args, roots, console),
        Command::MoveHome(args) => with_fresh_index(roots, console, |app| move_home::run(args, app, console)),
        Command::Doctor(args) => with_fresh_index(roots, console, |app| doctor::run(&args, app, console)),
        Command::Relink(args) => with_fresh_index(roots, console, |app| relink::run(&args, app, console)),
        Command::Migrate(args) => with_fresh_index(roots, console, |app| migrate::run(&args, app, console)),
        Command::Save(args) => with_fresh_index(roots, console, |app| save::run(args, app, console)),
        Command::Restore(args) => with_fresh_index(roots, console, |app| restore::run(&args, app, console)),
        Command::Context(args) => with_fresh_index(roots, console, |app| context::run(&args, app, console)),
        Command::Export(args) => with_fresh_index(roots, console, |app| export::run(args, app, console)),
        Command::Delete(args) => with_fresh_index(roots, console, |app| delete::run(&args, app, console)),
        Command::DeleteTopic(args) => with_fresh_index(roots, console, |app| delete_topic::run(&args, app, console)),
        Command::Redact(args) => with_fresh_index(roots, console, |app| redact::run(&args, app, console)),
        Command::Cleanup(args) => with_fresh_index(roots, console, |app| cleanup::run(&args, app, console)),
        Command::Private(args) => with_fresh_index(roots, console, |app| private::run(&args, app, console)),
        Command::History => with_fresh_index(roots, console, |app| history::run(app, console)),
        Command::Undo(args) => with_fresh_index(roots, console, |app| undo::run(&args, app, console)),
        Command::Rename(args) => with_fresh_index(roots, console, |app| rename::run(&args, app, console)),
        Command::Tag(args) => with_fresh_index(roots, console, |app| tag::run(args, app, console)),
        Command::Stats(args) => with_fresh_index(roots, console, |app| stats::run(args, app, console)),
        Command::Setup(args) => with_fresh_index(roots, console, |app| setup::run(&args, app, console)),
        Command::Config(args) => config::run(&args, roots, console),
        Command::Sync => with_fresh_index(roots, console, |app| sync::run(app, console)),
        Command::Mcp { all_projects } => mcp::serve(roots, all_projects),
        Command::Skill(args) => skill::run(&args, roots, console),
        Command::Completions(args) => manual::completions(&args, console),
        Command::Man(args) => manual::man(&args, console),
        Command::Demo(args) => demo::run(args, console),
    }
}

fn with_fresh_index(roots: Roots, console: &Console, command: impl FnOnce(&mut Rethread) -> Result<()>) -> Result<()> {
    after_refresh(open(roots, console)?, console, command)
}

fn open(roots: Roots, console: &Console) -> Result<Rethread> {
    let mut app = Rethread::open(roots, Clock::System)?;
    console.notify(&app.take_notices());
    if io::stderr().is_terminal() {
        app.observe(progress::observer());
    }
    Ok(app)
}

fn after_refresh(
    mut app: Rethread,
    console: &Console,
    command: impl FnOnce(&mut Rethread) -> Result<()>,
) -> Result<()> {
    app.refresh()?;
    run_automatic_erasure(&mut app, console);
    let outcome = command(&mut app);
    warn_of_skipped(&mut app, console);
    background::start_if_due(&mut app);
    outcome
}

fn run_automatic_erasure(app: &mut Rethread, console: &Console) {
    if !console.is_dry_run {
        app.run_automatic_erasure();
        if io::stderr().is_terminal() {
            app.announce_losses();
        }
        console.notify(&app.take_notices());
    }
}

/// The result of a command that ends with one session.
fn print_session(session: &Listed, console: &Console) -> Result<()> {
    Ok(if console.json {
        console.print_json(session)
    } else {
        console.print_lines(Table::new([session], console.columns()).lines())
    }?)
}

/// Returns whether `argument` is the id of a listed session, or a prefix that is too long to match by chance.
fn is_listed_id(argument: &str, app: &Rethread) -> bool {
    const MIN_ID_LENGTH: usize = 8;
    argument.len() >= MIN_ID_LENGTH && matches!(app.find(argument), Ok(_) | Err(Error::AmbiguousId { .. }))
}

fn warn_of_skipped(app: &mut Rethread, console: &Console) {
    console.warn(&app.take_problems(), app.roots());
}

/// An empty result is no error, but a person wants to know why.
fn explain_no_result(app: &Rethread, console: &Console) {
    if !app.is_empty() {
        return if console.json {
        } else {
            console.note("No session matches.")
        };
    }
    let mut text = "No sessions yet. rethread looked in:\n".to_owned();
    let places = app.places();
    for agent in agents::ALL {
        let own = places.iter().filter(|(owner, _)| *owner == agent);
        let paths: Vec<_> = own.map(|(_, path)| app.roots().abbreviated(path).display().to_string()).collect();
        text += &format!("  {:12} {}\n", agent.title(), paths.join(", "));
    }
    console.note(&(text + "To look around with sample sessions, run `rethread demo`."));
}
