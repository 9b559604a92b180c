use rethread_core::EmbedOptions;
use rethread_sandbox::server::{Reply, Server};

use super::*;

fn with_toy_model() -> Trial {
    let sandbox = farm(&[('1', "slow", "seconds"), ('2', "docker", "image")]);
    sandbox.toy_model("model");
    sandbox.write(CONFIG, "semantic.model = '~/model'");
    let mut trial = Trial::on(sandbox);
    trial.state.setup.is_demo = false;
    trial
}

#[test]
fn missing_vectors_are_mentioned_during_one_search() {
    let mut trial = with_toy_model();
    trial.press("/").hides("Ctrl-S").press("<Esc>sslow").shows("Ctrl-S sets up search by meaning");
    trial.press("<Esc>").hides("Ctrl-S").press("sslow").hides("Ctrl-S");
    let options = EmbedOptions { only: vec![id('1')], force: false };
    trial.app.embed(&trial.app.shift().unwrap(), &options).unwrap();
    trial.press("<Esc>s").shows("completes search by meaning, now at 50%");
}

#[test]
fn embedding_holds_no_key_and_then_answers_the_search_on_view() {
    let mut trial = with_toy_model();
    trial.press("slatency").shows("0/0").send("<C-s>").answer(|errand| errand != Errand::Embed);
    trial.shows("Setting up search by meaning").send("<C-s>").shows("is being set up");
    assert_eq!(trial.settle().shows("is up to date").hides("Ctrl-S").name(), "slow");
}

#[test]
fn a_download_is_named_with_its_size_and_needs_a_yes() {
    let hub = Server::start(|_| Reply::not_found());
    let mut trial = Trial::on(farm(&[('1', "how do I shear the alpaca", "")]));
    let roots = trial.app.roots().clone().with_var("HF_ENDPOINT", &hub.url);
    trial.app = Rethread::open(roots, Clock::Fixed(noon())).unwrap();
    trial.press("<C-l>").press("m").shows("english model").shows("92 MB").press("n");
    assert!(hub.paths().is_empty());
    trial.press("m").press("y").shows("404").shows("alpaca");
    assert!(hub.paths()[0].contains("all-MiniLM-L6-v2"));
}
