//! Marking a query's matches in a text, and choosing the part of it to show.

use std::fmt;
use std::ops::Range;

use foldhash::HashMap;
use memchr::memmem;

use crate::text::literal::Literal;
use crate::text::terms::Analyzer;

/// Characters of context before the first match, and in all.
const LEAD: usize = 36;
const LENGTH: usize = 200;
/// Matches this many bytes apart are seen together.
const CLUSTER: usize = 120;
/// In a long text, only this many bytes on either side of a likely match are cut into terms.
const REACH: usize = 32 << 10;
/// Typed text outweighs any number of loose words.
const LITERAL_WEIGHT: f32 = 100.0;

/// A line of text with its matches. It displays with each one as `>>>word<<<`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Snippet {
    pub text: String,
    /// In bytes, in order and apart.
    pub matches: Vec<Range<usize>>,
}

impl Snippet {
    /// The text in order, each piece with whether it is a match.
    pub fn pieces(&self) -> impl Iterator<Item = (&str, bool)> {
        let edges = self.matches.iter().flat_map(|span| [(span.start, false), (span.end, true)]);
        let pieces = edges
            .chain([(self.text.len(), false)])
            .scan(0, |from, (to, is_match)| Some((&self.text[std::mem::replace(from, to)..to], is_match)));
        pieces.filter(|(piece, _)| !piece.is_empty())
    }
}

impl fmt::Display for Snippet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pieces().try_for_each(
            |(piece, is_match)| if is_match { write!(out, ">>>{piece}<<<") } else { out.write_str(piece) },
        )
    }
}

#[derive(Debug, Clone, Default)]
pub struct Highlighter {
    /// For each spelling, the number of its query term.
    terms: HashMap<String, usize>,
    weights: Vec<f32>,
    literals: Vec<Literal>,
    analyzer: Analyzer,
}

struct Mark {
    span: Range<usize>,
    /// Tells repeats of one term from different terms.
    what: usize,
}

impl Highlighter {
    pub(super) fn add_term(&mut self, spellings: Vec<String>, weight: f32) {
        self.terms.extend(spellings.into_iter().map(|spelling| (spelling, self.weights.len())));
        self.weights.push(weight);
    }

    pub(super) fn add_literal(&mut self, literal: Literal) {
        self.literals.push(literal);
    }

    /// Every match in a text: in bytes, in order and apart.
    pub fn matches(&mut self, text: &str) -> Vec<Range<usize>> {
        words_of(text, &self.marks(text))
    }

    /// The stretch of the text with the most telling matches, on one line.
    pub fn snippet(&mut self, text: &str) -> Snippet {
        let marks = self.marks_near_likely_match(text).unwrap_or_else(|| self.marks(text));
        let window = window(text, self.best_start(&marks));
        let mut snippet =
            Snippet { text: if window.start > 0 { "…".into() } else { String::new() }, matches: Vec::new() };
        let mut from = window.start;
        for span in words_of(text, &marks).into_iter().filter(|span| window.contains(&span.start)) {
            push_flat(&mut snippet.text, &text[from..span.start]);
            let start = snippet.text.len();
            from = span.end.min(window.end);
            snippet.text.push_str(&text[span.start..from]);
            snippet.matches.push(start..snippet.text.len());
        }
        push_flat(&mut snippet.text, text[from..window.end].trim_end());
        if !text[window.end..].trim_start().is_empty() {
            snippet.text.push('…');
        }
        snippet
    }

    /// Looking for bytes is far quicker than stemming. `None` if the text is short, or spells every match otherwise.
    fn marks_near_likely_match(&mut self, text: &str) -> Option<Vec<Mark>> {
        let lower = (text.len() > 4 * REACH).then(|| text.to_ascii_lowercase())?;
        let mut terms: Vec<_> = self.terms.iter().map(|(spelling, &what)| (spelling, self.weights[what])).collect();
        terms.sort_by(|one, other| other.1.total_cmp(&one.1).then(one.0.cmp(other.0)));
        let mut wanted = self.literals.iter().map(Literal::bytes).chain(terms.iter().map(|(term, _)| term.as_bytes()));
        let at = wanted.find_map(|bytes| memmem::find(lower.as_bytes(), bytes))?;
        let start = text.floor_char_boundary(at.saturating_sub(REACH));
        let mut marks = self.marks(&text[start..text.ceil_char_boundary(at + REACH)]);
        marks.iter_mut().for_each(|mark| mark.span = start + mark.span.start..start + mark.span.end);
        marks.iter().any(|mark| mark.span.contains(&at)).then_some(marks)
    }

