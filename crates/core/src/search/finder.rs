//! One search, step by step: score the words, forgive the unknown ones, then raise what matches as typed.

use std::ops::Range;

use foldhash::HashSet;

use super::highlight::Highlighter;
use super::meaning::{Closeness, Meaning};
use super::query::Query;
use super::ranking::{Evidence, Ranking};
use super::scores::Scores;
use super::tool_output::{Finds, ToolOutput};
use super::words::{TermSet, Word, Words, bit};
use super::{SearchOptions, spelling};
use crate::error::Result;
use crate::index::Index;
use crate::index::documents::Slot;
use crate::index::keywords::Keywords;
use crate::text::fold::{is_mark, is_unspaced};
use crate::text::literal::Literal;

/// How many unknown words of one query are looked into. A pasted log has hundreds.
const MOST_GUESSES: usize = 8;
const MOST_SIGNED_NAMES: usize = 4;
/// A guess counts for less than a word that is there.
const GUESS_WEIGHT: f32 = 0.8;
/// How many turns may be fetched to see whether the text stands in them as typed. More where signs tell it apart.
const PLAIN_CHECKS: usize = 200;
const SIGNED_CHECKS: usize = 2000;
/// Shares for [`Ranking::favour`].
const FIRST: f32 = 0.9;
const NUDGE: f32 = 0.1;
/// With this many words outside its quotes, a query is probably a pasted message.
const MESSAGE_WORDS: usize = 4;

pub struct Finder<'a> {
    index: &'a Index,
    keywords: &'a Keywords,
    scope: &'a [bool],
    query: &'a Query,
    options: &'a SearchOptions,
    words: Words,
    /// For each term, how telling it is.
    rarities: Vec<f32>,
    /// The terms that no session has as they were typed.
    unknown: TermSet,
    tools: ToolOutput<'a>,
    pub highlighter: Highlighter,
}

impl<'a> Finder<'a> {
    pub fn new(index: &'a Index, scope: &'a [bool], query: &'a Query, options: &'a SearchOptions) -> Result<Self> {
        Ok(Self {
            index,
            keywords: index.keywords()?,
            scope,
            query,
            options,
            words: Words::of(&query.text, options.is_typing),
            rarities: Vec::new(),
            unknown: 0,
            tools: ToolOutput::new(index, scope, if options.tool_output { options.limit } else { 0 }),
            highlighter: Highlighter::default(),
        })
    }

