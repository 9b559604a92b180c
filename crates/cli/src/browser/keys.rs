//! The one table of keys. It decides what a key does, and fills the footer and the help page.

use crossterm::event::{Event as Input, KeyCode, KeyEvent, KeyModifiers};
use rethread_core::carry::Choice;

use super::rows::Mode;
use super::state::{Effect, State};
use super::text::Motion;
use super::worker::Errand;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    List,
    /// The list, with the cursor in the search box.
    Typing,
    Detail,
    Transcript,
    Help,
    /// A prompt takes every key itself.
    Prompt,
    /// Such a key acts at once, even while earlier ones wait.
    Anywhere,
}

use Guard::{Deferred, NotAfterText};
use Place::{Anywhere, Detail, Help, List, Transcript, Typing};

/// Gets the position of the pressed key in its set: 1 for `↓` in `↑ ↓`.
type Action = fn(&mut State, usize);

/// How a binding is protected from typed text. A control key needs no protection, and always acts immediately.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    /// The action only changes the view.
    None,
    /// The action asks a question or changes the picked rows. Its letter is ignored after typed text.
    NotAfterText,
    /// The action has side effects. Its letter is also deferred, and the next key cancels it. The text names the action.
    Deferred(&'static str),
}

pub struct Binding {
    /// Sets of keys that do the same, such as `↑ ↓` and `k j`.
    pub keys: &'static [&'static str],
    pub places: &'static [Place],
    pub help: &'static str,
    pub action: Action,
    /// Until these have answered, the key and all after it are held.
    pub waits_for: &'static [Errand],
    pub guard: Guard,
    /// Its word in the footer, if it is worth one now.
    pub footer: fn(&State) -> Option<&'static str>,
}

const fn bind(keys: &'static [&'static str], places: &'static [Place], help: &'static str, action: Action) -> Binding {
    Binding { keys, places, help, action, waits_for: &[], guard: Guard::None, footer: |_| None }
}

impl Binding {
    const fn after(self, waits_for: &'static [Errand]) -> Self {
        Self { waits_for, ..self }
    }

    const fn with_guard(self, guard: Guard) -> Self {
        Self { guard, ..self }
    }

    const fn footer(self, footer: fn(&State) -> Option<&'static str>) -> Self {
        Self { footer, ..self }
    }

    /// In the search box, a letter is text.
    pub fn keys_at(&self, place: Place) -> impl Iterator<Item = &'static str> {
        let is_text = move |set: &str| place == Typing && set.split(' ').any(|key| key.len() == 1 || key == "Home");
        self.keys.iter().copied().filter(move |set| self.places.contains(&place) && !is_text(set))
    }
}

const LISTS: &[Place] = &[List, Typing];
const PAGES: &[Place] = &[Detail, Transcript, Help];
const SESSIONS: &[Place] = &[List, Typing, Detail, Transcript];
const CONVERSATIONS: &[Place] = &[List, Typing, Transcript];

const ROWS: &[Errand] = &[Errand::List];
const SESSION: &[Errand] = &[Errand::List, Errand::Job, Errand::Describe];
const TEXT: &[Errand] = &[Errand::List, Errand::Read, Errand::Describe];

const DIGITS: &str = "1-9";
const UP_DOWN: &[&str] = &["↑ ↓", "k j", "Ctrl-P Ctrl-N"];
const PAGE_UP_DOWN: &[&str] = &["PgUp PgDn"];
const TOP_BOTTOM: &[&str] = &["Ctrl-A Ctrl-E", "Home End", "g G"];

