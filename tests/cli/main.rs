//! End-to-end tests of the binary. They need only git.

mod bundle;
mod foreign;
mod install;
mod probe;
#[path = "../support/mod.rs"]
mod support;

mod sources;
mod validate;
mod validate_catalog;
