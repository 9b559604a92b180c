//! Choosing sessions by what is known about them rather than by their words.

use std::path::{Component, Path};

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use crate::error::Result;
use crate::index::Index;
use crate::index::catalogue::Record;
use crate::index::documents::{Activity, Slot};
use crate::index::snapshot::Entry;
use crate::paths::Subtree;
use crate::roots::Roots;
use crate::store::tag_key;
use crate::text::fold::fold;

/// A session must meet every condition. Of `agents`, of `dirs` and of `machines`, one is enough.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filter {
    /// Names, or their starts.
    pub agents: Vec<String>,
    /// A folder's name, or a path with all below it.
    pub dirs: Vec<String>,
    pub since: Option<Timestamp>,
    /// Part of the path of a file that was read or written.
    pub files: Vec<String>,
    /// Part of a command that was run.
    pub commands: Vec<String>,
    pub tags: Vec<String>,
    /// The names of other machines, or their starts.
    pub machines: Vec<String>,
    pub with_secrets: bool,
}

impl Filter {
    pub(crate) fn apply<'a>(&self, index: &Index, entries: &mut Vec<Entry<'a>>) -> Result<()> {
        let dirs: Vec<_> = self.dirs.iter().map(|typed| DirPattern::new(typed, &index.world.roots)).collect();
        let agents: Vec<_> = self.agents.iter().map(|agent| fold(agent)).collect();
        let tags: Vec<_> = self.tags.iter().map(|tag| tag_key(tag)).collect();
        let machines: Vec<_> = self.machines.iter().map(|machine| fold(machine)).collect();
        entries.retain(|entry| {
            let (summary, name) = (entry.summary, entry.agent.name());
            self.since.is_none_or(|since| summary.updated_at >= since)
                && (agents.is_empty() || agents.iter().any(|agent| name.starts_with(agent) || agent.starts_with(name)))
                && (dirs.is_empty()
                    || summary.dir.as_ref().is_some_and(|dir| dirs.iter().any(|wanted| wanted.matches(dir))))
                && tags.iter().all(|wanted| entry.record.added.has_tag(wanted))
                && (machines.is_empty()
                    || entry.machine().is_some_and(|own| machines.iter().any(|wanted| fold(own).starts_with(wanted))))
        });
        if !(self.files.is_empty() && self.commands.is_empty()) {
            self.by_activity(index, entries)?;
        }
        if self.with_secrets {
            let ids = list_ids_with_secrets(index);
            entries.retain(|entry| ids.contains(entry.summary.id.as_str()));
        }
        Ok(())
    }

    fn by_activity(&self, index: &Index, entries: &mut Vec<Entry<'_>>) -> Result<()> {
        let roots = &index.world.roots;
        let absolute = |typed: &String| match is_anchored(Path::new(typed)) {
            true => fold(&roots.absolute(typed).to_string_lossy()),
            false => fold(typed),
        };
        let files: Vec<_> = self.files.iter().map(absolute).collect();
        let commands: Vec<_> = self.commands.iter().map(|command| fold(command)).collect();
        let has_all = |text: &str, wanted: &[String]| {
            wanted.is_empty() || {
                let text = fold(text);
                wanted.iter().all(|part| text.contains(part))
            }
        };
        let (keywords, mut matching) = (index.keywords()?, HashSet::default());
        let rows: HashSet<_> = entries.iter().map(Entry::row).collect();
        for (number, doc) in keywords.docs().filter(|(_, doc)| doc.slot() == Slot::Activity && rows.contains(&doc.row))
        {
            let text = keywords.text(number)?;
            let activity = Activity::parse(&text);
            if has_all(activity.files, &files) && has_all(activity.commands, &commands) {
                matching.insert(doc.row);
            }
        }
        entries.retain(|entry| matching.contains(&entry.row()));
        Ok(())
    }
}

/// Returns the ids of the sessions of which any stored copy, or any subagent session, contains a secret.
fn list_ids_with_secrets(index: &Index) -> HashSet<&str> {
    let summaries = || index.snapshot.catalogue.records().filter_map(Record::summary);
    let subagents = summaries().filter(|summary| summary.is_subagent());
    let parent_ids: HashMap<_, _> = subagents.filter_map(|it| Some((&it.id, &it.parent.as_ref()?.id))).collect();
    let mut ids = HashSet::default();
    for summary in summaries().filter(|summary| !summary.secret_lengths.is_empty()) {
        let mut next_id = Some(&summary.id);
        while let Some(id) = next_id
            && ids.insert(id.as_str())
        {
            next_id = parent_ids.get(id).copied();
        }
    }
    ids
}

/// Whether a typed path says where it starts, as `/a`, `./a`, `../a` and `~/a` do.
fn is_anchored(typed: &Path) -> bool {
    typed.starts_with("~") || !matches!(typed.components().next(), Some(Component::Normal(_)))
}

struct DirPattern {
    subtree: Subtree,
    /// For a name such as `shop` or `code/shop`: it, folded and between slashes.
    name: Option<String>,
}

impl DirPattern {
    fn new(typed: &str, roots: &Roots) -> Self {
        let name = (!is_anchored(Path::new(typed))).then(|| between_slashes(typed));
        Self { subtree: Subtree::new(roots.absolute(typed)), name }
    }

    fn matches(&self, dir: &Path) -> bool {
        self.subtree.contains(dir)
            || self.name.as_ref().is_some_and(|name| between_slashes(&dir.to_string_lossy()).contains(name))
    }
}

fn between_slashes(path: &str) -> String {
    format!("/{}/", fold(path).replace('\\', "/").trim_matches('/'))
}
