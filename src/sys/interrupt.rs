//! Ctrl+C ends the process, unless it is deferred: then it becomes an error, so that the work
//! under way can roll back or remove its temporary files.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::model::error::{Failure, FailureKind};

static RAISED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static IMMEDIATE: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(AtomicBool::new(true)));

/// While this lives, a signal only raises a flag.
pub struct Deferred(());

impl Drop for Deferred {
    fn drop(&mut self) {
        IMMEDIATE.store(true, Ordering::SeqCst);
    }
}

/// From now on, a signal that is not deferred ends the process with the documented code.
pub fn watch() -> Result<()> {
    static WATCHING: OnceLock<()> = OnceLock::new();
    if WATCHING.set(()).is_ok() {
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_shutdown(
                signal,
                FailureKind::Interrupted.exit_code().into(),
                Arc::clone(&IMMEDIATE),
            )?;
            flag::register(signal, Arc::clone(&RAISED))?;
        }
    }
    Ok(())
}

pub fn defer() -> Result<Deferred> {
    watch()?;
    IMMEDIATE.store(false, Ordering::SeqCst);
    Ok(Deferred(()))
}

/// As [`defer`], but a second signal ends the process.
pub fn defer_once() -> Result<Deferred> {
    let deferred = defer()?;
    for signal in [SIGINT, SIGTERM] {
        flag::register(signal, Arc::clone(&IMMEDIATE))?;
    }
    Ok(deferred)
}

pub fn raised() -> &'static AtomicBool {
    &RAISED
}

pub fn check() -> Result<()> {
    if RAISED.load(Ordering::SeqCst) { Err(Failure::interrupted().into()) } else { Ok(()) }
}

/// Lets the rollback run; a second Ctrl+C leaves it to the next run.
pub fn forget() {
    RAISED.store(false, Ordering::SeqCst);
}
