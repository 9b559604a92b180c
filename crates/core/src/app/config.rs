//! Showing and changing the settings. It needs no [`Rethread`], so it can mend a file that stops every other command.

use std::path::Path;

use super::{Clock, Notice, OnlyCopies, Rethread};
use crate::bundle::BundleStore;
use crate::error::{Error, Result};
use crate::progress::Observer;
use crate::roots::Roots;
use crate::settings::{ConfigFile, DELETE_DIRS, EXCLUDE_SESSIONS, Key, PrivacySettings};
use crate::store::Store;
use crate::{kiro_session, paths};

/// No agent's ids are shorter. Such a text is a whole id, perhaps of a session that is on another machine.
const WHOLE_ID: usize = 26;

pub struct Config {
    pub file: ConfigFile,
    /// For bringing the cache in line with an exclusion.
    pub observer: Observer,
    roots: Roots,
    clock: Clock,
    notices: Vec<Notice>,
}

impl Config {
    pub fn open(roots: Roots, clock: Clock) -> Result<Self> {
        let (file, notices) = match kiro_session::config_after_takeover(&roots, &Store::new(&roots)) {
            Ok(opened) => opened,
            Err(error) => (ConfigFile::read(&roots)?, vec![Notice::Warning(error.to_string())]),
        };
        Ok(Self { file, observer: std::sync::Arc::new(|_| {}), roots, clock, notices })
    }

