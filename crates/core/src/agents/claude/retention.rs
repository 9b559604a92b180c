//! Claude Code's `cleanupPeriodDays` setting.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::agents::carrier::{ExpirySetting, Retention};
use crate::agents::json_settings::{JsonDialect, read_setting};
use crate::roots::{Os, Roots};

const SETTINGS_FILE: &str = "settings.json";
const KEY: &str = "cleanupPeriodDays";
const DEFAULT_DAYS: u64 = 30;
/// The value that `setup` writes. The client has no value for "never": it rejects 0, which older versions took as an
/// instruction to write no transcripts. A hundred years is far within the range of a JavaScript date.
const DISABLED_DAYS: u64 = 36_500;

pub static EXPIRY_SETTING: ExpirySetting = ExpirySetting {
    key: &[KEY],
    dialect: JsonDialect::Strict,
    disabled_value: || DISABLED_DAYS.into(),
    is_disabled: |value| parse_days(value).is_some_and(|days| days >= u64::from(Retention::MIN_UNLIMITED_DAYS)),
    locate_file: |home, _| home.join(SETTINGS_FILE),
    list_override_files,
};

/// Reads the retention that the user's settings in `home` configure.
pub fn read_retention(home: &Path) -> Retention {
    let file = home.join(SETTINGS_FILE);
    let days = parse_days(&read_setting(&file, &[KEY], JsonDialect::Strict)).unwrap_or(DEFAULT_DAYS);
    Retention { days: days.try_into().ok(), has_count_limit: false, setting: format!("{KEY} in {}", file.display()) }
}

/// Parses a positive integer, which JSON may also spell as `365.0` or `1e6`.
fn parse_days(value: &Value) -> Option<u64> {
    let days = value.as_f64()?;
    if days < 1.0 || days.fract() != 0.0 {
        return None;
    }
    Some(days as u64)
}

fn list_override_files(roots: &Roots, project_directories: &[&Path]) -> Vec<PathBuf> {
    let managed_directory = Path::new(match roots.os {
        Os::Linux => "/etc/claude-code",
        Os::Mac => "/Library/Application Support/ClaudeCode",
        Os::Windows => r"C:\Program Files\ClaudeCode",
    });
    let mut files = vec![managed_directory.join("managed-settings.json")];
    for entry in std::fs::read_dir(managed_directory.join("managed-settings.d")).into_iter().flatten().flatten() {
        if entry.path().extension().is_some_and(|extension| extension == "json") {
            files.push(entry.path());
        }
    }
    for directory in project_directories {
        files.extend([SETTINGS_FILE, "settings.local.json"].map(|name| directory.join(".claude").join(name)));
    }
    files
}
