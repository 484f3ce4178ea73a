//! End-to-end tests of the binary. They need only git.

mod assistants;
mod authoring;
mod bundle;
#[cfg(unix)]
mod bundle_install;
mod commands;
mod concurrency;
mod crashes;
mod docs;
mod foreign;
mod install;
#[cfg(unix)]
mod launcher;
mod limits;
mod links;
mod model;
mod probe;
mod prompts;
#[cfg(unix)]
mod server_test;
#[path = "../support/mod.rs"]
mod support;
mod team;
mod undo;

mod doctor;
mod scanning;
mod sources;
mod takeover;
mod validate;
mod validate_catalog;
