//! Changing one value in `config.toml`, and nothing else of it.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use toml_edit::{Array, DocumentMut, RawString, Table, Value};

use super::file::{ConfigFile, FORMAT, text_of, unusable};
use super::keys::{EXCLUDE_DIRS, KEYS, Key, normalised};
use super::kind::Kind;
use crate::error::Result;
use crate::platform;
use crate::roots::Roots;

impl ConfigFile {
    /// Reads, changes and saves the file, one run at a time.
    pub(crate) fn edit<T>(roots: &Roots, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Self, T)> {
        let unwritable = |error: io::Error| unusable(roots, format!("it cannot be written: {error}"));
        let lock = platform::lock_file(&roots.data_dir(), "config.lock").map_err(unwritable)?;
        lock.lock().map_err(unwritable)?;
        let mut file = Self::read(roots)?;
        let before = file.text.clone();
        let outcome = change(&mut file)?;
        if file.text != before {
            save(&file.path, &file.text).map_err(unwritable)?;
        }
        Ok((file, outcome))
    }

    /// The file's text with these folders excluded too.
    pub(crate) fn also_excluding(mut self, dirs: &[PathBuf], roots: &Roots) -> Result<String> {
        for key in KEYS.iter().filter(|key| key.name == EXCLUDE_DIRS) {
            let new = dirs.iter().map(|dir| dir.to_string_lossy().into_owned());
            self.put(key, &Vec::from_iter(self.items(key).into_iter().chain(new)), roots)?;
        }
        Ok(self.text)
    }

    /// Makes the key hold these items, which have been checked.
    pub(crate) fn put(&mut self, key: &Key, items: &[String], roots: &Roots) -> Result<()> {
        let mut document: DocumentMut = self.text.parse().map_err(|error| unusable(roots, error))?;
        if self.text.is_empty() {
            document.insert("format", FORMAT.into());
        }
        let mut routes: Vec<_> = self.entries_of(key).map(|entry| entry.route.clone()).collect();
        if routes.is_empty() {
            routes.push(make_room(&mut document, key));
        }
        for route in routes {
            let slot = route.iter().try_fold(document.as_item_mut(), |item, part| item.get_mut(part));
            let slot = slot.ok_or_else(|| unusable(roots, format!("{} must be a [section]", route[0])))?;
            match slot.as_array_mut() {
                Some(array) if key.is_list => refill(array, items),
                _ => {
                    let mut value = value_of(key, items);
                    *value.decor_mut() = slot.as_value().map(|old| old.decor().clone()).unwrap_or_default();
                    *slot = value.into();
                }
            }
        }
        let line_end = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        *self = Self::parse(document.to_string().lines().flat_map(|line| [line, line_end]).collect(), roots)?;
        Ok(())
    }
}

/// The route for a key that is not in the file yet. Adds its section if that is missing too.
fn make_room(document: &mut DocumentMut, key: &Key) -> Vec<String> {
    let Some((section, name)) = key.name.split_once('.') else { return vec![key.name.clone()] };
    let spelt = document.iter().map(|(spelt, _)| spelt).find(|spelt| normalised(spelt) == section).map(str::to_owned);
    if spelt.is_none() {
        // Comments at the end are about what is above them.
        let mut table = Table::new();
        table.decor_mut().set_prefix(raw(Some(document.trailing())) + "\n");
        document.set_trailing("");
        document.insert(section, table.into());
    }
    vec![spelt.unwrap_or_else(|| section.to_owned()), name.to_owned()]
}

/// An empty text stands for the default. The line stays, since comments may hang on it.
fn value_of(key: &Key, items: &[String]) -> Value {
    match key.lines(items).pop() {
        _ if key.is_list => items.iter().collect(),
        Some(switch) if key.kind == Kind::Switch => (switch == "true").into(),
        Some(number) if key.kind == Kind::Seconds => number.parse::<i64>().map_or_else(|_| number.into(), Into::into),
        text => text.unwrap_or_default().into(),
    }
}

/// Keeps the layout and the comments of an array that spans several lines.
fn refill(array: &mut Array, items: &[String]) {
    let texts = |array: &Array| array.iter().map(text_of).collect::<Vec<_>>();
    for (position, text) in texts(array).into_iter().enumerate().rev() {
        if !text.is_some_and(|text| items.contains(&text)) {
            remove(array, position);
        }
    }
    for item in items {
        if !texts(array).contains(&Some(item.clone())) {
            append(array, item);
        }
    }
}

/// A comment belongs to the space before the next value, or before the closing bracket.
fn remove(array: &mut Array, position: usize) {
    let removed = array.remove(position);
    let freed = raw(removed.decor().prefix()) + &raw(removed.decor().suffix());
    let joined = |next: String| match (freed.contains('#'), next.contains('\n')) {
        (true, _) if next.starts_with(['\r', '\n']) => freed.trim_end().to_owned() + &next,
        (true, _) => format!("{}\n{next}", freed.trim_end()),
        (false, false) if position == 0 => freed.clone(),
        (false, _) => next,
    };
    match array.get_mut(position).map(Value::decor_mut) {
        Some(next) => next.set_prefix(joined(raw(next.prefix()))),
        None => array.set_trailing(joined(raw(Some(array.trailing())))),
    }
}

fn append(array: &mut Array, item: &str) {
    let (mut end, mut indent) = (raw(Some(array.trailing())), "  ".to_owned());
    if let Some(last) = array.iter_mut().last().map(Value::decor_mut) {
        end = raw(last.suffix()) + &end;
        last.set_suffix("");
        indent = raw(last.prefix()).rsplit_once('\n').map_or(indent, |(_, indent)| indent.to_owned());
    }
    let mut value = Value::from(item);
    if let Some(last_line) = end.rfind('\n') {
        value.decor_mut().set_prefix(format!("{}{indent}", &end[..=last_line]));
        end.drain(..last_line);
    }
    array.push_formatted(value);
    array.set_trailing(end);
}

fn raw(text: Option<&RawString>) -> String {
    text.and_then(RawString::as_str).unwrap_or_default().to_owned()
}

/// In one step, and through a link, as into a repository of dotfiles.
fn save(path: &Path, text: &str) -> io::Result<()> {
    let target = if path.is_symlink() { fs::canonicalize(path)? } else { path.to_owned() };
    let folder = target.parent().unwrap_or(&target);
    platform::create_private_dir(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(&target)?;
    platform::sync_folder(folder)
}
