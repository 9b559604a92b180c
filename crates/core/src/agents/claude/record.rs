//! The parts of a line that we use.

use serde::Deserialize;

use crate::read::json::{RawValue, Text};
use crate::read::lenient::{Many, Maybe, TextOr};

pub type Content<'a> = Many<TextOr<'a, Block<'a>>>;

/// Any line. The `type` comes late in most, so one shape for all of them saves a second pass.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Record<'a> {
    pub r#type: Maybe<Text<'a>>,
    pub uuid: Maybe<Text<'a>>,
    pub parent_uuid: Maybe<Text<'a>>,
    pub logical_parent_uuid: Maybe<Text<'a>>,
    pub session_id: Maybe<Text<'a>>,
    pub timestamp: Maybe<Text<'a>>,
    pub cwd: Maybe<Text<'a>>,
    pub is_sidechain: Maybe<bool>,
    pub is_meta: Maybe<bool>,
    pub is_compact_summary: Maybe<bool>,
    pub is_api_error_message: Maybe<bool>,
    pub origin: Maybe<Origin<'a>>,
    pub forked_from: Maybe<ForkedFrom<'a>>,
    pub message: Maybe<Message<'a>>,
    pub attachment: Maybe<Attachment<'a>>,
    pub tool_use_result: Maybe<FileSnapshots<'a>>,
    pub custom_title: Maybe<Text<'a>>,
    pub ai_title: Maybe<Text<'a>>,
    pub summary: Maybe<Text<'a>>,
    pub leaf_uuid: Maybe<Text<'a>>,
    pub explicit: Maybe<bool>,
    pub relocated_cwd: Maybe<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Origin<'a> {
    pub kind: Maybe<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct ForkedFrom<'a> {
    pub session_id: Maybe<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Message<'a> {
    pub model: Maybe<Text<'a>>,
    pub content: Content<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Attachment<'a> {
    pub r#type: Maybe<Text<'a>>,
    pub prompt: Content<'a>,
    pub command_mode: Maybe<Text<'a>>,
    pub is_meta: Maybe<bool>,
    pub origin: Maybe<Origin<'a>>,
    pub content: Option<&'a RawValue>,
    pub snippet: Option<&'a RawValue>,
    pub files: Option<&'a RawValue>,
    pub stdout: Option<&'a RawValue>,
    pub stderr: Option<&'a RawValue>,
}

/// The fields of a tool's result that copy a file and that the model is not sent.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct FileSnapshots<'a> {
    pub original_file: Option<&'a RawValue>,
    pub original_file_contents: Option<&'a RawValue>,
    #[serde(rename = "original_file")]
    pub original_notebook: Option<&'a RawValue>,
    pub structured_patch: Option<&'a RawValue>,
    pub git_diff: Option<&'a RawValue>,
    pub bash_edit_diff: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Block<'a> {
    pub r#type: Maybe<Text<'a>>,
    pub text: Maybe<Text<'a>>,
    pub thinking: Option<&'a RawValue>,
    pub id: Maybe<Text<'a>>,
    pub name: Maybe<Text<'a>>,
    pub input: Option<&'a RawValue>,
    pub tool_use_id: Maybe<Text<'a>>,
    pub content: Option<&'a RawValue>,
    pub is_error: Maybe<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Arguments<'a> {
    pub command: Maybe<Text<'a>>,
    pub file_path: Maybe<Text<'a>>,
    pub notebook_path: Maybe<Text<'a>>,
}

/// The text in some content, which leaves out reasoning and pictures.
pub fn texts<'a>(content: &'a Content<'_>) -> impl Iterator<Item = &'a str> {
    content.0.iter().filter_map(|part| match part {
        TextOr::Text(text) => Some(&**text),
        TextOr::Block(block) => block.text.as_deref(),
    })
}
