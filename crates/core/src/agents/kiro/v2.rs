//! V2 sessions: `sessions/cli/<id>.json` for the metadata, beside the journal `<id>.jsonl`.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::Error;

use super::chat::{self, Chat};
use super::time::Time;
use super::{Precedence, tools};
use crate::agents::{Source, Store};
use crate::problem::Problem;
use crate::read::files::{self, Stamp};
use crate::read::json::{self, RawValue, Text};
use crate::read::jsonl;
use crate::read::lenient::{Many, Maybe, TextOr};
use crate::session::{Detail, Parent, Relation, Session};

pub const FOLDER: &str = "sessions/cli";
pub const VERSION: &str = "v1";

pub struct Pairs {
    pub home: PathBuf,
}

pub struct Pair {
    pub metadata: PathBuf,
    pub journal: PathBuf,
}

impl Pair {
    pub fn of(home: &Path, id: &str) -> Self {
        let file = |extension: &str| home.join(format!("{FOLDER}/{id}.{extension}"));
        Self { metadata: file("json"), journal: file("jsonl") }
    }
}

impl Store for Pairs {
    fn list(&self, problems: &mut Vec<Problem>) -> Result<Vec<Source>, Problem> {
        let entries = files::root_entries(&self.home.join(FOLDER))?;
        let mut pairs: HashMap<&str, [Option<Stamp>; 2]> = HashMap::default();
        for entry in entries.iter().filter(|entry| !entry.name.starts_with('.')) {
            if let Some((id, extension @ ("json" | "jsonl"))) = entry.name.rsplit_once('.') {
                pairs.entry(id).or_default()[usize::from(extension == "jsonl")] = entry.stamp(problems);
            }
        }
        // `ID.bak.jsonl` is a side file of that session.
        let is_backup = |id: &&str| id.split_once('.').is_some_and(|(id, _)| pairs.contains_key(id));
        for backup in Vec::from_iter(pairs.keys().copied().filter(is_backup)) {
            pairs.remove(backup);
        }
        let source =
            |(id, stamps)| Source { key: format!("{FOLDER}/{id}.jsonl"), fingerprint: files::fingerprint(stamps) };
        Ok(pairs.into_iter().map(source).collect())
    }

