//! Counting sessions and turns.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::{ListOptions, Rethread};
use crate::error::Result;
use crate::listing::Listed;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Count {
    pub sessions: usize,
    pub turns: usize,
}

impl std::iter::Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |sum, count| Self {
            sessions: sum.sessions + count.sessions,
            turns: sum.turns + count.turns,
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Stats {
    pub total: Count,
    /// Those with the most sessions first.
    pub agents: Vec<(&'static str, Count)>,
    /// Likewise. `None` stands for the sessions whose directory is not known.
    pub projects: Vec<(Option<PathBuf>, Count)>,
    /// By its Monday. A session counts, with all its turns, in the week of its last update.
    pub weeks: BTreeMap<Date, Count>,
}

impl Rethread {
    /// Of the sessions that [`Self::list`] gives.
    pub fn stats(&mut self, options: &ListOptions, zone: &TimeZone) -> Result<Stats> {
        let sessions = self.list(options)?;
        Ok(Stats {
            total: Count { sessions: sessions.len(), turns: sessions.iter().map(|session| session.turns).sum() },
            agents: largest_first(tally(&sessions, |session| session.agent)),
            projects: largest_first(tally(&sessions, |session| session.dir.clone())),
            weeks: tally(&sessions, |session| monday(session.updated_at, zone)),
        })
    }
}

fn tally<K: Ord>(sessions: &[Listed], group: impl Fn(&Listed) -> K) -> BTreeMap<K, Count> {
    let mut counts = BTreeMap::<K, Count>::new();
    for session in sessions {
        let count = counts.entry(group(session)).or_default();
        count.sessions += 1;
        count.turns += session.turns;
    }
    counts
}

fn largest_first<K>(counts: BTreeMap<K, Count>) -> Vec<(K, Count)> {
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| Reverse((count.sessions, count.turns)));
    counts
}

fn monday(time: Timestamp, zone: &TimeZone) -> Date {
    let day = zone.to_datetime(time).date();
    day.saturating_sub(day.weekday().to_monday_zero_offset().days())
}
