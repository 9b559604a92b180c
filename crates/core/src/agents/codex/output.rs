//! A tool's result as the model was sent it, without the wrapping that each version of Codex puts around it.

use super::record::{Field, fields};

/// How Codex begins the result of a call that did not run, or did not finish.
const FAILURES: [&str; 9] = [
    "Script failed",
    "aborted",
    "apply_patch verification failed",
    "approval policy is",
    "exec command rejected",
    "exec_command failed",
    "failed to parse function arguments",
    "patch rejected",
    "unsupported call",
];
const HEADER_STARTS: [&str; 5] = ["Exit code: ", "Chunk ID: ", "Command: ", "Wall time", "Script "];

#[derive(Default)]
pub struct Output {
    pub text: String,
    pub failed: bool,
}

impl Output {
    pub fn of(output: Field<'_>) -> Self {
        fields!(struct Early { content, success });
        let Early { content, success } = output.object();
        let mut all = Self { text: String::new(), failed: success.get() == Some(false) };
        content.or(output).texts().iter().for_each(|block| all.add(block));
        all
    }

    fn add(&mut self, block: &str) {
        self.failed |= FAILURES.iter().any(|start| block.starts_with(start));
        if let Some((header, text)) = split_header(block) {
            let code =
                |line| ["Exit code: ", "Process exited with code "].iter().find_map(|s| str::strip_prefix(line, s));
            self.failed |= header.lines().filter_map(code).any(|code| code != "0");
            self.push(text);
        } else if !self.add_json(block) {
            self.push(block);
        }
    }

    /// Whether the block was a command's result, or an MCP server's blocks with base64 among them, serialised into a string.
    fn add_json(&mut self, block: &str) -> bool {
        fields!(struct Wrapped { output, metadata, exit_code, chunk_id, content, r#type });
        let Ok(json) = serde_json::from_str::<Field<'_>>(block) else { return false };
        let wrapped: Wrapped<'_> = json.object();
        let exit_code = wrapped.exit_code.or(wrapped.metadata.object::<Wrapped<'_>>().exit_code);
        let is_block = |item: Field<'_>| matches!(&*item.object::<Wrapped<'_>>().r#type.text(), "image" | "audio");
        let blocks = wrapped.content.or(json);
        if wrapped.output.is_set() && exit_code.or(wrapped.chunk_id).is_set() {
            self.failed |= exit_code.number().is_some_and(|code| code != 0);
            self.push(&wrapped.output.text());
        } else if blocks.items().any(is_block) {
            blocks.texts().iter().for_each(|text| self.push(text));
        } else {
            return false;
        }
        true
    }

    fn push(&mut self, text: &str) {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        self.text += text;
    }
}

fn split_header(block: &str) -> Option<(&str, &str)> {
    HEADER_STARTS.iter().any(|start| block.starts_with(start)).then(|| block.split_once("\nOutput:\n"))?
}
