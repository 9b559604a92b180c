//! Picking sessions, and moving them to the trash.

use rethread_core::text::counted;
use rethread_core::{Deletion, Rethread};

use super::state::State;
use super::text::Motion;

/// The question names no more sessions than this, so that it fits a small window.
const MOST_NAMED: usize = 5;

impl State {
    pub fn toggle_pick(&mut self) {
        let Some(id) = self.subject().map(|session| session.full_id.clone()) else { return };
        if !self.list.picked.remove(&id) {
            self.list.picked.insert(id);
        }
        self.select(Motion::Lines(1));
    }

    /// In the list, those that are picked among its rows. Otherwise the one that keys act on.
    fn to_delete(&self) -> Vec<String> {
        let rows = self.list.rows.hits.iter().map(|hit| &hit.session.full_id);
        let picked: Vec<_> =
            rows.filter(|id| self.pages.is_empty() && self.list.picked.contains(*id)).cloned().collect();
        if picked.is_empty() {
            self.subject().map(|session| session.full_id.clone()).into_iter().collect()
        } else {
            picked
        }
    }

    pub fn offer_deletion(&mut self) {
        let ids = self.to_delete();
        if ids.is_empty() {
            return;
        }
        self.pin_selection();
        let plan = move |app: &mut Rethread| {
            app.refresh()?;
            let deletion = app.plan_deletion(&ids, false)?;
            app.check(&deletion.plan)?;
            Ok(deletion)
        };
        self.run_job("Planning", plan, |state, deletion: Deletion| {
            let (plan, count) = (&deletion.plan, deletion.sessions.len());
            let more = (count > MOST_NAMED).then(|| format!("and {} more", count - MOST_NAMED));
            let named = plan.lines.iter().take(count.min(MOST_NAMED)).cloned();
            let lines: Vec<_> = named.chain(more).chain(plan.notes.iter().cloned()).collect();
            state.ask_to_confirm(&format!("Delete {}?", counted(count, "session")), lines.join("\n"), |state| {
                state.delete(deletion)
            });
        });
    }

    fn delete(&mut self, deletion: Deletion) {
        let count = counted(deletion.sessions.len(), "session");
        self.run_job(
            "Deleting",
            move |app| Ok(app.delete(&deletion)?),
            move |state, applied| {
                let program = state.setup.program;
                let way_back = match applied.can_undo {
                    true => format!("`{program} undo {}` takes it back", applied.operation),
                    false => format!("`{program} list --trash` shows what can be restored"),
                };
                if state.pages.is_empty() {
                    state.list.picked.clear();
                }
                state.pages.clear();
                state.tell(format!("Deleted {count}. {way_back}."));
                state.find_again();
            },
        );
    }
}
