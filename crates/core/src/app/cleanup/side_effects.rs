//! Deciding whether a tool call may have changed a file.
//!
//! Transcripts do not record what a shell command or a third-party tool wrote, so a call counts as a write unless it is
//! known to be read-only.

use crate::session::ToolCall;

/// The names of read-only tools, in lowercase and without underscores.
const READ_ONLY_TOOLS: &[&str] = &[
    "filesearch",
    "fsread",
    "glob",
    "googlewebsearch",
    "grep",
    "grepsearch",
    "list",
    "listdirectory",
    "ls",
    "read",
    "readfile",
    "readmanyfiles",
    "searchfilecontent",
    "slashcommand",
    "todoread",
    "todowrite",
    "updateplan",
    "viewimage",
    "webfetch",
    "websearch",
    "writetodos",
];

/// Programs that write no file, whatever their arguments are.
const READ_ONLY_PROGRAMS: &[&str] =
    &["cat", "cd", "echo", "grep", "head", "ls", "nl", "printf", "pwd", "sleep", "tail", "true", "wc", "which"];

/// Returns false only if `call` is known to have changed no file.
pub fn may_change_files(call: &ToolCall) -> bool {
    match &call.command {
        Some(command) => !call.files.is_empty() || !is_read_only_command(command),
        None => !READ_ONLY_TOOLS.contains(&call.name.to_ascii_lowercase().replace('_', "").as_str()),
    }
}

fn is_read_only_command(command: &str) -> bool {
    // Redirections and substitutions can write, whichever program is named.
    if command.contains(['>', '`', '(']) {
        return false;
    }
    command.split(['|', '&', ';', '\n']).all(|simple_command| {
        simple_command.split_whitespace().next().is_none_or(|program| READ_ONLY_PROGRAMS.contains(&program))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_read_only_calls_change_no_file() {
        let tool = |name: &str| may_change_files(&ToolCall { name: name.into(), ..ToolCall::default() });
        assert_eq!(["Read", "fs_read", "list_directory"].map(tool), [false; 3]);
        assert_eq!(["Write", "apply_patch", "replace", "mcp__notes__read_and_clear"].map(tool), [true; 4]);
        let shell = |line: &str| may_change_files(&ToolCall { command: Some(line.into()), ..ToolCall::default() });
        assert_eq!(["ls -l", "cd src && cat a | head"].map(shell), [false; 2]);
        assert_eq!(
            ["echo a > b", "ls; rm a", "sed -i s/a/b/ c", "echo $(touch a)", "cat a | tee b"].map(shell),
            [true; 5]
        );
    }
}
