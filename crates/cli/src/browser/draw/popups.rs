//! What lies over the page: a notice, or a prompt.

use ratatui::Frame;
use ratatui::layout::{Rect, Size};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Borders, Clear, Padding};

use super::{cut, lines, typed};
use crate::browser::prompt::Kind;
use crate::browser::state::State;
use crate::browser::text::{Document, Look, Pager};
use crate::browser::theme;
use crate::output::safe;

const WIDEST_PROMPT: u16 = 72;
/// A prompt's border and padding, across and down.
const FRAME: Size = Size::new(4, 2);

/// It grows upwards from the status line, so that all of a long command shows.
pub fn notice(frame: &mut Frame<'_>, state: &State, status: Rect) {
    let Some(notice) = &state.notice else { return };
    let style = if notice.is_error { theme::ERROR } else { theme::BOLD };
    let text = wrapped(&notice.text, style, Size::new(status.width.saturating_sub(2), status.y.saturating_sub(1)));
    let height = status.y.min(text.len() as u16 + 1);
    let area = Rect { y: status.y - height, height, ..status };
    let block = Block::new().borders(Borders::TOP).border_style(theme::DIM).padding(Padding::horizontal(1));
    let inner = cover(frame, &block, area);
    lines(frame, text, inner);
}

pub fn prompt(frame: &mut Frame<'_>, state: &State, page: Rect) {
    let Some(prompt) = &state.prompt else { return };
    let width = page.width.min(WIDEST_PROMPT);
    let room = Size::new(width.saturating_sub(FRAME.width), page.height.saturating_sub(FRAME.height));
    let text = match &prompt.kind {
        Kind::Text { .. } => vec![Line::default()],
        Kind::Confirm { question, .. } => wrapped(question, theme::PLAIN, room),
        Kind::Choice { options, selected, .. } => {
            let on_view = options.iter().enumerate().skip((selected + 1).saturating_sub(room.height.into()));
            let line = |(number, option): (usize, &String)| {
                let style = if number == *selected { theme::SELECTED } else { theme::PLAIN };
                cut([Span::styled(safe::line(option).into_owned(), style)], room.width.into())
            };
            on_view.take(room.height.into()).map(line).collect()
        }
    };
    let height = page.height.min(text.len() as u16 + FRAME.height);
    let area = Rect::new(page.x + (page.width - width) / 2, page.y + (page.height - height) / 3, width, height);
    let title = Span::styled(format!(" {} ", safe::line(&prompt.title)), theme::BOLD);
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(theme::ACCENT);
    let inner = cover(frame, &block.title(title).padding(Padding::horizontal(1)), area);
    match &prompt.kind {
        Kind::Text { field, .. } => typed(frame, field, true, inner),
        _ => lines(frame, text, inner),
    }
}

fn wrapped(text: &str, style: Style, size: Size) -> Vec<Line<'static>> {
    let mut document = Document::default();
    document.add(&Look::of(style), text);
    Pager::new(document).lines(size)
}

/// Returns the area within the block.
fn cover(frame: &mut Frame<'_>, block: &Block<'_>, area: Rect) -> Rect {
    // Whole lines, or half of a wide character could stick into it.
    frame.render_widget(Clear, Rect { x: 0, width: frame.area().width, ..area });
    frame.render_widget(block, area);
    block.inner(area)
}
