//! The pieces of a message: 1.x's parts, and the items of a 2.x assistant's `content`.

use std::path::PathBuf;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::tools::{State, Tools};
use crate::paths;
use crate::read::json::{self, Text};
use crate::session::{Detail, ToolCall};

pub enum Part {
    /// `streamed` text came from a model, which tells the speaker when the message itself is damaged.
    Text {
        text: String,
        streamed: bool,
    },
    Tool(Box<ToolCall>),
    /// A file that came with a prompt. A pasted image has no path.
    Attachment {
        name: Option<String>,
        path: Option<PathBuf>,
    },
    /// A compaction after the model refused a request as too large. The client then repeats the prompt.
    Overflow,
    /// Reasoning or injected text, such as the content of an attached file. It is read only to detect secrets.
    Hidden(String),
}

#[derive(Deserialize)]
pub struct Record<'a> {
    #[serde(borrow, rename = "type")]
    kind: Text<'a>,
    /// A slash command that runs in a sub-agent has a `prompt`.
    #[serde(alias = "prompt")]
    text: Option<Text<'a>>,
    /// Written by the client for the model.
    synthetic: Option<bool>,
    /// Written by a plugin for the screen.
    ignored: Option<bool>,
    time: Option<IgnoredAny>,
    #[serde(alias = "name")]
    tool: Option<Text<'a>>,
    state: Option<State<'a>>,
    filename: Option<Text<'a>>,
    url: Option<Text<'a>>,
    overflow: Option<bool>,
}

impl Record<'_> {
    /// `None` for what is no part of a transcript: bookkeeping, and hidden text below [`Detail::Full`].
    pub fn into_part(self, tools: Tools<'_>) -> Option<Part> {
        match &*self.kind {
            "text" | "subtask" if self.synthetic != Some(true) && self.ignored != Some(true) => {
                Some(Part::Text { text: self.text?.into(), streamed: self.time.is_some() })
            }
            "text" | "reasoning" if tools.detail == Detail::Full => Some(Part::Hidden(self.text?.into())),
            "tool" => Some(Part::Tool(tools.call(&self.tool.unwrap_or_default(), &self.state?).into())),
            "file" => Some(Part::Attachment {
                name: self.filename.map(String::from),
                // A query names a range of lines.
                path: self.url.and_then(|url| paths::from_file_url(url.split('?').next()?)),
            }),
            "compaction" if self.overflow == Some(true) => Some(Part::Overflow),
            _ => None,
        }
    }
}

pub fn decode(text: &str, tools: Tools<'_>) -> serde_json::Result<Option<Part>> {
    serde_json::from_str(text).map(|record: Record<'_>| record.into_part(tools))
}

/// Half of all rows only mark a step. In these, nothing but plain fields precedes the type.
pub fn is_step_marker(row: &[u8]) -> bool {
    static MARKER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(br#""type":"step-"#));
    let head = &row[..row.len().min(128)];
    row.ends_with(b"}") && MARKER.find(head).is_some_and(|at| memchr::memrchr(b'{', &head[..at]) == Some(0))
}

/// A finished tool call read only as far as its result, which is most of a database's bytes.
///
/// `None` if the result is wanted, or if the row is not laid out as the client does it.
pub fn call_without_result(row: &[u8], tools: Tools<'_>) -> Option<Part> {
    // Within a JSON string these quotes would be escaped.
    static RESULT: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(br#"},"output":""#));
    if tools.detail == Detail::Full || !row.starts_with(br#"{"type":"tool""#) || !row.ends_with(b"}}") {
        return None;
    }
    let head = [&row[..RESULT.find(row)?], b"}}}"].concat();
    let text = json::text(&head);
    let record: Record<'_> = serde_json::from_str(&text).ok()?;
    let is_whole = record.tool.is_some() && record.state.as_ref().is_some_and(State::has_status_and_input);
    is_whole.then(|| record.into_part(tools))?
}
