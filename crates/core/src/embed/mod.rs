//! Turning a text into a vector, with a sentence model that runs in this process.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::erasure::DataPath;
use crate::error::{Error, Result};
use crate::read::files;
use crate::roots::Roots;

mod bert;
mod hub;
pub mod language;
mod layers;
mod recipe;
#[cfg(test)]
mod tests;
mod tokenizer;
mod vector;
mod weights;

use bert::{Bert, MOST_TOKENS};
pub use hub::{ENGLISH, Hub, MULTILINGUAL, Part, Published};
pub use layers::Precision;
pub use tokenizer::Tokenizer;
pub use vector::Vector;
use weights::Weights;

const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const UNRELATED: [&str; 2] = ["The weather report promises rain.", "Refund the payment for this invoice."];
const MOST_UNRELATED_COSINE: f32 = 0.5;

/// Vectors can be compared only if the same model made them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ModelId {
    pub weights_bytes: u64,
    pub weights_hash: u64,
    pub features: u64,
}

#[derive(Debug, Clone)]
pub enum Source {
    Published(&'static Published),
    Folder(PathBuf),
}

pub struct Model {
    pub id: ModelId,
    /// As in `semantic.model`.
    pub name: String,
    pub tokenizer: Tokenizer,
    bert: Bert,
}

impl Model {
    /// `None` for a published model that has not been downloaded.
    pub fn open(source: &Source, roots: &Roots) -> Result<Option<Self>> {
        let (name, loaded) = match source {
            Source::Published(published) => match Hub::new(roots).files(published) {
                Some(files) => (published.name.to_owned(), load(&files, roots)),
                None => return Ok(None),
            },
            Source::Folder(folder) => (
                roots.abbreviated(folder).display().to_string(),
                require_mean_pooling(folder).and_then(|()| load(&FILES.map(|file| folder.join(file)), roots)),
            ),
        };
        let (id, tokenizer, bert) = loaded.map_err(|cause| unusable(&name, &cause))?;
        Ok(Some(Self { id, name, tokenizer, bert }))
    }

    /// Of the start of the text.
    pub fn embed(&self, text: &str, precision: Precision) -> Result<Vector> {
        let floats = self.bert.encode(&self.tokenizer.tokens(text, MOST_TOKENS), precision);
        Ok(Vector::of(&floats.map_err(|cause| unusable(&self.name, &cause))?))
    }

    /// Some models find all texts alike, and with those any query would match everything.
    pub fn require_discernment(&self) -> Result<()> {
        let [one, other] = UNRELATED.map(|text| self.embed(text, Precision::Floats));
        let cosine = one?.cosine(&other?);
        let cause = anyhow::anyhow!("it rates unrelated sentences {cosine:.2} alike, where about 0 is expected");
        if cosine <= MOST_UNRELATED_COSINE { Ok(()) } else { Err(unusable(&self.name, &cause)) }
    }
}

fn load([config, tokenizer, weights]: &[PathBuf; 3], roots: &Roots) -> anyhow::Result<(ModelId, Tokenizer, Bert)> {
    let config = bert::Config::parse(&files::read(config)?).context(FILES[0])?;
    let weights = Weights::open(files::open(weights)?).context(FILES[2])?;
    let bert = Bert::load(&config, &weights)?;
    let tokenizer = Tokenizer::open(tokenizer, &DataPath::Tokenizer.locate(roots))?;
    Ok((weights.id(bert.features), tokenizer, bert))
}

/// A folder without the file is taken to pool by the mean, as sentence-transformers does.
fn require_mean_pooling(folder: &Path) -> anyhow::Result<()> {
    let Ok(json) = files::read(&folder.join("1_Pooling/config.json")) else { return Ok(()) };
    let pooling: serde_json::Value = serde_json::from_slice(&json).context("1_Pooling/config.json")?;
    let is_mean = pooling["pooling_mode_mean_tokens"] == true || pooling["pooling_mode"] == "mean";
    ensure!(is_mean, "it does not pool by the mean of its tokens");
    Ok(())
}

fn unusable(name: &str, cause: &anyhow::Error) -> Error {
    Error::Model { name: name.to_owned(), detail: format!("{cause:#}") }
}
