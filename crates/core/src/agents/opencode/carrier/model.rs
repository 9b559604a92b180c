//! The provider and the model of a session, in each generation's JSON.

use serde_json::{Map, Value, json};

use super::super::Generation;
use super::rows::{SessionRows, data, number, text};
use super::rows_of;
use crate::agents::carrier::SessionModel;
use crate::agents::native::Native;

/// Returns the model that opencode would continue the session in `native` with, or `None` if it records none.
pub fn read_session_model(native: &Native) -> Option<SessionModel> {
    let mut copies: Vec<_> = [Generation::V1, Generation::V2].iter().filter_map(|&it| rows_of(native, it)).collect();
    // After the import into 2.x, either generation can have continued the session.
    copies.sort_by_key(|rows| rows.messages.last().map(|message| number(message, "time_created")));
    copies.iter().rev().find_map(read_model_from_rows)
}

fn read_model_from_rows(rows: &SessionRows) -> Option<SessionModel> {
    let session_model = serde_json::from_str(text(&rows.session, "model")).ok().and_then(|it| parse_model(&it));
    // A compaction can use a model of its own.
    let messages = || {
        let newest_first = rows.messages.iter().rev().filter(|message| text(message, "type") != "compaction");
        newest_first.map(|message| Value::from(data(message))).filter(|message| message["summary"] != true)
    };
    let message_model = || messages().find_map(|message| parse_model(&message["model"]));
    match rows.generation {
        Generation::V2 => session_model.or_else(message_model),
        // Before 1.0, only the assistant's messages name the model.
        _ => message_model().or(session_model).or_else(|| messages().find_map(|message| parse_model(&message))),
    }
}

fn parse_model(value: &Value) -> Option<SessionModel> {
    let get_field = |name: &str| value[name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let model = get_field("modelID").or_else(|| get_field("id"))?;
    Some(SessionModel { provider: get_field("providerID")?, model: Some(model), variant: get_field("variant") })
}

/// Returns `model` as a JSON object with the model's id under `id_field`: `modelID` in a prompt of 1.x, else `id`.
pub fn format_model(model: &SessionModel, id_field: &str) -> Value {
    let mut fields = Map::new();
    fields.insert("providerID".into(), json!(model.provider));
    fields.insert(id_field.into(), json!(model.model));
    if let Some(variant) = &model.variant {
        fields.insert("variant".into(), json!(variant));
    }
    fields.into()
}
