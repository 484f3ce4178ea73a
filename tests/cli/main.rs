//! End-to-end tests of the binary. They need only git.

mod bundle;
mod foreign;
mod concurrency;
mod crashes;
mod install;
mod limits;
mod links;
mod model;
#[cfg(unix)]
mod bundle_install;
#[cfg(unix)]
mod launcher;
mod probe;
#[cfg(unix)]
mod server_test;
#[path = "../support/mod.rs"]
mod support;
mod team;
mod undo;

mod scanning;
mod sources;
mod takeover;
mod validate;
mod validate_catalog;
