//! Finding and repairing damaged entries in the journal.

use super::{PastChange, Rethread};
use crate::error::Result;

impl Rethread {
    /// Returns [`Self::history`] after verifying all undo data, so that `damaged` and `can_undo` account for that too.
    pub fn verify_history(&self) -> Result<Vec<PastChange>> {
        let journal = self.journal();
        let mut damaged_operations = journal.operations()?;
        damaged_operations.retain(|operation| journal.is_damaged(operation));
        let mut changes = self.history()?;
        for change in &mut changes {
            change.damaged |= damaged_operations.iter().any(|operation| operation.id == change.id);
            change.can_undo &= !change.damaged;
        }
        Ok(changes)
    }

    /// Deletes the undo data of the damaged operation `id`, and records it as one that cannot be undone.
    pub fn repair_damaged_operation(&self, id: &str) -> Result<()> {
        Ok(self.journal().repair_entry(id, &self.changer()?)?)
    }
}
