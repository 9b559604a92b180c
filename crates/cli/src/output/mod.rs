//! Results go to stdout, and everything else to stderr.

use std::cell::Cell;
use std::io::{self, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use rethread_core::problem::{Problem, ProblemKind};
use rethread_core::{Error, Notice, Roots, privacy};
use serde::Serialize;

pub mod facts;
pub mod findings;
pub mod hints;
pub mod progress;
pub mod style;
pub mod table;
pub mod width;

pub use rethread_core::text::safe;
use style::{BOLD, ERROR, WARNING};
use table::Table;

const MOST_CANDIDATES: usize = 20;

pub struct Console {
    pub json: bool,
    /// On sample sessions, in a home that is about to vanish.
    pub is_demo: bool,
    /// Not even the erasing that was ordered earlier may run.
    pub is_dry_run: bool,
    is_something_left: Cell<bool>,
}

impl Console {
    pub fn new(json: bool) -> Self {
        Self { json, is_demo: false, is_dry_run: false, is_something_left: Cell::new(false) }
    }

    /// Makes the exit status 3: done, but something is left for the user to decide.
    pub fn leave_to_user(&self) {
        self.is_something_left.set(true);
    }

    pub fn is_something_left(&self) -> bool {
        self.is_something_left.get()
    }

    /// How the user starts a command on the sessions that they are looking at.
    pub fn program(&self) -> &'static str {
        if self.is_demo { "rethread demo" } else { "rethread" }
    }

    /// Whether a person can type and see.
    pub fn is_interactive(&self) -> bool {
        !self.json && io::stdin().is_terminal() && io::stdout().is_terminal()
    }

    pub fn has_colour(&self) -> bool {
        AutoStream::choice(&io::stdout()) != ColorChoice::Never
    }

    pub fn columns(&self) -> Option<usize> {
        terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into())
    }

    /// The text may hold our own styles. Whatever in it comes from a transcript has been through [`safe`].
    pub fn print(&self, text: &str) -> io::Result<()> {
        let plain = (!self.has_colour()).then(|| anstream::adapter::strip_str(text).to_string());
        let mut out = AutoStream::always(io::stdout().lock());
        unless_unread(out.write_all(plain.as_deref().unwrap_or(text).as_bytes()).and_then(|()| out.flush()))
    }

    pub fn print_lines(&self, lines: impl IntoIterator<Item = String>) -> io::Result<()> {
        self.print(&lines.into_iter().map(|line| line + "\n").collect::<String>())
    }

    pub fn print_json(&self, value: &impl Serialize) -> io::Result<()> {
        let json = serde_json::to_string_pretty(value)? + "\n";
        unless_unread(io::stdout().lock().write_all(safe::json(&json).as_bytes()))
    }

    pub fn note(&self, text: &str) {
        self.tell(format_args!("{}", safe::text(text)));
    }

    pub fn note_table(&self, table: &Table) {
        table.lines().for_each(|line| self.tell(format_args!("{line}")));
    }

    pub fn warn(&self, problems: &[Problem], roots: &Roots) {
        skipped(problems, roots).inspect(|text| self.warning(text));
    }

    pub fn warning(&self, text: &str) {
        self.tell(format_args!("{WARNING}warning:{WARNING:#} {}", safe::line(text)));
    }

    pub fn notify(&self, notices: &[Notice]) {
        for notice in notices {
            match notice {
                Notice::Note(text) => self.note(text),
                Notice::Warning(text) => self.warning(&privacy::masked(text)),
            }
        }
    }

    pub fn fail(&self, error: &anyhow::Error) {
        self.tell(format_args!("{ERROR}error:{ERROR:#} {}", safe::text(&explained(error))));
        let Some(error) = error.downcast_ref::<Error>() else { return };
        if let Error::AmbiguousId { candidates, .. } = error {
            self.note_table(&Table::new(candidates.iter().take(MOST_CANDIDATES), self.columns()));
        }
        if let Some(hint) = hints::hint(error, self.program()) {
            self.tell(format_args!("{BOLD}hint:{BOLD:#} {}", safe::line(&hint)));
        }
    }

    /// With stderr closed there is nobody left to tell.
    fn tell(&self, line: std::fmt::Arguments<'_>) {
        _ = writeln!(anstream::stderr(), "{line}");
    }
}

/// An error about the settings quotes their values.
fn explained(error: &anyhow::Error) -> String {
    let text = format!("{error:#}").trim_end().to_owned();
    match error.downcast_ref() {
        Some(Error::Settings { .. } | Error::WrongValue { .. }) => privacy::masked(&text),
        _ => text,
    }
}

/// When the reader has gone, as `head` does, the command still finishes and ends with its own status.
fn unless_unread(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// One line, however much was skipped. What is still wrong on the next run comes first.
pub fn skipped(problems: &[Problem], roots: &Roots) -> Option<String> {
    let first = problems.iter().min_by_key(|problem| problem.kind == ProblemKind::Damaged)?;
    let more = match problems.len() - 1 {
        0 => String::new(),
        more => format!(" (and {more} more)"),
    };
    Some(safe::line(&format!("{}: {}{more}", roots.abbreviated(&first.path).display(), first.detail)).into_owned())
}
