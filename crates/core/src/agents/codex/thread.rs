//! Joins the files of a thread. After a rewind or a fork, a new file only points at the history that it keeps.

use std::path::Path;

use super::listing::{Listing, Segment, is_uuid};
use super::rollout::{Base, Entry, Header, Rollout};
use crate::problem::{Problem, ProblemKind};
use crate::read::Recorder;
use crate::session::{Detail, Session, Transcript};

struct Part<'a> {
    segment: &'a Segment,
    rollout: Rollout,
    /// Lines from this ordinal on are not in the current branch.
    cut: i64,
}

pub struct Thread<'a> {
    /// The file that Codex appends to, then its base, and so on.
    branch: Vec<Part<'a>>,
    /// The thread's other files: a later rewind went back past their start.
    abandoned: Vec<Part<'a>>,
    /// Why the branch does not reach back to the thread's first line.
    gap: Option<String>,
}

impl<'a> Thread<'a> {
    pub fn load(listing: &'a Listing, key: &str, detail: Detail, problems: &mut Vec<Problem>) -> Result<Self, Problem> {
        let read = |segment: &'a Segment, problems: &mut Vec<Problem>| {
            let rollout = Rollout::read(&listing.path(segment), segment.thread(), detail, problems)?;
            Ok::<_, Problem>(Part { segment, rollout, cut: i64::MAX })
        };
        let mut own = Vec::new();
        let mut failure = None;
        for segment in listing.thread_of(key) {
            match read(segment, problems) {
                Ok(part) => own.push(part),
                Err(problem) if problem.kind == ProblemKind::Absent => return Err(problem),
                Err(problem) => problems.extend(failure.replace(problem)),
            }
        }
        if own.is_empty() {
            return Err(failure.unwrap_or_else(|| Problem::absent(&listing.root.join(key))));
        }
        problems.extend(failure);

