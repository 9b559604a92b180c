//! Sessions as aligned rows.

use rethread_core::Roots;
use rethread_core::listing::Listed;
use unicode_width::UnicodeWidthStr;

use super::style::{DIM, ID};
use super::{safe, width};

const HEADINGS: [&str; 6] = ["ID", "AGENT", "UPDATED", "TURNS", "PROJECT", "NAME"];
const MOST_PROJECT_COLUMNS: usize = 20;
const LEAST_NAME_COLUMNS: usize = 16;

pub struct Table {
    rows: Vec<[String; 6]>,
    widths: [usize; 6],
}

impl Table {
    /// Names are cut to fit `columns`, where that is known.
    pub fn new<'a>(sessions: impl IntoIterator<Item = &'a Listed>, columns: Option<usize>) -> Self {
        let rows: Vec<_> = sessions.into_iter().map(cells).collect();
        let mut widths = HEADINGS.map(str::len);
        for (width, cell) in rows.iter().flat_map(|row| (0..).zip(row)) {
            widths[width] = cell.width().max(widths[width]);
        }
        widths[4] = widths[4].min(MOST_PROJECT_COLUMNS);
        let before_name: usize = widths[..5].iter().map(|width| width + 2).sum();
        widths[5] = columns.map_or(usize::MAX, |columns| columns.saturating_sub(before_name).max(LEAST_NAME_COLUMNS));
        Self { rows, widths }
    }

    pub fn heading(&self) -> String {
        format!("{DIM}{}{DIM:#}", self.aligned(HEADINGS).join("  "))
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.rows.iter().map(|row| {
            let [id, agent, updated, turns, project, name] = self.aligned(row.each_ref().map(String::as_str));
            format!("{ID}{id}{ID:#}  {agent}  {DIM}{updated}  {turns}{DIM:#}  {project}  {name}")
        })
    }

    fn aligned(&self, cells: [&str; 6]) -> [String; 6] {
        std::array::from_fn(|column| match (cells[column], self.widths[column]) {
            (turns, width) if column == 3 => format!("{turns:>width$}"),
            (name, width) if column == 5 => width::cut(name, width).into_owned(),
            (cell, width) => width::fit(cell, width),
        })
    }
}

fn cells(session: &Listed) -> [String; 6] {
    let name = format!("{}{}{}", marks(session), session.name, tags(&session.tags));
    let cells = [&session.id, session.agent, &session.updated, &session.turns.to_string(), &project(session), &name];
    cells.map(|cell| safe::line(cell).into_owned())
}

/// As they stand before a name: "[laptop] [subagent] ".
pub fn marks(session: &Listed) -> String {
    let copy = session.machine.as_deref().or(session.kept.then_some("kept"));
    copy.into_iter().chain(session.subagent.then_some("subagent")).map(|mark| format!("[{mark}] ")).collect()
}

/// As they follow a name: " #api #todo".
pub fn tags(tags: &[String]) -> String {
    tags.iter().map(|tag| format!(" #{tag}")).collect()
}

/// The last part of the session's directory.
pub fn project(session: &Listed) -> String {
    let Some(dir) = &session.dir else { return "-".to_owned() };
    let dir = dir.to_string_lossy();
    dir.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(&dir).to_owned()
}

/// The whole directory, and whether it is gone.
pub fn directory(session: &Listed, roots: &Roots) -> String {
    let Some(dir) = &session.dir else { return "unknown".to_owned() };
    format!("{}{}", roots.abbreviated(dir).display(), if session.dir_exists { "" } else { " (missing)" })
}
