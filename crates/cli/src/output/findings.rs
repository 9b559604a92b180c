//! What is wrong, with the command that mends it. Any finding makes the exit status 3.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use rethread_core::Rethread;
use rethread_core::listing::Listed;
use rethread_core::repair::{Finding, Fix};
use rethread_core::text::counted;
use serde_json::{Value, json};

use super::style::{BOLD, DIM, ID, WARNING};
use super::{Console, safe};
use crate::shell;

const MOST_SESSIONS: usize = 3;
const NAME_CHARACTERS: usize = 60;

pub fn report(findings: &[Finding], app: &Rethread, console: &Console) -> io::Result<()> {
    if console.json {
        return console.print_json(&json(findings, app, console));
    }
    let (mut groups, mut numbers) = (Vec::<Vec<&Finding>>::new(), HashMap::new());
    for finding in findings {
        console.leave_to_user();
        let number = *numbers.entry((&finding.message, &finding.fix)).or_insert(groups.len());
        groups.resize_with(groups.len().max(number + 1), Vec::new);
        groups[number].push(finding);
    }
    console.print(&groups.iter().map(|group| paragraph(group, app, console)).collect::<Vec<_>>().join("\n"))
}

pub fn json(findings: &[Finding], app: &Rethread, console: &Console) -> Value {
    let describe = |finding: &Finding| {
        console.leave_to_user();
        json!({
            "kind": finding.kind,
            "agent": finding.agent.map(|agent| agent.name()),
            "full_id": finding.full_id,
            "message": finding.message,
            "fix": command(&finding.fix, app, console),
            "certain": finding.fix.is_certain(),
        })
    };
    findings.iter().map(describe).collect()
}

/// Takes the findings that share a cause.
fn paragraph(group: &[&Finding], app: &Rethread, console: &Console) -> String {
    let Finding { kind, message, fix, .. } = group[0];
    let kind = json!(kind);
    let mut text = format!("{WARNING}{}{WARNING:#}: {}\n", kind.as_str().unwrap_or_default(), safe::line(message));
    let ids: Vec<_> = group.iter().filter_map(|finding| finding.full_id.as_ref()).collect();
    for Listed { id, agent, name, .. } in ids.iter().take(MOST_SESSIONS).filter_map(|id| app.find(id).ok()) {
        let name = rethread_core::text::one_line(&name, NAME_CHARACTERS);
        text += &format!("  {ID}{}{ID:#}  {agent:8}  {}\n", safe::line(&id), safe::line(&name));
    }
    if ids.len() > MOST_SESSIONS {
        text += &format!(
            "  {DIM}and {} more, {} in all{DIM:#}\n",
            ids.len() - MOST_SESSIONS,
            counted(ids.len(), "session")
        );
    }
    text + &format!("  fix: {BOLD}{}{BOLD:#}\n", safe::line(&command(fix, app, console)))
}

fn command(fix: &Fix, app: &Rethread, console: &Console) -> String {
    let (program, word) = (console.program(), |path: &Path| shell::word(path.as_ref(), app.roots().os));
    match fix {
        Fix::Mend => format!("{program} doctor --fix"),
        Fix::Relink => format!("{program} relink"),
        Fix::RelinkByHand { old, new } => {
            format!("{program} relink --old {} --new {}", word(old), new.as_deref().map_or("NEW_FOLDER".into(), word))
        }
        Fix::Advice(advice) => advice.clone(),
    }
}
