//! The project under which each generation of the client files a folder.

use std::fs;
use std::path::{Component, Path, PathBuf};

use foldhash::HashMap;
use rusqlite::Connection;
use sha1::{Digest, Sha1};

use super::{has_table, select};
use crate::agents::opencode::Generation;
use crate::agents::opencode::database::Schema;
use crate::paths;
use crate::project::git::{Checkout, checkout_root};
use crate::read::sqlite;
use crate::roots::Os;

/// Where 1.x files all that is outside git, and any client a repository without a commit.
pub const GLOBAL: &str = "global";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Client {
    /// It does not look at the origin.
    Early,
    V1,
    V2,
}

/// What a client would write for a session that is held in some folder.
#[derive(Debug, Clone, PartialEq)]
pub struct Filing {
    pub project_id: String,
    pub directory: String,
    /// The directory, relative to the root.
    pub path: String,
    /// The checkout, or what stands in for one.
    pub root: String,
    pub is_repository: bool,
}

/// Opens each checkout once.
pub struct Folders {
    os: Os,
    checkouts: HashMap<PathBuf, Option<Checkout>>,
    filings: HashMap<(PathBuf, Client), Filing>,
}

impl Folders {
    pub fn new(os: Os) -> Self {
        Self { os, checkouts: HashMap::default(), filings: HashMap::default() }
    }

    pub fn filing(&mut self, folder: &Path, client: Client) -> Filing {
        let key = (folder.to_owned(), client);
        let filing = self.filings.get(&key).cloned().unwrap_or_else(|| self.work_out(&paths::resolved(folder), client));
        self.filings.entry(key).or_insert(filing).clone()
    }

    fn work_out(&mut self, folder: &Path, client: Client) -> Filing {
        let os = self.os;
        let spelt = |path: &Path| {
            let text = path.to_string_lossy();
            if os == Os::Windows && client != Client::Early { text.replace('\\', "/") } else { text.into_owned() }
        };
        let checkout = checkout_root(folder)
            .and_then(|root| self.checkouts.entry(root.to_owned()).or_insert_with(|| Checkout::at(root)).as_ref());
        let (project_id, root) = match checkout {
            Some(checkout) => {
                let by_origin = origin_id(checkout).filter(|_| client != Client::Early);
                let id = by_origin.or_else(|| cached_id(checkout)).or_else(|| checkout.root_commits().first().cloned());
                (id.unwrap_or_else(|| GLOBAL.to_owned()), checkout.root())
            }
            None if client == Client::V2 => (sha1(&format!("directory:{}", folder.display())), folder),
            None => (GLOBAL.to_owned(), Path::new("/")),
        };
        let below = folder.strip_prefix(root).unwrap_or(folder).components();
        let path: PathBuf = below.filter(|part| matches!(part, Component::Normal(_))).collect();
        let is_repository = checkout.is_some();
        Filing { project_id, directory: spelt(folder), path: spelt(&path), root: spelt(root), is_repository }
    }
}

pub fn every_id(folder: &Path) -> Vec<String> {
    let Some(checkout) = Checkout::containing(folder) else { return Vec::new() };
    origin_id(&checkout).into_iter().chain(cached_id(&checkout)).chain(checkout.root_commits().to_vec()).collect()
}

fn origin_id(checkout: &Checkout) -> Option<String> {
    Some(sha1(&format!("git-remote:{}", checkout.origin()?)))
}

/// The id names a folder in the tree, so it must be a plain word.
fn cached_id(checkout: &Checkout) -> Option<String> {
    let id = fs::read_to_string(checkout.common_dir().join("opencode")).ok()?.trim().to_owned();
    crate::agents::compose::is_plain_name(&id).then_some(id)
}

fn sha1(text: &str) -> String {
    crate::text::hex(&Sha1::digest(text))
}

/// A table of sessions, with the client that reads it.
pub struct SessionTable {
    pub name: &'static str,
    pub client: Client,
    columns: Vec<String>,
}

/// Where a row says that its session belongs.
pub struct Filed {
    pub project_id: String,
    pub directory: String,
    /// Older clients left it out.
    pub path: Option<String>,
}

impl SessionTable {
    /// The newer first.
    pub fn all(connection: &Connection, schema: &Schema) -> rusqlite::Result<Vec<Self>> {
        let v1 = if has_table(connection, "project_directory")? { Client::V1 } else { Client::Early };
        let present = [(Generation::V2, Client::V2), (Generation::V1, v1)]
            .into_iter()
            .filter_map(|(generation, client)| Some((schema.table(generation)?.name, client)));
        present.map(|(name, client)| Ok(Self { name, client, columns: sqlite::columns(connection, name)? })).collect()
    }

    pub fn has(&self, column: &str) -> bool {
        self.columns.iter().any(|present| present == column)
    }

    pub fn filed(&self, connection: &Connection, id: &str) -> rusqlite::Result<Option<Filed>> {
        let path = if self.has("path") { "path" } else { "NULL" };
        let query = format!("SELECT project_id, directory, {path} FROM {} WHERE id = ?", self.name);
        Ok(select(connection, &query, [id])?.pop().map(|(project_id, directory, path)| Filed {
            project_id,
            directory,
            path,
        }))
    }
}
