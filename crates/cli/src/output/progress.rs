//! A progress bar that only appears for work that takes noticeably long.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use rethread_core::progress::{Observer, Progress};

const DELAY: Duration = Duration::from_millis(500);
const TEMPLATE: &str = "{spinner} {msg} [{bar:24}] {human_pos}/{human_len}";

type Shared = Arc<Mutex<Option<ProgressBar>>>;

/// Draws on stderr, once the command is half a second old.
pub fn observer() -> Observer {
    let (due, current) = (Instant::now() + DELAY, Shared::default());
    Arc::new(move |progress| {
        let mut bar = current.lock().unwrap_or_else(PoisonError::into_inner);
        let Some((message, done, total)) = describe(progress) else {
            return bar.take().iter().for_each(ProgressBar::finish_and_clear);
        };
        let bar = bar.get_or_insert_with(|| hidden_until(due, current.clone()).with_message(message));
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    })
}

/// What is being done, how much of it is done, and of how much. `None` once it is finished.
pub fn describe(progress: Progress) -> Option<(&'static str, usize, usize)> {
    Some(match progress {
        Progress::Waiting => ("Waiting for another rethread", 0, 1),
        Progress::Indexing { done, total } => ("Indexing sessions", done, total),
        Progress::ScanningToolOutput { done, total } => ("Indexing tool output", done, total),
        Progress::Downloading { done, total } => ("Downloading the model (MB)", megabytes(done), megabytes(total)),
        Progress::Embedding { done, total } => ("Embedding turns", done, total),
        Progress::Exporting { done, total } => ("Exporting sessions", done, total),
        Progress::Receiving { done, total } => ("Receiving sessions", done, total),
        Progress::Sending { done, total } => ("Sending sessions", done, total),
        Progress::Finished => return None,
    })
}

pub fn megabytes(bytes: u64) -> usize {
    bytes.div_ceil(1_000_000) as usize
}

/// A timer shows it, because one huge session reports nothing for a long while.
fn hidden_until(due: Instant, current: Shared) -> ProgressBar {
    std::thread::spawn(move || {
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        if let Some(bar) = current.lock().unwrap_or_else(PoisonError::into_inner).as_ref().filter(|bar| bar.is_hidden())
        {
            bar.set_draw_target(ProgressDrawTarget::stderr());
            bar.enable_steady_tick(Duration::from_millis(100));
        }
    });
    let style = ProgressStyle::with_template(TEMPLATE).expect("the template is a constant");
    ProgressBar::hidden().with_style(style.progress_chars("=> "))
}
