//! `enrich` is a list of stages. One that fails is reported, and the others still run.

use anyhow::Result;
use rethread_core::settings::SemanticModel;
use rethread_core::{EmbedOptions, Error, Rethread, Roots, Shift, Verification};
use serde::Serialize;

use crate::output::{Console, facts, safe};

mod llm;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only these sessions
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    /// Call no LLM
    #[arg(long)]
    pub local: bool,
    /// Also redo what is up to date
    #[arg(long)]
    pub force: bool,
    /// Start from an empty cache
    #[arg(long)]
    pub rebuild: bool,
    /// Tell the LLM how to regroup the topics
    #[arg(long, value_name = "TEXT", requires = "ids", conflicts_with = "local")]
    pub feedback: Option<String>,
    /// Make more than ten LLM calls without asking
    #[arg(long, short = 'y')]
    pub yes: bool,
    /// Run as the background worker
    #[arg(long, hide = true, conflicts_with_all = ["ids", "force", "rebuild"])]
    pub background: bool,
}

/// The quick ones come first, because the background worker's shift is short.
const STAGES: [fn(&mut Run<'_>) -> Result<()>; 5] =
    [update_backups, index_tool_output, download_model, embed, llm::stage];

struct Run<'a> {
    args: &'a Args,
    app: &'a mut Rethread,
    shift: Shift,
    console: &'a Console,
    report: Report,
}

#[derive(Default, Serialize)]
struct Report {
    /// Sessions of which a kept copy was made.
    copied: usize,
    /// Sessions whose tool output was indexed.
    scanned: usize,
    /// Turns and titles that got a vector.
    embedded: usize,
    model: Option<String>,
    /// Sessions that an LLM named and grouped.
    enriched: usize,
}

pub fn run(args: &Args, roots: Roots, console: &Console) -> Result<()> {
    let mut app = super::open(roots, console)?;
    let shift = if args.background {
        // The command that started it has just refreshed the index. Doing so here would make others wait for us.
        app.load();
        let Some(shift) = app.background_shift()? else { return Ok(()) };
        shift
    } else {
        prepare(args, &mut app, console)?
    };
    let mut run = Run { args, app: &mut app, shift, console, report: Report::default() };
    for stage in STAGES {
        if run.shift.is_over() {
            break;
        }
        if let Err(error) = stage(&mut run) {
            console.fail(&error);
            console.leave_to_user();
        }
    }
    let report = run.report;
    super::warn_of_skipped(&mut app, console);
    Ok(if console.json { console.print_json(&report) } else { console.print(&report.lines()) }?)
}

fn prepare(args: &Args, app: &mut Rethread, console: &Console) -> Result<Shift> {
    let shift = app.shift()?;
    // A mistyped id must not cost the cache.
    if !(args.rebuild && args.ids.is_empty()) {
        app.refresh()?;
        args.ids.iter().try_for_each(|id| app.find(id).map(drop))?;
    }
    if args.rebuild {
        app.rebuild(&shift)?;
    }
    super::run_automatic_erasure(app, console);
    Ok(shift)
}

fn update_backups(run: &mut Run<'_>) -> Result<()> {
    let verification = if run.shift.is_background() { Verification::Daily } else { Verification::Always };
    run.report.copied = run.app.update_backups(verification, &|| run.shift.is_over())?;
    Ok(())
}

fn index_tool_output(run: &mut Run<'_>) -> Result<()> {
    run.report.scanned = run.app.index_tool_output(&run.shift)?;
    Ok(())
}

fn download_model(run: &mut Run<'_>) -> Result<()> {
    if run.shift.is_background() {
        return Ok(());
    }
    match run.app.pending_download() {
        Ok(None) => {}
        Ok(Some(download)) => {
            run.console.note(&format!("Downloading {}", facts::download(&download, run.app.roots())));
            run.app.download(&download)?;
        }
        // The user has asked for no network, and for no model in particular.
        Err(offline @ Error::Offline { .. }) if run.app.settings().semantic.model == SemanticModel::Auto => {
            run.console.note(&format!("Note: {offline}."))
        }
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

fn embed(run: &mut Run<'_>) -> Result<()> {
    let options = EmbedOptions { only: run.args.ids.clone(), force: run.args.force };
    if let Some(embedded) = run.app.embed(&run.shift, &options)? {
        (run.report.embedded, run.report.model) = (embedded.texts, Some(embedded.model));
    }
    Ok(())
}

impl Report {
    fn lines(&self) -> String {
        let progress = |count| if count == 0 { "up to date".to_owned() } else { format!("{count} added") };
        let meaning = match &self.model {
            Some(model) => format!("{} ({})", progress(self.embedded), safe::line(model)),
            None => "no model in use".to_owned(),
        };
        let (copies, tools) = (progress(self.copied), progress(self.scanned));
        let enriched =
            if self.enriched == 0 { String::new() } else { format!("Enriched by an LLM: {}\n", self.enriched) };
        format!("Kept copies: {copies}\nSessions' tool output: {tools}\nTurns' meaning: {meaning}\n{enriched}")
    }
}
