//! Telling what a person typed from what the client wrote in their name.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::read::tags::{self, element};

/// Tags that the client and editors put before or after a prompt.
const CONTEXT: [&str; 6] = [
    "system-reminder",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "local-command-caveat",
    "user-prompt-submit-hook",
];
const NOTICES: [&str; 3] = ["<local-command-", "[Request interrupted", "Stop hook feedback:"];
const SUMMARY: &str = "This session is being continued from a previous conversation";

/// What the text of a `user` record is.
pub enum UserText<'a> {
    Prompt(&'a str),
    /// A slash command or a skill, with its arguments.
    Command(String),
    /// A `!` command.
    Shell(&'a str),
    /// What a `!` command printed.
    ShellOutput(String),
    /// The report of a task that ran in the background.
    Report(&'a str),
    Summary,
    Notice,
}

pub fn classify(text: &str) -> UserText<'_> {
    let starts = |prefix: &&str| text.starts_with(prefix);
    let inside = |tag| element(text, tag).unwrap_or_default();
    let joined = |tags: [_; 2], separator| tags.map(inside).join(separator).trim().to_owned();
    if ["<command-name>", "<command-message>"].iter().any(starts) {
        UserText::Command(joined(["command-name", "command-args"], " "))
    } else if text.starts_with("<bash-input>") {
        UserText::Shell(inside("bash-input"))
    } else if ["<bash-stdout>", "<bash-stderr>"].iter().any(starts) {
        UserText::ShellOutput(joined(["bash-stdout", "bash-stderr"], "\n"))
    } else if text.starts_with("<task-notification>") {
        UserText::Report(element(text, "result").unwrap_or_else(|| inside("summary")))
    } else if text.starts_with(SUMMARY) {
        UserText::Summary
    } else if text.is_empty() || NOTICES.iter().any(starts) {
        UserText::Notice
    } else {
        UserText::Prompt(text)
    }
}

pub fn without_context(text: &str) -> &str {
    tags::trimmed(text, &CONTEXT)
}

/// A prompt with its long pastes as they were pasted.
pub fn unwrap_pastes(prompt: &str) -> Cow<'_, str> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"<pasted_content id=[^>\n]*>\n?|\n?</pasted_content[^>\n]*>").expect("a valid pattern")
    });
    if prompt.contains("<pasted_content id=") { TAG.replace_all(prompt, "") } else { prompt.into() }
}

/// A compaction's summary without the instructions around it, which are the same in every session.
pub fn summary(text: &str) -> &str {
    let text = text.strip_prefix(SUMMARY).map_or(text, |rest| rest.split_once('\n').map_or(rest, |(_, body)| body));
    let text = without_context(text);
    let text = text.strip_prefix("Summary:").unwrap_or(text);
    let endings = ["\nIf you need specific details from before compaction", "\nPlease continue the conversation from"];
    text[..endings.iter().filter_map(|ending| text.rfind(ending)).min().unwrap_or(text.len())].trim()
}
