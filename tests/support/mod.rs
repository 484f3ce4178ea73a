//! Helpers that the test suites and the benchmark share.

// Each binary uses a part of them.
#![allow(dead_code)]

pub mod sandbox;
