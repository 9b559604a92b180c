use std::fs;

use rethread_core::settings::{Key, KiroUi, LlmProvider, SemanticModel, Settings};
use rethread_core::{Config, Error, Notice};

use super::*;

fn config(sandbox: &Sandbox) -> Config {
    Config::open(Roots::under(&sandbox.home), Clock::System).unwrap()
}

fn set(sandbox: &Sandbox, key: &str, value: &str) -> Result<()> {
    config(sandbox).set(Config::key(key)?, value)
}

fn remove(sandbox: &Sandbox, key: &str, value: &str) -> Result<()> {
    config(sandbox).remove(Config::key(key)?, value)
}

fn text(sandbox: &Sandbox) -> String {
    fs::read_to_string(sandbox.path(CONFIG)).unwrap()
}

fn opened(content: impl AsRef<[u8]>) -> Result<Rethread> {
    let sandbox = Sandbox::default();
    sandbox.write(CONFIG, content);
    Rethread::open(Roots::under(&sandbox.home), Clock::System)
}

fn read(content: impl AsRef<[u8]>) -> Settings {
    opened(content).unwrap().settings().clone()
}

fn refusal(content: impl AsRef<[u8]>) -> String {
    opened(content).err().unwrap().to_string()
}

#[test]
fn the_defaults_call_no_llm_unasked_and_keep_what_expires() {
    let settings = read("");
    assert_eq!((settings.llm.provider, settings.llm.auto_enrich), (LlmProvider::Auto, false));
    assert_eq!((settings.semantic.model, settings.background), (SemanticModel::Auto, true));
    assert_eq!(settings.keep.agents, ["claude", "gemini"]);
}

