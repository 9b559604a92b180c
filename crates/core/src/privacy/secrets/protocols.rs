//! Detects credentials in URLs and in HTTP headers.

use std::ops::Range;

use super::literals::{MAX_VALUE_BYTES, parse_literal, parse_quoted};
use super::names::NameKind;
use super::values::{Syntax, is_placeholder, is_secret};
use super::words::{is_listed, is_random, split_words};
use super::{get_range, skip_spaces, split_while, take_prefix, take_suffix};

const MAX_AUTHORITY_BYTES: usize = 512;
/// Whoever knows such a URL can post to it.
const WEBHOOK_PREFIXES: &[&str] = &[
    "hooks.slack.com/services/",
    "hooks.slack.com/workflows/",
    "hooks.slack.com/triggers/",
    "discord.com/api/webhooks/",
    "discordapp.com/api/webhooks/",
    "api.telegram.org/bot",
];
/// Words in the names of the cookies that authenticate a user.
const SESSION_COOKIE_WORDS: &[&str] =
    &["session", "sessionid", "sid", "sess", "phpsessid", "jsessionid", "auth", "token", "jwt", "remember"];

/// Returns the range of the password, token or webhook path in the URL whose `://` ends at `start`.
pub fn find_url_credential(text: &str, start: usize) -> Option<Range<usize>> {
    let is_url = |character: char| !character.is_whitespace() && !"\"'`<>\\".contains(character);
    let (url, _) = split_while(take_prefix(&text[start..], MAX_AUTHORITY_BYTES), is_url);
    if let Some(path) = WEBHOOK_PREFIXES.iter().find_map(|prefix| url.strip_prefix(prefix)) {
        let (path, _) = split_while(path, |character| character.is_ascii_alphanumeric() || "/_-:".contains(character));
        return (path.len() >= 20 && !is_placeholder(path)).then(|| get_range(text, path));
    }
    // People do not always escape `@` and `/` in a password, so the last `@` before the host ends it.
    let first_at = url.find('@')?;
    let host_end = url[first_at..].find(['/', ',']).map_or(url.len(), |offset| first_at + offset);
    let (user_info, host) = url[..host_end].rsplit_once('@')?;
    if !host.starts_with(|character: char| character.is_alphanumeric() || "[$_{".contains(character)) {
        return None;
    }
    let Some((user, password)) = user_info.split_once(':') else {
        let is_token = user_info.len() >= 16 && !user_info.contains('/') && is_random(user_info);
        return is_token.then(|| get_range(text, user_info));
    };
    let starts_with_port = password.split_once('/').is_some_and(|(port, _)| port.bytes().all(|it| it.is_ascii_digit()));
    if user.contains(['/', '[']) || starts_with_port || password.ends_with('/') {
        return None;
    }
    let is_password = is_secret(password, NameKind::Password, Syntax::Data)
        || is_secret(password, NameKind::Password, Syntax::Quoted);
    is_password.then(|| get_range(text, password))
}

/// Returns the range of the password in `user:password@tcp(host)`, whose `@` is at `end`.
pub fn find_go_dsn_password(text: &str, end: usize) -> Option<Range<usize>> {
    let before = take_suffix(&text[..end], MAX_AUTHORITY_BYTES);
    let user_info = before.rsplit(|it: char| it.is_whitespace() || "\"'`".contains(it)).next()?;
    let (_, password) = user_info.rsplit("://").next()?.split_once(':')?;
    accept_password(text, password)
}

/// Returns the range of the password in the `user/password@database` at `start`.
pub fn find_oracle_password(text: &str, start: usize) -> Option<Range<usize>> {
    let arguments = take_prefix(&text[start..], MAX_AUTHORITY_BYTES).lines().next()?;
    let login = parse_literal(arguments.split(' ').find(|argument| !argument.starts_with('-'))?)?.value;
    let (user, password) = login.rsplit_once('@').map_or(login, |(login, _)| login).split_once('/')?;
    if user.is_empty() || !user.chars().all(super::literals::is_identifier_character) {
        return None;
    }
    accept_password(text, password)
}

/// Returns the range of the password in a line of `.pgpass`, whose `database:user:password` is at `start`.
pub fn find_pgpass_password(text: &str, start: usize) -> Option<Range<usize>> {
    let mut rest = take_prefix(&text[start..], MAX_AUTHORITY_BYTES);
    for _ in ["database", "user"] {
        let (field, after_field) = split_while(rest, |it| it.is_ascii_alphanumeric() || "_-.*".contains(it));
        // `main.rs:5432:17:` is a position in a file.
        if !field.starts_with(|first: char| first.is_ascii_alphabetic() || first == '*') {
            return None;
        }
        rest = after_field.strip_prefix(':')?;
    }
    accept_password(text, parse_literal(rest)?.value)
}

