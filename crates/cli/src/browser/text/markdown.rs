//! An agent's Markdown, set for a terminal. Nothing that it says is dropped, so any word of it can be a match.

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;

use super::document::{Document, Look, Styled};
use crate::browser::theme;

/// A longer reply is a dump of something, and is shown as it is.
const MOST_BYTES: usize = 256 << 10;
/// Deeper lists and quotes are not indented further.
const DEEPEST: usize = 6;
/// A longer cell pushes the rest of its own row, and leaves the other rows narrow.
const WIDEST_COLUMN: usize = 32;

pub fn add(document: &mut Document, markdown: &str) {
    if markdown.len() > MOST_BYTES {
        return document.add(&Look::default(), markdown);
    }
    let mut setter = Setter {
        document,
        text: Styled::default(),
        styles: Vec::new(),
        margins: Vec::new(),
        numbers: Vec::new(),
        addresses: Vec::new(),
        table: Vec::new(),
    };
    Parser::new_ext(markdown, Options::ENABLE_TABLES).for_each(|event| setter.take(event));
    setter.end_block();
}

struct Setter<'a> {
    document: &'a mut Document,
    text: Styled,
    styles: Vec<Style>,
    /// One for each open list item, quote and code block.
    margins: Vec<Look>,
    /// For each open list, its next number.
    numbers: Vec<Option<u64>>,
    addresses: Vec<String>,
    table: Vec<Vec<Styled>>,
}

impl Setter<'_> {
    fn take(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text, theme::PLAIN),
            Event::Code(code) => self.write(&code, theme::CODE),
            Event::SoftBreak | Event::HardBreak => self.write("\n", theme::PLAIN),
            Event::Rule => {
                self.write("────────", theme::DIM);
                self.end_paragraph();
            }
            // The other events belong to extensions that are off.
            _ => {}
        }
    }

    fn write(&mut self, text: &str, style: Style) {
        self.text.push(text, self.styles.last().copied().unwrap_or_default().patch(style));
    }

    fn open(&mut self, tag: Tag<'_>) {
        let style = match tag {
            Tag::Heading { .. } | Tag::Strong | Tag::TableHead => theme::BOLD,
            Tag::Emphasis => Style::new().italic(),
            Tag::CodeBlock(_) => theme::CODE,
            _ => theme::PLAIN,
        };
        self.styles.push(self.styles.last().copied().unwrap_or_default().patch(style));
        match tag {
            Tag::CodeBlock(_) | Tag::BlockQuote(_) => {
                self.end_block();
                self.margins.push(Look::default().within("│ "));
            }
            Tag::List(first) => {
                self.end_block();
                self.numbers.push(first);
            }
            Tag::Item => {
                let number = self.numbers.last_mut().and_then(Option::as_mut);
                let lead = number.map_or("• ".to_owned(), |next| format!("{}. ", std::mem::replace(next, *next + 1)));
                self.margins.push(Look::default().after(&lead));
            }
            Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. } => self.addresses.push(String::new()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => self.addresses.push(format!(" ({dest_url})")),
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            Tag::Paragraph | Tag::Heading { .. } | Tag::HtmlBlock | Tag::Table(_) => self.end_block(),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock => self.end_paragraph(),
            TagEnd::CodeBlock | TagEnd::BlockQuote(_) => {
                self.end_paragraph();
                self.margins.pop();
            }
            TagEnd::Item => {
                self.end_block();
                self.margins.pop();
            }
            TagEnd::List(_) => {
                self.numbers.pop();
                if self.numbers.is_empty() {
                    self.document.gap();
                }
            }
            TagEnd::Link | TagEnd::Image => {
                let address = self.addresses.pop().unwrap_or_default();
                self.write(&address, theme::DIM);
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.text);
                if let Some(row) = self.table.last_mut() {
                    row.push(cell);
                }
            }
            TagEnd::Table => self.end_table(),
            _ => {}
        }
    }

    fn end_table(&mut self) {
        let rows = std::mem::take(&mut self.table);
        let widest =
            |column: usize| rows.iter().filter_map(|row| row.get(column)).map(Styled::width).max().unwrap_or(0);
        let widths: Vec<_> =
            (0..rows.first().map_or(0, Vec::len)).map(|column| widest(column).min(WIDEST_COLUMN)).collect();
        for row in rows {
            let mut separator = String::new();
            for (cell, width) in row.into_iter().zip(&widths) {
                self.text.push(&separator, theme::DIM);
                separator = format!("{} │ ", " ".repeat(width.saturating_sub(cell.width())));
                self.text.append(cell);
            }
            self.end_block();
        }
        self.document.gap();
    }

    fn end_paragraph(&mut self) {
        self.end_block();
        self.document.gap();
    }

    fn end_block(&mut self) {
        if self.text.is_empty() {
            return;
        }
        let mut look = Look::default();
        for margin in self.margins.iter_mut().rev().take(DEEPEST).rev() {
            // An item's bullet stands before its first block only.
            look.lead += &std::mem::replace(&mut margin.lead, margin.hang.clone());
            look.hang += &margin.hang;
        }
        self.document.add_styled(&look, &std::mem::take(&mut self.text));
    }
}
