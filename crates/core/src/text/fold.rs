//! Forgetting case, accents and width.

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    text.chars().for_each(|character| fold_char(character, |plain| folded.push(plain)));
    folded
}

#[inline]
pub fn fold_char(character: char, mut emit: impl FnMut(char)) {
    match character {
        '\0'..='\x7f' => emit(character.to_ascii_lowercase()),
        '\u{4e00}'..='\u{9fff}' => emit(character),
        _ => decompose_compatible(character, |part| {
            for lower in part.to_lowercase() {
                match spelled_out(lower) {
                    Some(plain) => plain.chars().for_each(&mut emit),
                    None => emit(lower),
                }
            }
        }),
    }
}

/// What a plain keyboard types for the characters that Unicode does not take apart.
fn spelled_out(character: char) -> Option<&'static str> {
    Some(match character {
        '\u{300}'..='\u{36f}' | '\u{fe0f}' => "",
        'ß' => "ss",
        'æ' => "ae",
        'œ' => "oe",
        'ø' => "o",
        'ł' => "l",
        'đ' | 'ð' => "d",
        'ı' => "i",
        'ς' => "σ",
        '‘' | '’' => "'",
        '“' | '”' => "\"",
        _ => return None,
    })
}

/// A character that belongs to the one before it.
pub fn is_mark(character: char) -> bool {
    is_combining_mark(character) || matches!(character, '\u{ff9e}' | '\u{ff9f}')
}

/// A letter of a script in which spaces do not set words apart: Chinese, Japanese, Korean, Thai and their like.
pub fn is_unspaced(character: char) -> bool {
    let in_block = matches!(
        character,
        '\u{e00}'..='\u{eff}'
            | '\u{1000}'..='\u{109f}'
            | '\u{1100}'..='\u{11ff}'
            | '\u{1780}'..='\u{17ff}'
            | '\u{3005}'..='\u{3007}'
            | '\u{3040}'..='\u{31ff}'
            | '\u{3400}'..='\u{4dff}'
            | '\u{ac00}'..='\u{d7ff}'
            | '\u{f900}'..='\u{faff}'
            | '\u{ff66}'..='\u{ffdc}'
            | '\u{20000}'..='\u{323af}'
    );
    matches!(character, '\u{4e00}'..='\u{9fff}') || (in_block && character.is_alphanumeric())
}

/// A letter or digit of a script that sets its words apart.
pub fn is_spaced_letter(character: char) -> bool {
    character.is_ascii_alphanumeric() || (!is_unspaced(character) && character.is_alphanumeric())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_word_fold_alike() {
        for (one, other) in
            [("CAFÉ", "cafe\u{301}"), ("Straße", "STRASSE"), ("ＡＰＩ", "api"), ("ﾛｸﾞ", "ログ"), ("Łódź", "lodz")]
        {
            assert_eq!(fold(one), fold(other));
        }
        assert_ne!(fold("ロク"), fold("ログ"));
    }
}
