//! A line of text that the user edits.

use crossterm::event::{Event as Input, KeyModifiers};
use tui_input::InputRequest;
use tui_input::backend::crossterm::to_input_request;

use crate::output::safe;

pub type Field = tui_input::Input;

/// The text before the cursor, and the rest.
pub fn at_cursor(field: &Field) -> (&str, &str) {
    let text = field.value();
    text.split_at(text.char_indices().nth(field.cursor()).map_or(text.len(), |(at, _)| at))
}

/// Returns whether the text changed.
pub fn edit(field: &mut Field, input: &Input) -> bool {
    let request = match input {
        Input::Paste(pasted) => {
            let (before, after) = at_cursor(field);
            let before = format!("{before}{}", safe::line(pasted.trim_end_matches(['\r', '\n'])));
            *field = Field::new(format!("{before}{after}")).with_cursor(before.chars().count());
            return true;
        }
        Input::Key(key) if key.modifiers == KeyModifiers::ALT => match key.code.as_char() {
            Some('b') => Some(InputRequest::GoToPrevWord),
            Some('f') => Some(InputRequest::GoToNextWord),
            Some('d') => Some(InputRequest::DeleteNextWord),
            _ => to_input_request(input),
        },
        _ => to_input_request(input),
    };
    let is_safe =
        |request: &InputRequest| !matches!(request, InputRequest::InsertChar(typed) if safe::is_unsafe(*typed));
    request.filter(is_safe).and_then(|request| field.handle(request)).is_some_and(|changed| changed.value)
}
