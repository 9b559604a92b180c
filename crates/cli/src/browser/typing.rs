//! Telling a command key from a character of typed text.
//!
//! Outside the search box letters are commands, but users type words there by mistake. A letter with side effects
//! therefore acts only if it is isolated: no text precedes it within [`WORD_TIMEOUT`], and no key follows it within that
//! time. Control keys cannot be part of a word, so they act immediately.

use std::time::{Duration, Instant};

use crossterm::event::{Event as Input, KeyCode, KeyModifiers};

use super::keys::Place;
use super::state::State;

/// Characters that are less than this far apart belong to the same text.
pub const WORD_TIMEOUT: Duration = Duration::from_secs(1);
/// An answer that follows a typed character sooner than this was typed before the user could read the question.
pub const MIN_ANSWER_DELAY: Duration = Duration::from_millis(500);

/// An input with the time at which it was read from the terminal.
#[derive(Debug, Clone)]
pub struct TimedInput {
    pub input: Input,
    pub time: Instant,
}

/// Tracks text that is typed where letters are commands.
#[derive(Default)]
pub struct TypingTracker {
    /// The time of the input that is being handled.
    input_time: Option<Instant>,
    /// The time of the latest character of such text, before the current input.
    last_text_time: Option<Instant>,
}

impl TypingTracker {
    /// Starts handling an input that was read at `time`.
    pub fn begin_input(&mut self, time: Instant) {
        self.input_time = Some(time);
    }

    /// Records the current input, once it has been handled. `page` is what had the focus when it arrived.
    pub fn end_input(&mut self, input: &Input, page: Place) {
        let continues_text = self.follows_text();
        let code = input.as_key_event().map(|key| key.code);
        let is_text = match code {
            Some(KeyCode::Enter | KeyCode::Tab | KeyCode::Backspace) => continues_text,
            _ if !is_text_input(input) => false,
            // A query, and the keys that start one or move through the rows, may be followed by a command at once.
            _ if page == Place::Typing => continues_text,
            Some(KeyCode::Char('s' | '/' | 'j' | 'k' | ' ')) if page == Place::List => continues_text,
            _ => true,
        };
        if is_text {
            self.record_text();
        } else {
            self.reset();
        }
    }

    /// Records the current input as a character of typed text.
    pub fn record_text(&mut self) {
        self.last_text_time = self.input_time;
    }

    /// Ends the typed text, so that the next letter counts as a command.
    pub fn reset(&mut self) {
        self.last_text_time = None;
    }

    /// Returns whether the current input continues typed text.
    pub fn follows_text(&self) -> bool {
        self.follows_text_within(WORD_TIMEOUT)
    }

    /// Returns whether the current input came too soon after typed text to answer a question.
    pub fn is_too_early_to_answer(&self) -> bool {
        self.follows_text_within(MIN_ANSWER_DELAY)
    }

    fn follows_text_within(&self, interval: Duration) -> bool {
        match (self.input_time, self.last_text_time) {
            (Some(input_time), Some(last_text_time)) => input_time < last_text_time + interval,
            _ => false,
        }
    }
}

/// Returns whether `input` is a paste or a printable character.
pub fn is_text_input(input: &Input) -> bool {
    match input {
        Input::Paste(_) => true,
        Input::Key(key) => {
            let modifiers = key.modifiers - KeyModifiers::SHIFT;
            // Windows reports a character that is typed with AltGr as having Control and Alt.
            key.code.as_char().is_some()
                && (modifiers.is_empty() || modifiers == KeyModifiers::CONTROL | KeyModifiers::ALT)
        }
        _ => false,
    }
}

/// An action that runs at `deadline`, unless an input arrives before then.
pub struct DeferredAction {
    pub deadline: Instant,
    run: Box<dyn FnOnce(&mut State)>,
}

impl State {
    /// Runs `action` once [`WORD_TIMEOUT`] has passed without input. `activity` names it meanwhile, as in "Resuming".
    pub(super) fn defer_action(&mut self, activity: &str, action: impl FnOnce(&mut State) + 'static) {
        let Some(input_time) = self.typing.input_time else { return };
        self.deferred_action = Some(DeferredAction { deadline: input_time + WORD_TIMEOUT, run: Box::new(action) });
        self.tell(format!("{activity} in a second. Any key cancels."));
    }

    /// Runs the deferred action if its deadline is at or before `time`.
    pub(super) fn run_due_action(&mut self, time: Instant) {
        if let Some(action) = self.deferred_action.take_if(|action| action.deadline <= time) {
            self.notice = None;
            (action.run)(self);
        }
    }
}
