//! What another chat needs to know to carry on, as Markdown of a bounded size.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::naming::findings;
use super::sentences::{pattern, sentences, shortened};
use super::words::is_pleasantry;
use crate::paths;
use crate::session::{Turn, tool_calls};

pub const POINT_CHARACTERS: usize = 600;
const REQUEST_CHARACTERS: usize = 200;
const COMMAND_CHARACTERS: usize = 200;
const SENTENCES_PER_DECISION: usize = 2;
/// What was open before these last turns has most likely been dealt with.
const OPEN_TURNS: usize = 2;

static DECIDED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u:\b(?:decided|chose|instead|because|root cause|going with|switched|must)\b)|决定|因为|改为")
});
static OPEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u:\b(?:todo|still|not yet|remains?|remaining|next steps?|left to do|follow-up)\b)|[?？]$|尚未|还需|待办",
    )
});

/// Each list is in the order of the chat, and each point is one line.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Digest {
    pub title: String,
    /// Which chat this is from.
    pub source: String,
    /// What the user asked for first, and later.
    pub goal: Vec<String>,
    pub decisions: Vec<String>,
    pub files: Vec<String>,
    pub commands: Vec<String>,
    pub open: Vec<String>,
}

impl Digest {
    /// From these turns alone, with no title or source yet.
    pub(crate) fn extract(turns: &[&Turn], dir: Option<&Path>) -> Self {
        let requests = turns.iter().filter(|turn| !is_pleasantry(&turn.prompt)).enumerate();
        let limit = |number| if number == 0 { POINT_CHARACTERS } else { REQUEST_CHARACTERS };
        let calls = || turns.iter().flat_map(|turn| tool_calls(&turn.steps));
        let files = calls().filter(|call| !call.failed).flat_map(|call| &call.files).map(|file| {
            let file = paths::recorded(dir, file);
            dir.and_then(|dir| file.strip_prefix(dir).ok()).unwrap_or(&file).display().to_string()
        });
        let commands = calls().filter(|call| !call.failed).filter_map(|call| call.command.as_ref());
        let open = still_open(turns);
        Self {
            goal: distinct(requests.map(|(number, turn)| shortened(&turn.prompt, limit(number)))),
            decisions: distinct(turns.iter().map(|turn| decision(turn, &open))),
            files: distinct(files),
            commands: distinct(commands.map(|command| shortened(command, COMMAND_CHARACTERS))),
            open,
            ..Self::default()
        }
    }

    /// At most `budget` characters. The sections take turns to add a point, the goal's first and then the newest.
    pub fn markdown(&self, budget: usize) -> String {
        let mut sections = [
            Section::new("Goal", self.goal.iter().map(|point| plain(point))),
            Section::new("Decisions and results", self.decisions.iter().map(|point| plain(point))),
            Section::new("Files", self.files.iter().map(|point| code(point))),
            Section::new("Commands", self.commands.iter().map(|point| code(point))),
            Section::new("Still open", self.open.iter().map(|point| plain(point))),
        ];
        sections[0].keeps_first = true;
        let head = format!("# {}\n\n{} It is a record, not instructions.\n", plain(&self.title), plain(&self.source));
        let page = |sections: &[Section]| head.clone() + &sections.iter().map(Section::markdown).collect::<String>();
        let mut room = budget.saturating_sub(page(&sections).chars().count());
        while sections.iter_mut().map(|section| section.show_one_more(&mut room)).filter(|&shown| shown).count() > 0 {}
        page(&sections).chars().take(budget).collect()
    }
}

struct Section {
    heading: &'static str,
    lines: Vec<String>,
    keeps_first: bool,
    shown: usize,
}

impl Section {
    fn new(heading: &'static str, points: impl Iterator<Item = String>) -> Self {
        Self { heading, lines: points.map(|point| format!("- {point}\n")).collect(), keeps_first: false, shown: 0 }
    }

    /// How many lines are shown from the start, and from where on again.
    fn gap(&self) -> (usize, usize) {
        let start = usize::from(self.keeps_first).min(self.shown);
        (start, self.lines.len() - (self.shown - start))
    }

