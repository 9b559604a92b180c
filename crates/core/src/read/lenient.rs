//! Fields that may hold any type of value, decoded in one pass. A surprise costs the field and not its record.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor,
};

use super::json::Text;

/// A string, a flag or an object; `None` when the value is not a `T`.
#[derive(Debug)]
pub struct Maybe<T>(pub Option<T>);

/// The items of an array that are a `T`. A lone item counts as an array of one.
#[derive(Debug)]
pub struct Many<T>(pub Vec<T>);

/// Content as models' APIs have it: bare text, or a block.
#[derive(Debug)]
pub enum TextOr<'a, T> {
    Text(Text<'a>),
    Block(T),
}

impl<T> Default for Maybe<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for Maybe<T> {
    type Target = Option<T>;

    fn deref(&self) -> &Option<T> {
        &self.0
    }
}

impl<T> Many<TextOr<'_, T>> {
    pub fn blocks(&self) -> impl Iterator<Item = &T> {
        self.0.iter().filter_map(|part| match part {
            TextOr::Text(_) => None,
            TextOr::Block(block) => Some(block),
        })
    }
}

impl Maybe<bool> {
    pub fn is_true(&self) -> bool {
        self.0 == Some(true)
    }
}

impl Maybe<Text<'_>> {
    /// Empty when there is no string.
    pub fn as_str(&self) -> &str {
        self.as_deref().unwrap_or_default()
    }

    /// `None` also when the string is blank.
    pub fn filled(&self) -> Option<&str> {
        self.as_deref().filter(|text| !text.trim().is_empty())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Maybe<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Anything(PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Many<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Anything(PhantomData))
    }
}

/// What [`Anything`] fills.
trait Holder<'de>: Default {
    type Item: Deserialize<'de>;

    fn hold(&mut self, item: Self::Item);

    fn of<E>(item: Result<Self::Item, E>) -> Self {
        let mut holder = Self::default();
        if let Ok(item) = item {
            holder.hold(item);
        }
        holder
    }

    fn of_array<A: SeqAccess<'de>>(items: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| Self::default())
    }
}

impl<'de, T: Deserialize<'de>> Holder<'de> for Maybe<T> {
    type Item = T;

    fn hold(&mut self, item: T) {
        self.0 = Some(item);
    }
}

impl<'de, T: Deserialize<'de>> Holder<'de> for Many<T> {
    type Item = T;

    fn hold(&mut self, item: T) {
        self.0.push(item);
    }

    fn of_array<A: SeqAccess<'de>>(mut items: A) -> Result<Self, A::Error> {
        let mut all = Vec::new();
        while let Some(Maybe(item)) = items.next_element()? {
            all.extend(item);
        }
        Ok(Self(all))
    }
}

struct Anything<H>(PhantomData<H>);

impl<'de, H: Holder<'de>> Visitor<'de> for Anything<H> {
    type Value = H;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any value")
    }

    fn visit_unit<E: Error>(self) -> Result<H, E> {
        Ok(H::default())
    }

    fn visit_bool<E: Error>(self, flag: bool) -> Result<H, E> {
        Ok(H::of::<E>(Deserialize::deserialize(flag.into_deserializer())))
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<H, E> {
        Ok(H::default())
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<H, E> {
        Ok(H::default())
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<H, E> {
        Ok(H::default())
    }

    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<H, E> {
        Ok(H::of::<E>(Deserialize::deserialize(BorrowedStrDeserializer::new(text))))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<H, E> {
        Ok(H::of::<E>(Deserialize::deserialize(text.into_deserializer())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<H, A::Error> {
        H::of_array(items)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<H, A::Error> {
        let mut fields = Watched { fields, started: false };
        match Deserialize::deserialize(MapAccessDeserializer::new(&mut fields)) {
            Err(_) if !fields.started => IgnoredAny.visit_map(fields).map(|_| H::default()),
            item => item.map(|item| H::of::<A::Error>(Ok(item))),
        }
    }
}

/// Tells an item that wants no object, which fails at once, from an object that is broken inside.
struct Watched<A> {
    fields: A,
    started: bool,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Watched<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        self.started = true;
        self.fields.next_key_seed(seed)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.fields.next_value_seed(seed)
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for TextOr<'a, T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Either<'a, T>(PhantomData<TextOr<'a, T>>);

        impl<'de: 'a, 'a, T: Deserialize<'de>> Visitor<'de> for Either<'a, T> {
            type Value = TextOr<'a, T>;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a string or an object")
            }

            fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<Self::Value, E> {
                Text::deserialize(BorrowedStrDeserializer::new(text)).map(TextOr::Text)
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
                Text::deserialize(text.into_deserializer()).map(TextOr::Text)
            }

            fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(fields)).map(TextOr::Block)
            }
        }

        input.deserialize_any(Either(PhantomData))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, serde::Deserialize)]
    #[serde(default, bound(deserialize = "'de: 'a"))]
    struct Record<'a> {
        name: Maybe<Text<'a>>,
        flag: Maybe<bool>,
        parts: Many<TextOr<'a, Record<'a>>>,
    }

    fn parse(json: &str) -> Record<'_> {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn a_value_of_another_type_costs_only_its_field() {
        for odd in ["null", "1", "-1", "1.5", "false", "[\"a\"]", "{\"a\":{}}"] {
            let json = format!(r#"{{"name":{odd},"flag":true}}"#);
            let record = parse(&json);
            assert_eq!((record.name.as_deref(), record.flag.is_true()), (None, true), "{odd}");
        }
    }

    #[test]
    fn content_is_a_string_a_block_or_an_array_of_both() {
        let texts = |json: &str| -> Vec<String> {
            let text = |part: TextOr<'_, Record<'_>>| match part {
                TextOr::Text(text) => text.into(),
                TextOr::Block(block) => block.name.as_str().to_owned(),
            };
            parse(json).parts.0.into_iter().map(text).collect()
        };
        assert_eq!(texts(r#"{"parts":"a\n"}"#), ["a\n"]);
        assert_eq!(texts(r#"{"parts":{"name":"a"}}"#), ["a"]);
        assert_eq!(texts(r#"{"parts":["a",7,null,[],{"name":"b"}]}"#), ["a", "b"]);
    }

    #[test]
    fn broken_json_is_still_an_error() {
        assert!(serde_json::from_str::<Record<'_>>(r#"{"parts":[{"name":"a\x"}]}"#).is_err());
    }
}
