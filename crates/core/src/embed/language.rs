//! Whether a user writes in English, for `semantic.model = "auto"`.

use whatlang::Lang;

/// Some words in another script are enough: code and error messages are in English whatever the user speaks.
const LEAST_OTHER_SCRIPT: f32 = 0.1;

/// Takes each session's prompts. Those too short or too technical to tell do not count.
pub fn foreign_share(sessions: &[String]) -> f32 {
    let verdicts: Vec<bool> = sessions.iter().filter_map(|prompts| is_foreign(prompts)).collect();
    verdicts.iter().filter(|&&is_foreign| is_foreign).count() as f32 / verdicts.len().max(1) as f32
}

fn is_foreign(prompts: &str) -> Option<bool> {
    let letters = || prompts.chars().filter(|character| character.is_alphabetic());
    let beyond_latin = letters().filter(|letter| !matches!(letter, '\0'..='\u{24f}' | '\u{1e00}'..='\u{1eff}')).count();
    if beyond_latin as f32 > LEAST_OTHER_SCRIPT * letters().count() as f32 {
        return Some(true);
    }
    let words =
        prompts.split_whitespace().map(|word| word.trim_matches(|character: char| !character.is_alphanumeric()));
    let prose: Vec<_> = words.filter(|word| word.chars().all(char::is_alphabetic)).collect();
    let guess = whatlang::detect(&prose.join(" "))?;
    (guess.lang() == Lang::Eng || guess.is_reliable()).then(|| guess.lang() != Lang::Eng)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prompts_in_other_languages_are_foreign_despite_their_english_terms() {
        for prompts in [
            "帮我看看 docker compose up 为什么报错 connection refused",
            "Почему падает cargo build в GitHub Actions?",
            "Warum schlägt der Build fehl? Bitte schau dir die Datei src/main.rs an und behebe den Fehler",
            "¿Por qué falla el deploy? Revisa el archivo docker-compose.yml y arregla los errores de la base de datos",
        ] {
            assert_eq!(is_foreign(prompts), Some(true), "{prompts}");
        }
    }

    #[test]
    fn terse_or_technical_english_is_not_foreign() {
        for prompts in [
            "fix flaky websocket test",
            "ok\ncontinue\ncommit\npush",
            "kubectl get pods -n prod\nnpm ERR! code ELIFECYCLE errno 1",
            "Rename the variable λ in José's café module",
            "",
        ] {
            assert_ne!(is_foreign(prompts), Some(true), "{prompts}");
        }
    }
}
