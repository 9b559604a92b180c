//! Lenient JSON, parsed into borrowed records.

use std::borrow::Cow;
use std::ops::Deref;
use std::path::Path;
use std::sync::LazyLock;

use jiff::Timestamp;
use memchr::memmem::Finder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use serde_json::value::RawValue;

use super::files;
use crate::problem::Problem;

/// A string that borrows from the input when it has no escapes, even inside an `Option` or a `Vec`.
#[derive(Debug, Default, Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(transparent)]
pub struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<Text<'_>> for String {
    fn from(text: Text<'_>) -> Self {
        text.0.into_owned()
    }
}

/// Stored bytes as JSON text. Invalid UTF-8, and half of a surrogate pair as JavaScript writes it, become U+FFFD.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(br"\u"));
    let mut text = simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
    let mut from = 0;
    while let Some(at) = ESCAPE.find(&text.as_bytes()[from..]).map(|offset| from + offset) {
        let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix(r"\u")?, 16).ok();
        let is_escape = || text[..at].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 0;
        from = at + 2;
        match unit(at) {
            Some(0xD800..=0xDFFF) if !is_escape() => {}
            Some(0xD800..=0xDBFF) if matches!(unit(at + 6), Some(0xDC00..=0xDFFF)) => from = at + 12,
            Some(0xD800..=0xDFFF) => text.to_mut().replace_range(at + 2..at + 6, "fffd"),
            _ => {}
        }
    }
    text
}

/// A part that was left undecoded, if it has this shape.
pub fn parse<'a, T: Deserialize<'a>>(raw: &'a RawValue) -> Option<T> {
    serde_json::from_str(raw.get()).ok()
}

/// A file that holds one small document.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T, Problem> {
    serde_json::from_str(&text(&files::read(path)?)).map_err(|error| invalid(path, &error))
}

/// serde's own message can quote the transcript, so only the place is kept.
pub fn invalid(path: &Path, error: &serde_json::Error) -> Problem {
    let what = if error.is_data() { "unexpected" } else { "invalid" };
    Problem::damaged(path, format!("{what} JSON at line {}, column {}", error.line(), error.column()))
}

/// Every string in a value but an image's bytes, one a line: the searchable text of a tool's arguments or result.
pub fn strings(raw: &RawValue) -> String {
    fn gather(value: Value, found: &mut Vec<String>) {
        match value {
            Value::String(text) if !text.is_empty() => found.push(text),
            Value::Array(items) => items.into_iter().for_each(|item| gather(item, found)),
            Value::Object(mut fields) => {
                let says_image =
                    |key| fields.get(key).and_then(Value::as_str).is_some_and(|kind| kind.starts_with("image"));
                if ["type", "kind", "mimeType"].into_iter().any(says_image) {
                    fields.retain(|key, _| key != "data" && key != "source");
                }
                fields.into_values().for_each(|field| gather(field, found));
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    gather(parse(raw).unwrap_or_default(), &mut found);
    match <[String; 1]>::try_from(found) {
        Ok([only]) => only,
        Err(found) => found.join("\n"),
    }
}

/// An RFC 3339 time.
pub fn time(text: &str) -> Option<Timestamp> {
    text.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(json: &[u8]) -> String {
        serde_json::from_str(&text(json)).unwrap()
    }

    #[test]
    fn broken_unicode_costs_only_its_own_character() {
        assert_eq!(decode(b"\"a\xffb\""), "a\u{fffd}b");
        assert_eq!(decode(br#""a\ud83d b \ude00 \uD83D\ud83d\ude00""#), "a\u{fffd} b \u{fffd} \u{fffd}\u{1f600}");
    }

    #[test]
    fn an_escaped_backslash_starts_no_escape() {
        assert_eq!(decode(br#""\\ud83d \\\ud83d""#), "\\ud83d \\\u{fffd}");
    }

    #[test]
    fn the_bytes_of_an_image_are_not_text() {
        let raw: &RawValue = serde_json::from_str(r#"[{"type":"image","data":"iVBOR"},{"data":"kept"}]"#).unwrap();
        assert_eq!(strings(raw), "image\nkept");
    }

    #[test]
    fn strings_are_gathered_without_keys() {
        let raw: &RawValue = serde_json::from_str(r#"{"a":"one","b":[1,{"c":"two"},""]}"#).unwrap();
        assert_eq!(strings(raw), "one\ntwo");
    }
}
