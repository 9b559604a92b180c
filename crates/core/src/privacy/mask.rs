//! Finds and replaces the secrets in every text of a session.

use std::ops::Range;

use foldhash::HashMap;

use super::MASK;
use super::known_secrets::{KnownSecrets, RepeatMatcher};
use super::locator::{SecretLocator, SecretLocators};
use super::secrets::{find_secrets, is_distinctive, merge_ranges};
use crate::session::{Detail, HiddenText, Session, Step};
use crate::text::colour_code_length;

/// One locator suffices to recover a value. The others cover the loss of some turns.
const MAX_LOCATORS_PER_SECRET: usize = 16;

/// The secrets of a session that has not been masked yet.
#[derive(Default)]
pub struct Detection {
    /// The secrets that the session's own text identifies.
    pub identified: KnownSecrets,
    /// The secrets that stored locators point to.
    pub located: KnownSecrets,
    /// The ranges of the identified secrets, by the index of their text in [`visit_texts`].
    ranges: HashMap<usize, Vec<Range<usize>>>,
}

/// The result of [`mask_session`].
#[derive(Default)]
pub struct Masking {
    pub mask_count: usize,
    /// Some text repeats a secret without identifying it.
    pub has_bare_repeat: bool,
    /// The values that were masked as repeats.
    pub repeated: KnownSecrets,
    pub locators: Vec<SecretLocator>,
}

/// Detects the secrets in every text of `session`, from which it removes color codes.
pub fn detect_secrets(session: &mut Session, locators: &SecretLocators) -> Detection {
    let parent_id = session.parent.as_ref().map(|parent| parent.id.clone());
    let session_ids: Vec<_> = [session.id.clone()].into_iter().chain(parent_id).collect();
    let mut detection = Detection::default();
    visit_texts(session, Detail::Full, |index, text| {
        remove_colours(text);
        for value in locators.find_values(text, &session_ids).into_iter().filter(|value| is_distinctive(value)) {
            detection.located.insert(value);
        }
        let ranges = find_secrets(text);
        if !ranges.is_empty() {
            ranges.iter().for_each(|range| detection.identified.insert(&text[range.clone()]));
            detection.ranges.insert(index, ranges);
        }
    });
    detection
}

/// Returns the secrets of each of `hidden_texts` that has any, with the number of its turn.
pub fn detect_hidden_secrets(hidden_texts: Vec<HiddenText>) -> Vec<(Option<u32>, KnownSecrets)> {
    let mut secrets_by_turn = Vec::new();
    for HiddenText { turn, mut text } in hidden_texts {
        remove_colours(&mut text);
        let secrets = KnownSecrets::from_iter(find_secrets(&text).into_iter().map(|range| &text[range]));
        if !secrets.is_empty() {
            secrets_by_turn.push((turn, secrets));
        }
    }
    secrets_by_turn
}

/// Masks the secrets of `detection` and the repeats of `known` in the texts that `detail` includes.
///
/// It also makes locators for the repeats that their own text does not identify.
pub fn mask_session(session: &mut Session, detail: Detail, detection: &Detection, known: &KnownSecrets) -> Masking {
    let mut masking = Masking::default();
    if known.is_empty() {
        return masking;
    }
    let matcher = known.build_matcher();
    let masked_title = mask_truncated_title(session, &matcher);
    let mut locator_counts = HashMap::<String, usize>::default();
    visit_texts(session, detail, |index, text| {
        let identified = detection.ranges.get(&index).map_or(&[][..], Vec::as_slice);
        let mut ranges = identified.to_vec();
        let mut needs_locator = false;
        for range in matcher.find_repeats(text) {
            let value = &text[range.clone()];
            masking.repeated.insert(value);
            let is_identified_here = identified.binary_search_by_key(&range.start, |it| it.start).is_ok();
            masking.has_bare_repeat |= !is_identified_here;
            if !is_identified_here && !needs_locator {
                let count = locator_counts.entry(value.to_owned()).or_default();
                *count += 1;
                needs_locator = *count <= MAX_LOCATORS_PER_SECRET;
            }
            ranges.push(range);
        }
        merge_ranges(&mut ranges);
        if needs_locator {
            masking.locators.extend(SecretLocator::new(text, &ranges));
        }
        masking.mask_count += ranges.len();
        replace_ranges(text, &ranges, MASK);
    });
    if masked_title.is_some() {
        session.title = masked_title;
    }
    masking
}

