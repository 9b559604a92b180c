//! A V2 journal must be whole turns: a prompt, calls that the next record answers exactly, and an answer.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::super::{v2, write};
use super::{Fault, Faults, INTERRUPTED, Line};
use crate::read::json;
use crate::read::lenient::{Many, Maybe};

const LOST_PROMPT: &str = "(This prompt was lost.)";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Record {
    version: Maybe<String>,
    kind: Maybe<String>,
    data: Maybe<Message>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    content: Many<Block>,
    results: Maybe<BTreeMap<String, IgnoredAny>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    data: Maybe<Tool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tool {
    tool_use_id: Maybe<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Prompt,
    Answer,
    Results,
    /// It may stand anywhere.
    Compaction,
    /// It ends a turn, however far that had come.
    Restart,
    Unknown,
}

struct Entry<'a> {
    line: Line<'a>,
    kind: Kind,
    /// The calls that it makes or answers.
    calls: BTreeSet<String>,
    /// `results` names other calls than the content does.
    is_uneven: bool,
}

impl<'a> Entry<'a> {
    fn new((line, record): (Line<'a>, Record)) -> Self {
        let kind = match record.kind.as_deref().filter(|_| record.version.as_deref() == Some(v2::VERSION)) {
            Some("Prompt") => Kind::Prompt,
            Some("AssistantMessage") => Kind::Answer,
            Some("ToolResults") => Kind::Results,
            Some("Compaction") => Kind::Compaction,
            Some("Clear" | "ResetTo" | "CancelledPrompt") => Kind::Restart,
            _ => Kind::Unknown,
        };
        let Message { content, results } = record.data.0.unwrap_or_default();
        let calls: BTreeSet<_> = content.0.into_iter().filter_map(|block| block.data.0?.tool_use_id.0).collect();
        let is_uneven = results.0.is_some_and(|results| !results.keys().eq(&calls));
        Self { line, kind, calls, is_uneven }
    }

    fn of(record: &Value) -> Option<Self> {
        let line = record.to_string();
        let record = serde_json::from_str(&line).ok()?;
        Some(Self::new((line.into_bytes().into(), record)))
    }

    fn saying(kind: &str, text: &str) -> Option<Self> {
        Self::of(&write::record(kind, [write::text(text)]))
    }

    fn value(&self) -> Option<Value> {
        serde_json::from_str(&json::text(&self.line)).ok().filter(|record: &Value| record["data"].is_object())
    }

    fn join(&mut self, next: &Self) -> Option<()> {
        let (mut record, mut next) = (self.value()?, next.value()?);
        record["data"]["content"].as_array_mut()?.append(next["data"]["content"].as_array_mut()?);
        let results = record["data"].get_mut("results").and_then(Value::as_object_mut);
        if let Some((results, more)) = results.zip(next["data"]["results"].as_object_mut()) {
            results.append(more);
        }
        Self::of(&record).map(|joined| *self = joined)
    }

    fn keep_only(&mut self, calls: &BTreeSet<String>) -> Option<()> {
        let mut record = self.value()?;
        let content = record["data"]["content"].as_array_mut()?;
        content.retain(|block| block["data"]["toolUseId"].as_str().is_none_or(|id| calls.contains(id)));
        let says_something = |block: &Value| block["data"].as_str().is_some_and(|text| !text.is_empty());
        if calls.is_empty() && !content.iter().any(says_something) {
            content.push(write::text(INTERRUPTED));
        }
        if self.kind == Kind::Results {
            let blank = json!({"tool": null, "result": {"Success": {"items": []}}});
            let result = |id: &String| (id.clone(), record["data"]["results"].get(id).unwrap_or(&blank).clone());
            record["data"]["results"] = Value::Object(calls.iter().map(result).collect());
        }
        Self::of(&record).map(|kept| *self = kept)
    }
}

/// `None` if a record that needs changing has another shape. Rules are not applied to kinds that we do not know.
pub fn mend<'a>(records: Vec<(Line<'a>, Record)>, faults: &mut Faults) -> Option<Vec<Line<'a>>> {
    let mut entries: Vec<_> = records.into_iter().map(Entry::new).collect();
    if entries.iter().all(|entry| entry.kind != Kind::Unknown) {
        // Dropping a result can make new neighbours.
        for pass in [join_neighbours, pair_calls, join_neighbours, finish_turns] {
            entries = pass(entries, faults)?;
        }
    }
    Some(entries.into_iter().map(|entry| entry.line).collect())
}

fn last<'e, 'a>(entries: &'e mut [Entry<'a>]) -> Option<&'e mut Entry<'a>> {
    entries.iter_mut().rfind(|entry| entry.kind != Kind::Compaction)
}

fn join_neighbours<'a>(entries: Vec<Entry<'a>>, faults: &mut Faults) -> Option<Vec<Entry<'a>>> {
    let mut joined = Vec::with_capacity(entries.len());
    for entry in entries {
        match last(&mut joined) {
            Some(last) if last.kind == entry.kind && matches!(entry.kind, Kind::Answer | Kind::Results) => {
                faults.insert(Fault::SplitMessage);
                last.join(&entry)?;
            }
            _ => joined.push(entry),
        }
    }
    Some(joined)
}

fn pair_calls<'a>(entries: Vec<Entry<'a>>, faults: &mut Faults) -> Option<Vec<Entry<'a>>> {
    let mut paired = Vec::with_capacity(entries.len());
    for mut next in entries.into_iter().map(Some).chain([None]) {
        if next.as_ref().is_none_or(|next| matches!(next.kind, Kind::Prompt | Kind::Results)) {
            let caller = last(&mut paired).filter(|last| last.kind == Kind::Answer);
            let results = next.as_mut().filter(|next| next.kind == Kind::Results);
            let answered = match (&caller, &results) {
                (Some(caller), Some(results)) => &caller.calls & &results.calls,
                _ => BTreeSet::new(),
            };
            if let Some(caller) = caller.filter(|caller| caller.calls != answered) {
                faults.insert(Fault::UnansweredCall);
                caller.keep_only(&answered)?;
            }
            if let Some(results) = results.filter(|it| it.calls != answered || it.is_uneven || answered.is_empty()) {
                faults.insert(Fault::StrayResult);
                if answered.is_empty() {
                    continue;
                }
                results.keep_only(&answered)?;
            }
        }
        paired.extend(next);
    }
    Some(paired)
}

fn finish_turns<'a>(entries: Vec<Entry<'a>>, faults: &mut Faults) -> Option<Vec<Entry<'a>>> {
    let mut whole = Vec::with_capacity(entries.len());
    for next in entries.into_iter().map(Some).chain([None]) {
        match (last(&mut whole).map(|last| last.kind), next.as_ref().map(|next| next.kind)) {
            (Some(Kind::Prompt | Kind::Results), None | Some(Kind::Prompt)) => {
                faults.insert(Fault::UnfinishedTurn);
                whole.push(Entry::saying("AssistantMessage", INTERRUPTED)?);
            }
            (None | Some(Kind::Restart), Some(Kind::Answer)) => {
                faults.insert(Fault::LostPrompt);
                whole.push(Entry::saying("Prompt", LOST_PROMPT)?);
            }
            _ => {}
        }
        whole.extend(next);
    }
    Some(whole)
}
