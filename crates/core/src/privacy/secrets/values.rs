//! Decides whether a value is a secret, or a placeholder, a type, an identifier or an expression.

use super::literals::is_identifier_character;
use super::names::NameKind;
use super::split_while;
use super::words::{is_listed, is_random, split_words};
use crate::privacy::MASK;

const MIN_PASSWORD_BYTES: usize = 4;
const MIN_CREDENTIAL_BYTES: usize = 6;
const MIN_TOKEN_BYTES: usize = 8;
const MIN_RANDOM_BYTES: usize = 12;
const MIN_GENERIC_KEY_BYTES: usize = 16;
const MIN_PASSPHRASE_WORDS: usize = 4;
const MIN_MNEMONIC_WORDS: usize = 12;
/// The symbols that people add to a password.
const PASSWORD_SYMBOLS: [char; 8] = ['!', '@', '#', '$', '%', '^', '&', '*'];

/// What the syntax around a value says about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// It can only be data: an environment variable, a command argument, the password of a URL.
    Data,
    /// It is a string literal, which may also be a label or the name of a field.
    Quoted,
    /// It is unquoted and fills its line, as in YAML and INI files. It may also be a type or a variable.
    Setting,
    /// It may be any word of a sentence or a program, so a plain word is no secret.
    Prose,
    /// It is unquoted in code, or only near the name, so only a random value is a secret.
    Code,
}

/// Types, keywords and states, which follow a secret's name in code and in messages.
const RESERVED_WORDS: &[&str] = &[
    "true",
    "false",
    "null",
    "none",
    "undefined",
    "string",
    "number",
    "boolean",
    "bool",
    "bytes",
    "text",
    "object",
    "unknown",
    "never",
    "void",
    "varchar",
    "integer",
    "required",
    "optional",
    "missing",
    "empty",
    "unset",
    "present",
    "enabled",
    "disabled",
    "default",
    "value",
    "input",
    "await",
    "async",
    "function",
    "lambda",
    "self",
    "this",
    "hidden",
    "masked",
    "encrypted",
    "hashed",
    "plaintext",
    "incorrect",
    "correct",
    "expired",
    "configured",
    "provided",
    "error",
    "failed",
    "include",
    "omit",
    "inherit",
    "always",
    "auto",
    "write",
    "read",
    "same",
    "prompt",
    "stdin",
    "generated",
    "yield",
    "options",
    "args",
    "kwargs",
    "argv",
    "opts",
    "params",
    "props",
    "config",
    "settings",
    "data",
    "body",
    "payload",
    "result",
    "response",
    "request",
];
/// Words of which captions, translations of "password", icon names and provider names are composed.
const LABEL_WORDS: &[&str] = &[
    "confirm",
    "confirmation",
    "repeat",
    "retype",
    "current",
    "forgot",
    "show",
    "hide",
    "change",
    "reset",
    "enter",
    "wachtwoord",
    "kennwort",
    "senha",
    "contraseña",
    "hasło",
    "heslo",
    "lösenord",
    "adgangskode",
    "passord",
    "salasana",
    "jelszó",
    "parola",
    "geheimnis",
    "secreto",
    "mdi",
    "lucide",
    "lock",
    "outline",
    "openai",
    "anthropic",
];
/// Words that occur in messages about a password, and rarely in a passphrase.
const MESSAGE_WORDS: &[&str] = &[
    "the",
    "and",
    "for",
    "are",
    "was",
    "has",
    "must",
    "should",
    "cannot",
    "can",
    "does",
    "with",
    "from",
    "that",
    "too",
    "least",
    "please",
    "enter",
    "characters",
    "match",
    "used",
    "when",
];
/// Words that mark a value as an example.
const PLACEHOLDER_WORDS: &[&str] = &[
    "your",
    "yours",
    "example",
    "placeholder",
    "redacted",
    "dummy",
    "fake",
    "mock",
    "mocked",
    "sample",
    "todo",
    "replace",
    "insert",
    "invalid",
    "wrong",
    "foo",
    "xxx",
    "removed",
    "omitted",
    "unused",
    "nonexistent",
];
/// Words of which test fixtures, labels and the names of variables are composed.
const GENERIC_WORDS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "passwort",
    "pass",
    "pwd",
    "secret",
    "secrets",
    "token",
    "key",
    "keys",
    "apikey",
    "auth",
    "credential",
    "credentials",
    "test",
    "testing",
    "valid",
    "hash",
    "env",
    "bearer",
    "tok",
    "demo",
    "authkey",
];
/// Words that make a phrase of generic words a weak secret, as in `super-secret-key`.
const WEAK_SECRET_WORDS: &[&str] = &["super", "top", "very", "my", "dev", "insecure"];
/// Words that, with a number, name a type or an algorithm, as in `Uint8Array`.
const TYPE_WORDS: &[&str] = &[
    "uint", "int", "float", "bytes", "array", "buffer", "base", "sha", "ed", "secp", "utf", "aes", "varchar", "vec",
    "argon", "pbkdf", "bcrypt", "scrypt",
];

