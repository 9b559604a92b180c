//! One message, with what the client added to it taken off.

use std::path::PathBuf;

use jiff::Timestamp;

use super::record::{self, Arguments, Call, Content, Outcome, Record, Response};
use crate::read::{Recorder, json, tags};
use crate::session::{Detail, ToolCall};

pub const SHELL_TOOL: &str = "run_shell_command";
const CONTEXT: [&str; 2] = ["session_context", "hook_context"];
const NOTICES: [&str; 5] = [
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "System: Please continue.",
    "System: Potential loop detected.",
    "[System: You ",
];
const REFERENCED_FILES: &str = "--- Content from referenced files ---";
/// What the client answers for the model after a compression.
const ACKNOWLEDGEMENT: &str = "Got it. Thanks for the additional context!";
const INTERRUPTED: &str = "[The previous response was interrupted before it completed.]";
/// What stands for an output that the client shortened to save tokens.
const SHORTENED: [&str; 2] = ["<tool_output_masked>", "Output too large."];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    User,
    Model,
    Notice,
}

pub struct Message {
    pub id: String,
    pub role: Role,
    at: Option<Timestamp>,
    text: String,
    /// What the person typed, if that is not `text`.
    typed: Option<String>,
    /// Each with its id.
    calls: Vec<(String, ToolCall)>,
    /// Results by call id. Mostly a second copy of what the calls hold.
    results: Vec<(String, String)>,
    /// Reasoning, referenced files and injected context, which are read only to detect secrets.
    pub hidden_texts: Vec<String>,
}

impl Message {
    pub fn new(record: &Record<'_>, detail: Detail) -> Self {
        let typed = Some(prompt_text(&record.display_content)).filter(|text| !text.is_empty());
        let mut message = Self {
            id: record.id.as_str().to_owned(),
            role: match record.r#type.as_str() {
                "user" => Role::User,
                "gemini" => Role::Model,
                _ => Role::Notice,
            },
            at: record.timestamp.as_deref().and_then(json::time),
            text: String::new(),
            typed,
            calls: record.tool_calls.0.iter().map(|call| decode_call(call, detail)).collect(),
            results: Vec::new(),
            hidden_texts: Vec::new(),
        };
        if detail == Detail::Full {
            message.hidden_texts.extend(record.thoughts.map(json::strings));
        }
        if let Some(content) = &record.content {
            message.set_content(content, detail);
        }
        message
    }

    pub fn patch(&mut self, update: &Record<'_>, detail: Detail) {
        if let Some(content) = &update.content {
            self.set_content(content, detail);
        }
        for changed in &update.tool_calls.0 {
            let output = detail.tool_text(|| call_output(changed));
            let is_whole = !output.is_empty() && !SHORTENED.iter().any(|mark| output.starts_with(mark));
            if let Some((_, call)) = self.calls.iter_mut().find(|(id, _)| is_whole && id == changed.id.as_str()) {
                call.output = output;
            }
        }
    }

    fn set_content(&mut self, content: &Content<'_>, detail: Detail) {
        let responses = content.blocks().filter_map(|part| part.function_response.as_ref());
        let result = |response: &Response<'_>| (response.id.as_str().into(), detail.tool_text(|| outcome(response)));
        self.results = responses.map(result).collect();
        self.text = match self.role {
            Role::User if self.results.is_empty() => prompt_text(content),
            Role::Model => record::texts(content).collect(),
            Role::User | Role::Notice => String::new(),
        };
        if detail == Detail::Full {
            let thoughts = content.blocks().filter(|part| part.thought.is_true());
            self.hidden_texts.extend(thoughts.map(|part| part.text.as_str().to_owned()));
            if self.role == Role::User {
                let is_hidden = |text: &&str| self.typed.is_some() || text.trim() != self.text;
                let texts: Vec<_> = record::texts(content).filter(is_hidden).map(str::to_owned).collect();
                self.hidden_texts.extend(texts);
            }
        }
        // A history that was loaded from a checkpoint has its calls only here.
        if self.calls.is_empty() {
            let calls = content.blocks().filter_map(|part| part.function_call.as_ref());
            self.calls = calls.map(|call| decode_call(call, detail)).collect();
        }
    }

    /// Whether the client wrote this as `original` under a new id. It joins prompts that follow one another.
    pub fn is_copy_of(&self, original: &Self) -> bool {
        let is_joined = || self.role == Role::User && self.text.ends_with(&format!("\n\n{}", original.text));
        self.role == original.role
            && (self.text.trim() == original.text.trim() || is_joined())
            && self.results.is_empty() == original.results.is_empty()
            && self.calls.iter().map(|(_, call)| &call.name).eq(original.calls.iter().map(|(_, call)| &call.name))
    }

    /// Whether it is the model's own, or a tool's result.
    pub fn is_work(&self) -> bool {
        !self.results.is_empty() || (self.role == Role::Model && self.text != ACKNOWLEDGEMENT)
    }

    /// Whether this is a compression's summary. The model writes it, and does not always keep to the tag.
    pub fn is_snapshot(&self, next: Option<&Self>) -> bool {
        let is_tagged = ["<state_snapshot>", "<scratchpad>"].iter().any(|tag| self.text.starts_with(tag));
        self.role == Role::User && (is_tagged || next.is_some_and(|next| next.text == ACKNOWLEDGEMENT))
    }

    pub fn play(self, next: Option<&Self>, recorder: &mut Recorder, detail: Detail) {
        if self.is_snapshot(next) {
            return recorder.summary(tags::element(&self.text, "state_snapshot").unwrap_or(&self.text));
        }
        match self.role {
            Role::Notice => {}
            Role::User => self.play_input(next, recorder, detail),
            Role::Model => {
                if ![ACKNOWLEDGEMENT, INTERRUPTED].contains(&self.text.as_str()) {
                    recorder.say(self.text);
                }
                let results = next.map_or(&[][..], |next| &next.results);
                for (id, mut call) in self.calls {
                    if let Some((_, output)) = results.iter().find(|(of, _)| call.output.is_empty() && *of == id) {
                        call.output.clone_from(output);
                    }
                    recorder.call(None, call);
                }
            }
        }
    }

    fn play_input(self, next: Option<&Self>, recorder: &mut Recorder, detail: Detail) {
        if let Some((command, output)) = typed_shell(&self.text) {
            let (command, output) = (Some(command.to_owned()), detail.tool_text(|| output.to_owned()));
            return recorder.call(None, ToolCall { name: SHELL_TOOL.into(), command, output, ..ToolCall::default() });
        }
        // The client's own nudge carries the prompt that it follows up.
        let is_nudge = self.text == "Please continue." && self.typed.is_some();
        let is_local = is_slash_command(&self.text) && next.is_none_or(|next| next.role != Role::Model);
        if !(self.text.is_empty() || is_nudge || is_local) {
            recorder.prompt(
                Some(self.id.as_str()).filter(|id| !id.is_empty()),
                self.at,
                self.typed.unwrap_or(self.text),
            );
        }
    }
}

