//! Planning `setup`: disabling the agents' session expiry, and registering the MCP server and the skill.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Rethread;
use crate::agents::carrier::ExpirySetting;
use crate::agents::json_settings::{JsonSettings, read_setting};
use crate::agents::{self, Agent};
use crate::change::{ChangeError, Plan, Sharing};
use crate::error::{Error, Result};
use crate::paths;

/// The name under which the store records that the browser has offered `setup`.
const SETUP_OFFER: &str = "setup";

/// One part of `setup`, for all agents.
pub struct SetupPlan {
    /// It is empty if there is nothing to change.
    pub plan: Plan,
    /// The agents that `plan` leaves out because their files cannot be edited.
    pub failures: Vec<SetupFailure>,
}

/// The reason why one agent's file cannot be edited.
pub struct SetupFailure {
    pub agent: &'static dyn Agent,
    pub error: Error,
}

/// A project-level or managed settings file that enables session expiry, whatever the user's settings say.
pub struct ExpiryOverride {
    pub agent: &'static dyn Agent,
    pub path: PathBuf,
    /// The setting's dotted name.
    pub key: String,
}

/// A user settings file that controls an agent's session expiry.
struct ExpiryFile {
    agent: &'static dyn Agent,
    setting: &'static ExpirySetting,
    path: PathBuf,
}

impl Rethread {
    /// Plans to disable session expiry in each agent home on this machine.
    pub fn plan_disabling_expiry(&self) -> SetupPlan {
        let mut plan = Plan::new("turn off session expiry");
        let mut failures = Vec::new();
        for file in self.list_expiry_files() {
            if let Err(error) = self.plan_expiry_edit(&file, &mut plan) {
                failures.push(SetupFailure { agent: file.agent, error });
            }
        }
        SetupPlan { plan, failures }
    }

