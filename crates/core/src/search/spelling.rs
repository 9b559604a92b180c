//! What a word that is in no session could have been meant as.

use foldhash::{HashMap, HashSet};
use memchr::memmem::Finder;

use crate::error::Result;
use crate::index::keywords::Keywords;
use crate::text::terms::stem;

const MOST_ALTERNATIVES: usize = 48;
/// In a shorter word, one wrong letter gives dozens of other words.
const TYPO_LETTERS: std::ops::RangeInclusive<usize> = 4..=32;
const INFIX_BYTES: usize = 4;
/// A word cut inside its ending is longer than its stem: `configura` needs `tion` to become one.
const ENDINGS: &str = "e s d g n y t r l ed er ng on al ly le nt ty te ce ve ze ion ing ity ent ble tion ment ation";

/// The terms of the words that start like this one, the most used first.
pub fn completions(keywords: &Keywords, spelling: &str) -> Result<Vec<String>> {
    let mut found = most_used(keywords, spelling, |_| true)?;
    if spelling.len() > 3 {
        found.extend(known_stems(keywords, ENDINGS.split(' ').map(|ending| format!("{spelling}{ending}"))));
    }
    Ok(found)
}

/// The terms of the words that are one slip away: a letter missing, added or wrong, or two swapped.
pub fn corrections(keywords: &Keywords, spelling: &str) -> Vec<String> {
    let letters: Vec<char> = spelling.chars().collect();
    // A number or an id with one digit changed is another thing altogether.
    if !TYPO_LETTERS.contains(&letters.len()) || !letters.iter().all(|letter| letter.is_alphabetic()) {
        return Vec::new();
    }
    let alphabet = match letters[0] {
        'α'..='ω' => 'α'..='ω',
        'а'..='я' => 'а'..='я',
        _ => 'a'..='z',
    };
    let mut slips = Vec::new();
    for at in 0..=letters.len() {
        let (before, after) = letters.split_at(at);
        let mut try_with =
            |middle: &[char], rest: &[char]| slips.push([before, middle, rest].concat().into_iter().collect());
        alphabet.clone().for_each(|letter| try_with(&[letter], after));
        if let [one, other, rest @ ..] = after {
            try_with(&[*other, *one], rest);
        }
        if let [_, rest @ ..] = after
            && letters.len() > *TYPO_LETTERS.start()
        {
            try_with(&[], rest);
            alphabet.clone().for_each(|letter| try_with(&[letter], rest));
        }
    }
    known_stems(keywords, slips.into_iter())
}

/// The terms that have this word inside, as `websocket` has `socket`. It reads the whole dictionary.
pub fn containing(keywords: &Keywords, spelling: &str) -> Result<Vec<String>> {
    let own_stem = stem(spelling);
    if spelling.len() < INFIX_BYTES {
        return Ok(Vec::new());
    }
    // A word can lose more of its ending as the end of a longer one: `hyperdrive` is `hyperdr`.
    let ends_with_it = |term: &[u8], at: usize| {
        let whole = || format!("{}{spelling}", String::from_utf8_lossy(&term[..at]));
        at >= INFIX_BYTES - 1 && spelling.as_bytes().starts_with(&term[at..]) && stem(&whole()).as_bytes() == term
    };
    let has_it = |term: &[u8], at: usize| own_stem.len() >= INFIX_BYTES && term[at..].starts_with(own_stem.as_bytes());
    let start = Finder::new(&spelling.as_bytes()[..2]);
    most_used(keywords, "", |term| start.find_iter(term).any(|at| has_it(term, at) || ends_with_it(term, at)))
}

fn known_stems(keywords: &Keywords, spellings: impl Iterator<Item = String>) -> Vec<String> {
    let stems: HashSet<String> = spellings.map(|spelling| stem(&spelling).into_owned()).collect();
    stems.into_iter().filter(|stem| keywords.has_term(stem)).collect()
}

fn most_used(keywords: &Keywords, prefix: &str, is_wanted: impl Fn(&[u8]) -> bool + Sync) -> Result<Vec<String>> {
    let mut uses: HashMap<Vec<u8>, u32> = HashMap::default();
    for (term, documents) in keywords.terms_from(prefix, is_wanted)? {
        *uses.entry(term).or_default() += documents;
    }
    let mut terms: Vec<_> = uses.into_iter().map(|(term, documents)| (std::cmp::Reverse(documents), term)).collect();
    if terms.len() > MOST_ALTERNATIVES {
        terms.select_nth_unstable(MOST_ALTERNATIVES);
        terms.truncate(MOST_ALTERNATIVES);
    }
    Ok(terms.into_iter().filter_map(|(_, term)| String::from_utf8(term).ok()).collect())
}
