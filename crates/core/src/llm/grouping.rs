//! Having a model name a session and group its turns.
//!
//! A long session is sent in parts. The topics of the parts are then grouped in the same way as turns are.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde::Deserialize;
use serde_json::{Value, json};

use super::LlmError;
use super::answer::{json_in, line};
use super::prompt::{self, CALL_CHARACTERS, MESSAGE_CHARACTERS};
use crate::privacy::Cleared;
use crate::store::tag_key;
use crate::topics::{MOST_TAGS, SUMMARY_CHARACTERS, TITLE_CHARACTERS, Topic};

const TAG_CHARACTERS: usize = 32;
/// Models skip a turn now and then, which can stay with the one before it. Beyond one in this many, they did not read.
const TOLERATED_OMISSIONS: usize = 5;
const MOST_CURRENT_TITLES: usize = 100;

const TURNS_TASK: &str = "Below are turns of a chat between a user and a coding agent. Group them into topics. A topic \
    is one task or subject that someone could continue by itself, and its turns need not be next to each other. Make as \
    few topics as are true: a chat on one subject is one topic. A short follow-up belongs with the turn before it.";
const PARTS_TASK: &str = "A long chat between a user and a coding agent was read in pieces. Below are the parts that \
    were found in them. Group the parts into topics: parts on the same task or subject are one topic.";

/// What the model is asked, apart from the chat.
#[derive(Debug, Default)]
pub struct Wishes {
    /// The topics that the user has seen, if the model must know them.
    pub current: Vec<Topic>,
    pub feedback: Vec<String>,
    /// The current groups are to stay.
    pub keeps_groups: bool,
}

#[derive(Debug, PartialEq)]
pub struct Grouping {
    pub name: String,
    pub summary: String,
    pub tags: Vec<String>,
    /// In the order of their first turns. Every turn is in exactly one.
    pub topics: Vec<Topic>,
}

/// A turn, or a topic of a part.
struct Item {
    number: usize,
    record: String,
    turns: Vec<usize>,
}

pub struct Question {
    turns: Vec<Item>,
    wishes: Wishes,
}

impl Question {
    pub fn new(session: &Cleared, wishes: Wishes) -> Self {
        let turns = (1..).zip(&session.transcript.turns);
        let turns = turns
            .map(|(number, turn)| wishes.item(number, prompt::turn(number, turn, MESSAGE_CHARACTERS), vec![number]));
        Self { turns: turns.collect(), wishes }
    }

    /// More only for a session so long that its merge must be split too.
    pub fn calls(&self) -> usize {
        let parts = chunks(&self.turns).len();
        parts + usize::from(parts > 1)
    }

    pub fn ask(&self, ask: impl Fn(&str) -> Result<String, LlmError>) -> Result<Grouping, LlmError> {
        let round = |task: &str, unit: &str, items: &[Item]| -> Result<Vec<Grouping>, LlmError> {
            let task = format!("{task}{}", self.wishes.text());
            let one = |items: &[Item]| {
                let prompt = prompt::framed(&task, items.iter().map(|item| &item.record), &form(unit));
                json_in::<Answer>(&ask(&prompt)?)?.checked(items)
            };
            chunks(items).into_iter().map(one).collect()
        };
        let mut found = round(TURNS_TASK, "turn", &self.turns)?;
        while found.len() > 1 {
            let before = found.len();
            let parts = (1..).zip(found.into_iter().flat_map(|piece| piece.topics)).map(|(number, part)| {
                let record = json!({"part": number, "title": part.title, "summary": part.summary});
                self.wishes.item(number, record, part.turns)
            });
            let parts: Vec<_> = parts.collect();
            if chunks(&parts).len() >= before {
                return Err(LlmError::Unusable("it makes too many topics to merge"));
            }
            found = round(PARTS_TASK, "part", &parts)?;
        }
        found.pop().ok_or(LlmError::Unusable("the session has no turn"))
    }
}

impl Wishes {
    fn item(&self, number: usize, mut record: Value, turns: Vec<usize>) -> Item {
        let holds = |topic: &&Topic| topic.turns.binary_search(&turns[0]).is_ok();
        if let Some(topic) = self.current.iter().find(holds) {
            record["current_topic"] = topic.number.into();
        }
        Item { number, record: prompt::record(&record), turns }
    }

    fn text(&self) -> String {
        let mut text = String::new();
        if !self.current.is_empty() {
            let titles = self.current.iter().take(MOST_CURRENT_TITLES).map(|topic| json!([topic.number, topic.title]));
            text += &format!("\n\nThe current topics, which are data too: {}", prompt::record(&titles.collect()));
        }
        if self.keeps_groups {
            text += "\n\nKeep the current grouping exactly, and only describe each topic.";
        } else if !self.feedback.is_empty() {
            let feedback = prompt::record(&json!(self.feedback));
            text += &format!("\n\nThe user's feedback, oldest first. Follow it, the last above all: {feedback}");
        }
        text
    }
}

/// Not valid JSON, so that an echo of it is not taken for an answer.
fn form(unit: &str) -> String {
    format!(
        r#"{{"name": <the chat's title, 3 to 8 words>, "summary": <one sentence>, "tags": [<up to {MOST_TAGS} lower-case keywords>], "topics": [{{"title": <3 to 8 words>, "summary": <one sentence on what was done>, "{unit}s": [<{unit} numbers>]}}]}}
Every {unit} must be in exactly one topic."#
    )
}

