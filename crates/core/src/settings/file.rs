//! Reading `config.toml` as people write it, and finding the mistakes in it.

use std::path::PathBuf;

use toml_edit::{Document, Item, TableLike, Value};

use super::Settings;
use super::keys::{KEYS, Key, nearest, normalised};
use super::kind::Kind;
use crate::error::{Error, Result};
use crate::privacy::ID_PREFIX;
use crate::problem::ProblemKind;
use crate::read::files;
use crate::roots::Roots;

/// The file's `format`, which may be left out.
pub(super) const FORMAT: i64 = 1;
/// A key with one of these in its name is probably there to hide something.
const HIDING_WORDS: [&str; 10] =
    ["priva", "exclu", "delete", "purge", "ignore", "hid", "skip", "block", "deny", "secret"];

#[derive(Debug)]
pub struct ConfigFile {
    pub path: PathBuf,
    pub(super) text: String,
    pub(super) entries: Vec<Entry>,
    pub mistakes: Vec<Mistake>,
}

/// A known key in the file.
#[derive(Debug)]
pub(super) struct Entry {
    pub key: &'static Key,
    /// The way to it from the top table, as it is spelt there.
    pub route: Vec<String>,
    /// A wrong one is as it was written.
    pub items: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {detail}")]
pub struct Mistake {
    line: usize,
    detail: String,
    /// Going on could do what the user meant to prevent.
    pub is_fatal: bool,
}

impl ConfigFile {
    /// Fails only if it is not TOML at all. A missing file is an empty one.
    pub fn read(roots: &Roots) -> Result<Self> {
        let path = roots.config_file();
        let bytes = match files::read(&path) {
            // A link that leads nowhere may be to a drive that is not mounted, and its exclusions still hold.
            Err(problem) if problem.kind == ProblemKind::Absent && !path.is_symlink() => Vec::new(),
            other => other.map_err(|problem| unusable(roots, problem.detail))?,
        };
        let text = String::from_utf8(bytes).map_err(|error| {
            let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
            unusable(roots, format!("line {line} is not UTF-8; save the file in that encoding"))
        })?;
        Self::parse(text, roots)
    }

    pub(super) fn parse(text: String, roots: &Roots) -> Result<Self> {
        let document = Document::parse(text.clone()).map_err(|error| unusable(roots, error))?;
        let mut file = Self { path: roots.config_file(), text, entries: Vec::new(), mistakes: Vec::new() };
        file.take_table(document.as_table(), &[], roots);
        Ok(file)
    }

    fn take_table(&mut self, table: &dyn TableLike, above: &[String], roots: &Roots) {
        for (part, item) in table.iter() {
            let route = [above, &[part.to_owned()]].concat();
            let name = route.join(".");
            let start = table.key(part).and_then(toml_edit::Key::span).map_or(0, |span| span.start);
            let line = line_at(self.text.as_bytes(), start);
            let mistake = match (Key::named(&name), item.as_table_like()) {
                (Some(key), _) => {
                    self.take_value(key, route, item, roots).map(|wrong| (format!("{name}: {wrong}"), true))
                }
                (None, Some(inner)) if !inner.is_empty() || is_section(&name) => {
                    self.take_table(inner, &route, roots);
                    None
                }
                _ if name.eq_ignore_ascii_case("format") => (item.as_integer() != Some(FORMAT)).then(|| {
                    (format!("this rethread reads only `format = {FORMAT}`; a newer one may read the file"), true)
                }),
                _ => Some(unknown(&name)),
            };
            self.mistakes.extend(mistake.map(|(detail, is_fatal)| Mistake { line, detail, is_fatal }));
        }
    }

    /// Returns what is wrong with it.
    fn take_value(&mut self, key: &'static Key, route: Vec<String>, item: &Item, roots: &Roots) -> Option<String> {
        let values: Vec<_> = match item.as_array() {
            Some(array) => array.iter().map(text_of).collect(),
            None => vec![item.as_value().and_then(text_of)],
        };
        let (mut items, mut wrong) = (Vec::new(), None);
        for text in values {
            let Some(text) = text else {
                wrong =
                    Some(format!("write it as {}", if key.is_list { "[\"one\", \"other\"]" } else { "one \"value\"" }));
                continue;
            };
            match key.kind.items(&text, &|path| roots.configured(path)) {
                _ if key.kind == Kind::Arguments && item.is_array() => items.push(text),
                Ok(found) => items.extend(found),
                Err(mistake) => {
                    wrong = Some(mistake);
                    items.push(text);
                }
            }
        }
        if let Some(short) = items.iter().find(|item| key.kind.is_too_short(item)) {
            wrong = Some(format!("{short:?} is too short for an id; give {ID_PREFIX} characters or more"));
        } else if !key.is_list && key.kind != Kind::Arguments && items.len() > 1 {
            wrong = Some("it takes one value".to_owned());
        } else if !key.is_list && self.is_set(key) && self.items(key) != items {
            wrong = Some("it is set twice; keep one".to_owned());
        }
        self.entries.push(Entry { key, route, items });
        wrong
    }

    pub(crate) fn is_set(&self, key: &Key) -> bool {
        self.entries_of(key).next().is_some()
    }

    pub(super) fn entries_of(&self, key: &Key) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.key.name == key.name)
    }

    /// What the file says, else the default.
    pub fn items(&self, key: &Key) -> Vec<String> {
        let entries = self.entries_of(key).take(if key.is_list { usize::MAX } else { 1 });
        let items: Vec<_> = entries.flat_map(|entry| entry.items.clone()).collect();
        if items.is_empty() && !(key.is_list && self.is_set(key)) { key.default.clone() } else { items }
    }

    /// A wrong value stops the run, as does an unknown key that may be meant to hide something.
    pub fn settings(&self) -> Result<Settings> {
        let unusable = |detail: String| Error::Settings { path: self.path.clone(), detail };
        if let Some(mistake) = self.mistakes.iter().find(|mistake| mistake.is_fatal) {
            return Err(unusable(mistake.to_string()));
        }
        let mut tree = serde_json::Value::Null;
        for key in KEYS.iter() {
            *key.name.split('.').fold(&mut tree, |node, part| &mut node[part]) = key.json(&self.items(key));
        }
        serde_json::from_value(tree).map_err(|error| unusable(error.to_string()))
    }
}

pub(super) fn unusable(roots: &Roots, detail: impl ToString) -> Error {
    Error::Settings { path: roots.config_file(), detail: detail.to_string() }
}

/// `None` for a table or an array.
pub(super) fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.value().clone()),
        Value::Integer(number) => Some(number.value().to_string()),
        Value::Boolean(switch) => Some(switch.value().to_string()),
        Value::Float(_) | Value::Datetime(_) | Value::Array(_) | Value::InlineTable(_) => None,
    }
}

fn line_at(text: &[u8], offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text[..offset]).count()
}

fn is_section(name: &str) -> bool {
    let start = normalised(name) + ".";
    KEYS.iter().any(|key| key.name.starts_with(&start))
}

/// What to say of a key that we do not know, and whether that stops the run.
fn unknown(name: &str) -> (String, bool) {
    let (meant, lower) = (Key::meant_by(name), normalised(name));
    let may_hide = meant.and_then(Key::named).is_some_and(Key::is_privacy)
        || HIDING_WORDS.iter().any(|word| lower.contains(word))
        || lower.split('.').any(|part| nearest(part, ["privacy"]).is_some());
    let advice = meant.map_or("`rethread config` lists them".to_owned(), |meant| format!("did you mean {meant}?"));
    (format!("{name} is not a setting; {advice}"), may_hide)
}
