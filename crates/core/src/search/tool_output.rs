//! Looking in tool output: the word filters name the sessions worth opening, and those are read.

use std::ops::Range;

use rayon::prelude::*;

use super::ranking::Evidence;
use crate::error::{Error, Result};
use crate::index::catalogue::Row;
use crate::index::documents::parts;
use crate::index::tool_words::{Candidate, ToolWords};
use crate::index::word_filter::{HEAD_BYTES, Key};
use crate::index::{Index, SessionReader};
use crate::privacy::Secrets;
use crate::session::{Detail, tool_calls};
use crate::text::literal::Literal;

/// A long shot may open sessions whose filters come to this many bytes: about 4 MB of transcripts.
const LONG_SHOT_BYTES: usize = 400 << 10;
/// Kept on each side of a match, for the snippet.
const CONTEXT_BYTES: usize = 400;

pub type Finds = Vec<(Row, Evidence)>;

pub struct ToolOutput<'a> {
    index: &'a Index,
    scope: &'a [bool],
    limit: usize,
    opened: Option<(ToolWords, SessionReader<'a>)>,
}

impl<'a> ToolOutput<'a> {
    /// Each look stops at the newest `limit` sessions. With 0, nothing is ever opened.
    pub fn new(index: &'a Index, scope: &'a [bool], limit: usize) -> Self {
        Self { index, scope, limit, opened: None }
    }

    /// The sessions in which these words stand as typed.
    pub fn with_text(&mut self, typed: &str, literal: &Literal) -> Result<Finds> {
        let candidates = self.candidates(Key::for_words(typed))?;
        Ok(self.open(candidates, |text| literal.spans(text).into_iter().next()))
    }

    /// A long shot: a word that was cut short, or a part of a camelCase name.
    pub fn with_fragment(&mut self, fragment: &str, literal: &Literal) -> Result<Finds> {
        let is_telling = fragment.is_ascii() && fragment.len() >= HEAD_BYTES - 2;
        let candidates = self.candidates(is_telling.then(|| Key::for_head(fragment)).into_iter().collect())?;
        Ok(self.open(cheapest(candidates), |text| literal.spans(text).into_iter().next()))
    }

    /// A long shot: one line with all of these words, in any order.
    pub fn with_line(&mut self, words: &[&str]) -> Result<Finds> {
        let candidates = self.candidates(words.iter().flat_map(|word| Key::for_words(word)).collect())?;
        let mut literals: Vec<_> = words.iter().filter_map(|word| Some((word.len(), Literal::new(word)?))).collect();
        literals.sort_by_key(|(length, _)| *length);
        let Some((_, longest)) = literals.pop() else { return Ok(Vec::new()) };
        Ok(self.open(cheapest(candidates), |text| {
            longest.spans(text).into_iter().find(|span| {
                let near = around(text, span);
                let start = text[near.start..span.start].rfind('\n').map_or(near.start, |end| near.start + end);
                let end = text[span.end..near.end].find('\n').map_or(near.end, |end| span.end + end);
                literals.iter().all(|(_, literal)| literal.is_in(&text[start..end]))
            })
        }))
    }

    fn candidates(&mut self, keys: Vec<Key>) -> Result<Vec<Candidate>> {
        if keys.is_empty() || self.limit == 0 {
            return Ok(Vec::new());
        }
        let (words, _) = match &mut self.opened {
            Some(opened) => opened,
            closed => closed.insert((self.index.tool_words()?, self.index.reader())),
        };
        let mut candidates = words.candidates(keys).map_err(Error::cache)?;
        candidates.retain(|candidate| self.scope.get(candidate.row as usize) == Some(&true));
        Ok(candidates)
    }

    fn open(&self, candidates: Vec<Candidate>, find: impl Fn(&str) -> Option<Range<usize>> + Sync) -> Finds {
        let Some((_, reader)) = &self.opened else { return Vec::new() };
        let mut entries: Vec<_> =
            candidates.iter().filter_map(|candidate| self.index.snapshot.entry(candidate.row)).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.summary.updated_at));
        let (mut finds, mut rest) = (Vec::new(), &entries[..]);
        while finds.len() < self.limit && !rest.is_empty() {
            let batch;
            (batch, rest) = rest.split_at(rest.len().min((self.limit - finds.len()).max(rayon::current_num_threads())));
            finds.par_extend(batch.par_iter().with_max_len(1).filter_map(|entry| {
                // A store that cannot be read was reported by the refresh.
                let session = reader.read(entry, Detail::Full, Secrets::Mask, &mut Vec::new()).ok()?;
                parts(&session).find_map(|(slot, _, steps)| {
                    let mut texts = tool_calls(steps).flat_map(|call| [&call.output, &call.input]);
                    let excerpt = texts.find_map(|text| Some(text[around(text, &find(text)?)].to_owned()))?;
                    Some((entry.row(), Evidence::ToolOutput { slot, excerpt }))
                })
            }));
        }
        finds
    }
}

fn around(text: &str, span: &Range<usize>) -> Range<usize> {
    text.floor_char_boundary(span.start.saturating_sub(CONTEXT_BYTES))
        ..text.ceil_char_boundary(span.end + CONTEXT_BYTES)
}

/// Long sessions have nearly every word somewhere, so they are both the least likely and the slowest to check.
fn cheapest(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates.sort_by_key(|candidate| candidate.bytes);
    let mut spent = 0;
    candidates.retain(|candidate| {
        spent += candidate.bytes;
        spent <= LONG_SHOT_BYTES
    });
    candidates
}
