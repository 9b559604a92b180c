//! Fitting text to terminal columns, of which CJK and emoji take two.

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// With `…` in place of an end that does not fit.
pub fn cut(text: &str, columns: usize) -> Cow<'_, str> {
    if text.width() <= columns { text.into() } else { shortened(text.graphemes(true), columns).concat().into() }
}

/// With `…` in place of a start that does not fit.
pub fn cut_start(text: &str, columns: usize) -> Cow<'_, str> {
    if text.width() <= columns {
        return text.into();
    }
    shortened(text.graphemes(true).rev(), columns).into_iter().rev().collect::<String>().into()
}

fn shortened<'a>(graphemes: impl Iterator<Item = &'a str>, columns: usize) -> Vec<&'a str> {
    let mut used = 0;
    let fitting = graphemes.take_while(|grapheme| {
        used += grapheme.width();
        used < columns
    });
    fitting.chain((columns > 0).then_some("…")).collect()
}

/// Exactly this wide.
pub fn fit(text: &str, columns: usize) -> String {
    let text = cut(text, columns);
    format!("{text}{}", " ".repeat(columns.saturating_sub(text.width())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_count_double_and_are_never_split() {
        assert_eq!([6, 5, 4, 0].map(|columns| fit("数据库", columns)), ["数据库", "数据…", "数… ", ""]);
    }
}
