//! A session's file, taken in line by line.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jiff::Timestamp;
use memchr::memmem::Finder;

use super::events::{Decoder, Event};
use super::record::Record;
use super::tree::{Link, Tree};
use crate::problem::Problem;
use crate::read::{Recorder, json, jsonl};
use crate::session::{Detail, Transcript};

/// The starts of the types of record that hold nothing for us. A file may have only these.
const BOOKKEEPING: [&str; 13] = [
    "api-request",
    "file-history-",
    "queue-operation",
    "call-started",
    "mode",
    "permission-mode",
    "agent-",
    "tools-used",
    "cost-state",
    "atis-latch",
    "attachment",
    "system",
    "progress",
];

/// What a file says about its session, beside the conversation.
#[derive(Default)]
pub struct Facts {
    pub dir: Option<PathBuf>,
    /// In a sub-agent's file, this is the parent's.
    pub session_id: Option<String>,
    pub forked_from: Option<String>,
    pub custom_title: Option<String>,
    pub generated_title: Option<String>,
    pub first_command: Option<String>,
    pub newest: Option<Timestamp>,
}

/// `None` if the file holds no conversation.
pub fn read(
    path: &Path,
    decoder: Decoder<'_>,
    problems: &mut Vec<Problem>,
) -> Result<Option<(Facts, Transcript)>, Problem> {
    let mut log = Log::new(decoder);
    jsonl::read(path, problems, |line| log.take(line))?;
    problems.append(&mut log.decoder.problems);
    match log.seen {
        Seen { message: true, .. } => Ok(Some(log.finish())),
        Seen { odd_message: true, .. } | Seen { unknown: true, known: false, .. } => {
            Err(Problem::unknown_layout(path, "no record that we know holds a message"))
        }
        _ => Ok(None),
    }
}

/// For each current turn, the positions of the lines that hold its prompt, the model's blocks and their results.
pub fn lines_by_turn(lines: &[impl AsRef<str>]) -> Vec<Vec<usize>> {
    let mut log =
        Log::new(Decoder { detail: Detail::Prose, is_run: false, folder: Path::new(""), problems: Vec::new() });
    let mut line_of_node = Vec::new();
    for (number, line) in lines.iter().enumerate() {
        _ = log.take(line.as_ref());
        line_of_node.resize(log.tree.len(), number);
    }
    let (is_current, mut events) = (log.tree.current(), log.events.iter().peekable());
    let (mut turns, mut callers) = (Vec::<Vec<usize>>::new(), foldhash::HashMap::default());
    for (node, &line) in line_of_node.iter().enumerate() {
        let own: Vec<_> =
            std::iter::from_fn(|| events.next_if(|(of, _)| *of == node)).map(|(_, event)| event).collect();
        let Some(record) = serde_json::from_str::<Record<'_>>(lines[line].as_ref()).ok().filter(|_| is_current[node])
        else {
            continue;
        };
        let is_reply = record.r#type.as_str() == "assistant"
            && record.message.as_ref().is_some_and(|it| it.model.as_str() != "<synthetic>");
        let turn = match own.first() {
            _ if is_reply => turns.len().checked_sub(1),
            Some(Event::Prompt { .. }) => {
                turns.push(Vec::new());
                Some(turns.len() - 1)
            }
            // A prompt can come between a call and its result.
            Some(Event::Result { id, .. }) => callers.get(id).copied(),
            _ => None,
        };
        let Some(turn) = turn else { continue };
        turns[turn].push(line);
        callers.extend(
            own.iter()
                .filter_map(|event| if let Event::Call(id, _) = event { Some((id.as_ref()?, turn)) } else { None }),
        );
    }
    turns
}

/// The kinds of record in a file, which tell an empty session from a format that has changed.
#[derive(Default)]
struct Seen {
    message: bool,
    odd_message: bool,
    known: bool,
    unknown: bool,
}

struct Log<'a> {
    decoder: Decoder<'a>,
    facts: Facts,
    tree: Tree,
    /// Each with its node.
    events: Vec<(usize, Event)>,
    /// The titles of old versions, each with the leaf that it describes.
    summaries: Vec<(Option<String>, String)>,
    seen: Seen,
}

