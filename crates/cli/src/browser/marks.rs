//! The signs beside a session's name.

use ratatui::style::Style;
use rethread_core::listing::{Enrichment, Listed};

use super::state::State;
use super::theme;

pub struct Mark {
    pub sign: &'static str,
    pub style: Style,
    pub meaning: &'static str,
    applies: fn(&Listed, &State) -> bool,
}

/// Most sessions have this mark, so only the help page explains it.
pub const USUAL: &str = "·";

/// The most pressing first, since a row has room for two.
pub static MARKS: &[Mark] = &[
    Mark {
        sign: "✓",
        style: theme::KEY,
        meaning: "picked for deleting",
        applies: |session, state| state.list.picked.contains(&session.full_id),
    },
    Mark {
        sign: "●",
        style: theme::GOOD,
        meaning: "open in its agent now",
        applies: |session, state| state.open_now.contains(&session.full_id),
    },
    Mark {
        sign: "!",
        style: theme::ERROR,
        meaning: "its folder is missing",
        applies: |session, _| session.dir.is_some() && !session.dir_exists,
    },
    Mark {
        sign: "◆",
        style: theme::ACCENT,
        meaning: "here only as rethread's copy",
        applies: |session, _| session.kept,
    },
    Mark {
        sign: "~",
        style: theme::DIM,
        meaning: "changed since an LLM enriched it",
        applies: |session, _| session.enrichment == Enrichment::Stale,
    },
    Mark {
        sign: USUAL,
        style: theme::DIM,
        meaning: "not enriched by an LLM",
        applies: |session, _| session.enrichment == Enrichment::None,
    },
];

pub fn of<'a>(session: &'a Listed, state: &'a State) -> impl Iterator<Item = &'static Mark> + 'a {
    MARKS.iter().filter(|mark| (mark.applies)(session, state))
}
