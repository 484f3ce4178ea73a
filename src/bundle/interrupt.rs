//! Lets long work stop at Ctrl-C by way of an error, so that its temporary files are removed.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::Failure;

static FLAG: OnceLock<&AtomicBool> = OnceLock::new();

/// From now on, work on a bundle stops once `flag` is raised. A process has one such flag.
pub fn observe(flag: &'static AtomicBool) {
    FLAG.get_or_init(|| flag);
}

pub(super) fn check() -> Result<(), Failure> {
    match FLAG.get() {
        Some(flag) if flag.load(Ordering::Relaxed) => Err(Failure::interrupted()),
        _ => Ok(()),
    }
}
