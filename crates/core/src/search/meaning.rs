//! The semantic half of a search: how close each text is to the query, added to what its words scored.

use foldhash::HashMap;

use super::scores::{ScoredDoc, ScoredSession};
use super::words::Word;
use crate::embed::{Model, Precision, Tokenizer};
use crate::error::Result;
use crate::index::documents::Slot;
use crate::index::keywords::{DocNumber, Keywords};
use crate::index::vectors::Vectors;

/// What a cosine of 1 counts for where one turn has all of the query's words, and the best match by words counts 2.
const WEIGHT: f32 = 2.25;
/// How many times that it counts at most, where no turn has them all.
const MOST_BOOST: f32 = 3.0;
/// By how much a text with none of the query's words must be closer than texts are on average.
const LEAST_LEAD: f32 = 0.25;
/// How much more it needs as the share of words that the model knows goes to none.
const DOUBT: f32 = 0.1;
/// The average is taken as if this many unrelated texts were there too, so that it means something for a few.
const IMAGINED_TEXTS: f32 = 30.0;
/// Any higher average is due to a history with one subject.
const HIGHEST_AVERAGE: f32 = 0.15;
/// A turn is shown rather than a title or summary, unless that is closer by this much.
const TURN_PREFERENCE: f32 = 0.1;

/// A query's cosine with every text that has a vector.
pub struct Closeness {
    by_hash: HashMap<u64, f32>,
    tokenizer: Tokenizer,
}

impl Closeness {
    pub fn of(text: &str, model: Model, vectors: &Vectors) -> Result<Self> {
        let query = model.embed(text, Precision::Floats)?;
        let by_hash = vectors.iter().map(|(hash, vector)| (hash, query.cosine(&vector))).collect();
        Ok(Self { by_hash, tokenizer: model.tokenizer })
    }
}

/// The same for the texts that are searched.
pub struct Meaning<'a> {
    words: &'a [Word],
    /// The share of the words that the model knows. What it makes of the others is noise.
    known: f32,
    by_doc: Vec<Option<f32>>,
    by_row: Vec<Option<Closest>>,
    average: f32,
}

/// A session's highest cosine, and the text to show for it.
#[derive(Clone, Copy)]
struct Closest {
    cosine: f32,
    number: DocNumber,
    slot: Slot,
    appeal: f32,
}

impl Closest {
    fn or(self, other: Self) -> Self {
        Self { cosine: self.cosine.max(other.cosine), ..if other.appeal > self.appeal { other } else { self } }
    }

    fn scored(self, weight: f32) -> ScoredDoc {
        ScoredDoc { number: self.number, slot: self.slot, score: weight * self.cosine, terms: 0 }
    }
}

impl<'a> Meaning<'a> {
    /// `None` if the model knows none of the words, as with a hash or random letters.
    pub fn of(
        closeness: &Closeness,
        text: &str,
        words: &'a [Word],
        keywords: &Keywords,
        scope: &[bool],
    ) -> Option<Self> {
        let known = words.iter().filter(|word| closeness.tokenizer.knows(&text[word.span.clone()])).count();
        let known = (known > 0).then(|| known as f32 / words.len() as f32)?;
        let (mut by_doc, mut by_row) = (vec![None; keywords.doc_limit()], vec![None::<Closest>; scope.len()]);
        let (mut sum, mut count) = (0.0, IMAGINED_TEXTS);
        for (number, doc, hash) in keywords.prose() {
            let Some(&cosine) = closeness.by_hash.get(&hash) else { continue };
            (sum, count) = (sum + cosine, count + 1.0);
            if scope.get(doc.row as usize) == Some(&true) {
                let slot = doc.slot();
                let appeal = cosine + if matches!(slot, Slot::Turn(_)) { TURN_PREFERENCE } else { 0.0 };
                let (this, kept) = (Closest { cosine, number, slot, appeal }, &mut by_row[doc.row as usize]);
                (by_doc[number as usize], *kept) = (Some(cosine), Some(kept.map_or(this, |kept| kept.or(this))));
            }
        }
        Some(Self { words, known, by_doc, by_row, average: (sum / count).clamp(0.0, HIGHEST_AVERAGE) })
    }

    /// Scores the sessions again, and adds those that are close in meaning alone.
    pub fn blend(mut self, sessions: &mut Vec<ScoredSession>) {
        let docs = || sessions.iter().flat_map(|session| &session.docs);
        let top_by_words = docs().map(|doc| doc.score).fold(f32::MIN_POSITIVE, f32::max);
        let top_cosine = self.by_row.iter().flatten().map(|closest| closest.cosine).fold(0.0, f32::max);
        // The best match by words counts in full however few of them it has, so meaning makes up for the rest.
        let most_words = docs().map(|doc| self.words_in(doc)).max().unwrap_or(0).max(1);
        let weight = WEIGHT * self.known * (self.words.len() as f32 / most_words as f32).min(MOST_BOOST);
        let mut least_complete = f32::INFINITY;
        for session in sessions.iter_mut() {
            let as_a_whole = session.score - best(&session.docs) / top_by_words;
            for doc in &mut session.docs {
                let by_words = doc.score / top_by_words;
                // A turn that has no vector yet is taken to be as close as its words suggest.
                doc.score =
                    by_words + weight * self.by_doc[doc.number as usize].unwrap_or(top_cosine * by_words).max(0.0);
            }
            let closest = self.by_row[session.row as usize].take().map(|closest| closest.scored(weight));
            session.score = as_a_whole + best(&session.docs).max(best(closest.as_slice()));
            if most_words == self.words.len() && session.docs.iter().any(|doc| self.words_in(doc) == most_words) {
                least_complete = least_complete.min(session.score);
            } else {
                session.docs.extend(closest.filter(|doc| doc.score >= weight * self.least_cosine()));
            }
        }
        // None of these passes a session that has every word in one turn.
        let weight = weight.min(least_complete / (1.01 * top_cosine));
        sessions.extend((0..).zip(&self.by_row).filter_map(|(row, closest)| {
            let doc = closest.filter(|closest| closest.cosine >= self.least_cosine())?.scored(weight);
            Some(ScoredSession { row, score: doc.score, docs: vec![doc] })
        }));
    }

    fn words_in(&self, doc: &ScoredDoc) -> usize {
        self.words.iter().filter(|word| word.is_in(doc.terms)).count()
    }

    fn least_cosine(&self) -> f32 {
        self.average + LEAST_LEAD + DOUBT * (1.0 - self.known)
    }
}

fn best(docs: &[ScoredDoc]) -> f32 {
    docs.iter().map(|doc| doc.score).fold(0.0, f32::max)
}
