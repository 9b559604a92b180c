//! The programs that are running, to tell an open session from a lock that a crash left.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use jiff::Timestamp;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// Without a version or an extension.
const INTERPRETERS: [&str; 9] = ["node", "nodejs", "bun", "deno", "python", "sh", "bash", "dash", "zsh"];

#[derive(Debug, Clone, Default)]
pub struct Process {
    pub pid: u32,
    /// Its name, then its command line.
    pub words: Vec<String>,
    pub cwd: Option<PathBuf>,
    /// The start time, in whole seconds.
    pub started_at: Option<Timestamp>,
}

impl Process {
    /// Returns the command line without the program.
    pub fn arguments(&self) -> &[String] {
        self.words.get(2..).unwrap_or_default()
    }

    /// Returns whether the command line has one of `candidates`, alone or as in `--flag=value`.
    pub fn has_any_argument(&self, candidates: &[&str]) -> bool {
        self.arguments().iter().any(|argument| candidates.contains(&argument.split('=').next().unwrap_or_default()))
    }

    /// Whether the program, or the script that it runs, has this in its file name.
    pub fn is(&self, name: &str) -> bool {
        self.words.iter().take(2).chain(self.script()).any(|word| file_name(word).contains(name))
    }

    /// What other programs are given, as in `vim CLAUDE.md`, is only data.
    fn script(&self) -> Option<&String> {
        let program = file_name(self.words.get(1)?);
        let program = program.split(|character: char| !character.is_ascii_alphabetic()).next()?;
        let mut arguments = self.words[2..].iter().take_while(|word| !matches!(word.as_str(), "-c" | "-lc" | "-e"));
        arguments.find(|word| !word.starts_with('-')).filter(|_| INTERPRETERS.contains(&program))
    }
}

fn file_name(word: &str) -> String {
    Path::new(word).file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Ends a child of ours with all that it started. The clients are launchers, which would leave the real program running.
pub fn end_with_descendants(child: &std::process::Child) {
    let Ok(mut system) = System::new() else { return };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing().without_tasks());
    let mut doomed = vec![sysinfo::Pid::from_u32(child.id())];
    while let Some(pid) = doomed.pop() {
        doomed.extend(system.processes().values().filter(|it| it.parent() == Some(pid)).map(sysinfo::Process::pid));
        _ = system.process(pid).map(sysinfo::Process::kill);
    }
}

/// Asks the system once, when first needed.
#[derive(Debug, Default)]
pub struct Processes(OnceLock<Vec<Process>>);

impl Processes {
    /// For tests.
    pub fn exactly(processes: Vec<Process>) -> Self {
        Self(processes.into())
    }

    /// Without zombies, and without this process.
    pub fn all(&self) -> &[Process] {
        self.0.get_or_init(|| {
            let Ok(mut system) = System::new() else { return Vec::new() };
            let wanted =
                ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always).with_cwd(UpdateKind::Always);
            system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
            let is_alive =
                |process: &&sysinfo::Process| !matches!(process.status(), ProcessStatus::Zombie | ProcessStatus::Dead);
            let others = system
                .processes()
                .values()
                .filter(is_alive)
                .filter(|process| process.pid().as_u32() != std::process::id());
            let describe = |process: &sysinfo::Process| {
                let words = [process.name()].into_iter().chain(process.cmd().iter().map(AsRef::as_ref));
                let words = words.map(|word| word.to_string_lossy().into_owned()).collect();
                let start_second = i64::try_from(process.start_time()).ok().filter(|&second| second > 0);
                let started_at = start_second.and_then(|second| Timestamp::from_second(second).ok());
                Process { pid: process.pid().as_u32(), words, cwd: process.cwd().map(Path::to_owned), started_at }
            };
            others.map(describe).collect()
        })
    }

    /// Returns the `PWD` that process `pid` was started with. Unlike its `cwd`, this does not follow a rename.
    pub fn read_initial_directory(&self, pid: u32) -> Option<PathBuf> {
        let pid = sysinfo::Pid::from_u32(pid);
        let mut system = System::new().ok()?;
        let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, refresh_kind);
        let variables = system.process(pid)?.environ();
        variables.iter().find_map(|variable| variable.to_str()?.strip_prefix("PWD=")).map(PathBuf::from)
    }

    pub fn with_pid(&self, pid: u32) -> Option<&Process> {
        self.all().iter().find(|process| process.pid == pid)
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &Process> {
        self.all().iter().filter(move |process| process.is(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_its_program_or_its_script_but_not_its_arguments() {
        let is_claude = |line: &str| {
            Process { pid: 1, words: line.split(' ').map(str::to_owned).collect(), ..Process::default() }.is("claude")
        };
        for line in ["2.1.3 claude -c", "MainThread /bin/node --no-warnings /bin/claude", "x python3.12 fake-claude"] {
            assert!(is_claude(line), "{line}");
        }
        for line in ["vim vim CLAUDE.md", "tail tail -f claude.log", "sh sh -c claude", "node node lint.js CLAUDE.md"] {
            assert!(!is_claude(line), "{line}");
        }
    }
}
