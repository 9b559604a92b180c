//! Finding the homes whose sessions Kiro no longer sees, and the links that KiroCrew lost to that.

use std::path::Path;

use super::super::move_home::links;
use super::super::session_files::{SessionFiles, Standing};
use super::super::{HOME_VARIABLE, current_home, default_home, homes};
use crate::agents::upkeep::{Cure, Diagnosis, FindingKind, Scene};
use crate::change::Plan;

pub fn all(scene: &Scene<'_>) -> Vec<Diagnosis> {
    let roots = scene.roots;
    let (current, default) = (current_home(roots), default_home(roots));
    let option = |name: &str, home: &Path| {
        format!(" --{name} {}", shlex::try_quote(&home.to_string_lossy()).unwrap_or_default())
    };
    let to = if current == default { String::new() } else { option("to", &current) };
    let finding = |kind, message, command| Diagnosis { kind, session: None, message, cure: Cure::Advice(command) };
    let mut found = Vec::new();
    for home in homes::known(scene.places, roots).into_iter().filter(|home| !homes::is_same(home, &current)) {
        // The IDE, and some versions of the command line, keep V3 there whatever the variable says.
        let is_default = homes::is_same(&home, &default);
        let sessions = homes::sessions(&home).unwrap_or_default();
        let hidden = sessions.iter().filter(|it| !(is_default && it.bucket.is_some()) && is_hidden(it, &current));
        let count = match hidden.count() {
            0 => continue,
            count => crate::text::counted(count, "session"),
        };
        let shown = roots.abbreviated(&home);
        let message =
            format!("Kiro does not see {count} in {}, because {HOME_VARIABLE} does not name it", shown.display());
        let options = if is_default { String::new() } else { option("from", &home) + &to };
        let has_nothing_to_bring = is_default && !current.join("sessions").is_dir();
        let fix = if has_nothing_to_bring {
            format!("unset {HOME_VARIABLE}")
        } else {
            format!("rethread move-home{options}")
        };
        found.push(finding(FindingKind::StrandedHome, message, fix));
    }
    for link in links::dropped(&current, roots, &mut Plan::default()).unwrap_or_default() {
        let message = format!("KiroCrew dropped the link from its chat {} to session {}", link.chat, link.full_id);
        found.push(finding(FindingKind::Unlisted, message, format!("rethread move-home{to} --restore-links")));
    }
    found
}

fn is_hidden(session: &SessionFiles, current: &Path) -> bool {
    let seen = SessionFiles { home: current.to_owned(), ..session.clone() };
    let standing = || Standing::of_files(&Plan::default(), &session.journal(), &seen.journal());
    session.metadata().exists()
        && (!seen.metadata().exists() || matches!(standing(), Ok(Standing::Ahead | Standing::Apart(_))))
}
