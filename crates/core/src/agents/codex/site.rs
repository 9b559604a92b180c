//! A home as it is now, for planning changes: its rollouts, its settings, its `threads` table and its locks.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rusqlite::Connection;
use toml_edit::DocumentMut;

use super::listing::Listing;
use super::{Home, state};
use crate::agents::Place;
use crate::change::{Hold, Plan, Result, RowEditor};
use crate::problem::Problem;
use crate::read::files;
use crate::read::sqlite::{self, Database};

const LOCKS: &str = "thread-writer-locks";
const BUILT_IN_PROVIDERS: [&str; 7] =
    ["openai", "amazon-bedrock", "amazon-bedrock-runtime", "gcp", "ollama", "lmstudio", "oss"];

pub struct Site {
    pub listing: Listing,
    pub databases: PathBuf,
    /// Without one, Codex builds it from the rollouts at its next start.
    pub state: Option<PathBuf>,
}

/// A row of `threads`.
pub struct Row {
    pub rollout_path: PathBuf,
    pub cwd: PathBuf,
}

impl Site {
    pub fn at(place: &Place) -> Result<Self, Problem> {
        let home = Home::at(place).ok_or_else(|| Problem::unknown_layout(&place.path, &place.layout))?;
        let config = settings_in(&home.root.join("config.toml"));
        let configured = config.get("sqlite_home").and_then(|item| item.as_str()).map(|path| home.root.join(path));
        let databases = configured.filter(|folder| folder.is_dir()).unwrap_or(home.databases);
        Ok(Self {
            listing: Listing::of(&home.root, &mut Vec::new())?,
            state: state::database_in(&databases),
            databases,
        })
    }

    pub fn root(&self) -> &Path {
        &self.listing.root
    }

    /// Where `doctor --fix` keeps what it took out of a rollout.
    pub fn torn_lines(&self, segment: &str) -> PathBuf {
        self.root().join("torn-lines").join(format!("{segment}.txt"))
    }

    /// By thread id. `None` if Codex has yet to fill the table.
    pub fn rows(&self) -> Result<Option<HashMap<String, Row>>, Problem> {
        let Some(state) = &self.state else { return Ok(None) };
        Database::new(state).read(|connection| {
            if let Err(unknown) = require_known(connection, state)? {
                return Ok(Err(unknown));
            }
            let is_filling = "SELECT 1 FROM backfill_state WHERE status != 'complete'";
            if connection.table_exists(None, "backfill_state")? && connection.prepare(is_filling)?.exists([])? {
                return Ok(Ok(None));
            }
            let mut query = connection.prepare("SELECT id, rollout_path, cwd FROM threads")?;
            let rows = query.query_map([], |row| {
                let path = |column| row.get::<_, String>(column).map(PathBuf::from);
                Ok((row.get(0)?, Row { rollout_path: path(1)?, cwd: path(2)? }))
            })?;
            rows.collect::<rusqlite::Result<_>>().map(|rows| Ok(Some(rows)))
        })?
    }

    /// Plans changes to the state database, if there is one. It refuses a `threads` table that we do not know.
    pub fn edit_state(
        &self,
        plan: &mut Plan,
        edit: impl FnOnce(&mut RowEditor<'_>) -> rusqlite::Result<()>,
    ) -> Result<()> {
        let Some(state) = &self.state else { return Ok(()) };
        Ok(plan.rows(state, |editor| match require_known(editor.connection, state)? {
            Ok(()) => edit(editor).map(Ok),
            unknown => Ok(unknown),
        })??)
    }

    /// Those that are built in, and those of `config.toml` and of the profiles beside it.
    pub fn providers(&self) -> HashSet<String> {
        let mut providers: HashSet<_> = BUILT_IN_PROVIDERS.into_iter().map(str::to_owned).collect();
        for file in
            files::entries(self.root(), &mut Vec::new()).iter().filter(|file| file.name.ends_with("config.toml"))
        {
            let settings = settings_in(&file.path());
            let table = settings.get("model_providers").and_then(|item| item.as_table_like());
            providers.extend(table.iter().flat_map(|table| table.iter()).map(|(name, _)| name.to_owned()));
        }
        providers
    }

    /// A thread's lock file is there only while it is open. A client that would open one waits for the other lock.
    pub fn hold<'a>(&self, threads: impl IntoIterator<Item = &'a str>, plan: &mut Plan) {
        let folder = self.root().join(LOCKS);
        let busy = "Codex is just opening or closing a session; try again".to_owned();
        plan.hold(Hold::Flock { path: folder.join(".coordination.lock"), busy });
        for id in threads {
            let busy = format!("session {id} is open in Codex; close it there and try again");
            plan.hold(Hold::Flock { path: get_lock_path(self.root(), id), busy });
        }
    }
}

/// Returns the file that is locked while thread `thread_id` of the home at `root` is open.
pub fn get_lock_path(root: &Path, thread_id: &str) -> PathBuf {
    root.join(LOCKS).join(format!("{thread_id}.lock"))
}

/// The threads that a client has open. `None` for a home whose client takes no locks.
pub fn locked_threads(root: &Path) -> Option<HashSet<String>> {
    let is_held = |file: &files::Entry| {
        files::open(&file.path()).is_ok_and(|file: File| match file.try_lock_shared() {
            Ok(()) => file.unlock().is_err(),
            Err(error) => matches!(error, TryLockError::WouldBlock),
        })
    };
    let locks = files::root_entries(&root.join(LOCKS)).ok()?;
    let held = locks.iter().filter(|file| !file.name.starts_with('.') && is_held(file));
    Some(held.filter_map(|file| Some(file.name.strip_suffix(".lock")?.to_owned())).collect())
}

/// Reads a TOML settings file. A missing or invalid one is empty.
pub fn settings_in(file: &Path) -> DocumentMut {
    fs::read_to_string(file).unwrap_or_default().parse().unwrap_or_default()
}

fn require_known(connection: &Connection, state: &Path) -> rusqlite::Result<Result<(), Problem>> {
    let present = sqlite::columns(connection, "threads")?;
    let missing = ["id", "rollout_path", "cwd"].into_iter().find(|wanted| !present.iter().any(|it| it == wanted));
    Ok(missing.map_or(Ok(()), |column| Err(Problem::unknown_layout(state, &format!("no column threads.{column}")))))
}
