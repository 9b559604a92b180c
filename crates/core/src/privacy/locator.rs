//! Records where a secret is repeated, so that it stays masked once the text that identified it is unavailable.
//!
//! A hash of the secret would do that too, but a weak password can be recovered from its hash by guessing. A locator
//! hashes the text around the secret instead, and the value is read from the session itself.

use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

/// With less text than this around its secrets, a locator could match an unrelated session by chance.
const MIN_CONTEXT_BYTES: usize = 24;

/// The positions of the secrets in one text of a session. It is stored and synced, so it must not change.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SecretLocator {
    /// The length of the text, without white space at its ends.
    text_bytes: usize,
    /// The byte ranges of all of its secrets, sorted and disjoint.
    ranges: Vec<Range<usize>>,
    /// The XXH3 hash of the text without those ranges.
    context_hash: u64,
}

impl SecretLocator {
    /// Describes the secrets at `ranges` of `text`. Returns `None` if a range includes white space at the text's ends.
    pub(super) fn new(text: &str, ranges: &[Range<usize>]) -> Option<Self> {
        let indentation = text.len() - text.trim_start().len();
        let shift = |range: &Range<usize>| Some(range.start.checked_sub(indentation)?..range.end - indentation);
        let ranges = ranges.iter().map(shift).collect::<Option<Vec<_>>>()?;
        let text = text.trim();
        Some(Self { text_bytes: text.len(), context_hash: hash_context(text, &ranges)?, ranges })
    }

    fn has_unique_context(&self) -> bool {
        let secret_bytes = self.ranges.iter().map(Range::len).fold(0, usize::saturating_add);
        self.text_bytes.saturating_sub(secret_bytes) >= MIN_CONTEXT_BYTES
    }
}

/// Returns `None` unless `ranges` are sorted, disjoint and on character boundaries of `text`.
fn hash_context(text: &str, ranges: &[Range<usize>]) -> Option<u64> {
    let mut hasher = Xxh3::new();
    let mut position = 0;
    for range in ranges {
        text.get(range.clone())?;
        hasher.update(text.get(position..range.start)?.as_bytes());
        position = range.end;
    }
    hasher.update(&text.as_bytes()[position..]);
    Some(hasher.digest())
}

/// The stored locators with their sessions' ids, indexed by the length of their text.
#[derive(Debug, Clone, Default)]
pub struct SecretLocators(HashMap<usize, Vec<(String, SecretLocator)>>);

impl Extend<(String, SecretLocator)> for SecretLocators {
    fn extend<T: IntoIterator<Item = (String, SecretLocator)>>(&mut self, locators: T) {
        for (session_id, locator) in locators {
            self.0.entry(locator.text_bytes).or_default().push((session_id, locator));
        }
    }
}

impl SecretLocators {
    pub fn contains(&self, session_id: &str, locator: &SecretLocator) -> bool {
        let mut candidates = self.0.get(&locator.text_bytes).into_iter().flatten();
        candidates.any(|(id, stored)| id == session_id && stored == locator)
    }

    /// Returns the located secrets in `text`, which belongs to a session that has, or descends from, `session_ids`.
    ///
    /// A locator with a unique context applies to every session, so it follows its text into copies with other ids.
    pub(super) fn find_values<'a>(&self, text: &'a str, session_ids: &[String]) -> Vec<&'a str> {
        let text = text.trim();
        let mut values = Vec::new();
        for (session_id, locator) in self.0.get(&text.len()).into_iter().flatten() {
            let is_unique = locator.has_unique_context();
            let is_applicable = is_unique || session_ids.contains(session_id);
            if is_applicable && hash_context(text, &locator.ranges) == Some(locator.context_hash) {
                let located = locator.ranges.iter().map(|range| &text[range.clone()]);
                values.extend(located.filter(|value| is_unique || !value.contains(char::is_whitespace)));
            }
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locate(text: &str, secret: &str) -> SecretLocator {
        let ranges: Vec<_> = text.match_indices(secret).map(|(start, _)| start..start + secret.len()).collect();
        SecretLocator::new(text, &ranges).unwrap()
    }

    #[test]
    fn a_locator_does_not_depend_on_the_secret() {
        assert_eq!(locate("hunter22, or hunter22?", "hunter22"), locate("letmein1, or letmein1?", "letmein1"));
    }

    #[test]
    fn the_stored_form_is_stable() {
        let json = serde_json::to_string(&locate(" use hunter22 now\n", "hunter22")).unwrap();
        assert_eq!(json, r#"{"text_bytes":16,"ranges":[{"start":4,"end":12}],"context_hash":15112336092726867157}"#);
    }

    #[test]
    fn a_short_context_applies_only_to_its_own_session() {
        let (short_text, long_text) = ("try hunter22", "I logged in to the database with letmein1.");
        let mut locators = SecretLocators::default();
        locators.extend([locate(short_text, "hunter22"), locate(long_text, "letmein1")].map(|it| ("a".to_owned(), it)));
        assert_eq!(locators.find_values(short_text, &["a".into()]), ["hunter22"]);
        assert_eq!(locators.find_values(short_text, &["b".into()]), [""; 0]);
        assert_eq!(locators.find_values(long_text, &["b".into()]), ["letmein1"]);
        assert_eq!(locators.find_values("use hunter22", &["a".into()]), [""; 0]);
    }
}
