//! Turns that the user erased. A rule holds hashes, and no text.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::session::{Session, Step, Transcript, Turn, TurnId};
use crate::text::terms::Analyzer;
use crate::topics::is_pleasantry;

/// The prompt of a redacted turn. The turn keeps its place, so that the others keep their numbers.
const PLACEHOLDER: &str = "[redacted]";

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Redaction {
    /// The id finds the turn while it grows. The content finds it once it is rewound, renumbered or forked, unless
    /// it `has_twin`: another turn with the same words, such as "continue" and "Done.".
    Turn { id: TurnId, content: u64, has_twin: bool, takes_title: bool },
    /// All of a run that a redacted turn started.
    Run,
}

impl Redaction {
    /// For a session that was read with its secrets shown.
    pub fn of(session: &Session, position: usize, id: TurnId) -> Self {
        let (turns, takes_title) = (&session.transcript.turns, session.title_is_from(position));
        let own = content(&turns[position]);
        let has_twin = turns.iter().filter(|turn| content(turn) == own).count() > 1;
        Self::Turn { id, content: own, has_twin, takes_title }
    }
}

impl Session {
    /// Whether the agent may have made its title from this turn, counted from 0.
    pub fn title_is_from(&self, position: usize) -> bool {
        let turns = &self.transcript.turns;
        let others = turns.iter().enumerate().filter(|&(at, _)| at != position).map(|(_, turn)| turn);
        turns[..position].iter().all(|turn| is_pleasantry(&turn.prompt))
            || title_tells_of(self, [&turns[position]], others)
    }
}

impl Turn {
    pub fn redacted() -> Self {
        Self { prompt: PLACEHOLDER.into(), ..Self::default() }
    }

    pub fn is_redacted(&self) -> bool {
        self.prompt == PLACEHOLDER && self.steps.is_empty()
    }
}

/// By session id.
#[derive(Debug, Clone, Default)]
pub struct Redactions(BTreeMap<String, Vec<Redaction>>);

impl Extend<(String, Redaction)> for Redactions {
    fn extend<T: IntoIterator<Item = (String, Redaction)>>(&mut self, rules: T) {
        rules.into_iter().for_each(|(session, rule)| self.0.entry(session).or_default().push(rule));
    }
}

impl Redactions {
    pub fn sessions(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// Of the rules for a session and its parent: the same on every machine that knows them.
    pub fn fingerprint(&self, id: &str, parent: Option<&String>) -> u64 {
        let rules = self.of(id).iter().chain(parent.map_or(&[][..], |parent| self.of(parent)));
        let texts: BTreeSet<_> = rules.filter_map(|rule| serde_json::to_string(rule).ok()).collect();
        xxh3_64(String::from_iter(texts).as_bytes())
    }

    /// Of each session's own rules.
    pub fn fingerprints(&self) -> BTreeMap<String, u64> {
        self.sessions().map(|id| (id.clone(), self.fingerprint(id, None))).collect()
    }

    fn of(&self, id: &str) -> &[Redaction] {
        self.0.get(id).map_or(&[], Vec::as_slice)
    }

    /// Returns whether `session` or its parent has a rule.
    pub fn may_apply_to(&self, session: &Session) -> bool {
        let has_rules = |id: &str| !self.of(id).is_empty();
        has_rules(&session.id) || session.parent.as_ref().is_some_and(|parent| has_rules(&parent.id))
    }

    /// Takes the redacted turns out, with all that the agent may have made from them. `None` if no rule applies.
    pub fn apply(&self, session: &mut Session, ids: &[TurnId]) -> Option<Vec<Turn>> {
        let origin = session.parent.as_ref().filter(|_| !session.is_subagent());
        let (own, inherited) = (self.of(&session.id), origin.map_or(&[][..], |parent| self.of(&parent.id)));
        if own.is_empty() && inherited.is_empty() {
            return None;
        }
        let is_whole = own.contains(&Redaction::Run);
        let present: HashSet<_> = ids.iter().copied().zip(session.transcript.turns.iter().map(content)).collect();
        let is_meant = |turn: &Turn, turn_id: Option<TurnId>, is_rewound: bool| {
            let hash = content(turn);
            let means = |rule: &Redaction, is_own: bool| match rule {
                Redaction::Run => is_own,
                Redaction::Turn { id, content, .. } if Some(*id) == turn_id => is_own || *content == hash,
                // While the turn itself is there, one with the same words is another.
                Redaction::Turn { id, content, has_twin, .. } => {
                    *content == hash && (is_rewound || !(*has_twin || (is_own && present.contains(&(*id, hash)))))
                }
            };
            own.iter().any(|rule| means(rule, true)) || inherited.iter().any(|rule| means(rule, false))
        };
        let Transcript { opening, turns, rewound, .. } = &mut session.transcript;
        let mut taken: Vec<_> = rewound.extract_if(.., |turn| is_meant(turn, turn.own_id(), true)).collect();
        for (turn, _) in turns.iter_mut().zip(ids).filter(|(turn, id)| is_meant(turn, Some(**id), false)) {
            let placeholder = Turn { id: turn.id.clone(), at: turn.at, ..Turn::redacted() };
            taken.push(std::mem::replace(turn, placeholder));
        }
        if own.is_empty() && taken.is_empty() {
            return None;
        } else if is_whole {
            opening.clear();
        }
        let takes_title = |rule: &Redaction| matches!(rule, Redaction::Run | Redaction::Turn { takes_title: true, .. });
        if own.iter().chain(inherited).any(takes_title) || title_tells_of(session, &taken, &session.transcript.turns) {
            session.title = None;
        }
        // A summary may say it in other words.
        session.transcript.summaries.clear();
        Some(taken)
    }
}

/// It is stored, so it must not change. Tool traffic is left out, since it is not always read.
fn content(turn: &Turn) -> u64 {
    xxh3_64([turn.prompt.trim(), turn.reply().trim()].join("\0").as_bytes())
}

/// Whether the title has a word that only these turns have.
fn title_tells_of<'a>(
    session: &Session,
    turns: impl IntoIterator<Item = &'a Turn>,
    others: impl IntoIterator<Item = &'a Turn>,
) -> bool {
    let Some(title) = &session.title else { return false };
    let (theirs, rest) = (words(turns.into_iter().flat_map(texts)), words(others.into_iter().flat_map(texts)));
    words([title.as_str()]).iter().any(|word| theirs.contains(word) && !rest.contains(word))
}

