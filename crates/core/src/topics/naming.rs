//! Titles, summaries and tags, picked from the words of the chat itself.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::Regex;

use super::sentences::{pattern, sentences, shortened};
use super::words::{Features, Mention, Vocabulary, Word, leading};
use crate::privacy::MASK;
use crate::session::Turn;
use crate::text::terms::Role;

pub const TITLE_CHARACTERS: usize = 64;
pub const SUMMARY_CHARACTERS: usize = 160;
pub const MOST_TAGS: usize = 5;
/// A topic is named by how it starts, and summed up by how it ends.
const TURNS_READ: usize = 3;
const SENTENCES_READ: usize = 12;
/// What a sentence is worth, compared with the one before it; and a turn.
const NEXT_SENTENCE: f32 = 0.9;
const NEXT_TURN: f32 = 0.4;
const LONGEST_TAG_BYTES: usize = 24;

static LEAD_IN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)^(?:(?:hi|hello|hey|ok|okay|yes|so|now|also|unrelated|and|next|great|thanks|please|let'?s|help me|(?:can|could|would) (?:you|we)|(?:i|we) (?:want|need|would like)(?: you)? to)[ ,.:!]+)+",
    )
});
static ANNOUNCEMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)\b(?:let me|i'll|i will)\b"));

pub struct Namer<'a> {
    pub turns: &'a [Turn],
    pub features: &'a [Features],
    pub vocabulary: Vocabulary,
}

impl Namer<'_> {
    /// The title and the summary of these turns, counted from 0.
    pub fn describe(&mut self, members: &[usize]) -> (String, String) {
        let (turns, weights) = (self.turns, self.weights(members));
        let telling: Vec<_> = members.iter().filter(|&&turn| !self.features[turn].vector.is_empty()).collect();
        let telling = if telling.is_empty() { members.iter().collect() } else { telling };
        let prompts = telling.iter().map(|&&turn| sentences(leading(&turns[turn].prompt)).iter().map(titled).collect());
        let replies = telling
            .iter()
            .rev()
            .map(|&&turn| findings(&turns[turn]).iter().map(|said| shortened(said, SUMMARY_CHARACTERS)).collect());
        let asked = || members.iter().map(|&turn| turns[turn].prompt.trim()).find(|prompt| !prompt.is_empty());
        let fallback = |limit| shortened(asked().unwrap_or("(no text)"), limit);
        (
            self.best(prompts, &weights).unwrap_or_else(|| fallback(TITLE_CHARACTERS)),
            self.best(replies, &weights).unwrap_or_else(|| fallback(SUMMARY_CHARACTERS)),
        )
    }

    /// The weightiest words that the user typed.
    pub fn tags(&mut self) -> Vec<String> {
        let weights = self.weights(&(0..self.turns.len()).collect::<Vec<_>>());
        let mut found = HashMap::<Word, &str>::default();
        for Turn { prompt, .. } in self.turns.iter().filter(|turn| !turn.is_redacted()) {
            let mut mentions = self.vocabulary.mentions(prompt);
            // Without spaces, a word shows as a run of pairs that all come again.
            let recurs = |mention: &Mention| self.turns.len() == 1 || self.vocabulary.turn_count(mention.word) > 1;
            mentions.retain(|mention| mention.role == Role::Word || (mention.role == Role::Pair && recurs(mention)));
            for run in mentions.chunk_by(|one, next| next.span.start < one.span.end) {
                let span = run[0].span.start..run[run.len() - 1].span.end;
                if is_tag(&prompt[span.clone()]) && !prompt[..prompt.ceil_char_boundary(span.end + 1)].ends_with(MASK) {
                    found.entry(run[0].word).or_insert(&prompt[span]);
                }
            }
        }
        let merit = |word: &Word| weights.get(word).map(|weight| weight * self.vocabulary.turn_count(*word) as f32);
        let mut ranked: Vec<_> = found.iter().filter_map(|(word, tag)| Some((merit(word)?, *word, tag))).collect();
        ranked.sort_by(|one, other| other.0.total_cmp(&one.0).then(one.1.cmp(&other.1)));
        ranked.iter().take(MOST_TAGS).map(|(.., tag)| tag.to_lowercase()).collect()
    }

    fn weights(&self, members: &[usize]) -> HashMap<Word, f32> {
        let mut weights = HashMap::default();
        for &(word, weight) in members.iter().flat_map(|&turn| &self.features[turn].vector) {
            *weights.entry(word).or_default() += weight;
        }
        weights
    }

    /// The sentence with most of the topic's weight in it. Earlier ones are preferred, and prose over pasted text.
    fn best(&mut self, turns: impl Iterator<Item = Vec<String>>, weights: &HashMap<Word, f32>) -> Option<String> {
        let (mut highest, mut best) = (0.0, None);
        for (turn, sentences) in (0..).zip(turns.take(TURNS_READ)) {
            for (position, sentence) in (0..).zip(sentences.into_iter().take(SENTENCES_READ)) {
                let mut seen = HashSet::default();
                let mut words = self.vocabulary.mentions(&sentence);
                words.retain(|mention| mention.role != Role::Part && seen.insert(mention.word));
                let weight: f32 = words.iter().filter_map(|mention| Some(weights.get(&mention.word)?.sqrt())).sum();
                let score =
                    weight * prose_share(&sentence).powi(4) * NEXT_TURN.powi(turn) * NEXT_SENTENCE.powi(position);
                if score > highest {
                    (highest, best) = (score, Some(sentence));
                }
            }
        }
        best
    }
}

fn titled(sentence: impl AsRef<str>) -> String {
    let request = LEAD_IN.replace(sentence.as_ref(), "");
    let mut title = shortened(request.trim_end_matches(['.', ':', '。', '：']), TITLE_CHARACTERS);
    // The name of a file or a function keeps its case.
    let is_word = title.split(' ').next().is_some_and(|word| word.chars().all(char::is_lowercase));
    if let Some(first) = title.chars().next().filter(|_| is_word) {
        title.replace_range(..first.len_utf8(), &first.to_uppercase().to_string());
    }
    title
}

/// What the agent found or did in a turn, as against what it was about to do.
pub fn findings(turn: &Turn) -> Vec<String> {
    let mut said = sentences(leading(turn.last_words()));
    said.retain(|sentence| !sentence.ends_with([':', '?', '：', '？']) && !ANNOUNCEMENT.is_match(sentence));
    said
}

fn prose_share(sentence: &str) -> f32 {
    let is_prose = |character: &char| !character.is_ascii() || character.is_alphabetic() || " ,'".contains(*character);
    sentence.chars().filter(is_prose).count() as f32 / sentence.chars().count().max(1) as f32
}

fn is_tag(word: &str) -> bool {
    (3..=LONGEST_TAG_BYTES).contains(&word.len())
        && word.starts_with(char::is_alphabetic)
        && word.bytes().filter(u8::is_ascii_digit).count() <= 2
}
