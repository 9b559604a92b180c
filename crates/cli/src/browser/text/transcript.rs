//! A conversation as a document. Tool calls are folded, but never the one that a search has found.

use rethread_core::Roots;
use rethread_core::search::Highlighter;
use rethread_core::session::{Session, Step, ToolCall, tool_calls};
use rethread_core::text::one_line;

use super::document::{Document, Look};
use super::markdown;
use crate::browser::theme;

/// More folded calls in a row than this share one line.
const MOST_LISTED_CALLS: usize = 3;
/// More than any window is wide.
const LABEL_CHARACTERS: usize = 400;

/// Which tool calls show their output.
#[derive(Clone, Copy, PartialEq)]
pub enum Unfolded {
    All,
    /// Those with a match in this turn, or outside the turns. To look through all output would take long.
    MatchesIn(Option<u32>),
}

pub struct Transcriber<'a> {
    document: Document,
    session: &'a Session,
    roots: &'a Roots,
    highlighter: Option<Highlighter>,
    unfolded: Unfolded,
}

impl<'a> Transcriber<'a> {
    pub fn new(session: &'a Session, roots: &'a Roots, highlighter: Option<Highlighter>, unfolded: Unfolded) -> Self {
        Self { document: Document::default(), session, roots, highlighter, unfolded }
    }

    /// `name` is shown beside the text. It stops early once nobody wants the result.
    pub fn write(mut self, name: &str, is_stale: &dyn Fn() -> bool) -> Document {
        let Session { title, transcript, .. } = self.session;
        if let Some(title) = title.as_ref().filter(|title| one_line(title, LABEL_CHARACTERS) != name)
            && self.has_match(title)
        {
            self.section("The agent's title", None, title, &[], is_stale);
        }
        if !transcript.opening.is_empty() {
            self.section("Before the first prompt", None, "", &transcript.opening, is_stale);
        }
        for (number, turn) in (1..).zip(&transcript.turns).take_while(|_| !is_stale()) {
            self.section(&format!("Turn {number}"), Some(number), &turn.prompt, &turn.steps, is_stale);
        }
        for turn in &transcript.rewound {
            self.section("Rewound", None, &turn.prompt, &turn.steps, is_stale);
        }
        for summary in &transcript.summaries {
            self.section("Summary", None, "", &[Step::Text(summary.clone())], is_stale);
        }
        if self.document.sections.is_empty() {
            self.document.add(&Look::of(theme::DIM), "Nothing was said in this session.");
        }
        self.document
    }

    fn section(&mut self, heading: &str, turn: Option<u32>, prompt: &str, steps: &[Step], is_stale: &dyn Fn() -> bool) {
        self.document.heading(heading, turn);
        self.document.add(&Look::of(theme::BOLD).after("> "), prompt);
        let runs = steps.chunk_by(|one, next| matches!((one, next), (Step::Tool(_), Step::Tool(_))));
        for (number, run) in runs.enumerate().take_while(|_| !is_stale()) {
            if number > 0 || !prompt.is_empty() {
                self.document.gap();
            }
            match run {
                [Step::Text(said)] => markdown::add(&mut self.document, said),
                calls => self.calls(calls, turn),
            }
        }
        if let Some(highlighter) = &mut self.highlighter {
            self.document.search(highlighter, is_stale);
        }
    }

    fn calls(&mut self, steps: &[Step], turn: Option<u32>) {
        let (is_unfolded, is_searched) = (self.unfolded == Unfolded::All, self.unfolded == Unfolded::MatchesIn(turn));
        let mut folded = Vec::new();
        for call in tool_calls(steps) {
            let title = self.session.headline(call, self.roots);
            let is_in_title =
                call.command.is_some() || call.files.iter().any(|file| file.as_os_str() == call.input.trim());
            let input = (!is_in_title).then_some(&call.input);
            let mut texts: Vec<_> = input.into_iter().chain([&call.output]).collect();
            texts.retain(|text| !text.is_empty() && (is_unfolded || (is_searched && self.has_match(text))));
            if texts.is_empty() && !is_unfolded && !self.has_match(&title) {
                folded.push((call, title));
                continue;
            }
            self.folded(&std::mem::take(&mut folded));
            self.document.add(&Look::default().after(if texts.is_empty() { "▸ " } else { "▾ " }), &title);
            texts.into_iter().for_each(|text| self.document.add(&Look::of(theme::DIM).within("  │ "), text));
        }
        self.folded(&folded);
    }

    fn folded(&mut self, calls: &[(&ToolCall, String)]) {
        let look = Look::of(theme::DIM).after("▸ ").label();
        if calls.len() <= MOST_LISTED_CALLS {
            return calls.iter().for_each(|(_, title)| self.document.add(&look, &one_line(title, LABEL_CHARACTERS)));
        }
        let mut names: Vec<_> = calls.iter().map(|(call, _)| call.name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        self.document
            .add(&look, &one_line(&format!("{} tool calls: {}", calls.len(), names.join(", ")), LABEL_CHARACTERS));
    }

    fn has_match(&mut self, text: &str) -> bool {
        self.highlighter.as_mut().is_some_and(|highlighter| !highlighter.matches(text).is_empty())
    }
}