/// Returns whether `value` is a secret, given the kind of its name and its syntax.
pub fn is_secret(value: &str, kind: NameKind, syntax: Syntax) -> bool {
    let min_bytes = match kind {
        NameKind::Password if syntax != Syntax::Prose => MIN_PASSWORD_BYTES,
        NameKind::Password | NameKind::Credential => MIN_CREDENTIAL_BYTES,
        NameKind::Token => MIN_TOKEN_BYTES,
        NameKind::Ambiguous | NameKind::Abbreviation => MIN_TOKEN_BYTES,
        NameKind::Mnemonic => {
            return count_lowercase_words(value) >= MIN_MNEMONIC_WORDS && !value.starts_with("test test");
        }
        NameKind::GenericKey => MIN_GENERIC_KEY_BYTES,
    };
    if value.len() < min_bytes || is_placeholder(value) || is_location(value) {
        return false;
    }
    if value.contains(char::is_whitespace) {
        return match (kind, syntax) {
            (NameKind::Password | NameKind::Credential, Syntax::Data) => is_passphrase(value),
            (NameKind::Password, Syntax::Quoted) => {
                count_lowercase_words(value) >= MIN_PASSPHRASE_WORDS
                    && is_passphrase(value)
                    && !contains_word(value, MESSAGE_WORDS)
            }
            _ => false,
        };
    }
    if kind == NameKind::Password
        && matches!(syntax, Syntax::Data | Syntax::Quoted | Syntax::Setting)
        && is_punctuated_password(value)
    {
        return true;
    }
    if is_expression(value, syntax) || (value.starts_with("0x") && value.len() <= 18) {
        return false;
    }
    match kind {
        NameKind::GenericKey => is_random(value) && is_mixed_case_base64(value),
        NameKind::Abbreviation if matches!(syntax, Syntax::Data | Syntax::Quoted) && is_word_with_number(value) => true,
        NameKind::Ambiguous | NameKind::Abbreviation | NameKind::Mnemonic => {
            (value.len() >= MIN_RANDOM_BYTES && is_random(value) && !is_blockchain_address(value))
                || (syntax != Syntax::Code && is_complex_password(value))
        }
        NameKind::Token => {
            let is_opaque = value.contains(|character: char| character.is_ascii_digit()) || value.len() >= 24;
            is_random(value) || (is_opaque && is_chosen_secret(value, NameKind::Credential, syntax))
        }
        NameKind::Password | NameKind::Credential => is_random(value) || is_chosen_secret(value, kind, syntax),
    }
}

/// Returns whether a secret is unlikely to occur with another meaning, so that its repeats are masked too.
pub fn is_distinctive(value: &str) -> bool {
    if value.len() < MIN_CREDENTIAL_BYTES || value.contains('\n') {
        return false;
    }
    if is_random(value) {
        return true;
    }
    let has_letter = value.contains(char::is_alphabetic);
    let has_digit_or_symbol = value.contains(|it: char| !it.is_alphabetic() && !"-_. ".contains(it));
    if has_letter && has_digit_or_symbol {
        return !contains_word(value, TYPE_WORDS) && !is_listed(value, &["abc123", "abcd1234", "xyz789", "test123"]);
    }
    // `postgres` and `shop_user` are passwords, but also the names of a server and of an account.
    let min_bytes = if value.contains(['-', '_', '.', ' ']) { 16 } else { 12 };
    value.len() >= min_bytes && !contains_word(value, GENERIC_WORDS)
}