    fn marks(&mut self, text: &str) -> Vec<Mark> {
        let mut marks = Vec::new();
        if !self.terms.is_empty() {
            self.analyzer.terms(text, |term| {
                marks.extend(self.terms.get(term.text).map(|&what| Mark { span: term.span, what }))
            });
        }
        for (what, literal) in (self.weights.len()..).zip(&self.literals) {
            marks.extend(literal.spans(text).into_iter().map(|span| Mark { span, what }));
        }
        marks.sort_by_key(|mark| mark.span.start);
        marks
    }

    fn best_start(&self, marks: &[Mark]) -> usize {
        let (mut best, mut seen) = ((0.0, 0), Vec::new());
        for (number, first) in marks.iter().enumerate() {
            seen.clear();
            seen.extend(
                marks[number..]
                    .iter()
                    .take_while(|mark| mark.span.start < first.span.start + CLUSTER)
                    .map(|mark| mark.what),
            );
            seen.sort_unstable();
            seen.dedup();
            let weight: f32 = seen.iter().map(|&what| self.weights.get(what).copied().unwrap_or(LITERAL_WEIGHT)).sum();
            if weight > best.0 {
                best = (weight, first.span.start);
            }
        }
        best.1
    }
}

/// Joins marks that touch, and cuts them at white space.
fn words_of(text: &str, marks: &[Mark]) -> Vec<Range<usize>> {
    let mut spans: Vec<_> = marks.iter().map(|mark| mark.span.clone()).collect();
    spans.dedup_by(|next, kept| (next.start <= kept.end).then(|| kept.end = kept.end.max(next.end)).is_some());
    let offset = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
    spans
        .into_iter()
        .flat_map(|span| text[span].split_whitespace())
        .map(|word| offset(word)..offset(word) + word.len())
        .collect()
}

/// It begins and ends between words where there are any.
fn window(text: &str, first_match: usize) -> Range<usize> {
    let start = text[..first_match]
        .char_indices()
        .nth_back(LEAD)
        .map_or(0, |(cut, _)| text[cut..first_match].find(char::is_whitespace).map_or(cut, |space| cut + space));
    let end = text[start..].char_indices().nth(LENGTH).map_or(text.len(), |(cut, _)| {
        let last_space = text[first_match..start + cut].rfind(char::is_whitespace);
        last_space.filter(|&space| space > CLUSTER).map_or(start + cut, |space| first_match + space)
    });
    start..end
}

/// With one space for each run of white space, and none at the start.
fn push_flat(line: &mut String, text: &str) {
    for character in text.chars() {
        if !character.is_whitespace() {
            line.push(character);
        } else if !(line.is_empty() || line == "…" || line.ends_with(' ')) {
            line.push(' ');
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn snippet(terms: &[&str], literal: &str, text: &str) -> String {
        let mut highlighter = Highlighter::default();
        terms.iter().for_each(|term| highlighter.add_term(vec![(*term).to_owned()], 1.0));
        Literal::new(literal).into_iter().for_each(|literal| highlighter.add_literal(literal));
        highlighter.snippet(text).to_string()
    }

    #[test]
    fn matches_are_marked_word_by_word() {
        assert_eq!(snippet(&["main", "py"], "open main.py", "Open\n\n main.py now"), ">>>Open<<< >>>main.py<<< now");
        assert_eq!(snippet(&["数据", "据库"], "", "检查数据库连接"), "检查>>>数据库<<<连接");
        assert_eq!(snippet(&["header"], "", "parseHeader()"), "parse>>>Header<<<()");
    }

    #[test]
    fn the_window_is_where_the_most_words_meet() {
        let filler = "filler ".repeat(60);
        let shown = snippet(&["red", "fox"], "", &format!("red red red {filler}the red fox {filler}"));
        assert!(shown.starts_with("…filler") && shown.ends_with("filler…"), "{shown}");
        assert!(shown.contains("the >>>red<<< >>>fox<<<"), "{shown}");
    }

    #[test]
    fn a_match_deep_in_a_long_text_is_shown_however_it_is_spelt() {
        let filler = "fillér ".repeat(REACH / 2);
        for (decoy, word) in [("", "Cafe"), ("", "CAFÉ"), ("cafeteria", "cafe")] {
            let shown = snippet(&["cafe"], "", &format!("{decoy} {filler}{word} {filler}"));
            assert!(shown.starts_with('…') && shown.contains(&format!("fillér >>>{word}<<< fillér")), "{shown}");
        }
    }

    proptest! {
        #[test]
        fn any_text_with_a_match_shows_it(before in "(\\PC|\\s){0,300}", after in "(\\PC|\\s){0,300}") {
            let shown = snippet(&["alpaca"], "", &format!("{before} alpaca {after}"));
            prop_assert!(shown.contains(">>>alpaca<<<"));
        }
    }
}
