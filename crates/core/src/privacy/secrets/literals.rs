//! Parses the value at a position of a text whose language is unknown.

use super::{skip_spaces, split_while, take_prefix};

/// The longest value that is detected. A base64-encoded private key is about half as long.
pub const MAX_VALUE_BYTES: usize = 8 << 10;

/// A value, and the text that follows it.
#[derive(Debug, Clone, Copy)]
pub struct Literal<'a> {
    pub value: &'a str,
    pub rest: &'a str,
    pub is_quoted: bool,
}

impl Literal<'_> {
    /// Returns whether only a comment follows the value on its line.
    pub fn ends_line(&self) -> bool {
        let rest = skip_spaces(self.rest);
        rest.is_empty() || rest.starts_with(['\n', '\r', '#']) || rest.starts_with("\\n")
    }
}

/// Parses a quoted or an unquoted value at the start of `text`.
pub fn parse_literal(text: &str) -> Option<Literal<'_>> {
    parse_quoted(text).or_else(|| parse_unquoted(text))
}

/// Parses a string literal at the start of `text`. Its quotes may be escaped, as inside a JSON string.
pub fn parse_quoted(text: &str) -> Option<Literal<'_>> {
    let (escapes, text) = split_while(text.strip_prefix(['b', 'r', 'u', 'N', '@']).unwrap_or(text), |it| it == '\\');
    let is_triple_quoted = text.starts_with("\"\"\"") || text.starts_with("'''");
    let mut characters = text[if is_triple_quoted { 2 } else { 0 }..].chars();
    let closing_quote = match characters.next()? {
        quote @ ('"' | '\'' | '`') => quote,
        '“' => '”',
        '‘' => '’',
        '「' => '」',
        _ => return None,
    };
    let body = characters.as_str();
    let mut is_escaped = false;
    for (offset, character) in take_prefix(body, MAX_VALUE_BYTES).char_indices() {
        if character == closing_quote && (!is_escaped || !escapes.is_empty()) {
            let value = if escapes.is_empty() { &body[..offset] } else { body[..offset].trim_end_matches('\\') };
            return Some(Literal { value, rest: &body[offset + character.len_utf8()..], is_quoted: true });
        }
        if character == '\n' {
            break;
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    // The line was truncated, or the quote closed an earlier string.
    parse_unquoted(body)
}

/// Parses a value that ends at white space, at a quote or at the next field of a list.
pub fn parse_unquoted(text: &str) -> Option<Literal<'_>> {
    let mut bracket_depth = 0;
    let mut end = 0;
    for (offset, character) in take_prefix(text, MAX_VALUE_BYTES).char_indices() {
        let rest = &text[offset + character.len_utf8()..];
        let is_end = match character {
            '"' | '\'' | '`' | '\\' => true,
            ',' | ';' | '&' => starts_with_field(rest),
            '<' => rest.starts_with('/'),
            '(' | '[' | '{' => {
                bracket_depth += 1;
                false
            }
            ')' | ']' | '}' => {
                bracket_depth -= 1;
                bracket_depth < 0 && !rest.starts_with(|next: char| next.is_ascii_alphanumeric())
            }
            // Accented Latin letters belong to a value. Other scripts follow one without a space.
            _ => !character.is_ascii_graphic() && !('\u{c0}'..'\u{250}').contains(&character),
        };
        if is_end {
            break;
        }
        end = offset + character.len_utf8();
    }
    let value = text[..end].trim_end_matches([',', ';', '.', ':']);
    let value = value.strip_suffix("**").filter(|value| !value.ends_with('*')).unwrap_or(value);
    (!value.is_empty()).then(|| Literal { value, rest: &text[value.len()..], is_quoted: false })
}

/// Returns whether `text` starts with `name=` or `name:`, or with the second `&` of `&&`.
fn starts_with_field(text: &str) -> bool {
    let (name, rest) = split_while(take_prefix(text, 40), is_identifier_character);
    text.starts_with('&')
        || (!name.is_empty() && rest.starts_with(['=', ':']))
        || (name == "User" && rest.starts_with(' '))
}

pub fn is_identifier_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Skips the indentation, and the line number or diff marker that a tool puts before a line.
pub fn skip_line_number(line: &str) -> &str {
    let line = skip_spaces(line);
    let (_, after_number) = split_while(line, |character| character.is_ascii_digit());
    let content = after_number.strip_prefix(['→', '\t', '|', ':']).or_else(|| line.strip_prefix("+ "));
    skip_spaces(content.unwrap_or(line))
}