/// In the order of the footer, which drops the last ones in a narrow window.
#[rustfmt::skip]
pub static BINDINGS: &[Binding] = &[
    bind(&["s"], &[List], "Search the conversations as you type", |state, _| state.start_typing(Mode::Search))
        .footer(|_| Some("search")),
    bind(&["/"], &[List], "Narrow the list by name, tag and folder", |state, _| state.start_typing(Mode::Narrow))
        .footer(|state| (!state.list.has_query()).then_some("narrow")),
    bind(&["Enter"], LISTS, "Open the detail page", |state, _| state.open_selected())
        .after(SESSION).footer(|state| state.subject().and(Some("open"))),
    bind(&["r", "Ctrl-R"], SESSIONS, "Resume the session in its agent", |state, _| state.resume(Choice::Whole))
        .with_guard(Deferred("Resuming")).after(SESSION).footer(|state| state.subject().and(Some("resume"))),
    bind(&["R"], SESSIONS, "Resume it with every tool trusted", |state, _| state.offer_trusting_resume())
        .with_guard(NotAfterText).after(SESSION),
    bind(&["Enter"], &[Detail], "Read the whole transcript", |state, _| state.open_transcript())
        .footer(|_| Some("transcript")),
    bind(&["n"], &[Detail], "Rename the session", |state, _| state.ask_for_name())
        .with_guard(NotAfterText).after(SESSION).footer(|_| Some("rename")),
    bind(&["t"], &[Detail], "Edit its tags", |state, _| state.ask_for_tags())
        .with_guard(NotAfterText).after(SESSION).footer(|_| Some("tags")),
    bind(&["u"], &[Detail], "Open one of its sub-agent runs", |state, _| state.choose_run())
        .with_guard(NotAfterText).after(SESSION).footer(|state| state.detail()?.runs.first().and(Some("sub-agents"))),
    bind(&[DIGITS], &[Detail], "Resume only that topic, in a new session", |state, nth| state.resume(Choice::Topic(nth + 1)))
        .with_guard(Deferred("Resuming that topic")).after(SESSION).footer(|state| state.detail()?.topics.get(1).and(Some("topic"))),
    bind(&["a"], SESSIONS, "Continue it in another agent", |state, _| state.choose_agent())
        .with_guard(NotAfterText).after(SESSION).footer(|state| (state.place() == Detail).then_some("other agent")),
    bind(&["e", "i"], &[Detail], "Have an LLM improve its name, tags and topics", |state, _| state.enrich(None))
        .with_guard(Deferred("Enriching")).after(SESSION).footer(|_| Some("enrich")),
    bind(&["f"], &[Detail], "Tell the LLM how to regroup its topics", |state, _| state.ask_for_feedback())
        .with_guard(NotAfterText).after(SESSION).footer(|state| state.detail()?.llm.as_ref().and(Some("feedback"))),
    bind(&["v"], &[Detail], "Save it as a bundle in the current folder", |state, _| state.save())
        .with_guard(Deferred("Saving")).after(SESSION).footer(|_| Some("save")),
    bind(&["d"], &[List, Detail], "Delete the session, or all that are picked", |state, _| state.offer_deletion())
        .with_guard(NotAfterText).after(SESSION).footer(|state| (state.place() == Detail || !state.list.picked.is_empty()).then_some("delete")),
    bind(&["Space"], &[List], "Pick the session for deleting, or put it back", |state, _| state.toggle_pick())
        .with_guard(NotAfterText).after(SESSION),
    bind(&["m", "Ctrl-S"], LISTS, "Set up search by meaning, or bring it up to date", |state, _| state.set_up_meaning())
        .with_guard(Deferred("Setting up search by meaning")).after(&[Errand::Job, Errand::Gap]),
    bind(&["Ctrl-X"], SESSIONS, "Stop the agents from deleting old sessions", |state, _| state.offer_disabling_expiry())
        .with_guard(NotAfterText).after(&[Errand::Job]),
    bind(&["Tab"], &[Typing], "Complete agent:, dir: or tag:, or else leave the search box", |state, _| state.complete())
        .after(&[Errand::Vocabulary])
        .footer(|state| Some(if state.list.suggestions().is_empty() { "to list" } else { "complete" })),
    bind(&["n N", "Ctrl-G Ctrl-T"], CONVERSATIONS, "Next or previous match", |state, nth| state.step_match(-sign(nth)))
        .after(TEXT).footer(|state| state.reader.has_several_matches().then_some("match")),
    bind(&["p", "Ctrl-O"], LISTS, "Switch between this project and all", |state, _| state.switch_scope())
        .footer(|state| Some(if state.list.is_in_project { "all projects" } else { "this project" })),
    bind(&["o"], CONVERSATIONS, "Unfold or fold the tool calls", |state, _| state.reader.is_unfolded ^= true)
        .footer(|state| (state.place() == Transcript).then_some(if state.reader.is_unfolded { "fold tools" } else { "unfold tools" })),
    bind(&["Ctrl-Y"], SESSIONS, "Copy the command that resumes it", |state, _| state.copy_command())
        .after(SESSION).footer(|state| state.subject().and(Some("copy"))),
    bind(UP_DOWN, LISTS, "Move the selection, as the mouse wheel does", |state, nth| state.select(Motion::Lines(sign(nth))))
        .after(ROWS),
    bind(PAGE_UP_DOWN, LISTS, "Move it by a page", |state, nth| state.select(Motion::Pages(sign(nth))))
        .after(ROWS),
    bind(TOP_BOTTOM, LISTS, "Move it to the top or the bottom", |state, nth| state.select(end(nth)))
        .after(ROWS),
    bind(&["K J", "Shift-↑ Shift-↓"], LISTS, "Scroll the preview", |state, nth| state.scroll(Motion::Pages(sign(nth))))
        .after(TEXT),
    bind(UP_DOWN, PAGES, "Scroll, as the mouse wheel does", |state, nth| state.scroll(Motion::Lines(sign(nth))))
        .after(TEXT).footer(|state| (state.place() != Detail).then_some("scroll")),
    bind(&["PgUp PgDn", "b Space"], PAGES, "Scroll by a page", |state, nth| state.scroll(Motion::Pages(sign(nth))))
        .after(TEXT),
    bind(TOP_BOTTOM, PAGES, "Scroll to the top or the bottom", |state, nth| state.scroll(end(nth)))
        .after(TEXT),
    bind(&["Ctrl-L"], &[Anywhere], "Look for new sessions, and draw the screen again", |state, _| {
        state.effects.push(Effect::Redraw);
        state.refresh();
    }),
    bind(&["Ctrl-Z"], &[Anywhere], "Suspend", |state, _| state.effects.push(Effect::Suspend)),
    bind(&["Ctrl-C"], &[Anywhere], "Quit at once", |state, _| state.interrupt()),
    bind(&["?", "F1"], SESSIONS, "Show this help", |state, _| state.open_help())
        .footer(|_| Some("help")),
    bind(&["q", "Esc"], &[List, Typing, Detail, Transcript, Help], "Clear, go back or quit", |state, _| state.go_back())
        .footer(|state| Some(match state.place() {
            List if !state.list.has_query() => "quit",
            List | Typing => "clear",
            _ => "back",
        })),
];

