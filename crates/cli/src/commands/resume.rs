use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, anyhow};
use rethread_core::carry::{Choice, TurnRanges};
use rethread_core::listing::Listed;
use rethread_core::privacy::Secrets;
use rethread_core::{Carry, Continuation, ResumeOptions, Resumption, Rethread, Roots, agents, platform};
use serde::Serialize;

use super::changing::{self, Consent};
use crate::args::agent_names;
use crate::output::Console;
use crate::{probe, shell};

#[derive(Debug, clap::Args)]
// A new session needs no question, but a script may answer all the same.
#[command(mut_arg("yes", |yes| yes.hide(true)))]
pub struct Args {
    /// The session's id, or a start of it that no other has
    #[arg(required_unless_present = "last")]
    pub id: Option<String>,
    /// Take this project's newest session, of any agent
    #[arg(long, conflicts_with = "id")]
    pub last: bool,
    /// In a new session with only this topic, as `show` numbers them
    #[arg(long, value_name = "N", conflicts_with = "turns")]
    pub topic: Option<NonZeroUsize>,
    /// In a new session with only these turns, such as 1,4-6
    #[arg(long, value_name = "TURNS")]
    pub turns: Option<TurnRanges>,
    /// In a new session of this agent
    #[arg(long = "in", value_name = "AGENT", ignore_case = true, value_parser = agent_names())]
    pub agent: Option<String>,
    /// Do not mask the keys, tokens and passwords that go to another agent
    #[arg(long)]
    pub show_secrets: bool,
    /// Let the agent use every tool without asking
    #[arg(long, short = 'a')]
    pub trust_all_tools: bool,
    /// Print the shell line instead of running it
    #[arg(long)]
    pub print: bool,
    #[command(flatten)]
    pub consent: Consent,
    /// More arguments for the agent
    #[arg(last = true)]
    pub args: Vec<String>,
}

impl Args {
    fn carry(&self) -> Carry {
        let topic = self.topic.map(|number| Choice::Topic(number.get()));
        Carry {
            choice: topic.or_else(|| self.turns.clone().map(Choice::Turns)).unwrap_or_default(),
            agent: self.agent.as_deref().and_then(agents::named),
            secrets: if self.show_secrets { Secrets::Show } else { Secrets::Mask },
        }
    }
}

#[derive(Serialize)]
struct JsonLaunch<'a> {
    full_id: &'a str,
    agent: &'a str,
    dir: &'a Path,
    argv: &'a [String],
    env: BTreeMap<&'a str, &'a Path>,
    unset: &'a [&'a str],
}

pub fn run(args: &Args, app: &mut Rethread, console: &Console) -> Result<()> {
    let asked = args.id.as_ref().map_or_else(|| app.last_here(), |id| app.find(id))?;
    if console.is_interactive() && !(args.print || args.consent.dry_run) && changing::can_ask() {
        offer_a_folder(&asked, app, console)?;
    }
    let probe = &probe::remembering(probe::allowed(console));
    let options = ResumeOptions { trust_tools: args.trust_all_tools, args: &args.args, probe };
    let plan = |app: &mut Rethread| app.plan_continuation(&asked.full_id, &args.carry(), &options);
    let continuation = probe::with_store(app, probe::announced(console), plan)?;
    if let Some(plan) = continuation.plan().filter(|_| args.consent.dry_run) {
        args.consent.carry_out(plan, app, console)?;
        return changing::print_unapplied(plan, console);
    }
    let starts = console.is_interactive() && !(args.print || args.consent.dry_run || console.is_demo);
    if starts {
        require_client(&continuation, app.roots())?;
    }
    let resumption = match continuation {
        Continuation::Ready(resumption) if args.consent.dry_run => *resumption,
        continuation => app.carry_on(continuation, &options)?,
    };
    super::warn_of_skipped(app, console);
    let Resumption { session, dir, launch } = &resumption;
    announce(&resumption, console);
    if console.json {
        let env = launch.env.iter().map(|(name, value)| (*name, value.as_path())).collect();
        let json = JsonLaunch {
            full_id: &session.full_id,
            agent: session.agent,
            dir,
            argv: &launch.argv,
            env,
            unset: &launch.unset,
        };
        return Ok(console.print_json(&json)?);
    }
    if console.is_demo {
        console.note("For a real session, rethread would now run:");
    } else if starts {
        return Err(start(&resumption));
    }
    Ok(console.print(&(shell::line(&resumption, app.roots().os) + "\n"))?)
}

/// Does nothing while the session's folder is there.
fn offer_a_folder(session: &Listed, app: &mut Rethread, console: &Console) -> Result<()> {
    let offers = app.offers(&session.full_id)?;
    if offers.is_empty() {
        return Ok(());
    }
    let dir = app.roots().abbreviated(&session.dir.clone().unwrap_or_default());
    console.note(&format!("The folder of session {} is not there: {}", session.id, dir.display()));
    (1..).zip(&offers).for_each(|(number, offer)| console.note(&format!("  {number}. {}", offer.text)));
    let number = changing::answer("Which one? [Enter for none]")?.parse::<usize>().ok();
    if let Some(offer) = number.and_then(|number| offers.get(number.checked_sub(1)?)) {
        let consent = Consent::default();
        consent.finish_unfinished(app, console)?;
        let plan =
            probe::with_store(app, probe::announced(console), |app| app.plan_offer(offer, probe::allowed(console)));
        consent.carry_out(&plan?, app, console)?;
    }
    Ok(())
}

/// So that no session is written for a client that then cannot be started.
pub fn require_client(continuation: &Continuation, roots: &Roots) -> Result<()> {
    match continuation {
        Continuation::New(new) if !roots.has_program(&new.program) => Err(not_installed(&new.program)),
        _ => Ok(()),
    }
}

fn not_installed(program: &str) -> anyhow::Error {
    anyhow!("`{program}` is not on your PATH; install it to resume this session")
}

/// Says what the user must know before the agent opens.
pub fn announce(resumption: &Resumption, console: &Console) {
    resumption.launch.note.iter().for_each(|note| console.note(note));
}

/// Becomes the agent, or returns why it could not.
pub fn start(Resumption { dir, launch, .. }: &Resumption) -> anyhow::Error {
    let program = &launch.argv[0];
    let mut command = Command::new(program);
    // Some agents trust PWD over their real directory.
    command.args(&launch.argv[1..]).current_dir(dir).env("PWD", dir).envs(launch.env.iter().cloned());
    launch.unset.iter().for_each(|name| _ = command.env_remove(name));
    match platform::become_program(&mut command) {
        error if error.kind() == io::ErrorKind::NotFound => not_installed(program),
        error => anyhow!("cannot start `{program}`: {error}"),
    }
}