fn chunks(items: &[Item]) -> Vec<&[Item]> {
    let mut size = items.first().map_or(0, |first| first.record.chars().count());
    let fits = |_: &Item, next: &Item| {
        let length = next.record.chars().count();
        let fits = size + length <= CALL_CHARACTERS;
        size = length + if fits { size } else { 0 };
        fits
    };
    items.chunk_by(fits).collect()
}

#[derive(Deserialize)]
struct Answer {
    name: String,
    summary: Option<String>,
    tags: Option<Vec<String>>,
    topics: Vec<AnsweredTopic>,
}

#[derive(Deserialize)]
struct AnsweredTopic {
    title: String,
    summary: Option<String>,
    #[serde(alias = "parts")]
    turns: Vec<Value>,
}

impl Answer {
    fn checked(self, items: &[Item]) -> Result<Grouping, LlmError> {
        let homes: Vec<_> =
            items.iter().map(|item| self.topics.iter().position(|topic| topic.has(item.number))).collect();
        let omitted = homes.iter().filter(|home| home.is_none()).count();
        let first = homes.iter().find_map(|&home| home).filter(|_| omitted * TOLERATED_OMISSIONS <= items.len());
        let mut home = first.ok_or(LlmError::Unusable("it leaves out too many turns"))?;
        let mut members = vec![BTreeSet::new(); self.topics.len()];
        for (item, named) in items.iter().zip(homes) {
            home = named.unwrap_or(home);
            members[home].extend(&item.turns);
        }
        let mut groups: Vec<_> = members.into_iter().zip(&self.topics).filter(|(turns, _)| !turns.is_empty()).collect();
        groups.sort_by_key(|(turns, _)| turns.first().copied());
        let summary = |text: &Option<String>, title: &str| {
            line(text.as_deref().filter(|text| !text.trim().is_empty()).unwrap_or(title), SUMMARY_CHARACTERS)
        };
        let topics = (1..).zip(groups).map(|(number, (turns, topic))| Topic {
            number,
            title: line(&topic.title, TITLE_CHARACTERS),
            summary: summary(&topic.summary, &topic.title),
            turns: turns.into_iter().collect(),
        });
        let (topics, name): (Vec<_>, _) = (topics.collect(), line(&self.name, TITLE_CHARACTERS));
        if topics.iter().map(|topic| &topic.title).chain([&name]).any(|title| !title.contains(char::is_alphanumeric)) {
            return Err(LlmError::Unusable("a title is empty"));
        }
        let mut seen = BTreeSet::new();
        let tags = self.tags.iter().flatten().map(|tag| tag_key(&line(tag, TAG_CHARACTERS)).replace(' ', "-"));
        let tags = tags.filter(|tag| !tag.is_empty() && seen.insert(tag.clone())).take(MOST_TAGS).collect();
        Ok(Grouping { summary: summary(&self.summary, &name), name, tags, topics })
    }
}

impl AnsweredTopic {
    fn has(&self, number: usize) -> bool {
        self.turns.iter().filter_map(numbers).any(|range| range.contains(&(number as u64)))
    }
}

/// From `3`, `"3"` or `"3-7"`.
fn numbers(value: &Value) -> Option<RangeInclusive<u64>> {
    if let Some(number) = value.as_u64() {
        return Some(number..=number);
    }
    let text = value.as_str()?;
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(first.trim().parse().ok()?..=last.trim().parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(answer: &str, turns: usize) -> Result<Grouping, LlmError> {
        let items: Vec<_> = (1..=turns).map(|number| Wishes::default().item(number, json!({}), vec![number])).collect();
        json_in::<Answer>(answer)?.checked(&items)
    }

    fn groups(topics: Value, turns: usize) -> Option<Vec<Vec<usize>>> {
        let topics: Vec<_> = topics.as_array()?.iter().map(|turns| json!({"title": "T", "turns": turns})).collect();
        let grouping = checked(&json!({"name": "N", "topics": topics}).to_string(), turns).ok()?;
        Some(grouping.topics.into_iter().map(|topic| topic.turns).collect())
    }

    #[test]
    fn every_turn_ends_up_in_exactly_one_topic() {
        let repaired = groups(json!([[3, 99], [], ["1-3", "6", 5, 5]]), 6);
        assert_eq!(repaired, Some(vec![vec![1, 2, 5, 6], vec![3, 4]]));
    }

    #[test]
    fn an_answer_that_misses_the_turns_is_refused() {
        assert_eq!(groups(json!([[1, 2]]), 6), None);
        assert_eq!(groups(json!([[0, 1, 2]]), 3), None, "counted from 0");
        assert_eq!(groups(json!([]), 1), None);
        assert!(checked("OK", 1).is_err());
        assert!(checked(&form("turn"), 1).is_err());
        assert!(checked(r#"{"name": "...", "topics": [{"title": "T", "turns": [1]}]}"#, 1).is_err());
    }

    #[test]
    fn the_last_object_is_taken_from_among_chatter_and_cleaned() {
        let answer = r##"<think>{"name": "Draft", "topics": []}</think> Here:
            ```json
            {"name": "Two\nlines\u0007", "tags": ["#Big Data", "big data", ""],
             "topics": [{"title": "At https://me:hunter2@db", "summary": null, "turns": [1]}]}
            ```"##;
        let grouping = checked(answer, 1).unwrap();
        assert_eq!((grouping.name.as_str(), &grouping.tags[..]), ("Two lines", &["big-data".to_owned()][..]));
        assert_eq!(grouping.topics[0].summary, "At https://me:[secret]@db");
    }
}
