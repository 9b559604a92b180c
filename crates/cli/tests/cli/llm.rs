use std::fs;

use rethread_sandbox::server::{Reply, Server};
use rethread_sandbox::{files_under, kiro_turn};
use serde_json::{Value, json};

use crate::topics::{JOURNAL, WOVEN, shop, topics};
use crate::user::User;

const ENRICH: [&str; 2] = ["enrich", "shop"];

fn grouping(groups: Value) -> String {
    let topic = |(turns, title)| json!({"title": title, "summary": "Quokka work.", "turns": turns});
    let topics: Vec<_> = groups.as_array().unwrap().iter().zip(["First", "Second", "Third"]).map(topic).collect();
    json!({"name": "Shop repairs", "summary": "Two wombat fixes.", "tags": ["Storefront"], "topics": topics})
        .to_string()
}

fn completion(content: &str) -> Reply {
    Reply::ok(&json!({"choices": [{"index": 0, "message": {"role": "assistant", "content": content}}]}).to_string())
}

pub fn configure(user: &User, llm: &str) {
    user.configure(&format!("semantic.model = 'none'\n[llm]\n{llm}"));
}

/// An OpenAI-compatible server that always gives this answer.
pub fn answering(user: &User, answer: &str) -> Server {
    let answer = answer.to_owned();
    let server = Server::start(move |_| completion(&answer));
    use_server(user, &server, "");
    server
}

fn use_server(user: &User, server: &Server, more: &str) {
    configure(user, &format!("provider = 'openai'\nmodel = 'small'\nurl = '{}/v1/'\n{more}", server.url));
}

/// The user's message in each request.
pub fn prompts(server: &Server) -> Vec<String> {
    let prompt =
        |body: &str| Some(serde_json::from_str::<Value>(body).ok()?["messages"][1]["content"].as_str()?.into());
    server.requests().iter().filter_map(|request| prompt(&request.body)).collect()
}

#[test]
fn an_answer_names_tags_and_regroups_and_outlives_the_cache() {
    let mut user = shop(&WOVEN);
    user.env.push(("OPENAI_API_KEY", "test-key".into()));
    let server = answering(&user, &grouping(json!([[3, 4, 5, 6], [1, 2]])));
    assert!(user.exits(0, &ENRICH).stderr.contains(&format!("{}/v1 (small)", server.url)));
    let request = &server.requests()[0];
    assert_eq!(request.path, "/v1/chat/completions");
    assert!(request.headers.contains(&"authorization: bearer test-key".to_owned()));
    fs::remove_dir_all(user.path(".cache")).unwrap();
    let listed = &user.json(&["list", "--tag", "storefront"])[0];
    let facts = ["name", "tags", "auto_tags", "enrichment"].map(|key| &listed[key]);
    assert_eq!(json!(facts), json!(["Shop repairs", [], ["storefront"], "current"]));
    assert_eq!(topics(&user, "turns"), json!([[1, 2], [3, 4, 5, 6]]));
    assert_eq!(topics(&user, "title"), json!(["Second", "First"]));
    assert_eq!([user.found("wombat"), user.found("quokka")], [["shop"], ["shop"]]);
}

#[test]
fn only_a_stale_session_is_sent_again_unless_forced() {
    let user = shop(&WOVEN);
    let server = answering(&user, &grouping(json!([[1, 2, 5, 6], [3, 4]])));
    let calls_after = |args: &[&str]| {
        user.exits(0, args);
        server.requests().len()
    };
    assert_eq!(
        [&["enrich", "--local"][..], &ENRICH, &["enrich"], &["index", "--force"]].map(calls_after),
        [0, 1, 1, 2]
    );
    user.append(JOURNAL, kiro_turn("Make the navbar logo smaller in the CSS", "The navbar logo is smaller."));
    assert_eq!(user.json(&["list"])[0]["enrichment"], "stale");
    assert_eq!(topics(&user, "turns"), json!([[1, 2, 5, 6], [3, 4, 7]]));
    assert_eq!(topics(&user, "title"), json!(["First", "Second"]));
    assert_eq!(calls_after(&["enrich"]), 3);
}

#[test]
fn the_users_own_name_and_tags_win() {
    let user = shop(&WOVEN);
    answering(&user, &grouping(json!([["1-6"]])));
    user.exits(0, &["rename", "shop", "Mine"]);
    user.exits(0, &["tag", "shop", "urgent", "--remove", "storefront"]);
    user.exits(0, &ENRICH);
    let listed = &user.json(&["list"])[0];
    assert_eq!(json!(["name", "tags", "auto_tags"].map(|key| &listed[key])), json!(["Mine", ["urgent"], []]));
}

