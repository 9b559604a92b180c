//! Finds the sessions that contain a given secret. The index holds no secret, so the candidates are read.

use rayon::prelude::*;

use super::{Highlighter, Hit, Matched};
use crate::index::documents::{Slot, parts};
use crate::index::snapshot::Entry;
use crate::index::{Index, SessionReader};
use crate::listing::Describer;
use crate::privacy::{self, Cleared, KnownSecrets, MASK, Secrets};
use crate::session::{Detail, Step};
use crate::text::literal::Literal;

/// A query with more words is a pasted message, of which only the detectable secrets are looked up.
const MAX_QUERY_WORDS: usize = 4;
/// A random string of this length is also found inside a longer secret.
const MIN_FRAGMENT_BYTES: usize = 12;
/// A truncated name that ends with at least this much of a secret is masked there.
const MIN_TRUNCATED_BYTES: usize = 4;

/// The result of [`find_secret_hits`].
#[derive(Default)]
pub struct SecretHits {
    pub hits: Vec<Hit>,
    /// The secrets that the query names, which no hit may show.
    pub secrets: KnownSecrets,
}

/// Where a session contains the secret.
struct SecretMatch<'a> {
    entry: Entry<'a>,
    turn: Option<u32>,
    matched: Matched,
    /// The masked text that contains it.
    text: String,
    /// The secrets of the session that the query names.
    secrets: KnownSecrets,
}

/// A part of the query that may be a secret.
struct Candidate<'a> {
    value: &'a str,
    may_be_fragment: bool,
}

impl Candidate<'_> {
    fn fits_length(&self, secret_bytes: usize) -> bool {
        secret_bytes == self.value.len() || (self.may_be_fragment && secret_bytes > self.value.len())
    }

    fn matches(&self, secret: &str) -> bool {
        secret == self.value || (self.may_be_fragment && secret.contains(self.value))
    }
}

/// Returns hits for the first `limit` of `entries` in which a part of `query` is masked as a secret.
///
/// `keyword_hits` are the results of the ordinary search, which tell whether the query is ordinary text.
pub fn find_secret_hits(
    index: &Index,
    describer: &mut Describer,
    entries: &[Entry<'_>],
    query: &str,
    keyword_hits: &[Hit],
    limit: usize,
) -> SecretHits {
    let mut secrets = KnownSecrets::from_iter(privacy::find_secrets(query).into_iter().map(|range| &query[range]));
    if entries.iter().all(|entry| entry.summary.secret_lengths.is_empty()) {
        return SecretHits { hits: Vec::new(), secrets };
    }
    let candidates = list_candidates(query, keyword_hits);
    let may_contain_candidate = |entry: &&Entry<'_>| {
        let lengths = &entry.summary.secret_lengths;
        lengths.iter().any(|&length| candidates.iter().any(|candidate| candidate.fits_length(length)))
    };
    let entries: Vec<_> = entries.iter().filter(may_contain_candidate).collect();
    if entries.is_empty() {
        return SecretHits { hits: Vec::new(), secrets };
    }
    let reader = index.reader();
    let matches: Vec<_> =
        entries.par_iter().with_max_len(1).filter_map(|entry| find_match(&reader, **entry, &candidates)).collect();
    matches.iter().for_each(|found| secrets.merge(&found.secrets));
    let mut highlighter = create_mask_highlighter();
    let to_hit = |SecretMatch { entry, turn, matched, text, .. }| Hit {
        session: describer.listed(&entry),
        turn,
        matched,
        snippet: highlighter.snippet(&text),
    };
    SecretHits { hits: matches.into_iter().take(limit).map(to_hit).collect(), secrets }
}

fn create_mask_highlighter() -> Highlighter {
    let mut highlighter = Highlighter::default();
    if let Some(mask) = Literal::new(MASK) {
        highlighter.add_literal(mask);
    }
    highlighter
}

/// Masks `secrets` in the snippet of `hit`, which was cut from `text`, and in the name and tags of its session.
///
/// A session that is unrelated to the one that identifies a secret has that secret unmasked in the index.
pub fn mask_hit(hit: &mut Hit, text: &str, secrets: &KnownSecrets) {
    if secrets.iter().any(|secret| text.contains(secret)) {
        let masked_text = privacy::mask_text(text, secrets);
        if masked_text != text {
            hit.snippet = create_mask_highlighter().snippet(&masked_text);
        }
    }
    let session = &mut hit.session;
    for label in [&mut session.name].into_iter().chain(&mut session.tags).chain(&mut session.auto_tags) {
        *label = privacy::mask_text(label, secrets);
        let Some(visible) = label.strip_suffix('…') else { continue };
        let starts_secret =
            |suffix: &str| suffix.len() >= MIN_TRUNCATED_BYTES && secrets.iter().any(|it| it.starts_with(suffix));
        let start = visible.char_indices().map(|(start, _)| start).find(|&start| starts_secret(&visible[start..]));
        if let Some(start) = start {
            label.replace_range(start.., MASK);
        }
    }
}

