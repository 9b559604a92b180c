//! The binary as a user runs it, in a throwaway home and an empty environment.

#![cfg(unix)]

mod agents;
mod backups;
mod bundles;
mod carry;
mod cleanup;
mod config;
mod context;
mod damage;
mod enrich;
mod erasure;
mod export;
mod forget;
mod golden;
mod id_arguments;
mod journal_damage;
mod labels;
mod list;
mod llm;
mod locations;
mod meaning;
mod move_home;
mod privacy;
mod read_only;
mod repair;
mod resume;
mod search;
mod secrets;
mod setup;
mod show;
mod stats;
mod store_damage;
mod sync;
mod topics;
mod user;
