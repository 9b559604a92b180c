//! `codex resume`, and the threads that it would refuse.

use std::path::Path;

use super::listing::Listing;
use super::thread::Thread;
use super::{DATABASES_VARIABLE, HOME_VARIABLE, Home, default_home, state};
use crate::agents::{Launch, LaunchError, Resume, Start};
use crate::problem::Problem;
use crate::read::files::Stamp;
use crate::session::Detail;

const TRUST_FLAG: &str = "--dangerously-bypass-approvals-and-sandbox";
const NO_DAEMON_FLAG: &str = "--no-daemon";
const DAEMON_FEATURE: &str = "daemon_auto_start";

/// Starts Codex without its shared background server, which would keep the thread locked after the client exits.
pub fn build_private_launch(start: &Start<'_>) -> Launch {
    let mut launch = Launch::new(["codex"]).flag_if(start.trust_tools, TRUST_FLAG);
    // An unknown flag or feature is an error, so each is used only if the client lists it or gives no answer.
    let is_listed = |argv: &[&str], name: &str| (start.probe)(argv).is_none_or(|output| output.contains(name));
    if is_listed(&["codex", "--help"], NO_DAEMON_FLAG) {
        launch = launch.flag_if(!start.args.iter().any(|argument| argument == NO_DAEMON_FLAG), NO_DAEMON_FLAG);
    } else if is_listed(&["codex", "features", "list"], DAEMON_FEATURE) {
        launch = launch.with(&["-c".to_owned(), format!("features.{DAEMON_FEATURE}=false")]);
    }
    launch.with(start.args)
}

pub fn launch(resume: &Resume<'_>) -> Result<Launch, LaunchError> {
    let Resume { roots, place, key, session, .. } = resume;
    let home = Home::at(place).ok_or_else(|| Problem::unknown_layout(&place.path, &place.layout))?;
    let launch = Launch::new(["codex", "resume", &session.id])
        .flag_if(resume.trust_tools, TRUST_FLAG)
        .in_home(roots, HOME_VARIABLE, &home.root, &default_home(roots))
        .in_home(roots, DATABASES_VARIABLE, &home.databases, &home.root);

    let listing = Listing::of(&home.root, &mut Vec::new())?;
    let thread = Thread::load(&listing, key, Detail::Prose, &mut Vec::new())?;
    let (id, file) = (thread.tip().thread(), home.root.join(&thread.tip().key));
    let refusal = if let Some((fault, advice)) = thread.fault(&home.root) {
        format!("{fault}; {advice}")
    } else if thread.tip().is_archived() {
        let variables = launch.env.iter().map(|(name, path)| format!("{name}={} ", quoted(&path.to_string_lossy())));
        let unset = launch.unset.iter().map(|name| format!("env -u {name} "));
        let prefix: String = unset.chain(variables).collect();
        format!("Codex does not resume an archived session; first run `{prefix}codex unarchive {id}`")
    } else if let Some(parent) = session.parent.as_ref().filter(|_| thread.header().is_some_and(|h| h.needs_parent)) {
        format!("Codex opens a sub-agent's run only from its parent; run `rethread resume {}`", parent.id)
    } else if let Some(cure) = stale_path_cure(&home.databases, id, &file) {
        cure
    } else {
        return Ok(launch);
    };
    Err(LaunchError::NotResumable(refusal))
}

/// After a home is moved or copied, Codex still opens the file that its database names.
fn stale_path_cure(databases: &Path, id: &str, file: &Path) -> Option<String> {
    let database = state::database_in(databases)?;
    let recorded = state::rollout_path(&database, id)?;
    let file = file.to_string_lossy();
    let size = |path: &str| ["", ".zst"].iter().find_map(|end| Some(Stamp::of(format!("{path}{end}").as_ref())?.bytes));
    (size(&recorded) != size(&file)).then(|| {
        format!("Codex would look for this session at {recorded}, which is gone or holds something else; first run `rethread doctor --fix`")
    })
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
