//! The records of a new session.

use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::agents::compose;
use crate::session::{Session, Step};

/// The session's current branch, as if it had been held in `dir`.
pub fn records(session: &Session, dir: &Path) -> Vec<Value> {
    let mut chain = Chain { id: &session.id, dir, at: compose::started(session), records: Vec::new() };
    chain.steps(&session.transcript.opening);
    for turn in &session.transcript.turns {
        chain.at = turn.at.unwrap_or(chain.at);
        chain.push("user", turn.prompt.as_str().into());
        chain.steps(&turn.steps);
    }
    let mut records = chain.records;
    if let Some(last) = records.last_mut() {
        last["timestamp"] = compose::time(session.updated_at).into();
    }
    let named = |title| json!({"type": "custom-title", "customTitle": title, "sessionId": session.id});
    records.extend(session.title.as_ref().map(named));
    records
}

struct Chain<'a> {
    id: &'a str,
    dir: &'a Path,
    at: Timestamp,
    records: Vec<Value>,
}

impl Chain<'_> {
    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Text(text) => self.push("assistant", json!([{"type": "text", "text": text}])),
                Step::Tool(call) => {
                    for native in compose::native_calls(call, "Bash") {
                        let id = format!("toolu_{}", Uuid::new_v4().simple());
                        let asked =
                            json!({"type": "tool_use", "id": id, "name": native.name, "input": native.arguments});
                        self.push("assistant", json!([asked]));
                        let result = json!({
                            "type": "tool_result", "tool_use_id": id, "content": native.output, "is_error": call.failed,
                        });
                        self.push("user", json!([result]));
                    }
                }
            }
        }
    }

    fn push(&mut self, role: &str, content: Value) {
        self.records.push(json!({
            "parentUuid": self.records.last().map(|parent| &parent["uuid"]),
            "isSidechain": false,
            "type": role,
            "message": {"role": role, "content": content},
            "uuid": Uuid::new_v4().to_string(),
            "timestamp": compose::time(self.at),
            "cwd": self.dir.to_string_lossy(),
            "sessionId": self.id,
        }));
    }
}
