//! Giving each turn that has no topic yet one, while the others keep theirs.
//!
//! New turns are merged with each other and into topics by average linkage. One more pass then lets each choose again,
//! at a price for every change of subject, because people stay on one for a while.

use foldhash::HashMap;

use super::words::{Features, Vector, Word};

/// The mean cosine from which two groups are one topic.
const SAME_TOPIC: f32 = 0.04;
/// Two groups that are less alike than this share of their cohesion stay apart, however often they are neighbours.
const APART: f32 = 0.1;
/// Added to the cosine of two turns in a row.
const NEIGHBOUR: Price = Price { always: 0.1, for_leaning: 0.1 };
/// Against a topic that starts at this turn.
const OPENING: Price = Price { always: 0.0, for_leaning: 0.02 };
/// Against a change of subject at this turn.
const SWITCH: Price = Price { always: 0.005, for_leaning: 0.025 };
/// A prompt of this many words leans half on the turn before it.
const HALF_LEANING_WORDS: f32 = 5.0;
/// Merging takes cubic time, so a long session is taken in parts, as if it had been shown while it grew.
const BATCH: usize = 64;

/// The shorter a prompt, the less it can be understood without the turn before it.
struct Price {
    always: f32,
    for_leaning: f32,
}

impl Price {
    fn at(&self, turn: &Features) -> f32 {
        self.always + self.for_leaning / (1.0 + turn.prompt_words / HALF_LEANING_WORDS)
    }
}

/// Each turn's topic, counted from 0. New topics are numbered from `topic_count` on, in the order of their first turns.
pub fn group(turns: &[Features], mut topics: Vec<Option<usize>>, topic_count: usize) -> Vec<usize> {
    let telling: Vec<_> = (0..turns.len()).filter(|&turn| !turns[turn].vector.is_empty()).collect();
    let mut known = Groups { extents: vec![Extent::default(); topic_count], ..Groups::default() };
    let mut waiting = Vec::new();
    for (at, &turn) in telling.iter().enumerate() {
        match topics[turn] {
            Some(topic) => known.add(topic, &turns[turn].vector),
            None => waiting.push(at),
        }
    }
    for run in waiting.chunk_by(|one, next| one + 1 == *next).flat_map(|run| run.chunks(BATCH)) {
        let numbers = &telling[run[0]..][..run.len()];
        let before = topics[..numbers[0]].iter().rev().find_map(|&topic| topic);
        let batch = Batch::new(numbers.iter().map(|&turn| &turns[turn]).collect(), &known, before);
        let first_new = known.extents.len();
        let mut new = HashMap::default();
        for (&turn, group) in numbers.iter().zip(batch.smoothed(&batch.merged())) {
            // Greetings that were shown as a topic have waited for their subject.
            let unnamed = before.filter(|&topic| topic + 1 == first_new && batch.extents[topic].size == 0.0);
            let next = unnamed.unwrap_or(first_new) + new.len();
            let topic = if group < first_new { group } else { *new.entry(group).or_insert(next) };
            known.add(topic, &turns[turn].vector);
            topics[turn] = Some(topic);
        }
    }
    let mut current = topics.iter().find_map(|&topic| topic).unwrap_or(topic_count);
    let follow = |topic: Option<usize>| {
        current = topic.unwrap_or(current);
        current
    };
    topics.into_iter().map(follow).collect()
}

#[derive(Default, Clone, Copy)]
struct Extent {
    size: f32,
    /// The sum of the cosines among its turns.
    inner: f32,
}

impl Extent {
    /// The mean cosine among its turns; 0 for a single one.
    fn cohesion(self) -> f32 {
        self.inner / (self.size * (self.size - 1.0) / 2.0).max(1.0)
    }
}

/// The sum of each group's vectors, by word.
#[derive(Default)]
struct Groups {
    sums: HashMap<Word, Vec<(usize, f32)>>,
    extents: Vec<Extent>,
}

impl Groups {
    fn add(&mut self, group: usize, vector: &Vector) {
        self.extents.resize(self.extents.len().max(group + 1), Extent::default());
        self.extents[group].size += 1.0;
        for &(word, weight) in vector {
            let sums = self.sums.entry(word).or_default();
            match sums.binary_search_by_key(&group, |&(group, _)| group) {
                Ok(at) => {
                    self.extents[group].inner += sums[at].1 * weight;
                    sums[at].1 += weight;
                }
                Err(at) => sums.insert(at, (group, weight)),
            }
        }
    }

    /// For each group, the sum of the cosines with its turns.
    fn cosines(&self, vector: &Vector) -> Vec<f32> {
        let mut cosines = vec![0.0; self.extents.len()];
        for (word, weight) in vector {
            self.sums.get(word).into_iter().flatten().for_each(|&(group, sum)| cosines[group] += weight * sum);
        }
        cosines
    }
}

/// New turns in a row. The groups are the topics so far, and after them one for each of these turns.
struct Batch<'a> {
    turns: Vec<&'a Features>,
    topic_count: usize,
    /// The topic of the turn before the first.
    before: Option<usize>,
    extents: Vec<Extent>,
    /// By turn and group, as in [`Groups::cosines`]; 0 for its own.
    cosines: Vec<Vec<f32>>,
}

