//! A set of secret values, and the search for their repeats. The values are only ever held in memory.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};

use super::secrets::{is_distinctive, is_random};

/// Values that are known to be secrets.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct KnownSecrets(BTreeSet<String>);

/// Prints only the number of values.
impl fmt::Debug for KnownSecrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "KnownSecrets({})", self.0.len())
    }
}

impl<'a> FromIterator<&'a str> for KnownSecrets {
    fn from_iter<T: IntoIterator<Item = &'a str>>(values: T) -> Self {
        Self(values.into_iter().map(str::to_owned).collect())
    }
}

impl KnownSecrets {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the values of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// Returns the values that `other` lacks and that are masked where they repeat.
    pub fn subtract(&self, other: &Self) -> Self {
        Self(self.0.difference(&other.0).filter(|value| is_distinctive(value)).cloned().collect())
    }

    /// Returns the length of each value in bytes, sorted.
    pub fn list_lengths(&self) -> Vec<usize> {
        let mut lengths: Vec<_> = self.0.iter().map(String::len).collect();
        lengths.sort_unstable();
        lengths
    }

    pub(super) fn insert(&mut self, value: &str) {
        if !self.0.contains(value) {
            self.0.insert(value.to_owned());
        }
    }

    pub(super) fn build_matcher(&self) -> RepeatMatcher {
        let values: Vec<_> = self.0.iter().filter(|value| is_distinctive(value)).collect();
        if values.is_empty() {
            return RepeatMatcher(None);
        }
        let searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(values);
        RepeatMatcher(Some(searcher.expect("the automaton's limit of 2^31 states exceeds the size of any session")))
    }
}

/// Finds the distinctive values of a [`KnownSecrets`] in text.
pub(super) struct RepeatMatcher(Option<AhoCorasick>);

impl RepeatMatcher {
    /// Returns the ranges of the repeats in `text`. A value that is not random must not be part of a longer word.
    pub fn find_repeats<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> {
        let matches = self.0.iter().flat_map(move |searcher| searcher.find_iter(text));
        matches.map(|found| found.range()).filter(|range| is_whole_word(text, range) || is_random(&text[range.clone()]))
    }
}

fn is_whole_word(text: &str, range: &Range<usize>) -> bool {
    let starts_word = match text.as_bytes()[..range.start] {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [.., b'-', b'a'..=b'z'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    };
    starts_word && !text[range.end..].starts_with(|next: char| next.is_ascii_alphanumeric())
}
