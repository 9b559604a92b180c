//! The keys that call an LLM. A call can take minutes, so the browser stays usable meanwhile.

use anyhow::Context;
use rethread_core::listing::Enrichment;
use rethread_core::text::counted;
use rethread_core::{EnrichmentJob, Error, Rethread, UNASKED_CALLS};

use super::state::State;
use super::worker::Errand;
use crate::runner;

impl State {
    pub fn ask_for_feedback(&mut self) {
        if self.refuses_as_busy() {
            return;
        }
        let Some(detail) = self.detail() else { return };
        let Some(llm) = &detail.llm else { return self.fail(&Error::NoLlm(detail.session.id.clone()).into()) };
        self.ask_text(&format!("Tell {llm} how to regroup"), String::new(), |state, feedback| {
            if !feedback.is_empty() {
                state.enrich(Some(feedback));
            }
        });
    }

    /// Asks first if that takes many calls, or pays again for what we have.
    pub fn enrich(&mut self, feedback: Option<String>) {
        let Some(session) = self.subject().cloned() else { return };
        if self.refuses_as_busy() {
            return;
        }
        let is_repeat = feedback.is_none() && session.enrichment == Enrichment::Current;
        let prepare = move |app: &mut Rethread| Ok(app.prepare_enrichment(&session.full_id, feedback.as_deref())?);
        self.run_job("Reading", prepare, move |state, job: EnrichmentJob| {
            if !is_repeat && job.calls() <= UNASKED_CALLS {
                return state.call_llm(Errand::Enrich, job);
            }
            let reason = if is_repeat { "This session is enriched already" } else { "This session is long" };
            let question = format!("{reason}. Send it to {}, in {}?", job.llm, counted(job.calls(), "call"));
            state.ask_to_confirm("Enrich", question, |state| state.call_llm(Errand::Enrich, job));
        });
    }

    /// What `llm.auto_enrich` allows for the page that was just opened.
    pub(super) fn enrich_unasked(&mut self, id: String) {
        if self.setup.auto_enrich && !self.errands.is_pending(Errand::AutoEnrich) && self.llm.is_none() {
            self.errands.ask(
                Errand::AutoEnrich,
                // A session that cannot be read has a page that says so.
                move |app, _| app.prepare_auto_enrichment(&id, UNASKED_CALLS).ok().flatten(),
                |state, job| job.into_iter().for_each(|job| state.call_llm(Errand::AutoEnrich, job)),
            );
        }
    }

    fn call_llm(&mut self, errand: Errand, job: EnrichmentJob) {
        if self.refuses_as_busy() {
            return;
        }
        let llm = self.llm.insert(job.llm.to_string()).clone();
        self.errands.ask(
            errand,
            |app, _| app.finish_enrichment(job.run(&runner::run)).context("the session is left as it was"),
            move |state, enriched| {
                state.llm = None;
                match enriched {
                    Ok(session) => state.tell_of_change(format!("{llm} has enriched “{}”.", session.name)),
                    Err(error) => state.stay_and_fail(&error),
                }
            },
        );
    }

    /// One call at a time.
    fn refuses_as_busy(&mut self) -> bool {
        self.llm_activity().map(|activity| self.tell(format!("{activity}. Try again when that is done."))).is_some()
    }

    pub fn llm_activity(&self) -> Option<String> {
        self.llm.as_ref().map(|llm| format!("Enriching with {llm}"))
    }
}
