//! BERT's forward pass, with the mean of the tokens as a text's vector.

use anyhow::{Context, Result, ensure};
use rten_simd::SimdUnaryOp;
use rten_vecmath::Gelu;
use serde::Deserialize;

use super::layers::{LayerNorm, Linear, Precision, State, attention};
use super::weights::{Tensor, Weights};

/// Of a text, with the two that frame it. More gave no better ranking.
pub const MOST_TOKENS: usize = 128;

#[derive(Deserialize)]
pub struct Config {
    hidden_act: String,
    position_embedding_type: Option<String>,
    hidden_size: usize,
    intermediate_size: usize,
    layer_norm_eps: f32,
    max_position_embeddings: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    type_vocab_size: usize,
    vocab_size: usize,
}

impl Config {
    pub fn parse(json: &[u8]) -> Result<Self> {
        let config: serde_json::Value = serde_json::from_slice(json)?;
        ensure!(config["model_type"] == "bert", "its model_type is {}, not \"bert\"", config["model_type"]);
        let config = Self::deserialize(config)?;
        let is_plain = config.hidden_act == "gelu"
            && config.position_embedding_type.as_ref().is_none_or(|kind| kind == "absolute")
            && config.max_position_embeddings >= MOST_TOKENS
            && [config.hidden_size, config.intermediate_size, config.type_vocab_size].iter().all(|&size| size > 0)
            && config.hidden_size.is_multiple_of(config.num_attention_heads);
        ensure!(is_plain, "it is an unknown variant of BERT");
        Ok(config)
    }
}

pub struct Bert {
    pub features: usize,
    heads: usize,
    words: Tensor,
    positions: Tensor,
    segments: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attended: Linear,
    attended_norm: LayerNorm,
    widen: Linear,
    narrow: Linear,
    norm: LayerNorm,
}

impl Bert {
    pub fn load(config: &Config, weights: &Weights) -> Result<Self> {
        let (features, wide) = (config.hidden_size, config.intermediate_size);
        let table = |name, rows| weights.tensor(&format!("embeddings.{name}_embeddings.weight"), &[rows, features]);
        let norm = |name: &str| LayerNorm::load(weights, name, features, config.layer_norm_eps);
        let layer = |number| {
            let name = |part| format!("encoder.layer.{number}.{part}");
            let square = |part| Linear::load(weights, &name(part), features, features);
            Ok(Layer {
                query: square("attention.self.query")?,
                key: square("attention.self.key")?,
                value: square("attention.self.value")?,
                attended: square("attention.output.dense")?,
                attended_norm: norm(&name("attention.output"))?,
                widen: Linear::load(weights, &name("intermediate.dense"), features, wide)?,
                narrow: Linear::load(weights, &name("output.dense"), wide, features)?,
                norm: norm(&name("output"))?,
            })
        };
        Ok(Self {
            features,
            heads: config.num_attention_heads,
            words: table("word", config.vocab_size)?,
            positions: table("position", config.max_position_embeddings)?,
            segments: table("token_type", config.type_vocab_size)?,
            norm: norm("embeddings")?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
        })
    }

    /// Takes one to [`MOST_TOKENS`] tokens, and returns a vector of length 1.
    pub fn encode(&self, tokens: &[u32], precision: Precision) -> Result<Vec<f32>> {
        let mut state = self.look_up(tokens)?;
        for layer in &self.layers {
            state = layer.apply(&state, self.heads, precision)?;
        }
        let sums: Vec<f32> = state.rows().map(|row| row.iter().sum()).collect();
        let length = sums.iter().map(|sum| sum * sum).sum::<f32>().sqrt();
        ensure!(length.is_normal(), "its weights give no usable numbers");
        Ok(sums.iter().map(|sum| sum / length).collect())
    }

    fn look_up(&self, tokens: &[u32]) -> Result<State> {
        let mut words = State { values: vec![0.0; self.features * tokens.len()], tokens: tokens.len() };
        let mut places = words.clone();
        let (positions, segment) = (self.positions.chunks_exact(self.features), &*self.segments);
        for (column, (&token, position)) in tokens.iter().zip(positions).enumerate() {
            let word = self.words.chunks_exact(self.features).nth(token as usize);
            for (feature, value) in word.context("its tokenizer belongs to another model")?.iter().enumerate() {
                words.values[feature * tokens.len() + column] = *value;
                places.values[feature * tokens.len() + column] = position[feature] + segment[feature];
            }
        }
        Ok(self.norm.of_sum(words, &places))
    }
}

impl Layer {
    fn apply(&self, input: &State, heads: usize, precision: Precision) -> Result<State> {
        let [queries, keys, values] =
            [&self.query, &self.key, &self.value].map(|linear| linear.apply(input, precision));
        let attended = self.attended.apply(&attention(&queries?, &keys?, &values?, heads)?, precision)?;
        let attended = self.attended_norm.of_sum(attended, input);
        let mut wide = self.widen.apply(&attended, precision)?;
        Gelu {}.map_mut(&mut wide.values);
        Ok(self.norm.of_sum(self.narrow.apply(&wide, precision)?, &attended))
    }
}
