//! A window on a document.

use ratatui::layout::Size;
use ratatui::text::Line;

use super::document::{Document, Spot};

#[derive(Debug, Clone, Copy)]
pub enum Motion {
    Lines(isize),
    Pages(isize),
    Top,
    Bottom,
}

pub struct Pager {
    document: Document,
    /// Where the user has scrolled to. Until then, the current match is kept in view at any size.
    top: Option<Spot>,
    current_match: Option<usize>,
}

impl Pager {
    pub fn new(document: Document) -> Self {
        Self::at_match(document, None)
    }

    pub fn at_match(document: Document, current_match: Option<usize>) -> Self {
        Self { document, top: None, current_match }
    }

    /// For another version of the same text: a longer one, or one with its tool calls unfolded.
    pub fn keep_place_of(&mut self, earlier: &Self) {
        if self.document.matches.len() == earlier.document.matches.len() {
            self.current_match = earlier.current_match;
        }
        self.top = earlier.top.map(|top| {
            let Some(section) = earlier.document.section_of(top.block) else { return top };
            let blocks = |document: &Document| {
                let start = |section: usize| document.sections.get(section).map_or(document.end().block, |it| it.block);
                (start(section), start(section + 1), section + 1 == document.sections.len())
            };
            let ((start, end, was_last), (new_start, new_end, _)) = (blocks(&earlier.document), blocks(&self.document));
            let is_same = (start, end) == (new_start, new_end) || (was_last && start == new_start && end <= new_end);
            if is_same { top } else { Spot { block: new_start, byte: 0 } }
        });
    }

    pub fn scroll(&mut self, motion: Motion, size: Size) {
        let top = self.top(size);
        let page = isize::from(size.height.saturating_sub(1).max(1).cast_signed());
        self.top = Some(match motion {
            Motion::Lines(lines) => self.moved(top, lines, size),
            Motion::Pages(pages) => self.moved(top, pages * page, size),
            Motion::Top => Spot::default(),
            Motion::Bottom => self.last_top(size),
        });
    }

    /// After the last match comes the first.
    pub fn step_match(&mut self, step: isize) {
        if let Some(current) = &mut self.current_match {
            *current = (current.cast_signed() + step).rem_euclid(self.document.matches.len().cast_signed()) as usize;
            self.top = None;
        }
    }

    /// The current match's number, from 1, and how many there are.
    pub fn match_count(&self) -> Option<(usize, usize)> {
        self.current_match.map(|current| (current + 1, self.document.matches.len()))
    }

    /// The turn of the current match, or the one that was scrolled to.
    pub fn turn(&self, size: Size) -> Option<u32> {
        let followed = self.current_spot().filter(|_| self.top.is_none());
        self.document.turn_of(followed.unwrap_or_else(|| self.top(size)).block)
    }

    pub fn has_more_below(&self, size: Size) -> bool {
        self.top(size) < self.last_top(size)
    }

    pub fn lines(&self, size: Size) -> Vec<Line<'static>> {
        let rows = self.document.rows_from(self.top(size), size.width).take(size.height.into());
        rows.map(|row| self.document.line(row, size.width, self.current_match)).collect()
    }

    fn current_spot(&self) -> Option<Spot> {
        self.current_match.map(|current| self.document.matches[current].start)
    }

    fn top(&self, size: Size) -> Spot {
        let above_match =
            || Some(self.moved(self.current_spot()?, -isize::from((size.height / 3).cast_signed()), size));
        self.top.or_else(above_match).unwrap_or_default().min(self.last_top(size))
    }

    fn last_top(&self, size: Size) -> Spot {
        self.moved(self.document.end(), (1 - isize::from(size.height.cast_signed())).min(0), size)
    }

    fn moved(&self, from: Spot, lines: isize, size: Size) -> Spot {
        let count = lines.unsigned_abs() + 1;
        let row = match lines {
            ..=0 => self.document.rows_up_to(from, size.width).take(count).last(),
            _ => self.document.rows_from(from, size.width).take(count).last(),
        };
        row.map_or(from, |row| row.start)
    }
}
