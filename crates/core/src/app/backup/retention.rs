//! The retention that each agent home had when its sessions were last seen.
//!
//! A vanished session is judged by it, because the user may have changed or deleted the setting since.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::agents::carrier::Retention;
use crate::erasure::{DataPath, read_json_state, write_json_state};
use crate::error::Result;
use crate::roots::Roots;

/// The rules by which an agent deletes the sessions of one home.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ExpiryRules {
    /// `None` if sessions do not expire by age.
    pub days: Option<u32>,
    /// The agent keeps only a number of sessions, so one of any age may be deleted.
    pub has_count_limit: bool,
}

impl ExpiryRules {
    pub fn from_retention(retention: Option<Retention>) -> Self {
        match retention {
            Some(retention) => Self { days: retention.days, has_count_limit: retention.has_count_limit },
            None => Self { days: None, has_count_limit: false },
        }
    }
}

/// The content of `retentions.json`, by agent name and then by the path of the home.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct RecordedRetentions(BTreeMap<String, BTreeMap<String, ExpiryRules>>);

impl RecordedRetentions {
    pub fn read(roots: &Roots) -> Self {
        read_json_state(&DataPath::Retentions.locate(roots))
    }

    pub fn write(&self, roots: &Roots) -> Result<()> {
        write_json_state(&DataPath::Retentions.locate(roots), self)
    }

    pub fn get(&self, agent_name: &str, home: &Path) -> Option<ExpiryRules> {
        self.0.get(agent_name)?.get(home.to_string_lossy().as_ref()).copied()
    }

    pub fn set(&mut self, agent_name: &str, home: &Path, rules: ExpiryRules) {
        self.0.entry(agent_name.to_owned()).or_default().insert(home.to_string_lossy().into_owned(), rules);
    }
}
