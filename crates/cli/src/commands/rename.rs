use anyhow::{Result, bail};
use rethread_core::Rethread;

use crate::output::Console;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The session's id, or its start
    pub id: String,
    /// The new name; "" brings back the session's own
    #[arg(required = true)]
    pub name: Vec<String>,
}

pub fn run(args: &Args, app: &mut Rethread, console: &Console) -> Result<()> {
    if let Some(word) = args.name.first().filter(|word| super::is_listed_id(word, app)) {
        bail!("NAME starts with the session id {word:?}, but rename takes one id; nothing was renamed");
    }
    super::print_session(&app.rename(&args.id, &args.name.join(" "))?, console)
}
