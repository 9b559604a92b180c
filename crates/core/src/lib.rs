//! The core of rethread. It has no terminal and reads no environment: a front hands it its [`Roots`].
//!
//! Data flows one way: [`agents`] read sessions, [`privacy`] clears them, the index holds them and [`search`] ranks
//! them. [`Rethread`] is the way in.

pub mod agents;
mod app;
mod bundle;
pub mod carry;
pub mod change;
pub mod demo;
mod embed;
pub mod erasure;
mod error;
pub mod export;
mod http;
mod index;
mod kiro_session;
pub mod listing;
pub mod llm;
pub mod locations;
pub mod paths;
pub mod platform;
pub mod privacy;
pub mod problem;
pub mod processes;
pub mod progress;
pub mod project;
pub mod read;
pub mod repair;
pub mod roots;
mod scratch;
pub mod search;
pub mod session;
pub mod settings;
mod store;
pub mod sync;
pub mod text;
pub mod topics;

pub use app::Verification;
pub use app::{
    Applied, BackupStats, Clock, Config, Count, Examination, ListOptions, Notice, Offer, PastChange, Repair,
    Restoration, ResumeOptions, Resumption, Rethread, Route, Scope, Stats, Undoing,
};
pub use app::{Carry, Continuation, Exported, NewSession};
pub use app::{Cleanup, Deletion, OnlyCopies, PrivateChat, Redacting, Remains, Suggestion, TopicDeletion};
pub use app::{Context, DIGEST_BUDGET, EnrichmentJob, EnrichmentResult, UNASKED_CALLS};
pub use app::{Download, EmbedOptions, Embedded, MeaningGap};
pub use app::{ExpiryOverride, SetupFailure, SetupPlan};
pub use error::{Error, Result};
pub use index::Shift;
pub use roots::Roots;
pub use store::tag_key;
