//! Turns as weighted words.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};

use crate::error::Result;
use crate::index::keywords::Keywords;
use crate::session::{Turn, texts, tool_calls};
use crate::text::stop_words::is_stop_word;
use crate::text::terms::{Analyzer, Role, Term, spelling};

/// The start of a prompt or a reply says what it is about. The rest is mostly pasted or listed.
const LEADING_BYTES: usize = 2000;
/// Every word is taken to be missing from this many more turns. Without that, the subject of a user's only chat would
/// be in all turns, and weigh nothing.
const UNSEEN_TURNS: f32 = 10.0;
/// Beyond one turn in a thousand, rarer is not more telling: such words are hashes and typos.
const HIGHEST_RARITY: f32 = 7.0;
/// An answer to a follow-up with fewer words than this is no evidence of a subject.
const TELLING_WORDS: usize = 12;
/// "Ja, mach das" names no subject, though we know only its first word.
const LONGEST_ASSENT_WORDS: f32 = 2.0;
const LONGEST_PLEASANTRY_BYTES: usize = 200;

/// What people say to greet, agree and thank.
const PLEASANTRIES: &str = "hi hello hey ok okay yes yeah yep nope sure great good nice perfect cool fine thanks thank \
    thx please agreed hmm continue proceed ahead lgtm hallo ja nein danke bitte weiter hola sí vale gracias \
    obrigado bonjour oui merci grazie да нет спасибо привет 你好 好的 是的 可以 继续 谢谢 はい ありがとう お願いします \
    続けて 감사합니다 계속";
/// What is said in a chat on any subject.
const FILLER: &str = "let now go done try make want need like look see get got use add fix change check one new first \
    next way thing work help know think well actually really sounds back instead something still wait right \
    take without rather never always unrelated";
/// Chinese and Japanese particles. A pair with one of them spans the edge of a word.
const PARTICLES: [char; 12] = ['的', '了', '在', '是', '和', '把', '吗', '呢', '吧', 'の', 'は', 'を'];

static PLEASANTRY_TERMS: LazyLock<HashSet<String>> = LazyLock::new(|| terms_of(PLEASANTRIES));
static FILLER_TERMS: LazyLock<HashSet<String>> = LazyLock::new(|| terms_of(FILLER));

fn terms_of(text: &str) -> HashSet<String> {
    let mut terms = HashSet::default();
    Analyzer::default().terms(text, |term| terms.extend((term.role != Role::Character).then(|| term.text.to_owned())));
    terms
}

/// A position in a [`Vocabulary`].
pub type Word = u32;

/// Of length 1, so that a dot product is a cosine.
pub type Vector = Vec<(Word, f32)>;

pub struct Features {
    /// Empty for a turn such as "thanks", which can only belong with the one before it.
    pub vector: Vector,
    /// How many words of the prompt name a subject.
    pub prompt_words: f32,
}

/// A word that may name a subject, where it stands in a text.
pub struct Mention {
    pub word: Word,
    pub span: Range<usize>,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Subject(Word),
    Pleasantry,
    Filler,
}

/// The words of one session.
#[derive(Default)]
pub struct Vocabulary {
    analyzer: Analyzer,
    kinds: HashMap<String, Kind>,
    /// In how many of the session's turns each word is.
    turn_counts: Vec<u32>,
}

impl Vocabulary {
    /// Words weigh by how rare they are in all of the user's turns.
    pub fn of(turns: &[Turn], keywords: &Keywords) -> Result<(Self, Vec<Features>)> {
        let mut vocabulary = Self::default();
        let mut features: Vec<_> = turns.iter().map(|turn| vocabulary.count(turn)).collect();
        let all_turns = keywords.turn_count().max(turns.len()) as f32 + UNSEEN_TURNS;
        let mut weights = vec![0.0; vocabulary.turn_counts.len()];
        for (term, kind) in &vocabulary.kinds {
            let &Kind::Subject(word) = kind else { continue };
            // A number that comes once is a line, a time or a count.
            if vocabulary.turn_count(word) > 1 || !is_number(term) {
                let having = keywords.document_frequency(term)?.max(vocabulary.turn_count(word)).max(1);
                // Squared, because two chats on one project share many fairly rare words.
                weights[word as usize] = (all_turns / having as f32).ln().clamp(0.1, HIGHEST_RARITY).powi(2);
            }
        }
        for Features { vector, .. } in &mut features {
            vector.retain(|&(word, _)| weights[word as usize] > 0.0);
            vector.iter_mut().for_each(|(word, count)| *count = count.ln_1p() * weights[*word as usize]);
            let length = vector.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
            vector.iter_mut().for_each(|(_, weight)| *weight /= length);
        }
        Ok((vocabulary, features))
    }

