use std::path::PathBuf;

use anyhow::Result;
use rethread_core::export::Format;
use rethread_core::privacy::Secrets;
use rethread_core::text::counted;
use rethread_core::{ListOptions, Rethread};

use crate::args::Filters;
use crate::output::{Console, safe};

#[derive(Debug, clap::Args)]
// Here `--dir` says where the files go, so the filter needs another name.
#[command(mut_arg("dir", |filter| filter.long("project").short(None)))]
pub struct Args {
    /// The sessions' ids, or starts of them that no other has
    #[arg(value_name = "ID", required_unless_present = "all", conflicts_with_all = ["all", "subagents", "Filters"])]
    pub ids: Vec<String>,
    /// Every session that `list` shows with the same filters
    #[arg(long)]
    pub all: bool,
    /// With --all: also the runs that agents started themselves
    #[arg(long)]
    pub subagents: bool,
    /// The folder to write to, which is made if need be
    #[arg(long = "dir", value_name = "PATH", default_value = ".")]
    pub folder: PathBuf,
    /// Markdown, or one page that needs nothing else
    #[arg(long, value_enum, ignore_case = true, default_value = "md")]
    format: FormatName,
    /// Do not mask keys, tokens and passwords
    #[arg(long)]
    pub show_secrets: bool,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum FormatName {
    #[value(alias = "markdown")]
    Md,
    Html,
}

pub fn run(args: Args, app: &mut Rethread, console: &Console) -> Result<()> {
    let mut sessions = Vec::new();
    if args.all {
        let filter = args.filters.into_filter(app.now());
        sessions = app.list(&ListOptions { filter, subagents: args.subagents, limit: None })?;
    }
    for id in &args.ids {
        let session = app.find(id)?;
        if sessions.iter().all(|other| other.full_id != session.full_id) {
            sessions.push(session);
        }
    }
    if sessions.is_empty() {
        super::explain_no_result(app, console);
    }
    let format = match args.format {
        FormatName::Md => Format::Markdown,
        FormatName::Html => Format::Html,
    };
    let secrets = if args.show_secrets { Secrets::Show } else { Secrets::Mask };
    let folder = app.roots().absolute(&args.folder);
    let outcomes = app.export(&sessions, format, secrets, &folder)?;
    let is_any_written = outcomes.iter().any(Result::is_ok);
    let (mut paths, mut masked) = (Vec::new(), 0);
    for (session, outcome) in sessions.iter().zip(outcomes) {
        match outcome {
            Ok(file) => {
                paths.push(file.path.display().to_string());
                masked += file.masked;
            }
            Err(error) if !is_any_written => return Err(error.into()),
            Err(error) => {
                console.warning(&format!("{} was not exported: {error}", session.id));
                console.leave_to_user();
            }
        }
    }
    if masked > 0 {
        console.note(&format!("Masked {}; --show-secrets keeps them.", counted(masked, "secret")));
    }
    if console.is_demo && folder.starts_with(&app.roots().home) {
        console.note("The demo's home is removed now. To keep the files, give --dir a full path.");
    }
    if console.json {
        return Ok(console.print_json(&paths)?);
    }
    Ok(console.print_lines(paths.iter().map(|path| safe::line(path).into_owned()))?)
}
