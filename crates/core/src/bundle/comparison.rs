//! Deciding whether one copy of a session has every turn of another. No bundle is replaced without this test.

use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::Packed;
use crate::agents::Agent;
use crate::agents::native::Native;
use crate::change::ChangeError;
use crate::error::Result;
use crate::problem::ProblemKind;
use crate::session::{Detail, Session, Transcript, Turn, texts, tool_calls};

impl Packed {
    /// Parses the session. Returns `None` if its files hold no such session, and an error if they cannot be unpacked.
    pub fn parse_session(&self, agent: &dyn Agent, detail: Detail, temp_directory: &Path) -> Result<Option<Session>> {
        match self.session(agent, detail, temp_directory) {
            Ok(session) => Ok(Some(session)),
            Err(error @ ChangeError::Failed { .. }) => Err(error.into()),
            Err(ChangeError::Store(problem)) if problem.kind == ProblemKind::Unreadable => Err(problem.into()),
            Err(_) => Ok(None),
        }
    }

    /// Returns whether this copy has every turn of `older`, rewound ones included. If either does not parse, it has
    /// them only if it has all of its bytes.
    pub fn contains_turns_of(&self, older: &Self, agent: &dyn Agent, temp_directory: &Path) -> Result<bool> {
        if is_byte_prefix(&older.native, &self.native) {
            return Ok(true);
        }
        let Some(older_session) = older.parse_session(agent, Detail::Full, temp_directory)? else { return Ok(false) };
        let Some(newer_session) = self.parse_session(agent, Detail::Full, temp_directory)? else { return Ok(false) };
        Ok(contains_turns(newer_session.transcript, older_session.transcript))
    }

    /// Adds the files of `older` that this copy lacks, if the rest has only grown. An agent may delete saved tool output
    /// and file checkpoints before their session.
    pub fn adopt_side_files(&mut self, mut older: Self) {
        let own_paths: HashSet<_> = self.native.files.iter().map(|file| file.path.clone()).collect();
        let missing: Vec<_> = older.native.files.extract_if(.., |file| !own_paths.contains(&file.path)).collect();
        // A redacted session's side files may quote the turn.
        if !missing.is_empty() && !self.partial && is_byte_prefix(&older.native, &self.native) {
            self.native.add_packed_side_files(missing);
        }
    }
}

/// Returns whether `newer` is `older` with bytes appended or files added, as an append-only log usually is.
fn is_byte_prefix(older: &Native, newer: &Native) -> bool {
    let newer_files: HashMap<_, _> = newer.files.iter().map(|file| (&file.path, &file.content)).collect();
    let has_all_bytes = older
        .files
        .iter()
        .all(|file| newer_files.get(&file.path).is_some_and(|content| content.starts_with(&file.content)));
    has_all_bytes && older.key == newer.key && older.databases == newer.databases
}

/// Returns whether each turn of `older` has a turn of its own in `newer` that contains it.
fn contains_turns(newer: Transcript, older: Transcript) -> bool {
    let newer_turns = list_all_turns(newer);
    let mut candidates_by_prompt = HashMap::<&str, Vec<&Turn>>::default();
    for turn in &newer_turns {
        candidates_by_prompt.entry(turn.prompt.trim()).or_default().push(turn);
    }
    for turn in list_all_turns(older).iter().filter(|turn| !turn.is_redacted()) {
        let Some(candidates) = candidates_by_prompt.get_mut(turn.prompt.trim()) else { return false };
        let Some(index) = candidates.iter().position(|candidate| contains_steps(candidate, turn)) else { return false };
        candidates.remove(index);
    }
    true
}

/// Lists the current and the rewound turns, after the steps that precede the first prompt as one more turn.
fn list_all_turns(transcript: Transcript) -> Vec<Turn> {
    let mut turns = Vec::new();
    if !transcript.opening.is_empty() {
        turns.push(Turn { steps: transcript.opening, ..Turn::default() });
    }
    turns.extend(transcript.turns);
    turns.extend(transcript.rewound);
    turns
}

fn contains_steps(newer: &Turn, older: &Turn) -> bool {
    let newer_reply = newer.reply();
    if !texts(&older.steps).all(|text| newer_reply.contains(text.trim())) {
        return false;
    }
    let newer_call_count = tool_calls(&newer.steps).count();
    // A session that was restored into another client version has all of its tool calls as text.
    let has_calls_as_text = newer_call_count == 0 && newer_reply.len() > older.reply().len();
    let has_all_calls = newer_call_count >= tool_calls(&older.steps).count();
    has_calls_as_text || (has_all_calls && count_tool_outputs(newer) >= count_tool_outputs(older))
}

fn count_tool_outputs(turn: &Turn) -> usize {
    tool_calls(&turn.steps).filter(|call| !call.output.is_empty()).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read::Recorder;
    use crate::session::ToolCall;

    /// Builds a transcript of (prompt, reply, tool call count) turns, rewound to `current_count` turns.
    fn build_transcript(turns: &[(&str, &str, usize)], current_count: usize) -> Transcript {
        let mut recorder = Recorder::default();
        for &(prompt, reply, call_count) in turns {
            recorder.prompt(None, None, prompt);
            recorder.say(reply);
            for _ in 0..call_count {
                recorder.call(None, ToolCall::default());
            }
        }
        recorder.rewind(current_count);
        recorder.finish()
    }

    const OLDER: [(&str, &str, usize); 3] = [("alpaca", "One.", 0), ("go on", "Done.", 2), ("go on", "Done.", 2)];

    #[test]
    fn growing_and_rewinding_keep_every_turn() {
        let grown = [OLDER[0], OLDER[1], ("go on", "Done. More.", 3), ("bison", "Two.", 0)];
        assert!(contains_turns(build_transcript(&grown, 4), build_transcript(&OLDER, 3)));
        assert!(contains_turns(build_transcript(&OLDER, 1), build_transcript(&OLDER, 3)));
    }

    #[test]
    fn a_missing_turn_reply_or_tool_call_is_a_loss() {
        for newer in [
            &OLDER[..2],
            &OLDER[1..],
            &[("alpaca", "Other.", 0), OLDER[1], OLDER[2]],
            &[OLDER[0], OLDER[1], ("go on", "Done.", 1)],
        ] {
            assert!(!contains_turns(build_transcript(newer, newer.len()), build_transcript(&OLDER, 3)), "{newer:?}");
        }
        assert!(!contains_turns(build_transcript(&OLDER[..1], 1), build_transcript(&OLDER, 1)), "rewound turns count");
    }
}
