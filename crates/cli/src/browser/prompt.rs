//! Asking the user for a text, a choice or a yes. Esc closes any prompt and does nothing, and so does any other key that
//! is not an answer to a choice or a confirmation.

use crossterm::event::Event as Input;

use super::field::{self, Field};
use super::keys;
use super::state::State;
use super::typing::is_text_input;

type Then<T> = Box<dyn FnOnce(&mut State, T)>;

pub struct Prompt {
    pub title: String,
    pub kind: Kind,
}

pub enum Kind {
    Text { field: Field, origin: TextOrigin, then: Then<String> },
    Choice { options: Vec<String>, selected: usize, then: Then<usize> },
    Confirm { question: String, then: Then<()> },
}

/// Whether a text prompt was opened on purpose, judged by its first input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextOrigin {
    NoInputYet,
    Deliberate,
    /// The text followed the prompt's key without a pause, as `est` does in `test`. Saving it needs a confirmation.
    RestOfWord,
}

impl Prompt {
    /// Keys and their words, for the footer.
    pub fn keys(&self) -> &'static [(&'static str, &'static str)] {
        match self.kind {
            Kind::Text { .. } => &[("Enter", "save"), ("Ctrl-U", "empty"), ("Esc", "cancel")],
            Kind::Choice { .. } => &[("↑ ↓", "move"), ("Enter", "choose"), ("Esc", "cancel")],
            Kind::Confirm { .. } => &[("y", "yes"), ("Ctrl-Y", "yes, at once"), ("n", "no")],
        }
    }
}

impl State {
    pub fn ask_text(&mut self, title: &str, initial: String, then: impl FnOnce(&mut State, String) + 'static) {
        self.open_prompt(
            title,
            Kind::Text { field: initial.into(), origin: TextOrigin::NoInputYet, then: Box::new(then) },
        );
    }

    /// `then` gets the position of one of the options, of which there must be some.
    pub fn ask_choice(&mut self, title: &str, options: Vec<String>, then: impl FnOnce(&mut State, usize) + 'static) {
        self.open_prompt(title, Kind::Choice { options, selected: 0, then: Box::new(then) });
    }

    /// Runs `then` after Ctrl-Y, or after a `y` that is not part of typed text.
    pub fn ask_to_confirm(&mut self, title: &str, question: String, then: impl FnOnce(&mut State) + 'static) {
        self.open_prompt(title, Kind::Confirm { question, then: Box::new(|state, ()| then(state)) });
    }

    fn open_prompt(&mut self, title: &str, kind: Kind) {
        self.prompt = Some(Prompt { title: title.to_owned(), kind });
    }

    pub(super) fn answer_prompt(&mut self, input: &Input) {
        let Some(Prompt { title, kind }) = self.prompt.take() else { return };
        let key = input.as_key_event().map(keys::name).unwrap_or_default();
        let is_too_early = self.typing.is_too_early_to_answer();
        match (kind, key.as_str()) {
            (_, "Esc") => self.typing.reset(),
            (Kind::Text { field, origin, then }, "Enter") => {
                let text = field.value().trim().to_owned();
                if origin == TextOrigin::RestOfWord {
                    self.typing.record_text();
                    self.ask_to_confirm(&title, format!("Use “{text}”?"), |state| then(state, text));
                } else {
                    self.typing.reset();
                    then(self, text);
                }
            }
            (Kind::Text { mut field, mut origin, then }, _) => {
                if origin == TextOrigin::NoInputYet {
                    let is_rest_of_word = is_too_early && is_text_input(input);
                    origin = if is_rest_of_word { TextOrigin::RestOfWord } else { TextOrigin::Deliberate };
                }
                field::edit(&mut field, input);
                self.open_prompt(&title, Kind::Text { field, origin, then });
            }
            (kind @ Kind::Choice { .. }, "Enter") | (kind @ Kind::Confirm { .. }, "y" | "Y") if is_too_early => {
                self.tell(format!("Ignored {key} directly after a letter. Press it again to answer."));
                self.open_prompt(&title, kind);
            }
            (Kind::Choice { selected, then, .. }, "Enter") => {
                self.typing.reset();
                then(self, selected);
            }
            (Kind::Choice { options, selected, then }, "↑" | "k" | "Ctrl-P" | "↓" | "j" | "Ctrl-N") => {
                if !is_text_input(input) {
                    self.typing.reset();
                } else if is_too_early {
                    self.typing.record_text();
                }
                let selected = match key.as_str() {
                    "↑" | "k" | "Ctrl-P" => selected.saturating_sub(1),
                    _ => (selected + 1).min(options.len().saturating_sub(1)),
                };
                self.open_prompt(&title, Kind::Choice { options, selected, then });
            }
            (Kind::Confirm { then, .. }, "Ctrl-Y") => {
                self.typing.reset();
                then(self, ());
            }
            (Kind::Confirm { then, .. }, "y" | "Y") => {
                self.typing.record_text();
                self.defer_action("Going ahead", |state| then(state, ()));
            }
            (Kind::Choice { .. } | Kind::Confirm { .. }, _) => self.typing.end_input(input, keys::Place::Prompt),
        }
    }
}
