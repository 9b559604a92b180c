//! Claude Code as an LLM: no tools, no MCP servers, none of the user's hooks, and nothing saved.

use serde_json::Value;

use crate::agents::{Call, Headless};
use crate::llm::{LlmError, ROLE};

pub const HEADLESS: Headless = Headless { program: "claude", ask, select_route: Some(super::route::select_route) };

fn ask(call: &Call<'_>) -> Result<String, LlmError> {
    let isolated = ["-p", "--no-session-persistence", "--safe-mode", "--strict-mcp-config", "--tools", ""];
    let printed = call.send(&[&isolated[..], &["--system-prompt", ROLE, "--output-format", "json"]].concat(), &[])?;
    let reply: Value = serde_json::from_str(&printed.stdout).unwrap_or_default();
    // With the user's `verbose` setting, the result is the last of a list.
    let reply = reply.as_array().and_then(|messages| messages.last()).unwrap_or(&reply);
    match reply["result"].as_str() {
        Some(reason) if reply["is_error"] == true => Err(LlmError::failed(reason)),
        Some(answer) => Ok(answer.to_owned()),
        None => Err(printed.complaint()),
    }
}
