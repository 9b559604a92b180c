//! A query's text as terms to look up.

use std::ops::Range;

use crate::text::stop_words::is_stop_word;
use crate::text::terms::{Analyzer, Role, spelling};

/// A part says less about the subject than the identifier that it was cut from.
const PART_WEIGHT: f32 = 0.7;

/// Which of a query's terms something has. Past the 63rd they share a bit.
pub type TermSet = u64;

pub fn bit(term: usize) -> TermSet {
    1 << term.min(63)
}

#[derive(Debug, Clone)]
pub struct QueryTerm {
    pub text: String,
    pub weight: f32,
    /// The word before stemming, where other words may be tried in its place.
    pub spelling: Option<String>,
    pub is_compound: bool,
}

/// A word as the user sees it.
#[derive(Debug, Clone)]
pub struct Word {
    /// In the query's text.
    pub span: Range<usize>,
    pub term: usize,
    parts: TermSet,
}

impl Word {
    pub fn is_in(&self, terms: TermSet) -> bool {
        terms & bit(self.term) != 0 || (self.parts != 0 && terms & self.parts == self.parts)
    }
}

#[derive(Debug, Default)]
pub struct Words {
    pub terms: Vec<QueryTerm>,
    /// Without stop words, unless there are no others.
    pub words: Vec<Word>,
}

struct Found {
    text: String,
    span: Range<usize>,
    role: Role,
}

impl Words {
    /// `keep_last` keeps a last stop word, which may be the start of a word that is still being typed.
    pub fn of(text: &str, keep_last: bool) -> Self {
        let groups = groups(text);
        let is_stop = |group: &[Found]| {
            let [word] = group else { return false };
            is_stop_word(&spelling(&text[word.span.clone()])) && !(keep_last && word.span.end == text.len())
        };
        let only_stop_words = groups.iter().all(|group| is_stop(group));
        let mut words = Self::default();
        for group in groups.iter().filter(|group| only_stop_words || !is_stop(group)) {
            let is_compound = group.iter().any(|found| found.role == Role::Part);
            let mut word =
                Word { span: group[0].span.clone(), term: words.add(text, &group[0], is_compound), parts: 0 };
            for found in &group[1..] {
                let term = words.add(text, found, false);
                word.parts |= if found.role == Role::Part { bit(term) } else { 0 };
            }
            words.words.push(word);
        }
        words
    }

    fn add(&mut self, text: &str, found: &Found, is_compound: bool) -> usize {
        let weight = if found.role == Role::Part { PART_WEIGHT } else { 1.0 };
        if let Some(known) = self.terms.iter().position(|term| term.text == found.text) {
            self.terms[known].weight = self.terms[known].weight.max(weight);
            return known;
        }
        let spelling = matches!(found.role, Role::Word | Role::Part).then(|| spelling(&text[found.span.clone()]));
        self.terms.push(QueryTerm { text: found.text.clone(), weight, spelling, is_compound });
        self.terms.len() - 1
    }

    /// The words that stand in this stretch of the query's text.
    pub fn within(&self, span: &Range<usize>) -> Vec<&Word> {
        self.words.iter().filter(|word| span.start <= word.span.start && word.span.end <= span.end).collect()
    }
}

/// The terms of each word. Without spaces, each pair of characters is a word, and so is a character on its own.
fn groups(text: &str) -> Vec<Vec<Found>> {
    let mut groups: Vec<Vec<Found>> = Vec::new();
    Analyzer::default().terms(text, |term| {
        let found = Found { text: term.text.to_owned(), span: term.span, role: term.role };
        match (found.role, groups.last_mut()) {
            (Role::Part | Role::Symbol, Some(word)) => word.push(found),
            (Role::Pair, _) => {
                while groups
                    .pop_if(|last| last[0].role == Role::Character && last[0].span.start >= found.span.start)
                    .is_some()
                {}
                groups.push(vec![found]);
            }
            _ => groups.push(vec![found]),
        }
    });
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(text: &str) -> Vec<String> {
        Words::of(text, false).terms.into_iter().map(|term| term.text).collect()
    }

    #[test]
    fn stop_words_go_unless_nothing_else_is_left() {
        assert_eq!(terms("where did we fix the socket"), ["fix", "socket"]);
        assert_eq!(terms("to be"), ["to", "be"]);
    }

    #[test]
    fn text_without_spaces_is_looked_up_by_pairs() {
        assert_eq!(terms("猫 数据库"), ["猫", "数据", "据库"]);
    }

    #[test]
    fn an_identifier_is_matched_whole_or_by_all_of_its_parts() {
        let word = &Words::of("parseHeader", false).words[0];
        assert_eq!([0b001, 0b110, 0b010].map(|terms| word.is_in(terms)), [true, true, false]);
    }
}
