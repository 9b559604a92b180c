use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::CommandFactory;
use serde_json::json;

use crate::args::CommandLine;
use crate::completion;
use crate::output::Console;

#[derive(Debug, clap::Args)]
pub struct CompletionsArgs {
    #[arg(ignore_case = true, value_parser = ["bash", "zsh", "fish", "powershell", "elvish"])]
    shell: String,
}

#[derive(Debug, clap::Args)]
pub struct ManArgs {
    /// Write a page for each command into this folder, such as ~/.local/share/man/man1
    dir: Option<PathBuf>,
}

pub fn completions(args: &CompletionsArgs, console: &Console) -> Result<()> {
    print("script", &completion::script(&args.shell)?, console)
}

pub fn man(args: &ManArgs, console: &Console) -> Result<()> {
    let Some(dir) = &args.dir else {
        let mut page = Vec::new();
        clap_mangen::Man::new(CommandLine::command()).render(&mut page)?;
        return print("page", str::from_utf8(&page)?, console);
    };
    if !dir.is_dir() && CommandLine::command().find_subcommand(dir).is_some() {
        let name = dir.display();
        bail!("DIR \"{name}\" is a command's name; run `rethread {name} --help`, or write ./{name} for a directory");
    }
    std::fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(CommandLine::command(), dir))
        .with_context(|| format!("cannot write to {}", dir.display()))?;
    print("dir", &format!("{}\n", dir.display()), console)
}

fn print(key: &str, text: &str, console: &Console) -> Result<()> {
    Ok(if console.json { console.print_json(&json!({key: text.trim_end()})) } else { console.print(text) }?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reference() -> String {
        let mut top = CommandLine::command().term_width(110).disable_help_subcommand(true);
        top.build();
        let section = |command: &clap::Command| {
            let help = command.clone().term_width(110).render_help().to_string();
            let lines: Vec<_> = help.lines().map(str::trim_end).collect();
            format!("\n## {}\n\n```text\n{}\n```\n", command.get_name(), lines.join("\n"))
        };
        let sections: String = [&top].into_iter().chain(top.get_subcommands()).map(section).collect();
        format!(
            "# Commands\n\nThis is each command's `--help`. `INSTA_UPDATE=always cargo test reference` rewrites it.\n{sections}"
        )
    }

    #[test]
    fn the_command_reference_is_current() {
        let file = rethread_sandbox::repository().join("docs/commands.md");
        if std::env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
            std::fs::write(&file, reference()).unwrap();
        }
        assert!(std::fs::read_to_string(file).unwrap() == reference(), "docs/commands.md is out of date");
    }
}
