//! The command line's top level, and the options that commands share. The comments here are its help text.

use clap::Parser;
use clap::builder::PossibleValuesParser;
use jiff::{SignedDuration, Timestamp};
use rethread_core::agents;
use rethread_core::search::Filter;

use crate::commands::Command;

/// Find and resume the chats of Kiro, opencode, Claude Code, Codex and Gemini CLI
#[derive(Debug, Parser)]
#[command(name = "rethread", version, after_help = "To look around with sample sessions: rethread demo")]
pub struct CommandLine {
    /// Print one JSON document
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Held in a folder with this name, or at or below this path
    #[arg(long, short = 'd')]
    dir: Vec<String>,
    /// Updated within this time: 30m, 24h, 7d, 2w
    #[arg(long, short = 'r', value_name = "TIME", value_parser = duration)]
    recent: Option<SignedDuration>,
    /// Read or wrote a file whose path contains this
    #[arg(long, value_name = "TEXT")]
    file: Vec<String>,
    /// Ran a command that contains this
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    cmd: Vec<String>,
    /// Of this agent
    #[arg(long, ignore_case = true, value_delimiter = ',', value_parser = agent_names())]
    agent: Vec<String>,
    /// With this tag
    #[arg(long)]
    tag: Vec<String>,
    /// Synced from this other machine
    #[arg(long, value_name = "NAME")]
    machine: Vec<String>,
    /// Holding a key, token or password
    #[arg(long)]
    secrets: bool,
}

impl Filters {
    /// Whether the word is `-dDIR` or `-rTIME`, which then applies. `-delete` names no folder.
    pub fn take_attached(&mut self, word: &str, is_folder: impl FnOnce(&str) -> bool) -> bool {
        let recent = word.strip_prefix("-r").and_then(|time| duration(time).ok());
        let dir = word.strip_prefix("-d").filter(|dir| !dir.is_empty() && is_folder(dir));
        self.recent = recent.or(self.recent);
        self.dir.extend(dir.map(str::to_owned));
        recent.is_some() || dir.is_some()
    }

    pub fn into_filter(self, now: Timestamp) -> Filter {
        Filter {
            agents: self.agent,
            dirs: self.dir,
            since: self.recent.and_then(|recent| now.checked_sub(recent).ok()),
            files: self.file,
            commands: self.cmd,
            tags: self.tag,
            machines: self.machine,
            with_secrets: self.secrets,
        }
    }
}

pub fn agent_names() -> PossibleValuesParser {
    PossibleValuesParser::new(agents::ALL.map(|agent| agent.name()))
}

pub fn duration(typed: &str) -> Result<SignedDuration, &'static str> {
    let span: Option<jiff::Span> = typed.trim().to_lowercase().parse().ok();
    span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok())
        .filter(|duration| !duration.is_negative())
        .ok_or("give a number and a unit, such as 30m, 24h, 7d or 2w")
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_grammar_is_consistent() {
        CommandLine::command().debug_assert();
    }

    #[test]
    fn durations_take_minutes_to_weeks() {
        let hours = |typed| duration(typed).map(|duration| duration.as_hours()).ok();
        assert_eq!(
            ["120m", "24h", "7D", "2w", "soon", "7", "-1d"].map(hours),
            [Some(2), Some(24), Some(168), Some(336), None, None, None]
        );
    }

    #[test]
    fn a_query_may_look_like_an_option() {
        let args = CommandLine::parse_from(["rethread", "search", "--force", "push", "--limit", "3", "--json"]);
        let Some(Command::Search(search)) = args.command else { panic!("not a search") };
        assert_eq!(
            (search.query.as_str(), search.more, search.limit, args.json),
            ("--force", vec!["push".to_owned()], 3, true)
        );
    }
}
