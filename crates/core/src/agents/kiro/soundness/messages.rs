//! In V3's messages, each tool call needs its result, and each result its call.

use foldhash::HashSet;
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::{Fault, Faults, INTERRUPTED, Line};
use crate::read::lenient::Maybe;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Record {
    timestamp: Maybe<String>,
    payload: Maybe<Payload>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Payload {
    r#type: Maybe<String>,
    tool_call_id: Maybe<String>,
    execution_id: Maybe<String>,
}

impl Record {
    fn call_id(&self, kind: &str) -> Option<&str> {
        self.payload.0.as_ref().filter(|payload| payload.r#type.as_deref() == Some(kind))?.tool_call_id.as_deref()
    }

    fn failed_result(&self, call: &str) -> Line<'static> {
        let mut payload = json!({"type": "tool_result", "toolCallId": call, "content": INTERRUPTED, "success": false});
        if let Some(execution) = self.payload.0.as_ref().and_then(|payload| payload.execution_id.as_deref()) {
            payload["executionId"] = execution.into();
        }
        let record = json!({"id": Uuid::new_v4().to_string(), "timestamp": self.timestamp.0, "payload": payload});
        record.to_string().into_bytes().into()
    }
}

pub fn mend<'a>(records: Vec<(Line<'a>, Record)>, faults: &mut Faults) -> Vec<Line<'a>> {
    let ids = |kind| -> HashSet<String> {
        records.iter().filter_map(|(_, record)| record.call_id(kind)).map(str::to_owned).collect()
    };
    let (called, mut answered) = (ids("tool_call"), ids("tool_result"));
    let mut lines = Vec::with_capacity(records.len());
    for (line, record) in records {
        if record.call_id("tool_result").is_some_and(|call| !called.contains(call)) {
            faults.insert(Fault::StrayResult);
            continue;
        }
        lines.push(line);
        if let Some(call) = record.call_id("tool_call").filter(|call| answered.insert((*call).to_owned())) {
            faults.insert(Fault::UnansweredCall);
            lines.push(record.failed_result(call));
        }
    }
    lines
}
