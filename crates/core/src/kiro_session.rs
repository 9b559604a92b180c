//! Taking over kiro-session's settings, names and tags, once. Its files are only read.
//!
//! Each of its two files is marked as taken when that has succeeded, so one that is locked or broken is tried again.

use std::path::Path;

use rusqlite::Connection;
use yaml_rust2::{Yaml, YamlLoader};

use crate::app::Notice;
use crate::error::{Error, Result};
use crate::privacy::Gate;
use crate::problem::Problem;
use crate::read::files;
use crate::read::sqlite::{self, Database};
use crate::roots::Roots;
use crate::settings::{ConfigFile, EXCLUDE_DIRS, EXCLUDE_SESSIONS, Key};
use crate::store::{ImportedLabels, Store};
use crate::text::counted;

/// It ignores `KIRO_HOME`.
const SETTINGS: &str = ".kiro/session-config.yml";
const INDEX: &str = ".kiro/session-index.db";
/// These have the same names there. `llm.auto_enrich` is left out: it is on by default there, and costs money.
const KEYS: [&str; 5] = ["llm.provider", "resume.ui", "resume.extra_args", EXCLUDE_DIRS, EXCLUDE_SESSIONS];

struct Takeover<'a> {
    roots: &'a Roots,
    store: &'a Store,
    taken: Vec<String>,
    remarks: Vec<String>,
    warnings: Vec<String>,
}

/// Our settings, after taking over whatever is due. While they have a fatal mistake, nothing is.
///
/// Fails if there may be exclusions that cannot be read, since they have to hold before anything is indexed.
pub fn config_after_takeover(roots: &Roots, store: &Store) -> Result<(ConfigFile, Vec<Notice>)> {
    let mut due = vec![SETTINGS, INDEX];
    due.retain(|name| roots.home.join(name).exists());
    if !due.is_empty() {
        let done = store.imports()?;
        due.retain(|name| !done.iter().any(|done| done == name));
    }
    // Only now: another run saves the exclusions before it marks them as taken.
    let mut config = ConfigFile::read(roots)?;
    if due.is_empty() || config.settings().is_err() {
        return Ok((config, Vec::new()));
    }
    let mut takeover = Takeover { roots, store, taken: Vec::new(), remarks: Vec::new(), warnings: Vec::new() };
    if due.contains(&SETTINGS) {
        takeover.settings(&mut config)?;
    }
    if due.contains(&INDEX)
        && let Err(error) = takeover.labels(&Gate::new(&config.settings()?.privacy, roots))
    {
        takeover.postpone("names and tags", &error);
    }
    Ok((config, takeover.into_notices()))
}

impl Takeover<'_> {
    fn settings(&mut self, config: &mut ConfigFile) -> Result<()> {
        let (roots, path) = (self.roots, self.roots.home.join(SETTINGS));
        let text = String::from_utf8_lossy(&files::read(&path).map_err(Error::KiroSessionSettings)?).into_owned();
        let theirs = match parse(&text).map_err(|detail| Problem::damaged(&path, detail)) {
            Ok(theirs) => theirs,
            Err(problem) if text.contains("exclude") => return Err(Error::KiroSessionSettings(problem)),
            Err(problem) => {
                self.postpone("settings", &problem.into());
                return Ok(());
            }
        };
        let mut remarks = Vec::new();
        let values = checked(&theirs, roots, &mut remarks);
        let save = || {
            let (file, taken) = ConfigFile::edit(roots, |file| merge(file, &values, roots))?;
            Ok((file, taken, self.store.mark_imported(SETTINGS)?))
        };
        match save() {
            Ok((file, taken, is_first)) if !is_first && taken.is_empty() => *config = file,
            Ok((file, taken, _)) => {
                *config = file;
                if values.iter().any(|(key, _)| key.name == EXCLUDE_DIRS) {
                    remarks.push(format!(
                        "kiro-session deleted the chats in its excluded folders. Here {EXCLUDE_DIRS} only hides \
                         them; deleting is a setting of its own, privacy.delete_dirs."
                    ));
                }
                if theirs["llm"]["auto_enrich"].as_bool() == Some(true) {
                    remarks
                        .push("Its llm.auto_enrich was not taken over: here an LLM runs only if you ask.".to_owned());
                }
                (self.taken, self.remarks) = (taken, remarks);
            }
            Err(error) => {
                // They hold for this run all the same.
                merge(config, &values, roots)?;
                self.postpone("settings", &error);
            }
        }
        Ok(())
    }

    fn labels(&mut self, gate: &Gate) -> Result<()> {
        let (mut labels, mut unreadable) = (ImportedLabels::default(), 0);
        for [id, dir, name, tags] in Database::new(&self.roots.home.join(INDEX)).read(rows)? {
            if gate.excludes_id(&id) || (!dir.is_empty() && gate.excludes_dir(Path::new(&dir))) {
                continue;
            }
            labels.names.extend((!name.is_empty()).then(|| (id.clone(), name)));
            match serde_json::from_str::<Option<Vec<String>>>(&tags) {
                Ok(tags) => labels.tags.extend(tags.into_iter().flatten().map(|tag| (id.clone(), tag))),
                Err(_) => unreadable += usize::from(!tags.is_empty()),
            }
        }
        let (names, tags) = self.store.import_labels(&labels)?;
        self.store.mark_imported(INDEX)?;
        let counts = [(names, "name"), (tags, "tag")].into_iter().filter(|(count, _)| *count > 0);
        self.taken.splice(..0, counts.map(|(count, noun)| counted(count, noun)));
        if unreadable > 0 {
            let sessions = counted(unreadable, "session");
            self.remarks.push(format!("The tags of {sessions} in ~/{INDEX} are damaged and were left there."));
        }
        Ok(())
    }

    fn postpone(&mut self, what: &str, error: &Error) {
        self.warnings.push(format!("kiro-session's {what} are not taken over yet, and will be tried again: {error}"));
    }

    fn into_notices(mut self) -> Vec<Notice> {
        if !self.taken.is_empty() {
            self.remarks.insert(
                0,
                format!("Took over from kiro-session, whose files stay as they are: {}.", self.taken.join(", ")),
            );
        }
        self.remarks.into_iter().map(Notice::Note).chain(self.warnings.into_iter().map(Notice::Warning)).collect()
    }
}

