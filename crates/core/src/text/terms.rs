//! Cutting text into the terms that are indexed and looked up.

use std::ops::Range;

use foldhash::HashMap;
use frostem::{Algorithm, Stemmer};
use xxhash_rust::xxh3::xxh3_64;

use super::colour_code_length;
use super::fold::{fold, fold_char, is_mark, is_spaced_letter, is_unspaced};

/// A longer word is known by this much of its start.
const TERM_BYTES: usize = 64;
/// Bounds the memory that remembered words take.
const REMEMBERED_WORDS: usize = 150_000;
const LOOKUPS_AT_ONCE: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A word or a whole identifier. `load_config` and `loadConfig` give the same term.
    Word,
    /// A part of the identifier before it.
    Part,
    /// The word before it, with the signs that make it another one: `c++`, `c#`, `--force`.
    Symbol,
    /// One character of a script without spaces.
    Character,
    /// Two such characters, which stand in for a word.
    Pair,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Term<'a> {
    pub text: &'a str,
    /// Where it comes from, in bytes.
    pub span: Range<usize>,
    pub role: Role,
}

/// Counts an [`Analyzer`]'s distinct terms from 0.
pub type TermNumber = u32;

/// Remembers the words that it has met, because stemming costs more than all the rest.
#[derive(Debug, Clone, Default)]
pub struct Analyzer {
    /// Words and terms are known by their hashes, which spares a second trip to memory for each token.
    words: HashMap<u64, KnownWord>,
    numbers: HashMap<u64, TermNumber>,
    /// Each part's term, and where it is in its word.
    parts: Vec<(TermNumber, Range<u32>)>,
    texts: String,
    text_ends: Vec<u32>,
}

#[derive(Debug, Clone)]
struct KnownWord {
    term: TermNumber,
    parts: Range<u32>,
}

