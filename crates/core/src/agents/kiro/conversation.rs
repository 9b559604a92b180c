//! The JSON value of a Classic row.

use serde::Deserialize;

use super::chat::Chat;
use super::time::Time;
use super::{tools, transcript};
use crate::read::json::{RawValue, Text};
use crate::read::lenient::{Many, Maybe};
use crate::session::Turn;

/// What Kiro sends in the user's name when a call is refused or interrupted.
const STOCK_PROMPTS: [&str; 2] = [
    "I deny this tool request. Ask a follow up question clarifying the expected action",
    "The user interrupted the tool execution.",
];

/// The aliases are the names within `tangent_state`, which holds the main line while a side chat is open.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Conversation<'a> {
    conversation_id: Maybe<Text<'a>>,
    #[serde(alias = "main_history")]
    history: Option<Vec<Many<Entry<'a>>>>,
    #[serde(alias = "main_next_message")]
    next_message: Maybe<Entry<'a>>,
    #[serde(alias = "main_transcript")]
    transcript: Many<Text<'a>>,
    #[serde(alias = "main_latest_summary")]
    latest_summary: Many<String>,
    tangent_state: Maybe<Box<Conversation<'a>>>,
}

/// A user's message, the assistant's, or an exchange of the two. An older exchange is an array of two entries.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Entry<'a> {
    user: Maybe<Box<Entry<'a>>>,
    assistant: Maybe<Box<Entry<'a>>>,
    request_metadata: Maybe<Request>,
    content: Maybe<UserContent<'a>>,
    timestamp: Time,
    #[serde(rename = "Response", alias = "ToolUse")]
    response: Maybe<AssistantBody<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    stream_end_timestamp_ms: Time,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct UserContent<'a> {
    #[serde(rename = "Prompt", alias = "ToolUseResults", alias = "CancelledToolUses")]
    any: Maybe<UserBody<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct UserBody<'a> {
    prompt: Maybe<String>,
    tool_use_results: Many<ToolResult<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ToolResult<'a> {
    tool_use_id: Maybe<Text<'a>>,
    content: Option<&'a RawValue>,
    status: Maybe<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct AssistantBody<'a> {
    content: Maybe<String>,
    tool_uses: Many<ToolUse<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ToolUse<'a> {
    id: Maybe<Text<'a>>,
    name: Maybe<Text<'a>>,
    args: Option<&'a RawValue>,
}

impl Conversation<'_> {
    pub fn id(&self) -> Option<&str> {
        self.conversation_id.filled()
    }

    pub fn has_known_history(&self) -> bool {
        let has_text = |entries: &Many<Entry<'_>>| entries.0.iter().any(|entry| entry.texts().next().is_some());
        self.history.as_ref().is_some_and(|history| history.is_empty() || history.iter().any(has_text))
    }

    /// Records the conversation, and returns the turns that are stored but are no part of it.
    pub fn record(self, chat: &mut Chat) -> Vec<Turn> {
        let history = self.history.into_iter().flatten().flat_map(|entries| entries.0);
        let entries: Vec<_> = history.chain(self.next_message.0).collect();
        let (earlier, mut aside) = transcript::lost_turns(&self.transcript.0, entries.iter().flat_map(Entry::texts));
        for turn in earlier {
            let reply = turn.reply();
            chat.prompt(None, Time::default(), turn.prompt);
            chat.recorder.say(reply);
        }
        entries.into_iter().for_each(|entry| entry.record(chat));
        let mut summaries = self.latest_summary.0;
        if let Some(main) = self.tangent_state.0 {
            summaries.extend_from_slice(&main.latest_summary.0);
            summaries.dedup();
            let mut main_chat = Chat::new(chat.detail);
            let main_aside = main.record(&mut main_chat);
            for turn in main_chat.recorder.finish().turns.into_iter().chain(main_aside) {
                let is_same = |known: &Turn| known.prompt == turn.prompt && known.reply().starts_with(&turn.reply());
                if !chat.recorder.turns().iter().chain(&aside).any(is_same) {
                    aside.push(turn);
                }
            }
        }
        summaries.into_iter().for_each(|summary| chat.recorder.summary(summary));
        aside
    }
}

impl Entry<'_> {
    fn texts(&self) -> impl Iterator<Item = &str> {
        let prompt = || self.user.as_deref().unwrap_or(self).content.as_ref()?.any.as_ref()?.prompt.as_deref();
        let reply = || self.assistant.as_deref().unwrap_or(self).response.as_ref()?.content.as_deref();
        [prompt(), reply()].into_iter().flatten()
    }

    fn record(self, chat: &mut Chat) {
        [self.user.0, self.assistant.0].into_iter().flatten().for_each(|message| message.record(chat));
        let request = self.content.0.and_then(|content| content.any.0).unwrap_or_default();
        for result in request.tool_use_results.0 {
            let output = tools::text(result.content, chat.detail);
            chat.recorder.result(result.tool_use_id.as_str(), output, tools::is_failure(&result.status));
        }
        if let Some(prompt) = request.prompt.0.filter(|prompt| !STOCK_PROMPTS.contains(&prompt.as_str())) {
            chat.prompt(None, self.timestamp, prompt);
        }
        let response = self.response.0.unwrap_or_default();
        chat.recorder.say(response.content.0.unwrap_or_default());
        for tool in response.tool_uses.0 {
            chat.recorder.call(tool.id.filled(), tools::call(&tool.name, tool.args, chat.detail));
        }
        chat.saw(self.request_metadata.0.unwrap_or_default().stream_end_timestamp_ms);
    }
}
