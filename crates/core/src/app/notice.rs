//! What a front tells the user as it starts.

use crate::roots::Roots;
use crate::settings::ConfigFile;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// Said once, such as what was taken over from kiro-session.
    Note(String),
    /// Said on every run until it is mended.
    Warning(String),
}

impl Notice {
    pub(super) fn of_mistakes(file: &ConfigFile, roots: &Roots) -> impl Iterator<Item = Self> {
        let path = roots.abbreviated(&file.path);
        file.mistakes.iter().map(move |mistake| Self::Warning(format!("{}: {mistake}", path.display())))
    }
}