    /// Lists the agents whose user settings do not disable session expiry.
    pub fn list_expiring_agents(&self) -> Vec<&'static dyn Agent> {
        let mut expiring_agents = Vec::new();
        for ExpiryFile { agent, setting, path } in self.list_expiry_files() {
            let value = read_setting(&path, setting.key, setting.dialect);
            if !(setting.is_disabled)(&value) && !expiring_agents.contains(&agent) {
                expiring_agents.push(agent);
            }
        }
        expiring_agents
    }

    /// Finds the managed settings, and those of the current directory and the sessions' projects, that enable expiry.
    pub fn find_expiry_overrides(&self) -> Vec<ExpiryOverride> {
        let user_files = self.list_expiry_files();
        let mut seen_paths: BTreeSet<_> = user_files.iter().map(|file| paths::resolved(&file.path)).collect();
        let mut overrides = Vec::new();
        for agent in agents::ALL {
            let Some(ExpiryFile { setting, .. }) = user_files.iter().find(|file| file.agent == agent) else { continue };
            let entries = self.index.snapshot.entries().filter(|entry| entry.agent == agent);
            let mut directories: BTreeSet<&Path> = entries.filter_map(|entry| entry.summary.dir.as_deref()).collect();
            directories.insert(&self.roots().cwd);
            for path in (setting.list_override_files)(self.roots(), &Vec::from_iter(directories)) {
                let value = read_setting(&path, setting.key, setting.dialect);
                if !value.is_null() && !(setting.is_disabled)(&value) && seen_paths.insert(paths::resolved(&path)) {
                    overrides.push(ExpiryOverride { agent, path, key: setting.key.join(".") });
                }
            }
        }
        overrides
    }

    /// Returns the agents for which to offer `setup`, and records the offer. After that it always returns none.
    pub fn take_setup_offer(&self) -> Result<Vec<&'static dyn Agent>> {
        let store = &self.index.world.store;
        if store.has_offered(SETUP_OFFER)? {
            return Ok(Vec::new());
        }
        let expiring_agents = self.list_expiring_agents();
        if !expiring_agents.is_empty() {
            store.record_offer(SETUP_OFFER)?;
        }
        Ok(expiring_agents)
    }

    /// Plans to register `program mcp` in each agent that is in use and has no server named `rethread`.
    pub fn plan_mcp_registration(&self, program: &str) -> SetupPlan {
        self.plan_for_agents_in_use("register the MCP server", |agent, plan| {
            let config = agent.locate_mcp_config(self.roots());
            let mut extended_plan = plan.clone();
            config.plan_registration(program, &mut extended_plan)?;
            if extended_plan.read(&config.path)? != plan.read(&config.path)? {
                require_replaceable(&config.path)?;
                *plan = extended_plan;
                plan.lines.push(self.describe_edit(agent, &format!("add `{program} mcp` to"), &config.path));
            }
            Ok(())
        })
    }

    /// Plans to install the skill `text` for each agent that is in use and has no such skill file.
    pub fn plan_skill_installation(&self, text: &str) -> SetupPlan {
        self.plan_for_agents_in_use("install the skill", |agent, plan| {
            let path = self.locate_skill_file(agent);
            if !plan.exists(&path) {
                require_replaceable(&path)?;
                plan.begin().create(&path, text.as_bytes(), self.now())?;
                plan.lines.push(self.describe_edit(agent, "create", &path));
            }
            Ok(())
        })
    }

    fn plan_for_agents_in_use(
        &self,
        summary: &str,
        add_steps: impl Fn(&'static dyn Agent, &mut Plan) -> Result<()>,
    ) -> SetupPlan {
        let mut plan = Plan::new(summary);
        let mut failures = Vec::new();
        for agent in agents::ALL {
            let has_home = agent.places(self.roots()).iter().any(|place| place.path.exists());
            if has_home && let Err(error) = add_steps(agent, &mut plan) {
                failures.push(SetupFailure { agent, error });
            }
        }
        SetupPlan { plan, failures }
    }

    fn plan_expiry_edit(&self, ExpiryFile { agent, setting, path }: &ExpiryFile, plan: &mut Plan) -> Result<()> {
        let content = plan.read(path)?.unwrap_or_default();
        let settings = JsonSettings::parse(path, &content, setting.dialect)?;
        if (setting.is_disabled)(&settings.get_value(setting.key)) {
            return Ok(());
        }
        require_replaceable(path)?;
        let value = (setting.disabled_value)();
        settings.set_value(setting.key, &value)?;
        plan.begin().edit(path, Sharing::Json, |_| Ok(settings.to_bytes()))?;
        plan.lines.push(self.describe_edit(*agent, &format!("set {} to {value} in", setting.key.join(".")), path));
        Ok(())
    }

    fn describe_edit(&self, agent: &dyn Agent, action: &str, path: &Path) -> String {
        format!("{}: {action} {}", agent.title(), self.roots().abbreviated(path).display())
    }

    /// Lists the settings files of the default homes that exist, and of any other home that has sessions.
    fn list_expiry_files(&self) -> Vec<ExpiryFile> {
        let mut files = Vec::new();
        let mut seen_paths = BTreeSet::new();
        for agent in agents::ALL {
            let Some(setting) = agent.carrier().expiry_setting() else { continue };
            let mut homes: Vec<_> = agent.places(self.roots()).into_iter().map(|place| place.path).collect();
            for shelf in &self.index.snapshot.catalogue.shelves {
                if shelf.agent == agent.name() && shelf.is_live() && !shelf.records.is_empty() {
                    homes.push(shelf.place.path.clone());
                }
            }
            for home in homes.iter().filter(|home| home.is_dir()) {
                let path = (setting.locate_file)(home, self.roots());
                if seen_paths.insert(paths::resolved(&path)) {
                    files.push(ExpiryFile { agent, setting, path });
                }
            }
        }
        files
    }
}

/// Fails if writing `path` would replace a dangling symlink, or would fail and so revert the other agents' changes.
fn require_replaceable(path: &Path) -> Result<(), ChangeError> {
    if path.is_symlink() && !path.exists() {
        return Err(ChangeError::failed(path, "it is a symlink whose target is missing"));
    }
    let target = paths::resolved(path);
    let directory = target.ancestors().skip(1).find_map(|directory| Some((directory, directory.metadata().ok()?)));
    match directory {
        Some((directory, metadata)) if cfg!(unix) && metadata.permissions().readonly() => {
            Err(ChangeError::failed(path, format!("the directory {} is read-only", directory.display())))
        }
        _ => Ok(()),
    }
}
