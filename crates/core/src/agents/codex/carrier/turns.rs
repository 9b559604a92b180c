//! A thread's records by turn, in the legacy layout, which needs no ordinals or offsets.

use serde_json::{Value, json};

use super::super::listing::Listing;
use super::super::prompt;
use super::super::record::Record;
use super::super::thread::Thread;
use crate::change::Result;
use crate::read::{json, jsonl};
use crate::session::Detail;

/// The tool items that are copied. Reasoning, compactions and injected context are not: they can quote other turns.
const WORK: [&str; 7] = [
    "function_call",
    "function_call_output",
    "custom_tool_call",
    "custom_tool_call_output",
    "local_shell_call",
    "local_shell_call_output",
    "web_search_call",
];

/// The length of the lines before this ordinal.
pub fn bytes_before(rollout: &[u8], cut: i64) -> usize {
    let is_before = |line: &&[u8]| {
        cut == i64::MAX || Record::parse(json::text(line).trim()).map_or(true, |record| record.ordinal < Some(cut))
    };
    rollout.split_inclusive(|&byte| byte == b'\n').take_while(is_before).map(<[u8]>::len).sum()
}

pub fn records(listing: &Listing, key: &str) -> Result<Vec<Vec<Value>>> {
    let thread = Thread::load(listing, key, Detail::Prose, &mut Vec::new())?;
    let mut turns = Turns::default();
    for (segment, cut) in thread.branch_files().rev() {
        jsonl::read(&listing.path(segment), &mut Vec::new(), |line| {
            let record: Value = serde_json::from_str(line)?;
            if record["ordinal"].as_i64() < Some(cut) {
                turns.take(&record);
            }
            Ok(())
        })?;
    }
    Ok(turns.turns)
}

/// Returns `item` without its server-side id. The Responses API rejects an item that has one unless the reasoning item
/// of the same response precedes it.
fn remove_item_id(item: &Value) -> Value {
    let mut item = item.clone();
    let Some(fields) = item.as_object_mut() else { return item };
    let item_id = fields.shift_remove("id");
    // An old `local_shell_call` is paired with its output by `id` alone.
    if let Some(item_id) = item_id
        && fields.get("type").is_some_and(|item_type| item_type == "local_shell_call")
        && fields.get("call_id").is_none_or(Value::is_null)
    {
        fields.insert("call_id".into(), item_id);
    }
    item
}

#[derive(Default)]
struct Turns {
    turns: Vec<Vec<Value>>,
    /// The model's twin of a prompt comes just before the event, after any context.
    last_input: Option<Value>,
}

impl Turns {
    fn take(&mut self, record: &Value) {
        let payload = &record["payload"];
        let line =
            |kind: &str, payload: Value| json!({"timestamp": record["timestamp"], "type": kind, "payload": payload});
        let shown = if payload["type"] == "item_completed" { &payload["item"] } else { payload };
        let text = || {
            let parts = shown["content"].as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
            shown["message"].as_str().map_or_else(|| parts.collect::<Vec<_>>().join("\n"), str::to_owned)
        };
        let own = match (record["type"].as_str().unwrap_or_default(), shown["type"].as_str().unwrap_or_default()) {
            ("response_item", "message") if payload["role"] == "user" => {
                self.last_input = Some(payload.clone());
                return;
            }
            ("response_item", "message") if payload["role"] == "assistant" => {
                line("response_item", remove_item_id(payload))
            }
            ("response_item", kind) if WORK.contains(&kind) => line("response_item", remove_item_id(payload)),
            ("event_msg", "UserMessage" | "user_message") => {
                let (typed, input) = (text(), self.last_input.take());
                if prompt::typed(&typed).is_some() {
                    let is_twin = |input: &Value| {
                        input["content"]
                            .as_array()
                            .into_iter()
                            .flatten()
                            .any(|part| part["text"].as_str().is_some_and(|text| text.contains(typed.trim())))
                    };
                    let written = || json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": typed}]});
                    let twin = line("response_item", input.filter(is_twin).unwrap_or_else(written));
                    self.turns.push(vec![twin, line("event_msg", json!({"type": "user_message", "message": typed}))]);
                }
                return;
            }
            ("event_msg", "AgentMessage" | "agent_message") => {
                line("event_msg", json!({"type": "agent_message", "message": text()}))
            }
            ("event_msg", "exec_command_end" | "patch_apply_end") => line("event_msg", payload.clone()),
            ("event_msg", "thread_rolled_back") => {
                let count = payload["num_turns"].as_u64().and_then(|count| count.try_into().ok()).unwrap_or_default();
                return self.turns.truncate(self.turns.len().saturating_sub(count));
            }
            _ => return,
        };
        if let Some(turn) = self.turns.last_mut() {
            turn.push(own);
        }
    }
}
