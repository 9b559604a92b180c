//! One rollout file, read into a list of what happened.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;

use super::calls::{Calls, Item, local_path};
use super::prompt;
use super::record::{BARE, Record, fields, leading_value};
use crate::problem::Problem;
use crate::read::json::{self, Text};
use crate::read::jsonl;
use crate::session::{Detail, Parent, Relation, ToolCall};

pub enum Entry {
    Prompt { id: Option<String>, at: Option<Timestamp>, text: String },
    Answer(String),
    Call(ToolCall),
    Summary(String),
    RolledBack { turns: usize },
}

/// The file whose lines come before this one's, up to but not including the ordinal `cut`.
#[derive(Clone)]
pub struct Base {
    pub id: String,
    pub cut: i64,
}

#[derive(Default)]
pub struct Header {
    pub id: Option<String>,
    pub dir: Option<PathBuf>,
    pub parent: Option<Parent>,
    pub base: Option<Base>,
    pub is_bare: bool,
    /// A sub-agent that Codex loads only through its parent.
    pub needs_parent: bool,
}

#[derive(Default)]
pub struct Rollout {
    pub header: Option<Header>,
    pub first_ordinal: Option<i64>,
    /// Each with the ordinal of its line.
    pub entries: Vec<(i64, Entry)>,
    /// The directory that the thread was last set to.
    pub chosen_dir: Option<PathBuf>,
    /// A directory that it worked in, for when the header names none.
    pub mentioned_dir: Option<PathBuf>,
    pub newest: Option<Timestamp>,
}

impl Rollout {
    pub fn read(path: &Path, thread: &str, detail: Detail, problems: &mut Vec<Problem>) -> Result<Self, Problem> {
        let mut reader = Reader::new(thread, detail);
        jsonl::read(path, problems, |line| reader.take(&Record::parse(line)?))?;
        reader.release_prompts();
        if reader.has_unknown_mode {
            problems.push(Problem::unknown_layout(path, "a new history_mode"));
        } else if reader.has_unknown_records && reader.rollout.entries.is_empty() {
            problems.push(Problem::unknown_layout(path, "no message is of a known type"));
        }
        Ok(reader.finish())
    }
}

struct Reader<'a> {
    thread: &'a str,
    detail: Detail,
    rollout: Rollout,
    /// Later records complete a call, so the entries hold blanks for these until the end.
    calls: Calls,
    /// Of the current line. Where lines have none, they are counted.
    ordinal: i64,
    /// A sub-agent's file may open with a copy of its parent's lines.
    has_copied_lines: bool,
    own_lines_from: Option<i64>,
    /// A message is stored as an event and as the model's twin of it. Twins count only until an event is seen.
    has_prompt_events: bool,
    has_answer_events: bool,
    /// Twins whose event may be about to follow.
    held_prompts: Vec<(i64, Entry)>,
    has_unknown_mode: bool,
    has_unknown_records: bool,
}

impl<'a> Reader<'a> {
    fn new(thread: &'a str, detail: Detail) -> Self {
        Self {
            thread,
            detail,
            rollout: Rollout::default(),
            calls: Calls::new(detail),
            ordinal: -1,
            has_copied_lines: false,
            own_lines_from: None,
            has_prompt_events: false,
            has_answer_events: false,
            held_prompts: Vec::new(),
            has_unknown_mode: false,
            has_unknown_records: false,
        }
    }

