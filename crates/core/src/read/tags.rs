//! The XML-like tags in which clients wrap what they add to a message.

/// What lies between a tag's first opening and its last closing.
pub fn element<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.rsplit_once(&format!("</{tag}>"))?.0.trim())
}

/// Without these elements at either end. One within a line is something that the person is talking about.
pub fn trimmed<'a>(text: &'a str, tags: &[&str]) -> &'a str {
    let mut text = text.trim();
    while let Some(rest) = tags.iter().find_map(|tag| after_leading(text, tag).or_else(|| before_trailing(text, tag))) {
        text = rest.trim();
    }
    text
}

fn after_leading<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let inner = text.strip_prefix('<')?.strip_prefix(tag)?.strip_prefix(['>', ' '])?;
    Some(inner.split_once(&format!("</{tag}>"))?.1)
}

fn before_trailing<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let inner = text.strip_suffix('>')?.strip_suffix(tag)?.strip_suffix("</")?;
    Some(inner.rsplit_once(&format!("\n<{tag}>"))?.0)
}
