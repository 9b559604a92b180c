//! Long text: styled on a worker, and wrapped only where it is on view.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::Span;

mod document;
mod markdown;
mod pager;
mod transcript;

pub use document::{Document, Look, Styled};
pub use pager::{Motion, Pager};
pub use transcript::{Transcriber, Unfolded};

/// A part of a text, with each layer's style laid over the ones before it.
pub fn spans(text: &str, part: Range<usize>, base: Style, layers: &[(Range<usize>, Style)]) -> Vec<Span<'static>> {
    let inner = layers.iter().flat_map(|(span, _)| [span.start, span.end]).filter(|edge| part.contains(edge));
    let mut edges: Vec<_> = inner.chain([part.start, part.end]).collect();
    edges.sort_unstable();
    edges.dedup();
    let style_at =
        |at| layers.iter().filter(|(span, _)| span.contains(&at)).fold(base, |all, (_, one)| all.patch(*one));
    edges.windows(2).map(|edge| Span::styled(text[edge[0]..edge[1]].to_owned(), style_at(edge[0]))).collect()
}
