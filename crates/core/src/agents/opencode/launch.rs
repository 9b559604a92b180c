//! Starting opencode on a session. Each generation of the client sees only its own storage.

use std::cell::LazyCell;
use std::path::Path;

use super::Generation;
use super::database::Sessions;
use super::places::{self, DATA_FOLDER, DATABASE_FILE, DEFAULT_DATA_HOME};
use crate::agents::{Launch, LaunchError, Probe, Resume, Start};
use crate::change::SetUp;
use crate::roots::Roots;

pub const PROGRAM: &str = "opencode";

/// Major and minor.
type Version = (u32, u32);
const FIRST_WITH_DATABASE: Version = (1, 2);
const FIRST_WITHOUT_TREE_IMPORT: Version = (1, 19);
pub const FIRST_V2: Version = (2, 0);

pub fn plan(resume: &Resume<'_>) -> Result<Launch, LaunchError> {
    // Asking takes the client up to half a second.
    let version = LazyCell::new(|| installed_version(resume.probe));
    let (roots, path) = (resume.roots, resume.place.path.as_path());
    let mut launch = Launch::new([PROGRAM, "--session", &resume.session.id]);
    if resume.place.layout == places::TREE {
        launch = in_tree(launch, resume, *version)?;
    } else {
        check_database(resume, &|| *version)?;
        launch = in_database(launch, roots, path);
        // 2.x would otherwise join its background service, which has the usual database open.
        launch = launch.flag_if(!is_usual_database(roots, path) && *version >= Some(FIRST_V2), "--standalone");
    }
    Ok(if resume.trust_tools { trusting(launch, resume.probe) } else { launch })
}

/// Without `--standalone`, the background service of 2.x would keep the chat in memory and the database open.
pub fn start(Start { trust_tools, args, probe, .. }: &Start<'_>) -> Launch {
    let is_alone = args.iter().any(|argument| argument == "--standalone");
    let launch =
        Launch::new([PROGRAM]).with(args).flag_if(!is_alone && is_v2_installed(probe) == Some(true), "--standalone");
    if *trust_tools { trusting(launch, probe) } else { launch }
}

fn trusting(launch: Launch, probe: Probe<'_>) -> Launch {
    let has_flag =
        probe(&[PROGRAM, "--help"]).is_none_or(|help| help.contains("--auto ") || !help.contains("--session"));
    let note = (!has_flag).then(|| "This opencode has no --auto, so its own permission settings apply.".into());
    Launch { note, ..launch.flag_if(has_flag, "--auto") }
}

fn installed_version(probe: Probe<'_>) -> Option<Version> {
    parse_version(&probe(&[PROGRAM, "--version"])?)
}

pub fn is_v2_installed(probe: Probe<'_>) -> Option<bool> {
    installed_version(probe).map(|version| version >= FIRST_V2)
}

/// The least that makes the installed client create its database, kept off the network.
pub fn set_up(probe: Probe<'_>) -> Option<SetUp> {
    let version = installed_version(probe).filter(|&version| version >= FIRST_WITH_DATABASE)?;
    Some(SetUp {
        argv: if version >= FIRST_V2 {
            &[PROGRAM, "session", "list", "--standalone"]
        } else {
            &[PROGRAM, "db", "path"]
        },
        env: &[
            ("OPENCODE_PURE", "1"),
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            ("OPENCODE_DISABLE_PROJECT_CONFIG", "1"),
        ],
    })
}

/// From `1.19.5` or `opencode v2.2.5`. Development builds are all `0.0.0-…`, which says nothing.
pub fn parse_version(printed: &str) -> Option<Version> {
    let version = |word: &str| {
        let mut numbers = word.trim_start_matches('v').split('.').map(str::parse);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    };
    printed.split_whitespace().find_map(version).filter(|&version| version != (0, 0))
}

