//! Splits identifiers into words, and tells random strings from words.

/// Splits `text` into its runs of digits and its words, at separators and at changes of case.
pub fn split_words(text: &str) -> impl Iterator<Item = &str> {
    let bytes = text.as_bytes();
    let mut position = 0;
    std::iter::from_fn(move || {
        let count_while =
            |start: usize, predicate: fn(&u8) -> bool| bytes[start..].iter().take_while(|byte| predicate(byte)).count();
        let start = position + bytes[position..].iter().position(u8::is_ascii_alphanumeric)?;
        position = start
            + match count_while(start, u8::is_ascii_uppercase) {
                0 if bytes[start].is_ascii_digit() => count_while(start, u8::is_ascii_digit),
                capitals @ (0 | 1) => capitals + count_while(start + capitals, u8::is_ascii_lowercase),
                // The last capital of `APIKey` starts the next word.
                capitals if bytes.get(start + capitals).is_some_and(u8::is_ascii_lowercase) => capitals - 1,
                capitals => capitals,
            };
        Some(&text[start..position])
    })
}

/// Returns whether `word` is in `list`, ignoring case.
pub fn is_listed(word: &str, list: &[&str]) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

/// For each letter from `a` to `z`, the letters that commonly follow it in English words and in identifiers.
const COMMON_SUCCESSORS: [&str; 26] = [
    "bcdfgiklmnprstuvwy",
    "abeilorsu",
    "acehiklmortuy",
    "adeilorsu",
    "abcdefgilmnpqrstvwxy",
    "aefilorstuy",
    "aeghinorsu",
    "aeiortu",
    "abcdefglmnoprstvxz",
    "es",
    "eips",
    "adeilostuvy",
    "abdeimopsu",
    "acdefgiklnopstuv",
    "abcdfgiklmnoprstuvw",
    "aehiloprstu",
    "u",
    "acdefgiklmnorstuvy",
    "acehiklopstuy",
    "acdefhiloprstuy",
    "abcdegilmnprst",
    "aeio",
    "aehinors",
    "eipt",
    "npst",
    "e",
];
/// Words and identifiers have about 20% of unusual pairs of characters, and random strings about 70%.
const MIN_UNUSUAL_PERCENT: usize = 45;
const MIN_UNUSUAL_PAIRS: usize = 4;
const MIN_HEXADECIMAL_DIGITS: usize = 16;

/// Returns whether `value` looks generated, as hexadecimal and base64 strings do, rather than composed of words.
///
/// Shannon entropy does not separate the two at these lengths: `CancellationToken` has about as much as a hexadecimal
/// key of its length. The share of adjacent characters that rarely meet in a word does.
pub fn is_random(value: &str) -> bool {
    let bytes = value.as_bytes();
    let is_filler = 2 * bytes.iter().filter(|byte| matches!(byte, b'x' | b'X')).count() > bytes.len();
    if bytes.len() < 8 || is_filler {
        return false;
    }
    let (mut pair_count, mut unusual_count) = (0, 0);
    for pair in bytes.windows(2).filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric)) {
        pair_count += 1;
        unusual_count += usize::from(is_unusual_pair(pair[0], pair[1]));
    }
    if unusual_count >= MIN_UNUSUAL_PAIRS && 100 * unusual_count >= MIN_UNUSUAL_PERCENT * pair_count {
        return true;
    }
    // Hexadecimal digits form few unusual pairs.
    let is_hexadecimal = |part: &str| {
        let part = part.strip_prefix("0x").unwrap_or(part);
        part.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
            && part.bytes().filter(u8::is_ascii_hexdigit).count() >= MIN_HEXADECIMAL_DIGITS
    };
    unusual_count >= 2 && (is_hexadecimal(value) || value.split(['_', '-', '.', ':']).any(is_hexadecimal))
}

fn is_unusual_pair(first: u8, second: u8) -> bool {
    if first.is_ascii_digit() || second.is_ascii_digit() {
        return first.is_ascii_digit() != second.is_ascii_digit();
    }
    let successors = COMMON_SUCCESSORS[usize::from(first.to_ascii_lowercase() - b'a')];
    (first.is_ascii_lowercase() && second.is_ascii_uppercase())
        || !successors.as_bytes().contains(&second.to_ascii_lowercase())
}