impl Analyzer {
    pub fn terms(&mut self, text: &str, mut emit: impl FnMut(Term<'_>)) {
        if self.words.len() >= REMEMBERED_WORDS {
            *self = Self::default();
        }
        scan(text, |piece| match piece {
            Piece::Term(term) => emit(term),
            Piece::Word(span) => {
                let (at, spelt) = (span.start, &text[span.clone()]);
                let word = self.word(spelt, xxh3_64(spelt.as_bytes()));
                emit(Term { text: self.text(word.term), span, role: Role::Word });
                for (term, within) in &self.parts[widen(&word.parts)] {
                    let span = at + within.start as usize..at + within.end as usize;
                    emit(Term { text: self.text(*term), span, role: Role::Part });
                }
            }
        });
    }

    /// In no order.
    pub fn term_numbers(&mut self, text: &str, numbers: &mut Vec<TermNumber>) {
        let mut waiting = Vec::with_capacity(LOOKUPS_AT_ONCE);
        scan(text, |piece| match piece {
            Piece::Term(term) => numbers.push(self.number(term.text)),
            Piece::Word(span) => {
                waiting.push((&text[span.clone()], xxh3_64(&text.as_bytes()[span])));
                if waiting.len() == LOOKUPS_AT_ONCE {
                    self.look_up(&mut waiting, numbers);
                }
            }
        });
        self.look_up(&mut waiting, numbers);
    }

    /// Most lookups miss the cache. In a loop that does nothing else, the processor waits for many at once.
    fn look_up(&mut self, words: &mut Vec<(&str, u64)>, numbers: &mut Vec<TermNumber>) {
        let found: Vec<_> = words.iter().map(|(_, hash)| self.words.get(hash).cloned()).collect();
        for ((word, hash), known) in words.drain(..).zip(found) {
            let known = known.unwrap_or_else(|| self.word(word, hash));
            numbers.push(known.term);
            numbers.extend(self.parts[widen(&known.parts)].iter().map(|(term, _)| term));
        }
    }

    /// Frees all but the terms' texts.
    pub fn forget_words(&mut self) {
        (self.words, self.numbers, self.parts) = Default::default();
    }

    pub fn term_count(&self) -> usize {
        self.text_ends.len()
    }

    pub fn text(&self, term: TermNumber) -> &str {
        let start = term.checked_sub(1).map_or(0, |previous| self.text_ends[previous as usize]);
        &self.texts[widen(&(start..self.text_ends[term as usize]))]
    }

    fn word(&mut self, word: &str, hash: u64) -> KnownWord {
        self.words.get(&hash).cloned().unwrap_or_else(|| self.learn(word, hash))
    }

    #[cold]
    fn learn(&mut self, word: &str, hash: u64) -> KnownWord {
        let spans = Some(parts(word)).filter(|parts| parts.len() > 1).unwrap_or_default();
        let parts: Vec<_> = spans
            .into_iter()
            .map(|span| (&word[span.clone()], span.start as u32..span.end as u32))
            .map(|(part, within)| (self.word(part, xxh3_64(part.as_bytes())).term, within))
            .collect();
        let first = self.parts.len() as u32;
        self.parts.extend(parts);
        let known = KnownWord { term: self.number(&stem(&spelling(word))), parts: first..self.parts.len() as u32 };
        self.words.insert(hash, known.clone());
        known
    }

    fn number(&mut self, term: &str) -> TermNumber {
        *self.numbers.entry(xxh3_64(term.as_bytes())).or_insert_with(|| {
            self.texts.push_str(term);
            self.text_ends.push(self.texts.len() as u32);
            self.text_ends.len() as TermNumber - 1
        })
    }
}

enum Piece<'a> {
    /// It is yet to be stemmed and split.
    Word(Range<usize>),
    Term(Term<'a>),
}

#[inline]
fn scan(text: &str, mut emit: impl FnMut(Piece<'_>)) {
    let bytes = text.as_bytes();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        if byte.is_ascii() && !byte.is_ascii_alphanumeric() {
            at += if byte == 0x1b { colour_code_length(&bytes[at..]).unwrap_or(1) } else { 1 };
            continue;
        }
        let span = at..word_end(text, at);
        if span.is_empty() {
            at = unspaced_run(text, at, &mut |term| emit(Piece::Term(term)));
            continue;
        }
        at = span.end;
        emit(Piece::Word(span.clone()));
        if let Some(span) = with_signs(bytes, span) {
            emit(Piece::Term(Term { text: clipped(&fold(&text[span.clone()])), span, role: Role::Symbol }));
        }
    }
}

/// A word before stemming: folded, and without underscores.
pub fn spelling(word: &str) -> String {
    let mut plain = String::with_capacity(word.len().min(TERM_BYTES));
    let letters = word.chars().filter(|&character| character != '_').take(TERM_BYTES);
    letters.for_each(|letter| fold_char(letter, |folded| plain.push(folded)));
    plain.truncate(clipped(&plain).len());
    plain
}

/// The term for a [`spelling`]: without its English ending.
pub fn stem(spelling: &str) -> std::borrow::Cow<'_, str> {
    match spelling.ends_with(|last: char| last.is_ascii_lowercase()) {
        true => Stemmer::new(Algorithm::English).stem(spelling),
        false => spelling.into(),
    }
}

fn clipped(term: &str) -> &str {
    &term[..term.floor_char_boundary(TERM_BYTES)]
}

fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

#[inline]
fn word_end(text: &str, start: usize) -> usize {
    let mut end = start;
    loop {
        end += text.as_bytes()[end..].iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
        match text[end..].chars().next() {
            Some(next) if !next.is_ascii() && (is_spaced_letter(next) || (end > start && is_mark(next))) => {
                end += next.len_utf8();
            }
            _ => return end,
        }
    }
}

