//! The browser's styles. They keep to the terminal's own palette and leave out yellow, so they suit light and dark alike.
//! Nothing is told by colour alone.

use ratatui::style::{Color, Style};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dim();
pub const ACCENT: Style = Style::new().fg(Color::Cyan);
pub const KEY: Style = ACCENT.bold();
pub const CODE: Style = Style::new().fg(Color::Green);
pub const GOOD: Style = Style::new().fg(Color::Green);
pub const ERROR: Style = Style::new().fg(Color::Red);
pub const MATCH: Style = Style::new().fg(Color::Magenta).bold().not_dim().underlined();
pub const CURRENT_MATCH: Style = MATCH.reversed();
pub const SELECTED: Style = Style::new().fg(Color::Reset).not_dim().reversed();
