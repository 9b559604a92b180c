//! Starting `kiro-cli` on a session. Given an id that it cannot load, it tends to open an empty chat without a word.

use std::path::Path;

use super::classic::RowKey;
use super::v2::Pair;
use super::v3::{self, Location};
use super::{
    CLASSIC, DATABASE, HOME_VARIABLE, V2, V3, current_home, data_folders, default_home, default_xdg_data_home, v2,
};
use crate::agents::launch::Probe;
use crate::agents::{Launch, LaunchError, Resume, Start};
use crate::problem::{Problem, ProblemKind};
use crate::read::{files, json};
use crate::roots::Os;
use crate::settings::KiroUi;

pub const PROGRAM: &str = "kiro-cli";

/// The installed client. Where there is none, or it does not say, it is taken to be the current one.
struct Client {
    help: Option<String>,
}

impl Client {
    fn new(probe: Probe<'_>) -> Self {
        Self { help: probe(&[PROGRAM, "chat", "--help"]).filter(|help| help.contains("--resume")) }
    }

    fn mentions(&self, word: &str) -> bool {
        let is_separator = |letter: char| !letter.is_ascii_alphanumeric() && letter != '-';
        self.help.as_ref().is_none_or(|help| help.split(is_separator).any(|found| found == word))
    }

    /// Before V3 came out, `--agent-engine` took other values.
    fn names_engines(&self) -> bool {
        self.mentions("--agent-engine") && (self.mentions("--v3") || self.mentions("v3"))
    }
}

/// For what changed in 3.0 with no change of flags.
pub fn is_before_3(probe: Probe<'_>) -> bool {
    let version = probe(&[PROGRAM, "--version"]).unwrap_or_default();
    let major = version.split_whitespace().find_map(|word| word.split_once('.')?.0.parse::<u32>().ok());
    major.is_some_and(|major| major < 3)
}

pub fn start(Start { trust_tools, args, settings, probe }: &Start<'_>) -> Launch {
    let has =
        |flags: &[&str]| args.iter().chain(&settings.extra_args).any(|argument| flags.contains(&argument.as_str()));
    let ui = settings.ui.filter(|_| !has(&["--tui", "--legacy-ui", "--classic"]));
    let ui = ui
        .map(|ui| if ui == KiroUi::Tui { "--tui" } else { "--legacy-ui" })
        .filter(|flag| Client::new(probe).mentions(flag));
    let launch = Launch::new([PROGRAM, "chat"]).flag_if(ui.is_some(), ui.unwrap_or_default());
    launch
        .flag_if(*trust_tools && !has(&["-a", "--trust-all-tools"]), "--trust-all-tools")
        .with(&settings.extra_args)
        .with(args)
}

pub fn plan(resume: &Resume<'_>) -> Result<Launch, LaunchError> {
    let Resume { roots, place, session, settings, .. } = resume;
    if session.id.starts_with('-') {
        return refuse("Kiro would take this session's id for an option");
    }
    let client = Client::new(resume.probe);
    let (mut launch, home) = match place.layout.as_str() {
        CLASSIC => (classic(resume, &client)?, current_home(roots)),
        V2 => (pair(resume, &client)?, place.path.clone()),
        V3 => (folder(resume, &client)?, place.path.clone()),
        _ => return refuse("kiro-cli cannot open sessions of this kind"),
    };
    let has = |launch: &Launch, flags: &[&str]| {
        launch.argv.iter().chain(&settings.extra_args).any(|argument| flags.contains(&argument.as_str()))
    };
    let mut notes = Vec::new();
    if client.mentions("--resume-id") {
        launch.argv.extend(["--resume-id".into(), session.id.clone()]);
    } else if client.mentions("--resume-picker") {
        launch.argv.push("--resume-picker".into());
        notes.push(picker_note(resume));
    } else {
        // Such a client keeps one conversation for each directory.
        launch.argv.push("--resume".into());
    }
    if settings.ui == Some(KiroUi::Legacy) && !has(&launch, &["--legacy-ui"]) && client.mentions("--tui") {
        notes.push(
            "resume.ui is \"legacy\", but that interface opens only Classic sessions, and only before Kiro 3.0.".into(),
        );
    }
    // With no way to name the engine, only the terminal interface is sure to run V2.
    let wants_tui = settings.ui == Some(KiroUi::Tui) || (place.layout == V2 && !client.names_engines());
    let add_tui = wants_tui && client.mentions("--tui") && !has(&launch, &["--tui", "--legacy-ui", "--classic"]);
    let add_trust = resume.trust_tools && !has(&launch, &["-a", "--trust-all-tools"]);
    let mut launch = launch.flag_if(add_tui, "--tui").flag_if(add_trust, "--trust-all-tools");
    launch.argv.extend_from_slice(&settings.extra_args);
    launch.note = (!notes.is_empty()).then(|| notes.join(" "));
    Ok(launch.in_home(roots, HOME_VARIABLE, &home, &default_home(roots)))
}

