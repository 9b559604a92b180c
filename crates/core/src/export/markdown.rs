//! Markdown that reads well as it is, and in which a viewer finds no script, no image and no link but to the web.

use std::collections::BTreeMap;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, LinkType, Tag};

use super::{Fold, OPENING, Page, escaped, is_harmless_link, parser};
use crate::session::Step;
use crate::text::safe;

/// Escaping can bare other markup, such as a link within HTML. What is still not tame after these becomes code.
const ESCAPING_ROUNDS: usize = 4;

pub fn page(page: &Page<'_>) -> String {
    let mut blocks = vec![format!("# {}", inline(&page.listed.name)), page.mark()];
    blocks.push(list(page.facts().iter().map(|(label, value)| format!("{label}: {}", inline(value)))));
    if !page.contents().is_empty() {
        let entries = page.contents().iter().map(|topic| {
            format!(
                "[{}](#turn-{}) ({}): {}",
                inline(&topic.title),
                topic.turns[0],
                topic.extent(),
                inline(&topic.summary)
            )
        });
        blocks.extend(["## Topics".to_owned(), list(entries)]);
    }
    if let Some(opening) = page.opening() {
        blocks.push(format!("## {OPENING}"));
        blocks.extend(opening.iter().map(|step| block(page, step)));
    }
    for (number, turn) in page.turns() {
        blocks.extend([format!("## Turn {number}"), prompt(&turn.prompt)]);
        blocks.extend(turn.steps.iter().map(|step| block(page, step)));
    }
    blocks.join("\n\n") + "\n"
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.map(|item| format!("- {item}")).collect::<Vec<_>>().join("\n")
}

fn block(page: &Page<'_>, step: &Step) -> String {
    match step {
        Step::Text(text) => reply(text),
        Step::Tool(call) => {
            let Fold { headline, texts } = page.fold(call);
            let texts: String = texts.iter().map(|text| format!("\n{}\n", fenced(text))).collect();
            format!("<details><summary><code>{}</code></summary>\n{texts}</details>", escaped(&headline))
        }
    }
}

/// One line of plain text.
fn inline(text: &str) -> String {
    let mut plain = String::new();
    for character in safe::line(text).chars() {
        match character {
            '<' => plain += "&lt;",
            '\\' | '[' | ']' | '*' | '`' => plain.extend(['\\', character]),
            '#' if plain.ends_with('&') => plain += "\\#",
            _ => plain.push(character),
        }
    }
    plain
}

pub(super) fn prompt(text: &str) -> String {
    let quoted = |text: &str| text.lines().map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n");
    let text = safe::text(text);
    // It is quoted first, because that shifts the tab stops, which decide what is code.
    tamed(quoted(text.trim_matches('\n'))).unwrap_or_else(|| quoted(&fenced(&text)))
}

pub(super) fn reply(text: &str) -> String {
    let text = safe::text(text);
    // An indented start would belong to the list that the text before may end in. An empty comment ends that.
    let break_off = if text.trim_start_matches('\n').starts_with([' ', '\t']) { "<!-- -->\n\n" } else { "" };
    tamed(text.trim_end().to_owned()).map_or_else(|| fenced(&text), |tame| format!("{break_off}{tame}"))
}

fn fenced(text: &str) -> String {
    let fence = "`".repeat(crate::text::most_backticks(text).max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}

fn tamed(mut markdown: String) -> Option<String> {
    for _ in 0..ESCAPING_ROUNDS {
        let escapes = escapes(&markdown);
        if escapes.is_empty() {
            return Some(replaced(&markdown, &headings_below_turns(&markdown)) + &closing_fence(&markdown));
        }
        markdown = replaced(&markdown, &escapes);
    }
    None
}

/// Positions of ASCII characters, each with what takes its place.
type Replacements = BTreeMap<usize, &'static str>;

fn replaced(text: &str, replacements: &Replacements) -> String {
    let (mut result, mut from) = (String::with_capacity(text.len()), 0);
    for (&at, with) in replacements {
        result.extend([&text[from..at], with]);
        from = at + 1;
    }
    result + &text[from..]
}

fn escapes(markdown: &str) -> Replacements {
    let mut escapes = Replacements::new();
    let mut first =
        |from: usize, sign: char, with| escapes.extend(markdown[from..].find(sign).map(|at| (from + at, with)));
    let events = parser(markdown).into_offset_iter();
    // A definition would also give its address to a link or an image in another turn.
    events.reference_definitions().iter().for_each(|(_, definition)| first(definition.span.start, '[', "\\["));
    for (event, span) in events {
        match event {
            Event::Html(_) | Event::InlineHtml(_) => {
                markdown[span.clone()].match_indices('<').for_each(|(at, _)| first(span.start + at, '<', "&lt;"));
            }
            Event::Start(Tag::Image { .. }) => first(span.start, '!', "\\!"),
            Event::Start(Tag::Link { link_type, dest_url, .. }) if !is_harmless_link(&dest_url) => match link_type {
                LinkType::Email => {}
                LinkType::Autolink => first(span.start, '<', "&lt;"),
                _ => first(span.start, '[', "\\["),
            },
            Event::Text(text) if safe::text(&text) != *text => first(span.start, '&', "&amp;"),
            _ => {}
        }
    }
    escapes
}

fn headings_below_turns(markdown: &str) -> Replacements {
    let events = parser(markdown).into_offset_iter().filter(|(event, span)| {
        let source = &markdown[span.clone()];
        matches!(event, Event::Start(Tag::Heading { level, .. }) if *level <= HeadingLevel::H4)
            && source.starts_with('#')
            && source.lines().count() == 1
    });
    events.map(|(_, span)| (span.start, "###")).collect()
}

/// A reply that was cut off within code would swallow the turns after it.
fn closing_fence(markdown: &str) -> String {
    let followed = format!("{markdown}\n\nnext");
    let open = parser(&followed).into_offset_iter().find(|(event, span)| {
        matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))) && span.end == followed.len()
    });
    let fence = |start: usize| {
        let code = followed[start..].trim_start().as_bytes();
        format!("\n{}", code.iter().take_while(|&&sign| sign == code[0]).map(|&sign| sign as char).collect::<String>())
    };
    open.map(|(_, span)| fence(span.start)).unwrap_or_default()
}
