//! BM25 for each turn and for each session, from the same postings.

use super::words::TermSet;
use crate::error::Result;
use crate::index::catalogue::Row;
use crate::index::documents::Slot;
use crate::index::keywords::{Doc, DocNumber, Keywords};

const SATURATION: f32 = 1.2;
const LENGTH_PENALTY: f32 = 0.75;

/// How many texts there are, and how long.
#[derive(Default)]
struct Collection {
    count: f32,
    length: f32,
}

impl Collection {
    fn rarity(&self, having: usize) -> f32 {
        let having = having as f32;
        (1.0 + ((self.count - having).max(0.0) + 0.5) / (having + 0.5)).ln()
    }

    fn strength(&self, occurrences: u32, length: u32) -> f32 {
        let relative_length = length as f32 * self.count / self.length.max(1.0);
        let occurrences = occurrences as f32;
        occurrences * (SATURATION + 1.0)
            / (occurrences + SATURATION * (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * relative_length))
    }
}

pub struct Scores<'a> {
    keywords: &'a Keywords,
    /// By row: whether the session is among those searched.
    scope: &'a [bool],
    turns: Collection,
    sessions: Collection,
    session_lengths: Vec<u32>,
    session_scores: Vec<f32>,
    doc_scores: Vec<(f32, TermSet)>,
    touched: Vec<(DocNumber, Doc)>,
}

/// A document that has some of the query's terms.
#[derive(Debug, Clone, Copy)]
pub struct ScoredDoc {
    pub number: DocNumber,
    pub slot: Slot,
    pub score: f32,
    pub terms: TermSet,
}

pub struct ScoredSession {
    pub row: Row,
    /// The best turn's score plus the whole session's, each as a share of the highest.
    pub score: f32,
    pub docs: Vec<ScoredDoc>,
}

impl<'a> Scores<'a> {
    pub fn new(keywords: &'a Keywords, scope: &'a [bool]) -> Self {
        let (mut count, mut length) = (0_u32, 0_u64);
        let mut session_lengths = vec![0_u32; scope.len()];
        for (_, doc) in keywords.docs().filter(|(_, doc)| doc.length > 0 && scope.get(doc.row as usize) == Some(&true))
        {
            (count, length) = (count + 1, length + u64::from(doc.length));
            session_lengths[doc.row as usize] = session_lengths[doc.row as usize].saturating_add(doc.length);
        }
        let session_count = session_lengths.iter().filter(|&&length| length > 0).count();
        Self {
            keywords,
            scope,
            turns: Collection { count: count as f32, length: length as f32 },
            sessions: Collection { count: session_count as f32, length: length as f32 },
            session_lengths,
            session_scores: vec![0.0; scope.len()],
            doc_scores: vec![(0.0, 0); keywords.doc_limit()],
            touched: Vec::new(),
        }
    }

    /// Scores several spellings as one term. Returns in how many sessions it is.
    pub fn add(&mut self, spellings: &[String], weight: f32, bit: TermSet) -> Result<usize> {
        let mut postings = Vec::new();
        for spelling in spellings {
            self.keywords.postings(spelling, |number, doc, occurrences| {
                if self.scope.get(doc.row as usize) == Some(&true) {
                    postings.push((number, doc, occurrences));
                }
            })?;
        }
        if spellings.len() > 1 {
            postings.sort_by_key(|&(number, ..)| number);
            postings.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.2 += next.2).is_some());
        }
        let rarity = weight * self.turns.rarity(postings.len());
        let mut per_session = vec![0_u32; if postings.is_empty() { 0 } else { self.scope.len() }];
        for (number, doc, occurrences) in postings {
            let (score, terms) = &mut self.doc_scores[number as usize];
            if *terms == 0 {
                self.touched.push((number, doc));
            }
            *score += rarity * self.turns.strength(occurrences, doc.length);
            *terms |= bit;
            per_session[doc.row as usize] += occurrences;
        }
        let having = per_session.iter().filter(|&&occurrences| occurrences > 0).count();
        let rarity = weight * self.sessions.rarity(having);
        for (row, &occurrences) in per_session.iter().enumerate().filter(|&(_, &occurrences)| occurrences > 0) {
            self.session_scores[row] += rarity * self.sessions.strength(occurrences, self.session_lengths[row]);
        }
        Ok(having)
    }

    /// How telling a term is that so many sessions have.
    pub fn rarity(&self, sessions: usize) -> f32 {
        self.sessions.rarity(sessions)
    }

    /// The sessions that have any term, in no order.
    pub fn sessions(&self) -> Vec<ScoredSession> {
        let mut docs: Vec<Vec<ScoredDoc>> = vec![Vec::new(); self.scope.len()];
        let mut top_doc = f32::MIN_POSITIVE;
        for &(number, doc) in &self.touched {
            let (score, terms) = self.doc_scores[number as usize];
            top_doc = top_doc.max(score);
            docs[doc.row as usize].push(ScoredDoc { number, slot: doc.slot(), score, terms });
        }
        let top_session = self.session_scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let scored = |(row, docs): (Row, Vec<ScoredDoc>)| {
            let best = docs.iter().map(|doc| doc.score).reduce(f32::max)?;
            Some(ScoredSession { row, score: best / top_doc + self.session_scores[row as usize] / top_session, docs })
        };
        (0..).zip(docs).filter_map(scored).collect()
    }
}
