//! One page that needs nothing else. It has no script, and loads nothing.

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, LinkType, Tag, TagEnd};

use super::{Fold, OPENING, Page, escaped, is_harmless_link, parser, time};
use crate::session::{Step, tool_calls};
use crate::text::{counted, safe};
use crate::topics::Topic;

const STYLE: &str = include_str!("page.css");
/// A second lock, should anything ever slip through as markup.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";
/// More calls in a row than this share one fold.
const MOST_LISTED_CALLS: usize = 3;

pub fn page(page: &Page<'_>) -> String {
    let title = escaped(&page.listed.name);
    let fact = |(label, value): (&str, String)| format!("<div><dt>{label}</dt><dd>{}</dd></div>\n", escaped(&value));
    let mut html = format!(
        "<!doctype html>\n{}\n<html>\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta name=\"referrer\" content=\"no-referrer\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n\
         <header>\n<h1 dir=\"auto\">{title}</h1>\n<dl>\n{}</dl>\n</header>\n",
        page.mark(),
        page.facts().into_iter().map(fact).collect::<String>(),
    );
    if !page.contents().is_empty() {
        let entries: String = page.contents().iter().map(entry).collect();
        html += &format!("<nav>\n<h2>Topics</h2>\n<ul>\n{entries}</ul>\n</nav>\n");
    }
    html += "<main>\n";
    if let Some(opening) = page.opening() {
        html += &format!("<section>\n<h2>{OPENING}</h2>\n{}</section>\n", steps(page, opening));
    }
    for (number, turn) in page.turns() {
        let at = turn.at.map(|at| format!(" <time>{}</time>", time(at))).unwrap_or_default();
        html += &format!(
            "<section id=\"turn-{number}\">\n<h2><a href=\"#turn-{number}\">Turn {number}</a>{at}</h2>\n\
             <div class=\"prompt\" dir=\"auto\">{}</div>\n{}</section>\n",
            escaped(turn.prompt.trim_matches('\n')),
            steps(page, &turn.steps),
        );
    }
    html + "</main>\n</body>\n</html>\n"
}

fn entry(topic: &Topic) -> String {
    format!(
        "<li><a href=\"#turn-{}\">{}</a> <small>{}</small><br><span>{}</span></li>\n",
        topic.turns[0],
        escaped(&topic.title),
        topic.extent(),
        escaped(&topic.summary),
    )
}

fn steps(page: &Page<'_>, steps: &[Step]) -> String {
    let runs = steps.chunk_by(|one, next| matches!((one, next), (Step::Tool(_), Step::Tool(_))));
    let run = |run: &[Step]| {
        let calls: String = tool_calls(run).map(|call| fold(&page.fold(call), call.failed)).collect();
        match run {
            [Step::Text(text)] => format!("<div class=\"reply\" dir=\"auto\">\n{}</div>\n", reply(text)),
            _ if run.len() <= MOST_LISTED_CALLS => calls,
            _ => format!(
                "<details class=\"calls\"><summary>{}</summary>\n{calls}</details>\n",
                counted(run.len(), "tool call")
            ),
        }
    };
    runs.map(run).collect()
}

fn fold(Fold { headline, texts }: &Fold, failed: bool) -> String {
    let (class, headline) = (if failed { "call failed" } else { "call" }, escaped(headline));
    if texts.is_empty() {
        return format!("<div class=\"{class}\">{headline}</div>\n");
    }
    let texts: String = texts.iter().map(|text| format!("<pre>{}</pre>", escaped(text))).collect();
    format!("<details class=\"{class}\"><summary>{headline}</summary>{texts}</details>\n")
}

/// Raw HTML is shown as text, an image becomes a link, and a link that is not to the web shows its address instead.
pub(super) fn reply(markdown: &str) -> String {
    let markdown = safe::text(markdown);
    let mut link_ends = Vec::new();
    let events = parser(&markdown).map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
        Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
            let (start, end) = match link_type {
                _ if is_harmless_link(&dest_url) => (format!("<a href=\"{}\">", escaped(&dest_url)), "</a>".to_owned()),
                LinkType::Autolink | LinkType::Email => Default::default(),
                _ => (String::new(), format!(" <small>({})</small>", escaped(&dest_url))),
            };
            link_ends.push(end);
            Event::InlineHtml(start.into())
        }
        Event::End(TagEnd::Link | TagEnd::Image) => Event::InlineHtml(link_ends.pop().unwrap_or_default().into()),
        Event::Start(Tag::Heading { level, id, classes, attrs }) => {
            Event::Start(Tag::Heading { level: below_turns(level), id, classes, attrs })
        }
        Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(below_turns(level))),
        Event::SoftBreak => Event::HardBreak,
        other => other,
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    // An entity can spell a character that was filtered out before.
    safe::text(&html).into_owned()
}

fn below_turns(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
}
