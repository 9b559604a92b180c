//! Telling what a person typed from what Codex put in the user's name.

use super::record::{Field, fields};

const INJECTED_TAGS: [&str; 12] = [
    "codex_internal_context",
    "environment_context",
    "goal_context",
    "hook_prompt",
    "image",
    "recommended_plugins",
    "skill",
    "subagent_notification",
    "turn_aborted",
    "user_action",
    "user_instructions",
    "user_shell_command",
];

/// The editor extension and the app put the open files above this heading.
const REQUEST_HEADING: &str = "## My request for Codex:";

fn is_injected(text: &str) -> bool {
    let text = text.trim();
    let tag = text.strip_prefix('<').and_then(|rest| rest.trim_start_matches('/').split(['>', ' ']).next());
    let is_whole = |tag: &str| text.ends_with(&format!("</{tag}>")) || text.find('>') == Some(text.len() - 1);
    tag.is_some_and(|tag| INJECTED_TAGS.contains(&tag) && is_whole(tag))
}

/// The prompt in a message that the user was shown. It is empty if only an image was sent.
pub fn typed(message: &str) -> Option<String> {
    let request = message.split_once(REQUEST_HEADING).filter(|(context, _)| context.trim_start().starts_with("# "));
    (!is_injected(message)).then(|| request.map_or(message, |(_, request)| request.trim()).to_owned())
}

/// The prompt in a message that the model was sent with the role `user`.
pub fn typed_for_model(content: Field<'_>, metadata: Field<'_>) -> Option<String> {
    fields!(struct Metadata { content_item_kinds });
    let kinds = metadata.object::<Metadata<'_>>().content_item_kinds;
    let is_marked_as_injected = |kind: Field<'_>| !kind.text().starts_with("user.") && &*kind.text() != "unknown";
    if kinds.items().next().is_some() && kinds.items().all(is_marked_as_injected) {
        return None;
    }
    let texts = content.texts();
    let blocks = texts.iter().map(|text| &**text);
    let own: Vec<_> = blocks.filter(|text| !is_injected(text) && !text.starts_with("# AGENTS.md")).collect();
    typed(&own.join("\n")).filter(|prompt| !prompt.is_empty())
}

/// The first rollouts name their directory only in the context that they gave the model.
pub fn announced_dir(content: Field<'_>) -> Option<String> {
    content.texts().iter().find_map(|text| {
        let (_, rest) = text.strip_prefix("<environment_context>")?.split_once("<cwd>")?;
        Some(rest.split_once("</cwd>")?.0.to_owned())
    })
}