/// Returns `text` without a trailing `…`, `...` or `*`, or `None` if it has none.
fn strip_truncation_marker(text: &str) -> Option<&str> {
    ["…", "...", "*"].iter().any(|marker| text.ends_with(marker)).then(|| text.trim_end_matches(['…', '.', '*']))
}

/// Lists the parts of `query` to look up. Each costs the reading of sessions, so ordinary queries must have few.
fn list_candidates<'a>(query: &'a str, keyword_hits: &[Hit]) -> Vec<Candidate<'a>> {
    let is_indexed = |text: &str| keyword_hits.iter().any(|hit| hit.snippet.to_string().contains(text));
    let mut values: Vec<_> = privacy::find_secrets(query).into_iter().map(|range| &query[range]).collect();
    let word_count = query.split_whitespace().count();
    if word_count <= MAX_QUERY_WORDS {
        let words = query.split_whitespace().flat_map(|word| [word, word.trim_matches(['"', '\'', '`', ',', '.'])]);
        let has_digit_or_symbol = |word: &str| word.contains(|it: char| !it.is_alphabetic() && !"-_./:".contains(it));
        values.extend(words.filter(|word| has_digit_or_symbol(word) || privacy::is_random(word)));
    }
    // A password may consist of plain words.
    if keyword_hits.is_empty() || (word_count == 1 && !is_indexed(query)) {
        values.push(query);
    }
    let to_candidate = |value: &'a str| Candidate {
        value,
        may_be_fragment: value.len() >= MIN_FRAGMENT_BYTES && privacy::is_random(value) && !is_indexed(value),
    };
    let mut candidates: Vec<_> = values.iter().copied().map(to_candidate).collect();
    if word_count <= MAX_QUERY_WORDS {
        values.extend(query.split_whitespace().map(|word| word.trim_matches(['"', '\'', '`'])));
    }
    for value in values.into_iter().filter_map(strip_truncation_marker) {
        if privacy::is_random(value) || !is_indexed(value) {
            candidates.push(Candidate { value, may_be_fragment: value.len() >= MIN_FRAGMENT_BYTES });
        }
    }
    candidates
}

fn find_match<'a>(
    reader: &SessionReader<'_>,
    entry: Entry<'a>,
    candidates: &[Candidate<'_>],
) -> Option<SecretMatch<'a>> {
    // A store that cannot be read was reported by the refresh.
    let masked = reader.read(&entry, Detail::Full, Secrets::Mask, &mut Vec::new()).ok()?;
    let is_requested = |secret: &str| candidates.iter().any(|candidate| candidate.matches(secret));
    let secrets = KnownSecrets::from_iter(masked.secrets().iter().filter(|secret| is_requested(secret)));
    if secrets.is_empty() {
        return None;
    }
    let exact = reader.read(&entry, Detail::Full, Secrets::Show, &mut Vec::new()).ok()?;
    let mut texts = list_texts(&exact).into_iter().zip(list_texts(&masked));
    let contains_secret = |text: &str| secrets.iter().any(|secret| text.contains(secret));
    let found = texts.find(|((.., exact), (.., masked))| contains_secret(exact) && masked.contains(MASK));
    let hidden = masked.hidden_secrets().iter().find(|(_, secrets)| secrets.iter().any(is_requested));
    let (turn, matched, text) = match (found, hidden) {
        (Some((_, location)), _) => location,
        (None, Some((turn, _))) => (*turn, Matched::HiddenText, MASK),
        (None, None) => (None, Matched::RedactedTurn, MASK),
    };
    Some(SecretMatch { entry, turn, matched, text: text.to_owned(), secrets })
}

/// Returns each text of `session` with its turn's number and its kind.
fn list_texts(session: &Cleared) -> Vec<(Option<u32>, Matched, &str)> {
    let mut texts = Vec::new();
    for (slot, prompt, steps) in parts(session) {
        let (turn, matched) = match slot {
            Slot::Turn(number) => (Some(number), Matched::Turn),
            Slot::Rewound(_) => (None, Matched::RewoundTurn),
            Slot::About | Slot::Added | Slot::Activity => (None, Matched::Summary),
        };
        texts.push((turn, matched, prompt));
        for step in steps {
            match step {
                Step::Text(text) => texts.push((turn, matched, text)),
                Step::Tool(call) => {
                    texts.extend(call.command.as_deref().map(|command| (turn, matched, command)));
                    texts.extend([&call.input, &call.output].map(|text| (turn, Matched::ToolOutput, text.as_str())));
                }
            }
        }
    }
    let summaries = session.title.iter().chain(&session.transcript.summaries);
    texts.extend(summaries.map(|text| (None, Matched::Summary, text.as_str())));
    texts
}
