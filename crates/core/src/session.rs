//! The one model of a chat. Readers build it; everything else speaks it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64_with_seed};

use crate::paths;
use crate::read::stable_hash::StableHash;
use crate::roots::Roots;

/// A chat, as one agent stored it in one place.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Session {
    /// The agent's own id.
    pub id: String,
    /// The agent's title, never a placeholder such as "New Session".
    pub title: Option<String>,
    pub dir: Option<PathBuf>,
    /// Hex SHA-256 of the directory, where the agent kept nothing else of it.
    pub dir_sha256: Option<String>,
    pub parent: Option<Parent>,
    pub updated_at: Timestamp,
    /// Among stored copies of one id, the highest is the one that the agent would continue.
    pub precedence: u8,
    /// Its start is in another session's file, which is missing and may come back.
    pub lacks_base: bool,
    pub transcript: Transcript,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parent {
    pub id: String,
    pub relation: Relation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Relation {
    /// The parent's agent started this run; no person did.
    Subagent,
    /// A person branched off.
    Fork,
    /// The agent converted the parent to another format, under a new id.
    Copy,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Transcript {
    /// What the agent did before any prompt that we can read.
    pub opening: Vec<Step>,
    /// The current branch, turns before a compaction included.
    pub turns: Vec<Turn>,
    /// Turns that were taken back: searched, but not counted and never carried on.
    pub rewound: Vec<Turn>,
    /// What the agent wrote about the chat, such as compaction summaries.
    pub summaries: Vec<String>,
    /// Texts that are read only to detect secrets. Empty unless read with [`Detail::Full`], and always empty after
    /// the privacy filter.
    pub hidden_texts: Vec<HiddenText>,
}

/// A text that the agent stores and rethread never displays, such as reasoning, an attached file or a file snapshot.
#[derive(Debug, Clone, PartialEq)]
pub struct HiddenText {
    /// The number of its turn, counted from 1, or `None` if it is in no current turn.
    pub turn: Option<u32>,
    pub text: String,
}

/// One prompt that a person typed, and all that follows it up to the next.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Turn {
    /// The agent's id for the prompt's record.
    pub id: Option<String>,
    pub at: Option<Timestamp>,
    pub prompt: String,
    pub steps: Vec<Step>,
}

/// Names a turn within its session for good, while its number shifts at a rewind. It is stored, so it must not change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TurnId(u64);

impl StableHash for TurnId {
    fn encode(&self, hasher: &mut Xxh3Default) {
        self.0.encode(hasher);
    }
}

#[derive(Debug, Clone, PartialEq, Hash)]
pub enum Step {
    /// What the agent said. Its reasoning is not part of the model.
    Text(String),
    Tool(ToolCall),
}

#[derive(Debug, Clone, Default, PartialEq, Hash, Serialize)]
pub struct ToolCall {
    pub name: String,
    /// The shell command, if the call ran one.
    pub command: Option<String>,
    /// Files read or written, as the agent named them: perhaps relative to the session's directory.
    pub files: Vec<PathBuf>,
    /// The text of the arguments, such as a written file. Empty unless read with [`Detail::Full`].
    pub input: String,
    /// Empty unless read with [`Detail::Full`].
    pub output: String,
    /// The call was refused, was cancelled or ended in an error.
    pub failed: bool,
}

/// How much of a session to decode. Tool traffic is most of the bytes and is seldom needed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Prose,
    Full,
}

impl Detail {
    /// Runs `decode` only when tool traffic is wanted.
    pub fn tool_text(self, decode: impl FnOnce() -> String) -> String {
        match self {
            Self::Prose => String::new(),
            Self::Full => decode(),
        }
    }
}

impl Session {
    pub fn is_subagent(&self) -> bool {
        self.parent.as_ref().is_some_and(|parent| parent.relation == Relation::Subagent)
    }

    /// One for each turn: from the agent's own id, else from the prompt, and from how often that came before.
    pub fn turn_ids(&self) -> Vec<TurnId> {
        let mut earlier = foldhash::HashMap::<&str, u64>::default();
        let ids = self.transcript.turns.iter().map(|turn| {
            let key = turn.id.as_ref().unwrap_or(&turn.prompt);
            let occurrence = earlier.entry(key).and_modify(|count| *count += 1).or_default();
            TurnId(xxh3_64_with_seed(key.as_bytes(), *occurrence))
        });
        ids.collect()
    }

