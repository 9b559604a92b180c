//! Text as a row of small blocks, so that a screenful costs the same in a chat of any size.

use std::cmp::Reverse;
use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use rethread_core::search::{Highlighter, Snippet};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::browser::theme;
use crate::output::{safe, width};

/// A longer text is cut into blocks of at most this size.
const BLOCK_BYTES: usize = 4096;
const TAB: &str = "    ";

/// How a block is set.
#[derive(Clone, Default)]
pub struct Look {
    pub style: Style,
    /// The margin of its first row, and that of the others. They are equally wide.
    pub lead: String,
    pub hang: String,
    /// Dim, without one.
    pub margin_style: Option<Style>,
    /// It is cut to one row, and not searched.
    pub is_label: bool,
}

impl Look {
    pub fn of(style: Style) -> Self {
        Self { style, ..Self::default() }
    }

    /// With a margin on every row.
    pub fn within(self, margin: &str) -> Self {
        Self { lead: margin.to_owned(), hang: margin.to_owned(), ..self }
    }

    /// With a margin on the first row, and the others indented as far.
    pub fn after(self, lead: &str) -> Self {
        Self { lead: lead.to_owned(), hang: " ".repeat(lead.width()), ..self }
    }

    pub fn label(self) -> Self {
        Self { is_label: true, ..self }
    }
}

/// Text that is safe to print, with the styles of its parts.
#[derive(Default)]
pub struct Styled {
    text: String,
    styles: Vec<(Range<usize>, Style)>,
}

impl Styled {
    pub fn push(&mut self, text: &str, style: Style) {
        let start = self.text.len();
        self.text += &safe::text(text).replace('\t', TAB);
        self.styles.extend((style != theme::PLAIN).then_some((start..self.text.len(), style)));
    }

    pub fn append(&mut self, other: Self) {
        let shift = self.text.len();
        self.text += &other.text;
        self.styles.extend(other.styles.into_iter().map(|(span, style)| (span.start + shift..span.end + shift, style)));
    }

    pub fn width(&self) -> usize {
        self.text.width()
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    fn part(&self, part: Range<usize>) -> Self {
        let within = |at: usize| at.clamp(part.start, part.end) - part.start;
        let styles = self.styles.iter().map(|(span, style)| (within(span.start)..within(span.end), *style));
        Self { styles: styles.filter(|(span, _)| !span.is_empty()).collect(), text: self.text[part].to_owned() }
    }
}

struct Block {
    content: Styled,
    look: Look,
}

/// A spot in a document, which stays the same at any width.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub block: usize,
    pub byte: usize,
}

pub struct Match {
    pub start: Spot,
    end: usize,
}

/// A turn, or another part with a heading.
pub struct Section {
    pub block: usize,
    pub turn: Option<u32>,
}

/// One line on the screen.
#[derive(Clone, Copy)]
pub struct Row {
    pub start: Spot,
    end: usize,
}

#[derive(Default)]
pub struct Document {
    blocks: Vec<Block>,
    pub sections: Vec<Section>,
    pub matches: Vec<Match>,
    searched_blocks: usize,
}

impl Document {
    pub fn add(&mut self, look: &Look, text: &str) {
        let mut content = Styled::default();
        content.push(text.trim_matches(['\n', '\r']), theme::PLAIN);
        self.add_styled(look, &content);
    }

    pub fn add_styled(&mut self, look: &Look, content: &Styled) {
        let (mut look, mut start) = (look.clone(), 0);
        let text = content.text.trim_end();
        while start < text.len() {
            let end = start + block_length(&text[start..]);
            self.blocks.push(Block { content: content.part(start..end), look: look.clone() });
            look.lead.clone_from(&look.hang);
            start = if look.is_label { text.len() } else { end + usize::from(text[end..].starts_with('\n')) };
        }
    }

    /// An empty line, unless there is one.
    pub fn gap(&mut self) {
        if self.blocks.last().is_some_and(|block| !block.content.is_empty()) {
            self.blocks.push(Block { content: Styled::default(), look: Look::default() });
        }
    }

    pub fn heading(&mut self, title: &str, turn: Option<u32>) {
        self.gap();
        self.sections.push(Section { block: self.blocks.len(), turn });
        self.add(&Look::of(theme::ACCENT).label(), &format!("── {title} ──"));
    }

    /// Finds the matches in what was added since the last call. Those of words in a row count as one.
    pub fn search(&mut self, highlighter: &mut Highlighter, is_stale: &dyn Fn() -> bool) {
        let new = self.blocks.iter().enumerate().skip(std::mem::replace(&mut self.searched_blocks, self.blocks.len()));
        for (number, block) in new.filter(|(_, block)| !block.look.is_label).take_while(|_| !is_stale()) {
            let text = &block.content.text;
            let mut spans = highlighter.matches(text);
            spans.dedup_by(|next, kept| (&text[kept.end..next.start] == " ").then(|| kept.end = next.end).is_some());
            let found = |span: Range<usize>| Match { start: Spot { block: number, byte: span.start }, end: span.end };
            self.matches.extend(spans.into_iter().map(found));
        }
    }

    /// The match that a search hit's snippet shows first: the one around which most of its words stand in order.
    pub fn match_like(&self, snippet: &Snippet, turn: Option<u32>) -> Option<usize> {
        let (before, after) = snippet.text.split_at(snippet.matches.first().map_or(0, |span| span.start));
        let likeness = |Spot { block, byte }| {
            let (left, right) = self.blocks[block].content.text.split_at(byte);
            let ahead = words(right).zip(words(after)).take_while(|(one, other)| one == other).count();
            let behind = words(left).rev().zip(words(before).rev()).take_while(|(one, other)| one == other).count();
            (self.turn_of(block) == turn, ahead + behind)
        };
        (0..self.matches.len()).min_by_key(|&number| Reverse(likeness(self.matches[number].start)))
    }