fn parse(text: &str) -> Result<Yaml, String> {
    let top =
        YamlLoader::load_from_str(text).map_err(|error| error.to_string())?.into_iter().next().unwrap_or(Yaml::Null);
    let is_mapping = |node: &Yaml| matches!(node, Yaml::Hash(_) | Yaml::Null | Yaml::BadValue);
    (is_mapping(&top) && is_mapping(&top["privacy"]))
        .then_some(top)
        .ok_or_else(|| "it is not made of `key: value` lines".to_owned())
}

/// The values that differ from our defaults.
fn checked(theirs: &Yaml, roots: &Roots, remarks: &mut Vec<String>) -> Vec<(&'static Key, Vec<String>)> {
    let mut values = Vec::new();
    for key in KEYS.into_iter().filter_map(Key::named) {
        let node = key.name.split('.').fold(theirs, |node, part| &node[part]);
        let mut items = Vec::new();
        for node in node.as_vec().map_or(std::slice::from_ref(node), Vec::as_slice) {
            let found = match node {
                Yaml::String(text) | Yaml::Real(text) => key.kind.items(text, &|path| roots.configured(path)),
                Yaml::Integer(id) => key.kind.items(&id.to_string(), &|path| roots.configured(path)),
                Yaml::Null | Yaml::BadValue => Ok(Vec::new()),
                _ => Err("it is not text".to_owned()),
            };
            match found {
                Ok(found) if found.iter().any(|item| key.kind.is_too_short(item)) => {
                    remarks.push(format!("Left out of kiro-session's {}: {found:?} is too short", key.name));
                }
                Ok(found) => items.extend(found),
                Err(detail) => remarks.push(format!("Left out of kiro-session's {}: {detail}", key.name)),
            }
        }
        values.extend((!items.is_empty() && items != key.default).then_some((key, items)));
    }
    values
}

/// Lists are joined, and any other value that the user set here stays. Returns the keys that changed.
fn merge(file: &mut ConfigFile, values: &[(&Key, Vec<String>)], roots: &Roots) -> Result<Vec<String>> {
    let mut changed = Vec::new();
    for (key, theirs) in values {
        let ours = file.items(key);
        let items = match key.is_list {
            true => ours.iter().chain(theirs.iter().filter(|item| !ours.contains(item))).cloned().collect(),
            false if file.is_set(key) => continue,
            false => theirs.clone(),
        };
        if items != ours {
            file.put(key, &items, roots)?;
            changed.push(key.name.clone());
        }
    }
    Ok(changed)
}

/// Each session's id, directory, name and tags. What is null, or in a column that old files lack, is empty.
fn rows(database: &Connection) -> rusqlite::Result<Vec<[String; 4]>> {
    let columns = sqlite::columns(database, "sessions")?;
    if columns.is_empty() {
        return Ok(Vec::new());
    }
    let wanted = ["id", "directory", "user_name", "user_tags"]
        .map(|column| if columns.iter().any(|known| known == column) { column } else { "NULL" });
    let texts = |row: &rusqlite::Row<'_>| {
        let bytes = |column| row.get_ref(column).ok().and_then(|value| value.as_bytes().ok()).unwrap_or_default();
        Ok(std::array::from_fn(|column| String::from_utf8_lossy(bytes(column)).trim().to_owned()))
    };
    database.prepare(&format!("SELECT {} FROM sessions", wanted.join(", ")))?.query_map([], texts)?.collect()
}
