//! English words that say nothing about a subject. They are indexed, and dropped from queries only.

use std::sync::LazyLock;

use foldhash::HashSet;

const STOP_WORDS: &str = "a about after again all also am an and any are aren as at be because been before being \
    between both but by can could couldn d did didn do does doesn doing don during each for from had has hasn have \
    haven having he her here hers him his how i if in into is isn it its just ll m me more most my no nor not of on \
    once only or other our ours own re s same she should so some such t than that the their theirs them then there \
    these they this those through to too until us ve very was wasn we were weren what when where which while who \
    whom whose why will with won would wouldn you your yours";

/// Takes a folded word.
pub fn is_stop_word(word: &str) -> bool {
    static ALL: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
    ALL.contains(word)
}