    pub fn key(name: &str) -> Result<&'static Key> {
        Key::named(name).ok_or_else(|| Error::UnknownKey { name: name.to_owned(), meant: Key::meant_by(name) })
    }

    /// With the mistakes that are still in the file.
    pub fn into_notices(mut self) -> Vec<Notice> {
        self.notices.extend(Notice::of_mistakes(&self.file, &self.roots));
        self.notices
    }

    /// Adds to a list, and replaces any other value. An empty one brings back the default.
    pub fn set(&mut self, key: &Key, typed: &str) -> Result<()> {
        let mut new = Vec::new();
        for item in self.checked(key, typed)? {
            if key.kind.is_path(&item) && !Path::new(&item).is_dir() {
                self.notices.push(Notice::Warning(format!("there is no folder {item} at present")));
            }
            new.push(if key.name == EXCLUDE_SESSIONS { self.full_id(key, item)? } else { item });
        }
        if key.is_list && new.is_empty() {
            return Err(wrong(key, "give a value to add, or take one out with --remove"));
        }
        self.change(key, |roots, old| {
            let mut items = if key.is_list { old } else { Vec::new() };
            for item in new {
                if !(key.is_list && items.iter().any(|known| is_same(key, roots, known, &item))) {
                    items.push(item);
                }
            }
            Ok(items)
        })
    }

    /// Takes a value out, also one that is wrong. A session may be named by the start of its id.
    pub fn remove(&mut self, key: &Key, typed: &str) -> Result<()> {
        let unwanted = self.checked(key, typed).unwrap_or_default();
        self.change(key, |roots, mut items| {
            let is_named = |known: &mut String| {
                known.trim() == typed.trim() || unwanted.iter().any(|item| is_same(key, roots, known, item))
            };
            let (before, removed) = (items.join(", "), items.extract_if(.., is_named).count());
            match removed {
                0 if before.is_empty() => Err(wrong(key, format!("{typed:?} is not in it; it is empty"))),
                0 => Err(wrong(key, format!("{typed:?} is not in it; it has {before}"))),
                _ if key.name == EXCLUDE_SESSIONS && removed > unwanted.len() && typed.len() < WHOLE_ID => {
                    Err(wrong(key, format!("several ids start with {typed:?}; it has {before}")))
                }
                _ => Ok(items),
            }
        })
    }

    /// Paths come out absolute.
    pub fn checked(&self, key: &Key, typed: &str) -> Result<Vec<String>> {
        let items = key.kind.items(typed, &|path| self.roots.absolute(path)).map_err(|detail| wrong(key, detail))?;
        let absolute = |item: String| match key.kind.is_path(&item) {
            true => self
                .roots
                .absolute(item)
                .into_os_string()
                .into_string()
                .map_err(|_| wrong(key, "the path is not Unicode")),
            false => Ok(item),
        };
        items.into_iter().map(absolute).collect()
    }

    fn full_id(&mut self, key: &Key, typed: String) -> Result<String> {
        match self.fresh_app()?.find(&typed) {
            Ok(session) => Ok(session.full_id),
            Err(Error::UnknownId(_)) => {
                if let Some(excluded) =
                    self.file.items(key).into_iter().find(|known| is_same(key, &self.roots, known, &typed))
                {
                    return Ok(excluded);
                } else if typed.len() < WHOLE_ID {
                    return Err(Error::UnknownId(typed));
                }
                self.notices.push(Notice::Warning(format!("no listed session has the id {typed} at present")));
                Ok(typed)
            }
            Err(error) => Err(error),
        }
    }

    fn change(&mut self, key: &Key, items: impl FnOnce(&Roots, Vec<String>) -> Result<Vec<String>>) -> Result<()> {
        let roots = &self.roots;
        (self.file, ()) = ConfigFile::edit(roots, |file| file.put(key, &items(roots, file.items(key))?, roots))?;
        Ok(())
    }

    /// What setting this would erase from the agents. `None` for a key that erases nothing.
    pub fn would_erase(&mut self, key: &Key, typed: &str) -> Result<Option<OnlyCopies>> {
        if key.name != DELETE_DIRS {
            return Ok(None);
        }
        let dirs = self.checked(key, typed)?.into_iter().map(Into::into).collect();
        Ok(Some(self.fresh_app()?.list_sessions_under(dirs)))
    }

    /// Erases what the settings now cover, after the user has set `key` to `typed`. That confirms a `delete_dirs` rule.
    /// Only copies under an exclusion wait for [`Self::erase_only_copies`].
    pub fn enforce(&mut self, key: &Key, typed: &str) -> Result<()> {
        let mut app;
        if key.name == DELETE_DIRS {
            let directories: Vec<_> = self.checked(key, typed)?.into_iter().map(Into::into).collect();
            app = self.fresh_app()?;
            app.confirm_delete_rules(&directories)?;
            app.enforce_delete_dirs()?;
            self.notices.extend(app.take_problems().iter().map(|problem| Notice::Warning(problem.to_string())));
        } else {
            app = self.fresh_app()?;
            app.enforce_exclusions(false)?;
        }
        self.notices.extend(app.take_notices());
        Ok(())
    }

    /// The ids of the sessions that this value excludes, and of which we hold the only copy.
    pub fn only_copies_under(&mut self, key: &Key, typed: &str) -> Result<Vec<String>> {
        if !key.is_privacy() || key.name == DELETE_DIRS || !BundleStore::new(&self.roots).exists() {
            return Ok(Vec::new());
        }
        let (items, mut settings) = (self.checked(key, typed)?, PrivacySettings::default());
        match key.name == EXCLUDE_SESSIONS {
            true => settings.exclude_sessions = items,
            false => settings.exclude_dirs = items.into_iter().map(Into::into).collect(),
        }
        Ok(self.fresh_app()?.list_only_copy_ids(&settings))
    }

    /// Erases the only copies that [`Self::only_copies_under`] returned.
    pub fn erase_only_copies(&mut self, ids: &[String]) -> Result<()> {
        self.fresh_app()?.erase_only_copies(ids)
    }

    fn fresh_app(&mut self) -> Result<Rethread> {
        let mut app = Rethread::open(self.roots.clone(), self.clock)?;
        self.notices.extend(app.take_notices().into_iter().filter(|notice| matches!(notice, Notice::Note(_))));
        app.observe(self.observer.clone());
        app.refresh()?;
        Ok(app)
    }
}

fn is_same(key: &Key, roots: &Roots, known: &str, item: &str) -> bool {
    let folder = |path| paths::resolved(&roots.configured(Path::new(path)));
    match key.name.as_str() {
        EXCLUDE_SESSIONS => known.to_lowercase().starts_with(&item.to_lowercase()),
        _ if key.kind.is_path(item) => folder(known) == folder(item),
        _ => known == item,
    }
}

fn wrong(key: &Key, detail: impl Into<String>) -> Error {
    Error::WrongValue { key: key.name.clone(), detail: detail.into() }
}
