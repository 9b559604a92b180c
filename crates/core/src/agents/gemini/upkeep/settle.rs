//! Putting sessions into a project's folder so that the client loads them and its sweep spares them.
//!
//! The sweep deletes what it cannot use or finds too old, and with it every file whose name ends alike. So each session
//! ends up as one whole log, with a name that ends like no other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rayon::prelude::*;
use serde_json::{Map, Value, json};

use super::chat::{self, Chat, sweep_group};
use super::own_folder;
use super::retention::Retention;
use crate::agents::folders::{self, Original};
use crate::agents::gemini::projects::{self, FOLDERS};
use crate::agents::gemini::store;
use crate::agents::gemini::{CHATS, short_id};
use crate::agents::logs;
use crate::change::{Plan, Result, Sharing};
use crate::read::json;

pub struct Destination<'a> {
    pub root: &'a Path,
    pub folder: &'a str,
    pub dir: Option<&'a Path>,
    /// Only old versions have run here, and they read nothing but documents.
    pub keeps_documents: bool,
}

/// `files` may lie in the destination already.
pub fn settle(files: &BTreeSet<PathBuf>, to: &Destination<'_>, now: Timestamp, plan: &mut Plan) -> Result<()> {
    let folder = to.root.join(FOLDERS).join(to.folder);
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for file in chat::files_in(&folder.join(CHATS), plan)? {
        groups.entry(sweep_group(&file).map(str::to_owned)).or_default().push(file);
    }
    let mut settler = Settler { to, folder, groups, settled: Vec::new() };
    let mut by_id = BTreeMap::<_, Vec<_>>::new();
    let read = files.par_iter().filter(|file| plan.exists(file)).map(|file| Chat::read(file, plan));
    for chat in read.collect::<Result<Vec<_>>>()? {
        // A file without an id of its own is a session by itself.
        let key = chat.id.clone().filter(|_| !chat.is_run).ok_or_else(|| chat.path.clone());
        by_id.entry(key).or_default().push(chat);
    }
    for copies in by_id.into_values() {
        settler.session(copies, plan.begin())?;
    }
    let Settler { groups, settled, .. } = settler;
    let ours: foldhash::HashSet<_> = settled.iter().map(|chat| &chat.path).collect();
    let others: Vec<_> =
        groups.into_values().flatten().filter(|file| !ours.contains(file) && plan.exists(file)).collect();
    Retention::of(to.root, to.dir).renew(&settled, &others, now, plan)
}

struct Settler<'a> {
    to: &'a Destination<'a>,
    folder: PathBuf,
    /// The files in the destination, by how their names end. Some may have left since.
    groups: BTreeMap<Option<String>, Vec<PathBuf>>,
    settled: Vec<Chat>,
}

