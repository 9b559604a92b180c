//! Offering to disable the agents' session expiry.
//!
//! The offer is a line in the status bar that only a control key accepts, so it never takes or delays typed text.

use rethread_core::{Rethread, SetupFailure, SetupPlan};

use super::state::State;
use super::worker::Errand;
use crate::commands::setup::{describe_expiring_agents, describe_override};

impl State {
    /// Shows the offer until the browser closes, unless it was shown before or no agent expires sessions.
    pub(super) fn load_setup_offer(&mut self) {
        if self.setup.is_demo {
            return;
        }
        self.errands.ask(
            Errand::SetupOffer,
            // If the store cannot be written, the offer is left to `doctor` rather than repeated on every start.
            |app, _| app.take_setup_offer().unwrap_or_default(),
            |state, agents| state.expiring_agents = agents,
        );
    }

    /// Returns the longest wording of the offer that fits in `columns`, if there is an offer.
    pub fn format_setup_offer(&self, columns: usize) -> Option<String> {
        if self.expiring_agents.is_empty() {
            return None;
        }
        let question = format!("{}. Turn that off? Ctrl-X", describe_expiring_agents(&self.expiring_agents));
        let wordings = [format!("{question}, or `{} setup`", self.setup.program), question];
        let fitting_wording = wordings.into_iter().find(|wording| wording.len() <= columns);
        Some(fitting_wording.unwrap_or_else(|| "Turn off session expiry? Ctrl-X".to_owned()))
    }

    /// Shows what `setup --yes` would change, and applies it after a confirmation.
    pub fn offer_disabling_expiry(&mut self) {
        let plan_setup = |app: &mut Rethread| {
            let SetupPlan { plan, failures } = app.plan_disabling_expiry();
            let mut warnings = Vec::new();
            for SetupFailure { agent, error } in failures {
                warnings.push(format!("Skipped {}: {error}", agent.title()));
            }
            for expiry_override in app.find_expiry_overrides() {
                warnings.push(describe_override(&expiry_override, app.roots()));
            }
            Ok((plan, warnings))
        };
        self.run_job("Planning", plan_setup, |state, (plan, warnings)| {
            if plan.is_empty() && warnings.is_empty() {
                return state.tell("No agent deletes old sessions.");
            }
            let question = [&plan.lines[..], &warnings].concat().join("\n");
            if plan.is_empty() {
                return state.tell(question);
            }
            state.ask_to_confirm("Turn off session expiry?", question, move |state| {
                let apply_plan = move |app: &mut Rethread| Ok(app.apply(&plan)?);
                state.run_job("Changing the settings", apply_plan, |state, applied| {
                    state.expiring_agents.clear();
                    state.tell(format!("Done. `{} undo {}` takes it back.", state.setup.program, applied.operation));
                });
            });
        });
    }
}
