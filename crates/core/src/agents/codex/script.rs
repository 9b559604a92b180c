//! Code mode: the model's only tool runs JavaScript, which calls the others as `tools.NAME(…)`.
//!
//! Codex writes no event for a command that was refused, nor for any command in a legacy rollout. Those are
//! known only from the script.

#[derive(Debug, PartialEq, Eq)]
pub struct Invocation<'a> {
    pub tool: &'a str,
    /// Only where the script spells it out.
    pub command: Option<String>,
}

#[derive(Clone, Copy)]
enum Token<'a> {
    Word(&'a str),
    /// Without its quotes, and still escaped.
    Literal(&'a str),
    Mark(char),
}

pub fn invocations(script: &str) -> Vec<Invocation<'_>> {
    use Token::{Literal, Mark, Word};
    let mut found: Vec<Invocation<'_>> = Vec::new();
    for window in tokens(script).windows(4) {
        match *window {
            [Word("tools"), Mark('.'), Word(tool), Mark('(')] => found.push(Invocation { tool, command: None }),
            [Word("cmd" | "command") | Literal("cmd" | "command"), Mark(':'), Literal(command), Mark(',' | '}')] => {
                if let Some(call) = found.last_mut().filter(|call| super::calls::is_shell(call.tool)) {
                    call.command.get_or_insert_with(|| unescaped(command));
                }
            }
            _ => {}
        }
    }
    found
}

fn tokens(script: &str) -> Vec<Token<'_>> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut tokens = Vec::new();
    let mut rest = script.trim_start();
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '"' | '\'' | '`' => {
                let literal = until_closed(&rest[1..], first as u8);
                let is_computed = first == '`' && literal.contains("${");
                tokens.push(if is_computed { Token::Mark(first) } else { Token::Literal(literal) });
                literal.len() + 2
            }
            _ if is_word(first) => {
                let length = rest.find(|letter| !is_word(letter)).unwrap_or(rest.len());
                tokens.push(Token::Word(&rest[..length]));
                length
            }
            _ => {
                tokens.push(Token::Mark(first));
                first.len_utf8()
            }
        };
        rest = rest.get(length..).unwrap_or_default().trim_start();
    }
    tokens
}

fn until_closed(text: &str, quote: u8) -> &str {
    let is_escaped = |at: usize| text[..at].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1;
    memchr::memchr_iter(quote, text.as_bytes()).find(|&at| !is_escaped(at)).map_or(text, |end| &text[..end])
}

/// JavaScript's escapes are JSON's, but for the quotes.
fn unescaped(literal: &str) -> String {
    let mut json = String::from('"');
    let mut letters = literal.chars();
    while let Some(letter) = letters.next() {
        match (letter, if letter == '\\' { letters.next() } else { None }) {
            (_, Some(escape @ ('"' | '\\' | 'b' | 'f' | 'n' | 'r' | 't' | 'u'))) => json.extend(['\\', escape]),
            (_, Some('\n')) => {}
            (plain @ ('"' | '\0'..' '), None) => json += &format!("\\u{:04x}", plain as u32),
            (plain, None) | (_, Some(plain)) => json.push(plain),
        }
    }
    serde_json::from_str(&(json + "\"")).unwrap_or_else(|_| literal.to_owned())
}