impl Settler<'_> {
    fn session(&mut self, mut copies: Vec<Chat>, plan: &mut Plan) -> Result<()> {
        copies.retain(|copy| plan.exists(&copy.path));
        let Some(first) = copies.first() else { return Ok(()) };
        if first.is_run {
            return self.nest(first, plan);
        }
        let id = first.id.clone();
        let group = id.as_deref().map(short_id).or(sweep_group(&first.path)).map(str::to_owned);
        let mut is_clashing = false;
        for file in self.groups.get(&group).cloned().unwrap_or_default() {
            if group.is_none() || !plan.exists(&file) || copies.iter().any(|copy| copy.path == file) {
                continue;
            }
            let other = Chat::read(&file, plan)?;
            if other.is_run && other.id.is_some() {
                self.nest(&other, plan)?;
            } else if other.is_stub() || (other.id.is_some() && other.id == id) {
                copies.push(other);
            } else if other.lacks_header() || other.messages.is_empty() {
                plan.rename(&file, &folders::free_name(plan, &file))?;
            } else {
                is_clashing = true;
            }
        }
        // The copy that holds most, and of equals the one that the client would continue.
        let chats = self.folder.join(CHATS);
        copies.sort_by_key(|copy| {
            (copy.messages.len(), copy.id == id, !copy.is_document(), copy.path.starts_with(&chats), copy.last_updated)
        });
        let Some(best) = copies.pop() else { return Ok(()) };
        for copy in copies {
            if copy.is_within(&best) {
                self.keep_torn(&copy, id.as_deref().unwrap_or_default(), plan)?;
                plan.remove(&copy.path)?;
            } else if copy.messages.is_empty() {
                self.place(copy, true, plan)?;
            } else {
                self.part(copy, plan)?;
            }
        }
        self.place(best, is_clashing, plan)
    }

    /// A copy that has gone its own way becomes a session of its own.
    fn part(&mut self, copy: Chat, plan: &mut Plan) -> Result<()> {
        let (old, new) =
            (copy.id.as_deref().unwrap_or_default(), logs::id_for(&plan.read(&copy.path)?.unwrap_or_default()));
        plan.note(format!("two copies of session {old} have gone separate ways; one becomes {new}"));
        logs::replace_id(plan, &copy.path, old, &new)?;
        self.place(Chat { id: Some(new), ..copy }, false, plan)
    }

    /// The client takes a sub-agent run that lies among the sessions for a broken one.
    fn nest(&mut self, run: &Chat, plan: &mut Plan) -> Result<()> {
        let parent = run.id.as_deref().unwrap_or_default();
        let Some(folder) = super::side_paths(parent).pop() else { return Ok(()) };
        logs::replace_id(plan, &run.path, parent, store::stem(run.name()))?;
        folders::carry(plan, &run.path, &self.folder.join(folder).join(run.name()), Original::Goes)
    }

    fn keep_torn(&self, chat: &Chat, id: &str, plan: &mut Plan) -> Result<()> {
        let lines = chat::as_log(&chat.path, &plan.read(&chat.path)?.unwrap_or_default());
        lines.keep_torn(plan, &self.folder.join(own_folder(id)))
    }

    fn place(&mut self, mut chat: Chat, is_clashing: bool, plan: &mut Plan) -> Result<()> {
        // A file with no message that we know may be in a newer layout, and keeps its content.
        let is_known = !chat.messages.is_empty();
        let is_broken = is_known && (chat.is_torn || chat.lacks_header());
        let stays_a_document = chat.is_document() && (self.to.keeps_documents || !is_known) && !is_broken;
        if is_broken || (chat.is_document() && !stays_a_document) {
            self.rewrite(&mut chat, plan)?;
        }
        let stem = chat.path.file_stem().unwrap_or_default().to_string_lossy();
        let group = short_id(chat.id.as_deref().unwrap_or_default());
        let is_plain = group.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        let start = sweep_group(&chat.path).and_then(|old| stem.strip_suffix(old)?.strip_suffix('-')).unwrap_or(&stem);
        let stem = if is_plain && !stem.contains(&format!("-{group}")) {
            format!("{start}-{group}")
        } else {
            stem.to_string()
        };
        let mut path =
            self.folder.join(CHATS).join(format!("{stem}.{}", if stays_a_document { "json" } else { "jsonl" }));
        if is_clashing && sweep_group(&path).is_some() {
            plan.note(format!(
                "Gemini CLI deletes sessions together whose ids start alike, so the file of {} gets another name",
                chat.id.as_deref().unwrap_or_default()
            ));
            path = folders::free_name(plan, &path);
        } else if path != chat.path && plan.exists(&path) {
            path = folders::free_name(plan, &path);
        }
        if path != chat.path {
            plan.rename(&chat.path, &path)?;
            self.groups.entry(sweep_group(&path).map(str::to_owned)).or_default().push(path.clone());
        }
        self.settled.retain(|earlier| earlier.path != chat.path);
        self.settled.push(Chat { path, ..chat });
        Ok(())
    }

    /// As a log of whole lines that starts with a full header.
    fn rewrite(&self, chat: &mut Chat, plan: &mut Plan) -> Result<()> {
        let content = plan.read(&chat.path)?.unwrap_or_default();
        let mut lines = chat::as_log(&chat.path, &content);
        let lacks_header = chat.lacks_header();
        let id = chat.id.get_or_insert_with(|| {
            let made = logs::id_for(&content);
            sweep_group(&chat.path).map_or(made.clone(), |start| format!("{start}{}", &made[start.len()..]))
        });
        if lacks_header {
            let hash = projects::hash(&self.to.dir.map_or(self.to.folder.into(), Path::to_string_lossy));
            let first = lines.whole.first().and_then(|line| serde_json::from_str::<Map<_, _>>(&json::text(line)).ok());
            let is_header = |first: &Map<String, Value>| !first.keys().any(|key| key == "type" || key.starts_with('$'));
            let old = first.filter(is_header).inspect(|_| drop(lines.whole.remove(0)));
            let mut header = old.unwrap_or_default();
            header.extend([("sessionId".to_owned(), json!(id)), ("projectHash".to_owned(), json!(hash))]);
            lines.whole.insert(0, Value::from(header).to_string().into_bytes());
        }
        lines.keep_torn(plan, &self.folder.join(own_folder(id)))?;
        plan.edit(&chat.path, Sharing::Own, |_| Ok(lines.content()))
    }
}
