//! The system's clipboard, for the terminals that ignore OSC 52.

use std::io::Write;
use std::process::{Command, Stdio};

use rethread_core::Roots;
use rethread_core::roots::Os;

/// Each with the variable that says that it has something to talk to.
const PROGRAMS: [(&str, &[&str]); 4] = [
    ("WAYLAND_DISPLAY", &["wl-copy"]),
    ("DISPLAY", &["xclip", "-selection", "clipboard"]),
    ("DISPLAY", &["xsel", "--clipboard", "--input"]),
    ("TMUX", &["tmux", "load-buffer", "-w", "-"]),
];

/// Hands the text to the first program that is installed, if any is.
pub fn copy(text: &str, roots: &Roots) {
    let mac = (roots.os == Os::Mac).then_some(&["pbcopy"][..]);
    let others = PROGRAMS.into_iter().filter(|(variable, _)| roots.var(variable).is_some()).map(|(_, argv)| argv);
    let start = |argv: &[&str]| {
        Command::new(argv[0]).args(&argv[1..]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    };
    let Some(mut child) = mac.into_iter().chain(others).find_map(|argv| start(argv).ok()) else { return };
    _ = child.stdin.take().map(|mut input| input.write_all(text.as_bytes()));
    // Some stay for as long as they own the selection.
    std::thread::spawn(move || child.wait());
}
