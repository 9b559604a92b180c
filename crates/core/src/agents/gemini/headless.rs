//! Gemini CLI as an LLM. A policy that denies every tool also hides them. It always saves the chat.

use serde_json::Value;

use crate::agents::headless::{find_last_record, get_url_host};
use crate::agents::{Call, Headless, LlmRoute, RouteRequest};
use crate::llm::{LlmError, ROLE};

pub const HEADLESS: Headless = Headless { program: "gemini", ask, select_route: Some(select_route) };

const DENY_ALL: &str = "[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 999\n";
const BASE_URL_VARIABLE: &str = "GOOGLE_GEMINI_BASE_URL";

/// Gemini CLI records the model but not the server. A model of another vendor shows that the session used a gateway.
fn select_route(request: &RouteRequest<'_>) -> Result<LlmRoute, LlmError> {
    let host = request.roots.var(BASE_URL_VARIABLE).map(|url| get_url_host(&url.to_string_lossy()));
    let response = find_last_record(request.native, |record| record["type"] == "gemini" && record["model"].is_string());
    let model = response.as_ref().and_then(|response| response["model"].as_str());
    let is_from_google = |model: &&str| ["gemini", "gemma", "auto"].iter().any(|family| model.contains(family));
    match (model.filter(|model| !is_from_google(model)), host) {
        (None, host) => Ok(LlmRoute { label: host, ..LlmRoute::default() }),
        (Some(model), Some(host)) => Ok(LlmRoute {
            label: Some(format!("{model} at {host}")),
            model: Some(model.to_owned()),
            ..LlmRoute::default()
        }),
        (Some(model), None) => Err(LlmError::provider_unavailable(format!(
            "it used the model {model}, and {BASE_URL_VARIABLE} is not set"
        ))),
    }
}

fn ask(call: &Call<'_>) -> Result<String, LlmError> {
    let (policy, role) = (call.file("policy.toml", DENY_ALL)?, call.file("system.md", ROLE)?);
    let policy = policy.to_string_lossy();
    let isolated = ["--skip-trust", "--extensions", "none", "--allowed-mcp-server-names", "none", "--policy", &policy];
    let printed = call.send(&[&isolated[..], &["--output-format", "json"]].concat(), &[("GEMINI_SYSTEM_MD", role)])?;
    // An error goes to stderr, after other lines.
    let document = |text: &str| -> Value {
        let start = text.rfind("\n{").unwrap_or_default();
        serde_json::Deserializer::from_str(&text[start..]).into_iter().next().and_then(Result::ok).unwrap_or_default()
    };
    let (out, err) = (document(&printed.stdout), document(&printed.stderr));
    match (out["error"]["message"].as_str().or(err["error"]["message"].as_str()), out["response"].as_str()) {
        (Some(reason), _) => Err(LlmError::failed(reason)),
        (None, Some(answer)) => Ok(answer.to_owned()),
        (None, None) => Err(printed.complaint()),
    }
}
