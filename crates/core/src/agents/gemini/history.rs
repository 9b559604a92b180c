//! The replay of a log's changes.
//!
//! The client's replay gives what the model sees. This one gives what was said: a message that was removed to make
//! room stays, and its copy under a new id becomes another name for it.

use std::iter::Peekable;

use foldhash::{HashMap, HashSet};

use super::message::{Message, Role};
use crate::read::Recorder;
use crate::session::{Detail, Transcript};

#[derive(Default)]
pub struct History {
    /// Every message so far. The other fields hold indexes into this.
    messages: Vec<Message>,
    /// The messages that the client still has.
    by_id: HashMap<String, usize>,
    current: Vec<usize>,
    rewound: Vec<usize>,
}

impl History {
    pub fn get_mut(&mut self, id: &str) -> Option<&mut Message> {
        self.by_id.get(id).map(|&index| &mut self.messages[index])
    }

    /// Adds a message, or replaces the one with its id.
    pub fn put(&mut self, message: Message) {
        if let Some(known) = self.get_mut(&message.id) {
            *known = message;
            return;
        }
        if !message.id.is_empty() {
            self.by_id.insert(message.id.clone(), self.messages.len());
        }
        self.current.push(self.messages.len());
        self.messages.push(message);
    }

    /// Takes back that message and all after it; everything, as in the client, if there is no such message.
    pub fn rewind_to(&mut self, id: &str) {
        let index = self.by_id.get(id);
        let from = self.current.iter().position(|held| Some(held) == index).unwrap_or(0);
        let dropped: HashSet<_> = self.current[from..].iter().copied().collect();
        self.by_id.retain(|_, index| !dropped.contains(index));
        self.rewound.extend(self.current.drain(from..));
    }

    pub fn remove<'a>(&mut self, ids: impl Iterator<Item = &'a str>) {
        let removed = ids.filter_map(|id| self.by_id.remove(id)).collect();
        self.settle(removed, self.messages.len());
    }

    /// Makes these the messages that the client has.
    pub fn replace_all(&mut self, messages: Vec<Message>) {
        let first_new = self.messages.len();
        let ids: Vec<_> = messages.iter().map(|message| message.id.clone()).collect();
        let kept: HashSet<_> = ids.iter().collect();
        let removed = self.by_id.extract_if(|id, _| !kept.contains(id)).map(|(_, index)| index).collect();
        messages.into_iter().for_each(|message| self.put(message));
        self.settle(removed, first_new);
        self.move_to_end(ids.iter().map(String::as_str));
    }

    /// Works out what a removal meant: a compression, the same history under new ids, or the last messages taken back.
    fn settle(&mut self, mut removed: HashSet<usize>, first_new: usize) {
        removed.retain(|&index| self.messages[index].role != Role::Notice);
        let Some(last) = self.current.iter().rposition(|index| removed.contains(index)) else { return };
        let later = self.current.split_off(last + 1);
        let message = |position: usize| later.get(position).map(|&index| &self.messages[index]);
        let is_compression =
            (0..later.len()).any(|at| message(at).is_some_and(|first| first.is_snapshot(message(at + 1))));
        let has_copies = is_compression || self.is_rewrite(&later, &removed);
        let own = if has_copies { self.merge_copies(later, &mut removed) } else { later };
        let is_said = |index: &usize| self.messages[*index].role != Role::Notice;
        if !is_compression && !own.iter().any(|index| *index < first_new && is_said(index)) {
            let stays = self.current.iter().rposition(|index| is_said(index) && !removed.contains(index));
            self.rewound.extend(self.current.drain(stays.map_or(0, |last| last + 1)..));
        }
        self.current.extend(own);
    }

    /// Whether these start and end like the removed messages. One alike is no proof: people repeat themselves.
    fn is_rewrite(&self, later: &[usize], removed: &HashSet<usize>) -> bool {
        let copies = || later.iter().map(|&index| &self.messages[index]).filter(|copy| copy.role != Role::Notice);
        let originals =
            || self.current.iter().filter(|index| removed.contains(index)).map(|&index| &self.messages[index]);
        let ends = [copies().next().zip(originals().next()), copies().next_back().zip(originals().next_back())];
        ends.iter().all(|end| end.is_some_and(|(copy, original)| copy.is_copy_of(original)))
    }

    /// Pairs copies with their removed originals from the end backwards, and returns the messages that are no copy.
    fn merge_copies(&mut self, mut later: Vec<usize>, removed: &mut HashSet<usize>) -> Vec<usize> {
        let mut candidates = &self.current[..];
        later.reverse();
        later.retain(|&index| {
            let copy = &self.messages[index];
            let is_original = |other: &usize| removed.contains(other) && copy.is_copy_of(&self.messages[*other]);
            let Some(position) = candidates.iter().rposition(is_original) else { return true };
            removed.remove(&candidates[position]);
            self.by_id.insert(copy.id.clone(), candidates[position]);
            candidates = &candidates[..position];
            false
        });
        later.reverse();
        later
    }

    /// A message that the client no longer has stays in front of the one that followed it.
    pub fn move_to_end<'a>(&mut self, ids: impl Iterator<Item = &'a str>) {
        let listed: HashMap<_, _> = ids.filter_map(|id| self.by_id.get(id).copied()).zip(1..).collect();
        if listed.is_empty() {
            return;
        }
        let held: HashSet<_> = self.by_id.values().collect();
        let (mut ranks, mut rank) = (vec![0; self.messages.len()], usize::MAX);
        for index in self.current.iter().rev() {
            if held.contains(index) {
                rank = listed.get(index).copied().unwrap_or(0);
            }
            ranks[*index] = rank;
        }
        self.current.sort_by_key(|&index| ranks[index]);
    }

    pub fn finish(self, detail: Detail) -> Transcript {
        let mut messages: Vec<_> = self.messages.into_iter().map(Some).collect();
        let [current, rewound] = [self.current, self.rewound].map(|indexes| {
            let (mut recorder, mut said) = (Recorder::default(), take_said(&mut messages, indexes));
            while let Some(mut message) = said.next() {
                let hidden_texts = std::mem::take(&mut message.hidden_texts);
                message.play(said.peek(), &mut recorder, detail);
                hidden_texts.into_iter().for_each(|text| recorder.add_hidden_text(text));
            }
            recorder
        });
        current.finish_with_rewound(rewound)
    }

    pub fn ids_by_turn(self) -> Vec<Vec<String>> {
        let mut messages: Vec<_> = self.messages.into_iter().map(Some).collect();
        let (mut recorder, mut said) = (Recorder::default(), take_said(&mut messages, self.current));
        let mut turns = Vec::<Vec<String>>::new();
        while let Some(message) = said.next() {
            let (id, is_work) = (message.id.clone(), message.is_work());
            message.play(said.peek(), &mut recorder, Detail::Prose);
            if recorder.turn_count() > turns.len() {
                turns.push(vec![id]);
            } else if let Some(turn) = turns.last_mut().filter(|_| is_work) {
                turn.push(id);
            }
        }
        turns
    }
}

fn take_said(messages: &mut [Option<Message>], indexes: Vec<usize>) -> Peekable<impl Iterator<Item = Message>> {
    indexes
        .into_iter()
        .filter_map(|index| messages[index].take())
        .filter(|message| message.role != Role::Notice)
        .peekable()
}
