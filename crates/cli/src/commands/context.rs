use std::path::{Path, PathBuf};

use anyhow::Result;
use rethread_core::privacy::Secrets;
use rethread_core::{DIGEST_BUDGET, Rethread};
use serde_json::json;

use crate::output::{Console, safe};
use crate::runner;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The session's id, or a start of it that no other has
    pub id: String,
    /// Only this topic, as `show` numbers it
    #[arg(long, value_name = "N")]
    pub topic: Option<usize>,
    /// Write to this file or folder, or with - to stdout
    #[arg(long, short = 'o', value_name = "PATH")]
    pub output: Option<PathBuf>,
    /// The most characters to write
    #[arg(long, value_name = "N", default_value_t = DIGEST_BUDGET as u32, value_parser = clap::value_parser!(u32).range(1000..))]
    pub budget: u32,
    /// Call no LLM
    #[arg(long)]
    pub local: bool,
    /// Do not mask keys, tokens and passwords. No LLM is called then
    #[arg(long)]
    pub show_secrets: bool,
}

pub fn run(args: &Args, app: &mut Rethread, console: &Console) -> Result<()> {
    let secrets = if args.show_secrets { Secrets::Show } else { Secrets::Mask };
    let mut context = app.context(&args.id, args.topic, secrets)?;
    if !args.local
        && let Some(refusal) = &context.llm_refusal
    {
        console.note(&format!("{refusal}. The digest is made of the chat's own sentences instead."));
    }
    if let Some(llm) = context.llm().filter(|_| !args.local) {
        console.note(&format!("Asking {llm} for a digest. With --local, no LLM is called."));
        if let Err(error) = context.improve(&runner::run) {
            console.note(&format!("{error}. The digest is made of the chat's own sentences instead."));
        }
        app.erase_llm_leftovers();
    }
    let (budget, output) = (args.budget as usize, args.output.as_deref());
    // The demo's home is about to vanish.
    if output == Some(Path::new("-")) || (console.is_demo && !console.json && !output.is_some_and(Path::is_absolute)) {
        let markdown = context.digest.markdown(budget);
        return Ok(match console.json {
            true => console.print_json(&json!({"path": null, "markdown": markdown})),
            false => console.print(&safe::text(&markdown)),
        }?);
    }
    let path = app.write_context(&context, budget, output)?;
    let path = path.to_string_lossy();
    if console.json {
        return Ok(console.print_json(&json!({"path": path}))?);
    }
    console.print(&format!("{}\n", safe::line(&path)))?;
    let quoted = shlex::try_quote(&path)?;
    console.note(&format!(
        "To add it to a chat, type there:\n  in Kiro          /context add {quoted}\n  in other agents  Read {quoted}"
    ));
    Ok(())
}