/// Judges a value that is not random, under a name that is unambiguous.
fn is_chosen_secret(value: &str, kind: NameKind, syntax: Syntax) -> bool {
    if syntax == Syntax::Code
        || is_listed(value.trim_matches(['(', ')', '*']), RESERVED_WORDS)
        || is_example(value)
        || is_label(value)
        || (kind == NameKind::Credential && ["-tls", "-cert", "-certs", "-creds"].iter().any(|it| value.ends_with(it)))
    {
        return false;
    }
    if !value.contains(|character: char| character.is_ascii_alphabetic()) {
        let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
        // A round number is a timeout or an iteration count.
        let is_quantity = syntax != Syntax::Data && value.ends_with("000");
        return is_number && !is_quantity && (kind == NameKind::Password && value.len() >= 6 || value.len() >= 16);
    }
    let is_generic = contains_word(value, GENERIC_WORDS);
    let has_digit = value.contains(|character: char| character.is_ascii_digit());
    let has_symbol =
        value.trim_end_matches(['?', '!']).contains(|it: char| it.is_ascii_punctuation() && !"-_.:/".contains(it));
    let is_constant_name = value.contains('_') && super::names::is_uppercase_name(value);
    if is_constant_name || (kind == NameKind::Credential && contains_word(value, &["test", "testing", "valid"])) {
        return false;
    }
    let is_weak_secret = contains_word(value, WEAK_SECRET_WORDS) || (kind == NameKind::Password && value == "secret");
    match syntax {
        Syntax::Data | Syntax::Quoted if is_weak_secret => true,
        Syntax::Data => !split_words(value).all(|word| is_listed(word, GENERIC_WORDS)),
        Syntax::Quoted => {
            // A capitalized word with an accent is a translated caption.
            let is_word = value.is_ascii() || (kind == NameKind::Password && value.chars().all(char::is_lowercase));
            (is_word && !is_generic) || has_symbol || (has_digit && kind == NameKind::Password)
        }
        _ if has_symbol => true,
        _ if has_digit => !contains_word(value, TYPE_WORDS) && (kind == NameKind::Password || !is_identifier(value)),
        Syntax::Setting => !is_generic && value.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-'),
        _ => false,
    }
}

/// Returns whether the words of `value` mark it as an example, as in `your_key_here`.
fn is_example(value: &str) -> bool {
    // `ComeHere2024` is a password.
    let may_be_chosen =
        value.contains(char::is_numeric) && !value.contains(['-', '_']) && !contains_word(value, GENERIC_WORDS);
    contains_word(value, PLACEHOLDER_WORDS) || (!may_be_chosen && contains_word(value, &["here", "not"]))
}

/// Returns whether `value` is a caption, the name of an icon, or a validation rule such as `required|min:8`.
fn is_label(value: &str) -> bool {
    value.trim_end_matches([':', '?']).split([':', '-']).all(|word| is_listed(word, LABEL_WORDS))
        || ["required|", "required,", "nullable|", "sometimes|", "min:", "min="].iter().any(|it| value.starts_with(it))
}

/// Returns whether `value` is spelled like a variable that contains a secret, as `newPassword2` is.
pub fn is_variable_name(value: &str) -> bool {
    let stem = value.strip_suffix(|last: char| last.is_ascii_digit()).unwrap_or(value);
    stem.starts_with(|first: char| first.is_ascii_lowercase())
        && stem.chars().all(|character| character.is_ascii_alphabetic() || character == '_')
        && (contains_word(stem, GENERIC_WORDS) || contains_word(stem, &["pw"]))
        && stem.len() < value.len()
}

