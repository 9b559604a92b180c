//! The rows of a new session, from another's rows or from plain turns.

use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::super::Generation;
use super::Target;
use super::model::format_model;
use super::rows::{Row, SessionRows, data, number, row, text};
use super::sanitize::sanitize_assistant_message;
use crate::agents::carrier::Draft;
use crate::change::Cell;
use crate::session::{Transcript, Turn};

/// Ids and times lie this far back, because the client ignores a prompt that seems older than the history.
const LEAD_MILLISECONDS: i64 = 1000;
const ID_BITS: i64 = (1 << 48) - 1;

pub struct Writer<'a> {
    pub rows: SessionRows,
    target: &'a Target,
    dir: String,
    /// The time in the next id, in 4096ths of a millisecond.
    clock: i64,
}

fn id(kind: &str, clock: i64) -> String {
    format!("{kind}_{:012x}{}", clock & ID_BITS, &Uuid::new_v4().simple().to_string()[18..])
}

impl<'a> Writer<'a> {
    pub fn new(target: &'a Target, draft: Draft<'_>, now: jiff::Timestamp) -> Self {
        let (now, dir) = (now.as_millisecond(), draft.dir.to_string_lossy().into_owned());
        let clock = (now - LEAD_MILLISECONDS) * 4096;
        let mut session = row([
            ("id", draft.id.map_or_else(|| id("ses", !clock), str::to_owned).into()),
            ("slug", "rethread".into()),
            ("directory", dir.as_str().into()),
            ("title", draft.title.into()),
            ("version", target.version.as_str().into()),
            ("time_created", now.into()),
            ("time_updated", now.into()),
        ]);
        if let Some(model) = &target.model {
            session.insert("model".into(), format_model(model, "id").to_string().into());
        }
        Self { rows: SessionRows::new(target.generation, session), target, dir, clock }
    }

    fn next_id(&mut self, kind: &str) -> String {
        self.clock += 1;
        id(kind, self.clock)
    }

    /// Returns its id. `kind` is for 2.x.
    fn message(&mut self, kind: &str, at: i64, mut data: Map<String, Value>) -> String {
        let after_last = self.rows.messages.last().map_or(0, |last| number(last, "time_created"));
        let (id, at) = (self.next_id("msg"), at.min(self.clock / 4096).max(after_last));
        let times = data.entry("time").or_insert(json!({}));
        times.as_object_mut().into_iter().flatten().for_each(|(_, time)| {
            *time = time.as_i64().map_or(at, |time| time.clamp(at, at.max(self.clock / 4096))).into()
        });
        let mut own = row([
            ("id", id.as_str().into()),
            ("session_id", self.rows.id().into()),
            ("time_created", at.into()),
            ("time_updated", at.into()),
            ("data", Value::from(data).to_string().into()),
        ]);
        if self.rows.generation == Generation::V2 {
            own.extend(row([("type", kind.into()), ("seq", Cell::Integer(self.rows.messages.len() as i64 + 1))]));
        }
        self.rows.messages.push(own);
        id
    }

    fn part(&mut self, message: &str, mut part: Row) {
        if self.rows.generation != Generation::V2 {
            part.insert("id".into(), self.next_id("prt").into());
        }
        part.extend(row([("message_id", message.into()), ("session_id", self.rows.id().into())]));
        self.rows.parts.push(part);
    }

