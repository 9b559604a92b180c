use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, bail};
use rethread_core::listing::Listed;
use rethread_core::privacy::{Cleared, Secrets};
use rethread_core::session::{Detail, Step, ToolCall, Turn, tool_calls};
use rethread_core::topics::{Outline, Topic};
use rethread_core::{Error, Rethread, Roots};
use serde::Serialize;

use crate::output::facts::{self, Fact};
use crate::output::style::{BOLD, DIM, ID};
use crate::output::{Console, safe};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The session's id, or a start of it that no other has
    pub id: String,
    /// Show only this turn, counted from 1
    #[arg(long, value_name = "N")]
    pub turn: Option<NonZeroUsize>,
    /// Include the output of each tool call
    #[arg(long)]
    pub tools: bool,
    /// Do not mask keys, tokens and passwords
    #[arg(long)]
    pub show_secrets: bool,
}

#[derive(Serialize)]
struct JsonSession<'a> {
    #[serde(flatten)]
    session: &'a Listed,
    files: BTreeSet<PathBuf>,
    commands: Vec<&'a str>,
    summary: Option<&'a str>,
    topics: &'a [Topic],
    transcript: Vec<JsonTurn<'a>>,
}

#[derive(Serialize)]
struct JsonTurn<'a> {
    turn: usize,
    prompt: &'a str,
    reply: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Vec<&'a ToolCall>>,
}

pub fn run(args: &Args, app: &mut Rethread, console: &Console) -> Result<()> {
    let mut listed = app.find(&args.id)?;
    let detail = if args.tools { Detail::Full } else { Detail::Prose };
    let session = app.read(&listed.full_id, detail, if args.show_secrets { Secrets::Show } else { Secrets::Mask })?;
    let all = &session.transcript.turns;
    let turns: Vec<_> =
        (1..).zip(all).filter(|(number, _)| args.turn.is_none_or(|only| only.get() == *number)).collect();
    if let Some(number) = args.turn.filter(|_| turns.is_empty()) {
        bail!(Error::UnknownTurn { id: listed.id, number: number.get(), count: all.len() });
    }
    let outline = if args.show_secrets {
        let masked = app.read(&listed.full_id, Detail::Prose, Secrets::Mask)?;
        app.outline(&masked)?
    } else {
        app.outline(&session)?
    };
    listed.auto_tags.clone_from(&outline.auto_tags);
    if console.json {
        return Ok(console.print_json(&json(&listed, &session, &outline, &turns, args.tools))?);
    }
    let mut page = Page { text: String::new(), session: &session, roots: app.roots() };
    page.facts(&listed);
    if args.turn.is_none() {
        page.add(facts::of_outline(&outline, listed.enrichment));
        page.overview(&app.subagent_runs(&listed));
    }
    turns.iter().for_each(|(number, turn)| page.turn(&format!("Turn {number}"), &turn.prompt, &turn.steps));
    if args.turn.is_none() {
        session.transcript.rewound.iter().for_each(|turn| page.turn("Rewound", &turn.prompt, &turn.steps));
        session
            .transcript
            .summaries
            .iter()
            .for_each(|summary| page.turn("Summary", "", &[Step::Text(summary.clone())]));
    }
    Ok(console.print(&page.text)?)
}

fn json<'a>(
    listed: &'a Listed,
    session: &'a Cleared,
    outline: &'a Outline,
    turns: &[(usize, &'a Turn)],
    with_tools: bool,
) -> JsonSession<'a> {
    let turn = |&(number, turn): &(usize, &'a Turn)| JsonTurn {
        turn: number,
        prompt: &turn.prompt,
        reply: turn.reply(),
        tools: with_tools.then(|| tool_calls(&turn.steps).collect()),
    };
    JsonSession {
        session: listed,
        files: session.files(),
        commands: session.commands().collect(),
        summary: outline.summary.as_deref(),
        topics: &outline.topics,
        transcript: turns.iter().map(turn).collect(),
    }
}

struct Page<'a> {
    text: String,
    session: &'a Cleared,
    roots: &'a Roots,
}

impl Page<'_> {
    fn facts(&mut self, listed: &Listed) {
        self.text += &format!("{BOLD}{}{BOLD:#}\n", safe::line(&listed.name));
        self.add(facts::of_listing(listed, self.roots));
    }

    fn overview(&mut self, runs: &[Listed]) {
        let session = self.session;
        self.add(facts::of_work(session, runs, self.roots));
        if !session.transcript.opening.is_empty() {
            self.turn("Before the first prompt", "", &session.transcript.opening);
        }
    }

    fn add(&mut self, facts: Vec<Fact>) {
        for (label, value) in facts.into_iter().flat_map(facts::lines) {
            self.text += &format!("{DIM}{label}{DIM:#}{}\n", safe::line(&value));
        }
    }

    fn turn(&mut self, heading: &str, prompt: &str, steps: &[Step]) {
        self.text += &format!("\n{ID}── {heading} ──{ID:#}\n");
        self.indented("> ", prompt, BOLD);
        let mut after_call = false;
        for step in steps {
            let is_call = matches!(step, Step::Tool(_));
            self.text += if is_call && after_call { "" } else { "\n" };
            after_call = is_call;
            match step {
                Step::Text(said) => self.indented("", said, anstyle::Style::new()),
                Step::Tool(call) => self.call(call),
            }
        }
    }

    fn call(&mut self, call: &ToolCall) {
        self.indented("  ", &self.session.headline(call, self.roots), DIM);
        let input = call.command.is_none().then_some(&call.input);
        input.into_iter().chain([&call.output]).for_each(|text| self.indented("  │ ", text, DIM));
    }

    fn indented(&mut self, margin: &str, text: &str, style: anstyle::Style) {
        for line in safe::text(text.trim_matches('\n')).lines() {
            self.text += &format!("{style}{margin}{line}{style:#}\n");
        }
    }
}
