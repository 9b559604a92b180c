//! A Classic row's `transcript`: what the terminal showed, which outlives `/compact` and `/clear`.

use foldhash::HashMap;

use crate::read::Recorder;
use crate::read::json::Text;
use crate::session::{Step, Turn};

enum Shown<'a> {
    Typed(String),
    /// A reply, or an error message.
    Said(&'a str),
}

impl<'a> Shown<'a> {
    /// `None` for a slash command, and for the answer to "allow this action?".
    fn parse(line: &'a str) -> Option<Self> {
        if let Some((text, _)) = line.rsplit_once("\n[Tool uses: ").filter(|_| line.ends_with(']')) {
            return Some(Self::Said(text));
        }
        let Some(typed) = line.strip_prefix("> ") else { return Some(Self::Said(line)) };
        let first_word = typed.split_whitespace().next()?;
        let is_command = first_word.strip_prefix('/').is_some_and(|name| !name.contains(['/', '.']));
        let is_approval = ["y", "n", "t"].iter().any(|answer| typed.trim().eq_ignore_ascii_case(answer));
        (!is_command && !is_approval).then(|| Self::Typed(typed.replace("> \n", "\n")))
    }

    fn text(&self) -> &str {
        match self {
            Self::Typed(text) => text.trim(),
            Self::Said(text) => text.trim(),
        }
    }
}

/// The turns that `history` has lost: those that `/compact` or `/clear` dropped from its start, and the others, such
/// as side chats and prompts that got no answer.
pub fn lost_turns<'a>(transcript: &[Text<'_>], history: impl Iterator<Item = &'a str>) -> (Vec<Turn>, Vec<Turn>) {
    let mut unmatched: HashMap<&str, usize> = HashMap::default();
    history.for_each(|text| *unmatched.entry(text.trim()).or_default() += 1);
    let mut start = unmatched.is_empty().then_some(transcript.len());
    let mut lost = Vec::new();
    let entries = transcript.iter().enumerate().filter_map(|(position, line)| Some((position, Shown::parse(line)?)));
    // From the end, because `history` keeps the later of two equal texts.
    for (position, shown) in entries.rev() {
        match unmatched.get_mut(shown.text()) {
            Some(count @ 1..) => {
                *count -= 1;
                start = Some(position);
            }
            _ => lost.push((position, shown)),
        }
    }
    let (mut before, mut after) = (Recorder::default(), Recorder::default());
    for (position, shown) in lost.into_iter().rev() {
        let recorder = if start.is_some_and(|start| position < start) { &mut before } else { &mut after };
        match shown {
            Shown::Typed(prompt) => recorder.prompt(None, None, prompt),
            Shown::Said(text) => recorder.say(text),
        }
    }
    let (before, after) = (before.finish(), after.finish());
    let (earlier, mut aside): (Vec<_>, Vec<_>) = before.turns.into_iter().partition(|turn| !turn.steps.is_empty());
    let unprompted = |steps: Vec<Step>| (!steps.is_empty()).then(|| Turn { steps, ..Turn::default() });
    aside.extend([before.opening, after.opening].into_iter().filter_map(unprompted).chain(after.turns));
    (earlier, aside)
}
