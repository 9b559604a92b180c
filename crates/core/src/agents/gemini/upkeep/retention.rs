//! Keeping a session that is brought before the client's sweep from expiring there and then.

use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::chat::Chat;
use crate::agents::carrier::ExpirySetting;
use crate::agents::compose;
use crate::agents::gemini::{ROOT, current_root, seatbelt_root};
use crate::agents::json_settings::{JsonDialect, read_setting};
use crate::change::{Plan, Result, Sharing};
use crate::read::files::Stamp;
use crate::read::json;
use crate::roots::{Os, Roots};

const DAY: SignedDuration = SignedDuration::from_hours(24);
const DEFAULT_RETENTION: SignedDuration = SignedDuration::from_hours(30 * 24);
const SETTINGS_FILE: &str = "settings.json";

/// `enabled: false` skips the whole sweep, so `maxAge` and `maxCount` have no effect and can stay in the file.
pub static EXPIRY_SETTING: ExpirySetting = ExpirySetting {
    key: &["general", "sessionRetention", "enabled"],
    dialect: JsonDialect::Comments,
    disabled_value: || false.into(),
    is_disabled: |value| *value == false,
    locate_file: locate_settings_file,
    list_override_files,
};

pub struct Retention {
    /// `None` if the sweep is off.
    max_age: Option<SignedDuration>,
    max_count: Option<u64>,
}

impl Retention {
    /// A project's own settings count only once it is trusted, so the stricter outcome is taken.
    pub fn of(root: &Path, dir: Option<&Path>) -> Self {
        let user = read_retention_settings(root);
        let project = dir.map(|dir| read_retention_settings(&dir.join(ROOT))).unwrap_or_default();
        let is_on = user["enabled"] != false || project["enabled"] == true;
        let ages = [period(&user["maxAge"]).or(Some(DEFAULT_RETENTION)), period(&project["maxAge"])];
        let counts = [&user, &project].map(|settings| settings["maxCount"].as_u64());
        Self {
            max_age: ages.into_iter().flatten().min().filter(|_| is_on),
            max_count: counts.into_iter().flatten().min().filter(|_| is_on),
        }
    }

    pub fn has_count_limit(&self) -> bool {
        self.max_count.is_some()
    }

    pub fn days(&self) -> Option<u32> {
        self.max_age.map(|age| (age.as_hours() / 24).try_into().unwrap_or(u32::MAX))
    }

    /// A limit on the number of chats can take one of any age.
    pub fn may_take(&self, log: &[u8], now: Timestamp) -> bool {
        let field = regex::Regex::new(r#""lastUpdated"\s*:\s*"([^"]+)""#).ok();
        let last = field.and_then(|field| json::time(&field.captures_iter(&json::text(log)).last()?[1]));
        self.max_count.is_some() || self.max_age.zip(last).is_some_and(|(age, last)| now.duration_since(last) >= age)
    }

    /// Gives each of `exposed` that is about to expire a later time, in their order. `others` share their folder.
    pub fn renew(&self, exposed: &[Chat], others: &[PathBuf], now: Timestamp, plan: &mut Plan) -> Result<()> {
        if let Some(count) = self.max_count.filter(|&count| (exposed.len() + others.len()) as u64 > count) {
            plan.note(format!(
                "Gemini CLI is set to keep {count} chats a project and deletes the rest on starting; \
                 first raise general.sessionRetention.maxCount in its settings"
            ));
        }
        let Some(max_age) = self.max_age else { return Ok(()) };
        let time =
            |chat: &Chat| chat.last_updated.or_else(|| Some(Stamp::of(&chat.path)?.modified)).unwrap_or_default();
        let age = |chat: &Chat| now.duration_since(time(chat));
        let is_due = |chat: &Chat| age(chat) > max_age - DAY.min(max_age / 2);
        let mut exposed: Vec<_> = exposed.iter().filter(|chat| !chat.messages.is_empty()).collect();
        if !exposed.iter().any(|chat| is_due(chat)) {
            return Ok(());
        }
        // `--resume latest` goes by this time too, so they stay behind the newest chat if that leaves them long enough.
        let others = others.iter().map(|file| Chat::read(file, plan)).collect::<Result<Vec<_>>>()?;
        let said = exposed.iter().copied().chain(others.iter().filter(|chat| !chat.messages.is_empty()));
        let newest = said.filter(|chat| age(chat) < max_age / 2).map(time).max();
        exposed.retain(|chat| is_due(chat) || newest.is_none());
        exposed.sort_by_key(|chat| age(chat));
        for (rank, chat) in (1..).zip(exposed) {
            let time = compose::time(newest.unwrap_or(now).min(now) - SignedDuration::from_millis(rank));
            if chat.is_document() {
                plan.edit_json(&chat.path, Sharing::Own, |document| {
                    document.as_object_mut().map(|fields| fields.insert("lastUpdated".into(), time.into()));
                    Ok(())
                })?;
            } else {
                let record = json!({"$set": {"lastUpdated": time}, "renewedByRethread": true});
                plan.begin().append_lines(&chat.path, &compose::lines(&[record]))?;
            }
        }
        plan.note(
            "Gemini CLI would delete old chats on its next start, so they get a newer time; \
             general.sessionRetention in its settings says how long it keeps them",
        );
        Ok(())
    }
}

/// Reads the `sessionRetention` settings of the settings file in `directory`.
fn read_retention_settings(directory: &Path) -> Value {
    read_setting(&directory.join(SETTINGS_FILE), &["general", "sessionRetention"], JsonDialect::Comments)
}

/// Returns the settings file for the sessions in `root`. The macOS sandbox has its own sessions, but no own settings.
fn locate_settings_file(root: &Path, roots: &Roots) -> PathBuf {
    if seatbelt_root(roots).as_deref() == Some(root) {
        return current_root(roots).join(SETTINGS_FILE);
    }
    root.join(SETTINGS_FILE)
}

fn list_override_files(roots: &Roots, project_directories: &[&Path]) -> Vec<PathBuf> {
    let default_system_file = match roots.os {
        Os::Linux => "/etc/gemini-cli/settings.json",
        Os::Mac => "/Library/Application Support/GeminiCli/settings.json",
        Os::Windows => r"C:\ProgramData\gemini-cli\settings.json",
    };
    let system_file = roots.var_path("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or_else(|| default_system_file.into());
    let project_files = project_directories.iter().map(|directory| directory.join(ROOT).join(SETTINGS_FILE));
    [system_file].into_iter().chain(project_files).collect()
}

/// As in `30d`.
fn period(setting: &Value) -> Option<SignedDuration> {
    let text = setting.as_str()?;
    let units = [('h', 1), ('d', 24), ('w', 7 * 24), ('m', 30 * 24)];
    let (count, hours) = units.into_iter().find_map(|(unit, hours)| Some((text.strip_suffix(unit)?, hours)))?;
    Some(SignedDuration::from_hours(i64::from(count.parse::<std::num::NonZeroU32>().ok()?.get()) * hours))
}
