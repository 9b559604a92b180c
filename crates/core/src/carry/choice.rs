//! Which turns the user wants to go on with.

use std::num::NonZeroUsize;
use std::str::FromStr;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Choice {
    #[default]
    Whole,
    Topic(usize),
    Turns(TurnRanges),
}

/// As in `1,4-6,9-`: each range's first turn, and its last unless it runs to the end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TurnRanges(Vec<(usize, Option<usize>)>);

impl FromStr for TurnRanges {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.trim().parse().ok().map(NonZeroUsize::get);
        let range = |text: &str| {
            let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
            let first = number(first)?;
            let last = if last.trim().is_empty() { None } else { Some(number(last).filter(|&last| last >= first)?) };
            Some((first, last))
        };
        let ranges = typed.split(',').map(range).collect::<Option<_>>();
        ranges.map(Self).ok_or("give turns from 1 and rising ranges, such as 1,4-6 or 8-")
    }
}

impl TurnRanges {
    /// Ascending, and each once. Fails with a number that a session of `count` turns does not have.
    pub fn among(&self, count: usize) -> Result<Vec<usize>, usize> {
        if let Some(missing) = self.0.iter().map(|&(first, last)| last.unwrap_or(first)).find(|&last| last > count) {
            return Err(missing);
        }
        let is_chosen =
            |turn: &usize| self.0.iter().any(|&(first, last)| (first..=last.unwrap_or(count)).contains(turn));
        Ok((1..=count).filter(is_chosen).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_come_once_and_in_the_order_of_the_chat() {
        let among = |typed: &str| typed.parse::<TurnRanges>().unwrap().among(7);
        assert_eq!(among("1,4-6"), Ok(vec![1, 4, 5, 6]));
        assert_eq!(among("6-, 2 - 3,2"), Ok(vec![2, 3, 6, 7]));
        assert_eq!([among("1-9999999999"), among("8-")], [Err(9_999_999_999), Err(8)]);
    }

    #[test]
    fn nonsense_is_refused() {
        for typed in ["", "0", "3-1", "-2", "1,,2", "1-2-3", "one", "1 2", "99999999999999999999"] {
            assert!(typed.parse::<TurnRanges>().is_err(), "{typed}");
        }
    }
}
