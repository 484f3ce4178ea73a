//! End-to-end tests of the binary. They need only git.

mod bundle;
mod foreign;
mod concurrency;
mod crashes;
mod install;
mod limits;
mod links;
mod model;
mod probe;
#[path = "../support/mod.rs"]
mod support;
mod team;
mod undo;

mod sources;
mod validate;
mod validate_catalog;