fn classic(resume: &Resume<'_>, client: &Client) -> Result<Launch, LaunchError> {
    let Resume { roots, place, session, .. } = resume;
    let in_old_table = RowKey::parse(resume.key).is_some_and(|key| key.id.is_none());
    let uses_old_table = !client.mentions("--resume-picker") && !client.mentions("--resume-id");
    if in_old_table && !uses_old_table {
        return unseen(
            "the session is in the database table of early Kiro versions, which this kiro-cli no longer reads",
        );
    } else if uses_old_table && !in_old_table {
        return too_old("this session");
    }
    let converted = Pair::of(&current_home(roots), &session.id).metadata;
    if converted.exists() {
        return unseen(&format!("Kiro would open {}, which has lost the conversation", converted.display()));
    }
    let launch =
        if resume.settings.ui == Some(KiroUi::Legacy) && client.mentions("--legacy-ui") && is_before_3(resume.probe) {
            Launch::new([PROGRAM, "chat", "--legacy-ui"])
        } else {
            v2_engine(client)
        };
    match place.path.ancestors().nth(2).filter(|_| place.path.ends_with(DATABASE)) {
        Some(data) if roots.os == Os::Linux => {
            Ok(launch.in_home(roots, "XDG_DATA_HOME", data, &default_xdg_data_home(roots)))
        }
        Some(data) if data_folders(roots).first().is_some_and(|current| current == data) => Ok(launch),
        _ => unseen(&format!("the session is in {}, which is not the database that Kiro uses", place.path.display())),
    }
}

fn pair(resume: &Resume<'_>, client: &Client) -> Result<Launch, LaunchError> {
    let Pair { metadata, journal } = Pair::of(&resume.place.path, &resume.session.id);
    let stored: v2::Metadata = needed(json::read(&metadata))?;
    needed(files::require_regular(&journal))?;
    if stored.session_id.as_deref() != Some(&resume.session.id) {
        return refuse(&format!("the session_id in {} is not the file's name", metadata.display()));
    }
    if !client.names_engines() && !client.mentions("--tui") {
        return too_old("V2 sessions");
    }
    Ok(v2_engine(client))
}

/// Left to itself, 3.x would continue in a V3 copy under another id.
fn v2_engine(client: &Client) -> Launch {
    let named = client.names_engines();
    Launch::new([PROGRAM, "chat"]).flag_if(named, "--agent-engine").flag_if(named, "v2")
}

fn folder(resume: &Resume<'_>, client: &Client) -> Result<Launch, LaunchError> {
    let location = Location::of(&resume.place.path, resume.key);
    let Location { folder, id, run, .. } = location.ok_or_else(|| Problem::absent(Path::new(resume.key)))?;
    if run.is_some() {
        return refuse(&format!(
            "it is a sub-agent's run, which Kiro cannot open. Resume the session that started it, {id}"
        ));
    }
    let stored: v3::Metadata = needed(json::read(&folder.join(v3::METADATA)))?;
    needed(files::require_regular(&folder.join(v3::MESSAGES)))?;
    match stored.workspace_paths.0.len() {
        0 => unseen("kiro-cli cannot open a session that was held in Kiro IDE with no folder open"),
        2.. if is_before_3(resume.probe) => unseen("this kiro-cli is too old to open a workspace with several folders"),
        _ if client.mentions("--v3") => Ok(Launch::new([PROGRAM, "chat", "--v3"])),
        _ if client.names_engines() => Ok(Launch::new([PROGRAM, "chat", "--agent-engine", "v3"])),
        _ => unseen("this kiro-cli is too old to open V3 sessions"),
    }
}

fn picker_note(resume: &Resume<'_>) -> String {
    let session = resume.session;
    let name = session.title.as_deref().or(session.transcript.turns.first().map(|turn| turn.prompt.as_str()));
    // The whole line, since a secret that is cut in two could not be masked.
    let name = name.and_then(|name| name.trim().lines().next()).unwrap_or("(no title)");
    let used = session.updated_at.strftime("%F %R UTC");
    format!("This kiro-cli cannot resume by id. In its list, choose \"{name}\", last used {used} ({}).", session.id)
}

fn needed<T>(file: Result<T, Problem>) -> Result<T, LaunchError> {
    file.or_else(|problem| match problem.kind {
        ProblemKind::Absent => {
            refuse(&format!("{} is missing, so Kiro would open an empty chat", problem.path.display()))
        }
        _ => Err(problem.into()),
    })
}

fn too_old<T>(what: &str) -> Result<T, LaunchError> {
    refuse(&format!("this kiro-cli is too old to open {what}. Update it with `kiro-cli update`"))
}

fn unseen<T>(reason: &str) -> Result<T, LaunchError> {
    Err(LaunchError::Unseen(reason.to_owned()))
}

fn refuse<T>(reason: &str) -> Result<T, LaunchError> {
    Err(LaunchError::NotResumable(format!("{reason}. `rethread show` can still display it.")))
}
