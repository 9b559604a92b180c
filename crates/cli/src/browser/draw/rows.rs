//! The rows of the list.

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Wrap};
use rethread_core::listing::Listed;
use rethread_core::search::{Hit, Matched};
use unicode_width::UnicodeWidthStr;

use super::{cut, lines};
use crate::browser::rows::Mode;
use crate::browser::state::State;
use crate::browser::{marks, text, theme};
use crate::output::{facts, safe, table, width};

const MARKS: usize = 2;
const AGENT: usize = 8;
const AGE: usize = 4;
const TURNS: usize = 5;
const WIDEST_PROJECT: usize = 20;
/// The widths from which the list has these columns.
const WITH_PROJECT: usize = 48;
const WITH_TURNS: usize = 60;
const SNIPPET_INDENT: usize = 5;

/// The widths that depend on the window. One of 0 is left out.
struct Columns {
    name: usize,
    project: usize,
    turns: usize,
}

impl Columns {
    fn of(width: usize) -> Self {
        let project = if width >= WITH_PROJECT { (width / 6).min(WIDEST_PROJECT) } else { 0 };
        let turns = if width >= WITH_TURNS { TURNS } else { 0 };
        let others: usize =
            [MARKS, AGENT, project, AGE, turns].iter().filter(|width| **width > 0).map(|width| width + 1).sum();
        Self { name: width.saturating_sub(others + 1), project, turns }
    }

    /// The cells are those of marks, agent, name, project, age and turns.
    fn line<'a>(&self, cells: [Vec<Span<'a>>; 6]) -> Line<'a> {
        let widths = [MARKS, AGENT, self.name, self.project, AGE, self.turns];
        let mut line = Line::default();
        for (cell, width) in cells.into_iter().zip(widths).filter(|(_, width)| *width > 0) {
            let cell = cut(cell, width);
            let padding = " ".repeat(width.saturating_sub(cell.width()) + 1);
            line.extend(cell.spans.into_iter().chain([padding.into()]));
        }
        line
    }
}

pub fn draw(frame: &mut Frame<'_>, state: &State, headings: Rect, area: Rect) {
    let (list, columns) = (&state.list, Columns::of(area.width.into()));
    if list.rows.hits.is_empty() {
        let why = Paragraph::new(why_empty(state)).style(theme::DIM).wrap(Wrap { trim: true });
        return frame.render_widget(why, area.inner(Margin::new(1, 0)));
    }
    let titles = ["", "AGENT", "NAME", "PROJECT", " AGE", "TURNS"].map(|title| vec![Span::styled(title, theme::DIM)]);
    lines(frame, [columns.line(titles)], headings);
    let on_view = list.rows.hits.iter().enumerate().skip(list.offset).take(state.rows_on_view());
    for ((position, hit), line) in on_view.zip(area.rows().step_by(state.lines_per_row())) {
        let snippet = (state.lines_per_row() > 1).then(|| snippet(hit, line.width.into()));
        lines(frame, [row(&hit.session, state, &columns)].into_iter().chain(snippet), Rect { height: 2, ..line });
        if position == list.position {
            frame.buffer_mut().set_style(line, theme::SELECTED);
        }
    }
}

fn why_empty(state: &State) -> &'static str {
    match state.list.mode {
        _ if !state.list.is_fresh => "Reading your agents' sessions…",
        _ if state.awaits_rows() && state.list.rows.searched.is_some() => "Searching…",
        _ if state.list.is_in_project => "No session of this project matches. Ctrl-O shows all projects.",
        Mode::Narrow if state.list.has_query() => {
            "No name, tag or folder matches. Esc, then s, searches the conversations."
        }
        _ => "No session matches.",
    }
}

fn row(session: &Listed, state: &State, columns: &Columns) -> Line<'static> {
    let marked = |text: &str, style: Style| {
        let text = safe::line(text);
        let matches: Vec<_> = state.list.rows.matches(&text).into_iter().map(|span| (span, theme::MATCH)).collect();
        text::spans(&text, 0..text.len(), style, &matches)
    };
    let tags = table::tags(&session.tags);
    let kinds = session.machine.as_deref().into_iter().chain(session.subagent.then_some("subagent"));
    let mut name: Vec<_> = kinds.map(|kind| Span::styled(format!("[{}] ", safe::line(kind)), theme::DIM)).collect();
    name.extend(marked(&session.name, theme::PLAIN));
    // A long name gives way to the tags, up to a point.
    let mut name = cut(name, columns.name.saturating_sub(tags.width()).max(columns.name * 2 / 3)).spans;
    name.extend(marked(&tags, theme::ACCENT));
    name.extend(marked(&table::tags(&session.auto_tags), theme::DIM));
    let age = session.updated.trim_start_matches("just ").trim_end_matches(" ago");
    columns.line([
        marks::of(session, state).take(MARKS).map(|mark| Span::styled(mark.sign, mark.style)).collect(),
        vec![Span::styled(session.agent, theme::ACCENT)],
        name,
        marked(&table::project(session), theme::PLAIN),
        vec![Span::styled(format!("{age:>AGE$}"), theme::DIM)],
        vec![Span::styled(format!("{:>TURNS$}", session.turns), theme::DIM)],
    ])
}

fn snippet(hit: &Hit, columns: usize) -> Line<'static> {
    let is_plain = matches!(hit.matched, Matched::Turn | Matched::Summary);
    let place = facts::place(hit).filter(|_| !is_plain).map(|place| format!("{place}: ")).unwrap_or_default();
    let lead = format!("{:SNIPPET_INDENT$}{place}", "");
    let style = |is_match| if is_match { theme::MATCH } else { theme::DIM };
    let mut pieces: Vec<_> = hit
        .snippet
        .pieces()
        .map(|(piece, is_match)| Span::styled(safe::line(piece).into_owned(), style(is_match)))
        .collect();
    // The words before the first match must not push it out of view.
    if let [before, _, ..] = &mut pieces[..]
        && before.style == theme::DIM
    {
        let short = width::cut_start(&before.content, columns.saturating_sub(lead.width()) / 2);
        let whole_words =
            short.split_once(' ').filter(|_| short != before.content).map(|(_, words)| format!("…{words}"));
        before.content = whole_words.unwrap_or_else(|| short.into_owned()).into();
    }
    cut([Span::styled(lead, theme::DIM.italic())].into_iter().chain(pieces), columns.saturating_sub(1))
}