/// Returns whether `value` has both cases, a digit and a symbol, as password policies require.
fn is_complex_password(value: &str) -> bool {
    // `token2!` is a non-null assertion in TypeScript.
    let body = if value.starts_with(char::is_lowercase) { value.trim_end_matches('!') } else { value };
    body.contains(PASSWORD_SYMBOLS)
        && value.starts_with(char::is_alphanumeric)
        && value.chars().all(|it| it.is_ascii_alphanumeric() || it == '-' || PASSWORD_SYMBOLS.contains(&it))
        && [char::is_lowercase, char::is_uppercase, char::is_numeric].iter().all(|class| value.contains(class))
        && !is_example(value)
}

/// Returns whether `value` consists of letters and then several digits, as `hunter22` does.
fn is_word_with_number(value: &str) -> bool {
    let (word, number) = split_while(value, |character| character.is_ascii_alphabetic());
    word.len() >= 4
        && number.len() >= 2
        && number.bytes().all(|byte| byte.is_ascii_digit())
        && !contains_word(word, TYPE_WORDS)
        && !is_example(value)
}

/// Returns whether `value` is a password that only resembles code, as `Blue.Horse!`, `Tr0ub(4dor` and `+Winter24` do.
fn is_punctuated_password(value: &str) -> bool {
    let is_random_pattern = value.starts_with(char::is_alphanumeric) && is_random(value);
    let body = value.strip_prefix(['+', '=', '?', '.']).unwrap_or(value);
    let is_capitalized = body.starts_with(|first: char| first.is_ascii_uppercase());
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || ".(?".contains(it) || PASSWORD_SYMBOLS.contains(&it);
    if !body.chars().all(is_allowed) || body.ends_with('(') {
        return false;
    }
    if is_random_pattern && (value.contains(".*") || value.contains("(?")) {
        return true;
    }
    let digit_count = body.bytes().filter(u8::is_ascii_digit).count();
    is_capitalized
        && (body.len() < value.len() || body.contains(['.', '(']))
        && (digit_count >= 2 || body.ends_with('!'))
        && ![GENERIC_WORDS, RESERVED_WORDS, TYPE_WORDS, PLACEHOLDER_WORDS].iter().any(|list| contains_word(body, list))
}

/// Returns the number of words in `value`, or 0 unless each consists of three or more lowercase letters.
fn count_lowercase_words(value: &str) -> usize {
    let is_word = |word: &str| word.len() >= 3 && word.bytes().all(|byte| byte.is_ascii_lowercase());
    if value.split(' ').all(is_word) { value.split(' ').count() } else { 0 }
}

fn contains_word(value: &str, list: &[&str]) -> bool {
    split_words(value).any(|word| is_listed(word, list))
}

/// Returns whether `value` is an identifier of several words, in camel case or snake case.
fn is_identifier(value: &str) -> bool {
    let word_count = split_words(value).filter(|word| !word.as_bytes()[0].is_ascii_digit()).count();
    value.chars().all(is_identifier_character) && (word_count > 1 || contains_word(value, GENERIC_WORDS))
}

/// Returns whether a value with spaces consists of words that are neither an instruction nor a command.
fn is_passphrase(value: &str) -> bool {
    value.starts_with(char::is_alphanumeric)
        && value.len() <= 200
        && value.chars().all(|character| character.is_alphanumeric() || " !-@#%&".contains(character))
        && !contains_word(value, GENERIC_WORDS)
        && !is_example(value)
}

/// Returns whether `value` stands for a secret: a variable, a template, a format directive or an elision.
pub fn is_placeholder(value: &str) -> bool {
    let is_enclosed = |opening: char, closing: char| value.starts_with(opening) && value.ends_with(closing);
    let is_variable = |rest: &str| {
        let (name, suffix) = split_while(rest, is_identifier_character);
        // `$ummer2024!` is a password.
        let is_chosen =
            is_word_with_number(name) && !suffix.is_empty() && suffix.chars().all(|it| PASSWORD_SYMBOLS.contains(&it));
        !is_chosen && !is_random(name) && !is_password_hash(value)
    };
    let is_filler = value.chars().all(|character| "*xX.•#_-0".contains(character));
    let is_elided = ["...", "…", "***", "xxxx", "XXXX"].iter().any(|mark| value.contains(mark));
    is_filler
        || (is_elided && !value.split(['.', '…', '*']).any(|part| part.len() >= 16 && is_random(part)))
        || ["${", "$(", "{{", "#{", "%(", "%{", "<%", "&lt;", MASK].iter().any(|opening| value.contains(opening))
        || value.strip_prefix('$').is_some_and(is_variable)
        || (value.starts_with(['<', '{', '[']) && !is_random(value))
        || (value.starts_with('%') && value.len() < 8)
        || is_enclosed('%', '%')
        || is_enclosed('<', '>')
        || is_enclosed('{', '}')
        || (value.ends_with('}') && value.contains('{') && !is_random(value))
}

