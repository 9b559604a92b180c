//! The single lines: search box, titles, status line and footer.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use rethread_core::search::Filter;

use super::{cut, lines, typed};
use crate::browser::keys::{ALWAYS_IN_FOOTER, BINDINGS};
use crate::browser::rows::Mode;
use crate::browser::state::State;
use crate::browser::text::Pager;
use crate::browser::worker::Errand;
use crate::browser::{marks, theme};
use crate::output::{self, progress, safe};

/// A narrower title names the match or the turn, not both.
const ROOMY_TITLE: u16 = 60;
/// The columns of a rule that its left text cannot use.
const RULE_MARGIN: usize = 4;

pub fn search_box(frame: &mut Frame<'_>, state: &State, area: Rect) {
    let list = &state.list;
    let label = match list.mode {
        _ if !list.is_typing && !list.has_query() => " rethread ",
        Mode::Narrow => " narrow › ",
        Mode::Search => " search › ",
    };
    let label = Line::styled(label, theme::KEY);
    let tally =
        cut([Span::styled(format!(" {} ", safe::line(&tally(state))), theme::DIM)], usize::from(area.width) / 2);
    let (left, right) = (area.width.min(label.width() as u16), tally.width() as u16);
    let input = Rect { x: area.x + left, width: area.width.saturating_sub(left + right), ..area };
    lines(frame, [label], area);
    lines(frame, [tally], Rect { x: area.right().saturating_sub(right), width: right, ..area });
    typed(frame, &list.field, list.is_typing, input);
}

/// As in "3/120 in shop-api · agent:kiro".
fn tally(state: &State) -> String {
    let list = &state.list;
    let count = list.rows.hits.len();
    let mut text = format!("{}/{count}{}", count.min(list.position + 1), if list.rows.has_more { "+" } else { "" });
    let Filter { agents, mut dirs, since, files, commands, tags, machines, with_secrets } =
        state.setup.options.filter.clone();
    if list.is_in_project {
        let project = state.setup.roots.abbreviated(&state.setup.project);
        text += &format!(" in {}", project.file_name().unwrap_or(project.as_os_str()).display());
        dirs.clear();
    }
    for (name, values) in
        [("agent", agents), ("dir", dirs), ("tag", tags), ("file", files), ("cmd", commands), ("machine", machines)]
    {
        text.extend(values.iter().map(|value| format!(" · {name}:{value}")));
    }
    text.extend(since.map(|_| " · recent").into_iter().chain(with_secrets.then_some(" · secrets")));
    text
}

/// A name, and where the text below it is.
pub fn title(frame: &mut Frame<'_>, name: &str, pager: Option<&Pager>, area: Rect, text: Rect) {
    let size = text.as_size();
    let turn = pager.and_then(|pager| pager.turn(size)).map(|turn| format!("turn {turn}"));
    let matches = pager.and_then(Pager::match_count).map(|(number, all)| format!("match {number}/{all}"));
    let more = pager.filter(|pager| pager.has_more_below(size)).map(|_| "↓".to_owned());
    let turn = turn.filter(|_| area.width >= ROOMY_TITLE || matches.is_none());
    let place: Vec<_> = [turn, matches, more].into_iter().flatten().collect();
    rule(frame, vec![Span::styled(safe::line(name), theme::BOLD)], &place.join(" · "), area);
}

/// A line across the area, with words on it at either end.
fn rule(frame: &mut Frame<'_>, left: Vec<Span<'_>>, right: &str, area: Rect) {
    let columns = usize::from(area.width);
    let right = Span::styled(if right.is_empty() { String::new() } else { format!(" {right} ─") }, theme::DIM);
    let mut line = Line::default();
    if !left.is_empty() {
        line.push_span(Span::styled("─ ", theme::DIM));
        line.extend(cut(left, columns.saturating_sub(right.width() + RULE_MARGIN)).spans);
        line.push_span(" ");
    }
    line.push_span(Span::styled("─".repeat(columns.saturating_sub(line.width() + right.width())), theme::DIM));
    line.push_span(right);
    lines(frame, [line], area);
}

/// The most pressing of: completions, slow work, a hint, the setup offer, warnings, and what the selected session's marks mean.
pub fn status(frame: &mut Frame<'_>, state: &State, area: Rect) {
    let suggestions = state.list.suggestions();
    let spans = if let [first, others @ ..] = &suggestions[..] {
        [Span::styled(first, theme::KEY)]
            .into_iter()
            .chain(others.iter().map(|word| format!("  {word}").into()))
            .collect()
    } else if let Some(activity) = activity(state) {
        vec![Span::styled(activity, theme::ACCENT)]
    } else if let Some(hint) = state.meaning_hint() {
        vec![hint.into()]
    } else if let Some(offer) = state.format_setup_offer(usize::from(area.width).saturating_sub(RULE_MARGIN)) {
        vec![Span::styled(offer, theme::ACCENT)]
    } else if let Some(warning) = output::skipped(&state.problems, &state.setup.roots) {
        vec![Span::styled("warning: ", theme::ERROR.bold()), warning.into()]
    } else {
        let marks = state.subject().into_iter().flat_map(|session| marks::of(session, state));
        let legend = marks.filter(|mark| mark.sign != marks::USUAL).flat_map(|mark| {
            ["  ".into(), Span::styled(mark.sign, mark.style), Span::styled(format!(" {}", mark.meaning), theme::DIM)]
        });
        legend.skip(1).collect()
    };
    rule(frame, spans, if state.setup.is_demo { "demo" } else { "" }, area);
}

fn activity(state: &State) -> Option<String> {
    if let Some(activity) = state.llm_activity() {
        return Some(if state.ending.is_some() {
            format!("Ctrl-C quits now. {activity}…")
        } else {
            activity + "…"
        });
    }
    if let Some((what, done, total)) = state.progress.and_then(progress::describe) {
        return Some(if total > 1 { format!("{what}… {done}/{total}") } else { format!("{what}…") });
    }
    let errands = [
        (Errand::Job, state.activity),
        (Errand::List, "Searching"),
        (Errand::Read, "Reading"),
        (Errand::Describe, "Reading"),
        (Errand::Dig, "Searching tool output"),
    ];
    let slow = errands.into_iter().find(|(errand, _)| state.is_slow && state.errands.is_pending(*errand));
    let embedding = state.errands.is_pending(Errand::Embed).then_some("Setting up search by meaning");
    slow.map(|(_, what)| what).or(embedding).map(|what| format!("{what}…"))
}

pub fn footer(frame: &mut Frame<'_>, state: &State, area: Rect) {
    let place = state.place();
    let bound = BINDINGS.iter().filter_map(|binding| Some((binding.keys_at(place).next()?, (binding.footer)(state)?)));
    let mut hints: Vec<_> = state.prompt.as_ref().map_or_else(|| bound.collect(), |prompt| prompt.keys().to_vec());
    let line = |hints: &[(&str, &'static str)]| -> Line<'static> {
        let spans = |(keys, word): &(&str, &'static str)| {
            let keys = keys.replace("Ctrl-", "^").replace(' ', "/");
            [Span::styled(format!(" {keys} "), theme::KEY), Span::styled(*word, theme::DIM), " ".into()]
        };
        hints.iter().flat_map(spans).collect()
    };
    while line(&hints).width() > usize::from(area.width) + 1 && hints.len() > ALWAYS_IN_FOOTER {
        hints.remove(hints.len() - ALWAYS_IN_FOOTER - 1);
    }
    lines(frame, [line(&hints)], area);
}
