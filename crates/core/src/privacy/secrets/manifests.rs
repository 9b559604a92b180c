//! Detects the values of a Kubernetes `Secret`, whatever their keys are.

use std::ops::Range;

use super::literals::{MAX_VALUE_BYTES, parse_literal, skip_line_number};
use super::names::NameKind;
use super::values::{Syntax, is_secret};
use super::{get_range, skip_spaces, take_prefix, take_suffix};

/// Appends to `secrets` the values under `data` and `stringData` in the manifest whose `kind` field is at `start`.
pub fn find_manifest_values(text: &str, start: usize, secrets: &mut Vec<Range<usize>>) {
    let get_indentation = |offset: usize| offset - text[..offset].trim_end_matches(' ').len();
    let kind_indentation = get_indentation(start);
    let is_in_manifest = |line: &&str| {
        let is_boundary = ["---", "```", "apiVersion:", "- apiVersion:", "kind:"].iter().any(|it| line.starts_with(it));
        !is_boundary && (line.is_empty() || get_indentation(get_range(text, line).start) >= kind_indentation)
    };
    // `kubectl` sorts the fields, which puts `data` before `kind`.
    let preceding = take_suffix(&text[..start], MAX_VALUE_BYTES).rsplit('\n').skip(1);
    let mut lines: Vec<_> = preceding.map(skip_line_number).take_while(is_in_manifest).collect();
    lines.reverse();
    let following = take_prefix(&text[start..], MAX_VALUE_BYTES).lines().skip(1);
    lines.extend(following.map(skip_line_number).take_while(is_in_manifest));

    let mut section = "";
    for line in lines {
        let Some((key, rest)) = line.split_once(':') else { continue };
        if get_indentation(get_range(text, line).start) == kind_indentation {
            section = key;
            continue;
        }
        let Some(literal) = parse_literal(skip_spaces(rest)) else { continue };
        let is_credential = match section {
            "data" => literal.ends_line() && is_encoded_text(literal.value),
            "stringData" => false,
            _ => continue,
        };
        if is_credential || is_secret(literal.value, NameKind::Ambiguous, Syntax::Data) {
            secrets.push(get_range(text, literal.value));
        }
    }
}

fn is_encoded_text(value: &str) -> bool {
    use base64::Engine;
    let decoded = base64::engine::general_purpose::STANDARD.decode(value).unwrap_or_default();
    !decoded.is_empty() && decoded.is_ascii()
}
