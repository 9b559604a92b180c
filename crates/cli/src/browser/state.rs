//! All that the browser shows, and how input reaches it.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;

use anyhow::Result;
use crossterm::event::{Event as Input, KeyCode, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect, Size};
use rethread_core::agents::Agent;
use rethread_core::listing::Listed;
use rethread_core::problem::Problem;
use rethread_core::progress::Progress;
use rethread_core::{ListOptions, MeaningGap, Roots};

use super::detail::Detail;
use super::draw::Panes;
use super::keys::{self, Binding, Guard, Place};
use super::list::List;
use super::prompt::Prompt;
use super::reading::Reader;
use super::text::{Motion, Pager};
use super::typing::{DeferredAction, TimedInput, TypingTracker, is_text_input};
use super::worker::{Errand, Errands};
use super::{Ending, Event};
use crate::output::hints;

const WHEEL_LINES: isize = 3;

/// What does not change while the browser is open.
pub struct Setup {
    pub roots: Roots,
    pub project: PathBuf,
    pub options: ListOptions,
    pub auto_enrich: bool,
    pub is_demo: bool,
    /// How the user starts a command, for hints.
    pub program: &'static str,
    pub has_colour: bool,
}

/// What lies over the list.
pub enum Page {
    Detail(Box<Detail>),
    Transcript,
    Help(Pager),
}

/// What only the terminal can do.
#[derive(Debug, PartialEq, Eq)]
pub enum Effect {
    Copy(String),
    Redraw,
    Suspend,
}

/// Shown until the next key.
pub struct Notice {
    pub text: String,
    pub is_error: bool,
}

pub struct State {
    pub setup: Setup,
    pub size: Size,
    pub list: List,
    pub reader: Reader,
    pub pages: Vec<Page>,
    pub prompt: Option<Prompt>,
    pub notice: Option<Notice>,
    /// What the last refresh had to skip.
    pub problems: Vec<Problem>,
    pub progress: Option<Progress>,
    /// The full ids of the sessions that are open in their agent.
    pub open_now: HashSet<String>,
    pub errands: Errands,
    /// What the running job is doing.
    pub activity: &'static str,
    /// The provider that is being asked.
    pub llm: Option<String>,
    /// What the user is being told that search by meaning lacks.
    pub meaning_gap: Option<MeaningGap>,
    /// An errand is taking long enough to be mentioned.
    pub is_slow: bool,
    pub effects: Vec<Effect>,
    pub ending: Option<Ending>,
    /// The agents for which the status line offers `setup`.
    pub expiring_agents: Vec<&'static dyn Agent>,
    pub typing: TypingTracker,
    pub deferred_action: Option<DeferredAction>,
    /// The running job ends in a question, so input is held until that question can receive it.
    is_preparing_question: bool,
    /// Input that waits for an answer, and all that came after it.
    held: VecDeque<TimedInput>,
}

impl State {
    pub fn new(setup: Setup) -> Self {
        let mut state = Self {
            setup,
            size: Size::default(),
            list: List::default(),
            reader: Reader::default(),
            pages: Vec::new(),
            prompt: None,
            notice: None,
            problems: Vec::new(),
            progress: None,
            open_now: HashSet::new(),
            errands: Errands::default(),
            activity: "",
            llm: None,
            meaning_gap: None,
            is_slow: false,
            effects: Vec::new(),
            ending: None,
            expiring_agents: Vec::new(),
            typing: TypingTracker::default(),
            deferred_action: None,
            is_preparing_question: false,
            held: VecDeque::new(),
        };
        state.find();
        state
    }

