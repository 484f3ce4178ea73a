//! Tests that drive the real assistants and reference tools. `.ci/run` installs them.

#[path = "../support/mod.rs"]
mod support;

mod bundle;
mod clients;
mod foreign;
mod install;
mod probe;
mod stand_in;
mod validate;