    pub fn rank(&mut self, closeness: Option<&Closeness>) -> Result<Ranking<'a>> {
        let mut scores = Scores::new(self.keywords, self.scope);
        let in_tool_output = self.score_terms(&mut scores)?;
        let mut sessions = scores.sessions();
        let meaning =
            |closeness| Meaning::of(closeness, &self.query.text, &self.words.words, self.keywords, self.scope);
        if let Some(meaning) = closeness.and_then(meaning) {
            meaning.blend(&mut sessions);
        }
        let mut ranking = Ranking::new(&self.index.snapshot, sessions);
        for (term, finds) in in_tool_output {
            ranking.favour(finds, self.share(|word| word.term == term));
        }
        self.raise_signed_names(&mut ranking)?;
        if self.query.phrases.is_empty() {
            self.raise_whole_text(&mut ranking)?;
        } else {
            self.require_phrases(&mut ranking)?;
            self.raise_quoting_message(&mut ranking)?;
        }
        Ok(ranking)
    }

    /// Returns where tool output has the words that prose lacks.
    fn score_terms(&mut self, scores: &mut Scores<'_>) -> Result<Vec<(usize, Finds)>> {
        let last = self.words.words.last().filter(|word| word.span.end == self.query.text.len());
        let unfinished = last.map(|word| word.term).filter(|_| self.options.is_typing);
        let (mut in_tool_output, mut guesses_left) = (Vec::new(), MOST_GUESSES);
        for (number, term) in self.words.terms.clone().into_iter().enumerate() {
            let mut spellings = vec![term.text.clone()];
            if let Some(spelling) = term.spelling.as_ref().filter(|_| unfinished == Some(number)) {
                spellings.extend(spelling::completions(self.keywords, spelling)?);
                spellings = distinct(spellings);
            }
            let mut having = scores.add(&spellings, term.weight, bit(number))?;
            self.unknown |= if having == 0 { bit(number) } else { 0 };
            if let Some(spelling) = term.spelling.as_ref().filter(|_| having == 0 && guesses_left > 0) {
                guesses_left -= 1;
                let mut finds = self.word_in_tool_output(number, false)?;
                spellings =
                    if spelling.len() > 1 { spelling::completions(self.keywords, spelling)? } else { Vec::new() };
                spellings.extend(spelling::corrections(self.keywords, spelling));
                // The last resort is slow, and one word of many is not worth it.
                if finds.is_empty() && !term.is_compound && self.words.words.len() <= 3 && unfinished != Some(number) {
                    spellings.extend(spelling::containing(self.keywords, spelling)?);
                }
                spellings = distinct(spellings);
                having = scores.add(&spellings, term.weight * GUESS_WEIGHT, bit(number))?;
                if having == 0 && finds.is_empty() {
                    finds = self.word_in_tool_output(number, true)?;
                }
                having += finds.len();
                in_tool_output.push((number, finds));
                spellings.push(term.text);
            }
            self.rarities.push(if having == 0 { 0.0 } else { scores.rarity(having) });
            self.highlighter.add_term(spellings, scores.rarity(having));
        }
        Ok(in_tool_output)
    }

    fn word_in_tool_output(&mut self, term: usize, as_fragment: bool) -> Result<Finds> {
        let typed =
            self.words.words.iter().find(|word| word.term == term).map(|word| &self.query.text[word.span.clone()]);
        let Some((typed, literal)) = typed.and_then(|typed| Some((typed, Literal::new(typed)?))) else {
            return Ok(Vec::new());
        };
        if !as_fragment {
            return self.tools.with_text(typed, &literal);
        }
        let literal = literal.anywhere();
        let finds = self.tools.with_fragment(typed.split('_').next().unwrap_or(typed), &literal)?;
        if !finds.is_empty() {
            self.highlighter.add_literal(literal);
        }
        Ok(finds)
    }

    /// How much of what the query says is in these words.
    fn share(&self, is_meant: impl Fn(&Word) -> bool) -> f32 {
        let rarity = |word: &Word| self.rarities[word.term];
        let all: f32 = self.words.words.iter().map(rarity).sum();
        self.words.words.iter().filter(|word| is_meant(word)).map(rarity).sum::<f32>() / all.max(f32::MIN_POSITIVE)
    }

    /// `main.py` or `std::vec` within a longer query.
    fn raise_signed_names(&mut self, ranking: &mut Ranking<'_>) -> Result<()> {
        let text = &self.query.text;
        let names = signed_names(text).filter(|span| span.len() < whole_text(text).len());
        for span in names.take(MOST_SIGNED_NAMES) {
            let (typed, words) = (&text[span.clone()], self.words.within(&span));
            let Some(literal) = Literal::new(typed).filter(|_| !words.is_empty()) else { continue };
            let mut finds = ranking.with_literal(self.keywords, &literal, &words, self.options.limit, PLAIN_CHECKS)?;
            if !ranking.has_together(&words) {
                finds = self.tools.with_text(typed, &literal)?;
            }
            ranking.favour(finds, self.share(|word| span.contains(&word.span.start)) / 2.0);
            self.highlighter.add_literal(literal);
        }
        Ok(())
    }

    fn raise_whole_text(&mut self, ranking: &mut Ranking<'_>) -> Result<()> {
        let typed = whole_text(&self.query.text);
        let Some(literal) = Literal::new(typed) else { return Ok(()) };
        self.highlighter.add_literal(literal.clone());
        if self.words.words.is_empty() {
            let finds = self.signs_anywhere(&literal)?;
            ranking.favour(finds, FIRST);
            return Ok(());
        }
        let words: Vec<_> = self.words.words.iter().collect();
        let (is_signed, typed_words) = (has_signs(typed), typed.split(' ').count());
        let is_one_word = !is_signed && typed_words == 1 && !typed.contains(is_unspaced);
        let checks = if is_signed { SIGNED_CHECKS } else { PLAIN_CHECKS };
        let in_prose = ranking.with_literal(self.keywords, &literal, &words, self.options.limit, checks)?;
        let is_unfinished = self.options.is_typing && is_one_word;
        if !in_prose.is_empty() || is_one_word {
            let is_identifier = self.words.terms[0].is_compound;
            ranking.favour(in_prose, if is_one_word && !is_identifier || is_unfinished { NUDGE } else { FIRST });
            return Ok(());
        }
        // Two plain words that share a turn are a subject. More, or any with signs, may be a message.
        let is_together = words.iter().all(|word| word.is_in(!self.unknown)) && ranking.has_together(&words);
        if !is_together || is_signed || words.len() >= 3 {
            let mut finds = self.tools.with_text(typed, &literal)?;
            if finds.is_empty() && !is_together && words.len() > 1 {
                let typed: Vec<_> = words.iter().map(|word| &self.query.text[word.span.clone()]).collect();
                finds = self.tools.with_line(&typed)?;
                ranking.favour(finds, if words.len() + 1 >= typed_words { FIRST } else { NUDGE });
            } else {
                ranking.favour(finds, FIRST);
            }
        }
        Ok(())
    }

    fn require_phrases(&mut self, ranking: &mut Ranking<'_>) -> Result<()> {
        let mut kept: Option<HashSet<_>> = None;
        // Every phrase must be there, so only a lone one may stop at the limit.
        let wanted = if self.query.phrases.len() == 1 { self.options.limit } else { usize::MAX };
        for phrase in &self.query.phrases {
            let Some(literal) = Literal::new(phrase) else { continue };
            let start = self.query.text.find(phrase.as_str()).unwrap_or_default();
            let words = self.words.within(&(start..start + phrase.len()));
            let mut finds = match words.is_empty() {
                true => self.signs_anywhere(&literal)?,
                false => ranking.with_literal(self.keywords, &literal, &words, wanted, usize::MAX)?,
            };
            let mut rows: HashSet<_> = finds.iter().map(|(row, _)| *row).collect();
            if finds.len() < wanted {
                finds.extend(self.tools.with_text(phrase, &literal)?.into_iter().filter(|(row, _)| rows.insert(*row)));
            }
            ranking.favour(finds, NUDGE);
            kept = Some(kept.map_or(rows.clone(), |kept| &kept & &rows));
            self.highlighter.add_literal(literal);
        }
        // The quotes in a pasted message are its own, and may hold a path or a name that differs this time.
        let words = |text: &String| text.split_whitespace().count();
        let is_pasted = words(&self.query.text) >= self.query.phrases.iter().map(words).sum::<usize>() + MESSAGE_WORDS;
        kept.filter(|kept| !(kept.is_empty() && is_pasted)).inspect(|kept| ranking.keep_only(kept));
        Ok(())
    }

    /// A pasted message, such as `relation "orders" does not exist`, has quotes of its own.
    fn raise_quoting_message(&mut self, ranking: &mut Ranking<'_>) -> Result<()> {
        let typed = &self.query.as_typed;
        let Some(literal) = Literal::new(typed).filter(|_| self.query.phrases[0] != self.query.text) else {
            return Ok(());
        };
        let words: Vec<_> = self.words.words.iter().collect();
        let mut finds = ranking.with_literal(self.keywords, &literal, &words, self.options.limit, PLAIN_CHECKS)?;
        if finds.is_empty() {
            finds = self.tools.with_text(typed, &literal)?;
        }
        ranking.favour(finds, FIRST);
        self.highlighter.add_literal(literal);
        Ok(())
    }

    /// Text with no word to look up, such as `=>` or an emoji, is looked for in every turn, newest session first.
    fn signs_anywhere(&self, literal: &Literal) -> Result<Finds> {
        let is_searched = |row: u32| self.scope.get(row as usize) == Some(&true);
        let mut docs: Vec<_> =
            self.keywords.docs().filter(|(_, doc)| is_searched(doc.row) && doc.slot() != Slot::Activity).collect();
        docs.sort_by_key(|(_, doc)| self.index.snapshot.age_rank(doc.row));
        let mut finds = Finds::new();
        for (number, doc) in docs {
            if finds.len() >= self.options.limit {
                break;
            }
            if finds.last().is_none_or(|(row, _)| *row != doc.row) && literal.is_in(&self.keywords.text(number)?) {
                finds.push((doc.row, Evidence::Doc { slot: doc.slot(), number }));
            }
        }
        Ok(finds)
    }
}

fn distinct(mut spellings: Vec<String>) -> Vec<String> {
    spellings.sort();
    spellings.dedup();
    spellings
}

/// Without the mark that ends a question, or a quote that was left open.
fn whole_text(text: &str) -> &str {
    let bare = text.trim_end_matches(['?', '？', '。']).trim_start_matches(['"', '“']);
    if bare.contains(char::is_alphanumeric) { bare } else { text }
}

fn has_signs(text: &str) -> bool {
    text.contains(|character: char| {
        !(character.is_alphanumeric() || is_mark(character) || character == ' ' || character == '_')
    })
}

/// The words of a text that have signs in them, without the punctuation of the sentence around them.
fn signed_names(text: &str) -> impl Iterator<Item = Range<usize>> {
    let words = text.split(' ').map(|word| {
        word.trim_start_matches(['(', '[', '"', '\'', '`']).trim_end_matches(|c| ")]\"'`,.;:!?".contains(c))
    });
    words.filter(|word| has_signs(word) && !word.contains(['\'', '’']) && !word.contains(is_unspaced)).map(
        move |word| {
            let start = word.as_ptr().addr() - text.as_ptr().addr();
            start..start + word.len()
        },
    )
}
