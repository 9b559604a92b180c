//! Where the user's shell sets `KIRO_HOME`. Profiles are read as text and never run.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::HOME_VARIABLE;
use crate::read::files;
use crate::roots::Roots;

const IN_HOME: [&str; 14] = [
    ".profile",
    ".bash_profile",
    ".bash_login",
    ".bashrc",
    ".bash_aliases",
    ".zshenv",
    ".zprofile",
    ".zshrc",
    ".zlogin",
    ".kshrc",
    ".cshrc",
    ".tcshrc",
    ".xprofile",
    ".login",
];

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let name = format!(
        r"\b{HOME_VARIABLE}=|\$[eE]nv:{HOME_VARIABLE}\s*=\s*|\b(?:set|setenv|SETUVAR)(?:\s+-\S+)*\s+{HOME_VARIABLE}[\s:]+"
    );
    Regex::new(&format!(r#"(?:{name})((?:"[^"]*"|'[^']*'|\\.|[^\s;'"])+)"#)).expect("the pattern is fixed")
});
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(?:[eE]nv:)?(\w+)|\$\{(\w+)(?::?-([^}]*))?\}").expect("the pattern is fixed"));

/// The line itself is never shown: it may set a secret too.
#[derive(Debug, PartialEq)]
pub struct Assignment {
    pub file: PathBuf,
    pub line: usize,
    /// `None` if only a shell could work it out.
    pub home: Option<PathBuf>,
    /// It sets nothing any more, but still tells where sessions may be.
    pub is_commented_out: bool,
}

pub fn assignments(roots: &Roots) -> Vec<Assignment> {
    let mut found = Vec::new();
    for file in profiles(roots) {
        let Ok(content) = files::read(&file) else { continue };
        for (line, text) in (1..).zip(String::from_utf8_lossy(&content).lines()) {
            let Some(matched) = text.contains(HOME_VARIABLE).then(|| ASSIGNMENT.captures(text)).flatten() else {
                continue;
            };
            let before = &text[..matched.get_match().start()];
            let is_commented_out = before.split_whitespace().any(|word| word.starts_with('#'));
            found.push(Assignment { file: file.clone(), line, home: path(&matched[1], roots), is_commented_out });
        }
    }
    found
}

fn profiles(roots: &Roots) -> Vec<PathBuf> {
    let folders = [roots.home.clone()].into_iter().chain(roots.var_path("ZDOTDIR"));
    let mut all: Vec<_> = folders.flat_map(|folder| IN_HOME.map(|name| folder.join(name))).collect();
    let configured =
        ["fish", "fish/conf.d", "environment.d", "powershell"].map(|name| roots.xdg_config_home().join(name));
    let personal =
        [".bashrc.d", "Documents/PowerShell", "Documents/WindowsPowerShell"].map(|name| roots.home.join(name));
    for folder in configured.iter().chain(&personal) {
        let entries = files::entries(folder, &mut Vec::new());
        all.extend(entries.iter().filter(|entry| !entry.is_leftover()).map(files::Entry::path));
    }
    all.sort();
    all.dedup();
    all
}

fn path(word: &str, roots: &Roots) -> Option<PathBuf> {
    let [unquoted] = <[String; 1]>::try_from(shlex::split(word)?).ok()?;
    let expand = |text: &str| {
        let value = |found: &Captures<'_>| match found.get(1).or(found.get(2)).map_or("", |name| name.as_str()) {
            "HOME" => Some(roots.home.to_string_lossy().into_owned()),
            HOME_VARIABLE => None,
            name => roots.var(name).map(|value| value.to_string_lossy().into_owned()),
        };
        let default = |found: &Captures<'_>| found.get(3).map_or("$", |default| default.as_str()).to_owned();
        VARIABLE.replace_all(text, |found: &Captures<'_>| value(found).unwrap_or_else(|| default(found))).into_owned()
    };
    // A default may name a variable in turn.
    let expanded = expand(&expand(&unquoted));
    let path = Path::new(&expanded);
    (!expanded.contains(['$', '`']) && (path.has_root() || path.starts_with("~"))).then(|| roots.configured(path))
}
