//! Moving sessions between an agent's homes.

use super::Rethread;
use super::change::NO_PROBE;
use crate::agents::move_home::{AGENT, HomeMove, MoveOptions, Outcome, Parting};
use crate::agents::upkeep::Stored;
use crate::error::{Error, Result};
use crate::index::catalogue::Origin;
use crate::privacy::{Cleared, Secrets};
use crate::processes::Processes;
use crate::session::{Detail, Turn};
use crate::text::one_line;

const QUOTED_CHARACTERS: usize = 80;

/// One copy of a session, as far as the user lets us see it.
enum Sight {
    Cleared(Box<Cleared>),
    Excluded,
    Nothing,
}

impl Rethread {
    /// Fails if one of the sessions is open.
    pub fn plan_move_home(&self, options: &MoveOptions) -> Result<HomeMove> {
        let shelves = self.index.snapshot.catalogue.shelves.iter();
        let remembered =
            shelves.filter(|shelf| shelf.agent == AGENT.name() && shelf.state.origin == Origin::Remembered);
        let remembered: Vec<_> = remembered.map(|shelf| shelf.place.clone()).collect();
        let mut moving = self.in_scene(AGENT, NO_PROBE, &Processes::default(), |scene| {
            let moving = HomeMove::new(options, &remembered, scene)?;
            let open = moving.open_sessions(scene);
            if open.is_empty() { Ok(moving) } else { Err(Error::SessionsOpen(open)) }
        })?;
        let excludes_anything = self.index.world.gate.excludes_anything();
        for session in &mut moving.sessions {
            let sights = || session.copies.each_ref().map(|copy| self.sight(copy));
            if let Outcome::Diverged(parting) = &mut session.outcome {
                if let [Sight::Cleared(source), Sight::Cleared(destination)] = sights() {
                    quote(&source.transcript.turns, &destination.transcript.turns, parting);
                }
            } else if excludes_anything && sights().iter().any(|sight| matches!(sight, Sight::Excluded)) {
                moving.plan.keep_no_undo_data();
                moving.plan.note(
                    "Some of these are excluded, so no copy is kept for undo. To move back, swap --from and --to.",
                );
            }
        }
        Ok(moving)
    }

    fn sight(&self, copy: &Stored) -> Sight {
        let gate = &self.index.world.gate;
        let read =
            AGENT.store(&copy.place).and_then(|store| store.read(&copy.key, Detail::Full, &mut Vec::new()).ok()?);
        let Some(session) = read else { return Sight::Nothing };
        let has_excluded_parent = session.parent.as_ref().is_some_and(|parent| gate.excludes_id(&parent.id));
        let cleared = gate.admit(session, Secrets::Mask).filter(|_| !has_excluded_parent);
        cleared.map_or(Sight::Excluded, |session| Sight::Cleared(Box::new(session)))
    }
}

/// Adds the first turn that differs.
fn quote(source: &[Turn], destination: &[Turn], parting: &mut Parting) {
    let shared = source.iter().zip(destination).take_while(|(one, other)| one == other).count();
    if shared < source.len().max(destination.len()) {
        parting.turn = Some(shared + 1);
        [parting.source_prompt, parting.destination_prompt] =
            [source, destination].map(|turns| Some(one_line(&turns.get(shared)?.prompt, QUOTED_CHARACTERS)));
    }
}
