//! Changing a few fields of a large JSON document. All its other bytes stay as they are.

use std::ops::Range;

use foldhash::HashMap;
use serde_json::Value;
use serde_json::value::RawValue;

use super::merge::json_like;

type Object<'a> = HashMap<String, &'a RawValue>;

pub struct Fields<'a> {
    content: &'a [u8],
    root: Object<'a>,
    /// The inner ones, by where they start in the content.
    objects: HashMap<usize, Object<'a>>,
    edits: Vec<(Range<usize>, String)>,
}

impl<'a> Fields<'a> {
    /// It must be an object.
    pub fn of(content: &'a [u8]) -> serde_json::Result<Self> {
        let root = serde_json::from_slice(content)?;
        Ok(Self { content, root, objects: HashMap::default(), edits: Vec::new() })
    }

    /// As it was before any edit.
    pub fn get(&mut self, path: &[&str]) -> Option<Value> {
        serde_json::from_str(self.raw(path)?.get()).ok()
    }

    /// Does nothing if there is no such field. No two edits may overlap.
    pub fn edit(&mut self, path: &[&str], change: impl FnOnce(&mut Value)) {
        let Some((raw, old)) = self.raw(path).zip(self.get(path)) else { return };
        let mut new = old.clone();
        change(&mut new);
        if new != old {
            let (start, last_line) = (self.start_of(raw), raw.get().lines().last().unwrap_or_default());
            let indent = &last_line[..last_line.len() - last_line.trim_start().len()];
            let text =
                String::from_utf8_lossy(&json_like(raw.get().as_bytes(), &new)).replace('\n', &format!("\n{indent}"));
            self.edits.push((start..start + raw.get().len(), text));
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
        let mut content = self.content.to_vec();
        self.edits.into_iter().for_each(|(range, text)| drop(content.splice(range, text.into_bytes())));
        content
    }

    fn raw(&mut self, path: &[&str]) -> Option<&'a RawValue> {
        let (first, rest) = path.split_first()?;
        rest.iter().try_fold(*self.root.get(*first)?, |outer, name| {
            let fields = self.objects.entry(self.start_of(outer));
            fields.or_insert_with(|| serde_json::from_str(outer.get()).unwrap_or_default()).get(*name).copied()
        })
    }

    fn start_of(&self, raw: &RawValue) -> usize {
        raw.get().as_ptr().addr() - self.content.as_ptr().addr()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_edited_fields_change() {
        let document = |dir: &str| {
            format!(
                "{{\"cwd\" : \"{dir}\", \"n\": 1.50,\n  \"a\": {{\"b\": [\n    \"{dir}\"\n  ]}}, \"b\": \"/old\"}}\r\n"
            )
        };
        let old = document("/old");
        let mut fields = Fields::of(old.as_bytes()).unwrap();
        fields.edit(&["cwd"], |cwd| *cwd = "/newer".into());
        fields.edit(&["a", "b"], |list| list[0] = "/newer".into());
        fields.edit(&["n"], |_| {});
        fields.edit(&["cwd", "absent"], |value| *value = Value::Null);
        assert_eq!(String::from_utf8(fields.finish()).unwrap(), document("/newer"));
    }
}
