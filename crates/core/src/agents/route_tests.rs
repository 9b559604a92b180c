//! An LLM call reaches the provider that the session used, or is refused. A private session uses no shared server.

use rethread_sandbox::Sandbox;
use serde_json::{Value, json};

use super::logs::trial::Bench;
use super::native::Native;
use super::{LlmRoute, RouteRequest, Start, compose};
use crate::llm::LlmError;
use crate::roots::Roots;
use crate::settings::ResumeSettings;

/// Returns the route for a session that worked in `~/shop`, or `None` if the call is refused.
fn select_route(agent_name: &str, native: &Native, roots: &Roots) -> Option<LlmRoute> {
    let request = RouteRequest { roots, native, directory: Some(&roots.home.join("shop")), store_path: None };
    match super::named(agent_name).unwrap().headless().select_route.unwrap()(&request) {
        Err(LlmError::ProviderUnavailable(_)) => None,
        route => Some(route.unwrap()),
    }
}

fn make_log(records: &[Value]) -> Native {
    let key = "rollout-1.jsonl";
    Native::new("1", "test", key.to_owned()).with(key, compose::lines(records), jiff::Timestamp::UNIX_EPOCH)
}

#[test]
fn codex_selects_the_last_provider_and_the_profile_that_defines_it() {
    let sandbox = Sandbox::default();
    let roots = Roots::under(&sandbox.home);
    sandbox.write(".codex/lab.config.toml", "[model_providers.local]\nbase_url = 'http://127.0.0.1:1/v1'");
    let settings = json!({"model": "qwen3", "model_provider_id": "local"});
    let native = make_log(&[
        json!({"type": "session_meta", "payload": {"model_provider": "openai"}}),
        json!({"type": "event_msg", "payload": {"type": "thread_settings_applied", "thread_settings": settings}}),
    ]);
    let route = select_route("codex", &native, &roots).unwrap();
    assert_eq!(route.arguments, ["-c", "model_provider=\"local\"", "--profile=lab"]);
    assert_eq!((route.model.as_deref(), route.label.as_deref()), (Some("qwen3"), Some("local/qwen3")));
    assert_eq!(select_route("codex", &make_log(&[json!({"type": "session_meta", "payload": {}})]), &roots), None);
}

#[test]
fn opencode_selects_the_session_model_unless_the_project_redirects_its_provider() {
    for capture in ["opencode-1.2.27.sql", "opencode-1.19.5.sql", "opencode-2.2.5.sql", "json-1.1.65"] {
        let bench = Bench::new(super::named("opencode").unwrap(), Sandbox::with(&format!("opencode/{capture}")));
        let stored = bench.sessions().remove(0);
        let native = bench.agent.carrier().packing(&stored.place).unwrap()(&stored).unwrap();
        let route = select_route("opencode", &native, &bench.roots).unwrap();
        assert_eq!(route.model.as_deref(), Some("mock/mock-1"), "{capture}");
        assert_eq!(select_route("opencode", &Native::default(), &bench.roots), None);
        let config = json!({"provider": {"mock": {"options": {"baseURL": "http://127.0.0.1:1"}}}});
        bench.sandbox.write("shop/opencode.jsonc", config.to_string());
        assert_eq!(select_route("opencode", &native, &bench.roots), None);
    }
}

#[test]
fn claude_refuses_a_session_of_a_provider_that_is_not_configured() {
    let sandbox = Sandbox::default();
    let roots = Roots::under(&sandbox.home);
    let make_session =
        |id: &str, model: &str| make_log(&[json!({"type": "assistant", "message": {"id": id, "model": model}})]);
    let get_label = |native: &Native, roots: &Roots| select_route("claude", native, roots).map(|route| route.label);
    let with_server = |url: &str| roots.clone().with_var("ANTHROPIC_BASE_URL", url);

    let local = make_session("msg_1", "qwen3");
    assert_eq!(get_label(&local, &roots), None);
    assert_eq!(get_label(&local, &with_server("https://other.example")), None);
    assert_eq!(get_label(&local, &with_server("http://localhost:1")), Some(Some("qwen3 at localhost".into())));

    let bedrock = make_session("msg_bdrk_1", "claude-opus-5");
    assert_eq!(get_label(&bedrock, &roots), None);
    let with_bedrock = roots.clone().with_var("CLAUDE_CODE_USE_BEDROCK", "1");
    assert_eq!(get_label(&bedrock, &with_bedrock), Some(Some("Amazon Bedrock".into())));

    let first_party = make_session("msg_1", "claude-opus-5");
    assert_eq!(get_label(&first_party, &roots), Some(None));
    sandbox.write("shop/.claude/settings.local.json", r#"{"env": {"ANTHROPIC_BASE_URL": "http://localhost:1"}}"#);
    assert_eq!(get_label(&first_party, &roots), None);
}

#[test]
fn gemini_refuses_a_model_of_another_vendor_without_a_gateway() {
    let roots = Roots::under("/nowhere");
    let make_session = |model: &str| make_log(&[json!({"type": "gemini", "model": model})]);
    assert_eq!(select_route("gemini", &make_session("gemini-2.5-pro"), &roots), Some(LlmRoute::default()));
    assert_eq!(select_route("gemini", &make_session("qwen3"), &roots), None);
}

#[test]
fn private_codex_turns_the_daemon_off_in_the_way_that_its_version_knows() {
    let build_command = |help: &str, features: &str| {
        let probe = |argv: &[&str]| Some(if argv.contains(&"--help") { help } else { features }.to_owned());
        let args = ["hello".to_owned()];
        let start = Start { trust_tools: false, args: &args, settings: &ResumeSettings::default(), probe: &probe };
        super::named("codex").unwrap().start(&start).argv.join(" ")
    };
    assert_eq!(build_command("--no-daemon", "daemon_auto_start"), "codex --no-daemon hello");
    assert_eq!(build_command("", "daemon_auto_start"), "codex -c features.daemon_auto_start=false hello");
    assert_eq!(build_command("", ""), "codex hello");
}
