//! Deciding which places the store remembers, so that their sessions outlive both the variable and the cache.

use super::World;
use super::catalogue::{Catalogue, Origin};
use super::scan::Survey;
use crate::error::Result;
use crate::store::AgentPlace;

/// The catalogue has just been given a shelf for each survey.
pub fn update(world: &World, known: &[AgentPlace], catalogue: &Catalogue, surveys: &[Survey]) -> Result<()> {
    // The store itself is found through this one, so it would be gone together with the variable.
    let mut bare = world.roots.clone();
    bare.vars.retain(|name, _| name == "XDG_DATA_HOME");
    for (shelf, survey) in catalogue.shelves.iter().zip(surveys) {
        let place = (survey.agent, shelf.place.clone());
        if known.contains(&place) {
            let is_emptied = shelf.state.present
                && shelf.records.is_empty()
                && survey.changed.is_empty()
                && survey.problems.is_empty();
            if is_emptied || shelf.state.origin == Origin::Settings {
                world.store.forget_place(&place)?;
            }
        } else if shelf.state.origin == Origin::Agent
            && !shelf.records.is_empty()
            && !survey.agent.places(&bare).contains(&shelf.place)
        {
            world.store.remember_place(&place)?;
        }
    }
    Ok(())
}
