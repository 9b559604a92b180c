//! A session as one file to read and to send.

use crate::listing::Listed;
use crate::privacy::Cleared;
use crate::read::stable_hash::compute_stable_hash;
use crate::roots::Roots;
use crate::session::{Step, ToolCall, Turn};
use crate::text::{abridged, counted, one_line, safe};
use crate::topics::Topic;

mod file;
mod html;
mod markdown;
#[cfg(test)]
mod tests;

/// Of a tool's input, and of its output.
const TOOL_CHARACTERS: usize = 10_000;
const HEADLINE_CHARACTERS: usize = 140;
/// A link of any other kind could run a script or open a local file.
const LINK_SCHEMES: [&str; 3] = ["https://", "http://", "mailto:"];
const OPENING: &str = "Before the first prompt";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Markdown,
    Html,
}

impl Format {
    fn extension(self) -> &'static str {
        match self {
            Self::Markdown => "md",
            Self::Html => "html",
        }
    }
}

/// What both formats show.
pub(crate) struct Page<'a> {
    pub listed: &'a Listed,
    pub agent: &'a str,
    pub session: &'a Cleared,
    pub topics: &'a [Topic],
    pub roots: &'a Roots,
}

/// A tool call, folded behind its headline.
struct Fold {
    headline: String,
    /// Its input and its output, where it has them.
    texts: Vec<String>,
}

impl Page<'_> {
    fn render(&self, format: Format) -> String {
        match format {
            Format::Markdown => markdown::page(self),
            Format::Html => html::page(self),
        }
    }

    /// A comment by which a later export knows the file for this session's own.
    fn mark(&self) -> String {
        format!("<!-- rethread export {:016x} -->", compute_stable_hash((self.listed.agent, &self.listed.full_id)))
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let Self { listed, session, roots, .. } = self;
        let dir = listed.dir.as_ref().map(|dir| roots.abbreviated(dir).display().to_string());
        let facts = [
            ("Agent", self.agent.to_owned()),
            ("Directory", dir.unwrap_or_default()),
            ("Updated", time(listed.updated_at)),
            ("Length", counted(session.transcript.turns.len(), "turn")),
            ("Tags", listed.tags.join(", ")),
            ("Id", listed.full_id.clone()),
        ];
        facts.into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }

    /// A single topic would only repeat the title.
    fn contents(&self) -> &[Topic] {
        if self.topics.len() > 1 { self.topics } else { &[] }
    }

    fn opening(&self) -> Option<&[Step]> {
        Some(&self.session.transcript.opening[..]).filter(|steps| !steps.is_empty())
    }

    fn turns(&self) -> impl Iterator<Item = (usize, &Turn)> {
        (1..).zip(&self.session.transcript.turns)
    }

    fn fold(&self, call: &ToolCall) -> Fold {
        let whole = self.session.headline(call, self.roots);
        let headline = one_line(&whole, HEADLINE_CHARACTERS);
        let input =
            call.command.as_ref().map_or(&call.input[..], |command| if headline == whole { "" } else { command });
        let texts = [input, &call.output].into_iter().filter(|text| !text.trim().is_empty());
        let shown = |text: &str| safe::text(&abridged(text.trim_end(), TOOL_CHARACTERS)).into_owned();
        Fold { headline, texts: texts.map(shown).collect() }
    }
}

fn time(at: jiff::Timestamp) -> String {
    at.strftime("%F %R UTC").to_string()
}

fn is_harmless_link(address: &str) -> bool {
    LINK_SCHEMES
        .iter()
        .any(|scheme| address.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)))
}

/// Text for HTML, also within an attribute.
fn escaped(text: &str) -> String {
    let mut html = String::with_capacity(text.len());
    // Writing to a string cannot fail.
    _ = pulldown_cmark_escape::escape_html(&mut html, &safe::text(text));
    html
}

fn parser(markdown: &str) -> pulldown_cmark::Parser<'_> {
    use pulldown_cmark::Options;
    pulldown_cmark::Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
}
