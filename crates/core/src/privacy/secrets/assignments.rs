//! Finds the value that belongs to a secret's name, in configuration files, source code, markup and prose.

use std::ops::Range;

use super::literals::{Literal, is_identifier_character, parse_literal, parse_quoted, skip_line_number};
use super::names::{NameKind, classify_name, is_uppercase_name};
use super::values::{Syntax, is_secret, is_variable_name};
use super::words::is_listed;
use super::{
    ends_with_ignoring_case, get_range, protocols, skip_spaces, split_while, strip_prefix_ignoring_case, take_prefix,
    take_suffix,
};

const QUOTES: [char; 4] = ['"', '\'', '`', '\\'];
/// How far a name's value may lie from it, in a sentence or in a record of several lines.
const MAX_DISTANCE_BYTES: usize = 160;
/// How many comments and other fields may lie between the name and the value of a record.
const MAX_SKIPPED_LINES: usize = 4;
/// The ends of the names of functions that only convert a string literal.
const CONVERSIONS: &[&str] = &["::from(", "Secret::new(", "SecretString::new(", "SecretStr(", "Some(", "]byte("];

/// A name that may have a secret value, and the text around it.
struct Name<'a> {
    text: &'a str,
    kind: NameKind,
    before: &'a str,
    after: &'a str,
}

/// Appends the ranges of the secrets that are assigned to the name at `range` to `secrets`.
pub fn find_named_values(text: &str, range: Range<usize>, secrets: &mut Vec<Range<usize>>) {
    let (before, after) = (take_suffix(&text[..range.start], MAX_DISTANCE_BYTES), &text[range.end..]);
    let is_in_arn = before.ends_with(':') && before.contains(":secretsmanager:");
    if is_in_arn || after.starts_with(['.', '/', ';']) || after.starts_with("()") {
        return;
    }
    let Some(kind) = classify_name(&text[range.clone()], before) else { return };
    let name = Name { text: &text[range], kind, before, after };
    secrets.extend(name.find_value().map(|value| get_range(text, value)));
    if name.text.ends_with(['s', 'S']) {
        secrets.extend(name.find_list_values().map(|value| get_range(text, value)));
    }
}

/// Returns the range of the value in a record whose `name` is the session cookie at `range`, with its closing quote.
pub fn find_cookie_record_value(text: &str, range: Range<usize>) -> Option<Range<usize>> {
    let (before, after) = (take_suffix(&text[..range.start], MAX_DISTANCE_BYTES), &text[range.end..]);
    let name = Name { text: &text[range], kind: NameKind::Ambiguous, before, after };
    name.find_record_value(after).map(|value| get_range(text, value))
}

/// Returns the range of the secret that follows the word for "password" in another language.
pub fn find_translated_value(text: &str, range: Range<usize>) -> Option<Range<usize>> {
    let (before, after) = (take_suffix(&text[..range.start], MAX_DISTANCE_BYTES), &text[range.end..]);
    let name = Name { text: &text[range], kind: NameKind::Password, before, after };
    let rest = after.trim_start_matches(QUOTES).trim_start_matches(['*', ' ']);
    let copulas = [":", "：", "=", "是", "为", "為", "は", "는", "es ", "é ", "ist ", "is ", "to ", "—", "- "];
    let value = match copulas.iter().find_map(|copula| rest.strip_prefix(copula)) {
        Some(rest) => name.accept(parse_literal(rest.trim_start_matches([':', '：', '*', ' ']))?, Syntax::Prose),
        None => name.accept(parse_literal(rest)?, Syntax::Code),
    };
    value.map(|value| get_range(text, value))
}

