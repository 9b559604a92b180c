//! The provider and the model of a thread, and the settings that select them.

use std::path::Path;

use memchr::memmem;
use serde_json::Value;

use super::outline::SETTINGS;
use super::site::settings_in;
use super::{HOME_VARIABLE, active_home};
use crate::agents::carrier::SessionModel;
use crate::agents::native::Native;
use crate::agents::{LlmRoute, RouteRequest};
use crate::llm::LlmError;
use crate::read::{files, json};

pub const DEFAULT_PROVIDER: &str = "openai";
const CONFIG_FILE: &str = "config.toml";
const PROFILE_SUFFIX: &str = ".config.toml";
/// The type of a record is within this many bytes of the start of its line.
const TYPE_PREFIX_BYTES: usize = 256;

/// Returns the provider and the model that the thread in `native` last used, or `None` if it records no provider.
pub fn read_session_model(native: &Native) -> Option<SessionModel> {
    let mut header_provider = None;
    let mut settings_provider = None;
    let mut model = None;
    for (is_own, record) in collect_model_records(native) {
        let payload = &record["payload"];
        let settings = &payload["thread_settings"];
        let get_text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        model = get_text(&settings["model"]).or(get_text(&payload["model"])).or(model);
        // A fork can use another provider than the thread whose lines it inherits.
        if is_own {
            settings_provider = get_text(&settings["model_provider_id"]).or(settings_provider);
            header_provider = get_text(&payload["model_provider"]).or(header_provider);
        }
    }
    Some(SessionModel { provider: settings_provider.or(header_provider)?, model, variant: None })
}

/// Returns the headers, turn contexts and settings of `native`, oldest first, each with whether its file is the
/// thread's own rather than an inherited one.
fn collect_model_records(native: &Native) -> Vec<(bool, Value)> {
    let mut records = Vec::new();
    for file in native.files.iter().filter(|file| file.path.contains("rollout-")) {
        for (line_index, line) in file.content.split(|&byte| byte == b'\n').enumerate() {
            let prefix = &line[..line.len().min(TYPE_PREFIX_BYTES)];
            let has_type = |name: &str| memmem::find(prefix, name.as_bytes()).is_some();
            if line_index > 0 && !has_type("turn_context") && !has_type(SETTINGS) {
                continue;
            }
            let Ok(record) = serde_json::from_str::<Value>(json::text(line).trim_start_matches('\u{feff}')) else {
                continue;
            };
            if line_index == 0 || record["type"] == "turn_context" || record["payload"]["type"] == SETTINGS {
                records.push((file.path.contains(&native.id), record));
            }
        }
    }
    records.sort_by_cached_key(|(is_own, record)| (*is_own, record["timestamp"].as_str().and_then(json::time)));
    records
}

/// Returns the provider that Codex uses for a new thread in `home`.
pub fn read_default_provider(home: &Path) -> String {
    let config = settings_in(&home.join(CONFIG_FILE));
    let profile_name = config.get("profile").and_then(|name| name.as_str());
    let profile = profile_name.and_then(|name| config.get("profiles")?.get(name));
    let provider = profile.and_then(|profile| profile.get("model_provider")).or(config.get("model_provider"));
    provider.and_then(|name| name.as_str()).unwrap_or(DEFAULT_PROVIDER).to_owned()
}

/// Selects the thread's provider and model. Codex fails, and sends nothing, if the provider is not configured.
pub fn select_route(request: &RouteRequest<'_>) -> Result<LlmRoute, LlmError> {
    let Some(SessionModel { provider, model, .. }) = read_session_model(request.native) else {
        return Err(LlmError::provider_unavailable("its rollout records no model provider"));
    };
    let mut route = LlmRoute {
        label: Some(model.as_ref().map_or_else(|| provider.clone(), |model| format!("{provider}/{model}"))),
        arguments: vec!["-c".to_owned(), format!("model_provider={}", Value::from(provider.as_str()))],
        model,
        ..LlmRoute::default()
    };
    // The same provider name can stand for another server in another home.
    let mut home = active_home(request.roots);
    if let Some(own_home) = request.store_path
        && own_home != home
        && own_home.join(CONFIG_FILE).is_file()
    {
        home = own_home.to_owned();
        route.environment.push((HOME_VARIABLE, home.clone()));
    }
    route.arguments.extend(find_defining_profile(&home, &provider).map(|profile| format!("--profile={profile}")));
    Ok(route)
}

/// Returns the profile that defines `provider`, unless the `config.toml` of `home` does.
fn find_defining_profile(home: &Path, provider: &str) -> Option<String> {
    let defines_provider =
        |file: &Path| settings_in(file).get("model_providers").and_then(|table| table.get(provider)).is_some();
    if defines_provider(&home.join(CONFIG_FILE)) {
        return None;
    }
    let entries = files::root_entries(home).ok()?;
    let profiles = entries.iter().filter_map(|entry| Some((entry.name.strip_suffix(PROFILE_SUFFIX)?, entry.path())));
    profiles.filter(|(_, file)| defines_provider(file)).map(|(name, _)| name.to_owned()).min()
}