fn texts(turn: &Turn) -> impl Iterator<Item = &str> {
    let steps = turn.steps.iter().filter_map(|step| match step {
        Step::Text(text) => Some(text.as_str()),
        Step::Tool(call) => call.command.as_deref(),
    });
    [turn.prompt.as_str()].into_iter().chain(steps)
}

fn words<'a>(texts: impl IntoIterator<Item = &'a str>) -> HashSet<String> {
    let (mut analyzer, mut words) = (Analyzer::default(), HashSet::default());
    texts.into_iter().for_each(|text| analyzer.terms(text, |term| _ = words.insert(term.text.to_owned())));
    words
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read::Recorder;
    use crate::session::{Parent, Relation};

    fn chat(title: &str, turns: &[(&str, &str)], rewind_to: usize) -> Session {
        let mut recorder = Recorder::default();
        for (prompt, reply) in turns {
            recorder.prompt(None, None, *prompt);
            recorder.say(*reply);
        }
        recorder.summary("They spoke of a marsupial.");
        recorder.rewind(rewind_to);
        Session { id: "a".into(), title: Some(title.into()), transcript: recorder.finish(), ..Session::default() }
    }

    const TURNS: [(&str, &str); 3] = [("feed the alpaca", "Fed."), ("go on", "The wombat hides."), ("go on", "Done.")];

    fn redacted(mut session: Session, position: usize) -> Session {
        let (original, mut rules) = (chat("Alpaca", &TURNS, 3), Redactions::default());
        rules.extend([("a".to_owned(), Redaction::of(&original, position, original.turn_ids()[position]))]);
        let ids = session.turn_ids();
        rules.apply(&mut session, &ids);
        session
    }

    #[test]
    fn only_the_named_turn_goes_of_two_with_one_prompt() {
        let session = redacted(chat("Alpaca", &TURNS, 3), 1);
        assert!(session.transcript.turns.iter().map(Turn::is_redacted).eq([false, true, false]));
        assert_eq!((session.title.as_deref(), session.transcript.summaries.len()), (Some("Alpaca"), 0));
    }

    #[test]
    fn it_stays_gone_when_rewound_compacted_grown_retitled_or_forked() {
        let parent = Some(Parent { id: "a".into(), relation: Relation::Fork });
        for later in [
            chat("Alpaca", &TURNS, 1),
            chat("Alpaca", &TURNS[1..], 2),
            chat("Alpaca", &[("go on", "Earlier."), TURNS[1]], 2),
            chat("Alpaca", &[TURNS[0], ("go on", "The wombat hides. It digs.")], 2),
            chat("Hiding wombats", &TURNS, 3),
            Session { id: "b".into(), parent, ..chat("Alpaca", &TURNS, 3) },
        ] {
            let shown = format!("{:?}", redacted(later, 1));
            assert!(!shown.contains("wombat") && !shown.contains("marsupial"), "{shown}");
        }
    }

    #[test]
    fn the_first_turn_takes_the_title_along_whatever_its_words() {
        assert_eq!(redacted(chat("Camelid care", &TURNS, 3), 0).title, None);
    }
}