/// Returns the range of `password`, a slice of `text` that can only be data, unless it is a placeholder.
pub fn accept_password(text: &str, password: &str) -> Option<Range<usize>> {
    is_secret(password, NameKind::Password, Syntax::Data).then(|| get_range(text, password))
}

/// Returns the range of the signature at `start`, which grants access to a presigned URL.
pub fn find_url_signature(text: &str, start: usize) -> Option<Range<usize>> {
    let signature = parse_literal(&text[start..])?.value;
    is_secret(signature, NameKind::Ambiguous, Syntax::Data).then(|| get_range(text, signature))
}

/// Returns the range of the token after the `Bearer ` that ends at `start`.
pub fn find_bearer_token(text: &str, start: usize) -> Option<Range<usize>> {
    let token = take_credential(skip_spaces(&text[start..]));
    (token.len() >= 12 && is_secret(token, NameKind::Credential, Syntax::Code)).then(|| get_range(text, token))
}

/// Parses the value of an `Authorization` header, with any scheme or none, and returns its credential.
pub fn parse_authorization(header_value: &str) -> Option<&str> {
    let header_value = header_value.trim_start_matches(['"', '\'', '`', '\\']);
    let first_word = take_credential(header_value);
    if is_secret(first_word, NameKind::Ambiguous, Syntax::Code) {
        return Some(first_word);
    }
    let credential = take_credential(header_value[first_word.len()..].strip_prefix(' ')?);
    let is_known_scheme = is_listed(first_word, &["basic", "bearer", "token", "apikey", "api-key", "bot", "key"]);
    let syntax = if is_known_scheme { Syntax::Prose } else { Syntax::Code };
    let is_basic = first_word.eq_ignore_ascii_case("basic") && is_encoded_user_and_password(credential);
    (is_basic || is_secret(credential, NameKind::Credential, syntax)).then_some(credential)
}

fn is_encoded_user_and_password(credential: &str) -> bool {
    use base64::Engine;
    let decoded = base64::engine::general_purpose::STANDARD.decode(credential).unwrap_or_default();
    decoded.contains(&b':') && decoded.iter().all(u8::is_ascii_graphic)
}

fn take_credential(text: &str) -> &str {
    let is_credential = |character: char| character.is_ascii_alphanumeric() || "._~+/=-:|".contains(character);
    split_while(take_prefix(text, MAX_VALUE_BYTES), is_credential).0.trim_end_matches(['.', ':'])
}

/// Appends the credentials in the `Cookie` or `Set-Cookie` header whose name ends at `start` to `secrets`.
pub fn find_cookie_values(text: &str, start: usize, secrets: &mut Vec<Range<usize>>) {
    let is_separator = |character: char| "\"'\\:=, [".contains(character);
    let after = take_prefix(&text[start..], MAX_VALUE_BYTES);
    let (separator, rest) = split_while(after.strip_prefix('s').unwrap_or(after), is_separator);
    if separator.is_empty() {
        return;
    }
    match rest.strip_prefix('{') {
        Some(entries) => find_cookie_map_values(text, entries, secrets),
        None => find_cookie_list_values(text, rest, secrets),
    }
}

/// Appends the credentials among `entries`, a slice of `text` of the form `"name": "value", …`, to `secrets`.
fn find_cookie_map_values(text: &str, mut entries: &str, secrets: &mut Vec<Range<usize>>) {
    while let Some(name) = parse_quoted(entries.trim_start())
        && let Some(cookie) = name.rest.strip_prefix(':').and_then(|rest| parse_quoted(skip_spaces(rest)))
    {
        if is_cookie_credential(name.value, cookie.value) {
            secrets.push(get_range(text, cookie.value));
        }
        entries = cookie.rest.trim_start_matches(',');
    }
}

fn is_cookie_credential(name: &str, value: &str) -> bool {
    if split_words(name).any(|word| is_listed(word, SESSION_COOKIE_WORDS)) {
        is_secret(value, NameKind::Credential, Syntax::Prose)
    } else {
        value.len() >= 16 && is_secret(value, NameKind::Ambiguous, Syntax::Data)
    }
}

/// Appends the credentials in `rest`, a slice of `text` of the form `name=value; …`, to `secrets`.
pub fn find_cookie_list_values(text: &str, mut rest: &str, secrets: &mut Vec<Range<usize>>) {
    loop {
        let (name, after_name) = split_while(rest, |it| it.is_ascii_alphanumeric() || "_-.".contains(it));
        let Some(after_sign) = after_name.strip_prefix('=') else { return };
        let (field, after_field) = split_while(after_sign, |it| it.is_ascii_graphic() && !";'`\\".contains(it));
        if let Some(cookie) = parse_literal(field)
            && is_cookie_credential(name, cookie.value)
        {
            secrets.push(get_range(text, cookie.value));
        }
        let Some(next) = after_field.strip_prefix(';') else { return };
        rest = skip_spaces(next);
    }
}
