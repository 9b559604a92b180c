//! What one machine tells the others.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Project;
use crate::bundle;
use crate::error::{Error, Result};
use crate::privacy::{Redaction, SecretLocator};
use crate::store::{Label, Tombstone};

const VERSION: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// Its name, for people.
    pub machine: String,
    /// The ids that its home had before it was copied or restored. It withdraws their sessions too.
    pub former_ids: Vec<String>,
    pub sessions: Vec<Published>,
    /// The ids of those that it once sent, and that were then excluded or replaced there.
    pub withdrawn: BTreeSet<String>,
    /// Other machines' objects that it could not open. They send those again.
    pub damaged: BTreeSet<String>,
    /// These three hold what it learnt from others too, so that they outlive any one machine.
    pub tombstones: Vec<Tombstone>,
    pub redactions: Vec<(String, Redaction)>,
    pub labels: Vec<Label>,
    /// The locators of the secrets in the published sessions, each with its session's id.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secret_locators: Vec<(String, SecretLocator)>,
}

/// One session in the store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Published {
    pub object: String,
    pub agent: String,
    pub id: String,
    /// Where it was last continued, if that is not the machine which sent it.
    pub machine: Option<String>,
    pub revision: u64,
    pub updated_at: Timestamp,
    /// Of the redactions that were applied to it. Under any others, the object must go.
    pub rules: u64,
    pub dir: Option<PathBuf>,
    pub project: Project,
    /// The session whose agent started this run.
    pub started_by: Option<String>,
    /// The session that it was forked or written from.
    pub parent: Option<String>,
    /// The id that it had, before it turned out to have been continued on two machines.
    pub branch_of: Option<String>,
}

impl Published {
    /// The id that all branches of one conversation go back to.
    pub fn stem(&self) -> &str {
        self.branch_of.as_ref().unwrap_or(&self.id)
    }
}

#[derive(Serialize)]
struct Versioned<'a> {
    version: u32,
    #[serde(flatten)]
    content: &'a Manifest,
}

impl Manifest {
    pub fn packed(&self) -> std::io::Result<Vec<u8>> {
        bundle::compressed(|out| Ok(serde_json::to_writer(out, &Versioned { version: VERSION, content: self })?))
    }

    pub fn parse(packed: &[u8], name: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let (text, invalid) = (bundle::text_of(packed, name)?, |error| bundle::unusable(name, error));
        match serde_json::from_str::<Header>(&text).map_err(invalid)?.version {
            ..=VERSION => serde_json::from_str(&text).map_err(invalid),
            _ => Err(Error::NewerData(name.to_owned())),
        }
    }
}
