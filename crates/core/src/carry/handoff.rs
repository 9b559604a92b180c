//! Turns as plain text, which any agent can take. A vendor's server may reject another's tool calls and reasoning.

use crate::agents::Agent;
use crate::privacy::{Cleared, MASK};
use crate::roots::Roots;
use crate::session::{Step, ToolCall, Turn, tool_calls};
use crate::text::{abridged, counted, one_line};
use crate::topics::Digest;

const HEADLINE_CHARACTERS: usize = 300;
const RESULT_CHARACTERS: usize = 400;
/// A digest may take one part in so many of the history.
const DIGEST_SHARE: usize = 5;
/// Turns alternate, so the digest needs an answer.
const DIGEST_ANSWER: &str = "I have read the digest, and will go on from there.";
/// More than [`abridged`] adds to a prompt and a reply.
const CUT_MARKS: usize = 16;

pub struct Handoff<'a> {
    pub session: &'a Cleared,
    /// Turns of that session.
    pub turns: &'a [&'a Turn],
    pub from: &'a dyn Agent,
    pub roots: &'a Roots,
}

impl Handoff<'_> {
    /// At most `limit` characters, and what the user should know of them.
    pub fn history(&self, limit: usize) -> (Vec<Turn>, Vec<String>) {
        let mut history: Vec<_> = self.turns.iter().map(|turn| self.plain(turn)).collect();
        let mut notes = vec![self.losses()];
        if history.iter().map(characters).sum::<usize>() > limit {
            notes.extend(self.fit(&mut history, limit));
        }
        // Only those count that would have been sent.
        let masks =
            history.iter().map(|turn| turn.prompt.matches(MASK).count() + turn.last_words().matches(MASK).count());
        match masks.sum::<usize>().min(self.session.masked) {
            0 => {}
            masked => notes.push(format!("Masked {}; --show-secrets keeps them.", counted(masked, "secret"))),
        }
        (history, notes)
    }

    /// Its steps become one reply.
    fn plain(&self, turn: &Turn) -> Turn {
        let paragraphs = turn.steps.iter().map(|step| match step {
            Step::Text(text) => text.clone(),
            Step::Tool(call) => self.call(call),
        });
        Turn { at: turn.at, ..exchange(turn.prompt.clone(), paragraphs.collect::<Vec<_>>().join("\n\n")) }
    }

    /// In the past tense and unlike any tool syntax, so that the next model does not take it for a way to call one.
    fn call(&self, call: &ToolCall) -> String {
        let mut headline = self.session.headline(call, self.roots);
        if call.command.is_none() && call.files.is_empty() {
            headline = format!("{headline} {}", call.input);
        }
        let result = match call.output.trim() {
            "" => String::new(),
            output => format!("\nIt gave: {}", abridged(output, RESULT_CHARACTERS)),
        };
        format!("(Earlier, {} used a tool: {}{result})", self.from.title(), one_line(&headline, HEADLINE_CHARACTERS))
    }

    fn losses(&self) -> String {
        let transcript = &self.session.transcript;
        let calls = match tool_calls(self.turns.iter().flat_map(|turn| &turn.steps)).count() {
            0 => String::new(),
            calls => format!("{} became short text. ", counted(calls, "tool call")),
        };
        let summaries = (!transcript.summaries.is_empty()).then_some("the agent's own summaries");
        let opening = (!transcript.opening.is_empty()).then_some("what came before the first prompt");
        let lost: Vec<_> = ["any reasoning and attachments"].into_iter().chain(summaries).chain(opening).collect();
        format!("{calls}Left out: {}.", lost.join("; "))
    }

    /// Keeps the latest turns whole, after a digest of those before them.
    fn fit(&self, history: &mut Vec<Turn>, limit: usize) -> Vec<String> {
        let digest_room = limit / DIGEST_SHARE;
        let room = limit - digest_room;
        let sums = history.iter().rev().scan(0, |sum, turn| {
            *sum += characters(turn);
            Some(*sum)
        });
        let whole = sums.take_while(|&sum| sum <= room).count();
        let (start, mut notes) = (history.len() - whole.max(1), Vec::new());
        history.drain(..start);
        if whole == 0 {
            history[0] = cut(&history[0], room.saturating_sub(CUT_MARKS));
            notes.push("The last turn alone is too long, so its middle was cut.".to_owned());
        }
        if start > 0 {
            let first = counted(start, "turn");
            let digest = Digest {
                title: "How this chat began".to_owned(),
                source: format!("A digest of its first {first}, with {}.", self.from.title()),
                // Later turns follow, in which what was open has most likely been settled.
                open: Vec::new(),
                ..Digest::extract(&self.turns[..start], self.session.dir.as_deref())
            };
            let digest = digest.markdown(digest_room.saturating_sub(DIGEST_ANSWER.len()));
            history.insert(0, Turn { at: self.turns[0].at, ..exchange(digest, DIGEST_ANSWER.to_owned()) });
            notes.insert(0, format!("The history is too long, so a digest stands for its first {first}."));
        }
        notes
    }
}

