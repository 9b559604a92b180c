//! The parts of a line, or of an old whole-file document, that we use.

use serde::Deserialize;

use crate::read::json::{RawValue, Text};
use crate::read::lenient::{Many, Maybe, TextOr};

pub type Content<'a> = Many<TextOr<'a, Part<'a>>>;

/// A header, a message or a change. Only its keys tell which, so one shape for all saves a second pass.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Record<'a> {
    pub session_id: Maybe<Text<'a>>,
    pub project_hash: Maybe<Text<'a>>,
    pub last_updated: Maybe<Text<'a>>,
    pub kind: Maybe<Text<'a>>,
    pub summary: Maybe<Text<'a>>,
    pub messages: Option<Many<Record<'a>>>,

    pub id: Maybe<Text<'a>>,
    pub timestamp: Maybe<Text<'a>>,
    pub r#type: Maybe<Text<'a>>,
    pub content: Option<Content<'a>>,
    /// What the person typed, where the client expanded it.
    pub display_content: Content<'a>,
    pub tool_calls: Many<Call<'a>>,
    pub thoughts: Option<&'a RawValue>,

    #[serde(rename = "$set")]
    pub set: Maybe<Box<Record<'a>>>,
    /// We wrote this `$set`, and its time is none at which anything was said.
    #[serde(rename = "renewedByRethread")]
    pub renewed: Maybe<bool>,
    #[serde(rename = "$rewindTo")]
    pub rewind_to: Maybe<Text<'a>>,
    #[serde(rename = "$patch")]
    pub patch: Maybe<Box<Record<'a>>>,
    pub updates: Many<Record<'a>>,
    pub remove_ids: Many<Text<'a>>,
    pub order_ids: Many<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Part<'a> {
    pub text: Maybe<Text<'a>>,
    pub thought: Maybe<bool>,
    pub function_call: Maybe<Call<'a>>,
    pub function_response: Maybe<Response<'a>>,
    pub inline_data: Option<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Call<'a> {
    pub id: Maybe<Text<'a>>,
    pub name: Maybe<Text<'a>>,
    pub args: Option<&'a RawValue>,
    pub status: Maybe<Text<'a>>,
    pub result: Option<&'a RawValue>,
    pub result_display: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Arguments<'a> {
    pub command: Maybe<Text<'a>>,
    pub file_path: Maybe<Text<'a>>,
    /// Older versions' name for `read_file`'s argument.
    pub absolute_path: Maybe<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Response<'a> {
    pub id: Maybe<Text<'a>>,
    pub response: Option<&'a RawValue>,
}

/// The keys of a response that hold text. Others may hold a picture.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Outcome<'a> {
    pub output: Content<'a>,
    pub content: Content<'a>,
    pub error: Content<'a>,
}

/// The text in some content, without the model's reasoning.
pub fn texts<'a>(content: &'a Content<'_>) -> impl Iterator<Item = &'a str> {
    content.0.iter().filter_map(|part| match part {
        TextOr::Text(text) => Some(&**text),
        TextOr::Block(part) => part.text.as_deref().filter(|_| !part.thought.is_true()),
    })
}
