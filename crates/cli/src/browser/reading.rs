//! Keeping the conversation on view that of the selected session.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use rethread_core::Rethread;
use rethread_core::listing::Listed;
use rethread_core::privacy::{Cleared, Secrets};
use rethread_core::search::{Hit, Matched, Snippet};
use rethread_core::session::Detail;

use super::state::{Page, State};
use super::text::{Document, Look, Pager, Transcriber, Unfolded};
use super::theme;
use super::worker::Errand;

#[derive(Default)]
pub struct Reader {
    /// Every tool call is shown with its output.
    pub is_unfolded: bool,
    asked: Option<Wanted>,
    shown: Option<Shown>,
}

/// All that the text depends on.
#[derive(Clone, PartialEq)]
struct Wanted {
    source: Source,
    name: String,
    search: Option<Search>,
    is_unfolded: bool,
}

#[derive(Clone, PartialEq)]
struct Source {
    id: String,
    /// It changes when the chat goes on.
    version: (Timestamp, u64),
    detail: Detail,
}

#[derive(Clone, PartialEq)]
struct Search {
    words: String,
    matched: Matched,
    turn: Option<u32>,
    snippet: Snippet,
}

struct Shown {
    wanted: Wanted,
    /// Kept, so that the next letter of a search does not read it again.
    session: Option<Arc<Cleared>>,
    pager: Pager,
}

impl Reader {
    /// For a moment after the selection has moved, this is still that of the session before.
    pub fn pager(&self) -> Option<&Pager> {
        self.shown.as_ref().map(|shown| &shown.pager)
    }

    pub fn pager_mut(&mut self) -> Option<&mut Pager> {
        self.shown.as_mut().map(|shown| &mut shown.pager)
    }

    pub fn shows(&self, session: &Listed) -> bool {
        self.shown.as_ref().is_some_and(|shown| shown.wanted.source.id == session.full_id)
    }

    pub fn has_several_matches(&self) -> bool {
        self.pager().and_then(Pager::match_count).is_some_and(|(_, all)| all > 1)
    }

    fn show(&mut self, wanted: Wanted, session: Option<Arc<Cleared>>, mut pager: Pager) {
        let is_same =
            |shown: &&Shown| shown.wanted.source.id == wanted.source.id && shown.wanted.search == wanted.search;
        if let Some(shown) = self.shown.as_ref().filter(is_same) {
            pager.keep_place_of(&shown.pager);
        }
        self.shown = Some(Shown { wanted, session, pager });
    }
}

impl State {
    /// The search hit behind the session that keys act on.
    pub fn hit(&self) -> Option<&Hit> {
        let id = &self.subject()?.full_id;
        self.list.selected().filter(|hit| hit.matched != Matched::Filter && hit.session.full_id == *id)
    }

    pub fn open_transcript(&mut self) {
        self.pages.push(Page::Transcript);
    }

    pub fn step_match(&mut self, step: isize) {
        self.pin_selection();
        if let Some(pager) = self.reader.pager_mut() {
            pager.step_match(step);
        }
    }

    fn wanted(&self) -> Option<Wanted> {
        let (session, is_unfolded) = (self.subject()?, self.reader.is_unfolded);
        let search = self.hit().zip(self.list.rows.searched.clone()).map(|(hit, words)| Search {
            words,
            matched: hit.matched,
            turn: hit.turn,
            snippet: hit.snippet.clone(),
        });
        let needs_output = is_unfolded || search.as_ref().is_some_and(|search| search.matched == Matched::ToolOutput);
        let detail = if needs_output { Detail::Full } else { Detail::Prose };
        let source = Source { id: session.full_id.clone(), version: (session.updated_at, session.revision), detail };
        Some(Wanted { source, name: session.name.clone(), search, is_unfolded })
    }

    /// Asks for the conversation, unless the last request still holds.
    pub(super) fn follow_subject(&mut self) {
        let wanted = self.wanted();
        if wanted == self.reader.asked {
            return;
        }
        self.reader.asked.clone_from(&wanted);
        let Some(wanted) = wanted else {
            self.errands.cancel(Errand::Read);
            self.reader.shown = None;
            return;
        };
        let known = self.reader.shown.as_ref().filter(|shown| shown.wanted.source == wanted.source);
        let known = known.and_then(|shown| shown.session.clone());
        let highlighter = wanted.search.as_ref().map(|_| self.list.rows.highlighter.borrow().clone());
        let asked = wanted.clone();
        self.errands.ask(
            Errand::Read,
            move |app, ticket| -> Result<_> {
                let session = known.map_or_else(|| read(app, &wanted.source), Ok)?;
                let turn = wanted.search.as_ref().and_then(|search| search.turn);
                let unfolded = if wanted.is_unfolded { Unfolded::All } else { Unfolded::MatchesIn(turn) };
                let transcriber = Transcriber::new(&session, app.roots(), highlighter, unfolded);
                let document = transcriber.write(&wanted.name, &|| ticket.is_stale());
                let best = wanted.search.and_then(|search| document.match_like(&search.snippet, turn));
                Ok((session, Pager::at_match(document, best)))
            },
            |state, read| match read {
                Ok((session, pager)) => state.reader.show(asked, Some(session), pager),
                Err(error) => {
                    let mut document = Document::default();
                    document.add(&Look::of(theme::ERROR), &state.explain(&error));
                    state.reader.show(asked, None, Pager::new(document));
                }
            },
        );
    }
}

fn read(app: &mut Rethread, source: &Source) -> Result<Arc<Cleared>> {
    Ok(Arc::new(app.read(&source.id, source.detail, Secrets::Mask)?))
}