    /// Files read or written, absolute where the directory is known. A failed call touched none.
    pub fn files(&self) -> BTreeSet<PathBuf> {
        tool_calls(self.transcript.steps())
            .filter(|call| !call.failed)
            .flat_map(|call| &call.files)
            .map(|file| paths::recorded(self.dir.as_deref(), file))
            .collect()
    }

    /// For display: relative to the directory, or else to the home.
    pub fn file_name(&self, file: &Path, roots: &Roots) -> String {
        let within = self.dir.as_ref().and_then(|dir| file.strip_prefix(dir).ok());
        within.map_or_else(|| roots.abbreviated(file), PathBuf::from).display().to_string()
    }

    /// A call's command, or else its tool and its files.
    pub fn headline(&self, call: &ToolCall, roots: &Roots) -> String {
        let files: Vec<_> = call.files.iter().map(|file| self.file_name(file, roots)).collect();
        let what = match &call.command {
            Some(command) => format!("$ {command}"),
            None => format!("{} {}", call.name, files.join(", ")),
        };
        format!("{}{}", what.trim_end(), if call.failed { " (failed)" } else { "" })
    }

    /// Shell commands in order, refused ones included.
    pub fn commands(&self) -> impl Iterator<Item = &str> {
        tool_calls(self.transcript.steps()).filter_map(|call| call.command.as_deref())
    }
}

impl Transcript {
    /// A rewind can cut within a turn, which leaves steps with no prompt.
    pub(crate) fn add_rewound(&mut self, Self { opening, turns, rewound, summaries, hidden_texts }: Self) {
        let unprompted = (!opening.is_empty()).then(|| Turn { steps: opening, ..Turn::default() });
        self.rewound.extend(unprompted.into_iter().chain(rewound).chain(turns));
        self.summaries.extend(summaries);
        self.hidden_texts.extend(hidden_texts.into_iter().map(|hidden| HiddenText { turn: None, ..hidden }));
    }

    /// Changes when the chat grows or is rewound, but not when it is only moved or renamed. It is stored and
    /// compared between machines, so it must not change.
    pub fn revision(&self) -> u64 {
        let texts = self.turns.iter().filter(|turn| !turn.is_redacted()).flat_map(|it| [&it.prompt, it.last_words()]);
        texts.fold(0, |seed, text| xxh3_64_with_seed(text.as_bytes(), seed))
    }

    /// Every step. Rewinding a chat does not take back what its tools did, so those count too.
    pub(crate) fn steps(&self) -> impl Iterator<Item = &Step> {
        let turns = self.turns.iter().chain(&self.rewound);
        self.opening.iter().chain(turns.flat_map(|turn| &turn.steps))
    }
}

impl Turn {
    /// For a turn that has no place among the others, such as a rewound one.
    pub fn own_id(&self) -> Option<TurnId> {
        self.id.as_ref().map(|id| TurnId(xxh3_64_with_seed(id.as_bytes(), 0)))
    }

    pub fn reply(&self) -> String {
        said(&self.steps)
    }

    /// The last thing that the agent said, which is where it reports.
    pub fn last_words(&self) -> &str {
        texts(&self.steps).next_back().unwrap_or_default()
    }
}

/// All that the agent said in these steps, as paragraphs.
pub fn said(steps: &[Step]) -> String {
    texts(steps).collect::<Vec<_>>().join("\n\n")
}

pub fn texts(steps: &[Step]) -> impl DoubleEndedIterator<Item = &str> {
    steps.iter().filter_map(|step| match step {
        Step::Text(text) => Some(text.as_str()),
        Step::Tool(_) => None,
    })
}

pub fn tool_calls<'a>(steps: impl IntoIterator<Item = &'a Step>) -> impl Iterator<Item = &'a ToolCall> {
    steps.into_iter().filter_map(|step| match step {
        Step::Tool(call) => Some(call),
        Step::Text(_) => None,
    })
}
