//! The records of a V3 journal: a session's `messages.jsonl`, or a sub-agent's run.

use std::mem;
use std::path::Path;

use serde::Deserialize;
use serde::de::{Error, IgnoredAny};

use super::chat::Chat;
use super::time::Time;
use super::tools;
use crate::paths;
use crate::problem::Problem;
use crate::read::json::{self, RawValue, Text};
use crate::read::lenient::{Many, Maybe, TextOr};
use crate::read::{files, jsonl};
use crate::session::{ToolCall, Turn};

const SAVED_OUTPUTS: &str = "tool-outputs";

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Record<'a> {
    id: Maybe<Text<'a>>,
    timestamp: Time,
    payload: Payload<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", rename_all = "camelCase")]
struct Payload<'a> {
    r#type: Maybe<Text<'a>>,
    content: Option<&'a RawValue>,
    #[serde(rename = "_meta")]
    meta: Maybe<Meta>,
    operation_type: Maybe<Text<'a>>,
    tool_call_id: Maybe<Text<'a>>,
    tool_name: Maybe<Text<'a>>,
    args: Option<&'a RawValue>,
    file_path: Maybe<Text<'a>>,
    status: Maybe<Text<'a>>,
    success: Maybe<bool>,
    kind: Maybe<Text<'a>>,
    effective_from_message_id: Maybe<Text<'a>>,
    sub_session_id: Maybe<Text<'a>>,
    prompt: Option<&'a RawValue>,
    response: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Meta {
    kiro: Maybe<KiroMeta>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct KiroMeta {
    synthetic_user_message_reason: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part {
    text: Maybe<String>,
}

impl Payload<'_> {
    fn is_synthetic(&self) -> bool {
        let kiro = self.meta.0.as_ref().and_then(|meta| meta.kiro.0.as_ref());
        kiro.is_some_and(|kiro| kiro.synthetic_user_message_reason.is_some())
    }
}

fn prose(content: Option<&RawValue>) -> String {
    let parts = content.and_then(json::parse::<Many<TextOr<Part>>>).unwrap_or_default();
    let texts = parts.0.into_iter().filter_map(|part| match part {
        TextOr::Text(text) => Some(text.into()),
        TextOr::Block(part) => part.text.0,
    });
    texts.reduce(|all, text| all + "\n" + &text).unwrap_or_default()
}

pub fn read(path: &Path, folder: &Path, chat: &mut Chat, problems: &mut Vec<Problem>) -> Result<(), Problem> {
    let mut reader = Reader { folder, chat, turns_before: Vec::new(), summary_is_due: false, problems: Vec::new() };
    let outcome = jsonl::read(path, problems, |line| reader.add(serde_json::from_str(line)?));
    problems.append(&mut reader.problems);
    outcome
}

/// What a sub-agent was asked to do. Only the journal of the session that started it has that.
pub fn task_of(run: &str, journal: &Path) -> Option<Turn> {
    let mut task = None;
    let outcome = jsonl::read(journal, &mut Vec::new(), |line| {
        if task.is_none() && line.contains(run) {
            let Record { id, timestamp, payload } = serde_json::from_str(line)?;
            if payload.r#type.as_str() == "sub_agent_start" && payload.sub_session_id.as_str() == run {
                let id = id.0.map(String::from);
                task = Some(Turn { id, at: timestamp.0, prompt: prose(payload.prompt), steps: Vec::new() });
            }
        }
        Ok(())
    });
    outcome.ok().and(task)
}

struct Reader<'a> {
    folder: &'a Path,
    chat: &'a mut Chat,
    /// For each record, a hash of its id and how many turns stay if a tombstone names it.
    turns_before: Vec<(u64, usize)>,
    summary_is_due: bool,
    problems: Vec<Problem>,
}

impl Reader<'_> {
    fn add(&mut self, Record { id, timestamp, payload }: Record<'_>) -> serde_json::Result<()> {
        let kind = payload.r#type.filled().ok_or_else(|| Error::missing_field("type"))?;
        self.chat.saw(timestamp);
        let (recorder, detail) = (&mut self.chat.recorder, self.chat.detail);
        self.turns_before.extend(id.filled().map(|id| (files::fingerprint(id), recorder.turn_count())));
        match kind {
            "user" if payload.is_synthetic() => recorder.add_hidden_text(detail.tool_text(|| prose(payload.content))),
            "user" => {
                self.summary_is_due = false;
                self.chat.prompt(id.filled(), timestamp, prose(payload.content));
            }
            "assistant" if payload.operation_type.as_str() == "Reasoning" => {
                recorder.add_hidden_text(detail.tool_text(|| prose(payload.content)));
            }
            "assistant" if mem::take(&mut self.summary_is_due) => recorder.summary(prose(payload.content)),
            "assistant" => recorder.say(prose(payload.content)),
            "tool_call" => {
                let mut call = tools::call(&payload.tool_name, payload.args, detail);
                call.failed = tools::is_failure(&payload.status);
                if call.files.is_empty() {
                    call.files.extend(payload.file_path.filled().map(Into::into));
                }
                recorder.call(payload.tool_call_id.filled(), call);
            }
            "tool_result" => {
                let output = with_saved_output(tools::text(payload.content, detail), self.folder, &mut self.problems);
                recorder.result(payload.tool_call_id.as_str(), output, payload.success.0 == Some(false));
            }
            "sub_agent_start" => {
                let input = tools::text(payload.prompt, detail);
                let call = ToolCall { name: "sub_agent".into(), input, ..ToolCall::default() };
                recorder.call(payload.sub_session_id.filled(), call);
            }
            "sub_agent_complete" => {
                let (id, output) = (payload.sub_session_id.filled(), tools::text(payload.response, detail));
                recorder.result(id.unwrap_or_default(), output, tools::is_failure(&payload.status));
            }
            "tombstone" if payload.kind.as_str() == "summarization" => self.summary_is_due = true,
            "tombstone" => self.rewind_to(payload.effective_from_message_id.as_str()),
            _ => {}
        }
        Ok(())
    }

    fn rewind_to(&mut self, id: &str) {
        let id = files::fingerprint(id);
        if let Some(first) = self.turns_before.iter().rposition(|&(known, _)| known == id) {
            let keep = self.turns_before[first].1;
            self.turns_before[first..].iter_mut().for_each(|(_, turns)| *turns = keep);
            self.chat.recorder.rewind(keep);
        }
    }
}

/// Kiro saves a long output to a file and cites its absolute path. That goes stale when the folder moves, and a
/// transcript must not choose what we read, so only the names of the session's own files are looked for.
fn with_saved_output(mut output: String, folder: &Path, problems: &mut Vec<Problem>) -> String {
    if !output.contains(SAVED_OUTPUTS) {
        return output;
    }
    let is_cited =
        |name: &str| ['/', '\\'].iter().any(|slash| output.contains(&format!("{SAVED_OUTPUTS}{slash}{name}")));
    let entries = files::entries(&folder.join(SAVED_OUTPUTS), problems);
    let mut cited: Vec<_> = entries.iter().filter(|entry| is_cited(&entry.name)).map(|entry| entry.path()).collect();
    cited.retain(|file| paths::resolved(file).starts_with(paths::resolved(folder)));
    cited.sort();
    for bytes in cited.iter().filter_map(|file| files::unless_absent(files::read(file), problems)) {
        output.push('\n');
        output.push_str(&String::from_utf8_lossy(&bytes));
    }
    output
}
