//! Reading `tokenizer.json` into the compact form that [`super::Tokenizer`] works from.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Rules {
    pub method: Method,
    pub first: u32,
    pub last: u32,
    pub unknown: u32,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Method {
    /// BERT's: the longest piece that fits, from left to right.
    WordPiece { lowercase: bool, strip_accents: bool },
    /// SentencePiece's: the likeliest way to cut a word.
    Unigram { unknown_score: f32 },
}

#[derive(Debug, Clone, Copy)]
pub struct Piece {
    pub token: u32,
    pub score: f32,
}

impl From<u64> for Piece {
    fn from(packed: u64) -> Self {
        Self { token: (packed >> 32) as u32, score: f32::from_bits(packed as u32) }
    }
}

impl From<Piece> for u64 {
    fn from(piece: Piece) -> Self {
        Self::from(piece.token) << 32 | Self::from(piece.score.to_bits())
    }
}

/// SentencePiece scores an unknown character this much below its rarest piece.
const UNKNOWN_PENALTY: f32 = 10.0;

#[derive(Deserialize)]
struct Recipe {
    normalizer: Value,
    model: Vocabulary,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Vocabulary {
    WordPiece { vocab: HashMap<String, u32> },
    Unigram { vocab: Vec<(String, f32)> },
}

/// The rules, and the bytes of a map from each piece's text to its [`Piece`].
pub fn compile(json: &[u8]) -> Result<(Rules, Vec<u8>)> {
    let Recipe { normalizer, model } = serde_json::from_slice(json)?;
    let (method, marks, pieces): (_, _, BTreeMap<String, Piece>) = match (model, normalizer["type"].as_str()) {
        (Vocabulary::WordPiece { vocab }, Some("BertNormalizer")) => {
            let lowercase = normalizer["lowercase"] == true;
            let strip_accents = normalizer["strip_accents"].as_bool().unwrap_or(lowercase);
            let pieces = vocab.into_iter().map(|(text, token)| (text, Piece { token, score: 0.0 }));
            (Method::WordPiece { lowercase, strip_accents }, ["[CLS]", "[SEP]", "[UNK]"], pieces.collect())
        }
        (Vocabulary::Unigram { vocab }, Some("Precompiled" | "Sequence")) => {
            let unknown_score = vocab.iter().map(|(_, score)| *score).fold(0.0, f32::min) - UNKNOWN_PENALTY;
            let pieces = (0..).zip(vocab).map(|(token, (text, score))| (text, Piece { token, score }));
            (Method::Unigram { unknown_score }, ["<s>", "</s>", "<unk>"], pieces.collect())
        }
        _ => bail!("its normalizer is of an unknown kind"),
    };
    let [first, last, unknown] =
        marks.map(|mark| pieces.get(mark).map(|piece| piece.token).with_context(|| format!("it has no {mark}")));
    let rules = Rules { method, first: first?, last: last?, unknown: unknown? };
    let map = fst::Map::from_iter(pieces.into_iter().map(|(text, piece)| (text, piece.into())))?;
    Ok((rules, map.into_fst().into_inner()))
}
