//! Removes the model's reasoning, which can quote another turn, from copied turns.

use serde_json::Value;

use crate::read::json;
use crate::session::{Step, Turn};

/// The built-in tool whose input is the model's reasoning.
const THINKING_TOOL: &str = "thinking";

/// Returns the `AssistantMessage` record `line` without reasoning, or `None` if nothing else is left of it.
///
/// A line without reasoning is returned byte for byte. The caller repairs the journal afterwards, which drops the
/// result of a removed call and ends a turn that lost its answer.
pub fn sanitize_assistant_line(line: Vec<u8>) -> Option<Vec<u8>> {
    let mut record: Value = serde_json::from_str(&json::text(&line)).ok()?;
    let Some(Value::Array(blocks)) = record.pointer_mut("/data/content") else { return Some(line) };
    if !blocks.iter().any(is_reasoning) {
        return Some(line);
    }
    blocks.retain(|block| !is_reasoning(block));
    if blocks.iter().all(|block| block["data"] == "") {
        return None;
    }
    Some(format!("{record}\n").into_bytes())
}

fn is_reasoning(block: &Value) -> bool {
    block["kind"] == "thinking" || (block["kind"] == "toolUse" && block["data"]["name"] == THINKING_TOOL)
}

/// Removes the calls of the thinking tool from `turn`. The readers already leave out all other reasoning.
pub fn remove_thinking_calls(turn: &mut Turn) {
    turn.steps.retain(|step| !matches!(step, Step::Tool(call) if call.name == THINKING_TOOL));
}
