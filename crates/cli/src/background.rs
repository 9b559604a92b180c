//! Starting the background worker: `enrich --local` on a short shift of its own.

use std::io;
use std::process::{Command, Stdio};

use rethread_core::{Rethread, platform};

/// Call this once the user has their answer.
pub fn start_if_due(app: &mut Rethread) {
    if app.take_background_work() {
        // Without it, the work is done when it is first needed or asked for.
        _ = start();
    }
}

fn start() -> io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["enrich", "--local", "--background"])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut worker = platform::detach(&mut command).spawn()?;
    // A front that stays open must not collect dead children.
    std::thread::Builder::new().spawn(move || worker.wait()).map(drop)
}
