use std::path::PathBuf;

use anyhow::Result;
use jiff::ToSpan;
use jiff::tz::TimeZone;
use rethread_core::agents::carrier::Retention;
use rethread_core::{BackupStats, Count, ListOptions, Rethread, Roots, Stats};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::args::Filters;
use crate::output::style::{BOLD, DIM, ID};
use crate::output::{Console, safe, width};

const MOST_PROJECTS: usize = 10;
const MOST_WEEKS: usize = 12;
const MOST_LABEL_COLUMNS: usize = 36;
const MOST_BAR_COLUMNS: usize = 40;
/// The two counts with the gaps around them.
const COUNT_COLUMNS: usize = 21;
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Also count the runs that agents started themselves
    #[arg(long)]
    pub subagents: bool,
    #[command(flatten)]
    pub filters: Filters,
}

pub fn run(args: Args, app: &mut Rethread, console: &Console) -> Result<()> {
    let options = ListOptions { filter: args.filters.into_filter(app.now()), subagents: args.subagents, limit: None };
    let stats = app.stats(&options, &TimeZone::system())?;
    if stats.total.sessions == 0 {
        super::explain_no_result(app, console);
    }
    if console.json {
        console.print_json(&json!({
            "sessions": stats.total.sessions,
            "turns": stats.total.turns,
            "agents": groups("agent", stats.agents),
            "projects": groups("dir", stats.projects),
            "weeks": groups("week", stats.weeks),
            "keeping": app.list_backup_stats(),
        }))?;
    } else if stats.total.sessions > 0 {
        console.print_lines(chart(&stats, app.roots(), console.columns().unwrap_or(80)))?;
        console.print_lines(app.list_backup_stats().iter().flat_map(|agent| keeping(agent, console)))?;
    }
    Ok(())
}

fn keeping(agent: &BackupStats, console: &Console) -> [String; 3] {
    let setting = safe::line(agent.retention_setting.as_deref().unwrap_or_default());
    let retention = match agent.retention_days {
        Some(days) if days < Retention::MIN_UNLIMITED_DAYS => {
            format!("deletes a session after {days} days ({setting}); `{} setup` turns that off", console.program())
        }
        Some(days) => format!("retains sessions for {days} days"),
        None => "deletes no session by itself".to_owned(),
    };
    let BackupStats { agent, copies, only_copies, in_trash, bytes, .. } = agent;
    let megabytes = *bytes as f64 / 1e6;
    [
        String::new(),
        format!("{BOLD}{agent}{BOLD:#} {retention}."),
        format!(
            "  Copies: {copies} ({only_copies} of sessions that it has lost). In the trash: {in_trash}. Space: {megabytes:.1} MB."
        ),
    ]
}

fn groups<K: serde::Serialize>(name: &str, counts: impl IntoIterator<Item = (K, Count)>) -> Vec<Value> {
    counts
        .into_iter()
        .map(|(key, count)| json!({name: key, "sessions": count.sessions, "turns": count.turns}))
        .collect()
}

/// Rows with a bar, and then one that sums the rest. That has none, as it would dwarf the others.
type Section = (Vec<(String, Count)>, Option<(String, Count)>);

fn chart(stats: &Stats, roots: &Roots, columns: usize) -> Vec<String> {
    let agents = stats.agents.iter().map(|(agent, count)| ((*agent).to_owned(), *count)).collect();
    let sections = [("AGENT", (agents, None)), ("PROJECT", projects(stats, roots)), ("WEEK OF", weeks(stats))];
    let room = columns.saturating_sub(COUNT_COLUMNS);
    let widest = sections.iter().flat_map(|(_, (rows, _))| rows).map(|(label, _)| label.width()).max().unwrap_or(0);
    let label_columns = widest.min(MOST_LABEL_COLUMNS).min(room * 2 / 3).max("2000-01-01".len());
    let bar_columns = room.saturating_sub(label_columns).min(MOST_BAR_COLUMNS);
    let row = |label: &str, count: Count| {
        format!(
            "{}  {:>8}  {:>7}",
            width::fit(&without_start(label, label_columns), label_columns),
            count.sessions,
            count.turns
        )
    };
    let mut lines = Vec::new();
    for (heading, (rows, rest)) in sections {
        lines.push(format!("{DIM}{heading:label_columns$}  SESSIONS    TURNS{DIM:#}"));
        let most = rows.iter().map(|(_, count)| count.sessions).max().unwrap_or(0).max(1);
        for (label, count) in rows {
            let eighths = (count.sessions * bar_columns * 8).div_ceil(most);
            let bar = format!("  {ID}{}{}{ID:#}", "█".repeat(eighths / 8), EIGHTHS[eighths % 8]);
            lines.push(row(&label, count) + if eighths > 0 { &bar } else { "" });
        }
        lines.extend(rest.map(|(label, count)| row(&label, count)));
        lines.push(String::new());
    }
    lines.push(format!("{BOLD}{}{BOLD:#}", row("Total", stats.total)));
    lines
}

/// The end of a path tells more than its start.
fn without_start(path: &str, columns: usize) -> String {
    let shorter = path.match_indices(['/', '\\']).map(|(at, _)| format!("…{}", &path[at..]));
    let mut forms: Vec<_> = std::iter::once(path.to_owned()).chain(shorter).collect();
    forms.swap_remove(forms.iter().position(|form| form.width() <= columns).unwrap_or(forms.len() - 1))
}

fn projects(stats: &Stats, roots: &Roots) -> Section {
    let label = |dir: &Option<PathBuf>| match dir {
        Some(dir) => safe::line(&roots.abbreviated(dir).to_string_lossy()).into_owned(),
        None => "unknown".to_owned(),
    };
    let (shown, rest) = stats.projects.split_at(stats.projects.len().min(MOST_PROJECTS));
    let rest = (!rest.is_empty()).then(|| (format!("{} more", rest.len()), rest.iter().map(|(_, count)| *count).sum()));
    (shown.iter().map(|(dir, count)| (label(dir), *count)).collect(), rest)
}

/// From the last one with a session backwards, the idle ones too.
fn weeks(stats: &Stats) -> Section {
    let (Some(first), Some(last)) = (stats.weeks.keys().next(), stats.weeks.keys().next_back()) else {
        return Section::default();
    };
    let shown: Vec<_> = last.series(-1.week()).take(MOST_WEEKS).take_while(|week| week >= first).collect();
    let earlier: Count = stats.weeks.iter().filter(|(week, _)| !shown.contains(week)).map(|(_, count)| *count).sum();
    let earlier = (earlier.sessions > 0).then(|| ("earlier".to_owned(), earlier));
    let rows = shown.iter().map(|week| (week.to_string(), stats.weeks.get(week).copied().unwrap_or_default()));
    (rows.collect(), earlier)
}
