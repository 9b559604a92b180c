//! Cutting a text into the pieces that a model knows.

use std::path::Path;

use anyhow::{Context, Result};
use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

use super::recipe::{self, Method, Piece, Rules};
use crate::index::directory::replace;
use crate::read::files::{self, Stamp, fingerprint};
use crate::text::fold::is_unspaced;

/// Raise this when the compact form changes.
const FORMAT: u32 = 1;
/// Far more than the tokens that a model reads can cover, so that a pasted log is not gone through to its end.
const MOST_BYTES: usize = 4 << 10;
const LONGEST_WORD: usize = 100;

pub struct Tokenizer {
    rules: Rules,
    pieces: fst::raw::Fst<Vec<u8>>,
}

impl Tokenizer {
    /// The multilingual vocabulary takes half a second to read, so a compact form is kept in `cache`.
    pub(super) fn open(json: &Path, cache: &Path) -> Result<Self> {
        let origin = fingerprint((FORMAT, json, Stamp::of(json)));
        if let Some(cached) = Self::cached(cache, origin) {
            return Ok(cached);
        }
        let (rules, pieces) = recipe::compile(&files::read(json)?).context("tokenizer.json")?;
        let mut bytes = postcard::to_stdvec(&rules)?;
        bytes.extend(&pieces);
        bytes.extend(fingerprint((origin, &bytes)).to_le_bytes());
        // Without the cache it is only slower.
        _ = replace(cache, &bytes);
        Ok(Self { rules, pieces: fst::raw::Fst::new(pieces)? })
    }

    fn cached(cache: &Path, origin: u64) -> Option<Self> {
        let mut bytes = std::fs::read(cache).ok()?;
        let (body, checksum) = bytes.split_last_chunk()?;
        (fingerprint((origin, body)).to_le_bytes() == *checksum).then_some(())?;
        let (rules, pieces) = postcard::take_from_bytes(body).ok()?;
        let (start, end) = (body.len() - pieces.len(), body.len());
        bytes.truncate(end);
        bytes.drain(..start);
        Some(Self { rules, pieces: fst::raw::Fst::new(bytes).ok()? })
    }

    /// At most `limit`, with the two that frame a text.
    pub(super) fn tokens(&self, text: &str, limit: usize) -> Vec<u32> {
        let text = self.normalised(&text[..text.floor_char_boundary(MOST_BYTES)]);
        let tokens = text.split_whitespace().flat_map(|word| self.cut(word)).take(limit - 2);
        [self.rules.first].into_iter().chain(tokens).chain([self.rules.last]).collect()
    }

    /// Whether the model can be expected to understand this word. Random letters fall into many short pieces.
    pub fn knows(&self, word: &str) -> bool {
        if word.contains(is_unspaced) {
            return matches!(self.rules.method, Method::Unigram { .. });
        }
        let word = self.normalised(word);
        let tokens: Vec<_> = word.split_whitespace().flat_map(|part| self.cut(part)).collect();
        let letters = word.chars().filter(|character| character.is_alphabetic()).count();
        !tokens.contains(&self.rules.unknown) && letters > 1 && (tokens.len() == 1 || letters > 2 * tokens.len())
    }

    /// With white space between the words.
    fn normalised(&self, text: &str) -> String {
        let is_invisible = |character: char| {
            let category = character.general_category();
            matches!(category, GeneralCategory::Control | GeneralCategory::Format | GeneralCategory::PrivateUse)
                && !matches!(character, '\t' | '\n' | '\r')
        };
        let Method::WordPiece { lowercase, strip_accents } = self.rules.method else {
            let spaced = text.replace(['\u{200b}', '\u{200c}', '\u{200e}', '\u{200f}', '\u{feff}', '\u{fffd}'], " ");
            return spaced.nfkc().filter(|character| character.is_whitespace() || !character.is_control()).collect();
        };
        let mut plain: String =
            text.chars().filter(|&character| !is_invisible(character) && character != '\u{fffd}').collect();
        if strip_accents {
            plain = plain.nfd().filter(|part| part.general_category() != GeneralCategory::NonspacingMark).collect();
        }
        let mut spaced = String::with_capacity(plain.len());
        for character in plain.chars() {
            match stands_alone(character) {
                true => spaced.extend([' ', character, ' ']),
                false if lowercase => spaced.extend(character.to_lowercase()),
                false => spaced.push(character),
            }
        }
        spaced
    }

    fn cut(&self, word: &str) -> Vec<u32> {
        match self.rules.method {
            Method::WordPiece { .. } => self.longest_pieces(word).unwrap_or_else(|| vec![self.rules.unknown]),
            Method::Unigram { unknown_score } => self.likeliest_pieces(&format!("▁{word}"), unknown_score),
        }
    }

    fn longest_pieces(&self, word: &str) -> Option<Vec<u32>> {
        (word.chars().count() <= LONGEST_WORD).then_some(())?;
        let (mut tokens, mut rest) = (Vec::new(), word);
        while !rest.is_empty() {
            let mark = if tokens.is_empty() { "" } else { "##" };
            let (end, piece) = self.starting(&format!("{mark}{rest}")).last().filter(|(end, _)| *end > mark.len())?;
            tokens.push(piece.token);
            rest = &rest[end - mark.len()..];
        }
        Some(tokens)
    }

    fn likeliest_pieces(&self, word: &str, unknown_score: f32) -> Vec<u32> {
        let unknown = Piece { token: self.rules.unknown, score: unknown_score };
        // For each byte offset, the best way to get there: its score, and the start and token of its last piece.
        let mut best = vec![(f64::NEG_INFINITY, 0, unknown.token); word.len() + 1];
        best[0].0 = 0.0;
        for (start, character) in word.char_indices() {
            for (length, piece) in self.starting(&word[start..]).chain([(character.len_utf8(), unknown)]) {
                let score = best[start].0 + f64::from(piece.score);
                if score > best[start + length].0 {
                    best[start + length] = (score, start, piece.token);
                }
            }
        }
        let (mut tokens, mut end) = (Vec::new(), word.len());
        while end > 0 {
            tokens.push(best[end].2);
            end = best[end].1;
        }
        tokens.dedup_by(|one, other| one == other && *one == unknown.token);
        tokens.reverse();
        tokens
    }

    /// The pieces that the text starts with, shortest first, each with its length in bytes.
    fn starting(&self, text: &str) -> impl Iterator<Item = (usize, Piece)> {
        let path = text.bytes().scan((self.pieces.root(), fst::raw::Output::zero()), |(node, output), byte| {
            let step = node.transition(node.find_input(byte)?);
            (*node, *output) = (self.pieces.node(step.addr), output.cat(step.out));
            Some(node.is_final().then(|| output.cat(node.final_output()).value().into()))
        });
        (1..).zip(path).filter_map(|(length, piece)| Some((length, piece?)))
    }
}

/// BERT makes a word of each punctuation mark and of each Chinese character.
fn stands_alone(character: char) -> bool {
    character.is_ascii_punctuation()
        || character.general_category_group() == GeneralCategoryGroup::Punctuation
        || matches!(character, '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{2fa1f}')
}
