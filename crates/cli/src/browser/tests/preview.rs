use rethread_core::search::Matched;
use rethread_sandbox::{kiro_command, kiro_turn};

use super::*;

fn chat(journal: &str) -> Trial {
    let sandbox = farm(&[('1', "Long chat", "Hello.")]);
    sandbox.append(format!(".kiro/sessions/cli/{}.jsonl", id('1')), journal);
    Trial::on(sandbox)
}

fn filler() -> String {
    kiro_turn("go on", &"filler\n".repeat(20)).repeat(5)
}

#[test]
fn it_opens_on_the_best_match_and_steps_through_the_others() {
    let turns = [kiro_turn("hm", "a red door"), kiro_turn("so", "the red fox ran"), kiro_turn("ok", "a fox den")];
    let mut trial = chat(&turns.join(&filler()));
    assert_eq!(trial.press("sred fox").shows("turn 8 · match 2/3").current_match(), "the ⟦red fox⟧ ran");
    assert_eq!(trial.resize(40, 10).current_match(), "the ⟦red fox⟧ ran");
    assert_eq!(trial.press("<C-g>").current_match(), "a ⟦fox⟧ den");
    assert_eq!(trial.press("<Tab>n").current_match(), "a ⟦red⟧ door");
    assert_eq!(trial.press("N").current_match(), "a ⟦fox⟧ den");
}

#[test]
fn a_match_in_tool_output_unfolds_only_its_call() {
    let output = format!("{}error: zeppelin overflow\n", "noise\n".repeat(2000));
    let mut trial = chat(&(kiro_command("make", &output) + &kiro_command("ls", "unrelated") + &filler()));
    assert_eq!(trial.press("szeppelin").current_match(), "│ error: ⟦zeppelin⟧ overflow");
    trial.shows("turn 1, tool output").shows("▸ $ ls").hides("unrelated");
}

#[test]
fn many_calls_share_a_line_unless_one_matches() {
    let calls = ["ls", "pwd", "date", "id", "cat <<EOF\nwalrus\nEOF"].map(|command| kiro_command(command, ""));
    let mut trial = chat(&calls.concat());
    trial.shows("▸ 5 tool calls: shell");
    assert_eq!(trial.press("swalrus").shows("▸ 4 tool calls").current_match(), "⟦walrus⟧");
}

#[test]
fn matches_in_rewound_turns_and_summaries_are_shown() {
    let sandbox = Sandbox::with("claude-code");
    sandbox.load("codex");
    sandbox.load("gemini");
    let mut trial = Trial::on(sandbox);
    let (mut rewound, mut summaries) = (Vec::new(), Vec::new());
    for hit in &trial.state.list.rows.hits {
        let (detail, secrets) = (rethread_core::session::Detail::Prose, rethread_core::privacy::Secrets::Mask);
        let transcript = trial.app.read(&hit.session.full_id, detail, secrets).unwrap().transcript.clone();
        rewound.extend(transcript.rewound.into_iter().map(|turn| turn.prompt));
        summaries.extend(transcript.summaries);
    }
    let cases =
        [(Matched::RewoundTurn, "── Rewound ──", &rewound[0]), (Matched::Summary, "── Summary ──", &summaries[0])];
    for (matched, heading, text) in cases {
        let words: Vec<_> = text.split_whitespace().take(4).collect();
        trial.press("s").input(Input::Paste(format!("\"{}\"", words.join(" ")))).settle();
        let position = trial.state.list.rows.hits.iter().position(|hit| hit.matched == matched).unwrap();
        trial.press(&"<Down>".repeat(position)).shows(heading);
        assert!(trial.current_match().contains(&format!("⟦{}", words[0])), "{}", trial.screen());
        trial.press("<Esc>");
    }
}

#[test]
fn a_match_deep_in_one_huge_line_is_found() {
    let half = "padding ".repeat(40_000);
    let mut trial = chat(&kiro_turn("dump", &format!("{half}needle {half}")));
    assert!(trial.press("sneedle").current_match().contains("⟦needle⟧"));
}

#[test]
fn the_transcript_keeps_its_place_while_the_chat_goes_on() {
    let mut trial = chat(&filler());
    let before = trial.press("<Enter><Enter><PgDn><PgDn>j").screen();
    trial.sandbox.append(format!(".kiro/sessions/cli/{}.jsonl", id('1')), kiro_turn("and then?", "the end"));
    assert_eq!(trial.press("<C-l>").screen(), before);
    trial.press("<C-e>").shows("the end").press("<C-a>").shows("Hello.");
}

#[test]
fn nothing_that_a_terminal_acts_on_is_drawn() {
    let trap = "trap \x1b]0;owned\x07 \u{9b}2J \u{202e}gnp";
    let mut trial = Trial::on(farm(&[('1', trap, trap)]));
    for keys in ["strap", "<Enter>", "n", "<Esc><Enter>"] {
        let screen = trial.press(keys).shows("owned").screen();
        assert!(!screen.replace('\n', "").contains(crate::output::safe::is_unsafe), "{screen:?}");
    }
}

#[test]
fn a_session_that_has_vanished_says_so() {
    let mut trial = Trial::on(farm(&[('1', "alpaca", ""), ('2', "bison", "")]));
    std::fs::remove_dir_all(trial.sandbox.path(".kiro/sessions")).unwrap();
    trial.press("j").shows("is no longer in").press("<Enter>").shows("Unreadable");
}