#[test]
fn feedback_is_sent_with_the_current_topics_and_is_remembered() {
    let user = shop(&WOVEN);
    let server = answering(&user, &grouping(json!([["1-6"]])));
    user.exits(0, &ENRICH);
    user.exits(0, &["enrich", "shop", "--feedback", "split off the styling"]);
    user.exits(0, &["enrich", "shop", "--force"]);
    let sent = prompts(&server);
    let has_it = |prompt: &String| prompt.contains("split off the styling") && prompt.contains(r#""current_topic":1"#);
    assert_eq!(sent.iter().map(has_it).collect::<Vec<_>>(), [false, true, true]);
    user.exits(2, &["enrich", "--feedback", "for which session?"]);
}

#[test]
fn a_failure_is_reported_and_keeps_what_we_had() {
    let user = shop(&WOVEN);
    answering(&user, &grouping(json!([[1, 2], [3, 4, 5, 6]])));
    user.exits(0, &ENRICH);
    let before = user.json(&["show", "shop"]);
    let refusal = r#"{"error": {"message": "Incorrect API key provided", "type": "invalid_request_error"}}"#;
    let failures = [
        ("not the JSON", Server::start(|_| completion("I cannot help with that."))),
        ("too many turns", Server::start(|_| completion(&grouping(json!([[1]]))))),
        ("holds no text", Server::start(|_| Reply::ok("<html>"))),
        ("401 Unauthorized Incorrect API key", Server::start(move |_| Reply::raw("401 Unauthorized", refusal))),
        (
            "within 1 seconds",
            Server::start(|_| {
                loop {
                    std::thread::park();
                }
            }),
        ),
    ];
    for (reason, server) in failures {
        use_server(&user, &server, if reason.contains("seconds") { "timeout = 1" } else { "" });
        let told = user.exits(3, &["enrich", "shop", "--force"]).stderr;
        assert!(told.contains(reason), "{told}");
        assert_eq!(user.json(&["show", "shop"]), before);
    }
}

#[test]
fn a_long_session_is_read_in_parts_and_merged() {
    let prompt = "word ".repeat(790);
    let user = shop(&[(prompt.as_str(), prompt.as_str()); 15]);
    let answers = [json!([["1-4"], ["5-10"]]), json!([["11-15"]]), json!([[1, 3], [2]])].map(grouping);
    let next = std::sync::Mutex::new(answers.into_iter());
    let server = Server::start(move |_| completion(&next.lock().unwrap().next().unwrap()));
    use_server(&user, &server, "");
    assert!(user.exits(0, &ENRICH).stderr.contains("3 calls"));
    assert!(prompts(&server).iter().all(|prompt| prompt.len() < 82_000));
    assert_eq!(topics(&user, "turns"), json!([[1, 2, 3, 4, 11, 12, 13, 14, 15], [5, 6, 7, 8, 9, 10]]));
}

#[test]
fn more_than_ten_calls_need_a_yes_and_a_failing_provider_is_given_up() {
    let user = User::default();
    (0..11).for_each(|number| _ = user.chat(&format!("chat-{number:03}"), "Fix the build"));
    let server = answering(&user, "no");
    assert!(user.exits(3, &["enrich"]).stderr.contains("--yes"));
    assert_eq!(server.requests().len(), 0);
    user.exits(3, &["enrich", "--yes"]);
    assert_eq!(server.requests().len(), 3);
    answering(&user, &grouping(json!([[1]])));
    assert_eq!(user.json(&["enrich", "--yes"])["enriched"], 11);
}

#[test]
fn secrets_are_not_sent() {
    let user = shop(&[("Open postgres://app:hunter2hunter2@db", "hunter2hunter2 works.")]);
    let server = answering(&user, &grouping(json!([[1]])));
    user.exits(0, &["enrich", "shop", "--feedback", "about https://me:hunter2@host"]);
    let sent = prompts(&server).concat();
    assert!(sent.contains("[secret] works") && !sent.contains("hunter2"), "{sent}");
}

#[test]
fn auto_takes_ollama_only_where_it_is_installed_and_never_another_agent() {
    let user = shop(&WOVEN);
    let models = json!({"models": [
        {"name": "big:cloud", "remote_host": "https://ollama.com:443"},
        {"name": "nomic-embed-text:latest", "details": {"family": "nomic-bert"}},
        {"name": "llama3.2:latest", "details": {"family": "llama"}},
    ]});
    let chat = json!({"message": {"role": "assistant", "content": grouping(json!([["1-6"]]))}, "done": true});
    let server = Server::start(move |path| Reply::ok(&if path == "/api/tags" { &models } else { &chat }.to_string()));
    configure(&user, &format!("url = '{}'", server.url));
    user.install("claude", r#": > "$HOME/asked""#);
    assert!(user.exits(0, &ENRICH).stderr.contains("No LLM"));
    assert!(server.requests().is_empty());
    user.install("ollama", "");
    assert!(user.exits(0, &ENRICH).stderr.contains("Ollama"));
    assert_eq!(server.paths(), ["/api/tags", "/api/chat"]);
    let sent: Value = serde_json::from_str(&server.requests()[1].body).unwrap();
    assert_eq!(json!([sent["model"], sent["stream"], sent["format"]]), json!(["llama3.2:latest", false, "json"]));
    assert!(!user.path("asked").exists());
}

#[test]
fn an_agent_that_is_missing_logged_out_or_silent_is_reported() {
    let user = shop(&WOVEN);
    configure(&user, "provider = 'kiro'");
    assert!(user.exits(3, &ENRICH).stderr.contains("`kiro-cli` is not installed"));
    user.install("kiro-cli", "echo 'You are not logged in' >&2; exit 1");
    assert!(user.exits(3, &ENRICH).stderr.contains("You are not logged in"));
    configure(&user, "timeout = 1");
    user.install("kiro-cli", "exec /bin/sleep 60");
    assert!(user.exits(3, &ENRICH).stderr.contains("llm.timeout"));
}

#[test]
fn what_a_crashed_call_left_is_never_listed_and_is_erased_by_the_next_run() {
    let user = shop(&WOVEN);
    let scratch = user.folder(".local/share/rethread/unlisted/llm-1/rethread-call");
    let journal = user.kiro("c0000001-0000-4000-8000-c00000010000", &scratch, &[("Group these zebras", "OK")]);
    let running = fs::File::create(user.path(".local/share/rethread/unlisted/llm-1.lock")).unwrap();
    running.lock().unwrap();
    assert_eq!((user.ids(&["list"]), user.found("zebras"), journal.exists()), (vec!["shop".to_owned()], vec![], true));
    running.unlock().unwrap();
    assert_eq!(user.exits(0, &["list"]).stderr, "");
    assert!(!journal.exists() && !scratch.exists());
}

#[test]
fn the_background_calls_an_llm_only_when_allowed_once_and_keeps_shown_groups() {
    let user = shop(&WOVEN);
    let past = std::time::SystemTime::UNIX_EPOCH;
    user.write(
        ".kiro/sessions/cli/shop.json",
        json!({"session_id": "shop", "cwd": "/app", "updated_at": "2020-01-01T00:00:00Z"}).to_string(),
    );
    fs::File::open(user.path(JOURNAL)).unwrap().set_modified(past).unwrap();
    let shown = topics(&user, "turns");
    let server = answering(&user, &grouping(json!([[3, 4], [1, 2], [5, 6]])));
    let work = || {
        user.exits(0, &["list"]);
        user.exits(0, &["enrich", "--local", "--background"]);
        server.requests().len()
    };
    assert_eq!(work(), 0);
    use_server(&user, &server, "auto_enrich = true");
    assert_eq!([work(), work()], [1, 1]);
    assert_eq!((topics(&user, "turns"), &topics(&user, "title")[1]), (shown, &json!("First")));
}

#[test]
fn excluding_a_session_erases_what_was_made_of_it() {
    let user = shop(&WOVEN);
    answering(&user, &grouping(json!([["1-6"]])));
    user.exits(0, &ENRICH);
    user.exits(0, &["context", "shop", "--local"]);
    let holders = || {
        let ours = [".local/share/rethread", ".cache/rethread/digests"].map(|folder| files_under(&user.path(folder)));
        let holds = |file: &&_| String::from_utf8_lossy(&fs::read(file).unwrap()).contains("Shop repairs");
        ours.iter().flatten().filter(holds).count()
    };
    assert_eq!(holders(), 2);
    user.configure("privacy.exclude_dirs = ['/app']");
    assert!(user.ids(&["list"]).is_empty());
    assert_eq!(holders(), 0);
}
