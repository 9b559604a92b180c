//! Which records are on the current branch.
//!
//! Every record hangs off an earlier one, so there is no cycle. Branches also come from parallel tool calls and from
//! retries, so a record counts as rewound only below a person's input that is off the path to the leaf.

use foldhash::{HashMap, HashSet};

use crate::read::files::fingerprint;

/// What a record says about its place in the tree.
pub struct Link<'a> {
    pub id: Option<&'a str>,
    pub parent: Option<&'a str>,
    /// With no parent, this starts the conversation afresh.
    pub may_be_root: bool,
    /// A rewind can cut the conversation just before it.
    pub is_input: bool,
}

struct Node {
    parent: Option<usize>,
    is_input: bool,
}

#[derive(Default)]
pub struct Tree {
    nodes: Vec<Node>,
    /// By a hash of the id, which saves copying each.
    by_id: HashMap<u64, usize>,
    /// Parents that were named before they were written, if they ever are.
    awaited: HashSet<u64>,
    is_linked: bool,
    /// The leaf is this node or lies below it.
    anchor: Option<usize>,
    /// What lies below the anchor and before this node was taken back.
    pinned_at: usize,
}

impl Tree {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn find(&self, id: &str) -> Option<usize> {
        self.by_id.get(&fingerprint(id)).copied()
    }

    /// Returns the record's node, or `None` if it is a repeat.
    pub fn add(&mut self, link: &Link<'_>) -> Option<usize> {
        let node = self.nodes.len();
        let id = link.id.map(fingerprint);
        if id.is_some_and(|id| self.by_id.contains_key(&id)) {
            return None;
        }
        let named = link.parent.and_then(|parent| self.find(parent));
        self.is_linked |= named.is_some();
        self.awaited.extend(link.parent.filter(|_| named.is_none()).map(fingerprint));
        let is_root = link.parent.is_none() && link.may_be_root;
        // A gap is bridged to the record before it, or one lost line would take all earlier turns with it.
        let parent = named.or(node.checked_sub(1).filter(|_| !is_root));
        let is_input = link.is_input && !id.is_some_and(|id| self.awaited.contains(&id));
        self.nodes.push(Node { parent, is_input });
        self.by_id.extend(id.map(|id| (id, node)));
        if is_input {
            self.anchor = Some(node);
        }
        Some(node)
    }

    /// Follows a `last-prompt` record. It may lag behind the file, unless it is `explicit`.
    pub fn prefer(&mut self, leaf: &str, explicit: bool) {
        let Some(node) = self.find(leaf) else { return };
        if explicit {
            self.pinned_at = self.nodes.len();
        } else if self.anchor != Some(node) {
            self.pinned_at = 0;
        }
        self.anchor = Some(node);
    }

    /// For each node, whether it belongs to the current branch.
    pub fn current(&self) -> Vec<bool> {
        let Some(anchor) = self.anchor.filter(|_| self.is_linked) else { return vec![true; self.nodes.len()] };
        let mut below = vec![false; self.nodes.len()];
        below[anchor] = true;
        for (index, node) in self.nodes.iter().enumerate().skip(self.pinned_at.max(anchor + 1)) {
            below[index] = node.parent.is_some_and(|parent| below[parent]);
        }
        let leaf = below.iter().rposition(|&is_below| is_below);
        let mut current = vec![false; self.nodes.len()];
        for index in std::iter::successors(leaf, |&index| self.nodes[index].parent) {
            current[index] = true;
        }
        for (index, node) in self.nodes.iter().enumerate() {
            current[index] |= !node.is_input && node.parent.is_none_or(|parent| current[parent]);
        }
        current
    }
}
