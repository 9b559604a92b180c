//! What makes a folder the same project under another name.

pub mod git;
pub(crate) mod identity;
pub(crate) mod memory;
pub(crate) mod walk;
