//! What an operation is for. Recovery, expiry and `sync` decide by this, and never by the summary.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The purpose of an operation. It is stored in the journal.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OperationKind {
    /// An operation that needs no special handling, such as a relink.
    #[default]
    General,
    /// `delete` or `delete-topic`, which put sessions into the trash.
    MoveToTrash,
    /// `delete --permanent`.
    PermanentDelete {
        /// The number of turns that each listed session had, by id. The user has not ordered the erasure of later ones.
        turn_counts: BTreeMap<String, usize>,
    },
    /// The restoration of a listed only copy. After an undo it is listed again.
    RestoreOnlyCopy,
    /// The restoration of a session that the user had deleted. After an undo it is in the trash again.
    RestoreDeleted,
    /// The erasure of the original in `redact --source`.
    RedactSource {
        /// The id of the session that replaces the original. `None` if no turn is left, or it is known to be written.
        successor: Option<String>,
    },
    /// The erasure of the prompt history and side files of a session that only rethread has, in `redact --source`.
    RedactAgentHistory,
    /// An erasure that `privacy.delete_dirs` ordered.
    DeleteDirs,
    /// The erasure of a private session, or of the agent's record of an LLM call.
    EraseUnlisted,
}

impl OperationKind {
    /// Derives the kind of a journal entry of release 1, which recorded only a summary.
    pub(super) fn from_version_1_summary(summary: &str) -> Self {
        if summary.starts_with("delete ") {
            Self::MoveToTrash
        } else if summary.starts_with("redact turn") {
            Self::RedactSource { successor: None }
        } else if summary.starts_with("erase by privacy.delete_dirs") {
            Self::DeleteDirs
        } else if summary.starts_with("erase unlisted chats") {
            Self::EraseUnlisted
        } else {
            Self::General
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::change::Operation;

    #[test]
    fn a_version_1_entry_gets_its_kind_from_its_summary() {
        for (summary, expected) in [
            ("delete 7c1e4b52", OperationKind::MoveToTrash),
            ("delete topic 2 of 7c1e4b52", OperationKind::MoveToTrash),
            ("redact turn 2 of 7c1e4b52", OperationKind::RedactSource { successor: None }),
            ("erase by privacy.delete_dirs: 7c1e4b52", OperationKind::DeleteDirs),
            ("erase unlisted chats", OperationKind::EraseUnlisted),
            ("erase 7c1e4b52", OperationKind::General),
            ("undo 1: delete 7c1e4b52", OperationKind::General),
        ] {
            let entry = json!({
                "format": 1, "id": "1", "at": "2027-01-01T00:00:00Z", "summary": summary, "state": "done",
                "erases": false, "undoes": null, "subjects": [],
            });
            assert_eq!(serde_json::from_value::<Operation>(entry).unwrap().kind(), expected, "{summary}");
        }
    }
}
