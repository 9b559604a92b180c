//! What the keyword index holds of a session.

use std::path::{Path, PathBuf};

use crate::privacy::Cleared;
use crate::session::{Step, tool_calls};

/// A document's position in its session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Slot {
    /// The files and commands, for the filters. Stored, but not searched.
    Activity,
    /// The title, the summaries and whatever came before the first prompt.
    About,
    /// What the store adds, such as the user's name and tags.
    Added,
    /// Counted from 1.
    Turn(u32),
    Rewound(u32),
}

impl Slot {
    pub fn code(self) -> u32 {
        match self {
            Self::Activity => 0,
            Self::About => 1,
            Self::Added => u32::MAX,
            Self::Turn(number) => 2 * number,
            Self::Rewound(number) => 2 * number + 1,
        }
    }

    pub fn from_code(code: u32) -> Self {
        match code {
            0 => Self::Activity,
            1 => Self::About,
            u32::MAX => Self::Added,
            _ if code.is_multiple_of(2) => Self::Turn(code / 2),
            _ => Self::Rewound(code / 2),
        }
    }
}

/// The files and the commands of a session, each one to a line.
pub struct Activity<'a> {
    pub files: &'a str,
    pub commands: &'a str,
}

impl<'a> Activity<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (files, commands) = text.split_once('\0').unwrap_or_default();
        Self { files, commands }
    }
}

/// Each turn with its prompt and its steps, then what belongs to no turn.
pub fn parts(session: &Cleared) -> impl Iterator<Item = (Slot, &str, &[Step])> {
    let transcript = &session.transcript;
    let turns = (1..).map(Slot::Turn).zip(&transcript.turns).chain((1..).map(Slot::Rewound).zip(&transcript.rewound));
    let turns = turns.map(|(slot, turn)| (slot, turn.prompt.as_str(), &turn.steps[..]));
    turns.chain([(Slot::About, "", &transcript.opening[..])])
}

/// With its `former_dirs`, a session that has moved gives the same texts as before, so none is embedded again.
pub fn documents<'a>(session: &'a Cleared, former_dirs: &'a [PathBuf]) -> impl Iterator<Item = (Slot, String)> {
    let dirs: Vec<_> = former_dirs.iter().chain(&session.dir).map(PathBuf::as_path).collect();
    let prose = parts(session).map(move |(slot, prompt, steps)| {
        let mut text = if slot == Slot::About { about(session) } else { prompt.to_owned() };
        add_steps(&mut text, steps, &dirs);
        (slot, text)
    });
    prose.chain([(Slot::Activity, activity(session))]).filter(|(_, text)| !text.is_empty())
}

fn about(session: &Cleared) -> String {
    // A title that only repeats the first prompt would count its words twice.
    let first_prompt = session.transcript.turns.first().map_or("", |turn| turn.prompt.trim_start());
    let title = session.title.iter().filter(|title| !first_prompt.starts_with(title.as_str()));
    title.chain(&session.transcript.summaries).map(String::as_str).collect::<Vec<_>>().join("\n")
}

fn add_steps(text: &mut String, steps: &[Step], dirs: &[&Path]) {
    let mut add = |line: &str| text.extend([if text.is_empty() { "" } else { "\n" }, line]);
    for step in steps {
        if let Step::Text(said) = step {
            add(said);
        }
    }
    for call in tool_calls(steps) {
        call.command.iter().for_each(|command| add(command));
        for file in &call.files {
            // The folders above the project would match every one of its sessions.
            add(&dirs.iter().find_map(|dir| file.strip_prefix(dir).ok()).unwrap_or(file).to_string_lossy());
        }
    }
}

fn activity(session: &Cleared) -> String {
    let files: Vec<_> = session.files().iter().map(|file| file.to_string_lossy().into_owned()).collect();
    let commands: Vec<_> = session.commands().collect();
    if files.is_empty() && commands.is_empty() {
        return String::new();
    }
    format!("{}\0{}", files.join("\n").replace('\0', ""), commands.join("\n"))
}
