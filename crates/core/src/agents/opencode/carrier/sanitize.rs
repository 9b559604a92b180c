//! Removes from a copied message everything that can quote another turn.

use serde_json::{Map, Value};

use super::rows::{Row, data};

/// The fields in which 2.x keeps a provider's own state, such as encrypted reasoning and server-side item ids. A
/// provider rejects an item id unless the reasoning item of the same response precedes it.
const PROVIDER_STATE_FIELDS: [&str; 2] = ["native", "providerState"];

/// The part types that only delimit or annotate a model call.
const BOOKKEEPING_PART_TYPES: [&str; 5] = ["step-start", "step-finish", "snapshot", "patch", "retry"];

/// Removes reasoning from an assistant message, given as its JSON `fields` and its rows in the table of `parts`.
///
/// Returns `false` if the message has no text and no tool call afterwards, and so must not be copied.
pub fn sanitize_assistant_message(fields: &mut Map<String, Value>, parts: &mut Vec<Row>) -> bool {
    let mut has_content = false;
    fields.retain(|name, _| !PROVIDER_STATE_FIELDS.contains(&name.as_str()));
    if let Some(Value::Array(items)) = fields.get_mut("content") {
        items.retain_mut(|item| item.as_object_mut().is_some_and(sanitize_part));
        has_content = !items.is_empty();
    }
    parts.retain_mut(|part| {
        let mut part_fields = data(part);
        if !sanitize_part(&mut part_fields) {
            return false;
        }
        has_content |= !BOOKKEEPING_PART_TYPES.contains(&get_part_type(&part_fields));
        part.insert("data".into(), Value::from(part_fields).to_string().into());
        true
    });
    has_content
}

/// Returns `false` for a part that is reasoning, or that is too damaged to have a type.
fn sanitize_part(part: &mut Map<String, Value>) -> bool {
    match get_part_type(part) {
        "reasoning" | "" => return false,
        // Early 2.x releases keep the provider's state of a text part here.
        "text" => _ = part.shift_remove("state"),
        _ => {}
    }
    part.retain(|name, _| !PROVIDER_STATE_FIELDS.contains(&name.as_str()));
    // In 1.x, each provider's state is an object under its name. The client's own flags are scalars.
    if let Some(Value::Object(metadata)) = part.get_mut("metadata") {
        metadata.retain(|_, value| !value.is_object());
    }
    if let Some(tool_metadata) = part.get_mut("state").and_then(|state| state.get_mut("metadata")) {
        clear_file_snapshots(tool_metadata);
    }
    true
}

/// Empties the whole-file copies that the edit tools store beside their diff. The model is not sent them.
fn clear_file_snapshots(tool_metadata: &mut Value) {
    match tool_metadata {
        Value::Array(items) => items.iter_mut().for_each(clear_file_snapshots),
        Value::Object(fields) => {
            for (name, value) in fields {
                match (name.as_str(), value) {
                    ("before" | "after", Value::String(content)) => content.clear(),
                    ("filediff" | "files" | "results", value) => clear_file_snapshots(value),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

fn get_part_type(part: &Map<String, Value>) -> &str {
    part.get("type").and_then(Value::as_str).unwrap_or_default()
}
