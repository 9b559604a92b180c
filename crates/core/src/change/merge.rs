//! Changing a file that other sessions write to as well, without losing what they wrote since.

use std::hash::Hash;
use std::path::Path;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agents::json_settings::{JsonDialect, JsonSettings};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sharing {
    /// It belongs to one session, and any other change to it is a conflict.
    Own,
    /// A log, such as a prompt history. Only our lines matter.
    Lines,
    /// One JSON document, such as a map of projects. Only our fields matter.
    Json,
}

/// `current` with the change from `base` to `target`; `None` for a conflict. A missing file is an empty one.
pub fn merged(sharing: Sharing, base: &[u8], target: &[u8], current: &[u8]) -> Option<Vec<u8>> {
    match sharing {
        Sharing::Own => None,
        Sharing::Lines => Some(joined(&merged_list(&lines(base), &lines(target), lines(current)))),
        Sharing::Json => merge_json(base, target, current),
    }
}

/// Merges by field. The formatting and comments of `current` are preserved.
fn merge_json(base: &[u8], target: &[u8], current: &[u8]) -> Option<Vec<u8>> {
    let parse_settings =
        |content| JsonSettings::parse(Path::new(""), content, JsonDialect::CommentsAndTrailingCommas).ok();
    let parse_value = |content| document(content).ok().or_else(|| Some(parse_settings(content)?.to_value()));
    let target_value = parse_value(target)?;
    let current_value = parse_value(current)?;
    let value = merged_value(parse_value(base)?.as_ref(), target_value.as_ref(), current_value.clone())?;
    if value == target_value && document(current).is_ok() {
        return Some(target.to_vec());
    }
    let value = value.unwrap_or_else(|| Value::Object(Default::default()));
    let has_own_formatting = current_value.is_some_and(|current_value| json_like(current, &current_value) != current);
    if has_own_formatting && let (Some(settings), Some(fields)) = (parse_settings(current), value.as_object()) {
        settings.set_fields(fields);
        return Some(settings.to_bytes());
    }
    Some(json_like(current, &value))
}

/// Without their line feeds.
pub fn lines(content: &[u8]) -> Vec<&[u8]> {
    content.split_inclusive(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line)).collect()
}

pub fn joined(lines: &[impl AsRef<[u8]>]) -> Vec<u8> {
    lines.iter().flat_map(|line| [line.as_ref(), b"\n"]).collect::<Vec<_>>().concat()
}

/// Strict, unlike the readers: what is written back must lose nothing. `None` for an empty file.
pub fn document(content: &[u8]) -> serde_json::Result<Option<Value>> {
    let content = content.strip_prefix(BYTE_ORDER_MARK).unwrap_or(content);
    (!content.is_empty()).then(|| serde_json::from_slice(content)).transpose()
}

/// A document laid out as `model` is: on one line or indented, and with or without escapes for all but ASCII.
pub fn json_like(model: &[u8], value: &Value) -> Vec<u8> {
    let body = model.trim_ascii_end();
    let mut text = if body.is_empty() || body.contains(&b'\n') { format!("{value:#}") } else { value.to_string() };
    if model.is_ascii() && memchr::memmem::find(model, br"\u").is_some() {
        let escaped = |unit| {
            char::from_u32(u32::from(unit))
                .filter(char::is_ascii)
                .map_or_else(|| format!("\\u{unit:04x}"), String::from)
        };
        text = text.encode_utf16().map(escaped).collect();
    }
    [text.as_bytes(), &model[body.len()..]].concat()
}

fn merged_value(base: Option<&Value>, target: Option<&Value>, current: Option<Value>) -> Option<Option<Value>> {
    if base == target || current.as_ref() == target {
        return Some(current);
    }
    if current.as_ref() == base {
        return Some(target.cloned());
    }
    let is_like = |value: Option<&Value>, test: fn(&Value) -> bool| value.is_none_or(test);
    match current? {
        Value::Object(mut fields) if is_like(base, Value::is_object) && is_like(target, Value::is_object) => {
            for name in
                [base, target].into_iter().flatten().filter_map(Value::as_object).flat_map(|fields| fields.keys())
            {
                let [base, target] = [base, target].map(|value| value?.get(name));
                match merged_value(base, target, fields.get(name).cloned())? {
                    Some(value) => fields.insert(name.clone(), value),
                    None => fields.shift_remove(name),
                };
            }
            Some(Some(fields.into()))
        }
        Value::Array(items) if is_like(base, Value::is_array) && is_like(target, Value::is_array) => {
            let [base, target] =
                [base, target].map(|value| value.and_then(Value::as_array).map_or(&[][..], Vec::as_slice));
            Some(Some(merged_list(base, target, items).into()))
        }
        _ => None,
    }
}

/// The items that the change adds or removes end up as in `target`. All others stay.
fn merged_list<T: Clone + Eq + Hash>(base: &[T], target: &[T], mut current: Vec<T>) -> Vec<T> {
    let mut difference: HashMap<&T, isize> = HashMap::default();
    base.iter().for_each(|item| *difference.entry(item).or_default() -= 1);
    target.iter().for_each(|item| *difference.entry(item).or_default() += 1);
    let is_ours = |item: &T| difference.get(item).is_some_and(|&count| count != 0);
    current.retain(|item| !is_ours(item));
    for (position, item) in target.iter().enumerate().filter(|(_, item)| is_ours(item)) {
        current.insert(position.min(current.len()), item.clone());
    }
    current
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merge(sharing: Sharing, [base, target, current]: [&str; 3]) -> Option<String> {
        merged(sharing, base.as_bytes(), target.as_bytes(), current.as_bytes())
            .map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn lines_that_others_added_stay_and_a_second_merge_changes_nothing() {
        assert_eq!(merge(Sharing::Lines, ["a\nb\n", "b\nc\n", "a\nb\nlater\n"]).unwrap(), "b\nc\nlater\n");
        assert_eq!(merge(Sharing::Lines, ["a\nb\n", "b\nc\n", "b\nc\nlater\n"]).unwrap(), "b\nc\nlater\n");
    }

    #[test]
    fn fields_that_others_set_stay_unless_they_are_ours() {
        let (base, target) = (r#"{"p":{"old":1},"n":1}"#, r#"{"p":{"new":1},"n":1}"#);
        assert_eq!(
            merge(Sharing::Json, [base, target, r#"{"p":{"old":1,"x":2},"n":2}"#]).unwrap(),
            r#"{"p":{"x":2,"new":1},"n":2}"#
        );
        assert_eq!(merge(Sharing::Json, [base, target, r#"{"p":{"old":5},"n":1}"#]), None);
        assert_eq!(merge(Sharing::Json, [base, target, "not json"]), None);
    }

    #[test]
    fn a_document_keeps_its_layout() {
        let value = serde_json::json!({"a": "é😀"});
        assert_eq!(json_like(br#"{"a": "\u00e9"}"#, &value), br#"{"a":"\u00e9\ud83d\ude00"}"#);
        assert_eq!(json_like(b"{\n}\n", &value), "{\n  \"a\": \"é😀\"\n}\n".as_bytes());
    }
}
