//! The settings of `config.toml`, typed. Their names, defaults and meanings are in `keys.rs`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer};

use crate::agents::{self, Agent};

mod edit;
mod file;
mod keys;
mod kind;

pub use file::{ConfigFile, Mistake};
pub use keys::Key;
pub(crate) use keys::{DELETE_DIRS, EXCLUDE_DIRS, EXCLUDE_SESSIONS};

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Settings {
    pub llm: LlmSettings,
    pub semantic: SemanticSettings,
    pub resume: ResumeSettings,
    pub privacy: PrivacySettings,
    /// More homes to read, by agent.
    pub homes: BTreeMap<String, Vec<PathBuf>>,
    pub keep: KeepSettings,
    /// Whether a command that found new turns may start the background worker.
    pub background: bool,
    pub sync: SyncSettings,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct LlmSettings {
    pub provider: LlmProvider,
    pub model: Option<String>,
    pub url: Option<String>,
    pub auto_enrich: bool,
    /// In seconds.
    pub timeout: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LlmProvider {
    /// The session's own agent, else Ollama where it is installed, else none.
    Auto,
    Ollama,
    /// Any server that speaks OpenAI's API.
    OpenAi,
    None,
    #[serde(untagged, deserialize_with = "agent")]
    Agent(&'static dyn Agent),
}

fn agent<'de, D: Deserializer<'de>>(input: D) -> Result<&'static dyn Agent, D::Error> {
    agents::named(&String::deserialize(input)?).ok_or_else(|| serde::de::Error::custom("not an agent"))
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct SemanticSettings {
    pub model: SemanticModel,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SemanticModel {
    /// Picked by the language of the user's prompts.
    Auto,
    English,
    Multilingual,
    None,
    /// As written: pass it through [`crate::Roots::configured`].
    #[serde(untagged)]
    Folder(PathBuf),
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct KeepSettings {
    /// The names of the agents whose sessions we keep a copy of.
    pub agents: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct SyncSettings {
    pub url: Option<String>,
    pub machine: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct ResumeSettings {
    pub ui: Option<KiroUi>,
    /// More arguments for Kiro.
    pub extra_args: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KiroUi {
    Tui,
    Legacy,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct PrivacySettings {
    pub exclude_dirs: Vec<PathBuf>,
    pub exclude_sessions: Vec<String>,
    pub delete_dirs: Vec<PathBuf>,
}
