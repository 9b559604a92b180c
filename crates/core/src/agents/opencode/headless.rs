//! opencode as an LLM, through an agent of our own that is denied every tool.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::carrier::read_session_model;
use super::launch::{FIRST_V2, PROGRAM, parse_version};
use crate::agents::carrier::SessionModel;
use crate::agents::{Call, Headless, LlmRoute, RouteRequest};
use crate::llm::{LlmError, ROLE};
use crate::read::{files, json};

pub const HEADLESS: Headless = Headless { program: PROGRAM, ask, select_route: Some(select_route) };

const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
const AGENT: &str = "rethread";
/// The built-in agents that send the session to a model of their own.
const AUXILIARY_AGENTS: [&str; 3] = ["title", "summary", "compaction"];
const PROJECT_CONFIG_FILES: [&str; 4] =
    ["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"];

/// Selects the session's provider and model. opencode fails, and sends nothing, if they are not configured.
fn select_route(request: &RouteRequest<'_>) -> Result<LlmRoute, LlmError> {
    let Some(SessionModel { provider, model: Some(model), .. }) = read_session_model(request.native) else {
        return Err(LlmError::provider_unavailable("it records no model"));
    };
    if let Some(file) = request.directory.and_then(|it| find_project_endpoint(it, &provider, &request.roots.home)) {
        return Err(LlmError::provider_unavailable(format!(
            "{} sets the server of provider {provider} for that project only",
            file.display()
        )));
    }
    let model = format!("{provider}/{model}");
    Ok(LlmRoute { label: Some(model.clone()), model: Some(model), ..LlmRoute::default() })
}

/// Returns a config file of the project in `directory` that names `provider` and a `baseURL`. The call runs outside
/// the project, where the same provider name can stand for another server.
fn find_project_endpoint(directory: &Path, provider: &str, home: &Path) -> Option<PathBuf> {
    let quoted_provider = Value::from(provider).to_string();
    let project_directories = directory.ancestors().take_while(|ancestor| !home.starts_with(ancestor));
    let mut files = project_directories.flat_map(|ancestor| PROJECT_CONFIG_FILES.map(|name| ancestor.join(name)));
    // The files can have comments, so they are searched and not parsed.
    files.find(|file| {
        let content = files::read(file).unwrap_or_default();
        let text = json::text(&content);
        text.contains(&quoted_provider) && text.contains("baseURL")
    })
}

fn ask(call: &Call<'_>) -> Result<String, LlmError> {
    // A title spares the call that would make one.
    let mut args = vec!["run", "--format", "json", "--title", AGENT, "--agent", AGENT];
    let mut env = vec![(CONFIG_VARIABLE, config(call)?.to_string().into())];
    if parse_version(&call.probe(&["--version"])?) >= Some(FIRST_V2) {
        // 2.x keeps its logins in the database, so it must have the real one, and the chat is erased afterwards.
        args.push("--standalone");
    } else {
        env.push(("OPENCODE_DB", ":memory:".into()));
    }
    let printed = call.send(&args, &env)?;
    let events: Vec<Value> = printed.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let of_type = |kind: &'static str| events.iter().filter(move |event| event["type"] == kind);
    let answer: String = of_type("text").filter_map(|event| event["part"]["text"].as_str()).collect();
    let reason = |event: &Value| {
        let message = ["/error/data/message", "/error/message"].iter().find_map(|at| event.pointer(at)?.as_str());
        message.map(LlmError::failed)
    };
    if answer.is_empty() {
        Err(of_type("error").find_map(reason).unwrap_or_else(|| printed.complaint()))
    } else {
        Ok(answer)
    }
}

/// The variable overrides the user's files. What they had in it themselves stays.
fn config(call: &Call<'_>) -> Result<Value, LlmError> {
    let own = call.roots.var(CONFIG_VARIABLE).map_or("{}".into(), |own| own.to_string_lossy());
    let mut config: Value = serde_json::from_str(&own)
        .map(Value::Object)
        .map_err(|_| LlmError::Unconfigured("OPENCODE_CONFIG_CONTENT is not a plain JSON object"))?;
    config["agent"] = json!({AGENT: {"mode": "primary", "prompt": ROLE, "permission": {"*": "deny"}}});
    if let Some(model) = &call.route.model {
        config["model"] = json!(model);
        config["small_model"] = json!(model);
        for agent in AUXILIARY_AGENTS {
            config["agent"][agent] = json!({"model": model});
        }
    }
    config["share"] = "disabled".into();
    config["snapshot"] = false.into();
    Ok(config)
}
