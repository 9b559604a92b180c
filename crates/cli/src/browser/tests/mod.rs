//! The browser without threads or a terminal: a test decides when each errand is answered.

use std::time::{Duration, Instant};

use crossterm::event::{Event as Input, KeyCode, KeyEvent, KeyModifiers};
use jiff::Timestamp;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Size;
use ratatui::style::Modifier;
use rethread_core::{Clock, ListOptions, Rethread, Roots, demo};
use rethread_sandbox::Sandbox;
use unicode_width::UnicodeWidthStr;

use super::state::{Setup, State};
use super::typing::{TimedInput, WORD_TIMEOUT};
use super::worker::{Errand, Task};
use super::{Event, draw};

mod actions;
mod deleting;
mod enriching;
mod keeping;
mod meaning;
mod preview;
mod screens;
mod setup;
mod typed_text;
mod typing_ahead;

const CONFIG: &str = ".config/rethread/config.toml";

struct Trial {
    state: State,
    app: Rethread,
    unanswered: Vec<Task>,
    sandbox: Sandbox,
    /// The simulated time of the next input.
    time: Instant,
}

fn noon() -> Timestamp {
    "2026-12-02T12:00:00Z".parse().unwrap()
}

/// Kiro sessions in `~/farm`, of one turn each. The id of each is its digit, repeated.
fn farm(sessions: &[(char, &str, &str)]) -> Sandbox {
    let sandbox = Sandbox::default();
    for (digit, prompt, reply) in sessions {
        sandbox.kiro(&id(*digit), sandbox.folder("farm"), &[(prompt, reply)]);
    }
    sandbox
}

fn id(digit: char) -> String {
    "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace('x', &digit.to_string())
}

impl Trial {
    /// On an index that is up to date, with nothing answered yet.
    fn starting(sandbox: Sandbox) -> Self {
        let roots = Roots { cwd: sandbox.path("code/shop-api"), ..Roots::under(&sandbox.home) };
        let mut app = Rethread::open(roots.clone(), Clock::Fixed(noon())).unwrap();
        app.refresh().unwrap();
        let (project, options, auto_enrich) = (app.project(), ListOptions::default(), app.settings().llm.auto_enrich);
        // As in the demo, no agent is asked anything.
        let mut state = State::new(Setup {
            roots,
            project,
            options,
            auto_enrich,
            is_demo: true,
            program: "rethread",
            has_colour: true,
        });
        state.resize(Size::new(80, 24));
        Self { state, app, unanswered: Vec::new(), sandbox, time: Instant::now() }
    }

    fn on(sandbox: Sandbox) -> Self {
        let mut trial = Self::starting(sandbox);
        trial.settle();
        trial
    }

    fn on_samples() -> Self {
        let sandbox = Sandbox::default();
        demo::write(&Roots::under(&sandbox.home), noon()).unwrap();
        Self::on(sandbox)
    }

    /// Sends keys, such as `salpaca<Enter><C-y>`, with a pause after each, and answers nothing.
    fn send(&mut self, keys: &str) -> &mut Self {
        for input in Self::parse_keys(keys) {
            self.input(input);
        }
        self
    }

    fn parse_keys(mut keys: &str) -> Vec<Input> {
        let mut inputs = Vec::new();
        while let Some(first) = keys.chars().next() {
            let named = keys.strip_prefix('<').and_then(|rest| rest.split_once('>'));
            let key = match named.map(|(name, _)| name) {
                None => KeyCode::Char(first).into(),
                Some("Enter") => KeyCode::Enter.into(),
                Some("Esc") => KeyCode::Esc.into(),
                Some("Tab") => KeyCode::Tab.into(),
                Some("Down") => KeyCode::Down.into(),
                Some("PgDn") => KeyCode::PageDown.into(),
                Some(chord) => {
                    let modifier = if chord.starts_with("C-") { KeyModifiers::CONTROL } else { KeyModifiers::ALT };
                    KeyEvent::new(KeyCode::Char(chord.chars().last().unwrap()), modifier)
                }
            };
            keys = named.map_or(&keys[first.len_utf8()..], |(_, rest)| rest);
            inputs.push(Input::Key(key));
        }
        inputs
    }

    fn input(&mut self, input: Input) -> &mut Self {
        self.state.handle(Event::Input(TimedInput { input, time: self.time })).unwrap();
        self.advance_time(WORD_TIMEOUT)
    }

    fn advance_time(&mut self, duration: Duration) -> &mut Self {
        self.time += duration;
        self.state.handle(Event::Tick(self.time)).unwrap();
        self
    }

    /// Types `keys` at `interval`. If that is not zero, the workers answer between the keys.
    fn type_keys(&mut self, keys: &str, interval: Duration) -> &mut Self {
        for input in Self::parse_keys(keys) {
            self.state.handle(Event::Input(TimedInput { input, time: self.time })).unwrap();
            if !interval.is_zero() {
                self.settle().advance_time(interval);
            }
        }
        self
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.send(keys).settle()
    }

    fn settle(&mut self) -> &mut Self {
        self.answer(|_| true)
    }

    fn answer(&mut self, is_due: impl Fn(Errand) -> bool) -> &mut Self {
        loop {
            self.unanswered.extend(self.state.errands.take_tasks());
            // Its answer depends on what else runs on this machine.
            self.unanswered.retain(|task| task.errand != Errand::Watch);
            let Some(next) = self.unanswered.iter().position(|task| is_due(task.errand)) else { return self };
            let answer = self.unanswered.remove(next).run(&mut self.app);
            self.state.handle(Event::Answer(answer)).unwrap();
            self.advance_time(Duration::ZERO);
        }
    }

    fn resize(&mut self, width: u16, height: u16) -> &mut Self {
        self.state.resize(Size::new(width, height));
        self
    }

    fn name(&self) -> &str {
        &self.state.subject().unwrap().name
    }

    fn buffer(&self) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(self.state.size.width, self.state.size.height)).unwrap();
        terminal.draw(|frame| draw::screen(frame, &self.state)).unwrap();
        terminal.backend().buffer().clone()
    }

    fn screen(&self) -> String {
        let buffer = self.buffer();
        let line = |cells: &[ratatui::buffer::Cell]| {
            let mut line = String::new();
            for (column, cell) in cells.iter().enumerate() {
                line += if line.width() <= column { cell.symbol() } else { "" };
            }
            line.trim_end().to_owned() + "\n"
        };
        buffer.content.chunks(buffer.area.width.max(1).into()).map(line).collect()
    }

    /// The preview's line that has the current match, with the match in brackets.
    fn current_match(&self) -> String {
        let (buffer, marked) = (self.buffer(), Modifier::REVERSED | Modifier::UNDERLINED);
        let lines = self.state.panes().preview.rows().map(|row| {
            let cells: Vec<_> =
                row.positions().map(|at| (buffer[at].symbol(), buffer[at].modifier.contains(marked))).collect();
            let runs = cells.chunk_by(|one, next| one.1 == next.1).map(|run| {
                let text: String = run.iter().map(|(symbol, _)| *symbol).collect();
                if run[0].1 { format!("⟦{text}⟧") } else { text }
            });
            runs.collect::<String>().trim().to_owned()
        });
        lines.into_iter().find(|line| line.contains('⟦')).unwrap_or_else(|| self.screen())
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        assert!(self.screen().contains(text), "no {text:?} on\n{}", self.screen());
        self
    }

    #[track_caller]
    fn hides(&mut self, text: &str) -> &mut Self {
        assert!(!self.screen().contains(text), "{text:?} on\n{}", self.screen());
        self
    }
}