/// So many at the table's end stay in the footer however narrow it is.
pub const ALWAYS_IN_FOOTER: usize = 2;

fn sign(nth: usize) -> isize {
    if nth == 0 { -1 } else { 1 }
}

fn end(nth: usize) -> Motion {
    if nth == 0 { Motion::Top } else { Motion::Bottom }
}

/// The binding of a key, and the key's position in its set.
pub fn find(input: &Input, place: Place) -> Option<(&'static Binding, usize)> {
    let name = name(input.as_key_event()?);
    let nth = |set: &str| if set == DIGITS { "1 2 3 4 5 6 7 8 9" } else { set }.split(' ').position(|key| key == name);
    BINDINGS.iter().find_map(|binding| Some((binding, binding.keys_at(place).find_map(nth)?)))
}

/// As the table spells it.
pub fn name(key: KeyEvent) -> String {
    let name = match key.code {
        KeyCode::Up => "↑".to_owned(),
        KeyCode::Down => "↓".to_owned(),
        KeyCode::PageUp => "PgUp".to_owned(),
        KeyCode::PageDown => "PgDn".to_owned(),
        KeyCode::Enter => "Enter".to_owned(),
        // A typed arrow sign is not the arrow key.
        KeyCode::Char(character) if !character.is_ascii() => return String::new(),
        other => other.to_string(),
    };
    match key.modifiers {
        KeyModifiers::CONTROL => format!("Ctrl-{}", name.to_uppercase()),
        KeyModifiers::SHIFT if key.code.as_char().is_none() => format!("Shift-{name}"),
        _ => name,
    }
}

/// Undoes what a terminal makes of keys that are typed ahead.
pub fn as_meant(input: Input, is_editing: bool) -> Vec<Input> {
    let plain = |code: KeyCode| Input::Key(code.into());
    match input.as_key_event().map(|key| (key.code, key.modifiers - KeyModifiers::SHIFT)) {
        // Enter, from before the terminal was in raw mode.
        Some((KeyCode::Char('j'), KeyModifiers::CONTROL)) => vec![plain(KeyCode::Enter)],
        Some((KeyCode::Char('b' | 'f' | 'd'), KeyModifiers::ALT)) if is_editing => vec![input],
        // Esc and the next key, which arrived together.
        Some((code @ (KeyCode::Char(_) | KeyCode::Enter), KeyModifiers::ALT)) => vec![plain(KeyCode::Esc), plain(code)],
        _ => vec![input],
    }
}
