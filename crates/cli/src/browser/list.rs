//! The list: what was typed, the rows that answer it, and the selection.

use std::collections::HashSet;

use crossterm::event::Event as Input;
use rethread_core::search::Hit;
use rethread_core::{ListOptions, Result};

use super::Ending;
use super::completion::Vocabulary;
use super::field::{self, Field};
use super::rows::{Mode, Request, Rows};
use super::state::State;
use super::text::Motion;
use super::worker::Errand;

/// Every hit costs a snippet, so a search gets about a screenful, and more when the selection nears their end.
const FIRST_HITS: usize = 30;
const MORE_HITS_FACTOR: usize = 4;
const MORE_HITS_MARGIN: usize = 5;
/// A shorter list has no room for snippets. The preview still shows the match.
const LEAST_LINES_FOR_SNIPPETS: u16 = 6;

#[derive(Default)]
pub struct List {
    pub mode: Mode,
    pub field: Field,
    /// The cursor is in the search box.
    pub is_typing: bool,
    pub is_in_project: bool,
    pub vocabulary: Vocabulary,
    pub rows: Rows,
    /// The rows do not answer what was typed, so no key may act on them.
    pub is_outdated: bool,
    pub position: usize,
    /// The first row on view.
    pub offset: usize,
    /// The full id of the session that stays selected when other rows arrive. Without one, the best is.
    pinned: Option<String>,
    /// The full ids of the sessions that the user has picked for deleting.
    pub picked: HashSet<String>,
    most_hits: usize,
    /// Rows have arrived once.
    pub has_answered: bool,
    /// The agents' stores have been looked at once.
    pub is_fresh: bool,
}

impl List {
    pub fn selected(&self) -> Option<&Hit> {
        self.rows.hits.get(self.position)
    }

    pub fn has_query(&self) -> bool {
        !self.field.value().is_empty()
    }

    pub fn suggestions(&self) -> Vec<String> {
        let is_at_end = field::at_cursor(&self.field).1.is_empty();
        let is_wanted = self.is_typing && self.mode == Mode::Search && is_at_end;
        if is_wanted { self.vocabulary.suggestions(self.field.value()) } else { Vec::new() }
    }

    fn query(&self) -> String {
        match self.mode {
            Mode::Narrow => self.field.value().to_owned(),
            Mode::Search => self.vocabulary.with_last_filter_finished(self.field.value()),
        }
    }
}

impl State {
    pub fn start_typing(&mut self, mode: Mode) {
        if std::mem::replace(&mut self.list.mode, mode) != mode {
            self.clear_query();
        }
        self.list.is_typing = true;
        self.learn_vocabulary();
        self.look_for_meaning_gap();
    }

    pub(super) fn type_query(&mut self, input: &Input) {
        if field::edit(&mut self.list.field, input) {
            self.find();
        }
    }

    /// Takes the first suggestion, or else leaves the search box.
    pub fn complete(&mut self) {
        match self.list.suggestions().first() {
            Some(suggestion) => {
                self.list.field = Vocabulary::accept(self.list.field.value(), suggestion).into();
                self.find();
            }
            None => self.list.is_typing = false,
        }
    }

    /// Returns whether there was anything to clear.
    pub fn clear_query(&mut self) -> bool {
        let had_query = self.list.has_query();
        if had_query {
            self.list.field.reset();
            self.find_keeping_selection();
        }
        std::mem::take(&mut self.list.is_typing) || had_query
    }

    pub fn switch_scope(&mut self) {
        self.list.is_in_project ^= true;
        self.find_keeping_selection();
    }

    /// Asks for the rows that answer what is typed now.
    pub fn find(&mut self) {
        (self.list.is_outdated, self.list.pinned, self.list.most_hits) = (true, None, FIRST_HITS);
        self.ask_for_rows(false);
    }

    /// A session that the user had picked stays selected, if it is among the new rows.
    fn find_keeping_selection(&mut self) {
        let pinned = self.list.pinned.take();
        self.find();
        self.list.pinned = pinned;
    }

    /// Asks the same again. Rows from tool output do not vanish meanwhile.
    pub fn find_again(&mut self) {
        let rows = &self.list.rows;
        let is_dug = rows.includes_tool_output && rows.searched.is_some() && !self.errands.is_pending(Errand::List);
        self.ask_for_rows(is_dug);
    }

    fn ask_for_rows(&mut self, tool_output: bool) {
        let (mode, text, most_hits) = (self.list.mode, self.list.query(), self.list.most_hits);
        let request = Request { mode, text, options: self.list_options(), most_hits, tool_output };
        self.errands.cancel(Errand::Dig);
        let errand = if tool_output { Errand::Dig } else { Errand::List };
        self.errands.ask(errand, |app, _| Rows::find(app, request), State::show_rows);
    }

    fn list_options(&self) -> ListOptions {
        let mut options = self.setup.options.clone();
        if self.list.is_in_project {
            options.filter.dirs = vec![self.setup.project.to_string_lossy().into_owned()];
        }
        options
    }

