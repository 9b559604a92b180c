//! Classifies the names that values are assigned to.

use std::ops::Range;

use super::words::{is_listed, split_words};
use super::{ends_with_ignoring_case, take_suffix};

const MAX_NAME_BYTES: usize = 80;

/// How strongly a name indicates that its value is a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NameKind {
    /// A person chooses the value, so any literal counts, even a word or a number.
    Password,
    /// The name is unambiguous, as `client_secret` is.
    Credential,
    /// The name is unambiguous, as `access_token` is, and a server issues the value, so it is never a plain word.
    Token,
    /// Other things have such names too, as with `token` and `STRIPE_KEY`, so the value must be random.
    Ambiguous,
    /// The name is a bare `pass`, `pwd` or `pw`, so the value must be random or resemble a password.
    Abbreviation,
    /// The value must be the seed phrase of a wallet, because an instruction has a mnemonic too.
    Mnemonic,
    /// The name is `key` or `cacheKey`, whose values are often identifiers and digests.
    GenericKey,
}

const PASSWORD_ENDINGS: &[&str] = &["password", "passwd", "passphrase", "passcode", "passwort"];
const PASSWORD_WORDS: &[&str] = &["dbpass", "requirepass", "masterauth", "storepass", "keypass", "sshpass", "psk"];
const PASSWORD_ABBREVIATIONS: &[&str] = &["pass", "pwd", "pw"];
const CREDENTIAL_WORDS: &[&str] = &["apikey", "accesskey", "secretkey", "privatekey", "privkey", "authkey"];
const AMBIGUOUS_WORDS: &[&str] = &["auth", "authorization", "credential", "credentials", "pat", "salt"];

/// Words that make a following `key` a credential.
const KEY_QUALIFIERS: &[&str] = &[
    "api",
    "access",
    "secret",
    "private",
    "priv",
    "account",
    "encryption",
    "signing",
    "master",
    "auth",
    "license",
    "subscription",
    "shared",
    "hmac",
    "aes",
    "jwt",
    "admin",
    "role",
    "app",
    "unseal",
    "recovery",
];
/// Words that make a following `keys` or `tokens` a list of credentials.
const PLURAL_QUALIFIERS: &[&str] = &["api", "access", "secret", "auth", "app", "signing", "encryption"];
/// Words that make a following `token` a credential.
const TOKEN_QUALIFIERS: &[&str] =
    &["api", "access", "auth", "refresh", "bearer", "bot", "secret", "private", "session", "oauth", "admin"];
/// Words that make a following `pass`, `pwd` or `pw` a password.
const PASSWORD_QUALIFIERS: &[&str] = &[
    "db", "database", "smtp", "mail", "email", "mysql", "pg", "postgres", "redis", "mongo", "admin", "root", "user",
    "ftp", "ssh", "auth", "proxy", "default", "login", "ldap", "wifi", "become", "sudo", "rabbit", "rabbitmq", "vault",
    "keystore",
];
/// Words that make a following `PASS` a stage of a computation, or a following `PWD` a directory.
const STAGE_QUALIFIERS: &[&str] = &[
    "shadow", "render", "depth", "lighting", "first", "second", "last", "final", "single", "multi", "compiler", "opt",
    "low", "high", "should", "must", "all", "orig",
];
/// Words that make a following `secret` the name of a Kubernetes object.
const REFERENCE_QUALIFIERS: &[&str] = &["pull", "existing", "tls"];
/// Words that make a following `key` or `token` public.
const PUBLIC_QUALIFIERS: &[&str] = &[
    "public",
    "pub",
    "publishable",
    "site",
    "primary",
    "foreign",
    "sort",
    "partition",
    "cache",
    "idempotency",
    "host",
    "page",
    "next",
    "continuation",
    "object",
    "row",
    "dedupe",
    "gpg",
];
/// First words of the names of flags, actions and captions, as in `showPassword`.
const VERBS: &[&str] =
    &["show", "hide", "forgot", "reset", "change", "enter", "has", "is", "use", "require", "invalid", "err"];
/// Words that may follow the keyword without changing its meaning, as in `API_KEY_PROD` and `secret_key_base`.
const NEUTRAL_SUFFIXES: &[&str] = &[
    "prod",
    "production",
    "live",
    "staging",
    "dev",
    "test",
    "local",
    "ci",
    "old",
    "new",
    "value",
    "data",
    "base",
    "b",
    "hex",
    "str",
    "string",
    "raw",
    "plain",
    "v",
    "confirmation",
];
/// Words after the keyword that name a property of the secret, as in `TOKEN_URL`.
const PROPERTY_SUFFIXES: &[&str] = &[
    "id",
    "ids",
    "url",
    "uri",
    "endpoint",
    "path",
    "file",
    "dir",
    "name",
    "type",
    "prefix",
    "header",
    "hash",
    "sha",
    "digest",
    "fingerprint",
    "address",
    "addr",
    "mint",
    "program",
    "contract",
    "arn",
    "ref",
    "version",
    "region",
    "domain",
    "host",
    "regex",
    "pattern",
    "chars",
    "alphabet",
    "uuid",
    "account",
    "public",
    "pub",
];

