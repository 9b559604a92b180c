//! Signals, which only Unix has.

pub use imp::*;

#[cfg(unix)]
mod imp {
    use std::io;

    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
    use signal_hook::iterator::Signals;

    /// Calls back, in place of ending the process, with the exit status that a shell would report.
    pub fn on_termination(tell: impl Fn(u8) + Send + 'static) -> io::Result<()> {
        let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
        std::thread::spawn(move || signals.forever().for_each(|signal| tell(128 + signal as u8)));
        Ok(())
    }

    /// Whether that status is of a key, which the program in front got too and may only take as "stop that".
    pub fn is_typed(status: u8) -> bool {
        [SIGINT, SIGQUIT].contains(&(i32::from(status) - 128))
    }

    /// Returns when the shell continues the process.
    pub fn suspend() -> io::Result<()> {
        signal_hook::low_level::raise(SIGTSTP)
    }
}

#[cfg(not(unix))]
mod imp {
    use std::io;

    pub fn on_termination(_: impl Fn(u8) + Send + 'static) -> io::Result<()> {
        Ok(())
    }

    pub fn is_typed(_: u8) -> bool {
        true
    }

    pub fn suspend() -> io::Result<()> {
        Ok(())
    }
}