    fn show_rows(&mut self, rows: Result<Rows>) {
        let rows = rows.unwrap_or_else(|error| {
            self.fail(&error.into());
            Rows::default()
        });
        let list = &mut self.list;
        let pinned = list.pinned.as_ref().and_then(|id| rows.hits.iter().position(|hit| hit.session.full_id == *id));
        // When the selected session is gone, the one that took its place is selected.
        let neighbour = (list.pinned.is_some() && !list.is_outdated).then_some(list.position);
        let position = pinned.or(neighbour).unwrap_or(0).min(rows.hits.len().saturating_sub(1));
        // At the top, new sessions come into view. Further down, the selected one keeps its line.
        list.offset = if list.offset == 0 { 0 } else { (list.offset + position).saturating_sub(list.position) };
        (list.rows, list.position, list.is_outdated, list.has_answered) = (rows, position, false, true);
        self.keep_selection_in_view();
        if self.list.rows.searched.is_some() && !self.list.rows.includes_tool_output {
            self.ask_for_rows(true);
        }
        // Not before, so that it does not compete with the first frame.
        if !self.list.is_fresh {
            self.refresh();
        }
    }

    /// Whether a key that acts on a row must wait for others than those on view.
    pub fn awaits_rows(&self) -> bool {
        let is_pending = |errand| self.errands.is_pending(errand);
        let may_get_some = !self.list.is_fresh || is_pending(Errand::List) || is_pending(Errand::Dig);
        let may_be_completed = is_pending(Errand::Vocabulary) && self.list.field.value().contains(':');
        self.list.is_outdated || may_be_completed || (self.list.rows.hits.is_empty() && may_get_some)
    }

    /// Looks at the agents' stores, behind what is on view.
    pub fn refresh(&mut self) {
        if self.errands.is_pending(Errand::Refresh) {
            return;
        }
        self.errands.ask(
            Errand::Refresh,
            |app, _| {
                // Those of opening were shown at the start.
                app.take_notices();
                let refreshed = app.refresh().map(|()| {
                    app.run_automatic_erasure();
                    app.announce_losses();
                });
                (refreshed.map(|()| (app.take_problems(), app.is_empty())), app.take_notices())
            },
            |state, (refreshed, notices)| {
                state.notify(notices);
                match refreshed {
                    Ok((_, true)) if !state.list.is_fresh => state.ending = Some(Ending::NoSessions),
                    Err(_) if !state.list.is_fresh && state.subject().is_none() => {
                        state.ending = Some(Ending::NoSessions)
                    }
                    Ok((problems, _)) => state.problems = problems,
                    Err(error) => state.fail(&error.into()),
                }
                state.show_refreshed();
            },
        );
    }

    fn show_refreshed(&mut self) {
        if !self.list.is_fresh && self.ending.is_none() {
            self.load_setup_offer();
        }
        self.list.is_fresh = true;
        if !self.holds_input() {
            self.pin_selection();
        }
        self.find_again();
        self.learn_vocabulary();
        self.describe();
        self.errands.ask(
            Errand::Watch,
            |app, _| app.open_now(),
            |state, ids| state.open_now = ids.into_iter().collect(),
        );
    }

    fn learn_vocabulary(&mut self) {
        if !(self.list.is_typing && self.list.mode == Mode::Search) {
            return;
        }
        let options = self.list_options();
        self.errands.ask(
            Errand::Vocabulary,
            // If they cannot be listed, the list says so.
            move |app, _| Vocabulary::of(&app.list(&options).unwrap_or_default()),
            |state, vocabulary| {
                let before = state.list.query();
                state.list.vocabulary = vocabulary;
                if state.list.query() != before {
                    state.find();
                }
            },
        );
    }

    pub fn pin_selection(&mut self) {
        if !self.list.is_outdated {
            self.list.pinned = self.list.selected().map(|hit| hit.session.full_id.clone());
        }
    }

    pub fn select(&mut self, motion: Motion) {
        let (page, list) = (self.rows_on_view() as isize, &mut self.list);
        let last = list.rows.hits.len().saturating_sub(1);
        list.position = last.min(match motion {
            Motion::Lines(lines) => list.position.saturating_add_signed(lines),
            Motion::Pages(pages) => list.position.saturating_add_signed(pages * page),
            Motion::Top => 0,
            Motion::Bottom => last,
        });
        if list.rows.has_more && list.rows.hits.len() >= list.most_hits && list.position + MORE_HITS_MARGIN > last {
            list.most_hits *= MORE_HITS_FACTOR;
            self.find_again();
        }
        self.pin_selection();
        self.keep_selection_in_view();
    }

    /// Selects the row on this line of the list, or opens it if it was selected.
    pub fn click_line(&mut self, line: usize) {
        let position = self.list.offset + line / self.lines_per_row();
        if position == self.list.position {
            self.open_selected();
        } else if position < self.list.rows.hits.len() {
            self.select(Motion::Lines(position as isize - self.list.position as isize));
        }
    }

    pub fn lines_per_row(&self) -> usize {
        1 + usize::from(self.list.rows.searched.is_some() && self.panes().rows.height >= LEAST_LINES_FOR_SNIPPETS)
    }

    pub fn rows_on_view(&self) -> usize {
        (usize::from(self.panes().rows.height) / self.lines_per_row()).max(1)
    }

    pub fn keep_selection_in_view(&mut self) {
        let (on_view, list) = (self.rows_on_view(), &mut self.list);
        let without_gap = list.offset.min(list.rows.hits.len().saturating_sub(on_view));
        list.offset = without_gap.clamp((list.position + 1).saturating_sub(on_view), list.position);
    }
}
