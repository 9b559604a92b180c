//! Text that is typed or pasted outside the search box has no side effects.

use rethread_sandbox::server::{Reply, Server};

use super::*;
use crate::browser::keys::{BINDINGS, Guard, Place};

const WORDS: &str = "deploy delay dy dY ready body /redis redis docker pr Ry Ryan my mysql api a aj java data test \
                     nginx fix feedback env edit id v2 kv k8s 404 1st yes use dynamo über-r 数据r";
/// The keys that open the list, the detail page, the transcript and the help.
const PAGES: [&str; 4] = ["", "<Enter>", "<Enter><Enter>", "?"];

/// Opens the browser with `server` as both the LLM provider and the model hub.
fn open_browser(server: &Server) -> Trial {
    let sandbox = farm(&[('1', "how do I shear the alpaca", "In spring.")]);
    sandbox.write(CONFIG, format!("[llm]\nprovider = 'openai'\nmodel = 'small'\nurl = '{}/v1'", server.url));
    let mut trial = Trial::on(sandbox);
    let roots = trial.app.roots().clone().with_var("HF_ENDPOINT", &server.url);
    trial.app = Rethread::open(roots, Clock::Fixed(noon())).unwrap();
    trial.press("<C-l>");
    trial
}

/// Enters text on each page with `enter_text`, and asserts that nothing was written, started or requested.
fn assert_no_side_effects(texts: &[String], enter_text: impl Fn(&mut Trial, &str)) {
    let server = Server::start(|_| Reply::not_found());
    let mut trial = open_browser(&server);
    let expected_files = trial.sandbox.agents_data();
    let expected_name = trial.name().to_owned();
    for page in PAGES {
        for text in texts {
            trial.press(page);
            enter_text(&mut trial, text);
            trial.settle().advance_time(10 * WORD_TIMEOUT).settle();
            let context = format!("{text:?} after {page:?}:\n{}", trial.screen());
            assert!(!trial.screen().contains("would now run"), "{context}");
            assert!(server.requests().is_empty(), "{context}");
            assert_eq!(trial.sandbox.agents_data(), expected_files, "{context}");
            let session = trial.app.find(&id('1')).unwrap();
            assert_eq!((&session.name, session.tags.len()), (&expected_name, 0), "{context}");
            trial.state.ending = None;
            trial.state.prompt = None;
            trial.state.pages.clear();
            trial.state.clear_query();
            trial.settle();
        }
    }
}

fn list_texts() -> Vec<String> {
    let words = WORDS.split_whitespace();
    let mut texts: Vec<_> = words.flat_map(|word| [word.to_owned(), format!("{word}<Enter>")]).collect();
    texts.extend(["fix the bug<Enter>", "plan r", "x<Enter>r", "d y", "do it<Enter>y<Enter>"].map(str::to_owned));
    texts
}

#[test]
fn words_typed_at_a_normal_speed_have_no_side_effects() {
    assert_no_side_effects(&list_texts(), |trial, text| _ = trial.type_keys(text, Duration::from_millis(300)));
}

#[test]
fn words_that_arrive_at_once_have_no_side_effects() {
    assert_no_side_effects(&list_texts(), |trial, text| _ = trial.type_keys(text, Duration::ZERO));
}

#[test]
fn pasted_text_has_no_side_effects() {
    let texts = ["r", "dy", "y", "v", "a\n", "fix\n"].map(str::to_owned);
    assert_no_side_effects(&texts, |trial, text| _ = trial.input(Input::Paste(text.into())));
}

#[test]
fn any_other_key_cancels_a_question() {
    let mut trial = Trial::on(farm(&[('1', "alpaca", "")]));
    for (keys, question) in [("d", "Delete 1 session?"), ("R", "Trust all tools"), ("a", "Continue in")] {
        trial.press(keys).shows(question).press("e").hides(question);
        trial.press(keys).shows(question).input(Input::Paste("y".into())).hides(question);
        // The second key arrives before the question is shown.
        trial.send(keys).press("e").hides(question);
    }
    trial.press("d").type_keys("yaml", Duration::from_millis(300)).advance_time(WORD_TIMEOUT).settle();
    assert!(trial.app.find(&id('1')).is_ok());
}

#[test]
fn an_isolated_letter_acts_after_the_timeout_and_a_control_key_at_once() {
    let mut trial = Trial::on(farm(&[('1', "alpaca", ""), ('2', "bison", "")]));
    for keys in ["jr", "sbison<Enter>r"] {
        trial.type_keys(keys, Duration::from_millis(50)).shows("Resuming in a second").hides("would now run");
        trial.advance_time(WORD_TIMEOUT).settle().shows("would now run");
    }
    trial.type_keys("x<C-r>", Duration::ZERO).settle().shows("would now run");
    trial.type_keys("d<C-y>", Duration::ZERO).settle().shows("Deleted 1 session");
}

#[test]
fn an_early_answer_can_be_repeated() {
    let mut trial = Trial::on(farm(&[('1', "alpaca", ""), ('2', "bison", "")]));
    trial.type_keys("dy", Duration::from_millis(300)).shows("Ignored y").press("y").shows("Deleted 1 session");
    trial.press("<Enter>").type_keys("twool<Enter>", Duration::from_millis(100)).shows("Use “wool”?");
    trial.press("<C-y>").shows("Tags saved");
}

#[test]
fn enter_after_a_word_starts_no_automatic_enrichment() {
    let server = Server::start(|_| Reply::not_found());
    let mut trial = open_browser(&server);
    trial.state.setup.auto_enrich = true;
    trial.type_keys("wool<Enter>", Duration::ZERO);
    assert_eq!(trial.state.place(), Place::Detail);
    assert!(!trial.state.errands.is_pending(Errand::AutoEnrich));
}

#[test]
fn every_letter_that_waits_for_a_job_is_guarded() {
    for binding in BINDINGS.iter().filter(|binding| binding.waits_for.contains(&Errand::Job)) {
        let has_letter = binding.keys.iter().flat_map(|set| set.split(' ')).any(|key| key.len() == 1);
        assert!(!has_letter || binding.guard != Guard::None, "{}", binding.help);
    }
}
