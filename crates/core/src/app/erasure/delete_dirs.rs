//! `privacy.delete_dirs`: which of its rules are confirmed, and erasing what those cover.

use std::path::{Path, PathBuf};
use std::slice::from_ref;

use foldhash::HashSet;
use jiff::Timestamp;

use super::automatic::OpenSessions;
use super::{AgentErasure, Erasure, OnlyCopies};
use crate::agents;
use crate::agents::upkeep::{FindingKind, Stored};
use crate::app::{ListOptions, Notice, Rethread};
use crate::bundle::BundleState;
use crate::change::{OperationKind, Subject};
use crate::erasure::{EraseReason, MaintenanceState};
use crate::error::{Error, Result};
use crate::index::catalogue::Record;
use crate::listing::Describer;
use crate::paths::{self, Subtree};
use crate::privacy::Gate;
use crate::problem::{Problem, ProblemKind};
use crate::read::files::fingerprint;
use crate::repair::{Finding, Fix};
use crate::settings::PrivacySettings;
use crate::store::DeleteRule;

/// The configured rules, by whether they may erase.
#[derive(Default)]
struct RuleReview {
    active: Vec<DeleteRule>,
    /// Those of `active` that were written by hand, and that no run has recorded yet.
    unrecorded: Vec<DeleteRule>,
    /// Each hides its sessions, and erases nothing until the user confirms it.
    suspended: Vec<SuspendedRule>,
}

struct SuspendedRule {
    path: PathBuf,
    /// A sentence that names the rule and says why it needs a confirmation.
    message: String,
}

impl SuspendedRule {
    fn format_advice(&self) -> String {
        let path = self.path.display();
        format!(
            "confirm it with `rethread config privacy.delete_dirs '{path}'`, \
             or remove it with `rethread config privacy.delete_dirs --remove '{path}'`"
        )
    }
}

impl Rethread {
    /// Lists the configured rules with their current targets, as if they were confirmed now.
    fn list_configured_delete_rules(&self) -> Vec<DeleteRule> {
        let mut rules = Vec::new();
        for directory in &self.settings().privacy.delete_dirs {
            let path = self.roots().configured(directory);
            // The file system's clock is used, because the time is compared with those of symbolic links.
            rules.push(DeleteRule { target: paths::resolved(&path), path, confirmed_at: Timestamp::now() });
        }
        rules
    }

    fn review_delete_rules(&self) -> Result<RuleReview> {
        let mut review = RuleReview::default();
        let configured = self.list_configured_delete_rules();
        if configured.is_empty() {
            return Ok(review);
        }
        let roots = self.roots();
        let confirmed = self.index.world.store.list_confirmed_delete_rules()?;
        for rule in configured {
            let reason = match confirmed.iter().find(|confirmed| confirmed.path == rule.path) {
                Some(confirmed) if confirmed.target == rule.target => {
                    review.active.push(confirmed.clone());
                    continue;
                }
                Some(confirmed) => format!(
                    "now resolves to {} instead of {}",
                    roots.abbreviated(&rule.target).display(),
                    roots.abbreviated(&confirmed.target).display()
                ),
                None if covers_path(&rule, &roots.home) || covers_path(&rule, &paths::resolved(&roots.home)) => {
                    "covers the whole home directory".to_owned()
                }
                None => {
                    review.active.push(rule.clone());
                    review.unrecorded.push(rule);
                    continue;
                }
            };
            let path = roots.abbreviated(&rule.path);
            let message = format!(
                "the privacy.delete_dirs rule {} {reason}, so it hides its sessions but erases nothing",
                path.display()
            );
            review.suspended.push(SuspendedRule { path: rule.path, message });
        }
        Ok(review)
    }

    /// Records that the user has confirmed the configured rules that resolve to the same target as one of `directories`.
    pub(in crate::app) fn confirm_delete_rules(&self, directories: &[PathBuf]) -> Result<()> {
        let targets: Vec<_> = directories.iter().map(|directory| paths::resolved(directory)).collect();
        for rule in self.list_configured_delete_rules() {
            if targets.contains(&rule.target) {
                self.index.world.store.confirm_delete_rule(&rule)?;
            }
        }
        Ok(())
    }

