//! Removes from a copied record everything that can quote another turn.

use serde_json::{Map, Value};

const REASONING_BLOCK_TYPES: [&str; 2] = ["thinking", "redacted_thinking"];

/// The fields of `toolUseResult` that are emptied. The client needs them to render the result.
const SNAPSHOT_FIELDS: [&str; 6] =
    ["originalFile", "originalFileContents", "structuredPatch", "original_file", "updated_file", "oldTodos"];

/// The fields of `toolUseResult` that are removed. Only some results have them.
const OPTIONAL_DIFF_FIELDS: [&str; 2] = ["gitDiff", "bashEditDiff"];

/// The record fields that are copied. The others hold session-wide state, such as `todos` and `planContent`, or are
/// unknown.
const COPIED_FIELDS: [&str; 19] = [
    "parentUuid",
    "isSidechain",
    "type",
    "message",
    "attachment",
    "uuid",
    "timestamp",
    "userType",
    "cwd",
    "sessionId",
    "version",
    "gitBranch",
    "requestId",
    "promptId",
    "origin",
    "isMeta",
    "isApiErrorMessage",
    "toolUseResult",
    "sourceToolAssistantUUID",
];

/// Returns `record` without reasoning and without snapshots of earlier state, or `None` if it held only reasoning.
pub fn sanitize_record(mut record: Map<String, Value>) -> Option<Map<String, Value>> {
    record.retain(|name, _| COPIED_FIELDS.contains(&name.as_str()));
    if let Some(tool_result) = record.get_mut("toolUseResult") {
        clear_previous_state(tool_result);
    }
    let blocks = record.get_mut("message").and_then(|message| message.get_mut("content"));
    if let Some(Value::Array(blocks)) = blocks {
        blocks.retain(|block| !REASONING_BLOCK_TYPES.iter().any(|&block_type| block["type"] == block_type));
        if blocks.is_empty() {
            return None;
        }
    }
    Some(record)
}

/// Empties the fields of `tool_result` that copy a file or the earlier to-do list. The model is not sent any of them.
fn clear_previous_state(tool_result: &mut Value) {
    let Value::Object(fields) = tool_result else { return };
    fields.retain(|name, _| !OPTIONAL_DIFF_FIELDS.contains(&name.as_str()));
    for name in SNAPSHOT_FIELDS {
        match fields.get_mut(name) {
            Some(Value::String(content)) => content.clear(),
            Some(Value::Array(items)) => items.clear(),
            _ => {}
        }
    }
}
