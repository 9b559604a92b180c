//! Detects passwords in the short options of well-known programs, and in SQL statements.

use std::ops::Range;

use super::literals::{parse_literal, parse_quoted};
use super::names::NameKind;
use super::protocols::{accept_password, find_cookie_list_values};
use super::values::{Syntax, is_secret};
use super::{get_range, skip_spaces, strip_prefix_ignoring_case, take_prefix, take_suffix};

const MAX_COMMAND_BYTES: usize = 400;

/// Appends the secrets in the command whose program's name is at `program` to `secrets`.
pub fn find_command_secrets(text: &str, program: Range<usize>, secrets: &mut Vec<Range<usize>>) {
    let arguments = &text[program.end..];
    let secret = match text[program.clone()].trim() {
        "sudo -S" => find_piped_password(text, program.start),
        "ConvertTo-SecureString" => find_first_operand(text, arguments, NameKind::Password),
        "login" if text[..program.start].ends_with("vault") => find_first_operand(text, arguments, NameKind::Ambiguous),
        "mysql" if arguments.starts_with(['i', '_']) => super::calls::find_call_password(text, program.start),
        "curl" => {
            if let Some((_, cookies)) = take_command(&text[program.end - 1..]).split_once(" -b ") {
                find_cookie_list_values(text, cookies.trim_start_matches(['"', '\'', '\\']), secrets);
            }
            find_password_argument(text, program)
        }
        _ => find_password_argument(text, program),
    };
    secrets.extend(secret);
}

/// Returns the range of the first of `arguments` that is not an option, if it is a secret of this `kind`.
fn find_first_operand(text: &str, arguments: &str, kind: NameKind) -> Option<Range<usize>> {
    let operand = take_command(arguments).split(' ').find(|word| !word.is_empty() && !word.starts_with('-'))?;
    let literal = parse_literal(&text[get_range(text, operand).start..])?;
    let syntax = if literal.is_quoted { Syntax::Data } else { Syntax::Code };
    is_secret(literal.value, kind, syntax).then(|| get_range(text, literal.value))
}

/// Returns the range of the password that `echo` pipes into the command that contains the offset `position`.
pub fn find_piped_password(text: &str, position: usize) -> Option<Range<usize>> {
    let line = take_suffix(&text[..position], MAX_COMMAND_BYTES).rsplit('\n').next()?;
    let (producer, consumer) = line.rsplit_once('|')?;
    let (_, arguments) = producer.rsplit_once("echo ")?;
    let literal = parse_literal(arguments.strip_prefix("-n ").unwrap_or(arguments))?;
    if !literal.rest.trim().is_empty() || consumer.contains([';', '&']) {
        return None;
    }
    if text[position..].starts_with("chpasswd") {
        return accept_password(text, literal.value.split_once(':')?.1);
    }
    accept_password(text, literal.value)
}

/// Returns the range of the password in `htpasswd -b file user password`, whose arguments are at `start`.
pub fn find_htpasswd_password(text: &str, start: usize) -> Option<Range<usize>> {
    let words = take_command(&text[start..]).split_ascii_whitespace();
    let (options, operands): (Vec<_>, Vec<_>) = words.partition(|word| word.starts_with('-'));
    let has_flag = |flag: char| options.iter().any(|option| option.contains(flag));
    if !text[start..].starts_with(" -") || !has_flag('b') {
        return None;
    }
    // `-n` replaces the file, and `-C` takes a number.
    let index = 2 + usize::from(has_flag('C')) - usize::from(has_flag('n'));
    accept_password(text, parse_literal(operands.get(index)?)?.value)
}

/// Returns the range of the password among the arguments of the program whose name is at `program`.
fn find_password_argument(text: &str, program: Range<usize>) -> Option<Range<usize>> {
    let name = text[program.clone()].trim();
    let options: &[&str] = match name {
        "curl" => &[" -u", " --user ", " --user=", " --proxy-user "],
        "redis-cli" => &[" -a "],
        "sqlcmd" => &[" -P"],
        "zip"
            if text[..program.start]
                .trim_end_matches("un")
                .ends_with(|last: char| !last.is_whitespace() && !"\"'`(".contains(last)) =>
        {
            return None;
        }
        "mosquitto_" | "zip" => &[" -P "],
        "ldap" if text[program.end..].starts_with(' ') => return None,
        "ldap" => &[" -w "],
        "smbclient" => &[" -U", " --user="],
        "login" if !is_login_command(&text[..program.start]) => return None,
        "login" | "mongo" => &[" -p "],
        _ => &[" -p"],
    };
    let arguments = &text[program.start + text[program.clone()].trim_end().len()..];
    let command = take_command(arguments);
    if !command.trim_start_matches(char::is_alphabetic).starts_with(' ') {
        return None;
    }
    let option_end = options.iter().find_map(|option| Some(command.find(option)? + option.len()))?;
    let mut argument = &arguments[option_end..];
    // After `mysql -p`, a separate word is the name of the database.
    if !matches!(name, "mysql" | "mariadb") {
        argument = skip_spaces(argument);
    }
    let mut password = parse_literal(argument)?.value;
    if name == "curl" {
        password = password.split_once(':')?.1;
    } else if name == "smbclient" {
        password = password.split_once('%')?.1;
    }
    // `docker run --name mongo -p 27017:27017` and `mkdir mysql -pv` have no password.
    let is_port_mapping =
        password.contains(':') && password.bytes().all(|byte| byte.is_ascii_digit() || b":.".contains(&byte));
    let is_password =
        !is_port_mapping && !password.starts_with('-') && is_secret(password, NameKind::Password, Syntax::Data);
    is_password.then(|| get_range(text, password))
}

fn is_login_command(before: &str) -> bool {
    ["docker", "podman", "buildah", "skopeo", "registry", "oras", "az", "oc", "cf"]
        .iter()
        .any(|it| before.ends_with(it))
}

/// Returns the arguments up to the end of the shell command, across continuation lines.
fn take_command(arguments: &str) -> &str {
    let arguments = take_prefix(arguments, MAX_COMMAND_BYTES);
    let is_end = |&(offset, separator): &(usize, &str)| match separator {
        "\n" => !arguments[..offset].ends_with('\\'),
        "&" => arguments[offset..].starts_with("&&"),
        _ => true,
    };
    let end = arguments.match_indices(['\n', '|', ';', '&']).find(is_end).map(|(offset, _)| offset);
    &arguments[..end.unwrap_or(arguments.len())]
}

/// Returns the range of the password in the `[WITH plugin] BY 'password'` at `start`, which follows `IDENTIFIED `.
pub fn find_sql_password(text: &str, start: usize) -> Option<Range<usize>> {
    let mut rest = &text[start..];
    if let Some(plugin) = strip_prefix_ignoring_case(rest, "with ") {
        rest = skip_spaces(plugin.trim_start_matches(super::literals::is_identifier_character));
    }
    let operand = strip_prefix_ignoring_case(rest, "by ")?;
    // "identified by `name`" is an ordinary phrase.
    let is_statement = text[..start].ends_with("IDENTIFIED ") || operand.starts_with('\'');
    let password = parse_quoted(operand)?.value;
    (is_statement && is_secret(password, NameKind::Password, Syntax::Data)).then(|| get_range(text, password))
}
