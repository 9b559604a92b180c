//! What people type. No query is a syntax error: whatever is not a filter or a phrase is text.

use super::filter::Filter;
use crate::error::{Error, Result};
use crate::privacy;

/// Room for a pasted stack trace.
pub const QUERY_CHARACTERS: usize = 20_000;
const QUOTES: [char; 4] = ['"', '“', '”', '„'];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Query {
    /// Everything but the filters, with its phrases in place and without their quotes.
    pub text: String,
    /// The same as it was typed: the quotes in a pasted error message are part of it.
    pub as_typed: String,
    pub phrases: Vec<String>,
    pub filter: Filter,
}

impl Query {
    pub fn parse(typed: &str) -> Result<Self> {
        if typed.chars().nth(QUERY_CHARACTERS).is_some() {
            return Err(Error::QueryTooLong { limit: QUERY_CHARACTERS });
        }
        let mut query = Self::default();
        let (mut text, mut as_typed) = (Vec::new(), Vec::new());
        let mut rest = typed.trim();
        while !rest.is_empty() {
            let (word, after) = first_word(rest);
            let after = if let Some(after) = query.take_filter(rest) {
                after
            } else if let Some((phrase, after)) = quoted(rest) {
                query.phrases.extend((!phrase.trim().is_empty()).then(|| phrase.trim().to_owned()));
                text.push(phrase);
                as_typed.push(&rest[..rest.len() - after.len()]);
                after
            } else {
                text.push(word);
                as_typed.push(word);
                after
            };
            rest = after.trim_start();
        }
        Ok(Self { text: text.join(" ").trim().to_owned(), as_typed: as_typed.join(" "), ..query })
    }

    /// Returns whether the text contains a detectable secret or a word that could be a password.
    pub fn may_be_secret(&self) -> bool {
        !privacy::find_secrets(&self.text).is_empty() || self.text.split_whitespace().any(privacy::is_distinctive)
    }

    /// Returns whether the text contains a random string, such as a key. A commit hash counts too.
    pub fn has_random_word(&self) -> bool {
        let mut words = self.text.split_whitespace().map(|word| word.trim_end_matches(['…', '.', '*']));
        words.any(|word| privacy::is_distinctive(word) && privacy::is_random(word))
    }

    /// Returns what follows the filter, if the text starts with one.
    fn take_filter<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let (name, rest) = text.split_once(':')?;
        let values = match name.to_ascii_lowercase().as_str() {
            "agent" => &mut self.filter.agents,
            "dir" => &mut self.filter.dirs,
            "tag" => &mut self.filter.tags,
            "file" if !rest.starts_with("//") => &mut self.filter.files,
            "machine" => &mut self.filter.machines,
            "cmd" => &mut self.filter.commands,
            _ => return None,
        };
        let (value, after) = quoted(rest).unwrap_or_else(|| first_word(rest));
        (!value.is_empty()).then(|| values.push(value.to_owned()))?;
        Some(after)
    }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()))
}

fn quoted(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix(QUOTES)?.split_once(QUOTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_and_phrases_are_taken_out_of_the_text() {
        let query = Query::parse(r#"Agent:kiro flaky “connection refused” dir:"my shop" cmd:make"#).unwrap();
        assert_eq!(
            (query.text.as_str(), query.phrases),
            ("flaky connection refused", vec!["connection refused".to_owned()])
        );
        let (agents, dirs, commands) = (vec!["kiro".into()], vec!["my shop".into()], vec!["make".into()]);
        assert_eq!(query.filter, Filter { agents, dirs, commands, ..Filter::default() });
    }

    #[test]
    fn anything_else_is_text() {
        for typed in
            ["\"unbalanced", "a:b std::vec", "file:///etc/hosts", "dir: tag:", "(a OR -b) AND *", "5\" and 6\""]
        {
            assert_eq!(
                Query::parse(typed).unwrap(),
                Query { text: typed.into(), as_typed: typed.into(), ..Query::default() }
            );
        }
    }

    #[test]
    fn a_query_past_the_limit_is_refused() {
        assert!(Query::parse(&"字".repeat(QUERY_CHARACTERS)).is_ok());
        assert!(matches!(Query::parse(&"字".repeat(QUERY_CHARACTERS + 1)), Err(Error::QueryTooLong { .. })));
    }
}
