//! Places that an agent's variable once named. They are still read when it is no longer set.

use std::ffi::OsString;

use rusqlite::params;

use super::{Store, Table};
use crate::agents::{self, Agent, Place};
use crate::error::Result;

/// A path within the home is relative, so that it moves along. It need not be Unicode, so it is a postcard `OsString`.
const PLACES: Table = Table {
    name: "places",
    columns: "agent TEXT NOT NULL, layout TEXT NOT NULL, path BLOB NOT NULL, PRIMARY KEY (agent, layout, path)",
};

pub type AgentPlace = (&'static dyn Agent, Place);

impl Store {
    pub fn places(&self) -> Result<Vec<AgentPlace>> {
        let rows: Vec<(String, String, Vec<u8>)> = self.read(&PLACES, |database| {
            database.prepare("SELECT agent, layout, path FROM places")?.query_map([], |row| row.try_into())?.collect()
        })?;
        // A path that another operating system wrote does not decode, and would mean nothing here.
        let decoded = rows.into_iter().filter_map(|(agent, layout, path)| {
            let path: OsString = postcard::from_bytes(&path).ok()?;
            Some((agents::named(&agent)?, Place { layout, path: self.home.join(path) }))
        });
        Ok(decoded.collect())
    }

    pub fn remember_place(&self, place: &AgentPlace) -> Result<()> {
        self.change_place("INSERT OR IGNORE INTO places VALUES (?, ?, ?)", place)
    }

    pub fn forget_place(&self, place: &AgentPlace) -> Result<()> {
        self.change_place("DELETE FROM places WHERE (agent, layout, path) = (?, ?, ?)", place)
    }

    fn change_place(&self, statement: &str, (agent, place): &AgentPlace) -> Result<()> {
        let path = place.path.strip_prefix(&self.home).unwrap_or(&place.path);
        let path = postcard::to_stdvec(path.as_os_str()).map_err(|error| self.unusable(error))?;
        self.write(&[&PLACES], |database| {
            database.execute(statement, params![agent.name(), place.layout, path]).map(drop)
        })
    }
}
