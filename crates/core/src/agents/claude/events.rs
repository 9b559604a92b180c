//! What one record adds to the conversation.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::hidden::list_hidden_texts;
use super::injected::{self, UserText};
use super::record::{self, Arguments, Attachment, Block, Content, Message, Origin, Record};
use crate::problem::Problem;
use crate::read::lenient::{Maybe, TextOr};
use crate::read::{Recorder, files, json};
use crate::session::{Detail, ToolCall};

/// Pairs a `!` command with its output, as the client gives them no id.
const TYPED_SHELL: &str = "!";
/// Names no call, so the output stands alone.
const NO_CALL: &str = "";

pub enum Event {
    Prompt {
        id: Option<String>,
        at: Option<Timestamp>,
        text: String,
    },
    /// A slash command or a skill. It starts no turn.
    Command(String),
    Say(String),
    Call(Option<String>, ToolCall),
    Result {
        id: String,
        output: String,
        failed: bool,
    },
    Summary(String),
    /// A text that is read only to detect secrets.
    Hidden(String),
}

impl Event {
    /// Whether a person did this, so that a rewind can go back to just before it.
    pub fn is_input(&self) -> bool {
        match self {
            Self::Prompt { .. } | Self::Command(_) => true,
            Self::Call(id, _) => id.as_deref() == Some(TYPED_SHELL),
            Self::Say(_) | Self::Result { .. } | Self::Summary(_) | Self::Hidden(_) => false,
        }
    }

    pub fn play(self, recorder: &mut Recorder, detail: Detail) {
        match self {
            Self::Prompt { id, at, text } => recorder.prompt(id.as_deref(), at, text),
            // Its arguments are a person's words, so they must be findable.
            Self::Command(line) if line.contains(' ') => {
                let input = detail.tool_text(|| line);
                recorder.call(None, ToolCall { name: "SlashCommand".into(), input, ..ToolCall::default() });
            }
            Self::Command(_) => {}
            Self::Say(text) => recorder.say(text),
            Self::Call(id, call) => recorder.call(id.as_deref(), call),
            Self::Result { id, output, failed } => recorder.result(&id, output, failed),
            Self::Summary(text) => recorder.summary(text),
            Self::Hidden(text) => recorder.add_hidden_text(text),
        }
    }
}

pub struct Decoder<'a> {
    pub detail: Detail,
    /// The file is a sub-agent's, whose prompts come from another agent.
    pub is_run: bool,
    /// The folder named after the session.
    pub folder: &'a Path,
    pub problems: Vec<Problem>,
}