    fn read(&self, key: &str, detail: Detail, problems: &mut Vec<Problem>) -> Result<Option<Session>, Problem> {
        let Some(id) = Path::new(key).file_stem().and_then(|stem| stem.to_str()) else { return Ok(None) };
        let pair = Pair::of(&self.home, id);
        let metadata = chat::optional(json::read::<Metadata>(&pair.metadata), problems)?;
        let mut chat = Chat::new(detail);
        if !read_journal(&pair.journal, &mut chat, problems)? && metadata.is_none() {
            return Ok(None);
        }
        let precedence = if metadata.is_some() { Precedence::Pair } else { Precedence::Inert };
        let metadata = metadata.or_else(|| Metadata::before_state(&pair.metadata)).unwrap_or_default();
        chat.saw(metadata.created_at);
        chat.saw(metadata.updated_at);
        if chat.recorder.turn_count() == 0 {
            copied_answers(&pair.metadata).into_iter().for_each(|answer| chat.recorder.summary(answer));
        }
        let session =
            chat.finish(id, metadata.title.as_deref(), metadata.cwd.as_deref(), &[&pair.journal, &pair.metadata]);
        Ok(Some(Session { parent: metadata.parent(), precedence: precedence as u8, ..session }))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub session_id: Maybe<String>,
    cwd: Maybe<String>,
    title: Maybe<String>,
    created_at: Time,
    updated_at: Time,
    parent_session_id: Maybe<String>,
    session_created_reason: Maybe<String>,
}

impl Metadata {
    /// Kiro rewrites the file after each turn. If it is cut short, all that we need precedes the long `session_state`.
    fn before_state(path: &Path) -> Option<Self> {
        let bytes = files::read(path).ok()?;
        let text = json::text(&bytes);
        let (head, _) = text.split_once(r#""session_state""#)?;
        serde_json::from_str(&format!(r#"{head}"session_state":null}}"#)).ok()
    }

    /// Ordinary sessions give "subagent" as their reason too, but have no parent.
    fn parent(&self) -> Option<Parent> {
        let relation = if self.session_created_reason.as_deref() == Some("subagent") {
            Relation::Subagent
        } else {
            Relation::Fork
        };
        Some(Parent { id: self.parent_session_id.0.clone().filter(|id| !id.is_empty())?, relation })
    }
}

/// The metadata's record of each turn.
pub fn turn_records(metadata: &mut serde_json::Value) -> Option<&mut Vec<serde_json::Value>> {
    metadata.pointer_mut("/session_state/conversation_metadata/user_turn_metadatas")?.as_array_mut()
}

/// The metadata repeats each turn's final answer, which is all that is left when the journal is lost.
fn copied_answers(metadata: &Path) -> Vec<String> {
    let mut metadata = json::read(metadata).unwrap_or_default();
    let turns = turn_records(&mut metadata);
    let blocks = turns.into_iter().flatten().filter_map(|turn| turn["result"]["Ok"]["content"].as_array()).flatten();
    blocks.filter_map(|block| block["data"].as_str().map(str::to_owned)).collect()
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Record<'a> {
    version: Option<&'a RawValue>,
    kind: Maybe<Text<'a>>,
    data: Maybe<Message<'a>>,
}

/// `results` and `messages_snapshot` only repeat what other fields hold.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Message<'a> {
    message_id: Maybe<Text<'a>>,
    content: Many<TextOr<'a, Block<'a>>>,
    meta: Maybe<Meta>,
    summary: Maybe<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Meta {
    timestamp: Time,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Block<'a> {
    kind: Maybe<Text<'a>>,
    data: Maybe<TextOr<'a, Tool<'a>>>,
}

/// A call or a result.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", rename_all = "camelCase")]
struct Tool<'a> {
    tool_use_id: Maybe<Text<'a>>,
    name: Maybe<Text<'a>>,
    input: Option<&'a RawValue>,
    content: Option<&'a RawValue>,
    status: Maybe<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ResultBlock<'a> {
    kind: Maybe<Text<'a>>,
    data: Option<&'a RawValue>,
}

/// Whether there is a journal.
fn read_journal(path: &Path, chat: &mut Chat, problems: &mut Vec<Problem>) -> Result<bool, Problem> {
    let mut is_known = true;
    let outcome = jsonl::read(path, problems, |line| {
        let record: Record = serde_json::from_str(line)?;
        is_known &= record.version.is_none_or(|version| version.get().trim_matches('"') == VERSION);
        let kind = record.kind.filled().ok_or_else(|| Error::missing_field("kind"))?;
        add(chat, kind, record.data.0.unwrap_or_default());
        Ok(())
    });
    problems.extend((!is_known).then(|| Problem::unknown_layout(path, "a journal version other than v1")));
    Ok(chat::optional(outcome, problems)?.is_some())
}

fn add(chat: &mut Chat, kind: &str, message: Message<'_>) {
    let at = message.meta.0.unwrap_or_default().timestamp;
    chat.saw(at);
    match kind {
        "Prompt" => {
            let mut texts = Vec::new();
            add_blocks(chat, message.content, |_, text| texts.push(text));
            chat.prompt(message.message_id.filled(), at, texts.join("\n"));
        }
        "AssistantMessage" | "ToolResults" => add_blocks(chat, message.content, |chat, text| chat.recorder.say(text)),
        "Compaction" => chat.recorder.summary(message.summary.0.unwrap_or_default()),
        "CancelledPrompt" if chat.recorder.turns().last().is_some_and(|turn| turn.steps.is_empty()) => {
            chat.recorder.rewind(chat.recorder.turn_count() - 1);
        }
        _ => {}
    }
}

/// Records the calls and results, and hands over the text.
fn add_blocks(chat: &mut Chat, content: Many<TextOr<'_, Block<'_>>>, mut on_text: impl FnMut(&mut Chat, String)) {
    for part in content.0 {
        let block = match part {
            TextOr::Block(block) => block,
            TextOr::Text(text) => {
                on_text(chat, text.into());
                continue;
            }
        };
        match (block.kind.filled(), block.data.0) {
            (Some("text"), Some(TextOr::Text(text))) => on_text(chat, text.into()),
            (Some("toolUse"), Some(TextOr::Block(tool))) => {
                chat.recorder.call(tool.tool_use_id.filled(), tools::call(&tool.name, tool.input, chat.detail));
            }
            (Some("toolResult"), Some(TextOr::Block(tool))) => {
                let output = chat.detail.tool_text(|| tool.content.map(output).unwrap_or_default());
                let id = tool.tool_use_id.as_str();
                chat.recorder.result(id, output, tools::is_failure(&tool.status));
            }
            _ => {}
        }
    }
}

fn output(content: &RawValue) -> String {
    let Some(blocks) = json::parse::<Vec<ResultBlock>>(content) else { return json::strings(content) };
    let readable = blocks.iter().filter(|block| block.kind.as_str() != "image");
    readable.filter_map(|block| block.data.map(json::strings)).collect::<Vec<_>>().join("\n")
}
