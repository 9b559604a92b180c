use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::error::ErrorKind;
use rethread_core::listing::Listed;
use rethread_core::{ListOptions, Rethread};

use crate::args::Filters;
use crate::output::{Console, facts, safe};

#[derive(Debug, clap::Args)]
#[command(override_usage = "rethread save <ID> [PATH]
       rethread save <ID>... --output <DIR>
       rethread save --all [FILTERS] --output <DIR>")]
pub struct Args {
    /// Session ids or unique prefixes. Without --output: one id, then optionally the file or directory to write to
    #[arg(value_name = "ID", required_unless_present = "all", conflicts_with_all = ["all", "Filters"])]
    ids: Vec<PathBuf>,
    /// Save every session that `list` shows with the same filters
    #[arg(long, requires = "output")]
    all: bool,
    /// Write one bundle per session into this directory, which is created if it is missing
    #[arg(long, short = 'o', value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(args: Args, app: &mut Rethread, console: &Console) -> Result<()> {
    let Some(output_directory) = args.output else {
        return match &args.ids[..] {
            [id] => save_one(&id.to_string_lossy(), None, app, console),
            [id, path] => save_one(&id.to_string_lossy(), Some(path), app, console),
            _ => {
                let usage = "saving several sessions requires --output DIR\n";
                Err(clap::Error::raw(ErrorKind::MissingRequiredArgument, usage).into())
            }
        };
    };
    let mut sessions = Vec::new();
    if args.all {
        let filter = args.filters.into_filter(app.now());
        sessions = app.list(&ListOptions { filter, ..ListOptions::default() })?;
    }
    for id in &args.ids {
        let session = app.find(&id.to_string_lossy())?;
        if sessions.iter().all(|other| other.full_id != session.full_id) {
            sessions.push(session);
        }
    }
    save_many(&sessions, &output_directory, app, console)
}

fn save_one(id: &str, output_path: Option<&Path>, app: &mut Rethread, console: &Console) -> Result<()> {
    if let Some(output_path) = output_path {
        reject_id_as_path(output_path, app)?;
    }
    let path = app.save(id, output_path)?;
    if console.json {
        return Ok(console.print_json(&serde_json::json!({"path": path.to_string_lossy()}))?);
    }
    print_paths(&[path], app, console)
}

/// Fails if `path` is, or looks like, the id of a second session. A path with a separator never does.
fn reject_id_as_path(path: &Path, app: &Rethread) -> Result<()> {
    let argument = path.to_string_lossy();
    let is_mistyped_id = !app.roots().absolute(path).exists() && app.resembles_session_id(&argument);
    if is_mistyped_id || app.is_session_id_prefix(&argument) {
        bail!(
            "PATH {argument:?} looks like a session id, so nothing was saved; \
             add --output DIR to save several sessions, or write ./{argument} to use it as a path"
        );
    }
    Ok(())
}

/// Saves as many of `sessions` as it can. It fails only if it can save none.
fn save_many(sessions: &[Listed], output_directory: &Path, app: &mut Rethread, console: &Console) -> Result<()> {
    let output_directory = app.roots().absolute(output_directory);
    if sessions.is_empty() {
        super::explain_no_result(app, console);
    } else {
        rethread_core::platform::create_private_dir(&output_directory)
            .with_context(|| format!("cannot create the directory {}", output_directory.display()))?;
    }
    let mut paths = Vec::new();
    for session in sessions {
        match app.save(&session.full_id, Some(&output_directory)) {
            Ok(path) => paths.push(path),
            Err(error) => {
                console.warning(&format!("{} was not saved: {error}", session.id));
                console.leave_to_user();
            }
        }
    }
    if paths.is_empty() && !sessions.is_empty() {
        bail!("no session was saved");
    }
    if console.json {
        return Ok(console.print_json(&Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())))?);
    }
    print_paths(&paths, app, console)
}

fn print_paths(paths: &[PathBuf], app: &Rethread, console: &Console) -> Result<()> {
    let Some(first_path) = paths.first() else { return Ok(()) };
    console.note(facts::EXACT_BUNDLE);
    if console.is_demo && first_path.starts_with(&app.roots().home) {
        console.note("The demo's home is removed now. To keep the file, give a full path.");
    }
    Ok(console.print_lines(paths.iter().map(|path| safe::line(&path.to_string_lossy()).into_owned()))?)
}