    pub(super) fn handle(&mut self, event: Event) -> Result<()> {
        match event {
            // The size is read before each frame.
            Event::Input(TimedInput { input: Input::Resize(..), .. }) => {}
            Event::Input(TimedInput { input, time }) => {
                for input in keys::as_meant(input, self.is_editing()) {
                    self.take(TimedInput { input, time });
                }
            }
            Event::Tick(time) => self.run_due_action(time),
            Event::Answer(answer) => answer.apply(self),
            Event::Progress(progress) => self.progress = (progress != Progress::Finished).then_some(progress),
            Event::Failed(error) => return Err(error),
        }
        self.follow_subject();
        // Nobody has seen the rows that a held key is meant for, so it waits for the final ones unless that takes long.
        let may_improve = |state: &Self| state.errands.is_pending(Errand::Dig) && state.progress.is_none();
        self.is_preparing_question &= self.errands.is_pending(Errand::Job);
        while let Some(input) = self.held.front().cloned() {
            self.run_due_action(input.time);
            let waits_for = self.waits_for(&input.input);
            if self.must_wait(waits_for) || (waits_for.contains(&Errand::List) && may_improve(self)) {
                break;
            }
            self.held.pop_front();
            self.apply(&input);
        }
        self.is_slow &= self.errands.is_any_pending();
        Ok(())
    }

    fn take(&mut self, timed_input: TimedInput) {
        let input = &timed_input.input;
        let is_escape = input.as_key_event().is_some_and(|key| key.code == KeyCode::Esc);
        if is_escape && self.progress.is_some() {
            self.held.clear();
        }
        self.run_due_action(timed_input.time);
        if let Some((binding, nth)) = keys::find(input, Place::Anywhere) {
            if self.deferred_action.take().is_some() {
                self.tell("Canceled.");
            }
            (binding.action)(self, nth);
        } else if self.held.is_empty() && !self.must_wait(self.waits_for(input)) {
            self.apply(&timed_input);
        } else {
            self.held.push_back(timed_input);
        }
    }

