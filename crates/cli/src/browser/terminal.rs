//! Taking over the terminal, and giving it back whatever happens.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{self, DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Size;
use ratatui::{Frame, Terminal};

use super::typing::TimedInput;
use super::{Event, Signalled};
use crate::platform;

/// A whole frame is written at once, so that it does not tear.
const FRAME_BYTES: usize = 1 << 16;
/// How soon the keyboard is let go once the browser has closed.
const LISTENING: Duration = Duration::from_millis(100);
const PANIC_STATUS: i32 = 101;

pub struct Screen {
    /// Dropping it would panic on a terminal that has hung up.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    _is_open: Arc<()>,
}

impl Screen {
    /// From now on, input and signals arrive as events.
    pub fn open(events: Sender<Event>) -> io::Result<Self> {
        let signals = events.clone();
        platform::on_termination(move |exit_status| _ = signals.send(Event::Failed(Signalled { exit_status }.into())))?;
        let terminal = Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(FRAME_BYTES, io::stdout())))?;
        let screen = Self { terminal: ManuallyDrop::new(terminal), _is_open: Arc::new(()) };
        end_on_panic();
        enter()?;
        let is_open = Arc::downgrade(&screen._is_open);
        std::thread::spawn(move || {
            listen(&events, &is_open).map_err(|error| events.send(Event::Failed(error.into()))).ok()
        });
        Ok(screen)
    }

    pub fn size(&self) -> io::Result<Size> {
        self.terminal.size()
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        self.terminal.draw(draw).map(drop)
    }

    /// Makes the next frame a whole one.
    pub fn reset(&mut self) -> io::Result<()> {
        // `Terminal::clear` would ask for the cursor's position, and wait for the thread that reads the keys.
        let size = self.size()?;
        self.terminal.resize(size.into())
    }

    pub fn suspend(&mut self) -> io::Result<()> {
        leave();
        platform::suspend()?;
        enter()?;
        self.reset()
    }

    /// Through the terminal (OSC 52), which also works over SSH.
    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        leave();
    }
}

fn enter() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, EnableMouseCapture)?;
    // An old Windows console lacks it, and then a paste arrives as keys.
    _ = execute!(io::stdout(), EnableBracketedPaste);
    Ok(())
}

/// A terminal that cannot be written to is gone, and needs no restoring.
fn leave() {
    if terminal::is_raw_mode_enabled().unwrap_or(true) {
        _ = execute!(io::stdout(), DisableMouseCapture, LeaveAlternateScreen, cursor::Show, DisableBracketedPaste);
        _ = terminal::disable_raw_mode();
    }
}

/// On any thread: the browser cannot go on without one of its workers.
fn end_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let _no_more_frames = io::stdout().lock();
        leave();
        report(panic);
        std::process::exit(PANIC_STATUS);
    }));
}

fn listen(events: &Sender<Event>, is_open: &Weak<()>) -> io::Result<()> {
    while is_open.strong_count() > 0 {
        if event::poll(LISTENING)? {
            match event::read()? {
                event::Event::Mouse(mouse) if mouse.kind.is_moved() => {}
                event::Event::Key(key) if key.is_release() => {}
                input => _ = events.send(Event::Input(TimedInput { input, time: Instant::now() })),
            }
        }
    }
    Ok(())
}