/// Returns whether `value` is in the modular crypt format, as `$2b$12$…` is.
fn is_password_hash(value: &str) -> bool {
    value.matches('$').count() >= 3 && is_random(value)
}

/// Returns whether `value` is a path or a URL. The detector for URLs masks their credentials.
fn is_location(value: &str) -> bool {
    const EXTENSIONS: &[&str] =
        &["pem", "key", "json", "txt", "crt", "pub", "yml", "yaml", "env", "ts", "tsx", "js", "py", "rs", "go", "md"];
    let first_component = value.split('/').nth(1).unwrap_or_default();
    let has_directory_name =
        first_component.len() >= 3 && first_component.bytes().skip(1).all(|it| it.is_ascii_lowercase());
    let is_base64 = || !has_directory_name && value.len() >= 20 && is_mixed_case_base64(value) && is_random(value);
    value.contains("://")
        || value.starts_with("arn:")
        || ["~/", "./", "../", "id_rsa", "id_ed25519"].iter().any(|prefix| value.starts_with(prefix))
        || (value.starts_with(['/', '~']) && value.contains('/') && !is_base64())
        || (value.ends_with('/') && !is_random(value))
        || value.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
}

/// Returns whether `value` is code: a member access, a call, a generic type, an operator or a regular expression.
fn is_expression(value: &str, syntax: Syntax) -> bool {
    if ["[^", ".*", ".+", "(?", "\\w", "\\s", "\\S", "\\d", "[A-Z", "[a-z", "[0-9"].iter().any(|it| value.contains(it))
    {
        return true;
    }
    let segments = || value.split(|character: char| !is_identifier_character(character));
    if segments().any(|segment| segment.len() >= 10 && is_random(segment)) {
        return false;
    }
    if value.starts_with([',', ')', ']', '}', '|', ';', '=', '>', '+', ':', '.', '?']) {
        return true;
    }
    if syntax == Syntax::Quoted {
        return value.starts_with("process.env") || value.starts_with("env(") || value.starts_with("env:");
    }
    let operand = value.trim_start_matches(['&', '*', '!', '(', '@', '-']);
    let (head, rest) = split_while(operand, is_identifier_character);
    if rest.is_empty() {
        return operand.len() < value.len()
            && syntax != Syntax::Data
            && !is_random(head)
            && !head.contains(char::is_numeric);
    }
    let member = ["?.", "!.", "::", "->", "."].iter().find_map(|operator| rest.strip_prefix(operator));
    let is_member_access =
        member.is_some_and(|member| member.starts_with(|it: char| it.is_alphabetic() || "_([#".contains(it)));
    // `DB_PASSWORD=john.doe1987` is data.
    let is_member_access =
        is_member_access && !(syntax == Syntax::Data && value.ends_with(|last: char| last.is_ascii_digit()));
    let is_call = rest.starts_with(['(', '[', '<', '{', '|']) || rest.starts_with("!(");
    let has_password_symbol = rest.contains(['@', '#', '%', '^', '~']) && !rest.contains(".#");
    (is_member_access || is_call) && !has_password_symbol
}

fn is_mixed_case_base64(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-".contains(&byte))
        && [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit]
            .iter()
            .all(|class| value.bytes().any(|byte| class(&byte)))
        && value.split(['-', '_', '/']).any(|segment| segment.len() >= 14)
}

/// Returns whether `value` is an Ethereum address, which is what `token` names in a smart contract.
fn is_blockchain_address(value: &str) -> bool {
    value.len() == 42 && value.starts_with("0x")
}