#[test]
fn every_key_reaches_the_typed_settings_and_the_manual() {
    let manual = fs::read_to_string(rethread_sandbox::repository().join("docs/settings.md")).unwrap();
    for key in Key::all() {
        let sandbox = herd();
        let before = open(&sandbox).settings().clone();
        let changes = |value: &&str| set(&sandbox, &key.name, value).is_ok() && *open(&sandbox).settings() != before;
        assert!(
            [ALPACA, "codex", "none", "tui", "on", "off", "7", "http://h", "s3://b"].iter().any(changes),
            "{}",
            key.name
        );
        let name = if key.name.starts_with("homes.") { "homes.AGENT" } else { &key.name };
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = "[resume]\nui = \"tui\"\nextra_args = [\"-m\", \"a b\"]\n[privacy]\nexclude_dirs = [\"/é\"]\n";
    let wanted = read(clean);
    assert_eq!((wanted.resume.ui, &wanted.resume.extra_args), (Some(KiroUi::Tui), &strings(&["-m", "a b"])));
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert_eq!(read(utf16), wanted);
    for variant in [
        &format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        "resume.ui = ' TUI '\nresume.extra_args = '-m \"a b\"'\nprivacy.exclude_dirs = '/é'",
        "resume = {ui = 'tui', extra-args = ['-m', 'a b']}\n'Privacy.Exclude_Dirs' = ['/é', '']\nbackground = 'yes'",
    ] {
        assert_eq!(read(variant), wanted, "{variant}");
    }
    assert_eq!(read("keep.agents = 'Codex, claude'").keep.agents, ["codex", "claude"]);
}

#[test]
fn a_wrong_value_stops_the_run_with_its_line_and_the_fix() {
    for (content, told) in [
        ("[llm]\nprovider = 'olama'", "line 2: llm.provider: \"olama\" is not auto, kiro"),
        ("semantic.model = 'englsh'", "did you mean english?"),
        ("\n\nprivacy.exclude_dirs = '/a, /b'", "line 3: privacy.exclude_dirs: \"/a, /b\" names several"),
        ("privacy.exclude_dirs = ['$HOME/a']", "with ~ for your home"),
        ("privacy.exclude_dirs = '/home/$USER/a'", "has a variable"),
        ("privacy.exclude_dirs = '/a:/b'", "names several"),
        ("privacy.exclude_dirs = '/a ~/b'", "names several"),
        ("privacy.exclude_dirs = '~dev/a'", "not a plain path"),
        ("privacy.exclude_dirs = 'file:///a'", "not a plain path"),
        ("privacy.exclude_sessions = 'efd8'", "too short"),
        ("privacy.exclude_dirs = ['/a/*']", "is a pattern"),
        ("privacy.exclude_dirs = [\"C:\\temp\"]", "'single quotes'"),
        ("llm.provider = ['none', 'auto']", "one value"),
        ("llm.provider = 'none'\nLLM.provider = 'auto'", "set twice"),
        ("\nllm.provider = none", "line 2"),
        ("format = 2", "a newer one"),
    ] {
        assert!(refusal(content).contains(told), "{}", refusal(content));
    }
    assert!(refusal(b"\n# caf\xe9").contains("line 2 is not UTF-8"));
}

#[test]
fn an_unknown_key_warns_unless_it_may_be_meant_to_hide_something() {
    let notices = opened("[llm]\nprovder = 'none'\n[colours]").unwrap().take_notices();
    let [Notice::Warning(key), Notice::Warning(section)] = &notices[..] else { panic!("{notices:?}") };
    assert!(key.ends_with("line 2: llm.provder is not a setting; did you mean llm.provider?"), "{key}");
    assert!(section.contains("line 3: colours"), "{section}");
    for content in ["[privcy]\ndirs = []", "[llm]\nexclude_dirs = []", "ignore = []", "[[privacy]]", "privacy.x = 1"] {
        assert!(refusal(content).contains("is not a setting"), "{content}");
    }
}

#[test]
fn a_change_keeps_comments_layout_and_line_ends() {
    let sandbox = Sandbox::default();
    let before =
        "# mine\n[llm]\nprovider = 'none' # for now\n\n[homes]\nkiro = [\n    '/a', # old\n    '/b' # work\n]\n# end\n";
    sandbox.write(CONFIG, before.replace('\n', "\r\n"));
    set(&sandbox, "llm.provider", "OLLAMA").unwrap();
    set(&sandbox, "homes.kiro", "/c/").unwrap();
    set(&sandbox, "homes.kiro", "/c").unwrap();
    set(&sandbox, "resume.extra_args", "--model 'a b'").unwrap();
    let after = "# mine\n[llm]\nprovider = \"ollama\" # for now\n\n[homes]\nkiro = [\n    '/a', # old\n    '/b', # work\n    \
                 \"/c\"\n]\n# end\n\n[resume]\nextra_args = \"--model 'a b'\"\n";
    assert_eq!(text(&sandbox), after.replace('\n', "\r\n"));
    for home in ["/b", "/c", "/a"] {
        remove(&sandbox, "homes.kiro", home).unwrap();
    }
    assert!(text(&sandbox).contains("# old") && text(&sandbox).contains("# work"));
    assert!(open(&sandbox).settings().homes["kiro"].is_empty());
}

#[test]
fn a_key_joins_a_section_however_that_is_written() {
    for content in ["llm.model = 'm'", "llm = {model = 'm'}", "[LLM]\nmodel = 'm'\n[sync]", "'llm.model' = 'm'"] {
        let sandbox = Sandbox::default();
        sandbox.write(CONFIG, content);
        set(&sandbox, "llm.provider", "none").unwrap();
        set(&sandbox, "background", "off").unwrap();
        assert_eq!(read(text(&sandbox)), read("llm.model = 'm'\nllm.provider = 'none'\nbackground = false"));
    }
}

#[cfg(unix)]
#[test]
fn a_linked_file_stays_a_link_and_a_broken_link_stops_the_run() {
    let sandbox = Sandbox::default();
    let real = sandbox.write("dotfiles/rethread.toml", "");
    std::os::unix::fs::symlink(&real, sandbox.folder(".config/rethread").join("config.toml")).unwrap();
    set(&sandbox, "background", "false").unwrap();
    assert_eq!(fs::read_to_string(&real).unwrap(), "format = 1\nbackground = false\n");
    fs::remove_file(real).unwrap();
    assert!(matches!(try_open(Roots::under(&sandbox.home)), Err(Error::Settings { .. })));
}

#[test]
fn wrong_values_can_be_mended_one_by_one() {
    let sandbox = Sandbox::default();
    sandbox.write(CONFIG, "llm.provider = 'banana'\nkeep.agents = ['cluade', 'codex']\nbackground = 1.5");
    set(&sandbox, "llm.provider", "").unwrap();
    remove(&sandbox, "keep.agents", "cluade").unwrap();
    set(&sandbox, "background", "true").unwrap();
    assert_eq!(*open(&sandbox).settings(), read("keep.agents = ['codex']"));
}

#[test]
fn a_list_starts_from_its_default_and_can_be_emptied() {
    let sandbox = Sandbox::default();
    remove(&sandbox, "keep.agents", "Claude").unwrap();
    assert_eq!(open(&sandbox).settings().keep.agents, ["gemini"]);
    assert!(matches!(remove(&sandbox, "keep.agents", "claude"), Err(Error::WrongValue { .. })));
    remove(&sandbox, "keep.agents", "gemini").unwrap();
    assert!(open(&sandbox).settings().keep.agents.is_empty());
}

#[test]
fn an_exclusion_is_stored_in_full_and_erased_from_the_cache() {
    let sandbox = herd();
    let mut config = config(&sandbox);
    config.set(Config::key("privacy.exclude_sessions").unwrap(), "aaaa").unwrap();
    config.set(Config::key("privacy.exclude_dirs").unwrap(), "./plains").unwrap();
    assert!(holds(&sandbox, ".cache", "alpaca"));
    config.enforce(Config::key("privacy.exclude_dirs").unwrap(), "./plains").unwrap();
    assert!(!holds(&sandbox, ".cache", "alpaca") && !holds(&sandbox, ".cache", "bison"));
    let privacy = read(text(&sandbox)).privacy;
    assert_eq!((privacy.exclude_sessions, privacy.exclude_dirs), (strings(&[ALPACA]), vec![sandbox.path("plains")]));
    assert!(matches!(set(&sandbox, "privacy.exclude_sessions", "cccccccc"), Err(Error::UnknownId(_))));
    remove(&sandbox, "privacy.exclude_sessions", "aaaaaaaa").unwrap();
    assert_eq!(listed(&mut open(&sandbox), Filter::default()), [ALPACA]);
}

#[test]
fn changes_at_the_same_time_all_arrive() {
    let sandbox = &Sandbox::default();
    std::thread::scope(|scope| {
        for number in 0..8 {
            scope.spawn(move || set(sandbox, "homes.codex", &format!("/home{number}")).unwrap());
        }
    });
    assert_eq!(read(text(sandbox)).homes["codex"].len(), 8);
}
