//! The time by which the trash and undo data expire.
//!
//! A system clock that has jumped ahead looks the same as a long pause between two runs. So a later run must confirm
//! a large step before anything expires by it, and a clock that is set back before then erases nothing.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// A step up to this length is trusted at once.
const MAX_IMMEDIATE_STEP: SignedDuration = SignedDuration::from_hours(24);
/// A step up to this length is trusted once the next run confirms it.
const MAX_PLAUSIBLE_STEP: SignedDuration = SignedDuration::from_hours(90 * 24);
/// A longer step is trusted once the clock has run on from it for this long.
const CONFIRMATION_PERIOD: SignedDuration = SignedDuration::from_hours(7 * 24);
/// The trusted time advances in steps of at least this length, so that most runs write nothing.
const RESOLUTION: SignedDuration = SignedDuration::from_hours(1);

/// A time that never runs ahead of the system clock, and lags behind it after a jump.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrustedClock {
    pub trusted_at: Timestamp,
    /// The latest time that has ever been trusted. It stays when the clock is set back.
    pub latest_trusted_at: Timestamp,
    /// The system time of the first run after a step that is not confirmed yet.
    unconfirmed_at: Option<Timestamp>,
}

impl TrustedClock {
    pub fn new(trusted_at: Timestamp) -> Self {
        Self { trusted_at, latest_trusted_at: trusted_at, unconfirmed_at: None }
    }

    /// Returns the clock after a run at the system time `now`.
    pub fn advance(self, now: Timestamp) -> Self {
        let mut trusted_at = self.trusted_at;
        if let Some(unconfirmed_at) = self.unconfirmed_at.filter(|unconfirmed_at| *unconfirmed_at <= now) {
            let is_plausible = unconfirmed_at.duration_since(trusted_at) <= MAX_PLAUSIBLE_STEP;
            if !is_plausible && now.duration_since(unconfirmed_at) < CONFIRMATION_PERIOD {
                return self;
            }
            trusted_at = unconfirmed_at;
        }
        let step = now.duration_since(trusted_at);
        let mut unconfirmed_at = None;
        if step > MAX_IMMEDIATE_STEP {
            unconfirmed_at = Some(now);
        } else if step.is_negative() || step >= RESOLUTION {
            trusted_at = now;
        }
        Self { trusted_at, latest_trusted_at: self.latest_trusted_at.max(trusted_at), unconfirmed_at }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the trusted day after a run on each of `days`, starting from day 0.
    fn list_trusted_days(days: &[i64]) -> Vec<i64> {
        let mut clock = TrustedClock::new(Timestamp::UNIX_EPOCH);
        let mut trusted_days = Vec::new();
        for day in days {
            clock = clock.advance(Timestamp::from_second(day * 86_400).unwrap());
            trusted_days.push(clock.trusted_at.as_second() / 86_400);
        }
        trusted_days
    }

    #[test]
    fn ordinary_use_is_trusted_with_a_lag_of_at_most_one_run() {
        assert_eq!(list_trusted_days(&[1, 2, 3]), [1, 2, 3]);
        assert_eq!(list_trusted_days(&[60, 60]), [0, 60]);
        assert_eq!(list_trusted_days(&[10, 20, 30]), [0, 10, 20]);
    }

    #[test]
    fn a_jump_that_is_corrected_is_never_trusted() {
        assert_eq!(list_trusted_days(&[60, 1]), [0, 1]);
        assert_eq!(list_trusted_days(&[3650, 3650, 3653, 4, 4]), [0, 0, 0, 0, 4]);
    }

    #[test]
    fn a_long_pause_is_trusted_after_a_week() {
        assert_eq!(list_trusted_days(&[200, 206, 207, 207]), [0, 0, 200, 207]);
    }
}