fn in_tree(launch: Launch, resume: &Resume<'_>, version: Option<Version>) -> Result<Launch, LaunchError> {
    let folder = places::folder_of(&resume.place.path);
    // The tree is imported only into a new database.
    let first_unable =
        if folder.join(DATABASE_FILE).exists() { FIRST_WITH_DATABASE } else { FIRST_WITHOUT_TREE_IMPORT };
    if let Some((major, minor)) = version.filter(|&version| version >= first_unable) {
        return unseen(format!(
            "the session is only in the JSON files of opencode 1.1, which the installed {major}.{minor} does not read"
        ));
    }
    match data_home_of(folder) {
        Some(data_home) => Ok(in_data_home(launch, resume.roots, data_home)),
        None => unseen(format!("opencode reads {} only if that folder is named {DATA_FOLDER}", folder.display())),
    }
}

/// Fails unless the installed client would find all of the session.
fn check_database(resume: &Resume<'_>, version: &dyn Fn() -> Option<Version>) -> Result<(), LaunchError> {
    let sessions = Sessions::new(&resume.place.path);
    let found = sessions.whereabouts(&resume.session.id)?;
    let client = || version().map(|version| if version >= FIRST_V2 { Generation::V2 } else { Generation::V1 });
    let other = if resume.session.precedence == Generation::V2 as u8 { Generation::V1 } else { Generation::V2 };
    match (found.in_v1, found.in_v2) {
        (false, false) => {
            Err(LaunchError::NotResumable(format!("the session is no longer in {}", resume.place.path.display())))
        }
        (false, true) if client() == Some(Generation::V1) => {
            unseen("the installed opencode 1.x cannot see a session that 2.x wrote")
        }
        (true, false) if client() == Some(Generation::V2) && found.import_done => unseen(
            "opencode 1.x wrote the session after the installed 2.x had imported the others, or it was deleted in 2.x",
        ),
        // Only the client can make its tables, and its import then brings the session along.
        (true, false) if client() == Some(Generation::V2) => Err(LaunchError::NotResumable(
            "the installed opencode 2.x has not imported the sessions of 1.x yet, and could open an empty chat; start \
             opencode once, wait until it lists them, and try again"
                .to_owned(),
        )),
        (true, true) if sessions.copy_lacks_turns(resume.session, other)? && client() == Some(other) => {
            unseen("the installed opencode lacks the session's later turns, which another major version wrote")
        }
        _ => Ok(()),
    }
}

fn unseen<T>(reason: impl Into<String>) -> Result<T, LaunchError> {
    Err(LaunchError::Unseen(reason.into()))
}

/// Whether the client opens this file in the user's own environment.
fn is_usual_database(roots: &Roots, database: &Path) -> bool {
    match roots.var("OPENCODE_DB") {
        Some(_) => places::named_database(roots).as_deref() == Some(database),
        None => places::data_folder(roots).join(DATABASE_FILE) == database,
    }
}

fn in_database(launch: Launch, roots: &Roots, database: &Path) -> Launch {
    // Naming only the database leaves the user's logins in reach. But a data folder's snapshots must come along,
    // for without them opencode's undo deletes the files that it should restore.
    let folder = places::folder_of(database);
    let is_lived_in = || ["snapshot", "auth.json"].iter().any(|name| folder.join(name).exists());
    let own_home = data_home_of(folder).filter(|_| !is_usual_database(roots, database) && is_lived_in());
    let data_home = own_home.map_or_else(|| roots.xdg_data_home(), Path::to_owned);
    let mut launch = in_data_home(launch, roots, &data_home);
    if database != data_home.join(DATA_FOLDER).join(DATABASE_FILE) {
        launch.env.push(("OPENCODE_DB", database.to_owned()));
    } else if roots.var("OPENCODE_DB").is_some() {
        launch.unset.push("OPENCODE_DB");
    }
    launch
}

fn in_data_home(launch: Launch, roots: &Roots, data_home: &Path) -> Launch {
    launch.in_home(roots, "XDG_DATA_HOME", data_home, &roots.home.join(DEFAULT_DATA_HOME))
}

/// The `XDG_DATA_HOME` that makes this the data folder, if any does.
fn data_home_of(folder: &Path) -> Option<&Path> {
    folder.parent().filter(|_| folder.ends_with(DATA_FOLDER))
}
