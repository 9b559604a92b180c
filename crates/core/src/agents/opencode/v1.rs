//! Messages made of parts, as both the JSON tree and the 1.x tables hold them.

use std::mem;

use serde::Deserialize;

use super::conversation::{self, Conversation, Revert, Times};
use super::parts::Part;
use crate::read::Recorder;
use crate::read::json::{RawValue, Text};
use crate::session::{ToolCall, Transcript};

#[derive(Clone, Copy)]
pub enum Role {
    User,
    Assistant,
    /// The assistant, writing a compaction's summary.
    Summariser,
}

pub struct Message {
    pub id: String,
    pub created: Option<i64>,
    /// Unknown if the message's own record is damaged.
    pub role: Option<Role>,
    /// With their ids, in any order.
    pub parts: Vec<(String, Part)>,
}

#[derive(Deserialize)]
pub struct Record<'a> {
    #[serde(borrow)]
    role: Text<'a>,
    /// `true` on a summary; an object of diffs on a prompt.
    summary: Option<&'a RawValue>,
    #[serde(default)]
    pub time: Times,
}

impl Record<'_> {
    pub fn role(&self) -> Role {
        match (&*self.role, self.summary.map(RawValue::get)) {
            ("user", _) => Role::User,
            (_, Some("true")) => Role::Summariser,
            _ => Role::Assistant,
        }
    }
}

pub fn transcript(messages: Vec<Message>, revert: Option<&Revert>) -> Transcript {
    let mut conversation = Conversation::default();
    let mut expects_repeat = false;
    for mut message in messages {
        message.parts.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        if let Some(revert) = revert.filter(|revert| revert.message == message.id) {
            let kept = message.parts.partition_point(|(id, _)| Some(id) < revert.part.as_ref());
            let undone = message.parts.split_off(kept);
            message.record(&mut conversation.recorder, &mut expects_repeat);
            conversation.undo_from_here();
            message.parts = undone;
        }
        message.record(&mut conversation.recorder, &mut expects_repeat);
    }
    conversation.finish()
}

impl Message {
    /// Moves the parts into the recorder.
    fn record(&mut self, recorder: &mut Recorder, expects_repeat: &mut bool) {
        let hidden_texts = self.record_displayed_parts(recorder, expects_repeat);
        hidden_texts.into_iter().for_each(|text| recorder.add_hidden_text(text));
    }

    /// Returns the hidden texts, which belong to the turn that this message may start.
    fn record_displayed_parts(&mut self, recorder: &mut Recorder, expects_repeat: &mut bool) -> Vec<String> {
        let mut hidden_texts = Vec::new();
        let role = self.role.unwrap_or_else(|| self.likely_role());
        let may_be_repeat = matches!(role, Role::User) && mem::take(expects_repeat);
        let (mut typed, mut attachments) = (Vec::new(), Vec::new());
        for (_, part) in self.parts.drain(..) {
            match (part, role) {
                (Part::Text { text, .. }, Role::User) => typed.push(text),
                (Part::Text { text, .. }, Role::Assistant) => recorder.say(text),
                (Part::Text { text, .. }, Role::Summariser) => recorder.summary(text),
                (Part::Tool(call), _) => recorder.call(None, *call),
                (Part::Attachment { name, path }, Role::User) => attachments.push((name, path)),
                (Part::Attachment { .. }, _) => {}
                (Part::Overflow, _) => *expects_repeat = true,
                (Part::Hidden(text), _) => hidden_texts.push(text),
            }
        }
        let names = attachments.iter().map(|(name, _)| name.as_deref());
        let Some(prompt) = conversation::prompt(typed.join("\n\n"), names) else { return hidden_texts };
        if may_be_repeat && recorder.turns().last().is_some_and(|last| typed.contains(&last.prompt)) {
            return hidden_texts;
        }
        recorder.prompt(Some(&self.id), conversation::time(self.created), prompt);
        // The client reads an attached file for the model.
        for file in attachments.into_iter().filter_map(|(_, path)| path) {
            recorder.call(None, ToolCall { name: "read".to_owned(), files: vec![file], ..ToolCall::default() });
        }
        hidden_texts
    }

    fn likely_role(&self) -> Role {
        let is_models = |(_, part): &(String, Part)| matches!(part, Part::Tool(_) | Part::Text { streamed: true, .. });
        if self.parts.iter().any(is_models) { Role::Assistant } else { Role::User }
    }
}
