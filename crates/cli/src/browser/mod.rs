//! The terminal browser.
//!
//! [`keys`] turns a key into an action, an action changes the [`State`], and [`draw`] only reads that state. Whatever
//! touches the disk is an errand for a [`worker`], whose answer changes the state in turn.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::Result;
use rethread_core::progress::Progress;
use rethread_core::{Clock, ListOptions, Resumption, Rethread, Roots};

use crate::output::Console;

mod clipboard;
mod completion;
mod deleting;
mod detail;
mod draw;
mod enriching;
mod field;
mod help;
mod homeless;
mod jobs;
mod keys;
mod list;
mod marks;
mod meaning;
mod prompt;
mod reading;
mod resuming;
mod rows;
mod setup;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod theme;
mod typing;
mod worker;

use state::{Effect, Setup, State};
use terminal::Screen;
use typing::TimedInput;
use worker::{Answer, Workers};

/// Work that takes longer than this is shown as such.
const NOTICEABLE: Duration = Duration::from_millis(100);
const REFRESH_INTERVAL: Duration = Duration::from_secs(30);

/// Why the browser closed. The terminal is as it was found.
pub enum Ending {
    Quit,
    /// No agent has any, or none could be read.
    NoSessions,
    Resume(Box<Resumption>),
}

/// An error, so that all is cleaned up on the way out.
#[derive(Debug)]
pub struct Signalled {
    pub exit_status: u8,
}

impl std::fmt::Display for Signalled {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("ended by a signal")
    }
}

impl std::error::Error for Signalled {}

enum Event {
    Input(TimedInput),
    /// All input that was read before this time has been delivered.
    Tick(Instant),
    Answer(Answer),
    Progress(Progress),
    Failed(anyhow::Error),
}

pub fn run(roots: &Roots, options: ListOptions, console: &Console) -> Result<Ending> {
    let mut app = Rethread::open(roots.clone(), Clock::System)?;
    let mut state = State::new(Setup {
        roots: roots.clone(),
        project: app.project(),
        options,
        auto_enrich: app.settings().llm.auto_enrich,
        is_demo: console.is_demo,
        program: console.program(),
        has_colour: console.has_colour(),
    });
    // Some are only ever said once, so they are also left on the terminal, to be read afterwards.
    let notices = app.take_notices();
    console.notify(&notices);
    state.notify(notices);
    let (sender, events) = mpsc::channel();
    let mut workers = Workers::new(roots.clone(), sender.clone());
    // The index is read while the terminal is set up.
    workers.start(state.errands.take_tasks());
    let ending = Screen::open(sender).map_err(Into::into).and_then(|mut screen| {
        state.size = screen.size()?;
        serve(&mut state, &mut screen, &mut workers, &events)
    });
    if console.is_demo {
        // Its home is about to be removed.
        state.errands.cancel_all();
        workers.finish();
    }
    ending
}

fn serve(state: &mut State, screen: &mut Screen, workers: &mut Workers, events: &Receiver<Event>) -> Result<Ending> {
    let mut refreshed = Instant::now();
    loop {
        let is_waiting = state.errands.is_any_pending() && !state.is_slow;
        let mut timeout = if is_waiting { NOTICEABLE } else { REFRESH_INTERVAL };
        if let Some(action) = &state.deferred_action {
            timeout = timeout.min(action.deadline.saturating_duration_since(Instant::now()));
        }
        match events.recv_timeout(timeout) {
            Ok(first) => [first].into_iter().chain(events.try_iter()).try_for_each(|event| state.handle(event))?,
            Err(RecvTimeoutError::Timeout) => state.is_slow = is_waiting,
            Err(RecvTimeoutError::Disconnected) => return Ok(Ending::Quit),
        }
        if state.deferred_action.is_some() {
            let now = Instant::now();
            events.try_iter().chain([Event::Tick(now)]).try_for_each(|event| state.handle(event))?;
        }
        if refreshed.elapsed() >= REFRESH_INTERVAL {
            refreshed = Instant::now();
            state.refresh();
        }
        for effect in std::mem::take(&mut state.effects) {
            match effect {
                Effect::Copy(text) => screen.copy(&text)?,
                Effect::Redraw => screen.reset()?,
                Effect::Suspend => screen.suspend()?,
            }
        }
        if let Some(ending) = state.take_ending() {
            return Ok(ending);
        }
        workers.start(state.errands.take_tasks());
        state.resize(screen.size()?);
        screen.draw(|frame| draw::screen(frame, state))?;
    }
}
