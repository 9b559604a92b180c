//! Registering rethread's MCP server in an agent's configuration.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Item, Table};

use super::json_settings::{JsonDialect, JsonSettings};
use crate::change::{ChangeError, Hold, Plan, Result, Sharing};

const SERVER_NAME: &str = "rethread";
const SUBCOMMAND: &str = "mcp";

/// The file in which an agent lists the user's MCP servers.
pub struct McpConfig {
    pub path: PathBuf,
    pub format: McpFormat,
    /// The lock that the client takes to write the file.
    pub lock: Option<Hold>,
}

/// How an [`McpConfig`] describes a server.
#[derive(Debug, Clone, Copy)]
pub enum McpFormat {
    /// JSON with `command` and `args` under `mcpServers.NAME`.
    JsonCommandAndArgs(JsonDialect),
    /// JSON with `type` and a `command` array under `mcp.NAME`.
    JsonCommandArray(JsonDialect),
    /// TOML with `command` and `args` under `mcp_servers.NAME`.
    Toml,
}

impl McpConfig {
    /// Adds the step that registers `program mcp` to `plan`, unless a server named `rethread` is registered.
    pub fn plan_registration(&self, program: &str, plan: &mut Plan) -> Result<()> {
        let content = plan.read(&self.path)?.unwrap_or_default();
        let (edited_content, sharing) = match self.format {
            McpFormat::JsonCommandAndArgs(dialect) => {
                let server = json!({"command": program, "args": [SUBCOMMAND]});
                (add_json_server(&self.path, &content, dialect, "mcpServers", &server)?, Sharing::Json)
            }
            McpFormat::JsonCommandArray(dialect) => {
                let server = json!({"type": "local", "command": [program, SUBCOMMAND]});
                (add_json_server(&self.path, &content, dialect, "mcp", &server)?, Sharing::Json)
            }
            McpFormat::Toml => (add_toml_server(&self.path, &content, program)?, Sharing::Own),
        };
        let Some(edited_content) = edited_content else { return Ok(()) };
        plan.begin().edit(&self.path, sharing, |_| Ok(edited_content))?;
        if let Some(lock) = &self.lock {
            plan.hold(lock.clone());
        }
        Ok(())
    }
}

fn add_json_server(
    path: &Path,
    content: &[u8],
    dialect: JsonDialect,
    section: &str,
    server: &Value,
) -> Result<Option<Vec<u8>>> {
    let settings = JsonSettings::parse(path, content, dialect)?;
    // Newer configuration formats nest the servers one level deeper.
    if settings.contains_key(&[section, SERVER_NAME]) || settings.contains_key(&[section, "servers", SERVER_NAME]) {
        return Ok(None);
    }
    settings.set_value(&[section, SERVER_NAME], server)?;
    Ok(Some(settings.to_bytes()))
}

fn add_toml_server(path: &Path, content: &[u8], program: &str) -> Result<Option<Vec<u8>>> {
    const SECTION: &str = "mcp_servers";
    let text = str::from_utf8(content).map_err(|_| ChangeError::failed(path, "it is not valid UTF-8"))?;
    let document: DocumentMut = text.parse().map_err(|_| ChangeError::failed(path, "it is not valid TOML"))?;
    if document.get(SECTION).and_then(|servers| servers.get(SERVER_NAME)).is_some() {
        return Ok(None);
    }
    // The table is appended as text, because serializing the document would normalize its line endings.
    let mut server = Table::new();
    server.insert("command", Item::from(program));
    server.insert("args", Array::from_iter([SUBCOMMAND]).into());
    let separator = if text.is_empty() { "" } else { "\n" };
    let mut table = format!("{separator}[{SECTION}.{SERVER_NAME}]\n{server}");
    if text.contains("\r\n") {
        table = table.replace('\n', "\r\n");
    }
    let edited_text = format!("{text}{table}");
    if edited_text.parse::<DocumentMut>().is_err() {
        return Err(ChangeError::failed(path, format!("{SECTION} is not a table that can be extended")));
    }
    Ok(Some(edited_text.into_bytes()))
}

#[cfg(test)]
mod tests {
    use rethread_sandbox::Sandbox;

    use crate::{Clock, Rethread, Roots};

    #[test]
    fn the_server_is_registered_once_in_each_agent_that_has_a_home() {
        let sandbox = Sandbox::default();
        sandbox.folder(".kiro");
        sandbox.folder(".claude");
        sandbox.write(".gemini/settings.json", "not JSON");
        let codex_text = "# mine\r\nmodel = 'small'";
        let codex_path = sandbox.write(".codex/config.toml", codex_text);
        let mut app = Rethread::open(Roots::under(&sandbox.home), Clock::System).unwrap();
        app.refresh().unwrap();

        let registration = app.plan_mcp_registration("rethread");
        assert_eq!(Vec::from_iter(registration.failures.iter().map(|failure| failure.agent.name())), ["gemini"]);
        app.apply(&registration.plan).unwrap();
        let expected_table = "\r\n[mcp_servers.rethread]\r\ncommand = \"rethread\"\r\nargs = [\"mcp\"]\r\n";
        assert_eq!(std::fs::read_to_string(codex_path).unwrap(), format!("{codex_text}{expected_table}"));
        for path in [".kiro/settings/mcp.json", ".claude.json"] {
            let config: serde_json::Value = crate::read::json::read(&sandbox.path(path)).unwrap();
            assert_eq!(config["mcpServers"]["rethread"], serde_json::json!({"command": "rethread", "args": ["mcp"]}));
        }
        assert!(!sandbox.path(".config/opencode").exists());
        assert!(app.plan_mcp_registration("/opt/rethread").plan.is_empty());
    }
}