impl<'a> Log<'a> {
    fn new(decoder: Decoder<'a>) -> Self {
        let (facts, tree, seen) = Default::default();
        Self { decoder, facts, tree, events: Vec::new(), summaries: Vec::new(), seen }
    }

    fn take(&mut self, line: &str) -> serde_json::Result<()> {
        if is_bulk(line) {
            self.seen.known = true;
            return Ok(());
        }
        let record: Record<'_> = serde_json::from_str(line)?;
        let facts = &mut self.facts;
        match record.r#type.as_str() {
            "custom-title" => facts.custom_title = record.custom_title.filled().map(str::to_owned),
            "ai-title" => facts.generated_title = record.ai_title.filled().map(str::to_owned),
            "relocated" => facts.dir = record.relocated_cwd.filled().map(PathBuf::from).or(facts.dir.take()),
            "last-prompt" => self.tree.prefer(record.leaf_uuid.as_str(), record.explicit.is_true()),
            "summary" => {
                let leaf = record.leaf_uuid.filled().map(str::to_owned);
                self.summaries.extend(record.summary.filled().map(|text| (leaf, text.to_owned())));
            }
            _ => {
                self.chain(&record);
                return Ok(());
            }
        }
        self.seen.known = true;
        Ok(())
    }

    fn chain(&mut self, record: &Record<'_>) {
        let kind = record.r#type.as_str();
        let is_message = matches!(kind, "user" | "assistant");
        if is_message && record.message.as_ref().is_some_and(|message| !message.content.0.is_empty()) {
            self.seen.message = true;
        } else if BOOKKEEPING.iter().any(|start| kind.starts_with(start)) {
            self.seen.known = true;
        } else {
            self.seen.unknown = true;
            self.seen.odd_message |= is_message || record.message.is_some() || record.parent_uuid.is_some();
        }
        if record.uuid.is_none() && !is_message && record.attachment.is_none() {
            return;
        }
        let at = record.timestamp.as_deref().and_then(json::time);
        let events = self.decoder.events(record, at);
        // A prompt that arrived mid-turn is a part of the turn, as far as a rewind goes.
        let is_input = kind == "user" && events.iter().any(Event::is_input);
        let parent = record.parent_uuid.filled().or(record.logical_parent_uuid.filled());
        let id = record.uuid.filled();
        let link = Link { id, parent, may_be_root: is_input && id.is_some(), is_input };
        let Some(node) = self.tree.add(&link) else { return };
        self.events.extend(events.into_iter().map(|event| (node, event)));
        self.facts.note(record, at);
    }

    fn finish(mut self) -> (Facts, Transcript) {
        let detail = self.decoder.detail;
        let is_current = self.tree.current();
        let (mut current, mut rewound) = (Recorder::default(), Recorder::default());
        for (node, event) in self.events {
            if let (Event::Command(line), None) = (&event, &self.facts.first_command) {
                self.facts.first_command = Some(line.clone());
            }
            event.play(if is_current[node] { &mut current } else { &mut rewound }, detail);
        }
        // Old versions also put the titles of other sessions at the top of a file.
        self.summaries.retain(|(leaf, _)| leaf.as_ref().is_none_or(|leaf| self.tree.find(leaf).is_some()));
        if self.facts.generated_title.is_none() {
            self.facts.generated_title = self.summaries.pop().map(|(_, text)| text);
        }
        let mut transcript = current.finish_with_rewound(rewound);
        transcript.summaries.extend(self.summaries.into_iter().map(|(_, text)| text));
        (self.facts, transcript)
    }
}

impl Facts {
    fn note(&mut self, record: &Record<'_>, at: Option<Timestamp>) {
        self.newest = self.newest.max(at);
        if self.dir.is_none() {
            self.dir = record.cwd.filled().map(PathBuf::from);
        }
        if self.session_id.is_none() {
            self.session_id = record.session_id.filled().map(str::to_owned);
        }
        if let Some(origin) = record.forked_from.as_ref().and_then(|origin| origin.session_id.filled()) {
            self.forked_from = Some(origin.to_owned());
        }
    }
}

/// Copies of requests are most of a file. One that is torn, perhaps with a message appended to it, is not passed over.
fn is_bulk(line: &str) -> bool {
    static LINK: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(r#""parentUuid""#));
    line.starts_with(r#"{"type":"api-request"#) && line.ends_with('}') && LINK.find(line.as_bytes()).is_none()
}