/// Extends the range of a keyword to the whole name that contains it.
pub fn expand_name(text: &str, keyword: Range<usize>) -> Range<usize> {
    let bytes = text.as_bytes();
    let is_name_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    // A keyword such as `pw=` includes the byte after the name.
    let end = keyword.end - usize::from(!is_name_byte(&&bytes[keyword.end - 1]));
    let mut start =
        keyword.start - bytes[..keyword.start].iter().rev().take(MAX_NAME_BYTES).take_while(is_name_byte).count();
    if start < keyword.start && matches!(bytes[..=start], [.., b'\\', b'n' | b'r' | b't']) {
        start += 1;
    }
    start..end + bytes[end..].iter().take(MAX_NAME_BYTES).take_while(is_name_byte).count()
}

/// Returns whether `name` is spelled like an environment variable or a constant.
pub fn is_uppercase_name(name: &str) -> bool {
    !name.bytes().any(|byte| byte.is_ascii_lowercase())
}

/// Classifies `name`, or returns `None` if its value is no secret. `before` is the text that precedes it.
pub fn classify_name(name: &str, before: &str) -> Option<NameKind> {
    if name.len() > MAX_NAME_BYTES {
        return None;
    }
    // The qualifier may be a separate word, as in "API key" and `api.key`.
    let preceding = take_suffix(before, 16).strip_suffix([' ', '.']).and_then(|text| split_words(text).last());
    let mut previous = preceding.unwrap_or_default();
    let is_uppercase = is_uppercase_name(name);
    let mut kind = None;
    for (index, word) in split_words(name).enumerate() {
        let is_neutral = || is_listed(word, NEUTRAL_SUFFIXES) || word.as_bytes()[0].is_ascii_digit();
        if is_listed(word, &["key", "token"]) && is_listed(previous, PUBLIC_QUALIFIERS) {
            kind = None;
        } else if let Some(own_kind) = classify_word(word, previous, is_uppercase && index > 0, before) {
            kind = Some(own_kind);
        } else if kind.is_some() && !is_neutral() {
            kind = match kind {
                _ if is_listed(word, PROPERTY_SUFFIXES) => None,
                _ if is_uppercase => Some(NameKind::Ambiguous),
                Some(NameKind::Password | NameKind::Credential | NameKind::Token) => Some(NameKind::GenericKey),
                _ => None,
            };
        }
        previous = word;
    }
    match kind? {
        NameKind::GenericKey => kind,
        _ if split_words(name).next().is_some_and(|first| is_listed(first, VERBS)) => Some(NameKind::Ambiguous),
        _ => kind,
    }
}

/// Classifies one word of a name. `ends_variable` is set for a word after the first of an uppercase name.
fn classify_word(word: &str, previous: &str, ends_variable: bool, before: &str) -> Option<NameKind> {
    let has_ending = |ending: &&str| ends_with_ignoring_case(word, ending);
    if PASSWORD_ENDINGS.iter().any(has_ending) || is_listed(word, PASSWORD_WORDS) {
        return Some(NameKind::Password);
    }
    if word.eq_ignore_ascii_case("passe") && previous == "de" {
        return Some(NameKind::Password);
    }
    if is_listed(word, PASSWORD_ABBREVIATIONS) {
        if is_listed(previous, STAGE_QUALIFIERS) {
            return Some(NameKind::Ambiguous);
        }
        let is_password = ends_variable || is_listed(previous, PASSWORD_QUALIFIERS) || before.ends_with(';');
        return Some(if is_password { NameKind::Password } else { NameKind::Abbreviation });
    }
    if word.eq_ignore_ascii_case("mnemonic") {
        return Some(NameKind::Mnemonic);
    }
    let is_reference = word.eq_ignore_ascii_case("secret") && is_listed(previous, REFERENCE_QUALIFIERS);
    if is_reference || (is_listed(word, &["keys", "tokens"]) && is_listed(previous, PLURAL_QUALIFIERS)) {
        return Some(NameKind::Ambiguous);
    }
    if has_ending(&"secret") || CREDENTIAL_WORDS.iter().any(has_ending) {
        return Some(NameKind::Credential);
    }
    if has_ending(&"token") {
        let is_credential = ends_variable || is_listed(previous, TOKEN_QUALIFIERS);
        return Some(if is_credential { NameKind::Token } else { NameKind::Ambiguous });
    }
    if word.eq_ignore_ascii_case("key") {
        return Some(if is_listed(previous, KEY_QUALIFIERS) {
            NameKind::Credential
        } else if ends_variable {
            NameKind::Ambiguous
        } else {
            NameKind::GenericKey
        });
    }
    is_listed(word, AMBIGUOUS_WORDS).then_some(NameKind::Ambiguous)
}
