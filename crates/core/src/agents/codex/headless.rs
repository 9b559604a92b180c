//! Codex as an LLM. Nothing is saved. It has no one switch for its tools, so each kind is turned off by name.

use serde_json::Value;

use crate::agents::{Call, Headless};
use crate::llm::LlmError;

pub const HEADLESS: Headless = Headless { program: "codex", ask, select_route: Some(super::model::select_route) };

/// Without `code_mode_host`, the one tool that is still offered cannot run.
const UNWANTED_FEATURES: &str = "shell_tool unified_exec code_mode code_mode_host multi_agent multi_agent_v2 view_image \
    image_generation browser_use computer_use apps plugins hooks memories goals sleep_tool tool_suggest shell_snapshot \
    unbounded_connection_retries";

fn ask(call: &Call<'_>) -> Result<String, LlmError> {
    let mut settings = vec![r#"web_search="disabled""#.to_owned()];
    // A name that this version does not know is an error.
    for line in call.probe(&["features", "list"])?.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["multi_agent", "deprecated", ..] => settings.push("agents.enabled=false".into()),
            [name, .., "true"] if UNWANTED_FEATURES.split(' ').any(|unwanted| unwanted == name) => {
                settings.push(format!("features.{name}=false"));
            }
            _ => {}
        }
    }
    // A profile can add MCP servers of its own.
    let profile = call.route.arguments.iter().map(String::as_str).filter(|argument| argument.starts_with("--profile="));
    let list_servers: Vec<_> = profile.chain(["mcp", "list", "--json"]).collect();
    let servers: Vec<Value> = serde_json::from_str(&call.probe(&list_servers)?).unwrap_or_default();
    let names = servers.iter().filter_map(|server| server["name"].as_str());
    settings.extend(names.map(|name| format!("mcp_servers.{name}.enabled=false")));
    let mut args = vec!["exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"];
    args.extend(settings.iter().flat_map(|setting| ["-c", setting]).chain(["-"]));
    call.send(&args, &[])?.answer()
}