impl<'a> Batch<'a> {
    fn new(turns: Vec<&'a Features>, topics: &Groups, before: Option<usize>) -> Self {
        let mut alone = Groups::default();
        turns.iter().enumerate().for_each(|(number, turn)| alone.add(number, &turn.vector));
        let cosines = turns.iter().enumerate().map(|(number, turn)| {
            let mut among = alone.cosines(&turn.vector);
            among[number] = 0.0;
            [topics.cosines(&turn.vector), among].concat()
        });
        let (cosines, extents) = (cosines.collect(), [&topics.extents[..], &alone.extents].concat());
        Self { turns, topic_count: topics.extents.len(), before, extents, cosines }
    }

    /// By turn and group: what draws neighbours together, unless both stand alone and share no word.
    fn pulls(&self) -> Vec<Vec<f32>> {
        let mut pulls = vec![vec![0.0; self.extents.len()]; self.turns.len()];
        for (number, turn) in self.turns.iter().enumerate() {
            let previous = number.checked_sub(1);
            let Some(group) = previous.map(|previous| self.topic_count + previous).or(self.before) else { continue };
            if self.cosines[number][group] > 0.0 || turn.prompt_words <= 1.0 {
                pulls[number][group] = NEIGHBOUR.at(turn);
                previous.inspect(|&previous| pulls[previous][self.topic_count + number] = NEIGHBOUR.at(turn));
            }
        }
        pulls
    }

    /// Each turn's group. A group is merged into an earlier one, so it keeps the number of its first turn.
    fn merged(&self) -> Vec<usize> {
        let (mut cosines, mut pulls, mut extents) = (self.cosines.clone(), self.pulls(), self.extents.clone());
        let mut groups: Vec<_> = (self.topic_count..extents.len()).collect();
        while let Some((turn, into)) = self.closest(&cosines, &pulls, &extents) {
            let from = self.topic_count + turn;
            let taken = std::mem::take(&mut extents[from]);
            extents[into].size += taken.size;
            extents[into].inner += taken.inner + cosines[turn][into];
            groups.iter_mut().filter(|group| **group == from).for_each(|group| *group = into);
            for sums in [&mut cosines, &mut pulls] {
                if let Some(first) = into.checked_sub(self.topic_count) {
                    let (earlier, later) = sums.split_at_mut(turn);
                    earlier[first].iter_mut().zip(&later[0]).for_each(|(sum, more)| *sum += more);
                }
                sums.iter_mut().for_each(|row| row[into] += row[from]);
            }
        }
        groups
    }

    /// The first turn of a group, and the earlier group that it should join next.
    fn closest(&self, cosines: &[Vec<f32>], pulls: &[Vec<f32>], extents: &[Extent]) -> Option<(usize, usize)> {
        let (mut best, mut pair) = (SAME_TOPIC, None);
        for (number, turn) in self.turns.iter().enumerate() {
            let (earlier, own) = (&extents[..self.topic_count + number], extents[self.topic_count + number]);
            if own.size == 0.0 {
                continue;
            }
            let opening = if turn.prompt_words == 0.0 { SAME_TOPIC } else { OPENING.at(turn) };
            for (group, other) in earlier.iter().enumerate().filter(|(_, other)| other.size > 0.0) {
                let pairs = own.size * other.size;
                let (cosine, pull) = (cosines[number][group] / pairs, pulls[number][group] / pairs);
                if cosine + pull + opening > best && cosine >= APART * own.cohesion().min(other.cohesion()) {
                    (best, pair) = (cosine + pull + opening, Some((number, group)));
                }
            }
        }
        pair
    }

    /// The groups that fit the turns best, after the price of each switch: a Viterbi path.
    fn smoothed(&self, groups: &[usize]) -> Vec<usize> {
        let mut sizes: Vec<_> = self.extents.iter().map(|extent| extent.size).collect();
        sizes[self.topic_count..].fill(0.0);
        groups.iter().for_each(|&group| sizes[group] += 1.0);
        let start = |group| if self.before.is_none_or(|before| before == group) { 0.0 } else { f32::NEG_INFINITY };
        let mut scores: Vec<_> = (0..sizes.len()).map(start).collect();
        let mut came_from = Vec::new();
        for (number, turn) in self.turns.iter().enumerate() {
            let leader = highest(&scores);
            let switched = scores[leader] - SWITCH.at(turn);
            let origins =
                scores.iter().enumerate().map(|(group, &score)| if score >= switched { group } else { leader });
            came_from.push(origins.collect::<Vec<_>>());
            for (score, fit) in scores.iter_mut().zip(self.fits(number, groups, &sizes)) {
                *score = score.max(switched) + fit;
            }
        }
        let mut path = vec![highest(&scores); groups.len()];
        for number in (1..path.len()).rev() {
            path[number - 1] = came_from[number][path[number]];
        }
        path
    }

    /// For each group, the turn's mean cosine with the others in it.
    fn fits(&self, turn: usize, groups: &[usize], sizes: &[f32]) -> impl Iterator<Item = f32> {
        let (topics, batch) = self.cosines[turn].split_at(self.topic_count);
        let mut sums = [topics, &vec![0.0; batch.len()]].concat();
        groups.iter().zip(batch).for_each(|(&group, cosine)| sums[group] += cosine);
        sums.into_iter().zip(sizes).enumerate().map(move |(group, (sum, &size))| match (group == groups[turn], size) {
            (_, 0.0) => f32::NEG_INFINITY,
            (true, 1.0) => SAME_TOPIC,
            (true, _) => sum / (size - 1.0),
            (false, _) => sum / size,
        })
    }
}

fn highest(scores: &[f32]) -> usize {
    (0..scores.len()).max_by(|&one, &other| scores[one].total_cmp(&scores[other])).unwrap_or_default()
}
