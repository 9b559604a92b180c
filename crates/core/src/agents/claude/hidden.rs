//! Extracts the texts of a record that are never displayed but can contain a secret.

use super::injected::{self, UserText};
use super::record::{self, Record};
use crate::read::json;

/// Returns the reasoning, attached files, hook output, file snapshots and injected context of `record`.
pub fn list_hidden_texts(record: &Record<'_>) -> Vec<String> {
    let mut values = Vec::new();
    let mut texts = Vec::new();
    if let Some(message) = &*record.message {
        values.extend(message.content.blocks().filter_map(|block| block.thinking));
        if record.r#type.as_str() == "user" {
            let has_tool_result = message.content.blocks().any(|block| block.r#type.as_str() == "tool_result");
            let is_hidden = |text: &&str| record.is_meta.is_true() || has_tool_result || has_injected_text(text);
            texts.extend(record::texts(&message.content).filter(is_hidden).map(str::to_owned));
        }
    }
    // The list of skills is long, and the same in every session.
    if let Some(attachment) = record.attachment.as_ref().filter(|it| it.r#type.as_str() != "skill_listing") {
        let fields = [attachment.content, attachment.snippet, attachment.files, attachment.stdout, attachment.stderr];
        values.extend(fields.into_iter().flatten());
    }
    if let Some(snapshots) = &*record.tool_use_result {
        let files = [snapshots.original_file, snapshots.original_file_contents, snapshots.original_notebook];
        let diffs = [snapshots.structured_patch, snapshots.git_diff, snapshots.bash_edit_diff];
        values.extend(files.into_iter().chain(diffs).flatten());
    }
    texts.extend(values.into_iter().map(json::strings));
    texts
}

/// Returns whether the reader drops all or part of `text`, which belongs to a `user` record.
fn has_injected_text(text: &str) -> bool {
    let typed_text = injected::without_context(text);
    typed_text.len() < text.trim().len() || matches!(injected::classify(typed_text), UserText::Notice)
}