    /// Fails while a rule waits for a confirmation. `sync` would withdraw the sessions that it hides.
    pub(in crate::app) fn require_confirmed_delete_rules(&self) -> Result<()> {
        match self.review_delete_rules()?.suspended.into_iter().next() {
            Some(rule) => Err(Error::Sync(format!("{}; {}", rule.message, rule.format_advice()))),
            None => Ok(()),
        }
    }

    /// Returns a `doctor` finding for each rule that waits for a confirmation.
    pub(in crate::app) fn diagnose_delete_rules(&self) -> Result<Vec<Finding>> {
        let describe_rule = |rule: SuspendedRule| Finding {
            kind: FindingKind::PrivacyRule,
            agent: None,
            full_id: None,
            fix: Fix::Advice(rule.format_advice()),
            message: rule.message,
        };
        Ok(self.review_delete_rules()?.suspended.into_iter().map(describe_rule).collect())
    }

    /// Erases the sessions that a confirmed rule covers, and warns of the other rules.
    pub(in crate::app) fn enforce_delete_dirs(&mut self) -> Result<()> {
        if self.roots().is_config_inferred {
            return Ok(());
        }
        let review = self.review_delete_rules()?;
        let enforced_hash = MaintenanceState::read(self.roots()).enforced_delete_rules;
        if review.active.is_empty() && review.suspended.is_empty() && enforced_hash.is_none() {
            return Ok(());
        }
        for rule in &review.suspended {
            self.notices.push(Notice::Warning(format!("{}; {}", rule.message, rule.format_advice())));
        }
        // A rule erases only once its target is recorded, because otherwise a later change could not be noticed.
        review.unrecorded.iter().try_for_each(|rule| self.index.world.store.confirm_delete_rule(rule))?;
        self.finish_automatic_erasures(&OperationKind::DeleteDirs)?;

        let rules = review.active;
        let targets: Vec<_> = rules.iter().map(|rule| (&rule.path, &rule.target)).collect();
        let suspended_paths: Vec<_> = review.suspended.iter().map(|rule| &rule.path).collect();
        let is_configured = !rules.is_empty() || !suspended_paths.is_empty();
        let current_hash = is_configured.then(|| fingerprint((targets, suspended_paths)));
        let has_changed = current_hash != enforced_hash;
        if has_changed {
            self.revoke_removed_delete_rules()?;
        }
        if !rules.is_empty() {
            self.erase_covered_sessions(&rules, has_changed)?;
        }
        MaintenanceState::update(self.roots(), |state| state.enforced_delete_rules = current_hash)
    }

    fn revoke_removed_delete_rules(&self) -> Result<()> {
        let store = &self.index.world.store;
        let configured = self.list_configured_delete_rules();
        for confirmed in store.list_confirmed_delete_rules()? {
            if configured.iter().all(|rule| rule.path != confirmed.path) {
                store.revoke_delete_rule(&confirmed)?;
            }
        }
        Ok(())
    }

    /// The trash and the agents' prompt histories are not indexed, so they are searched only if `rules_changed`.
    fn erase_covered_sessions(&mut self, rules: &[DeleteRule], rules_changed: bool) -> Result<()> {
        let catalog = &self.index.snapshot.catalogue;
        if !rules_changed && !catalog.records().any(Record::is_condemned) {
            return Ok(());
        }
        let are_all_rules_active = rules.len() == self.settings().privacy.delete_dirs.len();
        let is_covered = |stored: &Stored, is_in_delete_dirs: bool| match &stored.dir {
            Some(directory) => is_in_delete_dirs && covers_session(rules, directory, stored.updated_at),
            // The agent recorded only a hash of the directory, which does not tell the rules apart.
            None => is_in_delete_dirs && are_all_rules_active,
        };
        let mut subjects = self.list_excluded_subjects(is_covered, OpenSessions::Skip);
        if rules_changed {
            subjects.extend(self.find_orphaned_history(&|dir| covers_session(rules, dir, Timestamp::UNIX_EPOCH)));
        }
        subjects.extend(self.erase_covered_versions_and_list_bundles(rules, rules_changed)?);
        if subjects.is_empty() {
            return Ok(());
        }
        let mut ids: Vec<_> = subjects.iter().map(|subject| subject.id.as_str()).collect();
        ids.sort_unstable();
        ids.dedup();
        let summary = format!("erase by privacy.delete_dirs: {}", ids.join(", "));
        let applied = self.erase_sessions(&AgentErasure::new(summary, OperationKind::DeleteDirs, subjects))?;
        let config_file = self.roots().config_file();
        let describe_failure = |detail| Problem::new(ProblemKind::Unreadable, &config_file, detail);
        self.note(applied.left.into_iter().map(describe_failure).collect());
        self.notices.extend(applied.notes.into_iter().map(Notice::Note));
        Ok(())
    }

