//! The keys that lead into an agent.

use rethread_core::carry::Choice;
use rethread_core::listing::Listed;
use rethread_core::{Carry, ResumeOptions, Resumption, Rethread, agents};

use super::state::{Effect, State};
use super::{Ending, clipboard};
use crate::commands::resume::require_client;
use crate::output::facts;
use crate::{probe, shell};

pub(super) struct Request {
    pub session: Listed,
    carry: Carry,
    trust_tools: bool,
}

impl State {
    /// For all of the session that keys act on, in its own agent.
    fn request(&mut self) -> Option<Request> {
        let session = self.subject()?.clone();
        self.pin_selection();
        Some(Request { session, carry: Carry::default(), trust_tools: false })
    }

    pub fn resume(&mut self, choice: Choice) {
        let Some(mut request) = self.request() else { return };
        request.carry.choice = choice;
        self.resume_or_offer(request);
    }

    /// On a page that shows several topics, it then asks for one of them or all.
    pub fn choose_agent(&mut self) {
        let Some(mut request) = self.request() else { return };
        let topics = self.detail().map(|detail| detail.topics.clone()).unwrap_or_default();
        let others: Vec<_> = agents::ALL.into_iter().filter(|agent| agent.name() != request.session.agent).collect();
        let titles = others.iter().map(|agent| agent.title().to_owned()).collect();
        self.ask_choice("Continue in", titles, move |state, chosen| {
            request.carry.agent = Some(others[chosen]);
            if topics.len() < 2 {
                return state.resume_or_offer(request);
            }
            let parts = ["The whole session".to_owned()].into_iter().chain(topics.iter().map(facts::topic)).collect();
            state.ask_choice("Take along", parts, move |state, chosen| {
                request.carry.choice =
                    chosen.checked_sub(1).map_or(Choice::Whole, |at| Choice::Topic(topics[at].number));
                state.resume_or_offer(request);
            });
        });
    }

    pub fn offer_trusting_resume(&mut self) {
        let Some(request) = self.request() else { return };
        let Listed { name, agent, .. } = &request.session;
        let question = format!("Resume “{name}” and let {agent} use every tool without asking?");
        self.ask_to_confirm("Trust all tools", question, move |state| {
            state.resume_or_offer(Request { trust_tools: true, ..request })
        });
    }

    pub fn copy_command(&mut self) {
        let Some(request) = self.request() else { return };
        self.with_resumption(request, false, |state, resumption| {
            let line = shell::line(&resumption, state.setup.roots.os);
            clipboard::copy(&line, &state.setup.roots);
            let note = resumption.launch.note.map(|note| format!("\n{note}")).unwrap_or_default();
            state.tell(format!("Copied: {line}{note}"));
            state.effects.push(Effect::Copy(line));
        });
    }

    pub(super) fn start(&mut self, request: Request) {
        self.with_resumption(request, !self.setup.is_demo, |state, resumption| {
            if state.setup.is_demo {
                let line = shell::line(&resumption, state.setup.roots.os);
                state.tell(format!("For a real session, rethread would now run:\n{line}"));
            } else {
                state.ending.get_or_insert(Ending::Resume(Box::new(resumption)));
            }
        });
    }

    fn with_resumption(
        &mut self,
        Request { session, carry, trust_tools }: Request,
        needs_client: bool,
        then: impl FnOnce(&mut State, Resumption) + Send + 'static,
    ) {
        let (probe, is_put_back) = (crate::probe::unless_demo(self.setup.is_demo), session.kept);
        let work = move |app: &mut Rethread| {
            let options = ResumeOptions { trust_tools, args: &[], probe: &probe::remembering(probe) };
            let continuation =
                probe::with_store(app, |_| true, |app| app.plan_continuation(&session.full_id, &carry, &options))?;
            if needs_client {
                require_client(&continuation, app.roots())?;
            }
            Ok(app.carry_on(continuation, &options)?)
        };
        self.run_job("Checking the session and its agent", work, move |state, resumption| {
            if is_put_back {
                state.read_again();
            }
            then(state, resumption);
        });
    }
}
