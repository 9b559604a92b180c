//! The prose of a prompt or a reply, without its Markdown and its code.

use std::sync::LazyLock;

use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;

use crate::text::one_line;

static MARKUP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:[#>*+•-]+\s+|\d+[.)]\s+|\[[ xX]\]\s+)+|\*\*|`|\[([^\]]+)\]\([^)]*\)"));

pub fn pattern(constant: &str) -> Regex {
    Regex::new(constant).expect("the pattern is a constant")
}

/// Each on one line.
pub fn sentences(text: &str) -> Vec<String> {
    let mut is_code = false;
    let prose = text.lines().map(str::trim).filter(|line| {
        let is_fence = line.starts_with("```") || line.starts_with("~~~");
        is_code ^= is_fence;
        !(is_code || is_fence || line.starts_with('|'))
    });
    let of_line = |line| -> Vec<_> {
        MARKUP.replace_all(line, "$1").unicode_sentences().map(|sentence| one_line(sentence, sentence.len())).collect()
    };
    prose.flat_map(of_line).collect()
}

/// On one line of at most `limit` characters, cut between words where there are any.
pub fn shortened(text: &str, limit: usize) -> String {
    let line = one_line(text, limit);
    match line.strip_suffix('…').and_then(|cut| cut.rsplit_once(' ')) {
        Some((words, _)) if words.len() > line.len() / 2 => format!("{}…", words.trim_end_matches([',', ';', ':'])),
        _ => line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_code_are_left_out() {
        let text =
            "## Plan\n- **Edit** `main.rs`. See [the docs](https://example.com).\n```\nlet x = 1;\n```\n好。再见。";
        assert_eq!(sentences(text), ["Plan", "Edit main.rs.", "See the docs.", "好。", "再见。"]);
    }

    #[test]
    fn a_cut_falls_between_words() {
        assert_eq!(shortened("the orders table, migrated", 22), "the orders table…");
        assert_eq!(shortened("数据库连接失败", 4), "数据库…");
    }
}
