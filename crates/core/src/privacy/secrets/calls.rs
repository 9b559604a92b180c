//! Detects passwords in the positional arguments of well-known functions.

use std::ops::Range;

use super::literals::{is_identifier_character, parse_quoted};
use super::names::NameKind;
use super::values::{Syntax, is_secret};
use super::{get_range, split_while, take_prefix};

const MAX_CALL_BYTES: usize = 400;

/// Returns the range of the password in the call of the function whose name begins at `start`.
pub fn find_call_password(text: &str, start: usize) -> Option<Range<usize>> {
    let call = take_prefix(&text[start..], MAX_CALL_BYTES);
    let (function, rest) = split_while(call, |character| is_identifier_character(character) || character == '.');
    let (index, kind, syntax) = match function {
        "getConnection" | "mysqli" | "mysqli_connect" | "mysql_connect" => (2, NameKind::Password, Syntax::Quoted),
        "NetworkCredential" => (1, NameKind::Password, Syntax::Quoted),
        // Many unrelated methods have this name.
        ".login" => (1, NameKind::Password, Syntax::Prose),
        "jwt.sign" | "jwt.verify" | "jwt.encode" | "jwt.decode" => (1, NameKind::Credential, Syntax::Quoted),
        _ => return None,
    };
    let password = parse_quoted(skip_arguments(rest.strip_prefix('(')?, index)?.trim_start())?.value;
    is_secret(password, kind, syntax).then(|| get_range(text, password))
}

/// Returns the text after the first `count` of `arguments`, or `None` if the call has no further argument.
fn skip_arguments(mut arguments: &str, mut count: usize) -> Option<&str> {
    let mut bracket_depth = 0_usize;
    while count > 0 {
        if let Some(literal) = parse_quoted(arguments) {
            arguments = literal.rest;
            continue;
        }
        let mut characters = arguments.chars();
        match characters.next()? {
            '(' | '[' | '{' => bracket_depth += 1,
            ')' | ']' | '}' => bracket_depth = bracket_depth.checked_sub(1)?,
            ',' if bracket_depth == 0 => count -= 1,
            _ => {}
        }
        arguments = characters.as_str();
    }
    Some(arguments)
}
