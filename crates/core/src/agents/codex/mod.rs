//! Codex CLI. It calls a session a thread, and each of a thread's files a rollout. See `docs/formats/codex.md`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Agent, Headless, Launch, LaunchError, McpConfig, McpFormat, Place, Resume, Source, Store};
use crate::problem::{Problem, ProblemKind};
use crate::processes::Process;
use crate::read::files;
use crate::roots::Roots;
use crate::session::{Detail, Session};
use listing::Listing;
use state::Names;
use thread::Thread;

mod activity;
mod calls;
mod carrier;
mod diagnose;
mod headless;
mod launch;
mod listing;
mod mend;
mod model;
mod outline;
mod output;
mod prompt;
mod record;
mod relocate;
mod remove;
mod rollout;
mod script;
mod site;
mod state;
#[cfg(test)]
mod tests;
mod thread;
mod upkeep;
mod write;

const HOME_VARIABLE: &str = "CODEX_HOME";
const DATABASES_VARIABLE: &str = "CODEX_SQLITE_HOME";
const LAYOUT: &str = "rollouts";
/// A place has one path, so a second one for the databases follows these words.
const SPLIT_LAYOUT: &str = "rollouts, with databases in ";

pub struct Codex;

impl Agent for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn title(&self) -> &'static str {
        "Codex"
    }

    fn parser_version(&self) -> u32 {
        1
    }

    fn places(&self, roots: &Roots) -> Vec<Place> {
        let (active, default) = (active_home(roots), default_home(roots));
        let layout = match roots.var_path(DATABASES_VARIABLE) {
            Some(databases) if databases != active => format!("{SPLIT_LAYOUT}{}", databases.display()),
            _ => LAYOUT.to_owned(),
        };
        let also_default = (active != default).then(|| Place::new(LAYOUT, default));
        [Place::new(&layout, active)].into_iter().chain(also_default).collect()
    }

    fn places_in(&self, home: &Path) -> Vec<Place> {
        vec![Place::new(LAYOUT, home)]
    }

    fn locate_mcp_config(&self, roots: &Roots) -> McpConfig {
        McpConfig { path: active_home(roots).join("config.toml"), format: McpFormat::Toml, lock: None }
    }

    fn store(&self, place: &Place) -> Option<Box<dyn Store>> {
        Some(Box::new(Home::at(place)?))
    }

    fn launch(&self, resume: &Resume<'_>) -> Result<Launch, LaunchError> {
        launch::launch(resume)
    }

    fn start(&self, start: &super::Start<'_>) -> Launch {
        launch::build_private_launch(start)
    }

    fn is_background_server(&self, process: &Process) -> bool {
        activity::is_background_server(process)
    }

    fn upkeep(&self) -> &dyn super::upkeep::Upkeep {
        self
    }

    fn carrier(&self) -> &dyn super::carrier::Carrier {
        self
    }

    fn headless(&self) -> Headless {
        headless::HEADLESS
    }

    fn write_sample(&self, roots: &Roots, session: &Session) -> std::io::Result<()> {
        write::store(&active_home(roots), session)
    }
}

fn default_home(roots: &Roots) -> PathBuf {
    roots.home.join(".codex")
}

fn active_home(roots: &Roots) -> PathBuf {
    roots.var_path(HOME_VARIABLE).unwrap_or_else(|| default_home(roots))
}

struct Home {
    root: PathBuf,
    databases: PathBuf,
    /// A thread's files can be in any folder, so all reads share one look at the home.
    last_survey: Mutex<Option<Arc<Survey>>>,
}

struct Survey {
    listing: Listing,
    names: Names,
}

impl Home {
    fn at(place: &Place) -> Option<Self> {
        let databases = match place.layout.as_str() {
            LAYOUT => place.path.clone(),
            other => other.strip_prefix(SPLIT_LAYOUT)?.into(),
        };
        Some(Self { root: place.path.clone(), databases, last_survey: Mutex::default() })
    }

    fn last_survey(&self) -> MutexGuard<'_, Option<Arc<Survey>>> {
        self.last_survey.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The lock is not held meanwhile: a rayon thread that waits here may be given another read to run.
    fn survey(&self, problems: &mut Vec<Problem>) -> Result<Arc<Survey>, Problem> {
        let mut name_problems = Vec::new();
        let (listing, names) = rayon::join(
            || Listing::of(&self.root, problems),
            || state::names(&self.root, &self.databases, &mut name_problems),
        );
        let survey = Arc::new(Survey { listing: listing?, names });
        problems.append(&mut name_problems);
        *self.last_survey() = Some(Arc::clone(&survey));
        Ok(survey)
    }

    fn read_from(
        survey: &Survey,
        key: &str,
        detail: Detail,
        problems: &mut Vec<Problem>,
    ) -> Result<Option<Session>, Problem> {
        let session = Thread::load(&survey.listing, key, detail, problems)?.into_session();
        Ok(session.map(|session| Session { title: survey.names.get(&session.id).cloned(), ..session }))
    }
}

impl Store for Home {
    fn list(&self, problems: &mut Vec<Problem>) -> Result<Vec<Source>, Problem> {
        let survey = self.survey(problems)?;
        let sources = survey.listing.threads().map(|segments| Source {
            key: segments[0].key.clone(),
            fingerprint: files::fingerprint((segments, survey.names.get(segments[0].thread()))),
        });
        Ok(sources.collect())
    }

    fn read(&self, key: &str, detail: Detail, problems: &mut Vec<Problem>) -> Result<Option<Session>, Problem> {
        let is_gone = |result: &Result<_, Problem>| result.as_ref().is_err_and(|why| why.kind == ProblemKind::Absent);
        let last = self.last_survey().clone();
        // Codex may have packed, unpacked or archived a file since the last survey.
        let known = last.map(|survey| Self::read_from(&survey, key, detail, problems)).filter(|read| !is_gone(read));
        let read = known.unwrap_or_else(|| Self::read_from(&*self.survey(&mut Vec::new())?, key, detail, problems));
        if is_gone(&read) { Ok(None) } else { read }
    }
}
