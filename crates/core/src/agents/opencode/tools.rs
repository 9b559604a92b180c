//! Tool calls: what they ran and touched, and their output, wherever the client put it.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::paths;
use crate::read::files;
use crate::read::json::{self, RawValue, Text};
use crate::read::patch::patched_files;
use crate::session::{Detail, ToolCall};

pub const SHELL_TOOLS: [&str; 2] = ["bash", "shell"];
pub const FILE_TOOLS: [&str; 4] = ["read", "write", "edit", "multiedit"];
const PATCH_TOOLS: [&str; 2] = ["apply_patch", "patch"];

#[derive(Deserialize)]
pub struct State<'a> {
    #[serde(borrow)]
    status: Option<Text<'a>>,
    input: Option<&'a RawValue>,
    /// 1.x: a string.
    output: Option<&'a RawValue>,
    /// 2.x: texts and files.
    content: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
    metadata: Option<&'a RawValue>,
}

impl State<'_> {
    pub fn has_status_and_input(&self) -> bool {
        self.status.is_some() && self.input.is_some()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Arguments<'a> {
    command: Option<String>,
    file_path: Option<PathBuf>,
    path: Option<PathBuf>,
    #[serde(borrow)]
    edits: Vec<Arguments<'a>>,
    patch_text: Option<Text<'a>>,
}

impl Arguments<'_> {
    fn files(self) -> Vec<PathBuf> {
        let patched = self.patch_text.as_deref().into_iter().flat_map(patched_files);
        let mut files: Vec<_> = self.file_path.or(self.path).into_iter().chain(patched).collect();
        files.extend(self.edits.into_iter().flat_map(Self::files));
        files.dedup();
        files
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    output_path: Option<String>,
    /// What a command has printed so far.
    #[serde(borrow)]
    output: Option<&'a RawValue>,
    truncated: Option<bool>,
}

/// A 2.x item of output, or its error. An image has neither field.
#[derive(Deserialize)]
struct Item {
    #[serde(alias = "message")]
    text: Option<String>,
}

/// How to read the tool calls of one store.
#[derive(Clone, Copy)]
pub struct Tools<'a> {
    pub detail: Detail,
    pub data_folder: &'a Path,
}

impl Tools<'_> {
    pub fn call(self, name: &str, state: &State<'_>) -> ToolCall {
        // Other tools give these names other meanings: grep's `path` is a folder to search.
        let arguments = || state.input.and_then(json::parse::<Arguments<'_>>).unwrap_or_default();
        let touches_files = FILE_TOOLS.contains(&name) || PATCH_TOOLS.contains(&name);
        ToolCall {
            name: name.to_owned(),
            command: SHELL_TOOLS.contains(&name).then(|| arguments().command).flatten(),
            files: if touches_files { arguments().files() } else { Vec::new() },
            input: self.detail.tool_text(|| state.input.map(json::strings).unwrap_or_default()),
            output: self.detail.tool_text(|| self.output(state)),
            failed: state.status.as_deref() == Some("error"),
        }
    }

    fn output(self, state: &State<'_>) -> String {
        let metadata: Metadata<'_> = state.metadata.and_then(json::parse).unwrap_or_default();
        let items = state.content.and_then(json::parse::<Vec<Item>>).into_iter().flatten();
        let mut texts: Vec<String> = state.output.or(metadata.output).and_then(json::parse).into_iter().collect();
        texts.extend(items.filter_map(|item| item.text));
        // 2.x's shell names its file only in the last line of what it shows.
        let in_last_line = || texts.last()?.strip_suffix(']')?.rsplit_once("; full output saved to ").map(|end| end.1);
        let spilled =
            metadata.output_path.as_deref().or_else(|| in_last_line().filter(|_| metadata.truncated == Some(true)));
        if let Some(whole) = spilled.and_then(|recorded| self.spilled_output(recorded)) {
            texts = vec![whole];
        }
        texts.extend(state.error.and_then(|error| json::parse(error).or_else(|| json::parse::<Item>(error)?.text)));
        texts.join("\n")
    }

    /// Output that was too long for its row. The client sweeps these files after a week.
    ///
    /// Only the end of the recorded path is used, because the data folder may have moved. It must lead into a
    /// folder of outputs: the logins lie next to those.
    fn spilled_output(self, recorded: &str) -> Option<String> {
        let mut names = recorded.rsplit(['/', '\\']);
        let (folder, file) = match [names.next()?, names.next()?, names.next()?] {
            [file, folder @ "tool-output", _] => (folder, PathBuf::from(file)),
            [file, project, folder @ "shell"] => (folder, Path::new(project).join(file)),
            _ => return None,
        };
        let folder = paths::resolved(self.data_folder).join(folder);
        let file = Some(paths::resolved(&folder.join(file))).filter(|file| file.starts_with(&folder))?;
        Some(String::from_utf8_lossy(&files::read(&file).ok()?).into_owned())
    }
}
