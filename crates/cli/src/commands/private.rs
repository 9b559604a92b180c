use std::io;
use std::process::{Child, Command};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rethread_core::{PrivateChat, ResumeOptions, Rethread, agents, processes};

use super::changing;
use crate::args::agent_names;
use crate::output::Console;
use crate::{platform, probe};

const TICK: Duration = Duration::from_millis(30);
/// How long an agent has to end by itself once we are told to.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// By default Kiro where it is installed, else the one that you used last
    #[arg(long, ignore_case = true, value_parser = agent_names())]
    agent: Option<String>,
    /// Let the agent use every tool without asking
    #[arg(long, short = 'a')]
    trust_all_tools: bool,
    /// More arguments for the agent
    #[arg(last = true)]
    args: Vec<String>,
}

pub fn run(args: &Args, app: &mut Rethread, console: &Console) -> Result<()> {
    if console.is_demo {
        bail!("the demo starts no agent");
    }
    let agent = args.agent.as_deref().and_then(agents::named).or_else(|| app.usual_agent());
    let agent = agent.context("none of the agents is on your PATH")?;
    let options = ResumeOptions { trust_tools: args.trust_all_tools, args: &args.args, probe: &probe::run };
    let chat = app.begin_private(agent, &options)?;
    console.note(&format!(
        "This {} chat is erased from this machine when it ends. The model's provider may keep what is sent to it.",
        agent.title()
    ));
    chat.launch.note.iter().for_each(|note| console.note(note));
    let held = hold(&chat).with_context(|| format!("cannot start `{}`", chat.launch.argv[0]));
    let remains = app.end_private(chat).context("the chat is not erased yet; the next command tries again")?;
    held?;
    console.notify(&app.take_notices());
    changing::report_left(&remains.left, console);
    console.note("The chat is erased.");
    remains.files.iter().for_each(|files| console.note(&format!("The files that it made are in {}", files.display())));
    Ok(if console.json { console.print_json(&remains) } else { Ok(()) }?)
}

/// Returns when the agent has ended. No signal that can be caught ends us before that.
fn hold(chat: &PrivateChat) -> io::Result<()> {
    let (tell, told) = mpsc::channel();
    platform::on_termination(move |status| _ = tell.send(status))?;
    let argv = &chat.launch.argv;
    let mut agent: Child =
        Command::new(&argv[0]).args(&argv[1..]).current_dir(chat.dir()).env("PWD", chat.dir()).spawn()?;
    let mut deadline = None;
    while agent.try_wait()?.is_none() {
        if told.try_iter().any(|status| !platform::is_typed(status)) {
            deadline = deadline.or(Some(Instant::now() + GRACE));
        }
        if deadline.is_some_and(|deadline| Instant::now() > deadline) {
            processes::end_with_descendants(&agent);
        }
        std::thread::sleep(TICK);
    }
    Ok(())
}
