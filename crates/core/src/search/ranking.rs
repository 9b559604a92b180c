//! The sessions found so far, best first, and what to show for each.

use super::scores::{ScoredDoc, ScoredSession};
use super::words::Word;
use crate::error::Result;
use crate::index::catalogue::Row;
use crate::index::documents::Slot;
use crate::index::keywords::{DocNumber, Keywords};
use crate::index::snapshot::Snapshot;
use crate::text::literal::Literal;

/// So that one long session cannot use up a whole check.
const CHECKS_PER_SESSION_DIVISOR: usize = 8;

/// The text that a snippet is cut from.
#[derive(Debug, Clone)]
pub enum Evidence {
    Doc { slot: Slot, number: DocNumber },
    ToolOutput { slot: Slot, excerpt: String },
}

impl From<&ScoredDoc> for Evidence {
    fn from(doc: &ScoredDoc) -> Self {
        Self::Doc { slot: doc.slot, number: doc.number }
    }
}

pub struct Ranked {
    pub row: Row,
    score: f32,
    docs: Vec<ScoredDoc>,
    chosen: Option<Evidence>,
}

impl Ranked {
    /// The best document, but a turn rather than the title where it has the same words.
    pub fn evidence(self) -> Option<Evidence> {
        self.chosen.or_else(|| {
            let by_score = |one: &&ScoredDoc, other: &&ScoredDoc| one.score.total_cmp(&other.score);
            let best = self.docs.iter().rev().max_by(by_score)?;
            let turns = self.docs.iter().rev().filter(|doc| is_turn(doc) && doc.terms & best.terms == best.terms);
            Some(turns.max_by(by_score).unwrap_or(best).into())
        })
    }
}

fn is_turn(doc: &ScoredDoc) -> bool {
    matches!(doc.slot, Slot::Turn(_))
}

pub struct Ranking<'a> {
    snapshot: &'a Snapshot,
    pub sessions: Vec<Ranked>,
}

impl<'a> Ranking<'a> {
    pub fn new(snapshot: &'a Snapshot, scored: Vec<ScoredSession>) -> Self {
        let ranked = |ScoredSession { row, score, docs }| Ranked { row, score, docs, chosen: None };
        let mut ranking = Self { snapshot, sessions: scored.into_iter().map(ranked).collect() };
        ranking.sort();
        ranking
    }

    /// Between equals, the newer wins.
    fn sort(&mut self) {
        let age = |ranked: &Ranked| self.snapshot.age_rank(ranked.row);
        self.sessions.sort_by(|one, other| other.score.total_cmp(&one.score).then_with(|| age(one).cmp(&age(other))));
    }

    /// Whether one turn has all of these words.
    pub fn has_together(&self, words: &[&Word]) -> bool {
        self.sessions.iter().flat_map(|ranked| &ranked.docs).any(|doc| words.iter().all(|word| word.is_in(doc.terms)))
    }

    /// The first `wanted` sessions in which a turn has the literal. At most `checks` turns with its words are fetched.
    pub fn with_literal(
        &self,
        keywords: &Keywords,
        literal: &Literal,
        words: &[&Word],
        wanted: usize,
        checks: usize,
    ) -> Result<Vec<(Row, Evidence)>> {
        let (mut finds, mut left) = (Vec::new(), checks);
        for ranked in &self.sessions {
            if finds.len() >= wanted || left == 0 {
                break;
            }
            let mut docs: Vec<_> =
                ranked.docs.iter().filter(|doc| words.iter().all(|word| word.is_in(doc.terms))).collect();
            docs.sort_by(|one, other| is_turn(other).cmp(&is_turn(one)).then(other.score.total_cmp(&one.score)));
            for doc in docs.into_iter().take(left.min(checks / CHECKS_PER_SESSION_DIVISOR)) {
                left -= 1;
                if literal.is_in(&keywords.text(doc.number)?) {
                    finds.push((ranked.row, doc.into()));
                    break;
                }
            }
        }
        Ok(finds)
    }

    /// Raises these sessions, as if the find made up this `share` of the query; above a half, past all others.
    pub fn favour(&mut self, finds: Vec<(Row, Evidence)>, share: f32) {
        if finds.is_empty() {
            return;
        }
        let share = share.min(0.9);
        let bonus = self.sessions.first().map_or(1.0, |best| best.score) * share / (1.0 - share);
        let mut finds: foldhash::HashMap<_, _> = finds.into_iter().collect();
        for ranked in &mut self.sessions {
            if let Some(evidence) = finds.remove(&ranked.row) {
                (ranked.score, ranked.chosen) = (ranked.score + bonus, Some(evidence));
            }
        }
        let added = finds.into_iter().map(|(row, evidence)| Ranked {
            row,
            score: bonus,
            docs: Vec::new(),
            chosen: Some(evidence),
        });
        self.sessions.extend(added);
        self.sort();
    }

    pub fn keep_only(&mut self, rows: &foldhash::HashSet<Row>) {
        self.sessions.retain(|ranked| rows.contains(&ranked.row));
    }
}
