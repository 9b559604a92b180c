//! Finding out whether undo data holds a text.

use std::path::Path;

use aho_corasick::AhoCorasick;

use super::images::Images;
use super::journal::{Journal, Operation};
use super::plan::{Plan, Script};

/// A longer one would find no less.
const NEEDLE_BYTES: usize = 200;

/// Finds texts however JSON has escaped them. What cannot be looked into counts as a find.
#[derive(Clone)]
pub struct Mentions(Option<AhoCorasick>);

impl Mentions {
    pub fn of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let is_escapable = |letter: char| !letter.is_ascii() || letter.is_control() || "\"\\/<>&'".contains(letter);
        let needle = |text: &'a str| {
            let plain = text.split(is_escapable).map(str::trim).max_by_key(|run| run.len()).unwrap_or_default();
            let line = || text.lines().map(str::trim).max_by_key(|line| line.len()).unwrap_or_default();
            let run = if plain.is_empty() { line().split(['"', '\\', '\t']).next().unwrap_or_default() } else { plain };
            &run[..run.floor_char_boundary(NEEDLE_BYTES)]
        };
        Self(AhoCorasick::new(texts.into_iter().map(needle).filter(|needle| !needle.is_empty())).ok())
    }

    pub fn in_plan(&self, plan: &Plan) -> bool {
        self.in_script(&plan.script(), &plan.images)
    }

    pub fn in_operation(&self, journal: &Journal, operation: &Operation) -> bool {
        journal.script(operation).map_or(true, |(script, images)| self.in_script(&script, &images))
    }

    fn in_script(&self, script: &Script, images: &Images) -> bool {
        let Some(finder) = &self.0 else { return true };
        let holds = |content: Option<Vec<u8>>| content.is_none_or(|content| finder.is_match(&content));
        finder.patterns_len() > 0
            && (holds(serde_json::to_vec(script).ok())
                || images.all().any(|image| holds(images.content(image, Path::new("")).ok())))
    }
}
