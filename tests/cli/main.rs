//! End-to-end tests of the binary. They need only git.

#[path = "../support/mod.rs"]
mod support;