    fn waits_for(&self, input: &Input) -> &'static [Errand] {
        match input {
            // It only cancels the deferred action.
            _ if self.deferred_action.is_some() => &[],
            _ if self.is_preparing_question => &[Errand::Job],
            Input::Mouse(_) => &[Errand::List],
            _ => keys::find(input, self.place()).map_or(&[], |(binding, _)| binding.waits_for),
        }
    }

    fn must_wait(&self, errands: &[Errand]) -> bool {
        errands
            .iter()
            .any(|&errand| if errand == Errand::List { self.awaits_rows() } else { self.errands.is_pending(errand) })
    }

    pub fn holds_input(&self) -> bool {
        !self.held.is_empty()
    }

    fn apply(&mut self, TimedInput { input, time }: &TimedInput) {
        // Releasing a mouse button is not a new input.
        let is_release = input.as_mouse_event().is_some_and(|mouse| mouse.kind.is_up());
        if self.ending.is_some() || is_release {
            return;
        }
        self.typing.begin_input(*time);
        let page = self.place();
        if self.deferred_action.take().is_some() {
            self.tell("Canceled.");
            self.typing.end_input(input, Place::Prompt);
        } else if let Input::Mouse(mouse) = input {
            self.typing.reset();
            self.point(*mouse);
        } else {
            self.notice = None;
            self.is_slow = false;
            match keys::find(input, page) {
                Some((binding, nth)) => self.run_binding(binding, nth, input),
                None if page == Place::Typing => self.type_query(input),
                None => self.answer_prompt(input),
            }
            if page != Place::Prompt {
                self.typing.end_input(input, page);
            }
        }
        self.follow_subject();
    }

    fn run_binding(&mut self, binding: &'static Binding, nth: usize, input: &Input) {
        let is_text = is_text_input(input);
        match binding.guard {
            Guard::None => (binding.action)(self, nth),
            _ if is_text && self.typing.follows_text() => {
                let key = input.as_key_event().map(keys::name).unwrap_or_default();
                self.tell(format!("Ignored {key} as typed text. Press it after a pause, or s in the list to search."));
            }
            Guard::Deferred(activity) if is_text => {
                self.pin_selection();
                let get_subject_id = |state: &Self| state.subject().map(|session| session.full_id.clone());
                let expected_id = get_subject_id(self);
                self.defer_action(activity, move |state| {
                    // A refresh may have removed the session meanwhile.
                    if get_subject_id(state) == expected_id {
                        (binding.action)(state, nth);
                    }
                });
            }
            Guard::Deferred(_) => (binding.action)(self, nth),
            Guard::NotAfterText => {
                (binding.action)(self, nth);
                self.is_preparing_question = self.errands.is_pending(Errand::Job);
            }
        }
    }

    fn point(&mut self, mouse: MouseEvent) {
        let (panes, at) = (self.panes(), Position::new(mouse.column, mouse.row));
        let is_on_rows = self.pages.is_empty() && !panes.preview.contains(at);
        let direction = match mouse.kind {
            _ if self.prompt.is_some() => return,
            MouseEventKind::ScrollUp => -1,
            MouseEventKind::ScrollDown => 1,
            MouseEventKind::Down(MouseButton::Left) if is_on_rows && panes.rows.contains(at) => {
                return self.click_line(usize::from(at.y - panes.rows.y));
            }
            _ => return,
        };
        if is_on_rows {
            self.select(Motion::Lines(direction))
        } else {
            self.scroll(Motion::Lines(direction * WHEEL_LINES))
        }
    }

    pub fn place(&self) -> Place {
        match self.pages.last() {
            _ if self.prompt.is_some() => Place::Prompt,
            Some(Page::Detail(_)) => Place::Detail,
            Some(Page::Transcript) => Place::Transcript,
            Some(Page::Help(_)) => Place::Help,
            None if self.list.is_typing => Place::Typing,
            None => Place::List,
        }
    }

    fn is_editing(&self) -> bool {
        matches!(self.place(), Place::Typing | Place::Prompt)
    }

    /// The session that keys act on.
    pub fn subject(&self) -> Option<&Listed> {
        self.detail().map(|detail| &detail.session).or_else(|| self.list.selected().map(|hit| &hit.session))
    }

    pub fn panes(&self) -> Panes {
        Panes::of(self.size)
    }

    pub fn resize(&mut self, size: Size) {
        self.size = size;
        self.keep_selection_in_view();
    }

    /// The text on view, which on the list is the preview, and its place on the screen.
    pub fn pager_mut(&mut self) -> Option<(&mut Pager, Rect)> {
        let panes = self.panes();
        match self.pages.last_mut() {
            Some(Page::Detail(detail)) => Some((&mut detail.pager, panes.page)),
            Some(Page::Help(pager)) => Some((pager, panes.page)),
            Some(Page::Transcript) => self.reader.pager_mut().map(|pager| (pager, panes.page)),
            None => self.reader.pager_mut().map(|pager| (pager, panes.preview)),
        }
    }

    pub fn scroll(&mut self, motion: Motion) {
        if let Some((pager, area)) = self.pager_mut() {
            pager.scroll(motion, area.as_size());
        }
    }

    /// Closes the page, else clears what was typed, else quits.
    pub fn go_back(&mut self) {
        if self.pages.pop().is_some() {
            self.describe();
        } else if !self.clear_query() {
            self.ending = Some(Ending::Quit);
        }
    }

    /// Does not wait for a job, as quitting otherwise does.
    pub fn interrupt(&mut self) {
        self.errands.cancel_all();
        self.ending = Some(Ending::Quit);
    }

    /// An answer that the user asked an LLM for is paid for, so it is worth waiting for too.
    pub fn take_ending(&mut self) -> Option<Ending> {
        self.ending.take_if(|_| !self.errands.is_pending(Errand::Job) && !self.errands.is_pending(Errand::Enrich))
    }

    pub fn tell(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), is_error: false });
    }

    pub fn notify(&mut self, notices: Vec<rethread_core::Notice>) {
        use rethread_core::Notice::{Note, Warning};
        if !notices.is_empty() {
            self.tell(Vec::from_iter(notices.into_iter().map(|(Note(text) | Warning(text))| text)).join("\n"));
        }
    }

    pub fn fail(&mut self, error: &anyhow::Error) {
        self.notice = Some(Notice { text: self.explain(error), is_error: true });
    }

    pub fn explain(&self, error: &anyhow::Error) -> String {
        let hint = error.downcast_ref().and_then(|error| hints::hint(error, self.setup.program));
        format!("{error:#}{}", hint.map(|hint| format!("\nhint: {hint}")).unwrap_or_default())
    }
}
