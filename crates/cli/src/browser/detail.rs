//! The detail page.

use anyhow::Result;
use rethread_core::listing::Listed;
use rethread_core::privacy::Secrets;
use rethread_core::search::Snippet;
use rethread_core::topics::Topic;
use rethread_core::{Rethread, Roots, session};

use super::state::{Page, State};
use super::text::{Document, Look, Pager, Styled};
use super::theme;
use super::worker::Errand;
use crate::output::facts::{self, Fact};

pub struct Detail {
    pub session: Listed,
    pub runs: Vec<Listed>,
    pub topics: Vec<Topic>,
    /// The provider that it would be sent to.
    pub llm: Option<String>,
    pub pager: Pager,
}

impl Detail {
    /// What the list knows, which can be shown at once.
    fn at_once(session: Listed, snippet: Option<&Snippet>, roots: &Roots) -> Self {
        Self {
            pager: Pager::new(document(&session, snippet, roots, Vec::new())),
            session,
            runs: Vec::new(),
            topics: Vec::new(),
            llm: None,
        }
    }

    /// A session that cannot be read still has a page, which says why.
    fn read(app: &mut Rethread, id: &str, snippet: Option<&Snippet>) -> Result<Self> {
        let mut session = app.find(id)?;
        let runs = app.subagent_runs(&session);
        let mut topics = Vec::new();
        let more = match app.read(id, session::Detail::Prose, Secrets::Mask) {
            Ok(read) => {
                let outline = app.outline(&read)?;
                session.auto_tags.clone_from(&outline.auto_tags);
                topics.clone_from(&outline.topics);
                [facts::of_outline(&outline, session.enrichment), facts::of_work(&read, &runs, app.roots())].concat()
            }
            Err(error) => vec![("Unreadable", vec![error.to_string()])],
        };
        let llm = app.llm_for(id).ok().flatten().map(|llm| llm.to_string());
        Ok(Self { pager: Pager::new(document(&session, snippet, app.roots(), more)), session, runs, topics, llm })
    }
}

fn document(session: &Listed, snippet: Option<&Snippet>, roots: &Roots, more: Vec<Fact>) -> Document {
    let mut document = Document::default();
    let add = |document: &mut Document, fact: Fact| {
        for (label, value) in facts::lines(fact) {
            let (indent, text) = value.split_at(value.len() - value.trim_start_matches(' ').len());
            document.add(
                &Look::of(if indent.is_empty() { theme::PLAIN } else { theme::DIM }).after(&(label + indent)),
                text,
            );
        }
    };
    add(&mut document, ("Name", vec![session.name.clone()]));
    facts::of_listing(session, roots).into_iter().for_each(|fact| add(&mut document, fact));
    if let Some(snippet) = snippet {
        let mut text = Styled::default();
        snippet
            .pieces()
            .for_each(|(piece, is_match)| text.push(piece, if is_match { theme::MATCH } else { theme::PLAIN }));
        document.gap();
        document.add_styled(&Look::default().after(&facts::padded("Match")), &text);
    }
    for fact in more {
        document.gap();
        add(&mut document, fact);
    }
    document
}

impl State {
    /// The detail page on view, or the one below the transcript or the help.
    pub fn detail(&self) -> Option<&Detail> {
        self.pages.iter().rev().find_map(|page| if let Page::Detail(detail) = page { Some(&**detail) } else { None })
    }

    fn detail_mut(&mut self) -> Option<&mut Detail> {
        let mut pages = self.pages.iter_mut().rev();
        pages.find_map(|page| if let Page::Detail(detail) = page { Some(&mut **detail) } else { None })
    }

    pub fn open_selected(&mut self) {
        let Some(session) = self.subject().cloned() else { return };
        self.list.is_typing = false;
        self.pin_selection();
        self.open_detail(session);
    }

    fn open_detail(&mut self, session: Listed) {
        if !self.typing.follows_text() {
            self.enrich_unasked(session.full_id.clone());
        }
        let snippet = self.hit().filter(|hit| hit.session.full_id == session.full_id).map(|hit| &hit.snippet);
        self.pages.push(Page::Detail(Box::new(Detail::at_once(session, snippet, &self.setup.roots))));
        self.describe();
    }

    pub fn choose_run(&mut self) {
        let runs = self.detail().map(|detail| detail.runs.clone()).unwrap_or_default();
        if runs.is_empty() {
            return self.tell("This session started no sub-agent.");
        }
        let names = runs.iter().map(facts::run).collect();
        self.ask_choice("Sub-agent runs", names, move |state, chosen| state.open_detail(runs[chosen].clone()));
    }

    /// Reads what the detail page shows, or reads it again.
    pub fn describe(&mut self) {
        let Some(id) = self.detail().map(|detail| detail.session.full_id.clone()) else {
            self.errands.cancel(Errand::Describe);
            return;
        };
        let snippet = self.hit().map(|hit| hit.snippet.clone());
        self.errands.ask(
            Errand::Describe,
            move |app, _| Detail::read(app, &id, snippet.as_ref()),
            |state, read| match (read, state.detail_mut()) {
                (Ok(mut read), Some(detail)) => {
                    read.pager.keep_place_of(&detail.pager);
                    *detail = read;
                }
                (Err(error), _) => state.fail(&error),
                (Ok(_), None) => {}
            },
        );
    }
}
