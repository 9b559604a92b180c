//! The rules that a journal must keep for Kiro to resume it, and the least change that makes it keep them.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::de::{DeserializeOwned, IgnoredAny};

use super::session_files::SessionFiles;
use crate::read::{files, json, jsonl};

mod messages;
mod turns;

/// Stands where Kiro needs an answer and none was recorded.
const INTERRUPTED: &str = "(This was interrupted.)";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    TornLine,
    StrayBytes,
    SplitMessage,
    UnansweredCall,
    StrayResult,
    LostPrompt,
    UnfinishedTurn,
}

impl Fault {
    pub fn words(self) -> &'static str {
        match self {
            Self::TornLine => "a torn line",
            Self::StrayBytes => "stray bytes or a missing line end",
            Self::SplitMessage => "two messages in a row from one side",
            Self::UnansweredCall => "a tool call without its result",
            Self::StrayResult => "a tool result without its call",
            Self::LostPrompt => "an answer without a prompt",
            Self::UnfinishedTurn => "a turn without an answer",
        }
    }
}

pub type Faults = BTreeSet<Fault>;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Sound,
    Mendable {
        faults: Faults,
        mended: Vec<u8>,
    },
    /// Most of it is no journal, so dropping what is torn would be no repair.
    Ruined,
}

pub fn examine(session: &SessionFiles, stored: &[u8]) -> Verdict {
    let content = files::decoded_bytes(stored);
    let mut faults = Faults::new();
    let lines = match session.bucket {
        Some(_) => records(&content, &mut faults).map(|records| messages::mend(records, &mut faults)),
        None => records(&content, &mut faults).and_then(|records| turns::mend(records, &mut faults)),
    };
    let is_unended = !content.is_empty() && !content.ends_with(b"\n") && !faults.contains(&Fault::TornLine);
    faults.extend((content.len() != stored.len() || is_unended).then_some(Fault::StrayBytes));
    match lines {
        None => Verdict::Ruined,
        Some(_) if faults.is_empty() => Verdict::Sound,
        Some(lines) => {
            let mended = lines.iter().flat_map(|line| [line.as_ref(), b"\n"]).collect::<Vec<_>>().concat();
            Verdict::Mendable { faults, mended }
        }
    }
}

type Line<'a> = Cow<'a, [u8]>;

/// Each whole line, byte for byte, with what the rules need of it. `None` if more lines are torn than whole.
fn records<'a, T: DeserializeOwned + Default>(content: &'a [u8], faults: &mut Faults) -> Option<Vec<(Line<'a>, T)>> {
    let parse = |text: &str| {
        let of_other_shape = || serde_json::from_str::<IgnoredAny>(text).ok().map(|_| T::default());
        text.trim_start().starts_with('{').then(|| serde_json::from_str(text).ok().or_else(of_other_shape))?
    };
    let (mut records, mut torn) = (Vec::new(), 0);
    for line in content.split_inclusive(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line)) {
        let text = json::text(line);
        if let Some(record) = str::from_utf8(line).ok().and_then(|_| parse(&text)) {
            records.push((line.into(), record));
            continue;
        }
        let mut text = text.trim_matches(jsonl::PADDING);
        if text.is_empty() || parse(text).is_some() {
            faults.insert(Fault::StrayBytes);
        } else {
            faults.insert(Fault::TornLine);
            torn += 1;
            // What follows a tear is a record only if it starts as every record does.
            let starts_record = |rest: &&str| rest.starts_with(r#"{"version""#) || rest.contains(r#""payload""#);
            text = jsonl::record_after_a_tear(text).filter(starts_record).unwrap_or_default();
        }
        records.extend(parse(text).map(|record| (text.as_bytes().to_vec().into(), record)));
    }
    (torn <= records.len().max(1)).then_some(records)
}
