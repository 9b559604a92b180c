//! Checks that an LLM call reaches the provider that a session used.
//!
//! Claude Code records the model and the id of each response, but not the server. The settings decide the server.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::current_home;
use crate::agents::headless::{find_last_record, get_url_host, is_loopback_host};
use crate::agents::{LlmRoute, RouteRequest};
use crate::llm::LlmError;
use crate::read::json;

const BASE_URL_VARIABLE: &str = "ANTHROPIC_BASE_URL";
/// The variable that selects each cloud provider, the provider's name, and the prefix of its response ids, if known.
const CLOUD_PROVIDERS: [(&str, &str, Option<&str>); 3] = [
    ("CLAUDE_CODE_USE_BEDROCK", "Amazon Bedrock", Some("msg_bdrk_")),
    ("CLAUDE_CODE_USE_VERTEX", "Vertex AI", Some("msg_vrtx_")),
    ("CLAUDE_CODE_USE_FOUNDRY", "Microsoft Foundry", None),
];
const MODEL_VARIABLES: [&str; 4] = [
    "ANTHROPIC_MODEL",
    "ANTHROPIC_DEFAULT_OPUS_MODEL",
    "ANTHROPIC_DEFAULT_SONNET_MODEL",
    "ANTHROPIC_DEFAULT_HAIKU_MODEL",
];

/// Fails if the session's settings or responses show another provider than the one that a call would reach.
pub fn select_route(request: &RouteRequest<'_>) -> Result<LlmRoute, LlmError> {
    let user_settings = read_settings(&current_home(request.roots).join("settings.json"));
    let get_variable = |name: &str| {
        let inherited = || request.roots.var(name).map(|value| value.to_string_lossy().into_owned());
        get_setting_variable(&user_settings, name).or_else(inherited).filter(|value| is_set(value))
    };
    for file in list_session_settings(request) {
        let settings = read_settings(&file);
        for name in CLOUD_PROVIDERS.map(|(name, ..)| name).into_iter().chain([BASE_URL_VARIABLE]) {
            let Some(value) = get_setting_variable(&settings, name) else { continue };
            if Some(value).filter(|value| is_set(value)) != get_variable(name) {
                return Err(LlmError::provider_unavailable(format!("{} has its own {name}", file.display())));
            }
        }
    }

    let is_response = |record: &Value| {
        record["type"] == "assistant" && record["message"]["model"].as_str().is_some_and(|it| it != "<synthetic>")
    };
    let response = find_last_record(request.native, is_response).unwrap_or_default();
    let response_id = response["message"]["id"].as_str().unwrap_or_default();
    let host = get_variable(BASE_URL_VARIABLE).map(|url| get_url_host(&url));
    let cloud_provider = CLOUD_PROVIDERS.iter().find(|(name, ..)| get_variable(name).is_some()).map(|it| it.1);
    for (variable, provider, id_prefix) in CLOUD_PROVIDERS {
        // A gateway passes on the ids of the provider behind it.
        let is_reachable = cloud_provider == Some(provider) || host.is_some();
        if id_prefix.is_some_and(|prefix| response_id.starts_with(prefix)) && !is_reachable {
            return Err(LlmError::provider_unavailable(format!("it used {provider}, and {variable} is not set")));
        }
    }

    let destination = cloud_provider.map(str::to_owned).or(host.clone());
    let Some(model) = response["message"]["model"].as_str().filter(|model| !model.contains("claude")) else {
        return Ok(LlmRoute { label: destination, ..LlmRoute::default() });
    };
    let is_configured = user_settings["model"] == model
        || MODEL_VARIABLES.iter().any(|name| get_variable(name).is_some_and(|it| it.eq_ignore_ascii_case(model)));
    match host {
        Some(host) if cloud_provider.is_none() && (is_configured || is_loopback_host(&host)) => Ok(LlmRoute {
            label: Some(format!("{model} at {host}")),
            model: Some(model.to_owned()),
            ..LlmRoute::default()
        }),
        _ => Err(LlmError::provider_unavailable(format!(
            "it used the model {model}, and {BASE_URL_VARIABLE} names no server for that model"
        ))),
    }
}

/// Returns the settings files of the session's own home and project. A call does not read the project's.
fn list_session_settings(request: &RouteRequest<'_>) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(request.store_path.map(|home| home.join("settings.json")));
    if let Some(directory) = request.directory.filter(|&directory| directory != request.roots.home) {
        files.extend(["settings.json", "settings.local.json"].map(|name| directory.join(".claude").join(name)));
    }
    files
}

fn read_settings(file: &Path) -> Value {
    json::read(file).unwrap_or_default()
}

fn get_setting_variable(settings: &Value, name: &str) -> Option<String> {
    match &settings["env"][name] {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

fn is_set(value: &str) -> bool {
    !matches!(value, "" | "0" | "false")
}
