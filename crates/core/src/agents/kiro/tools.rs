//! Tool calls. A converted session mixes the names of all generations, so each is accepted everywhere.

use std::path::PathBuf;

use serde::Deserialize;

use crate::read::json::{self, RawValue, Text};
use crate::read::lenient::{Many, Maybe};
use crate::session::{Detail, ToolCall};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ShellArguments<'a> {
    command: Maybe<Text<'a>>,
}

/// The arguments of a file tool, or of one of its operations.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct FileArguments<'a> {
    mode: Maybe<Text<'a>>,
    path: Maybe<Text<'a>>,
    #[serde(rename = "targetFile")]
    target_file: Maybe<Text<'a>>,
    paths: Many<String>,
    image_paths: Many<String>,
    operations: Many<FileArguments<'a>>,
    ops: Many<FileArguments<'a>>,
}

impl FileArguments<'_> {
    fn gather(&self, files: &mut Vec<PathBuf>) {
        if self.mode.as_str() != "Directory" {
            files.extend(self.path.filled().or(self.target_file.filled()).map(PathBuf::from));
            files.extend(self.paths.0.iter().chain(&self.image_paths.0).map(PathBuf::from));
            self.operations.0.iter().chain(&self.ops.0).for_each(|operation| operation.gather(files));
        }
    }
}

pub fn call(name: &Maybe<Text<'_>>, arguments: Option<&RawValue>, detail: Detail) -> ToolCall {
    let name = name.as_str();
    let mut call = ToolCall { name: name.to_owned(), input: text(arguments, detail), ..ToolCall::default() };
    match name {
        "shell" | "execute_bash" | "execute_cmd" | "execute_pwsh" => {
            let arguments: ShellArguments = arguments.and_then(json::parse).unwrap_or_default();
            call.command = arguments.command.filled().map(str::to_owned);
        }
        "read" | "fs_read" | "read_file" | "read_files" | "write" | "fs_write" | "fs_append" | "str_replace"
        | "delete_file" => {
            arguments.and_then(json::parse::<FileArguments>).unwrap_or_default().gather(&mut call.files);
        }
        _ => {}
    }
    call
}

/// The searchable text of a tool's arguments or result.
pub fn text(value: Option<&RawValue>, detail: Detail) -> String {
    detail.tool_text(|| value.map(json::strings).unwrap_or_default())
}

pub fn is_failure(status: &Maybe<Text<'_>>) -> bool {
    ["error", "failed", "denied", "rejected", "cancelled"].iter().any(|word| status.as_str().eq_ignore_ascii_case(word))
}