    pub fn turn_count(&self, word: Word) -> u32 {
        self.turn_counts[word as usize]
    }

    pub fn mentions(&mut self, text: &str) -> Vec<Mention> {
        let mut mentions = Vec::new();
        self.scan(text, |kind, term| {
            if let Kind::Subject(word) = kind {
                mentions.push(Mention { word, span: term.span.clone(), role: term.role });
            }
        });
        mentions
    }

    /// The vector holds plain counts.
    fn count(&mut self, turn: &Turn) -> Features {
        let mut words = Vec::new();
        let (mut prompt_words, mut opening) = (0.0, None);
        self.scan(&turn.prompt, |kind, term| {
            opening.get_or_insert(kind);
            let Kind::Subject(word) = kind else { return };
            words.push(word);
            prompt_words += match term.role {
                Role::Pair => 0.5,
                Role::Word if !is_number(term.text) => 1.0,
                _ => 0.0,
            };
        });
        if opening == Some(Kind::Pleasantry) && prompt_words <= LONGEST_ASSENT_WORDS {
            prompt_words = 0.0;
        }
        for text in answer(turn) {
            words.extend(self.mentions(&text).iter().map(|mention| mention.word));
        }
        words.sort_unstable();
        let mut vector: Vector = words.chunk_by(Word::eq).map(|same| (same[0], same.len() as f32)).collect();
        vector.iter().for_each(|&(word, _)| self.turn_counts[word as usize] += 1);
        if prompt_words == 0.0 && vector.len() < TELLING_WORDS {
            vector.clear();
        }
        Features { vector, prompt_words }
    }

    fn scan(&mut self, text: &str, mut each: impl FnMut(Kind, &Term<'_>)) {
        let Self { analyzer, kinds, turn_counts } = self;
        analyzer.terms(leading(text), |term| {
            if term.role == Role::Character {
                return;
            }
            let kind = kinds.get(term.text).copied().unwrap_or_else(|| {
                let kind = commonplace(text, &term).unwrap_or_else(|| {
                    turn_counts.push(0);
                    Kind::Subject(turn_counts.len() as Word - 1)
                });
                *kinds.entry(term.text.to_owned()).or_insert(kind)
            });
            each(kind, &term);
        });
    }
}

fn is_number(term: &str) -> bool {
    term.starts_with(|first: char| first.is_ascii_digit())
}

/// `None` for a term that may name a subject.
fn commonplace(text: &str, term: &Term<'_>) -> Option<Kind> {
    if PLEASANTRY_TERMS.contains(term.text) {
        return Some(Kind::Pleasantry);
    }
    let is_filler = FILLER_TERMS.contains(term.text) || term.text.contains(PARTICLES);
    (is_filler || is_stop_word(&spelling(&text[term.span.clone()]))).then_some(Kind::Filler)
}

/// Whether a prompt is only a greeting or an assent, such as "hi there".
pub fn is_pleasantry(prompt: &str) -> bool {
    let mut kinds = Vec::new();
    let prompt = Some(prompt.trim()).filter(|prompt| prompt.len() <= LONGEST_PLEASANTRY_BYTES).unwrap_or_default();
    Analyzer::default().terms(prompt, |term| {
        kinds.extend((term.role != Role::Character).then(|| commonplace(prompt, &term)));
    });
    kinds.contains(&Some(Kind::Pleasantry)) && !kinds.contains(&None)
}

pub fn leading(text: &str) -> &str {
    &text[..text.floor_char_boundary(LEADING_BYTES)]
}

/// What the agent said, and the names of the files that it worked on.
fn answer(turn: &Turn) -> [String; 2] {
    let said = texts(&turn.steps).map(leading);
    let files = tool_calls(&turn.steps).flat_map(|call| &call.files).filter_map(|file| file.file_stem()?.to_str());
    [said.collect::<Vec<_>>().join("\n"), files.collect::<Vec<_>>().join("\n")]
}
