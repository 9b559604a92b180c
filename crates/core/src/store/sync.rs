//! What `sync` remembers: who this machine is, what came from where, and what is erased.

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{Store, Table};
use crate::error::Result;
use crate::project::identity::Mark;
use crate::sync::Project;

/// The mark is the data folder's, so that a copy of this home on another machine gets an id of its own.
const MACHINES: Table = Table { name: "machines", columns: "mark TEXT PRIMARY KEY, id TEXT NOT NULL" };
const RECEIVED: Table = Table { name: "received", columns: "object TEXT PRIMARY KEY" };
const ARRIVALS: Table = Table { name: "arrivals", columns: "session TEXT PRIMARY KEY, arrival TEXT NOT NULL" };
/// It holds only ids, and outlives the session, so that an erased branch does not arrive again.
const BRANCHES: Table =
    Table { name: "branches", columns: "session TEXT PRIMARY KEY, stem TEXT NOT NULL, source TEXT NOT NULL" };
/// Sessions that a redaction has replaced by new ones. The next sync withdraws them.
const REPLACED: Table = Table { name: "replaced", columns: "session TEXT PRIMARY KEY" };
/// What each of our manifests says of our own objects, in case the store's copy is lost.
const SENT: Table = Table { name: "sent", columns: "machine TEXT PRIMARY KEY, manifest BLOB NOT NULL" };
const TOMBSTONES: Table = Table {
    name: "tombstones",
    columns: "session TEXT PRIMARY KEY, is_erased INTEGER NOT NULL, changed_ms INTEGER NOT NULL",
};

/// Where our copy of a session came from.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Arrival {
    pub source: Source,
    /// The name of the machine that it was held on.
    pub machine: String,
    pub project: Project,
    pub parent: Option<String>,
}

/// A session as one machine sends it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    pub machine_id: String,
    pub session: String,
}

/// A session that was continued on two machines, under the id that it has here.
#[derive(Debug, Clone)]
pub struct Branch {
    pub session: String,
    pub stem: String,
    pub source: Source,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tombstone {
    pub session: String,
    /// False once the user has restored the session from a saved file.
    pub is_erased: bool,
    pub changed_ms: i64,
}

impl Store {
    pub fn has_synced(&self) -> Result<bool> {
        self.read(&MACHINES, |_| Ok(true))
    }

    /// Made by the first call.
    pub fn machine_id(&self) -> Result<String> {
        let mark = || {
            let mark = self.path.parent().and_then(|folder| Mark::of(&folder.metadata().ok()?));
            mark.map(|Mark { inode, born }| format!("{inode} {born}")).unwrap_or_default()
        };
        let known = self.pairs(&MACHINES, "SELECT mark, id FROM machines")?;
        if let Some((_, id)) = known.into_iter().find(|(its, _)| *its == mark()) {
            return Ok(id);
        }
        let id = uuid::Uuid::new_v4().simple().to_string();
        self.write(&[&MACHINES], |database| database.execute("REPLACE INTO machines VALUES (?, ?)", [&mark(), &id]))?;
        Ok(id)
    }

    /// Those that this home has had. It gets a new one when it is copied or restored from a backup.
    pub fn machine_ids(&self) -> Result<Vec<String>> {
        self.column(&MACHINES, "id")
    }

    pub fn sent(&self, machine: &str) -> Result<Option<Vec<u8>>> {
        self.read(&SENT, |database| {
            database.query_row("SELECT manifest FROM sent WHERE machine = ?", [machine], |row| row.get(0)).optional()
        })
    }

    pub fn set_sent(&self, machine: &str, manifest: &[u8]) -> Result<()> {
        if self.sent(machine)?.as_deref() == Some(manifest) {
            return Ok(());
        }
        self.write(&[&SENT], |database| database.execute("REPLACE INTO sent VALUES (?, ?)", params![machine, manifest]))
            .map(drop)
    }

    pub fn replaced(&self) -> Result<HashSet<String>> {
        self.column(&REPLACED, "session")
    }

    pub fn add_replaced(&self, ids: &[&String]) -> Result<()> {
        self.write(&[&REPLACED], |database| {
            ids.iter().try_for_each(|id| database.execute("REPLACE INTO replaced VALUES (?)", [id]).map(drop))
        })
    }

