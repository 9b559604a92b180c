//! Kiro writes times in three ways.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use crate::read::json::{self, RawValue};

/// RFC 3339, or seconds or milliseconds since 1970. Anything else is no time.
#[derive(Debug, Default, Clone, Copy)]
pub struct Time(pub Option<Timestamp>);

impl Time {
    pub fn from_number(number: f64) -> Self {
        // As seconds this would lie in the year 5138; as milliseconds it lies in 1973.
        let milliseconds = if number < 1e11 { number * 1e3 } else { number };
        Self(Timestamp::from_millisecond(milliseconds as i64).ok().filter(|_| number > 0.0))
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(input)?.get().trim_matches('"');
        Ok(text.parse().map_or_else(|_| Self(json::time(text)), Self::from_number))
    }
}