    /// Erases the earlier versions that `rules` cover. Their sessions may have moved elsewhere since, and are not
    /// touched. Returns the covered sessions that only a bundle has.
    fn erase_covered_versions_and_list_bundles(
        &self,
        rules: &[DeleteRule],
        includes_trash: bool,
    ) -> Result<Vec<Subject>> {
        let mut only_copy_stores = self.index.snapshot.catalogue.shelves.iter().filter(|store| store.is_kept());
        let includes_only_copies = only_copy_stores.any(|store| store.records.iter().any(Record::is_condemned));
        let is_searched = |state: BundleState| {
            (includes_trash && state.is_in_trash()) || (includes_only_copies && state == BundleState::OnlyCopy)
        };
        let mut subjects = Vec::new();
        for file in self.bundle_store().list_where(is_searched) {
            let Some(packed) = file.load_if_present()? else { continue };
            if !packed.dir.as_deref().is_some_and(|dir| covers_session(rules, dir, Timestamp::UNIX_EPOCH)) {
                continue;
            }
            let is_last_copy = || !self.select_ids_without_copy([packed.native.id.clone()], from_ref(&file)).is_empty();
            if file.state.is_version() && !is_last_copy() {
                let ids = HashSet::from_iter([packed.native.id]);
                let erasure = Erasure::of_sessions(EraseReason::VersionDelete, &ids);
                self.erase_local_data(&Erasure { bundles: Some(&[file]), ..erasure })?;
            } else {
                subjects.push(packed.subject(file.agent));
            }
        }
        Ok(subjects)
    }

    /// Lists what adding `delete_dirs` to the setting would erase.
    pub(in crate::app) fn list_sessions_under(&self, delete_dirs: Vec<PathBuf>) -> OnlyCopies {
        let filter = Gate::new(&PrivacySettings { delete_dirs, ..PrivacySettings::default() }, self.roots());
        let is_within = |dir: &Option<PathBuf>| dir.as_deref().is_some_and(|dir| filter.condemns_dir(dir));
        let mut describer = Describer::new(self.now());
        let mut sessions: Vec<_> = self.index.snapshot.entries().map(|entry| describer.listed(&entry)).collect();
        sessions.extend(self.trash(&ListOptions { subagents: true, ..ListOptions::default() }));
        sessions.retain(|session| is_within(&session.dir));
        let excluded_copies = agents::ALL.into_iter().flat_map(|agent| self.list_excluded_copies(agent));
        let hidden_bundles = self.list_excluded_only_copies();
        let excluded = excluded_copies.filter(|(stored, _)| is_within(&stored.dir)).count()
            + hidden_bundles.iter().filter(|copy| is_within(&copy.directory)).count();
        OnlyCopies { sessions, excluded }
    }
}

/// Returns whether `path` is at or below the rule's path or confirmed target, without resolving any link.
fn covers_path(rule: &DeleteRule, path: &Path) -> bool {
    Subtree::with_target(rule.path.clone(), rule.target.clone()).contains(path)
}

/// Returns whether one of `rules` covers a session that ran in `directory` until `updated_at`.
///
/// A symbolic link in `directory` counts only if it is older than the rule or the session. A newer one, as when a
/// project is moved into the rule's directory and linked back, would extend the rule to sessions that never ran there.
fn covers_session(rules: &[DeleteRule], directory: &Path, updated_at: Timestamp) -> bool {
    rules.iter().any(|rule| {
        covers_path(rule, directory)
            || (covers_path(rule, &paths::resolved(directory))
                && find_newest_link_time(directory).is_none_or(|time| time <= rule.confirmed_at.max(updated_at)))
    })
}

/// Returns the modification time of the newest symbolic link among `path` and its ancestors.
fn find_newest_link_time(path: &Path) -> Option<Timestamp> {
    let links = path.ancestors().filter_map(|ancestor| ancestor.symlink_metadata().ok()).filter(|it| it.is_symlink());
    links.filter_map(|metadata| Timestamp::try_from(metadata.modified().ok()?).ok()).max()
}
