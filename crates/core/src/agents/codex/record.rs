//! One line of a rollout. Most lines are not needed, so only a line's first bytes are read until more is asked for.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;

use crate::read::json::{self, RawValue, Text};
use crate::read::lenient::{Many, Maybe, TextOr};

/// The subkind of a header from before records had an envelope.
pub const BARE: &str = "bare";
pub const RECORD_START: &str = r#"{"timestamp":""#;

/// A value that is decoded only when used. One of an unexpected type reads as missing, and costs nothing else.
#[derive(Debug, Default, Clone, Copy, Deserialize)]
#[serde(transparent)]
pub struct Field<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Field<'a> {
    pub fn get<T: Deserialize<'a>>(self) -> Option<T> {
        self.0.and_then(json::parse)
    }

    /// A struct declared with [`fields`]. All of its fields are missing unless this is an object.
    pub fn object<T: Deserialize<'a> + Default>(self) -> T {
        self.0.filter(|raw| raw.get().starts_with('{')).and_then(json::parse).unwrap_or_default()
    }

    pub fn is_set(self) -> bool {
        self.0.is_some()
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0.or(other.0))
    }

    pub fn text(self) -> Text<'a> {
        self.get().unwrap_or_default()
    }

    /// Never an empty one.
    pub fn string(self) -> Option<String> {
        self.get().filter(|text: &String| !text.is_empty())
    }

    pub fn number(self) -> Option<i64> {
        self.0?.get().trim_matches('"').parse().ok()
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        self.get::<Vec<Self>>().into_iter().flatten()
    }

    pub fn strings(self) -> String {
        self.0.map(json::strings).unwrap_or_default()
    }

    pub fn texts(self) -> Vec<Text<'a>> {
        self.get::<Content<'a>>().unwrap_or_default().into_texts().collect()
    }
}

/// A message or a result: one string, or a list of blocks.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct Content<'a>(#[serde(borrow)] Many<TextOr<'a, Block<'a>>>);

/// Images and ciphertext have no `text`, and are passed over.
#[derive(Deserialize)]
struct Block<'a> {
    #[serde(borrow, default)]
    text: Maybe<Text<'a>>,
}

impl<'a> Content<'a> {
    pub fn into_texts(self) -> impl Iterator<Item = Text<'a>> {
        self.0.0.into_iter().filter_map(|part| match part {
            TextOr::Text(text) => Some(text),
            TextOr::Block(block) => block.text.0,
        })
    }
}

/// Declares a struct of optional fields. One with no type is a [`Field`].
macro_rules! fields {
    (@type) => { $crate::agents::codex::record::Field<'a> };
    (@type $type:ty) => { $type };
    ($(#[$meta:meta])* $visibility:vis struct $name:ident { $($field:ident $(: $type:ty)?),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Default, serde::Deserialize)]
        #[serde(default, bound(deserialize = "'de: 'a"))]
        $visibility struct $name<'a> {
            $(pub $field: fields!(@type $($type)?),)*
        }
    };
}
pub(super) use fields;

pub struct Record<'a> {
    /// RFC 3339, unless it is damaged.
    pub time: &'a str,
    pub ordinal: Option<i64>,
    pub kind: &'a str,
    /// The payload's own `type`.
    pub subkind: &'a str,
    /// Begins with the payload, and may run on to the end of the line.
    pub payload: &'a str,
}

impl<'a> Record<'a> {
    pub fn parse(line: &'a str) -> serde_json::Result<Self> {
        Self::as_codex_writes_it(line).map_or_else(|| Self::in_any_form(line), Ok)
    }

    pub fn payload<T: Deserialize<'a>>(&self) -> serde_json::Result<T> {
        leading_value(self.payload)
    }

    /// The payload with a command's output taken out. Finding its end is much quicker than parsing up to there.
    pub fn payload_without_output(&self) -> Cow<'a, str> {
        const KEY: &str = r#""aggregated_output":""#;
        static FINDERS: LazyLock<[Finder<'static>; 2]> = LazyLock::new(|| [KEY, r#"",""#].map(Finder::new));
        let shortened = || {
            let [key, next_field] = &*FINDERS;
            let (head, output) = self.payload.split_at(key.find(self.payload.as_bytes())? + KEY.len());
            let tail = &output[next_field.find(output.as_bytes())?..];
            tail.starts_with(r#"","exit_code":"#).then(|| [head, tail].concat())
        };
        shortened().map_or(Cow::Borrowed(self.payload), Cow::Owned)
    }

    /// The payload's `call_id`, which Codex writes ahead of a tool's output.
    pub fn leading_call_id(&self) -> Option<&'a str> {
        const KEY: &str = r#""call_id":""#;
        static FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(KEY));
        Some(self.payload[FINDER.find(self.payload.as_bytes())? + KEY.len()..].split_once('"')?.0)
    }

    fn as_codex_writes_it(line: &'a str) -> Option<Self> {
        static NEXT_RECORD: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(RECORD_START));
        let (time, rest) = line.strip_prefix(RECORD_START)?.split_once('"')?;
        let (ordinal, rest) = match rest.strip_prefix(r#","ordinal":"#) {
            Some(number) => number.split_once(',').map(|(ordinal, rest)| (ordinal.parse().ok(), rest))?,
            None => (None, rest.strip_prefix(',')?),
        };
        let (kind, rest) = rest.strip_prefix(r#""type":""#)?.split_once('"')?;
        let payload = rest.strip_prefix(r#","payload":"#)?;
        let subkind = match kind {
            "event_msg" | "response_item" => payload.strip_prefix(r#"{"type":""#)?.split_once('"')?.0,
            _ => "",
        };
        // A torn line must be noticed, because the next record may have been appended to it.
        let is_whole = line.ends_with('}') && NEXT_RECORD.find(&line.as_bytes()[1..]).is_none();
        is_whole.then_some(Self { time, ordinal, kind, subkind, payload })
    }

    fn in_any_form(line: &'a str) -> serde_json::Result<Self> {
        fields!(struct Envelope { timestamp, ordinal, r#type, payload, id, record_type });
        let Envelope { timestamp, ordinal, r#type, payload, id, record_type } = serde_json::from_str(line)?;
        let name = |field: Field<'a>| field.get().unwrap_or_default();
        let (kind, subkind, payload) = match payload.0 {
            Some(raw) => (name(r#type), name(payload.object::<Envelope<'a>>().r#type), raw.get()),
            // The first rollouts had no envelope: a bare header, bare items, and markers of state.
            None if r#type.is_set() => ("response_item", name(r#type), line),
            None if id.is_set() && timestamp.is_set() => ("session_meta", BARE, line),
            None if record_type.is_set() => ("world_state", "", line),
            None => ("", "", line),
        };
        Ok(Self { time: name(timestamp), ordinal: ordinal.number(), kind, subkind, payload })
    }
}

pub fn leading_value<'a, T: Deserialize<'a>>(json: &'a str) -> serde_json::Result<T> {
    T::deserialize(&mut serde_json::Deserializer::from_str(json))
}