        let mut thread = Self { branch: vec![own.remove(tip(&own))], abandoned: own, gap: None };
        while let Some(Base { id, cut }) = thread.next_base() {
            let found = if thread.branch.iter().any(|part| part.segment.id() == id) {
                Err("leads in a circle")
            } else if let Some(index) = thread.abandoned.iter().position(|part| part.segment.id() == id) {
                Ok(thread.abandoned.remove(index))
            } else if let Some(segment) = listing.segment(&id) {
                // A fork shares its parent's file. What is wrong there is reported with the parent.
                read(segment, &mut Vec::new()).or(Err("cannot be read"))
            } else {
                Err("is missing")
            };
            match found {
                Ok(base) => thread.branch.push(Part { cut, ..base }),
                Err(why) => {
                    let id = if is_uuid(&id) { &id } else { "with no valid id" };
                    let gap = format!("its earlier history, in the rollout {id}, {why}");
                    problems.push(Problem::damaged(&listing.path(thread.tip()), &gap));
                    thread.gap = Some(gap);
                    break;
                }
            }
        }
        Ok(thread)
    }

    pub fn tip(&self) -> &'a Segment {
        self.branch[0].segment
    }

    /// The file that Codex appends to, then its bases, each with the ordinal from which its lines do not count.
    pub fn branch_files(&self) -> impl DoubleEndedIterator<Item = (&'a Segment, i64)> {
        self.branch.iter().map(|part| (part.segment, part.cut))
    }

    pub fn header(&self) -> Option<&Header> {
        self.branch[0].rollout.header.as_ref()
    }

    pub fn has_prompt(&self) -> bool {
        self.branch
            .iter()
            .flat_map(|part| &part.rollout.entries)
            .any(|(_, entry)| matches!(entry, Entry::Prompt { .. }))
    }

    /// Why Codex cannot open these files, and what the user can do.
    pub fn fault(&self, root: &Path) -> Option<(String, String)> {
        let (id, file) = (self.tip().thread(), root.join(&self.tip().key));
        let file = file.display();
        Some(match self.header() {
            _ if !is_uuid(id) => (
                "Codex finds a session by its file name".to_owned(),
                format!("give {file} its name back, rollout-TIME-ID.jsonl"),
            ),
            None => (
                format!("Codex cannot open {file}, whose first line is damaged"),
                "restore it from a backup".to_owned(),
            ),
            Some(header) if header.is_bare => {
                ("Codex no longer opens sessions of this age".to_owned(), format!("read it with `rethread show {id}`"))
            }
            Some(_) => (
                format!("Codex cannot open this session: {}", self.gap.as_ref()?),
                format!("restore that file under {}", root.display()),
            ),
        })
    }

    fn next_base(&self) -> Option<Base> {
        let last = self.branch.last()?;
        let base = match &last.rollout.header {
            Some(header) => header.base.clone()?,
            // Ordinals run on from file to file, so they tell the base of a segment whose header is broken.
            None => {
                let cut = last.rollout.first_ordinal?;
                let starts_before =
                    |part: &&Part<'_>| part.rollout.first_ordinal.is_some_and(|first| first.saturating_add(1) < cut);
                Base { id: self.abandoned.iter().rfind(starts_before)?.segment.id().to_owned(), cut }
            }
        };
        Some(Base { cut: base.cut.min(last.cut), ..base })
    }

    /// `None` if the files hold nothing. The title is not in them.
    pub fn into_session(self) -> Option<Session> {
        let tip = self.tip();
        let is_own = |part: &Part<'_>| part.segment.thread() == tip.thread();
        let own = || self.branch.iter().chain(&self.abandoned).filter(|part| is_own(part)).map(|part| &part.rollout);
        let headers = || own().filter_map(|rollout| rollout.header.as_ref());
        if headers().next().is_none() && own().all(|rollout| rollout.entries.is_empty()) {
            return None;
        }
        let dir = (own().find_map(|rollout| rollout.chosen_dir.clone()))
            .or_else(|| headers().find_map(|header| header.dir.clone()))
            .or_else(|| own().find_map(|rollout| rollout.mentioned_dir.clone()));
        let mut session = Session {
            id: headers().find_map(|header| header.id.clone()).unwrap_or_else(|| tip.thread().to_owned()),
            dir,
            parent: own().find_map(Rollout::parent).cloned(),
            updated_at: own().filter_map(|rollout| rollout.newest).max().unwrap_or(tip.stamp.modified),
            // Codex finds a thread by the id in its file name, and not in the archive.
            precedence: if is_uuid(tip.thread()) { 2 - u8::from(tip.is_archived()) } else { 0 },
            lacks_base: self.gap.is_some(),
            ..Session::default()
        };

        let (mut kept, mut taken_back) = (Vec::new(), Vec::new());
        let abandoned = self.abandoned.into_iter().map(|part| Part { cut: i64::MIN, ..part });
        for part in self.branch.into_iter().rev().chain(abandoned) {
            let is_own = is_own(&part);
            let (before, after): (Vec<_>, Vec<_>) =
                part.rollout.entries.into_iter().partition(|line| line.0 < part.cut);
            // What a fork's parent did afterwards is the parent's alone, and so is all that a sub-agent was shown.
            if is_own || !session.is_subagent() {
                kept.extend(before);
            }
            if is_own {
                taken_back.push(transcript(after));
            }
        }
        session.transcript = transcript(kept);
        taken_back.into_iter().for_each(|rest| session.transcript.add_rewound(rest));
        Some(session)
    }
}

/// The newest file that no other builds on. An empty one is a rewind that crashed.
fn tip(parts: &[Part<'_>]) -> usize {
    let bases = || parts.iter().filter_map(|part| part.rollout.header.as_ref()?.base.as_ref());
    let is_tip = |part: &Part<'_>| {
        (part.rollout.header.is_some() || !part.rollout.entries.is_empty())
            && bases().all(|base| base.id != part.segment.id())
    };
    parts.iter().rposition(is_tip).unwrap_or(parts.len() - 1)
}

fn transcript(entries: Vec<(i64, Entry)>) -> Transcript {
    let mut recorder = Recorder::default();
    for (_, entry) in entries {
        match entry {
            Entry::Prompt { id, at, text } => recorder.prompt(id.as_deref(), at, text),
            Entry::Answer(text) => recorder.say(text),
            Entry::Call(call) => recorder.call(None, call),
            Entry::Summary(text) => recorder.summary(text),
            Entry::RolledBack { turns } => recorder.rewind(recorder.turn_count().saturating_sub(turns)),
        }
    }
    recorder.finish()
}
