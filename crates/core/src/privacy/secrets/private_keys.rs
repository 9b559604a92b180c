//! Detects private keys in PEM and OpenPGP armor.

use std::ops::Range;

use super::{split_while, take_prefix};

/// The armor lines of even the largest keys are no further apart than this.
const MAX_KEY_BYTES: usize = 16 << 10;
/// Line numbers, escapes and headers such as `Proc-Type` lie between the base64 lines.
const MAX_GAP_BYTES: usize = 100;
const MIN_LINE_BYTES: usize = 20;

/// Returns the range of the private key whose `-----BEGIN ` line is at `start`, armor included.
pub fn find_private_key(text: &str, start: usize) -> Option<Range<usize>> {
    let body = strip_armor_line(&text[start..], "-----BEGIN ")?;
    let body_start = text.len() - body.len();
    let body = take_prefix(body, MAX_KEY_BYTES);
    let body = &body[..body.find("-----BEGIN ").unwrap_or(body.len())];
    let footer = body.find("-----END ");
    let base64_end = find_base64_end(&body[..footer.unwrap_or(body.len())])?;
    // Without a footer the output was truncated, and the key ends with its last base64 line.
    let after_footer = footer.and_then(|footer| strip_armor_line(&body[footer..], "-----END "));
    Some(start..body_start + after_footer.map_or(base64_end, |rest| body.len() - rest.len()))
}

fn strip_armor_line<'a>(text: &'a str, opening: &str) -> Option<&'a str> {
    let is_label = |character: char| character.is_ascii_uppercase() || character.is_ascii_digit() || character == ' ';
    let (label, rest) = split_while(text.strip_prefix(opening)?, is_label);
    rest.strip_prefix("-----").filter(|_| label.contains("PRIVATE KEY"))
}

/// Returns the end of the consecutive base64 lines at the start of `body`, or `None` if there is none.
fn find_base64_end(body: &str) -> Option<usize> {
    let mut end = None;
    for run in body.split(|character: char| !character.is_ascii_alphanumeric() && !"+/=".contains(character)) {
        let range = super::get_range(body, run);
        if range.start > end.unwrap_or(0) + MAX_GAP_BYTES {
            break;
        }
        if run.len() >= MIN_LINE_BYTES {
            end = Some(range.end);
        }
    }
    end
}
