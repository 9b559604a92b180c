//! The state, on the screen. Nothing here changes it.

use ratatui::Frame;
use ratatui::layout::{Margin, Rect, Size};
use ratatui::style::Color;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders};
use unicode_width::UnicodeWidthStr;

use super::field::{self, Field};
use super::state::{Page, State};
use super::text::Pager;
use super::theme;
use crate::output::width;

mod bars;
mod popups;
mod rows;

/// From this width on, the preview sits beside the list.
const WIDE: u16 = 116;
const WIDEST_LIST: u16 = 104;
/// A shorter list does without its column headings.
const LEAST_LINES_FOR_HEADINGS: u16 = 8;

/// Where everything goes.
pub struct Panes {
    header: Rect,
    headings: Rect,
    pub rows: Rect,
    /// Between the list and a preview beside it.
    divider: Rect,
    preview_title: Rect,
    pub preview: Rect,
    /// All between the header and the status line.
    pub page: Rect,
    status: Rect,
    footer: Rect,
}

impl Panes {
    pub fn of(size: Size) -> Self {
        let (header, rest) = top(size.into(), 1);
        let (body, bars) = top(rest, rest.height.saturating_sub(2));
        let (status, footer) = top(bars, 1);
        let (list, divider, beside) = if size.width >= WIDE {
            let width = (size.width / 2 + size.width / 20).min(WIDEST_LIST);
            let preview = Rect { x: width + 1, width: size.width - width - 1, ..body };
            (Rect { width, ..body }, Rect { x: width, width: 1, ..body }, preview)
        } else {
            let (list, below) = top(body, body.height.div_ceil(2).min(body.height.saturating_sub(4).max(1)));
            (list, Rect::default(), below)
        };
        let (headings, rows) = top(list, (list.height >= LEAST_LINES_FOR_HEADINGS).into());
        let (preview_title, preview) = top(beside, 1);
        let padded = |area: Rect| area.inner(Margin::new(1, 0));
        Self {
            header,
            headings,
            rows,
            divider,
            preview_title,
            preview: padded(preview),
            page: padded(body),
            status,
            footer,
        }
    }
}

/// So many lines of an area, and the rest.
fn top(area: Rect, lines: u16) -> (Rect, Rect) {
    let height = lines.min(area.height);
    (Rect { height, ..area }, Rect { y: area.y + height, height: area.height - height, ..area })
}

pub fn screen(frame: &mut Frame<'_>, state: &State) {
    // The first frame is the list, not an empty one a moment before it.
    if !state.list.has_answered && !state.is_slow {
        return;
    }
    let panes = Panes::of(frame.area().as_size());
    match state.pages.last() {
        None => list(frame, state, &panes),
        Some(Page::Help(pager)) => page(frame, "Help", Some(pager), &panes),
        Some(Page::Detail(detail)) => page(frame, &detail.session.name, Some(&detail.pager), &panes),
        Some(Page::Transcript) => {
            let pager = state.subject().filter(|session| state.reader.shows(session)).and(state.reader.pager());
            page(frame, state.subject().map_or("", |session| &session.name), pager, &panes);
        }
    }
    bars::status(frame, state, panes.status);
    bars::footer(frame, state, panes.footer);
    popups::notice(frame, state, panes.status);
    popups::prompt(frame, state, panes.page);
    if !state.setup.has_colour {
        frame.buffer_mut().content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
    }
}

fn list(frame: &mut Frame<'_>, state: &State, panes: &Panes) {
    bars::search_box(frame, state, panes.header);
    rows::draw(frame, state, panes.headings, panes.rows);
    let Some(session) = state.subject() else { return };
    frame.render_widget(Block::new().borders(Borders::LEFT).border_style(theme::DIM), panes.divider);
    // The text before stays for a moment, which is calmer than an empty pane between the two.
    let pager = state.reader.pager().filter(|_| !state.is_slow || state.reader.shows(session));
    bars::title(frame, &session.name, pager, panes.preview_title, panes.preview);
    text(frame, pager, panes.preview, state.is_slow);
}

fn page(frame: &mut Frame<'_>, name: &str, pager: Option<&Pager>, panes: &Panes) {
    bars::title(frame, name, pager, panes.header, panes.page);
    text(frame, pager, panes.page, true);
}

fn text(frame: &mut Frame<'_>, pager: Option<&Pager>, area: Rect, is_slow: bool) {
    match pager {
        Some(pager) => lines(frame, pager.lines(area.as_size()), area),
        None => lines(frame, is_slow.then(|| Line::styled("Reading…", theme::DIM)), area),
    }
}

fn lines<'a>(frame: &mut Frame<'_>, lines: impl IntoIterator<Item = Line<'a>>, area: Rect) {
    for (line, row) in lines.into_iter().zip(area.rows()) {
        frame.buffer_mut().set_line(row.x, row.y, &line, row.width);
    }
}

/// Cut with `…` where they are too wide.
fn cut<'a>(spans: impl IntoIterator<Item = Span<'a>>, columns: usize) -> Line<'a> {
    let mut line = Line::from_iter(spans);
    if line.width() > columns {
        let (mut fitting, mut room) = (0, columns);
        while line.spans[fitting].width() < room {
            room -= line.spans[fitting].width();
            fitting += 1;
        }
        line.spans.truncate(fitting + 1);
        let last = &mut line.spans[fitting];
        last.content = width::cut(&format!("{}…", last.content), room).into_owned().into();
    }
    line
}

/// Scrolled so that the cursor is in view.
fn typed(frame: &mut Frame<'_>, field: &Field, has_cursor: bool, area: Rect) {
    let (before, after) = field::at_cursor(field);
    let before = width::cut_start(before, area.width.saturating_sub(1).into());
    lines(frame, [Line::raw(format!("{before}{after}"))], area);
    if has_cursor {
        frame.set_cursor_position((area.x + before.width() as u16, area.y));
    }
}
