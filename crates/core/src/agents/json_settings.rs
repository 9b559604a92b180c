//! Reading and editing an agent's JSON settings file without changing its formatting or comments.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::{Map, Value};

use crate::change::{ChangeError, Result};
use crate::read::files;

/// The JSON dialect that a client accepts in a settings file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JsonDialect {
    Strict,
    Comments,
    CommentsAndTrailingCommas,
}

/// A parsed settings file. Edits leave all other bytes unchanged.
pub struct JsonSettings<'a> {
    path: &'a Path,
    root: CstRootNode,
}

impl<'a> JsonSettings<'a> {
    /// Parses `content`, which was read from `path`. An empty file has no settings.
    ///
    /// Fails if `content` is not a UTF-8 JSON object in `dialect`. The error never quotes the file, which may hold keys.
    pub fn parse(path: &'a Path, content: &[u8], dialect: JsonDialect) -> Result<Self> {
        let text = str::from_utf8(content).map_err(|_| ChangeError::failed(path, "it is not valid UTF-8"))?;
        let options = ParseOptions {
            allow_comments: dialect != JsonDialect::Strict,
            allow_trailing_commas: dialect == JsonDialect::CommentsAndTrailingCommas,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        let root = CstRootNode::parse(text, &options).map_err(|error| {
            let (line, column) = (error.line_display(), error.column_display());
            ChangeError::failed(path, format!("invalid JSON at line {line}, column {column}"))
        })?;
        if root.value().is_some() && root.object_value().is_none() {
            return Err(ChangeError::failed(path, "it is not a JSON object"));
        }
        Ok(Self { path, root })
    }

    /// Returns the whole document, or `None` for a file that has no value.
    pub fn to_value(&self) -> Option<Value> {
        self.root.to_serde_value()
    }

    /// Returns the value at the nested `key`, or null if there is none.
    pub fn get_value(&self, key: &[&str]) -> Value {
        self.find_property(key).and_then(|property| property.value()?.to_serde_value()).unwrap_or_default()
    }

    /// Returns whether the nested `key` is present.
    pub fn contains_key(&self, key: &[&str]) -> bool {
        self.find_property(key).is_some()
    }

    /// Sets the nested `key` to `value`, creating missing parent objects. Fails if a parent is not an object.
    pub fn set_value(&self, key: &[&str], value: &Value) -> Result<()> {
        let Some((name, parent_names)) = key.split_last() else { return Ok(()) };
        let mut object = self.root.object_value_or_set();
        for parent_name in parent_names {
            let parent = find_last_property(&object, parent_name)
                .unwrap_or_else(|| object.append(parent_name, CstInputValue::Object(Vec::new())));
            object = parent
                .object_value()
                .ok_or_else(|| ChangeError::failed(self.path, format!("\"{parent_name}\" is not a JSON object")))?;
        }
        match find_last_property(&object, name) {
            Some(property) => property.set_value(convert_value(value)),
            None => _ = object.append(name, convert_value(value)),
        }
        Ok(())
    }

    /// Edits the document so that it has exactly `fields`. Properties that already match are left untouched.
    pub fn set_fields(&self, fields: &Map<String, Value>) {
        update_object(&self.root.object_value_or_set(), fields);
    }

    /// Returns the file's content, with the edits.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.root.to_string().into_bytes()
    }

    fn find_property(&self, key: &[&str]) -> Option<CstObjectProp> {
        let (name, parent_names) = key.split_last()?;
        let mut object = self.root.object_value()?;
        for parent_name in parent_names {
            object = find_last_property(&object, parent_name)?.object_value()?;
        }
        find_last_property(&object, name)
    }
}

/// Reads the value at the nested `key` of the file at `path`. It is null if the file is missing or does not parse.
pub fn read_setting(path: &Path, key: &[&str], dialect: JsonDialect) -> Value {
    let Ok(content) = files::read(path) else { return Value::Null };
    JsonSettings::parse(path, &content, dialect).map(|settings| settings.get_value(key)).unwrap_or_default()
}

/// Finds the last property named `name`, which is the one that the clients' parsers use if there are duplicates.
fn find_last_property(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|property| property.decoded_name().as_deref() == Some(name))
}

fn update_object(object: &CstObject, fields: &Map<String, Value>) {
    for property in object.properties() {
        if property.decoded_name().is_some_and(|name| !fields.contains_key(&name)) {
            property.remove();
        }
    }
    for (name, value) in fields {
        let Some(property) = find_last_property(object, name) else {
            object.append(name, convert_value(value));
            continue;
        };
        if property.value().and_then(|node| node.to_serde_value()).as_ref() == Some(value) {
            continue;
        }
        match (property.object_value(), value) {
            (Some(inner_object), Value::Object(inner_fields)) => update_object(&inner_object, inner_fields),
            _ => property.set_value(convert_value(value)),
        }
    }
}

fn convert_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(convert_value).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(name, value)| (name.clone(), convert_value(value))).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set_flag(content: &str) -> Result<String> {
        let settings = JsonSettings::parse(Path::new("settings.json"), content.as_bytes(), JsonDialect::Comments)?;
        settings.set_value(&["a", "b"], &false.into())?;
        assert_eq!(settings.get_value(&["a", "b"]), false);
        Ok(String::from_utf8(settings.to_bytes()).unwrap())
    }

    #[test]
    fn an_edit_preserves_formatting() {
        let cases = [
            ("", "{\n  \"a\": {\n    \"b\": false\n  }\n}\n"),
            (r#"{"a":{"b":true},"n":1.50}"#, r#"{"a":{"b":false},"n":1.50}"#),
            (r#"{"a":{"b":1},"a":{"b":2}}"#, r#"{"a":{"b":1},"a":{"b":false}}"#),
            (
                "\u{feff}{\r\n\t\"z\": \"a://b\" // note\r\n}",
                "\u{feff}{\r\n\t\"z\": \"a://b\", // note\r\n\t\"a\": {\r\n\t\t\"b\": false\r\n\t}\r\n}",
            ),
        ];
        for (content, expected) in cases {
            assert_eq!(set_flag(content).unwrap(), expected);
        }
    }

    #[test]
    fn invalid_content_is_an_error_that_does_not_quote_it() {
        for content in ["{\"key\": hunter2", "[\"hunter2\"]", "{\"a\": \"hunter2\"}", "{\"hunter2\": 1,}"] {
            let message = set_flag(content).unwrap_err().to_string();
            assert!(message.contains("settings.json") && !message.contains("hunter2"), "{message}");
        }
    }
}
