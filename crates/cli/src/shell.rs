//! A launch as one line that a shell can run.

use std::ffi::OsStr;

use rethread_core::Resumption;
use rethread_core::roots::Os;

use crate::output::safe;

pub fn line(resumption: &Resumption, os: Os) -> String {
    let Resumption { dir, launch, .. } = resumption;
    let quote = |text: &OsStr| word(text, os);
    let (dir, argv) =
        (quote(dir.as_ref()), launch.argv.iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" "));
    let set = launch.env.iter().map(|(name, value)| (name, quote(value.as_ref())));
    if os == Os::Windows {
        let unset = launch.unset.iter().map(|name| (name, "$null".to_owned()));
        let env: String = set.chain(unset).map(|(name, value)| format!("$env:{name} = {value}; ")).collect();
        return format!("Set-Location -ErrorAction Stop -LiteralPath {dir}; {env}& {argv}");
    }
    // `env` reads the same in every shell, fish included.
    let changes: String = launch
        .unset
        .iter()
        .map(|name| format!("-u {name} "))
        .chain(set.map(|(name, value)| format!("{name}={value} ")))
        .collect();
    format!("cd {dir} && {}{changes}{argv}", if changes.is_empty() { "" } else { "env " })
}

pub fn word(text: &OsStr, os: Os) -> String {
    if os == Os::Windows { powershell_word(text) } else { posix_word(text) }
}

fn posix_word(word: &OsStr) -> String {
    let printable = word.to_str().filter(|word| !word.contains(safe::is_unsafe));
    printable.and_then(|word| shlex::try_quote(word).ok()).map(String::from).unwrap_or_else(|| {
        // Spelt out, so that the line works and still holds nothing that a terminal would act on.
        let octal: String = word.as_encoded_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
        format!("\"$(printf '{octal}')\"")
    })
}

fn powershell_word(word: &OsStr) -> String {
    let doubled = |character| std::iter::repeat_n(character, 1 + usize::from(matches!(character, '\'' | '‘'..='‛')));
    format!("'{}'", safe::line(&word.to_string_lossy()).chars().flat_map(doubled).collect::<String>())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_back_any_word_and_the_line_stays_printable() {
        for word in ["plain", "my shop's $HOME `id` \\ !", "我的 项目", "a\nb\x1b[2J\u{202e}%s", ""] {
            let quoted = posix_word(word.as_ref());
            assert!(!quoted.contains(safe::is_unsafe), "{quoted:?}");
            let script = format!("printf %s {quoted}");
            let echoed = std::process::Command::new("/bin/sh").env_clear().args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8(echoed.stdout).unwrap(), word);
        }
    }

    #[test]
    fn powershell_quotes_are_doubled() {
        assert_eq!(powershell_word("it's $x’".as_ref()), "'it''s $x’’'");
    }
}
