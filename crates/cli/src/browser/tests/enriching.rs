use rethread_sandbox::server::{Reply, Server};
use serde_json::json;

use super::*;
use crate::browser::Ending;

fn answering(content: &str) -> Server {
    let body = json!({"choices": [{"message": {"role": "assistant", "content": content}}]}).to_string();
    Server::start(move |_| Reply::ok(&body))
}

fn helpful() -> Server {
    let topics = [json!({"title": "Shearing", "summary": "When to shear.", "turns": [1]})];
    answering(&json!({"name": "Wool plans", "summary": "Wool.", "tags": ["fleece"], "topics": topics}).to_string())
}

fn on_a_page(server: &Server, more: &str) -> Trial {
    let sandbox = farm(&[('1', "alpaca", "In spring.")]);
    sandbox.write(CONFIG, format!("[llm]\nprovider = 'openai'\nmodel = 'small'\nurl = '{}/v1'\n{more}", server.url));
    let mut trial = Trial::on(sandbox);
    trial.resize(200, 24).press("<Enter>");
    trial
}

fn all_but_the_call(errand: Errand) -> bool {
    errand != Errand::Enrich
}

#[test]
fn enriching_names_the_provider_and_leaves_the_browser_usable() {
    let server = helpful();
    let mut trial = on_a_page(&server, "");
    assert!(server.requests().is_empty());
    trial.send("e").answer(all_but_the_call).shows("Enriching with").shows(&server.url);
    trial.send("i").answer(all_but_the_call).shows("Try again when that is done");
    trial.send("tnew<Enter>").answer(all_but_the_call).shows("Tags saved");
    trial.settle().shows("has enriched “Wool plans”").shows("Shearing").hides("Enriching with");
    assert_eq!((trial.name(), server.requests().len()), ("Wool plans", 1));
}

#[test]
fn a_session_is_only_paid_for_again_after_a_yes() {
    let server = helpful();
    let mut trial = on_a_page(&server, "");
    trial.press("e").press("e").shows("enriched already").press("n");
    assert_eq!(server.requests().len(), 1);
    trial.press("e").press("y");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn feedback_reaches_the_provider_that_the_prompt_names() {
    let server = helpful();
    let mut trial = on_a_page(&server, "");
    trial.press("f").shows(&server.url).press("<Enter>");
    assert!(server.requests().is_empty());
    trial.press("fsplit by season<Enter>").shows("Shearing");
    assert!(server.requests()[0].body.contains("split by season"));
}

#[test]
fn quitting_waits_for_the_answer_and_a_failure_is_shown_instead() {
    let mut trial = on_a_page(&helpful(), "");
    trial.send("e").answer(all_but_the_call).send("qq").answer(all_but_the_call).shows("Ctrl-C");
    assert!(trial.state.take_ending().is_none());
    assert!(matches!(trial.settle().state.take_ending(), Some(Ending::Quit)));

    let mut trial = on_a_page(&answering("I would rather not."), "");
    trial.send("e").answer(all_but_the_call).send("qq").settle().shows("left as it was").shows("cannot be used");
    assert!(trial.state.take_ending().is_none());
    assert_eq!(trial.name(), "alpaca");
}

#[test]
fn without_a_provider_both_keys_say_how_to_get_one() {
    let mut trial = Trial::on(farm(&[('1', "alpaca", "")]));
    trial.resize(200, 24).press("<Enter>e").shows("llm.provider").press("f").shows("llm.provider");
}

#[test]
fn auto_enrich_tries_once_when_the_page_opens() {
    on_a_page(&helpful(), "auto_enrich = true").shows("Wool plans");
    let server = answering("I would rather not.");
    on_a_page(&server, "auto_enrich = true").shows("left as it was").press("q<Enter>");
    assert_eq!(server.requests().len(), 1);
}
