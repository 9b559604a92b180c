//! The messages of 2.x. Each is one row, whose `type` says what its JSON holds.

use serde::Deserialize;

use crate::agents::opencode::conversation;
use crate::agents::opencode::parts::{self, Part};
use crate::agents::opencode::tools::Tools;
use crate::read::Recorder;
use crate::read::json::{self, RawValue, Text};
use crate::session::ToolCall;

const SUBAGENT_PREAMBLE: &str = "You are a subagent spawned by another session.\n";
const LOST_ATTACHMENT: &str = "[Attachment unavailable after migration: ";

#[derive(Deserialize)]
struct User<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    files: Option<Vec<Attachment>>,
}

#[derive(Deserialize)]
struct Attachment {
    name: Option<String>,
}

#[derive(Deserialize)]
struct Assistant<'a> {
    #[serde(borrow)]
    content: Vec<parts::Record<'a>>,
}

/// A failed one has no summary.
#[derive(Deserialize)]
struct Compaction {
    summary: Option<String>,
}

/// A command that the user ran with `!`.
#[derive(Deserialize)]
struct Shell<'a> {
    command: String,
    #[serde(borrow)]
    output: Option<&'a RawValue>,
}

pub struct Message<'a> {
    pub id: &'a str,
    pub kind: &'a str,
    pub created: Option<i64>,
}

impl Message<'_> {
    pub fn record(&self, data: &str, tools: Tools<'_>, recorder: &mut Recorder) -> serde_json::Result<()> {
        match self.kind {
            "user" => {
                let User { text, files } = serde_json::from_str(data)?;
                let names = files.iter().flatten().map(|file| file.name.as_deref());
                if let Some(prompt) = conversation::prompt(typed(&text), names) {
                    recorder.prompt(Some(self.id), conversation::time(self.created), prompt);
                }
            }
            "assistant" => {
                let Assistant { content } = serde_json::from_str(data)?;
                record_reply(recorder, content.into_iter().filter_map(|item| item.into_part(tools)));
            }
            "compaction" => recorder.summary(serde_json::from_str::<Compaction>(data)?.summary.unwrap_or_default()),
            "shell" => {
                let Shell { command, output } = serde_json::from_str(data)?;
                let call = ToolCall {
                    name: self.kind.to_owned(),
                    input: tools.detail.tool_text(|| command.clone()),
                    output: tools.detail.tool_text(|| output.map(json::strings).unwrap_or_default()),
                    command: Some(command),
                    ..ToolCall::default()
                };
                recorder.call(None, call);
            }
            // The client's notes to the model or to itself: `synthetic`, `system`, `skill`, `idle` and the like.
            _ => {}
        }
        Ok(())
    }
}

/// Without what the client added. A prompt that was only a lost attachment keeps the note of it.
fn typed(stored: &str) -> String {
    let text = stored.strip_prefix(SUBAGENT_PREAMBLE).unwrap_or(stored);
    let is_note = |paragraph: &str| paragraph.starts_with(LOST_ATTACHMENT) && paragraph.ends_with(']');
    let paragraphs: Vec<_> = text.split("\n\n").filter(|paragraph| !is_note(paragraph)).collect();
    if paragraphs.is_empty() { text.to_owned() } else { paragraphs.join("\n\n") }
}

pub fn record_reply(recorder: &mut Recorder, parts: impl IntoIterator<Item = Part>) {
    for part in parts {
        match part {
            Part::Text { text, .. } => recorder.say(text),
            Part::Tool(call) => recorder.call(None, *call),
            Part::Hidden(text) => recorder.add_hidden_text(text),
            Part::Attachment { .. } | Part::Overflow => {}
        }
    }
}
