//! Having a model say what a chat was for, what it settled and what it left open.

use serde::Deserialize;

use super::LlmError;
use super::answer::{json_in, line};
use super::prompt::{self, CALL_CHARACTERS, MESSAGE_CHARACTERS};
use crate::session::Turn;
use crate::topics::{Digest, POINT_CHARACTERS};

/// Below this a message says nothing, and it is better to leave out the middle of the chat.
const SHORTEST_MESSAGE: usize = 300;
const RECORD_OVERHEAD: usize = 40;

const TASK: &str = "Below are turns of a chat between a user and a coding agent. Write notes from which another agent \
    can carry on the work without the chat. Be specific: keep names, values and reasons, and say only what the turns show.";
const FORM: &str = r#"{"goal": <what the user wants, in up to three sentences>, "decisions": [<each thing that was decided, found or done and still holds, oldest first>], "open": [<each thing that is unfinished or unanswered>]}"#;

#[derive(Deserialize)]
struct Answer {
    goal: String,
    decisions: Option<Vec<String>>,
    open: Option<Vec<String>>,
}

/// Always one call: the longer the chat, the less is sent of each turn.
pub fn question(turns: &[(usize, &Turn)]) -> String {
    let share = (CALL_CHARACTERS / (2 * turns.len().max(1))).saturating_sub(RECORD_OVERHEAD);
    let limit = share.clamp(SHORTEST_MESSAGE, MESSAGE_CHARACTERS);
    let records: Vec<_> =
        turns.iter().map(|&(number, turn)| prompt::record(&prompt::turn(number, turn, limit))).collect();
    let (first, rest) = records.split_at(records.len().min(1));
    let mut size = 0;
    let fitting = first.iter().chain(rest.iter().rev()).take_while(|record| {
        size += record.chars().count();
        size <= CALL_CHARACTERS
    });
    let left_out = records.len() - fitting.count().max(first.len());
    prompt::framed(TASK, first.iter().chain(&rest[left_out..]), FORM)
}

/// The files and the commands stay as they were recorded.
pub fn improve(digest: &mut Digest, answer: &str) -> Result<(), LlmError> {
    let Answer { goal, decisions, open } = json_in(answer)?;
    if !goal.contains(char::is_alphanumeric) {
        return Err(LlmError::Unusable("the goal is empty"));
    }
    let points = |texts: Option<Vec<String>>| {
        texts.iter().flatten().map(|text| line(text, POINT_CHARACTERS)).filter(|point| !point.is_empty()).collect()
    };
    (digest.goal, digest.decisions, digest.open) = (points(Some(vec![goal])), points(decisions), points(open));
    Ok(())
}
