//! Detecting a session id that was passed where a command expects something else.

use super::{ListOptions, Rethread};

/// The length from which an argument is compared with ids by shape and by edit distance.
const MIN_MISTYPED_ID_LENGTH: usize = 6;

impl Rethread {
    /// Returns whether `argument` is a prefix of the id of any session: listed, excluded or in the trash.
    pub fn is_session_id_prefix(&self, argument: &str) -> bool {
        let argument = argument.trim().to_ascii_lowercase();
        if !is_id_alphabet(&argument) {
            return false;
        }
        let has_prefix = |id: &str| id.to_ascii_lowercase().starts_with(&argument);
        if self.list_known_ids().any(has_prefix) {
            return true;
        }
        let trashed_sessions = self.trash(&ListOptions { subagents: true, ..ListOptions::default() });
        trashed_sessions.iter().any(|session| has_prefix(&session.full_id))
    }

    /// Returns whether `argument` has the shape of an id, or differs from a prefix of a known id by a typing error.
    pub fn resembles_session_id(&self, argument: &str) -> bool {
        let argument = argument.trim().to_ascii_lowercase();
        if !is_id_alphabet(&argument) {
            return false;
        }
        if argument.len() < MIN_MISTYPED_ID_LENGTH {
            // Short words such as `feed` and numbers such as `2027` are hexadecimal too.
            let has_digit = argument.bytes().any(|byte| byte.is_ascii_digit());
            let has_letter = argument.bytes().any(|byte| byte.is_ascii_alphabetic());
            return has_digit && has_letter && has_id_shape(&argument);
        }
        if has_id_shape(&argument) {
            return true;
        }
        let max_distance = argument.len() / 4;
        self.list_known_ids().any(|id| {
            let prefix = id.get(..argument.len()).unwrap_or(id).to_ascii_lowercase();
            strsim::osa_distance(&prefix, &argument) <= max_distance
        })
    }

    fn list_known_ids(&self) -> impl Iterator<Item = &str> {
        let indexed_ids = self.index.snapshot.catalogue.records().filter_map(|record| match record.summary() {
            Some(summary) => Some(summary.id.as_str()),
            None => record.excluded_id(),
        });
        indexed_ids.chain(self.settings().privacy.exclude_sessions.iter().map(String::as_str))
    }
}

fn is_id_alphabet(argument: &str) -> bool {
    !argument.is_empty() && argument.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

/// Returns whether `argument` looks like a prefix of a UUID. A date such as `2027-01-08` does not.
fn has_id_shape(argument: &str) -> bool {
    let is_uuid_prefix = argument.bytes().enumerate().all(|(index, byte)| match index {
        8 | 13 | 18 | 23 => byte == b'-' || byte.is_ascii_hexdigit(),
        _ => byte.is_ascii_hexdigit(),
    });
    is_uuid_prefix || argument.starts_with("ses_") || argument.starts_with("sess_")
}
