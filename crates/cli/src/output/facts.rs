//! What is said about a session, in the same words by the commands and the browser.

use std::collections::HashSet;

use rethread_core::listing::{Enrichment, Listed};
use rethread_core::search::{Hit, Matched};
use rethread_core::session::Session;
use rethread_core::text::one_line;
use rethread_core::topics::{Outline, Topic};
use rethread_core::{Download, Roots};

use super::table;

const LABEL_COLUMNS: usize = 11;
const COMMAND_CHARACTERS: usize = 200;

/// A label and its values, one to a line. There may be none.
pub type Fact = (&'static str, Vec<String>);

/// Each value with what stands before it: the label, then as many spaces.
pub fn lines((label, values): Fact) -> impl Iterator<Item = (String, String)> {
    [label].into_iter().chain(std::iter::repeat("")).map(padded).zip(values)
}

pub fn padded(label: &str) -> String {
    format!("{label:LABEL_COLUMNS$}")
}

pub fn of_listing(listed: &Listed, roots: &Roots) -> Vec<Fact> {
    let joined = |tags: &[String]| (!tags.is_empty()).then(|| tags.join(", ")).into_iter().collect();
    vec![
        ("Id", vec![listed.full_id.clone()]),
        ("Agent", vec![listed.agent.to_owned()]),
        ("Machine", listed.machine.iter().cloned().collect()),
        ("Directory", vec![table::directory(listed, roots)]),
        ("Updated", vec![format!("{} ({})", listed.updated, listed.updated_at)]),
        ("Turns", vec![listed.turns.to_string()]),
        ("Tags", joined(&listed.tags)),
        ("Auto tags", joined(&listed.auto_tags)),
        (if listed.subagent { "Started by" } else { "Parent" }, listed.parent.iter().cloned().collect()),
    ]
}

pub fn of_outline(outline: &Outline, enrichment: Enrichment) -> Vec<Fact> {
    let stale = if enrichment == Enrichment::Stale { " (stale: the session has changed since)" } else { "" };
    let topics = outline.topics.iter().flat_map(|topic| [self::topic(topic), format!("   {}", topic.summary)]);
    vec![
        ("Summary", outline.summary.iter().map(|summary| format!("{summary}{stale}")).collect()),
        ("Topics", topics.collect()),
    ]
}

pub fn topic(topic: &Topic) -> String {
    format!("{}. {} ({})", topic.number, topic.title, topic.extent())
}

/// What the agent did.
pub fn of_work(session: &Session, runs: &[Listed], roots: &Roots) -> Vec<Fact> {
    let mut seen = HashSet::new();
    let commands = session.commands().filter(|command| seen.insert(*command));
    vec![
        ("Sub-agents", runs.iter().map(run).collect()),
        ("Files", session.files().iter().map(|file| session.file_name(file, roots)).collect()),
        ("Commands", commands.map(|command| one_line(command, COMMAND_CHARACTERS)).collect()),
    ]
}

pub fn run(run: &Listed) -> String {
    format!("{}  {}", run.id, run.name)
}

/// Where in its session a hit is. `None` if only filters chose it.
pub fn place(hit: &Hit) -> Option<String> {
    Some(match (hit.matched, hit.turn) {
        (Matched::Filter, _) => return None,
        (Matched::ToolOutput, Some(turn)) => format!("turn {turn}, tool output"),
        (Matched::ToolOutput, None) => "tool output".to_owned(),
        (Matched::HiddenText, Some(turn)) => format!("turn {turn}, reasoning, attachment or file snapshot"),
        (Matched::HiddenText, None) => "reasoning, attachment or file snapshot".to_owned(),
        (Matched::RewoundTurn, _) => "rewound turn".to_owned(),
        (Matched::RedactedTurn, _) => "redacted turn, which the agent still has".to_owned(),
        (_, Some(turn)) if hit.snippet.matches.is_empty() => format!("turn {turn}, by meaning"),
        (_, Some(turn)) => format!("turn {turn}"),
        (_, None) => "summary".to_owned(),
    })
}

/// Follows the result of a search for secrets, so that it is not taken for proof that no other copy exists.
pub const SECRET_AUDIT_SCOPE: &str =
    "Not searched for secrets: the trash, excluded sessions and the agents' prompt histories.";

pub const EXACT_BUNDLE: &str = "A bundle is exact, so any secret in the chat is in it unmasked.";

pub fn download(Download { model, bytes, into, .. }: &Download, roots: &Roots) -> String {
    let (size, into) = (super::progress::megabytes(*bytes), roots.abbreviated(into));
    format!("the {} model for search by meaning ({}, {size} MB) into {}", model.name, model.repository, into.display())
}