impl<'a> Name<'a> {
    fn find_value(&self) -> Option<&'a str> {
        // The name may be quoted, a subscript, an array, or bold in Markdown.
        let rest = self.after.trim_start_matches(QUOTES);
        let rest = ["[]", "]", "**"].iter().find_map(|closing| rest.strip_prefix(closing)).unwrap_or(rest);
        // Vault numbers its keys, as in `Unseal Key 1: value`.
        let is_numbered = self.before.ends_with("Unseal ") || self.before.ends_with("Recovery ");
        let rest = if is_numbered { skip_spaces(rest).trim_start_matches(char::is_numeric) } else { rest };
        self.find_basic_auth_value()
            .or_else(|| self.find_set_password_value())
            .or_else(|| self.find_assigned_value(rest))
            .or_else(|| self.find_default_value(rest))
            .or_else(|| self.find_element_value(rest))
            .or_else(|| self.find_record_value(rest))
            .or_else(|| self.find_argument_value())
            .or_else(|| self.find_prose_value(rest))
    }

    fn accept(&self, literal: Literal<'a>, syntax: Syntax) -> Option<&'a str> {
        is_secret(literal.value, self.kind, syntax).then_some(literal.value)
    }

    /// Handles `names = ["value", "value"]`.
    fn find_list_values(&self) -> impl Iterator<Item = &'a str> {
        let operand = skip_spaces(self.after.trim_start_matches(QUOTES)).strip_prefix([':', '=']);
        let elements = operand.and_then(|operand| skip_spaces(operand).strip_prefix('['));
        let first = elements.and_then(|elements| parse_quoted(elements.trim_start()));
        std::iter::successors(first, |element| parse_quoted(element.rest.strip_prefix(',')?.trim_start()))
            .filter_map(|element| self.accept(element, Syntax::Code))
    }

    /// Handles `SET PASSWORD FOR user = 'value'`.
    fn find_set_password_value(&self) -> Option<&'a str> {
        if !ends_with_ignoring_case(self.before, "set ") {
            return None;
        }
        let statement = take_prefix(strip_prefix_ignoring_case(self.after, " for ")?, MAX_DISTANCE_BYTES);
        let operand = skip_spaces(statement.split_once(' ')?.1.strip_prefix('=')?);
        self.accept(parse_quoted(operand.strip_prefix("PASSWORD(").unwrap_or(operand))?, Syntax::Data)
    }

    /// Handles `name = value`, `name: value`, `name: Type = value` and their variants.
    fn find_assigned_value(&self, rest: &'a str) -> Option<&'a str> {
        let operators = ["===", "!==", "==", "!=", ":=", "?=", "=>", "=", ":-", "::", ":?", ":+", ":", "："];
        let spaced = skip_spaces(rest);
        let (operator, right) = operators.iter().find_map(|it| Some((*it, spaced.strip_prefix(it)?)))?;
        let right = right.strip_prefix("** ").unwrap_or(right);
        let operand = skip_spaces(right);
        let is_unspaced = spaced.len() == rest.len() && operand.len() == right.len();
        match operator {
            "::" | ":?" | ":+" => return None,
            "===" | "!==" | "==" | "!=" => return self.accept(parse_quoted(operand)?, Syntax::Prose),
            ":-" | ":" | ":=" if self.is_interpolated() => return self.accept(parse_literal(operand)?, Syntax::Data),
            _ => {}
        }
        if ends_with_ignoring_case(self.text, "authorization") {
            return protocols::parse_authorization(operand);
        }
        let Some(literal) = parse_literal(operand).filter(|it| !matches!(it.value, "|" | "|-" | ">" | ">-" | "("))
        else {
            return self.find_next_line_value(operand);
        };
        let is_variable = operator == "=" && is_unspaced && (self.is_variable() || self.is_libpq_parameter());
        if literal.is_quoted {
            // In `input("Password: ") + other("x")`, the quote closes the string that contains the name.
            if literal.rest.starts_with(is_identifier_character) {
                return None;
            }
            let is_data = is_variable || (ends_with_ignoring_case(self.text, "passphrase") && operator != "=>");
            let is_ternary_branch = self.before.trim_end_matches(QUOTES).ends_with("? ");
            let syntax = if is_data {
                Syntax::Data
            } else if is_ternary_branch {
                Syntax::Prose
            } else {
                Syntax::Quoted
            };
            return self.accept(literal, syntax);
        }
        // Neither an INI file nor a properties file indents its settings with spaces.
        let is_statement = operator == "="
            && !is_unspaced
            && ["  ", "self.", "this."].iter().any(|prefix| self.before.ends_with(prefix));
        let is_operand = (operator == "=" && !is_unspaced && !is_uppercase_name(self.text))
            || literal.rest.starts_with([',', ')'])
            || literal.rest.starts_with(" }");
        let syntax = if is_variable {
            // `?key=` is how many web APIs take their key.
            if self.text == "key" && self.is_api_url_parameter() {
                return is_secret(literal.value, NameKind::Ambiguous, Syntax::Data).then_some(literal.value);
            }
            Syntax::Data
        } else if (self.before.ends_with(" ? ") && rest.starts_with(" :"))
            || (is_operand && is_variable_name(literal.value))
        {
            Syntax::Code
        } else if literal.ends_line() && self.starts_line() && !is_statement {
            Syntax::Setting
        } else if literal.rest.starts_with(';')
            || (self.kind != NameKind::Password && literal.rest.starts_with([',', ')']))
        {
            Syntax::Code
        } else {
            Syntax::Prose
        };
        self.accept(literal, syntax)
            .or_else(|| self.find_wrapped_value(literal))
            .or_else(|| self.find_typed_value(operand).filter(|_| operator == ":"))
    }

    /// Handles `auth=("user", "value")` and `BasicAuth("user", "value")`.
    fn find_basic_auth_value(&self) -> Option<&'a str> {
        if !ends_with_ignoring_case(self.text, "auth") {
            return None;
        }
        let user = parse_quoted(self.after.trim_start_matches(['=', ' ']).strip_prefix('(')?)?;
        let password = parse_quoted(skip_spaces(user.rest.strip_prefix(',')?))?.value;
        is_secret(password, NameKind::Password, Syntax::Prose).then_some(password)
    }

    /// Handles a literal that is converted, as in `SecretStr("value")`.
    fn find_wrapped_value(&self, function: Literal<'a>) -> Option<&'a str> {
        if !function.value.ends_with('(') {
            return None;
        }
        let is_conversion = CONVERSIONS.iter().any(|it| function.value.ends_with(it))
            && !function.value.contains('.')
            && !function.value.starts_with("get");
        self.accept(parse_quoted(function.rest)?, if is_conversion { Syntax::Prose } else { Syntax::Code })
    }

    /// Handles the `Type = "value"` that follows the name of a typed constant.
    fn find_typed_value(&self, text: &'a str) -> Option<&'a str> {
        let is_type = |character: char| is_identifier_character(character) || " &'<>[]?|.:;".contains(character);
        let (type_name, _) = split_while(take_prefix(text, 40), is_type);
        let literal = parse_literal(skip_spaces(text[type_name.len()..].strip_prefix('=')?))?;
        if literal.is_quoted { self.accept(literal, Syntax::Quoted) } else { self.find_wrapped_value(literal) }
    }

    /// Handles a value that a formatter or a YAML block scalar puts on the next line.
    fn find_next_line_value(&self, text: &'a str) -> Option<&'a str> {
        let text = text.trim_start_matches(['|', '>', '-', '(', '\\', '\r']).strip_prefix('\n')?;
        let text = text.trim_start();
        let text = text.strip_prefix("```").and_then(|block| Some(block.split_once('\n')?.1)).unwrap_or(text);
        let literal = parse_literal(skip_line_number(text))?;
        let is_whole_line = literal.ends_line() || (literal.is_quoted && literal.rest.starts_with([';', ',']));
        if !is_whole_line || literal.value.trim_end_matches('=').contains('=') {
            return None;
        }
        self.accept(literal, Syntax::Code)
    }

    /// Handles `getenv("NAME", "value")`, `define('NAME', 'value')`, `env.NAME || "value"` and `setPassword("value")`.
    fn find_default_value(&self, rest: &'a str) -> Option<&'a str> {
        if let Some(arguments) = self.after.strip_prefix('(') {
            let is_setter = ["set", "with"].iter().any(|verb| strip_prefix_ignoring_case(self.text, verb).is_some());
            let is_builder_method = self.text == "password" && self.before.ends_with('.');
            let syntax = if is_setter {
                Syntax::Quoted
            } else if is_builder_method {
                Syntax::Prose
            } else {
                Syntax::Code
            };
            return self.accept(parse_quoted(arguments)?, syntax);
        }
        let is_constant = is_uppercase_name(self.text);
        if let Some(argument) = rest.strip_prefix(',') {
            // The name may be a selector, as in `page.fill("#password", "value")`.
            let call = self.before.trim_end_matches('#').trim_end_matches(QUOTES);
            if call.len() == self.before.len() || !call.trim_end().ends_with('(') {
                return None;
            }
            let argument = argument.trim_start();
            let literal = parse_quoted(argument.strip_prefix("default=").unwrap_or(argument))?;
            if ends_with_ignoring_case(self.text, "authorization") {
                return protocols::parse_authorization(literal.value);
            }
            return self.accept(literal, if is_constant { Syntax::Quoted } else { Syntax::Prose });
        }
        let rest = skip_spaces(rest.strip_prefix(')').unwrap_or(rest));
        let operators = ["||", "??", "?:", "or ", ".unwrap_or(", ".unwrap_or_else(|_|", ".orElse("];
        let is_ruby_fetch = self.before.trim_end_matches(QUOTES).ends_with("ENV.fetch(");
        let fallback = if is_ruby_fetch && let Some(block) = rest.strip_prefix('{') {
            block
        } else {
            operators.iter().find_map(|operator| rest.strip_prefix(operator))?
        };
        self.accept(parse_quoted(skip_spaces(fallback))?, if is_constant { Syntax::Quoted } else { Syntax::Prose })
    }

    /// Handles `<name>value</name>`, `<entry key="name">value</entry>` and the property lists of macOS.
    fn find_element_value(&self, rest: &'a str) -> Option<&'a str> {
        let content = match rest.strip_prefix("</key>") {
            Some(rest) => rest.trim_start().strip_prefix("<string>")?,
            None if self.is_tag_name() && rest.starts_with(' ') => {
                &rest[take_prefix(rest, MAX_DISTANCE_BYTES).find('>')? + 1..]
            }
            None if self.before.ends_with('/') => return None,
            None => rest.strip_prefix('>')?,
        };
        let content = take_prefix(content, super::literals::MAX_VALUE_BYTES);
        let (value, _) = match content.strip_prefix("<![CDATA[") {
            Some(data) => data.split_once("]]>")?,
            None => content.split_once('<').filter(|(_, closing_tag)| closing_tag.starts_with('/'))?,
        };
        // The content of `<label for="password">` is a caption.
        let syntax = if self.before.ends_with(QUOTES) { Syntax::Prose } else { Syntax::Quoted };
        Some(value.trim()).filter(|value| is_secret(value, self.kind, syntax))
    }

    /// Handles a record with the name in one field and the value in another, as in Kubernetes and Terraform.
    fn find_record_value(&self, rest: &'a str) -> Option<&'a str> {
        // The name may be the last component of a path, as in `/prod/db/password`.
        let mut before = self.before;
        if before.ends_with('/') {
            before =
                before.trim_end_matches(|character| is_identifier_character(character) || "/-".contains(character));
        }
        let field = before.trim_end_matches(QUOTES).trim_end_matches(' ');
        let syntax = if is_uppercase_name(self.text) { Syntax::Quoted } else { Syntax::Prose };
        if field.ends_with("variable") && skip_spaces(rest).starts_with('{') {
            let block = take_prefix(rest, 2 * MAX_DISTANCE_BYTES).split('}').next()?;
            return self.accept(parse_field(&rest[block.find("default ")?..], "default")?, Syntax::Quoted);
        }
        let field = field.strip_suffix([':', '=', '>'])?.trim_end_matches(' ').trim_end_matches(QUOTES);
        if !["name", "key"].iter().any(|expected| ends_with_ignoring_case(field, expected)) {
            return None;
        }
        let next = skip_to_next_field(rest.strip_prefix("</name>").unwrap_or(rest));
        let following = ["value", "ParameterValue"].iter().find_map(|field| parse_field(next, field));
        self.accept(following.or_else(|| parse_preceding_value(field))?, syntax)
    }

    /// Handles a value after a space: `--password value`, `ENV NAME value`, SQL, `.netrc` and table cells.
    fn find_argument_value(&self) -> Option<&'a str> {
        let argument = skip_spaces(self.after);
        if argument.len() == self.after.len() {
            return None;
        }
        if let Some(cell) = argument.strip_prefix("| ") {
            return self.accept(parse_literal(skip_spaces(cell))?, Syntax::Code);
        }
        let literal = parse_literal(argument.strip_prefix("--body ").unwrap_or(argument))?;
        let mut preceding_words = self.before.split_ascii_whitespace().rev();
        let previous = preceding_words.next().unwrap_or_default();
        let is_netrc =
            self.text == "password" && preceding_words.next() == Some("login") && self.before.contains("machine ");
        let is_directive = matches!(previous, "ENV" | "#define" | "setenv" | "setx") || self.text == "requirepass";
        let is_sql = self.text.eq_ignore_ascii_case("password")
            && argument.starts_with('\'')
            && (self.text == "PASSWORD" || is_listed(previous, &["with", "encrypted", "login"]));
        let is_option = self.text.starts_with('-');
        // As in Clojure's `{:password "value"}` and Gradle's `storePassword 'value'`.
        let is_property = self.kind == NameKind::Password
            && literal.is_quoted
            && (self.before.ends_with(':') || (literal.ends_line() && self.starts_line()));
        let syntax = if is_netrc || is_directive || is_sql || (is_option && literal.is_quoted) {
            Syntax::Data
        } else if is_option && (literal.ends_line() || literal.rest.starts_with(" -")) {
            Syntax::Setting
        } else if is_option
            || is_property
            || previous == "set"
            || (self.kind == NameKind::Password && !literal.is_quoted)
        {
            Syntax::Prose
        } else {
            Syntax::Code
        };
        if literal.value.starts_with('-') || (syntax != Syntax::Data && !is_prose_value(literal.value)) {
            return None;
        }
        // In Go, the type of a variable follows its name.
        self.accept(literal, syntax).or_else(|| self.find_typed_value(argument).filter(|_| literal.value == "string"))
    }

    /// Handles "the password is value" and "the API key for staging is: value".
    fn find_prose_value(&self, rest: &'a str) -> Option<&'a str> {
        const COPULAS: &[&str] = &["is", "was", "to", "ist", "est", "lautet"];
        const PREPOSITIONS: &[&str] = &["for", "of", "on", "to", "in", "has", "should", "will"];
        let sentence = take_prefix(rest.strip_prefix(' ')?, MAX_DISTANCE_BYTES);
        for (index, word) in sentence.split(' ').take(6).enumerate() {
            let bare_word = word.trim_end_matches(':');
            let is_copula = is_listed(bare_word, COPULAS) || (index > 0 && (word.ends_with(':') || word == "be"));
            if word.contains('\n')
                || word.ends_with(['.', ','])
                || (index == 0 && !is_copula && !is_listed(word, PREPOSITIONS))
            {
                return None;
            }
            if !is_copula {
                continue;
            }
            let operand = skip_spaces(&rest[get_range(rest, word).end..]);
            let operand = ["now ", "still ", "**"].iter().find_map(|it| operand.strip_prefix(it)).unwrap_or(operand);
            let Some(literal) = parse_literal(operand) else { return self.find_next_line_value(operand) };
            let syntax = match self.kind {
                NameKind::Password if literal.is_quoted && index == 0 && bare_word != "to" => Syntax::Setting,
                NameKind::Password => Syntax::Prose,
                _ => Syntax::Code,
            };
            if (literal.is_quoted || is_prose_value(literal.value))
                && let Some(value) = self.accept(literal, syntax)
            {
                return Some(value);
            }
        }
        None
    }

    /// Returns whether the name is that of an XML element, with or without a namespace.
    fn is_tag_name(&self) -> bool {
        let before =
            self.before.strip_suffix(':').map_or(self.before, |it| it.trim_end_matches(is_identifier_character));
        before.ends_with('<')
    }

    /// Returns whether the name is inside `${…}`, where a default value may follow it.
    fn is_interpolated(&self) -> bool {
        self.before.trim_end_matches(|character| is_identifier_character(character) || character == '.').ends_with("${")
    }

    /// Returns whether the name is that of an environment variable, an option or a parameter of a URL or a DSN.
    fn is_variable(&self) -> bool {
        is_uppercase_name(self.text) || self.text.starts_with('-') || self.before.ends_with(['?', '&', ';'])
    }

    /// Returns whether the name is in a connection string such as `host=db user=app password=value`.
    fn is_libpq_parameter(&self) -> bool {
        let Some(before) = self.before.strip_suffix(' ') else { return false };
        let parameter = before.rsplit([' ', '"', '\'', '\n']).next().unwrap_or_default();
        self.text == "password"
            && !parameter.ends_with(',')
            && ["host=", "port=", "user=", "dbname="].iter().any(|name| parameter.starts_with(name))
    }

    /// Returns whether the name is the first query parameter of a URL, or any of a URL that contains `api`.
    fn is_api_url_parameter(&self) -> bool {
        let url = self.before.rsplit(char::is_whitespace).next().unwrap_or_default();
        url.ends_with('?') || (url.ends_with('&') && url.contains("api"))
    }

    /// Returns whether only indentation, a line number, a list marker or a qualifier precedes the name on its line.
    fn starts_line(&self) -> bool {
        let mut before = self.before;
        if before.ends_with('.') {
            before = before.trim_end_matches(|character| is_identifier_character(character) || character == '.');
        }
        let before =
            before.trim_end_matches(|character: char| character.is_ascii_digit() || " \t-+#*→|".contains(character));
        before.is_empty() || before.ends_with('\n') || before.ends_with("\\n")
    }
}

/// Rejects what is punctuation or notation in a sentence, such as `(optional)`, `and/or` and `8-character`.
fn is_prose_value(value: &str) -> bool {
    (super::is_random(value) && !value.starts_with('('))
        || (value.starts_with(|character: char| character.is_ascii_alphabetic())
            && !value.contains(['(', ')', '[', ']', '<', '>', '/', '=', ',', '*', '+', '|', ':']))
}

/// Parses `field: value`, `field=value` or `field>value` at the start of `text`.
fn parse_field<'a>(text: &'a str, field: &str) -> Option<Literal<'a>> {
    let rest = strip_prefix_ignoring_case(text, field)?.trim_start_matches(QUOTES);
    parse_literal(skip_spaces(skip_spaces(rest).strip_prefix([':', '=', '>'])?))
}

/// Parses the `value` field that directly precedes the `name` field at the end of `before`, in the same record.
fn parse_preceding_value(before: &str) -> Option<Literal<'_>> {
    let literal = parse_field(&before[before.rfind("value")?..], "value")?;
    let separator = literal.rest.trim_start_matches(|it: char| it.is_whitespace() || it == ',' || QUOTES.contains(&it));
    is_listed(separator, &["name", "key"]).then_some(literal)
}

/// Skips to the next field of a record, past comments and the `Type` field of an AWS parameter.
fn skip_to_next_field(mut text: &str) -> &str {
    for _ in 0..MAX_SKIPPED_LINES {
        text = text.trim_start_matches([',', ' ', '\t', '\r']);
        if text.starts_with('#') {
            text = split_while(take_prefix(text, 2 * MAX_DISTANCE_BYTES), |character| character != '\n').1;
        }
        if let Some(line) = ["\n", "\\n", "n "].iter().find_map(|line_break| text.strip_prefix(line_break)) {
            text = skip_line_number(line);
        }
        match parse_field(text.trim_start_matches(QUOTES), "type") {
            Some(field) => text = field.rest,
            None if text.starts_with('#') => {}
            None => break,
        }
    }
    text.trim_start_matches(QUOTES).trim_start_matches('<')
}
