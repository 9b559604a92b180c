//! A Bloom filter of the words in one session's tool output. It says which sessions are worth opening.
//!
//! It is cut into shards, so that looking up a word loads a small part of each session's filter.

use xxhash_rust::xxh3::xxh3_64;

use crate::text::fold::fold_char;

pub const SHARDS: usize = 32;
/// A word that was cut short is known by this many of its first bytes.
pub const HEAD_BYTES: usize = 6;
/// Past this share of bits set, too many sessions would be opened in vain.
const MOST_FILL: f64 = 0.42;
const WHOLE: u64 = 0x9e37_79b9_7f4a_7c15;
const HEAD: u64 = 0xc2b2_ae3d_27d4_eb4f;

/// One fact about a text, such as "has this word" or "has these two words side by side".
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub shard: usize,
    hash: u64,
}

impl Key {
    /// Keys that every text has in which these words stand side by side.
    pub fn for_words(text: &str) -> Vec<Self> {
        let mut keys = Vec::new();
        each_key(&text.to_lowercase(), |key| keys.push(key));
        keys
    }

    /// The key of every word, or camelCase part of one, that starts like this.
    pub fn for_head(word: &str) -> Self {
        Self::head(word.as_bytes())
    }

    fn head(word: &[u8]) -> Self {
        let start = word.iter().take(HEAD_BYTES).fold(0, |start, byte| start << 8 | u64::from(byte | 0x20));
        let hash = mix(start, HEAD);
        Self { shard: (hash >> 29) as usize % SHARDS, hash }
    }

    /// Five bits of one 64-bit block.
    fn bits(self) -> u64 {
        (0..5).fold(0, |bits, number| bits | 1 << (self.hash >> (34 + 6 * number) & 63))
    }

    pub fn is_in(self, shard: &[u8]) -> bool {
        let (blocks, _) = shard.as_chunks();
        let block = blocks.get(self.hash as usize & blocks.len().wrapping_sub(1));
        block.is_some_and(|block| u64::from_le_bytes(*block) & self.bits() == self.bits())
    }
}

fn mix(value: u64, salt: u64) -> u64 {
    let product = u128::from(value ^ salt) * u128::from(WHOLE);
    ((product >> 64) as u64 ^ product as u64).wrapping_mul(HEAD).rotate_left(29)
}

/// The filter's shards for these texts.
pub fn build(texts: &[&str]) -> Vec<Vec<u8>> {
    let bytes: usize = texts.iter().map(|text| text.len()).sum();
    let mut width = (bytes / (12 * SHARDS)).next_power_of_two();
    let mut blocks = vec![0_u64; SHARDS * width];
    for text in texts {
        each_key(text, |key| blocks[key.shard * width + (key.hash as usize & (width - 1))] |= key.bits());
    }
    // How many keys there are is only known now, so it starts roomy and is halved while that leaves it sparse.
    while width > 1 {
        let halves = blocks.chunks(width).flat_map(|shard| shard.iter().zip(&shard[width / 2..]));
        let halved: Vec<u64> = halves.map(|(low, high)| low | high).collect();
        let set: u64 = halved.iter().map(|block| u64::from(block.count_ones())).sum();
        if set as f64 > MOST_FILL * 64.0 * halved.len() as f64 {
            break;
        }
        (blocks, width) = (halved, width / 2);
    }
    blocks.chunks(width).map(|shard| shard.iter().flat_map(|block| block.to_le_bytes()).collect()).collect()
}

fn each_key(text: &str, mut emit: impl FnMut(Key)) {
    let mut previous = None;
    let mut lower = Vec::new();
    each_word(text, |word| {
        let head = Key::head(word);
        lower.clear();
        lower.extend(word.iter().map(|byte| byte | 0x20));
        let whole = xxh3_64(&lower);
        emit(head);
        emit(Key { hash: whole, ..head });
        if let Some(previous) = previous.replace(whole) {
            emit(Key { hash: mix(previous, whole.rotate_left(17)), ..head });
        }
        if lower[1..] != word[1..] {
            let humps =
                (1..word.len() - 1).filter(|&at| word[at].is_ascii_uppercase() && word[at + 1].is_ascii_lowercase());
            humps.for_each(|hump| emit(Key::head(&word[hump..])));
        }
    });
}

/// Runs of ASCII letters and digits, once accents are gone. Any other letter is a word by itself.
fn each_word(text: &str, mut emit: impl FnMut(&[u8])) {
    let mut split = |plain: &[u8]| {
        plain
            .split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .for_each(&mut emit);
    };
    if text.is_ascii() {
        return split(text.as_bytes());
    }
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\0'..='\x7f' => plain.push(character),
            _ => fold_char(character, |folded| match folded {
                '\0'..='\x7f' => plain.push(folded),
                _ if folded.is_alphanumeric() => plain.extend([' ', folded, ' ']),
                _ => plain.push(' '),
            }),
        }
    }
    split(plain.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has(filter: &[Vec<u8>], keys: Vec<Key>) -> bool {
        keys.into_iter().all(|key| key.is_in(&filter[key.shard]))
    }

    #[test]
    fn it_knows_words_their_order_and_their_starts() {
        let filter = build(&["Error: ConnectionResetFailure at café", "无法连接数据库"]);
        for text in ["error connectionresetfailure", "AT CAFE", "连接"] {
            assert!(has(&filter, Key::for_words(text)), "{text}");
        }
        for text in ["cafe at", "missing", "接连"] {
            assert!(!has(&filter, Key::for_words(text)), "{text}");
        }
        assert!(has(&filter, vec![Key::for_head("connec"), Key::for_head("resetfail")]));
    }

    #[test]
    fn a_large_filter_misses_nothing_and_is_seldom_wrong() {
        let word = |number: u64| format!("{:x}", mix(number, 1));
        let text: Vec<_> = (0..20_000).map(word).collect();
        let filter = build(&[&text.join(" ")]);
        assert!(text.iter().all(|word| has(&filter, Key::for_words(word))));
        let wrong = (20_000..40_000).filter(|&number| has(&filter, Key::for_words(&word(number)))).count();
        assert!(wrong < 40, "{wrong}");
    }
}
