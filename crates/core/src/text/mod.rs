//! Text as search sees it. The index, the query and the highlighter all go through here, so they agree.

pub mod fold;
pub mod literal;
pub mod safe;
pub mod stop_words;
pub mod terms;

/// The text on one line, cut to at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars()));
    let mut line: Vec<char> = words.skip(1).take(limit + 1).collect();
    if line.len() > limit {
        line.splice(limit.saturating_sub(1).., ['…']);
    }
    line.into_iter().collect()
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Keeps the start, which says what it is about, and the end, which says what came of it.
pub fn abridged(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let offsets = || text.char_indices().map(|(at, _)| at);
    match (offsets().nth(limit), offsets().nth(limit / 2), offsets().nth_back(limit / 2)) {
        (Some(_), Some(head), Some(tail)) => format!("{} […] {}", &text[..head], &text[tail..]),
        _ => text.to_owned(),
    }
}

/// As in "1 call" and "2 calls".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The length of the colour code, such as `ESC [ 3 1 m`, that these bytes start with. Pasted logs are full of them.
pub fn colour_code_length(bytes: &[u8]) -> Option<usize> {
    let parameters = bytes.strip_prefix(b"\x1b[")?;
    let end = parameters.iter().position(|byte| !byte.is_ascii_digit() && *byte != b';')?;
    matches!(parameters[end], b'm' | b'K').then_some(end + 3)
}

/// In one run. A fence in Markdown must be longer.
pub(crate) fn most_backticks(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_joins_and_cuts() {
        assert_eq!(one_line("\n a\tb\n", 3), "a b");
        assert_eq!(one_line("数据库连接", 3), "数据…");
    }
}
