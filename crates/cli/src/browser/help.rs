//! The help page, made from the tables of keys and marks.

use super::keys::{BINDINGS, Binding, Place};
use super::marks::MARKS;
use super::state::{Page, State};
use super::text::{Document, Look, Pager};
use super::theme;

const KEY_COLUMNS: usize = 15;
const QUERIES: [(&str, &str); 7] = [
    ("\"two words\"", "The words in this order"),
    ("agent:kiro", "Sessions of this agent"),
    ("dir:shop", "Held in a folder with this name, or below this path"),
    ("tag:todo", "With this tag"),
    ("file:main.py", "Read or wrote such a file"),
    ("cmd:pytest", "Ran such a command"),
    ("machine:laptop", "Synced from this other machine"),
];

impl State {
    pub fn open_help(&mut self) {
        let mut document = Document::default();
        let mut groups = ["In the list", "On a session's page", "Everywhere"];
        if !self.pages.is_empty() {
            groups.swap(0, 1);
        }
        for title in groups {
            document.heading(title, None);
            for binding in BINDINGS.iter().filter(|binding| group(binding) == title) {
                let others = binding.keys[1..].join(", ");
                let also = if others.is_empty() { others } else { format!(" (also {others})") };
                document.add(&beside(binding.keys[0], theme::KEY), &format!("{}{also}", binding.help));
            }
        }
        document.heading("In a search", None);
        QUERIES.iter().for_each(|(example, meaning)| document.add(&beside(example, theme::KEY), meaning));
        document.heading("Marks", None);
        MARKS.iter().for_each(|mark| document.add(&beside(mark.sign, mark.style), mark.meaning));
        if !self.problems.is_empty() {
            document.heading("Warnings", None);
            self.problems.iter().for_each(|problem| document.add(&Look::default().after("• "), &problem.to_string()));
        }
        self.pages.push(Page::Help(Pager::new(document)));
    }
}

fn group(binding: &Binding) -> &'static str {
    let has = |place| binding.places.contains(&place);
    match (has(Place::List) || has(Place::Typing), has(Place::Detail)) {
        (true, false) => "In the list",
        (false, true) => "On a session's page",
        _ => "Everywhere",
    }
}

fn beside(key: &str, margin_style: ratatui::style::Style) -> Look {
    Look { margin_style: Some(margin_style), ..Look::default().after(&format!("{key:KEY_COLUMNS$}")) }
}
