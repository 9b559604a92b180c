//! The one filter between a transcript and a terminal or a page.

use std::borrow::Cow;

use super::colour_code_length;

/// Whether a terminal could act on it, or reorder the text around it.
pub fn is_unsafe(character: char) -> bool {
    character.is_control() || is_layout_mark(character)
}

fn is_layout_mark(character: char) -> bool {
    matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Keeps line breaks and tabs.
pub fn text(text: &str) -> Cow<'_, str> {
    filtered(text, |space| space)
}

/// Line breaks and tabs become spaces.
pub fn line(text: &str) -> Cow<'_, str> {
    filtered(text, |_| ' ')
}

fn filtered(text: &str, space: impl Fn(char) -> char) -> Cow<'_, str> {
    let is_kept = |character| matches!(character, '\n' | '\t') && space(character) == character;
    if !text.contains(|character| is_unsafe(character) && !is_kept(character)) {
        return text.into();
    }
    let (mut clean, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(character) = rest.chars().next() {
        let colour_code = colour_code_length(rest.as_bytes());
        rest = &rest[colour_code.unwrap_or(character.len_utf8())..];
        match character {
            '\r' if rest.starts_with('\n') => {}
            '\n' | '\r' | '\u{2028}' | '\u{2029}' => clean.push(space('\n')),
            '\t' => clean.push(space('\t')),
            _ if colour_code.is_some() || is_layout_mark(character) => {}
            _ if character.is_control() => clean.push(char::REPLACEMENT_CHARACTER),
            _ => clean.push(character),
        }
    }
    clean.into()
}

/// JSON with the same value, in which the characters that JSON allows but a terminal acts on are escaped too.
pub fn json(json: &str) -> Cow<'_, str> {
    let needs_escape = |character| character != '\n' && is_unsafe(character);
    if !json.contains(needs_escape) {
        return json.into();
    }
    let escaped =
        |character| if needs_escape(character) { format!("\\u{:04x}", character as u32) } else { character.into() };
    json.chars().map(escaped).collect::<String>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRAP: &str = "a\x1b]0;owned\x07 \x1b[31mred\x1b[0m \u{9b}2J \u{202e}gnp\r\nb\tc\x7f";

    #[test]
    fn nothing_that_a_terminal_acts_on_is_left() {
        assert_eq!(text(TRAP), "a\u{fffd}]0;owned\u{fffd} red \u{fffd}2J gnp\nb\tc\u{fffd}");
        assert!(!line(TRAP).contains(is_unsafe));
    }

    #[test]
    fn json_keeps_its_value() {
        let encoded = serde_json::to_string(TRAP).unwrap();
        assert!(!json(&encoded).contains(is_unsafe));
        assert_eq!(serde_json::from_str::<String>(&json(&encoded)).unwrap(), TRAP);
    }
}
