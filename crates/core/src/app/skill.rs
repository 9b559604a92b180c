//! Teaching an agent our commands.

use std::path::PathBuf;

use super::Rethread;
use crate::agents::Agent;
use crate::change::{Plan, Sharing};
use crate::error::Result;

impl Rethread {
    /// With the file's path. The plan is empty if the file has this text already.
    pub fn plan_skill(&self, agent: &dyn Agent, text: &str) -> Result<(Plan, PathBuf)> {
        let path = self.locate_skill_file(agent);
        let mut plan = Plan::new(format!("install the skill for {}", agent.title()));
        match plan.read(&path)? {
            None => plan.begin().create(&path, text.as_bytes(), self.now())?,
            Some(old) if old == text.as_bytes() => {}
            Some(_) => plan.begin().edit(&path, Sharing::Own, |_| Ok(text.into()))?,
        }
        plan.lines = plan.describe_steps();
        Ok((plan, path))
    }

    /// Returns the path at which `agent` looks for rethread's skill.
    pub(super) fn locate_skill_file(&self, agent: &dyn Agent) -> PathBuf {
        agent.skills_folder(self.roots()).join("rethread").join("SKILL.md")
    }
}