/// Splits an identifier at underscores and humps: `parse_HTTPHeader` has `parse`, `HTTP` and `Header`.
fn parts(word: &str) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let (mut start, mut previous) = (0, '_');
    for (at, character) in word.char_indices() {
        let lower_follows = || {
            let rest = &word[at + character.len_utf8()..];
            rest.starts_with(char::is_lowercase) && rest != "s" // `URLs` is one word.
        };
        let is_hump = character.is_uppercase() && (previous.is_lowercase() || lower_follows());
        if character == '_' || is_hump {
            parts.extend((at > start).then_some(start..at));
            start = at + usize::from(character == '_');
        }
        previous = character;
    }
    parts.extend((word.len() > start).then_some(start..word.len()));
    parts
}

#[inline]
fn with_signs(text: &[u8], word: Range<usize>) -> Option<Range<usize>> {
    match (&text[..word.start], &text[word.end..]) {
        (_, [b'+', b'+', ..]) => Some(word.start..word.end + 2),
        (_, [b'#', ..]) if word.len() == 1 => Some(word.start..word.end + 1),
        ([.., before, b'-', b'-'], _) if before.is_ascii_alphanumeric() || *before == b'-' => None,
        ([.., b'-', b'-'], _) => Some(word.start - 2..word.end),
        _ => None,
    }
}

/// Emits each character and each pair of a run without spaces. Returns where to go on, always past `start`.
fn unspaced_run(text: &str, start: usize, emit: &mut impl FnMut(Term<'_>)) -> usize {
    let (mut at, mut previous_start) = (start, None);
    let mut pair = String::new();
    while let Some(letter) = text[at..].chars().next().filter(|&letter| is_unspaced(letter)) {
        let marks = text[at + letter.len_utf8()..].chars().take(4).take_while(|&next| is_mark(next));
        let span = at..at + letter.len_utf8() + marks.map(char::len_utf8).sum::<usize>();
        let previous_length = pair.len();
        text[span.clone()].chars().for_each(|character| fold_char(character, |folded| pair.push(folded)));
        emit(Term { text: &pair[previous_length..], span: span.clone(), role: Role::Character });
        if let Some(previous_start) = previous_start.replace(at) {
            emit(Term { text: &pair, span: previous_start..span.end, role: Role::Pair });
        }
        pair.drain(..previous_length);
        at = span.end;
    }
    text.ceil_char_boundary(at.max(start + 1))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn terms(text: &str) -> Vec<String> {
        let mut found = Vec::new();
        Analyzer::default().terms(text, |term| found.push(term.text.to_owned()));
        found
    }

    #[test]
    fn identifiers_are_kept_whole_and_split() {
        assert_eq!(terms("load_config"), ["loadconfig", "load", "config"]);
        assert_eq!(terms("loadConfig"), terms("LOAD_CONFIG"));
        assert_eq!(
            terms("getHTTPUrl base64Dump URLs __init__"),
            ["gethttpurl", "get", "http", "url", "base64dump", "base64", "dump", "url", "init"]
        );
    }

    #[test]
    fn endings_case_and_accents_are_dropped() {
        assert_eq!(terms("Migrating cafés"), terms("migrations CAFE"));
    }

    #[test]
    fn signs_that_change_a_word_are_kept() {
        assert_eq!(terms("C++ --push a--b f#"), ["c", "c++", "push", "--push", "a", "b", "f", "f#"]);
    }

    #[test]
    fn scripts_without_spaces_give_characters_and_pairs() {
        assert_eq!(terms("查api数据，库"), ["查", "api", "数", "据", "数据", "库"]);
    }

    #[test]
    fn a_colour_code_does_not_stick_to_its_word() {
        assert_eq!(terms("\x1b[1;31merror\x1b[0m"), ["error"]);
    }

    proptest! {
        #[test]
        fn any_text_gives_spans_inside_it(text in "(\\PC|[ _aZ+#-]|\u{301}|\u{3099}){0,40}") {
            Analyzer::default().terms(&text, |term| assert!(text.get(term.span).is_some_and(|source| !source.is_empty())));
        }
    }
}
