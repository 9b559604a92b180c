//! Finding text just as it was typed, but for case, accents and spacing.

use std::ops::Range;

use memchr::memmem::Finder;

use super::fold::{fold_char, is_spaced_letter};

#[derive(Debug, Clone)]
pub struct Literal {
    finder: Finder<'static>,
    starts_a_word: bool,
    ends_a_word: bool,
}

impl Literal {
    /// Matches whole words only: `c++` is not in `abc++`. `None` if there is nothing to look for.
    pub fn new(typed: &str) -> Option<Self> {
        let plain = plain(typed.trim());
        Some(Self {
            starts_a_word: is_spaced_letter(plain.chars().next()?),
            ends_a_word: plain.ends_with(is_spaced_letter),
            finder: Finder::new(&plain).into_owned(),
        })
    }

    /// Also matches inside a longer word.
    pub fn anywhere(self) -> Self {
        Self { starts_a_word: false, ends_a_word: false, ..self }
    }

    /// Folded, as it is looked for.
    pub fn bytes(&self) -> &[u8] {
        self.finder.needle()
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.starts(&plain(text)).next().is_some()
    }

    /// Where it stands in the text, in bytes.
    pub fn spans(&self, text: &str) -> Vec<Range<usize>> {
        let plain = plain(text);
        let length = self.finder.needle().len();
        let mut edges = self.starts(&plain).flat_map(|start| [start + 1, start + length]).peekable();
        if edges.peek().is_none() {
            return Vec::new();
        }
        // Walk the text again to learn which of its characters gave the first and the last byte of each match.
        let (mut spans, mut start, mut written) = (Vec::new(), None, 0);
        simplify(text, |source, character| {
            written += character.len_utf8();
            while edges.next_if(|&edge| edge <= written).is_some() {
                match start.take() {
                    None => start = Some(source.start),
                    Some(start) => spans.push(start..source.end),
                }
            }
        });
        spans
    }

    fn starts<'a>(&'a self, plain: &'a str) -> impl Iterator<Item = usize> + 'a {
        self.finder.find_iter(plain.as_bytes()).filter(|&start| {
            let runs_on = self.ends_a_word && plain[start + self.finder.needle().len()..].starts_with(is_spaced_letter);
            !(runs_on || (self.starts_a_word && plain[..start].ends_with(is_spaced_letter)))
        })
    }
}

fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    simplify(text, |_, character| plain.push(character));
    plain
}

/// Folds, and makes one space of each run of white space. `emit` also gets the source of each character.
fn simplify(text: &str, mut emit: impl FnMut(Range<usize>, char)) {
    let mut after_space = false;
    for (at, character) in text.char_indices() {
        let source = at..at + character.len_utf8();
        let is_space = character.is_whitespace();
        if !is_space {
            fold_char(character, |folded| emit(source.clone(), folded));
        } else if !after_space {
            emit(source, ' ');
        }
        after_space = is_space;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found<'a>(typed: &str, text: &'a str) -> Vec<&'a str> {
        Literal::new(typed).unwrap().spans(text).into_iter().map(|span| &text[span]).collect()
    }

    #[test]
    fn case_accents_and_spacing_do_not_matter() {
        assert_eq!(found("cafe menu", "ß the CAFÉ \n menu, cafe menu"), ["CAFÉ \n menu", "cafe menu"]);
    }

    #[test]
    fn words_match_whole_except_where_a_script_has_no_spaces() {
        assert_eq!(found("c++", "abc++ C++17"), ["C++"]);
        assert_eq!(found("api", "请检查API连接 rapid"), ["API"]);
        assert_eq!(found("据库", "数据库连接"), ["据库"]);
        assert_eq!(found("!", "a!!"), ["!", "!"]);
    }
}
