//! Detects keys, tokens and passwords in text.
//!
//! Every byte of a history passes through here when it is indexed, so only vectorized scans read a whole text: one for
//! provider tokens, and two for the keywords at which the other detectors start.

use std::ops::Range;

mod assignments;
mod calls;
mod commands;
mod keywords;
mod literals;
mod manifests;
mod names;
mod private_keys;
mod protocols;
#[cfg(test)]
mod tests;
mod tokens;
mod values;
mod words;

use keywords::{Detector, KeywordSearcher};
pub use values::is_distinctive;
pub use words::is_random;

/// Returns the byte ranges of the secrets in `text`, sorted and disjoint.
pub fn find_secrets(text: &str) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    tokens::find_tokens(text, &mut secrets);
    for searcher in KeywordSearcher::get_all() {
        let mut position = 0;
        while let Some((detector, keyword)) = searcher.find_keyword(text, position) {
            position = keyword.end;
            let secret = match detector {
                Detector::Name => {
                    let name = names::expand_name(text, keyword);
                    position = name.end;
                    find_secrets_at_name(text, name, &mut secrets);
                    None
                }
                Detector::SessionCookie => assignments::find_cookie_record_value(text, keyword),
                Detector::Call => calls::find_call_password(text, keyword.start),
                Detector::GoDsn => protocols::find_go_dsn_password(text, keyword.start),
                Detector::OracleLogin => protocols::find_oracle_password(text, keyword.end),
                Detector::Pgpass => protocols::find_pgpass_password(text, keyword.end),
                Detector::TranslatedName => assignments::find_translated_value(text, keyword),
                Detector::Url => protocols::find_url_credential(text, keyword.end),
                Detector::UrlSignature => protocols::find_url_signature(text, keyword.end),
                Detector::BearerToken => protocols::find_bearer_token(text, keyword.end),
                Detector::Cookie => {
                    protocols::find_cookie_values(text, keyword.end, &mut secrets);
                    None
                }
                Detector::Command => {
                    commands::find_command_secrets(text, keyword, &mut secrets);
                    None
                }
                Detector::SqlIdentifiedBy => commands::find_sql_password(text, keyword.end),
                Detector::PrivateKey => private_keys::find_private_key(text, keyword.start),
            };
            secrets.extend(secret);
        }
    }
    merge_ranges(&mut secrets);
    secrets
}

/// Appends the secrets that belong to `name`, which may also be that of a program or a function, to `secrets`.
fn find_secrets_at_name(text: &str, name: Range<usize>, secrets: &mut Vec<Range<usize>>) {
    match &text[name.clone()] {
        "Secret" if text[..name.start].ends_with("kind: ") => {
            manifests::find_manifest_values(text, name.start - "kind: ".len(), secrets);
        }
        "NetworkCredential" => secrets.extend(calls::find_call_password(text, name.start)),
        "chpasswd" | "--password-stdin" | "--with-token" => {
            secrets.extend(commands::find_piped_password(text, name.start));
        }
        "htpasswd" => secrets.extend(commands::find_htpasswd_password(text, name.end)),
        _ => assignments::find_named_values(text, name, secrets),
    }
}

/// Sorts `ranges`, and joins those that overlap or touch.
pub fn merge_ranges(ranges: &mut Vec<Range<usize>>) {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, previous| {
        let overlaps = next.start <= previous.end;
        if overlaps {
            previous.end = previous.end.max(next.end);
        }
        overlaps
    });
}

/// Returns the byte range of `part`, which must be a slice of `text`.
fn get_range(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// Returns at most the first `max_bytes` of `text`.
fn take_prefix(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// Returns at most the last `max_bytes` of `text`.
fn take_suffix(text: &str, max_bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..]
}

/// Splits `text` before its first character that fails `predicate`.
fn split_while(text: &str, predicate: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|character| !predicate(character)).unwrap_or(text.len()))
}

fn skip_spaces(text: &str) -> &str {
    text.trim_start_matches([' ', '\t'])
}

fn strip_prefix_ignoring_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

fn ends_with_ignoring_case(text: &str, suffix: &str) -> bool {
    let start = text.len().saturating_sub(suffix.len());
    text.as_bytes()[start..].eq_ignore_ascii_case(suffix.as_bytes())
}
