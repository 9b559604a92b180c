//! Removes from a copied message everything that can quote another turn.

use serde_json::Value;

/// Returns `message` without reasoning and without file snapshots, or `None` if it held only reasoning.
pub fn sanitize_message(mut message: Value) -> Option<Value> {
    let fields = message.as_object_mut()?;
    fields.shift_remove("thoughts");
    for field_name in ["content", "displayContent"] {
        if let Some(content) = fields.get_mut(field_name) {
            remove_thought_parts(content);
        }
    }
    let tool_calls = fields.get_mut("toolCalls").and_then(Value::as_array_mut);
    for tool_call in tool_calls.into_iter().flatten() {
        remove_signature(tool_call);
        if let Some(display) = tool_call.get_mut("resultDisplay") {
            sanitize_result_display(display);
        }
    }
    if message["type"] == "gemini" && is_empty(&message["content"]) && is_empty(&message["toolCalls"]) {
        return None;
    }
    Some(message)
}

/// `content` is a string, one part or a list of parts.
fn remove_thought_parts(content: &mut Value) {
    match content {
        Value::Array(parts) => {
            parts.retain(|part| part["thought"] != true);
            parts.iter_mut().for_each(remove_signature);
            parts.retain(|part| !is_empty(part));
        }
        part if part["thought"] == true => *part = "".into(),
        part => remove_signature(part),
    }
}

/// A thought signature is the model's encrypted reasoning. The API requires one only within the current turn.
fn remove_signature(part: &mut Value) {
    if let Some(fields) = part.as_object_mut() {
        fields.shift_remove("thoughtSignature");
    }
}

/// The display of an edit holds the whole file, and that of a sub-agent holds the sub-agent's thoughts.
fn sanitize_result_display(display: &mut Value) {
    if let Some(Value::Array(activity)) = display.get_mut("recentActivity") {
        activity.retain(|item| item["type"] != "thought");
    }
    if display["fileDiff"].is_string() {
        *display = display["fileDiff"].take();
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