    /// Each turn's steps are all text.
    pub fn plain(&mut self, turns: &[Turn]) {
        let provider = self.target.model.as_ref().map(|it| it.provider.clone()).unwrap_or_default();
        let model = self.target.model.as_ref().and_then(|it| it.model.clone()).unwrap_or_default();
        let tokens = json!({"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}});
        let fields = |value: Value| value.as_object().cloned().unwrap_or_default();
        for turn in turns {
            let (at, reply) = (turn.at.map_or(i64::MAX, |at| at.as_millisecond()), turn.reply());
            let (asked, answered) = (json!({"created": null}), json!({"created": null, "completed": null}));
            if self.rows.generation == Generation::V2 {
                self.message("user", at, fields(json!({"time": asked, "text": turn.prompt, "files": []})));
                let answer = json!({
                    "time": answered, "agent": "build", "model": {"id": model, "providerID": provider},
                    "content": [{"type": "text", "text": reply}], "finish": "stop", "cost": 0, "tokens": tokens,
                });
                if !reply.is_empty() {
                    self.message("assistant", at, fields(answer));
                }
                continue;
            }
            let prompt = json!({"role": "user", "time": asked, "agent": "build", "model": {"providerID": provider, "modelID": model}});
            let parent = self.said(at, fields(prompt), &turn.prompt);
            let answer = json!({
                "role": "assistant", "parentID": parent, "time": answered, "agent": "build", "mode": "build",
                "providerID": provider, "modelID": model, "path": {"cwd": self.dir, "root": self.dir},
                "cost": 0, "tokens": tokens, "finish": "stop",
            });
            if !reply.is_empty() {
                self.said(at, fields(answer), &reply);
            }
        }
    }

    fn said(&mut self, at: i64, data: Map<String, Value>, words: &str) -> String {
        let id = self.message("", at, data);
        let at = Cell::from(self.rows.messages.last().map(|last| number(last, "time_created")));
        let data = json!({"type": "text", "text": words}).to_string().into();
        self.part(&id, row([("time_created", at.clone()), ("time_updated", at), ("data", data)]));
        id
    }

    /// The chosen prompts with the model's work on them. Compactions and reasoning are left out: they can quote other turns.
    pub fn copy(&mut self, source: &SessionRows, transcript: &Transcript, chosen: &[Turn]) {
        let ids = |turns: &[Turn]| turns.iter().filter_map(|turn| turn.id.clone()).collect::<HashSet<_>>();
        let (prompts, wanted) = (&ids(&transcript.turns) | &ids(&transcript.rewound), ids(chosen));
        let undone = serde_json::from_str::<Value>(text(&source.session, "revert")).unwrap_or_default();
        let mut parts = HashMap::<_, Vec<_>>::default();
        source.parts.iter().for_each(|part| parts.entry(text(part, "message_id")).or_default().push(part));
        let mut prompt = None;
        for message in source.messages.iter().take_while(|message| undone["messageID"] != text(message, "id")) {
            let (old, kind, mut fields) = (text(message, "id"), text(message, "type"), data(message));
            let is_prompt = prompts.contains(old);
            let is_reply = kind == "assistant" || fields.get("role").is_some_and(|role| role == "assistant");
            let is_summary = fields.shift_remove("summary").is_some_and(|summary| summary == true);
            if is_prompt {
                prompt = None;
            }
            if !(wanted.contains(old) || (is_reply && !is_summary && prompt.is_some())) {
                continue;
            }
            let mut own_parts: Vec<_> = parts.remove(old).into_iter().flatten().cloned().collect();
            if is_reply && !sanitize_assistant_message(&mut fields, &mut own_parts) {
                continue;
            }
            fields.get_mut("parentID").into_iter().for_each(|parent| *parent = prompt.clone().into());
            // 1.x continues with the model of the last prompt, which must be the source's current one.
            if is_prompt
                && self.rows.generation != Generation::V2
                && let Some(model) = &self.target.model
            {
                fields.insert("model".into(), format_model(model, "modelID"));
            }
            fields.shift_remove("snapshot");
            let id = self.message(kind, number(message, "time_created"), fields);
            own_parts.into_iter().for_each(|part| self.part(&id, part));
            for mut reference in source.extras.iter().filter(|extra| text(extra, "message_id") == old).cloned() {
                let (session, seq) = (self.rows.id().into(), Cell::Integer(self.rows.messages.len() as i64));
                reference.extend(row([("session_id", session), ("message_id", id.as_str().into()), ("seq", seq)]));
                self.rows.extras.push(reference);
            }
            prompt = prompt.or(Some(id));
        }
        self.rows.attach(source.blobs.iter().cloned());
    }
}