/// Whether the first is our digest of a long chat's start, and quotes the other.
pub fn is_digest_of(digest: &Turn, turn: &Turn) -> bool {
    const QUOTED_CHARACTERS: usize = 30;
    let is_quoted = |sentence: &str| {
        let start: String = sentence.trim().chars().take(QUOTED_CHARACTERS).collect();
        start.len() >= QUOTED_CHARACTERS / 2 && digest.prompt.contains(&start)
    };
    digest.reply() == DIGEST_ANSWER
        && [&*turn.prompt, turn.last_words()].into_iter().flat_map(|text| text.split(['\n', '.'])).any(is_quoted)
}

fn exchange(prompt: String, reply: String) -> Turn {
    Turn { prompt, steps: Vec::from_iter((!reply.is_empty()).then_some(Step::Text(reply))), ..Turn::default() }
}

/// The prompt and the reply each get half of the room, and what the other leaves.
fn cut(turn: &Turn, room: usize) -> Turn {
    let reply = turn.last_words();
    let for_prompt = turn.prompt.chars().count().min(room - reply.chars().count().min(room / 2));
    Turn { at: turn.at, ..exchange(abridged(&turn.prompt, for_prompt), abridged(reply, room - for_prompt)) }
}

/// How much of a model's context it takes.
pub fn characters(turn: &Turn) -> usize {
    let texts = turn.steps.iter().flat_map(|step| match step {
        Step::Text(text) => [text.as_str(), ""],
        Step::Tool(call) => [call.input.as_str(), call.output.as_str()],
    });
    texts.chain([turn.prompt.as_str()]).map(|text| text.chars().count()).sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::agents;
    use crate::privacy::{Gate, Secrets};
    use crate::session::{Session, Transcript};

    fn handed(turns: Vec<Turn>, limit: usize) -> (Vec<Turn>, String) {
        let roots = &Roots::under("/home/nobody");
        let session = Session { transcript: Transcript { turns, ..Transcript::default() }, ..Session::default() };
        let session = &Gate::new(&Default::default(), roots).admit(session, Secrets::Mask).unwrap();
        let turns: Vec<_> = session.transcript.turns.iter().collect();
        let (history, notes) = Handoff { session, turns: &turns, from: agents::ALL[0], roots }.history(limit);
        (history, notes.join(" "))
    }

    #[test]
    fn a_call_becomes_short_text_and_only_secrets_that_travel_are_counted() {
        let secret = " https://me:hunter2@host ";
        let output = ["start", &"x".repeat(900), secret, &"x".repeat(900), "end"].concat();
        let call = ToolCall { command: Some("make".into()), output, failed: true, ..ToolCall::default() };
        let steps = vec![Step::Tool(call), Step::Text("It broke.".into())];
        let (history, notes) = handed(vec![Turn { prompt: secret.into(), steps, ..Turn::default() }], 10_000);
        let [Step::Text(reply)] = &history[0].steps[..] else { panic!("{history:?}") };
        assert!(reply.starts_with("(Earlier, Kiro used a tool: $ make (failed)\nIt gave: start"), "{reply}");
        assert!(reply.ends_with("end)\n\nIt broke.") && reply.len() < 600, "{reply}");
        assert!(notes.contains("1 tool call became") && notes.contains("Masked 1 secret;"), "{notes}");
    }

    #[test]
    fn a_long_history_keeps_its_goal_and_its_latest_turns() {
        let turn = |number| exchange(format!("Shear alpaca {number}"), "Wool everywhere. ".repeat(50));
        let turns: Vec<_> = (1..=40).map(turn).collect();
        let (history, notes) = handed(turns.clone(), 5000);
        assert_eq!(history[1..], turns[36..]);
        assert!(history[0].prompt.contains("Shear alpaca 1\n") && notes.contains("first 36 turns"), "{notes}");
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        #[test]
        fn a_history_always_fits(sizes in prop::collection::vec((1..1500usize, 0..1500usize), 1..6)) {
            let turns = sizes.iter().map(|&(prompt, reply)| exchange("问".repeat(prompt), "a".repeat(reply)));
            let (history, _) = handed(turns.collect(), 2000);
            prop_assert!(history.iter().map(characters).sum::<usize>() <= 2000);
            prop_assert!(history[history.len() - 1].prompt.starts_with('问'));
        }
    }
}
