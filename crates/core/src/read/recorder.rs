//! Turns a stream of records into a transcript.

use jiff::Timestamp;

use crate::session::{HiddenText, Step, ToolCall, Transcript, Turn};

#[derive(Debug, Default)]
pub struct Recorder {
    transcript: Transcript,
    /// Calls that await a result: the call's id, how many turns there were, and its step.
    pending: Vec<(String, usize, usize)>,
}

impl Recorder {
    pub fn prompt(&mut self, id: Option<&str>, at: Option<Timestamp>, text: impl Into<String>) {
        self.transcript.turns.push(Turn { id: id.map(str::to_owned), at, prompt: text.into(), steps: Vec::new() });
    }

    pub fn say(&mut self, text: impl Into<String>) {
        let text = text.into();
        if !text.trim().is_empty() {
            self.steps(self.turn_count()).push(Step::Text(text));
        }
    }

    /// With an id, a later [`Self::result`] completes the call.
    pub fn call(&mut self, id: Option<&str>, call: ToolCall) {
        let turns = self.turn_count();
        let steps = self.steps(turns);
        let step = steps.len();
        steps.push(Step::Tool(call));
        self.pending.extend(id.map(|id| (id.to_owned(), turns, step)));
    }

    /// A result whose call is lost keeps its output, under a call with no name.
    pub fn result(&mut self, id: &str, output: String, failed: bool) {
        if let Some(found) = self.pending.iter().rposition(|(pending, ..)| pending == id) {
            let (_, turns, step) = self.pending.remove(found);
            if let Step::Tool(call) = &mut self.steps(turns)[step] {
                call.output = output;
                call.failed |= failed;
            }
        } else if !output.is_empty() {
            self.call(None, ToolCall { output, failed, ..ToolCall::default() });
        }
    }

    pub fn summary(&mut self, text: impl Into<String>) {
        let text = text.into();
        if !text.trim().is_empty() {
            self.transcript.summaries.push(text);
        }
    }

    /// Adds `text` to the current turn as a [`HiddenText`], unless it is empty.
    pub fn add_hidden_text(&mut self, text: String) {
        if !text.is_empty() {
            let turn = u32::try_from(self.turn_count()).ok().filter(|&number| number > 0);
            self.transcript.hidden_texts.push(HiddenText { turn, text });
        }
    }

    /// Takes back every turn after the first `keep`.
    pub fn rewind(&mut self, keep: usize) {
        let keep = keep.min(self.turn_count());
        self.transcript.rewound.extend(self.transcript.turns.drain(keep..));
        self.pending.retain(|&(_, turns, _)| turns <= keep);
        for hidden in &mut self.transcript.hidden_texts {
            hidden.turn = hidden.turn.filter(|&number| number as usize <= keep);
        }
    }

    pub fn turns(&self) -> &[Turn] {
        &self.transcript.turns
    }

    pub fn turn_count(&self) -> usize {
        self.transcript.turns.len()
    }

    pub fn finish(self) -> Transcript {
        self.transcript
    }

    /// For a reader that records what was taken back on its own. Steps whose prompt stands make a turn with none.
    pub fn finish_with_rewound(mut self, rewound: Self) -> Transcript {
        self.transcript.add_rewound(rewound.transcript);
        self.transcript
    }

    fn steps(&mut self, turns: usize) -> &mut Vec<Step> {
        match turns.checked_sub(1) {
            Some(last) => &mut self.transcript.turns[last].steps,
            None => &mut self.transcript.opening,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::tool_calls;

    #[test]
    fn a_result_finds_its_call_in_an_earlier_turn() {
        let mut recorder = Recorder::default();
        recorder.prompt(None, None, "one");
        recorder.call(Some("a"), ToolCall::default());
        recorder.prompt(None, None, "two");
        recorder.result("a", "late".into(), true);
        let transcript = recorder.finish();
        let call = tool_calls(&transcript.turns[0].steps).next().unwrap();
        assert_eq!((call.output.as_str(), call.failed), ("late", true));
        assert!(transcript.turns[1].steps.is_empty());
    }

    #[test]
    fn a_result_for_a_rewound_call_is_kept_on_its_own() {
        let mut recorder = Recorder::default();
        recorder.prompt(None, None, "one");
        recorder.call(Some("a"), ToolCall::default());
        recorder.rewind(0);
        recorder.result("a", "orphan".into(), false);
        let transcript = recorder.finish();
        assert_eq!((transcript.turns.len(), transcript.rewound.len()), (0, 1));
        assert_eq!(tool_calls(&transcript.opening).next().unwrap().output, "orphan");
    }
}
