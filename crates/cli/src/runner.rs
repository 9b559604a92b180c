//! Running a program for the core, which starts none itself.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rethread_core::llm::{Printed, Run};
use rethread_core::processes;

const POLL: Duration = Duration::from_millis(5);
/// A helper that the program left running can hold its output open for ever.
const LAST_OUTPUT: Duration = Duration::from_secs(1);
const MOST_BYTES: u64 = 16 << 20;

/// The program stays in our process group, so that Ctrl-C reaches it.
pub fn run(run: &Run<'_>) -> io::Result<Printed> {
    let (program, args) = run.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(args).envs(run.env.iter().cloned());
    if let Some(dir) = run.dir {
        command.current_dir(dir);
    }
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (pipe, input) = (child.stdin.take(), run.stdin.to_owned());
    // A program that ends without reading says why itself.
    thread::spawn(move || pipe.map(|mut pipe| pipe.write_all(input.as_bytes())));
    let (stdout, stderr) = (pieces(child.stdout.take()), pieces(child.stderr.take()));
    let started = Instant::now();
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if started.elapsed() < run.patience => thread::sleep(POLL),
            None => {
                processes::end_with_descendants(&child);
                child.kill()?;
                child.wait()?;
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
    };
    Ok(Printed { succeeded: status.success(), stdout: text(&stdout), stderr: text(&stderr) })
}

fn pieces(pipe: Option<impl Read + Send + 'static>) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let (mut pipe, mut buffer) = (pipe?.take(MOST_BYTES), [0; 1 << 14]);
        loop {
            let length = pipe.read(&mut buffer).ok().filter(|&length| length > 0)?;
            if sender.send(buffer[..length].to_vec()).is_err() {
                return Some(());
            }
        }
    });
    receiver
}

fn text(pieces: &Receiver<Vec<u8>>) -> String {
    let end = Instant::now() + LAST_OUTPUT;
    let next = || pieces.recv_timeout(end.saturating_duration_since(Instant::now())).ok();
    let bytes: Vec<_> = std::iter::from_fn(next).flatten().collect();
    anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string()
}
