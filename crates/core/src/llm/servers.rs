//! Ollama's API and OpenAI's.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use serde_json::{Value, json};
use ureq::RequestBuilder;
use ureq::http::{Response, Uri};

use super::{LlmError, ROLE};
use crate::http;
use crate::privacy::masked;
use crate::roots::Roots;
use crate::settings::LlmSettings;

const OLLAMA_PORT: u16 = 11434;
const OPEN_AI_URL: &str = "https://api.openai.com/v1";
const LONGEST_ANSWER_BYTES: u64 = 4 << 20;
/// Ollama silently drops what does not fit its context, and reloads the model for each new size.
const OLLAMA_CONTEXT_STEP: usize = 16_384;
const BYTES_PER_TOKEN: usize = 3;
const ANSWER_TOKENS: usize = 4096;

#[derive(Clone)]
pub struct Server {
    api: Api,
    url: String,
    model: Option<String>,
}

#[derive(Clone)]
enum Api {
    Ollama,
    OpenAi { key: Option<String> },
}

impl Server {
    pub fn ollama(settings: &LlmSettings, roots: &Roots) -> Self {
        let host = roots.var("OLLAMA_HOST").map_or("127.0.0.1".into(), |host| host.to_string_lossy());
        let usual = match (host.contains("://"), host.contains(':')) {
            (true, _) => host.into_owned(),
            (false, true) => format!("http://{host}"),
            (false, false) => format!("http://{host}:{OLLAMA_PORT}"),
        };
        Self::new(Api::Ollama, settings, &usual)
    }

    pub fn open_ai(settings: &LlmSettings, roots: &Roots) -> Self {
        let key = roots.var("OPENAI_API_KEY").map(|key| key.to_string_lossy().trim().to_owned());
        Self::new(Api::OpenAi { key }, settings, OPEN_AI_URL)
    }

    fn new(api: Api, settings: &LlmSettings, usual_url: &str) -> Self {
        let url = settings.url.as_deref().unwrap_or(usual_url).trim_end_matches('/');
        Self { api, url: url.trim_end_matches("/chat/completions").to_owned(), model: settings.model.clone() }
    }

    pub fn ask(&self, prompt: &str, patience: Duration) -> Result<String, LlmError> {
        let messages = json!([{"role": "system", "content": ROLE}, {"role": "user", "content": prompt}]);
        let (path, body, pointer) = match self.api {
            Api::Ollama => {
                let model = self.model.clone().map_or_else(|| self.local_model(patience), Ok)?;
                let context = (prompt.len() / BYTES_PER_TOKEN + ANSWER_TOKENS).next_multiple_of(OLLAMA_CONTEXT_STEP);
                let options = json!({"num_ctx": context});
                let body = json!({"model": model, "messages": messages, "stream": false, "format": "json", "options": options});
                ("api/chat", body, "/message/content")
            }
            Api::OpenAi { .. } => {
                let model = self.model.as_ref().ok_or(LlmError::Unconfigured("llm.model is not set"))?;
                ("chat/completions", json!({"model": model, "messages": messages}), "/choices/0/message/content")
            }
        };
        let request = self.prepared(http::client(patience).post(format!("{}/{path}", self.url)), patience);
        let reply = json_of(request.content_type("application/json").send(body.to_string()), patience)?;
        Ok(reply.pointer(pointer).and_then(Value::as_str).ok_or(LlmError::Unusable("it holds no text"))?.to_owned())
    }

    /// The newest one that can chat and runs on the server itself, not in Ollama's cloud.
    fn local_model(&self, patience: Duration) -> Result<String, LlmError> {
        let request = self.prepared(http::client(patience).get(format!("{}/api/tags", self.url)), patience);
        let tags = json_of(request.call(), patience)?;
        let chats = |model: &&Value| {
            let kind = format!("{} {}", model["name"], model["details"]["family"]);
            model["remote_host"].is_null() && !kind.contains("embed") && !kind.contains("bert")
        };
        let name = tags["models"].as_array().into_iter().flatten().find(chats).and_then(|model| model["name"].as_str());
        Ok(name.ok_or(LlmError::Unconfigured("it has no local model to chat with; pull one"))?.to_owned())
    }

    fn prepared<T>(&self, request: RequestBuilder<T>, patience: Duration) -> RequestBuilder<T> {
        let request = match &self.api {
            Api::OpenAi { key: Some(key) } => request.header("Authorization", format!("Bearer {key}")),
            _ => request,
        };
        // A redirect or a proxy would take the chat somewhere that the user was not told of.
        let config = request.config().timeout_global(Some(patience)).http_status_as_error(false).max_redirects(0);
        if self.is_on_this_machine() { config.proxy(None) } else { config }.build()
    }

    fn is_on_this_machine(&self) -> bool {
        let is_own = |address: IpAddr| address.is_loopback() || address.is_unspecified();
        let is_local = |host: &str| host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(is_own);
        self.url.parse::<Uri>().is_ok_and(|url| url.host().is_some_and(is_local))
    }
}

fn json_of(response: Result<Response<ureq::Body>, ureq::Error>, patience: Duration) -> Result<Value, LlmError> {
    let failed = |error| match error {
        ureq::Error::Timeout(ureq::Timeout::Connect | ureq::Timeout::Resolve) => LlmError::failed(error),
        ureq::Error::Timeout(_) => LlmError::TimedOut(patience),
        other => LlmError::failed(other),
    };
    let mut response = response.map_err(failed)?;
    let bytes = response.body_mut().with_config().limit(LONGEST_ANSWER_BYTES).read_to_vec().map_err(failed)?;
    let reply: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    if response.status().is_success() {
        return Ok(reply);
    }
    let reason = reply["error"]["message"].as_str().or(reply["error"].as_str()).unwrap_or_default();
    Err(LlmError::failed(format!("HTTP {} {reason}", response.status())))
}

impl fmt::Display for Server {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if matches!(self.api, Api::Ollama) { "Ollama" } else { "the server" };
        let model = self.model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default();
        write!(out, "{name} at {}{model}", masked(&self.url))
    }
}

/// Leaves out the key.
impl fmt::Debug for Server {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