/// Returns whether any text of `session` repeats one of `secrets`.
pub fn repeats_secret(session: &mut Session, secrets: &KnownSecrets) -> bool {
    let matcher = secrets.build_matcher();
    let mut is_repeated = false;
    visit_texts(session, Detail::Full, |_, text| {
        is_repeated = is_repeated || {
            let mut text = std::borrow::Cow::Borrowed(text.as_str());
            if text.contains('\x1b') {
                remove_colours(text.to_mut());
            }
            matcher.find_repeats(&text).next().is_some()
        };
    });
    is_repeated
}

/// Masks a text that is no part of a session, such as a name that the user gave.
pub fn masked(text: &str) -> String {
    mask_text(text, &KnownSecrets::default())
}

/// Masks the secrets that `text` identifies, and the repeats of `known`.
pub fn mask_text(text: &str, known: &KnownSecrets) -> String {
    let mut text = text.to_owned();
    remove_colours(&mut text);
    let ranges = find_secrets_and_repeats(&text, &known.build_matcher());
    replace_ranges(&mut text, &ranges, MASK);
    text
}

fn find_secrets_and_repeats(text: &str, matcher: &RepeatMatcher) -> Vec<Range<usize>> {
    let mut ranges = find_secrets(text);
    ranges.extend(matcher.find_repeats(text));
    merge_ranges(&mut ranges);
    ranges
}

/// Calls `visit` with the index and the content of each nonempty text that `detail` includes.
///
/// Prose comes before tool input and output, so a text has the same index at either level of detail.
fn visit_texts(session: &mut Session, detail: Detail, mut visit: impl FnMut(usize, &mut String)) {
    let mut index = 0;
    let mut visit = |text: &mut String| {
        if !text.is_empty() {
            visit(index, text);
        }
        index += 1;
    };
    let transcript = &mut session.transcript;
    let turns = transcript.turns.iter_mut().chain(&mut transcript.rewound);
    let parts = turns.map(|turn| (Some(&mut turn.prompt), &mut turn.steps)).chain([(None, &mut transcript.opening)]);
    let mut tool_texts = Vec::new();
    for (prompt, steps) in parts {
        prompt.into_iter().for_each(&mut visit);
        for step in steps {
            match step {
                Step::Text(text) => visit(text),
                Step::Tool(call) => {
                    call.command.iter_mut().for_each(&mut visit);
                    for file in &mut call.files {
                        let name = std::mem::take(file).into_os_string().into_string();
                        let mut name = name.unwrap_or_else(|name| name.to_string_lossy().into_owned());
                        visit(&mut name);
                        *file = name.into();
                    }
                    tool_texts.extend([&mut call.input, &mut call.output]);
                }
            }
        }
    }
    session.title.iter_mut().chain(&mut transcript.summaries).for_each(&mut visit);
    if detail == Detail::Full {
        tool_texts.into_iter().for_each(visit);
    }
}

/// Returns the masked title if it is the first prompt, truncated inside a secret whose remainder is not detectable.
fn mask_truncated_title(session: &Session, matcher: &RepeatMatcher) -> Option<String> {
    let title = session.title.as_ref()?;
    let prompt = &session.transcript.turns.iter().find(|turn| !turn.is_redacted())?.prompt;
    let join_lines = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let prompt = &prompt[..prompt.floor_char_boundary(title.len() + 4096)];
    let title = join_lines(title.trim_end_matches(['.', '…']));
    let joined_prompt = join_lines(prompt);
    if !joined_prompt.starts_with(&title) {
        return None;
    }
    let mut ranges = find_secrets_and_repeats(&joined_prompt, matcher);
    ranges.retain(|range| range.start < title.len());
    let last = ranges.last_mut().filter(|range| range.end >= title.len())?;
    last.end = title.len();
    let mut title = title;
    replace_ranges(&mut title, &ranges, MASK);
    Some(title)
}

/// Removes color codes, which a tool can put in the middle of a word or of a secret.
fn remove_colours(text: &mut String) {
    let bytes = text.as_bytes();
    let codes: Vec<_> =
        memchr::memchr_iter(0x1b, bytes).filter_map(|at| Some(at..at + colour_code_length(&bytes[at..])?)).collect();
    replace_ranges(text, &codes, "");
}

fn replace_ranges(text: &mut String, ranges: &[Range<usize>], replacement: &str) {
    if ranges.is_empty() {
        return;
    }
    let mut result = String::with_capacity(text.len());
    let mut position = 0;
    for range in ranges {
        result.extend([&text[position..range.start], replacement]);
        position = range.end;
    }
    *text = result + &text[position..];
}