fn prompt_text(content: &Content<'_>) -> String {
    let mut parts = Vec::new();
    for text in record::texts(content) {
        let (own, files) = text.split_once(REFERENCED_FILES).map_or((text, None), |(own, files)| (own, Some(files)));
        let own = tags::trimmed(own, &CONTEXT);
        parts.extend(Some(own).filter(|own| !own.is_empty() && !NOTICES.iter().any(|start| own.starts_with(start))));
        if files.is_some() {
            break;
        }
    }
    if parts.is_empty() && content.blocks().any(|part| part.inline_data.is_some()) {
        parts.push("[attachment]");
    }
    parts.join("\n\n")
}

/// `/stats`, but not `/etc/hosts looks wrong`.
fn is_slash_command(text: &str) -> bool {
    let name = text.strip_prefix('/').and_then(|rest| rest.split_whitespace().next());
    name.is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-'))
}

/// A `!` command and what it printed.
fn typed_shell(text: &str) -> Option<(&str, &str)> {
    fn unfenced(block: &str) -> &str {
        let block = block.trim();
        block.strip_prefix("```").and_then(|rest| rest.split_once('\n')?.1.strip_suffix("```")).unwrap_or(block).trim()
    }
    let rest = text.strip_prefix("I ran the following shell command:")?;
    let (command, output) = rest.split_once("This produced the following result:").unwrap_or((rest, ""));
    Some((unfenced(command), unfenced(output)))
}

fn decode_call(call: &Call<'_>, detail: Detail) -> (String, ToolCall) {
    let name = call.name.as_str();
    let arguments: Arguments<'_> = call.args.and_then(json::parse).unwrap_or_default();
    let file = arguments.file_path.filled().or(arguments.absolute_path.filled());
    let decoded = ToolCall {
        name: name.to_owned(),
        command: arguments.command.filled().filter(|_| name == SHELL_TOOL).map(str::to_owned),
        files: file.map(PathBuf::from).into_iter().collect(),
        input: detail.tool_text(|| call.args.map(json::strings).unwrap_or_default()),
        output: detail.tool_text(|| call_output(call)),
        failed: matches!(call.status.as_str(), "error" | "cancelled"),
    };
    (call.id.as_str().to_owned(), decoded)
}

fn call_output(call: &Call<'_>) -> String {
    let result: Content<'_> = call.result.and_then(json::parse).unwrap_or_default();
    // A patch gives each of several parallel calls the results of all.
    let responses: Vec<_> = result.blocks().filter_map(|part| part.function_response.as_ref()).collect();
    let own = responses.iter().filter(|response| responses.len() == 1 || response.id.as_str() == call.id.as_str());
    let texts: Vec<_> =
        own.map(|response| outcome(response)).chain(record::texts(&result).map(str::to_owned)).collect();
    Some(texts.join("\n"))
        .filter(|output| !output.is_empty())
        .or_else(|| call.result_display.and_then(json::parse))
        .unwrap_or_default()
}

fn outcome(response: &Response<'_>) -> String {
    let outcome: Outcome<'_> = response.response.and_then(json::parse).unwrap_or_default();
    let texts = [&outcome.output, &outcome.content, &outcome.error].into_iter().flat_map(record::texts);
    let unwrapped = |text| tags::element(text, "untrusted_context").filter(|_| text.starts_with("<untrusted_context>"));
    texts.map(|text| unwrapped(text).unwrap_or(text)).collect::<Vec<_>>().join("\n")
}
