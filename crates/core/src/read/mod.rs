//! What every agent's reader shares: files, JSON, SQLite, and putting turns together.

pub mod files;
pub mod json;
pub mod jsonl;
pub mod lenient;
pub mod patch;
mod recorder;
pub mod sqlite;
pub mod stable_hash;
pub mod tags;

pub use recorder::Recorder;
