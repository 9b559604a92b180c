//! What goes into a new session, whichever agent it comes from and whichever it is for.

mod choice;
mod handoff;

pub use choice::{Choice, TurnRanges};
pub(crate) use handoff::{Handoff, characters, is_digest_of};