    fn take(&mut self, record: &Record<'_>) -> serde_json::Result<()> {
        fields!(struct Note { cwd, message });
        self.ordinal = record.ordinal.unwrap_or(self.ordinal.saturating_add(1));
        let calls_before = self.calls.len();
        match record.kind {
            "event_msg" => self.event(record)?,
            "response_item" => self.response_item(record)?,
            "session_meta" => self.header(record)?,
            "turn_context" if self.rollout.header.as_ref().is_none_or(|header| header.dir.is_none()) => {
                let dir = local_path(record.payload::<Note<'_>>()?.cwd);
                self.rollout.mentioned_dir = dir.or(self.rollout.mentioned_dir.take());
            }
            "compacted" => self.push(Entry::Summary(record.payload::<Note<'_>>()?.message.text().into())),
            "turn_context" | "world_state" | "token_usage_record" | "inter_agent_communication_metadata" => {}
            _ => self.has_unknown_records = true,
        }
        (calls_before..self.calls.len()).for_each(|_| self.push(Entry::Call(ToolCall::default())));
        self.rollout.first_ordinal = self.rollout.first_ordinal.or(record.ordinal);
        self.rollout.newest = self.rollout.newest.max(json::time(record.time));
        Ok(())
    }

    fn header(&mut self, record: &Record<'_>) -> serde_json::Result<()> {
        fields! {
            struct Meta {
                id, session_id, cwd, source, parent_thread_id, forked_from_id, history_mode, history_base,
                subagent_history_start_ordinal, multi_agent_version,
            }
        }
        fields!(struct Source { subagent, thread_spawn, parent_thread_id });
        fields!(struct Cut { thread_id, end_ordinal_exclusive });
        let meta: Meta<'_> = record.payload()?;
        let id = meta.id.string();
        let is_foreign = super::listing::is_uuid(self.thread) && id.as_ref().is_some_and(|id| id != self.thread);
        if self.rollout.header.is_some() || is_foreign {
            self.has_copied_lines |= is_foreign;
            return Ok(());
        }
        let subagent = meta.source.object::<Source<'_>>().subagent;
        let spawn = subagent.object::<Source<'_>>().thread_spawn;
        let spawner = meta.parent_thread_id.or(spawn.object::<Source<'_>>().parent_thread_id);
        let parent = if subagent.or(spawner).is_set() {
            let parent = spawner.or(meta.forked_from_id).or(meta.session_id).string().filter(|id| id != self.thread);
            Some(Parent { id: parent.unwrap_or_default(), relation: Relation::Subagent })
        } else {
            meta.forked_from_id.string().map(|id| Parent { id, relation: Relation::Fork })
        };
        let base = meta.history_base.get().and_then(|Cut { thread_id, end_ordinal_exclusive }| {
            Some(Base { id: thread_id.string()?, cut: end_ordinal_exclusive.number().or(record.ordinal)? })
        });
        self.has_unknown_mode =
            meta.history_mode.is_set() && !matches!(&*meta.history_mode.text(), "legacy" | "paginated");
        self.own_lines_from = meta.subagent_history_start_ordinal.number();
        let needs_parent = spawner.is_set() && &*meta.multi_agent_version.text() == "v2";
        let is_bare = record.subkind == BARE;
        self.rollout.header = Some(Header { id, dir: local_path(meta.cwd), parent, base, is_bare, needs_parent });
        Ok(())
    }

    fn event(&mut self, record: &Record<'_>) -> serde_json::Result<()> {
        #[derive(Deserialize)]
        struct Completed<'a> {
            #[serde(borrow)]
            item: Item<'a>,
        }
        fields!(struct Notice { num_turns, turn_id, thread_settings, cwd });
        match record.subkind {
            "item_completed" => {
                let payload = self.needed_payload(record);
                let Completed { item } = leading_value(&payload)?;
                self.shown(&item.r#type.text(), item, record.time);
            }
            "user_message" | "agent_message" | "exec_command_end" | "patch_apply_end" => {
                self.shown(record.subkind, leading_value(&self.needed_payload(record))?, record.time);
            }
            "thread_rolled_back" => {
                let turns = record.payload::<Notice<'_>>()?.num_turns.number().and_then(|turns| turns.try_into().ok());
                self.push(Entry::RolledBack { turns: turns.unwrap_or(0) });
            }
            "thread_settings_applied" => {
                let settings = record.payload::<Notice<'_>>()?.thread_settings.object::<Notice<'_>>();
                self.rollout.chosen_dir = local_path(settings.cwd).or(self.rollout.chosen_dir.take());
            }
            "task_started" => {
                if self.has_copied_lines && self.own_lines_from.is_none() {
                    // A version 7 UUID begins with its time, and a thread's own turns are younger than the thread.
                    let turn = record.payload::<Notice<'_>>()?.turn_id.text();
                    self.own_lines_from =
                        (turn.get(14..15) == Some("7") && *turn > *self.thread).then_some(self.ordinal);
                }
                self.release_prompts();
            }
            _ => {}
        }
        Ok(())
    }

    fn needed_payload<'r>(&self, record: &Record<'r>) -> Cow<'r, str> {
        match self.detail {
            Detail::Prose => record.payload_without_output(),
            Detail::Full => Cow::Borrowed(record.payload),
        }
    }

    /// Something that the user saw, by its paginated or its legacy name.
    fn shown(&mut self, kind: &str, mut item: Item<'_>, time: &str) {
        let content = std::mem::take(&mut item.content);
        let text = || item.message.or(item.text).string().unwrap_or_else(|| joined(content.into_texts()));
        match kind {
            "UserMessage" | "user_message" => {
                self.has_prompt_events = true;
                self.held_prompts.clear();
                if let Some(text) = prompt::typed(&text()) {
                    let text = if text.is_empty() { "[image]".to_owned() } else { text };
                    self.push(Entry::Prompt { id: item.id.string(), at: json::time(time), text });
                }
            }
            "AgentMessage" | "agent_message" | "Plan" => {
                let text = text();
                let follows_twin = !self.has_answer_events
                    && self.held_prompts.is_empty()
                    && matches!(self.rollout.entries.last(), Some((_, Entry::Answer(twin))) if *twin == text);
                self.has_answer_events = true;
                if !follows_twin {
                    self.push(Entry::Answer(text));
                }
            }
            "CommandExecution" | "exec_command_end" => self.calls.ran(&item),
            "FileChange" | "patch_apply_end" => self.calls.patched(&item),
            "ImageView" => self.calls.viewed(&item),
            "Reasoning" | "ContextCompaction" | "HookPrompt" | "EnteredReviewMode" | "ExitedReviewMode" => {}
            _ => self.has_unknown_records = true,
        }
    }

    fn response_item(&mut self, record: &Record<'_>) -> serde_json::Result<()> {
        match record.subkind {
            "message" if self.has_prompt_events && self.has_answer_events => {}
            "message" => self.twin(record)?,
            "function_call" | "custom_tool_call" | "local_shell_call" | "web_search_call" => {
                self.calls.requested(record.subkind, &record.payload()?);
            }
            "function_call_output" | "custom_tool_call_output" | "local_shell_call_output" => {
                if !record.leading_call_id().is_some_and(|id| self.calls.close(id)) {
                    self.calls.answered(&record.payload()?);
                }
            }
            "agent_message" => {
                let message = joined(record.payload::<Item<'_>>()?.content.into_texts());
                let body = message.split_once("\nPayload:\n").map_or(message.as_str(), |(_, body)| body);
                if !body.is_empty() {
                    let output = self.detail.tool_text(|| body.to_owned());
                    self.calls.add("", ToolCall { name: record.subkind.to_owned(), output, ..ToolCall::default() });
                }
            }
            "reasoning" | "additional_tools" | "compaction" | "ghost_snapshot" => {}
            _ => self.has_unknown_records = true,
        }
        Ok(())
    }

    fn twin(&mut self, record: &Record<'_>) -> serde_json::Result<()> {
        fields!(struct Message { id, role, content, internal_chat_message_metadata_passthrough });
        let Message { id, role, content, internal_chat_message_metadata_passthrough: metadata } = record.payload()?;
        match &*role.text() {
            "user" if !self.has_prompt_events => match prompt::typed_for_model(content, metadata) {
                Some(text) => {
                    self.held_prompts
                        .push((self.ordinal, Entry::Prompt { id: id.string(), at: json::time(record.time), text }));
                }
                None if self.rollout.mentioned_dir.is_none() => {
                    self.rollout.mentioned_dir = prompt::announced_dir(content).map(PathBuf::from);
                }
                None => {}
            },
            "assistant" if !self.has_answer_events => self.push(Entry::Answer(joined(content.texts()))),
            _ => {}
        }
        Ok(())
    }

    fn release_prompts(&mut self) {
        self.rollout.entries.append(&mut self.held_prompts);
    }

    fn push(&mut self, entry: Entry) {
        self.release_prompts();
        self.rollout.entries.push((self.ordinal, entry));
    }

    fn finish(self) -> Rollout {
        let mut rollout = self.rollout;
        let blanks = rollout.entries.iter_mut().filter(|(_, entry)| matches!(entry, Entry::Call(_)));
        blanks.zip(self.calls.finish()).for_each(|((_, blank), call)| *blank = Entry::Call(call));
        // A start beyond the last line would hide the whole run.
        if let Some(start) = self.own_lines_from.filter(|&start| rollout.is_subagent() && start <= self.ordinal) {
            rollout.entries.retain(|&(ordinal, _)| ordinal >= start);
        }
        rollout
    }
}

impl Rollout {
    pub fn parent(&self) -> Option<&Parent> {
        self.header.as_ref()?.parent.as_ref()
    }

    pub fn is_subagent(&self) -> bool {
        self.parent().is_some_and(|parent| parent.relation == Relation::Subagent)
    }
}

fn joined<'a>(texts: impl IntoIterator<Item = Text<'a>>) -> String {
    texts.into_iter().map(String::from).reduce(|all, next| all + "\n" + &next).unwrap_or_default()
}