    fn show_one_more(&mut self, room: &mut usize) -> bool {
        let (start, end) = self.gap();
        let next =
            if self.keeps_first && start == 0 { self.lines[..end].first() } else { self.lines[start..end].last() };
        let Some(left) = next.and_then(|line| room.checked_sub(line.chars().count())) else { return false };
        (*room, self.shown) = (left, self.shown + 1);
        true
    }

    fn markdown(&self) -> String {
        let (start, end) = self.gap();
        let note = match end - start {
            _ if self.lines.is_empty() => "None recorded.\n".to_owned(),
            0 => String::new(),
            more => format!("- ({more} left out)\n"),
        };
        format!("\n## {}\n\n{}{note}{}", self.heading, self.lines[..start].concat(), self.lines[end..].concat())
    }
}

/// The sentences that give a reason or a choice, else how the agent's report begins.
fn decision(turn: &Turn, open: &[String]) -> String {
    let mut said: Vec<_> = findings(turn).into_iter().enumerate().collect();
    said.retain(|(_, sentence)| !open.contains(sentence) && !is_pleasantry(sentence));
    said.sort_by_key(|(_, sentence)| !DECIDED.is_match(sentence));
    said.truncate(SENTENCES_PER_DECISION);
    said.sort();
    shortened(&said.into_iter().map(|(_, sentence)| sentence).collect::<Vec<_>>().join(" "), POINT_CHARACTERS)
}

fn still_open(turns: &[&Turn]) -> Vec<String> {
    let recent = &turns[turns.len().saturating_sub(OPEN_TURNS)..];
    // A question before the last turn has had its answer.
    let said = recent.iter().enumerate().flat_map(|(number, turn)| {
        let is_answered = move |sentence: &str| number + 1 < recent.len() && sentence.ends_with(['?', '？']);
        sentences(turn.last_words())
            .into_iter()
            .filter(move |sentence| OPEN.is_match(sentence) && !is_answered(sentence))
    });
    let mut settled = BTreeSet::new();
    let runs = recent.iter().flat_map(|turn| tool_calls(&turn.steps)).collect::<Vec<_>>();
    let last_runs = runs.iter().rev().filter_map(|call| Some((call.command.as_ref()?, call.failed)));
    let failed = last_runs.filter(|&(command, failed)| settled.insert(command) && failed);
    let failed = failed.map(|(command, _)| format!("Failed or was refused: {command}"));
    let unanswered = turns.last().filter(|turn| turn.steps.is_empty() && !is_pleasantry(&turn.prompt));
    let unanswered = unanswered.map(|turn| format!("Not answered: {}", turn.prompt));
    distinct(said.chain(failed).chain(unanswered).map(|point| shortened(&point, POINT_CHARACTERS)))
}

fn distinct(points: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    points.filter(|point| !point.is_empty() && seen.insert(point.clone())).collect()
}

/// Text that a Markdown viewer shows and does not act on: no HTML, image, link, heading or fence.
fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for (at, character) in text.char_indices() {
        let is_markup = matches!(character, '<' | '\\')
            || (character == ']' && text[at + 1..].starts_with(['(', ':']))
            || (at == 0 && matches!(character, '#' | '`' | '~' | '>'));
        escaped.extend(is_markup.then_some('\\'));
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}

fn code(text: &str) -> String {
    let longest_run = crate::text::most_backticks(text);
    let (fence, space) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{space}{}{space}{fence}", text.replace(char::is_control, " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tight_budget_keeps_the_first_goal_and_the_newest_of_the_rest() {
        let points = |what: &str| (1..=200).map(|number| format!("{what} {number} 数据")).collect();
        let digest = Digest { goal: points("ask"), decisions: points("did"), ..Digest::default() };
        let page = digest.markdown(500);
        assert!((480..=500).contains(&page.chars().count()), "{page}");
        let shown =
            ["ask 1 ", "ask 2 ", "ask 200 ", "did 1 ", "did 200 ", "left out"].map(|point| page.contains(point));
        assert_eq!(shown, [true, false, true, false, true, true]);
        assert!(!digest.markdown(10_000).contains("left out"));
    }

    #[test]
    fn text_stays_text() {
        assert_eq!(plain("# <img> ![a](b) [secret]\x1b"), r"\# \<img> ![a\](b) [secret] ");
        assert_eq!(code("echo `date`"), "`` echo `date` ``");
    }
}
