//! Collects the privacy rules from every location that this home has used. See [`crate::locations`].

use std::path::PathBuf;

use super::Notice;
use crate::error::Result;
use crate::locations::Location;
use crate::privacy::Gate;
use crate::read::files::Stamp;
use crate::roots::Roots;
use crate::settings::{ConfigFile, PrivacySettings, Settings};
use crate::store::Store;

/// Builds the privacy filter from `settings`, `store` and the rules of the other locations.
///
/// A `delete_dirs` rule of another location only excludes. Fails if any of the rules cannot be read.
pub(super) fn build_privacy_filter(settings: &Settings, roots: &Roots, store: &Store) -> Result<Gate> {
    let mut privacy = settings.privacy.clone();
    for (_, other) in read_other_settings(roots)? {
        add_exclusions(&mut privacy, other);
    }
    let private_directories = roots.list_other_paths(|location| location.data_dir().join("unlisted"));
    privacy.exclude_dirs.extend(private_directories.into_iter().filter(|directory| directory.exists()));
    let mut gate = Gate::new(&privacy, roots);
    let other_stores = list_other_stores(roots);
    let rules = store.load_privacy_rules(&other_stores, !privacy.exclude_sessions.is_empty())?;
    gate.exclude_copies(rules.conversions);
    gate.redactions.extend(rules.redactions);
    for source in [store].into_iter().chain(&other_stores) {
        gate.secret_locators.extend(source.list_secret_locators()?);
    }
    Ok(gate)
}

/// Returns the stamps of the files that [`build_privacy_filter`] reads.
pub(super) fn read_rule_stamps(roots: &Roots, store: &Store) -> Result<Vec<Option<Stamp>>> {
    let mut stamps = vec![Stamp::of(&roots.config_file()), store.stamp()?];
    stamps.extend(roots.list_other_paths(Location::config_file).iter().map(|path| Stamp::of(path)));
    stamps.extend(list_other_stores(roots).iter().map(|other| Stamp::of(other.path())));
    Ok(stamps)
}

/// Returns a warning for each rule whose effect differs from what the configuration file in use says.
pub(super) fn list_location_warnings(settings: &Settings, roots: &Roots) -> Result<Vec<Notice>> {
    let mut warnings = Vec::new();
    for (path, other) in read_other_settings(roots)? {
        let mut combined = settings.privacy.clone();
        add_exclusions(&mut combined, other);
        if combined != settings.privacy {
            warnings.push(Notice::Warning(format!(
                "the privacy rules in {} also hide sessions; copy them to {}, or remove them there",
                roots.abbreviated(&path).display(),
                roots.abbreviated(&roots.config_file()).display(),
            )));
        }
    }
    if roots.is_config_inferred && !settings.privacy.delete_dirs.is_empty() {
        warnings.push(Notice::Warning(format!(
            "privacy.delete_dirs in {} only hides sessions, because XDG_CONFIG_HOME is not set; set it, or move that \
             file to ~/.config/rethread",
            roots.abbreviated(&roots.config_file()).display(),
        )));
    }
    Ok(warnings)
}

fn read_other_settings(roots: &Roots) -> Result<Vec<(PathBuf, PrivacySettings)>> {
    let mut all_settings = Vec::new();
    for path in roots.list_other_paths(Location::config_file) {
        let location = roots.other_locations.iter().find(|location| location.config_file() == path).cloned();
        let settings = ConfigFile::read(&Roots { location, ..roots.clone() })?.settings()?;
        all_settings.push((path, settings.privacy));
    }
    Ok(all_settings)
}

fn list_other_stores(roots: &Roots) -> Vec<Store> {
    let directories = roots.list_other_paths(Location::data_dir);
    directories.iter().map(|directory| Store::in_directory(directory, roots)).collect()
}

/// Adds to `privacy` an exclusion for each rule of `other` that it lacks.
fn add_exclusions(privacy: &mut PrivacySettings, other: PrivacySettings) {
    for directory in other.exclude_dirs.into_iter().chain(other.delete_dirs) {
        if !privacy.exclude_dirs.contains(&directory) && !privacy.delete_dirs.contains(&directory) {
            privacy.exclude_dirs.push(directory);
        }
    }
    for id in other.exclude_sessions {
        if !privacy.exclude_sessions.contains(&id) {
            privacy.exclude_sessions.push(id);
        }
    }
}
