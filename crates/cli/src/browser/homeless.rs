//! Resuming a session whose folder is gone.

use rethread_core::change::Plan;
use rethread_core::{Offer, Rethread};

use super::resuming::Request;
use super::state::State;
use crate::probe;

impl State {
    /// Where the folder is gone: offers the relink or the current directory, asks, applies that, and then resumes.
    pub(super) fn resume_or_offer(&mut self, request: Request) {
        let id = request.session.full_id.clone();
        let find = move |app: &mut Rethread| Ok(app.offers(&id)?);
        self.run_job("Checking its folder", find, move |state, mut offers: Vec<Offer>| {
            if offers.is_empty() {
                return state.start(request);
            }
            let options = offers.iter().map(|offer| offer.text.clone()).collect();
            state.ask_choice("Its folder is gone", options, move |state, chosen| {
                state.plan_offer(offers.swap_remove(chosen), request)
            });
        });
    }

    fn plan_offer(&mut self, offer: Offer, request: Request) {
        let probe = crate::probe::unless_demo(self.setup.is_demo);
        let work = move |app: &mut Rethread| {
            app.refresh()?;
            let plan = probe::with_store(app, |_| true, |app| app.plan_offer(&offer, &probe))?;
            app.check(&plan)?;
            Ok(plan)
        };
        self.run_job("Planning", work, move |state, plan: Plan| {
            let notes: String = plan.notes.iter().map(|note| format!(" Note: {note}.")).collect();
            let question = format!("Plan: {}.{notes} `{} undo` takes it back.", plan.summary, state.setup.program);
            state.ask_to_confirm("Go ahead?", question, move |state| {
                state.run_job(
                    "Moving sessions",
                    move |app| Ok(app.apply(&plan)?),
                    move |state, _| {
                        state.read_again();
                        state.start(request);
                    },
                );
            });
        });
    }
}
