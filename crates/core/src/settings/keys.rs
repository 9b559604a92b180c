//! The one table of settings. Reading, checking, editing and the help all go by it.

use std::sync::LazyLock;

use super::kind::Kind;
use crate::agents;

pub const EXCLUDE_DIRS: &str = "privacy.exclude_dirs";
pub const EXCLUDE_SESSIONS: &str = "privacy.exclude_sessions";
pub const DELETE_DIRS: &str = "privacy.delete_dirs";

#[derive(Debug)]
pub struct Key {
    pub name: String,
    pub meaning: String,
    pub(crate) kind: Kind,
    pub is_list: bool,
    pub default: Vec<String>,
}

pub(super) static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| {
    let one = |name: &str, kind, default: &str, meaning: &str| Key {
        name: name.to_owned(),
        meaning: meaning.to_owned(),
        kind,
        is_list: false,
        default: default.split_whitespace().map(str::to_owned).collect(),
    };
    let list = |name: &str, kind, default, meaning: &str| Key { is_list: true, ..one(name, kind, default, meaning) };
    let agent_names = agents::ALL.map(|agent| agent.name());
    let providers = [&["auto"][..], &agent_names, &["ollama", "openai", "none"]].concat();
    let mut keys = vec![
        one("llm.provider", Kind::Choice(providers), "auto", "The LLM that improves names and topics"),
        one("llm.model", Kind::Text, "", "The model, for ollama and openai"),
        one("llm.url", Kind::Url(&["http://", "https://"]), "", "The server, for ollama and openai"),
        one("llm.timeout", Kind::Seconds, "300", "How long to wait for one answer, in seconds"),
        one("llm.auto_enrich", Kind::Switch, "false", "Use the LLM in the background and on the detail page"),
        one("semantic.model", Kind::Model, "auto", "The model for search by meaning"),
        one("resume.ui", Kind::Choice(vec!["tui", "legacy"]), "", "Kiro's interface"),
        one("resume.extra_args", Kind::Arguments, "", "More arguments for Kiro, written as in a shell"),
        list(EXCLUDE_DIRS, Kind::Folder, "", "Folders whose sessions are hidden; the agent's copy stays"),
        list(EXCLUDE_SESSIONS, Kind::SessionId, "", "Sessions that are hidden; the agent's copy stays"),
        list(DELETE_DIRS, Kind::Folder, "", "Folders whose sessions are erased from the agent too"),
        list("keep.agents", Kind::Choice(agent_names.into()), "claude gemini", "Whose sessions we keep a copy of"),
    ];
    keys.extend(agents::ALL.map(|agent| {
        list(&format!("homes.{}", agent.name()), Kind::Folder, "", &format!("More homes of {} to read", agent.title()))
    }));
    keys.extend([
        one("background", Kind::Switch, "true", "Enrich new turns in the background"),
        one("sync.url", Kind::Url(&["s3://", "file://"]), "", "Where your machines exchange sessions"),
        one("sync.machine", Kind::Text, "", "What your other machines call this one, if not by its host name"),
    ]);
    keys
});

/// Case makes no difference, nor does `-` for `_`.
pub(super) fn normalised(name: &str) -> String {
    name.trim().to_lowercase().replace('-', "_")
}

/// The candidate that a slip of the fingers could have made this of.
pub(super) fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let distances = candidates.into_iter().map(|name| (strsim::damerau_levenshtein(typed, name), name));
    let close = distances.filter(|(distance, name)| *distance <= name.len().div_ceil(4));
    close.min_by_key(|(distance, _)| *distance).map(|(_, name)| name)
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

impl Key {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        KEYS.iter()
    }

    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        let name = normalised(name);
        KEYS.iter().find(|key| key.name == name)
    }

    /// What a name was probably meant as: a misspelt key, one under the wrong section, or the start of one.
    pub(crate) fn meant_by(name: &str) -> Option<&'static str> {
        let name = normalised(name);
        let names = || Self::all().map(|key| key.name.as_str());
        let by_last_part = || {
            let part = nearest(last_part(&name), names().map(last_part))?;
            names().find(|name| last_part(name) == part)
        };
        let by_start = || names().find(|known| !name.is_empty() && known.starts_with(&name));
        nearest(&name, names()).or_else(by_last_part).or_else(by_start)
    }

    pub fn is_privacy(&self) -> bool {
        self.name.starts_with("privacy.")
    }

    /// What it takes, where its meaning does not tell.
    pub fn choices(&self) -> Option<String> {
        self.kind.choices()
    }

    /// As a person would type it: a line for each item of a list.
    pub fn lines(&self, items: &[String]) -> Vec<String> {
        match self.kind {
            Kind::Arguments if !items.is_empty() => {
                shlex::try_join(items.iter().map(String::as_str)).into_iter().collect()
            }
            _ => items.to_vec(),
        }
    }

    pub fn json(&self, items: &[String]) -> serde_json::Value {
        match (&self.kind, items.first()) {
            (kind, _) if self.is_list || *kind == Kind::Arguments => items.into(),
            (Kind::Switch, Some(item)) => (item == "true").into(),
            (Kind::Seconds, Some(item)) => item.parse::<u32>().ok().into(),
            (_, item) => item.cloned().into(),
        }
    }
}
