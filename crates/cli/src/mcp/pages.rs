//! Answers in pages that fit an agent's context.

use std::num::NonZeroUsize;

use anyhow::{Result, bail};

/// About 6,000 tokens. Some clients cut or refuse an answer from 10,000 on.
const PAGE_BYTES: usize = 24_000;
/// Leaves room for a page's first and last lines.
const ANSWER_BYTES: usize = 30_000;

/// A text with a heading, such as a turn.
pub struct Part {
    pub heading: String,
    pub text: String,
}

/// Every page starts with `title`, and a part that runs over has its heading on each.
pub fn page(title: &str, parts: impl IntoIterator<Item = Part>, number: Option<NonZeroUsize>) -> Result<String> {
    let (wanted, mut count, mut used, mut shown) = (number.map_or(1, NonZeroUsize::get), 1, 0, String::new());
    for Part { heading, text } in parts {
        let (mut rest, mut suffix) = (text.trim(), "");
        while !rest.is_empty() {
            if used > 0
                && used + heading.len() + rest.len() > PAGE_BYTES
                && (used > PAGE_BYTES / 2 || !suffix.is_empty())
            {
                (count, used) = (count + 1, 0);
            }
            let (piece, after) = rest.split_at(fitting(rest, PAGE_BYTES - used));
            if count == wanted {
                shown += &format!("\n## {heading}{suffix}\n{}\n", piece.trim_end());
            }
            used += heading.len() + piece.len() + "\n## \n\n".len();
            (rest, suffix) = (after, " (continued)");
        }
    }
    if wanted > count {
        bail!("there is no page {wanted}: the last is {count}");
    }
    let footer = match count {
        1 => String::new(),
        _ if wanted == count => format!("\nPage {wanted} of {count}."),
        _ => format!("\nPage {wanted} of {count}. {}", next(wanted)),
    };
    Ok(format!("{title}\n{shown}{footer}"))
}

pub fn next(page: usize) -> String {
    format!("For more, call again with page: {}.", page + 1)
}

/// Up to a line's end, unless that would waste half of the room.
fn fitting(text: &str, room: usize) -> usize {
    let end = text.floor_char_boundary(room);
    text[..end].rfind('\n').filter(|&at| end < text.len() && at > room / 2).map_or(end, |at| at + 1)
}

/// For what has no pages, such as an error that repeats its argument.
pub fn cut(answer: &str) -> &str {
    &answer[..answer.floor_char_boundary(ANSWER_BYTES)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pages_hold_every_character_once_and_cite_their_turn() {
        let texts = ["é".repeat(40_000), "x\n".repeat(9_000), "q".into(), "字".repeat(8_000), "z".repeat(11_990)];
        let parts =
            || (1..).zip(&texts).map(|(turn, text)| Part { heading: format!("Turn {turn}"), text: text.clone() });
        let pages: Vec<_> = (1..).map_while(|number| page("T", parts(), NonZeroUsize::new(number)).ok()).collect();
        assert!(pages.iter().all(|page| cut(page) == page && page.starts_with("T\n\n## Turn ")));
        let counts = ["é", "x", "q", "字", "z"].map(|letter| pages.concat().matches(letter).count());
        assert_eq!(counts, [40_000, 9_000, 1, 8_000, 11_990]);
    }
}
