//! Working out what has gone wrong and where sessions belong. Nothing here writes: the result is a plan.

mod finding;
mod guessing;
pub(crate) mod losses;
mod matching;
pub(crate) mod moves;
pub(crate) mod whereabouts;

pub use finding::{Finding, Fix};
pub use matching::Lead;
pub use moves::Move;
pub use whereabouts::LostProject;
