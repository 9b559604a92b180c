//! The kinds of value, and how each is checked.

use std::num::NonZeroU32;
use std::path::{self, Path, PathBuf};

use super::keys::nearest;

const MODELS: [&str; 4] = ["auto", "english", "multilingual", "none"];

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Switch,
    Seconds,
    Choice(Vec<&'static str>),
    /// One of [`MODELS`], or a folder.
    Model,
    Text,
    /// Starting with one of these.
    Url(&'static [&'static str]),
    Folder,
    SessionId,
    Arguments,
}

impl Kind {
    pub fn choices(&self) -> Option<String> {
        let among = |names: &[&str]| names.split_last().map(|(last, rest)| format!("{} or {last}", rest.join(", ")));
        match self {
            Self::Switch => among(&["true", "false"]),
            Self::Seconds => Some("a number of seconds".to_owned()),
            Self::Choice(names) => among(names),
            Self::Model => among(&[&MODELS[..], &["a folder"]].concat()),
            Self::Url(starts) => among(starts).map(|starts| format!("a URL that starts with {starts}")),
            Self::Text | Self::Folder | Self::SessionId | Self::Arguments => None,
        }
    }

    /// Whether an item that was checked is a path.
    pub fn is_path(&self, item: &str) -> bool {
        *self == Self::Folder || (*self == Self::Model && !MODELS.contains(&item))
    }

    /// Whether an item that is stored could never match.
    pub fn is_too_short(&self, item: &str) -> bool {
        *self == Self::SessionId && item.len() < crate::privacy::ID_PREFIX
    }

    /// The items in one text, each in its proper spelling, or what is wrong with it. An empty text has none.
    pub fn items(&self, text: &str, locate: &dyn Fn(&Path) -> PathBuf) -> Result<Vec<String>, String> {
        let text = text.trim();
        if text.is_empty() {
            return Ok(Vec::new());
        }
        let (lower, is_folder) = (text.to_lowercase(), || locate(Path::new(text)).is_dir());
        let words = || text.split([',', ' ']).filter(|word| !word.is_empty());
        let item = match self {
            Self::Arguments => return shlex::split(text).ok_or_else(|| format!("{text:?} has an unclosed quote")),
            _ if text.contains(char::is_control) => {
                return Err(format!("{text:?} has a control character; write a path with \\ in 'single quotes'"));
            }
            Self::Choice(names) => return words().map(|word| self.choose(word, names)).collect(),
            Self::SessionId => return Ok(words().map(str::to_owned).collect()),
            Self::Switch => match lower.as_str() {
                "yes" | "on" | "1" => "true".to_owned(),
                "no" | "off" | "0" => "false".to_owned(),
                _ => self.choose(text, &["true", "false"])?,
            },
            Self::Model if MODELS.contains(&lower.as_str()) => lower,
            Self::Model if !text.contains(path::is_separator) && !is_folder() => self.choose(text, &MODELS)?,
            Self::Model | Self::Folder => match folder_mistake(text) {
                Some(mistake) if !is_folder() => return Err(format!("{text:?} {mistake}")),
                _ => text.to_owned(),
            },
            Self::Url(starts) => {
                let rest =
                    |start: &str| text.get(start.len()..).filter(|rest| !rest.is_empty() && lower.starts_with(start));
                let url = starts.iter().find_map(|start| Some(format!("{start}{}", rest(start)?)));
                url.ok_or_else(|| self.refusal(text))?
            }
            Self::Seconds => text.parse::<NonZeroU32>().map_err(|_| self.refusal(text))?.to_string(),
            Self::Text => text.to_owned(),
        };
        Ok(vec![item])
    }

    fn choose(&self, typed: &str, names: &[&str]) -> Result<String, String> {
        let lower = typed.to_lowercase();
        if names.contains(&lower.as_str()) {
            return Ok(lower);
        }
        let meant =
            nearest(&lower, names.iter().copied()).or(names.iter().copied().find(|name| lower.starts_with(name)));
        Err(self.refusal(typed) + &meant.map(|name| format!("; did you mean {name}?")).unwrap_or_default())
    }

    fn refusal(&self, typed: &str) -> String {
        format!("{typed:?} is not {}", self.choices().unwrap_or_default())
    }
}

/// Taken as a name, such a text would match no folder, and an exclusion would hide nothing.
fn folder_mistake(text: &str) -> Option<&'static str> {
    let starts_another = |rest: &str| rest.trim_start().starts_with('/') || rest.trim_start().starts_with("~/");
    // A folder may be called `$user`, as routes of web frameworks are.
    let is_variable = |part: &str| part.starts_with(['$', '%']) && !part.contains(char::is_lowercase);
    // What precedes the first colon may be a drive.
    let past_drive = if crate::paths::has_drive(Path::new(text)) { &text[2..] } else { text };
    if text.starts_with(['$', '%']) || text.split(['/', '\\']).any(is_variable) {
        Some("has a variable, which is not expanded; write the path, with ~ for your home")
    } else if text.contains("://") || text.strip_prefix('~').is_some_and(|rest| rest.starts_with(char::is_alphabetic)) {
        Some("is not a plain path; write it in full, or with ~/ for your home")
    } else if text.contains('*') {
        Some("is a pattern; name the folder, which covers all below it")
    } else if past_drive.split([',', ';', ':', ' ']).skip(1).any(starts_another) {
        Some("names several folders; give each on its own, in the file as [\"one\", \"other\"]")
    } else {
        None
    }
}