    pub fn forget_replaced(&self) -> Result<()> {
        self.forget(&[&REPLACED], |_| true)
    }

    /// The objects that need not be fetched again.
    pub fn received(&self) -> Result<HashSet<String>> {
        self.column(&RECEIVED, "object")
    }

    pub fn update_received(&self, added: &[&String], removed: &[&String]) -> Result<()> {
        if added.is_empty() && removed.is_empty() {
            return Ok(());
        }
        self.write(&[&RECEIVED], |database| {
            let mut add = database.prepare("INSERT OR IGNORE INTO received VALUES (?)")?;
            let mut remove = database.prepare("DELETE FROM received WHERE object = ?")?;
            added.iter().try_for_each(|object| add.execute([object]).map(drop))?;
            removed.iter().try_for_each(|object| remove.execute([object]).map(drop))
        })
    }

    /// By session id.
    pub fn arrivals(&self) -> Result<HashMap<String, Arrival>> {
        self.read(&ARRIVALS, |database| {
            let mut all = database.prepare("SELECT arrival, session FROM arrivals")?;
            all.query_map([], |row| Ok((row.get(1)?, super::topics::parsed(row)?)))?.collect()
        })
    }

    pub fn branches(&self) -> Result<Vec<Branch>> {
        self.read(&BRANCHES, |database| {
            let branch = |row: &rusqlite::Row<'_>| {
                Ok(Branch { source: super::topics::parsed(row)?, session: row.get(1)?, stem: row.get(2)? })
            };
            database.prepare("SELECT source, session, stem FROM branches")?.query_map([], branch)?.collect()
        })
    }

    /// Each is a session's id, with its stem if it is a branch.
    pub fn add_arrivals(&self, arrivals: &[(&str, Option<&str>, &Arrival)]) -> Result<()> {
        self.write(&[&ARRIVALS, &BRANCHES], |database| {
            let mut add = database.prepare("REPLACE INTO arrivals VALUES (?, ?)")?;
            let mut add_branch = database.prepare("REPLACE INTO branches VALUES (?, ?, ?)")?;
            for (session, stem, arrival) in arrivals {
                add.execute(params![session, super::json(arrival)?])?;
                if let Some(stem) = stem {
                    add_branch.execute(params![session, stem, super::json(&arrival.source)?])?;
                }
            }
            Ok(())
        })
    }

    pub fn forget_arrivals(&self, is_meant: impl Fn(&str) -> bool) -> Result<()> {
        self.forget(&[&ARRIVALS], is_meant)
    }

    pub fn tombstones(&self) -> Result<Vec<Tombstone>> {
        self.read(&TOMBSTONES, |database| {
            let tombstone = |row: &rusqlite::Row<'_>| {
                Ok(Tombstone { session: row.get(0)?, is_erased: row.get(1)?, changed_ms: row.get(2)? })
            };
            database.prepare("SELECT * FROM tombstones ORDER BY session")?.query_map([], tombstone)?.collect()
        })
    }

    /// The sessions that were erased for good, here or on another machine.
    pub fn erased(&self) -> Result<HashSet<String>> {
        Ok(self.tombstones()?.into_iter().filter(|it| it.is_erased).map(|it| it.session).collect())
    }

    /// It wins over all that this machine has seen, whatever the other machines' clocks say.
    pub fn set_erased<'a>(&self, ids: impl Iterator<Item = &'a String>, is_erased: bool, now: Timestamp) -> Result<()> {
        self.write(&[&TOMBSTONES], |database| {
            let mut set = database.prepare(
                "INSERT INTO tombstones VALUES (?1, ?2, ?3)
                 ON CONFLICT DO UPDATE SET is_erased = ?2, changed_ms = max(?3, changed_ms + 1)",
            )?;
            ids.into_iter().try_for_each(|id| set.execute(params![id, is_erased, now.as_millisecond()]).map(drop))
        })
    }

    pub fn put_tombstones(&self, tombstones: &[&Tombstone]) -> Result<()> {
        self.write(&[&TOMBSTONES], |database| {
            let mut put = database.prepare("REPLACE INTO tombstones VALUES (?, ?, ?)")?;
            tombstones.iter().try_for_each(|it| put.execute(params![it.session, it.is_erased, it.changed_ms]).map(drop))
        })
    }
}