impl Decoder<'_> {
    pub fn events(&mut self, record: &Record<'_>, at: Option<Timestamp>) -> Vec<Event> {
        let mut events = self.decode_displayed_events(record, at);
        if self.detail == Detail::Full {
            events.extend(list_hidden_texts(record).into_iter().map(Event::Hidden));
        }
        events
    }

    fn decode_displayed_events(&mut self, record: &Record<'_>, at: Option<Timestamp>) -> Vec<Event> {
        match (record.r#type.as_str(), &*record.message, &*record.attachment) {
            ("assistant", Some(message), _) => self.reply(record, message),
            ("user", Some(message), _) => {
                let is_result = |block: &&Block<'_>| block.r#type.as_str() == "tool_result";
                let results: Vec<_> =
                    message.content.blocks().filter(is_result).map(|block| self.result(block)).collect();
                if !results.is_empty() || (record.is_meta.is_true() && !record.is_compact_summary.is_true()) {
                    return results;
                }
                self.input(record, at, &message.content, &record.origin).into_iter().collect()
            }
            ("attachment", _, Some(queued)) if is_queued_input(queued) => {
                self.input(record, at, &queued.prompt, &queued.origin).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }

    fn reply(&self, record: &Record<'_>, message: &Message<'_>) -> Vec<Event> {
        if record.is_api_error_message.is_true() {
            return vec![self.output(NO_CALL, &record::texts(&message.content).collect::<String>(), true)];
        }
        // The client puts "No response requested." into the model's mouth after an unanswered prompt.
        if message.model.as_str() == "<synthetic>" {
            return Vec::new();
        }
        let event = |part: &TextOr<'_, Block<'_>>| match part {
            TextOr::Text(text) => Some(Event::Say(text.to_string())),
            TextOr::Block(block) if block.r#type.as_str().ends_with("tool_use") => Some(self.call(block)),
            TextOr::Block(block) => block.text.as_deref().map(|text| Event::Say(text.to_owned())),
        };
        message.content.0.iter().filter_map(event).collect()
    }

    fn call(&self, block: &Block<'_>) -> Event {
        let name = block.name.as_str();
        let arguments: Arguments<'_> = block.input.and_then(json::parse).unwrap_or_default();
        let file = arguments.file_path.filled().or(arguments.notebook_path.filled());
        let call = ToolCall {
            name: name.to_owned(),
            command: arguments.command.filled().filter(|_| matches!(name, "Bash" | "PowerShell")).map(str::to_owned),
            files: file.map(PathBuf::from).into_iter().collect(),
            input: self.detail.tool_text(|| block.input.map(json::strings).unwrap_or_default()),
            ..ToolCall::default()
        };
        Event::Call(block.id.filled().map(str::to_owned), call)
    }

    fn result(&mut self, block: &Block<'_>) -> Event {
        let output = self.detail.tool_text(|| {
            let content: Content<'_> = block.content.and_then(json::parse).unwrap_or_default();
            let inline = record::texts(&content).collect::<Vec<_>>().join("\n");
            self.persisted(&inline).unwrap_or(inline)
        });
        Event::Result { id: block.tool_use_id.as_str().to_owned(), output, failed: block.is_error.is_true() }
    }

    /// The whole of an output that was too big to keep inline.
    ///
    /// A tool can print any path, so only the file's name is taken, and no link may lead out of the session's folder.
    fn persisted(&mut self, inline: &str) -> Option<String> {
        let saved_to = inline.strip_prefix("<persisted-output>")?.split_once("saved to: ")?.1.lines().next()?;
        let name = saved_to.trim().rsplit(['/', '\\']).next()?;
        let file = self.folder.join("tool-results").join(name).canonicalize().ok()?;
        let is_text = file.extension().is_some_and(|extension| extension == "txt" || extension == "json");
        if !is_text || !file.starts_with(self.folder.canonicalize().ok()?) {
            return None;
        }
        let bytes = files::unless_absent(files::read(&file), &mut self.problems)?;
        // A result of several blocks is saved as their JSON, which may hold pictures.
        let blocks = file.extension().is_some_and(|extension| extension == "json").then(|| {
            let text = json::text(&bytes);
            let content: Content<'_> = serde_json::from_str(&text).unwrap_or_default();
            record::texts(&content).collect::<Vec<_>>().join("\n")
        });
        Some(blocks.unwrap_or_else(|| String::from_utf8_lossy(&bytes).into_owned())).filter(|text| !text.is_empty())
    }

    fn input(
        &self,
        record: &Record<'_>,
        at: Option<Timestamp>,
        content: &Content<'_>,
        origin: &Maybe<Origin<'_>>,
    ) -> Option<Event> {
        let parts = record::texts(content).map(injected::without_context).filter(|text| !text.is_empty());
        let mut parts: Vec<_> = parts.collect();
        // An interruption, or a command's output, can share a record with the next prompt.
        parts.retain(|text| !matches!(injected::classify(text), UserText::Notice));
        if parts.is_empty() {
            let attached = content.blocks().map(|block| block.r#type.as_str());
            parts.extend(attached.filter_map(|kind| match kind {
                "image" => Some("[image]"),
                "document" => Some("[document]"),
                _ => None,
            }));
        }
        let text = parts.join("\n\n");
        let sender = origin.as_ref().and_then(|origin| origin.kind.filled());
        // Early versions kept a sub-agent's records, its task among them, in the parent's file.
        let is_typed = self.is_run || (sender.is_none_or(|kind| kind == "human") && !record.is_sidechain.is_true());
        let kind = if record.is_compact_summary.is_true() { UserText::Summary } else { injected::classify(&text) };
        Some(match kind {
            UserText::Prompt(prompt) if is_typed => {
                let id = record.uuid.filled().map(str::to_owned);
                Event::Prompt { id, at, text: injected::unwrap_pastes(prompt).into_owned() }
            }
            UserText::Prompt(report) | UserText::Report(report) => self.output(NO_CALL, report, false),
            UserText::Command(line) => Event::Command(line),
            UserText::Shell(command) => {
                let call = ToolCall { name: "Bash".into(), command: Some(command.to_owned()), ..ToolCall::default() };
                Event::Call(Some(TYPED_SHELL.into()), call)
            }
            UserText::ShellOutput(output) => self.output(TYPED_SHELL, &output, false),
            UserText::Summary => Event::Summary(injected::summary(&text).to_owned()),
            UserText::Notice => return None,
        })
    }

    fn output(&self, id: &str, text: &str, failed: bool) -> Event {
        Event::Result { id: id.to_owned(), output: self.detail.tool_text(|| text.to_owned()), failed }
    }
}

/// Whether this arrived while the model was working.
fn is_queued_input(attachment: &Attachment<'_>) -> bool {
    attachment.r#type.as_str() == "queued_command"
        && !attachment.is_meta.is_true()
        && (attachment.command_mode.filled().is_none_or(|mode| mode == "prompt")
            || record::texts(&attachment.prompt).any(|text| text.starts_with("<task-notification>")))
}