    fn matches_in(&self, block: usize) -> Range<usize> {
        let before = |block| self.matches.partition_point(|found| found.start.block < block);
        before(block)..before(block + 1)
    }

    /// The position, among the sections, of the one that a block is in.
    pub fn section_of(&self, block: usize) -> Option<usize> {
        self.sections.partition_point(|section| section.block <= block).checked_sub(1)
    }

    pub fn turn_of(&self, block: usize) -> Option<u32> {
        self.sections[self.section_of(block)?].turn
    }

    pub fn end(&self) -> Spot {
        Spot { block: self.blocks.len(), byte: 0 }
    }

    /// The row that holds a spot, and those after it.
    pub fn rows_from(&self, spot: Spot, columns: u16) -> impl Iterator<Item = Row> {
        let first = self.rows_up_to(spot, columns).next().map_or(spot, |row| row.start);
        let rows = (first.block..self.blocks.len()).flat_map(move |block| self.rows_of(block, columns));
        rows.skip_while(move |row| row.start < first)
    }

    /// The row that holds a spot, and those before it, going up.
    pub fn rows_up_to(&self, spot: Spot, columns: u16) -> impl Iterator<Item = Row> {
        let blocks = (0..self.blocks.len().min(spot.block + 1)).rev();
        blocks.flat_map(move |block| self.rows_of(block, columns).rev()).skip_while(move |row| row.start > spot)
    }

    fn rows_of(&self, block: usize, columns: u16) -> impl DoubleEndedIterator<Item = Row> + use<> {
        let Block { content, look } = &self.blocks[block];
        let room = if look.is_label { usize::MAX } else { look.room(columns) };
        wrap(&content.text, room)
            .into_iter()
            .map(move |row| Row { start: Spot { block, byte: row.start }, end: row.end })
    }

    pub fn line(&self, row: Row, columns: u16, current_match: Option<usize>) -> Line<'static> {
        let Block { content, look } = &self.blocks[row.start.block];
        let margin = if row.start.byte == 0 { &look.lead } else { &look.hang };
        let margin = Span::styled(margin.clone(), look.margin_style.unwrap_or(theme::DIM));
        let part = row.start.byte..row.end;
        if look.is_label {
            let text = width::cut(&content.text[part], look.room(columns)).into_owned();
            return Line::from(vec![margin, Span::styled(text, look.style)]);
        }
        let matches = self.matches_in(row.start.block).map(|number| {
            let style = if current_match == Some(number) { theme::CURRENT_MATCH } else { theme::MATCH };
            (self.matches[number].start.byte..self.matches[number].end, style)
        });
        let layers = content.styles.iter().cloned().chain(matches);
        let layers: Vec<_> = layers.filter(|(span, _)| span.start < part.end && span.end > part.start).collect();
        [margin].into_iter().chain(super::spans(&content.text, part, look.style, &layers)).collect()
    }
}

impl Look {
    fn room(&self, columns: u16) -> usize {
        usize::from(columns).saturating_sub(self.hang.width()).max(2)
    }
}

/// Without the signs, which Markdown may have taken away.
fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|sign: char| !sign.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// A block ends with a line, else between words, so that a match is seldom cut in two.
fn block_length(text: &str) -> usize {
    if text.len() <= BLOCK_BYTES {
        return text.len();
    }
    let most = &text[..text.floor_char_boundary(BLOCK_BYTES)];
    let after_word =
        || most.rfind(' ').or_else(|| most.rfind(|sign: char| sign.is_ascii_punctuation())).map(|at| at + 1);
    most.rfind('\n').filter(|&at| at > 0).or_else(after_word).unwrap_or(most.len())
}

/// Breaks after a space, or beside a wide character. A word that is longer than a row is broken anywhere.
fn wrap(text: &str, columns: usize) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    // Where the row starts, the columns that it has used, and the last place to break with the columns up to there.
    let (mut start, mut used, mut gap) = (0, 0, None);
    for (at, grapheme) in text.grapheme_indices(true) {
        let (next, wide) = (at + grapheme.len(), grapheme.width());
        if grapheme == "\n" {
            rows.push(start..at);
            (start, used, gap) = (next, 0, None);
            continue;
        }
        while used + wide > columns && used > 0 && (grapheme != " " || used > columns) {
            let (end, taken) = gap.take().filter(|_| wide < 2).unwrap_or((at, used));
            rows.push(start..end);
            (start, used) = (end, used - taken);
        }
        used += wide;
        if grapheme == " " || wide > 1 {
            gap = Some((next, used));
        }
    }
    rows.push(start..text.len());
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(text: &str, columns: usize) -> Vec<&str> {
        wrap(text, columns).into_iter().map(|row| text[row].trim_end()).collect()
    }

    #[test]
    fn rows_break_between_words_and_wide_characters() {
        assert_eq!(wrapped("one two three\n\n  four", 7), ["one two", "three", "", "  four"]);
        assert_eq!(wrapped("a abcdefghij", 4), ["a", "abcd", "efgh", "ij"]);
        assert_eq!(wrapped("ab 数据库👩‍💻连", 5), ["ab 数", "据库", "👩‍💻连"]);
    }

    #[test]
    fn a_huge_line_becomes_small_blocks_and_loses_nothing() {
        for text in ["word ".repeat(5000) + "end", "字".repeat(5000), "x".repeat(20_000)] {
            let mut document = Document::default();
            document.add(&Look::default(), &text);
            assert!(document.blocks.iter().all(|block| block.content.text.len() <= BLOCK_BYTES));
            assert_eq!(document.blocks.iter().map(|block| block.content.text.as_str()).collect::<String>(), text);
        }
    }
}
