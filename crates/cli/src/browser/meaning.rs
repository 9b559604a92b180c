//! Setting up search by meaning without leaving the browser.

use rethread_core::{Download, EmbedOptions, Embedded, MeaningGap, Rethread};

use super::rows::Mode;
use super::state::State;
use super::worker::Errand;
use crate::output::facts;

impl State {
    /// A gap is mentioned during one search, and then not again.
    pub(super) fn look_for_meaning_gap(&mut self) {
        if self.list.mode == Mode::Search && !self.setup.is_demo && !self.errands.is_pending(Errand::Gap) {
            self.errands.ask(Errand::Gap, |app, _| app.unmentioned_meaning_gap(), |state, gap| state.meaning_gap = gap);
        }
    }

    pub fn meaning_hint(&self) -> Option<String> {
        let is_searching =
            self.pages.is_empty() && self.list.mode == Mode::Search && (self.list.is_typing || self.list.has_query());
        Some(match self.meaning_gap.filter(|_| is_searching)? {
            MeaningGap::NoVectors => "Ctrl-S sets up search by meaning".to_owned(),
            MeaningGap::Partial { percent } => format!("Ctrl-S completes search by meaning, now at {percent}%"),
        })
    }

    pub fn set_up_meaning(&mut self) {
        if self.errands.is_pending(Errand::Embed) {
            return self.tell("Search by meaning is being set up.");
        }
        let check = |app: &mut Rethread| Ok(app.pending_download()?);
        self.run_job("Checking the model", check, |state, download: Option<Download>| match download {
            None => state.embed(None),
            Some(download) => {
                let model = facts::download(&download, &state.setup.roots);
                let question = format!("Download {model}? It runs on this machine, and your chats go nowhere.");
                state.ask_to_confirm("Search by meaning", question, |state| state.embed(Some(download)));
            }
        });
    }

    /// Quitting does not wait for it: half a download leaves nothing, and the vectors made so far stay.
    fn embed(&mut self, download: Option<Download>) {
        self.meaning_gap = None;
        self.errands.ask(
            Errand::Embed,
            move |app, _| {
                let shift = app.shift()?;
                download.iter().try_for_each(|download| app.download(download))?;
                app.refresh()?;
                app.embed(&shift, &EmbedOptions::default())
            },
            |state, embedded| match embedded {
                Ok(Some(Embedded { model, .. })) => {
                    state.tell_of_change(format!("Search by meaning is up to date ({model})."))
                }
                Ok(None) => state.tell(format!(
                    "Search by meaning has no model. `{} config semantic.model auto` picks one.",
                    state.setup.program
                )),
                Err(error) => state.fail(&error.into()),
            },
        );
    }
}
